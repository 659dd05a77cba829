//! What a unit runs tofu on: its source and its generated files, merged from the files that it includes.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::file::ConfigFile;
use super::generated::{self, GeneratedFile};
use super::scope::{Machine, Scope, Values};
use super::source::Source;
use crate::evaluate::{Doubt, Value};
use model::{InputError, Place, Program};

pub struct Unit {
    /// `None` if tofu runs on the unit's own files.
    pub source: Option<(Source, Place)>,
    /// With `update_source_with_cas`, a local source is relative to the folder that the unit was copied from.
    pub is_source_in_catalog: bool,
    pub generated: Vec<GeneratedFile>,
    pub doubts: Vec<Doubt>,
}

impl Unit {
    /// `path` is that of `file`. Also returns the files that it includes, which are known even if it is invalid.
    pub fn read(
        machine: Arc<dyn Machine>,
        path: &Path,
        file: &ConfigFile,
        values: Option<Values>,
        program: Program,
    ) -> (Result<Self, InputError>, Vec<PathBuf>) {
        let scope = Scope::start(machine, path, file, values);
        (Self::of(&scope, program), scope.included_paths())
    }

    fn of(scope: &Scope, program: Program) -> Result<Self, InputError> {
        let doubts = scope.unread_includes()?;
        let mut unit = Self { source: None, is_source_in_catalog: false, generated: Vec::new(), doubts };
        let merged = scope.merged();
        let setting = |name: &str| {
            merged.iter().rev().find_map(|scope| {
                let body = &scope.body.blocks("terraform").next()?.body;
                let value = scope.argument(body, name).filter(|value| !matches!(value, Value::Null))?;
                Some((value, body.arguments[name].place.clone()))
            })
        };
        if let Some((mut source, place)) = setting("source") {
            let version = setting("version").map(|(version, _)| version);
            if let Some(unknown) = version.as_ref().and_then(Value::partial) {
                source = unknown.opaque().into();
            }
            unit.doubts.extend(source.partial().map(|unknown| unknown.doubt(&place, "the unit's source")));
            let version = version.and_then(|version| version.text());
            unit.source = Some((Source::read(&source, version.as_deref(), scope, &place, program)?, place));
            unit.is_source_in_catalog = setting("update_source_with_cas").and_then(|(it, _)| it.bool()) == Some(true);
        } else if let Some(doubt) = unit.doubts.first() {
            // The file that is missing may have the source.
            unit.source =
                Some((Source::Unknown { folders: Vec::new(), parents: vec![scope.resolve("/")] }, doubt.place.clone()));
        }
        for (label, (block, place)) in unit.generate_blocks(&merged) {
            let (file, doubt) = generated::read(&label, &block, scope, &place, program)?;
            unit.generated.extend(file);
            unit.doubts.extend(doubt);
        }
        if let Some(block) = backend_block(&merged) {
            unit.generated.extend(generated::read("remote_state", &block, scope, &scope.body.place, program)?.0);
        }
        Ok(unit)
    }

    /// They are written as blocks, or as one argument that is an object.
    fn generate_blocks(&mut self, merged: &[Arc<Scope>]) -> BTreeMap<String, (Value, Place)> {
        let mut blocks = BTreeMap::new();
        for scope in merged {
            if let Some(all) = scope.argument(&scope.body, "generate").map(Value::opened) {
                let place = &scope.body.arguments["generate"].place;
                self.doubts.extend(all.partial().map(|unknown| unknown.doubt(place, "the `generate` argument")));
                let members = all.object().into_iter().flatten();
                blocks.extend(members.map(|(label, block)| (label.clone(), (block.clone(), place.clone()))));
            }
            for block in scope.body.blocks("generate") {
                blocks.insert(block.label.clone(), (scope.section(&block.body), block.body.place.clone()));
            }
        }
        blocks
    }
}

/// The file that `remote_state` writes, as a `generate` block. It has no requirements, but may replace a file that has.
fn backend_block(merged: &[Arc<Scope>]) -> Option<Value> {
    let own = |scope: &Arc<Scope>| match scope.body.blocks("remote_state").next() {
        Some(block) => scope.argument(&block.body, "generate"),
        None => scope.argument(&scope.body, "remote_state")?.get("generate"),
    };
    let mut arguments = merged.iter().rev().find_map(own)?.opened().object()?.clone();
    arguments.insert("contents".to_owned(), "".into());
    Some(arguments.into_iter().collect())
}
