//! Checks the names that pick providers and modules on the command line.

use std::collections::BTreeSet;

use model::{Address, Name};

use crate::config::Config;
use crate::error::{Error, Usage};
use crate::text::listed;

const MAX_SUGGESTIONS: usize = 3;

/// Fails if `name` matches none of the `needed` addresses.
pub(super) fn check_name(config: &Config, name: &Name, needed: &BTreeSet<&Address>) -> Result<(), Error> {
    if needed.iter().any(|address| name.matches(address)) {
        return Ok(());
    }
    let meant = needed.iter().filter(|address| name.resembles(address)).take(MAX_SUGGESTIONS);
    let place = listed(config.set_paths.iter().map(|path| match path.to_str() {
        Some(".") => "the current folder".to_owned(),
        _ => format!("`{}`", path.display()),
    }));
    Err(Usage::UnknownName { name: name.clone(), place, meant: meant.map(|it| (*it).clone()).collect() }.into())
}
