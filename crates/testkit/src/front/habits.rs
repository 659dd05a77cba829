//! What hosted registries, and the proxies in front of them, do differently from `distribution`.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use axum::body::{Body, to_bytes};
use axum::extract::Request;
use axum::response::Response;
use hyper::{Method, StatusCode};
use serde_json::{Value, json};

use super::State;
use super::route::{Endpoint, Route};
use crate::digest;
use crate::registry::{ACCEPT, INDEX};
use crate::server::{drain, field, header, refusal, respond, respond_json};

/// Quirks of hosted registries. Each is off by default, and they can be combined.
#[derive(Clone, Default)]
#[expect(clippy::struct_excessive_bools, reason = "the switches are independent")]
pub struct Habits {
    /// Every Nth request, for a token too, gets 429 with `Retry-After: 1`.
    pub throttle_every: Option<usize>,
    /// A token expires after this many requests, long before its stated expiry.
    pub token_uses: Option<usize>,
    /// A second write to a tag gets this status, even with the same content: 400 (ECR), 409 (Quay) or 412 (Harbor).
    pub immutable_tags: Option<u16>,
    /// Tag lists come in pages of at most this many, whatever `n` asks for (Quay).
    pub tags_per_page: Option<usize>,
    /// A larger request body gets 413 with an HTML page (nginx, Cloudflare).
    pub max_body: Option<usize>,
    /// A repository with more path segments gets 401 (GitLab, Docker Hub).
    pub max_depth: Option<usize>,
    /// Only these repositories exist, and a push creates no other (ECR).
    pub repositories: Option<Vec<String>>,
    /// A stored manifest is acknowledged without `Location`.
    pub no_location: bool,
    /// `Location` has no scheme or host (Google).
    pub relative_locations: bool,
    /// A chunk is acknowledged with 201 and a `Range` that does not advance (ECR).
    pub odd_chunk_replies: bool,
    /// An absent manifest or blob gets 403 (Artifactory).
    pub forbid_absent: bool,
    /// A blob's download is redirected to another host, and once more on that host. crane refuses to follow.
    pub redirect_blobs: bool,
    /// An upload's requests with this method are redirected in the same way. After `POST`, the upload stays there.
    pub redirect_uploads: Option<&'static str>,
    /// There is a referrers API, which knows the manifests that were pushed through this front.
    pub referrers: bool,
    /// Listing tags needs a token with `metadata_read` (ACR).
    pub metadata_scope: bool,
    /// A request for a token with `delete` gets 400, and `push` allows deleting (Quay).
    pub no_delete_scope: bool,
    /// A repository is created by a token that can push to it, and until then every token is denied (Quay).
    pub deny_absent: bool,
    /// `/v2/` is denied to an anonymous token, even if repositories are public (Harbor).
    pub ping_needs_login: bool,
    /// A manifest cannot be deleted before its tags are (Google).
    pub untag_before_delete: bool,
    /// A request to mount a blob gets this status. With 202, it starts an upload instead.
    pub mount_status: Option<u16>,
    /// A download is sent whole, whatever `Range` asks for.
    pub ignore_ranges: bool,
    /// A request for a longer range gets only this many bytes of it.
    pub longest_range: Option<u64>,
}

impl Habits {
    pub(super) fn is_too_deep(&self, repository: &str) -> bool {
        self.max_depth.is_some_and(|depth| repository.split('/').count() > depth)
    }

    /// The refusals of a proxy, which come before the registry checks the login.
    pub(super) fn refuse_before_login(&self, state: &State, request: &Request) -> Option<Response> {
        let number = state.requests.fetch_add(1, Ordering::Relaxed) + 1;
        if self.throttle_every.is_some_and(|every| number.is_multiple_of(every)) {
            let mut reply = refusal(429, "TOOMANYREQUESTS", "too many requests");
            reply.headers_mut().insert("retry-after", 1.into());
            return Some(reply);
        }
        let length: usize = header(request.headers(), "content-length")?.parse().ok()?;
        (length > self.max_body?).then(too_large)
    }

