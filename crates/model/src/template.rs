//! The mapping from addresses to a registry's repositories, in the syntax of tofu's `repository_template`.

use std::collections::BTreeMap;
use std::fmt;
use std::net::Ipv6Addr;

use crate::error::excerpt;
use crate::hostname::parse_port;
use crate::{Address, Hostname, ModuleAddress, ParseError, Program, ProviderAddress};

const PROVIDER_VARIABLES: &[&str] = &["hostname", "namespace", "type"];
const MODULE_VARIABLES: &[&str] = &["hostname", "namespace", "name", "system"];
const MODULE_PATH: &str = "${namespace}/${name}/${system}";
/// The limit that the distribution specification advises for a host and a name together.
const MAX_REPOSITORY_LENGTH: usize = 255;
/// Several variables in one segment can be matched in very many ways. Real names need a few hundred steps.
const MAX_MATCH_STEPS: usize = 100_000;
const NAME_RULE: &str = "lower-case letters and digits, joined by `.`, `_`, `__` or dashes";
const SHELL_HINT: &str = "the shell may have expanded `${…}` to nothing, so put the template in single quotes, or \
                          write variables without the `$`, as in `{type}`";

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Template {
    host: String,
    /// Valid as a name once each variable, always spelled `${…}`, has a value.
    path: String,
}

impl Template {
    pub(crate) fn parse_providers(text: &str) -> Result<Self, ParseError> {
        Self::parse(text, PROVIDER_VARIABLES, "${namespace}/${type}")
    }

    /// Reads a template for modules. A plain prefix is short for `prefix/${namespace}/${name}/${system}`.
    pub fn parse_modules(text: &str) -> Result<Self, ParseError> {
        Self::parse(text, MODULE_VARIABLES, MODULE_PATH)
    }

    /// `host[:port]/path` without variables, with its host in lower case.
    pub(crate) fn parse_repository(text: &str) -> Option<String> {
        let (host, path) = text.split_once('/')?;
        let host = host.to_ascii_lowercase();
        let is_valid =
            is_registry_host(&host) && text.len() <= MAX_REPOSITORY_LENGTH && path.split('/').all(is_name_segment);
        is_valid.then(|| format!("{host}/{path}"))
    }

    fn parse(text: &str, variables: &[&str], default_path: &str) -> Result<Self, ParseError> {
        // Only what is before an `@` can be a password, so such text is never repeated.
        if text.contains("@sha256:") {
            return Err(ParseError::new("a registry location cannot contain a digest; remove `@sha256:…`"));
        }
        if text.contains('@') {
            return Err(ParseError::new(
                "a registry location cannot contain credentials or a digest; remove the `@` part, and put credentials \
                 in `TOFUMIRROR_USERNAME` and `TOFUMIRROR_PASSWORD`",
            ));
        }
        let invalid = |reason: &str| ParseError::invalid("registry", text, reason);
        let rest = match text.split_once("://") {
            None => text,
            Some(("oci", rest)) => rest,
            Some(("http", _)) => return Err(invalid("leave out `http://`, and turn on plain HTTP instead")),
            Some(_) => return Err(invalid("write `host/prefix`, with `oci://` or no scheme")),
        };
        let mut segments = rest.strip_suffix('/').unwrap_or(rest).split('/');
        let host = segments.next().unwrap_or_default().to_ascii_lowercase();
        if !is_registry_host(&host) {
            return Err(invalid("it must start with `host` or `host:port`, such as `registry.example.com`"));
        }
        let segments = segments.map(|segment| parse_segment(segment, variables)).collect::<Result<Vec<_>, _>>();
        let mut segments = segments.map_err(|reason| invalid(&reason))?;
        if !segments.iter().any(|segment| segment.contains('$')) {
            segments.push(default_path.to_owned());
        }
        Ok(Self { host, path: segments.join("/") })
    }

