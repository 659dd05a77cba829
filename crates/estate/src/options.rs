//! What reading depends on, apart from the files themselves.

use std::sync::Arc;

use ignore::gitignore::Gitignore;
use model::{DirectPrefix, Program};

/// Gives the value of an environment variable.
pub type Variables = Arc<dyn Fn(&str) -> Option<String> + Send + Sync>;

#[derive(Clone)]
pub struct Options {
    /// Every root module is read once for each.
    pub programs: Vec<Program>,
    /// For paths that are relative to a folder that is searched.
    pub excluded: Gitignore,
    /// What consumers download themselves.
    pub direct: Vec<DirectPrefix>,
    pub variables: Variables,
}

/// Which root modules the paths stand for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scope {
    /// Every one below a folder. A file is read alone.
    Tree,
    /// The same, but a file means the root module that contains it, since a lock file covers all of that.
    Lockable,
    /// No subfolder is searched.
    Top,
}
