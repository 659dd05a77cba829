//! Sets aside the root modules whose lock files must stay as they are, because their needs are not known.

use std::collections::HashSet;

use model::Modules;

use super::file;
use crate::context::Context;
use crate::error::{Error, Remedy};
use crate::event::Finding;
use crate::report::{Item, Status};
use crate::resolve::{Estate, Root, report_gaps};

pub(super) struct Lockable {
    pub(super) roots: Vec<Root>,
    pub(super) failures: Vec<Item>,
    /// Whether any root module was set aside.
    pub(super) has_skipped: bool,
}

impl Lockable {
    pub(super) fn of(context: &Context, estate: Estate) -> Self {
        let mut failures = [estate.failures(), report_gaps(context, &estate.roots, false)].concat();
        // Modules are read even for those who do not mirror them, and so have not put them in `allow`.
        let counts = |item: &Item| match &item.error {
            Some(Error::Refused(refused)) => refused.is_ban() || context.config.follows_modules(),
            _ => context.config.modules() == Modules::All,
        };
        failures.extend(estate.roots.iter().flat_map(failed_modules).filter(counts));
        let failed: HashSet<_> = failures.iter().filter_map(|item| item.root.clone()).collect();
        let is_reported = |root: &Root| failed.contains(&root.name()) || !root.doubts.is_empty();
        let all = estate.roots.iter().chain(&estate.unreadable);
        let real_file = |root: &Root| file::real_path(&file::path(root));
        let kept_files: HashSet<_> =
            all.filter(|root| is_reported(root) || root.unlockable.is_some()).map(real_file).collect();
        let (skipped, roots): (Vec<_>, Vec<_>) =
            estate.roots.into_iter().partition(|root| kept_files.contains(&real_file(root)));
        context.events.warn_of(skipped.iter().filter(|root| !is_reported(root)).map(|root| {
            let cause =
                root.unlockable.clone().unwrap_or_else(|| "a root module that shares it could not be read".to_owned());
            let message = format!("the lock file of `{}` is not written, because {cause}", root.name());
            Finding { cause, place: root.name(), message }
        }));
        Self { roots, failures, has_skipped: !skipped.is_empty() }
    }
}

fn failed_modules(root: &Root) -> Vec<Item> {
    let mut seen = HashSet::new();
    let failed = root.modules.iter().filter_map(|module| Some((module, module.outcome.clone().err()?)));
    let items = failed.filter(|(module, _)| seen.insert((&module.address, &module.version))).map(|(module, error)| {
        let item = root.item(module.address.clone(), module.version.clone(), Status::Failed);
        item.with_error(error.with_remedy(Remedy::for_module(&module.address)))
    });
    items.collect()
}
