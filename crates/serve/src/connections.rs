//! Accepts connections, as many as the process has file descriptors for, and closes those that are idle.

use std::io;
use std::net::SocketAddr;
use std::pin::pin;
use std::time::Duration;

use axum::Router;
use axum::extract::Request;
use hyper::server::conn::http1;
use hyper::service::{Service, service_fn};
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::watch;
use tokio::task::JoinSet;
use tokio::time::{Instant, sleep, sleep_until, timeout};
use tokio_rustls::TlsAcceptor;

use crate::error::Error;
use crate::stall::WriteTimeout;
use crate::tls::Tls;

/// What hyper may queue for each connection. Its default of 400 KiB would add up over hundreds of them.
const WRITE_BUFFER: usize = 32 << 10;
/// Even when the server is full, a new client has this long to send its first request.
const TIME_TO_ASK: Duration = Duration::from_secs(2);
const PAUSE_AFTER_ERROR: Duration = Duration::from_millis(100);

/// This bounds the memory, where the system allows more descriptors.
const MAX_CONNECTIONS: u64 = 8192;
/// A download needs a socket, and up to two handles of a file.
const DESCRIPTORS_EACH: u64 = 3;
/// For the connections to a registry, and all else.
const RESERVED_DESCRIPTORS: u64 = 128;

pub(crate) struct Connections {
    listener: TcpListener,
    tls: Option<Tls>,
    /// How long a client may go without sending a request or reading a response.
    timeout: Duration,
}

/// Asks the connections that are open to close, as soon as they have no request in progress.
#[derive(Clone, Copy, PartialEq)]
enum Close {
    ToMakeRoom,
    ToStop,
}

impl Connections {
    pub(crate) async fn bind(address: SocketAddr, tls: Option<Tls>, timeout: Duration) -> Result<Self, Error> {
        let listener = TcpListener::bind(address).await.map_err(|cause| Error::Listen { address, cause })?;
        Ok(Self { listener, tls, timeout })
    }

    pub(crate) fn address(&self) -> io::Result<SocketAddr> {
        self.listener.local_addr()
    }

    pub(crate) fn has_tls(&self) -> bool {
        self.tls.is_some()
    }

    /// Returns the connections that are still open after `stop`. Each closes when its request has been answered.
    pub(crate) async fn serve(
        mut self,
        router: Router,
        stop: impl Future<Output = ()>,
        on_ready: impl FnOnce(),
    ) -> JoinSet<()> {
        let (limit, close, mut open) = (limit(), watch::Sender::new(Close::ToMakeRoom), JoinSet::new());
        let accepting = async {
            on_ready();
            loop {
                while open.try_join_next().is_some() {}
                if open.len() >= limit {
                    close.send_replace(Close::ToMakeRoom);
                    open.join_next().await;
                }
                match self.listener.accept().await {
                    Ok((stream, address)) => {
                        let client = Client {
                            address,
                            router: router.clone(),
                            timeout: self.timeout,
                            close: close.subscribe(),
                            since: Instant::now(),
                        };
                        open.spawn(client.serve(stream, self.tls.as_mut().map(Tls::current)));
                    }
                    Err(error) => {
                        tracing::warn!("cannot accept a connection: {error}");
                        close.send_replace(Close::ToMakeRoom);
                        sleep(PAUSE_AFTER_ERROR).await;
                    }
                }
            }
        };
        tokio::select! {
            biased;
            () = stop => {}
            () = accepting => {}
        }
        drop(self.listener);
        close.send_replace(Close::ToStop);
        open
    }
}

struct Client {
    address: SocketAddr,
    router: Router,
    timeout: Duration,
    close: watch::Receiver<Close>,
    since: Instant,
}

impl Client {
    async fn serve(self, stream: TcpStream, tls: Option<TlsAcceptor>) {
        stream.set_nodelay(true).ok();
        let stream = WriteTimeout::new(stream, self.timeout);
        let Some(tls) = tls else { return self.serve_http(stream).await };
        let handshake = timeout(self.timeout, tls.accept(stream));
        let stream = tokio::select! {
            stream = handshake => stream,
            () = self.must_close() => return,
        };
        if let Ok(Ok(stream)) = stream {
            self.serve_http(stream).await;
        }
    }

    /// An error concerns only this client, so it is not logged.
    async fn serve_http(self, stream: impl AsyncRead + AsyncWrite + Unpin) {
        let mut builder = http1::Builder::new();
        // hyper applies this timeout between requests too.
        builder.timer(TokioTimer::new()).header_read_timeout(self.timeout).max_buf_size(WRITE_BUFFER);
        let router = TowerToHyperService::new(self.router.clone());
        let service = service_fn(|mut request: Request<_>| {
            request.extensions_mut().insert(self.address);
            router.call(request)
        });
        let mut connection = pin!(builder.serve_connection(TokioIo::new(stream), service));
        tokio::select! {
            _ = &mut connection => return,
            () = self.must_close() => connection.as_mut().graceful_shutdown(),
        }
        connection.await.ok();
    }

    async fn must_close(&self) {
        // A copy, so that the change stays unseen if this future is dropped when the handshake ends.
        let mut close = self.close.clone();
        close.changed().await.ok();
        tokio::select! {
            _ = close.wait_for(|close| *close == Close::ToStop) => {}
            () = sleep_until(self.since + TIME_TO_ASK) => {}
        }
    }
}

/// Raises the process's limit on file descriptors, and returns how many connections that allows.
fn limit() -> usize {
    let wanted = RESERVED_DESCRIPTORS + MAX_CONNECTIONS * DESCRIPTORS_EACH;
    #[cfg(unix)]
    let wanted = {
        use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
        let Rlimit { current, maximum } = getrlimit(Resource::Nofile);
        let raised = wanted.min(maximum.unwrap_or(u64::MAX)).max(current.unwrap_or(u64::MAX));
        setrlimit(Resource::Nofile, Rlimit { current: Some(raised), maximum }).ok();
        wanted.min(getrlimit(Resource::Nofile).current.unwrap_or(u64::MAX))
    };
    usize::try_from(wanted.saturating_sub(RESERVED_DESCRIPTORS) / DESCRIPTORS_EACH).unwrap_or(usize::MAX).max(8)
}
