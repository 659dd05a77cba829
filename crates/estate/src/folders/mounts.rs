//! The files and variables that a configuration sees.
//!
//! A stack's units are evaluated where `terragrunt stack generate` would copy them, but nothing is copied.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use model::{InputError, Place};

use super::checkout::Checkout;
use super::files::read_input;
use super::files::real_path;
use super::folder::Folder;
use super::search::Search;
use super::variables_files::{Assignments, OptionalFiles};
use crate::error::Error;
use crate::evaluate::PLACEHOLDER;
use crate::options::{Options, Programs, Variables};
use crate::terragrunt::{ConfigFile, File, Machine, Texts, clean};

#[derive(Clone, Default)]
pub(crate) struct Mounts {
    shared: Arc<Shared>,
    /// Each folder with the absolute path that it would be copied to. The innermost is the last.
    mounted: Vec<(PathBuf, Folder)>,
}

#[derive(Default)]
struct Shared {
    programs: Programs,
    variables: Option<Variables>,
    current_folder: PathBuf,
    checkout: Checkout,
    project: Option<PathBuf>,
    assignments: Assignments,
    optional_files: OptionalFiles,
    texts: Texts,
    /// By the name that messages show.
    parsed: Mutex<HashMap<String, Result<Arc<ConfigFile>, InputError>>>,
}

impl Mounts {
    /// `trees` are the folders that were searched. It fails if a file of variables that the user passed is not valid.
    pub(crate) fn new(options: &Options, trees: &[&PathBuf], search: &Search) -> Result<Self, Error> {
        let home = ["HOME", "USERPROFILE"].into_iter().find_map(&*options.variables).map(PathBuf::from);
        let shared = Shared {
            programs: options.programs.clone(),
            variables: Some(options.variables.clone()),
            current_folder: std::env::current_dir().unwrap_or_default(),
            checkout: Checkout::new(trees.iter().map(|tree| tree.as_path()), home),
            project: options.excluded.project.clone(),
            assignments: Assignments::read(&options.assignments)?,
            optional_files: OptionalFiles::of(search, &options.assignments),
            ..Shared::default()
        };
        Ok(Self { shared: Arc::new(shared), mounted: Vec::new() })
    }

    pub(crate) fn programs(&self) -> &Programs {
        &self.shared.programs
    }

    /// Whether the file is in the project or in the checkout of the root module in `folder`, rather than one of this machine's.
    pub(crate) fn is_in_project(&self, folder: &Path, file: &Path) -> bool {
        self.shared.project.as_ref().is_some_and(|project| real_path(file).starts_with(project))
            || self.shared.checkout.admit(folder, file, false).is_some()
    }

    pub(crate) fn assignments(&self) -> &Assignments {
        &self.shared.assignments
    }

    pub(crate) fn optional_files(&self) -> &OptionalFiles {
        &self.shared.optional_files
    }

    pub(crate) fn with(&self, path: &Path, folder: Folder) -> Self {
        let mut mounts = self.clone();
        mounts.mounted.push((self.absolute(path), folder));
        mounts
    }

    pub(crate) fn depth(&self) -> usize {
        self.mounted.len()
    }

    pub(crate) fn absolute(&self, path: &Path) -> PathBuf {
        clean(&self.shared.current_folder.join(path))
    }

    pub(crate) fn folder(&self, path: &Path) -> Option<Folder> {
        match self.mount_of(path) {
            Some((folder, rest)) => folder.join(&rest),
            None => Folder::on_disk(self.shown(path).into()),
        }
    }

    /// The file `name` of `folder`, for a function of the configuration in the folders `readers`.
    pub(crate) fn file_in(&self, readers: &[PathBuf], is_remote: bool, folder: &Folder, name: &str) -> File {
        let shown_as = folder.shown(name);
        if let Some(path) = folder.on_disk_at(name) {
            return self.file_on_disk(readers, is_remote, &path, shown_as);
        }
        let text = folder.read(name).map(|file| match file {
            Ok(file) if file.bytes.starts_with(PLACEHOLDER.as_bytes()) => Err(format!("Terragrunt generates `{name}`")),
            Ok(file) => Ok(Texts::decode(&file.bytes)),
            Err(error) => Err(error.to_string()),
        });
        File { shown_as, text }
    }

