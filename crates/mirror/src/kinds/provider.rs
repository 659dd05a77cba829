//! A provider, in the form that tofu installs from an OCI mirror.

use std::collections::BTreeMap;

use async_trait::async_trait;
use model::{Address, Platform, Platforms, Program, ProviderAddress, Version};
use oci::{Descriptor, Manifest};
use package::{Release, Rules};

use super::kind::Kind;
use super::per_platform::{Types, default_platforms};
use crate::artifact::{Artifact, Metadata, Package};
use crate::config::Config;
use crate::error::Error;
use crate::identity::PLATFORM_TYPE;
use crate::sources::{Offer, Upstream, Versions};

const TYPES: Types = Types { index: "application/vnd.opentofu.provider", package: PLATFORM_TYPE };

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
        config.settings.policy(&self.0).platforms.unwrap_or_else(|| default_platforms(from_origin))
    }

    fn rules(&self, config: &Config) -> Rules {
        let policy = config.settings.policy(&self.0);
        Rules {
            has_signatures: true,
            pinned_keys: policy.signing_keys,
            require_signature: policy.require_signatures,
            // tofu makes the same exception for its own registry, where many providers have no key.
            key_is_optional: *self.0.hostname() == Program::Tofu.registry() && !config.enforce_gpg_validation,
            reject_expired: config.enforce_gpg_expiration,
            lists_tarballs: false,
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
        // The name is derived from the address, not taken from the source, so that every source gives the same bytes.
        TYPES.package_manifest(model::package_name(&self.0, version, platform), platform, zip, metadata)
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
