//! Starts the largest downloads first, and holds much smaller ones back while they run.
//!
//! A run lasts as long as its largest zip takes on one connection, so that zip must not share the link with many others.

use std::collections::BinaryHeap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use tokio::sync::oneshot;

/// A smaller zip finishes too quickly to slow others down, so it does not queue.
pub(super) const MIN_QUEUED_SIZE: u64 = 4 << 20;
/// Once this many are running, a download waits for any that is over [`SIZE_RATIO`] times its size.
const FREE_SLOTS: usize = 4;
const SIZE_RATIO: u64 = 4;
/// The sizes come from replies that arrive moments apart, so each download briefly waits for the others.
const BATCH_DELAY: Duration = Duration::from_millis(50);

#[derive(Clone, Default)]
pub(super) struct SizeQueue(Arc<Mutex<State>>);

#[derive(Default)]
struct State {
    running: Vec<u64>,
    /// Sizes, each with its place in `senders`.
    waiting: BinaryHeap<(u64, usize)>,
    senders: Vec<Option<oneshot::Sender<Slot>>>,
}

/// The permission to run one download. Dropping it lets the next one start.
pub(super) struct Slot {
    queue: SizeQueue,
    size: u64,
}

impl SizeQueue {
    pub(super) async fn enter(&self, size: u64) -> Slot {
        let (sender, slot) = oneshot::channel();
        {
            let mut state = self.0.lock().unwrap();
            let place = state.senders.len();
            state.senders.push(Some(sender));
            state.waiting.push((size, place));
        }
        let queue = self.clone();
        tokio::spawn(async move {
            tokio::time::sleep(BATCH_DELAY).await;
            queue.admit();
        });
        slot.await.expect("a waiting package is eventually admitted")
    }

    fn admit(&self) {
        loop {
            let Some((size, sender)) = self.0.lock().unwrap().next() else { return };
            // If the download was cancelled, its slot is dropped here, which takes the lock again.
            sender.send(Slot { queue: self.clone(), size }).ok();
        }
    }
}

impl State {
    fn next(&mut self) -> Option<(u64, oneshot::Sender<Slot>)> {
        let &(size, place) = self.waiting.peek()?;
        if self.running.len() >= FREE_SLOTS && self.running.iter().any(|other| other / SIZE_RATIO > size) {
            return None;
        }
        self.waiting.pop();
        self.running.push(size);
        Some((size, self.senders[place].take()?))
    }
}

impl Drop for Slot {
    fn drop(&mut self) {
        let mut state = self.queue.0.lock().unwrap();
        if let Some(place) = state.running.iter().position(|size| *size == self.size) {
            state.running.swap_remove(place);
        }
        drop(state);
        self.queue.admit();
    }
}

#[cfg(test)]
mod tests {
    use futures::FutureExt;
    use futures::stream::{FuturesUnordered, StreamExt};

    use super::*;

    /// The sizes that start immediately. The rest must start once those have finished.
    async fn first_to_start(sizes: &[u64]) -> Vec<u64> {
        let queue = SizeQueue::default();
        let mut waiting: FuturesUnordered<_> = sizes.iter().map(|size| queue.enter(*size)).collect();
        let mut first = vec![waiting.next().await.unwrap()];
        first.extend(std::iter::from_fn(|| waiting.next().now_or_never().flatten()));
        let mut moved: Vec<_> = first.drain(..).map(|slot| slot.size).collect();
        assert_eq!(moved.len() + waiting.count().await, sizes.len());
        moved.sort_unstable();
        moved
    }

    #[tokio::test]
    async fn small_packages_wait_for_large_ones_but_not_for_similar_ones() {
        assert_eq!(first_to_start(&[10, 11, 400, 70, 71, 401]).await, [70, 71, 400, 401]);
        assert_eq!(first_to_start(&[10, 11, 12, 13, 14, 15]).await, [10, 11, 12, 13, 14, 15]);
    }
}
