//! The configuration that leads tofu, Terraform, Terragrunt and git to a mirror: printed by `config`, or written by `exec`.

mod cli_config_copy;
mod endpoint;
mod private_file;
mod redirects;

mod exec_cli_config;
mod exec_git;
mod printed;

mod exec;

pub use self::endpoint::Endpoint;
pub use self::exec::Exec;
pub use self::printed::{cli_config, git_config};
