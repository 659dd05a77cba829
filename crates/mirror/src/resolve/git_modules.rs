//! Gets the files of a git source: chooses the version that its ref stands for, and adds its submodules.

use std::collections::BTreeMap;
use std::sync::Arc;

use estate::{Call, Package};
use futures::future::join_all;
use git::{Files, Gitmodules, MAX_SUBMODULES, Pool, Reading};
use model::{Address, GitRef, GitSource, MAX_FILE_SIZE, Platform, Version};
use oci::Memo;

use super::git_refs::RefChooser;
use super::module_files;
use super::need::{Choice, Chosen, Need};
use super::range::Range;
use super::versions::Chooser;
use crate::acquire::{Acquirer, Candidate, StoredIn, check_reviewed, locate};
use crate::error::{Error, Gap, Unusable};
use crate::sources::Store;

/// Each ref is looked up once for all roots.
pub(super) struct GitModules<'a> {
    acquirer: &'a Acquirer<'a>,
    refs: RefChooser<'a>,
    commits: Memo<GitRef, (Choice, Option<Arc<Commit>>)>,
    trees: Memo<GitRef, Tree>,
    pool: Pool,
}

/// A module's files, and what has to be mirrored for them.
pub(super) struct Checkout {
    /// The first is for the module itself, and any others are for its git submodules.
    pub(super) needs: Vec<Need>,
    /// `None` if the module itself has failed.
    pub(super) package: Option<Arc<Package>>,
}

/// A checkout, whichever call leads to it.
#[derive(Clone)]
struct Tree {
    choice: Choice,
    submodules: Vec<(GitSource, Choice)>,
    package: Option<Arc<Package>>,
}

struct Commit {
    package: Arc<Package>,
    /// By path, without those that are `direct`.
    submodules: BTreeMap<String, GitSource>,
    gaps: Vec<Gap>,
}

impl Checkout {
    pub(super) fn failed(need: Need, version: Option<Version>, error: Error) -> Self {
        Self { needs: vec![need.with_choice(Choice::Failed { version, error })], package: None }
    }
}

impl<'a> GitModules<'a> {
    pub(super) fn new(acquirer: &'a Acquirer<'a>, chooser: &'a Chooser<'a>) -> Self {
        let (commits, trees, pool) = Default::default();
        Self { acquirer, refs: RefChooser::new(acquirer, chooser), commits, trees, pool }
    }

    pub(super) async fn checkout(&self, call: &Call, source: &GitSource) -> Checkout {
        self.acquirer.commits().urls().add(source);
        let Tree { choice, submodules, package } = self.trees.get(source.into(), self.tree(source)).await;
        if let Choice::Chosen(chosen) = &choice
            && let Some(fault) = self.fault_of_ref(call, source, chosen).await
        {
            let need = Need::through(call, source.address.clone(), Range::Ref(Box::new(source.clone())));
            return Checkout::failed(need, Some(chosen.version.clone()), fault.into());
        }
        let need = |(source, choice): (GitSource, _)| {
            Need::through(call, source.address.clone(), Range::Ref(Box::new(source))).with_choice(choice)
        };
        Checkout { needs: [(source.clone(), choice)].into_iter().chain(submodules).map(need).collect(), package }
    }

    /// Why `init` fails at the git host for this source, or does not surely get the chosen commit.
    async fn fault_of_ref(&self, call: &Call, source: &GitSource, chosen: &Chosen) -> Option<Unusable> {
        let (stored, version, place) = (chosen.located.as_ref()?.packed(), chosen.version.git()?, call.place.clone());
        let has_two_refs = async || self.acquirer.commits().is_shadowed(version.git_ref()).await.unwrap_or(false);
        if !source.clones_by_name {
            // Only the default branch is ever chosen over a tag, which newer versions of both programs no longer do.
            let is_locked = self.acquirer.lock.as_ref().is_some_and(|it| it.commit(version.git_ref()).is_some());
            let is_ambiguous =
                version.head().is_some() && !is_locked && self.acquirer.source.is_origin() && has_two_refs().await;
            return is_ambiguous.then_some(Unusable::TagNamedAsDefaultBranch { place });
        }
        // With `depth`, git is asked for a branch of the ref's name, and failing that for a tag.
        if source.reference == GitSource::DEFAULT_BRANCH || version.is_id_of(stored.artifact.revision()?) {
            return Some(Unusable::DepthWithoutName { place });
        }
        let is_new_tag = version.head().is_none() && matches!(stored.location, StoredIn::Staging | StoredIn::Cache);
        (is_new_tag && has_two_refs().await).then_some(Unusable::DepthWithTwoRefs { place })
    }

