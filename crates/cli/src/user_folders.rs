//! Where the user's own files of tofumirror are. `None` for a user without a home folder.

use std::path::PathBuf;

pub(crate) fn cache() -> Option<PathBuf> {
    own_folder("XDG_CACHE_HOME", "LOCALAPPDATA", if cfg!(target_os = "macos") { "Library/Caches" } else { ".cache" })
}

/// On macOS too, since the system's own folder has a space in its name.
pub(crate) fn shims() -> Option<PathBuf> {
    Some(own_folder("XDG_DATA_HOME", "APPDATA", ".local/share")?.join("shims"))
}

fn own_folder(xdg: &str, on_windows: &str, in_home: &str) -> Option<PathBuf> {
    let variable = |name| std::env::var_os(name).map(PathBuf::from).filter(|path| path.is_absolute());
    let system = if cfg!(windows) { variable(on_windows) } else { variable("HOME").map(|home| home.join(in_home)) };
    Some(variable(xdg).or(system)?.join("tofumirror"))
}
