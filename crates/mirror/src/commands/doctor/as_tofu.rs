//! Makes the requests of `tofu init`, in its order and with the login that it would find on this machine.

use std::sync::Arc;

use futures::stream::TryStreamExt;
use model::{Address, Version};
use oci::{Credential, Keychain, Probe, ReadOnlyTarget, RegistryRepository};

use crate::artifact::only_zip;
use crate::error::{Conflict, Error, Missing};
use crate::kinds;
use crate::logins::Logins;

pub(super) struct TofuLogins(pub(super) Arc<Logins>);

#[async_trait::async_trait]
impl Keychain for TofuLogins {
    async fn credential(&self, repository: &str, _again: bool) -> Result<Option<Credential>, String> {
        self.0.tofu_credential(repository).await
    }
}

/// Without a `version`, it stops where tofu would find that there is none. Only the start of one zip is read.
pub(super) async fn pull(
    repository: &RegistryRepository,
    address: &Address,
    version: Option<&Version>,
) -> Result<(), Error> {
    Probe(repository).log_in().await?;
    // A module's source has its tag, so tofu lists only a provider's.
    if matches!(address, Address::Provider(_)) {
        repository.tags().await?;
    }
    let Some(version) = version else { return Ok(()) };
    let (kind, name) = (kinds::of(address), repository.name());
    let tagged = repository.manifest(Probe(repository).resolve_from_headers(&version.tag()).await?).await?;
    let tagged = tagged.ok_or_else(|| Missing::Tag { repository: name.to_owned(), tag: version.tag() })?;
    let artifact = kind.parse(name, version, tagged)?;
    let reference = artifact.reference();
    let (platform, package) = artifact.packages.iter().next().ok_or_else(|| Missing::AnyPackage(reference.clone()))?;
    let missing = || Missing::Packages { reference: reference.clone(), platforms: [platform.clone()].into() };
    let manifest = match package.entry.digest {
        digest if digest == artifact.manifest.digest() => artifact.manifest.clone(),
        digest => repository.manifest(digest).await?.ok_or_else(missing)?,
    };
    let zip = only_zip(&manifest, kind.package_type()).map_err(|fault| Conflict::NotInstallable {
        reference: reference.clone(),
        reason: format!("its manifest {fault}"),
    })?;
    match repository.blob(&zip).open(0).try_next().await {
        Err(oci::Error::Missing { .. }) => Err(missing().into()),
        read => Ok(read.map(drop)?),
    }
}
