//! A provider: an index with one manifest for each platform, and the publisher's signature in its annotations.

use std::collections::BTreeMap;

use async_trait::async_trait;
use base64::prelude::{BASE64_STANDARD, Engine};
use model::{Address, Platform, Platforms, Program, ProviderAddress, Version};
use oci::{Annotations, Descriptor, Digest, Manifest};

use super::kind::Kind;
use crate::artifact::{Artifact, Metadata, Package};
use crate::config::Config;
use crate::error::{Conflict, Error, Integrity};
use crate::identity::{self, PLATFORM_TYPE as PACKAGE_TYPE};
use crate::sources::{Offer, Upstream, Versions};
use crate::trust::{Evidence, Hashes, Release, Rules};

const INDEX_TYPE: &str = "application/vnd.opentofu.provider";

const TITLE: &str = "org.opencontainers.image.title";
const CHECKSUMS: &str = "dev.tofumirror.shasums";
const SIGNATURE: &str = "dev.tofumirror.shasums-signature";
const KEY: &str = "dev.tofumirror.signing-key";
const H1: &str = "dev.tofumirror.h1";
const H1_ARCHIVE: &str = "dev.tofumirror.h1-archive";
const ZH: &str = "dev.tofumirror.zh";

pub(super) struct Provider(pub(super) ProviderAddress);

#[async_trait]
impl Kind for Provider {
    fn address(&self) -> Address {
        self.0.clone().into()
    }

    fn label(&self, version: &Version, platform: &Platform) -> String {
        format!("{}/{} {version} {platform}", self.0.namespace(), self.0.type_name())
    }

    fn platforms(&self, config: &Config, from_origin: bool) -> Platforms {
        let default = || if from_origin { Platforms::Only(Platform::defaults()) } else { Platforms::All };
        config.platforms(&self.0).unwrap_or_else(default)
    }

    fn rules(&self, config: &Config) -> Rules {
        let policy = config.settings.policy(&self.0);
        Rules {
            has_signatures: true,
            pinned_keys: policy.signing_keys,
            require_signature: config.options.require_signatures.unwrap_or(policy.require_signatures),
            // tofu makes the same exception for its own registry, where many providers have no key.
            key_is_optional: *self.0.hostname() == Program::Tofu.registry() && !config.enforce_gpg_validation,
            reject_expired: config.enforce_gpg_expiration,
        }
    }

    async fn versions(&self, upstream: &dyn Upstream) -> Result<Versions, Error> {
        upstream.provider_versions(&self.0).await
    }

    async fn offer(&self, upstream: &dyn Upstream, version: &Version, platforms: &Platforms) -> Result<Offer, Error> {
        upstream.provider(&self.0, version, platforms).await
    }

    fn has_h1_hashes(&self) -> bool {
        true
    }

    fn package_type(&self) -> &'static str {
        PACKAGE_TYPE
    }

    fn parse(&self, repository: &str, version: &Version, manifest: Manifest) -> Result<Artifact, Error> {
        let reference = format!("{repository}:{}", version.tag());
        let packages =
            packages(&manifest).map_err(|reason| Conflict::NotInstallable { reference: reference.clone(), reason })?;
        let evidence = evidence(&manifest.document().annotations, &reference)?;
        Ok(Artifact { repository: repository.to_owned(), version: version.clone(), manifest, evidence, packages })
    }

    fn package_manifest(
        &self,
        version: &Version,
        platform: &Platform,
        zip: &Descriptor,
        metadata: &Metadata,
    ) -> Result<(Manifest, Descriptor), Error> {
        // The name is derived from the address, not taken from the source, so that every source gives the same bytes.
        let title = model::package_name(&self.0, version, platform);
        let layer = Descriptor { annotations: [(TITLE.to_owned(), title)].into(), ..zip.clone() };
        let manifest = Manifest::artifact(PACKAGE_TYPE, layer, Annotations::new())?;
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

    fn assemble(
        &self,
        version: &Version,
        release: &Release,
        packages: &BTreeMap<Platform, Package>,
        published: Option<&Artifact>,
    ) -> Result<Manifest, Error> {
        let published = published.map(|artifact| artifact.manifest.document());
        let is_package = |entry: &Descriptor| matches!(platform_of(entry), Ok(Some(_)));
        let others = published.iter().flat_map(|index| index.children()).filter(|entry| !is_package(entry));
        let entries = packages.values().map(|package| &package.entry).chain(others).cloned().collect();
        let mut annotations = published.map(|index| index.annotations.clone()).unwrap_or_default();
        annotations.extend(identity::annotations(&self.address(), version));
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
        Ok(Manifest::index(Some(INDEX_TYPE), entries, annotations)?)
    }
}

/// The platform for which tofu would install this entry of an index, if any.
fn platform_of(entry: &Descriptor) -> Result<Option<Platform>, String> {
    if entry.artifact_type.as_deref() != Some(PACKAGE_TYPE) {
        return Ok(None);
    }
    let platform = entry.platform.as_ref().filter(|_| entry.media_type == oci::MANIFEST);
    let platform = platform.ok_or("it has an entry without a platform or with the wrong media type")?;
    if platform.other.get("os.version").is_some_and(|version| version != "") {
        return Ok(None);
    }
    Ok(Platform::new(&platform.os, &platform.architecture).ok())
}

fn packages(index: &Manifest) -> Result<BTreeMap<Platform, Package>, String> {
    let document = index.document();
    if document.media_type.as_deref() != Some(oci::INDEX) || document.artifact_type.as_deref() != Some(INDEX_TYPE) {
        return Err(format!("it is not an index of type `{INDEX_TYPE}`"));
    }
    let mut packages = BTreeMap::new();
    for entry in document.children() {
        let Some(platform) = platform_of(entry)? else { continue };
        let package =
            Package { entry: entry.clone(), zip: None, metadata: metadata(&entry.annotations), complete: false };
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
