//! The addresses that the label of a `provider` or `module` block in the settings stands for.

use crate::address::has_hostname;
use crate::{Address, GitAddress, GitSource, Hostname, ModuleAddress, ParseError, Program};

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Selector {
    /// A label without a hostname. It is stored with tofu's registry, and matches Terraform's too.
    Public(Address),
    Exact(Address),
}

impl Selector {
    pub(crate) fn of_provider(label: &str) -> Result<Self, ParseError> {
        let address = Address::Provider(label.parse()?);
        Ok(if has_hostname(label) { Self::Exact(address) } else { Self::Public(address) })
    }

    /// A label such as `gitlab.example/group/team/network` can be a registry module or a git repository, and stands for both.
    pub(crate) fn of_module(label: &str) -> Result<Vec<Self>, ParseError> {
        let (module, git) = (label.parse::<ModuleAddress>(), git_repository(label)?);
        let git = git.map(|git| Self::Exact(git.folded().into()));
        match module {
            Ok(module) if label.matches('/').count() == 2 => Ok(vec![Self::Public(module.into())]),
            Ok(module) => Ok([Self::Exact(module.into())].into_iter().chain(git).collect()),
            Err(error) => git.map(|git| vec![git]).ok_or(error),
        }
    }

    /// The selectors that match an address, the less specific one first.
    pub(crate) fn matching(address: &Address) -> impl Iterator<Item = Self> + use<> {
        let (public, exact) = match address {
            Address::Provider(_) | Address::Module(_) => {
                (address.hostname().is_public().then(|| on(address, Program::Tofu.registry())), address.clone())
            }
            Address::Git(git) => (None, git.folded().into()),
            Address::Tofu => (None, Address::Tofu),
        };
        public.map(Self::Public).into_iter().chain([Self::Exact(exact)])
    }

    pub(crate) fn addresses(&self) -> Vec<Address> {
        match self {
            Self::Public(address) => [Program::Tofu, Program::Terraform].map(|it| on(address, it.registry())).into(),
            Self::Exact(address) => vec![address.clone()],
        }
    }
}

fn on(address: &Address, hostname: Hostname) -> Address {
    match address {
        Address::Provider(provider) => provider.with_hostname(hostname).into(),
        Address::Module(module) => module.with_hostname(hostname).into(),
        Address::Git(_) | Address::Tofu => address.clone(),
    }
}

/// Reads a source in any spelling, or `HOST/PATH`. `None` if the label does not start with a host.
fn git_repository(label: &str) -> Result<Option<GitAddress>, ParseError> {
    let text = label.strip_prefix("git::").unwrap_or(label);
    let start = text.split('/').next().unwrap_or_default();
    let source = match text {
        _ if text.contains("://") || start.contains('@') => format!("git::{text}"),
        _ if start.contains(['.', ':']) && text.contains('/') => format!("git::https://{text}"),
        _ => return Ok(None),
    };
    // A source may contain a token, so it is not repeated.
    let invalid = |reason| ParseError::new(format!("the label is not a valid git repository: {reason}"));
    let source = GitSource::parse(label).filter(Result::is_ok).or_else(|| GitSource::parse(&source));
    match source.transpose().map_err(invalid)? {
        Some(source) if !source.subdir.is_empty() || label.contains(['?', '*']) => {
            Err(invalid("name one whole module or repository, without a subdirectory, a `ref` or wildcards"))
        }
        source => Ok(source.map(|source| source.address)),
    }
}
