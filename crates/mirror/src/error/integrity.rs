//! A wrong checksum or signature, or a signer that is not allowed.

use std::path::PathBuf;

use model::{ParseError, Platform, TofuBlock, Version};
use oci::Digest;

use crate::text::listed;

#[derive(Clone, Debug, thiserror::Error)]
pub enum Integrity {
    #[error("{fault}")]
    Signature { fault: SignatureFault, keys_from: KeySource },
    #[error("{0}, and `OPENTOFU_ENFORCE_GPG_EXPIRATION` is set")]
    Expired(String),
    #[error("a key in `signing_keys` cannot be read: {0}")]
    UnreadablePinnedKey(String),
    #[error("it is signed by {signer}, but `signing_keys` allows only {}", listed(.allowed))]
    SignerNotAllowed { signer: String, allowed: Vec<String> },
    #[error("the registry offers no signing key, which tofu does not accept either")]
    NoKey,
    #[error("a signature is required, but this copy of the release is unsigned: {0}")]
    Unsigned(Unsigned),
    #[error("a signature is required, and a key that comes from the store itself does not identify the publisher")]
    UnconfirmedKey { signer: String },

    #[error(transparent)]
    InvalidChecksumList(ParseError),
    #[error("the checksum list has no line for `{0}`")]
    FileNotListed(String),
    #[error("`{name}` is offered as version {version} for {platform}, but its name says otherwise")]
    MisnamedFile { name: String, version: Version, platform: Platform },
    #[error("`{name}` has the checksum {offered} at its source, but the checksum list has {signed}")]
    OfferDiffersFromList { name: String, offered: Digest, signed: Digest },
    #[error("the package for {platform} has the checksum {digest}, which is not in the checksum list")]
    ZipNotListed { platform: Platform, digest: Digest },
    #[error("the checksum list in `{reference}` does not have its package for {platform} as version {version}")]
    StoredZipNotListed { reference: String, platform: Platform, version: Version },
    #[error("`{0}` matches none of the hashes that the mirror's JSON lists for it")]
    MirrorHashes(String),
    #[error("the module's archive has the checksum {found}, but its download location gives {expected}")]
    ArchiveChecksum { expected: String, found: String },
    #[error("the package of the commit {commit} does not have the {kind} `{id}`, or has other content under that ID")]
    GitObject { commit: String, kind: &'static str, id: String },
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

/// Why the signature of a checksum list is not accepted.
#[derive(Clone, Debug, thiserror::Error)]
pub enum SignatureFault {
    #[error("the checksum list has no signature (`.sig` file)")]
    Absent,
    #[error("the checksum list's signature is not a detached OpenPGP signature")]
    Malformed,
    #[error("the checksum list is signed by the key {}, but the available keys are {}", listed(.issuers), listed(.keys))]
    OtherKey { issuers: Vec<String>, keys: Vec<String> },
    #[error("the checksum list does not match its signature by {0}")]
    Mismatch(String),
    #[error("the signing key {0} is revoked")]
    RevokedKey(String),
    #[error("the signing subkey of {0} is revoked")]
    RevokedSubkey(String),
    #[error("the signing subkey of {0} is not bound to that key for signing")]
    UnboundSubkey(String),
}

/// Why a release has no signature that can be checked.
#[derive(Clone, Copy, Debug, thiserror::Error)]
pub enum Unsigned {
    #[error("the mirror that it was read from has no checksum list or signature for it")]
    WithoutChecksumList,
    #[error("the registry has no signing key for it; to check it, put the publisher's armored key in `signing_keys`")]
    OriginHasNoKey,
    #[error("it was mirrored without a signing key")]
    MirroredWithoutKey,
    #[error("no `--signing-key` was given")]
    NoKeyGiven,
}

/// Who supplied the keys that a signature is checked with.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum KeySource {
    Origin,
    Store,
    User,
}

impl Integrity {
    pub(super) fn hint(&self) -> Option<String> {
        let hint = match self {
            Self::Signature { keys_from: KeySource::Origin, .. } => {
                "try again, and if the result is the same, ask the publisher to fix the release"
            }
            Self::Signature { keys_from: KeySource::Store, .. } => {
                "remove this version from the store, then mirror it again from its origin"
            }
            Self::Signature { keys_from: KeySource::User, .. } => {
                "sign the checksum list again, or pass the key that signed it"
            }
            Self::Expired(_) => "if the publisher has renewed the key, put the renewed armored key in `signing_keys`",
            Self::SignerNotAllowed { allowed, .. } if allowed == &[TofuBlock::PROJECT_KEY] => {
                "that is the OpenTofu project's key, which is the default; for a build of your own, pass `--settings` \
                 with a `tofu` block that has your key in `signing_keys`"
            }
            Self::SignerNotAllowed { .. } => "if the publisher confirms the new key, add it to `signing_keys`",
            Self::NoKey => "put the publisher's armored key in `signing_keys` to check the release with that",
            Self::UnconfirmedKey { signer } => {
                return Some(format!(
                    "confirm the fingerprint {signer} with the publisher, then add it to `signing_keys`"
                ));
            }
            Self::FileNotListed(_) | Self::MisnamedFile { .. } => "ask the publisher to fix the release",
            Self::OfferDiffersFromList { .. } => {
                "the zip and the checksum list are from different builds; the publisher must generate and sign the list again"
            }
            Self::StoredZipNotListed { .. } | Self::GitObject { .. } => "remove that tag, then publish again",
            Self::BundleChecksum { damaged_parts: Some(parts), .. } => return Some(format!("copy {parts} again")),
            Self::BundleChecksum { .. } => {
                "check that the SHA-256 belongs to this bundle; if it does, copy the file again"
            }
            Self::DamagedStore(_) => {
                "`tofumirror build` repairs a layout, and a bundle must be copied again; \
                 in a registry, the blob must be deleted before `tofumirror publish` can restore it"
            }
            _ => return None,
        };
        Some(hint.to_owned())
    }
}
