//! Follows a root's calls of registry and git modules: chooses each version, gets its package, and reads what it requires.

use std::sync::Arc;

use futures::future::join_all;
use model::{
    Address, ModuleAddress, ModuleCall, ModuleConstraints, ModuleSource, OciSource, Place, Platform, Program, Version,
    normalize,
};
use oci::Memo;

use super::folder::Folder;
use super::git_modules::{Checkout, GitModules};
use super::oci_sources::{Identified, OciSources};
use super::package::Package;
use super::reader::{MAX_CALL_DEPTH, Reader};
use super::root::{Call, CalledModule, Root};
use super::terragrunt::UnitReader;
use super::versions::{Chooser, Chosen};
use crate::acquire::{Acquirer, Candidate, Stored, Task, is_mirrored, locate, recheck};
use crate::context::Context;
use crate::error::{Error, Missing, Unfollowed, Usage};

type PackageId = (ModuleAddress, Version);

/// Each package is located, and each module is parsed, once for all roots.
pub(super) struct CallFollower<'a> {
    context: &'a Context,
    acquirer: &'a Acquirer<'a>,
    chooser: &'a Chooser<'a>,
    oci_sources: OciSources<'a>,
    /// `None` if git sources are not followed.
    git_modules: Option<GitModules<'a>>,
    reader: Arc<Reader>,
    identified: Memo<(OciSource, Program), Identified>,
    mirrored: Memo<PackageId, bool>,
    located: Memo<PackageId, Result<Arc<Candidate>, Error>>,
    rechecked: Memo<PackageId, Result<(), Error>>,
    opened: Memo<PackageId, Result<Arc<Package>, Error>>,
}

/// What a call leads to.
struct Callee {
    /// The first is the module itself, and any others are its git submodules.
    modules: Vec<CalledModule>,
    /// `None` if the module has failed, or if it `is_direct`.
    folder: Option<Folder>,
    /// Whether the folder is in a git submodule that consumers fetch themselves.
    is_direct: bool,
}

impl<'a> CallFollower<'a> {
    pub(super) fn new(
        context: &'a Context,
        acquirer: &'a Acquirer<'a>,
        chooser: &'a Chooser<'a>,
        oci_sources: OciSources<'a>,
        follows_git: bool,
    ) -> Self {
        let (identified, mirrored, located, rechecked, opened) = Default::default();
        let git_modules = follows_git.then(|| GitModules::new(context, acquirer, chooser));
        let reader = Arc::new(Reader::new(&context.events));
        Self {
            context,
            acquirer,
            chooser,
            oci_sources,
            git_modules,
            reader,
            identified,
            mirrored,
            located,
            rechecked,
            opened,
        }
    }

    /// Returns several roots if `root` stands for a Terragrunt stack that had to be downloaded.
    pub(super) async fn follow(&self, mut root: Root) -> Vec<Root> {
        while root.error.is_none() {
            root.skip_unfollowable_calls(&self.context.config, self.git_modules.is_some());
            let level = match root.calls.iter().position(|call| call.depth == 0) {
                // The files of a Terragrunt source may replace the calls that are known so far.
                Some(source) => vec![root.calls.remove(source)],
                None if root.calls.is_empty() => break,
                None => std::mem::take(&mut root.calls),
            };
            let callees = join_all(level.iter().map(|call| self.callee(call, root.program))).await;
            let (reader, mut found) = (self.reader.clone(), Vec::new());
            for (callee, call) in callees.into_iter().zip(level) {
                match callee {
                    Ok(Callee { modules, folder: Some(source), .. }) if call.depth == 0 => {
                        root.modules.extend(modules);
                        let roots =
                            oci::blocking(move || UnitReader::new(&reader, root.program).resume(root, source)).await;
                        return join_all(roots.into_iter().map(|it| Box::pin(self.follow(it))))
                            .await
                            .into_iter()
                            .flatten()
                            .collect();
                    }
                    Ok(callee) if callee.is_direct => {
                        root.modules.extend(callee.modules);
                        root.skipped_calls.push((call, Unfollowed::Direct));
                    }
                    Ok(callee) => found.push((callee, call.depth)),
                    Err(reason) => root.skipped_calls.push((call, reason)),
                }
            }
            root = oci::blocking(move || {
                for (callee, depth) in found {
                    callee.add_to(&mut root, &reader, depth);
                }
                root
            })
            .await;
        }
        vec![root]
    }

