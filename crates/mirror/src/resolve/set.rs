//! What a set asks for, before any range is resolved.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use model::{Address, Constraints, LockEntry, Place, ProviderAddress, Version};

use super::root::{CalledModule, Combined, Root};
use crate::acquire::Candidate;
use crate::error::{Error, Usage};
use crate::event::Events;
use crate::report::Item;

#[derive(Default)]
pub(crate) struct Set {
    pub(crate) requests: BTreeMap<Address, Request>,
    /// The modules that could not be read.
    pub(crate) failures: Vec<Item>,
    /// A root whose provider versions may depend on a module that was not read.
    pub(crate) undecided_root: Option<String>,
    /// A call that could not be followed, and may lead to any module.
    pub(crate) unread_call: Option<Place>,
}

/// The versions of one address that are asked for.
#[derive(Default)]
pub(crate) struct Request {
    pub(crate) exact: BTreeMap<Version, Exact>,
    pub(crate) ranges: BTreeMap<Constraints, Place>,
}

#[derive(Default)]
pub(crate) struct Exact {
    /// The distinct lock entries that have hashes for this version.
    pub(crate) lock_entries: Vec<LockEntry>,
    /// A module was already located in order to read its calls.
    pub(super) located: Option<Arc<Candidate>>,
}

impl Set {
    pub(super) fn of_versions(versions: Vec<(Address, Version)>) -> Self {
        let mut set = Self::default();
        for (address, version) in versions {
            set.exact(address, version);
        }
        set
    }

    pub(crate) fn of_roots(roots: &[Root], events: &Events) -> Result<Self, Error> {
        let (mut set, mut failed) = (Self::default(), BTreeSet::new());
        for root in roots {
            set.add_providers(root, events)?;
            if root.lock.is_none() && (root.first_remote_call().is_some() || !root.skipped_calls.is_empty()) {
                set.undecided_root.get_or_insert_with(|| root.name());
            }
            set.unread_call = set.unread_call.or_else(|| Some(root.skipped_calls.first()?.call.place.clone()));
            for CalledModule { address, version, outcome } in &root.modules {
                match (version, outcome) {
                    (Some(version), Ok(located)) => {
                        set.exact(address.clone(), version.clone()).located = Some(located.clone());
                    }
                    (_, Err(error)) if failed.insert((address.clone(), error.to_string())) => {
                        set.failures.push(Item::failure(address.clone(), version.clone(), error.clone()));
                    }
                    _ => {}
                }
            }
        }
        Ok(set)
    }

    fn add_providers(&mut self, root: &Root, events: &Events) -> Result<(), Error> {
        let required = root.constraints()?;
        let locked = root.locked_versions(&required);
        for (address, lock) in &locked {
            let entries = &mut self.exact(address.clone(), lock.entry.version.clone()).lock_entries;
            if !lock.entry.hashes.is_empty() && entries.iter().all(|known| known.hashes != lock.entry.hashes) {
                entries.push(lock.entry.clone());
            }
        }
        for (address, Combined { alternatives, place, .. }) in required {
            let locked = locked.get(&address).map(|lock| &lock.entry.version);
            if let Some(locked) = locked.filter(|locked| !alternatives.iter().any(|range| range.allows(locked))) {
                // A lock file cannot be upgraded from a mirror until the mirror has the new version.
                events.warn(&format!(
                    "{place}: `{address}` is locked at {locked}, which no longer matches the constraints, \
                     so both that version and a matching one are selected"
                ));
            }
            let request = self.requests.entry(address.into()).or_default();
            for range in alternatives.into_iter().filter(|range| locked.is_none_or(|locked| !range.allows(locked))) {
                match range.pinned() {
                    Some(version) => drop(request.exact.entry(version).or_default()),
                    None => drop(request.ranges.entry(range).or_insert_with(|| place.clone())),
                }
            }
        }
        Ok(())
    }

    fn exact(&mut self, address: impl Into<Address>, version: Version) -> &mut Exact {
        self.requests.entry(address.into()).or_default().exact.entry(version).or_default()
    }

    pub(crate) fn check_not_empty(&self) -> Result<(), Error> {
        if self.requests.is_empty() && self.failures.is_empty() { Err(Usage::EmptySet.into()) } else { Ok(()) }
    }

    pub(crate) fn addresses(&self) -> impl Iterator<Item = Address> {
        self.requests.keys().cloned()
    }

    pub(crate) fn providers(&self) -> impl Iterator<Item = &ProviderAddress> {
        self.requests.keys().filter_map(|address| match address {
            Address::Provider(address) => Some(address),
            Address::Module(_) => None,
        })
    }
}
