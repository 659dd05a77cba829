//! A registry module: one manifest with one zip, for all platforms. Modules have no checksums or signatures.

use std::collections::BTreeMap;

use async_trait::async_trait;
use model::{Address, ModuleAddress, Platform, Platforms, Version};
use oci::{Descriptor, Manifest};

use super::kind::Kind;
use crate::artifact::{Artifact, Metadata, Package, only_zip};
use crate::config::Config;
use crate::error::{Conflict, Error, Missing};
use crate::identity;
use crate::sources::{Offer, Upstream, Versions};
use crate::trust::{Release, Rules};

const PACKAGE_TYPE: &str = "application/vnd.opentofu.modulepkg";

const SUBDIR: &str = "dev.tofumirror.subdir";
const COMMIT: &str = "dev.tofumirror.commit";

pub(super) struct Module(pub(super) ModuleAddress);

#[async_trait]
impl Kind for Module {
    fn address(&self) -> Address {
        self.0.clone().into()
    }

    fn label(&self, version: &Version, _platform: &Platform) -> String {
        format!("{} {version}", self.0)
    }

    /// An origin is not asked about a version that is already published. Any other source is, since `All` always asks,
    /// and so `release module` notices that the files have changed.
    fn platforms(&self, _config: &Config, from_origin: bool) -> Platforms {
        if from_origin { Platforms::Only([Platform::ANY].into()) } else { Platforms::All }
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
        let zip = only_zip(&manifest, PACKAGE_TYPE).map_err(|fault| Conflict::NotInstallable {
            reference: format!("{repository}:{}", version.tag()),
            reason: format!("it {fault}"),
        })?;
        let annotation = |key| manifest.document().annotations.get(key).cloned();
        let (subdir, revision) = (annotation(SUBDIR), annotation(COMMIT));
        let metadata = Metadata { digest: Some(zip.digest), subdir, revision, ..Metadata::default() };
        let package = Package { entry: manifest.descriptor(), zip: None, metadata, complete: false };
        let packages = [(Platform::ANY, package)].into();
        Ok(Artifact { repository: repository.to_owned(), version: version.clone(), manifest, evidence: None, packages })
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
        let Some(Package { zip: Some(zip), metadata, .. }) = packages.get(&Platform::ANY) else {
            return Err(Missing::InSourceStore(vec![(Platform::ANY, None)]).into());
        };
        Ok(self.package_manifest(version, &Platform::ANY, zip, metadata)?.0)
    }

    fn oci_source(&self, artifact: &Artifact) -> Option<String> {
        let subdir = artifact.packages.get(&Platform::ANY)?.metadata.subdir.as_ref();
        let subdir = subdir.map(|subdir| format!("//{subdir}")).unwrap_or_default();
        Some(format!("oci://{}{subdir}?tag={}", model::pulled_as(&artifact.repository), artifact.version.tag()))
    }
}
