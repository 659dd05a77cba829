//! The modules that a module calls.

use model::syntax::Entry;
use model::{GitSource, Hostname, InputError, ModuleAddress, ModuleConstraints, OciSource, Place, excerpt, normalize};

use super::declarations::Declaration;
use super::scope::{Evaluated, Scope};
use crate::evaluate::Value;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum ModuleSource {
    /// A `/`-separated path from the calling module's folder.
    Local(String),
    Registry {
        address: ModuleAddress,
        subdir: Option<String>,
        constraints: ModuleConstraints,
    },
    Oci(OciSource),
    Git(Box<GitSource>),
    /// HTTP, S3 and the like, or a git source that is not allowed. The text is not kept, since it may contain secrets.
    Unsupported {
        /// Completes "it is not mirrored, because".
        reason: &'static str,
        /// `host[:port]/path`, if it has a host.
        location: Option<String>,
    },
    /// The source or the version cannot be computed from the module's own locals and variable defaults.
    Computed,
}

impl ModuleSource {
    /// Reads a source that is neither a local path nor a registry address.
    pub(crate) fn remote(text: &str) -> Self {
        let reason = match (OciSource::parse(text), GitSource::parse(text)) {
            (Some(source), _) => return Self::Oci(source),
            (_, Some(Ok(source))) => return Self::Git(Box::new(source)),
            (_, Some(Err(reason))) => reason,
            _ if text.starts_with("oci:") => "its `oci://` source is not valid",
            _ if text.contains(':') || text.contains(".amazonaws.com/") || text.contains(".googleapis.com/") => {
                "only registry and git sources can be mirrored, not HTTP, S3, GCS or Mercurial"
            }
            _ if text.starts_with('/') => "its source is an absolute path",
            _ => "its source is neither an address nor a path that starts with `./` or `../`, so tofu rejects it",
        };
        Self::Unsupported { reason, location: location_in(text) }
    }

    /// `host[:port]/path`, as the `direct` setting names it.
    pub fn location(&self) -> Option<String> {
        match self {
            Self::Registry { address, .. } => Some(address.to_string()),
            Self::Oci(source) => Some(source.repository.clone()),
            Self::Git(source) => Some(source.address.as_str().to_owned()),
            Self::Unsupported { location, .. } => location.clone(),
            Self::Local(_) | Self::Computed => None,
        }
    }
}

fn location_in(source: &str) -> Option<String> {
    let forced = source.split_once("::").filter(|(getter, _)| getter.chars().all(char::is_alphanumeric));
    let (address, ..) = model::split_source(forced.map_or(source, |(_, rest)| rest));
    let with_scheme = if address.contains("://") { address.to_owned() } else { format!("https://{address}") };
    let url = model::git_url(address).ok().or_else(|| url::Url::parse(&with_scheme).ok())?;
    // A bare path has no host, although its first folder can be read as one.
    url.host_str().filter(|host| address.contains(':') || host.contains('.'))?;
    let port = url.port().map(|port| format!(":{port}")).unwrap_or_default();
    Some(format!("{}{port}{}", url.host_str()?, url.path().trim_end_matches(".git")))
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ModuleCall {
    pub name: String,
    pub source: ModuleSource,
    pub place: Place,
    /// Whether the source or the version comes from a variable's default, which a caller or the user may override.
    pub uses_default: bool,
}

pub(super) fn read<'a>(
    blocks: impl IntoIterator<Item = &'a Declaration<'a>>,
    scope: &Scope<'_>,
    default_host: &Hostname,
    warnings: &mut Vec<String>,
) -> Result<Vec<ModuleCall>, InputError> {
    let mut calls = Vec::new();
    for block in blocks {
        let mut arguments = Arguments { scope, default_used: None };
        let source = read_source(block, &mut arguments, default_host)?;
        let place = block.header.place();
        let default_used = arguments.default_used.filter(|_| source != ModuleSource::Computed);
        if let Some(variable) = &default_used {
            warnings.push(format!(
                "{place}: module `{}` was resolved with the default of `var.{variable}`; a different value may \
                 require other modules or providers",
                excerpt(block.name)
            ));
        }
        calls.push(ModuleCall { name: block.name.to_owned(), source, place, uses_default: default_used.is_some() });
    }
    Ok(calls)
}

fn read_source(
    block: &Declaration<'_>,
    arguments: &mut Arguments<'_>,
    default_host: &Hostname,
) -> Result<ModuleSource, InputError> {
    let argument = block.source.ok_or_else(|| block.header.error("this module has no `source`; add one"))?;
    let text = match arguments.evaluate(argument) {
        Value::String(text) if !text.is_empty() => text,
        Value::Unknown(_) => return Ok(ModuleSource::Computed),
        _ if arguments.default_used.is_some() => return Ok(ModuleSource::Computed),
        _ => return Err(argument.must_be("a path or an address, in quotes")),
    };
    if ["./", "../", ".\\", "..\\"].iter().any(|prefix| text.starts_with(prefix)) {
        return unversioned(block, arguments, ModuleSource::Local(text.replace('\\', "/")));
    }
    let (package, subdir) = text.split_once("//").unwrap_or((&text, ""));
    let (Ok(address), false) = (ModuleAddress::parse(package, default_host), subdir.contains('?')) else {
        return unversioned(block, arguments, ModuleSource::remote(&text));
    };
    let subdir = normalize(&subdir.replace('\\', "/"))
        .ok_or_else(|| argument.error("the path after `//` points outside the module package; remove the `..`"))?;
    let mut constraints = ModuleConstraints::default();
    if let Some(version) = block.version {
        let value = arguments.evaluate(version);
        match value.text().map(|text| text.parse()) {
            None if matches!(value, Value::Null) => {}
            Some(Ok(parsed)) => constraints = parsed,
            Some(Err(error)) if arguments.default_used.is_none() => return Err(version.error(error)),
            // A default that is not a valid constraint, such as an empty string, is meant to be overridden.
            _ => return Ok(ModuleSource::Computed),
        }
    }
    Ok(ModuleSource::Registry { address, subdir: Some(subdir).filter(|subdir| !subdir.is_empty()), constraints })
}

fn unversioned(
    block: &Declaration<'_>,
    arguments: &Arguments<'_>,
    source: ModuleSource,
) -> Result<ModuleSource, InputError> {
    match block.version.filter(|version| arguments.scope.constant(version).text().is_some()) {
        Some(version) if arguments.default_used.is_none() => Err(version.error(
            "only a registry source, `[hostname/]namespace/name/system`, can have a `version`; fix the `source` or \
             remove the `version`",
        )),
        _ => Ok(source),
    }
}

/// Evaluates the arguments of one call.
struct Arguments<'a> {
    scope: &'a Scope<'a>,
    /// A variable whose default any of them has used.
    default_used: Option<String>,
}

impl Arguments<'_> {
    fn evaluate(&mut self, argument: &Entry<'_>) -> Value {
        let Evaluated { value, default_used } = self.scope.evaluate(argument);
        self.default_used = default_used.or(self.default_used.take());
        value
    }
}
