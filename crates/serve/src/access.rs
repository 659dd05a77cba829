//! The entries of the access log. None has a token, a query or a user name.

use std::net::{IpAddr, SocketAddr};
use std::sync::Arc;
use std::time::{Duration, Instant, SystemTime};

use axum::body::HttpBody;
use axum::extract::{Request, State};
use axum::http::header::CONTENT_LENGTH;
use axum::middleware::Next;
use axum::response::Response;

use crate::login::{ENCODED_QUERY, TokenLine};

/// One request, at the moment when its response starts.
#[derive(Debug)]
#[non_exhaustive]
pub struct Access {
    pub time: SystemTime,
    pub client: Option<IpAddr>,
    pub method: String,
    pub path: String,
    pub status: u16,
    /// The length that the response states.
    pub size: Option<u64>,
    pub duration: Duration,
    /// The line of the token file that let the client in.
    pub token: Option<usize>,
}

pub(crate) type Log = Arc<dyn Fn(Access) + Send + Sync>;

pub(crate) async fn log(State(log): State<Log>, request: Request, next: Next) -> Response {
    let (time, started, method) = (SystemTime::now(), Instant::now(), request.method().to_string());
    let (client, path) = (request.extensions().get().map(SocketAddr::ip), without_secrets(request.uri().path()));
    let response = next.run(request).await;
    let stated = response.headers().get(CONTENT_LENGTH).and_then(|length| length.to_str().ok()?.parse().ok());
    let (status, size) = (response.status().as_u16(), stated.or_else(|| response.body().size_hint().exact()));
    let token = response.extensions().get().map(|TokenLine(line)| *line);
    log(Access { time, client, method, path, status, size, duration: started.elapsed(), token });
    response
}

/// git's `insteadOf` can move the login of a URL into its path.
fn without_secrets(path: &str) -> String {
    let path = path.split(ENCODED_QUERY).next().unwrap_or_default();
    path.split('/').filter_map(|segment| segment.rsplit('@').next()).collect::<Vec<_>>().join("/")
}
