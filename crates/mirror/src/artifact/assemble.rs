//! Builds platform manifests and indexes. The bytes depend on the release alone: no clock, host or program version.

use std::collections::BTreeMap;

use base64::prelude::{BASE64_STANDARD, Engine};
use model::Platform;
use oci::{Descriptor, Manifest};

use super::{
    CHECKSUMS, Child, H1, H1_ARCHIVE, KEY, PROVIDER, SIGNATURE, TARGET, TITLE, Tree, ZH, ZIP, identity, is_package,
};
use crate::Error;
use crate::trust::{Hashes, Release, Verified};

/// The manifest for a zip, and its entry for the index.
pub(crate) fn platform_manifest(
    release: &Release,
    zip: &Verified,
    hashes: &Hashes,
) -> Result<(Manifest, Child), Error> {
    let platform = zip.platform();
    // The name follows from the address rather than the origin, so that every source gives the same manifest.
    let title = model::package_name(release.address(), release.version(), platform);
    let layer = Descriptor {
        annotations: [(TITLE.to_owned(), title)].into(),
        ..Descriptor::new(ZIP, zip.digest(), zip.size())
    };
    let manifest = Manifest::artifact(TARGET, layer.clone(), BTreeMap::new())?;
    let mut descriptor = manifest.descriptor();
    let (os, architecture) = (platform.os().to_owned(), platform.arch().to_owned());
    descriptor.platform = Some(oci::Platform { os, architecture, other: BTreeMap::new() });
    descriptor.annotations.insert(ZH.to_owned(), format!("zh:{}", zip.digest().hex()));
    descriptor.annotations.insert(H1.to_owned(), hashes.h1.clone());
    if hashes.archive != hashes.h1 {
        descriptor.annotations.insert(H1_ARCHIVE.to_owned(), hashes.archive.clone());
    }
    Ok((manifest, Child { descriptor, zip: Some(layer), whole: true }))
}

/// The index of `children`, which keeps whatever else the `present` one holds.
pub(crate) fn index(
    release: &Release,
    children: &BTreeMap<Platform, Child>,
    present: Option<&Tree>,
) -> Result<Manifest, Error> {
    let present = present.map(|tree| tree.index.document());
    let others = present.iter().flat_map(|index| index.children()).filter(|entry| !is_package(entry));
    let entries = children.values().map(|child| &child.descriptor).chain(others).cloned().collect();
    let mut annotations = present.map(|index| index.annotations.clone()).unwrap_or_default();
    annotations.extend(identity(&release.address().clone().into(), release.version()));
    // A signature that is there is never traded for a list without one.
    if let Some(evidence) =
        release.evidence().filter(|evidence| !evidence.keys.is_empty() || !annotations.contains_key(KEY))
    {
        annotations.remove(SIGNATURE);
        annotations.insert(CHECKSUMS.to_owned(), BASE64_STANDARD.encode(&evidence.checksums));
        annotations
            .extend(evidence.signature.iter().map(|bytes| (SIGNATURE.to_owned(), BASE64_STANDARD.encode(bytes))));
        annotations.extend(evidence.keys.first().map(|key| (KEY.to_owned(), key.clone())));
    }
    Ok(Manifest::index(Some(PROVIDER), entries, annotations)?)
}
