//! Passes a registry's blobs through temporary files.
//!
//! A slow client then keeps no registry connection open, and the clients of one blob share a download. The files
//! have no names, so a cleaner cannot remove them and a crash leaves none behind.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, Weak};

use futures::stream::{self, StreamExt, TryStreamExt};
use oci::{Content, Descriptor, Digest, Ingest};
use tokio::task::AbortHandle;

/// How much one client reads at a time.
const PIECE: u64 = 64 << 10;

pub(crate) struct Spool {
    in_progress: Mutex<HashMap<Digest, Weak<Download>>>,
}

/// Lasts as long as any client reads it.
struct Download {
    content: Content,
    task: AbortHandle,
}

impl Drop for Download {
    fn drop(&mut self) {
        self.task.abort();
    }
}

impl Spool {
    /// Fails at once if there is nowhere to put a temporary file.
    pub(crate) fn new() -> std::io::Result<Arc<Self>> {
        Ingest::temporary()?;
        Ok(Arc::new(Self { in_progress: Mutex::default() }))
    }

    /// Nothing is downloaded before the first read, so a `HEAD` costs nothing.
    pub(crate) fn through(self: Arc<Self>, blob: Descriptor, content: Content) -> Content {
        Content::new(move |offset| {
            let (spool, blob, content) = (self.clone(), blob.clone(), content.clone());
            let pieces = async move {
                let download = spool.join(&blob, &content)?;
                Ok::<_, oci::Error>(download.content.open(offset).inspect(move |_| _ = &download))
            };
            stream::once(pieces).try_flatten()
        })
    }

    fn join(&self, blob: &Descriptor, content: &Content) -> Result<Arc<Download>, oci::Error> {
        let (digest, size) = (blob.digest, blob.size);
        let mut in_progress = self.in_progress.lock().unwrap();
        in_progress.retain(|_, download| download.strong_count() > 0);
        if let Some(download) = in_progress.get(&digest).and_then(Weak::upgrade) {
            return Ok(download);
        }
        let (ingest, pieces) = (Ingest::temporary()?, content.open(0));
        let content = ingest.follow(PIECE);
        let task = tokio::spawn(async move {
            if let Err(error) = ingest.write(pieces, "a blob of the registry", Some(digest), size).await {
                tracing::warn!("{error}");
            }
        });
        let download = Arc::new(Download { content, task: task.abort_handle() });
        in_progress.insert(digest, Arc::downgrade(&download));
        Ok(download)
    }
}
