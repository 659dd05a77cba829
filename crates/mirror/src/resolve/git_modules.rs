//! Gets the files of a git source: chooses the version that its ref stands for, and adds its submodules.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use futures::future::join_all;
use model::{Address, GitAddress, GitSource, GitVersion, Head, Platform, Version};
use oci::Memo;

use super::package::Package;
use super::root::CalledModule;
use super::versions::{Chooser, Chosen};
use crate::acquire::{Acquirer, Candidate, StoredIn, is_mirrored, locate};
use crate::context::Context;
use crate::error::{Error, Missing, Unusable};
use crate::packing::MAX_SUBMODULES;
use crate::sources::Store;

type GitRef = (GitAddress, String);

/// Each ref is looked up once for all roots.
pub(super) struct GitModules<'a> {
    context: &'a Context,
    acquirer: &'a Acquirer<'a>,
    chooser: &'a Chooser<'a>,
    /// The tags of the repository that all git modules share.
    tags: Memo<StoredIn, Result<Arc<Vec<String>>, Error>>,
    commits: Memo<GitRef, (CalledModule, Option<Arc<Commit>>)>,
    checkouts: Memo<GitRef, Checkout>,
}

/// A git module with its submodules.
#[derive(Clone)]
pub(super) struct Checkout {
    /// The first is the module itself.
    pub(super) modules: Vec<CalledModule>,
    /// `None` if the module itself has failed.
    pub(super) package: Option<Arc<Package>>,
}

struct Commit {
    package: Arc<Package>,
    /// By path, without those that are `direct`.
    submodules: BTreeMap<String, GitSource>,
}

impl<'a> GitModules<'a> {
    pub(super) fn new(context: &'a Context, acquirer: &'a Acquirer<'a>, chooser: &'a Chooser<'a>) -> Self {
        Self { context, acquirer, chooser, tags: Memo::default(), commits: Memo::default(), checkouts: Memo::default() }
    }

    pub(super) async fn checkout(&self, source: &GitSource) -> Checkout {
        self.context.network.git_urls.add(source);
        self.checkouts.get((source.address.clone(), source.reference.clone()), self.with_submodules(source)).await
    }

    async fn with_submodules(&self, source: &GitSource) -> Checkout {
        let (module, top) = self.commit(source).await;
        let mut modules = vec![module];
        let Some(top) = top else { return Checkout { modules, package: None } };
        let (mut package, mut unread): (_, Vec<_>) =
            (top.package.clone(), top.submodules.clone().into_iter().collect());
        while !unread.is_empty() {
            if modules.len() + unread.len() > MAX_SUBMODULES + 1 {
                let outcome = Err(Unusable::TooManySubmodules(MAX_SUBMODULES).into());
                return Checkout { modules: vec![CalledModule { outcome, ..modules.swap_remove(0) }], package: None };
            }
            let level = std::mem::take(&mut unread);
            let commits = join_all(level.iter().map(|(_, source)| self.commit(source))).await;
            for ((folder, _), (module, commit)) in level.iter().zip(commits) {
                modules.push(module);
                let Some(commit) = commit else { continue };
                Arc::make_mut(&mut package).add_submodule(folder, &commit.package);
                unread.extend(
                    commit.submodules.iter().map(|(path, source)| (format!("{folder}/{path}"), source.clone())),
                );
            }
        }
        Checkout { modules, package: Some(package) }
    }

    async fn commit(&self, source: &GitSource) -> (CalledModule, Option<Arc<Commit>>) {
        self.context.network.git_urls.add(source);
        let work = async {
            let mut version = GitVersion::pinned(&source.address, &source.reference).expect("a source has a valid ref");
            let mut warnings = Vec::new();
            let read = async {
                Chosen { version, warnings } = self.choose(source, &version).await?;
                self.read(source, &version.clone().into()).await
            };
            let (outcome, commit) = match read.await {
                Ok((located, commit)) => (Ok(Arc::new(located)), Some(Arc::new(commit))),
                Err(error) => (Err(error), None),
            };
            let (address, version) = (source.address.clone().into(), Some(version.into()));
            (CalledModule { address, version, outcome, warnings }, commit)
        };
        self.commits.get((source.address.clone(), source.reference.clone()), work).await
    }

