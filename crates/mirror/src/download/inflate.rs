//! Inflates a zip for its `h1:` hash while the zip is still downloading.

use std::io::Read;

use bytes::{Buf, Bytes};
use futures::stream::TryStreamExt;
use oci::ByteStream;
use package::Inflated;

#[cfg(target_os = "linux")]
const NICENESS: i32 = 10;

/// Uses its own thread, not one of the blocking pool, because it waits for reads that need that pool.
pub(super) fn inflate(pieces: ByteStream) -> tokio::sync::oneshot::Receiver<Inflated> {
    let (sender, inflated) = tokio::sync::oneshot::channel();
    let reader = BlockingReader { runtime: tokio::runtime::Handle::current(), pieces, piece: Bytes::new() };
    std::thread::spawn(move || {
        // Inflating can catch up later, but an idle network cannot. Only Linux has per-thread priorities.
        #[cfg(target_os = "linux")]
        rustix::process::nice(NICENESS).ok();
        sender.send(Inflated::read(reader))
    });
    inflated
}

struct BlockingReader {
    runtime: tokio::runtime::Handle,
    pieces: ByteStream,
    piece: Bytes,
}

impl Read for BlockingReader {
    fn read(&mut self, buffer: &mut [u8]) -> std::io::Result<usize> {
        if self.piece.is_empty() {
            self.piece =
                self.runtime.block_on(self.pieces.try_next()).map_err(std::io::Error::other)?.unwrap_or_default();
        }
        (&mut self.piece).reader().read(buffer)
    }
}
