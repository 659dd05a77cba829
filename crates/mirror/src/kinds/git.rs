//! A git module: one manifest with the zip of one commit's objects. Each submodule is an artifact of its own.

use std::collections::BTreeMap;

use async_trait::async_trait;
use model::{Address, GitAddress, GitVersion, Platform, Platforms, Version};
use oci::{Descriptor, Manifest};
use package::{Release, Rules};

use super::kind::Kind;
use super::single;
use crate::artifact::{Artifact, Metadata, Package};
use crate::config::Config;
use crate::error::{Error, Missing};
use crate::identity::{self, COMMIT, COMMIT_TIME};
use crate::sources::{Offer, Upstream, Versions};

const PACKAGE_TYPE: &str = "application/vnd.tofumirror.git-commit";

pub(super) struct GitModule(pub(super) GitAddress);

#[async_trait]
impl Kind for GitModule {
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

    /// A source names one ref, so only a mirror is ever asked which it has.
    async fn versions(&self, _upstream: &dyn Upstream) -> Result<Versions, Error> {
        Err(Missing::ModulesInProviderMirror.into())
    }

    async fn offer(&self, upstream: &dyn Upstream, version: &Version, _platforms: &Platforms) -> Result<Offer, Error> {
        upstream.git_module(git(version))
    }

    fn bundle_format(&self) -> u32 {
        2
    }

    fn is_pulled_by_tofu(&self) -> bool {
        false
    }

    fn commit<'a>(&self, package: &'a Metadata) -> Option<&'a str> {
        package.revision.as_deref()
    }

    /// Refs have no order, so the time of the commit counts.
    fn age(&self, version: &Version, manifest: &Manifest) -> Option<u64> {
        git(version).head().map(|head| head.sequence).or_else(|| commit_time(manifest))
    }

    fn package_type(&self) -> &'static str {
        PACKAGE_TYPE
    }

    fn parse(&self, repository: &str, version: &Version, manifest: Manifest) -> Result<Artifact, Error> {
        let annotations = &manifest.document().annotations;
        let revision = annotations.get(COMMIT).filter(|commit| git(version).may_be_at(commit)).cloned();
        let committed_at = commit_time(&manifest);
        let metadata = Some(Metadata { revision, committed_at, ..Metadata::default() });
        let metadata =
            metadata.filter(|it| it.revision.is_some()).ok_or("does not name the commit that its tag stands for");
        single::parse(repository, version, manifest, PACKAGE_TYPE, metadata)
    }

    fn package_manifest(
        &self,
        version: &Version,
        _platform: &Platform,
        zip: &Descriptor,
        metadata: &Metadata,
    ) -> Result<(Manifest, Descriptor), Error> {
        let mut annotations = identity::annotations(&self.address(), version);
        annotations.extend(metadata.revision.clone().map(|commit| (COMMIT.to_owned(), commit)));
        annotations.extend(metadata.committed_at.map(|time| (COMMIT_TIME.to_owned(), time.to_string())));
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
}

fn git(version: &Version) -> &GitVersion {
    version.git().expect("a git address has only git versions")
}

fn commit_time(manifest: &Manifest) -> Option<u64> {
    manifest.document().annotations.get(COMMIT_TIME)?.parse().ok()
}
