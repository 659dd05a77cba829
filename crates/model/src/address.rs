//! The addresses of providers and modules, and the repository name that each has in a layout.

use std::cmp::Ordering;
use std::fmt;
use std::hash::{Hash, Hasher};
use std::str::FromStr;

use crate::hostname::normalise_name;
use crate::{GitAddress, Hostname, ParseError, Program};

/// `hostname/namespace/type`, normalised. The order is that of a lock file.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ProviderAddress {
    hostname: Hostname,
    namespace: String,
    type_name: String,
}

impl ProviderAddress {
    /// Reads `[[hostname/]namespace/]type`. A lone type is in the `hashicorp` namespace.
    pub fn parse(text: &str, default_host: &Hostname) -> Result<Self, ParseError> {
        let invalid = |reason: &str| ParseError::invalid("provider address", text, reason);
        let (hostname, namespace, type_name) = match text.splitn(4, '/').collect::<Vec<_>>()[..] {
            [type_name] => (default_host.clone(), "hashicorp", type_name),
            [namespace, type_name] => (default_host.clone(), namespace, type_name),
            [hostname, namespace, type_name] => (hostname.parse()?, namespace, type_name),
            _ => return Err(invalid("write `namespace/type` or `hostname/namespace/type`")),
        };
        let part = |what: &str, part: &str| {
            provider_part(part).ok_or_else(|| invalid(&format!("the {what} must be {PROVIDER_PART_RULE}")))
        };
        // Terraform allows single underscores inside a namespace.
        let pieces = namespace.split('_').map(|piece| part("namespace", piece)).collect::<Result<Vec<_>, _>>()?;
        let (namespace, type_name) = (pieces.join("_"), part("type", type_name)?);
        let mut prefixes = ["terraform-provider-", "opentofu-provider-", "terraform-", "opentofu-"].into_iter();
        if let Some(prefix) = prefixes.find(|prefix| type_name.starts_with(prefix)) {
            return Err(invalid(&format!("the type cannot start with `{prefix}`; remove that prefix")));
        }
        Ok(Self { hostname, namespace, type_name })
    }

    /// The address that a local name implies when it has no `source`. Here tofu allows prefixes such as `terraform-`.
    pub fn implied(name: &str, host: &Hostname) -> Option<Self> {
        let (hostname, namespace) = if name == "terraform" {
            (Hostname::known("terraform.io"), "builtin")
        } else {
            (host.clone(), "hashicorp")
        };
        Some(Self { hostname, namespace: namespace.to_owned(), type_name: provider_part(name)? })
    }

    pub fn hostname(&self) -> &Hostname {
        &self.hostname
    }

    pub fn namespace(&self) -> &str {
        &self.namespace
    }

    pub fn type_name(&self) -> &str {
        &self.type_name
    }

    /// What the names of its program and of its release files start with.
    pub fn file_stem(&self) -> String {
        format!("terraform-provider-{}", self.type_name())
    }

    pub fn with_hostname(&self, hostname: Hostname) -> Self {
        Self { hostname, namespace: self.namespace.clone(), type_name: self.type_name.clone() }
    }

    /// The address whose repository holds every git module, so that those fit wherever providers do.
    pub fn of_git_modules() -> Self {
        Self { hostname: Program::Tofu.registry(), namespace: "tofumirror".to_owned(), type_name: "git".to_owned() }
    }

    /// The address whose repository holds the releases of tofu.
    pub fn of_tofu() -> Self {
        Self { type_name: "tofu".to_owned(), ..Self::of_git_modules() }
    }

    /// Whether the provider is part of tofu itself, and so never downloaded or locked.
    pub fn is_built_in(&self) -> bool {
        self.namespace == "builtin" && self.hostname == Hostname::known("terraform.io")
    }
}

impl FromStr for ProviderAddress {
    type Err = ParseError;

    fn from_str(text: &str) -> Result<Self, ParseError> {
        Self::parse(text, &Program::Tofu.registry())
    }
}

impl fmt::Display for ProviderAddress {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&format!("{}/{}/{}", self.hostname, self.namespace, self.type_name))
    }
}

pub const PROVIDER_PART_RULE: &str = "letters and digits, with single dashes between them";

/// The normal form of a provider's namespace, type or local name.
pub fn provider_part(text: &str) -> Option<String> {
    normalise_name(text).filter(|part| !part.is_empty() && !part.contains('.') && !text.contains("--"))
}

/// Whether a valid provider address includes a hostname.
pub fn has_hostname(text: &str) -> bool {
    text.matches('/').count() == 2
}

/// `hostname/namespace/name/system`. The case is kept for requests, and ignored in comparisons.
#[derive(Clone, Debug)]
pub struct ModuleAddress {
    hostname: Hostname,
    namespace: String,
    name: String,
    system: String,
}

