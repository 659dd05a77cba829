//! The refs of a repository in which each mirrored `ref` of a source leads to its commit, and no other leads anywhere.

use std::collections::{BTreeMap, BTreeSet};

use model::{GitSource, GitVersion};

use crate::placeholder::Placeholder;

/// The name of the origin's default branch is not mirrored, and a guess could answer for a branch that is missing.
const HEAD: &str = "refs/heads/tofumirror-default";
const BRANCHES: &str = "refs/heads/";
const TAGS: &str = "refs/tags/";
/// A clone gets only the commits that some ref leads to.
const COMMITS: &str = "refs/tags/tofumirror-commit-";

pub struct ServedRefs {
    /// Commit IDs by full name.
    pub commits: BTreeMap<String, String>,
    /// The `ref` of each version, as its sources have it.
    mirrored: BTreeSet<String>,
    placeholder: String,
}

impl ServedRefs {
    /// The one of `commits` that `HEAD` points to.
    pub fn head(&self) -> &'static str {
        HEAD
    }

    /// Whether a client means the default branch by this name.
    pub fn is_head(name: &str) -> bool {
        name == GitSource::DEFAULT_BRANCH || HEAD.strip_prefix(BRANCHES) == Some(name)
    }

    /// Each version comes with the ID of its commit. `other` is any ID of the repository.
    pub fn of(mut versions: Vec<(&GitVersion, &str)>, other: &str) -> Self {
        let placeholder = Placeholder::beside(other).id().to_owned();
        let mirrored = versions.iter().map(|(version, _)| version.git_ref().name().to_owned()).collect();
        let default = versions.extract_if(.., |(it, _)| it.git_ref().name() == GitSource::DEFAULT_BRANCH).next();
        let commits = [(HEAD.to_owned(), default.map_or(&*placeholder, |(_, commit)| commit).to_owned())].into();
        let mut refs = Self { commits, mirrored, placeholder };
        // Tags come first, since a branch has a second place to go to.
        versions.sort_by_key(|(version, _)| version.head().map(std::cmp::Reverse));
        for (version, commit) in versions {
            let free = full_names(version, commit).into_iter().find(|name| is_free(name, |it| refs.first_from(it)));
            refs.commits.extend(free.map(|name| (name, commit.to_owned())));
        }
        refs
    }

    /// Keeps `git checkout NAME` from taking a ref for one of the default branch's `files`, or for a folder of theirs.
    ///
    /// It would succeed, and leave the default branch in place. So each such name gets a ref too. There are two
    /// namespaces for that, and none can have both `a` and `a/b`, so only two levels of each path are covered: the top,
    /// and below that a module's folder rather than one that only has other folders.
    pub fn cover_paths<'a>(&mut self, files: impl Iterator<Item = &'a str>) {
        let (mut top, mut modules, mut others) = (BTreeSet::new(), BTreeSet::new(), BTreeSet::new());
        for file in files {
            let folders: Vec<_> = file.match_indices('/').map(|(end, _)| &file[..end]).collect();
            top.insert(folders.first().copied().unwrap_or(file));
            let is_module =
                file.rsplit_once('.').is_some_and(|(_, extension)| ["tf", "tofu", "hcl"].contains(&extension));
            modules.extend(folders.last().copied().filter(|_| is_module && folders.len() > 1));
            others.extend(folders.get(1).copied());
        }
        // A client's file system may ignore case.
        let mut taken: BTreeSet<_> = self.commits.keys().map(|name| name.to_lowercase()).collect();
        for path in
            top.iter().chain(&modules).chain(others.difference(&modules)).copied().filter(|path| is_valid_name(path))
        {
            // A clone has no local branch of that name, and git does not choose between a remote one and a path.
            let branch = self.commits.get(&format!("{BRANCHES}{path}")).cloned();
            if branch.is_none()
                && (self.mirrored.contains(path) || self.commits.values().any(|id| id.starts_with(path)))
            {
                continue;
            }
            let is_usable = |name: &String| {
                let first_from = |start: &str| taken.range(start.to_owned()..).next();
                is_free(&name.to_lowercase(), first_from) && !self.would_answer_for_another(name, path)
            };
            let Some(name) = [TAGS, BRANCHES].map(|start| format!("{start}{path}")).into_iter().find(is_usable) else {
                continue;
            };
            taken.insert(name.to_lowercase());
            self.commits.insert(name, branch.unwrap_or_else(|| self.placeholder.clone()));
        }
    }

    /// `git ls-remote URL NAME` lists each ref that ends with the name, and Terragrunt takes the first.
    fn would_answer_for_another(&self, full_name: &str, own: &str) -> bool {
        let ends = full_name.match_indices('/').map(|(slash, _)| &full_name[slash + 1..]);
        ends.chain([full_name]).any(|name| name != own && self.mirrored.contains(name))
    }

    fn first_from(&self, start: &str) -> Option<&String> {
        self.commits.range(start.to_owned()..).next().map(|(name, _)| name)
    }
}

