//! What a module's expressions can refer to before anything is installed: its locals, its variables and its files.

use std::collections::HashMap;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};

use model::syntax::Entry;
use model::{Place, excerpt};

use super::definitions::{Definition, Definitions, Variable};
use crate::evaluate::files::{self, File, Texts};
use crate::evaluate::{Argument, Budget, Evaluation, Names, Outcome, Partial, Value, functions};
use crate::guess::Basis;

/// What `init` finds around one module.
pub(crate) trait Surroundings: Send + Sync {
    /// The value of a variable of the root module, unless that is its default. The basis makes either one a guess.
    fn input(&self, name: &str, place: &Place) -> (Option<Given>, Option<Basis>);
    /// `path.module`.
    fn path(&self) -> Option<&str>;
    fn workspace(&self) -> String;
    fn file(&self, path: &str) -> File;
    fn texts(&self) -> &Texts;
}

/// A variable's value before it is converted to the variable's type.
pub(crate) enum Given {
    Value(Value),
    /// From a flag or an environment variable. One of Terragrunt's inputs may be another value, which it writes as JSON.
    Text(Value),
}

impl Given {
    /// `false` if they may be different values.
    pub(crate) fn is_surely(&self, other: &Self) -> bool {
        let text = |(Self::Value(value) | Self::Text(value)): &Self| value.text();
        text(self).is_some_and(|own| Some(own) == text(other))
    }
}

/// One module as one call, or one root module, sets it up.
pub(crate) struct Scope {
    definitions: Arc<Definitions>,
    /// Shared with its callers, whose arguments are evaluated in the middle of its own expressions.
    budget: Arc<Budget>,
    /// With the number of the call among that module's. `None` for a root module.
    caller: Option<(Arc<Scope>, usize)>,
    /// `None` while the module is read on its own.
    surroundings: Option<Arc<dyn Surroundings>>,
    /// By the reference, such as `local.name`. `None` while it is being evaluated.
    evaluated: Mutex<HashMap<String, Option<(Value, Trace)>>>,
    /// That of what is being evaluated.
    trace: Mutex<Trace>,
    has_looked_outside: AtomicBool,
}

/// What a value depends on.
#[derive(Clone, Default)]
pub(super) struct Trace {
    /// Whether it is anything other than the module's own text.
    pub(super) is_dynamic: bool,
    pub(super) guess: Option<Basis>,
}

impl Scope {
    pub(crate) fn of_root(
        definitions: Arc<Definitions>,
        budget: Arc<Budget>,
        surroundings: Option<Arc<dyn Surroundings>>,
    ) -> Self {
        let (evaluated, trace, has_looked_outside) = Default::default();
        Self { definitions, budget, caller: None, surroundings, evaluated, trace, has_looked_outside }
    }

    /// The scope of the module that this one's call with this `number` leads to.
    pub(crate) fn callee(
        self: &Arc<Self>,
        number: usize,
        definitions: Arc<Definitions>,
        surroundings: Arc<dyn Surroundings>,
    ) -> Self {
        Self {
            caller: Some((self.clone(), number)),
            ..Self::of_root(definitions, self.budget.clone(), Some(surroundings))
        }
    }

    /// Whether another call of the same module might have led to other values than those computed so far.
    pub(crate) fn has_looked_outside(&self) -> bool {
        self.has_looked_outside.load(Ordering::Relaxed)
    }

    /// An argument that may use locals, variables and functions.
    pub(super) fn evaluate(&self, argument: &Entry<'_>) -> (Value, Trace) {
        self.traced(|| Definition::of(argument).value(self))
    }

    /// An argument that may use none of them.
    pub(super) fn constant(&self, argument: &Entry<'_>) -> Value {
        Definition::of_constant(argument).constant(&self.budget)
    }

    /// An argument of the call with this `number`. Use it within [`Scope::traced`].
    pub(super) fn argument(&self, number: usize, name: &str) -> Option<Value> {
        Some(self.definitions.calls.get(number)?.arguments.get(name)?.value(self))
    }

    pub(super) fn traced<T>(&self, work: impl FnOnce() -> T) -> (T, Trace) {
        let outer = std::mem::take(&mut *self.trace.lock().unwrap());
        let result = work();
        (result, std::mem::replace(&mut self.trace.lock().unwrap(), outer))
    }

    fn note(&self, Trace { is_dynamic, guess }: Trace) {
        self.has_looked_outside.fetch_or(is_dynamic, Ordering::Relaxed);
        let mut trace = self.trace.lock().unwrap();
        *trace = Trace { is_dynamic: trace.is_dynamic || is_dynamic, guess: trace.guess.take().or(guess) };
    }

    fn look_outside(&self, guess: Option<Basis>) -> Option<&dyn Surroundings> {
        self.note(Trace { is_dynamic: true, guess });
        self.surroundings.as_deref()
    }

