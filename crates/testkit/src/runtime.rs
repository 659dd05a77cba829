//! The one async runtime behind the blocking API, and waiting for a condition.

use std::sync::LazyLock;
use std::time::{Duration, Instant};

use tokio::runtime::Runtime;

pub(crate) static RUNTIME: LazyLock<Runtime> = LazyLock::new(|| Runtime::new().unwrap());

/// Polls until `probe` has an answer, and returns `None` if it has none after `minutes`.
///
/// The limit only turns a hang into a failure; nothing that works should come near it, even on a loaded machine.
pub(crate) fn eventually<T>(minutes: u64, mut probe: impl FnMut() -> Option<T>) -> Option<T> {
    let start = Instant::now();
    while start.elapsed() < Duration::from_mins(minutes) {
        if let Some(answer) = probe() {
            return Some(answer);
        }
        std::thread::sleep(Duration::from_millis(3));
    }
    None
}
