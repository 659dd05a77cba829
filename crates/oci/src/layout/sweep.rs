//! Deletes the blobs of a layout that no entry of its index refers to, directly or indirectly.

use std::collections::HashSet;

use super::{BLOBS, Layout, index, scratch};
use crate::{Digest, Error};

#[derive(Clone, Copy, Debug, Default)]
pub struct Freed {
    pub blobs: usize,
    pub bytes: u64,
}

impl Layout {
    /// `None` if another process is writing to the layout, since its blobs are not tagged yet.
    pub fn sweep(&self) -> Result<Option<Freed>, Error> {
        // Fails unless the layout is open for writing.
        self.scratch()?;
        let root = &self.0.root;
        let _lock = index::lock(root)?;
        if scratch::remove_abandoned(root)? > 1 {
            return Ok(None);
        }
        let mut unread: Vec<Digest> = index::read(root)?.children().iter().map(|entry| entry.digest).collect();
        let mut reached = HashSet::new();
        while let Some(digest) = unread.pop() {
            if reached.insert(digest) {
                // A missing manifest could refer to any blob, so none can be deleted safely.
                let manifest = self.read_manifest(digest)?.ok_or(Error::Missing { place: self.place(), digest })?;
                unread.extend(manifest.document().children().iter().map(|child| child.digest));
                reached.extend(manifest.document().blobs().map(|blob| blob.digest));
            }
        }
        let mut freed = Freed::default();
        for file in fs_err::read_dir(root.join(BLOBS))? {
            let file = file?;
            if Digest::from_hex(&file.file_name().to_string_lossy()).is_some_and(|digest| !reached.contains(&digest)) {
                freed = Freed { blobs: freed.blobs + 1, bytes: freed.bytes + file.metadata()?.len() };
                fs_err::remove_file(file.path())?;
            }
        }
        Ok(Some(freed))
    }
}
