//! Blobs that a layout keeps without a tag, because they were pulled through it.
//!
//! Each has an empty marker file. Its lock lets only one process download the blob, and its time is that of the last use.

use std::fs::{File, TryLockError};
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant, SystemTime};

use super::blobs::{Blobs, hash_reader};
use super::index::Index;
use super::sweep::{Freed, reachable};
use super::{Layout, scratch};
use crate::{Content, Descriptor, Digest, Error, blocking};

const MARKERS: &str = "pulled";
/// Waiting in `File::lock` would hold one of the few threads that the download itself needs.
const LOCK_POLL: Duration = Duration::from_millis(20);
/// A process that holds the lock but has not touched the marker for this long is suspended, and is not waited for.
const MAX_SILENCE: Duration = Duration::from_secs(5);

/// The blob, open and checked. It is read from `source` unless the layout has it, or another process is getting it.
pub(crate) async fn pull(layout: &Layout, blob: &Descriptor, source: Content, place: &str) -> Result<File, Error> {
    let (marker, path) = (marker_path(&layout.0.root, blob.digest), layout.blob_path(blob.digest));
    if let Some(file) = open_intact(&path, blob).await {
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
    if let Some(file) = open_intact(&path, blob).await {
        return Ok(file);
    }
    let show_life = async {
        loop {
            touch(&marker).ok();
            tokio::time::sleep(MAX_SILENCE / 5).await;
        }
    };
    tokio::select! {
        written = layout.ingest()?.write(source.open(0), place, Some(blob.digest), blob.size) => written?,
        never = show_life => never,
    };
    touch(&marker).ok();
    Ok(fs_err::File::open(path)?.into())
}

async fn open_intact(path: &Path, blob: &Descriptor) -> Option<File> {
    let (path, expected) = (path.to_owned(), (blob.digest, blob.size));
    blocking(move || File::open(path).ok().filter(|file| hash_reader(file).is_ok_and(|found| found == expected))).await
}

fn touch(marker: &Path) -> io::Result<()> {
    File::options().write(true).open(marker)?.set_modified(SystemTime::now())
}

fn marker_path(root: &Path, digest: Digest) -> PathBuf {
    root.join(MARKERS).join(digest.hex())
}

/// The pulled blobs to delete so that at most `max_size` bytes of them are left, least recently used first.
pub(super) fn excess(root: &Path, index: &Index, max_size: u64) -> Result<Vec<(Digest, u64)>, Error> {
    let (blobs, mut pulled) = (Blobs::of(root), Vec::new());
    let markers = match fs_err::read_dir(root.join(MARKERS)) {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(Vec::new()),
        markers => markers?,
    };
    let entries: Vec<_> = index.catalog()?.values().flat_map(|tags| tags.values().cloned()).collect();
    let tagged = reachable(root, &blobs, &entries)?;
    for marker in markers.flatten() {
        let digest = Digest::from_hex(&marker.file_name().to_string_lossy()).filter(|it| !tagged.contains(it));
        let used = marker.metadata().and_then(|marker| marker.modified()).ok();
        pulled.extend(digest.and_then(|digest| Some((used?, digest, blobs.size(digest)?))));
    }
    pulled.sort();
    let mut left: u64 = pulled.iter().map(|(.., size)| size).sum();
    let is_excess = |(_, size): &(Digest, u64)| (left > max_size, left -= size).0;
    Ok(pulled.into_iter().map(|(_, digest, size)| (digest, size)).take_while(is_excess).collect())
}

/// A process that is reading a blob has it open, and so can finish.
pub(super) fn trim(root: &Path, index: &Index, max_size: u64) -> Result<Freed, Error> {
    let (_lock, mut freed) = (index.lock()?, Freed::default());
    scratch::remove_abandoned(root)?;
    for (digest, size) in excess(root, index, max_size)? {
        let marker = fs_err::File::open(marker_path(root, digest))?;
        if !matches!(marker.try_lock(), Err(TryLockError::WouldBlock)) {
            fs_err::remove_file(Blobs::of(root).path(digest))?;
            fs_err::remove_file(marker.path())?;
            freed = Freed { blobs: freed.blobs + 1, bytes: freed.bytes + size };
        }
    }
    Ok(freed)
}
