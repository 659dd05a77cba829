//! Hashes a zip's entries while it still downloads, and may keep them, because inflating is most of a run's CPU time.

use std::collections::HashMap;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::path::PathBuf;

use oci::Digest;
use sha2::{Digest as _, Sha256};

use crate::limits::{MAX_UNPACKED_ENTRIES, MAX_UNPACKED_SIZE};

pub(super) const LOCAL_HEADER: [u8; 4] = *b"PK\x03\x04";
pub(super) const BUFFER: usize = 128 << 10;

/// What reading one entry to its end gave.
#[derive(Clone, Copy)]
pub(super) struct Sums {
    pub(super) digest: Digest,
    pub(super) crc32: u32,
    pub(super) size: u64,
}

/// Deflate streams that were hashed during the download.
///
/// Only the central directory says which of them are files of the zip, so they are used only where it agrees.
#[derive(Default)]
pub struct Inflated {
    /// For each offset, the compressed size and the sums.
    streams: HashMap<u64, (u64, Sums)>,
    /// Where the content of each is kept, in a file that is named after its offset.
    folder: Option<PathBuf>,
}

impl Inflated {
    /// For [`Hashes::unpack`](super::Hashes::unpack). `folder` must exist.
    pub fn kept_in(folder: PathBuf) -> Self {
        Self { streams: HashMap::new(), folder: Some(folder) }
    }

    /// Follows the local headers for as long as they can be parsed.
    pub fn read(mut self, reader: impl Read) -> Self {
        self.scan(&mut BufReader::with_capacity(BUFFER, reader).take(u64::MAX)).ok();
        self
    }

    /// The file that has the content of the stream at `start`, once that has been read.
    pub(super) fn file(&self, start: u64) -> Option<PathBuf> {
        Some(self.folder.as_ref()?.join(start.to_string()))
    }

    /// Reads the `content` of the stream at `start`.
    pub(super) fn sums(&self, start: u64, content: impl Read, budget: &mut u64) -> io::Result<Sums> {
        match self.file(start) {
            Some(file) => Sums::of(content, fs_err::File::create(file)?, budget),
            None => Sums::of(content, io::sink(), budget),
        }
    }

    pub(super) fn get(&self, start: u64, compressed_size: u64) -> Option<Sums> {
        self.streams.get(&start).filter(|(size, _)| *size == compressed_size).map(|(_, sums)| *sums)
    }

    fn scan(&mut self, reader: &mut io::Take<impl BufRead>) -> io::Result<()> {
        let mut budget = MAX_UNPACKED_SIZE;
        let mut gap = 0;
        while self.streams.len() < MAX_UNPACKED_ENTRIES {
            if next(reader)? != LOCAL_HEADER {
                // A data descriptor between two entries has three to six words.
                gap += 1;
                if gap > 6 {
                    break;
                }
                continue;
            }
            gap = 0;
            let header = next::<26>(reader)?;
            let field = |at: usize| u64::from(u16::from_le_bytes([header[at], header[at + 1]]));
            let (deflated, stored_size) = (field(4) == 8, field(14) | field(16) << 16);
            let skipped = field(22) + field(24) + if deflated { 0 } else { stored_size };
            io::copy(&mut reader.by_ref().take(skipped), &mut io::sink())?;
            if deflated {
                let start = u64::MAX - reader.limit();
                let sums = self.sums(start, flate2::bufread::DeflateDecoder::new(&mut *reader), &mut budget)?;
                self.streams.insert(start, (u64::MAX - reader.limit() - start, sums));
            }
        }
        Ok(())
    }
}

impl Sums {
    fn of(mut reader: impl Read, mut copy: impl Write, budget: &mut u64) -> io::Result<Self> {
        let (mut sha256, mut crc32) = (Sha256::new(), crc32fast::Hasher::new());
        let (mut buffer, before) = (vec![0; BUFFER], *budget);
        while let count @ 1.. = reader.read(&mut buffer)? {
            *budget = budget.checked_sub(count as u64).ok_or_else(over_limit)?;
            sha256.update(&buffer[..count]);
            crc32.update(&buffer[..count]);
            copy.write_all(&buffer[..count])?;
        }
        Ok(Self { digest: sha256.into(), crc32: crc32.finalize(), size: before - *budget })
    }
}

pub(super) fn next<const N: usize>(reader: &mut impl Read) -> io::Result<[u8; N]> {
    let mut bytes = [0; N];
    reader.read_exact(&mut bytes).map(|()| bytes)
}

pub(super) fn over_limit() -> io::Error {
    io::Error::other("it is over the limit of 16 GiB and 100,000 entries unpacked")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn inflating_stops_at_the_budget_whatever_the_zip_declares() {
        assert_eq!(Sums::of(io::repeat(0).take(1000), io::sink(), &mut 1000).unwrap().size, 1000);
        assert!(
            Sums::of(io::repeat(0), io::sink(), &mut 1000)
                .is_err_and(|error| error.to_string().contains("over the limit"))
        );
    }
}
