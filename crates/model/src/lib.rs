//! The addresses, versions and file formats of tofu.
//!
//! Nothing here does I/O or reads the environment: each parser takes a file's bytes, and its name for messages.

mod address;
mod admission;
mod checksums;
mod cli_config;
mod constraints;
mod direct;
mod error;
mod git_source;
mod git_version;
mod hostname;
mod lock_file;

mod module_constraints;
mod name;
mod netrc;
mod oci_source;
mod package_name;
mod path;
mod platform;
mod program;
mod project_lock;
mod selector;
mod settings;

mod store_location;
pub mod syntax;
mod template;

mod version;

pub use address::{Address, ModuleAddress, PROVIDER_PART_RULE, ProviderAddress, has_hostname, provider_part};
pub use admission::{Admission, Forbidden, MinimumAge};
pub use checksums::Checksums;
pub use cli_config::{CliConfig, OciDefaults, OciLogin, token_variable_host};
pub use constraints::Constraints;
pub use direct::DirectPrefix;
pub use error::{InputError, ParseError, Place, excerpt};
pub use git_source::{GitAddress, GitSource, git_url, is_commit_id, is_full_commit_id, split_source};
pub use git_version::{GitRef, GitVersion, Head};
pub use hostname::Hostname;
pub use lock_file::{LockEntry, LockFile};
pub use module_constraints::ModuleConstraints;
pub use name::Name;
pub use netrc::{Netrc, NetrcEntry};
pub use oci_source::{OciSource, pulled_as};
pub use package_name::{PackageName, package_name, tofu_package_name};
pub use path::{MAX_LINKS, Unresolved, normalize, resolve_links};
pub use platform::{Platform, Platforms};
pub use program::{Program, is_command_for};
pub use project_lock::{LockKey, Locked, ProjectLock};
pub use settings::{Modules, Policy, Settings, SigningKey, TofuBlock, UnusedBlock};
pub use store_location::StoreLocation;
pub use syntax::{MAX_FILE_SIZE, quote};
pub use template::Template;
pub use version::{Latest, Version};
