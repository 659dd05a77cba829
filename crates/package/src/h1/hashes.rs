//! tofu's `h1:` hash of a package: the SHA-256 of a sorted list of its files' SHA-256s.

use std::collections::BTreeMap;
use std::io::{self, BufReader};
use std::path::{Path, PathBuf};
use std::sync::{Arc, LazyLock};

use base64::prelude::{BASE64_STANDARD, Engine};
use oci::Digest;
use serde::{Deserialize, Serialize};
use sha2::{Digest as _, Sha256};
use tokio::sync::Semaphore;

use super::entries::{self, Entry};
use super::inflated::{BUFFER, Inflated};
use super::unpack::unpack;
use crate::error::{Error, Unusable};

/// A note says that its zip passed this revision of the checks in `entries`. Raise it when they become stricter.
const CHECKS: u32 = 1;

/// Inflating is CPU-bound, so doing more of it at once than there are cores would only slow the transfers down.
static CORES: LazyLock<Semaphore> =
    LazyLock::new(|| Semaphore::new(std::thread::available_parallelism().map_or(1, usize::from)));

/// The two differ when the zip has entries for folders.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Hashes {
    /// Of the unpacked folder: what a lock file needs.
    pub h1: String,
    /// Of the zip's entries as stored: what a network mirror's JSON has.
    pub archive: String,
}

#[derive(Serialize, Deserialize)]
struct Note {
    #[serde(flatten)]
    hashes: Hashes,
    checks: u32,
}

impl Hashes {
    /// Whether `text` is an `h1:` hash at all, which text from a store or a mirror need not be.
    pub fn is_well_formed(text: &str) -> bool {
        text.strip_prefix("h1:").and_then(|text| BASE64_STANDARD.decode(text).ok()).is_some_and(|hash| hash.len() == 32)
    }

    /// What a cache keeps, so that the zip need not be read again.
    pub fn to_note(&self) -> Vec<u8> {
        serde_json::to_vec(&Note { hashes: self.clone(), checks: CHECKS }).expect("two strings and a number")
    }

    pub fn from_note(note: &[u8]) -> Option<Self> {
        let Note { hashes, checks } = serde_json::from_slice(note).ok()?;
        (checks >= CHECKS && Self::is_well_formed(&hashes.h1)).then_some(hashes)
    }

    /// The `h1:` hash of a folder, from the name of each file in it and the place of its content.
    pub(crate) fn h1_of_files<'a>(files: impl Iterator<Item = (&'a str, &'a Path)>) -> io::Result<String> {
        let digests = files.map(|(name, path)| Ok((name.into(), oci::hash_file(path)?.0)));
        Ok(h1(&digests.collect::<io::Result<_>>()?))
    }

    /// Fails if tofu could not unpack the zip. `name` identifies it in errors.
    pub async fn of_zip(path: PathBuf, name: &str, inflated: Inflated) -> Result<Self, Error> {
        Ok(Self::of_entries(&entries_of(path, name, inflated.into()).await?))
    }

    /// Like [`Hashes::of_zip`], and unpacks the zip into the new folder `to`. `inflated` must keep what it has read.
    pub async fn unpack(path: PathBuf, name: &str, inflated: Inflated, to: PathBuf) -> Result<Self, Error> {
        let inflated = Arc::new(inflated);
        let entries = entries_of(path, name, inflated.clone()).await?;
        oci::blocking(move || Ok(unpack(&entries, &inflated, &to).map(|()| Self::of_entries(&entries))?)).await
    }

    fn of_entries(entries: &[Entry]) -> Self {
        let unpacked = entries.iter().filter_map(|entry| Some((entry.file.clone()?, entry.digest)));
        let stored = entries.iter().map(|entry| (entry.name.clone(), entry.digest));
        Self { h1: h1(&unpacked.collect()), archive: h1(&stored.collect()) }
    }
}

async fn entries_of(path: PathBuf, name: &str, inflated: Arc<Inflated>) -> Result<Vec<Entry>, Error> {
    let (_core, name) = (CORES.acquire().await, name.to_owned());
    oci::blocking(move || {
        let file = BufReader::with_capacity(BUFFER, fs_err::File::open(path)?);
        entries::read(file, &inflated).map_err(|error| Unusable::InvalidZip { name, reason: error.to_string() }.into())
    })
    .await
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
        hashes_with(zip, &Inflated::default())
    }

    fn hashes_with(zip: &[u8], inflated: &Inflated) -> io::Result<Hashes> {
        Ok(Hashes::of_entries(&entries::read(Cursor::new(zip), inflated)?))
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
    fn paths_that_tofu_cannot_unpack_are_refused() {
        for names in [&["../x"][..], &["a\\..\\x"], &["x", "x/y"], &["x/", "./x"], &["."], &["a\nb"], &[]] {
            let files: Vec<_> = names.iter().map(|name| (*name, &b""[..])).collect();
            assert!(hashes(&zip_of(&files)).is_err(), "{names:?}");
        }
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

    proptest! {
        #![proptest_config(ProptestConfig { cases: 64, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

        #[test]
        fn hashing_during_the_download_gives_the_same_result(files in prop::collection::btree_map("[a-z]{1,8}", any::<Vec<u8>>(), 1..6)) {
            let zip = zip_of(&files.iter().map(|(name, content)| (name.as_str(), content.as_slice())).collect::<Vec<_>>());
            let inflated = Inflated::default().read(zip.as_slice());
            let mut archive = zip::ZipArchive::new(Cursor::new(&zip)).unwrap();
            for number in 0..files.len() {
                let entry = archive.by_index_raw(number).unwrap();
                prop_assert!(inflated.get(entry.data_start().unwrap(), entry.compressed_size()).is_some());
            }
            prop_assert_eq!(hashes_with(&zip, &inflated).unwrap(), hashes(&zip).unwrap());
        }

        #[test]
        fn an_unpacked_folder_has_the_hash_of_its_zip(
            files in prop::collection::btree_map("(\\./|/)?([a-b]/){0,2}[c-e]", any::<Vec<u8>>(), 1..6),
            arrived: prop::sample::Index,
        ) {
            let zip = zip_of(&files.iter().map(|(name, content)| (name.as_str(), content.as_slice())).collect::<Vec<_>>());
            let (kept, to) = (tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap());
            let inflated = Inflated::kept_in(kept.path().to_owned()).read(&zip[..arrived.index(zip.len())]);
            let entries = entries::read(Cursor::new(&zip), &inflated).unwrap();
            unpack(&entries, &inflated, to.path()).unwrap();
            let names: Vec<_> = files.keys().map(|name| name.trim_start_matches(['.', '/'])).map(|it| (it, to.path().join(it))).collect();
            let found = Hashes::h1_of_files(names.iter().map(|(name, path)| (*name, path.as_path()))).unwrap();
            prop_assert_eq!(found, hashes(&zip).unwrap().h1);
        }

        #[test]
        fn hashing_during_the_download_hides_no_damage(at: prop::sample::Index, bit in 0..8) {
            let mut zip = zip_of(&[("a", b"first"), ("b", b"second")]);
            *at.get_mut(&mut zip) ^= 1_u8 << bit;
            let early = hashes_with(&zip, &Inflated::default().read(zip.as_slice()));
            prop_assert_eq!(early.ok(), hashes(&zip).ok());
        }
    }
}
