//! What a set asks for, before any range is resolved.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use model::{Address, Constraints, LockEntry, Place, ProviderAddress, Version};

use super::estate::Estate;
use super::root::{CalledModule, Combined, Root};
use crate::acquire::Candidate;
use crate::config::Config;
use crate::context::Context;
use crate::error::{Error, Usage};
use crate::event::Finding;
use crate::report::Item;

#[derive(Default)]
pub(crate) struct Set {
    pub(crate) requests: BTreeMap<Address, Request>,
    /// The root modules and modules that could not be read.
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
    /// Each with the first place that has it.
    pub(crate) ranges: BTreeMap<Constraints, (Place, Roots)>,
}

/// The names of root modules.
pub(crate) type Roots = BTreeSet<String>;

impl Request {
    /// Returns the root modules that ask for the same.
    fn add(&mut self, range: Constraints, place: &Place) -> &mut Roots {
        match range.pinned() {
            Some(version) => &mut self.exact.entry(version).or_default().roots,
            None => &mut self.ranges.entry(range).or_insert_with(|| (place.clone(), Roots::new())).1,
        }
    }
}

#[derive(Default)]
pub(crate) struct Exact {
    /// The distinct lock entries that have hashes for this version.
    pub(crate) lock_entries: Vec<LockEntry>,
    /// A module was already located in order to read its calls.
    pub(super) located: Option<Arc<Candidate>>,
    /// About the versions that a range or a branch has skipped to get to this one.
    pub(crate) warnings: BTreeSet<String>,
    pub(crate) roots: Roots,
}

impl Set {
    pub(super) fn of_versions(versions: Vec<(Address, Version)>) -> Self {
        let mut set = Self::default();
        for (address, version) in versions {
            set.exact(address, version);
        }
        set
    }

    pub(crate) fn of_estate(estate: &Estate, context: &Context) -> Result<Self, Error> {
        let (mut set, mut failed) = (Self { failures: estate.failures(), ..Self::default() }, BTreeMap::new());
        let mut findings = Vec::new();
        for root in &estate.roots {
            findings.extend(set.add_providers(root, &context.config)?);
            let skipped = root.skipped_calls.first().map(|(it, _)| &it.call.place);
            let unread = skipped.or(root.doubts.first().map(|doubt| &doubt.place));
            if root.lock.is_none() && (root.first_remote_call().is_some() || unread.is_some()) {
                set.undecided_root.get_or_insert_with(|| root.name());
            }
            set.unread_call = set.unread_call.or_else(|| unread.cloned());
            for CalledModule { address, version, outcome, warnings } in &root.modules {
                match (version, outcome) {
                    (Some(version), Ok(located)) => {
                        let exact = set.exact(address.clone(), version.clone());
                        exact.located = Some(located.clone());
                        exact.warnings.extend(warnings.iter().cloned());
                        exact.roots.insert(root.name());
                    }
                    (_, Err(error)) => {
                        let is_own = address.is_git() || matches!(error, Error::Refused(_));
                        let key = (address.clone(), version.clone().filter(|_| is_own), error.to_string());
                        let first = || (version.clone(), error.clone(), Roots::new());
                        let (_, _, roots) = failed.entry(key).or_insert_with(first);
                        roots.insert(root.name());
                    }
                    _ => {}
                }
            }
        }
        for ((address, ..), (version, error, roots)) in failed {
            set.failures.push(failure(address, version, error, roots));
        }
        context.events.warn_of(findings);
        Ok(set)
    }

    /// Returns warnings.
    fn add_providers(&mut self, root: &Root, config: &Config) -> Result<Vec<Finding>, Error> {
        let (mut required, mut findings) = (root.constraints()?, Vec::new());
        let mut locked = root.locked_versions(&required);
        required.retain(|address, _| !config.is_direct(&address.to_string()));
        locked.retain(|address, _| !config.is_direct(&address.to_string()));
        for (address, lock) in &locked {
            let Exact { lock_entries: entries, roots, .. } = self.exact(address.clone(), lock.entry.version.clone());
            roots.insert(root.name());
            if !lock.entry.hashes.is_empty() && entries.iter().all(|known| known.hashes != lock.entry.hashes) {
                entries.push(lock.entry.clone());
            }
        }
        for (address, Combined { alternatives, place, .. }) in required {
            let locked = locked.get(&address).map(|lock| &lock.entry.version);
            if let Some(locked) = locked.filter(|locked| !alternatives.iter().any(|range| range.allows(locked))) {
                // A lock file cannot be upgraded from a mirror until the mirror has the new version.
                let cause = format!(
                    "`{address}` is locked at {locked}, which no longer matches the constraints, so both that version \
                     and a matching one are selected"
                );
                findings.push(Finding { message: format!("{place}: {cause}"), cause, place: root.name() });
            }
            // A root that locks a denied version needs another one to move to, for the same reason.
            let (address, user) = (Address::from(address), locked.is_none().then(|| root.name()));
            let locked = locked.filter(|locked| config.settings.admission.check_bans(&address, locked, None).is_ok());
            let request = self.requests.entry(address).or_default();
            for range in alternatives.into_iter().filter(|range| locked.is_none_or(|locked| !range.allows(locked))) {
                request.add(range, &place).extend(user.clone());
            }
        }
        Ok(findings)
    }

    /// Adds the versions of tofu itself that the settings name.
    pub(crate) fn with_tofu(mut self, config: &Config) -> Self {
        for (range, place) in config.settings.tofu.iter().flat_map(|tofu| &tofu.versions) {
            self.requests.entry(Address::Tofu).or_default().add(range.clone(), place);
        }
        self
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
            Address::Module(_) | Address::Git(_) | Address::Tofu => None,
        })
    }
}

/// A refusal names the root modules that have to change.
pub(super) fn failure(address: Address, version: Option<Version>, error: Error, roots: Roots) -> Item {
    let used_by = if matches!(error, Error::Refused(_)) { roots.into_iter().collect() } else { Vec::new() };
    Item { used_by, ..Item::failure(address, version, error) }
}
