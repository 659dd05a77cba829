//! What the store that imports a bundle already has, as far as `export --since` shows.

use std::collections::{BTreeSet, HashMap};

use oci::Digest;

use super::task::Task;
use crate::artifact::Metadata;

#[derive(Default)]
pub(crate) struct Received {
    /// The size of each zip if it is known, by repository and digest.
    pub(crate) zips: HashMap<(String, Digest), Option<u64>>,
    /// Each with its repository.
    pub(crate) tags: BTreeSet<(String, String)>,
}

impl Received {
    pub(super) fn has_version(&self, task: &Task) -> bool {
        self.tags.contains(&(task.address().repository(), task.version.tag()))
    }

    /// The digest of a module's only package is not known before it is downloaded.
    pub(super) fn has_package(&self, task: &Task, package: &Metadata) -> bool {
        let has_zip = |digest| self.zips.contains_key(&(task.address().repository(), digest));
        self.has_version(task) && package.digest.is_none_or(has_zip)
    }
}
