//! Says what the mirror lacked or got wrong, after the command has failed.
//!
//! A client chooses a version or a git ref by itself, so only the set shows which one it did not find.

use std::collections::BTreeSet;

use model::{Address, Constraints, Hostname, Version};

use super::needs::{Needs, absent};
use crate::catalog::Asked;
use crate::config::Config;
use crate::error::{Conflict, Error, Missing, Remedy};
use crate::report::{Item, Status};
use crate::sources::Store;

/// A large set may lack much that this command did not need.
const MAX_FROM_SET: usize = 10;

/// What the set's root modules need.
#[derive(Default)]
pub(super) struct FromSet {
    missing: Vec<Item>,
    modules: BTreeSet<Address>,
    providers: BTreeSet<Address>,
}

impl FromSet {
    pub(super) async fn read(needs: &Needs<'_>) -> Self {
        let modules = needs.roots.iter().flat_map(|root| &root.modules).map(|it| it.address.clone()).collect();
        let providers =
            needs.roots.iter().flat_map(|root| &root.requirements).map(|it| it.address.clone().into()).collect();
        Self { missing: needs.missing().await, modules, providers }
    }
}

/// `hosts` are those that the command was sent to the mirror for.
pub(super) fn explain(
    config: &Config,
    store: &Store,
    asked: Asked,
    set: FromSet,
    hosts: &BTreeSet<Hostname>,
) -> Vec<Item> {
    let is_relevant = |item: &Item| item.address.as_ref().is_some_and(|it| asked.addresses.contains_key(it));
    let mut items: Vec<_> = set.missing.into_iter().filter(is_relevant).take(MAX_FROM_SET).collect();
    let mut explained: BTreeSet<_> = items.iter().filter_map(|item| item.address.clone()).collect();
    for ((address, version), item) in asked.failures {
        let Some(error) = item.error.clone() else { continue };
        let is_absence = matches!(&error, Error::Missing(it) if matches!(**it, Missing::Tag { .. }));
        let is_repeated = (is_absence || matches!(error, Error::Refused(_))) && explained.contains(&address);
        items.extend((!is_repeated).then(|| item.with_error(for_consumer(error, &address, version.as_ref()))));
        explained.insert(address);
    }
    for (address, _) in
        asked.addresses.iter().filter(|(it, versions)| versions.as_deref() == Some(&[]) && !explained.contains(it))
    {
        let missing = absent(Some(store), address);
        let missing = if config.is_direct(&address.location()) { Missing::DirectSpelling } else { missing };
        items.push(Item::failure(address.clone(), None, Error::from(missing).with_remedy(remedy(address, None))));
    }
    let uncovered = set.modules.iter().filter(|it| !it.is_git() && !hosts.contains(&it.hostname()));
    items.extend(uncovered.map(|it| Item::failure(it.clone(), None, Missing::UncoveredHost(it.hostname()).into())));
    let is_unknown = |address: &Address| !set.modules.contains(address) && !set.providers.contains(address);
    if let Some(address) = asked.last_choice.filter(|address| items.is_empty() && is_unknown(address)) {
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
        Error::Missing(missing) if matches!(*missing, Missing::PlatformsInMirror { .. }) => {
            Error::Missing(missing).with_remedy(Remedy::AddPlatform)
        }
        other => other.with_remedy(remedy(address, version)),
    }
}

fn remedy(address: &Address, version: Option<&Version>) -> Remedy {
    let Address::Provider(provider) = address else { return Remedy::for_module(address) };
    let version = version.map(Constraints::exactly).unwrap_or_default();
    Remedy::AddProvider { name: provider.type_name().to_owned(), source: provider.to_string(), version }
}
