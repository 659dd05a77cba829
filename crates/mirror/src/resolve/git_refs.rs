//! Chooses the version that a git ref stands for: its locked commit, or else its greatest in a store and its commit now at
//! the origin.

use std::sync::Arc;

use model::{Address, GitRef, GitVersion, Head, Version, is_full_commit_id};
use oci::Memo;

use super::need::Chosen;
use super::versions::Chooser;
use crate::acquire::{Acquirer, StoredIn, is_mirrored};
use crate::error::{Error, Missing};
use crate::sources::{Store, existing_tags};

pub(super) struct RefChooser<'a> {
    acquirer: &'a Acquirer<'a>,
    chooser: &'a Chooser<'a>,
    /// The tags of the repository that all git modules share.
    tags: Memo<StoredIn, Result<Arc<Vec<String>>, Error>>,
}

impl<'a> RefChooser<'a> {
    pub(super) fn new(acquirer: &'a Acquirer<'a>, chooser: &'a Chooser<'a>) -> Self {
        Self { acquirer, chooser, tags: Memo::default() }
    }

    /// A commit or a tag that is mirrored needs no origin.
    pub(super) async fn choose(&self, git_ref: &GitRef) -> Result<Chosen, Error> {
        let (acquirer, admission) = (self.acquirer, &self.acquirer.config.settings.admission);
        let (address, pinned) = (Address::from(git_ref.address().clone()), Version::from(git_ref.pinned()));
        admission.check(&address, &pinned, None)?;
        let locked = acquirer.lock.as_ref().and_then(|lock| lock.commit(git_ref));
        // Only a branch can be upgraded.
        let decided = locked.filter(|(_, is_branch)| !is_branch || !acquirer.relocking.upgrades.cover_ref(git_ref));
        if let Some(store) = acquirer.source.store() {
            return self.in_source(store, git_ref, decided).await;
        }
        match decided {
            Some((commit, true)) if acquirer.source.is_origin() => {
                return Box::pin(self.locked_head(git_ref, commit)).await;
            }
            Some(_) => return Ok(pinned.into()),
            None => {}
        }
        let task = acquirer.task(&address, &pinned);
        if !acquirer.source.is_origin() || is_full_commit_id(git_ref.name()) || is_mirrored(acquirer, &task).await {
            return Ok(pinned.into());
        }
        let target = acquirer.commits().target(&git_ref.pinned()).await?;
        if target.is_branch {
            let head = Box::pin(self.admitted_head(git_ref, &target.commit)).await;
            let (Some((commit, _)), Some(warnings)) = (locked, objections(&head, &target.commit)) else { return head };
            return Ok(Chosen { warnings, ..Box::pin(self.locked_head(git_ref, commit)).await? });
        }
        admission.check(&address, &pinned, Some(&target.commit))?;
        Ok(pinned.into())
    }

    /// `locked` is the ID of the ref's commit, and whether the ref is a branch.
    async fn in_source(&self, store: &Store, git_ref: &GitRef, locked: Option<(&str, bool)>) -> Result<Chosen, Error> {
        let mut known = self.versions_in(store, StoredIn::Source, git_ref).await?;
        let repository = store.repository(&git_ref.address().clone().into()).await?.name().to_owned();
        if let Some((commit, _)) = locked {
            known.retain(|version| version.head().is_none_or(|head| head.is_at(commit)));
            // Only its manifest shows which commit a git tag is at.
            known.sort_by_key(|version| version.head().is_none());
        }
        let missing = match locked {
            Some((commit, true)) => Missing::LockedCommit { repository, commit: commit.to_owned() },
            _ => Missing::GitModule { repository },
        };
        Ok(self.first_admitted(git_ref, known).await?.ok_or(missing)?)
    }

    /// The version for the commit that a branch is locked at. One that is mirrored needs no origin.
    async fn locked_head(&self, branch: &GitRef, commit: &str) -> Result<Chosen, Error> {
        let (commits, unnumbered) = (self.acquirer.commits(), branch.at(Head::new(0, commit)));
        let admission = &self.acquirer.config.settings.admission;
        admission.check(&branch.address().clone().into(), &unnumbered.clone().into(), Some(commit))?;
        let in_stores = self.in_stores(branch).await?;
        let mut known = self.received(branch).into_iter().chain(in_stores.concat());
        let version = match known.find(|version| version.head().is_some_and(|head| head.is_at(commit))) {
            Some(known) => known,
            None if commits.target(&branch.pinned()).await.is_ok_and(|now| now.commit == commit) => {
                self.head(branch, commit, &in_stores).await?
            }
            // The branch has moved on, so this must not become the newest for those who have no lock file.
            None => match commits.download(&unnumbered).await {
                Ok((_, metadata)) => branch.at(Head::new(metadata.committed_at.unwrap_or(0), commit)),
                Err(Error::Missing(missing)) if matches!(*missing, Missing::Git(git::Error::NoSuchRef { .. })) => {
                    return Err(Missing::RewrittenBranch(commit.to_owned()).into());
                }
                Err(error) => return Err(error),
            },
        };
        Ok(Version::from(version).into())
    }

