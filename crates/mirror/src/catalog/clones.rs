//! The two steps of a clone: the refs that a client is offered, and the pack of those that it then asks for.

use std::collections::{BTreeSet, HashMap};

use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use futures::stream::{self, StreamExt, TryStreamExt};
use git::{Files, Objects, Pack, Placeholder, Pool, Reading, ServedRefs};
use model::{GitAddress, GitSource, GitVersion};
use oci::ByteStream;
use tokio::sync::Semaphore;

use super::git::{Commit, GitRepository};
use crate::error::Error;

/// How long a client may take between the two steps, if `prune` runs in the meantime.
const OFFER_LIFETIME: Duration = Duration::from_mins(10);
/// A larger pool is replaced with an empty one, and goes with the last offer that uses it.
const MAX_POOL_SIZE: u64 = 512 << 20;
/// For how many packs the objects are fetched at a time.
const MAX_PACKS: usize = 4;
const CONCURRENT_COMMITS: usize = 16;

/// The refs that a client is known to need, beside the default branch.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum WantedRefs {
    All,
    One(String),
    /// The commits that the modules which it has cloned have as submodules.
    Submodules,
}

/// The commits that a client has asked for.
pub struct WantedCommits {
    commits: Vec<Offered>,
    placeholder: Option<Placeholder>,
}

#[derive(Clone)]
struct Offered {
    commit: Commit,
    pool: Arc<Pool>,
    at: Instant,
    /// Whether its objects were copied into the pool when it was offered.
    has_copy: bool,
}

pub(super) struct Clones {
    pool: Mutex<Arc<Pool>>,
    /// By the IDs of their commits.
    offers: Mutex<HashMap<(GitAddress, String), Offered>>,
    /// The commits of the submodules in the packs so far.
    submodules: Mutex<BTreeSet<String>>,
    packing: Semaphore,
}

impl Default for Clones {
    fn default() -> Self {
        let (pool, offers, submodules) = Default::default();
        Self { pool, offers, submodules, packing: Semaphore::new(MAX_PACKS) }
    }
}

impl Clones {
    /// Also returns the versions that were read. `None` if the store has no commit of the repository.
    ///
    /// If `prune` deletes the store's blobs at once, `keeps_copies` lets a clone that has started finish.
    pub(super) async fn offer(
        &self,
        repository: &GitRepository<'_>,
        wanted: &WantedRefs,
        keeps_copies: bool,
    ) -> Result<Option<(ServedRefs, Vec<GitVersion>)>, Error> {
        let narrowed = self.narrowed(repository, wanted).await?;
        let (commits, is_complete) = match narrowed {
            Some(commits) => (commits, false),
            None => (repository.all().await?, true),
        };
        let sample = match commits.first() {
            Some(first) => Some(first.clone()),
            None if is_complete => None,
            None => match repository.any().await? {
                None => repository.all().await?.pop(),
                any => any,
            },
        };
        let Some(sample) = sample else { return Ok(None) };
        let mut refs =
            ServedRefs::of(commits.iter().map(|it| (&it.version, &*it.stored.id)).collect(), &sample.stored.id);
        let offers = self.remember(&commits, keeps_copies && is_complete);
        // A commit that cannot be read fails only the clones that ask for it.
        if keeps_copies && is_complete {
            let copy = |offered: Offered| async move { offered.objects(Reading::Parts).await.ok().map(drop) };
            stream::iter(offers.clone()).map(copy).buffer_unordered(CONCURRENT_COMMITS).count().await;
        }
        if let Some(default) =
            offers.iter().find(|it| it.commit.is_default_branch()).filter(|_| *wanted == WantedRefs::All)
        {
            match default.files().await {
                Ok(files) => refs.cover_paths(files.entries().keys().map(String::as_str)),
                Err(error) if error.is_integrity() => {}
                Err(error) => return Err(error),
            }
        }
        let versions = if commits.is_empty() { vec![sample] } else { commits };
        Ok(Some((refs, versions.into_iter().map(|commit| commit.version).collect())))
    }

    /// `None` if all refs are to be offered. A ref that is not mirrored may be the ID of another one's commit.
    async fn narrowed(
        &self,
        repository: &GitRepository<'_>,
        wanted: &WantedRefs,
    ) -> Result<Option<Vec<Commit>>, Error> {
        let names = match wanted {
            WantedRefs::One(name) if ServedRefs::is_head(name) => BTreeSet::new(),
            WantedRefs::One(name) => [name.clone()].into(),
            WantedRefs::Submodules => self.submodules.lock().unwrap().clone(),
            WantedRefs::All => return Ok(None),
        };
        let all: Vec<_> = names.iter().map(String::as_str).chain([GitSource::DEFAULT_BRANCH]).collect();
        let commits = repository.named(all).await?;
        let is_found = commits.iter().any(|commit| !commit.is_default_branch());
        let may_be_commit = *wanted == WantedRefs::Submodules || names.iter().any(|name| model::is_commit_id(name));
        Ok((is_found || !may_be_commit).then_some(commits))
    }

