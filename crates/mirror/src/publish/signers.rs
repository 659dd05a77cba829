//! Compares a new version with the newest that the destination already has: its address and its signer.

use std::collections::BTreeMap;

use model::{Address, Settings, Version};
use oci::Memo;
use package::{Release, Signature};

use crate::acquire::Task;
use crate::context::Context;
use crate::error::{Error, Integrity};
use crate::identity::{check_identity, holds_git_modules};
use crate::report::{Item, Status};
use crate::sources::existing_tags;

/// A version, and the fingerprint of the key that signed it.
type Signed = (Version, String);

#[derive(Default)]
pub(super) struct Signers {
    newest: Memo<Address, Result<Option<Signed>, Error>>,
}

impl Signers {
    /// Looks once for each address, before this run writes to its repository. Fails if that belongs to another address.
    pub(super) async fn look(&self, task: &Task, repository: &dyn oci::ReadOnlyTarget) -> Result<(), Error> {
        if holds_git_modules(&task.address()) {
            // They have no signer, and their repository belongs to no one address.
            return Ok(());
        }
        self.newest.get(task.address(), newest(task, repository)).await.map(drop)
    }

    /// Fails if a version that would be new has lost its signature, or has another key than a required one had before.
    ///
    /// [`Signers::look`] must have been called. Keys in the settings or in `tofumirror.lock` decide this themselves.
    pub(super) fn check(&self, settings: &Settings, task: &Task, release: &Release) -> Result<(), Error> {
        let (address, lock) = (task.address(), task.project_lock.as_ref());
        let (Address::Provider(provider), Some(Ok(Some((earlier, theirs))))) = (&address, self.newest.known(&address))
        else {
            return Ok(());
        };
        if release.signature() == Some(Signature::Pinned) || lock.is_some_and(|lock| lock.has_signers(&address)) {
            return Ok(());
        }
        match release.signer() {
            None if !settings.accepts_unsigned(provider) => {
                Err(Integrity::NoLongerSigned { earlier, signer: theirs }.into())
            }
            Some(signer) if signer != theirs && task.rules.require_signature => {
                Err(Integrity::ChangedKey { signer: signer.to_owned(), earlier, theirs }.into())
            }
            _ => Ok(()),
        }
    }

    /// Adds a warning to each new version whose signer differs from the previous version's. `items` are sorted by address.
    pub(super) async fn warn_of_changes(&self, context: &Context, items: Vec<Item>) -> Vec<Item> {
        let mut result = Vec::new();
        for versions in items.chunk_by(|a, b| a.address == b.address) {
            let newest = match versions[0].address.clone() {
                Some(address) => self.newest.get(address, async { Ok(None) }).await.ok().flatten(),
                None => None,
            };
            let succeeded = versions.iter().filter(|item| !item.status.is_failure());
            let signed = succeeded.filter_map(|item| item.version.clone().zip(item.signer.clone()));
            let signers: BTreeMap<Version, String> = signed.chain(newest.clone()).collect();
            for item in versions {
                let is_locked = context
                    .config
                    .lock
                    .as_ref()
                    .zip(item.address.as_ref())
                    .is_some_and(|(lock, it)| lock.has_signers(it));
                let warning = change(item, &signers, newest.as_ref()).filter(|_| !is_locked);
                if let Some(warning) = &warning {
                    context.events.warn(format!("{}: {warning}", item.name()));
                }
                result.push(item.clone().with_warnings(warning));
            }
        }
        result
    }
}

async fn newest(task: &Task, repository: &dyn oci::ReadOnlyTarget) -> Result<Option<Signed>, Error> {
    let tags = existing_tags(repository).await?;
    let Some(version) = tags.iter().filter_map(|tag| Version::from_tag(tag)).max() else { return Ok(None) };
    let Some(manifest) = repository.tagged(&version.tag()).await? else { return Ok(None) };
    check_identity(&manifest, &format!("{}:{}", repository.name(), version.tag()), &task.address(), None)?;
    // Any other problem with that version is no reason to reject this one.
    let Ok(artifact) = task.kind.parse(repository.name(), &version, manifest) else { return Ok(None) };
    let release = artifact.release(&task.rules.lenient()).await.ok();
    Ok(release.and_then(|release| Some((version, release.signer()?.to_owned()))))
}

fn change(item: &Item, signers: &BTreeMap<Version, String>, newest: Option<&Signed>) -> Option<String> {
    let (version, signer) = item.version.as_ref().zip(item.signer.as_ref()).filter(|_| item.status == Status::Added)?;
    let (other, theirs) = signers.range(..version).next_back().or(newest.map(|(version, signer)| (version, signer)))?;
    (theirs != signer).then(|| {
        format!(
            "the signer has changed: this version is signed by {signer}, but {other} was signed by {theirs}; \
             confirm the new key with the publisher"
        )
    })
}
