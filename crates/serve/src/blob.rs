//! Streams a blob, or one range of it.

use std::ops::Range;

use axum::body::Body;
use axum::http::header::{ACCEPT_RANGES, CONTENT_LENGTH, CONTENT_RANGE, CONTENT_TYPE, RANGE};
use axum::http::{HeaderMap, Method, StatusCode};
use axum::response::{IntoResponse, Response};
use futures::stream::TryStreamExt;
use model::Address;
use oci::{Descriptor, Digest};

use crate::failure::{Failure, NO_SUCH_BLOB};
use crate::served::Served;

pub(crate) async fn respond(
    served: &Served,
    address: &Address,
    digest: Digest,
    content_type: &str,
    (method, request): (Method, HeaderMap),
) -> Result<Response, Failure> {
    let size = served.catalog.blob_size(address, digest).await?.ok_or(NO_SUCH_BLOB)?;
    // A range cannot be checked against the digest, and nothing needs to resume on loopback.
    let asked =
        request.get(RANGE).filter(|_| !served.is_for_exec).and_then(|header| range(header.to_str().ok()?, size));
    if asked.as_ref().is_some_and(Range::is_empty) {
        return Ok((StatusCode::RANGE_NOT_SATISFIABLE, [(CONTENT_RANGE, format!("bytes */{size}"))]).into_response());
    }
    let Range { start, end } = asked.clone().unwrap_or(0..size);
    let blob = Descriptor::new("", digest, size);
    let content = served.catalog.content(address, &blob).await?;
    if served.is_for_exec && method == Method::GET {
        // A registry's blob has arrived and been checked once its end can be read, so a failure can still get a status.
        let checked = content.open(size).try_next().await;
        checked.map_err(|error| if error.is_integrity() { Failure::Integrity } else { error.into() })?;
    }
    // Nothing is downloaded before the first read, so a `HEAD` costs nothing.
    let pieces = content.range(start, end - start);
    let body = Body::from_stream(pieces.inspect_err(|error| tracing::warn!("{error}")));
    let headers = [
        (CONTENT_TYPE, content_type.to_owned()),
        (CONTENT_LENGTH, (end - start).to_string()),
        (ACCEPT_RANGES, "bytes".to_owned()),
    ];
    let response = (headers, [("docker-content-digest", digest.to_string())], body);
    Ok(match asked {
        Some(_) => {
            (StatusCode::PARTIAL_CONTENT, [(CONTENT_RANGE, format!("bytes {start}-{}/{size}", end - 1))], response)
                .into_response()
        }
        None => response.into_response(),
    })
}

/// `None` for a header that is to be ignored, and an empty range for one that cannot be satisfied.
fn range(header: &str, size: u64) -> Option<Range<u64>> {
    Some(match header.strip_prefix("bytes=")?.split_once('-')? {
        ("", last) => size.saturating_sub(last.parse().ok()?)..size,
        (first, "") => first.parse().ok()?..size,
        (first, last) => {
            let (first, last): (u64, u64) = (first.parse().ok()?, last.parse().ok()?);
            (first <= last).then(|| first..last.saturating_add(1).min(size))?
        }
    })
}

#[cfg(test)]
mod tests {
    use super::range;

    #[test]
    fn ranges_are_read_as_http_defines_them() {
        assert_eq!(range("bytes=2-4", 10), Some(2..5));
        assert_eq!(range("bytes=2-", 10), Some(2..10));
        assert_eq!(range("bytes=-3", 10), Some(7..10));
        assert_eq!(range("bytes=-30", 10), Some(0..10));
        assert_eq!(range("bytes=8-99", 10), Some(8..10));
        assert!(range("bytes=10-", 10).unwrap().is_empty());
        for ignored in ["bytes=4-2", "bytes=0-1,4-5", "lines=1-2", "bytes=-"] {
            assert_eq!(range(ignored, 10), None);
        }
    }
}
