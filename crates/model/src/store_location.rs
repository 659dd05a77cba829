//! Parses the value of `--to` or `--from`. The kind of store depends only on the text, never on what is on disk.

use std::fmt;
use std::path::PathBuf;
use std::str::FromStr;

use url::Url;

use crate::hostname::parse_port;
use crate::{ParseError, Template};

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum StoreLocation {
    Registry(Template),
    /// An `https` URL that ends in `/`.
    NetworkMirror(String),
    Path(PathBuf),
}

impl StoreLocation {
    /// As a user would write it: `HOST/PREFIX` for the usual template.
    pub fn short(&self) -> String {
        if let Self::Registry(template) = self
            && let Some(prefix) = template.prefix()
        {
            prefix
        } else {
            self.to_string()
        }
    }
}

impl FromStr for StoreLocation {
    type Err = ParseError;

    fn from_str(text: &str) -> Result<Self, ParseError> {
        if text.trim().is_empty() {
            return Err(ParseError::new(
                "the store location is empty; give a registry, such as `registry.example.com/mirrors`, or a path",
            ));
        }
        match text.split_once("://") {
            Some((scheme, _)) if scheme.eq_ignore_ascii_case("https") => network_mirror(text),
            None if is_path(text) => Ok(Self::Path(text.into())),
            _ => Template::parse_providers(text).map(Self::Registry),
        }
    }
}

fn is_path(text: &str) -> bool {
    if text.starts_with(['.', '/']) {
        return true;
    }
    // A template that is missing its host is a mistake, not the name of a folder.
    if text.contains("${") || text.contains("{namespace}") || text.contains("{type}") {
        return false;
    }
    let first = text.split('/').next().unwrap_or(text);
    let starts_with_host = first.contains('.')
        || first.eq_ignore_ascii_case("localhost")
        || (first.starts_with('[') && first.contains(':'))
        || first.rsplit_once(':').is_some_and(|(_, port)| parse_port(port).is_some());
    !starts_with_host || first.contains('\\') || is_bundle_name(text)
}

/// A `.tar`, or a part of a split one such as `.tar.001`.
fn is_bundle_name(text: &str) -> bool {
    let unsplit = match text.rsplit_once('.') {
        Some((unsplit, part)) if part.bytes().all(|byte| byte.is_ascii_digit()) => unsplit,
        _ => text,
    };
    unsplit.rsplit_once('.').is_some_and(|(_, extension)| extension.eq_ignore_ascii_case("tar"))
}

fn network_mirror(text: &str) -> Result<StoreLocation, ParseError> {
    let invalid = |reason: &str| ParseError::invalid("network mirror URL", text, reason);
    let mut url = Url::parse(text).map_err(|error| invalid(&format!("{error}; write `https://host/path/`")))?;
    if !url.username().is_empty() || url.password().is_some() {
        return Err(invalid("it contains a user name or password; put a token in `TF_TOKEN_<host>` instead"));
    }
    if url.query().is_some() || url.fragment().is_some() {
        return Err(invalid("it cannot have a query or a fragment; remove that"));
    }
    if text.contains('{') {
        return Err(invalid("it cannot have variables; for an OCI registry, leave out `https://`"));
    }
    if !url.path().ends_with('/') {
        url.set_path(&format!("{}/", url.path()));
    }
    Ok(StoreLocation::NetworkMirror(url.into()))
}

impl fmt::Display for StoreLocation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Registry(template) => template.fmt(f),
            Self::NetworkMirror(url) => url.fmt(f),
            Self::Path(path) => path.display().fmt(f),
        }
    }
}
