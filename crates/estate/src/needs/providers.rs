//! The providers of one root module: what its modules and its state require, and what its lock file selects.

use std::collections::{BTreeMap, BTreeSet};

use model::{Constraints, LockEntry, LockFile, Place, Program, ProviderAddress};

use super::call::CallPath;
use super::root::Root;
use crate::error::Error;
use crate::module::Requirement;

/// The alternatives of different modules multiply, so they need a limit.
const MAX_ALTERNATIVES: usize = 1000;

pub struct Provider {
    pub address: ProviderAddress,
    /// For tofu, which applies the constraints of every entry.
    pub constraints: Constraints,
    /// For a set, where several entries for a provider in one block are alternatives.
    pub alternatives: BTreeSet<Constraints>,
    pub place: Place,
    /// One for each module that requires it.
    pub calls: Vec<CallPath>,
    pub reason: Reason,
    pub lock: Option<LockedVersion>,
    /// Whether some `source` has no hostname.
    uses_default_host: bool,
}

/// Why a root module has a provider.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reason {
    Configuration,
    State,
    /// Only the lock file has it, but something that was not read may need it.
    LockFile,
}

#[derive(Clone)]
pub struct LockedVersion {
    pub entry: LockEntry,
    /// Whether the entry is for the other program's public registry, in which case its hashes are left out.
    pub needs_migration: bool,
}

type Required = BTreeMap<ProviderAddress, Provider>;

impl Provider {
    fn new(address: &ProviderAddress, place: &Place, reason: Reason) -> Self {
        Self {
            address: address.clone(),
            constraints: Constraints::default(),
            alternatives: [Constraints::default()].into(),
            place: place.clone(),
            calls: Vec::new(),
            reason,
            lock: None,
            uses_default_host: false,
        }
    }
}

/// Sorted by the address that the root's program would install.
pub fn providers(root: &Root) -> Result<Vec<Provider>, Error> {
    let mut providers = configured(root)?;
    for (address, place) in &root.state.providers {
        let Some(installed) = installed_for_state(root, address, &providers) else { continue };
        let provider =
            Provider { uses_default_host: installed != *address, ..Provider::new(&installed, place, Reason::State) };
        providers.entry(installed).or_insert(provider);
    }
    for (address, lock) in locked_versions(root, &providers) {
        let only_locked = || {
            let place = lock.entry.place.clone().unwrap_or(Place { file: root.name(), line: 1 });
            Provider {
                constraints: lock.entry.constraints.clone(),
                ..Provider::new(&address, &place, Reason::LockFile)
            }
        };
        let provider = providers.entry(address.clone()).or_insert_with(only_locked);
        provider.lock = Some(lock);
    }
    Ok(providers.into_values().collect())
}

fn configured(root: &Root) -> Result<Required, Error> {
    let mut providers = Required::new();
    for (Requirement { address, explicit_host, alternatives, place, .. }, path) in &root.requirements {
        let provider =
            providers.entry(address.clone()).or_insert_with(|| Provider::new(address, place, Reason::Configuration));
        if provider.alternatives.len() * alternatives.len() > MAX_ALTERNATIVES {
            let address = Box::new(address.clone());
            return Err(Error::TooManyConstraints { place: place.clone(), address, limit: MAX_ALTERNATIVES });
        }
        provider.alternatives =
            provider.alternatives.iter().flat_map(|old| alternatives.iter().map(|new| old.and(new))).collect();
        provider.constraints = alternatives.iter().fold(provider.constraints.clone(), |all, next| all.and(next));
        provider.uses_default_host |= !explicit_host;
        provider.calls.push(path.clone());
    }
    Ok(providers)
}

/// tofu reads `registry.terraform.io` in a state as its own registry, unless the configuration names that host.
fn installed_for_state(root: &Root, address: &ProviderAddress, required: &Required) -> Option<ProviderAddress> {
    let ours = root.program.registry();
    let theirs = root.program.other().registry();
    if *address.hostname() != theirs || required.contains_key(address) {
        return Some(address.clone());
    }
    // A lock file that has both hosts shows that a module which was not read names this one.
    let is_named = root.is_incomplete()
        && root.lock.as_ref().is_some_and(|LockFile { providers, .. }| {
            providers.contains_key(address) && providers.keys().any(|other| *other.hostname() == ours)
        });
    (root.program == Program::Tofu && !is_named).then(|| address.with_hostname(ours))
}

/// The lock file's entries, by the address that the root's program would install.
fn locked_versions(root: &Root, required: &Required) -> BTreeMap<ProviderAddress, LockedVersion> {
    let Some(LockFile { providers: entries, .. }) = &root.lock else { return BTreeMap::new() };
    let ours = root.program.registry();
    let theirs = root.program.other().registry();
    let is_other_programs_lock = entries.keys().all(|address| *address.hostname() != ours);
    // A lock file that is passed as an argument is taken literally. One that is alone in a folder belongs to a root module.
    let is_root = root.has_configuration || root.path.is_dir();
    let mut locked = BTreeMap::new();
    for (address, entry) in entries {
        let migrated = address.with_hostname(ours.clone());
        // An entry that nothing here requires comes from a module that was not read, most likely without a hostname.
        let has_no_hostname = required
            .get(&migrated)
            .map_or(is_other_programs_lock && !required.contains_key(address), |it| it.uses_default_host);
        let needs_migration =
            is_root && *address.hostname() == theirs && has_no_hostname && !entries.contains_key(&migrated);
        if needs_migration {
            let entry = LockEntry { hashes: BTreeSet::new(), ..entry.clone() };
            locked.insert(migrated, LockedVersion { entry, needs_migration });
        }
        if !needs_migration || required.contains_key(address) {
            locked.insert(address.clone(), LockedVersion { entry: entry.clone(), needs_migration: false });
        }
    }
    locked
}
