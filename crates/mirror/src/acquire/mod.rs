//! The second stage: finds the nearest copy of a version, checks it with `trust`, and stages its packages.

mod origins;
mod relocking;
mod task;

mod found;

mod candidate;
mod received;
mod staged;

mod acquirer;

mod age;
mod repacked;
mod reviewed;

mod locate;
mod locks;

pub(crate) use self::acquirer::Acquirer;
pub(crate) use self::age::check_age;
pub(crate) use self::candidate::Candidate;
pub(crate) use self::found::{Found, Stored, StoredIn};
pub(crate) use self::locate::{is_complete, is_mirrored, locate, recheck};
pub(crate) use self::locks::check_locks;
pub(crate) use self::received::{Received, SentPackage};
pub(crate) use self::relocking::Relocking;
pub use self::relocking::Upgrades;
pub(crate) use self::reviewed::{as_locked, check_reviewed};
pub(crate) use self::staged::Staged;
pub(crate) use self::task::Task;
