//! Finds the versions that the set does not select.

use std::collections::{BTreeMap, BTreeSet};

use logins::Side;
use model::{Address, StoreLocation, Version};
use oci::{Access, Inventory};

use super::deletion::{carry_out, prunable};
use super::plan::RepositoryPlan;
use super::submodules::still_needed;
use crate::acquire::Acquirer;
use crate::commands::pipeline;
use crate::context::Context;
use crate::error::{Error, Missing, Usage};
use crate::identity::{self, check_identity};
use crate::kinds;
use crate::project_lock::Lock;
use crate::report::{Item, Report, Status};
use crate::resolve::{Purpose, Resolution, Resolver, Selected, Selection, assign_repositories};
use crate::sources::{Source, Store};

/// Also keeps the newest `keep` versions of each address. Without `delete`, it only reports.
pub async fn prune(context: &Context, from: &StoreLocation, keep: usize, delete: bool) -> Result<Report, Error> {
    let Context { scheduler, events, config, .. } = context;
    if config.sets.is_empty() && config.project.is_none() {
        return Err(Usage::NothingToKeep.into());
    }
    let source = Source::open(context, Some(from), Side::OnlyRegistry)?;
    let store = prunable(&source)?;
    // A failed checkout leaves an empty folder, which must not be mistaken for root modules that need nothing.
    if let Some(path) = config.set_paths.iter().find(|path| !estate::has_configuration(path, &config.excluded)) {
        return Err(Usage::EmptyPruneInput(path.clone()).into());
    }
    let set = Resolution::read(context, &config.set_paths, Purpose::Prune)?;
    let mut locks = read_locks(&set)?;
    let Needed { selection: Selection { versions, mut failures }, mut uncertainty, required } =
        select(context, &source, store, set, delete).await?;
    let mut selected: BTreeMap<Address, BTreeSet<Version>> = BTreeMap::new();
    for (address, version) in versions.iter().map(Selected::id) {
        selected.entry(address).or_default().insert(version);
    }
    // The set says which providers and modules are pruned, but the rest of the project may need other versions of them.
    if let Some(project) = Resolution::of_project(context)?.filter(|it| failures.is_empty() && !it.is_empty(config)) {
        locks.extend(read_locks(&project)?);
        let Needed { selection: needed, uncertainty: doubt, .. } =
            select(context, &source, store, project, delete).await?;
        for (address, version) in needed.versions.iter().map(Selected::id) {
            if let Some(versions) = selected.get_mut(&address) {
                versions.insert(version);
            }
        }
        (failures, uncertainty) = (needed.failures, uncertainty.or(doubt));
    }
    let mut repositories: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for (address, versions) in &selected {
        repositories.entry(address.home()).or_default().push((address, versions));
    }
    let is_own = |address: &Address| address.is_git() || required.contains(address);
    let (own, of_counterparts): (Vec<_>, Vec<_>) = repositories.values().partition(|addresses| is_own(addresses[0].0));
    let mut plans: Vec<RepositoryPlan> = Vec::new();
    for repositories in [own, of_counterparts] {
        // Others may install from a counterpart's repository, so a version goes only together with the project's own copy.
        let going: BTreeSet<_> = plans
            .iter()
            .flat_map(|plan| &plan.unwanted)
            .filter_map(|item| Some(on_any_host(item.address.as_ref()?, item.version.as_ref()?)))
            .collect();
        let may_go = &|address: &Address, version: &Version| {
            let is_locked = locks.iter().chain(config.lock.as_deref()).any(|lock| lock.has_module(address, version));
            !is_locked && (is_own(address) || going.contains(&on_any_host(address, version)))
        };
        let work = repositories.into_iter().map(|addresses| {
            // No lock file says which modules a module calls.
            let Some(cause) = uncertainty.as_ref().filter(|_| addresses[0].0.is_module()) else {
                return plan(context, store, addresses, keep, may_go);
            };
            events.warn(format!("no module version is deleted, because {cause}, so any of them may be in use"));
            plan(context, store, addresses, usize::MAX, may_go)
        });
        for plan in scheduler.run(work).await {
            plan.map_or_else(|failure| failures.push(*failure), |plan| plans.push(plan));
        }
    }
    carry_out(context, from, (plans, failures), delete, |item| item).await
}

/// Those of the other projects that the root modules are in, such as the checkouts of other branches.
fn read_locks(set: &Resolution) -> Result<Vec<Lock>, Error> {
    set.other_locks.iter().filter_map(|file| Lock::read(file).transpose()).collect()
}

fn on_any_host(address: &Address, version: &Version) -> (String, Version) {
    (address.to_string().split_once('/').map(|(_, name)| name.to_owned()).unwrap_or_default(), version.clone())
}

