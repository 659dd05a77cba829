//! Tests of the crate's public interface, in one binary so that it is linked once.

mod addresses;
mod admission;
mod cli_config;
mod constraints;
mod git_sources;
mod lock_file;

mod oci_sources;
mod project_lock;
mod properties;
mod releases;
mod settings;

mod stores;

use std::fmt::{Debug, Display};
use std::str::FromStr;

#[track_caller]
fn parse<T: FromStr<Err: Debug>>(text: &str) -> T {
    text.parse().unwrap()
}

#[track_caller]
fn assert_refused<T: Debug>(result: Result<T, impl Display>, fragments: &[&str]) {
    let message = result.map_err(|error| error.to_string()).expect_err(&format!("no error with {fragments:?}"));
    assert!(fragments.iter().all(|fragment| message.contains(fragment)), "{fragments:?} are not all in: {message}");
}
