//! The retry policy for all requests.

use std::time::{Duration, Instant};

use backon::{BackoffBuilder, ExponentialBackoff, ExponentialBuilder};
use reqwest::{Method, StatusCode};
use url::Url;

use crate::{Cause, Client, Error, Settings};

/// A longer `Retry-After` means that a quota is used up, which is reported instead of waited for.
const MAX_RETRY_AFTER: Duration = Duration::from_mins(2);
/// Lower than the retry limit, because each stall takes the full timeout.
const MAX_STALLS: usize = 3;

/// An error that may have a network failure behind it.
pub trait Retryable: From<Error> {
    fn network(&self) -> Option<&Error>;
}

impl Retryable for Error {
    fn network(&self) -> Option<&Error> {
        Some(self)
    }
}

/// The attempts that are left to one operation.
pub(crate) struct Attempts {
    delays: ExponentialBackoff,
    retries: usize,
    failures: usize,
    throttles: usize,
    stalls: usize,
}

impl Attempts {
    pub(crate) fn new(settings: &Settings) -> Self {
        let delays = ExponentialBuilder::new()
            .with_min_delay(settings.pauses.retry)
            .with_max_delay(Duration::from_secs(15))
            .without_max_times()
            .with_jitter();
        Self { delays: delays.build(), retries: settings.retries, failures: 0, throttles: 0, stalls: 0 }
    }

    /// Waits for the next attempt, or returns the error as final.
    pub(crate) async fn after(&mut self, error: &Error) -> Result<(), Error> {
        let delay = self.delay(error).ok_or_else(|| self.give_up(error))?;
        tracing::warn!("{error}; trying again in {:.1} s", delay.as_secs_f32());
        tokio::time::sleep(delay).await;
        Ok(())
    }

    fn delay(&mut self, error: &Error) -> Option<Duration> {
        match error.cause {
            Cause::Status { status: StatusCode::TOO_MANY_REQUESTS, .. } => self.throttles += 1,
            Cause::Stalled(_) | Cause::Silent => (self.stalls, self.failures) = (self.stalls + 1, self.failures + 1),
            _ => self.failures += 1,
        }
        // A 429 comes from a server that works, so it is retried more often.
        if self.failures > self.retries || self.throttles > 2 * self.retries || self.stalls >= MAX_STALLS {
            return None;
        }
        match error.cause {
            Cause::Status { retry_after: Some(asked), .. } => (asked <= MAX_RETRY_AFTER).then_some(asked),
            _ => self.delays.next(),
        }
    }

    fn give_up(&self, error: &Error) -> Error {
        let mut error = error.clone();
        error.attempts = (self.failures + self.throttles).max(1);
        error
    }
}

impl Client {
    /// [`Client::retry_as`] for an operation that reads.
    pub async fn retry<T, E, F>(&self, url: &Url, operation: impl FnMut() -> F) -> Result<T, E>
    where
        E: Retryable,
        F: Future<Output = Result<T, E>>,
    {
        self.retry_as(&Method::GET, url, operation).await
    }

    /// Runs `operation`, which sends `method` to the host of `url`, until it succeeds or fails permanently.
    ///
    /// Once a host has stopped answering, later operations fail fast instead of each retrying.
    pub async fn retry_as<T, E, F>(&self, method: &Method, url: &Url, mut operation: impl FnMut() -> F) -> Result<T, E>
    where
        E: Retryable,
        F: Future<Output = Result<T, E>>,
    {
        let host = self.host(url);
        host.recover(Instant::now());
        let health = host.health(method);
        let mut attempts = Attempts::new(self.settings());
        loop {
            if let Some(cause) = health.down_because() {
                return Err(attempts.give_up(&Error::new(url, cause)).into());
            }
            let responses = health.responses();
            let error = match operation().await {
                Ok(value) => return Ok(value),
                Err(error) => match error.network().filter(|error| error.is_transient() && error.attempts == 0) {
                    Some(transient) => transient.clone(),
                    None => return Err(error),
                },
            };
            let throttled = error.status() == Some(StatusCode::TOO_MANY_REQUESTS);
            if throttled {
                host.throttle(Instant::now());
            }
            let next = if health.is_failing() && !throttled {
                Err(attempts.give_up(&error))
            } else {
                attempts.after(&error).await
            };
            if let Err(error) = next {
                if health.responses() == responses {
                    health.record_failure(&error.cause);
                }
                return Err(error.into());
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Pauses;

    fn delays(cause: Cause) -> Vec<Duration> {
        let settings = Settings {
            timeout: Duration::ZERO,
            retries: 5,
            pauses: Pauses::default(),
            connections: 1,
            roots: Vec::new(),
        };
        let error = Error::new(&"https://localhost/".parse().unwrap(), cause);
        let mut attempts = Attempts::new(&settings);
        std::iter::from_fn(|| attempts.delay(&error)).collect()
    }

    fn throttled(seconds: u64) -> Cause {
        Cause::Status { status: StatusCode::TOO_MANY_REQUESTS, retry_after: Some(Duration::from_secs(seconds)) }
    }

    #[test]
    fn each_kind_of_failure_has_its_own_retry_limit() {
        assert_eq!(delays(Cause::Broken("reset".into())).len(), 5);
        assert_eq!(delays(Cause::Stalled(Duration::from_secs(1))).len(), 2);
        assert_eq!(delays(Cause::Silent).len(), 2);
        assert_eq!(delays(throttled(7)), [Duration::from_secs(7); 10]);
        assert_eq!(delays(throttled(21_600)), []);
    }
}
