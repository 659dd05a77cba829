//! One item of a `deny` list.

use crate::git_source::is_ref_name;
use crate::{Constraints, GitVersion, Head, ParseError, Place, Version, is_commit_id};

/// The length to which git abbreviates a commit's ID by default.
const MIN_COMMIT_DIGITS: usize = 7;

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Ban {
    pub(super) text: String,
    pub(super) place: Place,
    /// `None` if the text can only be a git ref.
    versions: Option<Constraints>,
}

impl Ban {
    pub(super) fn parse(text: &str, is_for_git: bool, place: Place) -> Result<Self, ParseError> {
        let (text, invalid) = (text.trim(), |reason| Err(ParseError::invalid("`deny` item", text, reason)));
        let is_name = is_for_git && is_ref_name(text) && !text.starts_with(['<', '>', '=', '!']) && !text.contains(',');
        let versions = match text {
            "*" => Some(Constraints::default()),
            _ if is_name && release_named(text).is_none() => None,
            _ => Some(Constraints::parse_leniently(text)?),
        };
        let has = |is_of_kind: fn(&u8) -> bool| text.as_bytes().iter().any(is_of_kind);
        if is_name && is_commit_id(text) && !is_commit(text) && has(u8::is_ascii_digit) && has(u8::is_ascii_alphabetic)
        {
            return invalid("a commit ID needs at least 7 digits; if this is a tag or a branch, start it with `refs/`");
        } else if versions.as_ref().is_some_and(Constraints::covers_nothing) {
            return invalid("no version matches all of its terms; put each version or range in quotes of its own");
        } else if text
            .split_once('-')
            .and_then(|(from, to)| release_named(from).zip(release_named(to)))
            .is_some_and(|(from, to)| from < to)
        {
            return invalid("write a range as `>= 1.0.0, <= 1.2.0`");
        }
        Ok(Self { text: text.to_owned(), place, versions })
    }

    pub(super) fn may_be_commit(&self) -> bool {
        self.versions.is_none() && is_commit(&self.text)
    }

    pub(super) fn covers(&self, version: &Version, commit: Option<&str>) -> bool {
        match version.git() {
            Some(git) => self.covers_ref(git) || self.covers_commit(git, commit),
            None => self.versions.as_ref().is_some_and(|versions| versions.covers(version)),
        }
    }

    fn covers_ref(&self, git: &GitVersion) -> bool {
        let name = short_name(git.git_ref().name());
        let version = release_named(name);
        let covers = |versions: &Constraints| versions.is_empty() || version.is_some_and(|it| versions.covers(&it));
        name == short_name(&self.text) || self.versions.as_ref().is_some_and(covers)
    }

    /// Either ID may be abbreviated.
    fn covers_commit(&self, git: &GitVersion, commit: Option<&str>) -> bool {
        let named = git.head().map_or(git.git_ref().name(), Head::commit);
        let agrees = |id: &str| id.bytes().zip(self.text.bytes()).all(|(a, b)| a.eq_ignore_ascii_case(&b));
        self.may_be_commit() && commit.or(Some(named).filter(|name| is_commit(name))).is_some_and(agrees)
    }
}

/// A ref with fewer than three numbers, such as `v2`, usually moves from release to release.
fn release_named(name: &str) -> Option<Version> {
    Version::parse_module(name).ok().filter(|version| name.ends_with(&version.to_string()))
}

fn is_commit(text: &str) -> bool {
    text.len() >= MIN_COMMIT_DIGITS && is_commit_id(text)
}

/// A tag or a branch without the prefixes that git lets a source add.
fn short_name(reference: &str) -> &str {
    let name = reference.strip_prefix("refs/").unwrap_or(reference);
    ["tags/", "heads/", "origin/"].iter().find_map(|prefix| name.strip_prefix(prefix)).unwrap_or(name)
}
