//! The refs of a repository in which each mirrored `ref` of a source leads to its commit.

use std::collections::BTreeMap;
use std::io;

use model::{GitSource, GitVersion, is_commit_id};

use crate::objects::object_id;
use crate::pack::Pack;

/// The name of the origin's default branch is not mirrored, and a guess could answer for a branch that is missing.
const DEFAULT_BRANCH: &str = "refs/heads/tofumirror-default";
/// A clone gets only the commits that some ref leads to.
const COMMITS: &str = "refs/tags/tofumirror-commit-";

/// Without a default branch, git would check out nothing, and tofu would take that for a module without resources.
const PLACEHOLDER_NAME: &str = "not-mirrored.tf";
const PLACEHOLDER: &str = "\"The mirror does not have this repository's default branch. Add a ref to the source, \
    or publish it with all modules mirrored and then run init -upgrade (in Terragrunt, --source-update).\"\n";

pub struct ServedRefs {
    /// Commit IDs by full name.
    pub commits: BTreeMap<String, String>,
    /// The one of `commits` that `HEAD` points to.
    pub head: String,
    /// The commit that stands in for a default branch which is not mirrored.
    placeholder: Option<String>,
}

impl ServedRefs {
    /// Each version comes with the ID of its commit.
    pub fn of(mut versions: Vec<(&GitVersion, &str)>) -> Self {
        // In a clone, `refs/heads/NAME` exists only for the default branch, so a source that is written so names that.
        let named_in_full =
            versions.iter().find_map(|(version, _)| local_branch(version.head().and(Some(version.git_ref().name()))?));
        let head = named_in_full.map_or(DEFAULT_BRANCH.to_owned(), |name| format!("refs/heads/{name}"));
        versions.sort_by_key(|(version, _)| std::cmp::Reverse(version.head()));
        let mut commits = BTreeMap::new();
        for (version, commit) in versions {
            let name = full_name(version, commit, &head);
            // git cannot have both `a` and `a/b`, although the origin may have had each at some time.
            let is_below = name.match_indices('/').any(|(end, _)| commits.contains_key(&name[..end]));
            let folder = format!("{name}/");
            let is_above =
                commits.range(folder.clone()..).next().is_some_and(|(next, _): (&String, _)| next.starts_with(&folder));
            if !is_below && !is_above {
                commits.entry(name).or_insert_with(|| commit.to_owned());
            }
        }
        let other = commits.values().next().filter(|_| !commits.contains_key(&head));
        let placeholder = other.map(|other| placeholder(other)[2].1.clone());
        commits.extend(placeholder.clone().map(|commit| (head.clone(), commit)));
        Self { commits, head, placeholder }
    }

    /// A pack for the `wanted` commits, which has the placeholder if that is among them. The caller adds the others.
    pub fn start_pack(&self, wanted: &[String]) -> io::Result<Pack> {
        let mut pack = Pack::new()?;
        for (kind, id, content) in
            self.placeholder.iter().filter(|it| wanted.contains(it)).flat_map(|it| placeholder(it))
        {
            pack.add(format!("{kind}/{id}"), content.len() as u64, &content[..])?;
        }
        Ok(pack)
    }
}

fn local_branch(reference: &str) -> Option<&str> {
    reference.strip_prefix("refs/").unwrap_or(reference).strip_prefix("heads/")
}

fn full_name(version: &GitVersion, commit: &str, head: &str) -> String {
    let reference = version.git_ref().name();
    if version.head().is_some() {
        return match local_branch(reference).or(reference.strip_prefix("origin/")).unwrap_or(reference) {
            GitSource::DEFAULT_BRANCH => head.to_owned(),
            name => format!("refs/heads/{name}"),
        };
    }
    match reference {
        id if is_commit_id(id) && commit.starts_with(&id.to_ascii_lowercase()) => format!("{COMMITS}{commit}"),
        name if name.starts_with("refs/") => name.to_owned(),
        name => format!("refs/tags/{}", name.strip_prefix("tags/").unwrap_or(name)),
    }
}

/// The type, ID and content of a blob, a tree and a commit, for a repository that has the ID `other`.
fn placeholder(other: &str) -> [(&'static str, String, Vec<u8>); 3] {
    let object = |kind, content: Vec<u8>| (kind, object_id(kind, &content, other), content);
    let blob = object("blob", PLACEHOLDER.into());
    let entry =
        [format!("100644 {PLACEHOLDER_NAME}\0").into_bytes(), hex::decode(&blob.1).expect("an ID is hexadecimal")];
    let tree = object("tree", entry.concat());
    let author = "tofumirror <tofumirror@invalid> 0 +0000";
    let commit =
        format!("tree {}\nauthor {author}\ncommitter {author}\n\nThe default branch is not mirrored\n", tree.1);
    [blob, tree, object("commit", commit.into())]
}

#[cfg(test)]
mod tests {
    use model::{GitRef, Head};

    use super::*;

    /// A ref, the sequence number if it is a branch, and its commit.
    fn refs(versions: &[(&str, Option<u64>, &str)]) -> (Vec<String>, String) {
        let address = "git::example.test/a".parse().unwrap();
        let version = |(name, sequence, commit): &(&str, Option<u64>, &str)| {
            let git_ref = GitRef::new(&address, name).unwrap();
            sequence.map_or(git_ref.pinned(), |sequence| git_ref.at(Head::new(sequence, commit)))
        };
        let parsed: Vec<_> = versions.iter().map(version).collect();
        let ServedRefs { mut commits, head, placeholder } =
            ServedRefs::of(parsed.iter().zip(versions.iter().map(|it| it.2)).collect());
        commits.retain(|_, commit| Some(&*commit) != placeholder.as_ref());
        (commits.into_iter().map(|(name, commit)| format!("{name} {commit}")).collect(), head)
    }

    #[test]
    fn the_spellings_of_a_branch_give_one_ref_at_its_newest_commit() {
        let (found, head) =
            refs(&[("dev", Some(1), "aaaa"), ("origin/dev", Some(2), "bbbb"), ("HEAD", Some(1), "cccc")]);
        assert_eq!(found, ["refs/heads/dev bbbb", "refs/heads/tofumirror-default cccc"]);
        assert_eq!(head, DEFAULT_BRANCH);
        let (found, head) = refs(&[("refs/heads/main", Some(1), "aaaa"), ("HEAD", Some(2), "bbbb")]);
        assert_eq!((found, &*head), (vec!["refs/heads/main bbbb".to_owned()], "refs/heads/main"));
    }

    #[test]
    fn a_tag_that_looks_like_an_id_stays_a_tag() {
        let (found, _) = refs(&[("2024", None, "abcd12"), ("ABCD", None, "abcd12"), ("tags/v1", None, "ffff")]);
        assert_eq!(found, ["refs/tags/2024 abcd12", "refs/tags/tofumirror-commit-abcd12 abcd12", "refs/tags/v1 ffff"]);
    }

    #[test]
    fn of_two_branches_that_git_cannot_have_together_the_newer_is_kept() {
        assert_eq!(refs(&[("a", Some(1), "aaaa"), ("a/b", Some(2), "bbbb")]).0, ["refs/heads/a/b bbbb"]);
        assert_eq!(refs(&[("a", Some(3), "aaaa"), ("a/b", Some(2), "bbbb")]).0, ["refs/heads/a aaaa"]);
    }
}
