//! Downloads a blob, with a token that is renewed whenever the download resumes.

use std::sync::Arc;

use futures::future::{FutureExt, TryFutureExt};
use futures::stream::{StreamExt, TryStreamExt};
use net::{Download, Request, StatusCode, Url};

use super::session::Session;
use crate::{Action, ByteStream, Error};

#[derive(Clone)]
pub(super) struct Blob {
    pub(super) client: net::Client,
    pub(super) session: Arc<Session>,
    pub(super) url: Url,
    pub(super) size: u64,
}

impl Blob {
    /// The bytes from `offset` to the end, on one connection.
    pub(super) fn rest(self, offset: u64) -> ByteStream {
        self.request(offset, None).map_ok(pieces).try_flatten_stream().boxed()
    }

    pub(super) async fn request(self, offset: u64, end: Option<u64>) -> Result<Download, Error> {
        let Self { client, session, url, size } = self;
        let request = Request::get(url).size(end.unwrap_or(size).saturating_sub(offset));
        let (_, generation) = session.current().await?;
        let shared = session.clone();
        let requester = move || {
            let (session, request) = (shared.clone(), request.clone());
            // Without a token the registry answers 401, which is then the error to report.
            async move { request.authorized(session.current().await.ok().and_then(|grant| grant.0)) }.boxed()
        };
        let mut download = client.download_with(requester.clone(), offset, end).await;
        if download.as_ref().is_err_and(|error| error.status() == Some(StatusCode::UNAUTHORIZED)) {
            session.renew(generation, true, "").await?;
            download = client.download_with(requester, offset, end).await;
        }
        download.map_err(|error| match error.status() {
            Some(status @ (StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN)) => {
                Error::Refused(Box::new(session.refusal(Action::PullBlob, status)))
            }
            _ => error.into(),
        })
    }
}

pub(super) fn pieces(download: Download) -> ByteStream {
    download.into_stream().err_into().boxed()
}
