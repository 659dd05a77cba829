//! The test certificate authority, the servers' certificate, and a client that trusts nothing else.

use std::path::{Path, PathBuf};
use std::sync::{Arc, LazyLock};

use hyper::HeaderMap;
use rcgen::{BasicConstraints, CertificateParams, DnType, ExtendedKeyUsagePurpose, IsCa, Issuer, KeyPair};
use rustls::crypto::{CryptoProvider, ring};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use tokio_rustls::TlsAcceptor;

use crate::runtime::RUNTIME;

/// Docker Hub's name and those under `example.com` reach loopback through the sandbox's proxy.
const NAMES: [&str; 5] = ["localhost", "127.0.0.1", "::1", "*.example.com", "registry-1.docker.io"];

struct Pems {
    authority: String,
    certificate: String,
    key: String,
}

/// Installed as the default too, which is where reqwest looks.
#[expect(deprecated, reason = "ring has no post-quantum algorithms, which loopback does not need")]
fn crypto() -> Arc<CryptoProvider> {
    // rustls prefers P-384 for the key exchange, which is much slower.
    let kx_groups = vec![ring::kx_group::X25519, ring::kx_group::SECP256R1];
    // An error only means that it is installed already.
    let _ = CryptoProvider { kx_groups, ..ring::default_provider() }.install_default();
    CryptoProvider::get_default().unwrap().clone()
}

/// With the default, P-384, handshakes take a large part of the tests' processor time.
fn new_key() -> KeyPair {
    KeyPair::generate_for(&rcgen::PKCS_ECDSA_P256_SHA256).unwrap()
}

/// One authority for the process, so that every sandbox trusts every server.
static PEMS: LazyLock<Pems> = LazyLock::new(|| {
    let mut root = CertificateParams::default();
    root.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    root.distinguished_name.push(DnType::CommonName, "tofumirror test authority");
    let root_key = new_key();
    let authority = root.self_signed(&root_key).unwrap().pem();

    let mut leaf = CertificateParams::new(NAMES.map(String::from)).unwrap();
    leaf.distinguished_name.push(DnType::CommonName, "localhost");
    leaf.extended_key_usages.push(ExtendedKeyUsagePurpose::ServerAuth);
    let key = new_key();
    let certificate = leaf.signed_by(&key, &Issuer::new(root, root_key)).unwrap().pem();
    Pems { authority, certificate, key: key.serialize_pem() }
});

/// The PEM files that a program needs to trust the kit's servers, or to be one.
pub struct Certificates {
    pub authority: PathBuf,
    pub certificate: PathBuf,
    pub key: PathBuf,
}

impl Certificates {
    /// The PEM text of a certificate that no client trusts, and of its key.
    pub fn untrusted() -> (String, String) {
        let pair = rcgen::generate_simple_self_signed(NAMES.map(String::from)).unwrap();
        (pair.cert.pem(), pair.signing_key.serialize_pem())
    }

    pub(crate) fn write(folder: &Path) -> Self {
        let write = |name: &str, pem: &str| {
            std::fs::write(folder.join(name), pem).unwrap();
            folder.join(name)
        };
        Self {
            authority: write("authority.pem", &PEMS.authority),
            certificate: write("certificate.pem", &PEMS.certificate),
            key: write("key.pem", &PEMS.key),
        }
    }
}

pub(crate) fn acceptor() -> TlsAcceptor {
    let certificate = CertificateDer::from_pem_slice(PEMS.certificate.as_bytes()).unwrap();
    let key = PrivateKeyDer::from_pem_slice(PEMS.key.as_bytes()).unwrap();
    let builder = rustls::ServerConfig::builder_with_provider(crypto()).with_safe_default_protocol_versions().unwrap();
    let config = builder.with_no_client_auth().with_single_cert(vec![certificate], key);
    TlsAcceptor::from(Arc::new(config.unwrap()))
}

/// Ignores the machine's proxy variables and follows no redirect, so it stays on the server that it was sent to.
pub(crate) static CLIENT: LazyLock<reqwest::Client> = LazyLock::new(|| {
    crypto();
    let authority = reqwest::Certificate::from_pem(PEMS.authority.as_bytes()).unwrap();
    // A front passes its client's `Host` header on, which HTTP/2 would override.
    let builder = reqwest::Client::builder().tls_certs_only([authority]).http1_only();
    builder.no_proxy().redirect(reqwest::redirect::Policy::none()).build().unwrap()
});

/// A complete HTTP response.
#[derive(Debug)]
pub struct Reply {
    pub status: u16,
    pub headers: HeaderMap,
    pub body: Vec<u8>,
}

impl Reply {
    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name)?.to_str().ok()
    }

    pub fn text(&self) -> String {
        String::from_utf8_lossy(&self.body).into_owned()
    }

    #[track_caller]
    pub fn json(&self) -> serde_json::Value {
        serde_json::from_slice(&self.body).unwrap_or_else(|error| panic!("{error} in the reply: {}", self.text()))
    }
}

/// Sends one request to a server that has the kit's certificate, or none. Redirects are not followed.
pub fn fetch(method: &str, url: &str, headers: &[(&str, &str)], body: &[u8]) -> reqwest::Result<Reply> {
    let mut request = CLIENT.request(method.parse().unwrap(), url).body(body.to_vec());
    for (name, value) in headers {
        request = request.header(*name, *value);
    }
    RUNTIME.block_on(async {
        let response = request.send().await?;
        let (status, headers) = (response.status().as_u16(), response.headers().clone());
        Ok(Reply { status, headers, body: response.bytes().await?.into() })
    })
}
