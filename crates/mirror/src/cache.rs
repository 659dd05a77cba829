//! The local layout of `--layout`, where packages are staged and where they are kept for later runs.
//!
//! The cache also keeps the `h1:` hashes of each zip that was hashed on this machine, and never hashes from elsewhere.
//! For each package from an origin, it keeps the download URL and the release date.

use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use model::Address;
use oci::{Access, Descriptor, Digest, Durability, Layout, TemporaryFolder};
use package::{Hashes, Inflated};

use crate::error::{Error, Usage};
use crate::event::{Direction, Events};
use crate::identity;
use crate::provenance::Provenance;

pub(crate) struct Cache {
    path: PathBuf,
    /// `Pull` means that `path` is only read, and that packages are staged in a temporary folder.
    access: Access,
    durability: Durability,
    events: Events,
    staging: OnceLock<Result<(Layout, Option<TemporaryFolder>), Error>>,
    read_only: OnceLock<Layout>,
}

impl Cache {
    pub(crate) fn new(path: &Path, access: Access, events: &Events) -> Self {
        TemporaryFolder::remove_abandoned(&std::env::temp_dir());
        let (staging, read_only) = Default::default();
        Self {
            path: path.to_owned(),
            access,
            durability: Durability::Cache,
            events: events.clone(),
            staging,
            read_only,
        }
    }

    /// For a run whose destination is the cache.
    pub(crate) fn durable(self) -> Self {
        Self { durability: Durability::Store, ..self }
    }

    /// The layout that downloads go to. It is created on first use, so a run that needs none leaves no folder.
    pub(crate) fn staging(&self) -> Result<&Layout, Error> {
        let open = || {
            if self.access == Access::Pull {
                let folder = TemporaryFolder::new_in(&std::env::temp_dir())?;
                return Ok((Layout::create(folder.path())?, Some(folder)));
            }
            Ok((open_layout(&self.path, self.access, self.durability)?, None))
        };
        self.staging.get_or_init(open).as_ref().map(|(layout, _)| layout).map_err(Error::clone)
    }

    /// The layout with the results of earlier runs.
    pub(crate) fn saved(&self) -> Result<&Layout, Error> {
        if self.access != Access::Pull {
            return self.staging();
        }
        if let Some(layout) = self.read_only.get() {
            return Ok(layout);
        }
        let layout = open_layout(&self.path, Access::Pull, self.durability)?;
        Ok(self.read_only.get_or_init(|| layout))
    }

    /// Whether this run writes to a cache at `path`.
    pub(crate) fn writes_to(&self, path: &Path) -> bool {
        self.access != Access::Pull && std::path::absolute(path).ok() == std::path::absolute(&self.path).ok()
    }

    /// Whether `layout` is the one that [`Cache::saved`] returns.
    pub(crate) fn is(&self, layout: &Layout) -> bool {
        let staging = self.staging.get().and_then(|opened| opened.as_ref().ok()).map(|(own, _)| own);
        staging.into_iter().chain(self.read_only.get()).any(|own| own.is(layout))
    }

    pub(crate) fn saved_hashes(&self, digest: Digest) -> Option<Hashes> {
        let staged = || Layout::note(self.staging.get()?.as_ref().ok()?.1.as_ref()?.path(), digest);
        let note = Layout::note(&self.path, digest).or_else(staged)?;
        Hashes::from_note(&note)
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
    pub(crate) fn saved_provenance(&self, address: &Address, manifest: Digest) -> Option<Provenance> {
        Provenance::from_note(&Layout::note(&self.path, manifest)?, address)
    }

    pub(crate) fn save_provenance(&self, address: &Address, manifest: Digest, of: &Provenance) -> Result<(), Error> {
        Ok(self.staging()?.write_note(manifest, &of.to_note(address))?)
    }

    fn save_hashes(&self, digest: Digest, hashes: Hashes) -> Result<Hashes, Error> {
        self.staging()?.write_note(digest, &hashes.to_note())?;
        Ok(hashes)
    }
}

/// Opens a layout that a real run writes to. With `Pull` it looks the same, but nothing is created or repaired.
pub(crate) fn open_layout(path: &Path, access: Access, durability: Durability) -> Result<Layout, Error> {
    let opened = if access == Access::Pull {
        Layout::preview(path, identity::in_layout)
    } else {
        Layout::open_for_writing(path, identity::in_layout, durability)
    };
    opened.map_err(|error| match error {
        oci::Error::Io(_) => error.into(),
        _ if error.is_integrity() => error.into(),
        _ => Usage::UnusableStore(error).into(),
    })
}
