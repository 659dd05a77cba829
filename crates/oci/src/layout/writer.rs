//! What a process needs to change a layout. Tags are written in batches, each after the blobs that it refers to.

use std::sync::{Arc, Mutex, Weak};

use tokio::sync::oneshot;
use tokio::time::Instant;

use super::blobs::Blobs;
use super::index::{Index, Update};
use super::scratch::{Durability, Scratch};
use super::unsynced::Unsynced;
use crate::{Error, blocking};

/// The time between two rewrites, as a multiple of their duration. So the batches grow with the index, and the rewrites
/// take a fixed share of a run.
const PAUSE_FACTOR: u32 = 4;

type Waiting = (Update, oneshot::Sender<Result<bool, Error>>);

pub(super) struct Writer {
    pub(super) scratch: Scratch,
    pub(super) unsynced: Unsynced,
    index: Arc<Index>,
    blobs: Blobs,
    queue: Arc<Queue>,
}

struct Queue {
    waiting: Mutex<Vec<Waiting>>,
    next_rewrite: tokio::sync::Mutex<Instant>,
}

impl Writer {
    pub(super) fn new(scratch: Scratch, index: Arc<Index>, blobs: Blobs) -> Arc<Self> {
        let queue = Arc::new(Queue { waiting: Mutex::default(), next_rewrite: Instant::now().into() });
        Arc::new(Self { scratch, unsynced: Unsynced::default(), index, blobs, queue })
    }

    /// Applies the update together with all others that are waiting. `false` if the tag was not as expected.
    pub(super) async fn commit(self: &Arc<Self>, update: Update) -> Result<bool, Error> {
        let (sender, outcome) = oneshot::channel();
        self.queue.waiting.lock().unwrap().push((update, sender));
        // A task of its own, because other updates depend on it even if this caller is cancelled.
        tokio::spawn(self.queue.clone().commit_waiting(Arc::downgrade(self)));
        outcome.await.expect("every waiting update gets an answer")
    }

    pub(super) fn sync_blobs(&self) -> Result<(), Error> {
        match self.scratch.durability {
            Durability::Store => self.unsynced.sync(&self.blobs),
            Durability::Cache => Ok(()),
        }
    }
}

impl Queue {
    /// If this task owned the writer, the process could exit before the writer has removed its scratch folder.
    async fn commit_waiting(self: Arc<Self>, writer: Weak<Writer>) {
        let mut next_rewrite = self.next_rewrite.lock().await;
        if self.waiting.lock().unwrap().is_empty() {
            return;
        }
        tokio::time::sleep_until(*next_rewrite).await;
        let (updates, senders): (Vec<_>, Vec<_>) =
            std::mem::take(&mut *self.waiting.lock().unwrap()).into_iter().unzip();
        let Some(writer) = writer.upgrade() else { return };
        let started = Instant::now();
        let outcome =
            blocking(move || writer.sync_blobs().and_then(|()| writer.index.rewrite(updates, &writer.scratch)));
        let outcome = outcome.await;
        if let Ok((_, cost)) = outcome {
            *next_rewrite = started + cost * PAUSE_FACTOR;
        }
        for (number, sender) in senders.into_iter().enumerate() {
            sender.send(outcome.as_ref().map(|(applied, _)| applied[number]).map_err(Clone::clone)).ok();
        }
    }
}
