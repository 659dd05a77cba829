//! `localterraform.com`, which stands for the host of the root module's `cloud` block or `remote` backend.

use std::collections::{BTreeMap, BTreeSet};

use model::{Hostname, ModuleAddress, ProviderAddress};

const NAME: &str = "localterraform.com";

/// Everything is mirrored under the real host, so that one module has one address and the policy sees it.
#[derive(Clone)]
pub struct GenericHost {
    real: Hostname,
    is_used: bool,
    /// For the real address of each provider on that host, those that the root module has for it.
    spellings: BTreeMap<ProviderAddress, BTreeSet<ProviderAddress>>,
}

impl GenericHost {
    pub(crate) fn new(real: Hostname) -> Self {
        Self { real, is_used: false, spellings: BTreeMap::new() }
    }

    pub fn name() -> Hostname {
        NAME.parse().expect("it is a hostname")
    }

    /// The host that it stands for, if any source has used it.
    pub fn used_for(&self) -> Option<&Hostname> {
        self.is_used.then_some(&self.real)
    }

    pub(crate) fn module(&mut self, address: &ModuleAddress) -> ModuleAddress {
        self.is_used |= is_generic(address.hostname());
        if is_generic(address.hostname()) { address.with_hostname(self.real.clone()) } else { address.clone() }
    }

    pub(crate) fn provider(&mut self, address: &ProviderAddress) -> ProviderAddress {
        if !is_generic(address.hostname()) && *address.hostname() != self.real {
            return address.clone();
        }
        self.is_used |= is_generic(address.hostname());
        let real = address.with_hostname(self.real.clone());
        self.spellings.entry(real.clone()).or_default().insert(address.clone());
        real
    }

    pub(crate) fn keys<T>(&mut self, by_address: &mut BTreeMap<ProviderAddress, T>) {
        *by_address =
            std::mem::take(by_address).into_iter().map(|(address, it)| (self.provider(&address), it)).collect();
    }

    /// The addresses that a lock file has for a provider, if it is on this host.
    pub fn spellings(&self, real: &ProviderAddress) -> Option<&BTreeSet<ProviderAddress>> {
        self.spellings.get(real)
    }
}

fn is_generic(hostname: &Hostname) -> bool {
    hostname.ascii() == NAME
}
