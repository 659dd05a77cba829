//! `sbom`: what is in the mirror, down to the Go modules in each program.

mod entry;

mod document;

mod command;

pub use self::command::sbom;