/// The names under which a clone finds the version by its `ref`, the best first.
///
/// git also looks for any name below `refs/tags/`. So `refs/heads/a`, `origin/a` and `refs/tags/a` are tags of exactly
/// those names, and no spelling changes what another one gets.
fn full_names(version: &GitVersion, commit: &str) -> Vec<String> {
    let name = version.git_ref().name();
    let is_qualified = ["refs/", "heads/", "origin/"].iter().any(|start| name.starts_with(start));
    match version.head() {
        Some(_) if !is_qualified => vec![format!("{BRANCHES}{name}"), format!("{TAGS}{name}")],
        None if version.is_id_of(commit) => {
            vec![format!("{COMMITS}{commit}")]
        }
        _ => vec![format!("{TAGS}{name}")],
    }
}

/// git cannot have both `a` and `a/b`. `first_from` gives the first existing name that does not sort before a text.
fn is_free<'a>(name: &str, first_from: impl Fn(&str) -> Option<&'a String>) -> bool {
    let (exists, folder) = (|name: &str| first_from(name).is_some_and(|it| it == name), format!("{name}/"));
    !exists(name)
        && !name.match_indices('/').any(|(end, _)| exists(&name[..end]))
        && first_from(&folder).is_none_or(|next| !next.starts_with(&folder))
}

/// Whether every git on every system takes the path as the end of a ref's name.
fn is_valid_name(path: &str) -> bool {
    let is_valid = |segment: &str| {
        segment.len() < 100
            && segment.starts_with(|first: char| first.is_ascii_alphanumeric() || first == '_')
            && segment.chars().all(|it| it.is_ascii_alphanumeric() || "-_.+@".contains(it))
            && !segment.ends_with('.')
            && segment.rsplit_once('.').is_none_or(|(_, extension)| extension != "lock")
    };
    path.split('/').all(is_valid) && !path.contains("..") && !path.eq_ignore_ascii_case(GitSource::DEFAULT_BRANCH)
}

#[cfg(test)]
mod tests {
    use model::{GitRef, Head};

    use super::*;

    /// A ref, the sequence number if it is a branch, and its commit. The placeholder is shown as `-`.
    fn refs(versions: &[(&str, Option<u64>, &str)], files: &[&str]) -> Vec<String> {
        let address = "git::example.test/a".parse().unwrap();
        let version = |(name, sequence, commit): &(&str, Option<u64>, &str)| {
            let git_ref = GitRef::new(&address, name).unwrap();
            sequence.map_or(git_ref.pinned(), |sequence| git_ref.at(Head::new(sequence, commit)))
        };
        let parsed: Vec<_> = versions.iter().map(version).collect();
        let mut refs = ServedRefs::of(parsed.iter().zip(versions.iter().map(|it| it.2)).collect(), "");
        refs.cover_paths(files.iter().copied());
        let line =
            |(name, commit): (&String, &String)| format!("{} {commit}", &name[5..]).replace(&refs.placeholder, "-");
        refs.commits.iter().map(line).collect()
    }

    #[test]
    fn no_spelling_changes_what_another_gets() {
        let versions = [
            ("dev", Some(1), "aaaa"),
            ("origin/dev", Some(2), "bbbb"),
            ("refs/heads/dev", Some(3), "cccc"),
            ("refs/tags/dev", None, "dddd"),
            ("tofumirror-default", Some(4), "eeee"),
        ];
        let expected = [
            "heads/dev aaaa",
            "heads/tofumirror-default -",
            "tags/origin/dev bbbb",
            "tags/refs/heads/dev cccc",
            "tags/refs/tags/dev dddd",
            "tags/tofumirror-default eeee",
        ];
        assert_eq!(refs(&versions, &[]), expected);
    }

    #[test]
    fn a_tag_that_looks_like_an_id_stays_a_tag() {
        let found = refs(&[("2024", None, "abcd12"), ("ABCD", None, "abcd12")], &[]);
        assert_eq!(found[1..], ["tags/2024 abcd12", "tags/tofumirror-commit-abcd12 abcd12"]);
    }

    #[test]
    fn of_two_branches_that_git_cannot_have_together_the_older_becomes_a_tag() {
        let found = refs(&[("a", Some(1), "aaaa"), ("a/b", Some(2), "bbbb")], &[]);
        assert_eq!(found, ["heads/a/b bbbb", "heads/tofumirror-default -", "tags/a aaaa"]);
    }

    #[test]
    fn a_path_gets_a_ref_unless_that_could_be_taken_for_a_mirrored_one() {
        let versions =
            [("HEAD", Some(1), "aaaa"), ("dev", Some(1), "bbbb"), ("net/v1", None, "cccc"), ("db", None, "dddd")];
        let files = [
            "VERSION",
            ".github/a",
            "a.lock",
            "cccc/a",
            "db/a",
            "DB/a",
            "dev/a",
            "net/a",
            "parts/db/a",
            "parts/vpc/a",
            "parts/aws/s3/a.tf",
        ];
        let expected = [
            "heads/DB -",
            "heads/dev bbbb",
            "heads/net -",
            "heads/parts/aws/s3 -",
            "heads/parts/vpc -",
            "heads/tofumirror-default aaaa",
            "tags/VERSION -",
            "tags/db dddd",
            "tags/dev bbbb",
            "tags/net/v1 cccc",
            "tags/parts -",
        ];
        assert_eq!(refs(&versions, &files), expected);
    }
}
