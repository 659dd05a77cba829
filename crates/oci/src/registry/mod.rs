//! A client for the OCI distribution API, with workarounds for the ways in which hosted registries differ.
//!
//! Every request goes through [`net::Client`]. `oci-client` builds its own HTTP client, whose redirects can carry a
//! credential to another host. It also hides `Retry-After` and `Link`, reads replies of any size, and does not renew a
//! rejected token. That affects each of its operations, so only the tests use it.

mod allowance;
mod challenge;
mod keychain;

mod lockout;
mod token;

mod host;

mod session;

mod download;
mod mount;

mod ranges;

mod repository;
mod upload;

mod probe;

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::Instant;

use self::host::Registry;
pub use self::host::RegistrySettings;
pub use self::keychain::{Credential, Keychain, Login};
pub use self::probe::Probe;
pub use self::repository::RegistryRepository;
pub use self::session::Access;
use crate::Error;

/// A server's clients can ask for any name. A repository that is forgotten only needs a new token.
const MAX_IDLE_REPOSITORIES: usize = 2048;

/// The registries of one side of a copy, with their credentials.
pub struct Registries {
    client: net::Client,
    keychain: Arc<dyn Keychain>,
    settings: RegistrySettings,
    access: Access,
    hosts: Mutex<HashMap<String, Arc<Registry>>>,
    /// Each with the time at which it was last asked for.
    repositories: Mutex<HashMap<String, (Arc<RegistryRepository>, Instant)>>,
}

impl Registries {
    pub fn new(client: net::Client, keychain: Arc<dyn Keychain>, settings: RegistrySettings, access: Access) -> Self {
        Self { client, keychain, settings, access, hosts: Mutex::default(), repositories: Mutex::default() }
    }

    /// `name` must be a valid `host[:port]/path`. No request is sent yet.
    pub fn repository(&self, name: &str) -> Result<Arc<RegistryRepository>, Error> {
        let mut repositories = self.repositories.lock().unwrap();
        if let Some((known, last_use)) = repositories.get_mut(name) {
            *last_use = Instant::now();
            return Ok(known.clone());
        }
        let (host, path) = name
            .split_once('/')
            .ok_or_else(|| Error::invalid(name, "the repository name has no path after the host"))?;
        if repositories.len() >= MAX_IDLE_REPOSITORIES {
            let mut last_uses: Vec<_> = repositories.values().map(|(_, last_use)| *last_use).collect();
            let (_, &mut median, _) = last_uses.select_nth_unstable(repositories.len() / 2);
            repositories.retain(|_, (known, last_use)| *last_use > median || Arc::strong_count(known) > 1);
        }
        let repository = Arc::new(RegistryRepository::new(self.registry(host)?, name, path, self.access));
        repositories.insert(name.to_owned(), (repository.clone(), Instant::now()));
        Ok(repository)
    }

    fn registry(&self, host: &str) -> Result<Arc<Registry>, Error> {
        let mut hosts = self.hosts.lock().unwrap();
        if let Some(known) = hosts.get(host) {
            return Ok(known.clone());
        }
        let registry = Arc::new(Registry::new(host, self.client.clone(), self.keychain.clone(), self.settings)?);
        hosts.insert(host.to_owned(), registry.clone());
        Ok(registry)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    struct NoLogins;

    #[async_trait::async_trait]
    impl Keychain for NoLogins {
        async fn credential(&self, _repository: &str, _again: bool) -> Result<Option<Credential>, String> {
            Ok(None)
        }
    }

    #[test]
    fn names_that_are_no_longer_asked_for_are_forgotten() {
        let settings = net::Settings {
            timeout: std::time::Duration::ZERO,
            retries: 0,
            pauses: net::Pauses::default(),
            connections: 1,
            roots: Vec::new(),
        };
        let registries =
            Registries::new(net::Client::new(settings), Arc::new(NoLogins), RegistrySettings::default(), Access::Pull);
        let get = |path: &str| registries.repository(&format!("localhost/{path}")).unwrap();
        let (held, popular, rare) = (get("held"), Arc::downgrade(&get("popular")), Arc::downgrade(&get("rare")));
        for number in 0..3 * MAX_IDLE_REPOSITORIES {
            get(&number.to_string());
            get("popular");
        }
        assert!(registries.repositories.lock().unwrap().len() <= MAX_IDLE_REPOSITORIES);
        assert!(Arc::ptr_eq(&held, &get("held")) && popular.upgrade().is_some() && rare.upgrade().is_none());
    }
}
