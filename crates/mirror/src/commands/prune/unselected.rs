//! Finds the versions that the set does not select.

use std::collections::{BTreeMap, BTreeSet};

use logins::Side;
use model::{Address, Place, StoreLocation, Version};
use oci::{Access, Inventory, Manifest};

use super::deletion::{carry_out, prunable};
use super::plan::RepositoryPlan;
use crate::acquire::Acquirer;
use crate::commands::pipeline;
use crate::context::Context;
use crate::error::{Error, Missing, Usage};
use crate::identity::{self, check_identity};
use crate::kinds;
use crate::report::{Item, Report, Status};
use crate::resolve::{Resolution, Resolver, Selection};
use crate::sources::{Source, Store};

/// Also keeps the newest `keep` versions of each address. Without `delete`, it only reports.
pub async fn prune(context: &Context, from: &StoreLocation, keep: usize, delete: bool) -> Result<Report, Error> {
    let Context { scheduler, events, .. } = context;
    let source = Source::open(context, Some(from), Side::OnlyRegistry)?;
    let store = prunable(&source)?;
    let (Selection { versions, mut failures }, unread_call) = select(context, &source, store, delete).await?;
    let mut selected: BTreeMap<Address, BTreeSet<Version>> = BTreeMap::new();
    for task in versions.into_iter().map(|selected| selected.task) {
        selected.entry(task.address()).or_default().insert(task.version);
    }
    let mut repositories: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for (address, versions) in &selected {
        repositories.entry(address.home()).or_default().push((address, versions));
    }
    let work = repositories.values().map(|addresses| {
// No lock file says which modules a module calls.
        let keep = match (addresses[0].0, &unread_call) {
            (address, Some(call)) if address.is_module() => {
                events.warn(format!("no module version is deleted, because the module called at {call} was not read and may need any of them"));
                usize::MAX
            }
            _ => keep,
        };
        plan(store, addresses, keep)
    });
    let mut plans = Vec::new();
    for plan in scheduler.run(work).await {
        plan.map_or_else(|failure| failures.push(*failure), |plan| plans.push(plan));
    }
    carry_out(context, from, (plans, failures), delete, |item| item).await
}

/// Also returns the place of a module call that could not be followed.
async fn select(
    context: &Context,
    source: &Source,
    store: &Store,
    delete: bool,
) -> Result<(Selection, Option<Place>), Error> {
    // A failed checkout leaves an empty folder, which must not be mistaken for root modules that need nothing.
    for path in &context.config.sets {
        if !estate::has_configuration(path, &context.config.excluded) {
            return Err(Usage::EmptyPruneInput(path.clone()).into());
        }
    }
    let cache = pipeline::cache(context, Access::Pull);
    let acquirer = Acquirer::new(context, &cache, source, None);
    let resolver = Resolver::new(context, &acquirer);
    let mut set = Resolution::of_set(context, source).await?;
    let failures = resolver.follow_set(&mut set).await?;
    if let Some(root) = set.undecided_root().filter(|_| delete) {
        return Err(Usage::UnknownNeeds { root }.into());
    }
    store.check_names(set.addresses())?;
    let unread_call = set.unread_call().cloned();
    Ok((resolver.select(&mut set, failures).await?, unread_call))
}

/// `addresses` are those of one repository, each with its selected versions.
async fn plan(
    store: &Store,
    addresses: &[(&Address, &BTreeSet<Version>)],
    keep: usize,
) -> Result<RepositoryPlan, Box<Item>> {
    let address = addresses[0].0;
    let failed = |address: &Address, version: Option<&Version>, error| {
        Box::new(Item::failure(address.clone(), version.cloned(), error))
    };
    let repository = &*store.repository(address).map_err(|error| failed(address, None, error))?;
    let inventory = Inventory::read(repository).await.map_err(|error| failed(address, None, error.into()))?;
    let reference = |tag: &str| format!("{}:{tag}", repository.name());
    let (mut kept, mut unselected) = (Vec::new(), BTreeMap::new());
    for &(address, selected) in addresses {
        let versions = newest_first(&inventory, address);
        if let Some(absent) = selected.iter().find(|version| !inventory.tagged().contains_key(&version.tag())) {
            return Err(failed(
                address,
                Some(absent),
                Missing::BeforePrune { repository: repository.name().to_owned() }.into(),
            ));
        }
        for (age, version) in versions.into_iter().enumerate().filter(|(_, version)| !selected.contains(version)) {
            let (tag, manifest) = (version.tag(), &inventory.tagged()[&version.tag()]);
            check_identity(manifest, &reference(&tag), address, None)
                .map_err(|error| failed(address, Some(&version), error))?;
            if age < keep {
                let item = Item::new(address.clone(), Some(version), Status::Kept);
                kept.push(Item { reference: Some(reference(&tag)), digest: Some(manifest.digest()), ..item });
            } else {
                unselected.insert(tag, (address.clone(), version));
            }
        }
    }
    let addresses: Vec<_> = addresses.iter().map(|(address, _)| *address).collect();
    let plan = RepositoryPlan::new(repository, inventory, &addresses, &unselected, Status::Unselected).await;
    let mut plan = plan.map_err(|error| failed(address, None, error))?;
    plan.kept = kept;
    Ok(plan)
}

fn newest_first(inventory: &Inventory, address: &Address) -> Vec<Version> {
    let kind = kinds::of(address);
    let version = |(tag, manifest): (&String, &Manifest)| {
        let (stated, version) = identity::of_tag(address, tag, Some(manifest))?;
        // Another address's provider or module is a conflict, but git modules share their repository.
        let is_neighbour = stated != *address && stated.home() == address.home();
        Some((kind.age(&version, manifest).filter(|_| !is_neighbour)?, version))
    };
    let versions: BTreeSet<(u64, Version)> = inventory.tagged().iter().filter_map(version).collect();
    versions.into_iter().rev().map(|(_, version)| version).collect()
}
