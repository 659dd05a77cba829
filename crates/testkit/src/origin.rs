//! A provider and module registry whose content tests change while it runs.
//!
//! | Path | Serves |
//! |---|---|
//! | `/.well-known/terraform.json` | Discovery |
//! | `/<host>/providers/`, `/<host>/modules/` | The two protocols, for the registry named `<host>` |
//! | `/assets/` | Redirects to `/storage/` under another host name, as GitHub's releases do |
//! | `/storage/`, `/files/` | Release files, and a test's own |
//! | `/git/` | Module repositories |

mod files;
mod git;
mod modules;
mod providers;

use std::collections::BTreeMap;
use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};

use axum::extract::Request;
use axum::response::Response;
use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::json;
use tempfile::TempDir;

pub use modules::{Archive, Module};

use crate::server::{Server, Transport, header, respond, respond_json};
use crate::{Assets, Release, Traffic, copy_folder};

/// Where the assets of [`Origin::PRIVATE_HOST`] redirect to.
pub(crate) const STORAGE_HOST: &str = "storage.example.com";

/// The upstream registry. A [`crate::Sandbox`] finds it under the public registries' names.
pub struct Origin {
    server: Server,
    state: Arc<State>,
    traffic: Traffic,
}

struct State {
    folder: TempDir,
    folders_made: AtomicUsize,
    catalog: Mutex<Catalog>,
}

#[derive(Default)]
struct Catalog {
    providers: Listings<providers::Listing>,
    modules: Listings<modules::Listing>,
    warnings: BTreeMap<String, Vec<String>>,
    api_token: Option<String>,
    asset_token: Option<String>,
    ignores_ranges: bool,
    download_login: Option<String>,
    /// By path.
    replies: BTreeMap<String, FixedReply>,
}

struct FixedReply {
    status: u16,
    headers: Vec<(String, String)>,
    body: Vec<u8>,
}

/// By address, then by version.
type Listings<T> = BTreeMap<String, BTreeMap<String, T>>;

/// The versions under `host/address`, or else those that were added without a host.
fn versions<'a, T>(listings: &'a Listings<T>, host: &str, address: &str) -> Option<&'a BTreeMap<String, T>> {
    listings.get(&format!("{host}/{address}")).or_else(|| listings.get(address))
}

impl Origin {
    /// A third name for the origin in a sandbox. It has no `host` block, so a client must use service discovery.
    pub const PRIVATE_HOST: &str = "origin.example.com";

    pub fn start() -> Self {
        let folder = TempDir::with_prefix("tofumirror-origin-").unwrap();
        std::fs::create_dir(folder.path().join("files")).unwrap();
        let state = Arc::new(State { folder, folders_made: AtomicUsize::new(0), catalog: Mutex::default() });
        let traffic = Traffic::default();
        Self { server: Server::http(Transport::Tls, &traffic, &state, answer), state, traffic }
    }

    pub fn address(&self) -> SocketAddr {
        self.server.address
    }

    /// `localhost:PORT`.
    pub fn host(&self) -> String {
        format!("localhost:{}", self.address().port())
    }

    pub fn url(&self, path: &str) -> String {
        format!("https://{}{path}", self.host())
    }

    pub fn traffic(&self) -> &Traffic {
        &self.traffic
    }

    /// Closes the port and every open connection.
    pub fn stop(&self) {
        self.server.stop();
    }

    /// Publishes a release, in place of any with the same address and version.
    pub fn add(&self, release: &Release) -> Assets {
        let folder = self.fresh_folder();
        let assets = release.write(self.state.folder.path().join("storage").join(&folder));
        self.list(release, &assets, &folder);
        assets
    }

    /// Publishes the files that [`Release::write`] once wrote to `source`, and offers this armored key with them.
    pub fn add_stored(&self, address: &str, version: &str, source: &Path, key: &str) -> Assets {
        let folder = self.fresh_folder();
        let storage = self.state.folder.path().join("storage").join(&folder);
        copy_folder(source, &storage);
        let keys = json!({ "gpg_public_keys": [{ "ascii_armor": key }] });
        let assets = Assets::read(&storage);
        self.list(&Release::new(address, version).claim("signing_keys", keys), &assets, &folder);
        assets
    }

    fn list(&self, release: &Release, assets: &Assets, folder: &str) {
        let listing = providers::Listing::new(release, assets, &format!("/assets/{folder}"));
        self.catalog().providers.entry(release.address.clone()).or_default().insert(release.version.clone(), listing);
    }

    /// Publishes a module, in place of any with the same address and version, and gives its location.
    pub fn add_module(&self, module: &Module) -> String {
        let listing = module.publish(self.state.folder.path(), &self.fresh_folder(), &self.url(""));
        let location = listing.location.clone();
        self.catalog().modules.entry(module.address.clone()).or_default().insert(module.version.clone(), listing);
        location
    }

    /// Removes a version of a provider or a module from the version list.
    #[track_caller]
    pub fn withdraw(&self, address: &str, version: &str) {
        let mut catalog = self.catalog();
        let provider = catalog.providers.get_mut(address).and_then(|versions| versions.remove(version));
        let module = catalog.modules.get_mut(address).and_then(|versions| versions.remove(version));
        drop(catalog);
        assert!(provider.is_some() || module.is_some(), "the origin has no {address} {version}");
    }

