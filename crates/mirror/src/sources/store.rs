//! A registry, layout or bundle, behind one interface.

use std::sync::Arc;

use futures::stream::{self, StreamExt, TryStreamExt};
use logins::Side;
use model::{Address, GitVersion, ModuleAddress, OciSource, StoreLocation, Template, Version};
use oci::{Access, Bundle, BundleWriter, Durability, Layout, PullThrough, Repository};

use super::bundle::unusable;
use super::registry::{Registry, with_terraforms};
use crate::cache::open_layout;
use crate::context::Context;
use crate::error::{Error, Usage};
use crate::identity;

/// How many manifests are read at a time.
const CONCURRENT_READS: usize = 8;

/// A place that contains OCI artifacts.
pub(crate) enum Store {
    Registry(Box<Registry>),
    Layout(Layout),
    Bundle(Bundle),
    NewBundle(BundleWriter),
}

impl Store {
    /// Opens a store that a real run changes. A dry run passes `Access::Pull`.
    pub(crate) fn open_destination(context: &Context, location: &StoreLocation, access: Access) -> Result<Self, Error> {
        match location {
            StoreLocation::Registry(template) => {
                let access = if access == Access::Pull { Access::Preview } else { access };
                Ok(Self::Registry(Box::new(Registry::open(context, template, Side::Destination, access)?)))
            }
            StoreLocation::NetworkMirror(url) => Err(Usage::NetworkMirrorAsDestination(url.clone()).into()),
            StoreLocation::Path(path)
                if path.is_file() || path.extension().is_some_and(|end| end.eq_ignore_ascii_case("tar")) =>
            {
                Err(Usage::BundleAsDestination(path.clone()).into())
            }
            StoreLocation::Path(path) if context.config.cache.is_users(path) => {
                Err(Usage::CacheAsDestination(path.clone()).into())
            }
            StoreLocation::Path(path) => Ok(Self::Layout(open_layout(path, access, Durability::Store)?)),
        }
    }

    pub(crate) fn is_registry(&self) -> bool {
        matches!(self, Self::Registry(_))
    }

    /// What it is read through, if that keeps each blob that is read whole.
    pub(crate) fn cache(&self) -> Option<&PullThrough> {
        if let Self::Registry(registry) = self { registry.cache.as_ref() } else { None }
    }

    pub(crate) async fn repository(&self, address: &Address) -> Result<Arc<dyn oci::ReadOnlyTarget>, Error> {
        match self {
            Self::Bundle(bundle) => Ok(bundle.repository(address.repository())),
            Self::Registry(registry) => registry.reader(&registry.repository_name(address).await?),
            _ => Ok(self.writable_repository(address).await?),
        }
    }

    pub(crate) async fn writable_repository(&self, address: &Address) -> Result<Repository, Error> {
        match self {
            Self::Registry(registry) => Ok(registry.client.repository(&registry.repository_name(address).await?)?),
            Self::Layout(layout) => Ok(layout.repository(address.repository())),
            Self::NewBundle(writer) => Ok(writer.repository(address.repository())),
            Self::Bundle(_) => Err(Usage::ReadOnlyBundle.into()),
        }
    }

    /// The name of an address's repository for a message, without asking the registry.
    pub(crate) fn likely_name(&self, address: &Address) -> String {
        let Self::Registry(registry) = self else { return address.repository() };
        registry.new_repository_name(address).unwrap_or_else(|_| address.repository())
    }

    /// The repository names of modules, if this is a registry.
    pub(crate) fn module_template(&self) -> Option<&Template> {
        let Self::Registry(registry) = self else { return None };
        Some(&registry.modules)
    }

    /// The repository that an `oci://` source reads, or else the one for `address`, which the source stands for.
    pub(crate) async fn repository_of_source(
        &self,
        source: &OciSource,
        address: Option<&ModuleAddress>,
    ) -> Result<Option<Arc<dyn oci::ReadOnlyTarget>>, Error> {
        let (_, path) = source.repository.split_once('/').unwrap_or_default();
        match self {
            Self::Registry(registry) if with_terraforms(&registry.modules).any(|it| it.covers(&source.repository)) => {
                registry.reader(&format!("{}/{path}", registry.modules.host())).map(Some)
            }
            // `serve` gives each repository the name that it has in a layout, and may be on any host.
            _ => {
                let served = Address::from_repository(path).filter(|address| matches!(address, Address::Module(_)));
                let Some(address) = address.cloned().map(Address::from).or(served) else { return Ok(None) };
                self.repository(&address).await.map(Some)
            }
        }
    }

    /// Makes sure that all which this run relies on is on the disk.
    pub(crate) async fn sync(&self) -> Result<(), Error> {
        let Self::Layout(layout) = self else { return Ok(()) };
        let layout = layout.clone();
        Ok(oci::blocking(move || layout.sync()).await?)
    }

    pub(crate) async fn versions(&self, address: &Address) -> Result<Vec<Version>, Error> {
        let mut tags = self.repository(address).await?.tags().await?;
        let Address::Git(git) = address else {
            return Ok(tags.iter().filter_map(|tag| Version::from_tag(tag)).collect());
        };
        let prefix = GitVersion::tag_prefix(git);
        tags.retain(|tag| tag.starts_with(&prefix));
        let found = self.contents_of(address, tags).await?;
        Ok(found.into_iter().filter(|(stated, _)| stated == address).map(|(_, version)| version).collect())
    }

    /// Every repository of a local store, with its tags.
    pub(crate) fn catalog(&self) -> Result<Option<Arc<oci::Catalog>>, Error> {
        Ok(match self {
            Self::Layout(layout) => Some(layout.catalog().map_err(unusable)?),
            Self::Bundle(bundle) => Some(bundle.catalog()),
            Self::Registry(_) | Self::NewBundle(_) => None,
        })
    }

    /// Every version in a local store.
    pub(crate) async fn contents(&self) -> Result<Option<Vec<(Address, Version)>>, Error> {
        let Some(catalog) = self.catalog()? else { return Ok(None) };
        let mut contents = Vec::new();
        for (address, tags) in catalog.iter().filter_map(|(name, tags)| Some((Address::from_repository(name)?, tags))) {
            contents.extend(self.contents_of(&address, tags.keys().cloned().collect()).await?);
        }
        Ok(Some(contents))
    }

    /// The versions among the `tags` of the repository that is named after `home`.
    pub(crate) async fn contents_of(
        &self,
        home: &Address,
        tags: Vec<String>,
    ) -> Result<Vec<(Address, Version)>, Error> {
        if !identity::is_reserved(home) {
            return Ok(tags.iter().filter_map(|tag| identity::of_tag(home, tag, None)).collect());
        }
        let repository = &*self.repository(home).await?;
        let read = |tag: String| async move {
            match repository.tagged(&tag).await {
                Ok(manifest) => Ok(identity::of_tag(home, &tag, manifest.as_ref())),
                // If the tag tells the version, that version's own item reports the damage.
                Err(error) => identity::of_tag(home, &tag, None).map(Some).ok_or(error),
            }
        };
        let found: Vec<_> = stream::iter(tags).map(read).buffered(CONCURRENT_READS).try_collect().await?;
        Ok(found.into_iter().flatten().collect())
    }
}
