//! Reports each locked version for which there is a newer one.

use std::collections::{BTreeMap, BTreeSet};

use super::newer::{Finder, Found};
use super::uses::{Use, uses};
use crate::acquire::Upgrades;
use crate::commands::asking::{Ask, Asked};
use crate::commands::reading::read_through;
use crate::context::Context;
use crate::error::{Error, Usage};
use crate::report::{Item, Newer, Report, Status};
use crate::resolve::{ResolvedRoot, Resolver};

/// What a module requires is read from the mirror, so an origin is asked for nothing but its lists.
pub async fn outdated(context: &Context, ask: Ask<'_>) -> Result<Report, Error> {
    let Context { config, scheduler, events, .. } = context;
    let mirror = match ask {
        Ask::Mirror(from) => Some(from),
        Ask::Origins(mirror) => mirror,
    };
    let set = read_through(context, mirror).await?;
    let mut items = [set.failures(), set.roots.iter().flat_map(ResolvedRoot::lock_conflicts).collect()].concat();
    if set.needs().next().is_none() && items.is_empty() {
        return Err(Usage::NoRootModules.into());
    }
    let (asked, uses) = (Asked::open(context, ask, &set).await?, uses(config, &set));
    let acquirers =
        [asked.for_providers(config.lock.clone(), &set), asked.for_modules(config.lock.clone(), Upgrades::None)];
    let resolvers = acquirers.each_ref().map(|acquirer| Resolver::new(context, acquirer));
    let [of_providers, of_modules] = &[0, 1].map(|number| Finder::new(&acquirers[number], &resolvers[number]));
    let work = uses
        .iter()
        .map(async |used| (used, if used.need.is_provider() { of_providers } else { of_modules }.newer(used).await));
    let (mut by_versions, mut failed) = (BTreeMap::<_, (Item, Newer, BTreeSet<String>)>::new(), BTreeMap::new());
    for (used @ Use { need, current, users }, outcome) in scheduler.run(work).await {
        match outcome {
            Ok(None) => {}
            Ok(Some(Found { allowed, newest, refusals })) => {
                let status = if allowed == *current { Status::Held } else { Status::Upgradable };
                let key = (&need.address, current.to_string(), allowed.clone(), newest.clone());
                let new = || {
                    let newer =
                        Newer { allowed, newest: newest.clone(), limits: BTreeSet::new(), refusals: BTreeSet::new() };
                    (Item::new(need.address.clone(), Some(current.clone()), status), newer, BTreeSet::new())
                };
                let (_, newer, roots) = by_versions.entry(key).or_insert_with(new);
                newer
                    .limits
                    .extend(used.limits(&newest).into_iter().map(|(place, text)| (place.file, place.line, text)));
                newer.refusals.extend(refusals);
                roots.extend(users.iter().map(|(root, _)| root.name()));
            }
            Err(error) => drop(failed.insert(&need.address, error)),
        }
    }
    for (address, error) in failed {
        // A mirror may not have everything yet.
        if matches!(error, Error::Missing(_)) {
            events.warn(format!("`{address}` is not compared: {error}"));
        } else {
            items.push(Item::failure(address.clone(), None, error));
        }
    }
    scheduler.announce(&items);
    let complete = |(item, newer, roots)| Item { newer: Some(Box::new(newer)), used_by: Vec::from_iter(roots), ..item };
    items.extend(by_versions.into_values().map(complete));
    Ok(Report::new(items))
}