    async fn callee(&self, Call { call, depth }: &Call, program: Program) -> Result<Callee, Unfollowed> {
        let (Checkout { mut modules, package }, path) = match (&call.source, &self.git_modules) {
            (ModuleSource::Git(source), Some(git_modules)) => {
                (git_modules.checkout(source).await, source.subdir.clone())
            }
            (ModuleSource::Oci(source), _) => {
                match self.identified.get((source.clone(), program), self.oci_sources.identify(source, program)).await {
                    // The source's own `//subdir` is relative to the top of the zip.
                    Identified::Module(address, version) => {
                        if let Err(error) = self.chooser.check(&address.clone().into(), &version, None) {
                            return Ok(Callee::failed(address, Some(version), error));
                        }
                        (self.open((address, version)).await, source.subdir.clone())
                    }
                    Identified::Unknown(reason) => return Err(Unfollowed::Other(reason)),
                    Identified::Failed(address, error) => return Ok(Callee::failed(address, None, error)),
                }
            }
            (ModuleSource::Registry { address, subdir, constraints }, _) => {
                let (package, warnings) = match self.choose(address, constraints, &call.place).await {
                    Ok(Chosen { version, warnings }) => ((address.clone(), version), warnings),
                    Err(error) => {
                        let version = constraints.pinned().filter(|_| matches!(error, Error::Refused(_)));
                        return Ok(Callee::failed(address.clone(), version, error));
                    }
                };
                let top = match self.top_folder(&package, constraints.pinned().is_some()).await {
                    Ok(top) => top,
                    Err(error) => return Ok(Callee::failed(package.0, Some(package.1), error)),
                };
                let mut checkout = self.open(package).await;
                checkout.modules[0].warnings = warnings;
                (checkout, format!("{top}/{}", subdir.as_deref().unwrap_or_default()))
            }
            _ => unreachable!("other calls have been skipped"),
        };
        let path = normalize(&path).ok_or(Unfollowed::Other("its source is outside the package"))?;
        let is_direct = package.as_ref().is_some_and(|package| package.is_direct(&path));
        let folder = package
            .filter(|_| !is_direct)
            .map(|package| folder_in(&package, path, call, *depth))
            .transpose()
            .unwrap_or_else(|error| {
                modules[0].outcome = Err(error);
                None
            });
        Ok(Callee { modules, folder, is_direct })
    }

    /// A pinned version that is mirrored needs no origin. Any other is listed, because `1.0.0` also matches `1.0.0+a`.
    async fn choose(
        &self,
        address: &ModuleAddress,
        constraints: &ModuleConstraints,
        place: &Place,
    ) -> Result<Chosen<Version>, Error> {
        let mut fixed = None;
        self.chooser.check_range(&address.clone().into(), constraints)?;
        if let Some(package) = constraints.pinned().map(|version| (address.clone(), version))
            && self.mirrored.get(package.clone(), is_mirrored(self.acquirer, &self.task(&package))).await
        {
            fixed = Some(package.1);
        }
        self.chooser.choose_one(&address.clone().into(), fixed.as_ref(), constraints, place).await
    }

    /// The folder of the package that its address refers to. A version that a range chose is compared with its origin.
    async fn top_folder(&self, package: &PackageId, is_pinned: bool) -> Result<String, Error> {
        let located = self.locate(package).await?;
        if !is_pinned {
            self.rechecked.get(package.clone(), recheck(self.acquirer, &self.task(package), stored(&located))).await?;
        }
        Ok(located.found.metadata().into_values().find_map(|metadata| metadata.subdir).unwrap_or_default())
    }

    async fn locate(&self, package: &PackageId) -> Result<Arc<Candidate>, Error> {
        let work = async {
            let task = self.task(package);
            let published = self.acquirer.published(&task).await?;
            locate(self.acquirer, &task, published.as_ref()).await.map(Arc::new)
        };
        self.located.get(package.clone(), work).await
    }

    async fn open(&self, id: PackageId) -> Checkout {
        let (located, task) = (self.locate(&id).await, self.task(&id));
        let open = async {
            let zip = self.acquirer.zip_file(&task, stored(&*located.clone()?), &Platform::ANY).await?;
            let name = task.label(&Platform::ANY);
            oci::blocking(move || Package::of_zip(name, &zip).map(Arc::new)).await
        };
        let package = self.opened.get(id.clone(), open).await;
        let outcome = package.clone().and(located);
        let module = CalledModule { address: id.0.into(), version: Some(id.1), outcome, warnings: Vec::new() };
        Checkout { modules: vec![module], package: package.ok() }
    }

    fn task(&self, (address, version): &PackageId) -> Task {
        self.acquirer.task(&Address::from(address.clone()), version)
    }
}

impl Callee {
    fn failed(address: ModuleAddress, version: Option<Version>, error: Error) -> Self {
        Self {
            modules: vec![CalledModule { address: address.into(), version, outcome: Err(error), warnings: Vec::new() }],
            folder: None,
            is_direct: false,
        }
    }

    fn add_to(mut self, root: &mut Root, reader: &Reader, depth: usize) {
        if let Some(folder) = &self.folder {
            let module = self.modules[0].clone();
            let failed = |error| CalledModule { outcome: Err(error), ..module.clone() };
            match reader.parse(folder, root.program).error.clone() {
                Some(error) => self.modules[0] = failed(error),
                None => self.modules.extend(reader.add(root, folder, depth).into_iter().map(failed)),
            }
        }
        root.modules.extend(self.modules);
    }
}

fn stored(located: &Candidate) -> &Stored {
    located.found.stored().expect("a module is packed when it is located")
}

fn folder_in(package: &Arc<Package>, path: String, call: &ModuleCall, depth: usize) -> Result<Folder, Error> {
    let place = call.place.clone();
    if depth > MAX_CALL_DEPTH {
        return Err(Usage::CallsTooDeep { place, limit: MAX_CALL_DEPTH }.into());
    }
    Folder::in_package(package, &path).ok_or_else(|| Missing::ModuleFolder { folder: path, place }.into())
}
