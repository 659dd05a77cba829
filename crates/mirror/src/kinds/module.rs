//! A registry module: one manifest with one zip, for all platforms. Modules have no checksums or signatures.

use std::collections::BTreeMap;

use async_trait::async_trait;
use model::{Address, ModuleAddress, Platform, Platforms, Version};
use oci::{Descriptor, Manifest};
use package::{Release, Rules};

use super::kind::Kind;
use super::single;
use crate::artifact::{Artifact, Metadata, Package};
use crate::config::Config;
use crate::error::Error;
use crate::identity::{self, COMMIT};
use crate::sources::{Offer, Upstream, Versions};

const PACKAGE_TYPE: &str = "application/vnd.opentofu.modulepkg";

const SUBDIR: &str = "dev.tofumirror.subdir";

pub(super) struct Module(pub(super) ModuleAddress);

#[async_trait]
impl Kind for Module {
    fn address(&self) -> Address {
        self.0.clone().into()
    }

    fn label(&self, version: &Version, _platform: &Platform) -> String {
        format!("{} {version}", self.0)
    }

    fn platforms(&self, _config: &Config, from_origin: bool) -> Platforms {
        single::platforms(from_origin)
    }

    fn rules(&self, _config: &Config) -> Rules {
        Rules::default()
    }

    async fn versions(&self, upstream: &dyn Upstream) -> Result<Versions, Error> {
        upstream.module_versions(&self.0).await
    }

    async fn offer(&self, upstream: &dyn Upstream, version: &Version, _platforms: &Platforms) -> Result<Offer, Error> {
        upstream.module(&self.0, version).await
    }

    fn package_type(&self) -> &'static str {
        PACKAGE_TYPE
    }

    fn parse(&self, repository: &str, version: &Version, manifest: Manifest) -> Result<Artifact, Error> {
        let annotation = |key| manifest.document().annotations.get(key).cloned();
        let metadata = Metadata { subdir: annotation(SUBDIR), revision: annotation(COMMIT), ..Metadata::default() };
        single::parse(repository, version, manifest, PACKAGE_TYPE, Ok(metadata))
    }

    fn package_manifest(
        &self,
        version: &Version,
        _platform: &Platform,
        zip: &Descriptor,
        metadata: &Metadata,
    ) -> Result<(Manifest, Descriptor), Error> {
        let mut annotations = identity::annotations(&self.address(), version);
        annotations.extend(metadata.subdir.clone().map(|subdir| (SUBDIR.to_owned(), subdir)));
        annotations.extend(metadata.revision.clone().map(|commit| (COMMIT.to_owned(), commit)));
        let manifest = Manifest::artifact(PACKAGE_TYPE, zip.clone(), annotations)?;
        let entry = manifest.descriptor();
        Ok((manifest, entry))
    }

    fn assemble(
        &self,
        version: &Version,
        _release: &Release,
        packages: &BTreeMap<Platform, Package>,
        _published: Option<&Artifact>,
    ) -> Result<Manifest, Error> {
        let (zip, metadata) = single::package(packages)?;
        Ok(self.package_manifest(version, &Platform::ANY, zip, metadata)?.0)
    }

    fn oci_source(&self, artifact: &Artifact) -> Option<String> {
        let subdir = artifact.packages.get(&Platform::ANY)?.metadata.subdir.as_ref();
        let subdir = subdir.map(|subdir| format!("//{subdir}")).unwrap_or_default();
        Some(format!("oci://{}{subdir}?tag={}", model::pulled_as(&artifact.repository), artifact.version.tag()))
    }
}
