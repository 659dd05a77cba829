//! A folder in which a layout keeps what was unpacked from a blob. It appears and goes in one step.

use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::sync::atomic::Ordering;

use super::Layout;
use super::marker::Marker;
use crate::{Digest, Error, durable};

pub(super) const UNPACKED: &str = "unpacked";

/// The folder need not exist, and neither need the blob.
#[derive(Clone)]
pub struct Unpacked {
    pub(super) layout: Layout,
    pub(super) digest: Digest,
}

impl Unpacked {
    pub fn path(&self) -> PathBuf {
        self.layout.0.root.join(UNPACKED).join(self.digest.hex())
    }

    /// Also keeps another process from trimming it while this one runs.
    pub fn note_use(&self) {
        self.marker().note_use();
    }

    /// Runs `work` once no other process is making the folder.
    pub async fn exclusively<T>(&self, work: impl Future<Output = T>) -> io::Result<T> {
        self.marker().exclusively(work).await
    }

    /// Moves a complete folder here from [`Layout::scratch_folder`].
    pub fn replace(&self, complete: &Path) -> Result<(), Error> {
        self.remove()?;
        fs_err::create_dir_all(durable::parent(&self.path()))?;
        durable::rename(complete, &self.path())?;
        self.layout.0.has_grown.store(true, Ordering::Relaxed);
        Ok(())
    }

    pub fn remove(&self) -> io::Result<()> {
        let aside = self.layout.writer().map_err(io::Error::other)?.scratch.new_path();
        match fs_err::rename(self.path(), &aside) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(()),
            moved => moved.and_then(|()| fs_err::remove_dir_all(aside)),
        }
    }

    pub(super) fn marker(&self) -> Marker {
        Marker::of_unpacked(&self.layout.0.root, self.digest)
    }
}
