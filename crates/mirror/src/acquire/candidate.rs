//! A version whose signature has been checked.

use std::collections::BTreeSet;

use model::{Platform, Platforms};
use package::{Release, Rules};

use super::found::{Found, Stored};
use super::task::Task;
use crate::error::Error;

#[derive(Clone)]
pub(crate) struct Candidate {
    pub(crate) found: Found,
    pub(crate) release: Release,
    /// Every platform that the source has, including those that it was not asked for.
    pub(crate) available: BTreeSet<Platform>,
    /// The source's warnings. The release has its own.
    pub(crate) warnings: Vec<String>,
}

impl Candidate {
    pub(crate) async fn check(task: &Task, found: Found, rules: &Rules) -> Result<Self, Error> {
        let release = found.release(task, rules).await?;
        let (available, warnings) = match &found {
            Found::Stored(stored) => (stored.artifact.packages.keys().cloned().collect(), Vec::new()),
            Found::Offered(offer) => (offer.available.clone(), offer.warnings.clone()),
        };
        Ok(Self { found, release, available, warnings })
    }

    /// For a module that has been located.
    pub(crate) fn packed(&self) -> &Stored {
        self.found.stored().expect("a module is packed when it is located")
    }

    /// Whether it has each of `platforms` that its checksum list has.
    pub(super) fn has_all_built(&self, platforms: &Platforms) -> bool {
        let is_missing = |platform: &Platform| platforms.contains(platform) && !self.available.contains(platform);
        self.release.has_list() && !self.release.built().iter().any(is_missing)
    }
}
