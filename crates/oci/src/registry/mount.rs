//! Asks a registry to link a blob from another of its repositories, so that the blob does not cross the network.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use futures::stream::{self, StreamExt};
use net::{Method, Request, StatusCode, Url};

use super::host::Registry;
use super::session::Session;
use crate::{Digest, Error};

/// Mounts from one repository into another.
pub(super) struct Mounter {
    registry: Arc<Registry>,
    /// Its token must also cover the source. A token service may refuse that, which must not affect the uploads.
    session: Session,
    url: Url,
    is_refused: AtomicBool,
}

pub(super) enum Mount {
    Done,
    /// The blob has to be uploaded: to this location, if the registry has started an upload in place of the mount.
    Declined(Option<Url>),
}

impl Mounter {
    pub(super) fn new(registry: Arc<Registry>, name: &str, path: &str, from: &str) -> Self {
        let mut url = registry.url(path, &["blobs", "uploads", ""]);
        url.query_pairs_mut().append_pair("from", from);
        let session = Session::for_mount(registry.clone(), name, path, from);
        Self { registry, session, url, is_refused: false.into() }
    }

    /// One attempt, since some registries answer every mount with an error. Fails only if the registry is throttling.
    pub(super) async fn mount(&self, digest: Digest) -> Result<Mount, Error> {
        if self.is_refused.load(Ordering::Relaxed) {
            return Ok(Mount::Declined(None));
        }
        let mut request = Request::new(Method::POST, self.url.clone());
        request.url.query_pairs_mut().append_pair("mount", &digest.to_string());
        let (client, request) = (&self.registry.client, &request);
        let send = |authorization| async move {
            client.send_stream(&request.clone().authorized(authorization), 0, || stream::empty().boxed()).await
        };
        match self.session.authorized(&request.url, send).await {
            Ok(response) if response.status == StatusCode::CREATED => Ok(Mount::Done),
            Ok(response) if response.status == StatusCode::ACCEPTED => Ok(Mount::Declined(response.location())),
            Err(Error::Network(error)) if error.status() == Some(StatusCode::TOO_MANY_REQUESTS) => Err(error.into()),
            Err(Error::Network(_)) => Ok(Mount::Declined(None)),
            _ => {
                self.is_refused.store(true, Ordering::Relaxed);
                Ok(Mount::Declined(None))
            }
        }
    }
}
