//! Why the server could not start or continue.

use std::io;
use std::net::SocketAddr;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("cannot use `--tls-cert` with `--tls-key`: {0}")]
    Tls(io::Error),
    #[error("cannot use `--tokens`: {0}")]
    Tokens(io::Error),
    #[error("cannot listen on {address}: {cause}")]
    Listen { address: SocketAddr, cause: io::Error },
    #[error("cannot create a temporary file for downloads: {0}; set `TMPDIR` to a folder that can be written to")]
    Spool(io::Error),
    #[error(transparent)]
    Io(#[from] io::Error),
}

impl Error {
    pub fn is_usage(&self) -> bool {
        matches!(self, Self::Tls(_) | Self::Tokens(_))
    }
}
