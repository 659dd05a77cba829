//! An HTTP proxy that tunnels only to loopback.
//!
//! Every sandbox points its proxy variables here, so a program that tries to reach a real host is refused and recorded.

use std::collections::HashMap;
use std::io;
use std::net::{Ipv4Addr, SocketAddr};
use std::sync::{Arc, Mutex};

use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::net::TcpStream;

use crate::server::Server;

/// A sandbox's proxy. Loopback bypasses it unless a command has an empty `NO_PROXY`.
pub struct Proxy {
    server: Server,
    state: Arc<Mutex<State>>,
}

#[derive(Default)]
struct State {
    routes: HashMap<String, u16>,
    tunnels: Vec<String>,
    refused: Vec<String>,
}

impl Proxy {
    pub(crate) fn start() -> Self {
        let state = Arc::<Mutex<State>>::default();
        let shared = state.clone();
        let server = Server::listen(move |stream| {
            let state = shared.clone();
            async move { drop(tunnel(stream, &state).await) }
        });
        Self { server, state }
    }

    pub fn url(&self) -> String {
        format!("http://{}", self.server.address)
    }

    /// Makes a name under `example.com` lead to one of the kit's servers, for addresses that cannot have a port.
    pub fn route(&self, name: &str, server: SocketAddr) {
        self.state.lock().unwrap().routes.insert(format!("{name}:443"), server.port());
    }

    /// The `host:port` of each tunnel so far.
    pub fn tunnels(&self) -> Vec<String> {
        self.state.lock().unwrap().tunnels.clone()
    }

    /// The requests that the proxy refused.
    pub fn refused(&self) -> Vec<String> {
        self.state.lock().unwrap().refused.clone()
    }
}

impl State {
    fn admit(&mut self, target: &str) -> Option<u16> {
        let loopback = || target.strip_prefix("localhost:").or(target.strip_prefix("127.0.0.1:"))?.parse().ok();
        let port = self.routes.get(target).copied().or_else(loopback);
        if port.is_some() { &mut self.tunnels } else { &mut self.refused }.push(target.into());
        port
    }
}

async fn tunnel(client: TcpStream, state: &Mutex<State>) -> io::Result<()> {
    let (mut client, mut head) = (BufReader::new(client), String::new());
    while client.read_line(&mut head).await? > "\r\n".len() {}
    let Some(target) = head.split(' ').nth(1) else { return Ok(()) };
    let Some(port) = state.lock().unwrap().admit(target) else {
        return client.write_all(b"HTTP/1.1 403 Tests stay on loopback\r\ncontent-length: 0\r\n\r\n").await;
    };
    let mut server = TcpStream::connect((Ipv4Addr::LOCALHOST, port)).await?;
    client.write_all(b"HTTP/1.1 200 OK\r\n\r\n").await?;
    tokio::io::copy_bidirectional(&mut client, &mut server).await.map(drop)
}
