//! The zip of one commit's git objects, each uncompressed under the name `TYPE/ID`.
//!
//! A pack would depend on the version of git. Plain objects do not, and each can be checked against its ID. So the
//! zip can be read in parts, which the `zip` crate cannot plan.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, BufRead, BufReader, BufWriter, Read, Write};
use std::ops::Range;

use package::zip_options;

const END: &[u8] = b"PK\x05\x06";
const END_LENGTH: usize = 22;
/// With over 65,535 entries, this record and one of 20 bytes come before the end.
const LARGE_END: &[u8] = b"PK\x06\x06";
const LARGE_END_LENGTH: usize = 56 + 20;
const LISTED: &[u8] = b"PK\x01\x02";
const LISTED_LENGTH: usize = 46;
pub(crate) const HEADER_LENGTH: usize = 30;

/// The entries of a zip, by name.
pub(crate) type Directory = BTreeMap<String, Extent>;

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Extent {
    /// From the entry's header to whatever follows its content.
    pub(crate) bytes: Range<u64>,
    pub(crate) size: u64,
}

/// `batch` is the output of `git cat-file --batch`. The entries keep its order.
pub(crate) fn write_zip(batch: File, zip: File) -> io::Result<()> {
    let (mut batch, mut zip) = (BufReader::new(batch), zip::ZipWriter::new(BufWriter::new(zip)));
    let mut header = String::new();
    while batch.read_line(&mut header)? > 0 {
        let unexpected = || io::Error::other(format!("`git cat-file` printed {header:?}"));
        let [id, kind, size] = header.split_whitespace().collect::<Vec<_>>()[..] else { return Err(unexpected()) };
        zip.start_file(format!("{kind}/{id}"), zip_options(false))?;
        io::copy(&mut (&mut batch).take(size.parse().map_err(|_| unexpected())?), &mut zip)?;
        batch.skip_until(b'\n')?;
        header.clear();
    }
    zip.finish()?.flush()
}

/// Where the directory starts, in a zip that ends with `tail`.
pub(crate) fn directory_start(tail: &[u8]) -> Option<u64> {
    let end = tail.len().checked_sub(END_LENGTH).filter(|end| tail[*end..].starts_with(END))?;
    match end.checked_sub(LARGE_END_LENGTH).filter(|large| tail[*large..].starts_with(LARGE_END)) {
        Some(large) => number(&tail[large..], 48..56),
        None => number(&tail[end..], 16..20),
    }
}

/// `rest` is the zip from `start`, where its directory is. `None` if an entry is compressed, or its name is repeated.
pub(crate) fn read_directory(mut rest: &[u8], start: u64) -> Option<Directory> {
    let mut entries = Vec::new();
    while rest.starts_with(LISTED) {
        let [name, extra, comment] = [28, 30, 32].map(|at| usize::try_from(number(rest, at..at + 2)?).ok());
        let record = rest.split_off(..LISTED_LENGTH + name? + extra? + comment?)?;
        let name = str::from_utf8(&record[LISTED_LENGTH..][..name?]).ok()?;
        let size = number(record, 24..28).filter(|_| number(record, 10..12) == Some(0))?;
        entries.push((number(record, 42..46)?, name.to_owned(), size));
    }
    entries.sort_unstable();
    let (mut directory, mut end) = (Directory::new(), start);
    for (offset, name, size) in entries.into_iter().rev() {
        if offset + size > end || directory.insert(name, Extent { bytes: offset..end, size }).is_some() {
            return None;
        }
        end = offset;
    }
    Some(directory)
}

/// How far an entry's content is from the start of its header.
pub(crate) fn content_offset(header: &[u8]) -> Option<u64> {
    Some(HEADER_LENGTH as u64 + number(header, 26..28)? + number(header, 28..30)?)
}

fn number(record: &[u8], field: Range<usize>) -> Option<u64> {
    Some(record.get(field)?.iter().rev().fold(0, |number, byte| number << 8 | u64::from(*byte)))
}

#[cfg(test)]
mod tests {
    use std::io::Cursor;

    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    type Files = BTreeMap<String, Vec<u8>>;

    fn zip_of(files: &Files) -> Vec<u8> {
        let mut zip = zip::ZipWriter::new(Cursor::new(Vec::new()));
        for (name, content) in files {
            zip.start_file(name, zip_options(false)).unwrap();
            zip.write_all(content).unwrap();
        }
        zip.finish().unwrap().into_inner()
    }

    fn files_in(zip: &[u8]) -> Option<Files> {
        let from = |offset: u64| zip.get(usize::try_from(offset).ok()?..);
        let start = directory_start(zip)?;
        let file = |(name, Extent { bytes, size })| {
            let content = from(bytes.start + content_offset(from(bytes.start)?)?)?;
            Some((name, content.get(..usize::try_from(size).ok()?)?.to_vec()))
        };
        read_directory(from(start)?, start)?.into_iter().map(file).collect()
    }

    #[test]
    fn a_zip_with_more_entries_than_its_last_record_can_count_is_read() {
        let files: Files = (0..70_000).map(|number| (format!("blob/{number}"), Vec::new())).collect();
        assert!(files_in(&zip_of(&files)) == Some(files));
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

        #[test]
        fn a_zip_is_read_back_and_a_cut_or_altered_one_causes_no_panic(
            files in prop::collection::btree_map("blob/[0-9a-f]{1,40}", prop::collection::vec(any::<u8>(), 0..50), 0..6),
            at: prop::sample::Index,
            byte: u8,
        ) {
            let mut zip = zip_of(&files);
            prop_assert_eq!(files_in(&zip), Some(files));
            let at = at.index(zip.len());
            prop_assert_eq!(files_in(&zip[..at]), None);
            zip[at] = byte;
            files_in(&zip);
        }
    }
}
