//! An empty file for each thing that a layout keeps without a tag.
//!
//! Its lock lets only one process make the thing, and its time is that of the last use.

use std::fs::TryLockError;
use std::io;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant, SystemTime};

use super::blobs::touch;
use crate::{Digest, durable};

const FOLDER: &str = "pulled";
/// Waiting in `File::lock` would hold one of the few threads that the work itself needs.
const LOCK_POLL: Duration = Duration::from_millis(20);
/// A process that holds the lock but has not touched the marker for this long is suspended, and is not waited for.
const MAX_SILENCE: Duration = Duration::from_secs(5);

pub(super) struct Marker(PathBuf);

impl Marker {
    pub(super) fn of_blob(root: &Path, digest: Digest) -> Self {
        Self(root.join(FOLDER).join(digest.hex()))
    }

    pub(super) fn of_unpacked(root: &Path, digest: Digest) -> Self {
        Self(Self::of_blob(root, digest).0.with_extension("unpacked"))
    }

    pub(super) fn note_use(&self) {
        touch(&self.0).ok();
    }

    pub(super) fn last_use(&self) -> Option<SystemTime> {
        self.0.metadata().ok()?.modified().ok()
    }

    /// Runs `work` once no other process does.
    pub(super) async fn exclusively<T>(&self, work: impl Future<Output = T>) -> io::Result<T> {
        fs_err::create_dir_all(durable::parent(&self.0))?;
        // Windows cannot lock a file that is open only for appending.
        let lock = fs_err::OpenOptions::new().create(true).write(true).open(&self.0)?;
        let (started, last_sign) = (Instant::now(), || lock.metadata().ok()?.modified().ok()?.elapsed().ok());
        let is_stopped = || started.elapsed() > MAX_SILENCE && last_sign().is_none_or(|silence| silence > MAX_SILENCE);
        while matches!(lock.try_lock(), Err(TryLockError::WouldBlock)) && !is_stopped() {
            tokio::time::sleep(LOCK_POLL).await;
        }
        let show_life = async {
            loop {
                self.note_use();
                tokio::time::sleep(MAX_SILENCE / 5).await;
            }
        };
        let outcome = tokio::select! {
            outcome = work => outcome,
            never = show_life => never,
        };
        self.note_use();
        Ok(outcome)
    }

    /// Runs `remove` and removes the marker, unless a process holds the lock. Returns whether it did.
    pub(super) fn remove_with(&self, remove: impl FnOnce() -> io::Result<()>) -> io::Result<bool> {
        let lock = std::fs::File::open(&self.0).ok();
        if lock.as_ref().is_some_and(|lock| matches!(lock.try_lock(), Err(TryLockError::WouldBlock))) {
            return Ok(false);
        }
        remove()?;
        lock.map(|_held| fs_err::remove_file(&self.0)).transpose().map(|_| true)
    }
}
