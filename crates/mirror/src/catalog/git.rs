//! The mirrored commits of one git repository, as a shallow repository that git can fetch from.

use std::sync::Arc;

use futures::stream::{self, StreamExt, TryStreamExt};
use git::StoredCommit;
use model::{Address, GitAddress, GitRef, GitSource, GitVersion, Platforms, Version};
use oci::{ReadOnlyTarget, Recent};

use super::screen::Screen;
use crate::acquire::Candidate;
use crate::error::Error;
use crate::identity;

const CONCURRENT_READS: usize = 16;

/// A tag's commit, or why the settings or `tofumirror.lock` refuse it.
///
/// `None` if its package is missing, as in an incremental bundle. That must not break the other refs.
pub(super) type Read = Option<Result<Commit, Error>>;

#[derive(Clone)]
pub(super) struct Commit {
    pub(super) version: GitVersion,
    pub(super) stored: StoredCommit,
}

pub(super) struct GitRepository<'a> {
    address: &'a GitAddress,
    repository: Arc<dyn ReadOnlyTarget>,
    tags: Vec<String>,
    /// The commits of tags that were just read.
    known: &'a Recent<String, Read>,
    screen: &'a Screen,
}

impl<'a> GitRepository<'a> {
    pub(super) async fn open(
        repository: Arc<dyn ReadOnlyTarget>,
        address: &'a GitAddress,
        known: &'a Recent<String, Read>,
        screen: &'a Screen,
    ) -> Result<Self, Error> {
        let prefix = GitVersion::tag_prefix(address);
        let mut tags: Vec<_> = repository.tags().await?.into_iter().filter(|tag| tag.starts_with(&prefix)).collect();
        if let Some(lock) = screen.lock().filter(|_| !tags.is_empty()) {
            let address = &address.clone().into();
            let refs = lock.versions(address).filter_map(Version::git).map(GitVersion::git_ref);
            let stored = refs.flat_map(|git_ref| git_ref.versions_in(&tags)).map(Version::from);
            tags = stored.filter(|version| lock.has_module(address, version)).map(|version| version.tag()).collect();
            if lock.versions(address).next().is_none() {
                return Err(lock.not_locked());
            }
        }
        Ok(Self { address, repository, tags, known, screen })
    }

    /// The commit of each ref. It fails if the settings refuse all of them.
    pub(super) async fn all(&self) -> Result<Vec<Commit>, Error> {
        match self.current(self.tags.clone()).await? {
            (commits, Some(refusal)) if commits.is_empty() => Err(refusal),
            (commits, _) => Ok(commits),
        }
    }

    /// The commits of those of these refs that are mirrored and admitted.
    pub(super) async fn named(&self, names: impl IntoIterator<Item = &str>) -> Result<Vec<Commit>, Error> {
        let refs = names.into_iter().filter_map(|name| GitRef::new(self.address, name));
        let versions = refs.flat_map(|git_ref| git_ref.versions_in(&self.tags));
        let tags = versions.map(|version| Version::from(version).tag()).collect();
        Ok(self.current(tags).await?.0)
    }

    /// The commit of some ref, which usually takes one manifest.
    pub(super) async fn any(&self) -> Result<Option<Commit>, Error> {
        Ok(self.current(self.tags.iter().take(1).cloned().collect()).await?.0.pop())
    }

    /// A commit that a branch is or was at.
    pub(super) async fn of_branch(&self, id: &str) -> Result<Option<Commit>, Error> {
        let tags = self.tags.iter().filter(|tag| tag.rsplit('-').next().is_some_and(|end| id.starts_with(end)));
        Ok(self.read(tags.cloned().collect()).await?.0.into_iter().find(|commit| commit.stored.id == id))
    }

    /// Each ref gets its greatest version, as it does when a root module is resolved.
    async fn current(&self, tags: Vec<String>) -> Result<(Vec<Commit>, Option<Error>), Error> {
        // If the newest commit of a branch is denied, an earlier one takes its place.
        let has_bans = self.screen.admission().bans_commits(&self.address.clone().into());
        let (mut commits, refusal) = self.read(if has_bans { tags } else { GitVersion::current_tags(tags) }).await?;
        commits.sort_by(|a, b| b.version.cmp(&a.version));
        commits.dedup_by(|a, b| a.version.git_ref() == b.version.git_ref());
        commits.reverse();
        Ok((commits, refusal))
    }

    /// Also returns why one of the tags is refused.
    async fn read(&self, tags: Vec<String>) -> Result<(Vec<Commit>, Option<Error>), Error> {
        let known = &*self.known.memo();
        let read = |tag: String| async move { known.try_get(tag.clone(), self.read_tag(&tag)).await };
        let reads: Vec<_> = stream::iter(tags).map(read).buffered(CONCURRENT_READS).try_collect().await?;
        let (mut commits, mut refusal) = (Vec::new(), None);
        for read in reads.into_iter().flatten() {
            read.map_or_else(|error| refusal = Some(error), |commit| commits.push(commit));
        }
        Ok((commits, refusal))
    }

    async fn read_tag(&self, tag: &str) -> Result<Read, Error> {
        let (Self { repository, screen, .. }, address) = (self, &Address::from(self.address.clone()));
        let Some(manifest) = repository.tagged(tag).await? else { return Ok(None) };
        let stated = identity::of_tag(address, tag, Some(&manifest)).filter(|(stated, _)| stated == address);
        let Some((_, version)) = stated else { return Ok(None) };
        let commit = |candidate: Arc<Candidate>| {
            Some(Commit { version: version.git()?.clone(), stored: candidate.found.stored()?.commit()? })
        };
        match screen.tagged(repository, &screen.task(address, &version, Platforms::All), manifest).await {
            Ok(candidate) => Ok(commit(candidate).map(Ok)),
            Err(refusal @ Error::Refused(_)) => Ok(Some(Err(refusal))),
            Err(conflict) if conflict.is_lock_conflict() => Ok(Some(Err(conflict))),
            Err(Error::Missing(_) | Error::Conflict(_)) => Ok(None),
            Err(error) => Err(error),
        }
    }
}

impl Commit {
    pub(super) fn is_default_branch(&self) -> bool {
        self.version.git_ref().name() == GitSource::DEFAULT_BRANCH
    }
}
