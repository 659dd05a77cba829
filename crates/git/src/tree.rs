//! Lists the tree of a commit that has been fetched.

use std::collections::{BTreeMap, BTreeSet};

use package::{Budget, FileFault, invalid_file};

use crate::command::Git;
use crate::error::Error;

#[derive(Default)]
pub(crate) struct Tree {
    /// The IDs of the blobs, and of the trees below the top one.
    pub(crate) objects: BTreeSet<String>,
    /// The mode for each path.
    pub(crate) files: BTreeMap<String, String>,
    /// The commit for each path.
    pub(crate) submodules: BTreeMap<String, String>,
}

/// A few kilobytes of git objects can describe a tree of any size, so it is measured before it is written.
pub(crate) async fn list(git: &Git<'_>, commit: &str, budget: &mut Budget) -> Result<Tree, Error> {
    let mut tree = Tree::default();
    let add = |record: &[u8]| {
        let text = String::from_utf8_lossy(record);
        let (fields, path) = text.split_once('\t').unwrap_or_default();
        let [mode, kind, hash, size] = fields.split_whitespace().collect::<Vec<_>>()[..] else {
            return Err(git.unexpected("ls-tree", format!("it printed {text:?}")));
        };
        if str::from_utf8(record).is_err() {
            return Err(invalid_file(path, FileFault::NotUtf8).into());
        }
        tree.objects.extend((kind != "commit").then(|| hash.to_owned()));
        match kind {
            "blob" => tree.files.insert(path.to_owned(), mode.to_owned()),
            "commit" => tree.submodules.insert(path.to_owned(), hash.to_owned()),
            _ => None,
        };
        Ok(budget.spend(size.parse().unwrap_or(0))?)
    };
    git.records(&["ls-tree", "-r", "-t", "-z", "--long", commit], add).await?;
    Ok(tree)
}
