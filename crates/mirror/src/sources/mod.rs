//! The places that packages come from. Each can describe a version without a package being downloaded.

mod discovery;
mod filesystem_mirror;
mod module_download;
mod module_folder;
mod network_mirror;
mod origin;
mod relay;
mod release_folder;
mod source;
mod store;
mod tofu_releases;
mod upstream;

pub(crate) use self::module_folder::ModuleFolder;
pub(crate) use self::network_mirror::{Archive, Archives, VersionList};
pub(crate) use self::relay::Relay;
pub use self::relay::Relayed;
pub(crate) use self::release_folder::ReleaseFolder;
pub(crate) use self::source::Source;
pub(crate) use self::store::{Registry, Store, check_names, open_bundle};
pub(crate) use self::upstream::{Files, Location, Offer, Offered, Upstream, Versions, ZipLocation};
