//! A lock file that is written before `init` starts, and taken back if that fails.
//!
//! Its writer keeps it locked. Another `init` in the same folder relies on it too, and so replaces it with a copy of its
//! own when it succeeds. The writer leaves that alone.

use std::fs::{File, TryLockError};
use std::io;
use std::path::{Path, PathBuf};

use estate::read_input;
use oci::durable;
use same_file::Handle;

pub struct LockAhead {
    path: PathBuf,
    content: Vec<u8>,
    /// `None` if another `init` has written it, and once it is kept.
    undo: Option<Undo>,
}

struct Undo {
    written: Handle,
    before: Option<Vec<u8>>,
}

impl LockAhead {
    pub(super) fn write(path: PathBuf, before: Option<Vec<u8>>, content: Vec<u8>) -> io::Result<Self> {
        replace(&path, &content)?;
        let written = Handle::from_path(&path)?;
        // On Windows, the lock would keep `init` from reading the file.
        if cfg!(unix) {
            written.as_file().try_lock().ok();
        }
        Ok(Self { path, content, undo: Some(Undo { written, before }) })
    }

    /// `None` unless the file, which has this `content`, is one that another `init` has written ahead.
    pub(super) fn of_another(path: PathBuf, content: Vec<u8>) -> Option<Self> {
        let is_ahead = matches!(File::open(&path).ok()?.try_lock_shared(), Err(TryLockError::WouldBlock));
        is_ahead.then_some(Self { path, content, undo: None })
    }

    /// For when `init` has succeeded. Returns the file's path if this `init` has written it.
    pub fn keep(mut self) -> io::Result<Option<PathBuf>> {
        if self.undo.take().is_some() {
            return Ok(Some(self.path.clone()));
        }
        if !self.path.exists() || self.is_unchanged() {
            replace(&self.path, &self.content)?;
        }
        Ok(None)
    }

    fn is_unchanged(&self) -> bool {
        read_input(&self.path).is_ok_and(|now| now == self.content)
    }
}

impl Drop for LockAhead {
    fn drop(&mut self) {
        let Some(Undo { written, before }) = self.undo.take() else { return };
        if Handle::from_path(&self.path).is_ok_and(|now| now == written) && self.is_unchanged() {
            let restored = match before {
                Some(before) => durable::replace_file(&self.path, &before),
                None => fs_err::remove_file(&self.path),
            };
            restored.unwrap_or_else(|error| tracing::error!("the lock file cannot be restored: {error}"));
        }
    }
}

/// A new file gets the mode that `init` gives it, whatever the umask.
fn replace(path: &Path, content: &[u8]) -> io::Result<()> {
    let is_new = !path.exists();
    durable::replace_file(path, content)?;
    if is_new {
        #[cfg(unix)]
        fs_err::set_permissions(path, std::os::unix::fs::PermissionsExt::from_mode(0o644))?;
    }
    Ok(())
}
