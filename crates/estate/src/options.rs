//! What reading depends on, apart from the files themselves.

use std::path::PathBuf;
use std::sync::Arc;

use model::{DirectPrefix, Program};

use crate::exclusions::Exclusions;

/// Gives the value of an environment variable.
pub type Variables = Arc<dyn Fn(&str) -> Option<String> + Send + Sync>;

#[derive(Clone)]
pub struct Options {
    pub programs: Programs,
    pub excluded: Exclusions,
    /// What consumers download themselves.
    pub direct: Vec<DirectPrefix>,
    pub variables: Variables,
    /// For every root module. A later one wins, and each wins over what the root module's own files say.
    pub assignments: Vec<Assignment>,
}

/// Which programs a root module is read for.
#[derive(Clone, Default)]
pub enum Programs {
    /// The one that its files show.
    #[default]
    Own,
    /// The same, and as a counterpart for the other program if it may move to that, or back.
    OwnWithCounterparts,
    /// Once for each of these.
    Each(Vec<Program>),
}

/// Gives values to a root module's variables, as an argument of `init` does.
#[derive(Clone, PartialEq, Eq)]
pub enum Assignment {
    Variable { name: String, value: String },
    File(PathBuf),
}

impl Assignment {
    /// Reads `NAME=VALUE`.
    pub fn parse(text: &str) -> Option<Self> {
        let (name, value) = text.split_once('=').filter(|(name, _)| !name.is_empty() && name.trim() == *name)?;
        Some(Self::Variable { name: name.to_owned(), value: value.to_owned() })
    }
}

/// A value may be a secret.
impl std::fmt::Debug for Assignment {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Variable { name, .. } => f.write_str(name),
            Self::File(path) => path.fmt(f),
        }
    }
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
    /// The same, and as tofu itself reads the folder, to which Terragrunt's files mean nothing.
    Module,
}