    /// Evaluates a local or a variable once, however often it is used.
    fn remembered(&self, reference: String, place: &Place, work: impl FnOnce() -> Value) -> Value {
        let known = self.evaluated.lock().unwrap().get(&reference).cloned();
        let (value, trace) = match known {
            Some(Some(evaluated)) => evaluated,
            Some(None) => return Partial::unknown(place, format!("`{}` refers to itself", excerpt(&reference))).into(),
            None => {
                self.evaluated.lock().unwrap().insert(reference.clone(), None);
                let evaluated = self.traced(work);
                self.evaluated.lock().unwrap().insert(reference, Some(evaluated.clone()));
                evaluated
            }
        };
        self.note(trace);
        match value {
            // tofu evaluates what an expression refers to first, so `try` does not catch a failure there.
            Value::Unknown(partial) => Partial { is_error: false, ..partial }.into(),
            value => value,
        }
    }

    fn variable_value(&self, name: &str, variable: &Variable, place: &Place) -> Value {
        if variable.is_secret {
            return Partial::unknown(place, format!("`var.{}` is sensitive or ephemeral", excerpt(name))).into();
        }
        let given = self.given_value(name, variable, place);
        let (value, types) =
            match (given.filter(|it| variable.is_nullable || !matches!(it, Value::Null)), &variable.default) {
                (Some(given), _) => (given, &variable.types[variable.types.len().saturating_sub(1)..]),
                (None, Some(default)) => (default.constant(&self.budget), &variable.types[..]),
                (None, None) if self.caller.is_none() => return Partial::unset_input(place, &excerpt(name)).into(),
                (None, None) => {
                    return Partial::unknown(place, format!("the call does not set `var.{}`", excerpt(name))).into();
                }
            };
        types.iter().fold(value, |value, constraint| match constraint {
            Ok(constraint) => Evaluation::to_type(&value, constraint, &self.budget),
            Err(place) => Partial::unknown(place, "this type is not valid").into(),
        })
    }

    /// `None` if the variable keeps its default.
    fn given_value(&self, name: &str, variable: &Variable, place: &Place) -> Option<Value> {
        let surroundings = self.look_outside(None);
        let (given, guess) = match &self.caller {
            Some((caller, number)) => {
                let (value, trace) = caller.traced(|| caller.argument(*number, name));
                (value.map(Given::Value), trace.guess)
            }
            None => surroundings?.input(name, place),
        };
        self.look_outside(guess);
        let invalid =
            || Partial::unknown(place, format!("the value of `var.{}` is not valid for its type", excerpt(name)));
        Some(match given? {
            Given::Text(Value::String(text)) if !variable.takes_plain_text() => {
                Argument::of_text(place.clone(), text.trim())
                    .map_or_else(|| invalid().into(), |it| Definition::Expression(it).constant(&self.budget))
            }
            Given::Text(value)
                if variable.takes_plain_text() && !matches!(value, Value::String(_) | Value::Unknown(_)) =>
            {
                functions::call("jsonencode", &[value], place, &self.budget).unwrap_or_else(Value::Unknown)
            }
            Given::Value(value) | Given::Text(value) => value,
        })
    }
}

impl Names for Scope {
    fn variable(&self, name: &str, place: &Place) -> Outcome {
        Err(Partial::unknown(place, format!("tofumirror does not know this use of `{}`", excerpt(name))))
    }

    fn attribute(&self, variable: &str, name: &str, place: &Place) -> Option<Value> {
        let reference = || format!("{variable}.{name}");
        let undeclared =
            || Some(Partial::unknown(place, format!("`{}` is not declared", excerpt(&reference()))).into());
        Some(match (variable, name) {
            ("local", _) => {
                let Some(local) = self.definitions.locals.get(name) else { return undeclared() };
                self.remembered(reference(), place, || local.value(self))
            }
            ("var", _) => {
                let Some(variable) = self.definitions.variables.get(name) else { return undeclared() };
                self.remembered(reference(), place, || self.variable_value(name, variable, place))
            }
            ("path", "root") => ".".into(),
            ("path", "module") => self.look_outside(None)?.path()?.into(),
            ("terraform" | "tofu", "workspace") => self.look_outside(Some(Basis::Environment))?.workspace().into(),
            _ => return None,
        })
    }

    fn call(&self, name: &str, arguments: &[Value], place: &Place) -> Option<Outcome> {
        if matches!(name, "file" | "fileexists" | "templatefile") {
            self.look_outside(None);
        }
        let surroundings = self.surroundings.as_deref()?;
        files::call(self, (surroundings.texts(), |path: &str| surroundings.file(path)), name, arguments, place)
    }

    fn budget(&self) -> &Budget {
        &self.budget
    }
}
