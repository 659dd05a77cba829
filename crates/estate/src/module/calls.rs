//! The modules that a module calls.

use super::declarations::{Declaration, Declarations};
use model::excerpt;
use model::syntax::{Constant, Entry};
use model::{GitSource, Hostname, InputError, ModuleAddress, ModuleConstraints, OciSource, Place, normalize};

/// How many bytes of locals and defaults one call may read. This stops both cycles and exponential growth.
const EVALUATION_BUDGET: usize = 1024;
/// The minimum cost of following a reference, so that a cycle of short references stops early.
const REFERENCE_COST: usize = 64;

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
    /// The source or the version depends on more than the module's own locals and variable defaults.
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
}

pub(super) fn read<'a>(
    blocks: impl IntoIterator<Item = &'a Declaration<'a>>,
    declarations: &Declarations<'_>,
    default_host: &Hostname,
    warnings: &mut Vec<String>,
) -> Result<Vec<ModuleCall>, InputError> {
    let mut calls = Vec::new();
    for block in blocks {
        let mut scope = Scope { declarations, budget: EVALUATION_BUDGET, default_used: None };
        let source = read_source(block, &mut scope, default_host)?;
        let place = block.header.place();
        if let Some(variable) = scope.default_used.filter(|_| source != ModuleSource::Computed) {
            warnings.push(format!(
                "{place}: module `{}` was resolved with the default of `var.{variable}`; a different value may \
                 require other modules or providers",
                excerpt(block.name)
            ));
        }
        calls.push(ModuleCall { name: block.name.to_owned(), source, place });
    }
    Ok(calls)
}

fn read_source(
    block: &Declaration<'_>,
    scope: &mut Scope<'_>,
    default_host: &Hostname,
) -> Result<ModuleSource, InputError> {
    let argument = block.source.ok_or_else(|| block.header.error("this module has no `source`; add one"))?;
    let text = match scope.evaluate(argument) {
        Some(Constant::String(text)) if !text.is_empty() => text,
        Some(_) if scope.default_used.is_none() => return Err(argument.must_be("a path or an address, in quotes")),
        _ => return Ok(ModuleSource::Computed),
    };
    if ["./", "../", ".\\", "..\\"].iter().any(|prefix| text.starts_with(prefix)) {
        return unversioned(block, scope, ModuleSource::Local(text.replace('\\', "/")));
    }
    let (package, subdir) = text.split_once("//").unwrap_or((&text, ""));
    let (Ok(address), false) = (ModuleAddress::parse(package, default_host), subdir.contains('?')) else {
        return unversioned(block, scope, ModuleSource::remote(&text));
    };
    let subdir = normalize(&subdir.replace('\\', "/"))
        .ok_or_else(|| argument.error("the path after `//` points outside the module package; remove the `..`"))?;
    let mut constraints = ModuleConstraints::default();
    if let Some(version) = block.version {
        match scope.evaluate(version).map(|value| value.into_text().map(|text| text.parse())) {
            Some(None) => {}
            Some(Some(Ok(parsed))) => constraints = parsed,
            Some(Some(Err(error))) if scope.default_used.is_none() => return Err(version.error(error)),
            // A default that is not a valid constraint, such as an empty string, is meant to be overridden.
            _ => return Ok(ModuleSource::Computed),
        }
    }
    Ok(ModuleSource::Registry { address, subdir: Some(subdir).filter(|subdir| !subdir.is_empty()), constraints })
}

fn unversioned(block: &Declaration<'_>, scope: &Scope<'_>, source: ModuleSource) -> Result<ModuleSource, InputError> {
    match block.version.filter(|version| version.value.constant().and_then(Constant::into_text).is_some()) {
        Some(version) if scope.default_used.is_none() => Err(version.error(
            "only a registry source, `[hostname/]namespace/name/system`, can have a `version`; fix the `source` or \
             remove the `version`",
        )),
        _ => Ok(source),
    }
}

/// The locals and variables that one call's arguments may use.
struct Scope<'a> {
    declarations: &'a Declarations<'a>,
    budget: usize,
    /// A variable whose default was used, although a caller or a `-var` may set it.
    default_used: Option<String>,
}

impl Scope<'_> {
    fn evaluate(&mut self, argument: &Entry<'_>) -> Option<Constant> {
        argument.value.evaluate(&mut |path| self.resolve(path))
    }

    fn resolve(&mut self, path: &[&str]) -> Option<Constant> {
        let (mut definition, keys) = match path {
            ["local", name, keys @ ..] => (*self.declarations.locals.get(name)?, keys),
            ["var", name, keys @ ..] => {
                self.default_used = Some(excerpt(name));
                (*self.declarations.variable_defaults.get(name)?, keys)
            }
            _ => return None,
        };
        for key in keys {
            let entries = definition.value.entries()?;
            self.budget = self.budget.checked_sub(entries.len())?;
            definition = entries.iter().rfind(|entry| entry.name == *key)?;
        }
        self.budget = self.budget.checked_sub(definition.value.text().len().max(REFERENCE_COST))?;
        self.evaluate(definition)
    }
}