    /// Adds a warning to the version list of `namespace/type`.
    pub fn warn(&self, address: &str, warning: &str) {
        self.catalog().warnings.entry(address.into()).or_default().push(warning.into());
    }

    /// Requires a bearer token for both protocols.
    pub fn require_api_token(&self, token: &str) {
        self.catalog().api_token = Some(token.into());
    }

    /// Requires a bearer token for `/assets/`, but not where those redirect to. tofu itself never sends one there.
    pub fn require_asset_token(&self, token: &str) {
        self.catalog().asset_token = Some(token.into());
    }

    /// Requires Basic authentication for `/assets/`, `/git/` and fixed replies, but not where those redirect to.
    pub fn require_download_login(&self, username: &str, password: &str) {
        self.catalog().download_login =
            Some(format!("Basic {}", BASE64_STANDARD.encode(format!("{username}:{password}"))));
    }

    /// Gives every request for `path` this reply, in place of the usual one.
    pub fn reply(&self, path: &str, status: u16, headers: &[(&str, &str)], body: impl Into<Vec<u8>>) {
        let headers = headers.iter().map(|(name, value)| ((*name).to_owned(), (*value).to_owned())).collect();
        self.catalog().replies.insert(path.into(), FixedReply { status, headers, body: body.into() });
    }

    /// Answers a range request with the complete file.
    pub fn ignore_ranges(&self) {
        self.catalog().ignores_ranges = true;
    }

    /// A folder that is served as it is below `/files/`: use it for a network mirror or an unusual archive.
    pub fn files(&self) -> PathBuf {
        self.state.folder.path().join("files")
    }

    /// A folder whose git repositories are served below `/git/`, with git's smart protocol.
    pub fn repositories(&self) -> PathBuf {
        self.state.folder.path().join("git")
    }

    fn catalog(&self) -> std::sync::MutexGuard<'_, Catalog> {
        self.state.catalog.lock().unwrap()
    }

    fn fresh_folder(&self) -> String {
        self.state.folders_made.fetch_add(1, Ordering::Relaxed).to_string()
    }
}

async fn answer(state: Arc<State>, request: Request) -> Response {
    let path = percent_encoding::percent_decode_str(request.uri().path()).decode_utf8_lossy().into_owned();
    let segments: Vec<_> = path.split('/').skip(1).collect();
    if let Some(reply) = state.catalog.lock().unwrap().intercept(&path, &request) {
        return reply;
    }
    match segments[..] {
        _ if segments.contains(&"..") => respond(400, &[], ()),
        ["git", ..] => git::serve(&state.folder.path().join("git"), request).await,
        ["storage" | "files", ..] => {
            let ignores_ranges = state.catalog.lock().unwrap().ignores_ranges;
            let range = header(request.headers(), "range").filter(|_| !ignores_ranges).map(String::from);
            files::serve(&state.folder.path().join(segments.join("/")), range.as_deref(), !ignores_ranges).await
        }
        _ => state.catalog.lock().unwrap().answer(&segments, &request).unwrap_or_else(|| respond(404, &[], ())),
    }
}

impl Catalog {
    fn intercept(&self, path: &str, request: &Request) -> Option<Response> {
        let reply = self.replies.get(path);
        let sent: Vec<_> = request.headers().get_all("authorization").iter().collect();
        let is_refused = self.download_login.as_ref().is_some_and(|login| sent != [login]);
        if is_refused && (reply.is_some() || path.starts_with("/assets/")) {
            return Some(respond(401, &[], ()));
        } else if is_refused && path.starts_with("/git/") {
            return Some(respond(401, &[("www-authenticate", "Basic realm=\"git\"")], ()));
        }
        let FixedReply { status, headers, body } = reply?;
        // As bytes, so that a value may be any UTF-8.
        let builder = Response::builder().status(*status);
        let builder = headers.iter().fold(builder, |builder, (name, value)| builder.header(name, value.as_bytes()));
        Some(builder.body(body.clone().into()).unwrap())
    }

    fn answer(&self, segments: &[&str], request: &Request) -> Option<Response> {
        let bearer = header(request.headers(), "authorization").and_then(|value| value.strip_prefix("Bearer "));
        let is_missing = |token: &Option<String>| token.is_some() && token.as_deref() != bearer;
        let authority = header(request.headers(), "host")?;
        match segments {
            [".well-known", "terraform.json"] => {
                let service = |name| format!("/{authority}/{name}/");
                Some(respond_json(
                    200,
                    &json!({ "providers.v1": service("providers"), "modules.v1": service("modules") }),
                ))
            }
            ["assets", ..] if is_missing(&self.asset_token) => Some(respond(401, &[], ())),
            ["assets", rest @ ..] => {
                // The port is the one that the client used, which keeps it on a relay if it came through one.
                let port = authority.rsplit_once(':').map(|(_, port)| port);
                let other = port.map_or(STORAGE_HOST.into(), |port| format!("127.0.0.1:{port}"));
                Some(respond(302, &[("location", &format!("https://{other}/storage/{}", rest.join("/")))], ()))
            }
            _ if is_missing(&self.api_token) => Some(respond(401, &[], ())),
            [host, "providers", rest @ ..] => providers::answer(self, host, rest),
            [host, "modules", rest @ ..] => modules::answer(self, host, rest),
            _ => None,
        }
    }
}
