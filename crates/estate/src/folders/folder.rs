//! A folder that may be a module: on disk, in a package, or the working folder that Terragrunt puts together.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use model::normalize;

use super::files::{folder_entries, read_input};
use super::package::Package;
use super::search::{is_tests_folder, shown};
use crate::error::Error;
use crate::module::{SourceFile, is_configuration_file, is_test_file};
use crate::terragrunt::GeneratedFile;

/// The most configuration that is read from one folder of a package.
const MAX_FOLDER_SIZE: usize = 64 << 20;

#[derive(Clone)]
pub(crate) enum Folder {
    Disk {
        /// As messages show it.
        path: PathBuf,
        real_path: PathBuf,
    },
    Packed {
        package: Arc<Package>,
        /// Empty for the package's top level.
        real_path: String,
    },
    Working {
        key: FolderKey,
        /// A later folder's files replace those of an earlier one.
        layers: Vec<Folder>,
        generated: Vec<GeneratedFile>,
    },
}

/// The same for all ways to reach one folder.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) enum FolderKey {
    Disk(PathBuf),
    Packed(String, String),
    Working(u64),
}

impl Folder {
    pub(crate) fn on_disk(path: PathBuf) -> Option<Self> {
        path.canonicalize().ok().filter(|real_path| real_path.is_dir()).map(|real_path| Self::Disk { path, real_path })
    }

    pub(crate) fn in_package(package: &Arc<Package>, path: &str) -> Option<Self> {
        let real_path =
            package.real_path(path).filter(|real| real.is_empty() || package.below(real).next().is_some())?;
        Some(Self::Packed { package: package.clone(), real_path })
    }

    /// Terragrunt copies a unit's own files over its source, and then writes the generated files.
    pub(crate) fn working(layers: Vec<Self>, generated: Vec<GeneratedFile>) -> Self {
        static NEXT: AtomicU64 = AtomicU64::new(0);
        Self::Working { key: FolderKey::Working(NEXT.fetch_add(1, Ordering::Relaxed)), layers, generated }
    }

    pub(crate) fn key(&self) -> FolderKey {
        match self {
            Self::Disk { real_path, .. } => FolderKey::Disk(real_path.clone()),
            Self::Packed { package, real_path } => FolderKey::Packed(package.name.clone(), real_path.clone()),
            Self::Working { key, .. } => key.clone(),
        }
    }

    /// The keys of the folders whose files it has.
    pub(crate) fn parts(&self) -> Vec<FolderKey> {
        match self {
            Self::Working { layers, .. } => layers.iter().map(Self::key).collect(),
            _ => vec![self.key()],
        }
    }

    /// The folder's path in its package, if it is in one.
    pub(crate) fn path_in_package(&self) -> Option<&str> {
        match self {
            Self::Disk { .. } => None,
            Self::Packed { real_path, .. } => Some(real_path),
            Self::Working { layers, .. } => layers[0].path_in_package(),
        }
    }

    /// Whether a message that starts with a place in this folder is about a file that the user wrote as it was read.
    ///
    /// A generated file is read with every branch of a condition that is not known.
    pub(crate) fn is_users_text(&self, message: &str) -> bool {
        match self {
            Self::Disk { .. } => true,
            Self::Packed { .. } => false,
            Self::Working { layers, generated, .. } => {
                layers[0].is_users_text(message) && !generated.iter().any(|it| message.starts_with(&it.file.shown_as))
            }
        }
    }

    /// `None` if there is no such folder.
    pub(crate) fn join(&self, relative: &str) -> Option<Self> {
        match self {
            Self::Disk { path, .. } => Self::on_disk(path.join(relative.trim_start_matches("./"))),
            Self::Packed { package, real_path } => Self::in_package(package, &format!("{real_path}/{relative}")),
            Self::Working { layers, generated, .. } => {
                let Some(below) = normalize(relative) else { return layers[0].join(relative) };
                if below.is_empty() {
                    return Some(self.clone());
                }
                let moved = |it: &GeneratedFile| {
                    let name = it.file.name.strip_prefix(&below)?.strip_prefix('/')?.to_owned();
                    Some(GeneratedFile { file: SourceFile { name, ..it.file.clone() }, ..it.clone() })
                };
                let generated: Vec<_> = generated.iter().filter_map(moved).collect();
                let mut joined: Vec<_> = layers.iter().filter_map(|layer| layer.join(&below)).collect();
                match joined.len() {
                    0 | 1 if generated.is_empty() => joined.pop(),
                    0 => Some(Self::working(vec![Self::empty()], generated)),
                    _ => Some(Self::working(joined, generated)),
                }
            }
        }
    }

