//! A reverse proxy that makes a real registry behave like a hosted one, with logins, a request log and faults.

mod habits;
mod login;
mod route;

use std::collections::{HashMap, HashSet};
use std::net::SocketAddr;
use std::sync::atomic::AtomicUsize;
use std::sync::{Arc, Mutex, OnceLock};

use axum::body::{Body, HttpBody};
use axum::extract::Request;
use axum::response::Response;
use serde_json::Value;

pub use habits::Habits;
pub use login::{Account, Scheme};

use crate::server::{Server, Transport, drain, header, respond};
use crate::tls::CLIENT;
use crate::{Registry, Traffic};

/// A reverse proxy for a [`Registry`]. Without [`Habits`] or a login it only forwards requests.
pub struct Front {
    main: Server,
    /// A second host, to which blob requests are redirected.
    storage: Server,
    /// A token service without TLS, for [`Scheme::TokenOverPlainHttp`].
    plain: Server,
    state: Arc<State>,
    traffic: Traffic,
}

#[derive(Default)]
struct State {
    upstream: String,
    storage: OnceLock<SocketAddr>,
    plain: OnceLock<SocketAddr>,
    habits: Mutex<Habits>,
    login: Mutex<Option<login::Login>>,
    requests: AtomicUsize,
    /// The repositories and tags that were deleted by name, which `distribution` 2.8 cannot do.
    untagged: Mutex<HashSet<(String, String)>>,
    /// Descriptors by repository and subject.
    referrers: Mutex<HashMap<(String, String), Vec<Value>>>,
}

impl Front {
    pub fn start(registry: &Registry) -> Self {
        Self::with(registry, Habits::default())
    }

    pub fn with(registry: &Registry, habits: Habits) -> Self {
        let state = Arc::new(State { upstream: registry.url(), habits: Mutex::new(habits), ..State::default() });
        let traffic = Traffic::default();
        let storage = Server::http(Transport::Tls, &traffic, &state, habits::answer_storage);
        let plain = Server::http(Transport::Plain, &traffic, &state, answer);
        state.storage.set(storage.address).and(state.plain.set(plain.address)).unwrap();
        Self { main: Server::http(Transport::Tls, &traffic, &state, answer), storage, plain, state, traffic }
    }

    pub fn address(&self) -> SocketAddr {
        self.main.address
    }

    /// `localhost:PORT`. A logged request with any other `host` went to the blob storage or the plain token service.
    pub fn host(&self) -> String {
        format!("localhost:{}", self.address().port())
    }

    /// `host/path`, as `--to` and `--from` take it.
    pub fn store(&self, path: &str) -> String {
        format!("{}/{path}", self.host())
    }

    pub fn traffic(&self) -> &Traffic {
        &self.traffic
    }

    pub fn change(&self, edit: impl FnOnce(&mut Habits)) {
        edit(&mut self.state.habits.lock().unwrap());
    }

    /// From now on, accepts only these accounts. Earlier tokens become invalid.
    pub fn require_login(&self, scheme: Scheme, accounts: impl IntoIterator<Item = Account>) {
        *self.state.login.lock().unwrap() = Some(login::Login::new(scheme, accounts.into_iter().collect()));
    }

    /// Invalidates every token without telling the client. To do so during a run, see [`Habits::token_uses`].
    pub fn expire_tokens(&self) {
        self.state.login.lock().unwrap().as_mut().expect("a login is required").expire_tokens();
    }

    /// Closes the ports and every open connection.
    pub fn stop(&self) {
        for server in [&self.main, &self.storage, &self.plain] {
            server.stop();
        }
    }
}

async fn answer(state: Arc<State>, request: Request) -> Response {
    let habits = state.habits.lock().unwrap().clone();
    let route = route::Route::parse(request.uri().path());
    if let Some(reply) = habits.refuse_before_login(&state, &request) {
        return drain(request, reply).await;
    }
    if request.uri().path() == "/token" {
        return login::answer_token_request(&state, request).await;
    }
    let challenge =
        state.login.lock().unwrap().as_mut().and_then(|login| login.check(&state, &habits, &route, &request));
    match challenge {
        Some(reply) => drain(request, reply).await,
        None => habits.answer(&state, &route, request).await,
    }
}

impl State {
    /// Passes a request to the real registry. `Host` is forwarded too, so its `Location` headers lead back here.
    async fn forward(&self, request: Request) -> Response {
        let (mut parts, body) = request.into_parts();
        for name in ["authorization", "connection", "expect", "transfer-encoding"] {
            parts.headers.remove(name);
        }
        let is_empty = body.is_end_stream() || header(&parts.headers, "content-length") == Some("0");
        let url = format!("{}{}", self.upstream, parts.uri);
        let mut request = CLIENT.request(parts.method, url).headers(parts.headers).header("x-forwarded-proto", "https");
        if !is_empty {
            request = request.body(reqwest::Body::wrap_stream(body.into_data_stream()));
        }
        let Ok(upstream) = request.send().await else { return respond(502, &[], ()) };
        let mut response = hyper::Response::from(upstream).map(Body::new);
        response.headers_mut().remove("transfer-encoding");
        response
    }
}
