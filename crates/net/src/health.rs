//! Notices that a host has stopped answering, so that remaining requests fail at once instead of timing out.

use std::sync::Mutex;
use std::time::{Duration, Instant};

use crate::Cause;

/// How long requests to a host that is down fail without being sent.
const FAIL_FAST_PERIOD: Duration = Duration::from_secs(10);

#[derive(Default)]
pub(crate) struct Health(Mutex<State>);

#[derive(Default)]
struct State {
    responses: u64,
    /// Operations that ran out of retries since the last response.
    failures: usize,
    down: Option<(Instant, Cause)>,
}

impl Health {
    pub(crate) fn responses(&self) -> u64 {
        self.0.lock().unwrap().responses
    }

    pub(crate) fn record_response(&self) {
        let mut state = self.0.lock().unwrap();
        *state = State { responses: state.responses + 1, failures: 0, down: None };
    }

    /// Requests to a failing host are not retried until it responds again.
    pub(crate) fn is_failing(&self) -> bool {
        self.0.lock().unwrap().failures > 0
    }

    pub(crate) fn record_failure(&self, cause: &Cause) {
        // A 5xx or a broken connection may affect only one URL, so more are needed to mark the host as down.
        let limit = if matches!(cause, Cause::Status { .. } | Cause::Broken(_)) { 32 } else { 3 };
        let mut state = self.0.lock().unwrap();
        state.failures += 1;
        if state.failures >= limit {
            state.down = Some((Instant::now(), cause.clone()));
        }
    }

    pub(crate) fn down_because(&self) -> Option<Cause> {
        self.0
            .lock()
            .unwrap()
            .down
            .clone()
            .filter(|(since, _)| since.elapsed() < FAIL_FAST_PERIOD)
            .map(|(_, cause)| cause)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_response_marks_a_host_as_up_again() {
        let health = Health::default();
        (0..3).for_each(|_| health.record_failure(&Cause::Silent));
        assert!(health.down_because().is_some());
        health.record_response();
        assert!(health.down_because().is_none() && !health.is_failing());
    }
}
