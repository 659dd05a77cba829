//! The root modules that use one lock file. That is nearly always one, but several may share it through links.

use std::collections::BTreeMap;
use std::path::PathBuf;

use super::file;
use crate::error::Error;
use crate::resolve::{Dependency, Root, dependencies_keeping};

pub(super) struct Group {
    /// The first root, with the requirements of all.
    pub(super) root: Root,
    pub(super) folders: Vec<PathBuf>,
    pub(super) real_file: PathBuf,
    pub(super) dependencies: Vec<Dependency>,
    /// Why an entry that nothing requires may still be in use.
    pub(super) doubt: Option<String>,
}

/// With `remove_unused`, the user has settled every doubt about the state and about other users of a file.
pub(super) fn groups(roots: Vec<Root>, remove_unused: bool) -> Result<Vec<Group>, Error> {
    let mut by_file: BTreeMap<PathBuf, Vec<Root>> = BTreeMap::new();
    for root in roots {
        by_file.entry(file::real_path(&file::path(&root))).or_default().push(root);
    }
    let group = |(real_file, roots): (PathBuf, Vec<Root>)| {
        let folders = roots.iter().map(|root| root.path.clone()).collect();
        let link = roots.iter().map(file::path).find(|path| path.is_symlink());
        let root = roots.into_iter().reduce(Root::merged).expect("a file is listed for a root");
        let doubt = match (&root.state.unread, link) {
            _ if remove_unused => None,
            (Some(reason), _) => Some(format!("the state {reason} and may still need it")),
            (None, link) => link.map(|link| {
                format!("`{}` is a symbolic link, so another root module may use the same file", link.display())
            }),
        };
        let dependencies = dependencies_keeping(&root, doubt.is_some())?;
        Ok(Group { root, folders, real_file, dependencies, doubt })
    };
    by_file.into_iter().map(group).collect()
}
