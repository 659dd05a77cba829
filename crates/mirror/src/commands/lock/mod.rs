//! `lock`: writes what `tofu providers lock` would, from the packages in a mirror.

mod file;
mod hashes;

mod group;
mod lockable;

mod command;

pub use self::command::{LockOptions, lock};
