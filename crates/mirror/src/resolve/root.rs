//! One root module: what it and its modules require, and what its lock file selects.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::path::PathBuf;
use std::sync::Arc;

use model::{
    Address, Constraints, LockEntry, LockFile, ModuleAddress, ModuleCall, ModuleConstraints, ModuleSource, Place,
    Program, ProviderAddress, Requirement, Version,
};

use super::state::State;
use crate::acquire::Candidate;
use crate::error::{Error, Usage};
use crate::report::{Item, Status};

pub(super) const MAX_CALL_DEPTH: usize = 32;
/// The alternatives of different modules multiply, so they need a limit.
const MAX_ALTERNATIVES: usize = 1000;

pub(crate) struct Root {
    /// The folder, or the file if it was read alone.
    pub(crate) path: PathBuf,
    pub(crate) program: Program,
    pub(crate) requirements: Vec<Requirement>,
    /// The calls that have not been followed, each with its depth.
    pub(crate) calls: Vec<(ModuleCall, usize)>,
    pub(crate) lock: Option<LockFile>,
    /// `false` for a lock file without a configuration.
    pub(crate) has_configuration: bool,
    pub(crate) modules: Vec<CalledModule>,
    pub(crate) skipped_calls: Vec<SkippedCall>,
    pub(crate) state: State,
}

/// A call that cannot be followed.
pub(crate) struct SkippedCall {
    pub(super) call: ModuleCall,
    pub(super) reason: &'static str,
}

/// The result of following a call of a registry module.
pub(crate) struct CalledModule {
    pub(crate) address: ModuleAddress,
    pub(crate) version: Option<Version>,
    pub(crate) outcome: Result<Arc<Candidate>, Error>,
}

/// The constraints on one provider, from all the modules of a root.
pub(super) struct Combined {
    /// For a set, where several entries for a provider in one block are alternatives.
    pub(super) alternatives: BTreeSet<Constraints>,
    /// For tofu, which applies all of them.
    pub(super) all: Constraints,
    pub(super) place: Place,
    /// Whether some `source` has no hostname.
    uses_default_host: bool,
    /// `false` if only the state needs it.
    pub(super) is_configured: bool,
}

pub(crate) struct LockedVersion {
    pub(crate) entry: LockEntry,
    /// Whether the entry is for the other program's public registry, in which case its hashes are left out.
    pub(crate) needs_migration: bool,
}

impl Root {
    pub(crate) fn name(&self) -> String {
        self.path.display().to_string()
    }

    pub(crate) fn item(&self, address: impl Into<Address>, version: Option<Version>, status: Status) -> Item {
        Item { root: Some(self.name()), ..Item::new(address, version, status) }
    }

    /// Whether a module that was not read may require more providers.
    pub(crate) fn is_incomplete(&self) -> bool {
        !self.has_configuration
            || !self.calls.is_empty()
            || !self.skipped_calls.is_empty()
            || self.modules.iter().any(|module| module.outcome.is_err())
    }

    /// The first call that has not been followed and is not to a local path.
    pub(super) fn first_remote_call(&self) -> Option<&ModuleCall> {
        self.calls.iter().map(|(call, _)| call).find(|call| !matches!(call.source, ModuleSource::Local(_)))
    }

    /// The calls of registry modules that have not been followed.
    pub(crate) fn registry_calls(&self) -> impl Iterator<Item = (&ModuleAddress, &ModuleConstraints)> {
        self.calls.iter().filter_map(|(call, _)| match &call.source {
            ModuleSource::Registry { address, constraints, .. } => Some((address, constraints)),
            _ => None,
        })
    }

    pub(super) fn constraints(&self) -> Result<BTreeMap<ProviderAddress, Combined>, Error> {
        let mut providers = BTreeMap::new();
        for Requirement { address, explicit_host, alternatives, place } in &self.requirements {
            let combined = providers.entry(address.clone()).or_insert_with(|| Combined {
                alternatives: [Constraints::default()].into(),
                all: Constraints::default(),
                place: place.clone(),
                uses_default_host: false,
                is_configured: true,
            });
            if combined.alternatives.len() * alternatives.len() > MAX_ALTERNATIVES {
                let (place, address) = (place.clone(), address.clone());
                return Err(Usage::TooManyConstraints { place, address, limit: MAX_ALTERNATIVES }.into());
            }
            combined.alternatives =
                combined.alternatives.iter().flat_map(|old| alternatives.iter().map(|new| old.and(new))).collect();
            combined.all = alternatives.iter().fold(combined.all.clone(), |all, next| all.and(next));
            combined.uses_default_host |= !explicit_host;
        }
        for (address, place) in &self.state.providers {
            let Some(installed) = self.installed_for_state(address, &providers) else { continue };
            let uses_default_host = installed != *address;
            providers.entry(installed).or_insert_with(|| Combined {
                alternatives: [Constraints::default()].into(),
                all: Constraints::default(),
                place: place.clone(),
                uses_default_host,
                is_configured: false,
            });
        }
        Ok(providers)
    }

    /// tofu reads `registry.terraform.io` in a state as its own registry, unless the configuration names that host.
    fn installed_for_state(
        &self,
        address: &ProviderAddress,
        required: &BTreeMap<ProviderAddress, Combined>,
    ) -> Option<ProviderAddress> {
        let (ours, theirs) = (self.program.registry(), self.program.other().registry());
        if *address.hostname() != theirs || required.contains_key(address) {
            return Some(address.clone());
        }
        // A lock file that has both hosts shows that a module which was not read names this one.
        let is_named = self.is_incomplete()
            && self.lock.as_ref().is_some_and(|LockFile { providers }| {
                providers.contains_key(address) && providers.keys().any(|other| *other.hostname() == ours)
            });
        (self.program == Program::Tofu && !is_named).then(|| address.with_hostname(ours))
    }

    /// One root that needs all that both do, under the name of this one.
    pub(crate) fn merged(mut self, other: Self) -> Self {
        self.requirements.extend(other.requirements);
        self.calls.extend(other.calls);
        self.modules.extend(other.modules);
        self.skipped_calls.extend(other.skipped_calls);
        self.state.extend(other.state);
        Self { has_configuration: self.has_configuration && other.has_configuration, ..self }
    }

    /// The lock file's entries, by the address that this root's program would install.
    pub(super) fn locked_versions(
        &self,
        required: &BTreeMap<ProviderAddress, Combined>,
    ) -> BTreeMap<ProviderAddress, LockedVersion> {
        let Some(LockFile { providers: entries }) = &self.lock else { return BTreeMap::new() };
        let (ours, theirs) = (self.program.registry(), self.program.other().registry());
        let is_other_programs_lock = entries.keys().all(|address| *address.hostname() != ours);
        // A lock file that is passed as an argument is taken literally. One that is alone in a folder, as with
        // Terragrunt, belongs to a root module.
        let is_root = self.has_configuration || self.path.is_dir();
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
}

impl fmt::Display for SkippedCall {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: the module `{}` is not mirrored, because {}", self.call.place, self.call.name, self.reason)
    }
}
