//! One version of a provider or module as a store has it, in a form that is the same for every kind.
//!
//! `docs/formats.md` describes the stored format, and `kinds` converts to and from it.

use std::collections::{BTreeMap, BTreeSet};
use std::time::SystemTime;

use futures::future::{join, join_all, try_join_all};
use model::{Platform, Version};
use oci::{Descriptor, Digest, Manifest};
use package::{Evidence, HasDigest, Hashes, KeySource, KnownPackage, MAX_ZIP_SIZE, Release, Rules};

use crate::error::{Conflict, Error, Integrity};
use crate::identity::TOFU_PLATFORM_TYPE;
use crate::provenance::Provenance;
use crate::text::for_platforms;

pub(crate) const ZIP: &str = "archive/zip";
/// The packages of tofu itself are tarballs. Apart from having no `h1:` hash, they are handled as zips are.
pub(crate) const TARBALL: &str = "application/vnd.oci.image.layer.v1.tar+gzip";

#[derive(Clone)]
pub(crate) struct Artifact {
    /// The name of the repository that it is in.
    pub(crate) repository: String,
    pub(crate) version: Version,
    /// What the tag points at: an index of the packages' manifests, or the manifest of the only package.
    pub(crate) manifest: Manifest,
    pub(crate) evidence: Option<Evidence>,
    /// A package that is the same on every platform is under [`Platform::ANY`].
    pub(crate) packages: BTreeMap<Platform, Package>,
}

/// One zip and its manifest.
#[derive(Clone)]
pub(crate) struct Package {
    /// The descriptor of its manifest.
    pub(crate) entry: Descriptor,
    /// Both are `None` if the manifest is missing, or has not been read.
    pub(crate) manifest: Option<Manifest>,
    pub(crate) zip: Option<Descriptor>,
    pub(crate) metadata: Metadata,
    /// Whether the store has the manifest and all its blobs.
    pub(crate) complete: bool,
}

/// What is known about a package without reading its zip.
#[derive(Clone, Debug, Default)]
pub(crate) struct Metadata {
    pub(crate) digest: Option<Digest>,
    pub(crate) size: Option<u64>,
    /// Computed in this run, or recorded in annotations that nobody has signed.
    pub(crate) hashes: Option<Hashes>,
    /// The `h1:` and `zh:` hashes in a mirror's JSON, or the `h1:` of an unpacked folder. The zip must match one.
    pub(crate) mirror_hashes: Vec<String>,
    /// The folder in the zip that is the module, if that is not the top level.
    pub(crate) subdir: Option<String>,
    /// The git commit that the zip was made from, by which a later run can detect a change without downloading.
    pub(crate) revision: Option<String>,
    /// For a git module, the time of that commit in seconds since 1970.
    pub(crate) committed_at: Option<u64>,
    /// Only if it comes from its origin, in this run or by way of the cache.
    pub(crate) provenance: Option<Provenance>,
}

impl Metadata {
    /// `false` if either digest is unknown.
    pub(crate) fn differs_from(&self, other: &Self) -> bool {
        self.digest.zip(other.digest).is_some_and(|(ours, theirs)| ours != theirs || self.subdir != other.subdir)
    }

    /// The `h1:` hashes that belong in a lock file.
    pub(crate) fn h1(&self) -> impl Iterator<Item = &String> {
        let known = self.hashes.iter().map(|hashes| &hashes.h1).chain(&self.mirror_hashes);
        known.filter(|hash| Hashes::is_well_formed(hash))
    }

    pub(crate) fn released_at(&self) -> Option<SystemTime> {
        self.provenance.as_ref()?.released_at()
    }

    pub(crate) fn zh(&self) -> Option<String> {
        self.digest.map(|digest| format!("zh:{}", digest.hex()))
    }

    /// Every hash by which tofu would recognise the package.
    pub(crate) fn all_hashes(&self) -> impl Iterator<Item = String> {
        self.archive_h1().into_iter().chain(self.h1().cloned()).chain(self.zh())
    }

    /// The `h1:` hash of the zip's entries, if that differs from the one of its files.
    pub(crate) fn archive_h1(&self) -> Option<String> {
        self.hashes.as_ref().map(|hashes| hashes.archive.clone()).filter(|hash| self.h1().all(|h1| h1 != hash))
    }
}

