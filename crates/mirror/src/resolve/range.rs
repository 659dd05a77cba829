//! The versions that a need accepts. Each kind has its own syntax and rules, and `init` takes the newest of any.

use std::fmt;

use model::{Constraints, GitRef, GitSource, Latest, ModuleConstraints, Version};

#[derive(Clone, Debug)]
pub enum Range {
    /// For a provider, or for tofu itself.
    Releases(Constraints),
    ModuleReleases(ModuleConstraints),
    /// The commits that the source's `ref` has been at.
    Ref(Box<GitSource>),
}

impl Range {
    pub(crate) fn allows(&self, version: &Version) -> bool {
        match self {
            Self::Releases(constraints) => constraints.allows(version),
            Self::ModuleReleases(constraints) => constraints.allows(version),
            Self::Ref(source) => version.git().is_some_and(|it| *it.git_ref() == GitRef::from(&**source)),
        }
    }

    /// The version that its text names. For a ref, only a store or the origin shows whether that is a branch.
    pub(crate) fn pinned(&self) -> Option<Version> {
        match self {
            Self::Releases(constraints) => constraints.pinned(),
            Self::ModuleReleases(constraints) => constraints.pinned(),
            Self::Ref(source) => Some(GitRef::from(&**source).pinned().into()),
        }
    }

    /// The newest `count` of `versions` that it allows, newest first.
    pub(crate) fn select<'a>(&self, versions: impl IntoIterator<Item = &'a Version>, count: Latest) -> Vec<Version> {
        count.select(versions.into_iter().filter(|version| self.allows(version)))
    }

    /// The one of `versions` that `init` takes.
    pub(crate) fn newest<'a>(&self, versions: impl IntoIterator<Item = &'a Version>) -> Option<Version> {
        self.select(versions, Latest::Newest(1)).pop()
    }

    pub(crate) fn constraints(&self) -> Option<&Constraints> {
        if let Self::Releases(constraints) = self { Some(constraints) } else { None }
    }

    pub fn git_source(&self) -> Option<&GitSource> {
        if let Self::Ref(source) = self { Some(source) } else { None }
    }
}

impl fmt::Display for Range {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Releases(constraints) => constraints.fmt(f),
            Self::ModuleReleases(constraints) => constraints.fmt(f),
            Self::Ref(source) => source.reference.fmt(f),
        }
    }
}
