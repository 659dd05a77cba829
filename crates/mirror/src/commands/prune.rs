//! `prune`: the only command that deletes. It first reads all that it needs, and deletes nothing if any of that fails.

use std::collections::{BTreeMap, BTreeSet};

use model::{Address, Latest, Place, StoreLocation, Version};
use oci::{Access, Deletion, Inventory, Layout, Outcome, Removal, Swept};

use super::pipeline;
use crate::acquire::Acquirer;
use crate::context::Context;
use crate::error::{Error, Missing, Usage};
use crate::event::{Event, Events};
use crate::identity::check_identity;
use crate::kinds;
use crate::logins::Side;
use crate::report::{Item, Report, Status};
use crate::resolve::{Input, Resolver, Selection, roots};
use crate::sources::{Source, Store};

/// How many manifests a warning names.
const MAX_NAMED: usize = 10;

/// The versions of one repository that the set does not select.
struct RepositoryPlan<'a> {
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
    let work = selected.iter().map(|(address, versions)| {
        // No lock file says which modules a module calls.
        let keep = match (address, &unread_call) {
            (Address::Module(_), Some(call)) => {
                events.warn(&format!("no module version is deleted, because the module called at {call} was not read and may need any of them"));
                Latest::All
            }
            _ => Latest::Newest(keep),
        };
        plan(store, address, versions, keep)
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
        if roots(context, std::slice::from_ref(path))?.is_empty() {
            return Err(Usage::EmptyPruneInput(path.clone()).into());
        }
    }
    let cache = pipeline::cache(context, Access::Pull);
    let acquirer = Acquirer::new(context, &cache, source, None);
    let resolver = Resolver::new(context, &acquirer);
    let set = resolver.set(Input::read(context, source)?).await?;
    if let Some(root) = set.undecided_root.clone().filter(|_| delete) {
        return Err(Usage::UnknownNeeds { root }.into());
    }
    store.check_names(set.addresses())?;
    let unread_call = set.unread_call.clone();
    Ok((resolver.select(set).await?, unread_call))
}

async fn plan<'a>(
    store: &Store,
    address: &'a Address,
    selected: &BTreeSet<Version>,
    keep: Latest,
) -> Result<RepositoryPlan<'a>, Box<Item>> {
    let failed = |version: Option<&Version>, error| Box::new(Item::failure(address.clone(), version.cloned(), error));
    let repository = &*store.repository(address).map_err(|error| failed(None, error))?;
    let inventory = Inventory::read(repository).await.map_err(|error| failed(None, error.into()))?;
    let versions: BTreeSet<Version> = inventory.tagged().keys().filter_map(|tag| Version::from_tag(tag)).collect();
    if let Some(absent) = selected.difference(&versions).next() {
        return Err(failed(Some(absent), Missing::BeforePrune { repository: repository.name().to_owned() }.into()));
    }
    let reference = |tag: &str| format!("{}:{tag}", repository.name());
    let item = |tag: &str, digest, status| Item {
        reference: Some(reference(tag)),
        digest: Some(digest),
        ..Item::new(address.clone(), Version::from_tag(tag), status)
    };
    let (newest, mut kept, mut tags) = (keep.select(&versions), Vec::new(), BTreeSet::new());
    for version in versions.difference(selected) {
        let (tag, manifest) = (version.tag(), &inventory.tagged()[&version.tag()]);
        check_identity(manifest, &reference(&tag), address, None).map_err(|error| failed(Some(version), error))?;
        if newest.contains(version) {
            kept.push(item(&tag, manifest.digest(), Status::Kept));
        } else {
            tags.insert(tag);
        }
    }
    let plan = inventory.plan(repository, &tags).await.map_err(|error| failed(None, error.into()))?;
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
