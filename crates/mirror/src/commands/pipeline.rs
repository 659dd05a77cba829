//! Resolve, acquire, publish: what `build`, `publish`, `export`, `import` and `release` have in common.

use model::StoreLocation;
use oci::Access;

use crate::acquire::Acquirer;
use crate::cache::Cache;
use crate::context::Context;
use crate::error::{Error, Usage};
use crate::publish::Publisher;
use crate::report::Report;
use crate::resolve::{
    Resolution, Resolver, Selection, add_stored_dependencies, assign_repositories, check_blocks, warn_of_omissions,
};
use crate::sources::{Source, Store};

/// With `Push`, downloads are kept in the cache. With `Pull` that is only read.
pub(super) fn cache(context: &Context, access: Access) -> Cache {
    Cache::new(&context.config.cache, context.config.mode.access(access), &context.events)
}

/// Call this before the destination is opened, so that an invalid set leaves no new layout behind.
pub(super) async fn read_set(context: &Context, source: &Source) -> Result<Resolution, Error> {
    let set = Resolution::of_set(context, source).await?;
    if set.is_empty(&context.config) {
        // The warnings may say why.
        warn_of_omissions(context, &set);
        return Err(Usage::EmptySet.into());
    }
    check_blocks(context, &set, true)?;
    Ok(set)
}

pub(super) async fn select(
    context: &Context,
    acquirer: &Acquirer<'_>,
    mut set: Resolution,
    destination: &Store,
) -> Result<Selection, Error> {
    let resolver = Resolver::new(context, acquirer);
    // Without calls, `read_set` has checked the blocks.
    if set.has_calls_to_follow() {
        resolver.follow_calls(&mut set).await?;
        check_blocks(context, &set, true)?;
    }
    assign_repositories(context, &mut set, destination).await?;
    let failures = warn_of_omissions(context, &set);
    let mut selection = resolver.select(&mut set, failures).await?;
    add_stored_dependencies(context, acquirer, &mut selection, &set.stored).await;
    Ok(selection)
}

/// Publishes the set from `source` to `to`, which defaults to the layout that is named as the cache. `access` is that of the cache.
pub(super) async fn run(
    context: &Context,
    access: Access,
    source: &Source,
    to: Option<&StoreLocation>,
) -> Result<Report, Error> {
    let (set, cache) = (read_set(context, source).await?, cache(context, access));
    let to = to.filter(|to| !matches!(to, StoreLocation::Path(path) if cache.writes_to(path)));
    let cache = if to.is_none() { cache.durable() } else { cache };
    let destination = match to {
        Some(to) => Store::open_destination(context, to, context.config.mode.access(Access::Push))?,
        None => Store::Layout(cache.saved()?.clone()),
    };
    let acquirer = Acquirer::new(context, &cache, source, Some(&destination));
    let selection = select(context, &acquirer, set, &destination).await?;
    Ok(Publisher::new(context, &acquirer, &destination).publish(selection).await)
}
