//! Says what the mirror lacked or got wrong, after the command has failed.
//!
//! A client chooses a version or a git ref by itself, so only the set shows which one it did not find.

use std::collections::BTreeSet;

use model::{Address, Constraints, Version};

use crate::catalog::Asked;
use crate::config::Config;
use crate::context::Context;
use crate::error::{Conflict, Error, Missing, Remedy};
use crate::installable::{Judge, absent};
use crate::report::{Item, Report, Status};
use crate::resolve::Resolution;
use crate::sources::Store;

/// A large set may lack much that this command did not need.
const MAX_FROM_SET: usize = 10;

/// What the set's root modules need.
#[derive(Default)]
pub(super) struct FromSet {
    missing: Vec<Item>,
    addresses: BTreeSet<Address>,
}

impl FromSet {
    /// Only what the command has `asked` for is judged.
    pub(super) async fn read(context: &Context, judge: &Judge<'_>, resolution: &Resolution, asked: &Asked) -> Self {
        let needs = resolution
            .needs_by_root()
            .filter(|(_, need)| need.is_mirrored() && asked.addresses.contains_key(&need.address));
        let work = needs.filter_map(|(root, need)| Some(judge.item(root?, need)));
        let mut missing = Report::new(context.scheduler.run(work).await).items;
        let is_cause =
            |error: &Error| matches!(error, Error::Missing(_) | Error::Refused(_)) || error.is_lock_conflict();
        missing.retain(|item| item.error.as_ref().is_some_and(is_cause));
        missing.truncate(MAX_FROM_SET);
        Self { missing, addresses: resolution.addresses() }
    }
}

pub(super) fn explain(config: &Config, store: &Store, asked: &Asked, set: FromSet) -> Vec<Item> {
    let mut items = set.missing;
    let mut explained: BTreeSet<_> = items.iter().filter_map(|item| item.address.clone()).collect();
    for ((address, version), item) in asked.failures.clone() {
        let Some(error) = item.error.clone() else { continue };
        let is_absence = matches!(&error, Error::Missing(it) if matches!(**it, Missing::Tag { .. }));
        let is_known = items.iter().any(|it| it.name() == item.name());
        let is_refusal = matches!(error, Error::Refused(_)) || error.is_not_locked() || error.is_lock_conflict();
        let is_repeated = is_known || ((is_absence || is_refusal) && explained.contains(&address));
        items.extend((!is_repeated).then(|| item.with_error(for_consumer(error, &address, version.as_ref()))));
        explained.insert(address);
    }
    for (address, _) in
        asked.addresses.iter().filter(|(it, versions)| versions.as_deref() == Some(&[]) && !explained.contains(it))
    {
        let missing = absent(store, address, None);
        let missing = if config.is_direct(&address.location()) { Missing::DirectSpelling } else { missing };
        items.push(Item::failure(address.clone(), None, Error::from(missing).with_remedy(remedy(address, None))));
    }
    let is_unknown = |address: &Address| !set.addresses.contains(address);
    if let Some(address) = asked.last_choice.clone().filter(|address| items.is_empty() && is_unknown(address)) {
        let missing = Missing::Perhaps(asked.addresses[&address].clone().unwrap_or_default());
        items.push(Item::new(address, None, Status::Unknown).with_warnings([missing.to_string()]));
    }
    items
}

fn for_consumer(error: Error, address: &Address, version: Option<&Version>) -> Error {
    match error.in_store() {
        Error::Conflict(conflict) => match *conflict {
            Conflict::OtherAddress { address, .. } => Missing::OtherRegistry(address).into(),
            other => other.into(),
        },
        other => other.with_remedy(remedy(address, version)),
    }
}

fn remedy(address: &Address, version: Option<&Version>) -> Remedy {
    Remedy::Mirror(address.clone(), version.map(Constraints::exactly).unwrap_or_default())
}
