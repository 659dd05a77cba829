//! The `direct` setting: hosts and address prefixes that consumers reach themselves.

use std::str::FromStr;

use crate::ParseError;

/// `host[:port][/path]`. Its letter case is ignored, except by git.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct DirectPrefix(String);

impl DirectPrefix {
    pub fn as_written(&self) -> &str {
        &self.0
    }

    /// Whether `location`, which is `host[:port]/path`, starts with these segments. A host alone covers all its ports.
    pub fn covers(&self, location: &str) -> bool {
        let (location, own) = (location.to_lowercase(), self.0.to_lowercase());
        let (host, path) = location.split_at(location.find('/').unwrap_or(location.len()));
        let without_port = format!("{}{path}", host.rsplit_once(':').map_or(host, |(name, _)| name));
        let starts = |text: &str| text.strip_prefix(&own).is_some_and(|it| it.is_empty() || it.starts_with('/'));
        starts(&location) || starts(&without_port)
    }

    /// The pattern for the providers that it covers in a CLI configuration, unless it is too long to cover any.
    pub fn provider_pattern(&self) -> Option<String> {
        let missing = 2_usize.checked_sub(self.0.matches('/').count())?;
        let pattern = self.0.to_lowercase() + &"/*".repeat(missing);
        pattern.replace('*', "x").parse::<crate::ProviderAddress>().is_ok().then_some(pattern)
    }
}

impl FromStr for DirectPrefix {
    type Err = ParseError;

    fn from_str(text: &str) -> Result<Self, ParseError> {
        let text = text.trim().trim_end_matches('/');
        let text = text.strip_suffix(".git").filter(|rest| rest.contains('/')).unwrap_or(text);
        let host = text.split('/').next().unwrap_or_default();
        let is_host = host.contains(['.', ':']) || host.eq_ignore_ascii_case("localhost");
        if !is_host || text.contains(['@', '*', '?', ' ']) || text.contains("//") || text.contains("::") {
            // The text is not repeated, in case it is a URL with a token.
            return Err(ParseError::new(
                "each item of `direct` must be a hostname or the start of an address, such as `git.corp.example` or \
                 `github.com/acme`, without a scheme, a user name or wildcards",
            ));
        }
        Ok(Self(text.to_owned()))
    }
}
