//! What one module needs, read from its files as tofu reads them: providers, and other modules.

mod files;

mod declarations;

mod definitions;

mod scope;
mod variables_file;

mod backend;
mod calls;
mod requirements;

mod outline;

pub use backend::{Backend, CloudHost};
pub use calls::{ModuleCall, ModuleSource};
pub(crate) use definitions::Definitions;
pub use files::{SourceFile, is_configuration_file, is_test_file};
pub(crate) use files::{is_automatic_variables_file, is_override_file, is_variables_file, may_end_configuration_file};
pub(crate) use outline::Outline;
pub use requirements::Requirement;
pub(crate) use scope::{Given, Scope, Surroundings};
pub(crate) use variables_file::VariablesFile;

use std::sync::Arc;

use declarations::Declarations;
use files::Role;
use model::syntax::SourceText;
use model::{InputError, Program};
use requirements::LocalNames;

use crate::evaluate::Budget;

/// How many bytes of values one module may compute without its caller.
const MAX_WORK: usize = 16 << 20;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Module {
    /// One for each address, sorted.
    pub requirements: Vec<Requirement>,
    pub calls: Vec<ModuleCall>,
    /// From test files, which count only in a root module.
    pub test_requirements: Vec<Requirement>,
    pub test_calls: Vec<ModuleCall>,
    /// `None` if it has no `backend` or `cloud` block.
    pub backend: Option<Backend>,
    pub cloud_host: Option<CloudHost>,
    /// Each starts with its file and line.
    pub warnings: Vec<String>,
}

impl Module {
    /// Reads the files of a folder that the program would read. They can be given in any order.
    pub fn read(files: &[SourceFile], program: Program) -> Result<Self, InputError> {
        Ok(Self::with_definitions(files, program)?.0)
    }

    pub(crate) fn with_definitions(
        files: &[SourceFile],
        program: Program,
    ) -> Result<(Self, Arc<Definitions>), InputError> {
        Self::read_in_order(&files::select(files, program), program)
    }

    /// Reads one file as a complete module, whatever its name.
    pub fn read_alone(file: &SourceFile, program: Program) -> Result<Self, InputError> {
        Ok(Self::alone_with_definitions(file, program)?.0)
    }

    pub(crate) fn alone_with_definitions(
        file: &SourceFile,
        program: Program,
    ) -> Result<(Self, Arc<Definitions>), InputError> {
        Self::read_in_order(&[(Role::Ordinary, file)], program)
    }

    fn read_in_order(files: &[(Role, &SourceFile)], program: Program) -> Result<(Self, Arc<Definitions>), InputError> {
        let sources = files.iter().map(|(_, file)| file.source()).collect::<Result<Vec<_>, _>>()?;
        let bodies = sources.iter().map(SourceText::parse).collect::<Result<Vec<_>, _>>()?;
        let mut declarations = Declarations::default();
        for ((role, _), body) in files.iter().zip(&bodies) {
            body.iter().try_for_each(|entry| declarations.add(entry, *role))?;
        }

        let (host, budget) = (program.registry(), Arc::new(Budget::new(MAX_WORK)));
        let definitions = Arc::new(Definitions::of(&declarations, &budget));
        let scope = Scope::of_root(definitions.clone(), budget, None);
        let names = LocalNames::read(&declarations.required_providers, &scope, program)?;
        let (requirements, test_requirements) =
            (names.requirements(&declarations)?, names.test_requirements(&declarations)?);
        let blocks = declarations.modules().chain(&declarations.test_modules).enumerate();
        let calls = blocks.map(|(number, block)| ModuleCall::read(block, number, &scope, &host));
        let mut calls = calls.collect::<Result<Vec<_>, _>>()?;
        let test_calls = calls.split_off(calls.len() - declarations.test_modules.len());
        calls.extend(declarations.symbols.iter().map(|block| ModuleCall::of_symbols(block)));
        let module = Self {
            requirements,
            calls,
            test_requirements,
            test_calls,
            backend: declarations.backend.map(|block| Backend::of(block, &scope)),
            cloud_host: declarations.backend.and_then(|block| CloudHost::of(block, &scope)),
            warnings: declarations.warnings,
        };
        Ok((module, definitions))
    }
}
