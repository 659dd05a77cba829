//! Which folder the cache is, and how it and other layouts are opened.

use std::io::{self, Write};
use std::path::{Path, PathBuf};

use oci::{Access, Durability, Identity, Layout, PullThrough};

use crate::error::{Error, Usage};
use crate::identity;

#[derive(Clone, Debug)]
pub struct CacheSettings {
    /// A layout that the user has named. It replaces the user's cache, and is a store too, so it has no limit.
    pub layout: Option<PathBuf>,
    /// `None` if the user has no home folder.
    pub user_folder: Option<PathBuf>,
    pub max_size: u64,
}

impl CacheSettings {
    /// Where `build` writes unless a layout is named.
    pub const BUILD_LAYOUT: &str = ".tofumirror";

    pub fn folder(&self) -> Option<&Path> {
        self.layout.as_deref().or(self.user_folder.as_deref())
    }

    /// Whether `path` is the user's cache, and has not been named as a layout.
    pub(crate) fn is_users(&self, path: &Path) -> bool {
        let is_it = |folder: &PathBuf| estate::real_path(folder) == estate::real_path(path);
        self.user_folder.as_ref().is_some_and(is_it) && !self.layout.as_ref().is_some_and(is_it)
    }

    /// For a process that runs for months. It has the cache open only while it uses it, so that others can trim it.
    pub(crate) fn for_server(&self) -> PullThrough {
        let (settings, limit) = (self.clone(), self.layout.is_none().then_some(self.max_size));
        let open = move || {
            let folder = settings.folder().ok_or_else(|| io::Error::other("there is no cache folder"))?;
            Ok(settings.open(folder, Access::Push, Durability::Cache).map_err(io::Error::other)?)
        };
        PullThrough::new(open, move |layout| {
            if let Some(Err(error)) = limit.map(|limit| layout.trim(limit)) {
                tracing::warn!("the cache could not be trimmed: {error}");
            }
        })
    }

    /// Opens [`CacheSettings::folder`]. With `Pull`, nothing is created or repaired.
    pub(crate) fn open(&self, folder: &Path, access: Access, durability: Durability) -> Result<Layout, Error> {
        if self.layout.is_some() {
            return open_layout(folder, access, durability);
        }
        // What was cached must not get a tag if the index is rebuilt.
        let identify = |_: &oci::Manifest| Identity::Unknown;
        if access == Access::Pull {
            return Ok(Layout::preview(folder, identify)?.into_cache());
        }
        // It holds what the user's logins can read.
        let mut builder = std::fs::DirBuilder::new();
        #[cfg(unix)]
        std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
        builder.recursive(true).create(folder).ok();
        Ok(Layout::open_for_writing(folder, identify, Durability::Cache)?.into_cache())
    }
}

/// Opens a layout that a real run writes to. With `Pull` it looks the same, but nothing is created or repaired.
pub(crate) fn open_layout(path: &Path, access: Access, durability: Durability) -> Result<Layout, Error> {
    let opened = if access == Access::Pull {
        Layout::preview(path, identity::in_layout)
    } else {
        Layout::open_for_writing(path, identity::in_layout, durability).map(|layout| {
            if path.ends_with(CacheSettings::BUILD_LAYOUT) { as_build_output(layout, path) } else { layout }
        })
    };
    opened.map_err(|error| match error {
        oci::Error::Io(_) => error.into(),
        _ if error.is_integrity() => error.into(),
        _ => Usage::UnusableStore(error).into(),
    })
}

/// A layout of any other name may be meant to be committed, or to be a copy that is independent of the cache.
fn as_build_output(layout: Layout, path: &Path) -> Layout {
    if let Ok(mut file) = std::fs::File::create_new(path.join(".gitignore")) {
        file.write_all(b"*\n").ok();
    }
    layout.linked_to_cache()
}
