//! Which files on disk a configuration's functions may read. A value can end up in a URL, so this is not every file.

use std::path::{Path, PathBuf};

use super::files::{folder_entries, real_path};

#[derive(Default)]
pub(crate) struct Checkout {
    /// The real paths of the folders that the user passed.
    sets: Vec<PathBuf>,
    current_folder: Option<PathBuf>,
    home: Option<PathBuf>,
}

impl Checkout {
    pub(crate) fn new<'a>(sets: impl Iterator<Item = &'a Path>, home: Option<PathBuf>) -> Self {
        Self {
            sets: sets.filter_map(|set| set.canonicalize().ok()).collect(),
            current_folder: Path::new(".").canonicalize().ok(),
            home: home.and_then(|home| home.canonicalize().ok()),
        }
    }

    /// The real path of `file`, if the configuration in `folder` may read it. Neither has to exist.
    ///
    /// With `is_remote`, someone else wrote that configuration, and it gets no hidden file either.
    pub(crate) fn admit(&self, folder: &Path, file: &Path, is_remote: bool) -> Option<PathBuf> {
        let file = real_path(file);
        let is_inside = |top: &PathBuf| {
            // The home folder may be a checkout, as on some CI runners, and its hidden files are then the user's logins.
            let hides = is_remote || (self.home.as_ref() == Some(top) && !self.sets.contains(top));
            let is_private = |name: &str| name == ".git" || (hides && name.starts_with('.'));
            file.strip_prefix(top).is_ok_and(|rest| !rest.iter().any(|name| is_private(&name.to_string_lossy())))
        };
        (self.sets.iter().any(is_inside) || self.top_of(folder, is_remote).as_ref().is_some_and(is_inside))
            .then_some(file)
    }

    /// The git repository that has the folder. Without one, the highest folder above it that seems to belong with it.
    fn top_of(&self, folder: &Path, is_remote: bool) -> Option<PathBuf> {
        let is_home = |folder: &PathBuf| self.home.as_ref() == Some(folder);
        let has_home = |folder: &PathBuf| self.home.as_ref().is_some_and(|home| home.starts_with(folder));
        let is_narrow = |it: &PathBuf| {
            it.parent().is_some() && (!has_home(it) || (is_home(it) && !is_remote && it.join(".git").exists()))
        };
        let ancestors: Vec<_> = folder.ancestors().map(real_path).filter(is_narrow).collect();
        // In a submodule, `.git` is a file.
        let repository = ancestors.iter().find(|it| it.join(".git").is_dir());
        let repository = repository.or_else(|| ancestors.iter().rfind(|it| it.join(".git").exists()));
        let has_terragrunt_file = |folder: &Path| {
            let is_one = |(name, path): &(String, PathBuf)| {
                !name.starts_with('.') && path.extension().is_some_and(|it| it == "hcl")
            };
            folder_entries(folder).is_ok_and(|entries| entries.iter().any(is_one))
        };
        let belongs =
            |it: &&PathBuf| (!is_remote && self.current_folder.as_ref() == Some(it)) || has_terragrunt_file(it);
        repository.or_else(|| ancestors.iter().rfind(belongs)).or(ancestors.first()).cloned()
    }
}
