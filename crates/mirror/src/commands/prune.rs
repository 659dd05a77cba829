//! `prune`: the only command that deletes. It first reads all that it needs, and deletes nothing if any of that fails.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use model::{Address, GitVersion, Place, StoreLocation, Version};
use oci::{Access, Deletion, Inventory, Layout, Manifest, Outcome, Removal, Swept};

use super::pipeline;
use crate::acquire::Acquirer;
use crate::context::Context;
use crate::error::{Error, Missing, Usage};
use crate::event::{Event, Events};
use crate::identity::{self, check_identity};
use crate::kinds;
use crate::logins::Side;
use crate::report::{Item, Report, Status};
use crate::resolve::{Input, Resolver, Selection, has_configuration};
use crate::sources::{Source, Store};

/// How many manifests a warning names.
const MAX_NAMED: usize = 10;

/// The versions of one repository that the set does not select.
struct RepositoryPlan<'a> {
    /// The first of its addresses.
    address: &'a Address,
    /// Those among the newest.
    kept: Vec<Item>,
    /// One for each removal of `plan`.
    unselected: Vec<Item>,
    plan: oci::Plan,
}

/// Also keeps the newest `keep` versions of each address. Without `delete`, it only reports.
pub async fn prune(context: &Context, from: &StoreLocation, keep: usize, delete: bool) -> Result<Report, Error> {
    let Context { scheduler, events, config, .. } = context;
    let source = Source::open(context, Some(from), Side::OnlyRegistry)?;
    let Source::Store(store @ (Store::Registry(_) | Store::Layout(_))) = &source else {
        return Err(Usage::NotPrunable.into());
    };
    let (Selection { versions, mut failures }, unread_call) = select(context, &source, store, delete).await?;
    let mut selected: BTreeMap<Address, BTreeSet<Version>> = BTreeMap::new();
    for task in versions.into_iter().map(|selected| selected.task) {
        selected.entry(task.address()).or_default().insert(task.version);
    }
    let mode = config.options.mode;
    let writable = delete.then(|| Store::open_destination(context, from, mode.access(Access::Delete))).transpose()?;
    let (git, others): (Vec<_>, Vec<_>) = selected.iter().partition(|(address, _)| address.is_git());
    // All git modules share one repository.
    let repositories = others.chunks(1).chain(Some(&git[..]).filter(|git| !git.is_empty()));
    let work = repositories.map(|addresses| {
        // No lock file says which modules a module calls.
        let keep = match (addresses[0].0, &unread_call) {
            (Address::Module(_) | Address::Git(_), Some(call)) => {
                events.warn(&format!("no module version is deleted, because the module called at {call} was not read and may need any of them"));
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
    if !failures.is_empty() {
        scheduler.announce(&failures);
        events.warn("nothing was deleted, because of the errors above");
        return Ok(Report::new(failures));
    }
    events.emit(Event::Total(plans.iter().map(|plan| plan.kept.len() + plan.unselected.len()).sum()));
    let work = plans.into_iter().map(async |mut plan| {
        if let Some(store) = &writable {
            plan.execute(context, store).await;
        }
        let items = [plan.kept, plan.unselected].concat();
        scheduler.announce(&items);
        items
    });
    let mut report = Report::new(scheduler.run(work).await.concat());
    if let Some(Store::Layout(layout)) = writable {
        let actions = ["delete the blobs that no tag refers to"];
        report.freed = mode.perform(events, &from.to_string(), &actions, sweep(layout, events)).await.flatten();
    }
    Ok(report)
}

/// Also returns the place of a module call that could not be followed.
async fn select(
    context: &Context,
    source: &Source,
    store: &Store,
    delete: bool,
) -> Result<(Selection, Option<Place>), Error> {
    // A failed checkout leaves an empty folder, which must not be mistaken for root modules that need nothing.
    for path in &context.config.options.sets {
        if !has_configuration(context, path)? {
            return Err(Usage::EmptyPruneInput(path.clone()).into());
        }
    }
    let cache = pipeline::cache(context, Access::Pull);
    let acquirer = Acquirer::new(context, &cache, source, None);
    let resolver = Resolver::new(context, &acquirer);
    let set = resolver.set(Input::read(context, source).await?).await?;
    if let Some(root) = set.undecided_root.clone().filter(|_| delete) {
        return Err(Usage::UnknownNeeds { root }.into());
    }
    store.check_names(set.addresses())?;
    let unread_call = set.unread_call.clone();
    Ok((resolver.select(set).await?, unread_call))
}

/// `addresses` are those of one repository, each with its selected versions.
async fn plan<'a>(
    store: &Store,
    addresses: &[(&'a Address, &BTreeSet<Version>)],
    keep: usize,
) -> Result<RepositoryPlan<'a>, Box<Item>> {
    let address = addresses[0].0;
    let failed = |address: &Address, version: Option<&Version>, error| {
        Box::new(Item::failure(address.clone(), version.cloned(), error))
    };
    let repository = &*store.repository(address).map_err(|error| failed(address, None, error))?;
    let inventory = Inventory::read(repository).await.map_err(|error| failed(address, None, error.into()))?;
    let reference = |tag: &str| format!("{}:{tag}", repository.name());
    let mut versions_by_tag = HashMap::new();
    let (mut kept, mut tags) = (Vec::new(), BTreeSet::new());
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
                kept.push((tag.clone(), manifest.digest()));
            } else {
                tags.insert(tag.clone());
            }
            versions_by_tag.insert(tag, (address, version));
        }
    }
    let item = |tag: &str, digest, status| {
        // Only the tag is left of what an interrupted run was deleting.
        let by_tag = || {
            let is_its = |address: &&Address| matches!(address, Address::Git(git) if tag.starts_with(&GitVersion::tag_prefix(git)));
            (addresses.iter().map(|(address, _)| *address).find(is_its).unwrap_or(address), Version::from_tag(tag))
        };
        let (address, version) =
            versions_by_tag.get(tag).map_or_else(by_tag, |(address, version)| (*address, Some(version.clone())));
        Item { reference: Some(reference(tag)), digest: Some(digest), ..Item::new(address.clone(), version, status) }
    };
    let kept = kept.into_iter().map(|(tag, digest)| item(&tag, digest, Status::Kept)).collect();
    let plan = inventory.plan(repository, &tags).await.map_err(|error| failed(address, None, error.into()))?;
    let unselected = plan.removals.iter().map(|Removal { tag, digest, is_resumed, deletes }| {
        let (status, warning) = match (deletes.is_empty(), is_resumed) {
            (true, _) => (Status::Kept, Some("it is kept, because another tag uses its digest")),
            (false, true) => (Status::Unselected, Some("an earlier `prune` deleted its tag, but did not finish")),
            (false, false) => (Status::Unselected, None),
        };
        item(tag, *digest, status).with_warnings(warning.map(str::to_owned))
    });
    Ok(RepositoryPlan { address, kept, unselected: unselected.collect(), plan })
}

/// A git module's refs have no order, so its versions are ordered by the time of their commits.
fn newest_first(inventory: &Inventory, address: &Address) -> Vec<Version> {
    let version = |(tag, manifest): (&String, &Manifest)| {
        let Address::Git(git) = address else { return Some((0, Version::from_tag(tag)?)) };
        let version = tag.starts_with(&GitVersion::tag_prefix(git)).then(|| identity::git_version(tag, manifest))??;
        let time = manifest.document().annotations.get(identity::COMMIT_TIME).and_then(|time| time.parse().ok());
        Some((version.head().map(|head| head.sequence).or(time)?, version.into()))
    };
    let versions: BTreeSet<(u64, Version)> = inventory.tagged().iter().filter_map(version).collect();
    versions.into_iter().rev().map(|(_, version)| version).collect()
}

impl RepositoryPlan<'_> {
    /// Records the outcome in each item.
    async fn execute(&mut self, Context { config, events, .. }: &Context, store: &Store) {
        let Self { address, unselected, plan, .. } = self;
        let mut parts: Vec<_> =
            unselected.iter().zip(&plan.removals).map(|(item, removal)| (item.name(), &removal.deletes[..])).collect();
        parts.push((address.to_string(), &plan.records));
        let run = async {
            match store.writable_repository(address) {
                Ok(target) => {
                    let outcomes = Deletion::run(&*target, plan, kinds::of(address).package_type()).await;
                    outcomes.into_iter().map(|outcome| outcome.map_err(Error::from)).collect()
                }
                Err(error) => vec![Err(error); plan.removals.len()],
            }
        };
        let outcomes = config.options.mode.perform_together(events, &parts, run).await.unwrap_or_default();
        for (item, outcome) in unselected.iter_mut().zip(outcomes).filter(|(item, _)| item.status != Status::Kept) {
            *item = match outcome {
                Ok(Outcome::Deleted) => item.clone().with_status(Status::Deleted),
                Ok(Outcome::Rewritten) => item
                    .clone()
                    .with_status(Status::Kept)
                    .with_warnings(["it is kept, because another process has just published it".to_owned()]),
                Err(error) => item.clone().with_error(error),
            };
        }
    }
}

/// A failure is only a warning, because the tags are already deleted and the user needs the report.
async fn sweep(layout: Layout, events: &Events) -> Option<oci::Freed> {
    events.warn(&match oci::blocking(move || layout.sweep()).await {
        Ok(Swept::Freed(freed)) => return Some(freed),
        Ok(Swept::InUse) => {
            "another process is writing to the layout, so no blobs were freed; prune again later".to_owned()
        }
        Ok(Swept::Unaccounted(manifests)) => {
            let more = manifests.len().checked_sub(MAX_NAMED).filter(|more| *more > 0);
            format!(
                "no blobs were freed, because these manifests have no tag in `index.json` although `prune` did not \
                 delete one: {}{}; to get the tags back, publish or import them again, or rename `index.json` so that \
                 it is rebuilt; if you no longer need them, delete those files",
                manifests[..manifests.len().min(MAX_NAMED)].join(", "),
                more.map(|more| format!(" and {more} more")).unwrap_or_default(),
            )
        }
        Err(error) => {
            format!("no blobs were freed: {error}; repair the layout with `tofumirror build`, then prune again")
        }
    });
    None
}
