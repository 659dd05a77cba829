//! The configuration that leads tofu, Terraform, Terragrunt and git to a mirror: printed by `config`, or written by `exec`.

mod cli_config_copy;
mod endpoint;
mod exec_terragrunt;
mod private_file;

mod redirects;

mod exec_cli_config;
mod exec_git;
mod printed;

mod exec;
mod printed_git;

pub use self::endpoint::Endpoint;
pub use self::exec::{Exec, Intent, Reach};
pub use self::printed::cli_config;
pub use self::printed_git::git_config;
