//! Finds the folders under the SET arguments that have a configuration or a lock file.

use std::collections::{BTreeMap, BTreeSet, HashSet, VecDeque};
use std::path::{Path, PathBuf};

use model::{LockFile, Settings};

use super::files::folder_entries;
use crate::error::Error;
use crate::exclusions::{Exclusions, Relative};
use crate::module::{is_configuration_file, is_test_file, is_variables_file};
use crate::terragrunt::{STACK_FILE, UNIT_FILES, clean};
use crate::warning::Warning;

pub(crate) const DEFAULT_TEST_FOLDER: &str = "tests";

/// A folder that may be a root module.
#[derive(Clone)]
pub(crate) struct FoundFolder {
    pub(crate) real_path: PathBuf,
    /// `None` if a file of the folder was the argument.
    pub(crate) relative: Option<Relative>,
    /// The names of the files that tofu or Terragrunt read.
    pub(crate) names: BTreeSet<String>,
    /// Why it could not be listed.
    pub(crate) error: Option<Error>,
}

impl FoundFolder {
    pub(crate) fn has_lock(&self) -> bool {
        self.names.contains(LockFile::NAME)
    }

    pub(crate) fn has_module(&self) -> bool {
        self.names.iter().any(|name| is_configuration_file(name))
    }

    pub(crate) fn is_unit(&self) -> bool {
        UNIT_FILES.iter().any(|name| self.names.contains(*name))
    }
}

#[derive(Default)]
pub(crate) struct Search {
    /// By their paths as shown.
    pub(crate) folders: BTreeMap<PathBuf, FoundFolder>,
    /// The folders that have test files and no lock file. Those that are modules of their own are in `folders` too.
    pub(crate) test_folders: Vec<(PathBuf, FoundFolder)>,
    pub(crate) variables_files: Vec<PathBuf>,
    /// The symbolic links that lead nowhere, and may be meant for a lock file or a folder.
    pub(crate) broken_links: Vec<PathBuf>,
    /// Whether `exclude` has matched anything.
    pub(crate) has_excluded: bool,
    /// The hidden and the excluded folders, and those that have an excluded file which tofu or Terragrunt reads.
    pub(crate) unsearched: BTreeSet<PathBuf>,
    /// Symbolic links may lead to a folder twice, or form a cycle.
    seen: HashSet<PathBuf>,
}

