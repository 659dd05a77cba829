//! Writes that survive a power cut. A file's bytes and its name in a folder are synced separately.

use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};

use crate::TemporaryFolder;

/// A file system commits its journal once for all the syncs that are waiting, so a batch is synced in parallel.
const PARALLEL_SYNCS: usize = 16;

/// Creates a folder and its parents, and syncs the name of each new one.
pub fn create_folder(path: &Path) -> io::Result<()> {
    let new: Vec<_> = path.ancestors().take_while(|folder| *folder != Path::new("") && !folder.exists()).collect();
    fs_err::create_dir_all(path)?;
    new.into_iter().try_for_each(|folder| sync_folder(parent(folder)))
}

/// Syncs the bytes of each file, but not its name.
pub fn sync_files(paths: &[PathBuf]) -> io::Result<()> {
    // Windows flushes only through a handle that may write.
    let sync = |path: &PathBuf| fs_err::OpenOptions::new().read(true).write(cfg!(windows)).open(path)?.sync_all();
    std::thread::scope(|scope| {
        let shares = paths.chunks(paths.len().div_ceil(PARALLEL_SYNCS).max(1));
        let threads: Vec<_> = shares.map(|share| scope.spawn(move || share.iter().try_for_each(sync))).collect();
        threads.into_iter().try_for_each(|thread| thread.join().expect("syncing does not panic"))
    })
}

/// Syncs the names in a folder, after files were created, renamed or removed there.
pub fn sync_folder(path: &Path) -> io::Result<()> {
    match fs_err::File::open(path).and_then(|folder| folder.sync_all()) {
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
    file.sync_all()?;
    fs_err::rename(file.path(), path)?;
    sync_folder(parent(path))
}

/// The folder that has `path` in it.
pub fn parent(path: &Path) -> &Path {
    path.parent().filter(|parent| *parent != Path::new("")).unwrap_or(Path::new("."))
}
