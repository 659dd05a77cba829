//! Where a root module keeps its state.

use model::syntax::Entry;

use super::scope::{Evaluated, Scope};

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Backend {
    /// Both paths are relative to the root module.
    Local { path: String, workspace_dir: String },
    /// The state is somewhere that the configuration does not lead to. This is the backend's type.
    Other(String),
}

impl Backend {
    const PATH: &str = "terraform.tfstate";
    const WORKSPACE_DIR: &str = "terraform.tfstate.d";

    /// Reads a `backend` or `cloud` block. A malformed one only means that the state cannot be found.
    pub(super) fn of<'a>(entry: &'a Entry<'a>, scope: &Scope<'_>) -> Self {
        let blocks = entry.blocks(1).unwrap_or_default();
        let ("backend", [block]) = (entry.name.as_ref(), &blocks[..]) else {
            return Self::Other(entry.name.to_string());
        };
        let kind = block.labels[0];
        // With another value for a variable, the state is somewhere else.
        let text = |argument| match scope.evaluate(argument) {
            Evaluated { value, default_used: None } => value.text(),
            _ => None,
        };
        // A block without `path` may get it from the arguments of `init`.
        let path = block.argument("path").and_then(text);
        let workspace_dir = block.argument("workspace_dir").map_or(Some(Self::WORKSPACE_DIR.to_owned()), text);
        match path.zip(workspace_dir).filter(|_| kind == "local") {
            Some((path, workspace_dir)) => Self::Local { path, workspace_dir },
            None => Self::Other(kind.to_owned()),
        }
    }
}

impl Default for Backend {
    fn default() -> Self {
        Self::Local { path: Self::PATH.to_owned(), workspace_dir: Self::WORKSPACE_DIR.to_owned() }
    }
}
