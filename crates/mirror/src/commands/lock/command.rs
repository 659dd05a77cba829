//! Works out each root module's lock file, and replaces it if that is complete.

use std::path::PathBuf;
use std::sync::Arc;

use futures::future::join_all;
use model::{Address, LockEntry, LockFile, Modules, ProviderAddress, StoreLocation, Version};
use oci::{Access, Memo, TemporaryFolder, durable};

use super::file::{self, Action};
use super::group::{Group, groups};
use super::hashes::MirroredHashes;
use super::lockable::Lockable;
use crate::acquire::Acquirer;
use crate::cache::Cache;
use crate::commands::pipeline;
use crate::context::Context;
use crate::error::{Error, Missing, Unusable, Usage};
use crate::logins::Side;
use crate::report::{Item, Report, Status};
use crate::resolve::{Chosen, Dependency, Need, Resolver, Root, roots_to_lock, unread_modules};
use crate::sources::Source;
use crate::text::listed;
use crate::trust::Locked;

#[derive(Clone, Copy, Debug)]
#[expect(clippy::struct_excessive_bools, reason = "each is a separate flag")]
pub struct LockOptions {
    pub upgrade: bool,
    pub migrate: bool,
    /// Writes nothing, and fails if something would be written.
    pub check: bool,
    /// Takes each `h1:` hash from the mirror's unsigned metadata.
    pub trust_mirror: bool,
    /// Removes entries that nothing requires, even if a state that cannot be read may need them.
    pub remove_unused: bool,
}

type Mirrored = Result<Arc<MirroredHashes>, Error>;

struct Locker<'a> {
    context: &'a Context,
    acquirer: &'a Acquirer<'a>,
    resolver: &'a Resolver<'a>,
    cache: &'a Cache,
    options: LockOptions,
    mirrored: Memo<(Address, Version, bool), Mirrored>,
}

pub async fn lock(
    context: &Context,
    paths: &[PathBuf],
    from: &StoreLocation,
    options: LockOptions,
) -> Result<Report, Error> {
    let Context { config, events, scheduler, .. } = context;
    let [program] = *config.programs() else { return Err(Usage::LockForBoth.into()) };
    let mut estate = roots_to_lock(context, paths, program)?;
    let (source, cache) =
        (Source::open(context, Some(from), Side::OnlyRegistry)?, pipeline::cache(context, Access::Push));
    let acquirer = &Acquirer::new(context, &cache, &source, None);
    let resolver = &Resolver::new(context, acquirer);
    // Modules add constraints, so those in the mirror are read unless that is turned off.
    if config.options.modules != Some(Modules::None) {
        estate = resolver.follow_calls(estate, true).await;
    }
    let Lockable { roots, failures: mut items, has_skipped } = Lockable::of(context, estate);
    let effect = "keeps its lock entries, but may be missing providers and constraints";
    events.warn_of(roots.iter().filter_map(|root| unread_modules(context, root, effect)));
    let groups = groups(roots, options.remove_unused)?;
    let locker = Locker { context, acquirer, resolver, cache: &cache, options, mirrored: Memo::default() };
    items.extend(scheduler.run(groups.iter().map(|group| locker.file(group))).await.concat());
    if items.is_empty() && !has_skipped {
        return Err(Usage::NoRootModules.into());
    }
    let report = Report::new(items);
    scheduler.announce(&report.items);
    Ok(report)
}