    pub(super) async fn answer(&self, state: &State, route: &Route, mut request: Request) -> Response {
        let method = request.method().clone();
        if let Some(reply) = self.refuse(state, route, &method).await {
            return drain(request, reply).await;
        }
        if self.ignore_ranges {
            request.headers_mut().remove("range");
        }
        if let Some(longest) = self.longest_range
            && let Some((first, last)) =
                header(request.headers(), "range").and_then(|range| range.strip_prefix("bytes=")?.split_once('-'))
        {
            let first: u64 = first.parse().unwrap();
            let last = last.parse().unwrap_or(u64::MAX).min(first + longest - 1);
            request.headers_mut().insert("range", format!("bytes={first}-{last}").parse().unwrap());
        }
        match self.mount_status.filter(|_| !field(request.uri().query().unwrap_or_default(), "mount").is_empty()) {
            Some(202) => *request.uri_mut() = request.uri().path().parse().unwrap(),
            Some(status) => return drain(request, refusal(status, "UNSUPPORTED", "cannot mount")).await,
            None => {}
        }
        // A body of undeclared length has to be counted.
        if let Some(limit) = self.max_body.filter(|_| request.headers().contains_key("transfer-encoding")) {
            let (parts, body) = request.into_parts();
            match to_bytes(body, usize::MAX).await {
                Ok(body) if body.len() <= limit => request = Request::from_parts(parts, body.into()),
                _ => return too_large(),
            }
        }
        let response = match (&method, route.endpoint, self.tags_per_page) {
            (&Method::GET, Endpoint::Tags, Some(size)) => page_of_tags(state, &request.into_parts().0.uri, size).await,
            (&Method::GET, Endpoint::Referrers, _) if self.referrers => list_referrers(state, route),
            (&Method::PUT, Endpoint::Manifest, _) if self.referrers => put_referrer(state, route, request).await,
            (&Method::GET, Endpoint::Blob, _) if self.redirect_blobs => to_storage(state, request).await,
            (_, Endpoint::Upload, _) if self.redirect_uploads == Some(method.as_str()) => {
                return to_storage(state, request).await;
            }
            _ => state.forward(request).await,
        };
        self.rewrite_response(&method, route, response)
    }

    async fn refuse(&self, state: &State, route: &Route, method: &Method) -> Option<Response> {
        let repository = &route.repository;
        if self.is_too_deep(repository) {
            return Some(refusal(401, "UNAUTHORIZED", "insufficient_scope: authorization failed"));
        }
        if route.endpoint != Endpoint::Root && self.repositories.as_ref().is_some_and(|all| !all.contains(repository)) {
            return Some(refusal(404, "NAME_UNKNOWN", &format!("the repository `{repository}` does not exist")));
        }
        if self.untag_before_delete && method == Method::DELETE && route.endpoint == Endpoint::Manifest {
            return untag_or_refuse(state, route).await;
        }
        let status = self.immutable_tags.filter(|_| method == Method::PUT && route.is_tag())?;
        let probe = Request::head(format!("/v2/{repository}/manifests/{}", route.reference)).header("accept", ACCEPT);
        let exists = state.forward(probe.body(Body::empty()).unwrap()).await.status().is_success();
        let code = match status {
            409 => "TAG_IMMUTABLE",
            412 => "PRECONDITION",
            _ => "TAG_INVALID",
        };
        exists.then(|| refusal(status, code, "the tag exists and cannot be overwritten because it is immutable"))
    }

    fn rewrite_response(&self, method: &Method, route: &Route, mut response: Response) -> Response {
        let is_content = matches!(route.endpoint, Endpoint::Manifest | Endpoint::Blob);
        if response.status() == StatusCode::NOT_FOUND {
            if self.forbid_absent && is_content {
                return refusal(403, "DENIED", "forbidden");
            }
            // `distribution` has no empty repositories, but on a hosted registry they have an empty tag list.
            if self.repositories.is_some() && route.endpoint == Endpoint::Tags {
                return respond_json(200, &json!({ "name": route.repository, "tags": null }));
            }
        }
        if self.odd_chunk_replies && method == Method::PATCH && response.status().is_success() {
            *response.status_mut() = StatusCode::CREATED;
            response.headers_mut().insert("range", "0-0".parse().unwrap());
        }
        let headers = response.headers_mut();
        if self.no_location && route.endpoint == Endpoint::Manifest {
            headers.remove("location");
        }
        if self.relative_locations
            && route.endpoint != Endpoint::Blob
            && let Some((_, path)) = header(headers, "location").and_then(|location| location.split_once("/v2/"))
        {
            headers.insert("location", format!("/v2/{path}").parse().unwrap());
        }
        response
    }
}

fn too_large() -> Response {
    respond(413, &[("content-type", "text/html")], "<html><body><h1>413 Request Entity Too Large</h1></body></html>")
}

