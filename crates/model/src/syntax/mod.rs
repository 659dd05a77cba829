//! One tree, with line numbers, for the three syntaxes that tofu reads: HCL, its JSON form and HCL 1.
//!
//! The `hcl-rs` parser rejects an entire file for constructs that tofu accepts, such as a repeated object key or a
//! long chain of operators. So the structure is found here, in one pass, and literals are read. No
//! other expression is evaluated in this crate.

mod constant;
mod cursor;
mod hcl1;
mod json;
mod native;
#[cfg(test)]
mod native_tests;
mod source;
mod tree;

pub use constant::{Constant, Variables};
pub use hcl1::quote;
pub use source::MAX_FILE_SIZE;
pub use source::{SourceText, Syntax};
pub use tree::{Block, Entry, Kind, Value};
