//! One item of the `allow` list.

use percent_encoding::percent_decode_str;

use crate::syntax::Entry;
use crate::{Address, InputError, Program};

/// Each segment is in lower case, and `*` in it stands for any text.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum AddressPattern {
    /// The path of a provider or a module in either public registry.
    Public(Vec<String>),
    /// A host and a path.
    OnHost(Vec<String>),
    /// The same, only for git repositories.
    Git(Vec<String>),
    Tofu,
}

impl AddressPattern {
    pub(super) fn read_list(entry: &Entry<'_>) -> Result<Vec<Self>, InputError> {
        // The line is not quoted, in case an item is a URL with a token.
        const SYNTAX: &str = "each item of `allow` must be `NAMESPACE/TYPE`, `NAMESPACE/NAME/SYSTEM`, `HOST/PATH` or \
            `tofu`, where `*` stands for any text in one segment, as in `hashicorp/*` or `github.com/acme/*`; it has no \
            scheme, user name or version";
        let items = entry.strings()?;
        if items.is_empty() {
            return Err(entry.error("`allow` is empty, which would refuse everything; add an item or remove the list"));
        }
        items
            .iter()
            .map(|(text, value)| Self::parse(text).ok_or_else(|| InputError::new(value.place(), SYNTAX)))
            .collect()
    }

    fn parse(text: &str) -> Option<Self> {
        let text = text.trim().to_lowercase();
        let (rest, is_git) = text.strip_prefix("git::").map_or((&*text, false), |rest| (rest, true));
        let segments = segments(&rest.strip_suffix(".git").unwrap_or(rest).replacen(":443/", "/", 1));
        let is_host = segments[0].contains(['.', ':']) || segments[0] == "localhost";
        let is_invalid = |segment: &String| segment.is_empty() || segment.contains(['@', '?', ' ', ',', '[', '{']);
        let is_name = |segment: &String| segment.chars().all(|it| it.is_alphanumeric() || "-_*".contains(it));
        if segments.iter().any(is_invalid) || rest.contains("**") || rest.contains("::") {
            return None;
        }
        let decode = |segment: &String| percent_decode_str(segment).decode_utf8_lossy().to_lowercase();
        let segments: Vec<_> = segments.iter().map(decode).collect();
        match segments.len() {
            1 => (text == Address::Tofu.to_string()).then_some(Self::Tofu),
            _ if is_git => Some(Self::Git(segments)),
            2 | 3 if !is_host => segments.iter().all(is_name).then_some(Self::Public(segments)),
            _ => (is_host || segments[0] == "*").then_some(Self::OnHost(segments)),
        }
    }

    /// The shortest text that matches only this address.
    pub(super) fn naming(address: &Address) -> String {
        let location = address.location();
        let hosts = [Program::Tofu, Program::Terraform].map(|program| format!("{}/", program.registry()));
        let path = hosts.iter().find_map(|host| location.strip_prefix(host)).filter(|_| !address.is_git());
        path.unwrap_or(&location).to_owned()
    }

    pub(super) fn matches(&self, address: &Address) -> bool {
        let own = match address {
            Address::Git(git) => segments(git.folded().as_str()),
            _ => segments(&address.location()),
        };
        let agree = |pattern: &[String], own: &[String]| {
            pattern.len() == own.len() && pattern.iter().zip(own).all(|(pattern, text)| fits(pattern, text))
        };
        match (self, address) {
            (Self::Tofu, Address::Tofu) => true,
            (Self::Public(pattern), Address::Provider(_) | Address::Module(_)) => {
                address.hostname().is_public() && agree(pattern, &own[1..])
            }
            (Self::OnHost(pattern), Address::Provider(_) | Address::Module(_) | Address::Git(_))
            | (Self::Git(pattern), Address::Git(_)) => {
                // A git path has no fixed depth, and `HOST/*` is too short to be any other address.
                let is_open =
                    pattern.last().is_some_and(|last| last == "*") && (address.is_git() || pattern.len() == 2);
                agree(pattern, if is_open { &own[..pattern.len().min(own.len())] } else { &own })
            }
            _ => false,
        }
    }
}

fn segments(text: &str) -> Vec<String> {
    text.split('/').map(str::to_owned).collect()
}

fn fits(pattern: &str, text: &str) -> bool {
    let Some((start, rest)) = pattern.split_once('*') else { return pattern == text };
    let (middle, end) = rest.rsplit_once('*').unwrap_or(("", rest));
    let between = text.strip_prefix(start).and_then(|text| text.strip_suffix(end));
    between.and_then(|text| middle.split('*').try_fold(text, |text, part| Some(text.split_once(part)?.1))).is_some()
}
