//! The files of a registry module's zip, or of a git module with its submodules, as `init` would lay them out.

use std::collections::BTreeMap;
use std::io::Read;
use std::path::Path;
use std::sync::Arc;

use model::{MAX_FILE_SIZE, normalize};

use crate::error::{Error, Unusable};
use crate::packing::{GitObjects, TreeEntry, ZipReader, resolve_links};

#[derive(Clone, Default)]
pub(super) struct Package {
    /// Its address and version, which messages show.
    pub(super) name: String,
    entries: BTreeMap<String, Entry>,
    /// The submodules that consumers fetch themselves, and whose files are therefore not here.
    pub(super) direct_folders: Vec<String>,
}

#[derive(Clone)]
enum Entry {
    InZip(Arc<ZipReader>, usize),
    Blob(Arc<GitObjects>, String),
    Link(String),
}

impl Package {
    pub(super) fn of_zip(name: String, path: &Path) -> Result<Self, Error> {
        let zip = Arc::new(ZipReader::open(path).map_err(Unusable::unreadable_module)?);
        let names = zip.names().map_err(Unusable::unreadable_module)?.into_iter().enumerate();
        let files = names.filter(|(_, name)| !name.ends_with('/'));
        let entries = files.filter_map(|(number, name)| Some((normalize(&name)?, Entry::InZip(zip.clone(), number))));
        Ok(Self { name, entries: entries.collect(), direct_folders: Vec::new() })
    }

    /// Also returns the commit of each submodule by its path.
    pub(super) fn of_commit(name: String, zip: &Path, commit: &str) -> Result<(Self, BTreeMap<String, String>), Error> {
        let (objects, mut entries, mut submodules) =
            (Arc::new(GitObjects::open(zip, commit)?), BTreeMap::new(), BTreeMap::new());
        for (path, entry) in objects.tree()? {
            match entry {
                TreeEntry::File(id) => drop(entries.insert(path, Entry::Blob(objects.clone(), id))),
                TreeEntry::Link(target) => drop(entries.insert(path, Entry::Link(target))),
                TreeEntry::Submodule(commit) => drop(submodules.insert(path, commit)),
            }
        }
        Ok((Self { name, entries, direct_folders: Vec::new() }, submodules))
    }

    pub(super) fn add_submodule(&mut self, folder: &str, submodule: &Self) {
        self.entries.extend(submodule.entries.iter().map(|(path, entry)| (format!("{folder}/{path}"), entry.clone())));
        self.direct_folders.extend(submodule.direct_folders.iter().map(|path| format!("{folder}/{path}")));
    }

    pub(super) fn is_direct(&self, path: &str) -> bool {
        self.real_path(path).is_some_and(|real| self.direct_folders.iter().any(|it| Path::new(&real).starts_with(it)))
    }

    /// The path without `..` and links. `None` if it leaves the package or its links form a cycle.
    pub(super) fn real_path(&self, path: &str) -> Option<String> {
        let target_of =
            |path: &str| if let Entry::Link(target) = self.entries.get(path)? { Some(&**target) } else { None };
        resolve_links(path, target_of).ok()
    }

    /// The paths below a folder, relative to it. `real_path` must have no links in it.
    pub(super) fn below(&self, real_path: &str) -> impl Iterator<Item = &str> + use<'_> {
        let prefix = if real_path.is_empty() { String::new() } else { format!("{real_path}/") };
        self.entries.range(prefix.clone()..).map_while(move |(path, _)| path.strip_prefix(&prefix))
    }

    /// `None` if there is no such file. It stops just past the size limit, which the parsers then report.
    pub(super) fn read(&self, path: &str) -> Option<Result<Vec<u8>, Error>> {
        Some(match self.entries.get(&self.real_path(path)?)? {
            Entry::Blob(objects, id) => objects.blob(id, MAX_FILE_SIZE + 1),
            Entry::InZip(zip, number) => {
                let mut bytes = Vec::new();
                let read = zip.entry(*number, |_, content| content.take(MAX_FILE_SIZE + 1).read_to_end(&mut bytes));
                read.map(|_| bytes).map_err(|error| Unusable::unreadable_module(error).into())
            }
            Entry::Link(_) => return None,
        })
    }

    pub(super) fn exists(&self, path: &str) -> bool {
        self.real_path(path).is_some_and(|real| self.entries.contains_key(&real) || self.below(&real).next().is_some())
    }
}
