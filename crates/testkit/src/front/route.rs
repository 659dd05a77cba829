//! Parses a path of the distribution API.

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Endpoint {
    Upload,
    Blob,
    Manifest,
    Tags,
    Referrers,
    /// Nothing that belongs to a repository, such as `/v2/`.
    Root,
}

pub(super) struct Route {
    pub(super) endpoint: Endpoint,
    pub(super) repository: String,
    /// A tag, a digest or an upload's ID.
    pub(super) reference: String,
}

impl Route {
    pub(super) fn parse(path: &str) -> Self {
        let segments: Vec<_> = path.strip_prefix("/v2/").unwrap_or_default().split('/').collect();
        let (endpoint, repository, reference): (_, &[&str], _) = match &segments[..] {
            [repository @ .., "blobs", "uploads", id] => (Endpoint::Upload, repository, *id),
            [repository @ .., "blobs", digest] => (Endpoint::Blob, repository, *digest),
            [repository @ .., "manifests", reference] => (Endpoint::Manifest, repository, *reference),
            [repository @ .., "referrers", digest] => (Endpoint::Referrers, repository, *digest),
            [repository @ .., "tags", "list"] => (Endpoint::Tags, repository, ""),
            _ => (Endpoint::Root, &[], ""),
        };
        Self { endpoint, repository: repository.join("/"), reference: reference.into() }
    }

    pub(super) fn is_tag(&self) -> bool {
        self.endpoint == Endpoint::Manifest && !self.reference.contains(':')
    }
}
