//! The units and stacks that `terragrunt stack generate` would make of a stack file.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::file::{Block, ConfigFile};
use super::scope::{FromStack, Machine, Scope};
use super::source::Source;
use crate::evaluate::{Doubt, Partial, Value, either};
use crate::guess::{Basis, Guess};
use model::excerpt;
use model::{InputError, Place, Program, normalize};

const GENERATED_FOLDER: &str = ".terragrunt-stack";

pub struct Stack {
    pub members: Vec<Member>,
    pub doubts: Vec<Doubt>,
    pub(crate) guess: Option<Guess>,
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
    pub from_stack: FromStack,
}

impl Stack {
    /// `path` is that of `file`.
    pub fn read(
        machine: Arc<dyn Machine>,
        path: &Path,
        file: &ConfigFile,
        from_stack: FromStack,
        program: Program,
    ) -> Result<Self, InputError> {
        let scope = Scope::start(machine, path, file, from_stack);
        let mut stack = Self::of(&scope, program)?;
        if let Some(hidden) = scope.without_environment() {
            stack.compare_with(Self::of(&hidden, program).ok(), &scope.body.place);
        }
        Ok(stack)
    }

    fn of(top: &Arc<Scope>, program: Program) -> Result<Self, InputError> {
        let mut stack = Self { members: Vec::new(), doubts: top.unread_includes()?, guess: None };
        let layers = top.merged();
        let blocks = || {
            layers.iter().enumerate().flat_map(|(position, layer)| {
                layer.body.blocks("unit").chain(layer.body.blocks("stack")).map(move |block| (position, block))
            })
        };
        // A block of an `autoinclude` replaces the one of its name.
        let last: HashMap<_, _> = blocks().map(|(position, it)| ((&it.kind, &it.label), position)).collect();
        for (position, block) in blocks().filter(|(position, it)| last[&(&it.kind, &it.label)] == *position) {
            let autoinclude =
                block.body.blocks("autoinclude").next().map(|it| (top.clone(), position, it.body.clone()));
            stack.add(&layers[position].scope, block, FromStack { autoinclude, ..FromStack::default() }, program)?;
        }
        Ok(stack)
    }

    /// `hidden` is the same stack without the environment, unless it cannot be read in that way.
    fn compare_with(&mut self, hidden: Option<Self>, place: &Place) {
        let guess = |place: &Place, subject: &str| {
            Some(Guess { place: place.clone(), subject: subject.to_owned(), basis: Basis::Environment })
        };
        match hidden {
            Some(Self { doubts, .. }) if !doubts.is_empty() => self.guess = guess(&doubts[0].place, &doubts[0].subject),
            Some(hidden) if hidden.members.len() == self.members.len() => {
                for (member, hidden) in self.members.iter_mut().zip(hidden.members) {
                    member.from_stack.hidden_values = hidden.from_stack.values;
                }
            }
            _ => self.guess = guess(place, "the stack"),
        }
    }

    fn add(
        &mut self,
        scope: &Scope,
        Block { kind, label, body }: &Block,
        from_stack: FromStack,
        program: Program,
    ) -> Result<(), InputError> {
        let place = &body.place;
        let subject = format!("the {kind} `{}`", excerpt(label));
        let argument = |name| scope.argument(body, name).unwrap_or(Value::Null);
        if argument("enabled").bool() == Some(false) {
            return Ok(());
        }
        if let Some(block) = body.blocks("expansion").next() {
            let reason = "tofumirror does not read this `expansion` block";
            self.doubts.push(Partial::unknown(&block.body.place, reason).doubt(place, &subject));
        }
        let source = Source::mapped(argument("source"), scope, place)?;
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
            from_stack: FromStack { values: scope.argument(body, "values"), ..from_stack },
        });
        Ok(())
    }
}
