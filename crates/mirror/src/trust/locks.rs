//! Compares a release with the hashes that a lock file has for it.

use model::LockEntry;
use oci::Digest;

use super::release::Release;
use crate::error::{Conflict, Error};

/// The hashes of one lock entry.
#[derive(Clone, Copy)]
pub(crate) struct Locked<'a>(pub(crate) &'a LockEntry);

impl Locked<'_> {
    pub(crate) fn zh(self) -> impl Iterator<Item = Digest> {
        self.0.hashes.iter().filter_map(|hash| Digest::from_hex(hash.strip_prefix("zh:")?))
    }

    pub(crate) fn has_zh(self) -> bool {
        self.zh().next().is_some()
    }

    pub(crate) fn has_h1(self) -> bool {
        self.0.hashes.iter().any(|hash| hash.starts_with("h1:"))
    }

    /// Whether it has the publisher's entire checksum list. Otherwise tofu records a `zh:` hash only with an `h1:` hash.
    pub(crate) fn has_checksum_list(self) -> bool {
        self.zh().count() > self.0.hashes.iter().filter(|hash| hash.starts_with("h1:")).count()
    }

    pub(crate) fn has_zip(self, digest: Digest) -> bool {
        self.0.hashes.contains(&format!("zh:{}", digest.hex()))
    }

    /// Whether the entry has no hashes, or has the hash of a listed zip or one of the `known` hashes of its packages.
    ///
    /// Other lines of the list do not count, because the one for `_manifest.json` stays the same after a rebuild.
    pub(crate) fn matches(self, release: &Release, known: &[String]) -> bool {
        !(self.has_zh() || self.has_h1())
            || release.zips().any(|(_, digest)| self.has_zip(digest))
            || known.iter().any(|hash| self.0.hashes.contains(hash))
    }

    /// Fails if the checksum list alone shows that the entry is for another build.
    pub(crate) fn check_list(self, release: &Release) -> Result<(), Error> {
        if self.has_zh() && release.has_list() && !self.matches(release, &[]) { Err(self.conflict()) } else { Ok(()) }
    }

    pub(crate) fn conflict(self) -> Error {
        Conflict::Lock { lock: self.place() }.into()
    }

    pub(crate) fn place(self) -> String {
        self.0.place.as_ref().map_or_else(|| "the lock file".to_owned(), ToString::to_string)
    }
}
