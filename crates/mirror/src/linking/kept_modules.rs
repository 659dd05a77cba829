//! Makes `init` install a module again if the copy that it has is not the one in `tofumirror.lock`.
//!
//! By itself, `init` keeps a module for as long as its call accepts it, and never looks at a branch again.

use std::collections::{BTreeMap, HashSet};
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use model::Locked;
use serde::Deserialize;

use super::command::InitCommand;
use crate::project_lock::Lock;
use crate::resolve::ResolvedRoot;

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

/// The calls of `root` must have been followed. `init` downloads a module whose folder is missing.
pub(crate) fn remove_outdated_modules(
    lock: &Lock,
    command: &InitCommand,
    root: &ResolvedRoot,
) -> io::Result<Option<KeptModules>> {
    if command.arguments.keeps_modules || root.modules().next().is_none() {
        return Ok(None);
    }
    let folder = command.data_folder().join("modules");
    let file = folder.join(RECORD);
    let is_current = modified(&file) >= modified(&folder.join(MANIFEST));
    let before: BTreeMap<String, String> = if is_current { read(&file) } else { BTreeMap::new() };
    let (mut record, mut seen) = (before.clone(), HashSet::new());
    // The first need of a call is for the module, and the others are for its submodules.
    let calls = root.modules().filter_map(|need| Some((need.calls.first()?.key(), need)));
    for (key, need) in calls.filter(|(key, need)| need.is_mirrored() && is_key(key) && seen.insert(key.clone())) {
        let locked = need.version().and_then(|version| contents(lock.entry(&need.address, version)?));
        if locked.is_some() && before.get(&key) == locked.as_ref() {
            continue;
        }
        match fs_err::remove_dir_all(folder.join(&key)) {
            Err(error) if error.kind() != ErrorKind::NotFound => return Err(error),
            _ => record.remove(&key),
        };
        record.extend(locked.map(|locked| (key, locked)));
    }
    if record != before || !is_current {
        fs_err::create_dir_all(&folder)?;
        fs_err::write(&file, serde_json::to_vec(&record)?)?;
    }
    Ok(Some(KeptModules { record: file }))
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
