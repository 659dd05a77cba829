//! A record of how a layout's tags have changed, which tells a tag that was deleted from one that was lost.

use std::collections::{BTreeMap, HashSet};
use std::io::{self, ErrorKind, Write};
use std::path::Path;

use serde::{Deserialize, Serialize};

use crate::{Catalog, Digest};

pub(super) const JOURNAL_FILE: &str = "tags.jsonl";

/// One line of the file.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Change {
    pub(super) repository: String,
    pub(super) tag: String,
    pub(super) before: Option<Digest>,
    /// `None` if the tag is deleted.
    pub(super) after: Option<Digest>,
}

/// A repository and a tag.
pub(super) type Name = (String, String);

#[derive(Default)]
pub(super) struct Journal {
    /// What each tag was last set to.
    pub(super) latest: BTreeMap<Name, Option<Digest>>,
    /// The manifests that a tag was moved or deleted from.
    pub(super) retired: HashSet<Digest>,
}

impl Journal {
    /// A line that a crash cut short is skipped.
    pub(super) fn read(root: &Path) -> io::Result<Self> {
        let bytes = match fs_err::read(root.join(JOURNAL_FILE)) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(Self::default()),
            bytes => bytes?,
        };
        let mut journal = Self::default();
        for line in bytes.split(|byte| *byte == b'\n') {
            let Ok(Change { repository, tag, before, after }) = serde_json::from_slice(line) else { continue };
            journal.latest.insert((repository, tag), after);
            journal.retired.extend(before);
        }
        for digest in journal.latest.values().flatten() {
            journal.retired.remove(digest);
        }
        Ok(journal)
    }

    /// A change for each of `tags` that is not recorded, because another program or an older release wrote it.
    pub(super) fn unrecorded(&self, tags: &Catalog) -> Vec<Change> {
        let all = tags.iter().flat_map(|(repository, tags)| tags.iter().map(move |tag| (repository, tag)));
        let change = all.filter_map(|(repository, (tag, entry))| {
            let (name, after) = ((repository.clone(), tag.clone()), Some(entry.digest));
            let is_new = self.latest.get(&name) != Some(&after);
            is_new.then_some(Change { repository: name.0, tag: name.1, before: None, after })
        });
        change.collect()
    }

    pub(super) fn is_deleted(&self, name: &Name) -> bool {
        self.latest.get(name) == Some(&None)
    }
}

/// Returns the file, for the caller to sync. The caller holds the layout's lock.
pub(super) fn append(root: &Path, changes: &[Change]) -> io::Result<fs_err::File> {
    let mut file = fs_err::OpenOptions::new().create(true).append(true).open(root.join(JOURNAL_FILE))?;
    file.write_all(&lines(changes))?;
    Ok(file)
}

/// Each line starts with the line break, so that it is never joined to one that was cut short.
pub(super) fn lines(changes: &[Change]) -> Vec<u8> {
    let line = |change| format!("\n{}", serde_json::to_string(change).expect("every field is text")).into_bytes();
    changes.iter().flat_map(line).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_that_is_cut_anywhere_gives_only_true_entries_and_can_be_added_to() {
        let change = |tag: &str| {
            let after = Some(Digest::of(tag.as_bytes()));
            Change { repository: "a/b".to_owned(), tag: tag.to_owned(), before: None, after }
        };
        let (whole, folder) = (lines(&[change("1.0.10"), change("2.0.10")]), tempfile::tempdir().unwrap());
        for length in 0..=whole.len() {
            std::fs::write(folder.path().join(JOURNAL_FILE), &whole[..length]).unwrap();
            append(folder.path(), &[change("3.0.0")]).unwrap();
            let latest = Journal::read(folder.path()).unwrap().latest;
            assert_eq!(latest.len(), 1 + length / (whole.len() / 2), "{length}");
            assert!(latest.iter().all(|((_, tag), digest)| *digest == change(tag).after), "{length}");
        }
    }
}
