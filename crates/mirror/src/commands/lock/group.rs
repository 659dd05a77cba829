//! The root modules that use one lock file. That is nearly always one, but several may share it through links.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use model::{Address, LockEntry, ProviderAddress, Version};

use super::file;
use crate::config::Config;
use crate::error::Error;
use crate::project::Project;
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
    let mut links = Links::default();
    let group = |(real_file, mut roots): (PathBuf, Vec<ResolvedRoot>)| {
        let folders = roots.iter().map(|it| it.root.path.clone()).collect();
        let link = roots.iter().map(|it| file::path(&it.root)).find(|path| path.is_symlink());
        let complete = roots.iter().filter(|it| !it.root.is_incomplete());
        let needed: BTreeSet<Vec<_>> = complete.map(|it| it.providers().map(|need| &need.address).collect()).collect();
        let (has_different_needs, first) = (needed.len() > 1, roots.remove(0));
        let mut root = roots.into_iter().try_fold(first, |all, next| all.merged(next, config, purpose))?;
        let may_lose_entry = !remove_unused && unused_entries(&root).next().is_some();
        let link = link.or_else(|| may_lose_entry.then(|| links.to(config, &real_file))?);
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

/// The entries of the old lock file that are neither required nor migrated to another address.
pub(super) fn unused_entries(resolved: &ResolvedRoot) -> impl Iterator<Item = (&ProviderAddress, &LockEntry)> {
    let root = &resolved.root;
    let is_kept = |address: &ProviderAddress| {
        let [own, migrated] = [address.clone(), address.with_hostname(root.program.registry())].map(Address::from);
        resolved.providers().any(|it| it.address == own || (it.address == migrated && it.needs_migration()))
    };
    root.lock.iter().flat_map(|lock| &lock.providers).filter(move |(address, _)| !is_kept(address))
}

/// The lock files that are symbolic links, by the folder that was searched for them.
#[derive(Default)]
struct Links(BTreeMap<PathBuf, Vec<PathBuf>>);

impl Links {
    /// One that leads to `file`, from anywhere in the project, or else in the git checkout or the current folder.
    fn to(&mut self, config: &Config, file: &Path) -> Option<PathBuf> {
        let checkout = || file.ancestors().find(|folder| folder.join(".git").exists());
        let current = || Some(Path::new(".")).filter(|folder| file.starts_with(estate::real_path(folder)));
        let top = config.project.as_ref().map(Project::folder).or_else(checkout).or_else(current)?;
        let links = self.0.entry(top.to_owned()).or_insert_with(|| estate::linked_lock_files(top));
        links.iter().find(|link| file::real_path(link) == file).cloned()
    }
}
