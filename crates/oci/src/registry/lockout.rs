//! Keeps a wrong password from being tried for each of hundreds of repositories, which gets accounts locked.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};

use net::{Response, StatusCode};
use tokio::sync::Semaphore;

use super::Login;

/// More than one, since a registry may answer 401 for a single path. Accounts are often locked after five.
const MAX_REJECTIONS: usize = 3;

/// Whether one registry has accepted or rejected each login.
#[derive(Default)]
pub(super) struct Lockout(Mutex<Vec<(Login, Arc<Tries>)>>);

pub(super) struct Tries {
    /// Closed once the login is accepted, or has been rejected too often.
    left: Semaphore,
    rejections: AtomicUsize,
    accepted: AtomicBool,
}

impl Lockout {
    pub(super) fn tries(&self, login: &Login) -> Arc<Tries> {
        let mut known = self.0.lock().unwrap();
        if let Some((_, tries)) = known.iter().find(|(other, _)| other == login) {
            return tries.clone();
        }
        let tries =
            Arc::new(Tries { left: Semaphore::new(MAX_REJECTIONS), rejections: 0.into(), accepted: false.into() });
        known.push((login.clone(), tries.clone()));
        tries
    }
}

impl Tries {
    pub(super) fn is_accepted(&self) -> bool {
        self.accepted.load(Ordering::Acquire)
    }

    /// Sends a request that carries the login, or gives `None` if the login has only ever been rejected.
    pub(super) async fn send(
        &self,
        request: impl Future<Output = Result<Response, net::Error>>,
    ) -> Result<Option<Response>, net::Error> {
        let Ok(permit) = self.left.acquire().await else {
            return if self.is_accepted() { request.await.map(Some) } else { Ok(None) };
        };
        let response = request.await?;
        if response.status == StatusCode::UNAUTHORIZED {
            permit.forget();
            if self.rejections.fetch_add(1, Ordering::Relaxed) + 1 == MAX_REJECTIONS {
                self.left.close();
            }
        } else {
            self.accepted.store(true, Ordering::Release);
            self.left.close();
        }
        Ok(Some(response))
    }
}