    /// `host[:port]/path` for an address.
    pub fn repository(&self, address: &Address) -> Result<String, ParseError> {
        let hostname = address.hostname().ascii();
        let (variables, values) = match address {
            Address::Provider(provider) => {
                (PROVIDER_VARIABLES, vec![&hostname, provider.namespace(), provider.type_name()])
            }
            Address::Module(module) => {
                (MODULE_VARIABLES, vec![&hostname, module.namespace(), module.name(), module.system()])
            }
            Address::Git(_) => return self.repository(&ProviderAddress::of_git_modules().into()),
            Address::Tofu => return self.repository(&ProviderAddress::of_tofu().into()),
        };
        let path = variables.iter().zip(values).fold(self.path.clone(), |path, (variable, value)| {
            path.replace(&format!("${{{variable}}}"), &value.to_ascii_lowercase())
        });
        let repository = format!("{}/{path}", self.host);
        let reason = if path.contains('$') {
            "the template uses a variable that is not defined for this kind of address".to_owned()
        } else if path.contains(':') {
            "a repository name cannot contain the port of the origin registry; use a template with fixed text in \
             place of `${hostname}`"
                .to_owned()
        } else if !path.split('/').all(is_name_segment) {
            format!(
                "a repository name can only contain ASCII {NAME_RULE}; use a template with fixed text in place of \
                 the invalid part"
            )
        } else if repository.len() > MAX_REPOSITORY_LENGTH {
            format!("a repository name can have at most {MAX_REPOSITORY_LENGTH} characters; use a shorter template")
        } else {
            return Ok(repository);
        };
        Err(ParseError::new(format!("`{address}` cannot be stored as `{}`: {reason}", excerpt(&repository))))
    }

    /// Whether `repository` has the form of this template's names, whichever spelling of the host it has.
    pub fn covers(&self, repository: &str) -> bool {
        !self.values_in(repository).is_empty()
    }

    /// The module that would be stored in `repository`, if there is exactly one. `hostname` fills in for a variable
    /// that the template does not have.
    pub fn module_in(&self, repository: &str, hostname: &Hostname) -> Option<ModuleAddress> {
        let (hostname, path) = self.address_in(repository, hostname, MODULE_VARIABLES)?;
        ModuleAddress::parse(&path, &hostname).ok()
    }

    /// Like [`Template::module_in`].
    pub fn provider_in(&self, repository: &str, hostname: &Hostname) -> Option<ProviderAddress> {
        let (hostname, path) = self.address_in(repository, hostname, PROVIDER_VARIABLES)?;
        ProviderAddress::parse(&path, &hostname).ok()
    }

    fn address_in(&self, repository: &str, hostname: &Hostname, variables: &[&str]) -> Option<(Hostname, String)> {
        let [values] = &self.values_in(repository)[..] else { return None };
        let hostname = values.get("hostname").map_or(Ok(hostname.clone()), |text| Hostname::from_ascii(text)).ok()?;
        let parts: Option<Vec<_>> = variables[1..].iter().map(|variable| values.get(variable).copied()).collect();
        Some((hostname, parts?.join("/")))
    }

    /// Up to two of the ways in which the variables could give `repository`.
    fn values_in<'a>(&'a self, repository: &'a str) -> Vec<Values<'a>> {
        let host = |host: &str| crate::pulled_as(host.strip_suffix(":443").unwrap_or(host));
        let (own, mut found) =
            (repository.split_once('/').filter(|(own, _)| host(own) == host(&self.host)), Vec::new());
        let same_depth = |path: &&str| path.matches('/').count() == self.path.matches('/').count();
        if let Some(path) = own.map(|(_, path)| path).filter(same_depth) {
            match_variables(&self.path, path, &Values::new(), &mut found, &mut { MAX_MATCH_STEPS });
        }
        found
    }

    pub fn uses_hostname(&self) -> bool {
        self.path.contains("${hostname}")
    }

    pub fn uses_namespace(&self) -> bool {
        self.path.contains("${namespace}")
    }

    pub fn uses_type(&self) -> bool {
        self.path.contains("${type}")
    }

    /// `host[:port][/path]`, if the template is the one that this is short for.
    pub fn prefix(&self) -> Option<String> {
        self.to_string().strip_suffix("/${namespace}/${type}").filter(|prefix| !prefix.contains('$')).map(str::to_owned)
    }

    /// The registry, with its port.
    pub fn host(&self) -> &str {
        &self.host
    }

    /// Where the copies from Terraform's registry go, so that they and tofu's have repositories of their own.
    ///
    /// No provider's type and no module's system has a `_`. `None` if the names already tell the registry.
    pub fn for_terraform(&self) -> Option<Self> {
        let tells = self.uses_hostname() || self.path.contains(&Program::Terraform.registry().ascii());
        (!tells).then(|| Self { host: self.host.clone(), path: format!("{}_terraform", self.path) })
    }

