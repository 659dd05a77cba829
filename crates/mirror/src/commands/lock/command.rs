//! Works out each root module's lock file, and replaces it if that is complete.

use std::path::PathBuf;
use std::sync::Arc;

use futures::future::join_all;
use model::{Address, LockEntry, LockFile, ProviderAddress, StoreLocation, Version};
use oci::{Access, Memo};

use super::file::{self, Action};
use super::hashes::MirroredHashes;
use crate::acquire::Acquirer;
use crate::cache::Cache;
use crate::commands::pipeline;
use crate::context::Context;
use crate::error::{Error, Missing, Unusable, Usage};
use crate::logins::Side;
use crate::report::{Item, Report, Status};
use crate::resolve::{Dependency, Resolver, Root, containing_roots, dependencies};
use crate::sources::Source;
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
    let [program] = context.config.options.programs[..] else { return Err(Usage::LockForBoth.into()) };
    let mut roots = containing_roots(context, paths, program)?;
    let (source, cache) =
        (Source::open(context, Some(from), Side::OnlyRegistry)?, pipeline::cache(context, Access::Push));
    let acquirer = &Acquirer::new(context, &cache, &source, None);
    let resolver = &Resolver::new(context, acquirer);
    // Modules add constraints, so those in the mirror are read unless that is turned off.
    if context.config.options.modules != Some(false) {
        resolver.follow_calls(&mut roots).await;
    }
    let dependencies = roots.iter().map(dependencies).collect::<Result<Vec<_>, _>>()?;
    let locker = Locker { context, acquirer, resolver, cache: &cache, options, mirrored: Memo::default() };
    let work = roots.iter().zip(&dependencies).map(|(root, dependencies)| locker.root(root, dependencies));
    let items = context.scheduler.run(work).await.concat();
    if items.is_empty() { Err(Usage::NoRootModules.into()) } else { Ok(Report::new(items)) }
}

impl Locker<'_> {
    /// The file is written completely or not at all.
    async fn root(&self, root: &Root, dependencies: &[Dependency]) -> Vec<Item> {
        let Context { events, scheduler, config, .. } = self.context;
        let (mut items, mut lock) = (Vec::new(), LockFile::default());
        let outcomes = join_all(dependencies.iter().map(|dependency| self.item(root, dependency))).await;
        for ((item, entry), dependency) in outcomes.into_iter().zip(dependencies) {
            items.push(item);
            lock.providers.extend(entry.map(|entry| (dependency.address.clone(), entry)));
        }
        items.extend(removed(root, dependencies));
        if root.is_incomplete() && root.has_configuration {
            events.warn(&format!(
                "`{}` calls modules that were not read from the mirror, so its lock file may be missing their \
                 providers and constraints; existing entries are kept",
                root.name()
            ));
        }
        let is_change = |item: &Item| item.status != Status::Unchanged && !item.status.is_failure();
        let unwritten = if self.options.check {
            Some((Status::Outdated, Missing::OutdatedLock.into()))
        } else if items.iter().any(|item| item.status.is_failure()) {
            Some((Status::Outdated, Missing::UnwrittenLock.into()))
        } else if items.iter().any(is_change) {
            let actions = file::plan(root, &lock, dependencies.iter().any(Dependency::needs_migration));
            let execute = async { actions.iter().try_for_each(Action::execute) };
            let outcome = config.options.mode.perform(events, &root.name(), &actions, execute).await;
            outcome.and_then(Result::err).map(|error| (Status::Failed, Error::from(error)))
        } else {
            None
        };
        let with_outcome = |item: Item| match &unwritten {
            Some((status, error)) if is_change(&item) => item.with_error(error.clone()).with_status(*status),
            _ => item,
        };
        let items: Vec<_> = items.into_iter().map(with_outcome).collect();
        scheduler.announce(&items);
        items
    }

    async fn item(&self, root: &Root, dependency: &Dependency) -> (Item, Option<LockEntry>) {
        let failed =
            |version, error| (root.item(dependency.address.clone(), version, Status::Failed).with_error(error), None);
        let version = match self.version(dependency).await {
            Ok(version) => version,
            Err(error) => return failed(None, error),
        };
        let old = dependency.lock_entry().filter(|old| old.version == version);
        let mirrored = match self.mirrored(&dependency.address, &version, old).await {
            Ok(mirrored) => mirrored,
            Err(error) => return failed(Some(version.clone()), error.with_remedy(dependency.remedy(Some(&version)))),
        };
        let item = Item { root: Some(root.name()), ..mirrored.item.clone() };
        if let Some(Err(error)) = old.map(|old| mirrored.check_same_build(Locked(old))) {
            return (item.with_error(error), None);
        }
        let mut hashes = mirrored.hashes();
        hashes.extend(old.iter().flat_map(|old| old.hashes.clone()));
        // The constraints that an unread module adds are known only from the old entry.
        let constraints =
            old.filter(|_| root.is_incomplete()).map_or(&dependency.constraints, |old| &old.constraints).clone();
        let is_same = old.is_some_and(|old| old.hashes == hashes && old.constraints == constraints);
        let status = match dependency.lock_entry() {
            None => Status::Added,
            Some(_) if is_same && !dependency.needs_migration() => Status::Unchanged,
            Some(_) => Status::Updated,
        };
        (item.with_status(status), Some(LockEntry { version, constraints, hashes, place: None }))
    }

    async fn version(&self, dependency: &Dependency) -> Result<Version, Error> {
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

/// The entries of the old lock file that are neither required nor migrated to another address.
fn removed(root: &Root, dependencies: &[Dependency]) -> Vec<Item> {
    let is_kept = |address: &ProviderAddress| {
        let migrated = address.with_hostname(root.program.registry());
        dependencies.iter().any(|it| it.address == *address || (it.address == migrated && it.needs_migration()))
    };
    let entries = root.lock.iter().flat_map(|lock| &lock.providers).filter(|(address, _)| !is_kept(address));
    entries.map(|(address, entry)| root.item(address.clone(), Some(entry.version.clone()), Status::Removed)).collect()
}
