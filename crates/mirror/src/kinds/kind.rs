//! What the stages need to know about one provider, module or other mirrored thing.

use std::collections::BTreeMap;

use async_trait::async_trait;
use model::{Address, Platform, Platforms, Version};
use oci::{Descriptor, Manifest};
use package::{Release, Rules};

use crate::artifact::{Artifact, Metadata, Package};
use crate::config::Config;
use crate::error::Error;
use crate::identity::check_identity;
use crate::sources::{Offer, Upstream, Versions};

/// An address, with the behaviour of its kind. Caching, conflicts, planning and tagging are the same for all kinds.
#[async_trait]
pub(crate) trait Kind: Send + Sync {
    fn address(&self) -> Address;

    /// Names one package in progress output.
    fn label(&self, version: &Version, platform: &Platform) -> String;

    /// The platforms to mirror. Where none are configured, that depends on whether the source is the origin.
    fn platforms(&self, config: &Config, from_origin: bool) -> Platforms;

    fn rules(&self, config: &Config) -> Rules;

    async fn versions(&self, upstream: &dyn Upstream) -> Result<Versions, Error>;

    async fn offer(&self, upstream: &dyn Upstream, version: &Version, platforms: &Platforms) -> Result<Offer, Error>;

    /// The `artifactType` of a package's manifest.
    fn package_type(&self) -> &'static str;

    /// Reads a tagged manifest. No package is complete yet, since nothing else has been looked at.
    fn parse(&self, repository: &str, version: &Version, manifest: Manifest) -> Result<Artifact, Error>;

    /// The manifest of one package, and the descriptor by which the tagged manifest refers to it.
    ///
    /// Here and in [`Kind::assemble`], the bytes must not depend on the source, the clock or this program's version.
    fn package_manifest(
        &self,
        version: &Version,
        platform: &Platform,
        zip: &Descriptor,
        metadata: &Metadata,
    ) -> Result<(Manifest, Descriptor), Error>;

    /// The manifest to tag. It keeps whatever another program has added to the `published` one.
    fn assemble(
        &self,
        version: &Version,
        release: &Release,
        packages: &BTreeMap<Platform, Package>,
        published: Option<&Artifact>,
    ) -> Result<Manifest, Error>;

    /// The first format of bundle that can have it.
    fn bundle_format(&self) -> u32 {
        1
    }

    /// Whether tofu itself pulls it from an OCI registry.
    fn is_pulled_by_tofu(&self) -> bool {
        true
    }

    /// The commit that a package consists of, and whose ID therefore covers it.
    fn commit<'a>(&self, _package: &'a Metadata) -> Option<&'a str> {
        None
    }

    /// What orders the versions of one address by their age, before the versions' own order does.
    fn age(&self, _version: &Version, _manifest: &Manifest) -> Option<u64> {
        Some(0)
    }

    /// Whether lock files have `h1:` hashes of its packages.
    fn has_h1_hashes(&self) -> bool {
        false
    }

    /// The `source` argument that installs the artifact from a registry, if the address itself does not.
    fn oci_source(&self, _artifact: &Artifact) -> Option<String> {
        None
    }

    /// Reads a version from a store, as tofu would, and finds out which of its packages are complete.
    async fn read(&self, repository: &dyn oci::ReadOnlyTarget, version: &Version) -> Result<Option<Artifact>, Error> {
        let Some(manifest) = repository.tagged(&version.tag()).await? else { return Ok(None) };
        self.read_tagged(repository, version, manifest).await.map(Some)
    }

    /// Like [`Kind::read`], for a tagged manifest that is at hand.
    async fn read_tagged(
        &self,
        repository: &dyn oci::ReadOnlyTarget,
        version: &Version,
        manifest: Manifest,
    ) -> Result<Artifact, Error> {
        check_identity(&manifest, &format!("{}:{}", repository.name(), version.tag()), &self.address(), Some(version))?;
        self.parse(repository.name(), version, manifest)?.read_packages(repository, self.package_type()).await
    }
}
