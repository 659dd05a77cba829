//! The blobs that must reach the disk before a tag may refer to them.

use std::collections::HashSet;
use std::sync::Mutex;

use super::blobs::Blobs;
use crate::{Digest, Error, durable};

#[derive(Default)]
pub(super) struct Unsynced {
    /// The blobs that this process has used, and those of them that are not synced.
    used: Mutex<HashSet<Digest>>,
    waiting: Mutex<HashSet<Digest>>,
    /// Kept, because after a failed sync the system may drop the data and let the next sync succeed.
    failure: Mutex<Option<Error>>,
}

impl Unsynced {
    pub(super) fn written(&self, digest: Digest) {
        self.waiting.lock().unwrap().insert(digest);
        self.used.lock().unwrap().insert(digest);
    }

    /// A blob that is already there may have been written by a run that was killed, or that did not sync.
    pub(super) fn found(&self, digest: Digest) {
        let mut waiting = self.waiting.lock().unwrap();
        if self.used.lock().unwrap().insert(digest) {
            waiting.insert(digest);
        }
    }

    /// Syncs all of them as one batch.
    pub(super) fn sync(&self, blobs: &Blobs) -> Result<(), Error> {
        // Held throughout, so that a second caller does not return while the first still syncs its blobs.
        let mut failure = self.failure.lock().unwrap();
        let waiting = std::mem::take(&mut *self.waiting.lock().unwrap());
        let paths: Vec<_> = waiting.into_iter().map(|digest| blobs.path(digest)).collect();
        if failure.is_none() && !paths.is_empty() {
            let synced = durable::sync_files(&paths).and_then(|()| durable::sync_folder(blobs.folder()));
            *failure = synced.err().map(Error::from);
        }
        failure.clone().map_or(Ok(()), Err)
    }
}
