//! `prune --denied`: finds the versions that a `deny` list names, whether or not a root module uses them.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use logins::Side;
use model::{Address, Admission, StoreLocation, Version};
use oci::{Access, Inventory};

use super::deletion::{carry_out, prunable};
use super::plan::RepositoryPlan;
use crate::acquire::Acquirer;
use crate::commands::pipeline;
use crate::context::Context;
use crate::error::{Error, Unusable, Usage};
use crate::identity;
use crate::report::{Item, Report, Status};
use crate::resolve::{Purpose, Resolution, ResolvedRoot, Resolver, Roots};
use crate::sources::{Source, Store, absent_repository};
use crate::text::listed;

type Users = BTreeMap<(Address, Version), Roots>;

/// The set is optional, and only tells which root modules are affected. Without `delete`, it only reports.
pub async fn prune_denied(context: &Context, from: &StoreLocation, delete: bool) -> Result<Report, Error> {
    let (Context { scheduler, events, .. }, admission) = (context, &context.config.settings.admission);
    let source = Source::open(context, Some(from), Side::OnlyRegistry)?;
    let store = prunable(&source)?;
    let mut unmatched: BTreeSet<_> = admission.banned_addresses().map(|(_, place)| place).collect();
    if unmatched.is_empty() {
        return Err(Usage::NoBans.into());
    }
    let (users, mut failures) = users(context, &source).await?;
    // A template may give several addresses one repository, and some addresses none.
    let mut repositories: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for (address, _) in admission.banned_addresses() {
        match store.repository(&address).await {
            Ok(repository) => repositories.entry(repository.name().to_owned()).or_default().push(address),
            Err(Error::Usage(_)) => {}
            Err(error) => failures.push(Item::failure(address, None, error)),
        }
    }
    let work = repositories.values().map(async |addresses| (&addresses[0], plan(store, admission, addresses).await));
    let (results, mut plans) = (scheduler.run(work).await, Vec::new());
    let can_read = results.iter().any(|(_, outcome)| outcome.is_ok());
    for (address, outcome) in results {
        match outcome {
            Ok((plan, present)) => {
                for list in present.iter().flat_map(|address| admission.lists_for(address)) {
                    unmatched.remove(list);
                }
                plans.push(plan);
            }
            Err(ref error) if let Some(refusal) = absent_repository(error, can_read) => {
                events.warn(format!("{refusal}; it is taken to be a repository that does not exist"));
            }
            Err(error) => failures.push(Item::failure(address.clone(), None, error)),
        }
    }
    if failures.is_empty() {
        let used: BTreeSet<_> = users.keys().flat_map(|(address, _)| admission.lists_for(address)).collect();
        for place in &unmatched - &used {
            events.warn(format!(
                "{place}: the store has no version of this block's address; if it should, check the label"
            ));
        }
        warn_of_other_users(context, &users, &plans);
    }
    let conclude = |item: Item| {
        let roots = key(&item).and_then(|key| users.get(&key));
        let item = Item { used_by: roots.into_iter().flatten().cloned().collect(), ..item };
        if item.status == Status::Kept { item.with_error(Unusable::DeniedVersionRemains) } else { item }
    };
    carry_out(context, from, (plans, failures), delete, conclude).await
}

/// The root modules that lock or pin each denied version, and those that cannot be read.
async fn users(context: &Context, source: &Source) -> Result<(Users, Vec<Item>), Error> {
    let config = &context.config;
    if config.sets.is_empty() {
        // A ban must not wait for root modules that nobody asked about.
        let Some(project) = &config.project else { return Ok(Default::default()) };
        let found = users_in(context, source, &[project.folder().to_owned()]).await;
        if !found.as_ref().is_ok_and(|(_, failures)| failures.is_empty()) {
            context.events.warn("not all of the project can be read, so more root modules may use a denied version");
        }
        return Ok((found.map(|(users, _)| users).unwrap_or_default(), Vec::new()));
    }
    users_in(context, source, &config.sets).await
}

async fn users_in(context: &Context, source: &Source, sets: &[PathBuf]) -> Result<(Users, Vec<Item>), Error> {
    let admission = &context.config.settings.admission;
    let mut set = Resolution::read(context, sets, Purpose::FindBans)?;
    let cache = pipeline::cache(context, Access::Pull);
    Resolver::new(context, &Acquirer::new(context, &cache, source, None)).follow_calls(&mut set).await?;
    set.warn_of_stale_locks(context);
    let mut users = Users::new();
    for (root, need) in set.needs_by_root().filter(|(_, need)| need.is_mirrored()) {
        let Some(version) = need.version() else { continue };
        let has_left_denied_commit =
            version.git_branch().is_some() && need.chosen().is_some_and(|it| !it.warnings.is_empty());
        let has_failed = matches!(need.error(), Some(Error::Refused(refused)) if refused.is_ban());
        if has_left_denied_commit || has_failed || admission.check_bans(&need.address, version, None).is_err() {
            let user = root.filter(|_| !need.is_upgrade).map(ResolvedRoot::name);
            users.entry((need.address.clone(), as_called(version))).or_default().extend(user);
        }
    }
    Ok((users, set.failures()))
}

/// Also returns the addresses of which the repository has any version.
async fn plan(
    store: &Store,
    admission: &Admission,
    addresses: &[Address],
) -> Result<(RepositoryPlan, Vec<Address>), Error> {
    let repository = &*store.repository(&addresses[0]).await?;
    let (inventory, mut denied, mut present) = (Inventory::read(repository).await?, BTreeMap::new(), BTreeSet::new());
    for (tag, manifest) in inventory.tagged() {
        // A manifest from another program does not say what it is, so it counts for each address.
        let homes = if identity::read(manifest).is_some() { &addresses[..1] } else { addresses };
        for (address, version) in homes.iter().filter_map(|home| identity::of_tag(home, tag, Some(manifest))) {
            present.insert(address.clone());
            if admission.check_bans(&address, &version, identity::commit(manifest).as_deref()).is_err() {
                denied.entry(tag.clone()).or_insert((address, version));
            }
        }
    }
    let addresses: Vec<_> = addresses.iter().collect();
    let plan = RepositoryPlan::new(repository, inventory, &addresses, &denied, Status::Denied).await?;
    Ok((plan, present.into_iter().collect()))
}

fn key(item: &Item) -> Option<(Address, Version)> {
    item.address.clone().zip(item.version.as_ref().map(as_called))
}

/// A root module names a branch, and none of its commits.
fn as_called(version: &Version) -> Version {
    version.git().map_or_else(|| version.clone(), |git| git.git_ref().pinned().into())
}

fn warn_of_other_users(context: &Context, users: &Users, plans: &[RepositoryPlan]) {
    let items = plans.iter().flat_map(|plan| &plan.unwanted);
    let found: BTreeSet<_> = items.filter_map(key).collect();
    for ((address, version), roots) in users.iter().filter(|(version, _)| !found.contains(version)) {
        context.events.warn(format!(
            "{address} {version} is denied and not in the store, but is still used by: {}",
            listed(roots)
        ));
    }
}
