//! What a unit runs tofu on: its source and its generated files, merged from the files that it includes.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use model::{InputError, Place, Program};

use super::file::ConfigFile;
use super::generated::{self, GeneratedFile};
use super::inputs::Inputs;
use super::scope::{FromStack, Layer, Machine, Scope};
use super::source::Source;
use crate::evaluate::{Doubt, Value};
use crate::guess::{Basis, Guess};

pub struct Unit {
    /// `None` if tofu runs on the unit's own files.
    pub source: Option<(Source, Place)>,
    /// With `update_source_with_cas`, a local source is relative to the folder that the unit was copied from.
    pub is_source_in_catalog: bool,
    pub generated: Vec<GeneratedFile>,
    /// The patterns of `exclude_from_copy`.
    pub(crate) excluded_from_copy: Vec<String>,
    /// Whether Terragrunt copies the lock file that `init` writes into the unit's folder.
    pub(crate) gets_lock_file: bool,
    pub(crate) program: NamedProgram,
    pub(crate) inputs: Arc<Inputs>,
    pub doubts: Vec<Doubt>,
    pub(crate) guess: Option<Guess>,
    /// Whether a generated local, default or argument of a module call depends on the environment.
    pub(crate) defines_from_environment: bool,
    /// The folders of the units that it depends on, as far as they can be computed.
    pub(crate) dependencies: Vec<PathBuf>,
    pub(crate) download_dir: Option<PathBuf>,
}

/// The program that `TG_TF_PATH` or `terraform_binary` names.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum NamedProgram {
    None,
    /// A wrapper, or a value that cannot be computed.
    Unknown,
    Is(Program),
}

impl Unit {
    /// `path` is that of `file`. Also returns the files that it includes, which are known even if it is invalid.
    pub fn read(
        machine: Arc<dyn Machine>,
        path: &Path,
        file: &ConfigFile,
        from_stack: FromStack,
        program: Program,
    ) -> (Result<Self, InputError>, Vec<PathBuf>) {
        let scope = Scope::start(machine, path, file, from_stack);
        let complete = |mut unit: Self| {
            if let Some(hidden) = scope.without_environment() {
                unit.compare_with(Self::of(&hidden, program));
            }
            Self { dependencies: dependencies(&scope), download_dir: download_dir(&scope), ..unit }
        };
        (Self::of(&scope, program).map(complete), scope.included_paths())
    }

    /// `hidden` is the same unit without the environment.
    fn compare_with(&mut self, hidden: Result<Self, InputError>) {
        let guess = |place, subject| Guess { place, subject, basis: Basis::Environment };
        match hidden {
            Ok(Self { doubts, generated, .. }) => {
                self.guess = doubts.into_iter().next().map(|doubt| guess(doubt.place, doubt.subject));
                let definitions =
                    |files: &[GeneratedFile]| files.iter().map(GeneratedFile::definitions).collect::<Vec<_>>();
                self.defines_from_environment = definitions(&self.generated) != definitions(&generated);
            }
            Err(error) => self.guess = Some(guess(error.place().clone(), "the unit".to_owned())),
        }
    }

