//! What the repositories of one registry share.

use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use net::Url;

use super::allowance::Allowance;
use super::challenge::Challenge;
use super::keychain::Keychain;
use super::lockout::Lockout;
use crate::Error;

const MIN_SETTLING_TIME: Duration = Duration::from_millis(100);
const MAX_SETTLING_TIME: Duration = Duration::from_secs(10);
/// How long a slow write is taken to say something about the registry's speed.
const SLOW_WRITE_MEMORY: Duration = Duration::from_secs(5);

#[derive(Clone, Copy, Debug, Default)]
pub struct RegistrySettings {
    pub plain_http: bool,
    /// Uploads go in chunks of this size. Without it they go in one request unless a proxy rejects that.
    pub chunk_size: Option<u64>,
    /// Whether a large blob is downloaded on several connections.
    pub parallel_ranges: bool,
}

pub(super) struct Registry {
    pub(super) client: net::Client,
    pub(super) keychain: Arc<dyn Keychain>,
    pub(super) settings: RegistrySettings,
    /// `scheme://host[:port]/v2/`.
    pub(super) base: Url,
    pub(super) challenge: Mutex<Option<Challenge>>,
    pub(super) lockout: Lockout,
    /// The largest body to send in one request.
    pub(super) largest_body: AtomicU64,

    pub(super) ranges_ahead: Arc<Allowance>,
    /// The most segments of any path that the registry has answered a request for.
    accepted_depth: AtomicUsize,
    /// The longest recent time from reading a tag to having written it, and when that was.
    slowest_tag_write: Mutex<(Duration, Instant)>,
}

impl Registry {
    pub(super) fn new(
        host: &str,
        client: net::Client,
        keychain: Arc<dyn Keychain>,
        settings: RegistrySettings,
    ) -> Result<Self, Error> {
        let scheme = if settings.plain_http { "http" } else { "https" };
        let api_host = if matches!(host, "docker.io" | "index.docker.io") { "registry-1.docker.io" } else { host };
        Ok(Self {
            client,
            keychain,
            settings,
            base: format!("{scheme}://{api_host}/v2/").parse().map_err(|_| Error::invalid(host, "not a valid host"))?,
            challenge: Mutex::default(),
            lockout: Lockout::default(),
            largest_body: settings.chunk_size.unwrap_or(u64::MAX).into(),
            ranges_ahead: Arc::default(),
            accepted_depth: 0.into(),
            slowest_tag_write: (Duration::ZERO, Instant::now()).into(),
        })
    }

    /// The URL of `segments` below the repository at `path`.
    pub(super) fn url(&self, path: &str, segments: &[&str]) -> Url {
        let mut url = self.base.clone();
        url.path_segments_mut()
            .expect("an HTTP URL has a path")
            .pop_if_empty()
            .extend(path.split('/'))
            .extend(segments);
        url
    }

    /// How long a rejected login is left alone at first.
    pub(super) fn login_pause(&self) -> Duration {
        self.client.settings().pauses.login
    }

    pub(super) fn record_accepted(&self, path: &str) {
        self.accepted_depth.fetch_max(path.split('/').count(), Ordering::Relaxed);
    }

    /// Whether a path as deep as this one is known to be allowed.
    pub(super) fn has_accepted(&self, path: &str) -> bool {
        self.accepted_depth.load(Ordering::Relaxed) >= path.split('/').count()
    }

    pub(super) fn record_tag_write(&self, took: Duration) {
        let mut slowest = self.slowest_tag_write.lock().unwrap();
        if took > slowest.0 || slowest.1.elapsed() > SLOW_WRITE_MEMORY {
            *slowest = (took, Instant::now());
        }
    }

    /// Another writer is assumed to need at most twice as long as we did.
    pub(super) fn settling_time(&self) -> Duration {
        (self.slowest_tag_write.lock().unwrap().0 * 2).clamp(MIN_SETTLING_TIME, MAX_SETTLING_TIME)
    }
}
