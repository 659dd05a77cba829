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
}
