//! Reads at any offset of something that can only be read from its start.

use std::io::{self, Read};

/// This much before the position can be read again without starting over.
const WINDOW: usize = 1 << 20;

type Open<'a> = Box<dyn Fn() -> io::Result<Box<dyn Read>> + 'a>;

pub(crate) struct Stream<'a> {
    open: Open<'a>,
    reader: Box<dyn Read>,
    /// The last bytes that were read, and the offset of the first of them.
    recent: Vec<u8>,
    start: u64,
}

impl<'a> Stream<'a> {
    pub(crate) fn new(open: impl Fn() -> io::Result<Box<dyn Read>> + 'a) -> io::Result<Self> {
        Ok(Self { reader: open()?, open: Box::new(open), recent: Vec::new(), start: 0 })
    }

    /// Fewer than `length` bytes only at the end.
    pub(super) fn read(&mut self, offset: u64, length: usize) -> io::Result<&[u8]> {
        if offset < self.start {
            (self.reader, self.start) = ((self.open)()?, 0);
            self.recent.clear();
        }
        let position = self.start + self.recent.len() as u64;
        if offset > position {
            self.start = position + io::copy(&mut self.reader.by_ref().take(offset - position), &mut io::sink())?;
            self.recent.clear();
        }
        let Some(mut skip) = usize::try_from(offset - self.start).ok().filter(|skip| *skip <= self.recent.len()) else {
            return Ok(&[]);
        };
        if skip > 2 * WINDOW {
            self.recent.drain(..skip - WINDOW);
            (self.start, skip) = (offset - WINDOW as u64, WINDOW);
        }
        let missing = (skip + length).saturating_sub(self.recent.len());
        self.reader.by_ref().take(missing as u64).read_to_end(&mut self.recent)?;
        Ok(&self.recent[skip..self.recent.len().min(skip + length)])
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { cases: 16, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

        #[test]
        fn reads_in_any_order_give_what_a_slice_would(reads in prop::collection::vec((0..5 * WINDOW, 0..3 * WINDOW), 1..12)) {
            let all = (0..=250).collect::<Vec<u8>>().repeat(4 * WINDOW / 251);
            let mut stream = Stream::new(|| Ok(Box::new(io::Cursor::new(all.clone())))).unwrap();
            for (offset, length) in reads {
                let expected = &all[offset.min(all.len())..(offset + length).min(all.len())];
                prop_assert!(stream.read(offset as u64, length).unwrap() == expected);
            }
        }
    }
}