    async fn tree(&self, source: &GitSource) -> Tree {
        let (choice, top) = self.commit(source).await;
        let (Choice::Chosen(chosen), Some(top)) = (&choice, top) else {
            return Tree { choice, submodules: Vec::new(), package: None };
        };
        let (mut package, mut submodules) = (top.package.clone(), Vec::new());
        let mut unread: Vec<_> = top.submodules.clone().into_iter().collect();
        while !unread.is_empty() {
            if submodules.len() + unread.len() > MAX_SUBMODULES {
                let (version, error) =
                    (Some(chosen.version.clone()), git::Error::TooManySubmodules(MAX_SUBMODULES).into());
                return Tree { choice: Choice::Failed { version, error }, submodules: Vec::new(), package: None };
            }
            let level = std::mem::take(&mut unread);
            let commits = join_all(level.iter().map(|(_, source)| self.commit(source))).await;
            for ((folder, source), (choice, commit)) in level.into_iter().zip(commits) {
                submodules.push((source, choice));
                let Some(commit) = commit else { continue };
                Arc::make_mut(&mut package).add_submodule(&folder, &commit.package);
                unread.extend(
                    commit.submodules.iter().map(|(path, source)| (format!("{folder}/{path}"), source.clone())),
                );
            }
        }
        Tree { choice, submodules, package: Some(package) }
    }

    async fn commit(&self, source: &GitSource) -> (Choice, Option<Arc<Commit>>) {
        let git_ref = GitRef::from(source);
        let work = async {
            let failed = |version, error| (Choice::Failed { version: Some(version), error }, None);
            let chosen = match self.refs.choose(&git_ref).await {
                Ok(chosen) => chosen,
                Err(error) => return failed(git_ref.pinned().into(), error),
            };
            match self.read(source, &chosen.version).await {
                Ok((located, commit)) => {
                    let (located, gaps) = (Some(Arc::new(located)), commit.gaps.clone());
                    (Choice::Chosen(Chosen { gaps, located, ..chosen }), Some(Arc::new(commit)))
                }
                Err(error) => failed(chosen.version, error),
            }
        };
        self.commits.get(git_ref.clone(), work).await
    }

    async fn read(&self, source: &GitSource, version: &Version) -> Result<(Candidate, Commit), Error> {
        let (config, task) = (self.acquirer.config, self.acquirer.task(&source.address.clone().into(), version));
        let located = locate(self.acquirer, &task, self.acquirer.published_before(&task).await?.as_ref()).await?;
        let stored = located.packed();
        let id = stored.artifact.revision().unwrap_or_default().to_owned();
        config.settings.admission.check(&task.address(), version, Some(&id))?;
        check_reviewed(Some(self.acquirer), &task, &located).await?;
        // A store that is read through a cache keeps the zip for the client that is about to ask for it.
        let is_kept = self.acquirer.source.store().and_then(Store::cache).is_some();
        let commit = self.acquirer.nearest_commit(&task, stored).await?;
        let reading = if is_kept && !commit.is_large() { Reading::Whole } else { Reading::Parts };
        let files = Arc::new(Files::open(&self.pool, commit, reading).await?);
        let (mut package, gaps) = module_files::of_commit(task.label(&Platform::ANY), &files).await?;
        let mut submodules = self.submodules(source, &files).await?;
        let is_direct =
            |_: &String, it: &mut GitSource| config.is_direct(&Address::from(it.address.clone()).location());
        submodules.extract_if(.., is_direct).for_each(|(path, _)| package.add_direct_submodule(path));
        Ok((located, Commit { package: Arc::new(package), submodules, gaps }))
    }

    /// The submodules that `git submodule update` fetches.
    async fn submodules(&self, source: &GitSource, files: &Files) -> Result<BTreeMap<String, GitSource>, Error> {
        let commits = files.submodules();
        if commits.is_empty() {
            return Ok(BTreeMap::new());
        }
        let declared = Gitmodules::parse(&files.content(".gitmodules", MAX_FILE_SIZE).await?.unwrap_or_default());
        let (urls, mut sources) = (self.acquirer.commits().urls(), BTreeMap::new());
        for submodule in declared.submodules(&commits) {
            let own = submodule.source(&source.url.clone().into())?;
            self.acquirer.callers.add_submodule(&own.address.clone().into(), &source.address.clone().into());
            // A relative URL has as many spellings as its parent, of which only one may work here.
            for parent in urls.of(&source.address) {
                urls.add_location(&own.address, submodule.location(&parent)?);
            }
            sources.insert(submodule.path.clone(), own);
        }
        Ok(sources)
    }
}
