//! `import`: publishes everything in some bundles, in their order.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::path::{Path, PathBuf};

use model::StoreLocation;
use oci::{Access, Bundle, Digest};

use super::pipeline;
use crate::context::Context;
use crate::error::{Error, Integrity, Usage};
use crate::report::{Item, Report};
use crate::sources::{Source, Store, check_signature, open_unchecked};

/// `sha256` is empty, or has a checksum for each bundle in any order. Nothing is imported unless every bundle passes.
pub async fn import(
    context: &Context,
    paths: &[PathBuf],
    sha256: &[Digest],
    to: &StoreLocation,
) -> Result<Report, Error> {
    let mut bundles: Vec<(&Path, Bundle)> = Vec::new();
    for path in paths {
        // A shell's `*` also names the further parts of a bundle, and its signature.
        if !bundles.iter().any(|(_, bundle)| bundle.has_file(path)) {
            bundles.push((path, open_unchecked(path)?));
        }
    }
    check_sums(&bundles, sha256).await?;
    let all: Vec<_> = bundles.iter().map(|(_, bundle)| bundle.clone()).collect();
    let mut sources = Vec::new();
    for (path, bundle) in bundles {
        check_signature(&context.config, &bundle)?;
        // A dry run does not really import the earlier ones, whose packages an incremental bundle leaves out.
        let source = Source::Store(Store::Bundle(bundle.with_blobs_of(&all)));
        if source.contents().await?.is_some_and(|contents| contents.is_empty()) {
            return Err(Usage::EmptyBundle(path.to_owned()).into());
        }
        sources.push(source);
    }
    let mut items = Vec::new();
    for source in &sources {
        items.extend(pipeline::run(context, Access::Pull, source, Some(to)).await?.items);
    }
    Ok(Report::new(if sources.len() == 1 { items } else { merged(items) }))
}

async fn check_sums(bundles: &[(&Path, Bundle)], sha256: &[Digest]) -> Result<(), Error> {
    if sha256.is_empty() {
        return Ok(());
    } else if sha256.len() != bundles.len() {
        return Err(Usage::ChecksumCount { checksums: sha256.len(), bundles: bundles.len() }.into());
    }
    let (mut unused, mut mismatch) = (sha256.to_vec(), None);
    for (path, bundle) in bundles {
        let found = bundle.sha256().await?;
        match unused.iter().position(|expected| *expected == found) {
            Some(number) => drop(unused.remove(number)),
            None => mismatch = mismatch.or(Some((path, bundle, found))),
        }
    }
    let Some((path, bundle, found)) = mismatch else { return Ok(()) };
    let (path, damaged_parts) = (path.to_path_buf(), bundle.find_damage().await);
    Err(Integrity::BundleChecksum { path, found, expected: unused[0], damaged_parts }.into())
}

/// One item for each version: its worst failure, or else what the destination has in the end, with the greatest change.
fn merged(items: Vec<Item>) -> Vec<Item> {
    let mut by_version = BTreeMap::<_, Item>::new();
    for item in items {
        match by_version.entry((item.subject(), item.version.clone())) {
            Entry::Vacant(place) => drop(place.insert(item)),
            Entry::Occupied(mut place) => match place.get().status {
                earlier if earlier.is_failure() && earlier >= item.status => {}
                _ if item.status.is_failure() => drop(place.insert(item)),
                earlier => drop(place.insert(Item { status: item.status.min(earlier), ..item })),
            },
        }
    }
    by_version.into_values().collect()
}
