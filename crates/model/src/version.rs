//! Versions, their order and their tags.

use std::cmp::Ordering;
use std::collections::BTreeSet;
use std::fmt;
use std::str::FromStr;
use std::sync::Arc;

use crate::{GitVersion, ParseError};

/// A version as it was written, before the rules of providers or of modules apply.
pub(crate) struct WrittenVersion<'a> {
    pub(crate) numbers: Vec<u64>,
    pub(crate) prerelease: &'a str,
    build: &'a str,
}

impl<'a> WrittenVersion<'a> {
    pub(crate) fn parse(text: &'a str) -> Option<Self> {
        let (text, build) = split_suffix(text, '+')?;
        let (text, prerelease) = split_suffix(text, '-')?;
        let numbers = text.split('.').map(|number| number.parse().ok()).collect::<Option<_>>()?;
        Some(Self { numbers, prerelease, build })
    }

    /// Pads to three numbers; `None` if there are more.
    pub(crate) fn to_version(&self) -> Option<Version> {
        let mut numbers = [0; 3];
        numbers.get_mut(..self.numbers.len())?.copy_from_slice(&self.numbers);
        Some(Version { numbers, prerelease: self.prerelease.to_owned(), build: self.build.to_owned(), git: None })
    }
}

fn split_suffix(text: &str, mark: char) -> Option<(&str, &str)> {
    let is_part =
        |part: &str| !part.is_empty() && part.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'-');
    match text.split_once(mark) {
        Some((rest, suffix)) => suffix.split('.').all(is_part).then_some((rest, suffix)),
        None => Some((text, "")),
    }
}

/// `major.minor.patch[-prerelease][+build]`, or the ref of a git module.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Version {
    numbers: [u64; 3],
    prerelease: String,
    build: String,
    /// If this is set, the other fields are zero or empty.
    git: Option<Arc<GitVersion>>,
}

impl Version {
    pub(crate) const fn release(numbers: [u64; 3]) -> Self {
        Self { numbers, prerelease: String::new(), build: String::new(), git: None }
    }

    pub fn git(&self) -> Option<&GitVersion> {
        self.git.as_deref()
    }

    /// Like [`Version::git`], but only for a commit of a branch.
    pub fn git_branch(&self) -> Option<&GitVersion> {
        self.git().filter(|git| git.head().is_some())
    }

    /// Reads a module's version, which may start with `v`.
    pub fn parse_module(text: &str) -> Result<Self, ParseError> {
        text.strip_prefix('v').unwrap_or(text).parse().map_err(|_| ParseError::invalid("version", text, SYNTAX_HINT))
    }

    /// The OCI tag, which cannot contain a `+`.
    pub fn tag(&self) -> String {
        self.git().map_or_else(|| self.to_string().replace('+', "_"), GitVersion::tag)
    }

    /// The version that tofu would fetch by this tag.
    pub fn from_tag(tag: &str) -> Option<Self> {
        Self::listed_as(tag).filter(|version| version.tag() == tag)
    }

    /// The version that tofu lists for a tag. It lists `1.1` as 1.1.0, and then fails to fetch the tag `1.1.0`.
    pub fn listed_as(tag: &str) -> Option<Self> {
        WrittenVersion::parse(&tag.replace('_', "+"))?.to_version()
    }

    pub fn is_prerelease(&self) -> bool {
        !self.prerelease.is_empty()
    }

    pub(crate) fn without_build(&self) -> Self {
        Self { build: String::new(), ..self.clone() }
    }

    pub(crate) fn numbers(&self) -> [u64; 3] {
        self.numbers
    }

    /// The prerelease and the build metadata, with their leading `-` and `+`.
    pub(crate) fn suffix(&self) -> String {
        let marked = |mark, text: &str| if text.is_empty() { String::new() } else { format!("{mark}{text}") };
        marked('-', &self.prerelease) + &marked('+', &self.build)
    }

    /// tofu's order, which ignores build metadata.
    pub(crate) fn precedence(&self, other: &Self) -> Ordering {
        (self.numbers, !self.is_prerelease())
            .cmp(&(other.numbers, !other.is_prerelease()))
            .then_with(|| self.prerelease_key().cmp(other.prerelease_key()))
    }

    /// Unlike semantic versioning, tofu sorts a final identifier before one that is followed by more: `b` < `a.1`.
    fn prerelease_key(&self) -> impl Iterator<Item = (bool, usize, &str)> {
        self.prerelease.split_inclusive('.').map(|part| {
            let name = part.trim_end_matches('.');
            let digits = if name.bytes().all(|byte| byte.is_ascii_digit()) { name.len() } else { usize::MAX };
            (part.ends_with('.'), digits, name)
        })
    }
}

const SYNTAX_HINT: &str = "write three numbers and an optional suffix, such as `1.2.3` or `1.2.3-rc.1`";

impl FromStr for Version {
    type Err = ParseError;

    fn from_str(text: &str) -> Result<Self, ParseError> {
        let reason = if text.starts_with('v') { "write it without the `v`, such as `1.2.3`" } else { SYNTAX_HINT };
        WrittenVersion::parse(text)
            .and_then(|written| written.to_version())
            .ok_or_else(|| ParseError::invalid("version", text, reason))
    }
}

impl From<GitVersion> for Version {
    fn from(git: GitVersion) -> Self {
        Self { git: Some(Arc::new(git)), ..Self::release([0; 3]) }
    }
}

impl Ord for Version {
    fn cmp(&self, other: &Self) -> Ordering {
        self.precedence(other).then_with(|| (&self.build, &self.git).cmp(&(&other.build, &other.git)))
    }
}

impl PartialOrd for Version {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl fmt::Display for Version {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(git) = self.git() {
            return git.fmt(f);
        }
        let [major, minor, patch] = self.numbers;
        f.pad(&format!("{major}.{minor}.{patch}{}", self.suffix()))
    }
}

/// How many of the versions that match a constraint are mirrored.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Latest {
    Newest(usize),
    All,
}

impl Latest {
    /// The chosen versions, newest first and each once.
    pub fn select<'a>(self, versions: impl IntoIterator<Item = &'a Version>) -> Vec<Version> {
        let count = match self {
            Self::Newest(count) => count,
            Self::All => usize::MAX,
        };
        versions.into_iter().collect::<BTreeSet<_>>().into_iter().rev().take(count).cloned().collect()
    }
}

impl Default for Latest {
    fn default() -> Self {
        Self::Newest(1)
    }
}

impl fmt::Display for Latest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Newest(count) => count.fmt(f),
            Self::All => f.pad("all"),
        }
    }
}