    fn of(scope: &Arc<Scope>, program: Program) -> Result<Self, InputError> {
        let (doubts, merged) = (scope.unread_includes()?, scope.merged());
        let setting = |name: &str| merged.iter().rev().find_map(|layer| layer.setting(name));
        let mut unit = Self {
            source: None,
            is_source_in_catalog: false,
            generated: Vec::new(),
            excluded_from_copy: Vec::new(),
            gets_lock_file: setting("copy_terraform_lock_file").is_none_or(|(it, _)| it.bool() == Some(true)),
            program: named_program(scope, &merged),
            inputs: Arc::new(Inputs::new(scope.clone())),
            doubts,
            guess: None,
            defines_from_environment: false,
            dependencies: Vec::new(),
            download_dir: None,
        };
        if let Some(replaced) = Source::replaced_by_variable(scope) {
            unit.doubts.push(replaced.doubt(&scope.body.place, "the unit's source"));
        } else if let Some((source, place)) = setting("source") {
            let (mut source, version) = (Source::mapped(source, scope, &place)?, setting("version").map(|(it, _)| it));
            if let Some(unknown) = version.as_ref().and_then(Value::partial) {
                source = unknown.opaque().into();
            }
            unit.doubts.extend(source.partial().map(|unknown| unknown.doubt(&place, "the unit's source")));
            let version = version.and_then(|version| version.text());
            unit.source = Some((Source::read(&source, version.as_deref(), scope, &place, program)?, place));
            unit.is_source_in_catalog = setting("update_source_with_cas").and_then(|(it, _)| it.bool()) == Some(true);
        }
        if let (None, Some(doubt)) = (&unit.source, unit.doubts.first()) {
            // What is missing may have the source.
            unit.source =
                Some((Source::Unknown { folders: Vec::new(), parents: vec![scope.resolve("/")] }, doubt.place.clone()));
        }
        let (excluded, doubt) = scope.copy_patterns("exclude_from_copy");
        unit.excluded_from_copy = excluded;
        unit.doubts.extend(doubt);
        let mut places = Vec::new();
        for (label, (block, place)) in unit.generate_blocks(&merged) {
            let (file, doubt) = generated::read(&label, &block, scope, &place, program)?;
            places.extend(file.is_some().then_some(place));
            unit.generated.extend(file);
            unit.doubts.extend(doubt);
        }
        unit.doubts.extend(generated::conflict(&unit.generated, &places));
        if let Some(block) = backend_block(&merged) {
            unit.generated.extend(generated::read("remote_state", &block, scope, &scope.body.place, program)?.0);
        }
        Ok(unit)
    }

    /// They are written as blocks, or as one argument that is an object.
    fn generate_blocks(&mut self, merged: &[Layer]) -> BTreeMap<String, (Value, Place)> {
        let mut blocks = BTreeMap::new();
        for layer @ Layer { scope, body, .. } in merged {
            if let Some(all) = layer.argument("generate").map(Value::opened) {
                let place = &body.arguments["generate"].place;
                self.doubts.extend(all.partial().map(|unknown| unknown.doubt(place, "the `generate` argument")));
                let members = all.object().into_iter().flatten();
                blocks.extend(members.map(|(label, block)| (label.clone(), (block.clone(), place.clone()))));
            }
            for block in body.blocks("generate") {
                blocks.insert(block.label.clone(), (scope.section(&block.body), block.body.place.clone()));
            }
        }
        blocks
    }
}

/// The file that `remote_state` writes, as a `generate` block. It has no requirements, but may replace a file that has.
fn backend_block(merged: &[Layer]) -> Option<Value> {
    let own = |layer: &Layer| match layer.body.blocks("remote_state").next() {
        Some(block) => layer.scope.argument(&block.body, "generate"),
        None => layer.argument("remote_state")?.get("generate"),
    };
    let mut arguments = merged.iter().rev().find_map(own)?.opened().object()?.clone();
    arguments.insert("contents".to_owned(), "".into());
    Some(arguments.into_iter().collect())
}

fn named_program(scope: &Scope, merged: &[Layer]) -> NamedProgram {
    let variable = |name| scope.machine().variable(name).filter(|value| !value.is_empty());
    let in_file = || Some(merged.iter().rev().find_map(|layer| layer.argument("terraform_binary"))?.text());
    match variable("TG_TF_PATH").or_else(|| variable("TERRAGRUNT_TFPATH")).map(Some).or_else(in_file) {
        Some(command) => {
            command.and_then(|it| Program::of_command(&it)).map_or(NamedProgram::Unknown, NamedProgram::Is)
        }
        None => NamedProgram::None,
    }
}

fn download_dir(scope: &Scope) -> Option<PathBuf> {
    let text = scope.merged().iter().rev().find_map(|layer| layer.argument("download_dir"))?.text()?;
    (!text.is_empty()).then(|| scope.resolve(&text))
}

fn dependencies(scope: &Scope) -> Vec<PathBuf> {
    let mut paths = Vec::new();
    for Layer { scope, body, .. } in scope.merged() {
        paths.extend(body.blocks("dependency").filter_map(|block| scope.argument(&block.body, "config_path")?.text()));
        let lists = body.blocks("dependencies").filter_map(|block| scope.argument(&block.body, "paths"));
        paths.extend(
            lists.flat_map(|list| list.elements().into_iter().flatten().filter_map(Value::text).collect::<Vec<_>>()),
        );
    }
    paths.iter().map(|path| scope.resolve(path)).collect()
}
