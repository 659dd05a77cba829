//! The host of an origin registry, normalised as tofu does so that equal hosts compare equal.

use std::fmt;
use std::str::FromStr;

use idna::uts46::{AsciiDenyList, Hyphens, Uts46};

use crate::{ParseError, Program};

/// A lower-case host, with its port unless that is 443.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Hostname {
    // First, because lock files sort by this form.
    unicode: String,
    ascii: String,
}

impl Hostname {
    pub(crate) fn known(name: &str) -> Self {
        Self { unicode: name.to_owned(), ascii: name.to_owned() }
    }

    /// Reads a host from a URL or a repository name, where punycode is allowed.
    pub fn from_ascii(text: &str) -> Result<Self, ParseError> {
        let invalid = |reason| ParseError::invalid("hostname", text, reason);
        let (name, port) = text.split_once(':').unwrap_or((text, "443"));
        let port = match parse_port(port).ok_or_else(|| invalid("the port must be a number up to 65535"))? {
            443 => String::new(),
            port => format!(":{port}"),
        };
        let bad_name = || invalid("use letters, digits and dashes, with single dots between them");
        let unicode = normalise_name(name).ok_or_else(bad_name)?;
        if unicode.strip_suffix('.').unwrap_or(&unicode).split('.').any(str::is_empty) {
            return Err(bad_name());
        }
        let ascii = idna::domain_to_ascii(&unicode).map_err(|_| bad_name())?;
        Ok(Self { unicode: unicode + &port, ascii: ascii + &port })
    }

    /// Whether it is the default registry of tofu or of Terraform.
    pub fn is_public(&self) -> bool {
        [Program::Tofu, Program::Terraform].map(Program::registry).contains(self)
    }

    /// The punycode form with the port, as used in requests and for `${hostname}`.
    pub fn ascii(&self) -> String {
        self.ascii.clone()
    }
}

impl FromStr for Hostname {
    type Err = ParseError;

    fn from_str(text: &str) -> Result<Self, ParseError> {
        let hostname = Self::from_ascii(text)?;
        if text.to_ascii_lowercase().split('.').any(|label| label.starts_with("xn--")) {
            return Err(ParseError::invalid(
                "hostname",
                text,
                format!("tofu does not accept punycode here; write `{hostname}`"),
            ));
        }
        Ok(hostname)
    }
}

impl fmt::Display for Hostname {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.unicode)
    }
}

/// The IDNA lookup mapping, which tofu applies to hosts, namespaces and types alike.
pub(crate) fn normalise_name(name: &str) -> Option<String> {
    let (mapped, validity) = Uts46::new().to_unicode(name.as_bytes(), AsciiDenyList::STD3, Hyphens::Check);
    validity.ok().map(|()| mapped.into_owned())
}

pub(crate) fn parse_port(text: &str) -> Option<u16> {
    text.parse().ok().filter(|_| !text.starts_with('+'))
}
