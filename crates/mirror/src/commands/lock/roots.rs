//! Works out each root module's own lock file.

use std::path::PathBuf;

use estate::Reason;
use futures::future::join_all;
use model::{Address, LockEntry, LockFile};
use oci::{TemporaryFolder, durable};
use package::Locked;

use super::file::{self, Action};
use super::group::{Group, unused_entries};
use super::options::LockOptions;
use super::releases::Releases;
use crate::context::Context;
use crate::error::{Error, Unusable};
use crate::report::{Item, Status};
use crate::resolve::{Chosen, Need, ResolvedRoot};
use crate::text::listed;
use crate::warning::{Advice, Warning};

pub(super) struct Locker<'a> {
    pub(super) context: &'a Context,
    pub(super) releases: &'a Releases<'a>,
    pub(super) options: &'a LockOptions,
}

/// One `.terraform.lock.hcl`, which is written completely or not at all.
pub(super) struct RootFile {
    /// For each root module that has the file.
    pub(super) items: Vec<Item>,
    /// Whether it is right only together with the new `tofumirror.lock`.
    pub(super) has_moved_module: bool,
    name: String,
    folder: PathBuf,
    actions: Vec<Action>,
}

impl RootFile {
    pub(super) async fn write(&self, Context { config, events, .. }: &Context) -> Result<(), Error> {
        let (own, folder) = (self.actions.clone(), self.folder.clone());
        // Off the async threads, so that the files of many roots are synced together.
        let execute = oci::blocking(move || {
            TemporaryFolder::remove_abandoned(&folder);
            own.iter().try_for_each(Action::execute)
        });
        Ok(config.mode.perform(events, &self.name, &self.actions, execute).await.unwrap_or(Ok(()))?)
    }
}

