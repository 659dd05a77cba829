//! A module source that names a git repository, in any of go-getter's spellings.
//!
//! Sources also come from other people's modules, so only HTTP(S) and SSH are allowed, and no text may reach git as an
//! option. No error quotes a source, since it may contain a token.

use std::fmt;
use std::str::FromStr;

use url::{Position, Url};

use crate::ParseError;
use crate::path::normalize;

/// These hosts ignore the letter case of a path.
const CASE_INSENSITIVE_HOSTS: [&str; 3] = ["github.com", "gitlab.com", "bitbucket.org"];
const MAX_REF_LENGTH: usize = 1024;

/// A repository as `host[:port]/path`, which is the same for its HTTPS and SSH URLs, with or without `.git`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct GitAddress(String);

impl GitAddress {
    fn of(url: &Url) -> Self {
        let host = url.host_str().unwrap_or_default().to_ascii_lowercase();
        let is_folded = CASE_INSENSITIVE_HOSTS.contains(&host.as_str());
        let path = if is_folded { url.path().to_ascii_lowercase() } else { url.path().to_owned() };
        let path = path.trim_matches('/');
        let path = path.strip_suffix(".git").unwrap_or(path).trim_end_matches('/');
        // Any other port may be another server.
        let port = url.port().filter(|port| ![22, 80, 443].contains(port)).map(|port| format!(":{port}"));
        Self(format!("{host}{}/{path}", port.unwrap_or_default()))
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// One form for all the spellings that a server may take for this repository, so that none avoids a rule.
    pub(crate) fn folded(&self) -> Self {
        let (host, path) = self.0.split_once('/').unwrap_or_default();
        let path = percent_encoding::percent_decode_str(path).decode_utf8_lossy().to_lowercase();
        let path = normalize(&path).unwrap_or_default();
        Self(format!("{}/{}", host.replace(".:", ":").trim_end_matches('.'), path.trim_end_matches(".git")))
    }

    /// With its port, if it has one.
    pub fn host(&self) -> &str {
        self.0.split('/').next().unwrap_or_default()
    }

    /// Where the repository most likely is, if no source says so.
    pub fn https_url(&self) -> Url {
        git_url(&format!("https://{}", self.0)).expect("an address is checked when it is made")
    }
}

impl FromStr for GitAddress {
    type Err = ParseError;

    fn from_str(text: &str) -> Result<Self, ParseError> {
        let is_valid = |rest: &&str| {
            let url = git_url(&format!("https://{rest}"));
            // Only one `.git` is taken from the end of a URL.
            url.is_ok_and(|url| rest.strip_prefix(&Self::of(&url).0).is_some_and(|end| ["", ".git"].contains(&end)))
        };
        let rest = text.strip_prefix("git::").filter(is_valid);
        rest.map(|rest| Self(rest.to_owned())).ok_or_else(|| ParseError::new("a git address must be `git::HOST/PATH`"))
    }
}

impl fmt::Display for GitAddress {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&format!("git::{}", self.0))
    }
}

#[derive(Clone, PartialEq, Eq)]
pub struct GitSource {
    pub address: GitAddress,
    /// With its credentials, if it has any.
    pub url: Url,
    /// The URL as it was written, if that differs in more than its path, such as in the letter case of its host.
    pub spelling: Option<String>,
    /// The `ref` argument as it was written, or `HEAD` if there is none.
    pub reference: String,
    /// Empty for the top of the repository.
    pub subdir: String,
    /// Whether it has both a `ref` and a `depth`. git is then told to clone a branch or a tag of that name.
    pub clones_by_name: bool,
}

impl GitSource {
    pub const DEFAULT_BRANCH: &str = "HEAD";

