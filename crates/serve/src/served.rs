//! What every route works with.

use std::sync::Arc;

use mirror::Catalog;
use model::{Address, ProviderAddress};

use crate::failure::{Failure, NO_SUCH_NAME};
use crate::login::Login;
use crate::spool::Spool;

pub(crate) struct Served {
    pub(crate) catalog: Arc<Catalog>,
    pub(crate) login: Arc<Login>,
    /// Only in front of a registry that is not read through a cache.
    pub(crate) spool: Option<Arc<Spool>>,
}

impl Served {
    pub(crate) fn is_for_exec(&self) -> bool {
        matches!(*self.login, Login::Private(..))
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
