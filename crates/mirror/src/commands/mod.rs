//! One file for each command. Each connects the stages that it needs.

mod gpg;
mod names;
mod overwrite;
mod pipeline;
mod since;

mod build;
mod check;
mod consult;

mod asking;
mod reading;

mod doctor;
mod exec;
mod export;
mod import;
mod init;
mod install;
mod list;
mod lock;
mod outdated;
mod prune;
mod publish;
mod release;
mod sbom;
mod trim;
mod verify;
mod why;

pub use self::asking::Ask;
pub use self::build::build;
pub use self::check::{check_set, check_store};

pub use self::consult::{follow_in_mirror, in_terraforms_repositories};
pub use self::doctor::doctor;
pub use self::exec::{Consumer, Roots};
pub use self::export::{ExportFormat, ExportOptions, export};
pub use self::import::import;
pub use self::init::{NewProject, init};
pub use self::install::{InstallOptions, install_tofu};
pub use self::list::list;
pub use self::lock::{LockOptions, lock, upgrade};
pub use self::outdated::outdated;
pub use self::prune::{prune, prune_denied};
pub use self::publish::publish;
pub use self::release::{release_module, release_provider};
pub use self::sbom::sbom;
pub use self::trim::trim;
pub use self::verify::{VerifyOptions, verify};
pub use self::why::why;