    /// If the settings refuse the `commit` that a branch is at, the branch stays at one that was mirrored before.
    async fn admitted_head(&self, branch: &GitRef, commit: &str) -> Result<Chosen, Error> {
        let in_stores = self.in_stores(branch).await?;
        let mut known = [self.received(branch), in_stores.concat()].concat();
        known.retain(|version| version.head().is_some());
        known.sort_by(|a, b| b.cmp(a));
        known.dedup();
        let is_current = |version: &GitVersion| version.head().is_some_and(|head| head.is_at(commit));
        // A new commit's sequence number takes a download, so it gets that only once it is admitted.
        let current =
            known.extract_if(.., |it| is_current(it)).min().unwrap_or_else(|| branch.at(Head::new(0, commit)));
        known.insert(0, current);
        let chosen = self.first_admitted(branch, known).await?.expect("there is a candidate");
        if chosen.version.git().is_some_and(is_current) {
            Ok(Chosen { version: self.head(branch, commit, &in_stores).await?.into(), ..chosen })
        } else {
            Ok(chosen)
        }
    }

    async fn first_admitted(&self, git_ref: &GitRef, versions: Vec<GitVersion>) -> Result<Option<Chosen>, Error> {
        let candidates: Vec<_> = versions.into_iter().map(Version::from).collect();
        self.chooser.choose_first(&git_ref.address().clone().into(), &candidates).await
    }

    /// The version for a branch that is at `commit`. It sorts after every earlier one, even if the branch was rewound.
    async fn head(&self, branch: &GitRef, commit: &str, in_stores: &[Vec<GitVersion>]) -> Result<GitVersion, Error> {
        let newest_of = |versions: &[GitVersion]| versions.iter().filter_map(GitVersion::head).max().cloned();
        let mut newest = newest_of(&self.received(branch));
        for versions in in_stores {
            newest = newest.max(newest_of(versions));
            if let Some(head) = newest.as_ref().filter(|head| head.is_at(commit)) {
                return Ok(branch.at(head.clone()));
            }
        }
        // With the commit's time, runs that share no store still agree on the tag and on the order.
        let (_, metadata) = self.acquirer.commits().download(&branch.pinned()).await?;
        let sequence = metadata.committed_at.max(newest.map(|head| head.sequence + 1));
        Ok(branch.at(Head::new(sequence.unwrap_or(0), commit)))
    }

    /// The branch's versions in the destination, and then those in the cache.
    async fn in_stores(&self, branch: &GitRef) -> Result<Vec<Vec<GitVersion>>, Error> {
        let mut found = Vec::new();
        if let Some(destination) = self.acquirer.destination {
            found.push(self.versions_in(destination, StoredIn::Destination, branch).await?);
        }
        if let Some(cached) = self.acquirer.cached_repository(&branch.address().clone().into()).await? {
            found.push(branch.versions_in(&cached.tags().await?));
        }
        Ok(found)
    }

    fn received(&self, branch: &GitRef) -> Vec<GitVersion> {
        branch.versions_in(self.acquirer.received.tags.keys().map(|(_, tag)| tag))
    }

    async fn versions_in(&self, store: &Store, location: StoredIn, git_ref: &GitRef) -> Result<Vec<GitVersion>, Error> {
        let list = async {
            let repository = store.repository(&git_ref.address().clone().into()).await?;
            let is_destination = location == StoredIn::Destination;
            Ok(Arc::new(if is_destination { existing_tags(&*repository).await? } else { repository.tags().await? }))
        };
        Ok(git_ref.versions_in(self.tags.get(location, list).await?.iter()))
    }
}

/// Why the settings keep a branch from moving to `commit`, if they do.
fn objections(head: &Result<Chosen, Error>, commit: &str) -> Option<Vec<String>> {
    match head {
        Ok(Chosen { version, warnings, .. }) => (!version.git()?.may_be_at(commit)).then(|| warnings.clone()),
        Err(Error::Refused(refused)) => Some(vec![format!("the branch's commit {commit:.12} {}", refused.objection())]),
        Err(_) => None,
    }
}
