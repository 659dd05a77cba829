//! The server that the command is sent to.

use std::net::SocketAddr;

/// It contains a secret, so it has no `Debug`.
#[derive(Clone)]
pub struct Endpoint {
    pub http: SocketAddr,
    /// For the protocols that insist on TLS.
    pub https: SocketAddr,
    /// The PEM certificate of `https`, which is valid only for its address.
    pub certificate: String,
    /// Each request needs this as its bearer token, or else as the first segment of its path.
    pub token: String,
}

impl Endpoint {
    /// Whether Go programs can be made to trust the certificate. Elsewhere they use only the system's own store.
    pub(super) const CAN_BE_TRUSTED: bool = cfg!(all(unix, not(target_vendor = "apple")));
}
