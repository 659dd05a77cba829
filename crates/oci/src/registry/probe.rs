//! Requests that only test what a registry allows. They store nothing.

use net::{Method, Request, StatusCode};

use super::repository::{RegistryRepository, digest_header};
use super::session::{Access, Session};
use crate::{Action, Digest, Error, ReadOnlyTarget};

pub struct Probe<'a>(pub &'a RegistryRepository);

impl Probe<'_> {
    /// Asks for `/v2/`, which any registry answers with 200 or 401.
    pub async fn ping(&self) -> Result<(), Error> {
        let repository = self.0;
        let response = repository.registry.client.send(&Request::get(repository.registry.base.clone())).await?;
        if matches!(response.status, StatusCode::OK | StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN) {
            return Ok(());
        }
        Err(Error::invalid(
            &repository.registry.base,
            format!("not an OCI registry: the server answered {}", response.status),
        ))
    }

    /// Asks for `/v2/` as oras-go's `Ping` does: it must succeed, with a token that is not for any repository.
    pub async fn log_in(&self) -> Result<(), Error> {
        let repository = self.0;
        let session = Session::unscoped(repository.registry.clone(), repository.name(), &repository.path, Access::Pull);
        let (client, url) = (&repository.registry.client, &repository.registry.base);
        let send =
            |authorization| async { Ok(client.send(&Request::get(url.clone()).authorized(authorization)).await?) };
        match session.authorized(url, send).await?.status {
            StatusCode::OK => Ok(()),
            status => Err(Error::Refused(Box::new(session.refusal(Action::Ping, status)))),
        }
    }

    /// Resolves a tag as oras-go does, which needs more of the response to HEAD than [`ReadOnlyTarget::resolve`].
    pub async fn resolve_from_headers(&self, tag: &str) -> Result<Digest, Error> {
        let repository = self.0;
        let response = repository
            .accepted(Action::Read, repository.send(repository.manifest_request(Method::HEAD, tag)).await?)?;
        let has_all = ["content-type", "content-length"].iter().all(|name| response.header(name).is_some());
        let reason = "the response to HEAD must have `Docker-Content-Digest`, `Content-Type` and `Content-Length`; \
                      check whether a proxy removes one of them";
        digest_header(&response)
            .filter(|_| has_all)
            .ok_or_else(|| Error::invalid(format!("`{}:{tag}`", repository.name()), reason))
    }

    /// Starts an upload and abandons it, which shows whether a push is allowed and stores nothing.
    pub async fn push(&self) -> Result<(), Error> {
        let repository = self.0;
        repository.cancel(repository.begin().await?).await;
        Ok(())
    }
}
