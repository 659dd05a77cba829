//! The version of a git module, and its tag in the one repository that all git modules share.
//!
//! A commit or a git tag has one tag for ever. A branch gets a new tag for each commit, since tags may be immutable.

use std::collections::BTreeMap;
use std::fmt;

use sha2::{Digest, Sha256};

use crate::GitAddress;
use crate::git_source::{is_commit_id, is_ref_name};

/// How many digits of a branch's commit ID are in its version and tag.
const COMMIT_DIGITS: usize = 12;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct GitVersion {
    address: GitAddress,
    reference: String,
    /// `None` for a commit or a tag.
    head: Option<Head>,
}

/// A commit that a branch has pointed to. The greatest is the one that consumers get.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Head {
    pub sequence: u64,
    /// Abbreviated.
    commit: String,
}

impl Head {
    pub fn new(sequence: u64, commit: &str) -> Self {
        Self { sequence, commit: format!("{commit:.COMMIT_DIGITS$}") }
    }

    pub fn commit(&self) -> &str {
        &self.commit
    }

    pub fn is_at(&self, commit: &str) -> bool {
        commit.starts_with(&self.commit)
    }
}

impl GitVersion {
    /// `None` if `reference` is not a valid name.
    pub fn pinned(address: &GitAddress, reference: &str) -> Option<Self> {
        is_ref_name(reference).then(|| Self { address: address.clone(), reference: reference.to_owned(), head: None })
    }

    /// The same ref as a branch.
    pub fn at(&self, head: Head) -> Self {
        Self { head: Some(head), ..self.clone() }
    }

    /// The ref alone, whatever it points to.
    pub fn without_head(&self) -> Self {
        Self { head: None, ..self.clone() }
    }

    pub fn address(&self) -> &GitAddress {
        &self.address
    }

    pub fn reference(&self) -> &str {
        &self.reference
    }

    pub fn head(&self) -> Option<&Head> {
        self.head.as_ref()
    }

    /// What every tag of the address starts with.
    pub fn tag_prefix(address: &GitAddress) -> String {
        let name = address.as_str().rsplit('/').next().unwrap_or_default();
        format!("{}-{}-", readable(name, 24), hash(address.as_str()))
    }

    /// Leaves out the tags of a branch's earlier commits, so that their manifests need not be read.
    pub fn current_tags(tags: impl IntoIterator<Item = String>) -> Vec<String> {
        let mut newest = BTreeMap::new();
        for tag in tags {
            let (name, head) = match tag.rsplitn(3, '-').collect::<Vec<_>>()[..] {
                [commit, sequence, name] if commit.len() == COMMIT_DIGITS => {
                    (format!("{name}-"), sequence.parse().ok())
                }
                _ => (tag.clone(), None::<u64>),
            };
            let best = newest.entry(name).or_default();
            *best = (head, tag).max(std::mem::take(best));
        }
        newest.into_values().map(|(_, tag)| tag).collect()
    }

    /// The names are there for people, and the hashes make the tag unique.
    pub(crate) fn tag(&self) -> String {
        let head = self.head.as_ref().map(|Head { sequence, commit }| format!("-{sequence}-{commit}"));
        self.pinned_tag() + &head.unwrap_or_default()
    }

    fn pinned_tag(&self) -> String {
        format!("{}{}-{}", Self::tag_prefix(&self.address), readable(&self.reference, 32), hash(&self.reference))
    }

    /// The versions of this ref among `tags`.
    pub fn versions_in<'a>(&self, tags: impl IntoIterator<Item = &'a str>) -> Vec<Self> {
        let pinned = self.pinned_tag();
        let version = |tag: &str| {
            let head = match tag.strip_prefix(&pinned)? {
                "" => None,
                rest => {
                    let (sequence, commit) = rest.strip_prefix('-')?.split_once('-')?;
                    let sequence = sequence.parse().ok().filter(|sequence| *sequence < u64::MAX / 2)?;
                    Some(Head::new(sequence, Some(commit).filter(|it| it.len() == COMMIT_DIGITS && is_commit_id(it))?))
                }
            };
            Some(Self { head, ..self.clone() }).filter(|version| version.tag() == tag)
        };
        tags.into_iter().filter_map(version).collect()
    }
}

impl fmt::Display for GitVersion {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.head {
            Some(head) => f.pad(&format!("{}@{}", self.reference, head.commit)),
            None => f.pad(&self.reference),
        }
    }
}

/// The start of `text`, in the characters that a tag may contain. It is in lower case, since Gitea converts tags to that.
fn readable(text: &str, length: usize) -> String {
    let is_kept = |index, character: char| character.is_ascii_alphanumeric() || (index > 0 && ".-".contains(character));
    let kept = text.chars().take(length).enumerate().map(|(index, it)| if is_kept(index, it) { it } else { '_' });
    format!("{:_<1}", kept.collect::<String>().to_ascii_lowercase())
}

fn hash(text: &str) -> String {
    hex::encode(&Sha256::digest(text)[..8])
}
