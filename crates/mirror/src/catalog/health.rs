//! Whether a store can be read now.

use std::sync::Mutex;

use model::{Address, ProviderAddress, StoreLocation};
use net::StatusCode;
use oci::Layout;

use crate::error::{Error, Usage};
use crate::sources::Store;

/// No store has this tag. Only a registry that accepts the login will say so.
const ABSENT_TAG: &str = "tofumirror-health";

pub(super) struct Health {
    location: StoreLocation,
    /// An address whose repository is known to exist.
    last_read: Mutex<Option<Address>>,
}

impl Health {
    pub(super) fn new(location: &StoreLocation) -> Self {
        Self { location: location.clone(), last_read: Mutex::default() }
    }

    pub(super) fn has_read(&self, address: &Address) {
        *self.last_read.lock().unwrap() = Some(address.clone());
    }

    pub(super) async fn check(&self, store: &Store) -> Result<(), Error> {
        match (store, &self.location) {
            (Store::Bundle(bundle), _) => {
                let bundle = bundle.clone();
                Ok(oci::blocking(move || bundle.check_unchanged()).await?)
            }
            (_, StoreLocation::Path(path)) if !Layout::exists(path) => Err(Usage::NotAMirror(path.clone()).into()),
            (_, StoreLocation::Path(_)) => store.catalog().map(drop),
            _ => self.check_registry(store).await,
        }
    }

    async fn check_registry(&self, store: &Store) -> Result<(), Error> {
        let known = self.last_read.lock().unwrap().clone();
        let address = known.clone().unwrap_or_else(|| ProviderAddress::of_git_modules().into());
        match store.repository(&address)?.resolve(ABSENT_TAG).await {
            // That is how Quay and Artifactory answer a valid login for a repository that does not exist.
            Err(oci::Error::Refused(refusal))
                if known.is_none()
                    && !refusal.login_rejected
                    && (refusal.may_be_absent
                        || (refusal.status == StatusCode::FORBIDDEN && refusal.login.is_some())) =>
            {
                Ok(())
            }
            outcome => Ok(outcome.map(drop)?),
        }
    }
}