    /// Whether the path leads into a git submodule that consumers fetch themselves.
    pub(crate) fn is_direct(&self, relative: &str) -> bool {
        match self {
            Self::Disk { .. } => false,
            Self::Packed { package, real_path } => package.is_direct(&format!("{real_path}/{relative}")),
            Self::Working { layers, .. } => layers[0].is_direct(relative),
        }
    }

    fn empty() -> Self {
        Self::Packed { package: Arc::default(), real_path: String::new() }
    }

    /// A file below the folder, other than a generated one. `None` if there is no such file.
    pub(crate) fn read(&self, name: &str) -> Option<Result<SourceFile, Error>> {
        let bytes = match self {
            Self::Disk { path, .. } => Some(path.join(name)).filter(|file| file.is_file()).map(|it| read_input(&it)),
            Self::Packed { package, real_path } => package.read(&format!("{real_path}/{name}")),
            Self::Working { layers, .. } => return layers.iter().rev().find_map(|layer| layer.read(name)),
        };
        Some(bytes?.map(|bytes| SourceFile { name: name.to_owned(), shown_as: self.shown(name), bytes }))
    }

    pub(crate) fn exists(&self, name: &str) -> bool {
        match self {
            Self::Disk { path, .. } => path.join(name).exists(),
            Self::Packed { package, real_path } => package.exists(&format!("{real_path}/{name}")),
            Self::Working { layers, .. } => layers.iter().any(|layer| layer.exists(name)),
        }
    }

    /// A file below the folder, as messages show it.
    pub(crate) fn shown(&self, name: &str) -> String {
        match self {
            Self::Disk { path, .. } => shown(&path.join(name)),
            Self::Packed { package, real_path } => {
                format!("{}//{}", package.name, format!("{real_path}/{name}").trim_start_matches('/'))
            }
            Self::Working { layers, .. } => layers[0].shown(name),
        }
    }

    /// The configuration files, and on disk the test files too.
    pub(crate) fn source_files(&self) -> Result<Vec<SourceFile>, Error> {
        match self {
            Self::Disk { path, .. } => files_on_disk(path),
            Self::Packed { package, real_path } => {
                let mut files = Vec::new();
                let mut total = 0;
                let names = package.below(real_path).filter(|it| !it.contains('/') && is_configuration_file(it));
                for file in names.filter_map(|name| self.read(name)) {
                    let file = file?;
                    total += file.bytes.len();
                    if total > MAX_FOLDER_SIZE {
                        return Err(Error::FolderTooLarge);
                    }
                    files.push(file);
                }
                Ok(files)
            }
            Self::Working { layers, generated, .. } => {
                let mut files = BTreeMap::new();
                for layer in layers {
                    files.extend(layer.source_files()?.into_iter().map(|file| (file.name.clone(), file)));
                }
                for GeneratedFile { file, is_written, replaces, .. } in generated {
                    if files.get(&file.name).is_none_or(|existing| replaces.applies_to(&existing.bytes)) {
                        files.remove(&file.name);
                        files.extend(is_written.then(|| (file.name.clone(), file.clone())));
                    }
                }
                Ok(files.into_values().collect())
            }
        }
    }
}

fn files_on_disk(folder: &Path) -> Result<Vec<SourceFile>, Error> {
    let mut entries = folder_entries(folder)?;
    // The test files in a `tests` folder belong to the module above it.
    let has_tests = !is_tests_folder(folder);
    entries.retain(|(name, _)| is_configuration_file(name) || (has_tests && is_test_file(name)));
    if folder.join("tests").is_dir() {
        let tests = folder_entries(&folder.join("tests"))?.into_iter();
        entries
            .extend(tests.filter(|(name, _)| is_test_file(name)).map(|(name, path)| (format!("tests/{name}"), path)));
    }
    let read =
        |(name, path): (String, PathBuf)| Ok(SourceFile { name, shown_as: shown(&path), bytes: read_input(&path)? });
    entries.into_iter().filter(|(_, path)| !path.is_dir()).map(read).collect()
}
