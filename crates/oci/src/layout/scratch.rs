//! A process's own folder inside a layout, for files that are not complete yet.
//!
//! The process keeps a file in it locked while it runs, so others can tell an abandoned folder from one in use.

use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering};

use tempfile::TempDir;

use crate::Error;

const FOLDER: &str = "ingest";
const OWNER_LOCK: &str = "alive";

pub(super) struct Scratch {
    // Declared first, so that it is closed before Windows is asked to remove it.
    _owner_lock: fs_err::File,
    folder: TempDir,
    files: AtomicU64,
}

impl Scratch {
    /// The caller holds the layout's lock.
    pub(super) fn create(root: &Path) -> io::Result<Self> {
        fs_err::create_dir_all(root.join(FOLDER))?;
        remove_abandoned(root)?;
        let folder = tempfile::tempdir_in(root.join(FOLDER))?;
        let alive = fs_err::File::create(folder.path().join(OWNER_LOCK))?;
        alive.lock()?;
        Ok(Self { _owner_lock: alive, folder, files: AtomicU64::new(0) })
    }

    pub(super) fn path(&self) -> &Path {
        self.folder.path()
    }

    pub(super) fn file(&self) -> io::Result<(fs_err::File, PathBuf)> {
        let path = self.path().join(self.files.fetch_add(1, Ordering::Relaxed).to_string());
        Ok((fs_err::File::create(&path)?, path))
    }

    pub(super) fn replace(&self, destination: &Path, bytes: &[u8]) -> Result<(), Error> {
        let (mut file, path) = self.file()?;
        file.write_all(bytes)?;
        Ok(fs_err::rename(path, destination)?)
    }
}

/// Removes the folders of processes that have ended, and counts the others. The caller holds the layout's lock.
pub(super) fn remove_abandoned(root: &Path) -> io::Result<usize> {
    let mut alive = 0;
    for folder in fs_err::read_dir(root.join(FOLDER))? {
        let folder = folder?.path();
        if fs_err::File::open(folder.join(OWNER_LOCK)).is_ok_and(|file| file.try_lock().is_err()) {
            alive += 1;
        } else {
            // Its owner may be removing it at this moment.
            fs_err::remove_dir_all(&folder).ok();
        }
    }
    Ok(alive)
}
