//! Blobs that a layout keeps without a tag, because they were pulled through it.
//!
//! Each has an empty marker file. Its lock lets only one process download the blob, and its time is that of the last use.

use std::fs::{File, TryLockError};

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use super::Layout;
use super::blobs::{hash_reader, touch};
use crate::{Content, Descriptor, Digest, Error, blocking};

const MARKERS: &str = "pulled";
/// Waiting in `File::lock` would hold one of the few threads that the download itself needs.
const LOCK_POLL: Duration = Duration::from_millis(20);
/// A process that holds the lock but has not touched the marker for this long is suspended, and is not waited for.
const MAX_SILENCE: Duration = Duration::from_secs(5);

/// The blob, open and checked. It is read from `source` unless the layout has it from that
/// `repository`, or another process is getting it.
pub(crate) async fn pull(layout: &Layout, blob: &Descriptor, source: Content, repository: &str) -> Result<File, Error> {
    let (marker, path) = (marker_path(&layout.0.root, blob.digest), layout.blob_path(blob.digest));
    let kept = async || if layout.answers_for(repository, blob.digest) { open_intact(&path, blob).await } else { None };
    if let Some(file) = kept().await {
        touch(&marker).ok();
        return Ok(file);
    }
    fs_err::create_dir_all(layout.0.root.join(MARKERS))?;
    // Windows cannot lock a file that is open only for appending.
    let lock = fs_err::OpenOptions::new().create(true).write(true).open(&marker)?;
    let (started, last_sign) = (Instant::now(), || lock.metadata().ok()?.modified().ok()?.elapsed().ok());
    let is_stopped = || started.elapsed() > MAX_SILENCE && last_sign().is_none_or(|silence| silence > MAX_SILENCE);
    while matches!(lock.try_lock(), Err(TryLockError::WouldBlock)) && !is_stopped() {
        tokio::time::sleep(LOCK_POLL).await;
    }
    if let Some(file) = kept().await {
        return Ok(file);
    }
    let show_life = async {
        loop {
            touch(&marker).ok();
            tokio::time::sleep(MAX_SILENCE / 5).await;
        }
    };
    let place = &format!("a blob of `{repository}`");
    tokio::select! {
        written = layout.ingest()?.write(source.open(0), place, Some(blob.digest), blob.size) => written?,
        never = show_life => never,
    };
    touch(&marker).ok();
    layout.note_source(repository, blob.digest)?;
    Ok(fs_err::File::open(path)?.into())
}

async fn open_intact(path: &Path, blob: &Descriptor) -> Option<File> {
    let (path, expected) = (path.to_owned(), (blob.digest, blob.size));
    blocking(move || File::open(path).ok().filter(|file| hash_reader(file).is_ok_and(|found| found == expected))).await
}

pub(super) fn marker_path(root: &Path, digest: Digest) -> PathBuf {
    root.join(MARKERS).join(digest.hex())
}
