//! The providers' versions that a run locks, each read once for all root modules.

use std::sync::Arc;

use model::{Address, LockEntry, Locked as Block, Version};
use oci::Memo;
use package::Locked;

use super::hashes::MirroredHashes;
use super::options::LockOptions;
use crate::acquire::{Acquirer, Candidate, Upgrades, as_locked, locate};
use crate::cache::Cache;
use crate::error::Error;
use crate::project_lock::Lock;

pub(super) struct Releases<'a> {
    pub(super) acquirer: &'a Acquirer<'a>,
    cache: &'a Cache,
    options: &'a LockOptions,
    candidates: Memo<(Address, Version), Result<Arc<Candidate>, Error>>,
    hashes: Memo<(Address, Version, bool), Result<Arc<MirroredHashes>, Error>>,
}

impl<'a> Releases<'a> {
    pub(super) fn new(acquirer: &'a Acquirer<'a>, cache: &'a Cache, options: &'a LockOptions) -> Self {
        Self { acquirer, cache, options, candidates: Memo::default(), hashes: Memo::default() }
    }

    /// Downloads no package. It fails for a signer that `tofumirror.lock` does not have, unless the user accepts that.
    pub(super) async fn candidate(&self, address: &Address, version: &Version) -> Result<Arc<Candidate>, Error> {
        let read = async {
            let task = self.acquirer.task(address, version);
            let candidate = locate(self.acquirer, &task, None).await?;
            let is_accepted = candidate.release.signer().is_some_and(|key| self.accepts(address, key));
            if let Some(lock) = task.project_lock.as_ref().filter(|_| !is_accepted) {
                lock.compare(address, version, &as_locked(None, lock, &task, &candidate).await?)?;
            }
            Ok(Arc::new(candidate))
        };
        self.candidates.get((address.clone(), version.clone()), read).await
    }

    /// The block that the version would get by itself. `None` if the source cannot show its signer.
    pub(super) async fn signer(
        &self,
        lock: &Lock,
        address: &Address,
        version: &Version,
    ) -> Result<Option<Block>, Error> {
        let (candidate, task) = (self.candidate(address, version).await?, self.acquirer.task(address, version));
        let block = as_locked(None, lock, &task, &candidate).await?;
        Ok(task.project_lock.is_some().then_some(block))
    }

    /// `old` is a root module's entry for the same version.
    pub(super) async fn hashes(
        &self,
        address: &Address,
        version: &Version,
        old: Option<&LockEntry>,
    ) -> Result<Arc<MirroredHashes>, Error> {
        let read = async |trust_mirror| {
            let read = async {
                let (candidate, task) = (self.candidate(address, version).await?, self.acquirer.task(address, version));
                MirroredHashes::read(self.acquirer, self.cache, &task, (*candidate).clone(), trust_mirror)
                    .await
                    .map(Arc::new)
            };
            self.hashes.get((address.clone(), version.clone(), trust_mirror), read).await
        };
        let mirrored = read(self.options.trust_mirror).await?;
        if old.is_some_and(|old| mirrored.needs_zips_to_confirm(Locked(old))) {
            return read(false).await;
        }
        Ok(mirrored)
    }

    /// With names, a key is accepted only for those providers.
    fn accepts(&self, address: &Address, key: &str) -> bool {
        let LockOptions { accepted_keys, upgrades, .. } = self.options;
        accepted_keys.iter().any(|it| it == key) && (upgrades.cover(address) || !matches!(upgrades, Upgrades::Named(_)))
    }
}
