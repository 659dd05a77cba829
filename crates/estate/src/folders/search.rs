//! Finds the folders under the SET arguments that have a configuration or a lock file.

use std::collections::{BTreeMap, BTreeSet, HashSet, VecDeque};
use std::path::{Path, PathBuf};

use ignore::gitignore::Gitignore;
use model::{LockFile, Settings};

use super::files::folder_entries;
use crate::error::Error;
use crate::module::{is_configuration_file, is_test_file};
use crate::terragrunt::{STACK_FILE, UNIT_FILES, clean};
use crate::warning::Warning;

/// A folder that may be a root module.
#[derive(Clone)]
pub(crate) struct FoundFolder {
    pub(crate) real_path: PathBuf,
    /// The path from the SET argument. `None` if a file of the folder was the argument.
    pub(crate) relative: Option<PathBuf>,
    /// The names of the files that tofu or Terragrunt read.
    pub(crate) names: BTreeSet<String>,
    /// Why it could not be listed.
    pub(crate) error: Option<Error>,
}

impl FoundFolder {
    pub(crate) fn is_unit(&self) -> bool {
        UNIT_FILES.iter().any(|name| self.names.contains(*name))
    }
}

#[derive(Default)]
pub(crate) struct Search {
    /// By their paths as shown.
    pub(crate) folders: BTreeMap<PathBuf, FoundFolder>,
    /// Whether `exclude` has matched anything.
    pub(crate) has_excluded: bool,
    /// Symbolic links may lead to a folder twice, or form a cycle.
    seen: HashSet<PathBuf>,
}

impl Search {
    /// Returns warnings about files that look as if they were meant to be read.
    pub(crate) fn add_tree(&mut self, top: &Path, excluded: &Gitignore) -> Vec<Warning> {
        let warning = |(name, file): (String, _)| match name.as_str() {
            Settings::NAME => Warning::SettingsFile { top: top.to_owned(), file },
            _ => Warning::UpperCaseExtension(file),
        };
        self.walk(top, excluded).into_iter().map(warning).collect()
    }

    /// The folders of these trees, including those that `exclude` matches.
    pub(crate) fn without_exclusions(trees: &[&PathBuf]) -> Self {
        let mut search = Self::default();
        for top in trees {
            search.walk(top, &Gitignore::empty());
        }
        search
    }

    /// Returns the name and the path of each file that is not read, although its name suggests that it should be.
    fn walk(&mut self, top: &Path, excluded: &Gitignore) -> Vec<(String, PathBuf)> {
        let mut unvisited = VecDeque::from([(top.to_owned(), PathBuf::new())]);
        let mut unread = Vec::new();
        let mut repeated = Vec::new();
        while let Some((folder, relative)) = unvisited.pop_front() {
            let Some((mut found, entries)) = self.list(&folder) else {
                repeated.push((folder, relative));
                continue;
            };
            for (name, path) in entries {
                let is_folder = path.is_dir();
                let path = PathBuf::from(shown(&path));
                if excluded.matched(relative.join(&name), is_folder).is_ignore() {
                    found.names.remove(&name);
                    self.has_excluded = true;
                } else if is_folder {
                    unvisited.extend((!name.starts_with('.')).then(|| (path, relative.join(&name))));
                } else if !found.names.contains(&name)
                    && (name == Settings::NAME || is_configuration_file(&name.to_lowercase()))
                {
                    unread.push((name, path));
                }
            }
            let is_tests = folder != top && is_tests_folder(&folder);
            if found.error.is_some() || (!found.names.is_empty() && !is_tests) {
                self.folders.insert(folder, FoundFolder { relative: Some(relative), ..found });
            }
        }
        let linked = repeated.iter().flat_map(|(link, relative)| self.linked_units(link, relative, excluded)).collect();
        self.add_unless_known(linked);
        unread
    }

    /// Overlapping SET arguments may spell one path in different ways.
    fn add_unless_known(&mut self, folders: Vec<(PathBuf, FoundFolder)>) {
        if folders.is_empty() {
            return;
        }
        let absolute = |path: &Path| std::path::absolute(path).map(|path| clean(&path)).ok();
        let mut known: HashSet<_> = self.folders.keys().map(|path| absolute(path)).collect();
        self.folders.extend(folders.into_iter().filter(|(path, _)| known.insert(absolute(path))));
    }

