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
    /// Whether only counterparts need it, so that its failure fails nothing.
    pub(crate) is_optional: bool,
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
    ///
    /// Also returns the failures of what only counterparts need.
    pub(super) fn of(resolution: &Resolution, acquirer: &Acquirer<'_>, mut failures: Vec<Item>) -> (Self, Vec<Item>) {
        let (mut versions, mut failed) = (BTreeMap::new(), BTreeMap::new());
        let mut seen = HashSet::new();
        for (root, need) in resolution.needs_by_root() {
            let is_optional = root.is_some_and(|it| it.root.is_counterpart);
            let (address, user) =
                (&need.address, root.filter(|_| !need.is_upgrade && !is_optional).map(ResolvedRoot::name));
            match &need.choice {
                Choice::Chosen(chosen) if acquirer.config.in_shard(address) => {
                    let older =
                        if seen.insert((Arc::as_ptr(&chosen.older), is_optional)) { &chosen.older[..] } else { &[] };
                    for version in older.iter().chain([&chosen.version]) {
                        let selected = versions
                            .entry((address, version))
                            .or_insert_with(|| Selected { is_optional, ..Selected::new(acquirer, address, version) });
                        selected.is_optional &= is_optional;
                        if *version == chosen.version {
                            selected.add(need, chosen, user.clone());
                        }
                    }
                }
                Choice::Failed { version, error } => {
                    // If a registry cannot be reached, every version of its module fails in the same way.
                    let is_own = !matches!(address, Address::Module(_)) || matches!(error, Error::Refused(_));
                    let key = (address, version.as_ref().filter(|_| is_own), error.to_string(), is_optional);
                    failed.entry(key).or_insert_with(|| (version, error, Roots::new())).2.extend(user);
                }
                _ => {}
            }
        }
        let mut optional_failures = Vec::new();
        for ((address, .., is_optional), (version, error, roots)) in failed {
            let list = if is_optional { &mut optional_failures } else { &mut failures };
            list.push(failure(address.clone(), version.clone(), error.clone(), roots));
        }
        // A git module is the same for both programs, and must not wait for the other's providers.
        let mut dependencies = [false, true].map(|of_counterparts| dependencies::of(resolution, of_counterparts));
        let complete = |selected: Selected| Selected {
            dependencies: dependencies[usize::from(selected.is_optional)].remove(&selected.id()).unwrap_or_default(),
            ..selected
        };
        (Self { versions: versions.into_values().map(complete).collect(), failures }, optional_failures)
    }
}

impl Selected {
    pub(crate) fn new(acquirer: &Acquirer<'_>, address: &Address, version: &Version) -> Self {
        Self {
            task: acquirer.task(address, version),
            is_optional: false,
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
