//! The URLs by which the sources of one run name each git repository. They may have credentials, so none is stored.

use std::collections::{BTreeSet, HashMap};
use std::sync::Mutex;

use model::{GitAddress, GitSource};
use net::Url;

#[derive(Default)]
pub(crate) struct GitUrls(Mutex<HashMap<GitAddress, BTreeSet<Url>>>);

impl GitUrls {
    pub(crate) fn add(&self, source: &GitSource) {
        self.0.lock().unwrap().entry(source.address.clone()).or_default().insert(source.url.clone());
    }

    /// At least one, in the order in which to try them. Plain HTTP never stands in for a protected connection.
    pub(crate) fn of(&self, address: &GitAddress) -> Vec<Url> {
        let known = self.0.lock().unwrap().get(address).cloned().unwrap_or_else(|| [address.https_url()].into());
        let (plain, protected): (Vec<_>, Vec<_>) = known.into_iter().partition(|url| url.scheme() == "http");
        if protected.is_empty() { plain } else { protected }
    }
}
