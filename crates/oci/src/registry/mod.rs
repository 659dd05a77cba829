//! A client for the OCI distribution API, with workarounds for the ways in which hosted registries differ.
//!
//! Every request goes through [`net::Client`]. `oci-client` builds its own HTTP client, whose redirects can carry a
//! credential to another host. It also hides `Retry-After` and `Link`, reads replies of any size, and does not renew a
//! rejected token. That affects each of its operations, so only the tests use it.

mod auth;
mod lockout;
mod repository;
mod upload;

use std::collections::HashMap;
use std::sync::atomic::AtomicU64;
use std::sync::{Arc, Mutex};

use net::Url;

use self::auth::Challenge;
pub use self::auth::{Access, Credential, Keychain, Login};
use self::lockout::Lockout;
pub use self::repository::RegistryRepository;
use crate::Error;

#[derive(Clone, Copy, Debug, Default)]
pub struct RegistrySettings {
    pub plain_http: bool,
    /// Uploads go in chunks of this size. Without it they go in one request unless a proxy rejects that.
    pub chunk_size: Option<u64>,
}

/// The registries of one side of a copy, with their credentials.
pub struct Registries {
    client: net::Client,
    keychain: Arc<dyn Keychain>,
    settings: RegistrySettings,
    access: Access,
    hosts: Mutex<HashMap<String, Arc<Registry>>>,
    repositories: Mutex<HashMap<String, Arc<RegistryRepository>>>,
}

/// What the repositories of one host share.
struct Registry {
    client: net::Client,
    keychain: Arc<dyn Keychain>,
    settings: RegistrySettings,
    /// `scheme://host[:port]/v2/`.
    base: Url,
    challenge: Mutex<Option<Challenge>>,
    lockout: Lockout,
    /// The largest body to send in one request.
    largest_body: AtomicU64,
}

impl Registry {
    /// The URL of `segments` below the repository at `path`.
    fn url(&self, path: &str, segments: &[&str]) -> Url {
        let mut url = self.base.clone();
        url.path_segments_mut()
            .expect("an HTTP URL has a path")
            .pop_if_empty()
            .extend(path.split('/'))
            .extend(segments);
        url
    }
}

impl Registries {
    pub fn new(client: net::Client, keychain: Arc<dyn Keychain>, settings: RegistrySettings, access: Access) -> Self {
        Self { client, keychain, settings, access, hosts: Mutex::default(), repositories: Mutex::default() }
    }

    /// `name` must be a valid `host[:port]/path`. No request is sent yet.
    pub fn repository(&self, name: &str) -> Result<Arc<RegistryRepository>, Error> {
        let mut repositories = self.repositories.lock().unwrap();
        if let Some(known) = repositories.get(name) {
            return Ok(known.clone());
        }
        let (host, path) = name
            .split_once('/')
            .ok_or_else(|| Error::invalid(name, "the repository name has no path after the host"))?;
        let repository = Arc::new(RegistryRepository::new(self.registry(host)?, name, path, self.access));
        repositories.insert(name.to_owned(), repository.clone());
        Ok(repository)
    }

    fn registry(&self, host: &str) -> Result<Arc<Registry>, Error> {
        let scheme = if self.settings.plain_http { "http" } else { "https" };
        let api_host = if matches!(host, "docker.io" | "index.docker.io") { "registry-1.docker.io" } else { host };
        let base =
            format!("{scheme}://{api_host}/v2/").parse().map_err(|_| Error::invalid(host, "not a valid host"))?;
        let mut hosts = self.hosts.lock().unwrap();
        let registry = hosts.entry(host.to_owned()).or_insert_with(|| {
            Arc::new(Registry {
                client: self.client.clone(),
                keychain: self.keychain.clone(),
                settings: self.settings,
                base,
                challenge: Mutex::default(),
                lockout: Lockout::default(),
                largest_body: self.settings.chunk_size.unwrap_or(u64::MAX).into(),
            })
        });
        Ok(registry.clone())
    }
}
