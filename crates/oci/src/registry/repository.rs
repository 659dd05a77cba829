//! One repository of a registry: its tags, manifests and blobs.

use std::collections::HashSet;
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use async_trait::async_trait;
use futures::stream::{self, StreamExt};
use net::header::{ACCEPT, CONTENT_TYPE};
use net::{Method, Request, Response, StatusCode, Url};
use serde::Deserialize;

use super::download::Blob;
use super::host::Registry;
use super::mount::Mounter;
use super::ranges;
use super::session::{Access, Session};
use crate::content::Remote;
use crate::manifest::SIZE_LIMIT;
use crate::{
    Action, ByteStream, Content, Descriptor, Digest, Document, Error, INDEX, MANIFEST, Manifest, Memo, ReadOnlyTarget,
    Refusal, Target,
};

/// Docker's types are listed so that a tag that points to one is not reported as absent.
const DOCKER_TYPES: [&str; 2] = [
    "application/vnd.docker.distribution.manifest.list.v2+json",
    "application/vnd.docker.distribution.manifest.v2+json",
];
const MAX_PAGES: usize = 10_000;

pub struct RegistryRepository {
    pub(super) registry: Arc<Registry>,
    pub(super) session: Arc<Session>,
    name: String,
    pub(super) path: String,
    access: Access,
    /// Whether a denial has been treated as "not found".
    saw_denial_as_absent: AtomicBool,
    /// The blobs that this run has stored or found, so that each is checked only once.
    pushed: Memo<Digest, ()>,
    /// By the path of the repository that they mount from.
    pub(super) mounters: Memo<String, Arc<Mounter>>,
}

/// Not `oci-spec`'s `TagList`, which rejects the `null` that distribution sends when the last tag is deleted.
#[derive(Deserialize)]
struct TagPage {
    tags: Option<Vec<String>>,
}

#[derive(Deserialize)]
struct CatalogPage {
    repositories: Option<Vec<String>>,
}

impl RegistryRepository {
    pub(super) fn new(registry: Arc<Registry>, name: &str, path: &str, access: Access) -> Self {
        let session = Arc::new(Session::new(registry.clone(), name, path, access));
        let (name, path) = (name.to_owned(), path.to_owned());
        let (saw_denial_as_absent, pushed, mounters) = Default::default();
        Self { registry, session, name, path, access, saw_denial_as_absent, pushed, mounters }
    }

    /// The paths of all the repositories in this one's registry that its credential can see.
    pub async fn catalog(&self) -> Result<Vec<String>, Error> {
        let session = Arc::new(Session::for_catalog(self.registry.clone(), &self.name, &self.path));
        let lister = Self { session, ..Self::new(self.registry.clone(), &self.name, &self.path, Access::Pull) };
        let pages = lister.pages(Action::ListRepositories, self.registry.url("_catalog", &[])).await?;
        let mut paths = Vec::new();
        for page in pages.ok_or_else(|| lister.refusal(Action::ListRepositories, StatusCode::NOT_FOUND, b""))? {
            let page: CatalogPage = serde_json::from_slice(&page)
                .map_err(|error| Error::invalid(&self.registry.base, format!("its catalog is not valid: {error}")))?;
            paths.extend(page.repositories.unwrap_or_default());
        }
        Ok(paths)
    }

    /// Where the credential came from, once the registry has asked for one.
    pub fn login(&self) -> Option<String> {
        self.session.login()
    }

    pub(super) fn url(&self, segments: &[&str]) -> Url {
        self.registry.url(&self.path, segments)
    }

    pub(super) async fn send(&self, request: Request) -> Result<Response, Error> {
        if !matches!(request.method, Method::GET | Method::HEAD) {
            self.session.prepare_push().await;
        }
        let (client, request) = (&self.registry.client, &request);
        let send = |authorization| async move { Ok(client.send(&request.clone().authorized(authorization)).await?) };
        let response = self.session.authorized(&request.url, send).await?;
        if response.status.is_success() || response.status == StatusCode::NOT_FOUND {
            self.registry.record_accepted(&self.path);
        }
        Ok(response)
    }

    pub(super) fn accepted(&self, action: Action, response: Response) -> Result<Response, Error> {
        if response.status.is_success() {
            Ok(response)
        } else {
            Err(self.refusal(action, response.status, &response.body))
        }
    }

