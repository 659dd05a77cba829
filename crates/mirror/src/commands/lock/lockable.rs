//! Sets aside the root modules whose lock files must stay as they are, because their needs are not known.

use std::collections::HashSet;

use estate::Root;
use model::Modules;

use super::file;
use crate::context::Context;
use crate::error::Error;
use crate::event::Finding;
use crate::report::{Item, Status};
use crate::resolve::{Resolution, ResolvedRoot, report_gaps};

pub(super) struct Lockable {
    pub(super) roots: Vec<ResolvedRoot>,
    pub(super) failures: Vec<Item>,
    pub(super) skipped: Vec<ResolvedRoot>,
}

impl Lockable {
    pub(super) fn of(context: &Context, mut resolution: Resolution, migrates: bool) -> Self {
        for it in resolution.roots.iter_mut().filter(|it| migrates && it.root.names_terraform()) {
            it.root.unlockable =
                Some("Terragrunt runs Terraform for it; change `terraform_binary` or `TG_TF_PATH` first".to_owned());
        }
        let mut failures = [resolution.failures(), report_gaps(context, &resolution.roots, false)].concat();
        // Modules are read even for those who do not mirror them, and so have not put them in `allow`.
        let counts = |item: &Item| match &item.error {
            Some(Error::Refused(refused)) => refused.is_ban() || context.config.settings.modules != Modules::None,
            Some(error) if error.is_lock_conflict() => true,
            _ => context.config.settings.modules == Modules::All,
        };
        failures.extend(resolution.roots.iter().flat_map(failed_modules).filter(counts));
        let failed: HashSet<_> = failures.iter().filter_map(|item| item.root.clone()).collect();
        let is_reported = |root: &Root| failed.contains(&root.name()) || !root.doubts.is_empty();
        let all = resolution.roots.iter().map(|it| &it.root).chain(&resolution.unreadable);
        let kept_files: HashSet<_> =
            all.filter(|root| is_reported(root) || root.unlockable.is_some()).map(file::real_path_of).collect();
        let (skipped, roots): (Vec<_>, Vec<_>) =
            resolution.roots.into_iter().partition(|it| kept_files.contains(&file::real_path_of(&it.root)));
        context.events.warn_of(skipped.iter().map(|it| &it.root).filter(|root| !is_reported(root)).map(|root| {
            let cause =
                root.unlockable.clone().unwrap_or_else(|| "a root module that shares it could not be read".to_owned());
            let message = format!("the lock file of `{}` is not written, because {cause}", root.name());
            Finding { cause, place: root.name(), message: message.into() }
        }));
        Self { roots, failures, skipped }
    }
}

fn failed_modules(root: &ResolvedRoot) -> Vec<Item> {
    let mut seen = HashSet::new();
    let failed = root.modules().filter_map(|need| Some((need, need.error()?.clone())));
    let distinct = failed.filter(|(need, _)| seen.insert((&need.address, need.version())));
    distinct.map(|(need, error)| root.item(need, Status::Failed).with_error(error.with_remedy(need.remedy()))).collect()
}
