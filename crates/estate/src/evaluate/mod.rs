//! Evaluates HCL's expressions, for modules and for Terragrunt alike.
//!
//! A value is the one that tofu would compute, or it is unknown and says why. Only what is asked for is evaluated, and
//! a [`Budget`] limits the time, the memory and the stack that this takes. Variables, and the functions that need more
//! than their arguments, come from the caller's [`Names`].

mod number;
mod parse;
mod unknown;

mod value;

mod argument;

mod budget;
mod json;
mod text;

mod convert;
mod names;
mod numbers;
mod patterns;
mod yaml;

mod strings;

mod collections;

pub(crate) mod functions;

mod expression;

pub(crate) mod files;

pub(crate) use self::argument::{Argument, JsonStrings};
pub(crate) use self::budget::Budget;
pub(crate) use self::expression::Evaluation;
pub(crate) use self::names::{Constants, Names};
pub(crate) use self::strings::clean_path;
pub(crate) use self::text::either;
pub use self::unknown::{Doubt, Remedy, Unknown};
pub(crate) use self::unknown::{PLACEHOLDER, Partial, after_placeholders};
pub(crate) use self::value::{Lazy, Outcome, Value};
