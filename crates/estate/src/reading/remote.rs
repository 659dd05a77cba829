//! Reads a remote module into the root module that calls it, once its package has been fetched.

use std::collections::BTreeSet;
use std::path::Path;
use std::sync::Arc;

use model::{DirectPrefix, Program, normalize};

use super::parser::Parser;
use super::reader::{MAX_CALL_DEPTH, Reader, start};
use super::units::UnitReader;
use crate::error::Error;
use crate::folders::folder::Folder;
use crate::folders::mounts::Mounts;
use crate::folders::package::Package;
use crate::init::working_folder::WorkingFolder;
use crate::module::{ModuleSource, Requirement, is_configuration_file};
use crate::needs::call::{Call, CallPath, Unfollowed};
use crate::needs::root::Root;

/// The folder of a package that a call leads to.
pub struct Callee {
    call: Call,
    folder: Folder,
}

impl Callee {
    /// `path` is from the top of the package. The outer error says why the call is skipped, and the inner why it fails.
    pub fn find(call: &Call, package: &Arc<Package>, path: &str) -> Result<Result<Self, Error>, Unfollowed> {
        let path = normalize(path).ok_or(Unfollowed::OUTSIDE_PACKAGE)?;
        let place = call.place.clone();
        if package.is_direct(&path) {
            return Err(Unfollowed::Direct);
        }
        Ok(match Folder::in_package(package, &path) {
            _ if call.depth > MAX_CALL_DEPTH => Err(Error::CallsTooDeep { place, limit: MAX_CALL_DEPTH }),
            Some(folder) => Ok(Self { call: call.clone(), folder }),
            None => Err(Error::NoFolderInPackage { folder: path, place }),
        })
    }

    /// Adds the module's requirements and its own remote calls to `root`.
    ///
    /// Fails if the module itself cannot be parsed, and otherwise returns the errors of the local modules below it.
    pub fn add_to(&self, root: &mut Root, reader: &Reader) -> Result<Vec<Error>, Error> {
        match reader.parser.module(&self.folder, root.program).error.clone() {
            Some(error) => Err(error),
            None => Ok(reader.add(root, &self.folder, &self.call)),
        }
    }

    /// Finishes reading a Terragrunt unit or stack whose source this is. A stack gives any number of roots.
    pub fn resume(self, root: Root, reader: &Reader) -> Vec<Root> {
        UnitReader::new(reader, root.program).resume(root, &self.call, self.folder)
    }
}

/// The calls that tofu would follow out of the module in the folder `path` of a package, other than `direct` ones.
pub fn calls_of(package: &Arc<Package>, path: &str, direct: &[DirectPrefix]) -> Vec<Call> {
    let mut root = Root::new(Path::new(""), Program::Tofu);
    if let Some(folder) = Folder::in_package(package, path) {
        let reader = Reader::default();
        let (working, parsed) = (
            WorkingFolder::new(&Mounts::default(), Path::new(""), folder.clone(), None),
            reader.parser.module(&folder, Program::Tofu),
        );
        let instance = start(&mut root, &working, &parsed.module, parsed.definitions.clone());
        reader.add_calls(&mut root, &folder, &parsed.module, &instance, &CallPath::default());
    }
    root.skip_direct_calls(direct);
    root.calls
}

/// What any module in a package requires and calls itself, other than its examples and tests.
pub fn needs_of(package: &Arc<Package>) -> (Vec<Requirement>, Vec<ModuleSource>) {
    let files = package.below("").map(|path| path.rsplit_once('/').unwrap_or(("", path)));
    let folders: BTreeSet<_> =
        files.filter(|(_, name)| is_configuration_file(name)).map(|(folder, _)| folder).collect();
    let is_used = |path: &&str| !path.split('/').any(|name| ["example", "examples", "test", "tests"].contains(&name));
    let (parser, mut requirements, mut sources) = (Parser::default(), Vec::new(), Vec::new());
    for folder in folders.into_iter().filter(is_used).filter_map(|path| Folder::in_package(package, path)) {
        let module = &parser.module(&folder, Program::Tofu).module;
        requirements.extend(module.requirements.iter().cloned());
        sources.extend(module.calls.iter().map(|call| call.source.clone()));
    }
    (requirements, sources)
}
