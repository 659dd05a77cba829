//! Follows a root's calls of registry and git modules: chooses each version, gets its package, and reads what it requires.

use std::sync::Arc;

use estate::{Call, Callee, ModuleSource, Package, Reader, Root, Unfollowed};
use futures::future::join_all;
use model::{Address, Latest, ModuleConstraints, OciSource, Program, Version};
use oci::Memo;

use super::git_modules::{Checkout, GitModules};
use super::module_files;
use super::need::{Choice, Chosen, Need};
use super::oci_sources::{Identified, OciSources};
use super::range::Range;
use super::versions::Chooser;
use crate::acquire::{Acquirer, Candidate, Task, check_reviewed, is_mirrored, locate, recheck};
use crate::config::Config;
use crate::error::Error;

type PackageId = (Address, Version);

/// Each package is located, and each module is parsed, once for all roots.
pub(super) struct CallFollower<'a> {
    config: &'a Config,
    acquirer: &'a Acquirer<'a>,
    chooser: &'a Chooser<'a>,
    oci_sources: OciSources<'a>,
    git_modules: GitModules<'a>,
    reader: Arc<Reader>,
    identified: Memo<(OciSource, Program), Identified>,
    mirrored: Memo<PackageId, bool>,
    located: Memo<PackageId, Result<Arc<Candidate>, Error>>,
    rechecked: Memo<PackageId, Result<(), Error>>,
    opened: Memo<PackageId, Result<Arc<Package>, Error>>,
}

/// What a call leads to.
struct Followed {
    /// The first is for the module itself, and any others are for its git submodules.
    needs: Vec<Need>,
    /// `None` if the module has failed.
    callee: Result<Option<Callee>, Unfollowed>,
}

impl<'a> CallFollower<'a> {
    pub(super) fn new(
        config: &'a Config,
        acquirer: &'a Acquirer<'a>,
        chooser: &'a Chooser<'a>,
        oci_sources: OciSources<'a>,
    ) -> Self {
        Self {
            config,
            acquirer,
            chooser,
            oci_sources,
            git_modules: GitModules::new(acquirer, chooser),
            reader: Arc::default(),
            identified: Memo::default(),
            mirrored: Memo::default(),
            located: Memo::default(),
            rechecked: Memo::default(),
            opened: Memo::default(),
        }
    }

    pub(super) fn take_warnings(&self) -> Vec<estate::Warning> {
        self.reader.take_warnings()
    }

    /// Adds to `needs`. Returns several roots if `root` stands for a Terragrunt stack that had to be downloaded.
    pub(super) async fn follow(&self, mut root: Root, mut needs: Vec<Need>) -> Vec<(Root, Vec<Need>)> {
        while root.error.is_none() {
            root.skip_unfollowable_calls(&self.config.settings.direct);
            let level = match root.calls.iter().position(Call::is_root_source) {
                // The files of a Terragrunt source may replace the calls that are known so far.
                Some(source) => vec![root.calls.remove(source)],
                None if root.calls.is_empty() => break,
                None => std::mem::take(&mut root.calls),
            };
            let outcomes = join_all(level.iter().map(|call| self.follow_call(call, &root))).await;
            let (reader, mut found) = (self.reader.clone(), Vec::new());
            for (Followed { needs: own, callee }, call) in outcomes.into_iter().zip(level) {
                match callee {
                    Ok(Some(source)) if call.is_root_source() => {
                        needs.extend(own);
                        let roots = module_files::read(move || source.resume(root, &reader)).await;
                        let followed = roots.into_iter().map(|root| Box::pin(self.follow(root, needs.clone())));
                        return join_all(followed).await.into_iter().flatten().collect();
                    }
                    Ok(Some(callee)) => found.push((callee, own)),
                    Ok(None) => needs.extend(own),
                    Err(reason) => {
                        needs.extend(own);
                        root.skipped_calls.push((call, reason));
                    }
                }
            }
            (root, needs) = module_files::read(move || {
                for (callee, own) in found {
                    needs.extend(read(&callee, own, &mut root, &reader));
                }
                (root, needs)
            })
            .await;
        }
        root.has_failed_call = needs.iter().any(|need| need.error().is_some());
        vec![(root, needs)]
    }

    async fn follow_call(&self, call: &Call, root: &Root) -> Followed {
        let need = Need::of_call(call).inspect(|need| self.acquirer.callers.add(&need.address, &root.path));
        let skipped = |reason| Followed { needs: Vec::new(), callee: Err(reason) };
        let (Checkout { mut needs, package }, path) = match (&call.source, need) {
            (ModuleSource::Git(source), _) => (self.git_modules.checkout(call, source).await, source.subdir.clone()),
            (ModuleSource::Registry { subdir, .. }, Some(need)) => {
                let (checkout, top) = self.registry_module(need).await;
                (checkout, format!("{top}/{}", subdir.as_deref().unwrap_or_default()))
            }
            // The source's own `//subdir` is relative to the top of the zip.
            (ModuleSource::Oci(source), _) => match self.oci_module(call, source, root.program).await {
                Ok(checkout) => (checkout, source.subdir.clone()),
                Err(reason) => return skipped(reason),
            },
            _ => unreachable!("other calls have been skipped"),
        };
        let callee = match package.map(|package| Callee::find(call, &package, &path)) {
            None => Ok(None),
            Some(Ok(Ok(callee))) => Ok(Some(callee)),
            Some(Ok(Err(error))) => {
                needs[0] = needs[0].failed(error);
                Ok(None)
            }
            // The repository that has such a submodule is still mirrored.
            Some(Err(Unfollowed::Direct)) => Err(Unfollowed::Direct),
            Some(Err(reason)) => return skipped(reason),
        };
        Followed { needs, callee }
    }

