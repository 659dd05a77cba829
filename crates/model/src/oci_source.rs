//! A module source of the form `oci://host[:port]/repository[//subdir][?tag=TAG | ?digest=DIGEST]`.

use crate::Template;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct OciSource {
    /// `host[:port]/path`, with the host as [`pulled_as`] gives it.
    pub repository: String,
    pub subdir: String,
    /// A tag, or a digest, which unlike a tag has a colon in it.
    pub reference: String,
}

impl OciSource {
    /// `None` for any other source, and for one that tofu rejects.
    pub fn parse(text: &str) -> Option<Self> {
        let text = text.strip_prefix("oci::").unwrap_or(text).strip_prefix("oci://")?;
        let (location, query) = text.split_once('?').unwrap_or((text, "tag=latest"));
        let (repository, subdir) = location.split_once("//").unwrap_or((location, ""));
        let is_tag = |tag: &str| {
            !tag.starts_with(['.', '-'])
                && (1..=128).contains(&tag.len())
                && tag.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"._-".contains(&byte))
        };
        let is_digest = |hex: &str| hex.len() == 64 && hex.bytes().all(|byte| byte.is_ascii_hexdigit());
        let reference = match &url::form_urlencoded::parse(query.as_bytes()).collect::<Vec<_>>()[..] {
            [] => "latest".to_owned(),
            [(key, tag)] if key == "tag" && is_tag(tag) => tag.to_string(),
            [(key, digest)] if key == "digest" && digest.strip_prefix("sha256:").is_some_and(is_digest) => {
                digest.to_string()
            }
            _ => return None,
        };
        let repository = pulled_as(&Template::parse_repository(repository)?);
        Some(Self { repository, subdir: subdir.to_owned(), reference })
    }
}

/// The name by which tofu must pull `host[:port]/path`.
///
/// Its client sends requests for `docker.io` to `registry-1.docker.io`, and then withholds the login from that host.
pub fn pulled_as(repository: &str) -> String {
    let (host, path) = repository.split_at(repository.find('/').unwrap_or(repository.len()));
    match host.strip_suffix(":443").unwrap_or(host) {
        "docker.io" | "index.docker.io" => format!("registry-1.docker.io{path}"),
        _ => repository.to_owned(),
    }
}