impl Locker<'_> {
    /// The file is written completely or not at all.
    async fn file(&self, group: &Group) -> Vec<Item> {
        let Group { root, folders, dependencies, .. } = group;
        let Context { events, config, .. } = self.context;
        let (mut items, mut lock) = (Vec::new(), LockFile::default());
        let outcomes = join_all(dependencies.iter().map(|dependency| self.item_or_kept(group, dependency))).await;
        for ((item, entry), dependency) in outcomes.into_iter().zip(dependencies) {
            items.push(item);
            lock.providers.extend(entry.map(|entry| (dependency.address.clone(), entry)));
        }
        items.extend(removed(root, dependencies));
        if group.has_different_needs {
            events.warn(&format!(
                "{} share one lock file but need different providers, so `init -lockfile=readonly` fails in each that \
                 does not need them all; give each its own file",
                listed(folders.iter().map(|folder| format!("`{}`", folder.display())))
            ));
        }
        let is_change = |item: &Item| item.status != Status::Unchanged && !item.status.is_failure();
        let unwritten = if self.options.check {
            Some((Status::Outdated, Missing::OutdatedLock.into()))
        } else if items.iter().any(|item| item.status.is_failure()) {
            Some((Status::Outdated, Missing::UnwrittenLock.into()))
        } else {
            let migrating = dependencies.iter().any(Dependency::needs_migration);
            let actions =
                if items.iter().any(is_change) { file::plan(root, folders, &lock, migrating) } else { Vec::new() };
            let (own, folder) = (actions.clone(), durable::parent(&group.real_file).to_owned());
            // Off the async threads, so that the files of many roots are synced together.
            let execute = oci::blocking(move || {
                TemporaryFolder::remove_abandoned(&folder);
                own.iter().try_for_each(Action::execute)
            });
            let outcome = config.options.mode.perform(events, &root.name(), &actions, execute).await;
            outcome.and_then(Result::err).map(|error| (Status::Failed, Error::from(error)))
        };
        let with_outcome = |item: Item| match &unwritten {
            Some((status, error)) if is_change(&item) => item.with_error(error.clone()).with_status(*status),
            _ => item,
        };
        let lock_for = config.lock_for(root.program);
        let for_each_root = |item: Item| {
            folders.iter().map(move |it| Item { root: Some(it.display().to_string()), lock_for, ..item.clone() })
        };
        items.into_iter().map(with_outcome).flat_map(for_each_root).collect()
    }

    /// An entry that is kept only because it may be in use stays as it is if the mirror does not have it.
    async fn item_or_kept(&self, group: &Group, dependency: &Dependency) -> (Item, Option<LockEntry>) {
        let (root, address) = (&group.root, &dependency.address);
        if self.context.config.is_direct(&address.to_string()) {
            return direct(root, dependency);
        }
        let (item, entry) = self.item(root, dependency).await;
        let doubt = group.doubt.as_ref().filter(|_| dependency.need == Need::Unknown && !root.is_incomplete());
        let (Some(doubt), Some(old)) = (doubt, dependency.lock_entry()) else { return (item, entry) };
        let warning = format!(
            "the root module no longer requires it, but its entry is kept, because {doubt}; to remove it, pass `--remove-unused`"
        );
        match &item.error {
            Some(missing @ Error::Missing(_)) if !dependency.needs_migration() => {
                let item = root.item(address.clone(), Some(old.version.clone()), Status::Unchanged);
                (item.with_warnings([warning, missing.to_string()]), Some(old.clone()))
            }
            _ => (item.with_warnings([warning]), entry),
        }
    }

    async fn item(&self, root: &Root, dependency: &Dependency) -> (Item, Option<LockEntry>) {
        let failed =
            |version, error| (root.item(dependency.address.clone(), version, Status::Failed).with_error(error), None);
        let Chosen { version, warnings } = match self.version(dependency).await {
            Ok(chosen) => chosen,
            Err(error @ Error::Refused(_)) => {
                let locked =
                    dependency.lock_entry().filter(|_| !self.options.upgrade).map(|entry| entry.version.clone());
                return failed(locked.or_else(|| dependency.constraints.pinned()), error);
            }
            Err(error) => return failed(None, error),
        };
        let old = dependency.lock_entry().filter(|old| old.version == version);
        let mirrored = match self.mirrored(&dependency.address, &version, old).await {
            Ok(mirrored) => mirrored,
            Err(error) => return failed(Some(version.clone()), error.with_remedy(dependency.remedy(Some(&version)))),
        };
        let item = Item { root: Some(root.name()), ..mirrored.item.clone() }.with_warnings(warnings);
        if let Some(Err(error)) = old.map(|old| mirrored.check_same_build(Locked(old))) {
            return (item.with_error(error), None);
        }
        let mut hashes = mirrored.hashes();
        hashes.extend(old.iter().flat_map(|old| old.hashes.clone()));
        // The constraints that an unread module adds are known only from the old entry, and a state has none.
        let constraints = old
            .filter(|_| root.is_incomplete() || dependency.need == Need::State)
            .map_or(&dependency.constraints, |old| &old.constraints)
            .clone();
        let is_same = old.is_some_and(|old| old.hashes == hashes && old.constraints == constraints);
        let status = match dependency.lock_entry() {
            None => Status::Added,
            Some(_) if is_same && !dependency.needs_migration() => Status::Unchanged,
            Some(_) => Status::Updated,
        };
        (item.with_status(status), Some(LockEntry { version, constraints, hashes, place: None }))
    }

    async fn version(&self, dependency: &Dependency) -> Result<Chosen<Version>, Error> {
        if dependency.needs_migration() && !self.options.migrate {
            return Err(Unusable::OtherProgramsLock(dependency.program.other()).into());
        }
        self.resolver.version_for(dependency, if self.options.upgrade { None } else { dependency.locked()? }).await
    }

    async fn mirrored(&self, address: &ProviderAddress, version: &Version, old: Option<&LockEntry>) -> Mirrored {
        let task = self.acquirer.task(&address.clone().into(), version);
        let read = async |trust_mirror| {
            let read =
                async { MirroredHashes::read(self.acquirer, self.cache, &task, trust_mirror).await.map(Arc::new) };
            self.mirrored.get((task.address(), version.clone(), trust_mirror), read).await
        };
        let mirrored = read(self.options.trust_mirror).await?;
        if old.is_some_and(|old| mirrored.needs_zips_to_confirm(Locked(old))) {
            return read(false).await;
        }
        Ok(mirrored)
    }
}

/// The mirror knows nothing of a `direct` provider, so its entry stays as it is.
fn direct(root: &Root, dependency: &Dependency) -> (Item, Option<LockEntry>) {
    let entry = dependency.lock_entry().cloned();
    let item = root.item(dependency.address.clone(), entry.as_ref().map(|it| it.version.clone()), Status::Unchanged);
    let warning = "it is `direct`, so it is not locked from the mirror; `init` adds its entry";
    (item.with_warnings(entry.is_none().then(|| warning.to_owned())), entry)
}

/// The entries of the old lock file that are neither required nor migrated to another address.
fn removed(root: &Root, dependencies: &[Dependency]) -> Vec<Item> {
    let is_kept = |address: &ProviderAddress| {
        let migrated = address.with_hostname(root.program.registry());
        dependencies.iter().any(|it| it.address == *address || (it.address == migrated && it.needs_migration()))
    };
    let entries = root.lock.iter().flat_map(|lock| &lock.providers).filter(|(address, _)| !is_kept(address));
    entries.map(|(address, entry)| root.item(address.clone(), Some(entry.version.clone()), Status::Removed)).collect()
}