    /// Also returns the folder of the package that the address refers to.
    async fn registry_module(&self, mut need: Need) -> (Checkout, String) {
        let chosen = match self.choose(&mut need).await {
            Ok(chosen) => chosen,
            Err(error) => {
                let choice = need.no_choice(error);
                return (Checkout { needs: vec![need.with_choice(choice)], package: None }, String::new());
            }
        };
        let id = (need.address.clone(), chosen.version.clone());
        match self.top_folder(&id, need.named_version().is_some()).await {
            Ok(top) => (self.open(need, chosen).await, top),
            Err(error) => (Checkout::failed(need, Some(id.1), error), String::new()),
        }
    }

    async fn oci_module(&self, call: &Call, source: &OciSource, program: Program) -> Result<Checkout, Unfollowed> {
        let need = |address| Need::through(call, address, Range::ModuleReleases(ModuleConstraints::default()));
        Ok(match self.identified.get((source.clone(), program), self.oci_sources.identify(source, program)).await {
            Identified::Module(address, version) => {
                let need = Need { fixed: Some(version.clone()), is_oci: true, ..need(address) };
                match self.chooser.choose(&need, Latest::Newest(1)).await {
                    Ok(chosen) => self.open(need, chosen).await,
                    Err(error) => Checkout::failed(need, Some(version), error),
                }
            }
            Identified::Failed(address, error) => Checkout::failed(need(address), None, error),
            Identified::Unknown(reason) => return Err(reason),
        })
    }

    /// A locked version needs no origin, nor does a pinned one that is mirrored. Any other is listed, because `1.0.0` also
    /// matches `1.0.0+a`.
    async fn choose(&self, need: &mut Need) -> Result<Chosen, Error> {
        if let Some(locked) = self.locked(need).await {
            need.fixed = Some(locked);
        } else if let Some(id) = need.range.pinned().map(|version| (need.address.clone(), version))
            && self.mirrored.get(id.clone(), is_mirrored(self.acquirer, &self.task(&id))).await
        {
            need.fixed = Some(id.1);
        }
        match self.chooser.choose(need, Latest::Newest(1)).await {
            // There is nothing to upgrade to for a module that has no origin, such as a team's own release.
            Err(error @ Error::Missing(_)) => {
                need.fixed = self.acquirer.lock.as_ref().and_then(|it| need.version_in(it));
                if need.fixed.is_some() { self.chooser.choose(need, Latest::Newest(1)).await } else { Err(error) }
            }
            outcome => outcome,
        }
    }

    /// A root module that switches programs keeps its version too, if the other registry has that.
    async fn locked(&self, need: &Need) -> Option<Version> {
        // An upgrade has nothing to choose for a pin.
        let pinned = || self.acquirer.lock.as_deref().filter(|_| need.range.pinned().is_some());
        let lock = self.acquirer.deciding_lock(&need.address).or_else(pinned)?;
        if let Some(own) = need.version_in(lock) {
            return Some(own);
        }
        let others = lock.choice(&need.address.counterpart()?, |it| need.range.allows(it))?;
        let is_open = need.range.pinned().is_none();
        (is_open && self.chooser.is_listed(&need.address, others).await).then(|| others.clone())
    }

    /// A version that a range chose is compared with its origin.
    async fn top_folder(&self, id: &PackageId, is_pinned: bool) -> Result<String, Error> {
        let located = self.locate(id).await?;
        if !is_pinned {
            self.rechecked.get(id.clone(), recheck(self.acquirer, &self.task(id), located.packed())).await?;
        }
        Ok(located.packed().artifact.subdir())
    }

    async fn locate(&self, id: &PackageId) -> Result<Arc<Candidate>, Error> {
        let work = async {
            let task = self.task(id);
            let published = self.acquirer.published_before(&task).await?;
            let located = locate(self.acquirer, &task, published.as_ref()).await?;
            // Nothing that it calls is followed unless it is the module that was reviewed.
            check_reviewed(Some(self.acquirer), &task, &located).await?;
            Ok(Arc::new(located))
        };
        self.located.get(id.clone(), work).await
    }

    async fn open(&self, need: Need, chosen: Chosen) -> Checkout {
        let id = (need.address.clone(), chosen.version.clone());
        let open = async {
            let (located, task) = (self.locate(&id).await?, self.task(&id));
            let package =
                self.opened.get(id.clone(), module_files::of_zip(self.acquirer, &task, located.packed())).await?;
            Ok((located, package))
        };
        match open.await {
            Ok((located, package)) => {
                let choice = Choice::Chosen(Chosen { located: Some(located), ..chosen });
                Checkout { needs: vec![need.with_choice(choice)], package: Some(package) }
            }
            Err(error) => Checkout::failed(need, Some(id.1), error),
        }
    }

    fn task(&self, (address, version): &PackageId) -> Task {
        self.acquirer.task(address, version)
    }
}

/// Reads a module into `root`. Returns its `needs`, with one more for each local module below it that cannot be read.
fn read(callee: &Callee, mut needs: Vec<Need>, root: &mut Root, reader: &Reader) -> Vec<Need> {
    match callee.add_to(root, reader) {
        Ok(errors) => {
            let failed: Vec<_> = errors.into_iter().map(|error| needs[0].failed(error)).collect();
            needs.extend(failed);
        }
        Err(error) => needs[0] = needs[0].failed(error),
    }
    needs
}
