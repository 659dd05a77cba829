//! What the command of an `exec` has asked for, and what went wrong with that.

use std::collections::BTreeMap;

use model::{Address, Version};
use tokio::sync::watch;

use crate::error::Error;
use crate::report::Item;

#[derive(Clone, Default)]
pub(crate) struct Journal(watch::Sender<Asked>);

#[derive(Clone, Default)]
pub(crate) struct Asked {
    /// Each address, with the versions that it was offered if it asked for those.
    pub(crate) addresses: BTreeMap<Address, Option<Vec<Version>>>,
    /// The address of the last request, if that left the choice of a version to the client.
    pub(crate) last_choice: Option<Address>,
    pub(crate) has_downloaded_provider: bool,
    /// The last failure for each address and version.
    pub(crate) failures: BTreeMap<(Address, Option<Version>), Item>,
}

impl Journal {
    pub(super) fn offered(&self, address: &Address, versions: &[Version]) {
        self.0.send_modify(|asked| {
            asked.addresses.insert(address.clone(), Some(versions.to_vec()));
            asked.last_choice = Some(address.clone());
        });
    }

    pub(super) fn downloading(&self, address: &Address) {
        self.0.send_modify(|asked| {
            asked.has_downloaded_provider |= matches!(address, Address::Provider(_));
            asked.last_choice = None;
        });
    }

    pub(super) fn record(&self, address: &Address, version: Option<&Version>, error: Option<&Error>) {
        self.0.send_modify(|asked| {
            let key = (address.clone(), version.cloned());
            asked.addresses.entry(address.clone()).or_default();
            asked
                .failures
                .extend(error.map(|error| (key, Item::failure(address.clone(), version.cloned(), error.clone()))));
        });
    }

    pub(crate) async fn wait_for(&self, condition: impl FnMut(&Asked) -> bool) {
        self.0.subscribe().wait_for(condition).await.ok();
    }

    pub(crate) fn asked(&self) -> Asked {
        self.0.borrow().clone()
    }
}
