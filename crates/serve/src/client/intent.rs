//! What the command line of an `exec` shows of its command.

use std::path::PathBuf;
use std::sync::Arc;

use mirror::InitCommand;

pub struct Intent {
    pub reach: Reach,
    /// The folder that it changes to.
    pub folder: PathBuf,
    /// Whether Terragrunt's provider cache is turned on.
    pub has_provider_cache: bool,
    /// Whether it may replace existing lock files.
    pub upgrades: bool,
    /// Whether Terragrunt is told to fetch other sources than those of its units.
    pub has_other_sources: bool,
    /// Where Terragrunt is told to keep the copies of all units.
    pub download_dir: Option<PathBuf>,
    /// If the command itself is an `init` of tofu or Terraform, in a root module that is already there.
    pub init: Option<Arc<InitCommand>>,
    /// The same for a `get`, which is the part of `init` that installs modules.
    pub get: Option<InitCommand>,
}

/// The root modules that a command may install for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Reach {
    /// It runs in the root module in its folder, and installs nothing.
    Nothing,
    /// That root module.
    Root,
    /// One that it first copies into its folder, which only the set can show.
    CopiedRoot,
    /// Any in its folder or in the set, as for Terragrunt.
    Units,
    /// Any in the set, as for a script.
    Set,
}

impl Reach {
    /// Whether the command may be Terragrunt or start it, and so run in several root modules.
    pub(super) fn may_run_terragrunt(self) -> bool {
        matches!(self, Self::Units | Self::Set)
    }
}
