//! The configuration that leads tofu, Terraform, Terragrunt and git to a mirror: printed by `config`, or written by `exec`.

mod cli_config_copy;
mod enclosing;
mod endpoint;
mod exec_terragrunt;
mod intent;
mod private_file;

mod redirects;

mod exec_cli_config;
mod exec_git;
mod printed;

mod exec_init;

#[cfg(unix)]
mod exec_socket;

mod exec;
mod printed_git;

pub use self::enclosing::Enclosing;
pub use self::endpoint::Endpoint;
pub use self::exec::Exec;
pub use self::exec_git::{CALLER, git_variables};
#[cfg(unix)]
pub use self::exec_socket::AnnouncedInit;
pub use self::intent::{Intent, Reach};
pub use self::printed::cli_config;
pub use self::printed_git::git_config;
