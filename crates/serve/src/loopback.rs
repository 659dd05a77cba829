//! The server of `exec`, which only that run's command can use.

use std::io;
use std::net::{Ipv4Addr, SocketAddr};
use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::extract::{Request, State};
use axum::middleware::map_request_with_state;
use futures::future::{FutureExt, join};
use ring::rand::{SystemRandom, generate};
use tokio::sync::oneshot;
use tokio::task::JoinHandle;

use crate::client::Endpoint;
use crate::connections::Connections;
use crate::error::Error;
use crate::inits::{self, Backend};
use crate::login::Login;
use crate::routes::guarded;
use crate::served::Served;
use crate::tls::Tls;
use crate::tokens::Token;

const ANY_PORT: SocketAddr = SocketAddr::new(std::net::IpAddr::V4(Ipv4Addr::LOCALHOST), 0);
/// Go does not always retry on a connection that was closed while it was idle, so few should be.
const IDLE_TIME: Duration = Duration::from_mins(10);
/// A request that is blocked on the disk cannot be cancelled, and must not keep `exec` from ending.
const TIME_TO_STOP: Duration = Duration::from_secs(1);

pub struct Loopback {
    http: Connections,
    https: Connections,
    endpoint: Endpoint,
}

/// A [`Loopback`] that has been started.
pub struct Serving {
    stop: oneshot::Sender<()>,
    task: JoinHandle<()>,
}

impl Loopback {
    /// Makes a new token and a new certificate, whose key stays in memory.
    pub async fn bind() -> Result<Self, Error> {
        let random =
            generate::<[u8; 24]>(&SystemRandom::new()).map_err(|_| io::Error::other("cannot get random bytes"))?;
        let (tls, certificate) = Tls::self_signed(ANY_PORT.ip())?;
        let http = Connections::bind(ANY_PORT, None, IDLE_TIME).await?;
        let https = Connections::bind(ANY_PORT, Some(tls), IDLE_TIME).await?;
        let endpoint = Endpoint {
            http: http.address()?,
            https: https.address()?,
            certificate,
            token: hex::encode(random.expose()),
        };
        Ok(Self { http, https, endpoint })
    }

    pub fn endpoint(&self) -> Endpoint {
        self.endpoint.clone()
    }

    pub fn start(self, backend: Backend) -> Serving {
        let login = Arc::new(Login::Private(Token::new(0, &self.endpoint.token), self.endpoint.token));
        let router = Router::new().fallback_service(guarded(login)).layer(map_request_with_state(backend, identify));
        let (stop, stopped) = oneshot::channel();
        let stopped = stopped.map(drop).shared();
        let serve = |connections: Connections| {
            let open = connections.serve(router.clone(), stopped.clone(), || ());
            async { open.await.shutdown().await }
        };
        Serving { stop, task: tokio::spawn(join(serve(self.http), serve(self.https)).map(drop)) }
    }
}

impl Serving {
    /// Cancels the requests in progress, and waits up to a second until their connections no longer own the cache.
    pub async fn stop(self) {
        drop(self.stop);
        tokio::time::timeout(TIME_TO_STOP, self.task).await.ok();
    }
}

/// Finds the `init` that a request is from, and the catalog that answers it.
async fn identify(State(backend): State<Backend>, mut request: Request) -> Request {
    let uri = request.uri().clone();
    let in_path = uri.path_and_query().and_then(|it| it.as_str().strip_prefix(inits::PATH_PREFIX)?.split_once('/'));
    if let Some(rest) = in_path.and_then(|(_, rest)| format!("/{rest}").parse().ok()) {
        *request.uri_mut() = rest;
    }
    let in_header = || request.headers().get(inits::HEADER)?.to_str().ok();
    let running = in_path.map(|(number, _)| number).or_else(in_header).and_then(|number| backend.inits.get(number));
    // The route follows the token. The locked providers of an `init` are for that itself to answer.
    let is_for_module = request.uri().path().split('/').take(3).any(|route| ["modules", "git"].contains(&route));
    let is_known = is_for_module && running.as_ref().map_or(backend.has_known_modules, |it| it.has_known_modules);
    let catalog = if is_known { backend.consumer.recent() } else { backend.consumer.catalog() }.clone();
    let init_prefix =
        in_path.filter(|_| running.is_some()).map(|(number, _)| format!("{}{number}", inits::PATH_PREFIX));
    let (init, init_prefix) = (running.map(|it| it.init), init_prefix.unwrap_or_default());
    request.extensions_mut().insert(Arc::new(Served { catalog, is_for_exec: true, has_tls: false, init, init_prefix }));
    request
}
