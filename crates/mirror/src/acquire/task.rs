//! One version to work on, with the settings that apply to it.

use std::collections::BTreeMap;
use std::sync::Arc;

use model::{Address, LockEntry, MinimumAge, Platform, Platforms, Version};
use oci::Digest;
use package::{Locked, Rules};

use crate::artifact::Metadata;
use crate::config::Config;
use crate::kinds::{self, Kind};
use crate::project_lock::Lock;
use crate::report::{Item, Package, Placement, Status};

pub(crate) struct Task {
    pub(crate) kind: Box<dyn Kind>,
    pub(crate) version: Version,
    /// The lock entries that selected this version, whose hashes it must match.
    pub(crate) lock_entries: Vec<LockEntry>,
    /// `None` if there is no `tofumirror.lock`, or that has no say in this version.
    pub(crate) project_lock: Option<Arc<Lock>>,
    pub(crate) platforms: Platforms,
    /// Whether a platform that the publisher did not build is an error instead of a warning.
    pub(crate) require_platforms: bool,
    pub(crate) rules: Rules,
    /// Only if this run brings packages from an origin into a store.
    pub(crate) minimum_age: Option<MinimumAge>,
}

impl Task {
    pub(crate) fn new(config: &Config, address: &Address, version: &Version, from_origin: bool) -> Self {
        let kind = kinds::of(address);
        Self {
            version: version.clone(),
            lock_entries: Vec::new(),
            project_lock: config.lock.clone().filter(|_| *address != Address::Tofu),
            platforms: kind.platforms(config, from_origin),
            require_platforms: config.settings.require_platforms,
            rules: kind.rules(config),
            minimum_age: None,
            kind,
        }
    }

    pub(crate) fn address(&self) -> Address {
        self.kind.address()
    }

    pub(crate) fn locks(&self) -> impl Iterator<Item = Locked<'_>> {
        self.lock_entries.iter().map(Locked)
    }

    pub(crate) fn label(&self, platform: &Platform) -> String {
        self.kind.label(&self.version, platform)
    }

    /// `repository:tag`.
    pub(crate) fn reference(&self, repository: &str) -> String {
        format!("{repository}:{}", self.version.tag())
    }

    pub(crate) fn item(&self, status: Status) -> Item {
        Item::new(self.address(), Some(self.version.clone()), status)
    }

    pub(crate) fn placement(
        &self,
        repository: &str,
        digest: Option<Digest>,
        packages: BTreeMap<Platform, Metadata>,
    ) -> Placement {
        let package = |(platform, metadata): (Platform, Metadata)| Package {
            platform: Some(platform).filter(|platform| *platform != Platform::ANY),
            digest: metadata.digest,
            size: metadata.size,
            h1: metadata.h1().cloned().chain(metadata.archive_h1()).filter(|_| self.kind.has_h1_hashes()).collect(),
            download_url: metadata.provenance.as_ref().map(|provenance| provenance.url.clone()),
        };
        let released_at = packages.values().filter_map(Metadata::released_at).max();
        let commit = packages.values().find_map(|it| self.kind.commit(it)).map(str::to_owned);
        let packages = packages.into_iter().map(package).collect();
        Placement { reference: self.reference(repository), digest, packages, source: None, commit, released_at }
    }
}
