//! Verified packages, and the only code that writes a version's tag. `clippy.toml` forbids that anywhere else.
//!
//! A tag moves only to add platforms, and what other processes add at the same time is merged.

use std::collections::{BTreeMap, BTreeSet};

use model::Platform;
use oci::{Content, Descriptor, Digest, Manifest, Target};
use package::{Release, Verified};

use super::found::{Stored, StoredIn};
use super::task::Task;
use crate::artifact::{Artifact, Package, metadata_of};
use crate::error::{Error, Unusable};
use crate::event::{Direction, Events};
use crate::report::Status;

/// Each failed attempt means that another process has finished, so this many can write one tag at the same time.
const MAX_ATTEMPTS: usize = 8;

pub(crate) struct Staged<'a> {
    task: &'a Task,
    verified: Verified<'a, Package>,
    from: Stored,
}

impl<'a> Staged<'a> {
    /// Takes the packages of `from` for `platforms`, if `trust` accepts them.
    pub(crate) fn new(
        task: &'a Task,
        release: &'a Release,
        from: Stored,
        platforms: &BTreeSet<Platform>,
    ) -> Result<Self, Error> {
        let mut packages = from.artifact.packages.clone();
        packages.retain(|platform, _| platforms.contains(platform));
        Ok(Self { task, verified: Verified::new(release, &task.rules, packages)?, from })
    }

    pub(crate) fn packages(&self) -> &BTreeMap<Platform, Package> {
        self.verified.packages()
    }

    /// Checks that these packages can be added to `published`.
    pub(crate) async fn check_against(&self, published: &Artifact) -> Result<(), Error> {
        published.check_addition(self.verified.release(), &self.task.rules, &metadata_of(self.packages())).await
    }

    /// Copies the blobs and manifests of the packages for `platforms`, by digest.
    pub(crate) async fn copy(
        &self,
        platforms: &BTreeSet<Platform>,
        target: &dyn Target,
        events: &Events,
        direction: Direction,
    ) -> Result<(), Error> {
        let observer = |blob: &Descriptor, content: Content| match self
            .packages()
            .iter()
            .find(|(_, package)| package.metadata.digest == Some(blob.digest))
        {
            Some((platform, _)) => events.meter(direction, self.task.label(platform), Some(blob.size)).observe(content),
            None => content,
        };
        let packages = self.packages().iter().filter(|(platform, _)| platforms.contains(platform));
        let source = &*self.from.repository;
        let manifests = packages.map(|(_, Package { entry, manifest, .. })| {
            manifest
                .as_ref()
                .ok_or_else(|| oci::Error::Missing { place: format!("`{}`", source.name()), digest: entry.digest })
        });
        Ok(oci::copy_manifests(source, target, &manifests.collect::<Result<Vec<_>, _>>()?, &observer).await?)
    }

    /// What `repository` has once these packages are added to `published`.
    pub(crate) fn merge(&self, repository: &str, published: Option<&Artifact>) -> Result<Artifact, Error> {
        let mut packages = published.map(|artifact| artifact.packages.clone()).unwrap_or_default();
        for (platform, new) in self.packages() {
            // An entry is replaced only if its manifest is missing and ours differs, as in a mirror made with oras.
            let kept = packages.get(platform).filter(|old| old.zip.is_some() || old.entry.digest == new.entry.digest);
            let entry = kept.unwrap_or(new).entry.clone();
            packages.insert(platform.clone(), Package { entry, complete: true, ..new.clone() });
        }
        let has_same_packages = |artifact: &&Artifact| entries(&artifact.packages).eq(entries(&packages));
        // The source's manifest is kept byte for byte, unless it refers to more than is copied or would drop a signature.
        let original = Some(&self.from.artifact).filter(|original| {
            self.from.location != StoredIn::Staging
                && original.manifest.document().children().len() <= packages.len()
                && published.is_none_or(|published| original.has_key() || !published.has_key())
        });
        let (version, release) = (self.task.version.clone(), self.verified.release());
        let manifest = match published.into_iter().chain(original).find(has_same_packages) {
            Some(artifact) => artifact.manifest.clone(),
            None => self.task.kind.assemble(&version, release, &packages, published)?,
        };
        let evidence = release.evidence().cloned();
        Ok(Artifact { repository: repository.to_owned(), version, manifest, evidence, packages })
    }

    /// Adds the packages, which must have been copied to `target`, to the version's tag there.
    pub(crate) async fn tag(
        &self,
        target: &dyn Target,
        mut published: Option<Artifact>,
    ) -> Result<(Artifact, Status), Error> {
        for _ in 0..MAX_ATTEMPTS {
            let merged = self.merge(target.name(), published.as_ref())?;
            let before = published.as_ref().map(|artifact| artifact.manifest.digest());
            if before == Some(merged.manifest.digest()) {
                return Ok((merged, Status::Unchanged));
            }
            if self.write_tag(target, &merged.manifest, before).await? {
                return Ok((merged, if before.is_some() { Status::Updated } else { Status::Added }));
            }
            published = self.task.kind.read(target, &self.task.version).await?;
            match &published {
                Some(published) => self.check_against(published).await?,
                // The tag was deleted, so these packages are no longer all that it needs.
                None if before.is_some() => break,
                None => {}
            }
        }
        Err(Unusable::ContendedTag { reference: self.task.reference(target.name()) }.into())
    }

    /// Tags the packages in the layout that they were staged in. It is only a cache, so what conflicts is replaced.
    pub(super) async fn tag_in_cache(&self, cache: &dyn Target) -> Result<(), Error> {
        let Task { kind, version, .. } = self.task;
        let before = cache.tagged(&version.tag()).await?.map(|manifest| manifest.digest());
        let mut packages = BTreeMap::new();
        if let Ok(Some(cached)) = kind.read(cache, version).await {
            let cached = cached.without_incomplete();
            if self.check_against(&cached).await.is_ok() {
                packages = cached.packages;
            }
        }
        packages.extend(self.packages().clone());
        // If another process has changed the tag in the meantime, its content is just as good.
        self.write_tag(cache, &kind.assemble(version, self.verified.release(), &packages, None)?, before).await?;
        Ok(())
    }

    #[expect(clippy::disallowed_methods, reason = "the packages are verified")]
    async fn write_tag(&self, target: &dyn Target, manifest: &Manifest, before: Option<Digest>) -> Result<bool, Error> {
        Ok(target.tag(&self.task.version.tag(), manifest, before).await?)
    }
}

fn entries(packages: &BTreeMap<Platform, Package>) -> impl Iterator<Item = (&Platform, Digest)> {
    packages.iter().map(|(platform, package)| (platform, package.entry.digest))
}
