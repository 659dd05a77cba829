//! Reads the settings file, whose values may be constant expressions.

use std::path::Path;

use model::syntax::{self, Constant, Variables};
use model::{Place, Settings};

use crate::error::Error;
use crate::evaluate::{Argument, Budget, Constants, Evaluation, JsonStrings, Names, Outcome, Value};
use crate::folders::files::read_input;

/// How many bytes of values the file may compute.
const MAX_WORK: usize = 1 << 20;

/// In a repository template, `${name}` stays in the text.
struct TemplateNames<'a>(&'a Budget);

impl Names for TemplateNames<'_> {
    fn variable(&self, name: &str, _place: &Place) -> Outcome {
        Ok(format!("${{{name}}}").into())
    }

    fn has_functions(&self) -> bool {
        false
    }

    fn budget(&self) -> &Budget {
        self.0
    }
}

pub fn read_settings(file: &Path) -> Result<Settings, Error> {
    let budget = Budget::new(MAX_WORK);
    let evaluate = |value: &syntax::Value<'_>, variables| match variables {
        Variables::Kept => constant(value, &TemplateNames(&budget)),
        Variables::Rejected => constant(value, &Constants(&budget)),
    };
    Ok(Settings::parse(&file.display().to_string(), &read_input(file)?, evaluate)?)
}

fn constant(value: &syntax::Value<'_>, names: &dyn Names) -> Option<Constant> {
    match Evaluation::run(names, &Argument::of_value(value, JsonStrings::Literals).ok()?, Vec::new()) {
        Value::Null => Some(Constant::Null),
        Value::Bool(value) => Some(Constant::Bool(value)),
        number @ Value::Number(_) => number.text().map(Constant::Number),
        other => other.text().map(Constant::String),
    }
}
