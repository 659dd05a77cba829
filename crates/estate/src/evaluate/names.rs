//! What an expression can refer to.

use model::Place;

use super::budget::Budget;
use super::unknown::Partial;
use super::value::{Outcome, Value};

/// The variables and functions of the file that an expression is in.
pub(crate) trait Names {
    fn variable(&self, name: &str, place: &Place) -> Outcome;

    /// `variable.name`, if the variable has no value as a whole. `None` leaves it to [`Names::variable`].
    fn attribute(&self, _variable: &str, _name: &str, _place: &Place) -> Option<Value> {
        None
    }

    /// `None` leaves it to the language's own functions.
    ///
    /// No argument is unknown or lazy, although a value inside one may be.
    fn call(&self, _name: &str, _arguments: &[Value], _place: &Place) -> Option<Outcome> {
        None
    }

    fn has_functions(&self) -> bool {
        true
    }

    fn budget(&self) -> &Budget;
}

/// Where tofu allows neither variables nor functions.
pub(crate) struct Constants<'a>(pub(crate) &'a Budget);

impl Names for Constants<'_> {
    /// The name is not shown, since it may be a secret whose quotes are missing.
    fn variable(&self, _: &str, place: &Place) -> Outcome {
        Err(Partial::unknown(place, format!("the value at {place} is a reference instead of a constant")))
    }

    fn has_functions(&self) -> bool {
        false
    }

    fn budget(&self) -> &Budget {
        self.0
    }
}
