//! Notices an upload that makes no progress. reqwest's own timeout would limit the total duration instead.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use bytes::Bytes;
use futures::stream::{self, BoxStream, StreamExt};
use tokio::time::Instant;
use url::Url;

use crate::{Cause, Error};

/// A request body as the HTTP client takes it.
pub type Outgoing = BoxStream<'static, std::io::Result<Bytes>>;

struct Watch<E> {
    /// `None` while the body waits for its own source, which is not the server's fault.
    last_progress: Option<Instant>,
    failure: Option<E>,
}

/// Runs `send` on `body`, and fails if the server neither accepts data nor responds for `timeout`.
///
/// An error of the body itself is returned in place of the broken request that it causes.
pub async fn watched<T, E, F>(
    url: &Url,
    timeout: Duration,
    mut body: BoxStream<'static, Result<Bytes, E>>,
    send: impl FnOnce(Outgoing) -> F,
) -> Result<T, E>
where
    E: From<Error> + Send + 'static,
    F: Future<Output = Result<T, E>>,
{
    let watch = Arc::new(Mutex::new(Watch { last_progress: Some(Instant::now()), failure: None }));
    let seen = watch.clone();
    let body = stream::poll_fn(move |context| {
        let next = body.poll_next_unpin(context);
        let mut watch = seen.lock().unwrap();
        watch.last_progress = next.is_ready().then(Instant::now);
        next.map_err(|error| {
            watch.failure = Some(error);
            std::io::Error::other("the request body could not be read")
        })
    });
    let stalled = async {
        loop {
            let last_progress = watch.lock().unwrap().last_progress.unwrap_or_else(Instant::now);
            if last_progress.elapsed() >= timeout {
                break;
            }
            tokio::time::sleep_until(last_progress + timeout).await;
        }
    };
    let result = tokio::select! {
        result = send(body.boxed()) => result,
        () = stalled => Err(Error::new(url, Cause::Stalled(timeout)).into()),
    };
    let failure = watch.lock().unwrap().failure.take();
    failure.map_or(result, Err)
}