fn redirect(location: &str) -> Response {
    respond(307, &[("location", location)], ())
}

async fn to_storage(state: &State, request: Request) -> Response {
    let reply = redirect(&format!("https://{}/edge{}", state.storage.get().unwrap(), request.uri()));
    drain(request, reply).await
}

/// The second host. It needs no login, and the log shows whether a client sent credentials anyway.
pub(super) async fn answer_storage(state: Arc<State>, mut request: Request) -> Response {
    let target = request.uri().to_string();
    if let Some(rest) = target.strip_prefix("/edge") {
        return drain(request, redirect(&format!("/object{rest}"))).await;
    }
    *request.uri_mut() = target.trim_start_matches("/object").parse().unwrap();
    state.forward(request).await
}

async fn untag_or_refuse(state: &State, route: &Route) -> Option<Response> {
    let repository = &route.repository;
    if route.is_tag() {
        state.untagged.lock().unwrap().insert((repository.clone(), route.reference.clone()));
        return Some(respond(202, &[], ()));
    }
    let get = async |path: &str| {
        let request = Request::get(format!("/v2/{repository}/{path}")).header("accept", ACCEPT);
        to_bytes(state.forward(request.body(Body::empty()).unwrap()).await.into_body(), usize::MAX).await.unwrap()
    };
    let list: Value = serde_json::from_slice(&get("tags/list").await).unwrap();
    for tag in list["tags"].as_array()?.iter().filter_map(Value::as_str) {
        let is_deleted = state.untagged.lock().unwrap().contains(&(repository.clone(), tag.to_owned()));
        if !is_deleted && digest(&get(&format!("manifests/{tag}")).await) == route.reference {
            return Some(refusal(400, "GOOGLE_MANIFEST_DANGLING_TAG", "Manifest is still referenced by tag"));
        }
    }
    None
}

async fn page_of_tags(state: &State, uri: &hyper::Uri, size: usize) -> Response {
    let all = state.forward(Request::get(uri.path()).body(Body::empty()).unwrap()).await;
    if !all.status().is_success() {
        return all;
    }
    let mut list: Value = serde_json::from_slice(&to_bytes(all.into_body(), usize::MAX).await.unwrap()).unwrap();
    let mut tags: Vec<String> = serde_json::from_value(list["tags"].take()).unwrap_or_default();
    let after = field(uri.query().unwrap_or_default(), "last").concat();
    tags.retain(|tag| *tag > after);
    tags.sort();
    let link = (tags.len() > size).then(|| format!("<{}?n={size}&last={}>; rel=\"next\"", uri.path(), tags[size - 1]));
    tags.truncate(size);
    list["tags"] = tags.into();
    let mut page = respond_json(200, &list);
    page.headers_mut().extend(link.map(|link| (hyper::header::LINK, link.parse().unwrap())));
    page
}

fn list_referrers(state: &State, route: &Route) -> Response {
    let referrers = state.referrers.lock().unwrap();
    let manifests = referrers.get(&(route.repository.clone(), route.reference.clone())).map_or(&[][..], Vec::as_slice);
    let index = json!({ "schemaVersion": 2, "mediaType": INDEX, "manifests": manifests });
    respond(200, &[("content-type", INDEX)], index.to_string())
}

async fn put_referrer(state: &State, route: &Route, request: Request) -> Response {
    let (parts, body) = request.into_parts();
    let Ok(body) = to_bytes(body, usize::MAX).await else { return respond(400, &[], ()) };
    let mut response = state.forward(Request::from_parts(parts, body.clone().into())).await;
    let manifest: Value = serde_json::from_slice(&body).unwrap_or_default();
    if let Some(subject) = manifest["subject"]["digest"].as_str().filter(|_| response.status().is_success()) {
        let descriptor = json!({
            "mediaType": manifest["mediaType"],
            "artifactType": manifest.get("artifactType").unwrap_or(&manifest["config"]["mediaType"]),
            "digest": digest(&body),
            "size": body.len(),
            "annotations": manifest.get("annotations").unwrap_or(&json!({})),
        });
        let mut referrers = state.referrers.lock().unwrap();
        let known = referrers.entry((route.repository.clone(), subject.into())).or_default();
        if !known.contains(&descriptor) {
            known.push(descriptor);
        }
        response.headers_mut().insert("oci-subject", subject.parse().unwrap());
    }
    response
}
