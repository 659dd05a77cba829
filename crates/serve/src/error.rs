//! Why the server could not start or continue, or a client cannot be configured.

use std::io;
use std::net::SocketAddr;
use std::path::PathBuf;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("cannot use the TLS certificate with its key: {0}")]
    Tls(io::Error),
    #[error("cannot use the token file: {0}")]
    Tokens(io::Error),
    #[error("the registry is read with your login, so anyone who can connect to {0} could read it too")]
    LendsLogin(SocketAddr),
    #[error("cannot listen on {address}: {cause}")]
    Listen { address: SocketAddr, cause: io::Error },
    #[error("{0}; for downloads, set `TMPDIR` to a folder that can be written to")]
    TemporaryFile(io::Error),
    #[error("Terraform cannot install from an OCI registry")]
    TerraformWithOci,
    #[error("tofu cannot install directly from the layout or bundle `{0}`")]
    NotInstallable(PathBuf),
    #[error("this repository template applies only to particular providers")]
    TemplateNeedsSet,
    #[error("git can fetch modules only from `tofumirror serve`")]
    GitWithoutServer,
    #[error(transparent)]
    Mirror(#[from] mirror::Error),
    #[error(transparent)]
    Io(#[from] io::Error),
}

impl Error {
    pub fn is_usage(&self) -> bool {
        match self {
            Self::Mirror(error) => error.is_usage(),
            Self::Listen { .. } | Self::TemporaryFile(_) | Self::Io(_) => false,
            _ => true,
        }
    }
}
