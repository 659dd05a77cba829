//! The blobs that must reach the disk before a tag may refer to them.

use std::collections::HashMap;
use std::sync::Mutex;

use super::blobs::Blobs;
use crate::{Digest, Error, durable};

#[derive(Default)]
pub(super) struct Unsynced {
    /// Whether each blob that this process has used is synced.
    blobs: Mutex<HashMap<Digest, bool>>,
    /// Kept, because after a failed sync the system may drop the data and let the next sync succeed.
    failure: Mutex<Option<Error>>,
}

impl Unsynced {
    pub(super) fn written(&self, digest: Digest) {
        self.blobs.lock().unwrap().insert(digest, false);
    }

    /// A blob that is already there may have been written by a run that was killed, or that did not sync.
    pub(super) fn found(&self, digest: Digest) {
        self.blobs.lock().unwrap().entry(digest).or_insert(false);
    }

    /// Syncs all of them as one batch.
    pub(super) fn sync(&self, blobs: &Blobs) -> Result<(), Error> {
        // Held throughout, so that a second caller does not return while the first still syncs its blobs.
        let mut failure = self.failure.lock().unwrap();
        let mut paths = Vec::new();
        for (digest, is_synced) in self.blobs.lock().unwrap().iter_mut().filter(|(_, is_synced)| !**is_synced) {
            paths.push(blobs.path(*digest));
            *is_synced = true;
        }
        if failure.is_none() && !paths.is_empty() {
            let synced = durable::sync_files(&paths).and_then(|()| durable::sync_folder(blobs.folder()));
            *failure = synced.err().map(Error::from);
        }
        failure.clone().map_or(Ok(()), Err)
    }
}
