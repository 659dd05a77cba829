//! The server of `serve`, and its configuration.

use std::net::SocketAddr;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use axum::middleware::from_fn_with_state;
use mirror::Catalog;

use crate::access::{self, Access};
use crate::connections::Connections;
use crate::error::Error;
use crate::login::Login;
use crate::routes::router;
use crate::served::Served;

use crate::tls::Tls;
use crate::tokens::{Token, TokenFile};

/// How long downloads may continue after a signal to stop.
const GRACE_PERIOD: Duration = Duration::from_secs(10);

pub struct Server {
    connections: Connections,
    address: SocketAddr,
    served: Served,
    login: Arc<Login>,
    log: access::Log,
}

#[derive(Clone, Copy, Debug)]
pub enum Risk {
    NoTls,
    /// A token has fewer than 16 characters.
    ShortToken,
}

/// Who may read from the server.
pub enum Audience<'a> {
    /// The holders of the tokens in `file`, and of the download URLs that they were given.
    Holders {
        file: &'a Path,
        url_lifetime: Duration,
    },
    /// Anyone who can connect, unless that would lend a registry's login to other machines.
    Unstated,
    Anyone,
}

impl Server {
    /// `tls` is a certificate chain and its key, as PEM files. A client that is silent for `timeout` is disconnected.
    pub async fn bind(
        catalog: Catalog,
        address: SocketAddr,
        tls: Option<(&Path, &Path)>,
        audience: Audience<'_>,
        timeout: Duration,
    ) -> Result<Self, Error> {
        let tls = tls.map(|(certificate, key)| Tls::load(certificate, key)).transpose().map_err(Error::Tls)?;
        let login = match audience {
            Audience::Holders { file, url_lifetime } => {
                let file = TokenFile::new(file, url_lifetime);
                file.read().map_err(Error::Tokens)?;
                Login::Tokens(file)
            }
            Audience::Unstated if !address.ip().to_canonical().is_loopback() && !catalog.make_anonymous().await => {
                return Err(Error::LendsLogin(address));
            }
            Audience::Unstated | Audience::Anyone => Login::None,
        };
        let connections = Connections::bind(address, tls, timeout).await?;
        // Without a cache, downloads go through such files.
        catalog.is_registry().then(oci::temporary_file).transpose().map_err(Error::TemporaryFile)?;
        let (served, login) = (
            Served {
                catalog: Arc::new(catalog),
                is_for_exec: false,
                has_tls: connections.has_tls(),
                init: None,
                init_prefix: String::new(),
            },
            Arc::new(login),
        );
        Ok(Self { address: connections.address()?, connections, served, login, log: Arc::new(drop) })
    }

    /// `log` is called for each request, and must not block.
    pub fn with_access_log(self, log: impl Fn(Access) + Send + Sync + 'static) -> Self {
        Self { log: Arc::new(log), ..self }
    }

    pub fn url(&self) -> String {
        format!("{}://{}", if self.connections.has_tls() { "https" } else { "http" }, self.address)
    }

    /// What the operator should know about this configuration.
    pub fn risks(&self) -> Vec<Risk> {
        let about_login = match &*self.login {
            Login::Tokens(file) => file.current().iter().any(Token::is_short).then_some(Risk::ShortToken),
            _ => None,
        };
        (!self.connections.has_tls()).then_some(Risk::NoTls).into_iter().chain(about_login).collect()
    }

    /// Serves until `stop` completes. `stop` is polled before `on_ready` is called, so that it misses no signal.
    pub async fn run(self, stop: impl Future<Output = ()>, on_ready: impl FnOnce()) {
        let catalog = self.served.catalog.clone();
        let router = router(self.served, self.login).layer(from_fn_with_state(self.log, access::log));
        let open = self.connections.serve(router, stop, on_ready).await;
        tokio::time::timeout(GRACE_PERIOD, open.join_all()).await.ok();
        catalog.stop().await;
    }
}
