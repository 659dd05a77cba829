//! The root modules that use one lock file. That is nearly always one, but several may share it through links.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use model::Version;

use super::file;
use crate::config::Config;
use crate::error::Error;
use crate::resolve::{Purpose, ResolvedRoot};

pub(super) struct Group {
    /// The first root, with the requirements of all.
    pub(super) root: ResolvedRoot,
    pub(super) folders: Vec<PathBuf>,
    pub(super) real_file: PathBuf,
    /// Why an entry that nothing requires may still be in use.
    pub(super) doubt: Option<String>,
    /// Whether some of the roots need a provider that others do not.
    pub(super) has_different_needs: bool,
}

/// With `remove_unused`, the user has settled every doubt about the state, branches and other users of a file.
pub(super) fn groups(
    config: &Config,
    purpose: Purpose,
    roots: Vec<ResolvedRoot>,
    remove_unused: bool,
) -> Result<Vec<Group>, Error> {
    let mut by_file: BTreeMap<PathBuf, Vec<ResolvedRoot>> = BTreeMap::new();
    for root in roots {
        by_file.entry(file::real_path_of(&root.root)).or_default().push(root);
    }
    let group = |(real_file, mut roots): (PathBuf, Vec<ResolvedRoot>)| {
        let folders = roots.iter().map(|it| it.root.path.clone()).collect();
        let link = roots.iter().map(|it| file::path(&it.root)).find(|path| path.is_symlink());
        let complete = roots.iter().filter(|it| !it.root.is_incomplete());
        let needed: BTreeSet<Vec<_>> = complete.map(|it| it.providers().map(|need| &need.address).collect()).collect();
        let (has_different_needs, first) = (needed.len() > 1, roots.remove(0));
        let mut root = roots.into_iter().try_fold(first, |all, next| all.merged(next, config, purpose))?;
        let branch = root.modules().find(|need| need.version().and_then(Version::git_branch).is_some());
        let branch = branch.map(|module| {
            format!("it calls a branch of {}, whose latest commit may not be in the mirror yet", module.address)
        });
        let guess = root.root.guesses.first().map(ToString::to_string);
        let doubt = match (&root.root.state.unread, link) {
            _ if remove_unused => None,
            (Some(reason), _) => Some(format!("the state {reason} and may still need it")),
            (None, Some(link)) => {
                Some(format!("`{}` is a symbolic link, so another root module may use the same file", link.display()))
            }
            (None, None) => branch.or(guess),
        };
        if doubt.is_some() {
            root.keep_unused();
        }
        Ok(Group { root, folders, real_file, doubt, has_different_needs })
    };
    by_file.into_iter().map(group).collect()
}
