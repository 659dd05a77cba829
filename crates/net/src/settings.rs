//! How connections are made: trusted roots, time limits and parallelism.

use std::path::Path;
use std::time::Duration;

use crate::Pauses;

/// Where Linux distributions keep their roots.
const SYSTEM_ROOTS: [&str; 2] = ["/etc/ssl/certs", "/etc/pki/tls/certs"];

#[derive(Clone, Debug)]
pub struct Settings {
    /// How long a transfer may go without progress.
    pub timeout: Duration,
    /// Further attempts after a transient failure.
    pub retries: usize,
    pub pauses: Pauses,
    /// Per host, for each of API requests, downloads and uploads.
    pub connections: usize,
    /// DER certificates to trust beside the system's.
    pub roots: Vec<Vec<u8>>,
}

impl Settings {
    pub const USER_AGENT: &str = concat!("tofumirror/", env!("CARGO_PKG_VERSION"));

    /// Trusts the certificates of a PEM file too. The error says what is wrong with the file.
    pub fn trust_file(&mut self, file: &Path) -> Result<(), String> {
        let loaded = rustls_native_certs::load_certs_from_paths(Some(file), None);
        if loaded.certs.is_empty() {
            return Err(loaded
                .errors
                .first()
                .map_or("it does not contain a PEM certificate".to_owned(), ToString::to_string));
        }
        self.trust(loaded);
        Ok(())
    }

    /// Keeps the system's roots trusted on Linux, where `SSL_CERT_FILE` would otherwise replace them.
    pub fn trust_system_folders(&mut self) {
        for folder in SYSTEM_ROOTS {
            self.trust(rustls_native_certs::load_certs_from_paths(None, Some(Path::new(folder))));
        }
    }

    fn trust(&mut self, loaded: rustls_native_certs::CertificateResult) {
        // One certificate that the verifier cannot parse would make it refuse the whole list.
        let usable = loaded.certs.into_iter().filter(|der| rustls::RootCertStore::empty().add(der.clone()).is_ok());
        self.roots.extend(usable.map(|der| der.to_vec()));
    }

    /// Shorter than `timeout`, so that an unreachable host is noticed quickly.
    pub fn connect_timeout(&self) -> Duration {
        self.timeout.min(Duration::from_secs(10))
    }

    pub(crate) fn build(&self, use_proxy: bool, may_multiplex: bool) -> reqwest::Result<reqwest::Client> {
        install_crypto();
        let roots = self.roots.iter().map(|der| reqwest::Certificate::from_der(der));
        let builder = reqwest::Client::builder()
            .user_agent(Self::USER_AGENT)
            .tls_certs_merge(roots.collect::<Result<Vec<_>, _>>()?)
            .connect_timeout(self.connect_timeout())
            // reqwest brings `Authorization` back on the second hop of a redirect, so `Client` follows them.
            .redirect(reqwest::redirect::Policy::none())
            // A dead connection has to be closed before a request on it times out, or the retry would use it too.
            .http2_keep_alive_interval(self.timeout / 4)
            .http2_keep_alive_timeout(self.timeout / 2)
            // The largest window, so that responses which wait for their readers never hold up the others.
            .http2_initial_connection_window_size(u32::MAX >> 1);
        let builder = if may_multiplex { builder } else { builder.http1_only() };
        if use_proxy { builder } else { builder.no_proxy() }.build()
    }
}

/// Makes *ring* the process's TLS provider. Calling it again does nothing.
#[expect(deprecated, reason = "ring has no post-quantum key exchange, but builds quickly on every platform")]
pub fn install_crypto() {
    rustls::crypto::ring::default_provider().install_default().ok();
}
