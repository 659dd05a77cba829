//! What a run stages in the cache, and what it finds there.
//!
//! The cache also keeps the `h1:` hashes of each zip that was hashed on this machine, and never hashes from elsewhere.
//! For each package from an origin, it keeps the download URL and the release date.
//!
//! All of a user's projects share the user's cache. So apart from what follows from a digest, whatever is in it is filed
//! under its origin.

use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use model::Address;
use oci::{Access, Descriptor, Digest, Durability, Layout, Repository, TemporaryFolder};
use package::{Hashes, Inflated};

use super::settings::CacheSettings;
use crate::error::Error;
use crate::event::{Direction, Events};
use crate::provenance::Provenance;
use crate::warning::{Advice, Warning};

pub(crate) struct Cache {
    settings: CacheSettings,
    /// `Pull` means that the cache is only read, and that packages are staged in a temporary folder.
    access: Access,
    durability: Durability,
    /// Whether the run goes on with a temporary folder if the cache cannot be opened.
    is_optional: bool,
    events: Events,
    staging: OnceLock<Result<(Layout, Option<TemporaryFolder>), Error>>,
    read_only: OnceLock<Layout>,
}

impl Cache {
    pub(crate) fn new(settings: &CacheSettings, access: Access, events: &Events) -> Self {
        Self {
            settings: settings.clone(),
            access,
            durability: Durability::Cache,
            is_optional: settings.layout.is_none(),
            events: events.clone(),
            staging: OnceLock::new(),
            read_only: OnceLock::new(),
        }
    }

    /// For a run whose destination is the cache.
    pub(crate) fn durable(mut self) -> Self {
        self.durability = Durability::Store;
        self
    }

    /// For a run that can do without even a layout that the user has named.
    pub(crate) fn optional(mut self) -> Self {
        self.is_optional = true;
        self
    }

    /// Whether it is the user's cache, where what is remembered must be filed under its origin.
    pub(crate) fn is_shared(&self) -> bool {
        self.settings.layout.is_none()
    }

    /// The layout that downloads go to. It is created on first use, so a run that needs none leaves no folder.
    pub(crate) fn staging(&self) -> Result<&Layout, Error> {
        let open = || {
            let kept = self.settings.folder().filter(|_| self.access != Access::Pull);
            match kept.map(|folder| self.settings.open(folder, self.access, self.durability)) {
                Some(Ok(layout)) => return Ok((layout, None)),
                Some(Err(error)) if !self.is_optional => return Err(error),
                Some(Err(error)) => {
                    let text = format!("packages are not kept for later runs: {error}");
                    self.events.warn(Warning::new(text, Advice::OtherCache));
                }
                None => {}
            }
            let folder = TemporaryFolder::new()?;
            Ok((Layout::create(folder.path())?, Some(folder)))
        };
        self.staging.get_or_init(open).as_ref().map(|(layout, _)| layout).map_err(Error::clone)
    }

    /// The layout with the results of earlier runs.
    pub(crate) fn saved(&self) -> Result<&Layout, Error> {
        let Some(folder) = self.settings.folder().filter(|_| self.access == Access::Pull) else {
            return self.staging();
        };
        if let Some(layout) = self.read_only.get() {
            return Ok(layout);
        }
        match self.settings.open(folder, Access::Pull, self.durability) {
            Ok(layout) => Ok(self.read_only.get_or_init(|| layout)),
            Err(_) if self.is_optional => self.staging(),
            Err(error) => Err(error),
        }
    }

    /// The repository of an address in `layout`, which is the staging layout or the saved one.
    ///
    /// `origin` is given if the cache is shared. It is different for each address.
    pub(crate) fn repository(layout: &Layout, address: &Address, origin: Option<Digest>) -> Repository {
        match origin {
            Some(origin) => layout.remembered(address.repository(), origin),
            None => layout.repository(address.repository()),
        }
    }

    /// Whether this run writes to a named layout at `path`.
    pub(crate) fn writes_to(&self, path: &Path) -> bool {
        let is_it = |layout: &PathBuf| std::path::absolute(path).ok() == std::path::absolute(layout).ok();
        self.access != Access::Pull && self.settings.layout.as_ref().is_some_and(is_it)
    }

