//! Reads a module with the local modules that it calls, into the root module that they belong to.

use std::collections::{HashMap, HashSet, VecDeque};
use std::path::Path;
use std::sync::{Arc, Mutex};

use model::{LockFile, Program, Settings, normalize};

use crate::error::Error;
use crate::folders::files::read_input;
use crate::folders::folder::{Folder, FolderKey};
use crate::folders::search::shown;
use crate::module::{Module, ModuleCall, ModuleSource, SourceFile};
use crate::needs::call::{Call, CallPath, Unfollowed};
use crate::needs::root::Root;
use crate::needs::state::State;
use crate::warning::Warning;

/// Where Terraform's lock file is kept once it has been migrated.
pub const KEPT_TERRAFORM_LOCK: &str = ".terraform.lock.hcl.terraform";
pub(crate) const MAX_CALL_DEPTH: usize = 32;

/// Parses a module once, however many root modules call it.
#[derive(Default)]
pub struct Reader {
    warnings: Mutex<Vec<Warning>>,
    parsed: Mutex<HashMap<(FolderKey, Program), Arc<Parsed>>>,
}

#[derive(Default)]
pub(crate) struct Parsed {
    /// With an `error`, it has only the calls of the files that can be read, so that those modules are no roots.
    pub(crate) module: Module,
    pub(crate) error: Option<Error>,
    pub(crate) has_files: bool,
}

impl Reader {
    /// The warnings about the modules that have been read since the last call.
    pub fn take_warnings(&self) -> Vec<Warning> {
        std::mem::take(&mut self.warnings.lock().unwrap())
    }

