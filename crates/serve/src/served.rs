//! What every route works with.

use std::sync::Arc;

use mirror::{Catalog, Init};
use model::{Address, ProviderAddress, Version};

use crate::failure::{Failure, NO_SUCH_NAME};

/// Each request has one.
#[derive(Clone)]
pub(crate) struct Served {
    pub(crate) catalog: Arc<Catalog>,
    pub(crate) is_for_exec: bool,
    /// Whether the port of `serve` has it.
    pub(crate) has_tls: bool,
    /// The `init` that the request is from, if `exec` has prepared for that.
    pub(crate) init: Option<Arc<Init>>,
    /// What the path of each of its requests starts with.
    pub(crate) init_prefix: String,
}

impl Served {
    /// Like [`Served::versions`], and lets a known `init` have the provider in place.
    pub(crate) async fn provider_versions(&self, provider: &ProviderAddress) -> Result<Vec<String>, Failure> {
        if let Some(init) = &self.init
            && let Some(locked) = Box::pin(init.provide(provider)).await
        {
            return Ok(vec![locked.to_string()]);
        }
        self.versions(&provider.clone().into()).await
    }

    /// For the requests about one version of a provider, which the registry need not be asked for if it is locked.
    pub(crate) fn for_version(&self, provider: &ProviderAddress, version: &str) -> Self {
        let remembered = self.init.as_ref().and_then(|init| init.catalog_for(provider, version));
        Self { catalog: remembered.unwrap_or(&self.catalog).clone(), ..self.clone() }
    }

    /// Call this before a client is told where to download a provider.
    pub(crate) async fn make_way(&self, provider: &ProviderAddress, version: &Version) {
        if let Some(init) = &self.init {
            init.make_way(provider, version).await;
        }
    }

    /// To a client, an address without versions does not exist.
    pub(crate) async fn versions(&self, address: &Address) -> Result<Vec<String>, Failure> {
        let versions = self.catalog.versions(address).await?;
        if versions.is_empty() { Err(NO_SUCH_NAME) } else { Ok(versions.iter().map(ToString::to_string).collect()) }
    }
}

/// Only a valid address reaches the catalog, so a request cannot name any other repository or path.
pub(crate) fn address(repository: &str) -> Result<Address, Failure> {
    Address::from_repository(&repository.to_lowercase()).ok_or(NO_SUCH_NAME)
}

pub(crate) fn provider(name: &[String; 3]) -> Result<ProviderAddress, Failure> {
    if let Address::Provider(provider) = address(&name.join("/"))? { Ok(provider) } else { Err(NO_SUCH_NAME) }
}
