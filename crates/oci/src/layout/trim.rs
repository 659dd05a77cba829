//! Deletes what a layout only caches, least recently used first. Whatever has a tag in `index.json` stays.

use std::fs::TryLockError;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use super::blobs::Blobs;
use super::pulled::marker_path;
use super::remembered::ORIGINS;
use super::sweep::{Freed, reachable};
use super::{Layout, NOTES, scratch};
use crate::{Digest, Error};

/// A file that can be made or downloaded again.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Entry {
    used: SystemTime,
    path: PathBuf,
    size: u64,
    /// `None` unless it is a blob.
    digest: Option<Digest>,
}

/// What [`trim`] would free.
pub(super) fn excess(layout: &Layout, max_size: u64) -> Result<Freed, Error> {
    Ok(oldest(layout, max_size)?.iter().fold(Freed::default(), with))
}

/// A process that is serving a pulled blob has it open, and so can finish.
pub(super) fn trim(layout: &Layout, max_size: u64) -> Result<Freed, Error> {
    let (root, own) = (&layout.0.root, layout.writer()?.scratch.path());
    let _lock = layout.0.index.lock()?;
    scratch::remove_abandoned(root)?;
    let others_started = scratch::earliest_start(root, own)?;
    let mut freed = Freed::default();
    for entry in oldest(layout, max_size)? {
        // Another run may open a blob that it has used again, to upload or export it.
        let is_needed = others_started.is_some_and(|start| modified(&entry.path).is_some_and(|used| used >= start));
        let marker = entry.digest.and_then(|digest| fs_err::File::open(marker_path(root, digest)).ok());
        if is_needed || marker.as_ref().is_some_and(|it| matches!(it.try_lock(), Err(TryLockError::WouldBlock))) {
            continue;
        }
        fs_err::remove_file(&entry.path)?;
        marker.map(|marker| fs_err::remove_file(marker.path())).transpose()?;
        freed = with(freed, &entry);
    }
    Ok(freed)
}

fn with(freed: Freed, entry: &Entry) -> Freed {
    Freed { blobs: freed.blobs + usize::from(entry.digest.is_some()), bytes: freed.bytes + entry.size }
}

/// The entries to delete so that at most `max_size` bytes of them are left.
fn oldest(layout: &Layout, max_size: u64) -> Result<Vec<Entry>, Error> {
    let mut entries = entries(layout)?;
    entries.sort();
    let mut left: u64 = entries.iter().map(|entry| entry.size).sum();
    let is_excess = |entry: &Entry| {
        let is_over = left > max_size;
        left -= entry.size;
        is_over
    };
    Ok(entries.into_iter().take_while(is_excess).collect())
}

fn entries(layout: &Layout) -> Result<Vec<Entry>, Error> {
    let (root, blobs) = (&layout.0.root, Blobs::of(&layout.0.root));
    let tags: Vec<_> = layout.catalog()?.values().flat_map(|tags| tags.values().cloned()).collect();
    let tagged = reachable(root, &blobs, &tags)?;
    let mut entries = Vec::new();
    for digest in blobs.digests()?.into_iter().filter(|digest| !tagged.contains(digest)) {
        // In any other layout, a blob that has no tag and was not pulled may have lost its tag.
        let pulled = modified(&marker_path(root, digest));
        if pulled.is_some() || layout.0.is_cache {
            let blob = entry(blobs.path(digest), Some(digest));
            entries.extend(blob.map(|blob| Entry { used: pulled.unwrap_or(blob.used).max(blob.used), ..blob }));
        }
    }
    if layout.0.is_cache {
        let folders = children(&root.join(ORIGINS)).chain([root.join(NOTES)]);
        entries.extend(folders.flat_map(|folder| children(&folder)).filter_map(|file| entry(file, None)));
    }
    Ok(entries)
}

fn entry(path: PathBuf, digest: Option<Digest>) -> Option<Entry> {
    let metadata = path.metadata().ok().filter(std::fs::Metadata::is_file)?;
    Some(Entry { used: metadata.modified().ok()?, path, size: metadata.len(), digest })
}

fn children(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    std::fs::read_dir(folder).into_iter().flatten().flatten().map(|child| child.path())
}

fn modified(file: &Path) -> Option<SystemTime> {
    file.metadata().ok()?.modified().ok()
}
