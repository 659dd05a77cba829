//! The last file of a bundle: a CRC-32 of `index.json`, then one for each block of the tar before it.
//!
//! A digest shows that a blob is damaged, and this list shows in which part. It does not protect against tampering.
//! It does not depend on where the bundle is split, so joining the parts with `cat` gives the unsplit bundle.

use std::ops::Range;

use super::parts::Parts;

pub(super) const FILE: &str = "blocks.crc32";
const BLOCK_SIZE: u64 = 256 << 10;
const CHECKSUM_SIZE: u64 = 4;

pub(super) struct BlockList {
    sums: Vec<u8>,
    hasher: crc32fast::Hasher,
    filled: u64,
}

impl BlockList {
    pub(super) fn new(index: &[u8]) -> Self {
        Self { sums: crc32fast::hash(index).to_be_bytes().into(), hasher: crc32fast::Hasher::new(), filled: 0 }
    }

    pub(super) fn update(&mut self, mut bytes: &[u8]) {
        while !bytes.is_empty() {
            let room = usize::try_from(BLOCK_SIZE - self.filled).unwrap_or(usize::MAX);
            let (now, later) = bytes.split_at(room.min(bytes.len()));
            self.hasher.update(now);
            self.filled += now.len() as u64;
            if self.filled == BLOCK_SIZE {
                self.sums.extend(std::mem::take(&mut self.hasher).finalize().to_be_bytes());
                self.filled = 0;
            }
            bytes = later;
        }
    }

    pub(super) fn to_bytes(&self) -> Vec<u8> {
        [&self.sums[..], &self.hasher.clone().finalize().to_be_bytes()].concat()
    }
}

/// Whether the bytes in `span` match checksum `number` of the list.
fn matches(parts: &Parts, list: &Range<u64>, number: u64, span: Range<u64>) -> bool {
    let at = list.start + number * CHECKSUM_SIZE;
    match (parts.read(at..(at + CHECKSUM_SIZE).min(list.end)), parts.read(span)) {
        (Ok(sum), Ok(bytes)) => sum == crc32fast::hash(&bytes).to_be_bytes(),
        _ => false,
    }
}

pub(super) fn index_matches(parts: &Parts, list: Range<u64>, index: Range<u64>) -> bool {
    matches(parts, &list, 0, index)
}

/// Names the damaged parts before `end`, the offset at which no further tar header could be read.
///
/// A part from another bundle has valid headers with other sizes, so reading fails in a later part that is intact.
pub(super) fn damaged_parts_before(parts: &Parts, end: u64) -> Option<String> {
    // So the list is found by searching near the end: only its own bytes and the tar's trailer follow its header.
    let records = parts.len() / 512;
    let is_header = |at: &u64| parts.read(*at..at + FILE.len() as u64).is_ok_and(|name| name == FILE.as_bytes());
    let longest = (parts.len() / BLOCK_SIZE + 2) * CHECKSUM_SIZE / 512 + 4;
    let header = (records.saturating_sub(longest)..records).map(|record| record * 512).find(is_header)?;
    damaged_parts(parts, header + 512..parts.len(), 0..end / BLOCK_SIZE * BLOCK_SIZE)
}

/// Names the parts that contain the damaged blocks within `span`.
pub(super) fn damaged_parts(parts: &Parts, list: Range<u64>, span: Range<u64>) -> Option<String> {
    // The list covers all that comes before its own tar header.
    let end = span.end.min(list.start - 512);
    let damaged: Vec<Range<u64>> = (span.start / BLOCK_SIZE..end.div_ceil(BLOCK_SIZE))
        .map(|number| (number, number * BLOCK_SIZE..((number + 1) * BLOCK_SIZE).min(list.start - 512)))
        .filter(|(number, block)| !matches(parts, &list, number + 1, block.clone()))
        .map(|(_, block)| block.start.max(span.start)..block.end.min(end))
        .collect();
    let contains_damage =
        |part: &&Range<u64>| damaged.iter().any(|block| part.start <= block.start && block.end <= part.end);
    let certain: Vec<_> = parts.spans().filter(contains_damage).collect();
    match certain.as_slice() {
        // A block that spans two parts could be damaged in either.
        [] => Some(parts.place(damaged.first()?.clone())),
        // If the list matches almost no part, not even the first, the list itself is from another bundle.
        [first, _, ..] if first.start == 0 && certain.len() + 1 >= parts.spans().count() => Some(parts.place(list)),
        // If there are only two parts and they do not match, either could be from another bundle.
        [first] if first.start == 0 && parts.spans().count() == 2 && damaged.len() > 1 => {
            Some(parts.place(0..list.end))
        }
        _ => Some(certain.into_iter().map(|part| parts.place(part.clone())).collect::<Vec<_>>().join(" and ")),
    }
}
