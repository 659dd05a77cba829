//! Evaluates HCL's expressions, for modules and for Terragrunt alike.
//!
//! A value is the one that tofu would compute, or it is unknown and says why. Only what is asked for is evaluated, and
//! a [`Budget`] limits the time, the memory and the stack that this takes. Variables, and the functions that need more
//! than their arguments, come from the caller's [`Names`].

mod number;
mod parse;
mod unknown;

mod argument;
mod value;

mod budget;
mod json;
mod text;

mod convert;
mod names;
mod patterns;

mod strings;

mod collections;

pub(crate) mod functions;

mod expression;

pub(crate) use self::argument::{Argument, JsonStrings};
pub(crate) use self::budget::Budget;
pub(crate) use self::expression::Evaluation;
pub(crate) use self::json::from_json;
pub(crate) use self::names::{Constants, Names};
pub(crate) use self::text::either;
pub use self::unknown::{Doubt, Unknown};
pub(crate) use self::unknown::{PLACEHOLDER, Partial, after_placeholders};
pub(crate) use self::value::{Lazy, Outcome, Value};
