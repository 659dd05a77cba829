//! Carries out the plans of all repositories, or none of them.

use model::StoreLocation;
use oci::{Access, Layout, Swept};

use super::plan::RepositoryPlan;
use crate::context::Context;
use crate::error::{Error, Usage};
use crate::event::{Event, Events};
use crate::report::{Item, Report};
use crate::sources::{Source, Store};
use crate::text::listed_up_to;

/// How many manifests a warning names.
const MAX_NAMED: usize = 10;

pub(super) fn prunable(source: &Source) -> Result<&Store, Error> {
    let store = source.store().filter(|store| matches!(store, Store::Registry(_) | Store::Layout(_)));
    Ok(store.ok_or(Usage::NotPrunable)?)
}

/// Without `delete`, it only reports. `conclude` gets each item before it is shown.
pub(super) async fn carry_out(
    context: &Context,
    from: &StoreLocation,
    (plans, failures): (Vec<RepositoryPlan>, Vec<Item>),
    delete: bool,
    conclude: impl Fn(Item) -> Item,
) -> Result<Report, Error> {
    let (Context { scheduler, events, .. }, mode) = (context, context.config.mode);
    if !failures.is_empty() {
        scheduler.announce(&failures);
        events.warn("nothing was deleted, because of the errors above");
        return Ok(Report::new(failures));
    }
    let writable = delete.then(|| Store::open_destination(context, from, mode.access(Access::Delete))).transpose()?;
    events.emit(Event::Total(plans.iter().map(|plan| plan.kept.len() + plan.unwanted.len()).sum()));
    let work = plans.into_iter().map(async |mut plan| {
        if let Some(store) = &writable {
            plan.execute(context, store).await;
        }
        let items: Vec<_> = plan.kept.into_iter().chain(plan.unwanted).map(&conclude).collect();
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

/// A failure is only a warning, because the tags are already deleted and the user needs the report.
async fn sweep(layout: Layout, events: &Events) -> Option<oci::Freed> {
    events.warn(match oci::blocking(move || layout.sweep()).await {
        Ok(Swept::Freed(freed)) => return Some(freed),
        Ok(Swept::InUse) => {
            "another process is writing to the layout, so no blobs were freed; prune again later".to_owned()
        }
        Ok(Swept::Unaccounted(manifests)) => {
            format!(
                "no blobs were freed, because these manifests have no tag in `index.json` although `prune` did not \
                 delete one: {}; to get the tags back, publish or import them again, or rename `index.json` so that \
                 it is rebuilt; if you no longer need them, delete those files",
                listed_up_to(MAX_NAMED, manifests),
            )
        }
        Err(error) => {
            format!("no blobs were freed: {error}; repair the layout with `tofumirror build`, then prune again")
        }
    });
    None
}
