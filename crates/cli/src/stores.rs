//! The stores that a command reads and writes: from its flags, their variables, or the settings.

use std::path::Path;

use mirror::Config;
use mirror::error::Usage;
use model::StoreLocation;

use crate::error::Error;

const FROM: &str = "TOFUMIRROR_FROM";
const TO: &str = "TOFUMIRROR_TO";

/// Parsed here rather than by clap, whose errors repeat the value, password and all.
pub(crate) fn parse(text: Option<&str>, flag: &'static str) -> Result<Option<StoreLocation>, Error> {
    let Some(text) = text else { return Ok(None) };
    let is_http = text.to_ascii_lowercase().starts_with("http://");
    let invalid = |cause| if is_http { Error::HttpStore { flag, cause } } else { Error::InvalidFlag { flag, cause } };
    match text.parse().map_err(invalid)? {
        StoreLocation::Path(path) if mirror::may_mean_registry(&path, Path::new("")) => {
            Err(mirror::Error::from(Usage::AmbiguousStore(path)).into())
        }
        store => Ok(Some(store)),
    }
}

/// The store of a command that only reads one. `text` is the value of `flag`.
pub(crate) fn mirror(config: &Config, text: Option<&str>, flag: &'static str) -> Result<StoreLocation, Error> {
    // The mirror is where `publish` would write, so that variable must win over the settings here too.
    let variable = [FROM, TO].into_iter().find_map(|name| Some((variable(name)?, name)));
    let given = match (text, variable) {
        (None, Some((text, name))) => parse(Some(&text), name)?,
        _ => parse(text, flag)?,
    };
    or_settings(config, given, flag)
}

/// The mirror of a command that can do without one.
pub(crate) fn mirror_if_any(config: &Config, text: Option<&str>) -> Result<Option<StoreLocation>, Error> {
    match mirror(config, text, "--from") {
        Err(Error::NoStore { .. }) => Ok(None),
        outcome => outcome.map(Some),
    }
}

/// Fails if `--from` was passed together with `flag`. A flag wins over a variable, but two flags contradict each other.
pub(crate) fn check_not_with(flag: &'static str, from: Option<&str>) -> Result<(), Error> {
    if from.is_some() && !is_from_variable(from) { Err(Error::WithFrom(flag)) } else { Ok(()) }
}

pub(crate) fn destination(config: &Config, text: Option<&str>) -> Result<StoreLocation, Error> {
    or_settings(config, parse(text, "--to")?, "--to")
}

/// The source of a copy to `to`. `None` stands for the origin registries.
pub(crate) fn source(text: Option<&str>, to: Option<&StoreLocation>) -> Result<Option<StoreLocation>, Error> {
    match parse(text, "--from")? {
        Some(from) if to.is_some_and(|to| is_same(&from, to)) => {
            Err(Error::SourceIsDestination { store: from.to_string(), is_from_variable: is_from_variable(text) })
        }
        from => Ok(from),
    }
}

/// For an export from the origins that has failed, in a project that has a mirror.
pub(crate) fn export_hint(config: &Config, from: Option<&StoreLocation>) -> Option<String> {
    let mirror = config.settings.to.as_ref().filter(|_| from.is_none())?;
    Some(format!("to export from the mirror instead of the origins, pass `--from '{mirror}'`"))
}

/// Whether the value of `--from` may have come from its variable.
pub(crate) fn is_from_variable(text: Option<&str>) -> bool {
    text.is_some() && text == variable(FROM).as_deref()
}

fn or_settings(config: &Config, given: Option<StoreLocation>, flag: &'static str) -> Result<StoreLocation, Error> {
    let settings = config.settings_file.clone();
    given.or_else(|| config.settings.to.clone()).ok_or(Error::NoStore { flag, settings })
}

fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.is_empty())
}

fn is_same(first: &StoreLocation, second: &StoreLocation) -> bool {
    let name = |store: &StoreLocation| model::pulled_as(&store.to_string().replacen(":443/", "/", 1));
    match (first, second) {
        (StoreLocation::Path(first), StoreLocation::Path(second)) => {
            estate::real_path(first) == estate::real_path(second)
        }
        _ => name(first) == name(second),
    }
}
