//! Works on several items at a time, of which `--jobs` may transfer packages, and reports each one when it is done.

use std::sync::{Arc, Mutex};

use futures::FutureExt;
use futures::stream::{self, StreamExt};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use crate::error::Error;
use crate::event::{Event, Events};
use crate::report::{Item, Report};

/// How many items may wait after they have released their slots. Each keeps its manifests in memory.
const MAX_WAITING: usize = 256;

/// A lookup only waits for round trips, and each host has its own limit on requests.
const LOOKUPS_PER_JOB: usize = 4;

/// An item's place among those that are running. One that only waits can release it to the next item.
pub(crate) struct Slot {
    running: Place,
    transferring: Place,
}

struct Place {
    free: Arc<Semaphore>,
    permit: Mutex<Option<OwnedSemaphorePermit>>,
}

impl Place {
    fn new(free: &Arc<Semaphore>) -> Self {
        Self { free: free.clone(), permit: Mutex::default() }
    }

    async fn take(&self) {
        if self.permit.lock().unwrap().is_none() {
            let permit = self.free.clone().acquire_owned().await.ok();
            *self.permit.lock().unwrap() = permit;
        }
    }

    fn release(&self) {
        self.permit.lock().unwrap().take();
    }
}

impl Slot {
    /// Waits until this is one of the `--jobs` items that may transfer packages.
    pub(crate) async fn start_transfer(&self) {
        self.transferring.take().await;
    }

    pub(crate) fn end_transfer(&self) {
        self.transferring.release();
    }

    pub(crate) fn release(&self) {
        self.end_transfer();
        self.running.release();
    }

    /// Waits for another item, which may need the slot in the meantime. A transfer has to be started again.
    pub(crate) async fn while_idle<T>(&self, event: impl Future<Output = T>) -> T {
        let mut event = std::pin::pin!(event);
        if let Some(outcome) = event.as_mut().now_or_never() {
            return outcome;
        }
        self.release();
        let outcome = event.await;
        self.running.take().await;
        outcome
    }
}

#[derive(Clone, Copy)]
pub(crate) enum Load {
    Lookup,
    Transfer,
}

pub(crate) struct Scheduler {
    jobs: usize,
    lookups: usize,
    events: Events,
}

impl Scheduler {
    pub(crate) fn new(jobs: usize, events: Events) -> Self {
        // One job is for a server that cannot handle two items at once.
        Self { jobs, lookups: if jobs == 1 { 1 } else { jobs * LOOKUPS_PER_JOB }, events }
    }

    /// For work that transfers no provider. The results come in no particular order.
    pub(crate) async fn run<F: Future>(&self, work: impl IntoIterator<Item = F>) -> Vec<F::Output> {
        self.run_as(Load::Lookup, work).await
    }

    pub(crate) async fn run_as<F: Future>(&self, load: Load, work: impl IntoIterator<Item = F>) -> Vec<F::Output> {
        let width = match load {
            Load::Lookup => self.lookups,
            Load::Transfer => self.jobs,
        };
        stream::iter(work).map(Box::pin).buffer_unordered(width).collect().await
    }

    /// Reports the `failures` that are already known, and then the item for each of `inputs` as it is done.
    pub(crate) async fn report<T>(
        &self,
        mut failures: Vec<Item>,
        inputs: impl ExactSizeIterator<Item = T>,
        work: impl AsyncFn(T, &Slot) -> Item,
    ) -> Report {
        self.events.emit(Event::Total(failures.len() + inputs.len()));
        self.announce(&failures);
        let (running, transferring, work) =
            (&Arc::new(Semaphore::new(self.lookups)), &Arc::new(Semaphore::new(self.jobs)), &work);
        let admitted = stream::iter(inputs).then(async |input| {
            let slot = Slot { running: Place::new(running), transferring: Place::new(transferring) };
            slot.running.take().await;
            (input, slot)
        });
        let items = admitted.map(|(input, slot)| {
            Box::pin(async move {
                let item = work(input, &slot).await;
                self.announce(std::slice::from_ref(&item));
                item
            })
        });
        failures.extend(items.buffer_unordered(self.lookups + MAX_WAITING).collect::<Vec<_>>().await);
        Report::new(failures)
    }

    /// Fails an item that was already reported as done.
    pub(crate) fn retract(&self, item: &mut Item, error: Error) {
        *item = item.clone().with_error(error);
        self.events.emit(Event::Failed(item));
    }

    pub(crate) fn announce(&self, items: &[Item]) {
        self.events.emit(Event::Done(items));
    }
}

#[cfg(test)]
mod tests {
    use std::cell::Cell;

    use super::*;

    /// How many of 20 items get past `step`, if none of them ever finishes.
    fn at_once(jobs: usize, step: impl AsyncFn(&Slot) + Copy) -> usize {
        let (scheduler, count) = (Scheduler::new(jobs, Events::ignored()), Cell::new(0));
        let work = async |_, slot: &Slot| {
            step(slot).await;
            count.set(count.get() + 1);
            std::future::pending().await
        };
        let mut report = Box::pin(scheduler.report(Vec::new(), 0..20, work));
        assert!((0..100).all(|_| (&mut report).now_or_never().is_none()));
        count.get()
    }

    #[test]
    fn more_items_are_looked_up_than_transferred() {
        assert_eq!(at_once(2, async |_| ()), 8);
        assert_eq!(at_once(2, async |slot| slot.start_transfer().await), 2);
        assert_eq!(at_once(1, async |_| ()), 1);
    }

    #[test]
    fn what_an_item_gives_up_admits_another() {
        let transfer_and = |then: fn(&Slot)| {
            at_once(2, async |slot| {
                slot.start_transfer().await;
                slot.start_transfer().await;
                then(slot);
            })
        };
        assert_eq!([transfer_and(Slot::end_transfer), transfer_and(Slot::release)], [8, 20]);
    }
}
