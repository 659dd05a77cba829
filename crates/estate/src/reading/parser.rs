//! Parses a module once, however many root modules call it.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use model::Program;

use crate::error::Error;
use crate::folders::folder::{Folder, FolderKey};
use crate::module::{Definitions, Module, SourceFile, is_configuration_file, is_test_file};
use crate::warning::Warning;

/// With the test folder, if the module was read with its tests.
type Key = (FolderKey, Program, Option<String>);

#[derive(Default)]
pub(crate) struct Parser {
    warnings: Mutex<Vec<Warning>>,
    parsed: Mutex<HashMap<Key, Arc<Parsed>>>,
}

#[derive(Default)]
pub(crate) struct Parsed {
    /// With an `error`, it has only the constant calls of the readable files, so that those modules are no roots.
    pub(crate) module: Module,
    pub(crate) definitions: Arc<Definitions>,
    pub(crate) error: Option<Error>,
    pub(crate) has_files: bool,
}

impl Parser {
    pub(crate) fn take_warnings(&self) -> Vec<Warning> {
        std::mem::take(&mut self.warnings.lock().unwrap())
    }

    pub(crate) fn warn<'a>(&self, warnings: impl Iterator<Item = &'a String>) {
        self.warnings.lock().unwrap().extend(warnings.cloned().map(Warning::InModule));
    }

    /// The module without its tests, as a caller sees it.
    pub(crate) fn module(&self, folder: &Folder, program: Program) -> Arc<Parsed> {
        self.remembered((folder.key(), program, None), || {
            let parsed = Parsed::of(folder.files(is_configuration_file), program);
            self.warn(parsed.module.warnings.iter().filter(|it| folder.is_users_text(it)));
            Arc::new(parsed)
        })
    }

    /// The module with the tests that are beside it and in `test_folder`.
    pub(crate) fn root_module(&self, folder: &Folder, program: Program, test_folder: &str) -> Arc<Parsed> {
        self.remembered((folder.key(), program, Some(test_folder.to_owned())), || {
            let alone = self.module(folder, program);
            match test_files(folder, test_folder) {
                // To tofu, a folder with nothing but tests is empty.
                Ok(tests) if tests.is_empty() || (program == Program::Tofu && !alone.has_files) => alone,
                tests => {
                    let files = tests.and_then(|tests| Ok([folder.files(is_configuration_file)?, tests].concat()));
                    Arc::new(Parsed::of(files, program))
                }
            }
        })
    }

    fn remembered(&self, key: Key, parse: impl FnOnce() -> Arc<Parsed>) -> Arc<Parsed> {
        if let Some(known) = self.parsed.lock().unwrap().get(&key) {
            return known.clone();
        }
        let parsed = parse();
        self.parsed.lock().unwrap().insert(key, parsed.clone());
        parsed
    }
}

fn test_files(folder: &Folder, test_folder: &str) -> Result<Vec<SourceFile>, Error> {
    let below = folder.join(test_folder).filter(|it| it.key() != folder.key());
    let below = below.map(|it| it.files(is_test_file)).transpose()?.into_iter().flatten();
    let below = below.map(|file| SourceFile { name: format!("{test_folder}/{}", file.name), ..file });
    Ok(folder.files(is_test_file)?.into_iter().chain(below).collect())
}

impl Parsed {
    fn of(files: Result<Vec<SourceFile>, Error>, program: Program) -> Self {
        let files = match files {
            Ok(files) => files,
            Err(error) => return Self { error: Some(error), ..Self::default() },
        };
        let has_files = !files.is_empty();
        match Module::with_definitions(&files, program) {
            Ok((module, definitions)) => Self { module, definitions, error: None, has_files },
            Err(error) => {
                let readable = files.iter().filter_map(|file| Module::read_alone(file, program).ok());
                let calls = readable.flat_map(|module| module.calls).filter(|call| !call.is_dynamic).collect();
                Self {
                    module: Module { calls, ..Module::default() },
                    error: Some(error.into()),
                    has_files,
                    ..Self::default()
                }
            }
        }
    }
}
