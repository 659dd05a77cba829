//! `outdated`: compares what is locked with the versions that the origins, or a mirror, list.

mod tags;
mod uses;

mod newer;

mod command;

pub use self::command::outdated;
