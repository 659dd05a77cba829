//! The addresses, versions and file formats of tofu.
//!
//! Nothing here does I/O or reads the environment: each parser takes a file's bytes, and its name for messages.

mod address;
mod checksums;
mod cli_config;
mod constraints;
mod direct;
mod error;
mod git_source;
mod git_version;
mod gitmodules;
mod hostname;
mod lock_file;
mod module;
mod module_constraints;
mod netrc;
mod oci_source;
mod package_name;
mod path;
mod platform;
mod program;
mod settings;
mod state;
mod store_location;
mod syntax;
mod template;
pub mod terragrunt;
mod version;

pub use address::{Address, ModuleAddress, ProviderAddress};
pub use checksums::Checksums;
pub use cli_config::{CliConfig, OciDefaults, OciLogin, token_variable_host};
pub use constraints::Constraints;
pub use direct::DirectPrefix;
pub use error::{InputError, ParseError, Place};
pub use git_source::{GitAddress, GitSource, git_url, is_commit_id, split_source};
pub use git_version::{GitVersion, Head};
pub use gitmodules::{Submodule, submodules};
pub use hostname::Hostname;
pub use lock_file::{LockEntry, LockFile};
pub use module::{Module, ModuleCall, ModuleSource, Requirement, SourceFile, is_configuration_file, is_test_file};
pub use module_constraints::ModuleConstraints;
pub use netrc::{Netrc, NetrcEntry};
pub use oci_source::{OciSource, pulled_as};
pub use package_name::{PackageName, package_name};
pub use path::normalize;
pub use platform::{Platform, Platforms};
pub use program::Program;
pub use settings::{Modules, Policy, Settings, SigningKey};
pub use state::{Backend, state_providers};
pub use store_location::StoreLocation;
pub use syntax::{MAX_FILE_SIZE, quote};
pub use template::Template;
pub use version::{Latest, Version};
