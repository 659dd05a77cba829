//! Whether a store can be read now.

use std::sync::Mutex;
use std::time::{Duration, Instant};

use model::{Address, ProviderAddress, StoreLocation};

use oci::{Layout, Probe, ReadOnlyTarget};

use crate::error::{Error, Usage};
use crate::sources::{Registry, Store, may_not_exist};

/// No store has this tag. Only a registry that accepts the login will say so.
const ABSENT_TAG: &str = "tofumirror-health";
/// A refusal may only mean that a client asked for something absent, so it must not count for ever.
const REFUSAL_COUNTS_FOR: Duration = Duration::from_mins(1);

pub(super) struct Health {
    location: StoreLocation,
    /// An address whose repository is known to exist.
    last_read: Mutex<Option<Address>>,
    last_refusal: Mutex<Option<Instant>>,
}

impl Health {
    pub(super) fn new(location: &StoreLocation) -> Self {
        Self { location: location.clone(), last_read: Mutex::default(), last_refusal: Mutex::default() }
    }

    pub(super) fn has_read(&self, address: &Address) {
        *self.last_read.lock().unwrap() = Some(address.clone());
    }

    pub(super) fn was_refused(&self) {
        *self.last_refusal.lock().unwrap() = Some(Instant::now());
    }

    pub(super) async fn check(&self, store: &Store) -> Result<(), Error> {
        oci::temporary_file()?;
        match (store, &self.location) {
            (Store::Bundle(bundle), _) => {
                let bundle = bundle.clone();
                Ok(oci::blocking(move || bundle.check_unchanged()).await?)
            }
            (_, StoreLocation::Path(path)) if !Layout::exists(path) => Err(Usage::NotAMirror(path.clone()).into()),
            (Store::Layout(layout), _) => {
                let catalog = layout.catalog()?;
                let Some((name, tag)) = catalog.iter().find_map(|(name, tags)| Some((name, tags.keys().next()?)))
                else {
                    return Ok(());
                };
                Ok(layout.repository(name.clone()).tagged(tag).await.map(drop)?)
            }
            (Store::Registry(registry), _) => self.check_registry(registry).await,
            (Store::NewBundle(_), _) => Ok(()),
        }
    }

    async fn check_registry(&self, registry: &Registry) -> Result<(), Error> {
        let known = self.last_read.lock().unwrap().clone();
        let address = known.clone().unwrap_or_else(|| ProviderAddress::of_git_modules().into());
        let repository = &*registry.client.repository(&registry.repository_name(&address).await?)?;
        let was_refused = self.last_refusal.lock().unwrap().is_some_and(|time| time.elapsed() < REFUSAL_COUNTS_FOR);
        if known.is_none() {
            Probe(repository).ping().await?;
        }
        match repository.resolve(ABSENT_TAG).await {
            Err(oci::Error::Refused(refusal))
                if known.is_none() && !was_refused && !refusal.login_rejected && may_not_exist(&refusal) =>
            {
                Ok(())
            }
            outcome => Ok(outcome.map(drop)?),
        }
    }
}
