//! Makes `init` install a module again if the copy that it has is not the one in `tofumirror.lock`.
//!
//! By itself, `init` keeps a module for as long as its call accepts it, and never looks at a branch again.

use std::collections::{BTreeMap, HashSet};
use std::io::{self, ErrorKind};
use std::path::Path;

use model::{Locked, Version};
use serde::Deserialize;

use super::command::InitCommand;
use crate::project_lock::Lock;
use crate::resolve::ResolvedRoot;

/// In the folder of modules: what each of them was locked at when it was installed.
const RECORD: &str = "tofumirror.json";

/// The program's own `modules.json`.
#[derive(Default, Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Installed {
    modules: Vec<InstalledModule>,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct InstalledModule {
    key: String,
    version: Option<String>,
}

/// The calls of `root` must have been followed. `init` downloads a module whose folder is missing.
pub(crate) fn remove_outdated_modules(lock: &Lock, command: &InitCommand, root: &ResolvedRoot) -> io::Result<()> {
    if command.arguments.keeps_modules || root.modules().next().is_none() {
        return Ok(());
    }
    let folder = command.data_folder().join("modules");
    let (before, installed): (BTreeMap<String, String>, Installed) =
        (read(&folder.join(RECORD)), read(&folder.join("modules.json")));
    let versions: BTreeMap<_, _> = installed
        .modules
        .iter()
        .filter_map(|it| Some((&it.key, Version::parse_module(it.version.as_ref()?).ok()?)))
        .collect();
    let (mut record, mut seen) = (before.clone(), HashSet::new());
    // The first need of a call is for the module, and the others are for its submodules.
    let calls = root.modules().filter_map(|need| Some((need.calls.first()?.key(), need)));
    for (key, need) in calls.filter(|(key, need)| need.is_mirrored() && is_key(key) && seen.insert(key.clone())) {
        let locked = need.version().and_then(|version| contents(lock.entry(&need.address, version)?));
        // An `init` without tofumirror may have replaced it since.
        let has_version = versions.get(&key).is_none_or(|installed| Some(installed) == need.version());
        if locked.is_some() && before.get(&key) == locked.as_ref() && has_version {
            continue;
        }
        match fs_err::remove_dir_all(folder.join(&key)) {
            Err(error) if error.kind() != ErrorKind::NotFound => return Err(error),
            _ => record.remove(&key),
        };
        record.extend(locked.map(|locked| (key, locked)));
    }
    if record != before {
        fs_err::create_dir_all(&folder)?;
        fs_err::write(folder.join(RECORD), serde_json::to_vec(&record)?)?;
    }
    Ok(())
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
