//! Selects the versions, and examines each.

use logins::Side;
use model::StoreLocation;
use oci::Access;

use super::document::cyclonedx;
use super::entry::{Entry, Examiner};
use crate::acquire::Acquirer;
use crate::commands::pipeline;
use crate::context::Context;
use crate::error::{Error, Usage};
use crate::event::Event;
use crate::report::{Report, Status};
use crate::resolve::{Resolution, Resolver, Selection, everything};
use crate::sources::Source;

/// Returns the document, which names what the report has as failed. With `all`, the set is not read.
pub async fn sbom(context: &Context, from: &StoreLocation, all: bool) -> Result<(String, Report), Error> {
    let (source, cache) =
        (Source::open(context, Some(from), Side::OnlyRegistry)?, pipeline::cache(context, Access::Pull));
    let acquirer = &Acquirer::new(context, &cache, &source, None);
    let resolver = Resolver::new(context, acquirer);
    let mut set = if all { everything(context, &source).await? } else { Resolution::of_set(context, &source).await? };
    if all && set.is_empty(&context.config) {
        return Err(Usage::EmptyStore(from.to_string()).into());
    }
    let failures = resolver.follow_set(&mut set).await?;
    let unread = [
        set.undecided_root()
            .map(|(root, _)| format!("the providers that only modules require, in root modules such as `{root}`")),
        set.uncertainty().map(|cause| format!("the modules that were not read, since {cause}")),
    ];
    resolver.add_denied_matches(&mut set).await;
    let Selection { versions, failures } = resolver.select(&mut set, failures).await?;
    let selected = versions.into_iter().map(|it| (Entry::of(it.item(Status::Present), it.roots), Some(it.task)));
    // A refused version that is still in the store is what an audit most needs to see.
    let failed = failures.into_iter().map(|item| {
        let version = item.address.as_ref().zip(item.version.as_ref()).filter(|_| item.status == Status::Refused);
        let (task, roots) = (version.map(|(address, version)| acquirer.task(address, version)), item.used_by.clone());
        (Entry::of(item, roots.into_iter().collect()), task)
    });
    let (examiner, work): (_, Vec<_>) = (Examiner::new(context, &source, &cache), selected.chain(failed).collect());
    context.events.emit(Event::Total(work.len()));
    let work = work.into_iter().map(async |(entry, task)| {
        let entry = match task {
            Some(task) => examiner.examine(&task, entry).await,
            None => entry,
        };
        context.scheduler.announce(std::slice::from_ref(&entry.item));
        entry
    });
    let mut entries = context.scheduler.run_as(source.load(), work).await;
    entries.sort_by_cached_key(|Entry { item, .. }| {
        (item.subject(), item.version.clone(), item.error.as_ref().map(ToString::to_string))
    });
    Ok((
        cyclonedx(&entries, unread.into_iter().flatten().collect()),
        Report::new(entries.into_iter().map(|entry| entry.item).collect()),
    ))
}
