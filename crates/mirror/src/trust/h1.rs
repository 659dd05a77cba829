//! tofu's `h1:` hash of a package: the SHA-256 of a sorted list of its files' SHA-256s.
//!
//! Inflating is most of a run's CPU time, so it can start while the zip still downloads.

use std::collections::{BTreeMap, HashMap};
use std::io::{self, BufRead, BufReader, Read};
use std::path::PathBuf;
use std::sync::LazyLock;

use base64::prelude::{BASE64_STANDARD, Engine};
use oci::Digest;
use serde::{Deserialize, Serialize};
use sha2::{Digest as _, Sha256};
use tokio::sync::Semaphore;
use zip::{CompressionMethod, ZipArchive};

use crate::error::{Error, Unusable};

const MAX_UNPACKED_SIZE: u64 = 16 << 30;
pub(crate) const MAX_UNPACKED_ENTRIES: usize = 100_000;
const LOCAL_HEADER: &[u8] = b"PK\x03\x04";
const BUFFER: usize = 128 << 10;

/// Inflating is CPU-bound, so doing more of it at once than there are cores would only slow the transfers down.
static CORES: LazyLock<Semaphore> =
    LazyLock::new(|| Semaphore::new(std::thread::available_parallelism().map_or(1, usize::from)));

/// The two differ when the zip has entries for folders.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Hashes {
    /// Of the unpacked folder: what a lock file needs.
    pub(crate) h1: String,
    /// Of the zip's entries as stored: what a network mirror's JSON has.
    pub(crate) archive: String,
}

/// Deflate streams that were hashed during the download: for each offset, the compressed size, size and SHA-256.
///
/// Only the central directory says which of them are files of the zip, so they are used only where it agrees.
#[derive(Default)]
pub(crate) struct Inflated(HashMap<u64, (u64, u64, Digest)>);

impl Inflated {
    /// Follows the local headers for as long as they can be parsed.
    pub(crate) fn read(reader: impl Read) -> Self {
        let mut inflated = Self::default();
        inflated.scan(&mut BufReader::with_capacity(BUFFER, reader).take(u64::MAX)).ok();
        inflated
    }

    fn scan(&mut self, reader: &mut io::Take<impl BufRead>) -> io::Result<()> {
        let mut budget = MAX_UNPACKED_SIZE;
        let mut gap = 0;
        while self.0.len() < MAX_UNPACKED_ENTRIES {
            if next::<4>(reader)? != LOCAL_HEADER {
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
                let (digest, size) = hash(flate2::bufread::DeflateDecoder::new(&mut *reader), &mut budget)?;
                self.0.insert(start, (u64::MAX - reader.limit() - start, size, digest));
            }
        }
        Ok(())
    }
}

fn next<const N: usize>(reader: &mut impl Read) -> io::Result<[u8; N]> {
    let mut bytes = [0; N];
    reader.read_exact(&mut bytes).map(|()| bytes)
}

fn hash(mut reader: impl Read, budget: &mut u64) -> io::Result<(Digest, u64)> {
    let (mut hasher, mut buffer, before) = (Sha256::new(), vec![0; BUFFER], *budget);
    while let count @ 1.. = reader.read(&mut buffer)? {
        *budget = budget.checked_sub(count as u64).ok_or_else(over_limit)?;
        hasher.update(&buffer[..count]);
    }
    Ok((hasher.into(), before - *budget))
}

fn over_limit() -> io::Error {
    io::Error::other("it is over the limit of 16 GiB and 100,000 entries unpacked")
}

impl Hashes {
    /// Whether `text` is an `h1:` hash at all, which text from a store or a mirror need not be.
    pub(crate) fn is_well_formed(text: &str) -> bool {
        text.strip_prefix("h1:").and_then(|text| BASE64_STANDARD.decode(text).ok()).is_some_and(|hash| hash.len() == 32)
    }

    /// `name` identifies the zip in errors.
    pub(crate) async fn of_zip(path: PathBuf, name: &str, inflated: Inflated) -> Result<Self, Error> {
        let (_core, name) = (CORES.acquire().await, name.to_owned());
        oci::blocking(move || {
            let file = BufReader::with_capacity(BUFFER, fs_err::File::open(path)?);
            Self::read(file, &inflated).map_err(|error| Unusable::InvalidZip { name, reason: error.to_string() }.into())
        })
        .await
    }

