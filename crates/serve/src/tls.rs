//! The server's certificate, which is read again when its files change, since it expires while the server runs.

use std::io;
use std::net::IpAddr;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::SystemTime;

use rustls::ServerConfig;
use rustls::crypto::CryptoProvider;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use tokio_rustls::TlsAcceptor;

pub(crate) struct Tls {
    /// The certificate chain and its key, as PEM files. `None` if they were made here.
    files: Option<[PathBuf; 2]>,
    modified: [Option<SystemTime>; 2],
    acceptor: TlsAcceptor,
}

impl Tls {
    pub(crate) fn load(certificate: &Path, key: &Path) -> io::Result<Self> {
        let files = [certificate.to_owned(), key.to_owned()];
        Ok(Self { modified: modified(&files), acceptor: read(&files)?, files: Some(files) })
    }

    /// Also returns the certificate as PEM. It is no authority, so a client that trusts it trusts only `address` by it.
    pub(crate) fn self_signed(address: IpAddr) -> io::Result<(Self, String)> {
        let pair = rcgen::generate_simple_self_signed([address.to_string()]).map_err(io::Error::other)?;
        let key = PrivateKeyDer::Pkcs8(pair.signing_key.serialize_der().into());
        let acceptor = acceptor(vec![pair.cert.der().clone()], key)?;
        Ok((Self { files: None, modified: [None; 2], acceptor }, pair.cert.pem()))
    }

    /// Keeps the old certificate while the files are unusable, as they are when only one of them has been replaced.
    pub(crate) fn current(&mut self) -> TlsAcceptor {
        let Some(files) = &self.files else { return self.acceptor.clone() };
        let now = modified(files);
        if std::mem::replace(&mut self.modified, now) != now {
            match read(files) {
                Ok(acceptor) => self.acceptor = acceptor,
                Err(error) => {
                    tracing::warn!("the TLS files have changed, but the old certificate stays in use: {error}");
                }
            }
        }
        self.acceptor.clone()
    }
}

fn modified(files: &[PathBuf; 2]) -> [Option<SystemTime>; 2] {
    files.each_ref().map(|file| file.metadata().and_then(|file| file.modified()).ok())
}

fn read([certificate, key]: &[PathBuf; 2]) -> io::Result<TlsAcceptor> {
    // The parser's own message may quote a line of the key.
    let invalid = |file: &Path, what| io::Error::other(format!("`{}` does not contain a PEM {what}", file.display()));
    let chain = CertificateDer::pem_slice_iter(&fs_err::read(certificate)?).collect::<Result<Vec<_>, _>>();
    let chain = chain.ok().filter(|chain| !chain.is_empty()).ok_or_else(|| invalid(certificate, "certificate"))?;
    let key = PrivateKeyDer::from_pem_slice(&fs_err::read(key)?).map_err(|_| invalid(key, "private key"))?;
    acceptor(chain, key)
}

fn acceptor(chain: Vec<CertificateDer<'static>>, key: PrivateKeyDer<'static>) -> io::Result<TlsAcceptor> {
    net::install_crypto();
    let mut config =
        ServerConfig::builder_with_provider(CryptoProvider::get_default().expect("it is installed").clone())
            .with_safe_default_protocol_versions()
            .and_then(|builder| builder.with_no_client_auth().with_single_cert(chain, key))
            .map_err(io::Error::other)?;
    // HTTP/2's flow control would buffer far more for each download.
    config.alpn_protocols = vec![b"http/1.1".to_vec()];
    Ok(Arc::new(config).into())
}
