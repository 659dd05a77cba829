//! Turns files from git, an archive or a folder into a zip whose bytes depend only on those files.

mod archive;
mod checksum;
mod contents;
mod git;
mod git_command;
mod location;
mod modes;
mod page;
mod process;
mod provider;

pub(crate) use self::archive::unpack;
pub(crate) use self::checksum::Checksum;
pub(crate) use self::contents::{Contents, normalize};
pub(crate) use self::git::check_out;
pub(crate) use self::location::{Expected, Getter, ModuleLocation};
pub(crate) use self::modes::unrecorded_mode_changes;
pub(crate) use self::page::location_in_page;
pub(crate) use self::provider::{UnpackedProvider, has_provider_binary};
