//! What the kinds with a package for each platform have in common: an index with one manifest for each platform, and
//! the publisher's signature in its annotations.

use std::collections::BTreeMap;

use base64::prelude::{BASE64_STANDARD, Engine};
use model::{Address, Platform, Platforms, Version};
use oci::{Annotations, Descriptor, Digest, Manifest};
use package::{Evidence, Hashes, Release};

use crate::artifact::{Artifact, Metadata, Package};
use crate::error::{Conflict, Error, Integrity};
use crate::identity;

const TITLE: &str = "org.opencontainers.image.title";
const CHECKSUMS: &str = "dev.tofumirror.shasums";
const SIGNATURE: &str = "dev.tofumirror.shasums-signature";
const KEY: &str = "dev.tofumirror.signing-key";
const H1: &str = "dev.tofumirror.h1";
const H1_ARCHIVE: &str = "dev.tofumirror.h1-archive";
const ZH: &str = "dev.tofumirror.zh";

/// The `artifactType` of a kind's index, and of its manifest for one platform.
#[derive(Clone, Copy)]
pub(super) struct Types {
    pub(super) index: &'static str,
    pub(super) package: &'static str,
}

impl Types {
    pub(super) fn parse(self, repository: &str, version: &Version, manifest: Manifest) -> Result<Artifact, Error> {
        let reference = format!("{repository}:{}", version.tag());
        let packages = packages(&manifest, self)
            .map_err(|reason| Conflict::NotInstallable { reference: reference.clone(), reason })?;
        let evidence = evidence(&manifest.document().annotations, &reference)?;
        Ok(Artifact { repository: repository.to_owned(), version: version.clone(), manifest, evidence, packages })
    }

    /// `title` is the package's file name.
    pub(super) fn package_manifest(
        self,
        title: String,
        platform: &Platform,
        zip: &Descriptor,
        metadata: &Metadata,
    ) -> Result<(Manifest, Descriptor), Error> {
        let layer = Descriptor { annotations: [(TITLE.to_owned(), title)].into(), ..zip.clone() };
        let manifest = Manifest::artifact(self.package, layer, Annotations::new())?;
        let mut entry = manifest.descriptor();
        let (os, architecture) = (platform.os().to_owned(), platform.arch().to_owned());
        entry.platform = Some(oci::Platform { os, architecture, other: BTreeMap::new() });
        entry.annotations.extend(metadata.zh().map(|zh| (ZH.to_owned(), zh)));
        if let Some(Hashes { h1, archive }) = metadata.hashes.clone() {
            entry.annotations.extend((archive != h1).then(|| (H1_ARCHIVE.to_owned(), archive)));
            entry.annotations.insert(H1.to_owned(), h1);
        }
        Ok((manifest, entry))
    }

    pub(super) fn assemble(
        self,
        address: &Address,
        version: &Version,
        release: &Release,
        packages: &BTreeMap<Platform, Package>,
        published: Option<&Artifact>,
    ) -> Result<Manifest, Error> {
        let published = published.map(|artifact| artifact.manifest.document());
        let is_package = |entry: &Descriptor| matches!(platform_of(entry, self.package), Ok(Some(_)));
        let others = published.iter().flat_map(|index| index.children()).filter(|entry| !is_package(entry));
        let entries = packages.values().map(|package| &package.entry).chain(others).cloned().collect();
        let mut annotations = published.map(|index| index.annotations.clone()).unwrap_or_default();
        annotations.extend(identity::annotations(address, version));
        // A signed checksum list is never replaced by an unsigned one.
        if let Some(evidence) =
            release.evidence().filter(|evidence| !evidence.keys.is_empty() || !annotations.contains_key(KEY))
        {
            annotations.remove(SIGNATURE);
            annotations.insert(CHECKSUMS.to_owned(), BASE64_STANDARD.encode(&evidence.checksums));
            annotations
                .extend(evidence.signature.iter().map(|bytes| (SIGNATURE.to_owned(), BASE64_STANDARD.encode(bytes))));
            annotations.extend(evidence.keys.first().map(|key| (KEY.to_owned(), key.clone())));
        }
        Ok(Manifest::index(Some(self.index), entries, annotations)?)
    }
}

/// The platforms to mirror if none are configured.
pub(super) fn default_platforms(from_origin: bool) -> Platforms {
    if from_origin { Platforms::Only(Platform::defaults()) } else { Platforms::All }
}

/// The platform for which tofu would install this entry of an index, if any.
fn platform_of(entry: &Descriptor, package_type: &str) -> Result<Option<Platform>, String> {
    if entry.artifact_type.as_deref() != Some(package_type) {
        return Ok(None);
    }
    let platform = entry.platform.as_ref().filter(|_| entry.media_type == oci::MANIFEST);
    let platform = platform.ok_or("it has an entry without a platform or with the wrong media type")?;
    if platform.other.get("os.version").is_some_and(|version| version != "") {
        return Ok(None);
    }
    Ok(Platform::new(&platform.os, &platform.architecture).ok())
}

fn packages(index: &Manifest, types: Types) -> Result<BTreeMap<Platform, Package>, String> {
    let document = index.document();
    if document.media_type.as_deref() != Some(oci::INDEX) || document.artifact_type.as_deref() != Some(types.index) {
        return Err(format!("it is not an index of type `{}`", types.index));
    }
    let mut packages = BTreeMap::new();
    for entry in document.children() {
        let Some(platform) = platform_of(entry, types.package)? else { continue };
        let package = Package {
            entry: entry.clone(),
            manifest: None,
            zip: None,
            metadata: metadata(&entry.annotations),
            complete: false,
        };
        if packages.insert(platform.clone(), package).is_some() {
            return Err(format!("it has two entries for {platform}"));
        }
    }
    Ok(packages)
}

fn metadata(annotations: &Annotations) -> Metadata {
    let hashes = |h1: &String| Hashes { h1: h1.clone(), archive: annotations.get(H1_ARCHIVE).unwrap_or(h1).clone() };
    Metadata {
        digest: annotations.get(ZH).and_then(|zh| Digest::from_hex(zh.strip_prefix("zh:")?)),
        hashes: annotations.get(H1).map(hashes),
        ..Metadata::default()
    }
}

fn evidence(annotations: &Annotations, reference: &str) -> Result<Option<Evidence>, Error> {
    let decoded = |key: &'static str| {
        let invalid = |_| Error::from(Integrity::InvalidAnnotation { key, reference: reference.to_owned() });
        annotations.get(key).map(|text| BASE64_STANDARD.decode(text).map_err(invalid)).transpose()
    };
    let Some(checksums) = decoded(CHECKSUMS)? else { return Ok(None) };
    let keys = annotations.get(KEY).cloned().into_iter().collect();
    Ok(Some(Evidence { checksums, signature: decoded(SIGNATURE)?, keys }))
}