    /// The units and stacks below a folder that was first reached another way. Terragrunt evaluates them at each path.
    fn linked_units(&self, link: &Path, relative: &Path, excluded: &Gitignore) -> Vec<(PathBuf, FoundFolder)> {
        let Ok(target) = link.canonicalize() else { return Vec::new() };
        if link.ancestors().skip(1).any(|parent| parent.canonicalize().is_ok_and(|real| real.starts_with(&target))) {
            return Vec::new();
        }
        let linked = |found: &FoundFolder| {
            let rest = found.real_path.strip_prefix(&target).ok()?;
            let [path, relative] = [link, relative].map(|top| top.iter().chain(rest).collect::<PathBuf>());
            let is_wanted = found.names.iter().any(|name| is_terragrunt_file(name))
                && !excluded.matched_path_or_any_parents(&relative, true).is_ignore();
            is_wanted.then(|| (path, FoundFolder { relative: Some(relative), ..found.clone() }))
        };
        self.folders.values().filter_map(linked).collect()
    }

    /// Adds the folder that contains `file`, without its subfolders.
    pub(crate) fn add_folder_of(&mut self, file: &Path) {
        let folder = file.parent().filter(|parent| *parent != Path::new("")).unwrap_or(Path::new("."));
        let found = self.list(folder).map(|(found, _)| (folder.to_owned(), found));
        self.folders.extend(found);
    }

    /// `None` if the folder has been listed before.
    fn list(&mut self, folder: &Path) -> Option<(FoundFolder, Vec<(String, PathBuf)>)> {
        let real_path = folder.canonicalize().unwrap_or_else(|_| folder.to_owned());
        if !self.seen.insert(real_path.clone()) {
            return None;
        }
        let (entries, error) = match folder_entries(folder) {
            Ok(entries) => (entries, None),
            Err(error) => (Vec::new(), Some(error.into())),
        };
        let is_read = |name: &str| is_configuration_file(name) || name == LockFile::NAME || is_terragrunt_file(name);
        let names = entries.iter().filter(|(name, path)| is_read(name) && !path.is_dir()).map(|(name, _)| name.clone());
        Some((FoundFolder { real_path, relative: None, names: names.collect(), error }, entries))
    }

    /// The `exclude` patterns that skip a folder and nothing else that was found.
    pub(crate) fn patterns_for(&self, folder: &Path) -> Vec<String> {
        let Some(FoundFolder { relative: Some(relative), names, .. }) = self.folders.get(folder) else {
            return Vec::new();
        };
        let path = pattern(relative);
        let has_others =
            self.folders.range(folder.to_owned()..).nth(1).is_some_and(|(next, _)| next.starts_with(folder));
        if !has_others && !path.is_empty() {
            return vec![path];
        }
        let endings: BTreeSet<_> = names.iter().filter_map(|name| name.rsplit('.').next()).collect();
        endings.into_iter().map(|ending| format!("{path}/*.{ending}")).collect()
    }
}

/// Whether there is any configuration or lock file at `path` or below it.
pub fn has_configuration(path: &Path, excluded: &Gitignore) -> bool {
    let mut search = Search::default();
    search.walk(path, excluded);
    !path.is_dir() || !search.folders.is_empty()
}

pub(crate) fn is_terragrunt_file(name: &str) -> bool {
    UNIT_FILES.contains(&name) || name == STACK_FILE
}

/// Whether `tofu test` reads this folder for the module above it. With a lock file, it is a root module of its own.
pub(crate) fn is_tests_folder(folder: &Path) -> bool {
    let has = |folder: &Path, is_wanted: fn(&str) -> bool| {
        folder_entries(folder).is_ok_and(|entries| entries.iter().any(|(name, _)| is_wanted(name)))
    };
    folder.ends_with("tests")
        && has(folder, is_test_file)
        && has(&folder.join(".."), is_configuration_file)
        && !folder.join(LockFile::NAME).exists()
}

pub(crate) fn shown(path: &Path) -> String {
    path.strip_prefix(".").unwrap_or(path).display().to_string()
}

/// The pattern that matches only this path from a SET argument.
pub(crate) fn pattern(relative: &Path) -> String {
    relative.iter().map(|part| escaped(&part.to_string_lossy())).fold(String::new(), |path, name| path + "/" + &name)
}

fn escaped(name: &str) -> String {
    name.chars().flat_map(|it| "\\*?[]{} ".contains(it).then_some('\\').into_iter().chain([it])).collect()
}
