//! The files of a registry module's zip, or of a git module with its submodules, as `init` would lay them out.

use std::collections::BTreeMap;
use std::io;
use std::path::Path;
use std::sync::Arc;

use model::{MAX_FILE_SIZE, Unresolved, normalize, resolve_links};

use crate::error::{Error, PackageError};

/// Reads the start of a file, up to a number of bytes.
type ReadFile = dyn Fn(u64) -> Result<Vec<u8>, PackageError> + Send + Sync;

#[derive(Clone, Default)]
pub struct Package {
    /// Its address and version, which messages show.
    pub(crate) name: String,
    entries: BTreeMap<String, PackageEntry>,
    /// The submodules that consumers fetch themselves, and whose files are therefore not here.
    direct_folders: Vec<String>,
}

#[derive(Clone)]
pub enum PackageEntry {
    File(Arc<ReadFile>),
    /// With its target.
    Link(String),
}

impl Package {
    /// `entries` are by their normalised paths. A folder has no entry.
    pub fn new(name: String, entries: BTreeMap<String, PackageEntry>) -> Self {
        Self { name, entries, direct_folders: Vec::new() }
    }

    /// Notes a git submodule that consumers fetch themselves.
    pub fn add_direct_submodule(&mut self, folder: String) {
        self.direct_folders.push(folder);
    }

    pub fn add_submodule(&mut self, folder: &str, submodule: &Self) {
        self.entries.extend(submodule.entries.iter().map(|(path, entry)| (format!("{folder}/{path}"), entry.clone())));
        self.direct_folders.extend(submodule.direct_folders.iter().map(|path| format!("{folder}/{path}")));
    }

    pub(crate) fn is_direct(&self, path: &str) -> bool {
        self.real_path(path).is_some_and(|real| self.direct_folders.iter().any(|it| Path::new(&real).starts_with(it)))
    }

    /// The path without `..` and links. `None` if it leaves the package or its links cannot be followed.
    pub(crate) fn real_path(&self, path: &str) -> Option<String> {
        self.resolve(path).ok()
    }

    fn resolve(&self, path: &str) -> Result<String, Unresolved> {
        let target_of =
            |path: &str| if let PackageEntry::Link(target) = self.entries.get(path)? { Some(&**target) } else { None };
        resolve_links(path, target_of)
    }

    /// The paths below a folder, relative to it. `real_path` must have no links in it.
    pub(crate) fn below(&self, real_path: &str) -> impl Iterator<Item = &str> + use<'_> {
        let prefix = if real_path.is_empty() { String::new() } else { format!("{real_path}/") };
        self.entries.range(prefix.clone()..).map_while(move |(path, _)| path.strip_prefix(&prefix))
    }

    /// `None` if there is no such file. It stops just past the size limit, which the parsers then report.
    pub fn read(&self, path: &str) -> Option<Result<Vec<u8>, Error>> {
        let real_path = self.resolve(path);
        if let Some(PackageEntry::File(read)) = real_path.as_ref().ok().and_then(|real| self.entries.get(real)) {
            return Some(read(MAX_FILE_SIZE + 1).map_err(Error::Package));
        }
        // `init` would not take a link that it cannot follow for an absent file.
        let path = normalize(path).filter(|path| self.entries.contains_key(path))?;
        let fault = match real_path {
            Ok(_) if self.exists(&path) || self.is_direct(&path) => return None,
            Ok(_) => "has no target".to_owned(),
            Err(fault) => fault.to_string(),
        };
        Some(Err(Error::Package(Arc::new(io::Error::other(format!("the link {path:?} {fault}"))))))
    }

    pub(crate) fn exists(&self, path: &str) -> bool {
        self.real_path(path).is_some_and(|real| self.entries.contains_key(&real) || self.below(&real).next().is_some())
    }
}