/// What a lock entry can be compared with.
pub(crate) fn known<'a>(packages: impl IntoIterator<Item = &'a Metadata>) -> Vec<KnownPackage> {
    let known = |it: &Metadata| KnownPackage {
        digest: it.digest,
        hashes: it.all_hashes().collect(),
        is_hashed: it.hashes.is_some(),
    };
    packages.into_iter().map(known).collect()
}

impl HasDigest for Package {
    fn digest(&self) -> Option<Digest> {
        self.metadata.digest
    }
}

impl Artifact {
    /// `repository:tag`.
    pub(crate) fn reference(&self) -> String {
        format!("{}:{}", self.repository, self.version.tag())
    }

    /// Reads the packages' manifests, which must have the type `package_type`, and looks for their blobs.
    pub(crate) async fn read_packages(
        mut self,
        from: &dyn oci::ReadOnlyTarget,
        package_type: &str,
    ) -> Result<Self, Error> {
        // The tagged manifest usually names the blobs, so they can be looked for in the same round trip.
        let mut expected: BTreeSet<Digest> = self.packages.values().filter_map(HasDigest::digest).collect();
        expected.extend((!expected.is_empty()).then(|| Descriptor::empty_config().digest));
        let size_of = |digest| async move { Some((digest, from.blob_size(digest).await.ok()??)) };
        let manifests = try_join_all(self.packages.values().map(async |package| match package.entry.digest {
            digest if digest == self.manifest.digest() => Ok(Some(self.manifest.clone())),
            digest => from.manifest(digest).await,
        }));
        let (manifests, sizes) = join(manifests, join_all(expected.into_iter().map(size_of))).await;
        let (reference, found) = (&self.reference(), &sizes.into_iter().flatten().collect::<BTreeSet<_>>());
        let reads = self.packages.iter_mut().zip(manifests?).map(|((platform, package), manifest)| async move {
            let Some(manifest) = manifest else { return Ok(()) };
            let invalid = |fault: &str| Conflict::NotInstallable {
                reference: reference.clone(),
                reason: format!("its manifest{} {fault}", for_platforms([platform])),
            };
            let zip = only_zip(&manifest, package_type).map_err(|fault| invalid(&fault))?;
            if package.metadata.digest.is_some_and(|recorded| recorded != zip.digest) {
                return Err(invalid("has a different zip than the index records").into());
            }
            (package.metadata.digest, package.metadata.size) = (Some(zip.digest), Some(zip.size));
            package.zip = Some(zip);
            let unseen = manifest.document().blobs().filter(|blob| !found.contains(&(blob.digest, blob.size)));
            package.complete = !try_join_all(unseen.map(|blob| from.has_blob(blob))).await?.contains(&false);
            package.manifest = Some(manifest);
            Ok::<_, Error>(())
        });
        try_join_all(reads).await?;
        Ok(self)
    }

    /// Checks the embedded signature, and that the checksum list has each package.
    pub(crate) async fn release(&self, rules: &Rules) -> Result<Release, Error> {
        let evidence = self.evidence.iter().cloned().collect();
        let release = Release::check(&self.version, evidence, KeySource::Store, rules).await?;
        let Some((platform, _)) = self.digests().find(|(platform, digest)| !release.lists(platform, *digest)) else {
            return Ok(release);
        };
        let (platform, version) = (platform.clone(), self.version.clone());
        Err(Integrity::StoredZipNotListed { reference: self.reference(), platform, version }.into())
    }

    /// The first package that `release` does not list, or that differs from the one in `offered`.
    pub(crate) fn first_changed(
        &self,
        release: &Release,
        offered: &BTreeMap<Platform, Metadata>,
    ) -> Option<(Platform, Digest)> {
        let differs = |(platform, digest): &(&Platform, Digest)| {
            !release.lists(platform, *digest)
                || offered.get(platform).is_some_and(|new| new.differs_from(&self.packages[platform].metadata))
        };
        self.digests().find(differs).map(|(platform, digest)| (platform.clone(), digest))
    }

    /// Published content never changes.
    pub(crate) fn check_unchanged(
        &self,
        release: &Release,
        offered: &BTreeMap<Platform, Metadata>,
    ) -> Result<(), Error> {
        let Some((platform, digest)) = self.first_changed(release, offered) else { return Ok(()) };
        Err(Conflict::Published { reference: self.reference(), platform, digest }.into())
    }