    fn read(reader: impl Read + io::Seek, inflated: &Inflated) -> io::Result<Self> {
        let mut zip = ZipArchive::new(reader)?;
        if zip.len() > MAX_UNPACKED_ENTRIES {
            return Err(over_limit());
        }
        // Not `decompressed_size`, which gives up on a zip with data descriptors, as GoReleaser writes them.
        let declared = (0..zip.len()).map(|number| zip.by_index_raw(number).map(|entry| u128::from(entry.size())));
        if declared.sum::<Result<u128, _>>()? > MAX_UNPACKED_SIZE.into() {
            return Err(over_limit());
        }
        let (mut stored, mut unpacked, mut budget) = (BTreeMap::new(), BTreeMap::new(), MAX_UNPACKED_SIZE);
        for number in 0..zip.len() {
            let entry = zip.by_index_raw(number)?;
            let name = entry.name_raw().to_owned();
            let is_folder = name.ends_with(b"/") || entry.unix_mode().is_some_and(|mode| mode & 0o170_000 == 0o040_000);
            let known = entry.data_start().and_then(|start| inflated.0.get(&start)).filter(|known| {
                entry.compression() == CompressionMethod::Deflated
                    && (known.0, known.1) == (entry.compressed_size(), entry.size())
            });
            drop(entry);
            let digest = match known {
                Some(known) => known.2,
                None => hash(zip.by_index(number)?, &mut budget)?.0,
            };
            let segments: Vec<&[u8]> =
                name.split(|byte| *byte == b'/').filter(|segment| !matches!(*segment, b"" | b".")).collect();
            if segments.contains(&&b".."[..]) || name.contains(&b'\n') {
                return Err(io::Error::other(format!(
                    "tofu does not accept the path of its entry {:?}",
                    String::from_utf8_lossy(&name)
                )));
            }
            if !is_folder {
                unpacked.insert(segments.join(&b'/'), digest);
            }
            stored.insert(name, digest);
        }
        Ok(Self { h1: h1(&unpacked), archive: h1(&stored) })
    }
}

fn h1(files: &BTreeMap<Vec<u8>, Digest>) -> String {
    let mut hasher = Sha256::new();
    for (name, digest) in files {
        hasher.update([digest.hex().as_bytes(), b"  ", name, b"\n"].concat());
    }
    format!("h1:{}", BASE64_STANDARD.encode(hasher.finalize()))
}

#[cfg(test)]
mod tests {
    use std::io::{Cursor, Write};

    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;
    use zip::write::SimpleFileOptions;

    use super::*;

    /// Written as a stream, so with data descriptors, like `GoReleaser`'s.
    fn zip_of(files: &[(&str, &[u8])]) -> Vec<u8> {
        let mut writer = zip::ZipWriter::new_stream(Vec::new());
        for (name, content) in files {
            writer.start_file(*name, SimpleFileOptions::default()).unwrap();
            writer.write_all(content).unwrap();
        }
        writer.finish().unwrap().into_inner()
    }

    fn hashes(zip: &[u8]) -> io::Result<Hashes> {
        Hashes::read(Cursor::new(zip), &Inflated::default())
    }

    #[test]
    fn folders_and_dots_count_in_the_zip_but_not_unpacked() {
        let expected = "h1:KP68N/qJnNMDjbyPZroiqfbfbi++ZO/5k+1mpRU18vY=";
        let plain = hashes(&zip_of(&[("terraform-provider-foo_v1", b"x")])).unwrap();
        assert_eq!((&*plain.h1, &*plain.archive), (expected, expected));
        let odd = hashes(&zip_of(&[("docs/", b""), ("./terraform-provider-foo_v1", b"x")])).unwrap();
        assert_eq!(odd.h1, expected);
        assert_ne!(odd.archive, expected);
    }

    #[test]
    fn an_entry_that_leaves_the_folder_is_refused() {
        assert!(hashes(&zip_of(&[("../x", b"")])).unwrap_err().to_string().contains("../x"));
    }

    #[test]
    fn a_zip_that_declares_too_much_is_refused_before_it_is_inflated() {
        let mut zip = zip_of(&["a", "b", "c", "d", "e"].map(|name| (name, &b"x"[..])));
        let records: Vec<_> = (0..zip.len()).filter(|at| zip[*at..].starts_with(b"PK\x01\x02")).collect();
        for at in records {
            zip[at + 24..at + 28].copy_from_slice(&4_000_000_000_u32.to_le_bytes());
        }
        assert!(hashes(&zip).unwrap_err().to_string().contains("over the limit"));
    }

    #[test]
    fn inflating_stops_at_the_budget_whatever_the_zip_declares() {
        assert_eq!(hash(io::repeat(0).take(1000), &mut 1000).unwrap().1, 1000);
        assert!(hash(io::repeat(0), &mut 1000).unwrap_err().to_string().contains("over the limit"));
    }

    proptest! {
        #![proptest_config(ProptestConfig { cases: 64, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

        #[test]
        fn hashing_during_the_download_gives_the_same_result(files in prop::collection::btree_map("[a-z]{1,8}", any::<Vec<u8>>(), 1..6)) {
            let zip = zip_of(&files.iter().map(|(name, content)| (name.as_str(), content.as_slice())).collect::<Vec<_>>());
            let inflated = Inflated::read(zip.as_slice());
            prop_assert_eq!(inflated.0.len(), files.len());
            prop_assert_eq!(Hashes::read(Cursor::new(&zip), &inflated).unwrap(), hashes(&zip).unwrap());
        }
    }
}
