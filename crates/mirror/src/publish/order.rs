//! Keeps a module's tag back until everything that the module needs is in the destination.
//!
//! As soon as a version has a tag, every range that allows it moves to it.

use std::collections::{HashMap, HashSet};

use model::Address;
use tokio::sync::SetOnce;

use crate::acquire::{Acquirer, Found};
use crate::error::{Error, Unusable};
use crate::installable::{installable, installable_versions};
use crate::resolve::{Dependency, Range, Selected, VersionId};
use crate::scheduler::Slot;

pub(super) struct Order<'a> {
    /// Each comes after what it needs, except where modules call each other.
    pub(super) versions: Vec<&'a Selected>,
    positions: HashMap<VersionId, usize>,
    /// For each version, whether it is in the destination, once that is known.
    outcomes: Vec<SetOnce<bool>>,
}

impl<'a> Order<'a> {
    pub(super) fn of(selected: &'a [Selected]) -> Self {
        let mut unplaced: HashMap<_, _> = selected.iter().map(|it| (it.id(), it)).collect();
        let mut versions = Vec::new();
        // `true` once what it needs has been placed.
        let mut stack: Vec<_> = selected.iter().rev().map(|it| (it, false)).collect();
        while let Some((next, is_ready)) = stack.pop() {
            if is_ready {
                versions.push(next);
            } else if unplaced.remove(&next.id()).is_some() {
                stack.push((next, true));
                stack
                    .extend(next.dependencies.iter().flat_map(ids).filter_map(|id| Some((*unplaced.get(&id)?, false))));
            }
        }
        let positions = versions.iter().enumerate().map(|(position, it)| (it.id(), position)).collect();
        Self { outcomes: versions.iter().map(|_| SetOnce::new()).collect(), positions, versions }
    }

    pub(super) fn finish(&self, selected: &Selected, has_succeeded: bool) {
        // Only the first outcome counts.
        let _ = self.outcomes[self.positions[&selected.id()]].set(has_succeeded);
    }

    /// Waits for all that a version needs, at any depth, and fails if `init` would then not get some of that.
    pub(super) async fn wait(&self, acquirer: &Acquirer<'_>, selected: &Selected, slot: &Slot) -> Result<(), Error> {
        for (place, range) in selected.dependencies.gaps.values() {
            if is_satisfied(acquirer, &selected.task.address(), range).await {
                return Err(Unusable::UnmirroredDependency(place.clone()).into());
            }
        }
        let own = self.positions[&selected.id()];
        let (mut seen, mut unchecked) = (HashSet::from([own]), vec![selected]);
        while let Some(next) = unchecked.pop() {
            for dependency in next.dependencies.iter() {
                let mut is_met = false;
                for id in ids(dependency) {
                    // One that is not selected is left to another shard, or is at the destination already.
                    let position = self.positions.get(&id).copied();
                    let has_succeeded = match position.filter(|position| *position < own) {
                        Some(earlier) => *slot.while_idle(self.outcomes[earlier].wait()).await,
                        None => true,
                    };
                    unchecked
                        .extend(position.filter(|it| has_succeeded && seen.insert(*it)).map(|it| self.versions[it]));
                    is_met |= has_succeeded;
                }
                if let (false, Some(range)) = (is_met, &dependency.range) {
                    is_met = is_satisfied(acquirer, &dependency.address, range).await;
                }
                if !is_met {
                    return Err(Unusable::FailedDependency(dependency.address.clone()).into());
                }
            }
        }
        Ok(())
    }
}

/// Whether a client with this range can install from the destination as it is.
async fn is_satisfied(acquirer: &Acquirer<'_>, address: &Address, range: &Range) -> bool {
    let Some(destination) = acquirer.destination else { return false };
    let admission = &acquirer.config.settings.admission;
    let versions = installable_versions(admission, address, destination.versions(address).await.unwrap_or_default());
    let Some(version) = range.newest(&versions.unwrap_or_default()) else { return false };
    let task = acquirer.task(address, &version);
    let found = Found::in_store(&task, destination);
    installable(admission, &task, found).await.outcome.is_ok()
}

fn ids(Dependency { address, versions, .. }: &Dependency) -> impl Iterator<Item = VersionId> {
    versions.iter().map(|version| (address.clone(), version.clone()))
}
