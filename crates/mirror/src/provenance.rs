//! Where a package was downloaded from, and when it was released. No artifact holds this, so only the cache keeps it.

use std::time::{Duration, SystemTime, UNIX_EPOCH};

use model::Address;
use net::Url;
use serde::{Deserialize, Serialize};

/// The end of the year 8999. A later date could not be printed once a waiting period is added to it.
const LAST_SECOND: u64 = 221_845_391_999;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Provenance {
    /// Without its user and its query, which may be secret.
    pub(crate) url: String,
    /// The latest of all the dates that are known, in seconds since 1970.
    released_at: Option<u64>,
}

impl Provenance {
    pub(crate) fn new(url: &Url) -> Self {
        Self { url: net::redacted(url), released_at: None }
    }

    /// Adds a date, in seconds since 1970.
    pub(crate) fn dated(self, date: Option<u64>) -> Self {
        Self { released_at: self.released_at.max(date), ..self }
    }

    pub(crate) fn released_at(&self) -> Option<SystemTime> {
        self.released_at.map(|seconds| UNIX_EPOCH + Duration::from_secs(seconds.min(LAST_SECOND)))
    }

    /// Two addresses can have the same package, so the note says which one it is about.
    pub(crate) fn to_note(&self, address: &Address) -> Vec<u8> {
        serde_json::to_vec(&(address.to_string(), self)).expect("text and numbers are valid JSON")
    }

    pub(crate) fn from_note(note: &[u8], address: &Address) -> Option<Self> {
        let (owner, provenance): (String, _) = serde_json::from_slice(note).ok()?;
        (owner == address.to_string()).then_some(provenance)
    }
}

/// The value of a `Last-Modified` header, in seconds since 1970.
pub(crate) fn last_modified(header: Option<&str>) -> Option<u64> {
    Some(httpdate::parse_http_date(header?).ok()?.duration_since(UNIX_EPOCH).ok()?.as_secs())
}
