//! A server's request log, and the hook that picks a fault for each request.

use std::sync::{Arc, Mutex};

use crate::Fault;
use crate::runtime::eventually;

type Hook = Box<dyn FnMut(usize, &str, &str) -> Option<Fault> + Send>;

/// A request as it arrived.
#[derive(Clone, Debug)]
pub struct Request {
    pub method: String,
    /// Without the query.
    pub path: String,
    pub query: String,
    /// The `Host` header, which tells a redirect's target from its source.
    pub host: String,
    pub range: Option<String>,
    pub has_authorization: bool,
    /// `None` while there is no reply, and permanently if the connection was dropped.
    pub status: Option<u16>,
}

impl Request {
    /// Whether this would change a registry. Asking for a token does not.
    pub fn is_write(&self) -> bool {
        self.path.starts_with("/v2/") && !matches!(self.method.as_str(), "GET" | "HEAD")
    }

    /// Whether this fetches a zip's bytes from the origin, as opposed to being redirected to them.
    pub fn is_zip_download(&self) -> bool {
        self.method == "GET" && self.path.starts_with("/storage/") && self.path.rsplit('.').next() == Some("zip")
    }
}

/// The requests that an origin or a front has received since the last [`Traffic::reset`] or [`Traffic::inject`].
#[derive(Clone, Default)]
pub struct Traffic(Arc<Mutex<State>>);

#[derive(Default)]
struct State {
    log: Vec<Request>,
    /// How many requests were forgotten, so that a late reply is not credited to a newer request.
    forgotten: usize,
    hook: Option<Hook>,
    faults_injected: usize,
    connections: usize,
    peak_connections: usize,
}

impl Traffic {
    pub fn requests(&self) -> Vec<Request> {
        self.0.lock().unwrap().log.clone()
    }

    pub fn count(&self, matches: impl Fn(&Request) -> bool) -> usize {
        self.requests().iter().filter(|request| matches(request)).count()
    }

    /// The most connections that were open at once.
    pub fn peak_connections(&self) -> usize {
        self.0.lock().unwrap().peak_connections
    }

    /// Forgets the log and removes the fault hook.
    pub fn reset(&self) {
        let mut state = self.0.lock().unwrap();
        state.forgotten += std::mem::take(&mut state.log).len();
        state.peak_connections = state.connections;
        state.hook = None;
        state.faults_injected = 0;
    }

    /// Resets, then asks `hook` about every request: its number from 0, its method and its path.
    pub fn inject(&self, hook: impl FnMut(usize, &str, &str) -> Option<Fault> + Send + 'static) {
        self.reset();
        self.0.lock().unwrap().hook = Some(Box::new(hook));
    }

    /// Resets, then injects a fault into the first request with this method whose path contains `fragment`.
    pub fn inject_once(&self, method: &str, fragment: &str, fault: Fault) {
        let (wanted, fragment, mut fault) = (method.to_owned(), fragment.to_owned(), Some(fault));
        self.inject(move |_, method, path| fault.take_if(|_| method == wanted && path.contains(&fragment)));
    }

    /// Asserts that the hook gave some request a fault. Without this, a test that expects recovery passes untested.
    #[track_caller]
    pub fn assert_fault_fired(&self) {
        let injected = self.0.lock().unwrap().faults_injected;
        assert!(injected > 0, "no request was given the fault: {:#?}", self.requests());
    }

    /// Blocks until a matching request has arrived, so that a test can act in mid-run without sleeping.
    #[track_caller]
    pub fn wait_for(&self, matches: impl Fn(&Request) -> bool) -> Request {
        eventually(2, || self.requests().into_iter().find(&matches))
            .unwrap_or_else(|| panic!("no matching request arrived: {:#?}", self.requests()))
    }

    /// Logs a request, and returns the ticket for recording its reply, and the fault to inject, if any.
    pub(crate) fn arrive(&self, request: Request) -> (usize, Option<Fault>) {
        let mut state = self.0.lock().unwrap();
        let number = state.log.len();
        let fault = state.hook.as_mut().and_then(|hook| hook(number, &request.method, &request.path));
        state.faults_injected += usize::from(fault.is_some());
        state.log.push(request);
        (state.forgotten + number, fault)
    }

    pub(crate) fn answer(&self, ticket: usize, status: u16) {
        let mut state = self.0.lock().unwrap();
        if let Some(number) = ticket.checked_sub(state.forgotten) {
            state.log[number].status = Some(status);
        }
    }

    pub(crate) fn connect(&self) {
        let mut state = self.0.lock().unwrap();
        state.connections += 1;
        state.peak_connections = state.peak_connections.max(state.connections);
    }

    pub(crate) fn disconnect(&self) {
        self.0.lock().unwrap().connections -= 1;
    }
}
