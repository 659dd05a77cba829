//! git's smart HTTP protocol, for fetching only.

use std::io::{self, Read};
use std::sync::Arc;

use axum::body::{Body, Bytes};
use axum::extract::State;
use axum::http::header::{CACHE_CONTROL, CONTENT_ENCODING, CONTENT_LENGTH, CONTENT_TYPE};
use axum::http::{HeaderMap, StatusCode, Uri};
use axum::response::{IntoResponse, Response};
use flate2::read::GzDecoder;
use futures::stream::{self, StreamExt};
use mirror::GitRepository;

use oci::Content;

use crate::failure::{Failure, POLICY};
use crate::git_rewrites::GitRewrites;
use crate::served::Served;
use crate::upload_pack::{self, Fetch};

/// That is about 40,000 commits.
const MAX_REQUEST_SIZE: u64 = 2 << 20;

/// git shows the body of an error response only if it is plain text.
type Refusal = (StatusCode, String);

pub(crate) async fn refs(State(served): State<Arc<Served>>, uri: Uri) -> Result<Response, Refusal> {
    if uri.query() != Some("service=git-upload-pack") {
        return Err((
            StatusCode::FORBIDDEN,
            "this mirror only allows fetching, with git's smart protocol\n".to_owned(),
        ));
    }
    let repository = repository(&served, &uri, "/info/refs").await?;
    Ok(respond("advertisement", upload_pack::advertisement(&repository.refs.commits, &repository.refs.head)))
}

pub(crate) async fn fetch(
    State(served): State<Arc<Served>>,
    uri: Uri,
    headers: HeaderMap,
    body: Bytes,
) -> Result<Response, Refusal> {
    let repository = repository(&served, &uri, "/git-upload-pack").await?;
    let text = match headers.get(CONTENT_ENCODING) {
        Some(_) => io::read_to_string(GzDecoder::new(&body[..]).take(MAX_REQUEST_SIZE)),
        None => io::read_to_string(&body[..]),
    };
    let fetch = text.ok().as_deref().and_then(Fetch::parse).ok_or((StatusCode::BAD_REQUEST, String::new()))?;
    let commits: Vec<_> = fetch.wants.iter().cloned().collect();
    if let Some(absent) = commits.iter().find(|commit| !repository.refs.commits.values().any(|it| it == *commit)) {
        return Ok(respond("result", upload_pack::error(&format!("the mirror does not have the commit {absent:.64}"))));
    } else if !fetch.is_done {
        return Ok(respond("result", fetch.reply()));
    }
    let (pack, start) = (served.catalog.git_pack(&repository, &commits).await.map_err(refusal)?, fetch.reply());
    let size = start.len() as u64 + pack.metadata().map_err(refusal)?.len();
    let pieces = stream::iter([Ok(start.into())]).chain(Content::from_open_file(pack).open(0));
    Ok(([(CONTENT_LENGTH, size)], respond("result", Body::from_stream(pieces))).into_response())
}

async fn repository(served: &Served, uri: &Uri, ending: &str) -> Result<GitRepository, Refusal> {
    let path = uri.path().strip_prefix("/git/").and_then(|path| path.strip_suffix(ending));
    let address = path.and_then(GitRewrites::address_in).ok_or((StatusCode::NOT_FOUND, String::new()))?;
    let absent =
        (StatusCode::NOT_FOUND, format!("the mirror does not have {address}; publish it with `modules = \"all\"`\n"));
    match served.catalog.git_repository(&address).await.map_err(Failure::from) {
        Ok(repository) => repository.ok_or(absent),
        Err(Failure::Refused(..)) => Err(absent),
        Err(Failure::Policy) => Err((StatusCode::NOT_FOUND, format!("{POLICY}\n"))),
        Err(failure) => Err(refusal(failure)),
    }
}

fn refusal(failure: impl Into<Failure>) -> Refusal {
    (failure.into().into_response().status(), "the store behind this mirror failed; see the server's log\n".to_owned())
}

fn respond(kind: &str, body: impl Into<Body>) -> Response {
    ([(CONTENT_TYPE, &*format!("application/x-git-upload-pack-{kind}")), (CACHE_CONTROL, "no-cache")], body.into())
        .into_response()
}
