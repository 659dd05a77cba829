//! Gets the commits of git modules into the staging layout. Each repository is listed once, and each commit fetched once.

use std::sync::Arc;

use git::{Location, Remote, Target, Urls};
use model::{Address, GitAddress, GitRef, GitSource, GitVersion};
use net::Url;
use oci::{Descriptor, Memo};
use tokio::sync::Semaphore;

use super::files::store_zip;
use crate::artifact::Metadata;
use crate::cache::Cache;
use crate::error::Error;
use crate::network::Network;
use crate::provenance::Provenance;

/// By default, an SSH server starts to drop connections when ten are logging in at once.
const MAX_PARALLEL: usize = 8;

type Packed = (Descriptor, Metadata);

pub(crate) struct Commits<'a> {
    network: &'a Network,
    cache: &'a Cache,
    urls: Urls,
    slots: Semaphore,
    remotes: Memo<Location, Result<Arc<Remote>, Error>>,
    packed: Memo<(GitAddress, String), Result<Packed, Error>>,
    dates: Memo<(Url, String), Result<Option<u64>, Error>>,
}

impl<'a> Commits<'a> {
    pub(super) fn new(network: &'a Network, cache: &'a Cache) -> Self {
        let slots = Semaphore::new((network.client.settings().connections / 2).clamp(1, MAX_PARALLEL));
        Self {
            network,
            cache,
            urls: Urls::default(),
            slots,
            remotes: Memo::default(),
            packed: Memo::default(),
            dates: Memo::default(),
        }
    }

    /// The URLs that are tried for each repository.
    pub(crate) fn urls(&self) -> &Urls {
        &self.urls
    }

    /// What the version stands for at its origin now.
    pub(crate) async fn target(&self, version: &GitVersion) -> Result<Target, Error> {
        Ok(self.remote(version.address()).await?.target_of(version).await?)
    }

    pub(crate) async fn tags(&self, address: &GitAddress) -> Result<Vec<String>, Error> {
        Ok(self.remote(address).await?.tags().await?)
    }

    /// Whether the origin also has a branch of this tag's name, at another commit.
    pub(crate) async fn is_shadowed(&self, tag: &GitRef) -> Result<bool, Error> {
        Ok(self.remote(tag.address()).await?.is_shadowed(tag.name()).await?)
    }

    /// The zip of the version's commit.
    pub(crate) async fn download(&self, version: &GitVersion) -> Result<Packed, Error> {
        let (remote, target) = (self.remote(version.address()).await?, self.target(version).await?);
        let pack = async {
            let (layout, _slot) = (self.cache.staging()?, self.slots.acquire().await);
            let file = tempfile::NamedTempFile::new_in(layout.scratch_folder()?)?;
            let (commit, time) = remote.pack(&target, file.reopen()?).await?;
            let committed_at = Some(time);
            let zip = store_zip(file.path(), "the commit's zip", layout).await?;
            let provenance = Some(Provenance::new(remote.url()).dated(committed_at));
            Ok((zip, Metadata { revision: Some(commit), committed_at, provenance, ..Metadata::default() }))
        };
        self.packed.get((version.address().clone(), target.commit.clone()), pack).await
    }

    pub(super) async fn provenance(&self, version: &GitVersion) -> Result<Provenance, Error> {
        self.date(&*self.remote(version.address()).await?, &self.target(version).await?).await
    }

    /// For a registry module, whose location names one URL.
    pub(super) async fn provenance_at(
        &self,
        address: &Address,
        url: &Url,
        reference: Option<&str>,
    ) -> Result<Provenance, Error> {
        let remote = self.remote_at(address, url.clone().into()).await?;
        self.date(&remote, &remote.target(reference.unwrap_or(GitSource::DEFAULT_BRANCH)).await?).await
    }

    async fn date(&self, remote: &Remote, target: &Target) -> Result<Provenance, Error> {
        let fetch = async {
            let _slot = self.slots.acquire().await;
            Ok(remote.committed_at(target).await?)
        };
        let date = self.dates.get((remote.url().clone(), target.commit.clone()), fetch).await?;
        Ok(Provenance::new(remote.url()).dated(date))
    }

    async fn remote_at(&self, address: &Address, location: Location) -> Result<Arc<Remote>, Error> {
        let location = &location.needed_in(&self.network.callers.folder_of(address));
        let connect = async {
            let _slot = self.slots.acquire().await;
            Ok(Arc::new(
                Remote::connect(&self.network.client, location, self.cache.staging()?.scratch_folder()?).await?,
            ))
        };
        self.remotes.get(location.clone(), connect).await
    }

    /// This machine may have a login for only one of the repository's URLs.
    async fn remote(&self, address: &GitAddress) -> Result<Arc<Remote>, Error> {
        let mut first_error = None;
        for location in self.urls.of(address) {
            match self.remote_at(&address.clone().into(), location).await {
                Ok(remote) => return Ok(remote),
                Err(error) => first_error = first_error.or(Some(error)),
            }
        }
        Err(first_error.expect("a repository has at least one URL"))
    }
}
