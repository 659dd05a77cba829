//! The name by which a user picks a provider or a module on the command line.

use std::fmt;

use crate::{Address, GitRef, GitSource, ModuleAddress, ParseError, Program, split_source};

/// A source as a configuration has it, an address as a report has it, or a provider's type alone.
#[derive(Clone, Debug)]
pub struct Name {
    text: String,
    /// The `ref` of a git source, if it has one.
    git_ref: Option<String>,
}

impl Name {
    /// The error does not repeat the text, which may be a URL with a token.
    pub fn parse(text: &str) -> Result<Self, ParseError> {
        let text = text.trim();
        let plain = ["git::", "tfr:///", "tfr://"].iter().find_map(|start| text.strip_prefix(start)).unwrap_or(text);
        let git = GitSource::parse(&format!("git::{plain}")).and_then(Result::ok);
        let plain = split_source(plain).0.trim_end_matches('/').trim_end_matches(".git");
        let name = git.as_ref().map_or(plain, |source| source.address.as_str());
        if name.is_empty() || name.contains('@') {
            return Err(ParseError::new("expected the source of a provider or a module, such as `hashicorp/aws`"));
        }
        let git_ref = git.as_ref().filter(|_| text.contains("ref=")).map(|source| source.reference.clone());
        Ok(Self { text: name.to_lowercase(), git_ref })
    }

    /// Without a hostname, it matches the address in any registry. A git repository needs its host.
    pub fn matches(&self, address: &Address) -> bool {
        let location = address.location().to_lowercase();
        let is_end = || location.strip_suffix(&self.text).is_some_and(|start| start.ends_with('/'));
        match address {
            _ if location == self.text => true,
            Address::Provider(_) => is_end(),
            // Its last part alone, such as `aws`, means a provider.
            Address::Module(_) => is_end() && ModuleAddress::parse(&self.text, &Program::Tofu.registry()).is_ok(),
            Address::Git(_) | Address::Tofu => false,
        }
    }

    /// Without a `ref`, it matches every ref of its repository.
    pub fn matches_ref(&self, git_ref: &GitRef) -> bool {
        self.matches(&git_ref.address().clone().into()) && self.git_ref.as_ref().is_none_or(|own| own == git_ref.name())
    }

    /// Whether the user may have meant this address, for when the name matches none.
    pub fn resembles(&self, address: &Address) -> bool {
        let location = address.location().to_lowercase();
        let mut ends = location.match_indices('/').map(|(slash, _)| &location[slash + 1..]).chain([&*location]);
        location.contains(&self.text) || ends.any(|end| strsim::osa_distance(end, &self.text) == 1)
    }
}

impl fmt::Display for Name {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.text)
    }
}
