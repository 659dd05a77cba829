//! What `check --from` and `check --set` judge and report in the same way.

use std::collections::HashSet;

use model::{Address, GitVersion, ModuleSource, Program, Version};

use crate::config::Config;
use crate::context::Context;
use crate::error::{Error, Missing, Usage};
use crate::event::Finding;
use crate::report::{Item, Report, Status};
use crate::resolve::{Dependency, Estate, Need, Root, dependencies, dependencies_keeping, report_gaps, unread_modules};
use crate::text::lock_command;
use crate::trust::Locked;

/// The item for a dependency that has no problem.
pub(super) fn item(config: &Config, root: &Root, dependency: &Dependency) -> Item {
    let lock_for = config.lock_for(dependency.program);
    let warning = (dependency.program == Program::Tofu && dependency.needs_migration()).then(|| {
        format!("the lock file was written by terraform, and tofu would not keep all its versions; if you still use terraform, \
         pass `--for terraform`; to switch, run `{} --migrate`", lock_command(lock_for))
    });
    Item { lock_for, ..root.item(dependency.address.clone(), None, Status::Ok) }.with_warnings(warning)
}

/// Like [`Item::with_outcome`], with separate statuses for what is missing and for what cannot be decided.
pub(super) fn judge(item: Item, outcome: Result<Vec<String>, Error>) -> Item {
    let status = match &outcome {
        Err(Error::Missing(missing)) if missing.is_uncertain() => Status::Unknown,
        Err(Error::Missing(_)) => Status::Missing,
        _ => return item.with_outcome(outcome),
    };
    item.with_outcome(outcome).with_status(status)
}

/// Fails if the lock entry has no hash of a scheme that `init` needs, whatever the mirror has.
pub(super) fn check_schemes(lock: Locked<'_>, needs_zh: bool) -> Result<(), Error> {
    match (lock.has_zh(), lock.has_h1()) {
        (false, true) if needs_zh => Err(Missing::AnyZhHash { lock: lock.place() }.into()),
        (true, false) => Err(Missing::AnyH1Hash { lock: lock.place() }.into()),
        _ => Ok(()),
    }
}

/// The providers of a root that the mirror has to have.
pub(super) fn mirrored_dependencies(config: &Config, root: &Root) -> Result<Vec<Dependency>, Error> {
    Ok(dependencies(root)?.into_iter().filter(|it| !config.is_direct(&it.address.to_string())).collect())
}

pub(super) fn report(context: &Context, estate: &Estate, mut items: Vec<Item>) -> Result<Report, Error> {
    let (Context { config, events, .. }, roots) = (context, &estate.roots);
    items.extend(estate.failures());
    items.extend(roots.iter().flat_map(|root| denied_calls(config, root)));
    items.extend(report_gaps(context, roots, true).into_iter().map(|item| item.with_status(Status::Unknown)));
    if items.is_empty() && (roots.is_empty() || config.settings.direct.is_empty()) {
        return Err(Usage::NoRootModules.into());
    }
    // A module that the mirror lacks is an item already.
    let unlocked = roots.iter().filter(|root| root.lock.is_none() && root.modules.iter().all(|it| it.outcome.is_ok()));
    events.warn_of(
        unlocked.filter_map(|root| unread_modules(context, root, "has no lock file and may need more providers")),
    );
    let locked = roots.iter().filter(|root| root.lock.is_some() && root.has_direct_call() && root.calls.is_empty());
    events.warn_of(
        locked.filter_map(|root| unread_modules(context, root, "is checked only as far as its lock file goes")),
    );
    events.warn_of(roots.iter().filter(|root| !root.is_incomplete()).flat_map(only_locked));
    let mut report = Report::new(items);
    // With `--for both`, a source that has a hostname is checked twice, and a root module may be in the set too.
    let mut seen = HashSet::new();
    report.items.retain(|it| seen.insert((it.name(), it.root.clone(), it.notes.clone(), it.status as u8)));
    context.scheduler.announce(&report.items);
    Ok(report)
}

/// A ban shows in the call itself, so it counts even if modules are not followed.
fn denied_calls(config: &Config, root: &Root) -> Vec<Item> {
    let registry =
        root.registry_calls().filter_map(|(address, it)| Some((Address::from(address.clone()), it.pinned()?)));
    let calls = root.calls.iter().chain(root.skipped_calls.iter().map(|(call, _)| call));
    let git = calls.filter_map(|it| {
        let ModuleSource::Git(source) = &it.call.source else { return None };
        Some((source.address.clone().into(), GitVersion::pinned(&source.address, &source.reference)?.into()))
    });
    let denied = |(address, version): (Address, Version)| {
        let rule = config.settings.admission.check_bans(&address, &version, None).err()?;
        Some(root.item(address, Some(version), Status::Refused).with_error(rule))
    };
    registry.chain(git).filter_map(denied).collect()
}

/// The providers that only the lock file has, if a state that cannot be read may need them.
fn only_locked(root: &Root) -> Vec<Finding> {
    let (Some(reason), Ok(locked)) = (&root.state.unread, dependencies_keeping(root, true)) else { return Vec::new() };
    let finding = |Dependency { address, .. }| Finding {
        cause: format!("only locked, and the state {reason}"),
        place: format!("{} ({address})", root.name()),
        message: format!(
            "`{}` has `{address}` only in its lock file, so that was not checked, but the state {reason} and may still need it",
            root.name()
        ),
    };
    locked.into_iter().filter(|dependency| dependency.need == Need::Unknown).map(finding).collect()
}
