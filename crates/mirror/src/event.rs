//! The progress that a command reports to its observer. An observer cannot influence the command.

use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, OnceLock};

use futures::stream::TryStreamExt;
use oci::Content;

use crate::report::Item;
use crate::warning::Warning;

#[derive(Clone, Copy, Debug)]
pub enum Event<'a> {
    /// About the run as a whole. An item has its own warnings.
    Warning(&'a Warning),
    /// Like [`Event::Warning`], for what may be true of many places.
    Findings(&'a [Finding]),
    /// This many items are about to be worked on.
    Total(usize),
    /// In a dry run: what the real run would do for one item or file.
    Plan {
        subject: &'a str,
        actions: &'a [String],
    },
    Started {
        id: u64,
        direction: Direction,
        label: &'a str,
        size: Option<u64>,
    },
    Progress {
        id: u64,
        position: u64,
    },
    Finished {
        id: u64,
    },
    /// Items that are reported together may have failed for the same cause.
    Done(&'a [Item]),
    /// An item that was reported as done has failed after all.
    Failed(&'a Item),
}

/// A message about one place. Of those with the same cause, only the first need be shown in full.
#[derive(Clone, Debug)]
pub struct Finding {
    pub cause: String,
    pub place: String,
    pub message: Warning,
}

#[derive(Clone, Copy, Debug)]
pub enum Direction {
    Download,
    Upload,
    Copy,
}

#[derive(Clone)]
pub struct Events(pub(crate) Arc<dyn Fn(Event<'_>) + Send + Sync>);

impl Events {
    pub(crate) fn ignored() -> Self {
        Self(Arc::new(|_| ()))
    }

    pub(crate) fn emit(&self, event: Event<'_>) {
        (self.0)(event);
    }

    pub fn warn(&self, warning: impl Into<Warning>) {
        self.emit(Event::Warning(&warning.into()));
    }

    pub(crate) fn warn_of(&self, findings: impl IntoIterator<Item = Finding>) {
        self.emit(Event::Findings(&findings.into_iter().collect::<Vec<_>>()));
    }

    pub(crate) fn meter(&self, direction: Direction, label: String, size: Option<u64>) -> Meter {
        Meter(Arc::new(MeterState { events: self.clone(), direction, label, size, id: OnceLock::new() }))
    }
}

/// Reports one transfer from its first byte, so that a blob that is never read is not reported.
#[derive(Clone)]
pub(crate) struct Meter(Arc<MeterState>);

struct MeterState {
    events: Events,
    direction: Direction,
    label: String,
    size: Option<u64>,
    id: OnceLock<u64>,
}

impl Meter {
    pub(crate) fn watch(&self, pieces: oci::ByteStream, mut position: u64) -> oci::ByteStream {
        static NEXT: AtomicU64 = AtomicU64::new(0);
        let state = self.0.clone();
        Box::pin(pieces.inspect_ok(move |piece| {
            let MeterState { events, direction, label, size, id } = &*state;
            let id = *id.get_or_init(|| {
                let id = NEXT.fetch_add(1, Ordering::Relaxed);
                events.emit(Event::Started { id, direction: *direction, label, size: *size });
                id
            });
            position += piece.len() as u64;
            events.emit(Event::Progress { id, position });
        }))
    }

    pub(crate) fn observe(self, content: Content) -> Content {
        Content::new(move |offset| self.watch(content.open(offset), offset))
    }
}

impl Drop for MeterState {
    fn drop(&mut self) {
        if let Some(&id) = self.id.get() {
            self.events.emit(Event::Finished { id });
        }
    }
}
