//! What is known about one host: how many connections it gets, and whether it still answers.

use std::collections::HashMap;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use reqwest::Method;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use crate::health::Health;

/// Each kind of request has its own connection limit, because an upload may wait for a download, and both for a token.
pub(crate) struct Host {
    pub(crate) requests: Arc<Pool>,
    pub(crate) downloads: Arc<Pool>,
    pub(crate) uploads: Arc<Pool>,
    health: Mutex<HashMap<Method, Arc<Health>>>,
    throttled: Mutex<Option<Instant>>,
}

impl Host {
    pub(crate) fn new(connections: usize) -> Self {
        let pool = || {
            let free = Arc::new(Semaphore::new(connections));
            Arc::new(Pool { free, size: connections.into(), excess: 0.into() })
        };
        Self {
            requests: pool(),
            downloads: pool(),
            uploads: pool(),
            health: Mutex::default(),
            throttled: Mutex::default(),
        }
    }

    /// By method, since a registry whose storage is full or in maintenance still answers reads.
    pub(crate) fn health(&self, method: &Method) -> Arc<Health> {
        self.health.lock().unwrap().entry(method.clone()).or_default().clone()
    }

    /// Halves the connections after a 429. A burst of them counts once.
    pub(crate) fn throttle(&self) {
        let mut throttled = self.throttled.lock().unwrap();
        if throttled.is_none_or(|last| last.elapsed() > Duration::from_secs(1)) {
            *throttled = Some(Instant::now());
            for pool in [&self.requests, &self.downloads, &self.uploads] {
                pool.halve();
            }
        }
    }
}

pub(crate) struct Pool {
    free: Arc<Semaphore>,
    size: AtomicUsize,
    /// How many permits in use are discarded when released, because the limit was lowered.
    excess: AtomicUsize,
}

impl Pool {
    pub(crate) async fn acquire(self: &Arc<Self>) -> Permit {
        let permit = self.free.clone().acquire_owned().await.expect("the semaphore is never closed");
        Permit { permit: Some(permit), pool: self.clone() }
    }

    fn halve(&self) {
        let size = self.size.load(Ordering::Relaxed);
        let cut = (size / 2).min(size.saturating_sub(2));
        self.size.store(size - cut, Ordering::Relaxed);
        self.excess.fetch_add(cut - self.free.forget_permits(cut), Ordering::Relaxed);
    }
}

/// Permission to use one connection.
pub struct Permit {
    permit: Option<OwnedSemaphorePermit>,
    pool: Arc<Pool>,
}

impl Drop for Permit {
    fn drop(&mut self) {
        if self.pool.excess.fetch_update(Ordering::Relaxed, Ordering::Relaxed, |excess| excess.checked_sub(1)).is_ok()
            && let Some(permit) = self.permit.take()
        {
            permit.forget();
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_429_lowers_the_limit_even_while_connections_are_in_use() {
        let host = Host::new(8);
        let busy = futures::future::join_all((0..7).map(|_| host.requests.acquire())).await;
        host.throttle();
        host.throttle();
        drop(busy);
        assert_eq!(host.requests.free.available_permits(), 4);
    }
}
