//! Keeps a wrong password from being tried for each of hundreds of repositories, which gets accounts locked.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use net::{Response, StatusCode};

use super::keychain::Login;

/// More than one, since a registry may answer 401 for a single path. Accounts are often locked after five.
/// After that, the login is tried once after each pause, because the registry itself may have been at fault.
const MAX_REJECTIONS: u32 = 3;
const LONGEST_PAUSE: Duration = Duration::from_mins(8);
/// A server gets a new password from its credential helper every few hours, so the oldest are forgotten.
const MAX_LOGINS: usize = 256;

/// Whether one registry has accepted or rejected each login.
#[derive(Default)]
pub(super) struct Lockout(Mutex<VecDeque<(Login, Arc<Tries>)>>);

#[derive(Default)]
pub(super) struct Tries {
    /// Until the login is accepted, one request at a time carries it.
    turn: tokio::sync::Mutex<()>,
    history: Mutex<History>,
}

#[derive(Clone, Copy, Default)]
enum History {
    #[default]
    Untried,
    Rejected {
        count: u32,
        last: Instant,
    },
    Accepted,
}

impl Lockout {
    pub(super) fn tries(&self, login: &Login) -> Arc<Tries> {
        let mut known = self.0.lock().unwrap();
        if let Some((_, tries)) = known.iter().find(|(other, _)| other == login) {
            return tries.clone();
        }
        let tries = Arc::new(Tries::default());
        known.push_front((login.clone(), tries.clone()));
        known.truncate(MAX_LOGINS);
        tries
    }
}

impl Tries {
    pub(super) fn is_accepted(&self) -> bool {
        matches!(*self.history.lock().unwrap(), History::Accepted)
    }

    /// Sends a request that carries the login, or gives `None` if the login may not be tried now.
    pub(super) async fn send(
        &self,
        first_pause: Duration,
        request: impl Future<Output = Result<Response, net::Error>>,
    ) -> Result<Option<Response>, net::Error> {
        let turn = self.turn.lock().await;
        let history = *self.history.lock().unwrap();
        if let History::Accepted = history {
            drop(turn);
            return request.await.map(Some);
        }
        if !history.allows(Instant::now(), first_pause) {
            return Ok(None);
        }
        let response = request.await?;
        let is_rejected = response.status == StatusCode::UNAUTHORIZED;
        *self.history.lock().unwrap() = if is_rejected { history.rejected(Instant::now()) } else { History::Accepted };
        Ok(Some(response))
    }
}

impl History {
    fn allows(self, now: Instant, first_pause: Duration) -> bool {
        let Self::Rejected { count, last } = self else { return true };
        let pause = |doublings| first_pause.saturating_mul(2_u32.saturating_pow(doublings)).min(LONGEST_PAUSE);
        count.checked_sub(MAX_REJECTIONS).is_none_or(|doublings| now >= last + pause(doublings))
    }

    fn rejected(self, now: Instant) -> Self {
        let before = if let Self::Rejected { count, .. } = self { count } else { 0 };
        Self::Rejected { count: before.saturating_add(1), last: now }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_rejected_login_is_tried_ever_more_rarely_but_never_given_up() {
        let (start, mut history, mut tried) = (Instant::now(), History::default(), Vec::new());
        for second in 0..2000 {
            let now = start + Duration::from_secs(second);
            if history.allows(now, net::Pauses::default().login) {
                history = history.rejected(now);
                tried.push(second);
            }
        }
        assert_eq!(tried, [0, 1, 2, 32, 92, 212, 452, 932, 1412, 1892]);
    }
}
