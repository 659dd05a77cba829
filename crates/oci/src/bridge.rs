//! Streams of bytes for code that blocks.
//!
//! Such code needs a thread of its own. One of the blocking pool would wait for reads that need that pool.

use std::io::{self, Read, Write};

use bytes::{Buf, Bytes};
use futures::stream::{self, StreamExt, TryStreamExt};
use tokio::runtime::Handle;
use tokio::sync::mpsc;

use crate::{ByteStream, Error};

/// A failure of the stream is an [`io::Error`] that wraps the [`Error`].
pub struct BlockingReader {
    runtime: Handle,
    pieces: ByteStream,
    piece: Bytes,
}

/// Waits while the stream's reader is behind, and fails once that is gone.
pub struct BlockingWriter(mpsc::Sender<Result<Bytes, Error>>);

impl BlockingReader {
    pub fn new(pieces: ByteStream) -> Self {
        Self { runtime: Handle::current(), pieces, piece: Bytes::new() }
    }
}

impl Read for BlockingReader {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.piece.is_empty() {
            self.piece = self.runtime.block_on(self.pieces.try_next()).map_err(io::Error::other)?.unwrap_or_default();
        }
        (&mut self.piece).reader().read(buffer)
    }
}

impl BlockingWriter {
    /// The bytes that `write` writes on a new thread. Its failure ends the stream with an error.
    pub fn stream(write: impl FnOnce(Self) -> io::Result<()> + Send + 'static) -> io::Result<ByteStream> {
        let (sender, mut receiver) = mpsc::channel(2);
        std::thread::Builder::new().spawn(move || {
            if let Err(error) = write(Self(sender.clone())) {
                sender.blocking_send(Err(error.downcast().unwrap_or_else(Error::from))).ok();
            }
        })?;
        Ok(stream::poll_fn(move |context| receiver.poll_recv(context)).boxed())
    }
}

impl Write for BlockingWriter {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.blocking_send(Ok(Bytes::copy_from_slice(bytes))).map_err(|_| io::ErrorKind::BrokenPipe)?;
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