    /// The file at an absolute path, for a function of the configuration in the folders `readers`.
    pub(crate) fn file_at(&self, readers: &[PathBuf], is_remote: bool, path: &Path) -> File {
        match self.mount_of(path) {
            Some((folder, rest)) => self.file_in(readers, is_remote, folder, &rest),
            None => self.file_on_disk(readers, is_remote, path, self.shown(path)),
        }
    }

    /// Any file, for what the user names.
    pub(crate) fn text(&self, real_path: &Path) -> Option<Result<Arc<str>, String>> {
        self.shared.texts.get(&real_path.to_string_lossy(), || read(real_path))
    }

    fn file_on_disk(&self, readers: &[PathBuf], is_remote: bool, path: &Path, shown_as: String) -> File {
        let text = match self.admit(readers, is_remote, path) {
            Ok(real) => self.text(&real),
            Err(reason) => Some(Err(reason)),
        };
        File { shown_as, text }
    }

    /// The file's real path, or why it may not be read. A stack's member may also read the folder that it comes from.
    fn admit(&self, readers: &[PathBuf], is_remote: bool, path: &Path) -> Result<PathBuf, String> {
        let is_remote = is_remote || self.has_package();
        let catalogs = self.mounted.iter().filter_map(|(_, folder)| folder.on_disk_at(""));
        // Remote code chooses its own sources, so those must not widen what it can read.
        let mut readers = readers.iter().cloned().chain(catalogs).take(if is_remote { 1 } else { usize::MAX });
        readers.find_map(|reader| self.shared.checkout.admit(&reader, path, is_remote)).ok_or_else(|| {
            let private = if is_remote { "hidden" } else { "in `.git`" };
            format!("`{}` is outside the checkout and the folders that were passed, or is {private}", self.shown(path))
        })
    }

    /// Whether the configuration comes from a downloaded package, at least in part.
    fn has_package(&self) -> bool {
        self.mounted.iter().any(|(_, folder)| folder.path_in_package().is_some())
    }

    fn mount_of(&self, path: &Path) -> Option<(&Folder, String)> {
        let rest =
            |top: &Path| Some(path.strip_prefix(top).ok()?.to_string_lossy().replace(std::path::MAIN_SEPARATOR, "/"));
        self.mounted.iter().rev().find_map(|(top, folder)| Some((folder, rest(top)?)))
    }
}

fn read(path: &Path) -> Option<Result<Vec<u8>, String>> {
    path.is_file().then(|| read_input(path).map_err(|error| error.to_string()))
}

impl Machine for Mounts {
    fn file(&self, folder: &Path, path: &Path) -> File {
        self.file_at(&[folder.to_owned()], false, path)
    }

    fn refusal(&self, folder: &Path, path: &Path, is_function: bool) -> Option<String> {
        let on_disk =
            self.mount_of(path).map_or_else(|| Some(path.to_owned()), |(folder, rest)| folder.on_disk_at(&rest));
        self.admit(&[folder.to_owned()], false, &on_disk.filter(|_| is_function || self.has_package())?).err()
    }

    fn texts(&self) -> &Texts {
        &self.shared.texts
    }

    fn config(&self, path: &Path) -> Option<Result<Arc<ConfigFile>, InputError>> {
        let name = self.shown(path);
        if let Some(known) = self.shared.parsed.lock().unwrap().get(&name) {
            return Some(known.clone());
        }
        let bytes = match self.mount_of(path) {
            Some((folder, rest)) => folder.read(&rest)?.map(|file| file.bytes).map_err(|error| error.to_string()),
            None => read(path)?,
        };
        let bytes = bytes.map_err(|reason| InputError::new(Place { file: name.clone(), line: 1 }, reason));
        let parsed = bytes.and_then(|bytes| ConfigFile::parse(&name, &bytes)).map(Arc::new);
        self.shared.parsed.lock().unwrap().insert(name, parsed.clone());
        Some(parsed)
    }

    fn exists(&self, path: &Path) -> bool {
        self.mount_of(path).map_or_else(|| path.exists(), |(folder, rest)| folder.exists(&rest))
    }

    fn shown(&self, path: &Path) -> String {
        match (self.mount_of(path), path.strip_prefix(&self.shared.current_folder)) {
            (Some((folder, rest)), _) => folder.shown(&rest),
            (None, Ok(relative)) if relative.as_os_str().is_empty() => ".".to_owned(),
            (None, relative) => relative.unwrap_or(path).display().to_string(),
        }
    }

    fn variable(&self, name: &str) -> Option<String> {
        self.shared.variables.as_ref()?(name)
    }
}
