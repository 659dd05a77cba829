//! A temporary folder that a later run removes if its process is killed.
//!
//! The process keeps a file in the folder locked, so others can tell an abandoned folder from one in use.

use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::time::Duration;

use tempfile::TempDir;

const PREFIX: &str = ".tofumirror-temporary-";
const OWNER_LOCK: &str = ".alive";
/// A folder that was never locked may be one that is being created, unless it is older than this.
const CREATION_TIME: Duration = Duration::from_mins(1);
/// A thread that is still writing can make a removal fail, or make a subfolder again.
const REMOVAL_ATTEMPTS: usize = 10;

static OWN: Mutex<Own> = Mutex::new(Own { folders: Vec::new(), is_exiting: false });

/// This process's folders in the system's temporary folder.
struct Own {
    folders: Vec<PathBuf>,
    is_exiting: bool,
}

pub struct TemporaryFolder {
    // Declared first, so that it is closed before Windows is asked to remove it.
    _owner_lock: fs_err::File,
    folder: TempDir,
}

impl TemporaryFolder {
    /// In the system's temporary folder. The path is absolute.
    pub fn new() -> io::Result<Self> {
        let mut own = OWN.lock().unwrap();
        if own.is_exiting {
            return Err(io::Error::other("the run has ended"));
        }
        Self::new_in(&std::path::absolute(std::env::temp_dir())?).inspect(|it| own.folders.push(it.path().to_owned()))
    }

    pub fn new_in(parent: &Path) -> io::Result<Self> {
        let mut builder = tempfile::Builder::new();
        #[cfg(unix)]
        builder.permissions(std::os::unix::fs::PermissionsExt::from_mode(0o700));
        let folder = builder.prefix(PREFIX).tempdir_in(parent)?;
        let mut owner_lock = fs_err::File::create(folder.path().join(OWNER_LOCK))?;
        // The byte says that the file has been locked. On a file system without locks, the folder is never abandoned.
        if owner_lock.lock().is_ok() {
            owner_lock.write_all(b"\n")?;
        }
        Ok(Self { _owner_lock: owner_lock, folder })
    }

    /// What the path of each such folder in `parent` starts with.
    pub fn prefix_in(parent: &Path) -> PathBuf {
        parent.join(PREFIX)
    }

    /// Whether `folder` has the name of one.
    pub fn is_one(folder: &Path) -> bool {
        folder.file_name().is_some_and(|name| name.to_string_lossy().starts_with(PREFIX))
    }

    /// Whether the process that made `folder` is still running.
    pub fn is_in_use(folder: &Path) -> bool {
        folder.is_dir() && !is_abandoned(folder)
    }

    pub fn path(&self) -> &Path {
        self.folder.path()
    }

    /// Removes every folder from [`TemporaryFolder::new`], and allows no more.
    ///
    /// A process does not wait for its other threads when it exits, and one of them may be a folder's last owner.
    pub fn remove_before_exit() {
        let mut own = OWN.lock().unwrap();
        own.is_exiting = true;
        for folder in &own.folders {
            for _ in (0..REMOVAL_ATTEMPTS).take_while(|_| folder.exists()) {
                std::fs::remove_dir_all(folder).ok();
            }
        }
    }

    /// Removes the folders in `parent` whose processes have ended. What cannot be removed is someone else's.
    pub fn remove_abandoned(parent: &Path) {
        for entry in std::fs::read_dir(parent).into_iter().flatten().flatten() {
            if Self::is_one(&entry.path())
                && entry.file_type().is_ok_and(|kind| kind.is_dir())
                && is_abandoned(&entry.path())
            {
                std::fs::remove_dir_all(entry.path()).ok();
            }
        }
    }
}

/// A file without a name in the system's temporary folder, so its space is free once it is closed.
pub fn temporary_file() -> io::Result<std::fs::File> {
    // The folder always looks empty, so a cleaner may have removed it.
    let folder = std::env::temp_dir();
    fs_err::create_dir_all(&folder)?;
    let named = |error: io::Error| {
        io::Error::new(error.kind(), format!("cannot create a file in `{}`: {error}", folder.display()))
    };
    tempfile::tempfile_in(&folder).map_err(named)
}

fn is_abandoned(folder: &Path) -> bool {
    let lock = folder.join(OWNER_LOCK);
    let age = || folder.metadata().ok()?.modified().ok()?.elapsed().ok();
    let is_old = || age().is_some_and(|age| age > CREATION_TIME);
    match lock.symlink_metadata() {
        Ok(file) if file.is_file() => {
            (file.len() > 0 || is_old()) && std::fs::File::open(lock).is_ok_and(|file| file.try_lock().is_ok())
        }
        _ => is_old(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_folder_whose_owner_is_gone_is_removed() {
        let parent = tempfile::tempdir().unwrap();
        let in_use = TemporaryFolder::new_in(parent.path()).unwrap();
        let [abandoned, being_created, other] = [&format!("{PREFIX}a"), &format!("{PREFIX}b"), "other"].map(|name| {
            std::fs::create_dir(parent.path().join(name)).unwrap();
            parent.path().join(name)
        });
        for (folder, content) in [(&abandoned, "\n"), (&being_created, ""), (&other, "\n")] {
            std::fs::write(folder.join(OWNER_LOCK), content).unwrap();
        }
        TemporaryFolder::remove_abandoned(parent.path());
        let left = [in_use.path(), &abandoned, &being_created, &other].map(Path::exists);
        assert_eq!(left, [true, false, true, true]);
    }
}
