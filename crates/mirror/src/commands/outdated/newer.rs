//! Finds the newest version that an upgrade would take, and the newest of all. Each address is listed once.

use std::sync::Arc;

use model::{Address, GitAddress, GitRef, GitVersion, Head, Version};
use oci::Memo;

use super::tags;
use super::uses::Use;
use crate::acquire::Acquirer;
use crate::error::Error;
use crate::resolve::Resolver;

pub(super) struct Finder<'a> {
    acquirer: &'a Acquirer<'a>,
    resolver: &'a Resolver<'a>,
    /// The versions of each repository, if the source is a mirror.
    stored: Memo<Address, Result<Arc<Vec<Version>>, Error>>,
}

pub(super) struct Found {
    pub(super) allowed: Version,
    pub(super) newest: Version,
    /// Why the settings refuse newer versions that the range allows.
    pub(super) refusals: Vec<String>,
}

impl<'a> Finder<'a> {
    pub(super) fn new(acquirer: &'a Acquirer<'a>, resolver: &'a Resolver<'a>) -> Self {
        Self { acquirer, resolver, stored: Memo::default() }
    }

    /// `None` if there is nothing newer than the current version, and that is not denied.
    pub(super) async fn newer(&self, used @ Use { need, current, .. }: &Use<'_>) -> Result<Option<Found>, Error> {
        if let Some(git) = current.git() {
            need.range.git_source().into_iter().for_each(|source| self.acquirer.commits().urls().add(source));
            used.users.iter().for_each(|(root, _)| self.acquirer.callers.add(&need.address, &root.root.path));
            return if git.head().is_some() { self.of_branch(git).await } else { self.of_tag(git).await };
        }
        let listed = self.resolver.listed(&need.address).await?;
        let is_later =
            |version: &&Version| *version > current && (!version.is_prerelease() || need.range.allows(version));
        let is_denied = self.acquirer.config.settings.admission.check_bans(&need.address, current, None).is_err();
        let Some(newest) = listed.iter().filter(is_later).max().or(is_denied.then_some(current)).cloned() else {
            return Ok(None);
        };
        let mut found = Found { allowed: current.clone(), newest, refusals: Vec::new() };
        if is_denied || listed.iter().filter(is_later).any(|version| need.range.allows(version)) {
            match self.resolver.newest(need).await {
                Ok(chosen) if is_denied => (found.allowed, found.refusals) = (chosen.version, chosen.warnings),
                Ok(chosen) => (found.allowed, found.refusals) = (chosen.version.max(current.clone()), chosen.warnings),
                Err(refusal @ Error::Refused(_)) => found.refusals.push(refusal.to_string()),
                Err(error) => return Err(error),
            }
        }
        Ok(Some(found))
    }

    /// A source names one tag, so no other is allowed.
    async fn of_tag(&self, current: &GitVersion) -> Result<Option<Found>, Error> {
        let (address, name) = (current.address(), current.git_ref().name());
        if !tags::is_version(name) {
            return Ok(None);
        }
        let all = match self.stored(address).await? {
            Some(stored) => stored.iter().filter(|it| it.git_branch().is_none()).map(Version::to_string).collect(),
            None => self.acquirer.commits().tags(address).await?,
        };
        let newest = tags::later(name, &all).into_iter().find_map(|tag| GitRef::new(address, tag));
        Ok(newest.map(|it| Found { allowed: current.clone().into(), newest: it.pinned().into(), refusals: Vec::new() }))
    }

    async fn of_branch(&self, current: &GitVersion) -> Result<Option<Found>, Error> {
        let branch = current.git_ref();
        let (newest, commit) = if let Some(stored) = self.stored(branch.address()).await? {
            let Some(newest) =
                stored.iter().filter(|it| it.git_branch().is_some_and(|it| it.git_ref() == branch)).max()
            else {
                return Ok(None);
            };
            (newest.clone(), None)
        } else {
            let commit = self.acquirer.commits().target(&branch.pinned()).await?.commit;
            (branch.at(Head::new(0, &commit)).into(), Some(commit))
        };
        if newest.to_string() == current.to_string() {
            return Ok(None);
        }
        let (allowed, refusals) =
            match self.resolver.admit(&branch.address().clone().into(), &newest, commit.as_deref()).await {
                Err(Error::Refused(refusal)) => {
                    (current.clone().into(), vec![format!("{newest} {}", refusal.objection())])
                }
                outcome => outcome.map(|()| (newest.clone(), Vec::new()))?,
            };
        Ok(Some(Found { allowed, newest, refusals }))
    }

    /// `None` if the source is the origin.
    async fn stored(&self, address: &GitAddress) -> Result<Option<Arc<Vec<Version>>>, Error> {
        if self.acquirer.source.is_origin() {
            return Ok(None);
        }
        let address = Address::from(address.clone());
        let list = async { Ok(Arc::new(self.acquirer.versions(&address).await?.valid)) };
        self.stored.get(address.clone(), list).await.map(Some)
    }
}