impl Search {
    /// Returns warnings about files that look as if they were meant to be read.
    pub(crate) fn add_tree(&mut self, top: &Path, excluded: &Exclusions) -> Vec<Warning> {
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
            search.walk(top, &Exclusions::default());
        }
        search
    }

    /// Returns the name and the path of each file that is not read, although its name suggests that it should be.
    fn walk(&mut self, top: &Path, excluded: &Exclusions) -> Vec<(String, PathBuf)> {
        let mut unvisited = VecDeque::from([(top.to_owned(), excluded.start(top))]);
        let mut unread = Vec::new();
        let mut repeated = Vec::new();
        while let Some((folder, relative)) = unvisited.pop_front() {
            let Some((mut found, entries)) = self.list(&folder) else {
                repeated.push((folder, relative));
                continue;
            };
            let mut has_tests = false;
            for (name, path) in entries {
                let is_folder = path.is_dir();
                let path = PathBuf::from(shown(&path));
                if excluded.matches(&relative.join(&name), is_folder) {
                    self.unsearched.extend(found.names.remove(&name).then(|| folder.clone()));
                    self.unsearched.extend(is_folder.then_some(path));
                    self.has_excluded = true;
                } else if is_folder && name.starts_with('.') {
                    self.unsearched.insert(path);
                } else if is_folder {
                    unvisited.push_back((path, relative.join(&name)));
                } else {
                    has_tests |= is_test_file(&name);
                    self.note_file(&name, &path);
                    let is_misnamed = name == Settings::NAME || is_configuration_file(&name.to_lowercase());
                    unread.extend((is_misnamed && !found.names.contains(&name)).then_some((name, path)));
                }
            }
            let found = FoundFolder { relative: Some(relative), ..found };
            let has_tests = has_tests && found.error.is_none();
            let is_only_tests = has_tests && (found.names.is_empty() || (folder != top && is_tests_folder(&folder)));
            self.test_folders.extend((has_tests && !found.has_lock()).then(|| (folder.clone(), found.clone())));
            if !is_only_tests && (found.error.is_some() || !found.names.is_empty()) {
                self.folders.insert(folder, found);
            }
        }
        let linked = repeated.iter().flat_map(|(link, relative)| self.linked_units(link, relative, excluded)).collect();
        self.add_unless_known(linked);
        unread
    }

    fn note_file(&mut self, name: &str, path: &Path) {
        const FILE_TYPES: [&str; 14] =
            ["hcl", "json", "md", "pem", "png", "py", "sh", "svg", "tf", "tfvars", "tofu", "txt", "yaml", "yml"];
        // A configuration file that is such a link fails its own root module.
        let is_file = name.rsplit_once('.').is_some_and(|(_, end)| FILE_TYPES.contains(&&*end.to_lowercase()));
        let may_have_versions = name.starts_with(LockFile::NAME) || !(is_file || name.starts_with('.'));
        if may_have_versions && path.is_symlink() && !path.exists() {
            self.broken_links.push(path.to_owned());
        } else if is_variables_file(name) {
            self.variables_files.push(path.to_owned());
        }
    }

    /// The nearest folder above `path` that has a module or a unit.
    pub(crate) fn module_around(&self, path: &Path) -> Option<(&PathBuf, &FoundFolder)> {
        let found =
            |folder: &Path| self.folders.get_key_value(if folder == Path::new("") { Path::new(".") } else { folder });
        path.ancestors().skip(1).filter_map(found).find(|(_, found)| found.has_module() || found.is_unit())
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
    fn linked_units(&self, link: &Path, relative: &Relative, excluded: &Exclusions) -> Vec<(PathBuf, FoundFolder)> {
        let Ok(target) = link.canonicalize() else { return Vec::new() };
        if link.ancestors().skip(1).any(|parent| parent.canonicalize().is_ok_and(|real| real.starts_with(&target))) {
            return Vec::new();
        }
        let linked = |found: &FoundFolder| {
            let rest = found.real_path.strip_prefix(&target).ok()?;
            let (path, relative) = (link.iter().chain(rest).collect::<PathBuf>(), relative.join(rest));
            let is_wanted = found.names.iter().any(|name| is_terragrunt_file(name)) && !excluded.hides(&relative);
            is_wanted.then(|| (path, FoundFolder { relative: Some(relative), ..found.clone() }))
        };
        self.folders.values().filter_map(linked).collect()
    }

    /// Adds the folder that contains `file`, without its subfolders.
    pub(crate) fn add_folder_of(&mut self, file: &Path) {
        let folder = file.parent().filter(|parent| *parent != Path::new("")).unwrap_or(Path::new("."));
        let Some((found, entries)) = self.list(folder) else { return };
        for (name, path) in &entries {
            self.note_file(name, Path::new(&shown(path)));
        }
        self.folders.insert(folder.to_owned(), found);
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
        let is_read = |name: &str| {
            is_configuration_file(name)
                || name == LockFile::NAME
                || is_terragrunt_file(name)
                || is_terraform_stack_file(name)
        };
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
pub fn has_configuration(path: &Path, excluded: &Exclusions) -> bool {
    let mut search = Search::default();
    search.walk(path, excluded);
    !path.is_dir() || !search.folders.is_empty()
}

/// The first settings file in the folder `top` or below it.
pub fn first_settings_file(top: &Path) -> Option<PathBuf> {
    let files = Search::default().walk(top, &Exclusions::default());
    files.into_iter().find(|(name, _)| name == Settings::NAME).map(|(_, file)| file)
}

/// The lock files in the folder `top` or below it that are symbolic links.
pub fn linked_lock_files(top: &Path) -> Vec<PathBuf> {
    let folders = Search::without_exclusions(&[&top.to_owned()]).folders.into_iter();
    let files = folders.filter(|(_, found)| found.has_lock()).map(|(folder, _)| folder.join(LockFile::NAME));
    files.filter(|file| file.is_symlink()).collect()
}

pub(crate) fn is_terragrunt_file(name: &str) -> bool {
    UNIT_FILES.contains(&name) || name == STACK_FILE
}

pub(crate) fn is_terraform_stack_file(name: &str) -> bool {
    let name = name.strip_suffix(".json").or(name.strip_suffix(".hcl")).unwrap_or_default();
    name.ends_with(".tfcomponent") || name.ends_with(".tfstack")
}

/// Whether `tofu test` reads this folder for the module above it. With a lock file, it is a root module of its own.
fn is_tests_folder(folder: &Path) -> bool {
    let has_module = |entries: Vec<(String, PathBuf)>| entries.iter().any(|(name, _)| is_configuration_file(name));
    folder.ends_with(DEFAULT_TEST_FOLDER)
        && folder_entries(&folder.join("..")).is_ok_and(has_module)
        && !folder.join(LockFile::NAME).exists()
}

pub(crate) fn shown(path: &Path) -> String {
    path.strip_prefix(".").unwrap_or(path).display().to_string()
}

/// The pattern that matches only this path.
pub(crate) fn pattern(relative: &Relative) -> String {
    relative
        .path
        .iter()
        .map(|part| escaped(&part.to_string_lossy()))
        .fold(String::new(), |path, name| path + "/" + &name)
}

fn escaped(name: &str) -> String {
    name.chars().flat_map(|it| "\\*?[]{} ".contains(it).then_some('\\').into_iter().chain([it])).collect()
}
