//! Streams a large body, and resumes it after a broken connection or a timeout.

use std::sync::Arc;

use bytes::Bytes;
use futures::future::{self, BoxFuture, FutureExt};
use futures::stream::{self, BoxStream, StreamExt};
use reqwest::StatusCode;
use reqwest::header::{CONTENT_RANGE, RANGE};

use crate::client::location;
use crate::message::text;
use crate::retry::Attempts;
use crate::{Cause, Client, Error, Permit, Request, gzip};

/// If this many bytes have arrived since the last failure, the retry count starts again from zero.
const PROGRESS_TO_RESET_RETRIES: u64 = 1 << 20;

/// Gives the request for each connection, since a token may expire during a download.
type Requester = Arc<dyn Fn() -> BoxFuture<'static, Request> + Send + Sync>;

pub struct Download {
    client: Client,
    requester: Requester,
    connection: Connection,
    /// The offset of the next byte to return.
    position: u64,
    /// Where to stop, if the server has agreed to send only a part.
    end: Option<u64>,
}

struct Connection {
    response: reqwest::Response,
    /// The offset of the next byte to arrive: behind `Download::position` when the server ignores ranges.
    position: u64,
    /// The offset that was asked for.
    requested: u64,
    length: Option<u64>,
    permit: Option<Permit>,
}

impl Client {
    /// Starts to download from `offset`. Any status but a success is an error.
    pub async fn download(&self, request: Request, offset: u64) -> Result<Download, Error> {
        self.download_with(move || future::ready(request.clone()).boxed(), offset, None).await
    }

    /// Like [`Client::download`], with a fresh request each time that the download resumes.
    ///
    /// It stops before `end`, unless the server ignores ranges: see [`Download::is_range`].
    pub async fn download_with(
        &self,
        requester: impl Fn() -> BoxFuture<'static, Request> + Send + Sync + 'static,
        offset: u64,
        end: Option<u64>,
    ) -> Result<Download, Error> {
        let connection = self.connect(requester().await, offset, end).await?;
        let end = end.filter(|_| connection.response.status() == StatusCode::PARTIAL_CONTENT);
        Ok(Download { client: self.clone(), requester: Arc::new(requester), connection, position: offset, end })
    }

    async fn connect(&self, request: Request, offset: u64, end: Option<u64>) -> Result<Connection, Error> {
        let permit = self.host(&request.url).downloads.acquire().await;
        let request = match end {
            Some(end) => request.header(RANGE, format!("bytes={offset}-{}", end - 1)),
            None if offset > 0 => request.header(RANGE, format!("bytes={offset}-")),
            None => request,
        };
        let response = self
            .follow(&request, true, |hop| async move {
                let response = self.retry_as(&hop.method, &hop.url, || self.start(&hop)).await?;
                let (status, next) = (response.status(), location(&response));
                if status.is_success() {
                    return Ok((status, None, Ok(response)));
                }
                // Reading the body lets the connection serve the next hop.
                self.read(&hop, response).await.ok();
                Ok::<_, Error>((status, next, Err(Error::from_status(&hop.url, status))))
            })
            .await??;
        let range = match response.status() {
            StatusCode::PARTIAL_CONTENT => response.headers().get(CONTENT_RANGE).and_then(text).and_then(content_range),
            _ => Some((0, response.content_length())),
        };
        let (position, length) = range.filter(|(start, _)| *start <= offset).ok_or_else(|| {
            Error::new(
                &request.url,
                Cause::Refused("the server sent a different byte range from the one requested".to_owned()),
            )
        })?;
        Ok(Connection { response, position, requested: offset, length, permit: Some(permit) })
    }
}

/// The start of the range, and the size of the complete body if it is stated.
fn content_range(header: &str) -> Option<(u64, Option<u64>)> {
    let (start, rest) = header.strip_prefix("bytes ")?.split_once('-')?;
    Some((start.parse().ok()?, rest.split_once('/').and_then(|(_, length)| length.parse().ok())))
}

impl Download {
    /// The size of the complete body, if the server states it.
    pub fn length(&self) -> Option<u64> {
        self.connection.length
    }

    /// Whether this stops at the end that was asked for, rather than at the end of the body.
    pub fn is_range(&self) -> bool {
        self.end.is_some()
    }

    pub fn header(&self, name: &str) -> Option<&str> {
        text(self.connection.response.headers().get(name)?)
    }

    /// The content without its `Content-Encoding`, and its size if that is known. The download must start at zero.
    pub fn into_content(self) -> (BoxStream<'static, Result<Bytes, Error>>, Option<u64>) {
        let (response, length) = (&self.connection.response, self.length());
        if gzip::is_encoded(response.headers()) {
            (gzip::decode(&response.url().clone(), self.into_stream()), None)
        } else {
            (self.into_stream(), length)
        }
    }

    pub fn into_stream(self) -> BoxStream<'static, Result<Bytes, Error>> {
        let state = (Attempts::new(self.client.settings()), self.position, self);
        stream::try_unfold(state, |(mut attempts, mut failed_at, mut download)| async move {
            loop {
                match download.piece().await {
                    Ok(None) if download.has_ended_early() => download.reconnect().await?,
                    Ok(piece) => return Ok(piece.map(|piece| (piece, (attempts, failed_at, download)))),
                    Err(error) => {
                        if download.position >= failed_at + PROGRESS_TO_RESET_RETRIES {
                            attempts = Attempts::new(download.client.settings());
                        }
                        if download.end == Some(download.position) {
                            return Ok(None);
                        }
                        failed_at = download.position;
                        download.connection.permit = None;
                        attempts.after(&error).await?;
                        download.reconnect().await?;
                    }
                }
            }
        })
        .boxed()
    }

    /// A server may send only the first part of a range, and leave it to the client to ask for the rest.
    fn has_ended_early(&self) -> bool {
        let Connection { response, requested, length, .. } = &self.connection;
        let end = self.end.into_iter().chain(*length).min();
        let has_progressed = self.position > *requested;
        response.status() == StatusCode::PARTIAL_CONTENT && has_progressed && end.is_some_and(|end| self.position < end)
    }

    async fn reconnect(&mut self) -> Result<(), Error> {
        self.connection.permit = None;
        let request = (self.requester)().await;
        self.connection = self.client.connect(request, self.position, self.end).await?;
        Ok(())
    }

    async fn piece(&mut self) -> Result<Option<Bytes>, Error> {
        let connection = &mut self.connection;
        let url = connection.response.url().clone();
        while let Some(piece) = self.client.piece(&url, &mut connection.response).await? {
            connection.position += piece.len() as u64;
            let new = usize::try_from(connection.position.saturating_sub(self.position)).unwrap_or(piece.len());
            if new > 0 {
                let mut piece = piece.slice(piece.len().saturating_sub(new)..);
                piece.truncate(self.end.and_then(|end| (end - self.position).try_into().ok()).unwrap_or(usize::MAX));
                self.position += piece.len() as u64;
                return Ok(Some(piece).filter(|piece| !piece.is_empty()));
            }
        }
        Ok(None)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::content_range;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

        #[test]
        fn a_content_range_gives_its_start_and_the_complete_length(start: u64, last: u64, length: Option<u64>) {
            let stated = length.map_or("*".to_owned(), |length| length.to_string());
            prop_assert_eq!(content_range(&format!("bytes {start}-{last}/{stated}")), Some((start, length)));
            prop_assert_eq!(content_range(&format!("bytes */{stated}")), None);
        }
    }
}
