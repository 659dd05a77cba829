//! Links to tofumirror that are named `tofu`, `terraform` or `terragrunt`.
//!
//! `shim install` makes them for the user, and `exec` for its command, so that it learns of each `init`.

#[cfg(unix)]
mod caller;
mod chain;
mod file;
mod install;
mod run;
#[cfg(unix)]
mod wrappers;

pub(crate) use self::chain::next;
pub(crate) use self::install::{install, status, uninstall};
pub(crate) use self::run::run_if_one;
#[cfg(unix)]
pub(crate) use self::wrappers::wrap;
