//! The files and variables that a Terragrunt configuration sees.
//!
//! A stack's units are evaluated where `terragrunt stack generate` would copy them, but nothing is copied.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use model::{InputError, Place};

use super::files::read_input;
use super::folder::Folder;
use crate::options::Variables;
use crate::terragrunt::{ConfigFile, Machine, clean};

#[derive(Clone)]
pub(crate) struct Mounts {
    shared: Arc<Shared>,
    /// Each folder with the absolute path that it would be copied to. The innermost is the last.
    mounted: Vec<(PathBuf, Folder)>,
}

struct Shared {
    variables: Variables,
    current_folder: PathBuf,
    /// By the name that messages show.
    parsed: Mutex<HashMap<String, Result<Arc<ConfigFile>, InputError>>>,
}

impl Mounts {
    pub(crate) fn new(variables: Variables) -> Self {
        let current_folder = std::env::current_dir().unwrap_or_default();
        Self { shared: Arc::new(Shared { variables, current_folder, parsed: Mutex::default() }), mounted: Vec::new() }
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

    fn mount_of(&self, path: &Path) -> Option<(&Folder, String)> {
        let rest =
            |top: &Path| Some(path.strip_prefix(top).ok()?.to_string_lossy().replace(std::path::MAIN_SEPARATOR, "/"));
        self.mounted.iter().rev().find_map(|(top, folder)| Some((folder, rest(top)?)))
    }
}

impl Machine for Mounts {
    fn read(&self, path: &Path) -> Option<Result<Vec<u8>, String>> {
        let read = match self.mount_of(path) {
            Some((folder, rest)) => folder.read(&rest)?.map(|file| file.bytes),
            None => path.is_file().then(|| read_input(path))?,
        };
        Some(read.map_err(|error| error.to_string()))
    }

    fn config(&self, path: &Path) -> Option<Result<Arc<ConfigFile>, InputError>> {
        let name = self.shown(path);
        if let Some(known) = self.shared.parsed.lock().unwrap().get(&name) {
            return Some(known.clone());
        }
        let bytes = self.read(path)?.map_err(|reason| InputError::new(Place { file: name.clone(), line: 1 }, reason));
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
        (self.shared.variables)(name)
    }
}
