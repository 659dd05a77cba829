//! The server of `exec`, which only that run's command can use.

use std::future::pending;
use std::io;
use std::net::{Ipv4Addr, SocketAddr};
use std::sync::Arc;
use std::time::Duration;

use futures::future::join;
use mirror::Catalog;

use ring::rand::{SystemRandom, generate};

use crate::client::Endpoint;
use crate::connections::Connections;
use crate::error::Error;
use crate::login::Login;
use crate::routes::router;
use crate::served::Served;
use crate::tls::Tls;
use crate::tokens::Token;

const ANY_PORT: SocketAddr = SocketAddr::new(std::net::IpAddr::V4(Ipv4Addr::LOCALHOST), 0);
/// Go does not always retry on a connection that was closed while it was idle, so few should be.
const IDLE_TIME: Duration = Duration::from_mins(10);

pub struct Loopback {
    http: Connections,
    https: Connections,
    endpoint: Endpoint,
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

    /// Serves until it is dropped.
    pub async fn run(self, catalog: Arc<Catalog>) {
        let login = Arc::new(Login::Private(Token::new(0, &self.endpoint.token), self.endpoint.token));
        let router = router(Served { catalog, login, spool: None });
        join(self.http.serve(router.clone(), pending(), || ()), self.https.serve(router, pending(), || ())).await;
    }
}
