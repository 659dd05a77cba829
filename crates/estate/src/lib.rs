//! From folders to root modules and what they need: the search, the reading of modules, and Terragrunt.
//!
//! Nothing here uses the network or runs a program. A remote module call stays in its [`Root`] until the caller has
//! fetched the [`Package`] and passed it to the [`Reader`].
//!
//! A module imports only from the groups above its own in this file.

mod error;
mod options;
mod state_file;
mod warning;

mod files;
mod module;
mod package;

mod call;
mod state;
pub mod terragrunt;

mod search;

mod folder;

mod mounts;
mod uses;

mod stack_scope;

mod root;

mod providers;
mod reader;

mod estate;
mod units;

mod remote;
mod roots;

pub use call::{Call, CallPath, Unfollowed};
pub use error::{Error, PackageError};
pub use estate::Estate;
pub use files::{folder_entries, read_input};
pub use module::{Module, ModuleCall, ModuleSource, Requirement, SourceFile, is_configuration_file, is_test_file};
pub use options::{Options, Scope, Variables};
pub use package::{Package, PackageEntry};
pub use providers::{LockedVersion, Provider, Reason, providers};
pub use reader::{KEPT_TERRAFORM_LOCK, Reader};
pub use remote::{Callee, calls_of};
pub use root::Root;
pub use roots::read;
pub use search::has_configuration;
pub use state::State;
pub use state_file::{Backend, state_providers};
pub use warning::Warning;