    /// Those of the commits with these IDs that were offered a moment ago, and the IDs of the others.
    pub(super) fn recall<'i>(&self, address: &GitAddress, ids: &'i BTreeSet<String>) -> (WantedCommits, Vec<&'i str>) {
        let placeholder = ids.first().map(|id| Placeholder::beside(id)).filter(|it| ids.contains(it.id()));
        let (offers, mut commits, mut others) = (self.offers.lock().unwrap(), Vec::new(), Vec::new());
        for id in ids.iter().filter(|id| placeholder.as_ref().is_none_or(|it| it.id() != *id)) {
            match offers.get(&(address.clone(), id.clone())).filter(|it| it.at.elapsed() < OFFER_LIFETIME) {
                Some(offered) => commits.push(offered.clone()),
                None => others.push(&**id),
            }
        }
        (WantedCommits { commits, placeholder }, others)
    }

    /// Looks for commits that another server may have offered, and stops at the first that the store does not have.
    pub(super) async fn look_up(&self, repository: &GitRepository<'_>, ids: &[&str]) -> Result<(), Error> {
        let mut commits = repository.all().await?;
        for id in ids {
            if commits.iter().all(|commit| commit.stored.id != *id) {
                let Some(earlier) = repository.of_branch(id).await? else { break };
                commits.push(earlier);
            }
        }
        self.remember(&commits, false);
        Ok(())
    }

    /// The one client of an `exec` is on loopback, and alone has a use for the submodules being noted.
    ///
    /// `on_error` is told which version could not be read.
    pub(super) async fn pack(
        &self,
        WantedCommits { commits, placeholder }: WantedCommits,
        is_for_exec: bool,
        on_error: impl Fn(&GitVersion, &Error) + Send + Sync + 'static,
    ) -> Result<ByteStream, Error> {
        let (_slot, mut pack, report) = (self.packing.acquire().await, Pack::default(), &on_error);
        let ids = commits.iter().map(|it| &*it.commit.stored.id).chain(placeholder.as_ref().map(Placeholder::id));
        let any_id = ids.take(1).collect::<String>();
        if let Some(placeholder) = placeholder {
            placeholder.add_to(&mut pack);
        }
        let (reading, streamed) = match &commits[..] {
            [only] if only.commit.stored.is_large() => {
                (Reading::Parts, (!only.has_copy).then(|| only.commit.version.clone()))
            }
            [_] => (Reading::Whole, None),
            _ => (Reading::Parts, None),
        };
        let is_streamed = streamed.is_some();
        let download = |offered: Offered| async move {
            let read = async {
                let objects =
                    if is_streamed { offered.unfetched(reading).await? } else { offered.objects(reading).await? };
                if is_for_exec {
                    let own = offered.files().await?.submodules();
                    self.submodules.lock().unwrap().extend(own.into_values());
                }
                Ok(objects)
            };
            read.await.inspect_err(|error| report(&offered.commit.version, error))
        };
        let all: Vec<_> = stream::iter(commits).map(download).buffered(CONCURRENT_COMMITS).try_collect().await?;
        for objects in all {
            if is_streamed { pack.add_unfetched(objects) } else { pack.add_fetched(objects) }
        }
        let report = move |error: &oci::Error| streamed.iter().for_each(|it| on_error(it, &error.clone().into()));
        Ok(pack.into_stream(&any_id, !is_for_exec)?.inspect_err(report).boxed())
    }

    fn remember(&self, commits: &[Commit], has_copy: bool) -> Vec<Offered> {
        let (mut pool, mut offers) = (self.pool.lock().unwrap(), self.offers.lock().unwrap());
        if pool.size() > MAX_POOL_SIZE {
            *pool = Arc::default();
        }
        offers.retain(|_, offered| offered.at.elapsed() < OFFER_LIFETIME);
        let offer = |commit: &Commit| {
            let offered = Offered { commit: commit.clone(), pool: pool.clone(), at: Instant::now(), has_copy };
            offers.insert((commit.stored.address.clone(), commit.stored.id.clone()), offered.clone());
            offered
        };
        commits.iter().map(offer).collect()
    }
}

impl Offered {
    async fn objects(&self, reading: Reading) -> Result<Objects, Error> {
        let objects = self.unfetched(reading).await?;
        objects.fetch_all().await?;
        Ok(objects)
    }

    async fn unfetched(&self, reading: Reading) -> Result<Objects, Error> {
        Ok(Objects::open(&self.pool, self.commit.stored.clone(), reading).await?)
    }

    async fn files(&self) -> Result<Files, Error> {
        Ok(Files::open(&self.pool, self.commit.stored.clone(), Reading::Parts).await?)
    }
}
