//! One provider of one root module, as tofu sees it.

use std::collections::BTreeMap;

use model::{Constraints, LockEntry, Place, Program, ProviderAddress, Version};

use super::root::{LockedVersion, Root};
use crate::error::{Error, Remedy, Unusable};

pub(crate) struct Dependency {
    pub(crate) address: ProviderAddress,
    pub(crate) constraints: Constraints,
    pub(crate) place: Place,
    pub(crate) program: Program,
    pub(crate) need: Need,
    lock: Option<LockedVersion>,
}

/// Why a root has a dependency.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Need {
    Configuration,
    State,
    /// Only the lock file has it, but something that was not read may need it.
    Unknown,
}

/// While any module is unread, a provider that is only in the lock file counts too.
pub(crate) fn dependencies(root: &Root) -> Result<Vec<Dependency>, Error> {
    dependencies_keeping(root, false)
}

/// With `all_locked`, every provider in the lock file counts.
pub(crate) fn dependencies_keeping(root: &Root, all_locked: bool) -> Result<Vec<Dependency>, Error> {
    let required = root.constraints()?;
    let mut locked = root.locked_versions(&required);
    let mut dependencies = BTreeMap::new();
    let mut add = |address: ProviderAddress, constraints, place, need, lock| {
        dependencies
            .insert(address.clone(), Dependency { address, constraints, place, program: root.program, need, lock });
    };
    for (address, combined) in required {
        let lock = locked.remove(&address);
        let need = if combined.is_configured { Need::Configuration } else { Need::State };
        add(address, combined.all, combined.place, need, lock);
    }
    for (address, lock) in locked.into_iter().filter(|_| all_locked || root.is_incomplete()) {
        let place = lock.entry.place.clone().unwrap_or(Place { file: root.name(), line: 1 });
        add(address, lock.entry.constraints.clone(), place, Need::Unknown, Some(lock));
    }
    Ok(dependencies.into_values().collect())
}

impl Dependency {
    pub(crate) fn lock_entry(&self) -> Option<&LockEntry> {
        self.lock.as_ref().map(|lock| &lock.entry)
    }

    /// Whether its lock entry was written by the other program, for that program's public registry.
    pub(crate) fn needs_migration(&self) -> bool {
        self.lock.as_ref().is_some_and(|lock| lock.needs_migration)
    }

    /// The locked version, which must still match the constraints.
    pub(crate) fn locked(&self) -> Result<Option<Version>, Error> {
        match self.lock_entry().map(|entry| entry.version.clone()) {
            Some(locked) if !self.constraints.allows(&locked) => {
                let (constraints, place) = (self.constraints.clone(), self.place.clone());
                Err(Unusable::LockedOutsideConstraints { locked, constraints, place }.into())
            }
            locked => Ok(locked),
        }
    }

    /// The locked version, or else the only one that the constraints allow.
    pub(crate) fn fixed(&self) -> Result<Option<Version>, Error> {
        Ok(self.locked()?.or_else(|| self.constraints.pinned()))
    }

    /// The entry to add to a set to mirror `version`, or else some version that matches.
    pub(crate) fn remedy(&self, version: Option<&Version>) -> Remedy {
        let version = version.map_or_else(|| self.constraints.clone(), Constraints::exactly);
        // The name includes the version, so that it differs from the entry that the set already has.
        let text = version.to_string().to_lowercase();
        let parts: Vec<_> = text.split(|it: char| !it.is_ascii_alphanumeric()).filter(|it| !it.is_empty()).collect();
        let suffix = if parts.is_empty() { String::new() } else { format!("-v{}", parts.join("-")) };
        let name = format!("{}{suffix}", self.address.type_name());
        Remedy::AddProvider { name, source: self.address.to_string(), version }
    }
}
