//! Makes `init` install a module again if the copy that it has is not the one in `tofumirror.lock`.
//!
//! By itself, `init` keeps a module for as long as its call accepts it, and never looks at a branch again.

use std::collections::{BTreeMap, HashSet};
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use model::{Address, LockKey, Locked, Version};
use serde::{Deserialize, Serialize};

use super::command::InitCommand;
use crate::error::{Error, Unusable};
use crate::project_lock::Lock;
use crate::resolve::{Need, ResolvedRoot};

/// In the folder of modules: what each of them was locked at when it was installed.
const RECORD: &str = "tofumirror.json";

/// The program writes this each time that it installs modules.
const MANIFEST: &str = "modules.json";

/// Drop it when the program has ended. The record is then newer than the manifest, until an `init` without tofumirror.
pub struct KeptModules {
    record: PathBuf,
}

impl Drop for KeptModules {
    fn drop(&mut self) {
        std::fs::File::options().write(true).open(&self.record).and_then(|it| it.set_modified(SystemTime::now())).ok();
    }
}

/// By the key of each module's call.
type Record = BTreeMap<String, Installed>;

/// It can be compared with a later lock file without reading the root module.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
struct Installed {
    address: String,
    /// A version, or a git ref.
    version: String,
    has_range: bool,
    /// The contents of that version, and for a range those of the newer versions that were locked.
    locked: Vec<String>,
}

impl Installed {
    fn of(need: &Need, lock: &Lock) -> Option<Self> {
        let version = LockKey::of(&need.address, need.version()?).version()?.to_string();
        let has_range = matches!(need.address, Address::Module(_)) && need.range.pinned().is_none();
        let installed = Self { address: need.address.to_string(), version, has_range, locked: Vec::new() };
        let locked = installed.locked_in(lock);
        (!locked.is_empty()).then_some(Self { locked, ..installed })
    }

    /// The block of its version, and those of the later ones.
    fn blocks_from_own<'a>(&'a self, lock: &'a Lock) -> impl Iterator<Item = (&'a LockKey, &'a Locked)> {
        let blocks = lock.entries.0.iter().filter(|(key, _)| key.address().to_string() == self.address);
        blocks.skip_while(|(key, _)| key.version().is_none_or(|it| it.to_string() != self.version))
    }

    fn locked_in(&self, lock: &Lock) -> Vec<String> {
        let count = if self.has_range { usize::MAX } else { 1 };
        self.blocks_from_own(lock).take(count).filter_map(|(_, locked)| contents(locked)).collect()
    }

    fn may_have_moved(&self, lock: &Lock) -> bool {
        let now = self.locked_in(lock);
        now.first() != self.locked.first() || now.iter().any(|contents| !self.locked.contains(contents))
    }
}

/// The calls of `root` must have been followed. `init` downloads a module whose folder is missing.
pub(crate) fn remove_outdated_modules(
    lock: &Lock,
    command: &InitCommand,
    root: &ResolvedRoot,
) -> io::Result<Option<KeptModules>> {
    let folder = command.data_folder().join("modules");
    let file = folder.join(RECORD);
    if command.arguments.keeps_modules || (root.modules().next().is_none() && !file.exists()) {
        return Ok(None);
    }
    let current = current_record(&folder);
    let before = current.clone().unwrap_or_default();
    // The calls in a module are unknown while the mirror cannot be read.
    let (mut record, mut seen) =
        (if root.root.has_failed_call { before.clone() } else { Record::new() }, HashSet::new());
    // The first need of a call is for the module, and the others are for its submodules.
    let calls = root.modules().filter_map(|need| Some((need.calls.first()?.key(), need)));
    for (key, need) in calls.filter(|(key, need)| need.is_mirrored() && is_key(key) && seen.insert(key.clone())) {
        let wanted = Installed::of(need, lock);
        if before.get(&key).zip(wanted.as_ref()).is_none_or(|(old, new)| old.locked.first() != new.locked.first()) {
            match fs_err::remove_dir_all(folder.join(&key)) {
                Err(error) if error.kind() != ErrorKind::NotFound => return Err(error),
                _ => record.remove(&key),
            };
        }
        record.extend(wanted.map(|wanted| (key, wanted)));
    }
    if current.as_ref() != Some(&record) {
        fs_err::create_dir_all(&folder)?;
        fs_err::write(&file, serde_json::to_vec(&record)?)?;
    }
    Ok(Some(KeptModules { record: file }))
}

/// The modules that the last `init` of a root module has installed.
pub(super) struct InstalledModules(Record);

impl InstalledModules {
    /// `None` if there are none, or they are not known.
    pub(super) fn read(data_folder: &Path) -> Option<Self> {
        current_record(&data_folder.join("modules")).filter(|record| !record.is_empty()).map(Self)
    }

    /// Those that are still locked, with the commit of each git module.
    pub(super) fn versions_in<'a>(
        &'a self,
        lock: &'a Lock,
    ) -> impl Iterator<Item = (&'a Address, &'a Version, Option<&'a str>)> {
        let blocks = self.0.values().filter_map(|installed| installed.blocks_from_own(lock).next());
        blocks.filter_map(|(key, locked)| {
            let commit = if let Locked::Commit { id, .. } = locked { Some(&**id) } else { None };
            Some((key.address(), key.version()?, commit))
        })
    }

    pub(super) fn check_unmoved(&self, lock: &Lock) -> Result<(), Error> {
        let Some((key, moved)) = self.0.iter().find(|(_, installed)| installed.may_have_moved(lock)) else {
            return Ok(());
        };
        Err(Unusable::MovedModule { key: key.clone(), address: moved.address.clone(), file: lock.file.clone() }.into())
    }
}

/// `None` if there is none, or an `init` without tofumirror has run since.
fn current_record(folder: &Path) -> Option<Record> {
    let file = folder.join(RECORD);
    (Some(modified(&file)?) >= modified(&folder.join(MANIFEST))).then(|| read(&file))
}

pub(super) fn contents(locked: &Locked) -> Option<String> {
    match locked {
        Locked::Files { hash, subdir } => Some(format!("{hash} {subdir}")),
        Locked::Commit { id, .. } => Some(id.clone()),
        Locked::Signers { .. } => None,
    }
}

/// A module's name is an identifier. Any other comes from a file that `init` rejects, and must not become a path.
fn is_key(key: &str) -> bool {
    key.split('.').all(|name| !name.is_empty() && name.chars().all(|it| it.is_alphanumeric() || "-_".contains(it)))
}

pub(super) fn read<T: Default + for<'a> Deserialize<'a>>(file: &Path) -> T {
    estate::read_input(file).ok().and_then(|bytes| serde_json::from_slice(&bytes).ok()).unwrap_or_default()
}

pub(super) fn modified(file: &Path) -> Option<SystemTime> {
    file.metadata().and_then(|it| it.modified()).ok()
}
