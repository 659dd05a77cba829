//! Reads a module with the local modules that it calls, into the root module that they belong to.

use std::collections::VecDeque;
use std::path::Path;
use std::sync::Arc;

use model::{LockFile, Program, ProviderAddress, Settings, normalize};

use super::parser::Parser;
use crate::error::Error;
use crate::folders::files::read_input;
use crate::folders::folder::Folder;
use crate::folders::mounts::Mounts;
use crate::folders::search::shown;
use crate::guess::{Basis, Guess};
use crate::init::instance::Instance;
use crate::init::working_folder::WorkingFolder;
use crate::module::{Definitions, Module, ModuleSource, SourceFile};
use crate::needs::call::{Call, CallPath, Unfollowed};
use crate::needs::root::Root;
use crate::needs::state::State;
use crate::warning::Warning;

/// Where Terraform's lock file is kept once it has been migrated.
pub const KEPT_TERRAFORM_LOCK: &str = ".terraform.lock.hcl.terraform";
pub(crate) const MAX_CALL_DEPTH: usize = 32;
/// Calls that each pass on their variables to several others multiply.
const MAX_REPEATED_CALLS: usize = 10_000;

#[derive(Default)]
pub struct Reader {
    pub(crate) parser: Parser,
}

impl Reader {
    /// The warnings about the modules that have been read since the last call.
    pub fn take_warnings(&self) -> Vec<Warning> {
        self.parser.take_warnings()
    }

    /// The root module in a folder on disk.
    pub(crate) fn root(&self, mounts: &Mounts, path: &Path, folder: &Folder, program: Program) -> Root {
        let mut root = Root::new(path, program);
        read_lock(&mut root, folder);
        let working = WorkingFolder::new(mounts, path, folder.clone(), None);
        let parsed = self.parser.root_module(folder, program, &working.test_folder());
        if parsed.has_files {
            root.state = State::read(path, parsed.module.backend.as_ref());
        }
        self.add_root_module(&mut root, &working, &CallPath::default());
        root
    }

    /// A configuration file or a lock file that was passed as an argument.
    pub(crate) fn alone(&self, mounts: &Mounts, path: &Path, program: Program) -> Result<Root, Error> {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        let mut root = Root::new(path, program);
        if name == Settings::NAME {
            return Err(Error::SettingsAsSet(path.to_owned()));
        }
        let file = SourceFile { name: name.to_string(), shown_as: shown(path), bytes: read_input(path)? };
        let outcome = if name.to_lowercase().contains(".lock.hcl") {
            LockFile::parse(&file.shown_as, &file.bytes).map(|lock| root.lock = Some(lock))
        } else {
            Module::alone_with_definitions(&file, program).map(|(module, definitions)| {
                self.parser.warn(module.warnings.iter());
                let parent = mounts.absolute(&path.with_file_name("."));
                let working =
                    WorkingFolder::new(mounts, &parent, mounts.folder(&parent).unwrap_or_else(Folder::empty), None);
                let instance = start(&mut root, &working, &module, definitions);
                module.requirements.iter().for_each(|it| root.require(it, &CallPath::default()));
                root.calls = calls_in(&mut root, &module, &instance, &CallPath::default(), 1);
                root.has_configuration = true;
            })
        };
        Ok(Root { error: outcome.err().map(Error::from), ..root })
    }

    /// Adds the module that `init` is run on, with its tests and its local modules. `path` leads to a unit's source.
    pub(crate) fn add_root_module(&self, root: &mut Root, working: &Arc<WorkingFolder>, path: &CallPath) {
        let folder = &working.folder;
        let parsed = self.parser.root_module(folder, root.program, &working.test_folder());
        root.has_configuration = parsed.has_files;
        let instance = start(root, working, &parsed.module, parsed.definitions.clone());
        let Module { requirements, test_requirements, .. } = &parsed.module;
        requirements.iter().chain(test_requirements).for_each(|it| root.require(it, path));
        let errors = self.add_calls(root, folder, &parsed.module, &instance, path);
        parsed.error.clone().into_iter().chain(errors).for_each(|error| root.fail(error));
    }

