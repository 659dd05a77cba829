//! The places that packages come from. Each can describe a version without a package being downloaded.

mod absence;
mod bundle;
mod discovery;
mod filesystem_mirror;
mod homes;
mod module_download;
mod module_folder;
mod network_mirror;
mod origin;
mod registry;
mod relay;
mod release_folder;
mod source;

mod store;
mod tofu_releases;
mod upstream;

pub use self::absence::absent_repository;
pub(crate) use self::absence::{existing_tags, may_not_exist};
pub(crate) use self::bundle::{check_signature, open_bundle, open_unchecked};
pub(crate) use self::module_folder::ModuleFolder;
pub(crate) use self::network_mirror::{Archive, Archives, VersionList};
pub use self::registry::check_names;
pub(crate) use self::registry::{Registry, with_terraforms};
pub use self::relay::{Relay, Relayed};
pub(crate) use self::release_folder::ReleaseFolder;
pub(crate) use self::source::Source;
pub(crate) use self::store::Store;
pub(crate) use self::upstream::{Files, Location, Offer, Offered, Upstream, Versions, ZipLocation};
