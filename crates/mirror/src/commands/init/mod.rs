//! `init`: makes the current folder a project, by writing its settings file.

mod file;
mod names;

mod command;

pub use self::command::{NewProject, init};
