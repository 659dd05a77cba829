//! A shim on disk: a symbolic link, or on Windows a copy with a marker file beside it.

use std::collections::BTreeSet;
use std::io;
use std::path::{Path, PathBuf};

use logins::Environment;

use crate::command_line::is_client;

/// It may be one of another installation of tofumirror, or of one that is gone.
pub(super) fn is_shim(file: &Path) -> bool {
    let is_ours =
        |target: PathBuf| target.file_name().is_some_and(|name| name.to_string_lossy().starts_with("tofumirror"));
    let is_this_program =
        || std::env::current_exe().and_then(|own| same_file::is_same_file(own, file)).unwrap_or(false);
    file.read_link().is_ok_and(is_ours) || is_this_program() || (cfg!(windows) && marker(file).exists())
}

pub(super) fn create(program: &Path, file: &Path) -> io::Result<()> {
    #[cfg(unix)]
    return fs_err::os::unix::fs::symlink(program, file);
    // A symbolic link needs a privilege there.
    #[cfg(not(unix))]
    fs_err::write(marker(file), "").and_then(|()| fs_err::copy(program, file).map(drop))
}

pub(super) fn remove(file: &Path) -> io::Result<()> {
    fs_err::remove_file(file)?;
    if cfg!(windows) { fs_err::remove_file(marker(file)) } else { Ok(()) }
}

/// The files that a shell could start for `name`, shims included.
pub(super) fn on_path(environment: &Environment, name: &str) -> impl Iterator<Item = PathBuf> + use<> {
    let name = if cfg!(windows) { name.trim_end_matches(".exe") } else { name };
    environment.programs(name.as_ref()).filter(|file| is_executable(file))
}

pub(super) fn path_folders(environment: &Environment) -> Vec<PathBuf> {
    environment.path("PATH").iter().flat_map(std::env::split_paths).collect()
}

/// The files in `folder` that have a client's name, with or without a version.
pub(super) fn clients_in(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    let files = std::fs::read_dir(folder).into_iter().flatten().flatten();
    files.filter(|file| file.file_name().to_str().is_some_and(is_client)).map(|file| file.path())
}

/// The names of such programs on `PATH`.
pub(super) fn client_names(environment: &Environment) -> BTreeSet<String> {
    let programs = path_folders(environment).into_iter().flat_map(|it| clients_in(&it)).filter(|it| is_executable(it));
    let name =
        |file: PathBuf| Some(if cfg!(windows) { file.file_stem() } else { file.file_name() }?.to_str()?.to_owned());
    programs.filter_map(name).collect()
}

fn is_executable(file: &Path) -> bool {
    #[cfg(unix)]
    return file.is_file() && rustix::fs::access(file, rustix::fs::Access::EXEC_OK).is_ok();
    #[cfg(not(unix))]
    file.extension().is_some_and(|ending| ["exe", "cmd", "bat"].iter().any(|it| ending.eq_ignore_ascii_case(it)))
}

fn marker(file: &Path) -> PathBuf {
    file.with_added_extension("shim")
}
