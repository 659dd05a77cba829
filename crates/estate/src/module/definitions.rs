//! The expressions of a module that may be needed after its files are gone, because their value depends on its caller.

use std::collections::HashMap;

use model::Place;
use model::syntax::Entry;

use super::declarations::{self, Declaration, Declarations};
use crate::evaluate::{Argument, Budget, Constants, Evaluation, JsonStrings, Names, PLACEHOLDER, Partial, Value};

#[derive(Default)]
pub(crate) struct Definitions {
    pub(super) locals: HashMap<String, Definition>,
    pub(super) variables: HashMap<String, Variable>,
    /// The module's own calls, and then those of its tests.
    pub(super) calls: Vec<CallBlock>,
}

pub(super) enum Definition {
    Value(Value),
    Expression(Argument),
}

pub(super) struct Variable {
    pub(super) default: Option<Definition>,
    /// What the default is converted to, in turn. Any other value is converted to the last one only.
    pub(super) types: Vec<Result<Argument, Place>>,
    pub(super) is_secret: bool,
    pub(super) is_nullable: bool,
}

pub(super) struct CallBlock {
    /// With `source` and `version`.
    pub(super) arguments: HashMap<String, Definition>,
}

impl Definitions {
    pub(super) fn of(declarations: &Declarations<'_>, budget: &Budget) -> Self {
        let locals = declarations.locals.iter().map(|(name, local)| ((*name).to_owned(), Definition::of(local)));
        let variables = declarations.variables.iter().map(|(name, it)| ((*name).to_owned(), Variable::of(it, budget)));
        let calls = declarations.modules().chain(&declarations.test_modules).map(CallBlock::of);
        Self { locals: locals.collect(), variables: variables.collect(), calls: calls.collect() }
    }
}

impl Definition {
    /// An argument that may use locals, variables and functions.
    pub(super) fn of(entry: &Entry<'_>) -> Self {
        Self::read(entry, JsonStrings::Templates)
    }

    /// An argument that may use none of them.
    pub(super) fn of_constant(entry: &Entry<'_>) -> Self {
        Self::read(entry, JsonStrings::Literals)
    }

    fn read(entry: &Entry<'_>, strings: JsonStrings) -> Self {
        let unknown = |reason| Self::Value(Partial::unknown(&entry.place(), reason).into());
        let written = entry.value.written();
        if written.contains(PLACEHOLDER) {
            return unknown("Terragrunt generates it from an unknown value");
        }
        // Nearly every source and version is a plain string, which needs no parser and no budget.
        if written.starts_with('"')
            && let Some(text) = entry.value.string().filter(|text| !text.contains('{'))
        {
            return Self::Value(text.into());
        }
        Argument::of(entry, strings).map_or_else(|_| unknown("its template is not valid"), Self::Expression)
    }

    pub(super) fn value(&self, names: &dyn Names) -> Value {
        match self {
            Self::Value(value) => value.clone(),
            Self::Expression(argument) => Evaluation::run(names, argument, Vec::new()),
        }
    }

    pub(super) fn constant(&self, budget: &Budget) -> Value {
        self.value(&Constants(budget))
    }
}

impl Variable {
    fn of(declared: &declarations::Variable<'_>, budget: &Budget) -> Self {
        let flag = |entry: &&Entry<'_>| Definition::of_constant(entry).constant(budget).bool() != Some(false);
        Self {
            default: declared.default.map(Definition::of_constant),
            types: declared.types.iter().map(|it| Argument::of_type(it).ok_or_else(|| it.place())).collect(),
            is_secret: declared.sensitive.iter().chain(&declared.ephemeral).any(flag),
            is_nullable: declared.nullable.iter().all(flag),
        }
    }

    /// Whether tofu takes the text of a flag or an environment variable as it is, rather than as an expression.
    pub(super) fn takes_plain_text(&self) -> bool {
        self.types.last().is_none_or(|last| last.as_ref().is_ok_and(Argument::is_primitive_type))
    }
}

impl CallBlock {
    fn of(block: &Declaration<'_>) -> Self {
        let arguments = block.arguments.iter().map(|entry| (entry.name.to_string(), Definition::of(entry)));
        Self { arguments: arguments.collect() }
    }
}
