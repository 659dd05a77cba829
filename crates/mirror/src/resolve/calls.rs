//! Follows a root's calls of registry modules: chooses each version, gets its package, and reads what it requires.

use std::collections::HashSet;
use std::io::{BufReader, Read};
use std::path::Path;
use std::sync::Arc;

use futures::future::join_all;
use model::{
    Address, Module, ModuleAddress, ModuleCall, ModuleConstraints, ModuleSource, OciSource, Place, Platform, Program,
    SourceFile, Version,
};
use oci::Memo;

use super::oci_sources::{Identified, OciSources};
use super::root::{CalledModule, MAX_CALL_DEPTH, Root, SkippedCall};
use super::versions::Chooser;
use crate::acquire::{Acquirer, Candidate, Stored, Task, is_mirrored, locate, recheck};
use crate::error::{Error, Missing, Unusable};
use crate::packing::normalize;

/// The most configuration that is read from one folder of a package.
const MAX_FOLDER_SIZE: u64 = 4 * model::MAX_FILE_SIZE;

type PackageId = (ModuleAddress, Version);
/// `None` if the package has no such folder.
type Parsed = Option<Arc<Module>>;

/// Each package is located, and each module is parsed, once for all roots.
pub(super) struct CallFollower<'a> {
    acquirer: &'a Acquirer<'a>,
    chooser: &'a Chooser<'a>,
    oci_sources: OciSources<'a>,
    identified: Memo<(OciSource, Program), Identified>,
    mirrored: Memo<PackageId, bool>,
    located: Memo<PackageId, Result<Arc<Candidate>, Error>>,
    rechecked: Memo<PackageId, Result<(), Error>>,
    parsed: Memo<(Folder, Program), Result<Parsed, Error>>,
}

/// One module within a package.
#[derive(Clone, PartialEq, Eq, Hash)]
struct Folder {
    package: PackageId,
    /// Empty for the package's top level.
    path: String,
}

enum Callee {
    Folder(Folder),
    Failed(Box<CalledModule>),
    Skipped(&'static str),
}

impl<'a> CallFollower<'a> {
    pub(super) fn new(acquirer: &'a Acquirer<'a>, chooser: &'a Chooser<'a>, oci_sources: OciSources<'a>) -> Self {
        let (identified, mirrored, located, rechecked, parsed) = Default::default();
        Self { acquirer, chooser, oci_sources, identified, mirrored, located, rechecked, parsed }
    }

    pub(super) async fn follow(&self, root: &mut Root) {
        let mut calls: Vec<_> = root.calls.drain(..).map(|(call, depth)| (None, call, depth)).collect();
        let mut seen = HashSet::new();
        while !calls.is_empty() {
            let level = std::mem::take(&mut calls);
            let callees =
                join_all(level.iter().map(|(caller, call, _)| self.callee(caller.as_ref(), call, root.program))).await;
            for (callee, (_, call, depth)) in callees.into_iter().zip(level) {
                match callee {
                    Callee::Folder(folder) if seen.insert(folder.clone()) => {
                        let outcome = self.module(&folder, root.program, &call.place, depth).await;
                        let outcome = outcome.map(|(located, module)| {
                            root.requirements.extend(module.requirements.iter().cloned());
                            calls.extend(
                                module.calls.iter().map(|call| (Some(folder.clone()), call.clone(), depth + 1)),
                            );
                            located
                        });
                        let (address, version) = folder.package;
                        root.modules.push(CalledModule { address, version: Some(version), outcome });
                    }
                    Callee::Folder(_) => {}
                    Callee::Failed(failure) => root.modules.push(*failure),
                    Callee::Skipped(reason) => root.skipped_calls.push(SkippedCall { call, reason }),
                }
            }
        }
    }

