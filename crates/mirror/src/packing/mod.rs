//! Turns files from git, an archive or a folder into a zip whose bytes depend only on those files.

mod archive;
mod checksum;
mod contents;
mod git;
mod git_command;
mod git_objects;
mod git_pack;
mod git_remote;

mod location;
mod modes;
mod page;
mod process;
mod provider;
mod zip_reader;

pub(crate) use self::archive::unpack;
pub(crate) use self::checksum::Checksum;
pub(crate) use self::contents::Contents;
pub(crate) use self::git::{MAX_SUBMODULES, check_out};
pub(crate) use self::git_objects::{GitObjects, TreeEntry, object_id};
pub(crate) use self::git_pack::GitPack;
pub(crate) use self::git_remote::{GitRemote, Target};

pub(crate) use self::location::{Expected, Getter, ModuleLocation};
pub(crate) use self::modes::unrecorded_mode_changes;
pub(crate) use self::page::location_in_page;
pub(crate) use self::provider::{UnpackedProvider, has_provider_binary, provider_binary};
pub(crate) use self::zip_reader::ZipReader;
