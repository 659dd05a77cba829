//! The user of one run: their variables, and the CLI configuration that those lead to.

use std::path::PathBuf;
use std::sync::OnceLock;
use std::time::Duration;

use model::{CliConfig, Program};

use crate::environment::Environment;
use crate::error::Error;
use crate::tofu_config::TofuConfig;

pub struct User {
    pub environment: Environment,
    /// How long a credential helper may take.
    pub(crate) timeout: Duration,
    pub(crate) warn: Box<dyn Fn(String) + Send + Sync>,
    tofu_config: OnceLock<Result<TofuConfig, Error>>,
}

impl User {
    /// `warn` is told of a file or a login that is passed over.
    pub fn new(environment: Environment, timeout: Duration, warn: impl Fn(String) + Send + Sync + 'static) -> Self {
        Self { environment, timeout, warn: Box::new(warn), tofu_config: OnceLock::new() }
    }

    /// All of tofu's CLI configuration files, merged, with the `TF_TOKEN_*` variables taking precedence.
    pub fn cli_config(&self) -> Result<&CliConfig, Error> {
        Ok(&self.tofu_config()?.merged)
    }

    /// The absolute path and the content of each file of the CLI configuration that `program` reads.
    pub fn cli_config_files(&self, program: Program) -> Result<Vec<(PathBuf, Vec<u8>)>, Error> {
        self.tofu_config()?.files_for(program, &self.environment, &self.warn)
    }

    /// Read on first use, so that a broken CLI configuration does not stop work on local stores.
    pub(crate) fn tofu_config(&self) -> Result<&TofuConfig, Error> {
        self.tofu_config.get_or_init(|| TofuConfig::load(&self.environment, &self.warn)).as_ref().map_err(Error::clone)
    }
}
