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
        let text = text.trim();
        let versions = match Constraints::parse_leniently(text) {
            _ if text == "*" => Some(Constraints::default()),
            // An ID that happens to have only digits is no version.
            _ if is_for_git && is_commit(text) => None,
            Err(_) if is_for_git && is_ref_name(text) && !text.starts_with(['<', '>', '=', '!']) => None,
            versions => Some(versions?),
        };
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
        let name = short_name(git.reference());
        let version = Version::parse_module(name).ok().filter(|_| !is_commit(name));
        let covers = |versions: &Constraints| versions.is_empty() || version.is_some_and(|it| versions.covers(&it));
        name == short_name(&self.text) || self.versions.as_ref().is_some_and(covers)
    }

    /// Either ID may be abbreviated.
    fn covers_commit(&self, git: &GitVersion, commit: Option<&str>) -> bool {
        let named = git.head().map_or(git.reference(), Head::commit);
        let agrees = |id: &str| id.bytes().zip(self.text.bytes()).all(|(a, b)| a.eq_ignore_ascii_case(&b));
        self.may_be_commit() && commit.or(Some(named).filter(|name| is_commit(name))).is_some_and(agrees)
    }
}

fn is_commit(text: &str) -> bool {
    text.len() >= MIN_COMMIT_DIGITS && is_commit_id(text)
}

/// A tag or a branch without the prefixes that git lets a source add.
fn short_name(reference: &str) -> &str {
    let name = reference.strip_prefix("refs/").unwrap_or(reference);
    ["tags/", "heads/", "origin/"].iter().find_map(|prefix| name.strip_prefix(prefix)).unwrap_or(name)
}
