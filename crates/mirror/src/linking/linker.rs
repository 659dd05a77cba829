//! Finds a provider's package in the store of an `exec`, and unpacks it into the cache as it arrives.

use std::sync::Arc;
use std::time::Duration;

use futures::stream::TryStreamExt;
use model::{LockEntry, ProviderAddress, StoreLocation, Version};
use oci::{Memo, Unpacked};
use package::{Hashes, Inflated};

use super::package::Package;
use super::unpacked::{FILES, UnpackedPackage};
use crate::cache::Cache;
use crate::catalog::Catalog;
use crate::context::Context;
use crate::download::{MIN_SIZE_TO_INFLATE_EARLY, inflate};
use crate::error::Error;
use crate::event::{Direction, Events};

pub(crate) struct Linker {
    pub(crate) catalog: Arc<Catalog>,
    /// The same store, as this machine remembers it. It is only for what a lock file has the hashes of.
    pub(crate) remembered: Arc<Catalog>,
    pub(crate) cache: Arc<Cache>,
    events: Events,
    /// What tells a layout or a bundle from any other. The names of a registry's repositories do that themselves.
    store_name: String,
    /// What `remembered` has given.
    packages: Memo<(ProviderAddress, Version), Arc<Package>>,
}

impl Linker {
    pub(crate) fn new(context: &Context, catalog: Arc<Catalog>, from: &StoreLocation, cache: Arc<Cache>) -> Self {
        let store_name = match from {
            StoreLocation::Path(path) => format!("{} ", estate::real_path(path).display()),
            _ => String::new(),
        };
        let (remembered, events) = (catalog.trusting_for(Duration::MAX, context, from), context.events.clone());
        Self { catalog, remembered, cache, events, store_name, packages: Memo::default() }
    }

    /// `None` if it cannot be installed, or is not the one in the lock `entry`. `init` then finds out why.
    pub(super) async fn package(
        &self,
        address: &ProviderAddress,
        version: &Version,
        entry: Option<&LockEntry>,
    ) -> Option<Arc<Package>> {
        let is_wanted = |package: &Arc<Package>| entry.is_none_or(|entry| package.may_match(entry));
        // Only a hash shows that the version has not been deleted and published again with other contents.
        if entry.is_some_and(|entry| !entry.hashes.is_empty()) {
            let remembered =
                self.packages.try_get((address.clone(), version.clone()), find(&self.remembered, address, version));
            if let Some(package) = remembered.await.ok().filter(is_wanted) {
                return Some(package);
            }
        }
        find(&self.catalog, address, version).await.ok().filter(is_wanted)
    }

    /// Whether the cache has it unpacked, intact or not.
    pub(super) fn has_unpacked(&self, package: &Package) -> bool {
        self.folder(package).is_ok_and(|folder| folder.path().exists()) && self.is_from_store(package)
    }

    /// `None` if that fails. The registry protocol then gets the zip, or reports why it cannot.
    pub(super) async fn unpacked(&self, package: &Package) -> Option<UnpackedPackage> {
        let work = async {
            let folder = self.folder(package)?;
            let cached = UnpackedPackage::read(&folder).filter(|it| self.is_from_store(package) && it.is_untouched());
            match cached {
                Some(cached) => Ok(cached),
                None => folder.exclusively(Box::pin(self.unpack(package, &folder))).await?,
            }
        };
        work.await.inspect_err(|error: &Error| tracing::warn!("`{}` is not linked: {error}", package.address)).ok()
    }

    async fn unpack(&self, package: &Package, folder: &Unpacked) -> Result<UnpackedPackage, Error> {
        let (Package { address, repository, zip, .. }, layout) = (package, self.cache.staging()?);
        let (own, name) = (folder.clone(), &address.to_string());
        let content =
            self.events.meter(Direction::Download, name.clone(), Some(zip.size)).observe(repository.blob(zip));
        let intact = oci::blocking(move || UnpackedPackage::read(&own).filter(|it| it.is_untouched() || it.verify()));
        if let Some(intact) = intact.await {
            if !self.is_from_store(package) {
                content.write(std::io::sink()).await?;
                layout.note_source(&self.source(package), zip.digest)?;
            }
            return Ok(intact);
        }

        let scratch = tempfile::tempdir_in(layout.scratch_folder()?)?;
        let (mut inflated, mut copy) = (Inflated::kept_in(scratch.path().to_owned()), None);
        let path = if self.catalog.store().cache().is_some() {
            if zip.size >= MIN_SIZE_TO_INFLATE_EARLY {
                inflated = inflate(content.open(0), inflated).await.map_err(std::io::Error::other)?;
            }
            repository.blob(zip).open(zip.size).try_next().await?;
            layout.blob_path(zip.digest)
        } else {
            copy.insert(self.cache.download_again(&**repository, zip, name).await?).to_path_buf()
        };
        let (new, folder, stem) = (scratch.path().join("new"), folder.clone(), address.file_stem());
        let Hashes { h1, .. } = Hashes::unpack(path, name, inflated, new.join(FILES)).await?;
        layout.note_source(&self.source(package), zip.digest)?;
        oci::blocking(move || UnpackedPackage::create(folder, &new, stem, h1)).await
    }

    fn folder(&self, package: &Package) -> Result<Unpacked, Error> {
        Ok(self.cache.staging()?.unpacked(package.zip.digest))
    }

    fn is_from_store(&self, package: &Package) -> bool {
        self.cache.staging().is_ok_and(|layout| layout.answers_for(&self.source(package), package.zip.digest))
    }

    fn source(&self, package: &Package) -> String {
        format!("{}{}", self.store_name, package.repository.name())
    }
}

async fn find(catalog: &Catalog, address: &ProviderAddress, version: &Version) -> Result<Arc<Package>, ()> {
    let candidate = catalog.for_this_machine(&address.clone().into(), version).await.map_err(drop)?;
    Package::of(address, &candidate).map(Arc::new).ok_or(())
}
