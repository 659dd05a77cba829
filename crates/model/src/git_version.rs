//! The refs and versions of a git module, and their tags in the one repository that all git modules share.
//!
//! A ref is to its versions what a constraint is to a provider's: consumers get the greatest one that is mirrored. A
//! commit or a git tag has one version for ever. A branch gets a new one for each commit, since tags may be immutable.

use std::cmp::Ordering;
use std::collections::BTreeMap;
use std::fmt;

use sha2::{Digest, Sha256};

use crate::git_source::{is_commit_id, is_full_commit_id, is_ref_name};
use crate::{GitAddress, GitSource};

/// How many digits of a branch's commit ID are in its version and tag.
const COMMIT_DIGITS: usize = 12;

/// A repository and the `ref` argument of a source, as it was written.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct GitRef {
    address: GitAddress,
    name: String,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct GitVersion {
    git_ref: GitRef,
    /// `None` for a commit or a tag.
    head: Option<Head>,
}

/// A commit that a branch has pointed to.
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

impl GitRef {
    /// `None` if `name` is not a valid name.
    pub fn new(address: &GitAddress, name: &str) -> Option<Self> {
        is_ref_name(name).then(|| Self { address: address.clone(), name: name.to_owned() })
    }

    pub fn address(&self) -> &GitAddress {
        &self.address
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    /// Its only version, if it is a commit or a tag.
    pub fn pinned(&self) -> GitVersion {
        GitVersion { git_ref: self.clone(), head: None }
    }

    /// One of its versions, if it is a branch.
    pub fn at(&self, head: Head) -> GitVersion {
        GitVersion { git_ref: self.clone(), head: Some(head) }
    }

    /// Its versions among `tags`, starting with the one that consumers get.
    pub fn versions_in(&self, tags: impl IntoIterator<Item = impl AsRef<str>>) -> Vec<GitVersion> {
        let pinned = self.tag();
        let version = |tag: &str| {
            let Some(rest) = tag.strip_prefix(&pinned)?.strip_prefix('-') else {
                return (tag == pinned).then(|| self.pinned());
            };
            let (sequence, commit) = rest.split_once('-')?;
            let sequence = sequence.parse().ok().filter(|sequence| *sequence < u64::MAX / 2)?;
            let commit = Some(commit).filter(|it| it.len() == COMMIT_DIGITS && is_commit_id(it))?;
            Some(self.at(Head::new(sequence, commit))).filter(|version| version.tag() == tag)
        };
        let mut versions: Vec<_> = tags.into_iter().filter_map(|tag| version(tag.as_ref())).collect();
        versions.sort_by(|a, b| b.cmp(a));
        versions
    }

    /// The names are there for people, and the hashes make the tag unique.
    fn tag(&self) -> String {
        format!("{}{}-{}", GitVersion::tag_prefix(&self.address), readable(&self.name, 32), hash(&self.name))
    }
}

impl From<&GitSource> for GitRef {
    fn from(source: &GitSource) -> Self {
        Self { address: source.address.clone(), name: source.reference.clone() }
    }
}

impl GitVersion {
    pub fn git_ref(&self) -> &GitRef {
        &self.git_ref
    }

    pub fn address(&self) -> &GitAddress {
        &self.git_ref.address
    }

    pub fn head(&self) -> Option<&Head> {
        self.head.as_ref()
    }

    /// Whether its ref is the ID of `commit`, in full or abbreviated, rather than a name.
    pub fn is_id_of(&self, commit: &str) -> bool {
        let name = &self.git_ref.name;
        self.head.is_none() && is_commit_id(name) && commit.starts_with(&name.to_ascii_lowercase())
    }

    /// A name may stand for any commit, but an ID only for its own.
    pub fn may_be_at(&self, commit: &str) -> bool {
        let name = &self.git_ref.name;
        let is_other_id = is_full_commit_id(name) && name.len() == commit.len() && !name.eq_ignore_ascii_case(commit);
        is_full_commit_id(commit) && !is_other_id && self.head().is_none_or(|head| head.is_at(commit))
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

    pub(crate) fn tag(&self) -> String {
        let head = self.head.as_ref().map(|Head { sequence, commit }| format!("-{sequence}-{commit}"));
        self.git_ref.tag() + &head.unwrap_or_default()
    }
}

/// A name that has become a git tag wins over the commits that it had as a branch, as it does in a clone.
impl Ord for GitVersion {
    fn cmp(&self, other: &Self) -> Ordering {
        (&self.git_ref, self.head.is_none(), &self.head).cmp(&(&other.git_ref, other.head.is_none(), &other.head))
    }
}

impl PartialOrd for GitVersion {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl fmt::Display for GitVersion {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.head {
            Some(head) => f.pad(&format!("{}@{}", self.git_ref.name, head.commit)),
            None => f.pad(&self.git_ref.name),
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
