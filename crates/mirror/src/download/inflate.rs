//! Inflates a zip for its `h1:` hash while the zip is still downloading.

use oci::{BlockingReader, ByteStream};
use package::Inflated;

/// A zip of at least this size is worth a thread that inflates it as it arrives.
pub(crate) const MIN_SIZE_TO_INFLATE_EARLY: u64 = 2 << 20;
#[cfg(target_os = "linux")]
const NICENESS: i32 = 10;

pub(crate) fn inflate(pieces: ByteStream, empty: Inflated) -> tokio::sync::oneshot::Receiver<Inflated> {
    let (sender, inflated) = tokio::sync::oneshot::channel();
    let reader = BlockingReader::new(pieces);
    std::thread::spawn(move || {
        // Inflating can catch up later, but an idle network cannot. Only Linux has per-thread priorities.
        #[cfg(target_os = "linux")]
        rustix::process::nice(NICENESS).ok();
        sender.send(empty.read(reader))
    });
    inflated
}
