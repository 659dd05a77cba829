//! Writes that survive a power cut. A file's bytes and its name in a folder are synced separately.

use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};
use std::time::Duration;

use crate::TemporaryFolder;

/// A file system commits its journal once for all the syncs that are waiting, so a batch is synced in parallel.
const PARALLEL_SYNCS: usize = 16;
/// Windows's `ERROR_ACCESS_DENIED` and `ERROR_SHARING_VIOLATION`.
const IN_USE: [i32; 2] = [5, 32];
/// The pauses double from 1 ms, so they add up to about a second.
const RENAME_RETRIES: u32 = 10;

/// Syncs the bytes of an open file.
pub fn sync(file: &fs_err::File) -> io::Result<()> {
    // On macOS, `sync_all` asks for `F_FULLFSYNC`, which network shares refuse.
    #[cfg(target_os = "macos")]
    match rustix::fs::fcntl_fullfsync(file) {
        Ok(()) => Ok(()),
        Err(rustix::io::Errno::NOTSUP | rustix::io::Errno::NOTTY) => Ok(rustix::fs::fsync(file)?),
        Err(error) => Err(io::Error::new(error.kind(), format!("cannot sync `{}`: {error}", file.path().display()))),
    }
    #[cfg(not(target_os = "macos"))]
    file.sync_all()
}

/// Renames a file over any other. Windows refuses while a program such as tofu, git or a virus scanner reads either.
pub fn rename(from: &Path, to: &Path) -> io::Result<()> {
    if cfg!(windows) && retry_while_in_use(|| std::fs::rename(from, to)).is_ok() {
        return Ok(());
    }
    // This error has both paths.
    fs_err::rename(from, to)
}

fn retry_while_in_use(mut attempt: impl FnMut() -> io::Result<()>) -> io::Result<()> {
    for retry in 0..RENAME_RETRIES {
        match attempt() {
            Err(error) if error.raw_os_error().is_some_and(|code| IN_USE.contains(&code)) => {
                std::thread::sleep(Duration::from_millis(1 << retry));
            }
            outcome => return outcome,
        }
    }
    attempt()
}

/// Creates a folder and its parents, and syncs the name of each new one.
pub fn create_folder(path: &Path) -> io::Result<()> {
    let new: Vec<_> = path.ancestors().take_while(|folder| *folder != Path::new("") && !folder.exists()).collect();
    fs_err::create_dir_all(path)?;
    new.into_iter().try_for_each(|folder| sync_folder(parent(folder)))
}

/// Syncs the bytes of each file, but not its name.
pub fn sync_files(paths: &[PathBuf]) -> io::Result<()> {
    // Windows flushes only through a handle that may write.
    let sync = |path: &PathBuf| sync(&fs_err::OpenOptions::new().read(true).write(cfg!(windows)).open(path)?);
    std::thread::scope(|scope| {
        let shares = paths.chunks(paths.len().div_ceil(PARALLEL_SYNCS).max(1));
        let threads: Vec<_> = shares.map(|share| scope.spawn(move || share.iter().try_for_each(sync))).collect();
        threads.into_iter().try_for_each(|thread| thread.join().expect("syncing does not panic"))
    })
}

/// Syncs the names in a folder, after files were created, renamed or removed there.
pub fn sync_folder(path: &Path) -> io::Result<()> {
    match fs_err::File::open(path).and_then(|folder| sync(&folder)) {
        // Windows and some network file systems cannot sync a folder, and a drop folder may not be readable.
        Err(error)
            if matches!(
                error.kind(),
                ErrorKind::InvalidInput | ErrorKind::Unsupported | ErrorKind::PermissionDenied
            ) =>
        {
            Ok(())
        }
        outcome => outcome,
    }
}

/// Replaces a file in one step, and keeps its permissions. `path` must not be a symbolic link.
pub fn replace_file(path: &Path, bytes: &[u8]) -> io::Result<()> {
    let folder = TemporaryFolder::new_in(parent(path))?;
    let mut file = fs_err::File::create(folder.path().join("new"))?;
    file.write_all(bytes)?;
    if let Ok(old) = fs_err::metadata(path) {
        file.set_permissions(old.permissions())?;
    }
    sync(&file)?;
    rename(file.path(), path)?;
    sync_folder(parent(path))
}

/// The folder that has `path` in it.
pub fn parent(path: &Path) -> &Path {
    path.parent().filter(|parent| *parent != Path::new("")).unwrap_or(Path::new("."))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_file_in_use_is_tried_again_and_not_for_ever() {
        let attempts = |code, failures| {
            let mut count = 0;
            let outcome = retry_while_in_use(|| {
                count += 1;
                if count > failures { Ok(()) } else { Err(io::Error::from_raw_os_error(code)) }
            });
            (outcome.is_ok(), count)
        };
        assert_eq!(attempts(32, 2), (true, 3));
        assert_eq!(attempts(2, 2), (false, 1));
        assert_eq!(attempts(5, u32::MAX), (false, RENAME_RETRIES + 1));
    }
}