struct Needed {
    selection: Selection,
    /// Why any module version may be in use.
    uncertainty: Option<String>,
    /// The addresses that not only counterparts need.
    required: BTreeSet<Address>,
}

async fn select(
    context: &Context,
    source: &Source,
    store: &Store,
    mut set: Resolution,
    delete: bool,
) -> Result<Needed, Error> {
    let cache = pipeline::cache(context, Access::Pull);
    let acquirer = Acquirer::new(context, &cache, source, None);
    let resolver = Resolver::new(context, &acquirer);

    let failures = resolver.follow_set(&mut set).await?;
    if let Some(link) = set.broken_links.first() {
        return Err(Usage::BrokenLink(link.clone()).into());
    } else if let Some((root, cause)) = set.undecided_root().filter(|_| delete) {
        return Err(Usage::UnknownNeeds { root, cause }.into());
    }
    assign_repositories(context, &mut set, store).await?;
    let (uncertainty, required) = (set.uncertainty(), set.required_addresses());
    Ok(Needed { selection: resolver.select(&mut set, failures).await?, uncertainty, required })
}

/// `addresses` are those of one repository, each with its selected versions.
async fn plan(
    context: &Context,
    store: &Store,
    addresses: &[(&Address, &BTreeSet<Version>)],
    keep: usize,
    may_go: &impl Fn(&Address, &Version) -> bool,
) -> Result<RepositoryPlan, Box<Item>> {
    let address = addresses[0].0;
    let failed = |address: &Address, version: Option<&Version>, error| {
        Box::new(Item::failure(address.clone(), version.cloned(), error))
    };
    let shared = store.repository(address).await.map_err(|error| failed(address, None, error))?;
    let repository = &*shared;
    let inventory = Inventory::read(repository).await.map_err(|error| failed(address, None, error.into()))?;
    let reference = |tag: &str| format!("{}:{tag}", repository.name());
    let kept_item = |address: &Address, version: Version| {
        let (reference, digest) = (reference(&version.tag()), inventory.tagged()[&version.tag()].digest());
        Item {
            reference: Some(reference),
            digest: Some(digest),
            ..Item::new(address.clone(), Some(version), Status::Kept)
        }
    };
    let (mut kept, mut unselected) = (Vec::new(), BTreeMap::new());
    let mut stored = by_age(&inventory, address);
    for &(address, selected) in addresses {
        let versions = stored.remove(address).unwrap_or_default().into_iter().rev().map(|(_, version)| version);
        if let Some(absent) = selected.iter().find(|version| !inventory.tagged().contains_key(&version.tag())) {
            return Err(failed(
                address,
                Some(absent),
                Missing::BeforePrune { repository: repository.name().to_owned() }.into(),
            ));
        }
        for (age, version) in versions.enumerate().filter(|(_, version)| !selected.contains(version)) {
            let (tag, manifest) = (version.tag(), &inventory.tagged()[&version.tag()]);
            check_identity(manifest, &reference(&tag), address, None)
                .map_err(|error| failed(address, Some(&version), error))?;
            if age < keep || !may_go(address, &version) {
                kept.push(kept_item(address, version));
            } else {
                unselected.insert(tag, (address.clone(), version));
            }
        }
    }
    let needed = still_needed(&context.config, &shared, &inventory, &unselected).await;
    let needed = needed.map_err(|(address, version, error)| failed(&address, Some(&version), error))?;
    for (_, (address, version)) in unselected.extract_if(.., |tag, _| needed.contains(tag)) {
        kept.push(
            kept_item(&address, version)
                .with_warnings(["it is kept, because it is a submodule of a version that stays"]),
        );
    }
    let addresses: Vec<_> = addresses.iter().map(|(address, _)| *address).collect();
    let plan = RepositoryPlan::new(repository, inventory, &addresses, &unselected, Status::Unselected).await;
    let mut plan = plan.map_err(|error| failed(address, None, error))?;
    plan.kept = kept;
    Ok(plan)
}

/// The versions of each address in the repository of `first`, oldest first.
fn by_age(inventory: &Inventory, first: &Address) -> BTreeMap<Address, BTreeSet<(u64, Version)>> {
    let mut all: BTreeMap<_, BTreeSet<_>> = BTreeMap::new();
    for (tag, manifest) in inventory.tagged() {
        let Some((stated, version)) = identity::of_tag(first, tag, Some(manifest)) else { continue };
        // Another address's provider or module is a conflict, but git modules share their repository.
        let address = if stated.home() == first.home() { stated } else { first.clone() };
        all.entry(address).or_default().extend(kinds::of(first).age(&version, manifest).map(|age| (age, version)));
    }
    all
}
