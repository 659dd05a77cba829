//! The server's configuration and its routes.

use std::net::SocketAddr;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::routing::get;
use mirror::Catalog;

use crate::connections::Connections;
use crate::error::Error;
use crate::failure::READ_ONLY;
use crate::served::Served;
use crate::spool::Spool;
use crate::tls::Tls;
use crate::{distribution, modules, providers};

pub struct Server {
    connections: Connections,
    address: SocketAddr,
    served: Served,
}

impl Server {
    /// `tls` is a certificate chain and its key, as PEM files. A client that is silent for `timeout` is disconnected.
    pub async fn bind(
        catalog: Catalog,
        address: SocketAddr,
        tls: Option<(&Path, &Path)>,
        timeout: Duration,
    ) -> Result<Self, Error> {
        let tls = tls.map(|(certificate, key)| Tls::load(certificate, key)).transpose().map_err(Error::Tls)?;
        let listener =
            tokio::net::TcpListener::bind(address).await.map_err(|cause| Error::Listen { address, cause })?;
        let spool = catalog.is_registry().then(Spool::new).transpose().map_err(Error::Spool)?;
        let address = listener.local_addr()?;
        Ok(Self { connections: Connections { listener, tls, timeout }, address, served: Served { catalog, spool } })
    }

    pub fn url(&self) -> String {
        format!("{}://{}", if self.connections.tls.is_some() { "https" } else { "http" }, self.address)
    }

    /// What the operator should know about this configuration.
    pub fn warnings(&self) -> Vec<&'static str> {
        let no_tls = "tofu and Terraform need HTTPS; pass `--tls-cert` and `--tls-key`, or put a TLS proxy in front";
        let no_login =
            "there is no login, so anyone who can reach this port can read what the registry's credential can";
        let is_exposed = !self.address.ip().is_loopback() && self.served.catalog.is_registry();
        self.connections.tls.is_none().then_some(no_tls).into_iter().chain(is_exposed.then_some(no_login)).collect()
    }

    /// Serves until `stop` completes. `stop` is polled before `on_ready` is called, so that it misses no signal.
    pub async fn run(self, stop: impl Future<Output = ()>, on_ready: impl FnOnce()) {
        self.connections.serve(router(self.served), stop, on_ready).await;
    }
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
