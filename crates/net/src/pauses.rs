//! How long to wait before trying again. Tests inject shorter pauses, so that they need not sleep through them.

use std::time::Duration;

/// The first pause of each kind. Every further one is twice as long, up to a limit.
#[derive(Clone, Copy, Debug)]
pub struct Pauses {
    /// After a transient failure, unless the server names a time.
    pub retry: Duration,
    /// After a registry has rejected a login.
    pub login: Duration,
}

impl Default for Pauses {
    fn default() -> Self {
        Self { retry: Duration::from_millis(200), login: Duration::from_secs(30) }
    }
}

impl Pauses {
    /// The defaults, or what a test has put in the environment. A release build never reads these variables.
    pub fn injected<T: AsRef<str>>(variable: impl Fn(&str) -> Option<T>) -> Self {
        let read = |name| Some(Duration::from_millis(variable(name)?.as_ref().parse().ok()?));
        let defaults = Self::default();
        if !cfg!(debug_assertions) {
            return defaults;
        }
        Self {
            retry: read("TOFUMIRROR_TEST_RETRY_PAUSE_MS").unwrap_or(defaults.retry),
            login: read("TOFUMIRROR_TEST_LOGIN_PAUSE_MS").unwrap_or(defaults.login),
        }
    }
}
