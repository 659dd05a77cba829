//! A read-only view of a store, for a server. It borrows nothing and remembers no content, so it can be kept for weeks.

use std::sync::Arc;

use model::{Address, Platform, StoreLocation, Version};
use oci::{Digest, Manifest};

use crate::artifact::Metadata;
use crate::context::Context;
use crate::error::{Error, Usage};
use crate::identity::{self, check_identity};
use crate::kinds;
use crate::logins::Side;
use crate::sources::{Source, Store};

pub struct Catalog(Store);

/// One zip that the store has.
pub struct CatalogPackage {
    /// [`Platform::ANY`] for a module.
    pub platform: Platform,
    pub digest: Digest,
    /// The `h1:` and `zh:` hashes by which tofu recognises a provider's package.
    pub hashes: Vec<String>,
    /// The folder in the zip that is the module, if that is not the top level.
    pub subdir: Option<String>,
}

impl Catalog {
    /// Fails at once if a layout or a bundle is unreadable. A registry is not contacted.
    pub fn open(context: &Context, location: &StoreLocation) -> Result<Self, Error> {
        let Source::Store(store) = Source::open(context, Some(location), Side::OnlyRegistry)? else {
            return Err(Usage::NotServable.into());
        };
        store.catalog()?;
        Ok(Self(store))
    }

    pub fn is_registry(&self) -> bool {
        self.0.is_registry()
    }

    pub fn repository(&self, address: &Address) -> Result<Arc<dyn oci::ReadOnlyTarget>, Error> {
        self.0.repository(address)
    }

    /// Oldest first.
    pub async fn versions(&self, address: &Address) -> Result<Vec<Version>, Error> {
        let mut versions = self.0.versions(address).await?;
        versions.sort();
        Ok(versions)
    }

    /// The complete packages of a version, or `None` if the store does not have the version.
    pub async fn packages(&self, address: &Address, version: &Version) -> Result<Option<Vec<CatalogPackage>>, Error> {
        let artifact = kinds::of(address).read(&*self.repository(address)?, version).await?;
        let package = |(platform, metadata): (Platform, Metadata)| {
            let hashes = metadata.all_hashes().collect();
            Some(CatalogPackage { platform, digest: metadata.digest?, hashes, subdir: metadata.subdir })
        };
        Ok(artifact.map(|artifact| artifact.complete_metadata().into_iter().filter_map(package).collect()))
    }

    /// `reference` is a digest or a valid tag.
    pub async fn manifest(&self, address: &Address, reference: &str) -> Result<Option<Manifest>, Error> {
        let repository = self.repository(address)?;
        let manifest = match reference.parse::<Digest>() {
            Ok(digest) => repository.manifest(digest).await?,
            Err(_) => repository.tagged(reference).await?,
        };
        // A template without `${hostname}` maps all hosts to one repository, which has only one host's provider.
        let is_git = |manifest: &Manifest| identity::read(manifest).is_some_and(|(address, _)| address.is_git());
        if let Some(manifest) = manifest.as_ref().filter(|manifest| !is_git(manifest)) {
            check_identity(manifest, &format!("{}:{reference}", repository.name()), address, None)?;
        }
        Ok(manifest)
    }
}
