//! A process's own folder inside a layout, for files that are not complete yet.
//!
//! The process keeps a file in it locked while it runs, so others can tell an abandoned folder from one in use.

use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::SystemTime;

use tempfile::TempDir;

use crate::durable;

const FOLDER: &str = "ingest";
const OWNER_LOCK: &str = "alive";

/// Whether what is written to a layout must survive a power cut.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Durability {
    /// A tag is on the disk, with all that it refers to, when writing it returns.
    Store,
    /// Nothing is synced. A blob is hashed before it is used again, so one that was lost is only fetched again.
    Cache,
}

pub(super) struct Scratch {
    pub(super) durability: Durability,
    // Declared before the folder, so that it is closed before Windows is asked to remove it.
    _owner_lock: fs_err::File,
    folder: TempDir,
    files: AtomicU64,
}

impl Scratch {
    /// The caller holds the layout's lock.
    pub(super) fn create(root: &Path, durability: Durability) -> io::Result<Self> {
        fs_err::create_dir_all(root.join(FOLDER))?;
        remove_abandoned(root)?;
        let folder = tempfile::tempdir_in(root.join(FOLDER))?;
        let alive = fs_err::File::create(folder.path().join(OWNER_LOCK))?;
        alive.lock()?;
        Ok(Self { durability, _owner_lock: alive, folder, files: AtomicU64::new(0) })
    }

    pub(super) fn path(&self) -> &Path {
        self.folder.path()
    }

    pub(super) fn new_path(&self) -> PathBuf {
        self.path().join(self.files.fetch_add(1, Ordering::Relaxed).to_string())
    }

    pub(super) fn file(&self) -> io::Result<(fs_err::File, PathBuf)> {
        let path = self.new_path();
        Ok((fs_err::File::create(&path)?, path))
    }

    /// Replaces a file in one step. In a store, a power cut leaves either the old content or the new.
    pub(super) fn replace(&self, destination: &Path, bytes: &[u8]) -> io::Result<()> {
        let (mut file, path) = self.file()?;
        file.write_all(bytes)?;
        self.sync(&file)?;
        durable::rename(&path, destination)?;
        match self.durability {
            Durability::Store => durable::sync_folder(durable::parent(destination)),
            Durability::Cache => Ok(()),
        }
    }

    pub(super) fn replace_unsynced(&self, destination: &Path, bytes: &[u8]) -> io::Result<()> {
        let (mut file, path) = self.file()?;
        file.write_all(bytes)?;
        durable::rename(&path, destination)
    }

    pub(super) fn sync(&self, file: &fs_err::File) -> io::Result<()> {
        match self.durability {
            Durability::Store => durable::sync(file),
            Durability::Cache => Ok(()),
        }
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

/// When the first of the processes that still write to the layout opened it, other than the owner of `own`.
pub(super) fn earliest_start(root: &Path, own: &Path) -> io::Result<Option<SystemTime>> {
    let others = fs_err::read_dir(root.join(FOLDER))?.flatten().filter(|it| own.file_name() != Some(&it.file_name()));
    Ok(others.filter_map(|folder| folder.path().join(OWNER_LOCK).metadata().ok()?.modified().ok()).min())
}
