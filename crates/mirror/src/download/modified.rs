//! Asks when a file was uploaded, without downloading it.

use net::header::RANGE;
use net::{Client, Method, Request};

use crate::error::Error;
use crate::provenance::last_modified;

/// In seconds since 1970. `None` if the server does not say, or refuses, which the download will then report.
pub(super) async fn modified_at(client: &Client, request: &Request) -> Result<Option<u64>, Error> {
    let mut head = request.clone();
    head.method = Method::HEAD;
    let response = client.send(&head).await?;
    if response.status.is_success() {
        return Ok(last_modified(response.header("last-modified")));
    }
    // A signed URL is valid for only one method.
    match client.download(request.clone().header(RANGE, "bytes=0-0"), 0).await {
        Err(error) if error.status().is_some() && !error.is_transient() => Ok(None),
        start => Ok(last_modified(start?.header("last-modified"))),
    }
}
