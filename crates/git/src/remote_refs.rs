//! The branches and tags of a remote repository, and the commit that a source's `ref` stands for among them.

use std::collections::HashMap;

use model::{GitSource, is_commit_id};

pub(crate) struct RemoteRefs {
    /// The commit for each branch and tag by its full name, and for `HEAD`.
    commits: HashMap<String, String>,
    /// The full name of the branch that `HEAD` points to.
    default_branch: Option<String>,
}

/// What a source's `ref` stands for.
#[derive(Debug)]
pub struct Target {
    /// It is abbreviated if no ref points to it.
    pub commit: String,
    /// The full name of a ref that points to it.
    pub(crate) name: Option<String>,
    pub is_branch: bool,
}

impl RemoteRefs {
    /// `listed` is the output of `git ls-remote --symref`.
    pub(crate) fn parse(listed: &str) -> Self {
        // An annotated tag is followed by its commit, under the name `TAG^{}`.
        let refs = listed.lines().filter_map(|line| line.split_once('\t')).filter(|(id, _)| is_commit_id(id));
        let commits = refs.map(|(id, name)| (name.trim_end_matches("^{}").to_owned(), id.to_owned())).collect();
        let default_branch =
            listed.lines().find_map(|line| Some(line.strip_prefix("ref: ")?.strip_suffix("\tHEAD")?.to_owned()));
        Self { commits, default_branch }
    }

    /// In the order of `git checkout` in a fresh clone: a full commit ID, the default branch, a tag, another branch, and an
    /// abbreviated ID.
    pub(crate) fn target(&self, reference: &str) -> Option<Target> {
        let is_full_id = is_commit_id(reference) && reference.len() == self.id_length();
        let branch = reference.strip_prefix("origin/").unwrap_or(reference);
        let names = [
            self.default_branch
                .clone()
                .filter(|name| name.strip_prefix("refs/heads/") == Some(reference))
                .unwrap_or_default(),
            if branch == GitSource::DEFAULT_BRANCH { branch } else { reference }.to_owned(),
            format!("refs/{reference}"),
            format!("refs/tags/{reference}"),
            format!("refs/heads/{reference}"),
            format!("refs/heads/{branch}"),
        ];
        match names.into_iter().find(|name| self.commits.contains_key(name)).filter(|_| !is_full_id) {
            Some(name) => Some(Target {
                commit: self.commits[&name].clone(),
                is_branch: name == GitSource::DEFAULT_BRANCH || name.starts_with("refs/heads/"),
                name: Some(name),
            }),
            None => is_commit_id(reference).then(|| self.target_of_id(reference)),
        }
    }

    pub(crate) fn target_of_id(&self, id: &str) -> Target {
        let id = id.to_ascii_lowercase();
        match self.commits.iter().filter(|(_, commit)| commit.starts_with(&id)).min() {
            Some((name, commit)) if self.commits.values().all(|other| other == commit || !other.starts_with(&id)) => {
                Target { commit: commit.clone(), name: Some(name.clone()), is_branch: false }
            }
            _ => Target { commit: id, name: None, is_branch: false },
        }
    }

    pub(crate) fn tags(&self) -> Vec<String> {
        self.commits.keys().filter_map(|name| name.strip_prefix("refs/tags/")).map(str::to_owned).collect()
    }

    pub(crate) fn id_length(&self) -> usize {
        self.commits.values().next().map_or(40, String::len)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each ID is its first four digits, and then zeros.
    fn refs() -> RemoteRefs {
        let listed = [
            ("aaaa", "HEAD"),
            ("aaaa", "refs/heads/main"),
            ("bbbb", "refs/heads/dev"),
            ("bbbb", "refs/heads/both"),
            ("cccc", "refs/tags/both"),
            ("cccc", "refs/tags/main"),
            ("dddd", "refs/tags/v1"),
            ("eeee", "refs/tags/v1^{}"),
            ("cccc", "refs/tags/2024"),
        ];
        let lines = listed.map(|(id, name)| format!("{id:0<40}\t{name}\n")).concat();
        RemoteRefs::parse(&format!("ref: refs/heads/main\tHEAD\n{lines}"))
    }

    #[test]
    fn a_ref_stands_for_what_a_fresh_clone_would_check_out() {
        let unlisted = "f".repeat(40);
        for (reference, expected) in [
            ("HEAD", Some(("aaaa", true, Some("HEAD")))),
            ("origin/HEAD", Some(("aaaa", true, Some("HEAD")))),
            ("main", Some(("aaaa", true, Some("refs/heads/main")))),
            ("both", Some(("cccc", false, Some("refs/tags/both")))),
            ("heads/both", Some(("bbbb", true, Some("refs/heads/both")))),
            ("origin/dev", Some(("bbbb", true, Some("refs/heads/dev")))),
            ("v1", Some(("eeee", false, Some("refs/tags/v1")))),
            ("2024", Some(("cccc", false, Some("refs/tags/2024")))),
            ("EEEE00", Some(("eeee", false, Some("refs/tags/v1")))),
            ("1234", Some(("1234", false, None))),
            (&unlisted, Some(("ffff", false, None))),
            ("absent", None),
        ] {
            let target = refs().target(reference);
            let found = target.as_ref().map(|it| (&it.commit[..4], it.is_branch, it.name.as_deref()));
            assert_eq!(found, expected, "{reference}");
        }
    }
}
