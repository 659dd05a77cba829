//! The root modules that use one lock file. That is nearly always one, but several may share it through links.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use super::file;
use crate::error::Error;
use crate::resolve::{Dependency, Root, dependencies, dependencies_keeping};

pub(super) struct Group {
    /// The first root, with the requirements of all.
    pub(super) root: Root,
    pub(super) folders: Vec<PathBuf>,
    pub(super) real_file: PathBuf,
    pub(super) dependencies: Vec<Dependency>,
    /// Why an entry that nothing requires may still be in use.
    pub(super) doubt: Option<String>,
    /// Whether some of the roots need a provider that others do not.
    pub(super) has_different_needs: bool,
}

/// With `remove_unused`, the user has settled every doubt about the state, branches and other users of a file.
pub(super) fn groups(roots: Vec<Root>, remove_unused: bool) -> Result<Vec<Group>, Error> {
    let mut by_file: BTreeMap<PathBuf, Vec<Root>> = BTreeMap::new();
    for root in roots {
        by_file.entry(file::real_path(&file::path(&root))).or_default().push(root);
    }
    let group = |(real_file, roots): (PathBuf, Vec<Root>)| {
        let folders = roots.iter().map(|root| root.path.clone()).collect();
        let link = roots.iter().map(file::path).find(|path| path.is_symlink());
        let needed = |root| Ok(dependencies(root)?.into_iter().map(|it| it.address).collect::<Vec<_>>());
        let complete = roots.iter().filter(|root| roots.len() > 1 && !root.is_incomplete());
        let has_different_needs = complete.map(needed).collect::<Result<BTreeSet<_>, Error>>()?.len() > 1;
        let root = roots.into_iter().reduce(Root::merged).expect("a file is listed for a root");
        let doubt = match (&root.state.unread, link) {
            _ if remove_unused => None,
            (Some(reason), _) => Some(format!("the state {reason} and may still need it")),
            (None, Some(link)) => {
                Some(format!("`{}` is a symbolic link, so another root module may use the same file", link.display()))
            }
            (None, None) => root.git_branch().map(|module| {
                format!("it calls a branch of {}, whose latest commit may not be in the mirror yet", module.address)
            }),
        };
        let dependencies = dependencies_keeping(&root, doubt.is_some())?;
        Ok(Group { root, folders, real_file, dependencies, doubt, has_different_needs })
    };
    by_file.into_iter().map(group).collect()
}
