//! Compares a release with the hashes that a lock file has for it.

use model::LockEntry;
use oci::Digest;

use super::release::Release;
use crate::error::Error;

/// The hashes of one lock entry.
#[derive(Clone, Copy)]
pub struct Locked<'a>(pub &'a LockEntry);

/// Which build of a release a lock entry is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Build {
    Same,
    Other,
    /// It may be for a platform whose package has not been hashed.
    Unknown,
}

/// What is known of one package of a release.
pub struct KnownPackage {
    pub digest: Option<Digest>,
    /// Every hash by which tofu would recognise it.
    pub hashes: Vec<String>,
    /// Whether `hashes` has the `h1:` hash of its zip.
    pub is_hashed: bool,
}

impl Locked<'_> {
    pub fn zh(self) -> impl Iterator<Item = Digest> {
        self.0.hashes.iter().filter_map(|hash| Digest::from_hex(hash.strip_prefix("zh:")?))
    }

    pub fn has_zh(self) -> bool {
        self.zh().next().is_some()
    }

    pub fn has_h1(self) -> bool {
        self.0.hashes.iter().any(|hash| hash.starts_with("h1:"))
    }

    /// Whether it has the publisher's entire checksum list. Otherwise tofu records a `zh:` hash only with an `h1:` hash.
    pub fn has_checksum_list(self) -> bool {
        self.zh().count() > self.0.hashes.iter().filter(|hash| hash.starts_with("h1:")).count()
    }

    pub fn has_zip(self, digest: Digest) -> bool {
        self.0.hashes.contains(&format!("zh:{}", digest.hex()))
    }

    /// Whether the entry is for this release, of which `packages` are known.
    ///
    /// Only the list's lines for zips count, because the one for `_manifest.json` stays the same after a rebuild.
    pub fn compare(self, release: &Release, packages: &[KnownPackage]) -> Build {
        let is_hashed = |digest| packages.iter().any(|package| package.digest == Some(digest) && package.is_hashed);
        let mut zips =
            release.zips().map(|(_, digest)| digest).chain(packages.iter().filter_map(|package| package.digest));
        if !(self.has_zh() || self.has_h1())
            || release.zips().any(|(_, digest)| self.has_zip(digest))
            || packages.iter().flat_map(|package| &package.hashes).any(|hash| self.0.hashes.contains(hash))
        {
            Build::Same
        } else if (release.has_list() || !packages.is_empty()) && (self.has_zh() || zips.all(is_hashed)) {
            Build::Other
        } else {
            Build::Unknown
        }
    }

    /// Fails if the entry is known to be for another build.
    pub fn check(self, release: &Release, packages: &[KnownPackage]) -> Result<(), Error> {
        if self.compare(release, packages) == Build::Other { Err(self.conflict()) } else { Ok(()) }
    }

    /// Whether two entries for one version are for different builds, which only their complete lists can show.
    pub fn contradicts(self, other: Self) -> bool {
        self.zh().count() > 2
            && other.zh().count() > 2
            && self.zh().filter(|digest| other.has_zip(*digest)).count() <= 1
    }

    pub fn conflict(self) -> Error {
        Error::OtherThanLocked { lock: self.place() }
    }

    pub fn place(self) -> String {
        self.0.place.as_ref().map_or_else(|| "the lock file".to_owned(), ToString::to_string)
    }
}
