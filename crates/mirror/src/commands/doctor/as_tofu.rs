//! Makes the requests of `tofu init`, in its order and with the login that it would find on this machine.

use std::sync::Arc;

use futures::stream::TryStreamExt;
use model::{Address, Admission, Platforms, Version};
use oci::{Credential, Keychain, Probe, ReadOnlyTarget, RegistryRepository};

use crate::acquire::{Found, Task};
use crate::config::Config;
use crate::error::{Error, Missing};
use crate::installable::installable;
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
    config: &Config,
    repository: Arc<RegistryRepository>,
    address: &Address,
    version: Option<&Version>,
) -> Result<(), Error> {
    Probe(&repository).log_in().await?;
    // A module's source has its tag, so tofu lists only a provider's.
    if matches!(address, Address::Provider(_)) {
        repository.tags().await?;
    }
    let Some(version) = version else { return Ok(()) };
    let task = Task::new(config, address, version, false);
    // This is about the registry, so any platform and any valid signature will do.
    let task = Task { platforms: Platforms::All, rules: task.rules.lenient(), ..task };
    let find = async {
        let tagged = repository.manifest(Probe(&repository).resolve_from_headers(&version.tag()).await?).await?;
        let tagged =
            tagged.ok_or_else(|| Missing::Tag { repository: repository.name().to_owned(), tag: version.tag() })?;
        Found::of_tagged(&task, repository.clone(), tagged).await
    };
    let candidate = installable(&Admission::default(), &task, find).await.into_result()?;
    let zip = candidate.found.stored().and_then(|stored| stored.artifact.packages.values().next()?.zip.as_ref());
    repository.blob(zip.expect("its packages are complete")).open(0).try_next().await?;
    Ok(())
}
