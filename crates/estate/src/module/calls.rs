//! The modules that a module calls.

use model::syntax::Entry;
use model::{GitSource, Hostname, InputError, ModuleAddress, ModuleConstraints, OciSource, Place, normalize};

use super::declarations::Declaration;
use super::scope::{Scope, Trace};
use crate::evaluate::{Remedy, Value};
use crate::guess::Guess;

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
    /// That of a `symbols` block, which is not read.
    Symbols,
    /// The source or the version cannot be computed.
    Computed {
        /// Completes "it cannot be computed, because".
        reason: String,
        remedy: Option<Remedy>,
    },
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
            Self::Local(_) | Self::Symbols | Self::Computed { .. } => None,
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
    /// If it is dynamic, the one that it has with the variables' defaults.
    pub source: ModuleSource,
    pub place: Place,
    /// Whether the source or the version depends on a variable or a file.
    pub is_dynamic: bool,
    /// Whether the source and the version are plain strings.
    pub(crate) is_literal: bool,
    /// Its position among the module's calls, which those of the tests follow.
    pub(crate) number: usize,
}

/// Why tofu rejects a call.
enum Fault {
    Source(&'static str),
    Version(String),
}

impl ModuleCall {
    pub(super) fn read(
        block: &Declaration<'_>,
        number: usize,
        scope: &Scope,
        default_host: &Hostname,
    ) -> Result<Self, InputError> {
        let argument = block.source.ok_or_else(|| block.header.error("this module has no `source`; add one"))?;
        let (source, Trace { is_dynamic, .. }) = scope.traced(|| read_source(scope, number, default_host));
        let source = match source {
            Ok(source) => source,
            // A default that is not valid, such as an empty string, is meant to be overridden.
            Err(fault) if is_dynamic => fault.into(),
            Err(Fault::Source(message)) => return Err(argument.error(message)),
            Err(Fault::Version(message)) => return Err(block.version.unwrap_or(argument).error(message)),
        };
        let is_literal = block
            .source
            .into_iter()
            .chain(block.version)
            .all(|it| it.value.string().is_some_and(|text| !text.contains("${")));
        Ok(Self { name: block.name.to_owned(), source, place: block.header.place(), is_dynamic, is_literal, number })
    }

    /// One of tofu's `symbols` blocks.
    pub(super) fn of_symbols(block: &Entry<'_>) -> Self {
        Self {
            name: String::new(),
            source: ModuleSource::Symbols,
            place: block.place(),
            is_dynamic: false,
            is_literal: true,
            number: usize::MAX,
        }
    }

    pub(crate) fn subject(&self) -> String {
        match self.source {
            ModuleSource::Symbols => "the `symbols` block".to_owned(),
            _ => format!("the module `{}`", self.name),
        }
    }

    /// The source that it has with the variables of `scope`, which is that of the module that it is in.
    pub(crate) fn source_in(&self, scope: &Scope, default_host: &Hostname) -> (ModuleSource, Option<Guess>) {
        if !self.is_dynamic {
            return (self.source.clone(), None);
        }
        let (source, trace) = scope.traced(|| read_source(scope, self.number, default_host));
        let source = source.unwrap_or_else(ModuleSource::from);
        let basis = trace.guess.filter(|_| !matches!(source, ModuleSource::Computed { .. }));
        (source, basis.map(|basis| Guess { place: self.place.clone(), subject: self.subject(), basis }))
    }
}

/// The message is left out, because it may quote a variable's value.
impl From<Fault> for ModuleSource {
    fn from(fault: Fault) -> Self {
        let argument = if matches!(fault, Fault::Source(_)) { "source" } else { "version" };
        let reason = format!("the variables' values do not give a valid `{argument}`");
        Self::Computed { reason, remedy: Some(Remedy::SetInputVariable) }
    }
}

fn read_source(scope: &Scope, number: usize, default_host: &Hostname) -> Result<ModuleSource, Fault> {
    let computed = |value: &Value| {
        let cause = &value.partial()?.causes[0];
        Some(ModuleSource::Computed { reason: cause.reason.clone(), remedy: cause.remedy })
    };
    let text = match scope.argument(number, "source").unwrap_or(Value::Null) {
        Value::String(text) if !text.is_empty() => text,
        other => return computed(&other).ok_or(Fault::Source("`source` must be a path or an address, in quotes")),
    };
    let version = scope.argument(number, "version").unwrap_or(Value::Null);
    let unversioned = |source| match version.text() {
        None => Ok(source),
        Some(_) => Err(Fault::Version(
            "only a registry source, `[hostname/]namespace/name/system`, can have a `version`; fix the `source` or \
             remove the `version`"
                .to_owned(),
        )),
    };
    if ["./", "../", ".\\", "..\\"].iter().any(|prefix| text.starts_with(prefix)) {
        return unversioned(ModuleSource::Local(text.replace('\\', "/")));
    }
    let (package, subdir) = text.split_once("//").unwrap_or((&text, ""));
    let (Ok(address), false) = (ModuleAddress::parse(package, default_host), subdir.contains('?')) else {
        return unversioned(ModuleSource::remote(&text));
    };
    let subdir = normalize(&subdir.replace('\\', "/"))
        .ok_or(Fault::Source("the path after `//` points outside the module package; remove the `..`"))?;
    let constraints = match version.text() {
        Some(text) => text.parse().map_err(|error: model::ParseError| Fault::Version(error.to_string()))?,
        None if matches!(version, Value::Null) => ModuleConstraints::default(),
        None => return computed(&version).ok_or_else(|| Fault::Version("`version` must be a string".to_owned())),
    };
    Ok(ModuleSource::Registry { address, subdir: Some(subdir).filter(|subdir| !subdir.is_empty()), constraints })
}
