//! Why a package, or the signature that should cover it, is not accepted.

use std::io;
use std::path::PathBuf;
use std::sync::Arc;

use model::{ParseError, Platform, Version};
use oci::Digest;

#[derive(Clone, Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Integrity(Box<Integrity>),
    #[error(transparent)]
    Unusable(#[from] Unusable),
    #[error("the packages do not match the hashes at {lock}")]
    OtherThanLocked { lock: String },
    #[error("the digest of the package for {0} is not known")]
    NoDigest(Platform),
    /// A failure of this machine's disk, rather than of the package.
    #[error(transparent)]
    Io(Arc<io::Error>),
}

/// A wrong checksum or signature, or a signer that is not allowed.
#[derive(Clone, Debug, thiserror::Error)]
pub enum Integrity {
    #[error("{fault}")]
    Signature { fault: SignatureFault, keys_from: KeySource },
    #[error("{0}, and `OPENTOFU_ENFORCE_GPG_EXPIRATION` is set")]
    Expired(String),
    #[error("a key in `signing_keys` cannot be read: {0}")]
    UnreadablePinnedKey(String),
    #[error("it is signed by {signer}, but `signing_keys` allows only {}", .allowed.join(", "))]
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
    #[error("the module's archive has the checksum {found}, but its download location gives {expected}")]
    ArchiveChecksum { expected: String, found: String },
}

/// A package that tofu could not unpack, or that exceeds a limit.
#[derive(Clone, Debug, thiserror::Error)]
pub enum Unusable {
    #[error("{name} is not a usable zip: {reason}")]
    InvalidZip { name: String, reason: String },
    #[error("`{folder}` is not a usable provider: {reason}")]
    UnpackedProvider { folder: PathBuf, reason: String },
    #[error("the module's archive is not a readable zip or tar: {0}")]
    InvalidArchive(String),
    #[error("the module is over the limit of 4 GiB and 100,000 entries")]
    ModuleTooLarge,
    #[error("the module has no files")]
    EmptyModule,
    #[error("{name:?} in the module {fault}")]
    ModuleFile { name: String, fault: FileFault },
}

/// Why the signature of a checksum list is not accepted.
#[derive(Clone, Debug, thiserror::Error)]
pub enum SignatureFault {
    #[error("the checksum list has no signature (`.sig` file)")]
    Absent,
    #[error("the checksum list's signature is not a detached OpenPGP signature")]
    Malformed,
    #[error("the checksum list is signed by the key {}, but the available keys are {}", .issuers.join(", "), .keys.join(", "))]
    OtherKey { issuers: Vec<String>, keys: Vec<String> },
    #[error("the checksum list does not match its signature by {0}")]
    Mismatch(String),
    #[error("the signature by {key} cannot be checked, because {what} is unsupported")]
    Unsupported { key: String, what: String },
    #[error("the signing key {0} is revoked")]
    RevokedKey(String),
    #[error("the signing subkey of {0} is revoked")]
    RevokedSubkey(String),
    #[error("the signing subkey of {0} is not bound to that key for signing")]
    UnboundSubkey(String),
}

/// Why the signature of a bundle is not accepted. Each is about the file that has the signature.
#[derive(Clone, Debug, thiserror::Error)]
pub enum BundleFault {
    #[error("a key in `bundle_keys` cannot be read: {0}")]
    UnreadableKey(String),
    #[error("it is not a detached OpenPGP signature of a binary file")]
    Malformed,
    #[error("it is by the key {}, but `bundle_keys` has only {}", .issuers.join(", "), .keys.join(", "))]
    OtherKey { issuers: Vec<String>, keys: Vec<String> },
    #[error("it is by {0}, but the bundle is not the one that was signed")]
    Mismatch(String),
    #[error("the key {0}, or its signature, has expired")]
    Expired(String),
    #[error(transparent)]
    Key(SignatureFault),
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
    #[error("no signing key was given")]
    NoKeyGiven,
}

/// Who supplied the keys that a signature is checked with.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum KeySource {
    Origin,
    Store,
    User,
}

/// Why a file cannot go into a module's package.
#[derive(Clone, Copy, Debug, thiserror::Error)]
pub enum FileFault {
    #[error("has a name that is not UTF-8")]
    NotUtf8,
    #[error("is not a valid file name")]
    NoName,
    #[error("is over the limit of 1,024 bytes for a path")]
    LongPath,
    #[error("has a path that leaves the package")]
    OutsidePath,
    #[error("is a link that leaves the package")]
    OutsideLink,
    #[error("is reached through too many links to folders")]
    TooManyLinks,
    #[error("{}", model::Unresolved::LongChain)]
    LongChain,
    #[error("is both a folder and a file or link")]
    FolderAndFile,
    #[error("is not a folder, although the registry names it as the module's folder")]
    NotAFolder,
    #[error("matches more than one file or folder, although the registry names it as the module's folder")]
    Ambiguous,
    #[error("is not a file, folder or link")]
    SpecialFile,
}

impl From<io::Error> for Error {
    fn from(error: io::Error) -> Self {
        Self::Io(Arc::new(error))
    }
}

impl From<Integrity> for Error {
    fn from(error: Integrity) -> Self {
        Self::Integrity(Box::new(error))
    }
}