    /// Whether `layout` is the one that [`Cache::saved`] returns.
    pub(crate) fn is(&self, layout: &Layout) -> bool {
        self.opened().map(|(own, _)| own).into_iter().chain(self.read_only.get()).any(|own| own.is(layout))
    }

    /// Brings the user's cache back under its limit, if this run has added to it.
    pub(crate) fn apply_limit(&self) {
        if let Some((layout, None)) = self.opened()
            && self.is_shared()
            && layout.has_grown()
            && let Err(error) = layout.trim(self.settings.max_size)
        {
            self.events.warn(format!("the cache could not be trimmed: {error}"));
        }
    }

    pub(crate) fn saved_hashes(&self, digest: Digest) -> Option<Hashes> {
        Hashes::from_note(&self.note(digest)?)
    }

    /// The hashes of a zip that is intact in the staging layout.
    pub(crate) async fn hash_staged(&self, digest: Digest, name: &str, inflated: Inflated) -> Result<Hashes, Error> {
        if let Some(saved) = self.saved_hashes(digest) {
            return Ok(saved);
        }
        self.save_hashes(digest, Hashes::of_zip(self.staging()?.blob_path(digest), name, inflated).await?)
    }

    /// The hashes of a zip in any store. It is downloaded only if it was never hashed on this machine.
    pub(crate) async fn hash_once(
        &self,
        from: &dyn oci::ReadOnlyTarget,
        zip: &Descriptor,
        name: &str,
    ) -> Result<Hashes, Error> {
        if self.saved_hashes(zip.digest).is_some() || self.staging()?.intact(zip.digest).await.is_some() {
            return self.hash_staged(zip.digest, name, Inflated::default()).await;
        }
        self.save_hashes(zip.digest, self.hash_again(from, zip, name).await?)
    }

    /// Downloads and hashes the zip even if its hashes are known, and keeps no copy.
    pub(crate) async fn hash_again(
        &self,
        from: &dyn oci::ReadOnlyTarget,
        zip: &Descriptor,
        name: &str,
    ) -> Result<Hashes, Error> {
        let file = self.download_again(from, zip, name).await?;
        Ok(Hashes::of_zip(file.to_path_buf(), name, Inflated::default()).await?)
    }

    /// Downloads the zip to a temporary file, even if the cache has it.
    pub(crate) async fn download_again(
        &self,
        from: &dyn oci::ReadOnlyTarget,
        zip: &Descriptor,
        name: &str,
    ) -> Result<tempfile::TempPath, Error> {
        let file = tempfile::NamedTempFile::new_in(self.staging()?.scratch_folder()?)?.into_temp_path();
        let content = self.events.meter(Direction::Download, name.to_owned(), Some(zip.size)).observe(from.blob(zip));
        content.write_to(&file).await?;
        Ok(file)
    }

    /// `manifest` is that of one package.
    pub(crate) fn saved_provenance(
        &self,
        address: &Address,
        origin: Option<Digest>,
        manifest: Digest,
    ) -> Option<Provenance> {
        Provenance::from_note(&self.note(provenance_key(origin, manifest))?, address)
    }

    pub(crate) fn save_provenance(
        &self,
        address: &Address,
        origin: Option<Digest>,
        manifest: Digest,
        of: &Provenance,
    ) -> Result<(), Error> {
        Ok(self.staging()?.write_note(provenance_key(origin, manifest), &of.to_note(address))?)
    }

    fn save_hashes(&self, digest: Digest, hashes: Hashes) -> Result<Hashes, Error> {
        self.staging()?.write_note(digest, &hashes.to_note())?;
        Ok(hashes)
    }

    fn opened(&self) -> Option<&(Layout, Option<TemporaryFolder>)> {
        self.staging.get()?.as_ref().ok()
    }

    fn note(&self, key: Digest) -> Option<Vec<u8>> {
        let temporary = self.opened().and_then(|(_, folder)| folder.as_ref()).map(TemporaryFolder::path);
        self.settings.folder().into_iter().chain(temporary).find_map(|folder| Layout::note(folder, key))
    }
}

impl Drop for Cache {
    fn drop(&mut self) {
        self.apply_limit();
    }
}

fn provenance_key(origin: Option<Digest>, manifest: Digest) -> Digest {
    origin.map_or(manifest, |origin| Digest::of(format!("{origin} {manifest}").as_bytes()))
}
