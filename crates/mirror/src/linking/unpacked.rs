//! A provider that is unpacked in the cache, and the hard links to it.
//!
//! A write to a file in any root module also changes the cache's. All files get one time, so that this shows.

use std::collections::BTreeMap;
use std::io;
#[cfg(unix)]
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use oci::{TemporaryFolder, Unpacked, durable};
use package::UnpackedProvider;
use same_file::is_same_file;
use serde::{Deserialize, Serialize};

use crate::error::Error;

pub(super) const FILES: &str = "files";
const RECORD: &str = "record.json";

#[derive(Clone)]
pub(super) struct UnpackedPackage {
    folder: Unpacked,
    record: Record,
}

#[derive(Clone, Serialize, Deserialize)]
struct Record {
    h1: String,
    /// What the program's name starts with.
    stem: String,
    /// The time of every file, in seconds since 1970.
    modified: u64,
    files: BTreeMap<String, File>,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
struct File {
    size: u64,
    /// The Unix mode, and whether the file is the user's.
    access: Option<(u32, bool)>,
}

impl UnpackedPackage {
    /// Moves the folder `new`, which has a zip's content in [`FILES`], into the cache.
    pub(super) fn create(folder: Unpacked, new: &Path, stem: String, h1: String) -> Result<Self, Error> {
        let provider = UnpackedProvider::read(&new.join(FILES), &stem)?;
        // It has to differ from the time of any later write, and some file systems and archives keep only even seconds.
        let modified =
            (SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_secs() & !1).saturating_sub(2);
        let record = Record { h1, stem, modified, files: describe(&provider)? };
        provider.files().try_for_each(|(_, file)| record.stamp(file))?;
        fs_err::write(new.join(RECORD), serde_json::to_vec(&record).map_err(io::Error::other)?)?;
        folder.replace(new)?;
        Ok(Self { folder, record })
    }

    /// What the cache has, which may be damaged.
    pub(super) fn read(folder: &Unpacked) -> Option<Self> {
        folder.note_use();
        let record = serde_json::from_slice(&std::fs::read(folder.path().join(RECORD)).ok()?).ok()?;
        Some(Self { folder: folder.clone(), record })
    }

    pub(super) fn h1(&self) -> &String {
        &self.record.h1
    }

    /// Whether nothing has written to its files.
    pub(super) fn is_untouched(&self) -> bool {
        self.record.is_untouched(&self.folder.path().join(FILES))
    }

    /// Hashes its files, and returns whether they are intact. If not, they are removed from the cache.
    pub(super) fn verify(&self) -> bool {
        let (record, files) = (&self.record, self.record.files_in(&self.folder.path().join(FILES)));
        let intact = files.filter(|files| files.h1().is_ok_and(|h1| h1 == record.h1));
        let is_kept = intact.is_some_and(|intact| intact.files().all(|(_, file)| record.stamp(file).is_ok()));
        if !is_kept {
            self.folder.remove().ok();
        }
        is_kept
    }

    /// Makes `target` a folder with its files, in one step. `scratch` is a folder on the same file system.
    pub(super) fn link_into(&self, target: &Path, scratch: &Path) -> io::Result<()> {
        let files = self.record.files_in(&self.folder.path().join(FILES));
        let files = files.ok_or_else(|| io::Error::other("its files have changed"))?;
        // Files that were unpacked earlier can have the same time.
        let seems_intact = !target.is_symlink() && self.record.is_untouched(target);
        if seems_intact && files.files().all(|(name, from)| is_same_file(from, target.join(name)).unwrap_or(false)) {
            return Ok(());
        }
        fs_err::create_dir_all(durable::parent(target))?;
        let scratch = TemporaryFolder::new_in(scratch)?;
        let new = scratch.path().join("new");
        for (name, from) in files.files() {
            let to = new.join(name);
            fs_err::create_dir_all(durable::parent(&to))?;
            if std::fs::hard_link(from, &to).is_err() {
                // One copy is as good as another, and `init` hashes it.
                if seems_intact {
                    return Ok(());
                }
                fs_err::copy(from, &to)?;
                self.record.stamp(&to)?;
            }
        }
        if target.symlink_metadata().is_ok() {
            durable::rename(target, &scratch.path().join("old"))?;
        }
        durable::rename(&new, target)
    }
}

impl Record {
    fn time(&self) -> SystemTime {
        UNIX_EPOCH + Duration::from_secs(self.modified)
    }

    fn stamp(&self, file: &Path) -> io::Result<()> {
        // Linux refuses to open a running program for writing, and only Windows needs that.
        fs_err::OpenOptions::new().read(true).write(cfg!(windows)).open(file)?.file().set_modified(self.time())
    }

    /// `None` unless they have the recorded names, sizes, modes and owner.
    fn files_in(&self, folder: &Path) -> Option<UnpackedProvider> {
        UnpackedProvider::read(folder, &self.stem).ok().filter(|it| describe(it).is_ok_and(|files| files == self.files))
    }

    fn is_untouched(&self, folder: &Path) -> bool {
        let has_time = |file: &Path| file.metadata().and_then(|it| it.modified()).is_ok_and(|time| time == self.time());
        self.files_in(folder).is_some_and(|provider| provider.files().all(|(_, file)| has_time(file)))
    }
}

/// Removes an installed package that shares a file with any other folder, since `init` would write into that file.
pub(super) fn remove_if_linked(target: &Path, stem: &str) -> io::Result<()> {
    #[cfg(unix)]
    let is_shared = |file: &Path| file.metadata().is_ok_and(|it| it.nlink() > 1);
    #[cfg(not(unix))]
    let is_shared = |_: &Path| true;
    let is_linked = !target.is_symlink()
        && UnpackedProvider::read(target, stem).is_ok_and(|provider| provider.files().any(|(_, file)| is_shared(file)));
    if is_linked { fs_err::remove_dir_all(target) } else { Ok(()) }
}

fn describe(provider: &UnpackedProvider) -> io::Result<BTreeMap<String, File>> {
    let describe = |(name, path): (&str, &Path)| {
        let file = fs_err::metadata(path)?;
        #[cfg(unix)]
        let access = Some((file.mode(), file.uid() == rustix::process::geteuid().as_raw()));
        #[cfg(not(unix))]
        let access = None;
        Ok((name.to_owned(), File { size: file.len(), access }))
    };
    provider.files().map(describe).collect()
}
