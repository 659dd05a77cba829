//! Where Terragrunt keeps its copies of a unit, and the files by which it tracks them.

use std::io;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use model::LockFile;
use oci::durable;
use sha1::{Digest, Sha1};

use super::kept_modules::modified;

/// Terragrunt writes this at the top of a copy after each download.
const VERSION_FILE: &str = ".terragrunt-source-version";
/// It writes this into the folder of the copy that the program runs in, and into some below.
const MANIFEST: &str = ".terragrunt-module-manifest";
const INIT_REQUIRED: &str = ".terragrunt-init-required";
/// Beside the copies: the last one that was replaced.
pub(super) const REPLACED: &str = ".replaced";

/// They are in `DOWNLOAD_DIR/UNIT/SOURCE`, of which the last two are hashes.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Copies {
    /// A download folder of the unit's own.
    Below(PathBuf),
    /// The unit's part of one that may be shared.
    In(PathBuf),
}

impl Copies {
    /// `download_dir` is the one that the command names for all units.
    pub(super) fn of(unit: &estate::Root, download_dir: Option<&Path>) -> Self {
        match download_dir.or(unit.download_dir.as_deref()) {
            Some(shared) => {
                let hash = Sha1::digest(estate::real_path(&unit.path).as_os_str().as_encoded_bytes());
                Self::In(shared.join(URL_SAFE_NO_PAD.encode(hash)))
            }
            None => Self::Below(unit.path.join(".terragrunt-cache")),
        }
    }

    /// Each with the time of its download.
    pub(super) fn list(&self) -> impl Iterator<Item = (PathBuf, SystemTime)> {
        let units = match self {
            Self::Below(download_dir) => entries(download_dir).collect(),
            Self::In(unit) => vec![unit.clone()],
        };
        let copies = units.into_iter().flat_map(|unit| entries(&unit)).filter(|copy| !copy.ends_with(REPLACED));
        copies.filter_map(|copy| modified(&copy.join(VERSION_FILE)).map(|downloaded| (copy, downloaded)))
    }
}

pub(super) fn require_init(copy: &Path) -> io::Result<()> {
    working_folders(copy).iter().try_for_each(|folder| durable::replace_file(&folder.join(INIT_REQUIRED), b""))
}

/// Gives a copy the unit's lock file, if it has another.
///
/// Terragrunt does not run `init` for such a change. For a unit without a source it does not even copy the file, and
/// after `init` it writes the outdated one over the unit's.
pub(super) fn follow_lock_file(copy: &Path, lock_file: &Path) -> io::Result<()> {
    let text = fs_err::read(lock_file)?;
    for folder in working_folders(copy) {
        let own = folder.join(LockFile::NAME);
        if fs_err::read(&own).ok().is_none_or(|old| old != text) {
            require_init(&folder)?;
            durable::replace_file(&own, &text)?;
        }
    }
    Ok(())
}

/// Those that the program runs in.
fn working_folders(folder: &Path) -> Vec<PathBuf> {
    if folder.join(MANIFEST).exists() {
        return vec![folder.to_owned()];
    }
    let below = entries(folder).filter(|path| is_folder(path) && !path.ends_with(".git"));
    below.flat_map(|path| working_folders(&path)).collect()
}

pub(super) fn entries(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    estate::folder_entries(folder).into_iter().flatten().map(|(_, path)| path)
}

pub(super) fn is_folder(path: &Path) -> bool {
    path.symlink_metadata().is_ok_and(|it| it.is_dir())
}
