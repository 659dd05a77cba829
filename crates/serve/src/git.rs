//! git's smart HTTP protocol, for fetching only.

use std::io::{self, Read};
use std::sync::Arc;

use axum::Extension;
use axum::body::{Body, Bytes};
use axum::http::header::{CACHE_CONTROL, CONTENT_ENCODING, CONTENT_TYPE};
use axum::http::{HeaderMap, StatusCode, Uri};
use axum::response::{IntoResponse, Response};
use flate2::read::GzDecoder;
use futures::stream::{self, StreamExt, TryStreamExt};
use mirror::{Error, WantedRefs};
use model::GitAddress;

use crate::failure::{Failure, NOT_AS_LOCKED, POLICY};
use crate::git_rewrites::GitRewrites;
use crate::served::Served;
use crate::upload_pack::{self, Fetch};

/// That is about 40,000 commits.
const MAX_REQUEST_SIZE: u64 = 2 << 20;

/// The header in which the wrapper of `exec` names the one ref that a command needs.
const WANTED_REF: &str = "tofumirror-ref";
/// Its value for `git submodule update`. No ref has a colon.
const SUBMODULES: &str = ":submodules";

/// git shows the body of an error response only if it is plain text.
type Refusal = (StatusCode, String);

pub(crate) async fn refs(
    Extension(served): Extension<Arc<Served>>,
    uri: Uri,
    headers: HeaderMap,
) -> Result<Response, Refusal> {
    if uri.query() != Some("service=git-upload-pack") {
        return Err((
            StatusCode::FORBIDDEN,
            "this mirror only allows fetching, with git's smart protocol\n".to_owned(),
        ));
    }
    let address = address(&uri, "/info/refs")?;
    let wanted = match headers.get(WANTED_REF).and_then(|value| value.to_str().ok()) {
        Some(SUBMODULES) => WantedRefs::Submodules,
        Some(name) => WantedRefs::One(name.to_owned()),
        None => WantedRefs::All,
    };
    let refs = served.catalog.git_refs(&address, &wanted).await.map_err(|error| unavailable(&address, error))?;
    let refs = refs.ok_or_else(|| absent(&address))?;
    Ok(respond("advertisement", upload_pack::advertisement(&refs.commits, refs.head())))
}

pub(crate) async fn fetch(
    Extension(served): Extension<Arc<Served>>,
    uri: Uri,
    headers: HeaderMap,
    body: Bytes,
) -> Result<Response, Refusal> {
    let address = address(&uri, "/git-upload-pack")?;
    let text = match headers.get(CONTENT_ENCODING) {
        Some(_) => io::read_to_string(GzDecoder::new(&body[..]).take(MAX_REQUEST_SIZE)),
        None => io::read_to_string(&body[..]),
    };
    let fetch = text.ok().as_deref().and_then(Fetch::parse).ok_or((StatusCode::BAD_REQUEST, String::new()))?;
    let commits = match served.catalog.git_commits(&address, &fetch.wants).await {
        Ok(Ok(_)) if !fetch.is_done => return Ok(respond("result", fetch.reply())),
        Ok(Ok(commits)) => commits,
        Ok(Err(id)) => {
            return Ok(respond("result", upload_pack::error(&format!("the mirror does not have the commit {id:.64}"))));
        }
        Err(error) => return Err(unavailable(&address, error)),
    };
    let pack = served.catalog.git_pack(commits).await.map_err(refusal)?.inspect_err(|error| tracing::warn!("{error}"));
    Ok(respond("result", Body::from_stream(stream::iter([Ok(fetch.reply().into())]).chain(pack))))
}

fn address(uri: &Uri, ending: &str) -> Result<GitAddress, Refusal> {
    let path = uri.path().strip_prefix("/git/").and_then(|path| path.strip_suffix(ending));
    path.and_then(GitRewrites::address_in).ok_or((StatusCode::NOT_FOUND, String::new()))
}

fn absent(address: &GitAddress) -> Refusal {
    (StatusCode::NOT_FOUND, format!("the mirror does not have {address}; publish it with `modules = \"all\"`\n"))
}

fn unavailable(address: &GitAddress, error: Error) -> Refusal {
    match Failure::from(error) {
        Failure::Refused(..) => absent(address),
        Failure::Policy => (StatusCode::NOT_FOUND, format!("{POLICY}\n")),
        Failure::NotAsLocked => (StatusCode::NOT_FOUND, format!("{NOT_AS_LOCKED}\n")),
        failure => refusal(failure),
    }
}

fn refusal(failure: impl Into<Failure>) -> Refusal {
    (failure.into().into_response().status(), "the store behind this mirror failed; see the server's log\n".to_owned())
}

fn respond(kind: &str, body: impl Into<Body>) -> Response {
    ([(CONTENT_TYPE, &*format!("application/x-git-upload-pack-{kind}")), (CACHE_CONTROL, "no-cache")], body.into())
        .into_response()
}
