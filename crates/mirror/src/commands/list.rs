//! `list`: every version that a mirror has. No provider package is downloaded.

use std::collections::BTreeSet;

use logins::Side;
use model::{Platforms, StoreLocation};
use oci::Access;

use super::pipeline;
use crate::acquire::{Acquirer, Task};
use crate::context::Context;
use crate::error::{Error, Usage};
use crate::report::{Item, Report, Status};
use crate::resolve::{Resolution, Resolver, calls_remote_module, everything};
use crate::sources::{Source, Versions, absent_repository};
use crate::text::listed;

/// With `all`, the set is not read.
pub async fn list(context: &Context, from: &StoreLocation, all: bool) -> Result<Report, Error> {
    let (source, cache) =
        (Source::open(context, Some(from), Side::OnlyRegistry)?, pipeline::cache(context, Access::Pull));
    let acquirer = Acquirer::new(context, &cache, &source, None);
    let (present, failures) = if all {
        let set = everything(context, &source).await?;
        let versions: BTreeSet<_> = set.stored.iter().collect();
        (versions.into_iter().map(|(address, version)| acquirer.task(address, version)).collect(), set.failures())
    } else {
        named_by_set(context, &acquirer, from).await?
    };
    let report =
        context.scheduler.report(failures, present.iter(), async |task, _| describe(&acquirer, task).await).await;
    Ok(Report { has_sizes: true, ..report })
}

/// Every version of each address in the set, and the failures.
async fn named_by_set(
    context: &Context,
    acquirer: &Acquirer<'_>,
    from: &StoreLocation,
) -> Result<(Vec<Task>, Vec<Item>), Error> {
    let source = acquirer.source;
    let mut set = Resolution::of_set(context, source).await?;
    let mut failures = Resolver::new(context, acquirer).follow_set(&mut set).await?;
    // An empty store is a valid answer: it is the destination before the first import.
    if set.is_empty(&context.config) && (!context.config.sets.is_empty() || source.contents().await?.is_none()) {
        return Err(Usage::EmptySet.into());
    }
    // An older mirror may have Terraform's copies where tofu's would be.
    let (mut addresses, required) = (set.addresses(), set.required_addresses());
    if let Some(store) = source.store() {
        let mut taken = BTreeSet::new();
        for address in required.iter().filter(|_| addresses.len() > required.len()) {
            taken.extend(store.repository(address).await.map(|repository| repository.name().to_owned()));
        }
        addresses.retain(|address| required.contains(address) || !taken.contains(&store.likely_name(address)));
    }
    let lookups = addresses.into_iter().map(async |address| (acquirer.versions(&address).await, address));
    let (mut present, mut absent) = (Vec::new(), BTreeSet::new());
    let results = context.scheduler.run(lookups).await;

    let can_read = results.iter().any(|(versions, _)| versions.is_ok());
    for (versions, address) in results {
        match versions {
            Ok(Versions { valid, .. }) if !valid.is_empty() => {
                present.extend(valid.iter().map(|version| acquirer.task(&address, version)));
            }
            Ok(Versions { skipped, .. }) if !skipped.0.is_empty() => {
                context.events.warn(format!("`{from}` has no version of {address}{skipped}"));
            }
            Ok(_) | Err(_) if !required.contains(&address) => {}
            Ok(_) | Err(Error::Missing(_)) => drop(absent.insert(address)),
            Err(ref error) if let Some(refusal) = absent_repository(error, can_read) => {
                context.events.warn(format!("{refusal}; it is taken to be a repository that does not exist yet"));
            }
            Err(error) => failures.push(Item::failure(address, None, error)),
        }
    }
    if !absent.is_empty() {
        context.events.warn(format!("`{from}` has no version of {}", listed(absent)));
    }
    Ok((present, failures))
}

async fn describe(acquirer: &Acquirer<'_>, task: &Task) -> Item {
    let item = task.item(Status::Present);
    let found = match acquirer.find(task, &task.platforms).await {
        Ok(found) => found,
        Err(error) => return item.with_error(error),
    };
    let item = item.with_placement(found.placement(task));
    let forbidden = acquirer.config.settings.admission.check(&task.address(), &task.version, item.commit.as_deref());
    let item = match found.stored().filter(|_| item.source.is_some()) {
        // The source is shown only if tofu can install the module by that alone.
        Some(stored) => match calls_remote_module(acquirer, task, stored).await {
            Ok(calls_remote_module) if forbidden.is_ok() => Item { calls_remote_module, ..item },
            _ => Item { source: None, ..item },
        },
        None => item,
    };
    let item = item.with_warnings(forbidden.err().map(|rule| Error::from(rule).to_string()));
    if let Some(Err(error)) = found.offer().map(|_| found.check_not_empty(task)) {
        return item.with_error(error);
    }
    match found.release(task, &task.rules.lenient()).await {
        Ok(release) => item
            .with_release(&release)
            .with_warnings(found.check_complete(&Platforms::All).err().map(|error| error.to_string())),
        Err(error) => item.with_error(error),
    }
}