    /// A commit or a tag that is mirrored needs no origin. A branch is looked up there, or else is its newest in the source.
    async fn choose(&self, source: &GitSource, pinned: &GitVersion) -> Result<Chosen<GitVersion>, Error> {
        let (acquirer, address) = (self.acquirer, Address::from(source.address.clone()));
        let (version, as_pinned) =
            (pinned.clone().into(), Ok(Chosen { version: pinned.clone(), warnings: Vec::new() }));
        self.chooser.check(&address, &version, None)?;
        if let Some(store) = acquirer.source.store() {
            let known = self.versions_in(store, StoredIn::Source, pinned).await?;
            let repository = store.repository(&address)?.name().to_owned();
            if known.contains(pinned) {
                return as_pinned;
            }
            return Ok(self.first_admitted(pinned, None, known).await?.ok_or(Missing::GitModule { repository })?);
        }
        let task = acquirer.task(&address, &version);
        if !acquirer.source.is_origin() || source.has_full_commit_id() || is_mirrored(acquirer, &task).await {
            return as_pinned;
        }
        let target = acquirer.commits().target(pinned).await?;
        if target.is_branch {
            return Box::pin(self.admitted_head(pinned, &target.commit)).await;
        }
        self.chooser.check(&address, &version, Some(&target.commit)).and(as_pinned)
    }

    /// If the settings refuse the `commit` that a branch is at, the branch stays at one that was mirrored before.
    async fn admitted_head(&self, branch: &GitVersion, commit: &str) -> Result<Chosen<GitVersion>, Error> {
        let in_stores = self.in_stores(branch).await?;
        let mut known = [self.received(branch), in_stores.concat()].concat();
        known.retain(|version| version.head().is_some());
        let is_current = |version: &GitVersion| version.head().is_some_and(|head| head.is_at(commit));
        // A new commit's sequence number takes a download, so it gets that only once it is admitted.
        let current =
            known.extract_if(.., |it| is_current(it)).min().unwrap_or_else(|| branch.at(Head::new(0, commit)));
        let chosen = self.first_admitted(branch, Some(current), known).await?.expect("there is a candidate");
        if is_current(&chosen.version) {
            Ok(Chosen { version: self.head(branch, commit, &in_stores).await?, ..chosen })
        } else {
            Ok(chosen)
        }
    }

    /// Tries `preferred`, and then the `others` from the newest to the oldest.
    async fn first_admitted(
        &self,
        branch: &GitVersion,
        preferred: Option<GitVersion>,
        others: Vec<GitVersion>,
    ) -> Result<Option<Chosen<GitVersion>>, Error> {
        let others = BTreeSet::from_iter(others).into_iter().rev();
        let candidates: Vec<_> = preferred.into_iter().chain(others).map(Version::from).collect();
        let chosen = self.chooser.choose_first(&branch.address().clone().into(), &candidates).await?;
        Ok(chosen.and_then(|Chosen { version, warnings }| Some(Chosen { version: version.git()?.clone(), warnings })))
    }

    /// The version for a branch that is at `commit`. It sorts after every earlier one, even if the branch was rewound.
    async fn head(
        &self,
        branch: &GitVersion,
        commit: &str,
        in_stores: &[Vec<GitVersion>],
    ) -> Result<GitVersion, Error> {
        let newest_of = |versions: &[GitVersion]| versions.iter().filter_map(GitVersion::head).max().cloned();
        let mut newest = newest_of(&self.received(branch));
        for versions in in_stores {
            newest = newest.max(newest_of(versions));
            if let Some(head) = newest.as_ref().filter(|head| head.is_at(commit)) {
                return Ok(branch.at(head.clone()));
            }
        }
        // With the commit's time, runs that share no store still agree on the tag and on the order.
        let (_, metadata) = self.acquirer.commits().download(branch).await?;
        let sequence = metadata.committed_at.max(newest.map(|head| head.sequence + 1));
        Ok(branch.at(Head::new(sequence.unwrap_or(0), commit)))
    }

