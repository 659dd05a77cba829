//! What one module needs, read from its files as tofu reads them: providers, and other modules.

mod files;

mod declarations;

mod scope;

mod backend;
mod calls;
mod requirements;

mod outline;

pub use backend::Backend;
pub use calls::{ModuleCall, ModuleSource};
pub use files::{SourceFile, is_configuration_file, is_test_file};
pub(crate) use files::{is_override_file, may_end_configuration_file};
pub(crate) use outline::Outline;
pub use requirements::Requirement;

use declarations::Declarations;
use files::Role;
use model::syntax::SourceText;
use model::{InputError, Program};
use requirements::LocalNames;
use scope::Scope;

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
    /// Each starts with its file and line.
    pub warnings: Vec<String>,
}

impl Module {
    /// Reads the files of a folder that the program would read. They can be given in any order.
    pub fn read(files: &[SourceFile], program: Program) -> Result<Self, InputError> {
        Self::read_in_order(&files::select(files, program), program)
    }

    /// Reads one file as a complete module, whatever its name.
    pub fn read_alone(file: &SourceFile, program: Program) -> Result<Self, InputError> {
        Self::read_in_order(&[(Role::Ordinary, file)], program)
    }

    fn read_in_order(files: &[(Role, &SourceFile)], program: Program) -> Result<Self, InputError> {
        let sources = files.iter().map(|(_, file)| file.source()).collect::<Result<Vec<_>, _>>()?;
        let bodies = sources.iter().map(SourceText::parse).collect::<Result<Vec<_>, _>>()?;
        let mut declarations = Declarations::default();
        for ((role, _), body) in files.iter().zip(&bodies) {
            body.iter().try_for_each(|entry| declarations.add(entry, *role))?;
        }

        let host = program.registry();
        let mut warnings = std::mem::take(&mut declarations.warnings);
        let scope = Scope::new(&declarations);
        let names = LocalNames::read(&declarations.required_providers, &scope, &host)?;
        Ok(Self {
            requirements: names.requirements(&declarations)?,
            test_requirements: names.test_requirements(&declarations)?,
            calls: calls::read(declarations.modules(), &scope, &host, &mut warnings)?,
            test_calls: calls::read(&declarations.test_modules, &scope, &host, &mut warnings)?,
            backend: declarations.backend.map(|block| Backend::of(block, &scope)),
            warnings,
        })
    }
}
