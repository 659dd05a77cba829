//! What the store that imports a bundle already has, as far as `export --since` shows.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use model::Platform;
use oci::Digest;

use super::task::Task;
use crate::artifact::Metadata;
use crate::report::Status;

#[derive(Default)]
pub(crate) struct Received {
    /// The size of each zip if it is known, by repository and digest.
    pub(crate) zips: HashMap<(String, Digest), Option<u64>>,
    /// Each with its repository.
    pub(crate) tags: BTreeSet<(String, String)>,
    /// Each with its repository. A listing has none.
    pub(crate) manifests: HashSet<(String, Digest)>,
}

impl Received {
    /// What importing these does to a version that the store already has. `None` if the version is new there.
    pub(crate) fn status(
        &self,
        task: &Task,
        packages: &BTreeMap<Platform, Metadata>,
        signatures: &[Digest],
    ) -> Option<Status> {
        let has_all = packages.values().all(|package| self.has_package(task, package))
            && signatures.iter().all(|digest| self.manifests.contains(&(task.address().repository(), *digest)));
        self.has_version(task).then_some(if has_all { Status::Unchanged } else { Status::Updated })
    }

    pub(super) fn has_version(&self, task: &Task) -> bool {
        self.tags.contains(&(task.address().repository(), task.version.tag()))
    }

    /// The digest of a module's only package is not known before it is downloaded.
    pub(super) fn has_package(&self, task: &Task, package: &Metadata) -> bool {
        let has_zip = |digest| self.zips.contains_key(&(task.address().repository(), digest));
        self.has_version(task) && package.digest.is_none_or(has_zip)
    }
}
