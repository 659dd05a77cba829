//! The root modules of one run. One that cannot be read fails only itself.

use crate::needs::providers::providers;
use crate::needs::root::Root;
use crate::warning::Warning;

#[derive(Default)]
pub struct Estate {
    pub roots: Vec<Root>,
    /// Each has an `error`.
    pub unreadable: Vec<Root>,
    /// The symbolic links that lead nowhere, and may be meant for a lock file or a folder of root modules.
    pub broken_links: Vec<std::path::PathBuf>,
    /// The folders that were left out as hidden or excluded, in whole or in part.
    pub unsearched: Vec<std::path::PathBuf>,
    pub warnings: Vec<Warning>,
}

impl Estate {
    /// `patterns` is called only if the root cannot be read.
    pub(crate) fn add(&mut self, mut root: Root, patterns: impl FnOnce() -> Vec<String>) {
        root.error = root.error.take().or_else(|| providers(&root).err());
        if root.error.is_none() {
            return self.roots.push(root);
        } else if root.is_counterpart {
            return;
        } else if root.patterns.is_empty() {
            root.patterns = patterns();
        }
        self.unreadable.push(root);
    }
}
