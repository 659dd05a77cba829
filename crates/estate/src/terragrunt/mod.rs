//! Terragrunt's units and stacks, evaluated as far as a source or a requirement needs.
//!
//! Nothing is run, decrypted or fetched. What would need that is unknown, and says why.

mod file;
mod guesses;
mod paths;

mod scope;

mod generated;
mod inputs;
mod source;

mod stack;
mod unit;

pub use self::file::ConfigFile;
pub use self::generated::{GeneratedFile, Replaces};
pub(crate) use self::inputs::Inputs;
pub use self::paths::clean;
pub use self::scope::{FromStack, Machine};
pub use self::source::Source;
pub use self::stack::{Member, Stack};
pub(crate) use self::unit::NamedProgram;
pub use self::unit::Unit;
pub use crate::evaluate::files::{File, Texts};
pub use crate::evaluate::{Doubt, Unknown};

/// A unit's configuration has one of these names. Terragrunt prefers the first.
pub const UNIT_FILES: [&str; 2] = ["terragrunt.hcl.json", "terragrunt.hcl"];
pub const STACK_FILE: &str = "terragrunt.stack.hcl";
