//! What is known about one host: how many connections it gets, and whether it still answers.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use reqwest::Method;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use crate::health::Health;

/// A burst of 429 responses within this time counts once.
const BURST: Duration = Duration::from_secs(1);
/// The connections are doubled again after this long without a 429.
const CALM: Duration = Duration::from_secs(10);
const MIN_CONNECTIONS: usize = 2;
/// Requests that share an HTTP/2 connection cost a server far less than a connection each.
const STREAMS_PER_CONNECTION: usize = 3;

#[derive(Clone, Copy, Default, PartialEq)]
pub(crate) enum Http2 {
    #[default]
    Unknown,
    Used,
    Declined,
    /// Some gateways accept it and then reset every stream, so it is not offered again.
    Failed,
}

/// Each kind of request has its own connection limit, because an upload may wait for a download, and both for a token.
pub(crate) struct Host {
    requests: Arc<Pool>,
    /// Takes the place of `requests` with HTTP/2.
    streams: Arc<Pool>,
    pub(crate) downloads: Arc<Pool>,
    pub(crate) uploads: Arc<Pool>,
    http2: Mutex<Http2>,
    health: Mutex<HashMap<Method, Arc<Health>>>,
    most_connections: usize,
    limit: Mutex<Limit>,
}

struct Limit {
    connections: usize,
    lowered: Option<Instant>,
    changed: Instant,
}

impl Host {
    pub(crate) fn new(connections: usize) -> Self {
        let pool = |scale: usize| {
            Arc::new(Pool { free: Arc::new(Semaphore::new(connections * scale)), scale, excess: Mutex::default() })
        };
        Self {
            requests: pool(1),
            streams: pool(STREAMS_PER_CONNECTION),
            downloads: pool(1),
            uploads: pool(1),
            http2: Mutex::default(),
            health: Mutex::default(),
            most_connections: connections,
            limit: Limit { connections, lowered: None, changed: Instant::now() }.into(),
        }
    }

    /// A large transfer needs a connection to itself. If HTTP/2 is declined, that can be one which is already open.
    pub(crate) fn is_offered_http2(&self, is_small: bool) -> bool {
        match *self.http2.lock().unwrap() {
            Http2::Unknown | Http2::Used => is_small,
            Http2::Declined => true,
            Http2::Failed => false,
        }
    }

    /// Records what became of a request that offered HTTP/2.
    pub(crate) fn record_http2(&self, outcome: Http2) {
        let mut known = self.http2.lock().unwrap();
        match (*known, outcome) {
            (Http2::Failed, _) | (Http2::Declined, Http2::Failed) => {}
            _ => *known = outcome,
        }
    }

    /// Waits until the limit on concurrent API requests allows another.
    pub(crate) async fn request_permit(&self) -> Permit {
        let is_multiplexed = *self.http2.lock().unwrap() == Http2::Used;
        if is_multiplexed { &self.streams } else { &self.requests }.acquire().await
    }

    /// By method, since a registry whose storage is full or in maintenance still answers reads.
    pub(crate) fn health(&self, method: &Method) -> Arc<Health> {
        self.health.lock().unwrap().entry(method.clone()).or_default().clone()
    }

    /// Halves the connections after a 429.
    pub(crate) fn throttle(&self, now: Instant) {
        let mut limit = self.limit.lock().unwrap();
        if limit.lowered.is_none_or(|last| now > last + BURST) {
            let cut = (limit.connections / 2).min(limit.connections.saturating_sub(MIN_CONNECTIONS));
            *limit = Limit { connections: limit.connections - cut, lowered: Some(now), changed: now };
            self.pools().for_each(|pool| pool.shrink(cut));
        }
    }

    /// Doubles the connections for each calm period that has passed, up to the configured number.
    pub(crate) fn recover(&self, now: Instant) {
        let mut limit = self.limit.lock().unwrap();
        while limit.connections < self.most_connections && now >= limit.changed + CALM {
            let more = limit.connections.min(self.most_connections - limit.connections);
            (limit.connections, limit.changed) = (limit.connections + more, limit.changed + CALM);
            self.pools().for_each(|pool| pool.grow(more));
        }
    }

    fn pools(&self) -> impl Iterator<Item = &Arc<Pool>> {
        [&self.requests, &self.streams, &self.downloads, &self.uploads].into_iter()
    }
}

pub(crate) struct Pool {
    free: Arc<Semaphore>,
    /// Its permits for each connection of the host's limit.
    scale: usize,
    /// How many permits in use are discarded when released, because the limit was lowered.
    excess: Mutex<usize>,
}

impl Pool {
    pub(crate) async fn acquire(self: &Arc<Self>) -> Permit {
        let permit = self.free.clone().acquire_owned().await.expect("the semaphore is never closed");
        Permit { permit: Some(permit), pool: self.clone() }
    }

    fn shrink(&self, connections: usize) {
        let count = connections * self.scale;
        *self.excess.lock().unwrap() += count - self.free.forget_permits(count);
    }

    fn grow(&self, connections: usize) {
        let (count, mut excess) = (connections * self.scale, self.excess.lock().unwrap());
        self.free.add_permits(count.saturating_sub(*excess));
        *excess = excess.saturating_sub(count);
    }
}

/// Permission to use one connection.
pub struct Permit {
    permit: Option<OwnedSemaphorePermit>,
    pool: Arc<Pool>,
}

impl Drop for Permit {
    fn drop(&mut self) {
        let mut excess = self.pool.excess.lock().unwrap();
        if let Some(permit) = self.permit.take_if(|_| *excess > 0) {
            *excess -= 1;
            permit.forget();
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_429_lowers_the_limit_even_while_connections_are_in_use() {
        let (host, now) = (Host::new(8), Instant::now());
        let busy = futures::future::join_all((0..7).map(|_| host.requests.acquire())).await;
        host.throttle(now);
        host.throttle(now);
        drop(busy);
        assert_eq!(host.requests.free.available_permits(), 4);
        assert_eq!(host.streams.free.available_permits(), 4 * STREAMS_PER_CONNECTION);
    }

    #[tokio::test]
    async fn the_limit_comes_back_once_the_429s_stop() {
        let (host, start) = (Host::new(32), Instant::now());
        let at = |second| start + Duration::from_secs(second);
        let busy = futures::future::join_all((0..20).map(|_| host.requests.acquire())).await;
        for second in [0, 2, 4, 6, 8] {
            host.throttle(at(second));
        }
        let limits = [17, 18, 28, 1000, 2000].map(|second| {
            host.recover(at(second));
            host.downloads.free.available_permits()
        });
        assert_eq!(limits, [2, 4, 8, 32, 32]);
        drop(busy);
        assert_eq!(host.requests.free.available_permits(), 32);
    }
}
