//! A resolution by version instead of by root module: what a mirror should have.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::sync::Arc;

use model::{Address, Version};

use super::dependencies::{self, Dependencies, VersionId};
use super::need::{Choice, Chosen, Need};
use super::resolution::Resolution;
use super::root::ResolvedRoot;
use crate::acquire::{Acquirer, Candidate, Task};
use crate::error::Error;
use crate::report::{Item, Status};
use crate::warning::Warning;

/// The names of root modules.
pub(crate) type Roots = BTreeSet<String>;

pub(crate) struct Selection {
    /// Sorted by address, then version.
    pub(crate) versions: Vec<Selected>,
    pub(crate) failures: Vec<Item>,
}

pub(crate) struct Selected {
    pub(crate) task: Task,
    /// Set if the version had to be located during resolution.
    pub(crate) located: Option<Arc<Candidate>>,
    /// About the newer versions that the settings refuse.
    warnings: BTreeSet<String>,
    /// About what is not followed in its files.
    gaps: Vec<Warning>,
    /// Those that install this version.
    pub(crate) roots: Roots,
    pub(crate) dependencies: Dependencies,
}

impl Selection {
    /// Has the needs whose version has been chosen, or has failed. `failures` come first.
    pub(super) fn of(resolution: &Resolution, acquirer: &Acquirer<'_>, mut failures: Vec<Item>) -> Self {
        let (mut versions, mut failed) = (BTreeMap::new(), BTreeMap::new());
        let mut seen = HashSet::new();
        for (root, need) in resolution.needs_by_root() {
            let (address, user) = (&need.address, root.filter(|_| !need.is_upgrade).map(ResolvedRoot::name));
            match &need.choice {
                Choice::Chosen(chosen) if acquirer.config.in_shard(address) => {
                    let older = if seen.insert(Arc::as_ptr(&chosen.older)) { &chosen.older[..] } else { &[] };
                    for version in older.iter().chain([&chosen.version]) {
                        let selected = versions
                            .entry((address, version))
                            .or_insert_with(|| Selected::new(acquirer, address, version));
                        if *version == chosen.version {
                            selected.add(need, chosen, user.clone());
                        }
                    }
                }
                Choice::Failed { version, error } => {
                    // If a registry cannot be reached, every version of its module fails in the same way.
                    let is_own = !matches!(address, Address::Module(_)) || matches!(error, Error::Refused(_));
                    let key = (address, version.as_ref().filter(|_| is_own), error.to_string());
                    failed.entry(key).or_insert_with(|| (version, error, Roots::new())).2.extend(user);
                }
                _ => {}
            }
        }
        for ((address, ..), (version, error, roots)) in failed {
            failures.push(failure(address.clone(), version.clone(), error.clone(), roots));
        }
        let mut dependencies = dependencies::of(resolution);
        let complete = |selected: Selected| Selected {
            dependencies: dependencies.remove(&selected.id()).unwrap_or_default(),
            ..selected
        };
        Self { versions: versions.into_values().map(complete).collect(), failures }
    }
}

impl Selected {
    pub(crate) fn new(acquirer: &Acquirer<'_>, address: &Address, version: &Version) -> Self {
        Self {
            task: acquirer.task(address, version),
            located: None,
            warnings: BTreeSet::new(),
            gaps: Vec::new(),
            roots: Roots::new(),
            dependencies: Dependencies::default(),
        }
    }

    pub(crate) fn id(&self) -> VersionId {
        (self.task.address(), self.task.version.clone())
    }

    fn add(&mut self, need: &Need, chosen: &Chosen, user: Option<String>) {
        self.located = self.located.take().or_else(|| chosen.located.clone());
        self.warnings.extend(chosen.warnings.iter().cloned());
        self.gaps = chosen.gaps.iter().map(Warning::from).collect();
        self.roots.extend(user);
        let entries = &mut self.task.lock_entries;
        if let Some(entry) = need.lock_entry().filter(|entry| !entry.hashes.is_empty())
            && entries.iter().all(|known| known.hashes != entry.hashes)
        {
            entries.push(entry.clone());
        }
    }

    pub(crate) fn item(&self, status: Status) -> Item {
        self.task.item(status).with_warnings(&self.warnings).with_warnings(self.gaps.clone())
    }

    pub(crate) fn failure(&self, error: Error) -> Item {
        failure(self.task.address(), Some(self.task.version.clone()), error, self.roots.clone())
            .with_warnings(&self.warnings)
    }
}

/// A refusal names the root modules that have to change.
fn failure(address: Address, version: Option<Version>, error: Error, roots: Roots) -> Item {
    let used_by = if matches!(error, Error::Refused(_)) { roots.into_iter().collect() } else { Vec::new() };
    Item { used_by, ..Item::failure(address, version, error) }
}