    async fn callee(&self, caller: Option<&Folder>, call: &ModuleCall, program: Program) -> Callee {
        let (package, path) = match (&call.source, caller) {
            (ModuleSource::Remote, _) => return Callee::Skipped("its source is not a registry address"),
            (ModuleSource::Computed, _) => return Callee::Skipped("its source or version is not a constant"),
            (ModuleSource::Local(_), None) => {
                return Callee::Skipped("the set is a single file, so its local modules are not read");
            }
            (ModuleSource::Local(source), Some(caller)) => {
                (caller.package.clone(), format!("{}/{source}", caller.path))
            }
            (ModuleSource::Oci(source), _) => {
                match self.identified.get((source.clone(), program), self.oci_sources.identify(source, program)).await {
                    // The source's own `//subdir` is relative to the top of the zip.
                    Identified::Module(address, version) => ((address, version), source.subdir.clone()),
                    Identified::Unknown(reason) => return Callee::Skipped(reason),
                    Identified::Failed(address, error) => {
                        return Callee::Failed(Box::new(CalledModule { address, version: None, outcome: Err(error) }));
                    }
                }
            }
            (ModuleSource::Registry { address, subdir, constraints }, _) => {
                let failed = |version, error| {
                    Callee::Failed(Box::new(CalledModule { address: address.clone(), version, outcome: Err(error) }))
                };
                let package = match self.choose(address, constraints, &call.place).await {
                    Ok(version) => (address.clone(), version),
                    Err(error) => return failed(None, error),
                };
                match self.top_folder(&package, constraints.pinned().is_some()).await {
                    Ok(top) => (package, format!("{top}/{}", subdir.as_deref().unwrap_or_default())),
                    Err(error) => return failed(Some(package.1), error),
                }
            }
        };
        normalize(&path).map_or(Callee::Skipped("its source is outside the package"), |path| {
            Callee::Folder(Folder { package, path })
        })
    }

    /// A pinned version that is mirrored needs no origin. Any other is listed, because `1.0.0` also matches `1.0.0+a`.
    async fn choose(
        &self,
        address: &ModuleAddress,
        constraints: &ModuleConstraints,
        place: &Place,
    ) -> Result<Version, Error> {
        let mut fixed = None;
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

    async fn module(
        &self,
        folder: &Folder,
        program: Program,
        place: &Place,
        depth: usize,
    ) -> Result<(Arc<Candidate>, Arc<Module>), Error> {
        if depth > MAX_CALL_DEPTH {
            return Err(Unusable::CallsTooDeep { place: place.clone(), limit: MAX_CALL_DEPTH }.into());
        }
        let located = self.locate(&folder.package).await?;
        let parse = async {
            let task = self.task(&folder.package);
            let zip = self.acquirer.zip_file(&task, stored(&located), &Platform::ANY).await?;
            let (path, name) = (folder.path.clone(), task.label(&Platform::ANY));
            oci::blocking(move || {
                let files =
                    source_files(&zip, &path, &name).map_err(|error| Unusable::UnreadableModule(error.to_string()))?;
                Ok(files.map(|files| Module::read(&files, program)).transpose()?.map(Arc::new))
            })
            .await
        };
        let module = self.parsed.get((folder.clone(), program), parse).await?;
        Ok((
            located,
            module.ok_or_else(|| Missing::ModuleFolder { folder: folder.path.clone(), place: place.clone() })?,
        ))
    }

    fn task(&self, (address, version): &PackageId) -> Task {
        self.acquirer.task(&Address::from(address.clone()), version)
    }
}

fn stored(located: &Candidate) -> &Stored {
    located.found.stored().expect("a module is packed when it is located")
}

/// The configuration files directly in `folder` of a zip.
fn source_files(zip: &Path, folder: &str, package: &str) -> std::io::Result<Option<Vec<SourceFile>>> {
    let mut zip = zip::ZipArchive::new(BufReader::new(fs_err::File::open(zip)?))?;
    let prefix = if folder.is_empty() { String::new() } else { format!("{folder}/") };
    let (mut files, mut exists, mut total) = (Vec::new(), false, 0);
    for number in 0..zip.len() {
        let path = normalize(&String::from_utf8_lossy(zip.by_index_data(number)?.name_raw())).unwrap_or_default();
        let Some(name) = path.strip_prefix(&prefix) else { continue };
        exists = true;
        if !name.contains('/') && model::is_configuration_file(name) {
            let mut bytes = Vec::new();
            total += zip.by_index(number)?.take(model::MAX_FILE_SIZE + 1).read_to_end(&mut bytes)? as u64;
            if total > MAX_FOLDER_SIZE {
                return Err(std::io::Error::other("its configuration files are over the limit of 64 MiB"));
            }
            files.push(SourceFile { name: name.to_owned(), shown_as: format!("{package}//{path}"), bytes });
        }
    }
    Ok(exists.then_some(files))
}
