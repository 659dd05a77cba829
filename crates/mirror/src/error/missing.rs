//! Something that is needed does not exist or is incomplete.

use std::collections::BTreeSet;
use std::fmt;
use std::path::PathBuf;

use model::{Address, Constraints, Hostname, Place, Platform, Version};
use oci::Digest;

use crate::text::{for_platforms, listed, listed_briefly};

type Platforms = BTreeSet<Platform>;
/// The digest is `None` if even the manifest is missing.
type Zips = Vec<(Platform, Option<Digest>)>;

#[derive(Clone, Debug, thiserror::Error)]
pub enum Missing {
    #[error("{cause}")]
    WithRemedy { cause: Box<Missing>, remedy: Remedy },

    #[error("`{host}` has no such {kind}")]
    Address { host: Hostname, kind: &'static str },
    #[error("`{host}` has no version {version}{}{skipped}", newest_is(.newest.as_ref()))]
    Version { host: Hostname, version: Version, newest: Option<Version>, skipped: SkippedVersions },
    #[error("{} ({place}){}{skipped}", no_match(.constraints), none_or_newest(.newest.as_ref(), .skipped))]
    MatchingVersion { constraints: String, place: Place, newest: Option<Version>, skipped: SkippedVersions },
    #[error("the mirror has no {}{}", tofu_release(.wanted), only(.available))]
    Tofu { wanted: Vec<Constraints>, available: Vec<Version> },
    #[error("the mirror does not have it; it would be in `{repository}`{}", .place.as_ref().map(|it| format!(", and {it} needs it")).unwrap_or_default())]
    InMirror { repository: String, place: Option<Place> },
    #[error("the mirror does not have this version{}", only(.0))]
    VersionInMirror(Vec<Version>),
    #[error("the command may need a version that the mirror does not have{}", only(.0))]
    Perhaps(Vec<Version>),
    #[error("the mirror has it only as `{0}`")]
    OtherRegistry(String),
    #[error("it is `direct`, but git asked the mirror for it")]
    DirectSpelling,
    #[error("`{repository}` has no tag `{tag}`")]
    Tag { repository: String, tag: String },
    #[error("the network mirror does not have {url}{skipped}")]
    InNetworkMirror { url: String, skipped: SkippedVersions },
    #[error("`{0}` does not have this version")]
    InFolder(PathBuf),
    #[error("a network or filesystem mirror contains only providers, not modules")]
    ModulesInProviderMirror,
    #[error("a network or filesystem mirror contains only providers, not tofu itself")]
    TofuInProviderMirror,
    #[error("`{repository}` does not have this git module with this `ref`")]
    GitModule { repository: String },
    #[error(transparent)]
    Git(git::Error),
    #[error(transparent)]
    ModuleFolder(estate::Error),

    #[error("there is no package for {}, only for {}", listed(.wanted), listed(.available))]
    PlatformsAtSource { wanted: Platforms, available: Platforms },
    #[error("the source store has packages only for {}", listed(.available))]
    PlatformsInSourceStore { wanted: Platforms, available: Platforms },
    #[error("`{reference}` has no package for {}", listed(.wanted))]
    PlatformsInMirror { reference: String, wanted: Platforms },
    #[error("`{0}` has no packages")]
    AnyPackage(String),
    #[error("`{reference}` is missing its package{}", for_platforms(.platforms))]
    Packages { reference: String, platforms: Platforms },
    #[error("the destination is missing its package{}, and the source has none to restore", for_platforms(.0))]
    Unrepairable(Platforms),
    #[error("the bundle is incremental (a delta) and omits what the destination does not have: {}", parts(.0))]
    InDelta(Zips),
    #[error("the source is missing {}", parts(.0))]
    InSourceStore(Zips),
    #[error("the set selects this version, but `{repository}` does not have it")]
    BeforePrune { repository: String },

    #[error("{lock} has only `h1:` hashes, but tofu checks a package from an OCI mirror against `zh:` hashes")]
    AnyZhHash { lock: String },
    #[error("{lock} has only `zh:` hashes, but an unpacked package is checked against `h1:` hashes")]
    AnyH1Hash { lock: String },
    #[error("{lock} has no `{scheme}:` hash for {}", listed(.platforms))]
    Hashes { lock: String, scheme: &'static str, platforms: Platforms },
    #[error("the lock file is out of date")]
    OutdatedLock,
    #[error("no root module needs it any more, but `tofumirror.lock` still has it")]
    UnusedBlock,
    #[error("the lock file was not updated, because another of its providers failed")]
    UnwrittenLock,

    #[error("the lock file was not updated, because `{0}` fails with the new version of a module")]
    UnmovedModule(String),
    #[error("it is not locked in `{0}` yet")]
    NotLocked(PathBuf),
    #[error("`{repository}` does not have the commit that this branch is locked at, {commit}")]
    LockedCommit { repository: String, commit: String },
    #[error("the repository no longer has the commit that `tofumirror.lock` has for this branch, {0}")]
    RewrittenBranch(String),
    #[error("the set does not include this version")]
    VersionInSet,
    #[error("the set has no version that matches the constraints ({0})")]
    MatchInSet(Place),
    #[error("the set does not call a version of this module that matches the constraints")]
    ModuleInSet,
    #[error("the set does not call this git module with this `ref`")]
    GitModuleInSet,
    #[error("the set does not include {}", listed(.0))]
    PlatformsInSet(Platforms),
    #[error("the set has the range `{0}`, and only a check of the mirror can tell which versions that selected")]
    SelectedByRange(String),
    #[error(
        "the set does not include it, and only a check of the mirror can tell whether one of the set's modules does"
    )]
    SelectedByModule,
}

