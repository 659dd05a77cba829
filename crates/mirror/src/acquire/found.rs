//! What a store or an upstream has of one version. Its signature has not been checked.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use futures::future::{join, ready};
use git::StoredCommit;
use model::{Platform, Platforms};
use package::{Release, Rules};

use super::task::Task;
use crate::artifact::{Artifact, Metadata, Package};
use crate::error::{Error, Missing};
use crate::report::Placement;
use crate::sources::{Offer, Store};
use crate::text::listed;

#[derive(Clone)]
pub(crate) enum Found {
    Stored(Box<Stored>),
    /// The packages have not been downloaded.
    Offered(Offer),
}

/// An artifact, and the repository that it can be copied from.
#[derive(Clone)]
pub(crate) struct Stored {
    pub(crate) artifact: Artifact,
    pub(crate) repository: Arc<dyn oci::ReadOnlyTarget>,
    pub(crate) location: StoredIn,
    pub(crate) in_registry: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum StoredIn {
    Source,
    Destination,
    Cache,
    /// It was assembled in this run, and has no tag.
    Staging,
}

impl Stored {
    pub(super) async fn read(task: &Task, store: &Store, location: StoredIn) -> Result<Option<Self>, Error> {
        let repository = store.repository(&task.address()).await?;
        let artifact = task.kind.read(&*repository, &task.version).await?;
        Ok(artifact.map(|artifact| Self { artifact, repository, location, in_registry: store.is_registry() }))
    }

    /// `None` unless it is a git module.
    pub(crate) fn commit(&self) -> Option<StoredCommit> {
        let address = self.artifact.version.git()?.address().clone();
        let Package { zip, metadata, .. } = self.artifact.packages.get(&Platform::ANY)?.clone();
        Some(StoredCommit { address, id: metadata.revision?, repository: self.repository.clone(), zip: zip? })
    }

    /// Lists only the packages that are complete.
    pub(crate) fn placement(&self, task: &Task) -> Placement {
        let artifact = &self.artifact;
        let source = task.kind.oci_source(artifact).filter(|_| self.in_registry);
        let digest = Some(artifact.manifest.digest());
        Placement { source, ..task.placement(&artifact.repository, digest, artifact.complete_metadata()) }
    }
}

impl From<Stored> for Found {
    fn from(stored: Stored) -> Self {
        Self::Stored(Box::new(stored))
    }
}

impl Found {
    /// What a store that is the source has.
    pub(crate) async fn in_store(task: &Task, store: &Store) -> Result<Self, Error> {
        Self::in_store_while(task, store, |_, _| ready(())).await
    }

    /// Like [`Found::in_store`], and runs `meanwhile` with the tag's digest while the packages are read.
    pub(super) async fn in_store_while<F: Future>(
        task: &Task,
        store: &Store,
        meanwhile: impl FnOnce(Arc<dyn oci::ReadOnlyTarget>, oci::Digest) -> F,
    ) -> Result<Self, Error> {
        let (repository, tag) = (store.repository(&task.address()).await?, task.version.tag());
        let Some(manifest) = repository.tagged(&tag).await? else {
            return Err(Missing::Tag { repository: repository.name().to_owned(), tag }.into());
        };
        let other = meanwhile(repository.clone(), manifest.digest());
        let artifact = join(task.kind.read_tagged(&*repository, &task.version, manifest), other).await.0?;
        Ok(Stored { artifact, repository, location: StoredIn::Source, in_registry: store.is_registry() }.into())
    }

    /// Like [`Found::in_store`], where the tagged manifest is at hand.
    pub(crate) async fn of_tagged(
        task: &Task,
        repository: Arc<dyn oci::ReadOnlyTarget>,
        manifest: oci::Manifest,
    ) -> Result<Self, Error> {
        let artifact = task.kind.read_tagged(&*repository, &task.version, manifest).await?;
        Ok(Stored { artifact, repository, location: StoredIn::Source, in_registry: false }.into())
    }

    pub(crate) fn stored(&self) -> Option<&Stored> {
        match self {
            Self::Stored(stored) => Some(stored),
            Self::Offered(_) => None,
        }
    }

    pub(crate) fn offer(&self) -> Option<&Offer> {
        match self {
            Self::Stored(_) => None,
            Self::Offered(offer) => Some(offer),
        }
    }

    pub(crate) fn metadata(&self) -> BTreeMap<Platform, Metadata> {
        match self {
            Self::Stored(stored) => stored.artifact.metadata(),
            Self::Offered(offer) => {
                offer.packages.iter().map(|(platform, offered)| (platform.clone(), offered.metadata.clone())).collect()
            }
        }
    }

    /// An upstream has no repositories, so its versions get the name that they would have in a layout.
    pub(crate) fn placement(&self, task: &Task) -> Placement {
        match self {
            Self::Stored(stored) => stored.placement(task),
            Self::Offered(_) => task.placement(&task.address().repository(), None, self.metadata()),
        }
    }

    /// Checks the signature, and that the checksum list agrees with what is known of each package.
    pub(crate) async fn release(&self, task: &Task, rules: &Rules) -> Result<Release, Error> {
        let offer = match self {
            Self::Stored(stored) => return stored.artifact.release(rules).await,
            Self::Offered(offer) => offer,
        };
        // Without a package there is no signature to require, and nothing that could be tagged.
        let rules = if offer.packages.is_empty() { &rules.lenient() } else { rules };
        let release = Release::check(&task.version, offer.evidence.clone(), offer.keys_from, rules).await?;
        for (platform, offered) in &offer.packages {
            release.check_offer(platform, &offered.name, offered.metadata.digest)?;
        }
        Ok(release)
    }

    /// Fails if a manifest or a blob of the package for a `wanted` platform is missing.
    pub(crate) fn check_complete(&self, wanted: &Platforms) -> Result<(), Error> {
        let Some(Stored { artifact, .. }) = self.stored() else { return Ok(()) };
        let mut platforms = artifact.incomplete();
        platforms.retain(|platform| wanted.contains(platform));
        if platforms.is_empty() {
            Ok(())
        } else {
            Err(Missing::Packages { reference: artifact.reference(), platforms }.into())
        }
    }

    pub(crate) fn check_not_empty(&self, task: &Task) -> Result<(), Error> {
        if self.metadata().is_empty() {
            Err(Missing::AnyPackage(self.placement(task).reference).into())
        } else {
            Ok(())
        }
    }

    /// Fails if a configured platform is missing. Returns a warning instead if the publisher did not build it.
    pub(crate) fn check_platforms(&self, task: &Task, release: &Release) -> Result<Vec<String>, Error> {
        let Platforms::Only(configured) = &task.platforms else {
            return self.check_not_empty(task).map(|()| Vec::new());
        };
        let wanted = configured - &self.metadata().into_keys().collect::<BTreeSet<_>>();
        let never_built = release.has_list() && wanted.is_disjoint(&release.built());
        if wanted.is_empty() {
            Ok(Vec::new())
        } else if never_built && wanted != *configured && !task.require_platforms {
            Ok(vec![format!("the publisher built no package for {}", listed(wanted))])
        } else {
            Err(Missing::PlatformsInMirror { reference: self.placement(task).reference, wanted }.into())
        }
    }
}
