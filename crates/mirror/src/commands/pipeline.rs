//! Resolve, acquire, publish: what `build`, `publish`, `export`, `import` and `release` have in common.

use model::StoreLocation;
use oci::Access;

use crate::acquire::Acquirer;
use crate::cache::Cache;
use crate::context::Context;
use crate::error::Error;
use crate::publish::Publisher;
use crate::report::Report;
use crate::resolve::{Input, Resolver, Selection};
use crate::sources::{Source, Store};

/// With `Push`, downloads are kept in `--layout`. With `Pull` that is only read.
pub(super) fn cache(context: &Context, access: Access) -> Cache {
    let options = &context.config.options;
    Cache::new(&options.layout, options.mode.access(access), &context.events)
}

/// Call this before the destination is opened, so that an invalid set leaves no new layout behind.
pub(super) async fn read_input(context: &Context, source: &Source) -> Result<Input, Error> {
    let input = Input::read(context, source).await?;
    if let Input::Set(set) = &input {
        set.check_not_empty()?;
    }
    Ok(input)
}

pub(super) async fn select(
    context: &Context,
    acquirer: &Acquirer<'_>,
    input: Input,
    destination: &Store,
) -> Result<Selection, Error> {
    let resolver = Resolver::new(context, acquirer);
    let set = resolver.set(input).await?;
    destination.check_names(set.addresses())?;
    resolver.select(set).await
}

/// Publishes the set from `source` to `to`, which defaults to the cache itself. `access` is that of the cache.
pub(super) async fn run(
    context: &Context,
    access: Access,
    source: &Source,
    to: Option<&StoreLocation>,
) -> Result<Report, Error> {
    let (input, cache) = (read_input(context, source).await?, cache(context, access));
    let to = to.filter(|to| !matches!(to, StoreLocation::Path(path) if cache.writes_to(path)));
    let cache = if to.is_none() { cache.durable() } else { cache };
    let destination = match to {
        Some(to) => Store::open_destination(context, to, context.config.options.mode.access(Access::Push))?,
        None => Store::Layout(cache.saved()?.clone()),
    };
    let acquirer = Acquirer::new(context, &cache, source, Some(&destination));
    let selection = select(context, &acquirer, input, &destination).await?;
    Ok(Publisher::new(context, &acquirer, &destination).publish(selection).await)
}
