//! Deletes the blobs of a layout that no entry of its index refers to, directly or indirectly.

use std::collections::HashSet;
use std::path::Path;

use super::blobs::Blobs;
use super::index::Index;
use super::journal::{self, JOURNAL_FILE, Journal};
use super::scratch::{self, Scratch};
use crate::repository::catalog;
use crate::{Descriptor, Digest, Error, durable};

#[derive(Clone, Copy, Debug, Default)]
pub struct Freed {
    pub blobs: usize,
    pub bytes: u64,
}

#[derive(Debug)]
pub enum Swept {
    Freed(Freed),
    /// Another process is writing to the layout, and its blobs are not tagged yet.
    InUse,
    /// These manifests have no tag, although none was deleted. The index may have lost it, so nothing is freed.
    Unaccounted(Vec<String>),
}

pub(super) fn sweep(root: &Path, index: &Index, scratch: &Scratch) -> Result<Swept, Error> {
    let (_lock, blobs) = (index.lock()?, Blobs::of(root));
    if scratch::remove_abandoned(root)? > 1 {
        return Ok(Swept::InUse);
    }
    let entries = index.repaired(scratch)?.manifests.unwrap_or_default();
    let (used, mut unused) = (reachable(root, &blobs, &entries)?, blobs.digests()?);
    unused.retain(|digest| !used.contains(digest));
    let (tags, _) = catalog(entries);
    let unaccounted = index.recovery(&Journal::read(root)?).unaccounted(&tags, &unused)?;
    if !unaccounted.is_empty() {
        return Ok(Swept::Unaccounted(unaccounted));
    }
    let mut freed = Freed::default();
    for digest in unused {
        freed = Freed { blobs: freed.blobs + 1, bytes: freed.bytes + blobs.size(digest).unwrap_or(0) };
        fs_err::remove_file(blobs.path(digest))?;
    }
    if freed.blobs > 0 {
        // Once the deleted manifests cannot come back, the journal need not remember them.
        durable::sync_folder(blobs.folder())?;
        scratch.replace(&root.join(JOURNAL_FILE), &journal::lines(&Journal::default().unrecorded(&tags)))?;
    }
    Ok(Swept::Freed(freed))
}

pub(super) fn reachable(root: &Path, blobs: &Blobs, entries: &[Descriptor]) -> Result<HashSet<Digest>, Error> {
    let (mut unread, mut reached): (Vec<_>, _) = (entries.iter().map(|entry| entry.digest).collect(), HashSet::new());
    while let Some(digest) = unread.pop() {
        if reached.insert(digest) {
            // A missing manifest could refer to any blob, so none can be deleted safely.
            let missing = || Error::Missing { place: format!("`{}`", root.display()), digest };
            let manifest = blobs.manifest(digest)?.ok_or_else(missing)?;
            unread.extend(manifest.document().children().iter().map(|child| child.digest));
            reached.extend(manifest.document().blobs().map(|blob| blob.digest));
        }
    }
    Ok(reached)
}
