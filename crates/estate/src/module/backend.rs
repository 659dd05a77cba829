//! Where a root module keeps its state.

use model::syntax::Block;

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

    /// Reads a `backend` block.
    pub(super) fn of(block: &Block<'_>) -> Self {
        let kind = block.labels.first().copied().unwrap_or_default();
        // A block without `path` may get it from the arguments of `init`.
        let path = block.argument("path").and_then(|path| path.value.string());
        let workspace_dir =
            block.argument("workspace_dir").map_or(Some(Self::WORKSPACE_DIR.to_owned()), |it| it.value.string());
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