    /// `None` if the text is not meant for git. The error says why it is not allowed.
    pub fn parse(text: &str) -> Option<Result<Self, &'static str>> {
        let forced = text.strip_prefix("git::");
        let (address, subdir, query) = split_source(forced.unwrap_or(text));
        (forced.is_some() || shorthand(address).is_some()).then(|| Self::from_parts(address, subdir, query))
    }

    fn from_parts(address: &str, subdir: &str, query: &str) -> Result<Self, &'static str> {
        let (url, mut reference, mut depth) = (git_url(address)?, None, None);
        for (key, value) in url::form_urlencoded::parse(query.as_bytes()) {
            match &*key {
                "ref" => reference = reference.or(Some(value.into_owned())),
                "depth" => depth = depth.or(Some(value.parse::<i64>().unwrap_or(0))),
                _ => return Err("it has a git argument other than `ref` and `depth`"),
            }
        }
        let reference = reference.filter(|name| !name.is_empty());
        let clones_by_name = reference.is_some() && depth > Some(0);
        let reference = reference.unwrap_or_else(|| Self::DEFAULT_BRANCH.to_owned());
        if !is_ref_name(&reference) {
            return Err("its `ref` is not a commit, tag or branch");
        }
        let subdir = normalize(subdir).ok_or("its subdirectory leaves the package")?;
        Ok(Self { clones_by_name, ..Self::new(url, reference, subdir)? }.spelled(address))
    }

    /// `url` is one that [`git_url`] accepts.
    pub fn new(url: Url, reference: String, subdir: String) -> Result<Self, &'static str> {
        let address = GitAddress::of(&url).to_string().parse().map_err(|_| "its URL has no valid host and path")?;
        Ok(Self { address, url, spelling: None, reference, subdir, clones_by_name: false })
    }

    /// `text` is what git is given for the URL.
    pub fn spelled(self, text: &str) -> Self {
        let spelling = text.split_once("://").and_then(|(scheme, rest)| {
            let start = format!("{scheme}://{}", rest.split('/').next()?);
            (start != self.url[..Position::AfterPort]).then(|| start + self.url.path())
        });
        Self { spelling, ..self }
    }
}

impl fmt::Debug for GitSource {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}//{}?ref={}", self.address, self.subdir, self.reference)
    }
}

/// Splits a source into its address, its subdirectory and its query.
pub fn split_source(text: &str) -> (&str, &str, &str) {
    let (address, query) = text.split_once('?').unwrap_or((text, ""));
    let path_start = address.find("://").map_or(0, |at| at + 3);
    // In GitHub's shorthand, whatever follows the repository is a subdirectory even after a single slash.
    let after_repository = address.match_indices('/').nth(2).filter(|_| address.starts_with("github.com/"));
    let double_slash = address[path_start..].find("//").map(|at| path_start + at);
    let end = after_repository.map(|(at, _)| at).into_iter().chain(double_slash).min();
    let (address, subdir) = address.split_at(end.unwrap_or(address.len()));
    (address, subdir, query)
}

fn shorthand(address: &str) -> Option<String> {
    if address.starts_with("github.com/") || address.starts_with("bitbucket.org/") {
        return Some(format!("https://{address}"));
    }
    let (login, path) = address.split_once(':').filter(|(login, _)| login.contains('@') && !login.contains('/'))?;
    Some(format!("ssh://{login}/{}", path.trim_start_matches('/')))
}

/// A URL that is safe to give to git. The error says why the address is not allowed.
pub fn git_url(address: &str) -> Result<Url, &'static str> {
    let url = Url::parse(shorthand(address).as_deref().unwrap_or(address));
    let url = url.ok().filter(|url| matches!(url.scheme(), "https" | "http" | "ssh"));
    let url = url.ok_or("a git source must use HTTP(S) or SSH")?;
    // git decodes these before it hands them to ssh, which would read a leading dash as an option.
    let is_plain = |part: &str| !part.starts_with(['-', '%']);
    if !url.host_str().is_some_and(is_plain) || !is_plain(url.username()) {
        return Err("its host or user could be mistaken for a command-line option");
    }
    Ok(url)
}

/// Whether the text could be a commit's ID, in full or abbreviated.
pub fn is_commit_id(text: &str) -> bool {
    (4..=64).contains(&text.len()) && text.bytes().all(|byte| byte.is_ascii_hexdigit())
}

/// Whether the text could be a commit's ID in full, in SHA-1 or in SHA-256.
pub fn is_full_commit_id(text: &str) -> bool {
    matches!(text.len(), 40 | 64) && is_commit_id(text)
}

/// The characters that `git check-ref-format` forbids, and a leading dash.
pub(crate) fn is_ref_name(name: &str) -> bool {
    (1..=MAX_REF_LENGTH).contains(&name.len())
        && !name.starts_with('-')
        && !name.contains("..")
        && !name.contains("@{")
        && !name.contains(|character: char| character.is_ascii_control() || " ~^:?*[\\".contains(character))
}