    /// Adds what the root module in `folder` calls. Returns why any part cannot be read.
    pub(super) fn add_calls(
        &self,
        root: &mut Root,
        folder: &Folder,
        module: &Module,
        instance: &Instance,
        path: &CallPath,
    ) -> Vec<Error> {
        root.visits.note(folder.key(), &instance.scope);
        root.folders.extend(folder.parts());
        let (calls, mut errors) = (calls_in(root, module, instance, path, 1), Vec::new());
        let unread = follow_local(root, folder, calls, &mut errors).into();
        errors.extend(self.read_all(root, unread));
        errors
    }

    /// Adds the requirements and the remote calls of the module in `folder`, which `call` leads to.
    ///
    /// Returns why any part cannot be read.
    pub(crate) fn add(&self, root: &mut Root, folder: &Folder, call: &Call) -> Vec<Error> {
        self.read_all(root, [(folder.clone(), call.clone())].into())
    }

    fn read_all(&self, root: &mut Root, mut unread: VecDeque<(Folder, Call)>) -> Vec<Error> {
        let mut errors = Vec::new();
        loop {
            while let Some((folder, call)) = unread.pop_front() {
                if root.visits.has(&folder.key()) {
                    root.visits.postpone(folder, call);
                } else {
                    unread.extend(self.visit(root, &folder, &call, &mut errors));
                }
            }
            let due = root.visits.take_due();
            match due.first() {
                None => return errors,
                Some((_, call)) if root.visits.repeated > MAX_REPEATED_CALLS => {
                    errors.push(Error::TooManyCalls { place: call.place.clone(), limit: MAX_REPEATED_CALLS });
                    return errors;
                }
                Some(_) => {
                    unread.extend(due.iter().flat_map(|(folder, call)| self.visit(root, folder, call, &mut errors)));
                }
            }
        }
    }

    /// Returns the local modules that the module calls.
    fn visit(&self, root: &mut Root, folder: &Folder, call: &Call, errors: &mut Vec<Error>) -> Vec<(Folder, Call)> {
        if call.depth > MAX_CALL_DEPTH {
            errors.push(Error::CallsTooDeep { place: call.place.clone(), limit: MAX_CALL_DEPTH });
            return Vec::new();
        }
        let (parsed, path) = (self.parser.module(folder, root.program), call.path());
        let site = call.site.as_ref().expect("a unit's source is read as the root module");
        let instance = site.callee(folder, parsed.definitions.clone());
        if !root.visits.has(&folder.key()) {
            root.visits.note(folder.key(), &instance.scope);
            root.folders.extend(folder.parts());
            errors.extend(parsed.error.clone());
            parsed.module.requirements.iter().for_each(|it| root.require(it, &path));
        }
        let calls = calls_in(root, &parsed.module, &instance, &path, call.depth + 1);
        follow_local(root, folder, calls, errors)
    }

    /// Notes the tests in another folder than the one that `init` is known to get, if they need anything more.
    pub(crate) fn note_other_tests(&self, root: &mut Root, test_folder: &str) {
        let Some(working) = root.working_folder.clone() else { return };
        let [read, other] =
            [&working.test_folder(), test_folder].map(|it| self.parser.root_module(&working.folder, root.program, it));
        let calls = other
            .module
            .test_calls
            .iter()
            .filter(|call| read.module.test_calls.iter().all(|it| it.place != call.place));
        let is_required = |address: &ProviderAddress| root.requirements.iter().any(|(it, _)| it.address == *address);
        let providers = other.module.test_requirements.iter().filter(|it| !is_required(&it.address));
        let place = calls.map(|call| &call.place).chain(providers.map(|it| &it.place)).next().cloned();
        root.guesses.extend(place.map(|place| Guess {
            place,
            subject: "the test".to_owned(),
            basis: Basis::TestFolder,
        }));
    }
}

