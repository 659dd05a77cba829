//! A hidden folder next to an output, where the output is written before it is renamed into place.

use std::path::{Path, PathBuf};

use crate::{Error, durable};

/// The folder is named after the output, so running the command again removes what a killed run left behind.
pub struct Staging {
    lock: Option<fs_err::File>,
    folder: PathBuf,
    work: PathBuf,
}

impl Staging {
    pub fn beside(output: &Path) -> Result<Self, Error> {
        let place = format!("`{}`", output.display());
        let folder =
            folder_for(output).ok_or_else(|| Error::invalid(&place, "the output path does not end in a file name"))?;
        durable::create_folder(durable::parent(output))?;
        fs_err::create_dir_all(&folder)?;
        let lock = fs_err::File::create(folder.join("lock"))?;
        if matches!(lock.try_lock(), Err(std::fs::TryLockError::WouldBlock)) {
            return Err(Error::invalid(place, "another process is writing this output"));
        }
        let work = folder.join("work");
        if work.exists() {
            fs_err::remove_dir_all(&work)?;
        }
        fs_err::create_dir(&work)?;
        Ok(Self { lock: Some(lock), folder, work })
    }

    /// Removes what a killed run has left beside `output`, for a run that stages elsewhere.
    pub fn remove_abandoned(output: &Path) {
        if folder_for(output).is_some_and(|folder| folder.exists()) {
            drop(Self::beside(output));
        }
    }

    pub fn path(&self) -> &Path {
        &self.work
    }
}

impl Drop for Staging {
    fn drop(&mut self) {
        self.lock = None;
        std::fs::remove_dir_all(&self.folder).ok();
    }
}

fn folder_for(output: &Path) -> Option<PathBuf> {
    Some(output.with_file_name(format!(".{}.partial", output.file_name()?.to_string_lossy())))
}
