//! The memory for the ranges of a registry's blobs that are downloaded ahead of their readers.
//!
//! Its buffers are used again, because the allocator keeps what is freed apart for each thread.

use std::sync::{Arc, Mutex};

/// Long enough that the round trip before each range costs little.
pub(super) const RANGE_SIZE: u64 = 8 << 20;
/// Each takes a connection, and memory for the whole range.
const MAX_RANGES_AHEAD: usize = 5;

/// It is free again once every clone has been dropped.
pub(super) type Buffer = Arc<Mutex<Vec<u8>>>;

#[derive(Default)]
pub(super) struct Allowance(Mutex<[Buffer; MAX_RANGES_AHEAD]>);

impl Allowance {
    pub(super) fn free_buffer(&self) -> Option<Buffer> {
        let buffer = self.0.lock().unwrap().iter().find(|buffer| Arc::strong_count(buffer) == 1)?.clone();
        buffer.lock().unwrap().clear();
        buffer.lock().unwrap().reserve(usize::try_from(RANGE_SIZE).unwrap_or_default());
        Some(buffer)
    }
}