impl ModuleAddress {
    /// Reads `[hostname/]namespace/name/system`, without a subdirectory.
    pub fn parse(text: &str, default_host: &Hostname) -> Result<Self, ParseError> {
        let invalid = |reason| ParseError::invalid("module address", text, reason);
        let (hostname, namespace, name, system) = match text.splitn(5, '/').collect::<Vec<_>>()[..] {
            [namespace, name, system] => (default_host.clone(), namespace, name, system),
            [hostname, namespace, name, system] => (hostname.parse()?, namespace, name, system),
            _ => return Err(invalid("write `namespace/name/system` or `hostname/namespace/name/system`")),
        };
        if !hostname.ascii().contains('.') {
            return Err(invalid("the hostname of a module registry must contain a dot"));
        }
        if matches!(hostname.ascii().as_str(), "github.com" | "bitbucket.org") {
            return Err(invalid("tofu reads this host as a git source; use the hostname of a module registry"));
        }
        if !is_module_part(namespace) || !is_module_part(name) {
            return Err(invalid(
                "the namespace and the name must each be 1 to 64 letters and digits, with `-` or `_` between them",
            ));
        }
        if !is_module_part(system) || !system.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9')) {
            return Err(invalid("the system must be 1 to 64 lower-case letters and digits, such as `aws`"));
        }
        Ok(Self { hostname, namespace: namespace.to_owned(), name: name.to_owned(), system: system.to_owned() })
    }

    pub fn hostname(&self) -> &Hostname {
        &self.hostname
    }

    pub fn namespace(&self) -> &str {
        &self.namespace
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    pub fn system(&self) -> &str {
        &self.system
    }

    pub fn with_hostname(&self, hostname: Hostname) -> Self {
        Self { hostname, ..self.clone() }
    }

    fn identity(&self) -> (&Hostname, [String; 3]) {
        (&self.hostname, [&self.namespace, &self.name, &self.system].map(|part| part.to_ascii_lowercase()))
    }
}

fn is_module_part(text: &str) -> bool {
    (1..=64).contains(&text.len())
        && text.trim_matches(['-', '_']) == text
        && text.bytes().all(|byte| byte.is_ascii_alphanumeric() || matches!(byte, b'-' | b'_'))
}

impl PartialEq for ModuleAddress {
    fn eq(&self, other: &Self) -> bool {
        self.identity() == other.identity()
    }
}

impl Eq for ModuleAddress {}

impl PartialOrd for ModuleAddress {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl Ord for ModuleAddress {
    fn cmp(&self, other: &Self) -> Ordering {
        self.identity().cmp(&other.identity())
    }
}

impl Hash for ModuleAddress {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.identity().hash(state);
    }
}

impl FromStr for ModuleAddress {
    type Err = ParseError;

    fn from_str(text: &str) -> Result<Self, ParseError> {
        Self::parse(text, &Program::Tofu.registry())
    }
}

impl fmt::Display for ModuleAddress {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (hostname, parts) = self.identity();
        f.pad(&format!("{hostname}/{}", parts.join("/")))
    }
}

/// Anything that can be mirrored.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Address {
    Provider(ProviderAddress),
    Module(ModuleAddress),
    Git(GitAddress),
    /// The program itself.
    Tofu,
}

impl Address {
    /// The value of `${hostname}` in the name of its repository.
    pub fn hostname(&self) -> Hostname {
        match self {
            Self::Provider(provider) => provider.hostname().clone(),
            Self::Module(module) => module.hostname().clone(),
            Self::Git(_) | Self::Tofu => ProviderAddress::of_git_modules().hostname,
        }
    }

    /// `host[:port]/path`, as the `direct` setting names it.
    pub fn location(&self) -> String {
        match self {
            Self::Git(git) => git.as_str().to_owned(),
            _ => self.to_string(),
        }
    }

    /// The address that its repository is named after. All git modules share one.
    pub fn home(&self) -> Self {
        match self {
            Self::Git(_) => ProviderAddress::of_git_modules().into(),
            Self::Tofu => ProviderAddress::of_tofu().into(),
            Self::Provider(_) | Self::Module(_) => self.clone(),
        }
    }

    /// Whether a `module` block calls it, by a registry address or by a git source.
    pub fn is_module(&self) -> bool {
        matches!(self, Self::Module(_) | Self::Git(_))
    }

    /// Whether it is in Terraform's public registry.
    pub fn is_terraforms(&self) -> bool {
        self.hostname() == Program::Terraform.registry()
    }

    /// The same name in the other program's public registry.
    pub fn counterpart(&self) -> Option<Self> {
        let other = Program::BOTH.into_iter().find(|it| it.registry() == self.hostname())?.other().registry();
        match self {
            Self::Provider(provider) => Some(provider.with_hostname(other).into()),
            Self::Module(module) => Some(module.with_hostname(other).into()),
            Self::Git(_) | Self::Tofu => None,
        }
    }

    pub fn is_git(&self) -> bool {
        matches!(self, Self::Git(_))
    }

    /// The repository's name in a layout or a bundle.
    pub fn repository(&self) -> String {
        let host = self.hostname().ascii();
        match self {
            Self::Provider(provider) => format!("{host}/{}/{}", provider.namespace, provider.type_name),
            Self::Module(module) => format!("{host}/modules/{}", module.identity().1.join("/")),
            Self::Git(_) | Self::Tofu => self.home().repository(),
        }
    }

    /// The inverse of [`Self::repository`], except for git modules and tofu. It accepts no other spelling of a repository.
    pub fn from_repository(repository: &str) -> Option<Self> {
        let (host, path) = repository.split_once('/')?;
        let host = Hostname::from_ascii(host).ok()?;
        let address: Self = match path.strip_prefix("modules/").filter(|rest| rest.contains('/')) {
            Some(module) => ModuleAddress::parse(module, &host).ok()?.into(),
            None => ProviderAddress::parse(path, &host).ok()?.into(),
        };
        (address.repository() == repository).then_some(address)
    }
}

impl From<ProviderAddress> for Address {
    fn from(address: ProviderAddress) -> Self {
        Self::Provider(address)
    }
}

impl From<ModuleAddress> for Address {
    fn from(address: ModuleAddress) -> Self {
        Self::Module(address)
    }
}

impl From<GitAddress> for Address {
    fn from(address: GitAddress) -> Self {
        Self::Git(address)
    }
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Provider(provider) => provider.fmt(f),
            Self::Module(module) => module.fmt(f),
            Self::Git(git) => git.fmt(f),
            Self::Tofu => Program::Tofu.fmt(f),
        }
    }
}
