//! Reports what reading root modules has found that the user may not intend.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use estate::Estate;

use crate::config::Config;
use crate::context::Context;
use crate::error::{Error, Usage};
use crate::event::{Events, Finding};
use crate::project::{Project, is_downloaded};
use crate::project_lock::Lock;
use crate::warning::{Advice, Warning};

pub(super) fn report(context: &Context, warnings: Vec<estate::Warning>) -> Result<(), Error> {
    let (Context { events, .. }, mut units) = (context, Vec::new());
    for warning in warnings {
        match warning {
            estate::Warning::InModule(text) => events.warn(text),
            estate::Warning::UpperCaseExtension(file) => {
                events.warn(format!(
                    "`{}` is not read, because tofu requires a lower-case file extension",
                    file.display()
                ));
            }
            estate::Warning::SettingsFile { top, file } => other_settings(context, &top, file)?,
            estate::Warning::UnitNotRun { folder, role } => {
                let cause = format!(
                    "is not read as a unit, because {role}; if it is run too, add its lock file; otherwise exclude it"
                );
                let place = folder.display().to_string();
                units.push(Finding { message: format!("`{place}` {cause}").into(), cause, place });
            }
        }
    }
    events.warn_of(units);
    Ok(())
}

/// The error for another settings file that has a policy, and a root module below it.
pub(super) fn ignored_policy(Context { config, .. }: &Context, estate: &Estate) -> Option<Error> {
    estate.warnings.iter().find_map(|warning| {
        let estate::Warning::SettingsFile { file, .. } = warning else { return None };
        let has_root =
            || estate.roots.iter().any(|root| file.parent().is_some_and(|folder| root.path.starts_with(folder)));
        let has_policy = || estate::read_settings(file).is_ok_and(|settings| settings.has_policy());
        (is_other(config, file) && has_root() && has_policy()).then(|| Usage::IgnoredPolicy(file.clone()).into())
    })
}

/// Fails if the root module in `folder` is in another project, whose policy this run would not apply.
pub(crate) fn check_policy_at(config: &Config, folder: &Path) -> Result<(), Error> {
    let project = Project::find(&[folder.to_owned()], &[], &Events::ignored())?;
    let lock = project.as_ref().and_then(|project| other_lock(config, &project.file));
    match project.filter(|project| is_other(config, &project.file)) {
        Some(Project { file, .. }) if estate::read_settings(&file)?.has_policy() => {
            Err(Usage::IgnoredPolicy(file).into())
        }
        _ => lock.map_or(Ok(()), |lock| Err(Usage::IgnoredLock(lock).into())),
    }
}

/// The lock files of other projects that have some of the root modules of `paths`.
pub(super) fn other_locks(config: &Config, paths: &[PathBuf], estate: &Estate) -> BTreeSet<PathBuf> {
    let below = estate.warnings.iter().filter_map(|warning| match warning {
        estate::Warning::SettingsFile { file, .. } => Some(file.clone()),
        _ => None,
    });
    let has_root =
        |file: &PathBuf| estate.roots.iter().any(|root| file.parent().is_some_and(|it| root.path.starts_with(it)));
    // Without named settings, sets in two projects are an error already.
    let around = paths.chunks(1).filter(|_| config.has_named_settings);
    let around = around.filter_map(|path| Some(Project::find(path, &[], &Events::ignored()).ok()??.file));
    below.filter(has_root).chain(around).filter_map(|file| other_lock(config, &file)).collect()
}

fn other_lock(config: &Config, settings_file: &Path) -> Option<PathBuf> {
    let lock = Some(Lock::beside(settings_file)).filter(|lock| Lock::exists(lock))?;
    let (in_use, real) = (config.lock_file.as_deref().map(estate::real_path), estate::real_path(&lock));
    (!is_downloaded(&real) && in_use != Some(real)).then_some(lock)
}

fn is_other(config: &Config, file: &Path) -> bool {
    let (in_use, file) = (config.settings_file.as_deref().map(estate::real_path), estate::real_path(file));
    !config.has_named_settings && !is_downloaded(&file) && in_use != Some(file)
}

fn other_settings(Context { config, events, .. }: &Context, top: &Path, file: PathBuf) -> Result<(), Error> {
    if !is_other(config, &file) {
        return Ok(());
    }
    let in_use = config.settings_file.as_deref();
    // It may pin signing keys, so a warning is not enough if other settings would be used instead.
    if let Some(first) = in_use.filter(|_| config.set_paths.iter().any(|set| set == top)) {
        return Err(Usage::TwoSettingsFiles { first: first.to_owned(), second: file }.into());
    }
    if estate::read_settings(&file)?.has_policy() {
        return Err(Usage::IgnoredPolicy(file).into());
    }
    let text = format!("`{}` is ignored, because it is in a subfolder of the set", file.display());
    events.warn(Warning::new(text, Advice::NameSettings));
    Ok(())
}