    pub(super) fn refusal(&self, action: Action, status: StatusCode, body: &[u8]) -> Error {
        // Not `oci-spec`'s `ErrorResponse`, which rejects codes outside the specification, such as ECR's `TAG_INVALID`.
        let envelope: serde_json::Value = serde_json::from_slice(body).unwrap_or_default();
        let first = &envelope["errors"][0];
        let mut message = first["message"].as_str().unwrap_or_default().to_owned();
        // GitLab and Artifactory put the real reason there. On a 401 it only repeats the scope.
        if !first["detail"].is_null() && status != StatusCode::UNAUTHORIZED {
            message = format!("{message} {}", first["detail"]);
        }
        message.truncate(message.floor_char_boundary(400));
        let code = first["code"].as_str().unwrap_or_default().chars().take(64).collect();
        Error::Refused(Box::new(Refusal { code, message, ..self.session.refusal(action, status) }))
    }

    /// `None` if not found. Artifactory uses 403 for that and Quay 401, so before a push those count too, and the push
    /// decides.
    async fn find(&self, action: Action, request: Request) -> Result<Option<Response>, Error> {
        let was_pushing = self.session.is_pushing().await;
        let response = self.send(request).await?;
        let may_be_absent = !was_pushing && self.session.refusal(action, response.status).may_be_absent;
        match (response.status, self.access) {
            (StatusCode::NOT_FOUND, _) => Ok(None),
            (StatusCode::FORBIDDEN, Access::Push) => {
                self.saw_denial_as_absent.store(true, Ordering::Relaxed);
                Ok(None)
            }
            (_, Access::Push) if may_be_absent => Ok(None),
            (_, Access::Preview) if may_be_absent => {
                if !self.saw_denial_as_absent.swap(true, Ordering::Relaxed) {
                    tracing::warn!(
                        "the registry denied read access to `{}`; the plan assumes that the repository does not exist \
                         yet, which `tofumirror doctor` can confirm",
                        self.name
                    );
                }
                Ok(None)
            }
            _ => self.accepted(action, response).map(Some),
        }
    }

    fn download_of(&self, descriptor: &Descriptor) -> Blob {
        let url = self.url(&["blobs", &descriptor.digest.to_string()]);
        Blob { client: self.registry.client.clone(), session: self.session.clone(), url, size: descriptor.size }
    }

    async fn head_blob(&self, digest: Digest) -> Result<Option<Response>, Error> {
        self.find(Action::Read, Request::new(Method::HEAD, self.url(&["blobs", &digest.to_string()]))).await
    }

    pub(super) fn manifest_request(&self, method: Method, reference: &str) -> Request {
        let accept = [[INDEX, MANIFEST], DOCKER_TYPES].concat().join(", ");
        Request::new(method, self.url(&["manifests", reference])).header(ACCEPT, accept).limit(SIZE_LIMIT)
    }

    async fn get_manifest(&self, reference: &str, expected: Option<Digest>) -> Result<Option<Manifest>, Error> {
        let found = self.find(Action::Read, self.manifest_request(Method::GET, reference)).await?;
        let place = format!("`{}{}{reference}`", self.name, if expected.is_some() { '@' } else { ':' });
        found.map(|response| Manifest::parse(&place, response.body, expected)).transpose()
    }

    /// One attempt, so that a retry reads the tag again instead of overwriting what was written in the meantime.
    async fn write_tag(&self, tag: &str, manifest: &Manifest, before: Option<Digest>) -> Result<bool, Error> {
        let (client, wanted) = (&self.registry.client, Some(manifest.digest()));
        let _permit = client.upload_permit(&self.registry.base).await;
        let started = Instant::now();
        let current = self.resolve(tag).await?;
        if current == wanted || current != before {
            return Ok(current == wanted);
        }
        if current.is_none() && self.saw_denial_as_absent.load(Ordering::Relaxed) {
            // A login that may push but not pull sees every tag as absent, and would overwrite it.
            self.push_manifest(manifest).await?;
            let request = self.manifest_request(Method::HEAD, &manifest.digest().to_string());
            self.accepted(Action::Read, self.send(request).await?)?;
        }
        let request = Request::new(Method::PUT, self.url(&["manifests", tag]));
        let (request, body) =
            (&request.header(CONTENT_TYPE, manifest.media_type()), &Content::from_bytes(manifest.bytes().clone()));
        let send = |authorization| async move {
            client
                .send_stream(&request.clone().authorized(authorization), manifest.bytes().len() as u64, || body.open(0))
                .await
        };
        let response = self.session.authorized(&request.url, send).await?;
        self.registry.record_tag_write(started.elapsed());
        self.check_stored(Action::PushTag, response, manifest).map(|()| true)
    }

