//! From folders to root modules and what they need: the search, the reading of modules, and Terragrunt.
//!
//! Nothing here uses the network or runs a program. A remote module call stays in its [`Root`] until the caller has
//! fetched the [`Package`] and passed it to the [`Reader`].
//!
//! A module imports only from the groups above its own in this file. The same holds within each folder.

mod error;
mod exclusions;
mod guess;
mod warning;

mod options;

mod evaluate;

mod module;

pub mod terragrunt;

mod folders;

mod init;

mod needs;
mod settings;

mod reading;

pub use error::{Error, PackageError};
pub use evaluate::Remedy;
pub use exclusions::Exclusions;
pub use folders::files::{folder_entries, providers_in, read_input, real_path};
pub use folders::package::{Package, PackageEntry};
pub use folders::search::{first_settings_file, has_configuration, linked_lock_files};
pub use guess::{Basis, Guess};
pub use init::arguments::Arguments as InitArguments;
pub use module::{
    Backend, CloudHost, Module, ModuleCall, ModuleSource, Requirement, SourceFile, is_configuration_file, is_test_file,
};
pub use needs::call::{Call, CallPath, Unfollowed};
pub use needs::generic_host::GenericHost;
pub use needs::providers::{LockedVersion, Provider, Reason, providers};
pub use needs::root::Root;
pub use needs::state::State;
pub use needs::state_file::state_providers;
pub use options::{Assignment, Options, Programs, Scope, Variables};
pub use reading::estate::Estate;
pub use reading::reader::{KEPT_TERRAFORM_LOCK, Reader};
pub use reading::remote::{Callee, calls_of, needs_of};
pub use reading::roots::read;
pub use settings::read_settings;
pub use warning::Warning;
