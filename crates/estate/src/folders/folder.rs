//! A folder that may be a module: on disk, in a package, or the working folder that Terragrunt puts together.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use globset::{GlobBuilder, GlobSet, GlobSetBuilder};
use model::normalize;

use super::files::{folder_entries, read_input};
use super::package::Package;
use super::search::shown;
use crate::error::Error;
use crate::module::SourceFile;
use crate::terragrunt::{GeneratedFile, Replaces};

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
    /// A folder in a tree that Terragrunt copies, without what `exclude_from_copy` names.
    Copied {
        folder: Box<Folder>,
        /// From the top of the copy.
        path: String,
        excluded: Arc<Excluded>,
    },
}

pub(crate) struct Excluded {
    id: u64,
    top: Folder,
    globs: GlobSet,
}

impl Excluded {
    /// Terragrunt leaves out every path that starts with the path of a match, even in the middle of a name.
    fn covers(&self, path: &str) -> bool {
        if self.globs.is_empty() {
            return false;
        }
        let starts = (1..=path.len()).filter_map(|end| path.get(..end));
        starts.filter(|start| self.globs.is_match(start)).any(|start| self.top.exists(start))
    }
}

/// The same for all ways to reach one folder.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) enum FolderKey {
    Disk(PathBuf),
    Packed(String, String),
    Working(u64),
    Copied(u64, String),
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
        Self::Working { key: FolderKey::Working(next_id()), layers, generated }
    }

    /// The folder as part of a copy of the one that it is `path` below. What `patterns` match from there is left out.
    pub(crate) fn copied(self, patterns: &[String], path: &str) -> Self {
        let path = normalize(path).unwrap_or_default();
        let Some(top) = self.above(&path) else { return self };
        let mut globs = GlobSetBuilder::new();
        for pattern in patterns.iter().filter_map(|pattern| normalize(pattern)) {
            if let Ok(glob) = GlobBuilder::new(&pattern).literal_separator(true).build() {
                globs.add(glob);
            }
        }
        let excluded = Arc::new(Excluded { id: next_id(), top, globs: globs.build().unwrap_or_default() });
        Self::Copied { folder: Box::new(self), path, excluded }
    }

    /// The folder from which the normalized `path` leads to this one.
    pub(crate) fn above(&self, path: &str) -> Option<Self> {
        self.join(&"../".repeat(path.split_terminator('/').count()))
    }

    /// Whether `exclude_from_copy` keeps this file or folder below it from being copied.
    fn excludes(&self, name: &str) -> bool {
        let Self::Copied { path, excluded, .. } = self else { return false };
        normalize(&format!("{path}/{name}")).is_some_and(|path| excluded.covers(&path))
    }

    pub(crate) fn key(&self) -> FolderKey {
        match self {
            Self::Disk { real_path, .. } => FolderKey::Disk(real_path.clone()),
            Self::Packed { package, real_path } => FolderKey::Packed(package.name.clone(), real_path.clone()),
            Self::Working { key, .. } => key.clone(),
            Self::Copied { folder, excluded, .. } if excluded.globs.is_empty() => folder.key(),
            Self::Copied { path, excluded, .. } => FolderKey::Copied(excluded.id, path.clone()),
        }
    }

    /// The keys of the folders whose files it has.
    pub(crate) fn parts(&self) -> Vec<FolderKey> {
        match self {
            Self::Working { layers, .. } => layers.iter().flat_map(Self::parts).collect(),
            Self::Copied { folder, .. } => folder.parts(),
            _ => vec![self.key()],
        }
    }

    /// The folder's path in its package, if it is in one.
    pub(crate) fn path_in_package(&self) -> Option<&str> {
        match self {
            Self::Disk { .. } => None,
            Self::Packed { real_path, .. } => Some(real_path),
            Self::Working { layers, .. } => layers[0].path_in_package(),
            Self::Copied { folder, .. } => folder.path_in_package(),
        }
    }

    /// Whether a message that starts with a place in this folder is about a file that the user wrote as it was read.
    ///
    /// A generated file is read with every branch of a condition that is not known.
    pub(crate) fn is_users_text(&self, message: &str) -> bool {
        match self {
            Self::Disk { .. } => true,
            Self::Packed { .. } => false,
            Self::Copied { folder, .. } => folder.is_users_text(message),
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
            Self::Copied { folder, path, excluded } => {
                let path = normalize(&format!("{path}/{relative}")).filter(|_| !self.excludes(relative))?;
                Some(Self::Copied { folder: Box::new(folder.join(relative)?), path, excluded: excluded.clone() })
            }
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

    /// Whether the path leads to a folder that exists, but that Terragrunt does not copy.
    pub(crate) fn is_left_behind(&self, relative: &str) -> bool {
        match self {
            Self::Disk { .. } | Self::Packed { .. } => false,
            Self::Copied { folder, .. } => folder.join(relative).is_some() && self.join(relative).is_none(),
            Self::Working { layers, .. } => layers[0].is_left_behind(relative),
        }
    }

    /// Whether the path leads into a git submodule that consumers fetch themselves.
    pub(crate) fn is_direct(&self, relative: &str) -> bool {
        match self {
            Self::Disk { .. } => false,
            Self::Packed { package, real_path } => package.is_direct(&format!("{real_path}/{relative}")),
            Self::Working { layers, .. } => layers[0].is_direct(relative),
            Self::Copied { folder, .. } => folder.is_direct(relative),
        }
    }

    pub(crate) fn empty() -> Self {
        Self::Packed { package: Arc::default(), real_path: String::new() }
    }

    /// Where on disk [`Folder::read`] would look for a file. `None` if it is in a package, is generated or is left out.
    pub(crate) fn on_disk_at(&self, name: &str) -> Option<PathBuf> {
        match self {
            Self::Disk { real_path, .. } => Some(real_path.join(name)),
            Self::Packed { .. } => None,
            Self::Copied { folder, .. } => folder.on_disk_at(name).filter(|_| !self.excludes(name)),
            Self::Working { .. } if self.generated(name).is_some() => None,
            Self::Working { layers, .. } => layer_with(layers, name).on_disk_at(name),
        }
    }

    /// The file that Terragrunt writes under this name, unless it leaves another in place.
    pub(crate) fn generated(&self, name: &str) -> Option<&SourceFile> {
        let (Self::Working { layers, generated, .. }, Some(name)) = (self, normalize(name)) else { return None };
        let is_kept = |it: &&GeneratedFile| it.replaces != Replaces::None || !layer_with(layers, &name).exists(&name);
        generated.iter().filter(|it| it.is_written && it.file.name == name).rfind(is_kept).map(|it| &it.file)
    }

    /// A file below the folder. `None` if there is no such file.
    pub(crate) fn read(&self, name: &str) -> Option<Result<SourceFile, Error>> {
        let bytes = match self {
            Self::Disk { path, .. } => Some(path.join(name)).filter(|file| file.is_file()).map(|it| read_input(&it)),
            Self::Packed { package, real_path } => package.read(&format!("{real_path}/{name}")),
            Self::Copied { folder, .. } => return folder.read(name).filter(|_| !self.excludes(name)),
            Self::Working { layers, .. } => {
                return self.generated(name).cloned().map(Ok).or_else(|| layer_with(layers, name).read(name));
            }
        };
        Some(bytes?.map(|bytes| SourceFile { name: name.to_owned(), shown_as: self.shown(name), bytes }))
    }

    pub(crate) fn exists(&self, name: &str) -> bool {
        match self {
            Self::Disk { path, .. } => path.join(name).exists(),
            Self::Packed { package, real_path } => package.exists(&format!("{real_path}/{name}")),
            Self::Working { layers, .. } => layers.iter().any(|layer| layer.exists(name)),
            Self::Copied { folder, .. } => folder.exists(name) && !self.excludes(name),
        }
    }

    /// A file below the folder, as messages show it.
    pub(crate) fn shown(&self, name: &str) -> String {
        match self {
            Self::Disk { path, .. } => shown(&path.join(name)),
            Self::Packed { package, real_path } => {
                format!("{}//{}", package.name, format!("{real_path}/{name}").trim_start_matches('/'))
            }
            Self::Working { layers, .. } => layer_with(layers, name).shown(name),
            Self::Copied { folder, .. } => folder.shown(name),
        }
    }

    /// The wanted files that are directly in it, in name order.
    pub(crate) fn files(&self, is_wanted: fn(&str) -> bool) -> Result<Vec<SourceFile>, Error> {
        match self {
            Self::Disk { path, .. } => {
                let entries =
                    folder_entries(path)?.into_iter().filter(|(name, path)| is_wanted(name) && !path.is_dir());
                entries
                    .map(|(name, path)| Ok(SourceFile { name, shown_as: shown(&path), bytes: read_input(&path)? }))
                    .collect()
            }
            Self::Copied { folder, .. } => {
                Ok(folder.files(is_wanted)?.into_iter().filter(|file| !self.excludes(&file.name)).collect())
            }
            Self::Packed { package, real_path } => {
                let mut files = Vec::new();
                let mut total = 0;
                let names = package.below(real_path).filter(|it| !it.contains('/') && is_wanted(it));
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
                    files.extend(layer.files(is_wanted)?.into_iter().map(|file| (file.name.clone(), file)));
                }
                let generated = generated.iter().filter(|it| !it.file.name.contains('/') && is_wanted(&it.file.name));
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

/// The last layer that has the file, or else the source, which alone has anything above the working folder.
fn layer_with<'a>(layers: &'a [Folder], name: &str) -> &'a Folder {
    layers.iter().rfind(|layer| normalize(name).is_some() && layer.exists(name)).unwrap_or(&layers[0])
}

fn next_id() -> u64 {
    static NEXT: AtomicU64 = AtomicU64::new(0);
    NEXT.fetch_add(1, Ordering::Relaxed)
}