    /// Where modules go by default: under `modules/`, beside the providers.
    pub fn for_modules(&self) -> Self {
        let prefix = self.path.split('/').take_while(|segment| !segment.replace("${hostname}", "").contains('$'));
        Self { host: self.host.clone(), path: prefix.chain(["modules", MODULE_PATH]).collect::<Vec<_>>().join("/") }
    }
}

impl fmt::Display for Template {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.host, self.path)
    }
}

type Values<'a> = BTreeMap<&'a str, &'a str>;

fn match_variables<'a>(
    template: &'a str,
    text: &'a str,
    values: &Values<'a>,
    found: &mut Vec<Values<'a>>,
    steps_left: &mut usize,
) {
    let Some((literal, rest)) = template.split_once("${") else {
        return found.extend((template == text).then(|| values.clone()));
    };
    let (Some((variable, rest)), Some(text)) = (rest.split_once('}'), text.strip_prefix(literal)) else { return };
    for (value, text) in (1..=text.find('/').unwrap_or(text.len())).filter_map(|end| text.split_at_checked(end)) {
        if found.len() > 1 || *steps_left == 0 {
            return;
        }
        *steps_left -= 1;
        // A module's system is the only part that cannot have a separator in it.
        let is_valid = variable != "system" || value.bytes().all(|byte| byte.is_ascii_alphanumeric());
        let mut values = values.clone();
        if is_valid && values.insert(variable, value).is_none_or(|earlier| earlier == value) {
            match_variables(rest, text, &values, found, steps_left);
        }
    }
}

fn is_registry_host(text: &str) -> bool {
    let name = match text.rsplit_once(':') {
        Some((name, port)) if parse_port(port).is_some() => name,
        _ => text,
    };
    let is_label = |label: &str| {
        !label.is_empty() && label.bytes().all(|byte| byte.is_ascii_alphanumeric() || matches!(byte, b'-' | b'_'))
    };
    match name.strip_prefix('[').and_then(|rest| rest.strip_suffix(']')) {
        Some(address) => address.parse::<Ipv6Addr>().is_ok(),
        None => name.split('.').all(is_label) && (text.contains(['.', ':']) || name == "localhost"),
    }
}

/// Checks one segment of a template, and rewrites each variable as `${…}`.
fn parse_segment(segment: &str, variables: &[&str]) -> Result<String, String> {
    let (mut normalised, mut sample, mut rest) = (String::new(), String::new(), segment);
    while let Some((before, after)) = rest.split_once('{') {
        let (variable, after) = after.split_once('}').ok_or("a `{` is not closed; add the `}`")?;
        let (literal, variable) = (before.strip_suffix('$').unwrap_or(before), variable.trim());
        if !variables.contains(&variable) {
            return Err(format!("unknown variable `{}`; use `${{{}}}`", excerpt(variable), variables.join("}`, `${")));
        }
        normalised.extend([literal, "${", variable, "}"]);
        sample.extend([literal, "x"]);
        rest = after;
    }
    normalised.push_str(rest);
    sample.push_str(rest);

    let shown = excerpt(segment);
    if is_name_segment(&sample) {
        Ok(normalised)
    } else if sample.is_empty() {
        Err(format!("it has an empty segment; {SHELL_HINT}"))
    } else if sample.contains(':') {
        Err("it cannot have a tag, because each version is its own tag; remove the `:` and what follows".to_owned())
    } else if sample.contains(char::is_uppercase) {
        Err(format!("a repository name must be lower case; write `{}`", shown.to_lowercase()))
    } else if sample.trim_matches(['-', '_', '.']) != sample {
        Err(format!("the segment `{shown}` starts or ends with a separator; {SHELL_HINT}"))
    } else {
        Err(format!("the segment `{shown}` must be {NAME_RULE}, or variables such as `${{namespace}}`"))
    }
}

/// The distribution specification's rule for one path segment of a repository name.
fn is_name_segment(segment: &str) -> bool {
    let is_alphanumeric = |character: char| matches!(character, 'a'..='z' | '0'..='9');
    let is_separator = |text: &str| matches!(text, "." | "_" | "__") || text.bytes().all(|byte| byte == b'-');
    segment.starts_with(is_alphanumeric)
        && segment.ends_with(is_alphanumeric)
        && segment.split(is_alphanumeric).all(is_separator)
}