    async fn delete_reference(&self, reference: &str) -> Result<(), Error> {
        let response = self.send(self.manifest_request(Method::DELETE, reference)).await?;
        if response.status == StatusCode::NOT_FOUND {
            Ok(())
        } else {
            self.accepted(Action::Delete, response).map(drop)
        }
    }

    fn check_stored(&self, action: Action, response: Response, manifest: &Manifest) -> Result<(), Error> {
        if digest_header(&self.accepted(action, response)?).is_some_and(|stored| stored != manifest.digest()) {
            return Err(Error::invalid(
                format!("`{}`", self.name),
                "the registry modified a manifest when storing it, so its digest changed",
            ));
        }
        Ok(())
    }

    /// The bodies of a list's pages, or `None` if there is no such list. Only `Link` tells whether more follow.
    async fn pages(&self, action: Action, first: Url) -> Result<Option<Vec<bytes::Bytes>>, Error> {
        let (mut pages, mut seen, mut next) = (Vec::new(), HashSet::new(), Some(first));
        while let Some(url) = next.filter(|url| seen.insert(url.clone())) {
            let response = self.send(Request::get(url)).await?;
            if response.status == StatusCode::NOT_FOUND && pages.is_empty() {
                return Ok(None);
            }
            let response = self.accepted(action, response)?;
            if pages.len() == MAX_PAGES {
                return Err(Error::invalid(
                    format!("`{}`", self.name),
                    format!("the registry returned a list of more than {MAX_PAGES} pages"),
                ));
            }
            next = next_page(&response);
            pages.push(response.body);
        }
        Ok(Some(pages))
    }
}

pub(super) fn digest_header(response: &Response) -> Option<Digest> {
    response.header("docker-content-digest")?.parse().ok()
}

fn next_page(response: &Response) -> Option<Url> {
    let links = response.headers("link").flat_map(|header| header.split('<')).filter_map(|link| link.split_once('>'));
    let mut next = links.filter(|(_, parameters)| parameters.contains("next") || !parameters.contains("rel"));
    response.url.join(next.next()?.0).ok()
}

#[async_trait]
impl ReadOnlyTarget for RegistryRepository {
    fn name(&self) -> &str {
        &self.name
    }

    async fn tags(&self) -> Result<Vec<String>, Error> {
        let mut tags = Vec::new();
        for page in self.pages(Action::ListTags, self.url(&["tags", "list"])).await?.unwrap_or_default() {
            let page: TagPage = serde_json::from_slice(&page).map_err(|error| {
                Error::invalid(
                    format!("`{}`", self.name),
                    format!("the registry returned an invalid tag list: {error}"),
                )
            })?;
            tags.extend(page.tags.unwrap_or_default());
        }
        Ok(tags)
    }

    async fn tagged(&self, tag: &str) -> Result<Option<Manifest>, Error> {
        let found = self.get_manifest(tag, None).await;
        // A 403 may mean "not found". No push follows to tell the two apart, so the tag list is checked.
        let forbidden = matches!(&found, Err(Error::Refused(refusal)) if refusal.status == StatusCode::FORBIDDEN);
        if forbidden && self.tags().await.is_ok_and(|tags| !tags.iter().any(|listed| listed == tag)) {
            return Ok(None);
        }
        found
    }

    async fn manifest(&self, digest: Digest) -> Result<Option<Manifest>, Error> {
        self.get_manifest(&digest.to_string(), Some(digest)).await
    }

    /// Uses HEAD if the response has the digest, since Docker Hub counts each GET as a pull.
    async fn resolve(&self, tag: &str) -> Result<Option<Digest>, Error> {
        let Some(response) = self.find(Action::Read, self.manifest_request(Method::HEAD, tag)).await? else {
            return Ok(None);
        };
        match digest_header(&response) {
            Some(digest) => Ok(Some(digest)),
            None => Ok(self.tagged(tag).await?.map(|manifest| manifest.digest())),
        }
    }

    async fn has_manifest(&self, digest: Digest) -> Result<bool, Error> {
        Ok(self.find(Action::Read, self.manifest_request(Method::HEAD, &digest.to_string())).await?.is_some())
    }

