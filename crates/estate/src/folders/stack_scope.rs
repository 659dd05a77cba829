//! What the members of a Terragrunt stack have in common, and how `exclude` names them.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;

use super::mounts::Mounts;
use super::search::pattern;
use crate::exclusions::{Exclusions, Relative};

#[derive(Clone)]
pub(crate) struct StackScope {
    pub(crate) mounts: Mounts,
    pub(crate) top: Arc<TopStack>,
}

/// A stack that is no member of another.
pub(crate) struct TopStack {
    pub(crate) path: PathBuf,
    /// `None` unless the SET argument is a folder.
    pub(crate) relative: Option<Relative>,
    pub(crate) excluded: Exclusions,
    /// How many members it has so far, at any depth.
    pub(crate) count: AtomicUsize,
}

impl TopStack {
    /// A pattern for a parent does not count: `.terragrunt-stack` is in most ignore lists, and would hide every member.
    pub(crate) fn excludes(&self, member: &Path) -> bool {
        self.relative_path(member).is_some_and(|path| self.excluded.matches(&path, true))
    }

    /// Empty for the stack itself.
    pub(crate) fn patterns_for(&self, member: &Path) -> Vec<String> {
        self.relative_path(member).iter().map(pattern).collect()
    }

    fn relative_path(&self, member: &Path) -> Option<Relative> {
        let rest = member.strip_prefix(&self.path).ok().filter(|rest| !rest.as_os_str().is_empty())?;
        Some(self.relative.as_ref()?.join(rest))
    }
}
