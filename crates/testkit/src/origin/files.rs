//! Streams a file from disk, with support for range requests.

use std::io::SeekFrom;
use std::ops::Range;
use std::path::Path;

use axum::body::Body;
use axum::response::Response;
use tokio::fs::File;
use tokio::io::{AsyncReadExt, AsyncSeekExt};
use tokio_util::io::ReaderStream;

use crate::server::respond;

pub(super) async fn serve(path: &Path, range: Option<&str>, offers_ranges: bool) -> Response {
    let (true, Ok(mut file)) = (path.is_file(), File::open(path).await) else { return respond(404, &[], ()) };
    let metadata = file.metadata().await.unwrap();
    let (size, modified) = (metadata.len(), httpdate::fmt_http_date(metadata.modified().unwrap()));
    let range = range.and_then(|range| parse(range, size));
    if range.as_ref().is_some_and(Range::is_empty) {
        return respond(416, &[("content-range", &format!("bytes */{size}"))], ());
    }

    let Range { start, end } = range.clone().unwrap_or(0..size);
    file.seek(SeekFrom::Start(start)).await.unwrap();
    let body = Body::from_stream(ReaderStream::with_capacity(file.take(end - start), 1 << 18));
    // A network mirror's documents are refused under any other type.
    let is_json = path.extension().is_some_and(|extension| extension == "json");
    let (length, span) = ((end - start).to_string(), format!("bytes {start}-{}/{size}", end.saturating_sub(1)));
    let mut headers = vec![
        ("content-type", if is_json { "application/json" } else { "application/octet-stream" }),
        ("content-length", &length),
        ("last-modified", &modified),
    ];
    headers.extend(offers_ranges.then_some(("accept-ranges", "bytes")));
    headers.extend(range.is_some().then_some(("content-range", span.as_str())));
    respond(if range.is_some() { 206 } else { 200 }, &headers, body)
}

fn parse(header: &str, size: u64) -> Option<Range<u64>> {
    Some(match header.strip_prefix("bytes=")?.split_once('-')? {
        ("", length) => size.saturating_sub(length.parse().ok()?)..size,
        (first, "") => first.parse().ok()?..size,
        (first, last) => first.parse().ok()?..size.min(last.parse::<u64>().ok()?.saturating_add(1)),
    })
}
