//! Compares what a version really has with `tofumirror.lock`.

use std::collections::BTreeSet;
use std::path::PathBuf;

use model::{Address, Locked, Platform};
use oci::{Descriptor, TemporaryFolder};
use package::{Hashes, Inflated};

use super::acquirer::Acquirer;
use super::candidate::Candidate;
use super::found::Stored;
use super::task::Task;
use crate::error::{Error, Missing};
use crate::project_lock::Lock;

/// Fails if the candidate has other contents or another signer. Returns `false` if it is not locked yet.
///
/// A module's zip is read through `acquirer`, or else from the candidate's own repository.
pub(crate) async fn check_reviewed(
    acquirer: Option<&Acquirer<'_>>,
    task: &Task,
    candidate: &Candidate,
) -> Result<bool, Error> {
    let (address, version) = (task.address(), &task.version);
    match &task.project_lock {
        None => Ok(true),
        Some(lock) if lock.entry(&address, version).is_none() => Ok(false),
        Some(lock) => lock.compare(&address, version, &Box::pin(as_locked(acquirer, lock, task, candidate)).await?),
    }
}

/// The block that the candidate would get by itself.
pub(crate) async fn as_locked(
    acquirer: Option<&Acquirer<'_>>,
    lock: &Lock,
    task: &Task,
    candidate: &Candidate,
) -> Result<Locked, Error> {
    Ok(match task.address() {
        Address::Provider(_) | Address::Tofu => {
            let keys = candidate.release.signer().map(str::to_owned).into_iter().collect();
            Locked::Signers { keys, unsigned: BTreeSet::new() }
        }
        Address::Git(_) => Locked::Commit {
            id: candidate.packed().artifact.revision().unwrap_or_default().to_ascii_lowercase(),
            is_branch: task.version.git_branch().is_some(),
        },
        Address::Module(_) => {
            let stored @ Stored { artifact, .. } = candidate.packed();
            let missing = || Missing::Packages { reference: artifact.reference(), platforms: [Platform::ANY].into() };
            let zip = artifact.packages.get(&Platform::ANY).and_then(|it| it.zip.as_ref()).ok_or_else(missing)?;
            let hash = lock.hashes.try_get(zip.digest, hash_of_files(acquirer, task, stored, zip)).await?;
            Locked::Files { hash, subdir: artifact.subdir() }
        }
    })
}

async fn hash_of_files(
    acquirer: Option<&Acquirer<'_>>,
    task: &Task,
    stored: &Stored,
    zip: &Descriptor,
) -> Result<String, Error> {
    let name = &task.label(&Platform::ANY);
    let hash = async |path: PathBuf| Ok(Hashes::of_zip(path, name, Inflated::default()).await?.h1);
    if let Some(acquirer) = acquirer {
        return hash(acquirer.zip_file(task, stored, &Platform::ANY).await?).await;
    }
    let folder = TemporaryFolder::new()?;
    let path = folder.path().join("module.zip");
    stored.repository.blob(zip).write_to(&path).await?;
    hash(path).await
}
