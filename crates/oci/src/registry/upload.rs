//! Uploads a blob that cannot be mounted: in one request, and in chunks once a proxy has refused that.
//!
//! No chunk size suits every registry (GHCR: 4 MiB at most, ECR: 5 MiB at least, Google: none), but all accept one PUT.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use net::header::{CONTENT_RANGE, CONTENT_TYPE};
use net::{Cause, Method, Request, Response, StatusCode, Url};

use super::mount::{Mount, Mounter};
use super::repository::RegistryRepository;
use crate::{Action, Content, Descriptor, Error, ReadOnlyTarget};

/// The chunk sizes to try in turn, below the body limits of Cloudflare, a typical ingress and nginx by default.
const CHUNK_SIZES: [u64; 5] = [64 << 20, 16 << 20, 4 << 20, 1_000_000, 250_000];

impl RegistryRepository {
    pub(super) async fn upload(&self, descriptor: &Descriptor, content: &Content) -> Result<(), Error> {
        self.session.prepare_push().await;
        let (client, resets) = (&self.registry.client, AtomicUsize::new(0));
        let attempt = || async {
            // A declined mount starts an upload, which might expire if it had to wait for a permit again.
            let (mut permit, mut started) = (None, None);
            if let Some(mounter) = self.mounter(content).await {
                permit = Some(client.upload_permit(&self.registry.base).await);
                // Mounting a blob that is already there does no harm, and saves asking first.
                let Mount::Declined(location) = mounter.mount(descriptor.digest).await? else { return Ok(()) };
                started = location;
            }
            // Asked before every attempt, because the last may have succeeded and lost its reply.
            if self.has_blob(descriptor).await? {
                if let Some(location) = started {
                    self.cancel(location).await;
                }
                return Ok(());
            }
            let _permit = match permit {
                Some(permit) => permit,
                None => client.upload_permit(&self.registry.base).await,
            };
            let outcome =
                self.upload_within_body_limit(descriptor, content, started, resets.load(Ordering::Relaxed)).await;
            if matches!(&outcome, Err(Error::Network(error)) if matches!(error.cause, Cause::Broken(_))) {
                resets.fetch_add(1, Ordering::Relaxed);
            }
            outcome
        };
        client.retry_as(&Method::PUT, &self.registry.base, attempt).await
    }

    /// `None` unless the content is in this registry.
    async fn mounter(&self, content: &Content) -> Option<Arc<Mounter>> {
        let from = content.remote().filter(|from| from.registry == self.registry.base)?;
        let new = async { Arc::new(Mounter::new(self.registry.clone(), self.name(), &self.path, &from.path)) };
        Some(self.mounters.get(from.path.clone(), new).await)
    }

    /// Uploads with ever smaller bodies for as long as the answer is 413. The first attempt uses the `started` upload.
    async fn upload_within_body_limit(
        &self,
        blob: &Descriptor,
        content: &Content,
        mut started: Option<Url>,
        mut resets: usize,
    ) -> Result<(), Error> {
        let smaller = |size: u64| CHUNK_SIZES.into_iter().find(|chunk| *chunk < size);
        let size_is_fixed = self.registry.settings.chunk_size.is_some();
        loop {
            let allowed = blob.size.min(self.registry.largest_body.load(Ordering::Relaxed));
            let mut body = allowed;
            // A proxy may close the connection before its 413 can be read, and zot does so after a minute.
            if resets >= 2 && !size_is_fixed {
                body = body.min(CHUNK_SIZES[resets.min(CHUNK_SIZES.len() - 1)]);
            }
            let outcome = self.upload_once(blob, content, started.take(), body).await;
            let too_large = matches!(&outcome, Err(Error::Refused(no)) if no.status == StatusCode::PAYLOAD_TOO_LARGE);
            if body < allowed && !too_large && matches!(outcome, Err(Error::Refused(_))) {
                // Chunks were only an attempt to avoid the broken connections, and this registry rejects them.
                resets = 0;
                continue;
            }
            let Some(next) = smaller(body).filter(|_| too_large && !size_is_fixed) else { return outcome };
            if self.registry.largest_body.fetch_min(next, Ordering::Relaxed) > next {
                tracing::warn!(
                    "`{}` rejected a request of {body} bytes as too large; uploading in chunks of {next} bytes",
                    self.name()
                );
            }
        }
    }

    /// Starts an upload session, and returns its URL.
    pub(super) async fn begin(&self) -> Result<Url, Error> {
        let request = Request::new(Method::POST, self.url(&["blobs", "uploads", ""]));
        self.next_location(&self.accepted(Action::PushBlob, self.send(request).await?)?)
    }

    /// Cancelling is optional for registries, which also let an idle upload expire.
    pub(super) async fn cancel(&self, location: Url) {
        self.send(Request::new(Method::DELETE, location)).await.ok();
    }

    fn next_location(&self, response: &Response) -> Result<Url, Error> {
        response.location().ok_or_else(|| {
            Error::invalid(format!("`{}`", self.name()), "the registry did not return an upload location")
        })
    }

    /// One upload session: a single streamed PUT, or PATCH requests first if the blob is larger than `chunk`.
    async fn upload_once(
        &self,
        blob: &Descriptor,
        content: &Content,
        started: Option<Url>,
        chunk: u64,
    ) -> Result<(), Error> {
        let mut location = match started {
            Some(location) => location,
            None => self.begin().await?,
        };
        let mut sent = 0;
        while chunk < blob.size && sent < blob.size {
            let length = chunk.min(blob.size - sent);
            let range = format!("{sent}-{}", sent + length - 1);
            let request = Request::new(Method::PATCH, location).header(CONTENT_RANGE, range);
            location = self.next_location(&self.send_range(request, content, sent, length).await?)?;
            sent += length;
        }
        location.query_pairs_mut().append_pair("digest", &blob.digest.to_string());
        self.send_range(Request::new(Method::PUT, location), content, sent, blob.size - sent).await.map(drop)
    }

    /// Repeats the request only after a 401 or 429, which store nothing: distribution 2.8 would append a chunk twice.
    async fn send_range(
        &self,
        request: Request,
        content: &Content,
        offset: u64,
        length: u64,
    ) -> Result<Response, Error> {
        let (client, request) = (&self.registry.client, &request.header(CONTENT_TYPE, "application/octet-stream"));
        let send = |authorization| async move {
            client
                .send_stream(&request.clone().authorized(authorization), length, || content.range(offset, length))
                .await
        };
        let attempt = || async {
            match self.session.authorized(&request.url, send).await {
                Err(Error::Network(error)) if error.status() == Some(StatusCode::TOO_MANY_REQUESTS) => Err(error),
                outcome => Ok(outcome),
            }
        };
        self.accepted(Action::PushBlob, client.retry_as(&request.method, &request.url, attempt).await??)
    }
}
