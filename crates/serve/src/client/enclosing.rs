//! How a process that the command of an `exec` has started finds that `exec`.

use std::path::PathBuf;

use logins::Environment;
use oci::TemporaryFolder;

/// Names its folder.
pub(super) const VARIABLE: &str = "TOFUMIRROR_EXEC";
pub(super) const CLI_CONFIG: &str = "tofurc";

pub struct Enclosing {
    pub folder: PathBuf,
    /// `false` if something in between has given the process another CLI configuration, as Terragrunt's provider cache does.
    pub has_its_cli_config: bool,
}

impl Enclosing {
    /// `None` if there is none, or if it has ended.
    pub fn find(environment: &Environment) -> Option<Self> {
        let folder = environment.path(VARIABLE).filter(|folder| TemporaryFolder::is_in_use(folder))?;
        Some(Self {
            has_its_cli_config: environment.path("TF_CLI_CONFIG_FILE") == Some(folder.join(CLI_CONFIG)),
            folder,
        })
    }
}
