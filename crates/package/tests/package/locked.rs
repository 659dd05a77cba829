//! Which build a lock entry is for.

use model::{Constraints, LockEntry};
use tofumirror_package::{Build, Evidence, KeySource, KnownPackage, Locked};

use crate::{PLATFORMS, checksum_list, digest, release, signed};

/// `zh:NAME` stands for the digest of that content.
fn entry(hashes: &[&str]) -> LockEntry {
    let hash =
        |hash: &&str| hash.strip_prefix("zh:").map_or((*hash).to_owned(), |it| format!("zh:{}", digest(it).hex()));
    let hashes = hashes.iter().map(hash).collect();
    LockEntry { version: "1.0.0".parse().unwrap(), constraints: Constraints::default(), hashes, place: None }
}

fn hashed(platform: &&str) -> KnownPackage {
    let hashes = entry(&[&format!("h1:{platform}"), &format!("zh:{platform}")]).hashes.into_iter().collect();
    KnownPackage { digest: Some(digest(platform)), hashes, is_hashed: true }
}

#[tokio::test]
async fn an_entry_is_for_another_build_only_if_what_is_known_shows_that() {
    let first = &PLATFORMS[..1];
    for (hashes, has_list, known, expected) in [
        (&[][..], true, &[][..], Build::Same),
        (&["zh:linux_arm64"], true, &[], Build::Same),
        (&["zh:rebuilt", "zh:manifest"], true, &[], Build::Other),
        (&["h1:linux_amd64"], true, &[], Build::Unknown),
        (&["h1:linux_amd64"], true, first, Build::Same),
        (&["h1:linux_arm64"], true, first, Build::Unknown),
        (&["h1:rebuilt"], true, &PLATFORMS, Build::Other),
        (&["zh:rebuilt"], false, &[], Build::Unknown),
        (&["zh:linux_amd64"], false, first, Build::Same),
        (&["zh:rebuilt"], false, first, Build::Other),
    ] {
        let evidence = has_list.then(|| Evidence { checksums: checksum_list(), signature: None, keys: Vec::new() });
        let release = release(evidence, KeySource::Store, &signed()).await.unwrap();
        let packages: Vec<_> = known.iter().map(hashed).collect();
        assert_eq!(Locked(&entry(hashes)).compare(&release, &packages), expected, "{hashes:?} with {known:?}");
    }
}

#[test]
fn two_entries_contradict_each_other_only_with_complete_lists() {
    let own = entry(&["zh:a", "zh:b", "zh:manifest"]);
    for (other, expected) in [
        (&["zh:c", "zh:d", "zh:manifest"][..], true),
        (&["zh:a", "zh:b", "zh:manifest", "h1:a"], false),
        (&["zh:c", "h1:c"], false),
    ] {
        assert_eq!(Locked(&own).contradicts(Locked(&entry(other))), expected, "{other:?}");
    }
}
