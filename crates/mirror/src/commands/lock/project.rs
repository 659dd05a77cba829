//! The changes to `tofumirror.lock`, and how they are written.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use model::{LockKey, Locked, Version};
use oci::durable;

use super::file::{self, Action};
use super::modules::{Module, Modules};
use super::signers::Signers;
use crate::config::Config;
use crate::context::Context;
use crate::error::Error;
use crate::project_lock::Lock;
use crate::report::{Item, Status};
use crate::resolve::Resolution;
use crate::text::listed_up_to;
use crate::warning::{Advice, Warning};

pub(super) struct ProjectFile {
    file: PathBuf,
    /// `None` removes the block.
    changes: BTreeMap<LockKey, Option<Locked>>,
    pub(super) items: Vec<Item>,
}

/// What becomes of the blocks that no root module of the run needs.
pub(super) enum Unneeded {
    /// The run is about a part of the project, or has failures.
    Kept,
    /// They are kept, for this reason.
    Doubtful(String),
    /// They are removed, except for these.
    Removed(BTreeSet<LockKey>),
}

/// Whether the lock file is that of the set's project, rather than of other settings.
pub(super) fn is_projects(config: &Config) -> bool {
    let files = config.project.as_ref().zip(config.lock_file.as_ref());
    files.is_some_and(|(project, file)| estate::real_path(durable::parent(file)) == project.real_folder)
}

/// Why these root modules may need more than the run has seen.
pub(super) fn doubt_about(read: &Resolution) -> Option<String> {
    let failed = read.roots.iter().find(|it| it.root.has_failed_call).map(|it| &it.root).or(read.unreadable.first());
    let unread = failed.map(|root| format!("`{}` could not be read in full", root.name()));
    let link = || read.broken_links.first().map(|link| format!("the link `{}` leads nowhere", link.display()));
    let unfollowed =
        || read.roots.iter().find_map(|it| it.root.calls.first()).map(|it| format!("{} was not read", it.place));
    unread.or_else(link).or_else(|| read.uncertainty()).or_else(unfollowed)
}

/// The blocks that no root module of the run needs.
pub(super) fn unused<'a>(old: &'a Lock, modules: &Modules, signers: &Signers) -> Vec<&'a LockKey> {
    let is_needed = |key: &LockKey| modules.needed.contains_key(key) || signers.has(key.address());
    // The other program's copy stays too, since a root module may be run with either while it migrates.
    let others = |key: &LockKey| Some(key.with_address(key.address().counterpart()?));
    old.entries.0.keys().filter(|key| !is_needed(key) && !others(key).is_some_and(|it| is_needed(&it))).collect()
}