    async fn blob_size(&self, digest: Digest) -> Result<Option<u64>, Error> {
        let Some(response) = self.head_blob(digest).await? else { return Ok(None) };
        let size = response.header("content-length").and_then(|length| length.parse().ok());
        size.map(Some)
            .ok_or_else(|| Error::invalid(format!("`{}`", self.name), "the registry did not report the size of a blob"))
    }

    /// Uses only the status, since proxies change the `Content-Length` of a response to HEAD.
    async fn has_blob(&self, descriptor: &Descriptor) -> Result<bool, Error> {
        Ok(self.head_blob(descriptor.digest).await?.is_some())
    }

    fn blob(&self, descriptor: &Descriptor) -> Content {
        let (registry, blob, size) = (self.registry.clone(), self.download_of(descriptor), descriptor.size);
        let content = Content::new(move |offset| {
            // A registry answers a range that starts at the end with 416.
            if offset > 0 && offset == size {
                stream::empty().boxed()
            } else if registry.settings.parallel_ranges {
                ranges::download(blob.clone(), offset, registry.ranges_ahead.clone())
            } else {
                blob.clone().rest(offset)
            }
        });
        let missing = Error::Missing { place: format!("`{}`", self.name), digest: descriptor.digest };
        let content = content.map_err(move |error| match error {
            Error::Network(network) if network.status() == Some(StatusCode::NOT_FOUND) => missing.clone(),
            other => other,
        });
        let remote = Remote { registry: self.registry.base.clone(), path: self.path.clone() };
        content.verified(format!("a blob of `{}`", self.name), descriptor).stored_in(remote)
    }

    async fn blob_part(&self, descriptor: &Descriptor, bytes: Range<u64>) -> Result<Option<ByteStream>, Error> {
        ranges::part(self.download_of(descriptor), bytes).await
    }

    async fn referrers(&self, digest: Digest) -> Result<Option<Vec<Descriptor>>, Error> {
        let pages = match self.pages(Action::ListReferrers, self.url(&["referrers", &digest.to_string()])).await {
            // Registries without the referrers API answer this unknown path with various errors.
            Err(Error::Refused(refusal)) if !refusal.is_denial() => None,
            pages => pages?,
        };
        let index = |page: &bytes::Bytes| serde_json::from_slice::<Document>(page).ok()?.manifests;
        Ok(pages.and_then(|pages| pages.iter().map(index).collect::<Option<Vec<_>>>()).map(|pages| pages.concat()))
    }
}

#[async_trait]
impl Target for RegistryRepository {
    async fn push_blob(&self, descriptor: &Descriptor, content: Content) -> Result<(), Error> {
        let content = content.size_checked(format!("a blob of `{}`", self.name), descriptor);
        self.pushed.try_get(descriptor.digest, self.upload(descriptor, &content)).await
    }

    async fn push_manifest(&self, manifest: &Manifest) -> Result<(), Error> {
        let request = Request::new(Method::PUT, self.url(&["manifests", &manifest.digest().to_string()]));
        let response = self.send(request.body(manifest.media_type(), manifest.bytes().clone())).await?;
        self.check_stored(Action::PushManifest, response, manifest)
    }

    /// Registries have no compare-and-swap, so the tag is read just before it is written.
    async fn tag(&self, tag: &str, manifest: &Manifest, before: Option<Digest>) -> Result<bool, Error> {
        self.session.prepare_push().await;
        let write = || self.write_tag(tag, manifest, before);
        let error = match self.registry.client.retry_as(&Method::PUT, &self.registry.base, write).await {
            Err(error) => error,
            written => return written,
        };
        // The write may have taken effect after all, or an immutable tag may have been written by another process.
        match self.resolve(tag).await {
            Ok(after) if after != before => Ok(after == Some(manifest.digest())),
            _ => Err(error),
        }
    }

    fn settling_time(&self) -> Option<Duration> {
        Some(self.registry.settling_time())
    }

    async fn delete(&self, tag: Option<&str>, digest: Digest) -> Result<(), Error> {
        let outcome = self.delete_reference(&digest.to_string()).await;
        let needs_untagging =
            outcome.as_ref().is_err_and(|error| error.refusal().is_some_and(Refusal::is_still_tagged));
        match tag {
            Some(tag) if needs_untagging && self.resolve(tag).await? == Some(digest) => {
                self.delete_reference(tag).await?;
                self.delete_reference(&digest.to_string()).await
            }
            _ => outcome,
        }
    }
}
