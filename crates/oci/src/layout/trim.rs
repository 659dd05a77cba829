//! Deletes what a layout only caches, least recently used first. Whatever has a tag in `index.json` stays.

use std::path::{Path, PathBuf};
use std::time::SystemTime;

use super::blobs::Blobs;
use super::marker::Marker;
use super::remembered::ORIGINS;
use super::sweep::{Freed, reachable};
use super::unpacked::UNPACKED;
use super::{Layout, NOTES, scratch};
use crate::{Digest, Error};

/// Something that can be made or downloaded again.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Entry {
    used: SystemTime,
    path: PathBuf,
    size: u64,
    kind: Kind,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Kind {
    Blob(Digest),
    Unpacked(Digest),
    Note,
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
    // Another run may open what it has used again, to upload, export or link it.
    let is_needed = |used: Option<SystemTime>| others_started.zip(used).is_some_and(|(start, used)| used >= start);
    let mut freed = Freed::default();
    for entry in oldest(layout, max_size)? {
        let remove_file = || fs_err::remove_file(&entry.path);
        let is_removed = match entry.kind {
            Kind::Unpacked(digest) => {
                let unpacked = layout.unpacked(digest);
                !is_needed(unpacked.marker().last_use()) && unpacked.marker().remove_with(|| unpacked.remove())?
            }
            _ if is_needed(modified(&entry.path)) => false,
            Kind::Blob(digest) => Marker::of_blob(root, digest).remove_with(remove_file)?,
            Kind::Note => remove_file().is_ok(),
        };
        if is_removed {
            freed = with(freed, &entry);
        }
    }
    Ok(freed)
}

fn with(freed: Freed, entry: &Entry) -> Freed {
    Freed { blobs: freed.blobs + usize::from(entry.kind != Kind::Note), bytes: freed.bytes + entry.size }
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
        let pulled = Marker::of_blob(root, digest).last_use();
        if pulled.is_some() || layout.0.is_cache {
            entries.extend(entry(blobs.path(digest), Kind::Blob(digest), pulled));
        }
    }
    for folder in children(&root.join(UNPACKED)) {
        let Some(digest) = folder.file_name().and_then(|name| Digest::from_hex(name.to_str()?)) else { continue };
        entries.extend(entry(folder, Kind::Unpacked(digest), Marker::of_unpacked(root, digest).last_use()));
    }
    if layout.0.is_cache {
        let folders = children(&root.join(ORIGINS)).chain([root.join(NOTES)]);
        entries.extend(folders.flat_map(|folder| children(&folder)).filter_map(|file| entry(file, Kind::Note, None)));
    }
    Ok(entries)
}

fn entry(path: PathBuf, kind: Kind, marked: Option<SystemTime>) -> Option<Entry> {
    Some(Entry { used: modified(&path).max(marked)?, size: size(&path), path, kind })
}

fn size(path: &Path) -> u64 {
    match path.symlink_metadata() {
        Ok(folder) if folder.is_dir() => children(path).map(|child| size(&child)).sum(),
        file => file.map_or(0, |file| file.len()),
    }
}

fn children(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    std::fs::read_dir(folder).into_iter().flatten().flatten().map(|child| child.path())
}

fn modified(file: &Path) -> Option<SystemTime> {
    file.metadata().ok()?.modified().ok()
}
