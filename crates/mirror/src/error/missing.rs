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
    #[error("the mirror does not have it; it would be in `{0}`")]
    InMirror(String),
    #[error("the mirror does not have this version{}", only(.0))]
    VersionInMirror(Vec<Version>),
    #[error("the command may need a version that the mirror does not have{}", only(.0))]
    Perhaps(Vec<Version>),
    #[error("the mirror has it only as `{0}`")]
    OtherRegistry(String),
    #[error("it is `direct`, but git asked the mirror for it")]
    DirectSpelling,
    #[error("the command was not sent to the mirror for `{0}`, because the set did not show that registry in time")]
    UncoveredHost(Hostname),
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
    #[error("{url} has no commit, tag or branch `{reference}`")]
    GitReference { url: String, reference: String },
    #[error("{url} has no commit, tag or branch `{reference}`")]
    GitSourceReference { url: String, reference: String },
    #[error("`{repository}` does not have this git module with this `ref`")]
    GitModule { repository: String },
    #[error("the module is in a git repository, but `git` cannot be started: {0}")]
    GitProgram(String),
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
    #[error("the lock file was not updated, because another of its providers failed")]
    UnwrittenLock,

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
    #[error("the set has the range `{0}`, and only `check --from` can tell which versions that selected")]
    SelectedByRange(String),
    #[error("the set does not include it, and only `check --from` can tell whether one of the set's modules does")]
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

    fn hint(&self) -> Option<String> {
        let meant = self.0.iter().find_map(|name| meant_by(name))?;
        Some(format!("tofu does not accept the leading letter either; the source must list the version as `{meant}`"))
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

    /// `lock` is the command that writes lock files.
    pub(super) fn hint(&self, lock: &str) -> Option<String> {
        let hint = match self {
            Self::WithRemedy { cause, remedy } => return cause.hint(lock).or_else(|| Some(remedy.hint())),
            Self::Version { skipped, .. }
            | Self::MatchingVersion { skipped, .. }
            | Self::InNetworkMirror { skipped, .. } => return skipped.hint(),
            Self::Address { .. } => "check the `source` argument",
            Self::ModulesInProviderMirror => {
                "pass a registry, a layout or a bundle as `--from`, or leave out `--modules`"
            }
            Self::TofuInProviderMirror => "pass a registry, a layout or a bundle as `--from`",
            Self::OtherRegistry(_) => {
                "publish with `--for terraform` for Terraform, or with `--for both` and `${hostname}` in the repository \
                 template for both programs"
            }
            Self::DirectSpelling => {
                "write it in `direct` with the same letter case as in the source, and keep credentials out of that URL"
            }
            Self::UncoveredHost(host) => return Some(format!("add `hosts = [\"{host}\"]` to `tofumirror.hcl`")),
            Self::GitReference { .. } => "ask the module's publisher to fix the release",
            Self::GitSourceReference { .. } => "correct the `ref` in the module's source",
            Self::GitProgram(_) => "install git, and make sure that it is on `PATH`",
            Self::PlatformsAtSource { .. } => "set `platforms` for this provider in `tofumirror.hcl`",
            Self::PlatformsInSourceStore { wanted, .. } => {
                return Some(format!("publish {} to the source store first", listed(wanted)));
            }
            Self::Packages { .. } | Self::AnyPackage(_) => {
                "run `tofumirror publish` again to restore it, or import the bundle that has it"
            }
            Self::InDelta(_) => {
                "import the earlier bundle first, or export again with `--since` and the destination's `list --json`"
            }
            Self::InSourceStore(_) => "publish to the source store again to repair it",
            Self::BeforePrune { .. } => "run `tofumirror publish` before you prune",
            Self::AnyZhHash { .. } | Self::AnyH1Hash { .. } | Self::Hashes { .. } => {
                return Some(format!("run `{lock}` on this root module"));
            }
            Self::OutdatedLock => return Some(format!("run `{lock}` without `--check`")),
            Self::PlatformsInSet(_) => "add the platform to `platforms` in the set's `tofumirror.hcl`",
            _ => return None,
        };
        Some(hint.to_owned())
    }
}

impl Remedy {
    fn hint(&self) -> String {
        const MIRROR_IT: &str = "to mirror it with the next `tofumirror publish`";
        match self {
            Self::Mirror(Address::Provider(source), version) => {
                // The name includes the version, so that it differs from the entry that the set already has.
                let text = version.to_string().to_lowercase();
                let parts: Vec<_> =
                    text.split(|it: char| !it.is_ascii_alphanumeric()).filter(|it| !it.is_empty()).collect();
                let suffix = if parts.is_empty() { String::new() } else { format!("-v{}", parts.join("-")) };
                let name = format!("{}{suffix}", source.type_name());
                let version = if version.is_empty() { String::new() } else { format!(", version = \"{version}\"") };
                format!("{MIRROR_IT}, add to the set: {name} = {{ source = \"{source}\"{version} }}")
            }
            Self::AddModule { source, version } => {
                let version =
                    if version.is_empty() { String::new() } else { format!(" and `version = \"{version}\"`") };
                format!("{MIRROR_IT}, add to the set a `module` block with `source = \"{source}\"`{version}")
            }
            Self::Mirror(Address::Tofu, _) => {
                format!("{MIRROR_IT}, add the version to `versions` in the `tofu` block of `tofumirror.hcl`")
            }
            Self::AddPlatform => {
                "publish again with that platform in `--platform`, or in `platforms` in `tofumirror.hcl`".to_owned()
            }
            Self::Mirror(Address::Module(_), _) => "publish a set that calls this module, with `--modules`".to_owned(),
            Self::Mirror(Address::Git(_), _) => {
                "publish a set that calls this module with this `ref`, with `--modules=all`; if \
                consumers reach the repository themselves, add it to `direct` in the settings file"
                    .to_owned()
            }
            Self::PublishAgain => "add it to the mirror with `tofumirror publish` or `tofumirror export`".to_owned(),
        }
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
