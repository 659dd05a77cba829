//! The addresses, versions and file formats of tofu.
//!
//! Nothing here does I/O or reads the environment: each parser takes a file's bytes, and its name for messages.

mod address;
mod checksums;
mod cli_config;
mod constraints;
mod error;
mod hostname;
mod lock_file;
mod module;
mod module_constraints;
mod netrc;
mod oci_source;
mod package_name;
mod platform;
mod program;
mod settings;
mod state;
mod store_location;
mod syntax;
mod template;
mod version;

pub use address::{Address, ModuleAddress, ProviderAddress};
pub use checksums::Checksums;
pub use cli_config::{CliConfig, OciDefaults, OciLogin, token_variable_host};
pub use constraints::Constraints;
pub use error::{InputError, ParseError, Place};
pub use hostname::Hostname;
pub use lock_file::{LockEntry, LockFile};
pub use module::{Module, ModuleCall, ModuleSource, Requirement, SourceFile, is_configuration_file, is_test_file};
pub use module_constraints::ModuleConstraints;
pub use netrc::{Netrc, NetrcEntry};
pub use oci_source::{OciSource, pulled_as};
pub use package_name::{PackageName, package_name};
pub use platform::{Platform, Platforms};
pub use program::Program;
pub use settings::{Policy, Settings, SigningKey};
pub use state::{Backend, state_providers};
pub use store_location::StoreLocation;
pub use syntax::{MAX_FILE_SIZE, quote};
pub use template::Template;
pub use version::{Latest, Version};
