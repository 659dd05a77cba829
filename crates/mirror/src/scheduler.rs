//! Works on `--jobs` items at a time, and reports each one when it is done.

use futures::stream::{self, StreamExt};

use crate::error::Error;
use crate::event::{Event, Events};
use crate::report::{Item, Report};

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

    /// Reports the `failures` that are already known, and then each item as it is done.
    pub(crate) async fn report<F>(&self, mut failures: Vec<Item>, work: impl ExactSizeIterator<Item = F>) -> Report
    where
        F: Future<Output = Item>,
    {
        self.events.emit(Event::Total(failures.len() + work.len()));
        self.announce(&failures);
        let announced = work.map(|item| async {
            let item = item.await;
            self.announce(std::slice::from_ref(&item));
            item
        });
        failures.extend(self.run(announced).await);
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