    /// The branch's versions in the destination, and then those in the cache.
    async fn in_stores(&self, branch: &GitVersion) -> Result<Vec<Vec<GitVersion>>, Error> {
        let (cache, mut found) = (self.acquirer.cache_store()?, Vec::new());
        for (store, location) in [(self.acquirer.destination, StoredIn::Destination), (cache.as_ref(), StoredIn::Cache)]
        {
            let Some(store) = store else { continue };
            found.push(self.versions_in(store, location, branch).await?);
        }
        Ok(found)
    }

    fn received(&self, branch: &GitVersion) -> Vec<GitVersion> {
        branch.versions_in(self.acquirer.received.tags.iter().map(|(_, tag)| tag.as_str()))
    }

    async fn versions_in(
        &self,
        store: &Store,
        location: StoredIn,
        pinned: &GitVersion,
    ) -> Result<Vec<GitVersion>, Error> {
        let list = async {
            match store.repository(&pinned.address().clone().into())?.tags().await {
                // Some registries refuse to list a repository that does not exist yet.
                Err(oci::Error::Refused(_)) if location == StoredIn::Destination => Ok(Arc::default()),
                tags => Ok(Arc::new(tags?)),
            }
        };
        Ok(pinned.versions_in(self.tags.get(location, list).await?.iter().map(String::as_str)))
    }

    async fn read(&self, source: &GitSource, version: &Version) -> Result<(Candidate, Commit), Error> {
        let task = self.acquirer.task(&source.address.clone().into(), version);
        let located = locate(self.acquirer, &task, self.acquirer.published(&task).await?.as_ref()).await?;
        let stored = located.found.stored().expect("a module is packed when it is located");
        let zip = self.acquirer.zip_file(&task, stored, &Platform::ANY).await?;
        let id = stored.artifact.metadata().into_values().find_map(|metadata| metadata.revision).unwrap_or_default();
        self.chooser.check(&task.address(), version, Some(&id))?;
        let name = task.label(&Platform::ANY);
        let (mut package, commits) = oci::blocking(move || Package::of_commit(name, &zip, &id)).await?;
        let mut submodules = self.submodules(source, &package, commits)?;
        let is_direct = |_: &String, it: &mut GitSource| {
            self.context.config.is_direct(&Address::from(it.address.clone()).location())
        };
        package.direct_folders = submodules.extract_if(.., is_direct).map(|(path, _)| path).collect();
        Ok((located, Commit { package: Arc::new(package), submodules }))
    }

    /// The submodules that `git submodule update` fetches.
    fn submodules(
        &self,
        source: &GitSource,
        package: &Package,
        commits: BTreeMap<String, String>,
    ) -> Result<BTreeMap<String, GitSource>, Error> {
        let Some(file) = package.read(".gitmodules").filter(|_| !commits.is_empty()) else {
            return Ok(BTreeMap::new());
        };
        let (mut declared, mut sources) = (model::submodules(&file?), BTreeMap::new());
        for (path, commit) in commits {
            let submodule = declared.remove(&path).unwrap_or_default();
            if submodule.is_skipped {
                continue;
            }
            let invalid = |reason| Unusable::Submodule { path: path.clone(), reason };
            let url = submodule.url.ok_or_else(|| invalid("it has no URL"))?;
            let (found, urls) = (source.submodule(&url, &commit).map_err(invalid)?, &self.context.network.git_urls);
            // A relative URL has as many spellings as its parent, of which only one may work here.
            let parents = urls.of(&source.address).into_iter().map(|url| GitSource { url, ..source.clone() });
            parents.filter_map(|parent| parent.submodule(&url, &commit).ok()).for_each(|other| urls.add(&other));
            sources.insert(path, found);
        }
        Ok(sources)
    }
}
