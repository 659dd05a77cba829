//! What the store that imports a bundle already has, as far as `export --since` shows.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::path::PathBuf;

use model::Platform;
use oci::Digest;

use super::candidate::Candidate;
use super::task::Task;
use crate::artifact::Metadata;
use crate::error::{Conflict, Error};
use crate::report::Status;

#[derive(Default)]
pub(crate) struct Received {
    /// The size of each zip if it is known, by repository and digest.
    pub(crate) zips: HashMap<(String, Digest), Option<u64>>,
    /// The packages of each version, by repository and tag.
    pub(crate) tags: BTreeMap<(String, String), Vec<SentPackage>>,
    /// Each with its repository. A listing has none.
    pub(crate) manifests: HashSet<(String, Digest)>,
}

pub(crate) struct SentPackage {
    /// The bundle or the listing that has it.
    pub(crate) file: PathBuf,
    pub(crate) platform: Platform,
    pub(crate) digest: Digest,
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

    /// Fails if the store has the version with other contents, which the import would then refuse.
    pub(crate) fn check_unchanged(
        &self,
        task: &Task,
        Candidate { found, release, .. }: &Candidate,
    ) -> Result<(), Error> {
        let Some(sent) = self.packages(task) else { return Ok(()) };
        let offered = found.metadata();
        let differs = |SentPackage { platform, digest, .. }: &&SentPackage| {
            !release.lists(platform, *digest)
                || offered.get(platform).and_then(|it| it.digest).is_some_and(|it| it != *digest)
        };
        let Some(SentPackage { file, platform, digest }) = sent.iter().find(differs) else { return Ok(()) };
        Err(Conflict::Sent { file: file.clone(), platform: platform.clone(), digest: *digest }.into())
    }

    pub(super) fn has_version(&self, task: &Task) -> bool {
        self.packages(task).is_some()
    }

    /// The digest of a module's only package is not known before it is downloaded.
    pub(super) fn has_package(&self, task: &Task, package: &Metadata) -> bool {
        let has_zip = |digest| self.zips.contains_key(&(task.address().repository(), digest));
        self.has_version(task) && package.digest.is_none_or(has_zip)
    }

    fn packages(&self, task: &Task) -> Option<&Vec<SentPackage>> {
        self.tags.get(&(task.address().repository(), task.version.tag()))
    }
}
