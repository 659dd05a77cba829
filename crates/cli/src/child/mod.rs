//! Runs the command of `exec`.

#[cfg(unix)]
mod unix;
#[cfg(windows)]
mod windows;
#[cfg(unix)]
mod witness;

#[cfg(unix)]
pub(crate) use self::unix::{Running, end_like};
#[cfg(windows)]
pub(crate) use self::windows::{Running, end_like};
