//! tofu itself: the tarballs of one release, whose signature is always checked with a pinned key.

use std::collections::BTreeMap;

use async_trait::async_trait;
use model::{Address, Platform, Platforms, Version};
use oci::{Descriptor, Manifest};
use package::{Release, Rules};

use super::kind::Kind;
use super::per_platform::{Types, default_platforms};
use crate::artifact::{Artifact, Metadata, Package};
use crate::config::Config;
use crate::error::Error;
use crate::identity::TOFU_PLATFORM_TYPE;
use crate::sources::{Offer, Upstream, Versions};

const TYPES: Types = Types { index: "application/vnd.tofumirror.tofu", package: TOFU_PLATFORM_TYPE };

pub(super) struct Tofu;

#[async_trait]
impl Kind for Tofu {
    fn address(&self) -> Address {
        Address::Tofu
    }

    fn label(&self, version: &Version, platform: &Platform) -> String {
        format!("tofu {version} {platform}")
    }

    fn platforms(&self, config: &Config, from_origin: bool) -> Platforms {
        config.settings.tofu_policy().platforms.unwrap_or_else(|| default_platforms(from_origin))
    }

    fn rules(&self, config: &Config) -> Rules {
        Rules {
            has_signatures: true,
            pinned_keys: config.settings.tofu_policy().signing_keys,
            require_signature: true,
            key_is_optional: true,
            reject_expired: config.enforce_gpg_expiration,
            lists_tarballs: true,
        }
    }

    async fn versions(&self, upstream: &dyn Upstream) -> Result<Versions, Error> {
        upstream.tofu_versions().await
    }

    async fn offer(&self, upstream: &dyn Upstream, version: &Version, platforms: &Platforms) -> Result<Offer, Error> {
        upstream.tofu(version, platforms).await
    }

    fn bundle_format(&self) -> u32 {
        2
    }

    fn is_pulled_by_tofu(&self) -> bool {
        false
    }

    fn package_type(&self) -> &'static str {
        TYPES.package
    }

    fn parse(&self, repository: &str, version: &Version, manifest: Manifest) -> Result<Artifact, Error> {
        TYPES.parse(repository, version, manifest)
    }

    fn package_manifest(
        &self,
        version: &Version,
        platform: &Platform,
        zip: &Descriptor,
        metadata: &Metadata,
    ) -> Result<(Manifest, Descriptor), Error> {
        TYPES.package_manifest(model::tofu_package_name(version, platform), platform, zip, metadata)
    }

    fn assemble(
        &self,
        version: &Version,
        release: &Release,
        packages: &BTreeMap<Platform, Package>,
        published: Option<&Artifact>,
    ) -> Result<Manifest, Error> {
        TYPES.assemble(&self.address(), version, release, packages, published)
    }
}