    fn warn<'a>(&self, warnings: impl Iterator<Item = &'a String>) {
        self.warnings.lock().unwrap().extend(warnings.cloned().map(Warning::InModule));
    }

    /// The root module in a folder on disk.
    pub(crate) fn root(&self, path: &Path, folder: &Folder, program: Program) -> Root {
        let mut root = Root::new(path, program);
        read_lock(&mut root, folder);
        root.error = root.error.take().or(self.add(&mut root, folder, None).into_iter().next());
        let parsed = self.parse(folder, program);
        if parsed.has_files {
            (root.has_configuration, root.state) = (true, State::read(path, parsed.module.backend.as_ref()));
        }
        root
    }

    /// A configuration file or a lock file that was passed as an argument.
    pub(crate) fn alone(&self, path: &Path, program: Program) -> Result<Root, Error> {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        let mut root = Root::new(path, program);
        if name == Settings::NAME {
            return Err(Error::SettingsAsSet(path.to_owned()));
        }
        let file = SourceFile { name: name.to_string(), shown_as: shown(path), bytes: read_input(path)? };
        let outcome = if name.to_lowercase().contains(".lock.hcl") {
            LockFile::parse(&file.shown_as, &file.bytes).map(|lock| root.lock = Some(lock))
        } else {
            Module::read_alone(&file, program).map(|module| {
                self.warn(module.warnings.iter());
                module.calls.iter().chain(&module.test_calls).for_each(|call| root.note_guess(call));
                let calls = module.calls.into_iter().chain(module.test_calls);
                root.calls = calls.map(|call| Call::of_block(call, &CallPath::default(), 1)).collect();
                let requirements = module.requirements.into_iter().chain(module.test_requirements);
                root.requirements = requirements.map(|requirement| (requirement, CallPath::default())).collect();
                root.has_configuration = true;
            })
        };
        Ok(Root { error: outcome.err().map(Error::from), ..root })
    }

    /// Adds the requirements and the remote calls of the module that `call` leads to, or else of the root module.
    ///
    /// Returns why any part cannot be read.
    pub(crate) fn add(&self, root: &mut Root, folder: &Folder, call: Option<&Call>) -> Vec<Error> {
        let mut errors = Vec::new();
        let mut unread = VecDeque::new();
        let (path, depth) = call.map(|call| (call.path(), call.depth)).unwrap_or_default();
        unread.extend(root.folders.insert(folder.key()).then(|| (folder.clone(), path, depth)));
        // A folder that is only one layer of a working folder must still be read if it is called.
        let mut layers = HashSet::new();
        while let Some((folder, path, depth)) = unread.pop_front() {
            layers.extend(folder.parts());
            let Parsed { module, error, .. } = &*self.parse(&folder, root.program);
            errors.extend(error.clone());
            // Only the root's own tests count.
            let tests =
                if depth == 0 { (&module.test_requirements[..], &module.test_calls[..]) } else { Default::default() };
            root.requirements.extend(module.requirements.iter().chain(tests.0).map(|it| (it.clone(), path.clone())));
            for call in module.calls.iter().chain(tests.1) {
                root.note_guess(call);
                let next = || Call::of_block(call.clone(), &path, depth + 1);
                let ModuleSource::Local(source) = &call.source else {
                    root.calls.push(next());
                    continue;
                };
                match folder.join(source) {
                    Some(callee) if root.folders.contains(&callee.key()) => {}
                    Some(_) if depth >= MAX_CALL_DEPTH => {
                        errors.push(Error::CallsTooDeep { place: call.place.clone(), limit: MAX_CALL_DEPTH });
                    }
                    Some(callee) => {
                        root.folders.insert(callee.key());
                        unread.push_back((callee, next().path(), depth + 1));
                    }
                    None if folder.is_direct(source) => root.skipped_calls.push((next(), Unfollowed::Direct)),
                    None => match no_folder(&folder, call, source) {
                        Some(error) => errors.push(error),
                        None => {
                            root.skipped_calls.push((next(), Unfollowed::OUTSIDE_PACKAGE));
                        }
                    },
                }
            }
        }
        root.folders.extend(layers);
        errors
    }

    pub(crate) fn parse(&self, folder: &Folder, program: Program) -> Arc<Parsed> {
        let key = (folder.key(), program);
        if let Some(known) = self.parsed.lock().unwrap().get(&key) {
            return known.clone();
        }
        let parsed = Arc::new(match folder.source_files() {
            Ok(files) => Parsed::of(&files, program),
            Err(error) => Parsed { error: Some(error), ..Parsed::default() },
        });
        self.warn(parsed.module.warnings.iter().filter(|it| folder.is_users_text(it)));
        self.parsed.lock().unwrap().insert(key, parsed.clone());
        parsed
    }
}

impl Parsed {
    fn of(files: &[SourceFile], program: Program) -> Self {
        let (module, error) = match Module::read(files, program) {
            Ok(module) => (module, None),
            Err(error) => {
                let readable = files.iter().filter_map(|file| Module::read_alone(file, program).ok());
                (
                    Module { calls: readable.flat_map(|module| module.calls).collect(), ..Module::default() },
                    Some(error.into()),
                )
            }
        };
        Self { module, error, has_files: !files.is_empty() }
    }
}

/// Gives the root the lock file in `folder`, if there is one and it has none yet.
pub(crate) fn read_lock(root: &mut Root, folder: &Folder) {
    let mut names = [KEPT_TERRAFORM_LOCK, LockFile::NAME].into_iter().skip(usize::from(root.program == Program::Tofu));
    let Some(file) = names.find_map(|name| folder.read(name)).filter(|_| root.lock.is_none()) else { return };
    match file.and_then(|file| Ok(LockFile::parse(&file.shown_as, &file.bytes)?)) {
        Ok(lock) => root.lock = Some(lock),
        Err(error) => root.fail(error),
    }
}

/// The error for a local call without a folder. `None` if the call leaves its package.
fn no_folder(caller: &Folder, call: &ModuleCall, source: &str) -> Option<Error> {
    let place = call.place.clone();
    Some(match caller.path_in_package() {
        Some(path) => Error::NoFolderInPackage { folder: normalize(&format!("{path}/{source}"))?, place },
        None => Error::NoModuleFolder { place, name: call.name.clone(), path: source.to_owned() },
    })
}
