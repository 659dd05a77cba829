//! Gives children the default response to signals, however the tests were started.
//!
//! `nohup` starts a program with SIGHUP ignored, and `&` in a script with SIGINT and SIGQUIT. Children inherit that,
//! and a shell cannot even trap such a signal.

use std::sync::Once;

use nix::sys::signal::{SigSet, Signal};
use tokio::signal::unix::{SignalKind, signal};

use crate::runtime::RUNTIME;

const SIGNALS: [Signal; 6] =
    [Signal::SIGHUP, Signal::SIGINT, Signal::SIGQUIT, Signal::SIGTERM, Signal::SIGUSR1, Signal::SIGUSR2];

/// Call it on the thread that starts the child, since each thread has its own set of blocked signals.
pub(crate) fn reset_for_children() {
    static HANDLERS: Once = Once::new();
    // A handler that does nothing is as good as ignoring for this process, but a child starts without it.
    HANDLERS.call_once(|| {
        let _runtime = RUNTIME.enter();
        for ignored in ignored_signals() {
            drop(signal(SignalKind::from_raw(ignored as i32)).unwrap());
        }
    });
    SigSet::from_iter(SIGNALS).thread_unblock().unwrap();
}

/// Only Linux says which they are without unsafe code.
fn ignored_signals() -> impl Iterator<Item = Signal> {
    let status = std::fs::read_to_string("/proc/self/status").unwrap_or_default();
    let mask = status.lines().find_map(|line| line.strip_prefix("SigIgn:"));
    let mask = mask.map_or(0, |digits| u64::from_str_radix(digits.trim(), 16).unwrap());
    SIGNALS.into_iter().filter(move |signal| mask >> (*signal as i32 - 1) & 1 == 1)
}
