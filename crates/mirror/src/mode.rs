//! `--dry-run`. This is the only file that looks at the flag.
//!
//! Every command that changes something first builds a list of actions, in the same way in both modes.

use std::fmt::Display;

use oci::Access;

use crate::event::{Event, Events};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mode {
    Execute,
    DryRun,
}

impl Mode {
    /// The access with which to open a store, or the cache, that the real run opens with `needed`.
    pub(crate) fn access(self, needed: Access) -> Access {
        match self {
            Self::Execute => needed,
            Self::DryRun => Access::Pull,
        }
    }

    /// Runs `execute`, which performs `actions`. A dry run reports the actions instead, and returns `None`.
    pub(crate) async fn perform<T>(
        self,
        events: &Events,
        subject: &str,
        actions: &[impl Display],
        execute: impl Future<Output = T>,
    ) -> Option<T> {
        self.perform_together(events, &[(subject.to_owned(), actions)], execute).await
    }

    /// Like [`Mode::perform`], where `execute` performs the actions of several subjects.
    pub(crate) async fn perform_together<T>(
        self,
        events: &Events,
        parts: &[(String, &[impl Display])],
        execute: impl Future<Output = T>,
    ) -> Option<T> {
        if self == Self::Execute {
            return Some(execute.await);
        }
        for (subject, actions) in parts.iter().filter(|(_, actions)| !actions.is_empty()) {
            events.emit(Event::Plan { subject, actions: &actions.iter().map(ToString::to_string).collect::<Vec<_>>() });
        }
        None
    }
}