impl ProjectFile {
    pub(super) fn plan(
        context: &Context,
        old: &Lock,
        modules: Modules,
        signers: &Signers,
        unneeded: &Unneeded,
    ) -> Self {
        let mut plan = Self { file: old.file.clone(), changes: BTreeMap::new(), items: Vec::new() };
        let mut unused = unused(old, &modules, signers);
        let replaced: BTreeSet<_> = modules
            .needed
            .iter()
            .filter_map(|(key, it)| Some(LockKey::of(key.address(), it.previous.as_ref()?)))
            .collect();
        unused.retain(|key| !modules.denied.contains(key));
        plan.changes.extend(modules.denied.iter().map(|key| (key.clone(), None)));
        let removed = modules.denied.difference(&replaced);
        plan.items.extend(removed.map(|key| item(key).with_status(Status::Removed)));
        match unneeded {
            Unneeded::Doubtful(doubt) if !unused.is_empty() => {
                let (file, names) = (old.file.display(), listed_up_to(3, unused.iter().map(|key| item(key).name())));
                let text = format!("`{file}` keeps {names}, which no root module seems to need, because {doubt}");
                context.events.warn(Warning::new(text, Advice::RemoveUnused));
            }
            Unneeded::Removed(kept) => {
                unused.retain(|key| !kept.contains(key));
                plan.changes.extend(unused.iter().map(|key| ((*key).clone(), None)));
                let removed = unused.iter().filter(|key| !replaced.contains(key));
                plan.items.extend(removed.map(|key| item(key).with_status(Status::Removed)));
            }
            _ => {}
        }
        for (key, block) in signers.blocks(old).filter(|(key, block)| old.entries.0.get(key) != Some(block)) {
            let before = old.entries.0.get(&key);
            let status = if before.is_some() { Status::Updated } else { Status::Added };
            plan.items.push(Item { notes: new_signers(before, &block), ..item(&key).with_status(status) });
            plan.changes.insert(key, Some(block));
        }
        for (key, Module { block, version, previous, roots, is_in_set, warnings }) in modules.needed {
            let is_from_denied =
                previous.as_ref().is_some_and(|it| modules.denied.contains(&LockKey::of(key.address(), it)));
            let status = match old.entries.0.get(&key) {
                // Another call had this version already.
                _ if is_from_denied => Status::Updated,
                Some(same) if *same == block && !is_in_set => continue,
                Some(same) if *same == block => Status::Unchanged,
                None if previous.is_none() => Status::Added,
                _ => Status::Updated,
            };
            let commit = if let Locked::Commit { id, .. } = &block { Some(id.clone()) } else { None };
            let (previous, used_by) = (previous.filter(|_| status != Status::Unchanged), Vec::from_iter(roots));
            let used_by = if status == Status::Unchanged { Vec::new() } else { used_by };
            plan.items.push(Item {
                version: Some(version),
                previous,
                commit,
                used_by,
                ..item(&key).with_status(status).with_warnings(warnings)
            });
            plan.changes.extend((status != Status::Unchanged).then_some((key, Some(block))));
        }
        plan.items.iter_mut().for_each(|item| item.file = Some(old.file.display().to_string()));
        plan
    }

    pub(super) async fn write(&self, Context { config, events, .. }: &Context) -> Result<(), Error> {
        if self.changes.is_empty() {
            return Ok(());
        }
        let (file, changes, name) = (self.file.clone(), self.changes.clone(), self.file.display().to_string());
        let (actions, execute) = ([format!("write `{name}`")], oci::blocking(move || apply(&file, changes)));
        config.mode.perform(events, &name, &actions, execute).await.unwrap_or(Ok(()))
    }
}

/// The file is read again, since a run in another folder of the project may have changed it.
fn apply(path: &Path, changes: BTreeMap<LockKey, Option<Locked>>) -> Result<(), Error> {
    // Windows and some network file systems cannot lock a folder.
    let _turn = std::fs::File::open(durable::parent(&file::real_path(path))).inspect(|folder| drop(folder.lock()));
    let mut entries = Lock::read(path)?.map(|lock| lock.entries).unwrap_or_default();
    for (key, block) in changes {
        match block {
            Some(block) => entries.0.insert(key, block),
            None => entries.0.remove(&key),
        };
    }
    Ok(Action::Write { path: path.to_owned(), text: entries.render() }.execute()?)
}

fn item(key: &LockKey) -> Item {
    Item::new(key.address().clone(), key.version().cloned(), Status::Unchanged)
}

/// One line for each thing that a reviewer has to approve.
fn new_signers(before: Option<&Locked>, block: &Locked) -> Vec<String> {
    let lines = |block: &Locked| match block {
        Locked::Signers { keys, .. } if keys.is_empty() => vec!["no signing key".to_owned()],
        Locked::Signers { keys, unsigned } => {
            let unsigned = unsigned.iter().map(|version: &Version| format!("{version} is unsigned"));
            keys.iter().map(|key| format!("signing key {key}")).chain(unsigned).collect()
        }
        _ => Vec::new(),
    };
    let known = before.map(lines).unwrap_or_default();
    lines(block).into_iter().filter(|line| !known.contains(line)).collect()
}
