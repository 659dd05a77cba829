//! Downloads a large blob on several connections, since one rarely fills a long link.
//!
//! The bytes are still given in order, so the later ranges wait in memory. All blobs of a registry share one allowance
//! for those, which limits both the memory and the extra connections.

use std::collections::VecDeque;
use std::sync::Arc;

use bytes::Bytes;
use futures::stream::{self, StreamExt, TryStreamExt};
use net::{Download, StatusCode};
use tokio::sync::mpsc;
use tokio::task::JoinSet;

use super::allowance::{Allowance, Buffer, RANGE_SIZE};
use super::download::{Blob, pieces};
use crate::{ByteStream, Error};

/// Ranges would save less than a second on a blob of this size, which is not worth the registry's extra requests.
const MAX_IN_ONE_REQUEST: u64 = 3 * RANGE_SIZE;

struct Ranges {
    blob: Blob,
    allowance: Arc<Allowance>,
    /// The offset of the next byte to give.
    position: u64,
    /// Consecutive, from the one that is being read.
    requested: VecDeque<Range>,
}

struct Range {
    /// `None` for the rest of the blob, whatever its size.
    end: Option<u64>,
    pieces: ByteStream,
}

/// The bytes from `offset` to the end.
pub(super) fn download(blob: Blob, offset: u64, allowance: Arc<Allowance>) -> ByteStream {
    if blob.size.saturating_sub(offset) <= MAX_IN_ONE_REQUEST {
        return blob.rest(offset);
    }
    let start = async move {
        let end = offset + RANGE_SIZE;
        let first = match blob.clone().request(offset, Some(end)).await {
            Ok(whole) if !whole.is_range() => return pieces(whole),
            reply => Range { end: Some(end), pieces: range_pieces(reply, blob.size) },
        };
        let ranges = Ranges { blob, allowance, position: offset, requested: [first].into() };
        stream::try_unfold(ranges, async |mut ranges| Ok(ranges.next().await?.map(|piece| (piece, ranges)))).boxed()
    };
    stream::once(start).flatten().boxed()
}

/// `None` if the server ignores or refuses the range, or has a blob of another size.
pub(super) async fn part(blob: Blob, bytes: std::ops::Range<u64>) -> Result<Option<ByteStream>, Error> {
    let size = blob.size;
    as_range(blob.request(bytes.start, Some(bytes.end)).await, size)
}

impl Ranges {
    async fn next(&mut self) -> Result<Option<Bytes>, Error> {
        while let Some(range) = self.requested.front_mut() {
            if let Some(piece) = range.pieces.try_next().await? {
                self.position += piece.len() as u64;
                self.request_ahead();
                return Ok(Some(piece));
            }
            match self.requested.pop_front().and_then(|range| range.end) {
                // The server did not send that range, so a plain download takes over and reports what is wrong.
                Some(end) if self.position < end => {
                    self.requested = [Range { end: None, pieces: self.blob.clone().rest(self.position) }].into();
                }
                Some(end) if end < self.blob.size && self.requested.is_empty() => {
                    self.requested.push_back(self.range_from(end));
                }
                _ => {}
            }
        }
        Ok(None)
    }

    fn request_ahead(&mut self) {
        while let Some(start) = self.requested.back().and_then(|last| last.end).filter(|end| *end < self.blob.size)
            && let Some(buffer) = self.allowance.free_buffer()
        {
            let Range { end, pieces } = self.range_from(start);
            self.requested.push_back(Range { end, pieces: read_ahead(pieces, buffer) });
        }
    }

    fn range_from(&self, start: u64) -> Range {
        let size = self.blob.size;
        let end = Some(size.min(start.saturating_add(RANGE_SIZE)));
        let reply = stream::once(self.blob.clone().request(start, end));
        Range { end, pieces: reply.flat_map(move |reply| range_pieces(reply, size)).boxed() }
    }
}

/// Empty where [`part`] gives nothing.
fn range_pieces(reply: Result<Download, Error>, size: u64) -> ByteStream {
    stream::iter(as_range(reply, size).transpose()).try_flatten().boxed()
}

fn as_range(reply: Result<Download, Error>, size: u64) -> Result<Option<ByteStream>, Error> {
    match reply {
        Ok(download) if download.is_range() && download.length() == Some(size) => Ok(Some(pieces(download))),
        Err(error) if !is_refusal_of_range(&error) => Err(error),
        _ => Ok(None),
    }
}

/// Servers and proxies refuse a range with all kinds of statuses. Only one that asks for fewer requests gets no other.
fn is_refusal_of_range(error: &Error) -> bool {
    match error {
        Error::Refused(_) => true,
        Error::Network(error) => {
            matches!(error.cause, net::Cause::Refused(_))
                || error.status().is_some_and(|status| status != StatusCode::TOO_MANY_REQUESTS)
        }
        _ => false,
    }
}

/// Reads `pieces` into `buffer` without waiting for the reader. Dropping the result stops that, and frees the buffer.
fn read_ahead(mut pieces: ByteStream, buffer: Buffer) -> ByteStream {
    let ((sender, mut receiver), mut task, filled) = (mpsc::unbounded_channel(), JoinSet::new(), buffer.clone());
    task.spawn(async move {
        while let Some(piece) = pieces.next().await {
            let add = |piece: Bytes| {
                let mut filled = filled.lock().unwrap();
                filled.extend_from_slice(&piece);
                filled.len() - piece.len()..filled.len()
            };
            sender.send(piece.map(add)).ok();
        }
    });
    let places = stream::poll_fn(move |context| receiver.poll_recv(context)).inspect(move |_| _ = &task);
    places.map_ok(move |place| Bytes::copy_from_slice(&buffer.lock().unwrap()[place])).boxed()
}
