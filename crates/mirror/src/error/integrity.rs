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
    #[error("this copy is unsigned, but version {earlier} in the destination is signed by {signer}")]
    NoLongerSigned { earlier: Version, signer: String },
    #[error("it is signed by {signer}, but version {earlier} in the destination is signed by {theirs}")]
    ChangedKey { signer: String, earlier: Version, theirs: String },
    #[error("`bundle_keys` requires a signature, and there is no `{0}`")]
    UnsignedBundle(PathBuf),
    #[error("`{path}` is not accepted: {fault}")]
    BundleSignature { path: PathBuf, fault: package::BundleFault },
    #[error(transparent)]
    DamagedStore(oci::Error),
}
