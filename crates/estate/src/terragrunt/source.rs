//! The source of a unit or of a stack's member, which Terragrunt reads differently from tofu.

use std::path::PathBuf;

use super::scope::Scope;
use crate::evaluate::{PLACEHOLDER, Partial, Value};
use crate::module::ModuleSource;
use model::{Hostname, InputError, ModuleAddress, Place, Program, normalize, split_source};

/// Terragrunt reads a plain URL on these hosts as a git repository.
const GIT_HOSTS: [&str; 3] = ["github.com/", "gitlab.com/", "bitbucket.org/"];

#[derive(Clone)]
pub enum Source {
    Local {
        /// As it was written.
        text: String,
        folder: PathBuf,
    },
    Remote {
        source: ModuleSource,
        /// The host of `tfr://HOST/…`, which no setting can redirect.
        fixed_host: Option<Hostname>,
    },
    Unknown {
        /// The local folders that it may be.
        folders: Vec<PathBuf>,
        /// The local folders that it may be somewhere below.
        parents: Vec<PathBuf>,
    },
}

impl Source {
    /// `version` is the constraint that may stand beside a `tfr://` source.
    pub(super) fn read(
        value: &Value,
        version: Option<&str>,
        scope: &Scope,
        place: &Place,
        program: Program,
    ) -> Result<Self, InputError> {
        let text = match value {
            Value::String(text) => &**text,
            Value::Unknown(partial) => return Ok(Self::guessed(&partial.guesses, scope)),
            _ => return Err(InputError::new(place.clone(), "`source` must be a string")),
        };
        if let Some(path) = local_path(text) {
            return Ok(Self::Local { text: path.to_owned(), folder: scope.resolve(path) });
        }
        if let Some(rest) = text.strip_prefix("tfr://") {
            let default = scope.machine().variable("TG_TF_DEFAULT_REGISTRY_HOST").and_then(|host| host.parse().ok());
            let invalid = |reason| InputError::new(place.clone(), format!("invalid `tfr://` source: {reason}"));
            return registry(rest, version, &default.unwrap_or_else(|| program.registry())).map_err(invalid);
        }
        let bare = text.strip_prefix("https://").or(text.strip_prefix("http://")).unwrap_or(text);
        let source = match GIT_HOSTS.iter().position(|host| bare.starts_with(host)) {
            Some(0) => ModuleSource::remote(bare),
            Some(_) => ModuleSource::remote(&format!("git::https://{bare}")),
            None => ModuleSource::remote(text),
        };
        Ok(Self::Remote { source, fixed_host: None })
    }

    /// `TG_SOURCE` means one folder when a unit is run alone, and another with `run --all`.
    pub(super) fn replaced_by_variable(scope: &Scope) -> Option<Partial> {
        let reason = "`TG_SOURCE` replaces it in a way that depends on how Terragrunt is run";
        setting(scope, "SOURCE").map(|_| Partial::unknown(&scope.body.place, reason))
    }

    /// The source after `TG_SOURCE_MAP`, whose keys are sources without a subdirectory and a query.
    pub(super) fn mapped(source: Value, scope: &Scope, place: &Place) -> Result<Value, InputError> {
        let (Value::String(text), Some(map)) = (&source, setting(scope, "SOURCE_MAP")) else { return Ok(source) };
        let (address, subdir, _) = split_source(text);
        if address.split_once(':').is_some_and(|(start, _)| start.contains('@') && !start.contains('/')) {
            let message = "Terragrunt rejects a source of the form `user@host:path` while `TG_SOURCE_MAP` is set";
            return Err(InputError::new(place.clone(), format!("{message}; write it as a `git::ssh://` URL")));
        }
        let Some(target) = map.rsplit(',').find_map(|pair| pair.trim().strip_prefix(address)?.strip_prefix('=')) else {
            return Ok(source);
        };
        let name = address.rsplit('/').next().and_then(|last| last.split('.').next()).unwrap_or_default();
        let subdir = if subdir.is_empty() { name } else { subdir.trim_start_matches('/') };
        let mapped = match target.split_once("?ref=") {
            Some((start, reference)) => format!("{}//{subdir}?ref={reference}", start.trim_end_matches('/')),
            None => format!("{}//{subdir}", target.trim_end_matches(['/', '\\'])),
        };
        Ok(scope.use_environment(place).map_or_else(Value::Unknown, |()| mapped.into()))
    }

    fn guessed(guesses: &[String], scope: &Scope) -> Self {
        let mut folders = Vec::new();
        let mut parents = Vec::new();
        for guess in guesses.iter().filter_map(|guess| local_path(guess)) {
            match guess.split_once(PLACEHOLDER) {
                None => folders.push(scope.resolve(guess)),
                Some((known, _)) => {
                    parents.push(scope.resolve(known.rsplit_once('/').map_or("/", |(parent, _)| parent)));
                }
            }
        }
        Self::Unknown { folders, parents }
    }
}

/// One of Terragrunt's flags, from its environment variable under the current or the former prefix.
fn setting(scope: &Scope, name: &str) -> Option<String> {
    let variable = |prefix| scope.machine().variable(&format!("{prefix}_{name}")).filter(|value| !value.is_empty());
    variable("TG").or_else(|| variable("TERRAGRUNT"))
}

/// Whatever no other getter takes is a path, with or without `./`.
fn local_path(text: &str) -> Option<&str> {
    let text = text.split('?').next().unwrap_or_default();
    if let Some(path) = text.strip_prefix("file://") {
        return Some(path);
    }
    let first = text.split(['/', '\\']).next().unwrap_or_default();
    let is_drive = first.len() == 2 && first.ends_with(':');
    let is_remote = (first.contains(':') && !is_drive)
        || GIT_HOSTS.iter().any(|host| text.starts_with(host))
        || [".amazonaws.com", ".googleapis.com"].iter().any(|end| first.ends_with(end));
    (!is_remote).then_some(text)
}

/// `rest` is `[HOST]/NAMESPACE/NAME/SYSTEM[//SUBDIR][?version=VERSION]`.
fn registry(rest: &str, constraint: Option<&str>, default_host: &Hostname) -> Result<Source, String> {
    let (host, path) = rest.split_once('/').ok_or("write `tfr:///NAMESPACE/NAME/SYSTEM?version=VERSION`")?;
    let (name, subdir, query) = split_source(path);
    let fixed_host = (!host.is_empty()).then(|| host.parse::<Hostname>()).transpose();
    let fixed_host = fixed_host.map_err(|_| "it has an invalid hostname")?;
    let address = ModuleAddress::parse(name.trim_end_matches('/'), fixed_host.as_ref().unwrap_or(default_host));
    let version = query.split('&').find_map(|pair| pair.strip_prefix("version=")).or(constraint);
    let constraints = version.map(|text| text.replace("%2B", "+").parse()).transpose();
    let subdir = normalize(subdir).ok_or("its subdirectory leaves the package")?;
    let source = ModuleSource::Registry {
        address: address.map_err(|error| error.to_string())?,
        subdir: Some(subdir).filter(|subdir| !subdir.is_empty()),
        constraints: constraints.map_err(|error: model::ParseError| error.to_string())?.unwrap_or_default(),
    };
    Ok(Source::Remote { source, fixed_host })
}
