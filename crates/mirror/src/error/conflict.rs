//! Content that differs from what is already published or locked.

use std::path::PathBuf;

use model::Platform;
use oci::Digest;

use crate::text::for_platforms;

#[derive(Clone, Debug, thiserror::Error)]
pub enum Conflict {
    #[error("`{reference}` contains `{address}`, and two addresses never share a repository")]
    OtherAddress { reference: String, address: String },
    #[error("`{reference}` contains version {version}")]
    OtherVersion { reference: String, version: String },
    #[error("tofu cannot install from `{reference}`, because {reason}")]
    NotInstallable { reference: String, reason: String },
    #[error(
        "`{reference}` already has a package{} ({digest}) that differs from the source's, \
         and a published version never changes",
        for_platforms([.platform])
    )]
    Published { reference: String, platform: Platform, digest: Digest },
    #[error(
        "the source's zip for {platform} is not in the checksum list of `{reference}`, so it is from another build"
    )]
    OtherBuild { reference: String, platform: Platform },
    #[error(
        "the package{} has changed at its origin since it was mirrored in `{reference}` as {digest}",
        for_platforms([.platform])
    )]
    ChangedAtOrigin { reference: String, platform: Platform, digest: Digest },
    #[error("the git tag has moved: it was mirrored at the commit {mirrored}, and now points to {current}")]
    MovedGitTag { mirrored: String, current: String },
    #[error("`{reference}` records an `h1:` hash for {platform} that is not the hash of its zip, {computed}")]
    RecordedHash { reference: String, platform: Platform, computed: String },
    #[error("`{0}` already exists with different content")]
    File(PathBuf),
    #[error("the packages do not match the hashes at {lock}")]
    Lock { lock: String },
    #[error("none of the packages that were compared has one of the hashes at {lock}")]
    UnconfirmedLock { lock: String },
    #[error("it differs from `{file}`: {conflict}")]
    ProjectLock { file: PathBuf, conflict: LockConflict },
    #[error("its package{} differs from the one in `{file}` ({digest}), and a version never changes", for_platforms([.platform]))]
    Sent { file: PathBuf, platform: Platform, digest: Digest },
}

/// How a version differs from its block in `tofumirror.lock`.
#[derive(Clone, Debug, thiserror::Error)]
pub enum LockConflict {
    #[error("it is signed by {signer}, but is locked to {}", .locked.join(", "))]
    Signer { signer: String, locked: Vec<String> },
    #[error("this copy is unsigned, but is locked to the signing key {}", .locked.join(", "))]
    Unsigned { locked: Vec<String> },
    #[error("its files have the hash {found}, but are locked at {locked}")]
    Files { found: String, locked: String },
    #[error("the module is the folder {found:?} of its package, but is locked to {locked:?}")]
    Subdir { found: String, locked: String },
    #[error("it is the commit {found}, but is locked at {locked}")]
    Commit { found: String, locked: String },
}
