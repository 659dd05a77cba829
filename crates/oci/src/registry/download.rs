//! Starts the download of a blob, with a token that is renewed whenever the download resumes.

use std::sync::Arc;

use futures::future::FutureExt;
use net::{Request, StatusCode, Url};

use super::session::Session;
use crate::{Action, Error};

pub(super) async fn download(
    client: net::Client,
    session: Arc<Session>,
    url: Url,
    offset: u64,
) -> Result<net::Download, Error> {
    let (_, generation) = session.current().await?;
    let shared = session.clone();
    let requester = move || {
        let (session, url) = (shared.clone(), url.clone());
        // Without a token the registry answers 401, which is then the error to report.
        async move { Request::get(url).authorized(session.current().await.ok().and_then(|grant| grant.0)) }.boxed()
    };
    let mut download = client.download_with(requester.clone(), offset).await;
    if download.as_ref().is_err_and(|error| error.status() == Some(StatusCode::UNAUTHORIZED)) {
        session.renew(generation, true, "").await?;
        download = client.download_with(requester, offset).await;
    }
    download.map_err(|error| match error.status() {
        Some(status @ (StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN)) => {
            Error::Refused(Box::new(session.refusal(Action::PullBlob, status)))
        }
        _ => error.into(),
    })
}