impl Locker<'_> {
    pub(super) async fn file(&self, group: &Group, has_moved_module: bool) -> RootFile {
        let (Group { root: resolved, folders, .. }, root) = (group, &group.root.root);
        let Context { events, config, .. } = self.context;
        let (mut items, mut lock) = (Vec::new(), LockFile::default());
        let outcomes = join_all(resolved.providers().map(|need| self.item_or_kept(group, need))).await;
        for ((item, entry), need) in outcomes.into_iter().zip(resolved.providers()) {
            items.push(item);
            if let (Address::Provider(address), Some(entry)) = (&need.address, entry) {
                let spellings = root.generic_host.as_ref().and_then(|host| host.spellings(address));
                let spellings = spellings.map_or_else(|| vec![address.clone()], |all| all.iter().cloned().collect());
                lock.providers.extend(spellings.into_iter().map(|address| (address, entry.clone())));
            }
        }
        items.extend(removed(resolved));
        if group.has_different_needs {
            events.warn(format!(
                "{} share one lock file but need different providers, so `init -lockfile=readonly` fails in each that \
                 does not need them all; give each its own file",
                listed(folders.iter().map(|folder| format!("`{}`", folder.display())))
            ));
        }
        let migrating = resolved.providers().any(Need::needs_migration);
        let actions =
            if items.iter().any(Item::is_change) { file::plan(root, folders, &lock, migrating) } else { Vec::new() };
        let lock_for = config.lock_for(root.program);
        let for_each_root = |item: Item| {
            folders.iter().map(move |it| Item { root: Some(it.display().to_string()), lock_for, ..item.clone() })
        };
        let (items, folder) =
            (items.into_iter().flat_map(for_each_root).collect(), durable::parent(&group.real_file).to_owned());
        RootFile { items, has_moved_module, name: root.name(), folder, actions }
    }

    /// An entry that is kept only because it may be in use stays as it is if the mirror does not have it.
    async fn item_or_kept(&self, group: &Group, need: &Need) -> (Item, Option<LockEntry>) {
        let root = &group.root;
        if !need.is_mirrored() {
            return direct(root, need);
        }
        let (item, entry) = self.item(root, need).await;
        let doubt = group.doubt.as_ref().filter(|_| need.reason == Reason::LockFile && !root.root.is_incomplete());
        let (Some(doubt), Some(old)) = (doubt, need.lock_entry()) else { return (item, entry) };
        let text = format!("the root module no longer requires it, but its entry is kept, because {doubt}");
        let warning = Warning::new(text, Advice::RemoveUnused);
        match &item.error {
            Some(missing @ Error::Missing(_)) if !need.needs_migration() => {
                let item = Item { version: Some(old.version.clone()), ..root.item(need, Status::Unchanged) };
                (item.with_warnings([warning, missing.to_string().into()]), Some(old.clone()))
            }
            _ => (item.with_warnings([warning]), entry),
        }
    }

    async fn item(&self, root: &ResolvedRoot, need: &Need) -> (Item, Option<LockEntry>) {
        let failed =
            |error: Error| (root.item(need, Status::Failed).with_error(error.with_remedy(need.remedy())), None);
        if need.needs_migration() && !self.options.migrate {
            let (item, _) = failed(Unusable::OtherProgramsLock(root.root.program.other()).into());
            return (Item { version: None, ..item }, None);
        }
        let Some(Chosen { version, warnings, .. }) = need.chosen().cloned() else {
            return failed(need.error().expect("the need has been resolved").clone());
        };
        let old = need.lock_entry().filter(|old| old.version == version);
        let (item, hashes) = match old.filter(|old| self.options.keeps_hashes && !old.hashes.is_empty()) {
            Some(old) => (self.unread(need, old).await, old.hashes.clone()),
            None => match self.releases.hashes(&need.address, &version, old).await {
                Ok(mirrored) => {
                    let same_build = old.map_or(Ok(()), |old| mirrored.check_same_build(Locked(old)));
                    let hashes = mirrored.hashes().into_iter().chain(old.iter().flat_map(|old| old.hashes.clone()));
                    (mirrored.item.clone().with_outcome(same_build.map(|()| Vec::<Warning>::new())), hashes.collect())
                }
                Err(error) => return failed(error),
            },
        };
        let previous = need.lock_entry().map(|entry| entry.version.clone()).filter(|_| old.is_none());
        let previous = previous.filter(|_| self.options.keeps_hashes || self.releases.acquirer.source.is_origin());
        let item =
            Item { root: Some(root.name()), calls: need.calls.clone(), previous, ..item }.with_warnings(warnings);
        if item.error.is_some() {
            return (item, None);
        }
        // The constraints that an unread module adds are known only from the old entry, and a state has none.
        let kept =
            old.filter(|_| root.root.is_incomplete() || need.reason == Reason::State).map(|old| &old.constraints);
        let constraints = kept.or(need.range.constraints()).cloned().unwrap_or_default();
        let is_same = old.is_some_and(|old| old.hashes == hashes && old.constraints == constraints);
        let status = match need.lock_entry() {
            None => Status::Added,
            Some(_) if is_same && !need.needs_migration() => Status::Unchanged,
            Some(_) => Status::Updated,
        };
        (item.with_status(status), Some(LockEntry { version, constraints, hashes, place: None }))
    }

    /// Compares an entry that stays with the signed checksums alone. Only a contradiction fails it.
    async fn unread(&self, need: &Need, old: &LockEntry) -> Item {
        let item = Item::new(need.address.clone(), Some(old.version.clone()), Status::Unchanged);
        let candidate = self.releases.candidate(&need.address, &old.version).await;
        match candidate.and_then(|it| Ok(Locked(old).check(&it.release, &[]).map(|()| it)?)) {
            Ok(candidate) => item.with_release(&candidate.release),
            Err(error) if error.is_integrity() => item.with_error(error),
            Err(error) => {
                item.with_warnings([format!("its entry is kept, but was not compared with its origin: {error}")])
            }
        }
    }
}

/// The mirror knows nothing of a `direct` provider, so its entry stays as it is.
fn direct(root: &ResolvedRoot, need: &Need) -> (Item, Option<LockEntry>) {
    let entry = need.lock_entry().cloned();
    let warning = "it is `direct`, so it is not locked from the mirror; `init` adds its entry";
    (root.item(need, Status::Unchanged).with_warnings(entry.is_none().then_some(warning)), entry)
}

fn removed(resolved: &ResolvedRoot) -> impl Iterator<Item = Item> {
    unused_entries(resolved).map(|(address, entry)| Item {
        root: Some(resolved.name()),
        ..Item::new(address.clone(), Some(entry.version.clone()), Status::Removed)
    })
}
