//! Works out each root module's lock file, and replaces it if that is complete.

use std::sync::Arc;

use estate::Reason;
use futures::future::join_all;
use logins::Side;
use model::{Address, LockEntry, LockFile, ProviderAddress, StoreLocation, Version};
use oci::{Access, Memo, TemporaryFolder, durable};
use package::Locked;

use super::file::{self, Action};
use super::group::{Group, groups};
use super::hashes::MirroredHashes;
use super::lockable::Lockable;
use crate::acquire::Acquirer;
use crate::cache::Cache;
use crate::commands::consult::server_for_modules;
use crate::commands::pipeline;
use crate::context::Context;
use crate::error::{Error, Missing, Unusable, Usage};
use crate::report::{Item, Report, Status};
use crate::resolve::{Chosen, Need, Purpose, Resolution, ResolvedRoot, Resolver, unread_modules};
use crate::sources::Source;
use crate::text::listed;
use crate::warning::{Advice, Warning};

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
    cache: &'a Cache,
    options: LockOptions,
    mirrored: Memo<(Address, Version, bool), Mirrored>,
}

pub async fn lock(context: &Context, from: &StoreLocation, options: LockOptions) -> Result<Report, Error> {
    let Context { config, events, scheduler, .. } = context;
    let purpose = Purpose::Lock { upgrade: options.upgrade, migrate: options.migrate };
    let mut resolution = Resolution::read(context, &config.set_paths, purpose)?;
    for it in resolution.roots.iter_mut().filter(|it| options.migrate && it.root.names_terraform()) {
        it.root.unlockable =
            Some("Terragrunt runs Terraform for it; change `terraform_binary` or `TG_TF_PATH` first".to_owned());
    }
    let (source, cache) =
        (Source::open(context, Some(from), Side::OnlyRegistry)?, pipeline::cache(context, Access::Push));
    let acquirer = &Acquirer::new(context, &cache, &source, None);
    let resolver = &Resolver::new(context, acquirer);
    let server = server_for_modules(context, from, &resolution).await;
    let of_modules = Acquirer::new(context, &cache, server.as_ref().unwrap_or(&source), None);
    Resolver::new(context, &of_modules).follow_calls(&mut resolution).await?;
    let Lockable { roots, failures: mut items, has_skipped } = Lockable::of(context, resolution);
    let effect = "keeps its lock entries, but may be missing providers and constraints";
    events.warn_of(roots.iter().filter_map(|root| unread_modules(context, root, effect)));
    // Root modules that share a lock file need one version that suits them all.
    let mut groups = groups(config, purpose, roots, options.remove_unused)?;
    resolver.choose(groups.iter_mut().flat_map(|group| &mut group.root.needs), false).await;
    let locker = Locker { context, acquirer, cache: &cache, options, mirrored: Memo::default() };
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
        let is_change = |item: &Item| item.status != Status::Unchanged && !item.status.is_failure();
        let unwritten = if self.options.check {
            Some((Status::Outdated, Missing::OutdatedLock.into()))
        } else if items.iter().any(|item| item.status.is_failure()) {
            Some((Status::Outdated, Missing::UnwrittenLock.into()))
        } else {
            let migrating = resolved.providers().any(Need::needs_migration);
            let actions =
                if items.iter().any(is_change) { file::plan(root, folders, &lock, migrating) } else { Vec::new() };
            let (own, folder) = (actions.clone(), durable::parent(&group.real_file).to_owned());
            // Off the async threads, so that the files of many roots are synced together.
            let execute = oci::blocking(move || {
                TemporaryFolder::remove_abandoned(&folder);
                own.iter().try_for_each(Action::execute)
            });
            let outcome = config.mode.perform(events, &root.name(), &actions, execute).await;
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
        let mirrored = match self.mirrored(&need.address, &version, old).await {
            Ok(mirrored) => mirrored,
            Err(error) => return failed(error),
        };
        let item = Item { root: Some(root.name()), calls: need.calls.clone(), ..mirrored.item.clone() }
            .with_warnings(warnings);
        if let Some(Err(error)) = old.map(|old| mirrored.check_same_build(Locked(old))) {
            return (item.with_error(error), None);
        }
        let mut hashes = mirrored.hashes();
        hashes.extend(old.iter().flat_map(|old| old.hashes.clone()));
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

    async fn mirrored(&self, address: &Address, version: &Version, old: Option<&LockEntry>) -> Mirrored {
        let task = self.acquirer.task(address, version);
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
fn direct(root: &ResolvedRoot, need: &Need) -> (Item, Option<LockEntry>) {
    let entry = need.lock_entry().cloned();
    let warning = "it is `direct`, so it is not locked from the mirror; `init` adds its entry";
    (root.item(need, Status::Unchanged).with_warnings(entry.is_none().then_some(warning)), entry)
}

/// The entries of the old lock file that are neither required nor migrated to another address.
fn removed(resolved: &ResolvedRoot) -> Vec<Item> {
    let root = &resolved.root;
    let is_kept = |address: &ProviderAddress| {
        let [own, migrated] = [address.clone(), address.with_hostname(root.program.registry())].map(Address::from);
        resolved.providers().any(|it| it.address == own || (it.address == migrated && it.needs_migration()))
    };
    let entries = root.lock.iter().flat_map(|lock| &lock.providers).filter(|(address, _)| !is_kept(address));
    let item = |(address, entry): (&ProviderAddress, &LockEntry)| Item {
        root: Some(root.name()),
        ..Item::new(address.clone(), Some(entry.version.clone()), Status::Removed)
    };
    entries.map(item).collect()
}
