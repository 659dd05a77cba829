//! What the arguments of a module's blocks can refer to before anything is installed: its locals and its variables.

use std::cell::RefCell;
use std::collections::HashMap;

use model::syntax::Entry;
use model::{Place, excerpt};

use super::declarations::{Declarations, Variable};
use crate::evaluate::{
    Argument, Budget, Constants, Evaluation, JsonStrings, Names, Outcome, PLACEHOLDER, Partial, Value,
};

/// How many bytes of values one module may compute.
const MAX_WORK: usize = 16 << 20;

pub(super) struct Scope<'a> {
    declarations: &'a Declarations<'a>,
    budget: Budget,
    /// By the reference, such as `local.name`. `None` while it is being evaluated.
    evaluated: RefCell<HashMap<String, Option<Evaluated>>>,
    /// [`Evaluated::default_used`] for what is being evaluated.
    default_used: RefCell<Option<String>>,
}

#[derive(Clone)]
pub(super) struct Evaluated {
    pub(super) value: Value,
    /// A variable whose default it depends on, although a caller or the user may set that variable.
    pub(super) default_used: Option<String>,
}

impl<'a> Scope<'a> {
    pub(super) fn new(declarations: &'a Declarations<'a>) -> Self {
        let budget = Budget::new(MAX_WORK);
        Self { declarations, budget, evaluated: RefCell::default(), default_used: RefCell::default() }
    }

    /// An argument that may use locals, variables and functions.
    pub(super) fn evaluate(&self, argument: &Entry<'_>) -> Evaluated {
        self.tracked(|| value_of(argument, self, JsonStrings::Templates))
    }

    /// An argument that may use none of them.
    pub(super) fn constant(&self, argument: &Entry<'_>) -> Value {
        value_of(argument, &Constants(&self.budget), JsonStrings::Literals)
    }

    fn tracked(&self, work: impl FnOnce() -> Value) -> Evaluated {
        let outer = self.default_used.take();
        let value = work();
        Evaluated { value, default_used: self.default_used.replace(outer) }
    }

    /// Evaluates a local or a variable once, however often it is used.
    fn remembered(&self, reference: String, place: &Place, work: impl FnOnce() -> Value) -> Value {
        let known = self.evaluated.borrow().get(&reference).cloned();
        let Evaluated { value, default_used } = match known {
            Some(Some(evaluated)) => evaluated,
            Some(None) => return Partial::unknown(place, format!("`{}` refers to itself", excerpt(&reference))).into(),
            None => {
                self.evaluated.borrow_mut().insert(reference.clone(), None);
                let evaluated = self.tracked(work);
                self.evaluated.borrow_mut().insert(reference, Some(evaluated.clone()));
                evaluated
            }
        };
        self.default_used.replace_with(|earlier| default_used.or(earlier.take()));
        match value {
            // tofu evaluates what an expression refers to first, so `try` does not catch a failure there.
            Value::Unknown(partial) => Partial { is_error: false, ..partial }.into(),
            value => value,
        }
    }

    fn variable_value(&self, name: &str, variable: &Variable<'_>, place: &Place) -> Value {
        let is_set = |flag: &&Entry<'_>| self.constant(flag).bool() != Some(false);
        if variable.sensitive.iter().chain(&variable.ephemeral).any(is_set) {
            return Partial::unknown(place, format!("`var.{}` is sensitive or ephemeral", excerpt(name))).into();
        }
        variable.types.iter().fold(
            self.given_value(name, variable, place),
            |value, constraint| match Argument::of_type(constraint) {
                Some(constraint) => Evaluation::to_type(&value, &constraint, &self.budget),
                None => Partial::unknown(&constraint.place(), "this type is not valid").into(),
            },
        )
    }

    /// A variable's value before it is converted to its type. Any source that outranks the default belongs here.
    fn given_value(&self, name: &str, variable: &Variable<'_>, place: &Place) -> Value {
        let Some(default) = variable.default else {
            return Partial::unknown(place, format!("`var.{}` has no default", excerpt(name))).into();
        };
        self.default_used.replace(Some(excerpt(name)));
        self.constant(default)
    }
}

impl Names for Scope<'_> {
    fn variable(&self, name: &str, place: &Place) -> Outcome {
        Err(Partial::unknown(place, format!("tofumirror does not know this use of `{}`", excerpt(name))))
    }

    fn attribute(&self, variable: &str, name: &str, place: &Place) -> Option<Value> {
        let reference = format!("{variable}.{name}");
        Some(match variable {
            "local" => {
                let local = self.declarations.locals.get(name)?;
                self.remembered(reference, place, || value_of(local, self, JsonStrings::Templates))
            }
            "var" => {
                let variable = self.declarations.variables.get(name)?;
                self.remembered(reference, place, || self.variable_value(name, variable, place))
            }
            _ => return None,
        })
    }

    fn budget(&self) -> &Budget {
        &self.budget
    }
}

fn value_of(entry: &Entry<'_>, names: &dyn Names, strings: JsonStrings) -> Value {
    let written = entry.value.written();
    if written.contains(PLACEHOLDER) {
        return Partial::unknown(&entry.place(), "Terragrunt generates it from an unknown value").into();
    }
    // Nearly every source and version is a plain string, which needs no parser and no budget.
    if written.starts_with('"')
        && let Some(text) = entry.value.string().filter(|text| !text.contains('{'))
    {
        return text.into();
    }
    match Argument::of(entry, strings) {
        Ok(argument) => Evaluation::run(names, &argument, Vec::new()),
        Err(_) => Partial::unknown(&entry.place(), "its template is not valid").into(),
    }
}