/// The names in a source's list that are not valid versions. It is shown as the end of a message, or as nothing.
#[derive(Clone, Debug, Default)]
pub struct SkippedVersions(pub(crate) Vec<String>);

impl SkippedVersions {
    /// Leaves out the names that would not be `wanted` even without their leading letter.
    pub(crate) fn relevant(mut self, wanted: impl Fn(&Version) -> bool) -> Self {
        self.0.retain(|name| meant_by(name).is_none_or(|version| wanted(&version)));
        self
    }

    /// The first version that was skipped only for its leading letter.
    pub fn meant(&self) -> Option<Version> {
        self.0.iter().find_map(|name| meant_by(name))
    }
}

fn meant_by(name: &str) -> Option<Version> {
    name.strip_prefix(['v', 'V'])?.parse().ok()
}

impl fmt::Display for SkippedVersions {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.0[..] {
            [] => Ok(()),
            one @ [_] => {
                write!(f, "; {} is listed, but was skipped because it is not a valid version", listed_briefly(one))
            }
            many => {
                write!(f, "; {} are listed, but were skipped because they are not valid versions", listed_briefly(many))
            }
        }
    }
}

/// How to get a missing item into the mirror.
#[derive(Clone, Debug)]
pub enum Remedy {
    /// Add a version in this range to the set. The range is of use only for a provider.
    Mirror(Address, Constraints),
    AddModule {
        source: String,
        version: String,
    },
    AddPlatform,
    PublishAgain,
}

impl Missing {
    /// Whether the item may be there after all, because the command could not find out.
    pub(crate) fn is_uncertain(&self) -> bool {
        matches!(self.cause(), Self::SelectedByRange(_) | Self::SelectedByModule)
    }

    pub(super) fn cause(&self) -> &Self {
        if let Self::WithRemedy { cause, .. } = self { cause.cause() } else { self }
    }
}

fn parts(zips: &Zips) -> String {
    listed(zips.iter().map(|(platform, digest)| match digest {
        Some(digest) => format!("the zip{} ({digest})", for_platforms([platform])),
        None => format!("the manifest{}", for_platforms([platform])),
    }))
}

fn no_match(constraints: &str) -> String {
    if constraints.is_empty() {
        "there is no stable version".to_owned()
    } else {
        format!("no version matches `{constraints}`")
    }
}

fn tofu_release(wanted: &[Constraints]) -> String {
    let ranges: Vec<_> = wanted.iter().filter(|it| !it.is_empty()).map(|range| format!("`{range}`")).collect();
    if ranges.is_empty() {
        "stable release of tofu".to_owned()
    } else {
        format!("release of tofu that matches {}", ranges.join(" or "))
    }
}

/// Names the last ten.
fn only(available: &[impl fmt::Display]) -> String {
    match available.split_at(available.len().saturating_sub(10)) {
        (_, []) => String::new(),
        ([], shown) => format!("; it has only {}", listed(shown)),
        (others, shown) => format!("; it has {} and {} more", listed(shown), others.len()),
    }
}

fn newest_is(newest: Option<&Version>) -> String {
    newest.map(|newest| format!("; the newest available is {newest}")).unwrap_or_default()
}

fn none_or_newest(newest: Option<&Version>, skipped: &SkippedVersions) -> String {
    if newest.is_none() && skipped.0.is_empty() { "; no versions are available".to_owned() } else { newest_is(newest) }
}
