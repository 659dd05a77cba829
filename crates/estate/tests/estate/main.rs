//! Tests of the crate's public interface, in one binary so that it is linked once.

mod tree;

mod calls;
mod evaluator;
mod generated;
mod module_calls;
mod module_requirements;
mod properties;
mod providers;
mod roots;
mod settings;
mod state;
mod syntax;
mod terragrunt;
mod variables;

use std::fmt::{Debug, Display};
use std::str::FromStr;

use model::{InputError, Program};
use tofumirror_estate::{Module, SourceFile};

#[track_caller]
fn parse<T: FromStr<Err: Debug>>(text: &str) -> T {
    text.parse().unwrap()
}

#[track_caller]
fn assert_refused<T: Debug>(result: Result<T, impl Display>, fragments: &[&str]) {
    let message = result.map_err(|error| error.to_string()).expect_err(&format!("no error with {fragments:?}"));
    assert!(fragments.iter().all(|fragment| message.contains(fragment)), "{fragments:?} are not all in: {message}");
}

fn file(name: &str, bytes: impl AsRef<[u8]>) -> SourceFile {
    SourceFile { name: name.to_owned(), shown_as: name.to_owned(), bytes: bytes.as_ref().to_vec() }
}

fn read_for(program: Program, files: &[(&str, &str)]) -> Result<Module, InputError> {
    Module::read(&files.iter().map(|(name, text)| file(name, text)).collect::<Vec<_>>(), program)
}

fn read(files: &[(&str, &str)]) -> Result<Module, InputError> {
    read_for(Program::Tofu, files)
}
