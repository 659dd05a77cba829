//! The folders and files that a search skips.

use std::path::{Path, PathBuf};

use ignore::gitignore::Gitignore;

#[derive(Clone)]
pub struct Exclusions {
    /// The real path of the project. For a set in it, `in_settings` is relative to that. Otherwise, it is to the set.
    pub project: Option<PathBuf>,
    pub in_settings: Gitignore,
    /// These are relative to each set, and win over the others.
    pub for_sets: Gitignore,
}

impl Default for Exclusions {
    fn default() -> Self {
        Self { project: None, in_settings: Gitignore::empty(), for_sets: Gitignore::empty() }
    }
}

/// A path in the tree of one set, as the patterns see it.
#[derive(Clone)]
pub(crate) struct Relative {
    /// From the project, or else from the set.
    pub(crate) path: PathBuf,
    /// How many of its components lead to the set.
    set_depth: usize,
}

impl Relative {
    pub(crate) fn join(&self, rest: impl AsRef<Path>) -> Self {
        Self { path: self.path.iter().chain(rest.as_ref()).collect(), set_depth: self.set_depth }
    }
}

impl Exclusions {
    pub(crate) fn start(&self, set: &Path) -> Relative {
        let in_project = || Some(set.canonicalize().ok()?.strip_prefix(self.project.as_ref()?).ok()?.to_owned());
        let path = in_project().unwrap_or_default();
        Relative { set_depth: path.iter().count(), path }
    }

    pub(crate) fn matches(&self, Relative { path, set_depth }: &Relative, is_folder: bool) -> bool {
        let own = self.for_sets.matched(path.iter().skip(*set_depth).collect::<PathBuf>(), is_folder);
        own.or(self.in_settings.matched(path, is_folder)).is_ignore()
    }

    /// Whether the folder matches, or one between it and its set does. A set itself is never skipped.
    pub(crate) fn hides(&self, Relative { path, set_depth }: &Relative) -> bool {
        let mut below_set = path.ancestors().take(path.iter().count() - set_depth);
        below_set.any(|path| self.matches(&Relative { path: path.to_owned(), set_depth: *set_depth }, true))
    }
}
