//! `prune --denied`: finds the versions that a `deny` list names, whether or not a root module uses them.

use std::collections::{BTreeMap, BTreeSet};

use model::{Address, Admission, StoreLocation, Version};
use oci::{Access, Inventory, Manifest};

use super::deletion::{carry_out, prunable};
use super::plan::RepositoryPlan;
use crate::acquire::Acquirer;
use crate::commands::pipeline;
use crate::context::Context;
use crate::error::{Error, Unusable, Usage};
use crate::identity;
use crate::logins::Side;
use crate::report::{Item, Report, Status};
use crate::resolve::{Resolver, Roots, Set, roots};
use crate::sources::{Source, Store};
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
        let Ok(repository) = store.repository(&address) else { continue };
        repositories.entry(repository.name().to_owned()).or_default().push(address);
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
            Err(Error::Store(oci::Error::Refused(refusal))) if refusal.may_be_absent && can_read => {
                events.warn(&format!("{refusal}; it is taken to be a repository that does not exist"));
            }
            Err(error) => failures.push(Item::failure(address.clone(), None, error)),
        }
    }
    if failures.is_empty() {
        let used: BTreeSet<_> = users.keys().flat_map(|(address, _)| admission.lists_for(address)).collect();
        for place in &unmatched - &used {
            events.warn(&format!(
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
    let (config, admission) = (&context.config, &context.config.settings.admission);
    if config.options.sets.is_empty() {
        return Ok(Default::default());
    }
    let mut estate = roots(context, &config.options.sets)?;
    let bans_modules = admission.banned_addresses().any(|(it, _)| matches!(it, Address::Module(_) | Address::Git(_)));
    if bans_modules || config.follows_modules() {
        let cache = pipeline::cache(context, Access::Pull);
        let acquirer = Acquirer::new(context, &cache, source, None);
        estate = Resolver::new(context, &acquirer).follow_calls(estate, true).await;
    }
    let (set, mut users) = (Set::of_estate(&estate, context)?, Users::new());
    for (address, request) in set.requests {
        for (version, exact) in request.exact {
            let has_left_denied_commit = version.git_branch().is_some() && !exact.warnings.is_empty();
            if has_left_denied_commit || admission.check_bans(&address, &version, None).is_err() {
                users.insert((address.clone(), as_called(&version)), exact.roots);
            }
        }
    }
    let is_ban = |item: &&Item| matches!(&item.error, Some(Error::Refused(refused)) if refused.is_ban());
    for item in set.failures.iter().filter(is_ban) {
        users.extend(key(item).map(|key| (key, item.used_by.iter().cloned().collect())));
    }
    Ok((users, estate.failures()))
}

/// Also returns the addresses of which the repository has any version.
async fn plan(
    store: &Store,
    admission: &Admission,
    addresses: &[Address],
) -> Result<(RepositoryPlan, Vec<Address>), Error> {
    let repository = &*store.repository(&addresses[0])?;
    let (inventory, mut denied, mut present) = (Inventory::read(repository).await?, BTreeMap::new(), BTreeSet::new());
    for (tag, manifest) in inventory.tagged() {
        for (address, version) in readings(addresses, tag, manifest) {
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

/// What a tag may stand for. A manifest from another program does not say, so it counts for each of `addresses`.
fn readings(addresses: &[Address], tag: &str, manifest: &Manifest) -> Vec<(Address, Version)> {
    if let Some(git) = identity::git_version(tag, manifest) {
        return vec![(git.address().clone().into(), git.into())];
    }
    let Some(version) = Version::from_tag(tag) else { return Vec::new() };
    let owners = identity::read(manifest).map_or_else(|| addresses.to_vec(), |(address, _)| vec![address]);
    owners.into_iter().filter(|address| !address.is_git()).map(|address| (address, version.clone())).collect()
}

fn key(item: &Item) -> Option<(Address, Version)> {
    item.address.clone().zip(item.version.as_ref().map(as_called))
}

/// A root module names a branch, and none of its commits.
fn as_called(version: &Version) -> Version {
    version.git().map_or_else(|| version.clone(), |git| git.without_head().into())
}

fn warn_of_other_users(context: &Context, users: &Users, plans: &[RepositoryPlan]) {
    let items = plans.iter().flat_map(|plan| &plan.unwanted);
    let found: BTreeSet<_> = items.filter_map(key).collect();
    for ((address, version), roots) in users.iter().filter(|(version, _)| !found.contains(version)) {
        context.events.warn(&format!(
            "{address} {version} is denied and not in the store, but is still used by: {}",
            listed(roots)
        ));
    }
}
