//! The distinct ways in which the root modules use each provider and module.

use std::collections::BTreeMap;

use model::{Address, Constraints, Place, Version};

use crate::config::Config;
use crate::resolve::{Need, Range, Resolution, ResolvedRoot};

/// The needs that have the same address, version and range.
pub(super) struct Use<'a> {
    /// The first of them, with all the constraints that are known.
    pub(super) need: Need,
    /// What they install now.
    pub(super) current: Version,
    pub(super) users: Vec<(&'a ResolvedRoot, &'a Need)>,
}

/// A need whose version nothing has decided yet would get the newest, so it is left out.
pub(super) fn uses<'a>(config: &Config, set: &'a Resolution) -> Vec<Use<'a>> {
    let mut uses = BTreeMap::new();
    for (root, need) in set.roots.iter().flat_map(|root| root.needs.iter().map(move |need| (root, need))) {
        let locked = || need.version_in(config.lock.as_ref()?);
        let current = need.lock_entry().map(|entry| entry.version.clone()).or_else(locked);
        let current = current.or_else(|| need.version().cloned()).or_else(|| need.range.pinned());
        let Some(current) = current.filter(|_| need.is_mirrored()) else { continue };
        let range = match unread_constraints(root, need) {
            Some(constraints) => Range::Releases(constraints.clone()),
            None if need.is_oci => Range::ModuleReleases(current.to_string().parse().unwrap_or_default()),
            None => need.range.clone(),
        };
        let key = (&need.address, current.clone(), range.to_string());
        let new = || Use { need: need.open(range), current, users: Vec::new() };
        uses.entry(key).or_insert_with(new).users.push((root, need));
    }
    uses.into_values().collect()
}

impl Use<'_> {
    /// Each constraint that does not allow `newest`, with its place.
    pub(super) fn limits(&self, newest: &Version) -> Vec<(Place, String)> {
        let mut limits = Vec::new();
        for (root, need) in self.users.iter().filter(|_| !self.need.range.allows(newest)) {
            let Address::Provider(provider) = &need.address else {
                limits.push((need.place.clone(), self.need.range.to_string()));
                continue;
            };
            let before = limits.len();
            let excluding = root.root.requirements_of(provider).filter(|(constraints, ..)| !constraints.allows(newest));
            limits.extend(excluding.map(|(constraints, place, _)| (place.clone(), constraints.to_string())));
            if limits.len() == before {
                let place = need.lock_entry().and_then(|entry| entry.place.as_ref()).unwrap_or(&need.place);
                limits.push((place.clone(), self.need.range.to_string()));
            }
        }
        limits
    }
}

/// The constraints of a provider's lock entry, if a module was not read and the entry is otherwise up to date.
fn unread_constraints<'a>(root: &ResolvedRoot, need: &'a Need) -> Option<&'a Constraints> {
    let locked = &need.lock_entry().filter(|_| root.root.is_incomplete())?.constraints;
    (locked.and(need.range.constraints()?) == *locked).then_some(locked)
}
