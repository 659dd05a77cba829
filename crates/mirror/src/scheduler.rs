//! Works on `--jobs` items at a time, and reports each one when it is done.

use std::sync::Mutex;

use futures::FutureExt;
use futures::stream::{self, StreamExt};
use tokio::sync::{Semaphore, SemaphorePermit};

use crate::error::Error;
use crate::event::{Event, Events};
use crate::report::{Item, Report};

/// How many items may wait after they have released their slots. Each keeps its manifests in memory.
const MAX_WAITING: usize = 256;

/// One of the `--jobs` places. An item that only waits can release it to the next item.
pub(crate) struct Slot<'a> {
    slots: &'a Semaphore,
    permit: Mutex<Option<SemaphorePermit<'a>>>,
}

impl<'a> Slot<'a> {
    async fn take(slots: &'a Semaphore) -> Self {
        Self { slots, permit: slots.acquire().await.ok().into() }
    }

    pub(crate) fn release(&self) {
        self.permit.lock().unwrap().take();
    }

    /// Waits for another item, which may need the slot in the meantime.
    pub(crate) async fn while_idle<T>(&self, event: impl Future<Output = T>) -> T {
        let mut event = std::pin::pin!(event);
        if let Some(outcome) = event.as_mut().now_or_never() {
            return outcome;
        }
        self.release();
        let outcome = event.await;
        let permit = self.slots.acquire().await.ok();
        *self.permit.lock().unwrap() = permit;
        outcome
    }
}

pub(crate) struct Scheduler {
    jobs: usize,
    events: Events,
}

impl Scheduler {
    pub(crate) fn new(jobs: usize, events: Events) -> Self {
        Self { jobs, events }
    }

    /// The results come in no particular order.
    pub(crate) async fn run<F: Future>(&self, work: impl IntoIterator<Item = F>) -> Vec<F::Output> {
        stream::iter(work).map(Box::pin).buffer_unordered(self.jobs).collect().await
    }

    /// Reports the `failures` that are already known, and then the item for each of `inputs` as it is done.
    pub(crate) async fn report<T>(
        &self,
        mut failures: Vec<Item>,
        inputs: impl ExactSizeIterator<Item = T>,
        work: impl AsyncFn(T, &Slot<'_>) -> Item,
    ) -> Report {
        self.events.emit(Event::Total(failures.len() + inputs.len()));
        self.announce(&failures);
        let (slots, work) = (&Semaphore::new(self.jobs), &work);
        let admitted = stream::iter(inputs).then(async |input| (input, Slot::take(slots).await));
        let items = admitted.map(|(input, slot)| {
            Box::pin(async move {
                let item = work(input, &slot).await;
                self.announce(std::slice::from_ref(&item));
                item
            })
        });
        failures.extend(items.buffer_unordered(self.jobs + MAX_WAITING).collect::<Vec<_>>().await);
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

    use tokio::sync::Barrier;

    use super::*;
    use crate::report::Status;

    #[test]
    fn only_a_released_slot_admits_another_item() {
        for releases in [false, true] {
            let (scheduler, all) = (Scheduler::new(2, Events::ignored()), Barrier::new(5));
            let work = async |_, slot: &Slot<'_>| {
                if releases {
                    slot.release();
                }
                all.wait().await;
                Item::new(model::Address::Tofu, None, Status::Added)
            };
            let mut report = Box::pin(scheduler.report(Vec::new(), 0..5, work));
            assert_eq!((0..20).any(|_| (&mut report).now_or_never().is_some()), releases);
        }
    }
}
