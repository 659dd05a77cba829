//! A wrong checksum or signature, or a signer that is not allowed.

use std::path::PathBuf;

use model::{Platform, Version};
use oci::Digest;

#[derive(Clone, Debug, thiserror::Error)]
pub enum Integrity {
    #[error(transparent)]
    Package(package::Integrity),
    #[error(transparent)]
    Git(git::Error),

    #[error("the checksum list in `{reference}` does not have its package for {platform} as version {version}")]
    StoredZipNotListed { reference: String, platform: Platform, version: Version },
    #[error("`{0}` matches none of the hashes that the mirror's JSON lists for it")]
    MirrorHashes(String),
    #[error("the registry was asked for {asked}, and answered with a package for {offered}")]
    WrongPlatform { asked: Platform, offered: String },
    #[error("the registry's `shasum` for {0} is not a SHA-256 checksum")]
    InvalidShasum(Platform),
    #[error("the annotation `{key}` of `{reference}` is not valid base64")]
    InvalidAnnotation { key: &'static str, reference: String },

    #[error("the SHA-256 of `{path}` is {}, not {}", .found.hex(), .expected.hex())]
    BundleChecksum { path: PathBuf, found: Digest, expected: Digest, damaged_parts: Option<String> },
    #[error(transparent)]
    DamagedStore(oci::Error),
}
