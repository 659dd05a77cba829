//! What can go wrong with a store.

use std::sync::Arc;
use std::{fmt, io};

use net::StatusCode;

use crate::Digest;

#[derive(Clone, Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Network(#[from] net::Error),
    #[error(transparent)]
    Io(Arc<io::Error>),
    #[error(transparent)]
    Refused(Box<Refusal>),
    #[error("cannot get a credential for `{registry}`: {reason}")]
    Credential { registry: String, reason: String },
    #[error("{place} is damaged: expected {expected}, found {found}")]
    Damaged { place: String, expected: Digest, found: String },
    #[error("{place} is damaged, or belongs to another bundle")]
    DamagedPart { place: String },
    #[error("{place} is missing {digest}")]
    Missing { place: String, digest: Digest },
    #[error("{place}: {reason}")]
    Invalid { place: String, reason: String },
}

impl Error {
    pub fn invalid(place: impl fmt::Display, reason: impl Into<String>) -> Self {
        Self::Invalid { place: place.to_string(), reason: reason.into() }
    }

    /// Whether bytes do not match their digest or checksum.
    pub fn is_integrity(&self) -> bool {
        matches!(self, Self::Damaged { .. } | Self::DamagedPart { .. })
    }

    pub fn refusal(&self) -> Option<&Refusal> {
        match self {
            Self::Refused(refusal) => Some(refusal),
            _ => None,
        }
    }
}

impl From<io::Error> for Error {
    fn from(error: io::Error) -> Self {
        Self::Io(Arc::new(error))
    }
}

impl net::Retryable for Error {
    fn network(&self) -> Option<&net::Error> {
        match self {
            Self::Network(error) => Some(error),
            _ => None,
        }
    }
}

/// The request that a registry refused.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Action {
    LogIn,
    GetToken,
    /// Asking for `/v2/`.
    Ping,
    /// Getting a manifest, or asking whether a manifest or a blob exists.
    Read,
    ListTags,
    ListReferrers,
    /// Asking for the catalog.
    ListRepositories,
    PullBlob,
    PushBlob,
    PushManifest,
    PushTag,
    Delete,
}

impl Action {
    /// The words between "the registry" and the repository's name.
    fn refused(self) -> &'static str {
        match self {
            Self::LogIn => "rejected the login for",
            Self::GetToken => "refused to issue a token for",
            Self::Ping => "denied the request for `/v2/` that comes before a pull from",
            Self::Read => "denied read access to",
            Self::ListTags => "refused to list the tags of",
            Self::ListReferrers => "refused to list referrers in",
            Self::ListRepositories => "refused to list its repositories for",
            Self::PullBlob => "denied the download of a blob from",
            Self::PushBlob => "denied the push to",
            Self::PushManifest => "denied the push of a manifest to",
            Self::PushTag => "denied the push of a tag to",
            Self::Delete => "refused to delete from",
        }
    }
}

/// An error response from a registry.
#[derive(Clone, Debug, thiserror::Error)]
pub struct Refusal {
    pub action: Action,
    /// `host/path`.
    pub repository: String,
    pub status: StatusCode,
    /// The registry's error code, such as `NAME_UNKNOWN`, or an empty string.
    pub code: String,
    pub message: String,
    /// Where the credential came from, if one was sent.
    pub login: Option<String>,
    /// Whether the credential itself was rejected, as opposed to the request that used it.
    pub login_rejected: bool,
    /// Whether the registry has accepted a request for a path with at least as many segments.
    pub depth_accepted: bool,
    /// Whether this is how Quay and Docker Hub answer a read of a repository that does not exist.
    pub may_be_absent: bool,
}

impl Refusal {
    /// ECR, Quay and Harbor each report it differently.
    pub fn is_immutable_tag(&self) -> bool {
        matches!(self.code.as_str(), "TAG_INVALID" | "TAG_IMMUTABLE") || self.status == StatusCode::PRECONDITION_FAILED
    }

    /// Whether a manifest was refused because something that it refers to is not there.
    ///
    /// distribution says `DIGEST_INVALID` if another client is storing the same blob at that moment.
    pub fn is_missing_reference(&self) -> bool {
        matches!(self.action, Action::PushManifest | Action::PushTag)
            && matches!(self.code.as_str(), "MANIFEST_BLOB_UNKNOWN" | "BLOB_UNKNOWN" | "DIGEST_INVALID")
    }

    /// Google refuses to delete a manifest before its tags.
    pub(crate) fn is_still_tagged(&self) -> bool {
        [&self.code, &self.message].iter().any(|text| text.contains("GOOGLE_MANIFEST_DANGLING_TAG"))
    }

    /// The status, and the registry's code and message if it sent any.
    pub fn reply(&self) -> String {
        let parts = [&self.status.to_string(), &self.code, &self.message];
        parts.iter().filter(|part| !part.is_empty()).map(|part| part.as_str()).collect::<Vec<_>>().join(": ")
    }

    pub fn is_denial(&self) -> bool {
        matches!(self.status, StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN)
    }
}

impl fmt::Display for Refusal {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "the registry {} `{}`: {}", self.action.refused(), self.repository, self.reply())
    }
}
