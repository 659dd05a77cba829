//! The units and stacks that `terragrunt stack generate` would make of a stack file.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::file::{Block, ConfigFile};
use super::scope::{Machine, Scope, Values};
use super::source::Source;
use crate::evaluate::{Doubt, Partial, Value, either};
use model::excerpt;
use model::{InputError, Place, Program, normalize};

const GENERATED_FOLDER: &str = ".terragrunt-stack";

pub struct Stack {
    pub members: Vec<Member>,
    pub doubts: Vec<Doubt>,
}

/// A `unit` or `stack` block.
#[derive(Clone)]
pub struct Member {
    pub name: String,
    pub place: Place,
    pub is_stack: bool,
    /// Where its source is copied to, from the stack's folder.
    pub path: PathBuf,
    pub source: Source,
    pub values: Option<Values>,
}

impl Stack {
    /// `path` is that of `file`.
    pub fn read(
        machine: Arc<dyn Machine>,
        path: &Path,
        file: &ConfigFile,
        values: Option<Values>,
        program: Program,
    ) -> Result<Self, InputError> {
        let scope = Scope::start(machine, path, file, values);
        let mut stack = Self { members: Vec::new(), doubts: scope.unread_includes()? };
        for scope in scope.merged() {
            for block in scope.body.blocks("unit").chain(scope.body.blocks("stack")) {
                stack.add(&scope, block, program)?;
            }
        }
        Ok(stack)
    }

    fn add(&mut self, scope: &Scope, Block { kind, label, body }: &Block, program: Program) -> Result<(), InputError> {
        let place = &body.place;
        let subject = format!("the {kind} `{}`", excerpt(label));
        let argument = |name| scope.argument(body, name).unwrap_or(Value::Null);
        if argument("enabled").bool() == Some(false) {
            return Ok(());
        }
        let mut added = body.blocks("autoinclude").flat_map(|block| &block.body.blocks).chain(body.blocks("expansion"));
        if let Some(block) = added.find(|block| !["dependency", "dependencies", "remote_state"].contains(&&*block.kind))
        {
            let reason = format!("tofumirror does not read this `{}` block", excerpt(&block.kind));
            self.doubts.push(Partial::unknown(&block.body.place, reason).doubt(place, &subject));
        }
        let source = argument("source");
        let path = argument("path");
        self.doubts.extend(source.partial().or(path.partial()).map(|unknown| unknown.doubt(place, &subject)));
        let (source, path) = match path.partial() {
            Some(unknown) => (either(unknown, &[source]).into(), "unknown".into()),
            None => (source, path),
        };
        let outside = || InputError::new(place.clone(), format!("{subject} must have a `path` within the stack"));
        let path =
            path.text().filter(|path| !path.starts_with('/')).and_then(|path| normalize(&path)).ok_or_else(outside)?;
        let is_visible = argument("no_dot_terragrunt_stack").bool() == Some(true);
        self.members.push(Member {
            name: label.clone(),
            place: place.clone(),
            is_stack: kind == "stack",
            path: Path::new(if is_visible { "" } else { GENERATED_FOLDER }).join(path),
            source: Source::read(&source, None, scope, place, program)?,
            values: scope.argument(body, "values").map(Values),
        });
        Ok(())
    }
}