    /// Checks that the packages `added` of `release` can join this artifact, as far as their digests are known.
    pub(crate) async fn check_addition(
        &self,
        release: &Release,
        rules: &Rules,
        added: &BTreeMap<Platform, Metadata>,
    ) -> Result<(), Error> {
        self.check_unchanged(release, added)?;
        if release.evidence().is_some_and(|evidence| !evidence.keys.is_empty()) {
            return Ok(());
        }
        let own = self.release(&rules.lenient()).await?;
        if release.evidence().is_some() && !self.has_key() {
            return Ok(());
        }
        // This artifact's checksum list will be kept, so it has to cover the new packages.
        let is_unlisted =
            |(platform, package): &(&Platform, &Metadata)| package.digest.is_some_and(|it| !own.lists(platform, it));
        let Some((platform, _)) = added.iter().find(is_unlisted) else { return Ok(()) };
        Err(Conflict::OtherBuild { reference: self.reference(), platform: platform.clone() }.into())
    }

    /// Checks the hashes that are recorded for a package against those that its zip really has.
    pub(crate) fn check_recorded_hashes(&self, platform: &Platform, computed: &Hashes) -> Result<(), Error> {
        let recorded = self.packages.get(platform).and_then(|package| package.metadata.hashes.as_ref());
        if recorded.is_none_or(|recorded| recorded == computed) {
            return Ok(());
        }
        let (platform, computed) = (platform.clone(), computed.h1.clone());
        Err(Conflict::RecordedHash { reference: self.reference(), platform, computed }.into())
    }

    /// The folder of a module's zip that its address refers to. It is empty for the top level.
    pub(crate) fn subdir(&self) -> String {
        self.packages.values().find_map(|package| package.metadata.subdir.clone()).unwrap_or_default()
    }

    /// The ID of the commit that a module's package was made from.
    pub(crate) fn revision(&self) -> Option<&str> {
        self.packages.get(&Platform::ANY)?.metadata.revision.as_deref()
    }

    pub(crate) fn has_key(&self) -> bool {
        self.evidence.as_ref().is_some_and(|evidence| !evidence.keys.is_empty())
    }

    /// The platforms whose packages are complete.
    pub(crate) fn complete(&self) -> BTreeSet<Platform> {
        self.packages.iter().filter(|(_, package)| package.complete).map(|(platform, _)| platform.clone()).collect()
    }

    pub(crate) fn incomplete(&self) -> BTreeSet<Platform> {
        self.packages.iter().filter(|(_, package)| !package.complete).map(|(platform, _)| platform.clone()).collect()
    }

    pub(crate) fn metadata(&self) -> BTreeMap<Platform, Metadata> {
        metadata_of(&self.packages)
    }

    pub(crate) fn complete_metadata(&self) -> BTreeMap<Platform, Metadata> {
        let mut metadata = self.metadata();
        metadata.retain(|platform, _| self.packages[platform].complete);
        metadata
    }

    pub(crate) fn without_incomplete(mut self) -> Self {
        self.packages.retain(|_, package| package.complete);
        self
    }

    pub(crate) fn digests(&self) -> impl Iterator<Item = (&Platform, Digest)> {
        self.packages.iter().filter_map(|(platform, package)| Some((platform, package.metadata.digest?)))
    }
}

pub(crate) fn metadata_of(packages: &BTreeMap<Platform, Package>) -> BTreeMap<Platform, Metadata> {
    packages.iter().map(|(platform, package)| (platform.clone(), package.metadata.clone())).collect()
}

/// The one zip of a package's manifest. The error completes a sentence about the manifest.
pub(crate) fn only_zip(manifest: &Manifest, artifact_type: &str) -> Result<Descriptor, String> {
    let document = manifest.document();
    if manifest.media_type() != oci::MANIFEST || document.artifact_type.as_deref() != Some(artifact_type) {
        return Err(format!("is not an image manifest of type `{artifact_type}`"));
    }
    let media_type = if artifact_type == TOFU_PLATFORM_TYPE { TARBALL } else { ZIP };
    match document.layers().iter().filter(|layer| layer.media_type == media_type).collect::<Vec<_>>()[..] {
        [zip] if zip.size > MAX_ZIP_SIZE => Err("has a zip over the limit of 4 GiB".to_owned()),
        [zip] => Ok(zip.clone()),
        _ => Err(format!("does not have exactly one `{media_type}` layer")),
    }
}
