//! Makes the requests of `tofu init`, in its order and with the login that it would find on this machine.

use std::sync::Arc;

use futures::stream::TryStreamExt;
use logins::Logins;
use model::Address;
use oci::{Credential, Keychain, Probe, ReadOnlyTarget, RegistryRepository};

use crate::artifact::Artifact;
use crate::error::{Error, Missing};

pub(super) struct TofuLogins(pub(super) Arc<Logins>);

#[async_trait::async_trait]
impl Keychain for TofuLogins {
    async fn credential(&self, repository: &str, _again: bool) -> Result<Option<Credential>, String> {
        self.0.tofu_credential(repository).await
    }
}

/// `artifact` is a version that can be installed. Without one, it stops where tofu would find that there is none.
///
/// Only the start of one zip is read.
pub(super) async fn pull(
    repository: &RegistryRepository,
    address: &Address,
    artifact: Option<&Artifact>,
) -> Result<(), Error> {
    Probe(repository).log_in().await?;
    // A module's source has its tag, so tofu lists only a provider's.
    if matches!(address, Address::Provider(_)) {
        repository.tags().await?;
    }
    let Some(artifact) = artifact else { return Ok(()) };
    let missing = || Missing::Tag { repository: repository.name().to_owned(), tag: artifact.version.tag() };
    let tagged = Probe(repository).resolve_from_headers(&artifact.version.tag()).await?;
    repository.manifest(tagged).await?.ok_or_else(missing)?;
    let package = artifact.packages.values().next().ok_or_else(missing)?;
    if package.entry.digest != tagged {
        repository.manifest(package.entry.digest).await?.ok_or_else(missing)?;
    }
    repository.blob(package.zip.as_ref().ok_or_else(missing)?).open(0).try_next().await?;
    Ok(())
}