/// The instance of the root module itself.
pub(super) fn start(
    root: &mut Root,
    working: &Arc<WorkingFolder>,
    module: &Module,
    definitions: Arc<Definitions>,
) -> Instance {
    if let Some(host) = module.cloud_host.as_ref().and_then(|host| working.cloud_hostname(host)) {
        root.set_generic_host(host);
    }
    root.working_folder = Some(working.clone());
    Instance::of_root(working, definitions)
}

/// The calls of one instance of a module, which `path` leads to. `depth` is theirs.
fn calls_in(root: &mut Root, module: &Module, instance: &Instance, path: &CallPath, depth: usize) -> Vec<Call> {
    let (host, mut calls) = (root.program.registry(), Vec::new());
    for (block, is_test) in
        module.calls.iter().map(|it| (it, false)).chain(module.test_calls.iter().map(|it| (it, true)))
    {
        let (mut source, guess) = block.source_in(&instance.scope, &host);
        let generated = || Guess { place: block.place.clone(), subject: block.subject(), basis: Basis::Environment };
        root.guesses.extend(guess.or_else(|| (root.defines_from_environment && !block.is_literal).then(generated)));
        if let (ModuleSource::Registry { address, .. }, Some(generic)) = (&mut source, &mut root.generic_host) {
            *address = generic.module(address);
        }
        let site = instance.call_site(block, &source, is_test);
        calls.push(Call::of_block(block, source, site, path, depth));
    }
    calls
}

/// Leaves the remote calls of the module in `folder` to the root, and returns the folders of the local ones.
fn follow_local(root: &mut Root, folder: &Folder, calls: Vec<Call>, errors: &mut Vec<Error>) -> Vec<(Folder, Call)> {
    let mut callees = Vec::new();
    for call in calls {
        let ModuleSource::Local(source) = &call.source else {
            root.calls.push(call);
            continue;
        };
        match folder.join(source) {
            Some(callee) => callees.push((callee, call)),
            None if folder.is_left_behind(source) => {
                errors.push(Error::NotCopied {
                    place: call.place.clone(),
                    subject: call.subject.clone(),
                    path: source.clone(),
                });
            }
            None if folder.is_direct(source) => root.skipped_calls.push((call, Unfollowed::Direct)),
            None => match no_folder(folder, &call, source) {
                Some(error) => errors.push(error),
                None => root.skipped_calls.push((call, Unfollowed::OUTSIDE_PACKAGE)),
            },
        }
    }
    callees
}

/// Gives the root the lock file in `folder`, if there is one and it has none yet.
pub(crate) fn read_lock(root: &mut Root, folder: &Folder) {
    if root.lock.is_some() {
        return;
    }
    let read = |name| Some(folder.read(name)?.and_then(|file| Ok(LockFile::parse(&file.shown_as, &file.bytes)?)));
    let current = read(LockFile::NAME);
    // Once it has been copied back, the kept file is only left over.
    let is_terraforms = matches!(&current, Some(Ok(lock)) if lock.program() == Some(Program::Terraform));
    let kept = (root.program == Program::Terraform && !is_terraforms).then(|| read(KEPT_TERRAFORM_LOCK)).flatten();
    root.has_kept_lock = kept.is_some();
    let Some(lock) = kept.or(current) else { return };
    match lock {
        Ok(lock) => (root.lock, root.lock_source) = (Some(lock), folder.parts().pop()),
        Err(error) => root.fail(error),
    }
}

/// The error for a local call without a folder. `None` if the call leaves its package.
fn no_folder(caller: &Folder, call: &Call, source: &str) -> Option<Error> {
    let place = call.place.clone();
    Some(match caller.path_in_package() {
        Some(path) => Error::NoFolderInPackage { folder: normalize(&format!("{path}/{source}"))?, place },
        None => Error::NoModuleFolder { place, subject: call.subject.clone(), path: source.to_owned() },
    })
}
