//! The listener, TLS, the routes and shutdown.

use std::net::SocketAddr;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::routing::get;
use axum_server::accept::NoDelayAcceptor;
use axum_server::tls_rustls::{RustlsAcceptor, RustlsConfig};
use mirror::Catalog;

use crate::error::Error;
use crate::failure::READ_ONLY;
use crate::served::Served;
use crate::spool::Spool;
use crate::{distribution, modules, providers};

/// How long downloads may continue after a signal to stop.
const GRACE_PERIOD: Duration = Duration::from_secs(10);
/// What hyper may queue for each connection. Its default of 400 KiB would add up over hundreds of them.
const WRITE_BUFFER: usize = 32 << 10;

pub struct Server {
    listener: std::net::TcpListener,
    address: SocketAddr,
    tls: Option<RustlsConfig>,
    served: Served,
}

impl Server {
    /// `tls` is a certificate chain and its key, as PEM files.
    pub async fn bind(catalog: Catalog, address: SocketAddr, tls: Option<(&Path, &Path)>) -> Result<Self, Error> {
        let tls = match tls {
            Some((certificate, key)) => Some(tls_config(certificate, key).await.map_err(Error::Tls)?),
            None => None,
        };
        let listener =
            tokio::net::TcpListener::bind(address).await.map_err(|cause| Error::Listen { address, cause })?;
        let spool = catalog.is_registry().then(Spool::new).transpose().map_err(Error::Spool)?;
        Ok(Self {
            address: listener.local_addr()?,
            listener: listener.into_std()?,
            tls,
            served: Served { catalog, spool },
        })
    }

    pub fn url(&self) -> String {
        format!("{}://{}", if self.tls.is_some() { "https" } else { "http" }, self.address)
    }

    /// What the operator should know about this configuration.
    pub fn warnings(&self) -> Vec<&'static str> {
        let no_tls = "tofu and Terraform need HTTPS; pass `--tls-cert` and `--tls-key`, or put a TLS proxy in front";
        let no_login =
            "there is no login, so anyone who can reach this port can read what the registry's credential can";
        let is_exposed = !self.address.ip().is_loopback() && self.served.catalog.is_registry();
        self.tls.is_none().then_some(no_tls).into_iter().chain(is_exposed.then_some(no_login)).collect()
    }

    /// Serves until `stop` completes. `stop` is polled before `on_ready` is called, so that it misses no signal.
    pub async fn run(self, stop: impl Future<Output = ()>, on_ready: impl FnOnce()) -> Result<(), Error> {
        let handle = axum_server::Handle::new();
        let mut server = axum_server::from_tcp(self.listener)?.handle(handle.clone()).http1_only();
        server.http_builder().http1().max_buf_size(WRITE_BUFFER);
        let service = router(self.served).into_make_service();
        let serving = async {
            on_ready();
            match self.tls {
                Some(tls) => server.acceptor(RustlsAcceptor::new(tls).acceptor(NoDelayAcceptor)).serve(service).await,
                None => server.acceptor(NoDelayAcceptor).serve(service).await,
            }
        };
        let stopping = async {
            stop.await;
            handle.graceful_shutdown(Some(GRACE_PERIOD));
            std::future::pending().await
        };
        tokio::select! {
            biased;
            never = stopping => never,
            served = serving => Ok(served?),
        }
    }
}

async fn tls_config(certificate: &Path, key: &Path) -> std::io::Result<RustlsConfig> {
    net::install_crypto();
    let mut config =
        (*RustlsConfig::from_pem(fs_err::read(certificate)?, fs_err::read(key)?).await?.get_inner()).clone();
    // The server would otherwise offer HTTP/2, whose flow control buffers far more for each download.
    config.alpn_protocols = vec![b"http/1.1".to_vec()];
    Ok(RustlsConfig::from_config(Arc::new(config)))
}

fn router(served: Served) -> Router {
    Router::new()
        .route("/v2/", get(distribution::base))
        .route("/v2/{*path}", get(distribution::pull))
        .route("/providers/{hostname}/{namespace}/{type}/{file}", get(providers::file))
        .route("/modules/{hostname}/{namespace}/{name}/{system}/versions", get(modules::versions))
        .route("/modules/{hostname}/{namespace}/{name}/{system}/{version}/{file}", get(modules::file))
        .method_not_allowed_fallback(async || READ_ONLY)
        .with_state(Arc::new(served))
}
