//! Opens what `--from` names.

use logins::Side;
use model::{Address, StoreLocation, Version};
use oci::{Access, Layout};

use super::bundle::open_bundle;
use super::filesystem_mirror::FilesystemMirror;
use super::network_mirror::NetworkMirror;
use super::origin::Origin;
use super::registry::Registry;
use super::store::Store;
use super::upstream::Upstream;
use crate::context::Context;
use crate::error::Error;
use crate::identity;
use crate::scheduler::Load;

/// Where a run gets its packages.
pub(crate) enum Source {
    /// It has OCI artifacts, which are copied as they are.
    Store(Store),
    /// It has packages, from which artifacts are assembled.
    Upstream(Box<dyn Upstream>),
}

impl Source {
    /// `None` means the origin of each address.
    pub(crate) fn open(context: &Context, location: Option<&StoreLocation>, side: Side) -> Result<Self, Error> {
        Ok(match location {
            None => {
                let tofu_url = context.config.settings.tofu.as_ref().and_then(|tofu| tofu.url.clone());
                Self::Upstream(Box::new(Origin::new(&context.network, tofu_url)?))
            }
            Some(StoreLocation::Registry(template)) => {
                Self::Store(Store::Registry(Box::new(Registry::open(context, template, side, Access::Pull)?)))
            }
            Some(StoreLocation::NetworkMirror(url)) => {
                Self::Upstream(Box::new(NetworkMirror::new(&context.network, url)?))
            }
            Some(StoreLocation::Path(path)) if Layout::exists(path) => {
                Self::Store(Store::Layout(Layout::open(path, identity::in_layout)))
            }
            Some(StoreLocation::Path(path)) if path.is_dir() => {
                Self::Upstream(Box::new(FilesystemMirror::open(path, &context.events)?))
            }
            Some(StoreLocation::Path(path)) => Self::Store(Store::Bundle(open_bundle(&context.config, path)?)),
        })
    }

    /// What it takes to examine a version. An upstream has no manifests, so its zips may have to be downloaded.
    pub(crate) fn load(&self) -> Load {
        if self.store().is_some() { Load::Lookup } else { Load::Transfer }
    }

    pub(crate) fn store(&self) -> Option<&Store> {
        match self {
            Self::Store(store) => Some(store),
            Self::Upstream(_) => None,
        }
    }

    pub(crate) fn is_origin(&self) -> bool {
        matches!(self, Self::Upstream(upstream) if upstream.is_origin())
    }

    /// Every version that a local source contains. `None` for a remote one.
    pub(crate) async fn contents(&self) -> Result<Option<Vec<(Address, Version)>>, Error> {
        match self {
            Self::Store(store) => store.contents().await,
            Self::Upstream(upstream) => Ok(upstream.contents()),
        }
    }
}
