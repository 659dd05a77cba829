//! Tells a load balancer or a monitor whether clients can be served now. It needs no login, so it gives no detail.

use std::sync::Arc;
use std::time::{Duration, Instant};

use axum::extract::State;
use axum::http::StatusCode;
use tokio::sync::Mutex;

use crate::login::Login;
use crate::served::Served;

const TIME_LIMIT: Duration = Duration::from_secs(5);

pub(crate) struct Health {
    served: Arc<Served>,
    login: Arc<Login>,
    /// When the last check ended, and what it found wrong.
    last: Mutex<(Instant, Option<String>)>,
}

impl Health {
    pub(crate) fn new(served: Arc<Served>, login: Arc<Login>) -> Arc<Self> {
        Arc::new(Self { served, login, last: Mutex::new((Instant::now(), None)) })
    }

    async fn fault(&self) -> Option<String> {
        if let Login::Tokens(file) = &*self.login
            && let Err(error) = file.read()
        {
            return Some(error.to_string());
        }
        match tokio::time::timeout(TIME_LIMIT, self.served.catalog.check_health()).await {
            Ok(outcome) => outcome.err().map(|error| error.to_string()),
            Err(_) => Some(format!("the store could not be read in {} s", TIME_LIMIT.as_secs())),
        }
    }
}

/// Requests that arrive during a check share its result, so that they cannot flood the registry.
pub(crate) async fn respond(State(health): State<Arc<Health>>) -> (StatusCode, &'static str) {
    let arrived = Instant::now();
    let mut last = health.last.lock().await;
    if last.0 < arrived {
        let fault = health.fault().await;
        if let Some(fault) = fault.as_ref().filter(|_| fault != last.1) {
            tracing::warn!("the health check fails: {fault}");
        }
        *last = (Instant::now(), fault);
    }
    match last.1 {
        None => (StatusCode::OK, "ok\n"),
        Some(_) => (StatusCode::SERVICE_UNAVAILABLE, "unavailable; see the server's log\n"),
    }
}
