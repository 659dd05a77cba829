//! Where a root module keeps its state.

use model::Hostname;
use model::syntax::Entry;

use super::scope::Scope;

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
    pub(super) fn of<'a>(entry: &'a Entry<'a>, scope: &Scope) -> Self {
        let blocks = entry.blocks(1).unwrap_or_default();
        let ("backend", [block]) = (entry.name.as_ref(), &blocks[..]) else {
            return Self::Other(entry.name.to_string());
        };
        let kind = block.labels[0];
        let text = |argument| fixed_text(argument, scope);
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

/// The host of HCP Terraform or Terraform Enterprise, which `localterraform.com` then stands for.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum CloudHost {
    Named(Hostname),
    /// A `cloud` block without a `hostname` takes it from the environment.
    Unnamed,
}

impl CloudHost {
    pub(crate) const DEFAULT: &str = "app.terraform.io";

    /// Reads a `backend` or `cloud` block. `None` for another backend, or if the hostname is not constant.
    pub(super) fn of<'a>(entry: &'a Entry<'a>, scope: &Scope) -> Option<Self> {
        let is_cloud = entry.name == "cloud";
        let block =
            entry.blocks(usize::from(!is_cloud)).ok()?.pop().filter(|it| is_cloud || it.labels == ["remote"])?;
        match block.argument("hostname") {
            Some(hostname) => fixed_text(hostname, scope)?.parse().ok().map(Self::Named),
            None if is_cloud => Some(Self::Unnamed),
            None => Self::DEFAULT.parse().ok().map(Self::Named),
        }
    }
}

/// `None` if it depends on a variable, whose value the backend may have got in another way.
fn fixed_text(argument: &Entry<'_>, scope: &Scope) -> Option<String> {
    let (value, trace) = scope.evaluate(argument);
    value.text().filter(|_| !trace.is_dynamic)
}
