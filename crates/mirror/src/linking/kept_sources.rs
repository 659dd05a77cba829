//! Makes Terragrunt download or initialise a unit again if its copy is not of what the lock files have.
//!
//! By itself, Terragrunt does that only when the text of the source changes, and not when a branch or a range moves.

use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use model::{LockFile, Locked};
use oci::durable;
use serde::{Deserialize, Serialize};

use super::copies::{Copies, REPLACED, entries, follow_lock_file, is_folder, require_init};
use super::kept_modules::{contents, modified, read};
use crate::config::Config;
use crate::error::{Error, Unusable};
use crate::project_lock::Lock;
use crate::resolve::{Need, Resolution, ResolvedRoot};

const RECORD: &str = ".tofumirror.json";

#[derive(Default)]
pub struct KeptSources {
    units: BTreeMap<Copies, Unit>,
    /// The `.terraform.lock.hcl` of each unit that has one.
    lock_files: BTreeMap<Copies, PathBuf>,
    /// When each copy that the command starts with was downloaded.
    downloaded: BTreeMap<PathBuf, SystemTime>,
}

struct Unit {
    locked: Record,
    has_unlocked_module: bool,
    /// A copy without a record is taken to be of another commit if it is older than this.
    branch_locked: Option<SystemTime>,
}

/// What a copy's source and modules were locked at when they were installed.
#[derive(Default, Serialize, Deserialize)]
struct Record {
    /// The address with the ref or version, and the contents if those are locked.
    source: Option<(String, Option<String>)>,
    modules: BTreeSet<String>,
}

impl KeptSources {
    /// The calls of `set` must have been followed. `download_dir` is the one that the command names for all units.
    pub fn note(&mut self, config: &Config, set: &Resolution, download_dir: Option<&Path>) {
        for unit in &set.roots {
            let copies = Copies::of(&unit.root, download_dir);
            if unit.root.lock.is_some() {
                self.lock_files.insert(copies.clone(), unit.root.lock_folder.join(LockFile::NAME));
            }
            if let Some(lock) = config.lock.as_ref().filter(|_| unit.modules().any(Need::is_mirrored)) {
                self.units.insert(copies, Unit::of(lock, unit));
            }
        }
    }

    /// For before the command.
    pub fn renew(&mut self) -> Result<(), Error> {
        for (copies, unit) in &self.units {
            for (copy, downloaded) in copies.list() {
                let record: Record = read(&copy.join(RECORD));
                if unit.has_other_source(&record, downloaded) {
                    set_aside(&copy, downloaded)?;
                    continue;
                }
                // A record may have more, since the calls in a module are unknown while the mirror cannot be read.
                if unit.has_unlocked_module || !unit.locked.modules.is_subset(&record.modules) {
                    let record = Record { modules: unit.locked.modules.clone(), ..record };
                    unless_unwritable(require_init(&copy).and_then(|()| record.write(&copy)));
                }
                self.downloaded.insert(copy, downloaded);
            }
        }
        for (copies, lock_file) in &self.lock_files {
            copies.list().for_each(|(copy, _)| unless_unwritable(follow_lock_file(&copy, lock_file)));
        }
        Ok(())
    }

    /// For after it.
    pub fn record(&self) {
        for (copies, unit) in &self.units {
            for (copy, _) in copies.list().filter(|(copy, downloaded)| self.downloaded.get(copy) != Some(downloaded)) {
                unless_unwritable(unit.locked.write(&copy));
            }
        }
    }
}

impl Unit {
    fn of(lock: &Lock, root: &ResolvedRoot) -> Self {
        let mut unit = Self { locked: Record::default(), has_unlocked_module: false, branch_locked: None };
        let calls = root.modules().filter_map(|need| Some((need.calls.first().filter(|_| need.is_mirrored())?, need)));
        for (call, need) in calls {
            let block = need.version_in(lock).and_then(|version| lock.entry(&need.address, &version));
            let locked = block.and_then(contents);
            if !call.is_root_source() {
                unit.has_unlocked_module |= locked.is_none();
                unit.locked.modules.extend(locked.map(|locked| format!("{} {locked}", call.key())));
            } else if unit.locked.source.is_none() {
                // The further needs of a source are its submodules, which its commit decides.
                let version = need.range.pinned().map(|it| it.to_string()).unwrap_or_default();
                unit.locked.source = Some((format!("{} {version}", need.address), locked));
                let is_branch = matches!(block, Some(Locked::Commit { is_branch: true, .. }));
                unit.branch_locked = if is_branch { modified(&lock.file) } else { None };
            }
        }
        unit
    }

    /// Terragrunt itself notices another ref or version.
    fn has_other_source(&self, record: &Record, downloaded: SystemTime) -> bool {
        let Some((name, contents)) = &self.locked.source else { return false };
        match &record.source {
            Some((own_name, own_contents)) => own_name == name && own_contents != contents,
            None => contents.is_none() || self.branch_locked.is_some_and(|locked| downloaded < locked),
        }
    }
}

impl Record {
    fn write(&self, copy: &Path) -> io::Result<()> {
        durable::replace_file(&copy.join(RECORD), &serde_json::to_vec(self)?)
    }
}

/// A download into an existing copy would keep the files that the new commit has removed, and fails for submodules.
fn set_aside(copy: &Path, downloaded: SystemTime) -> Result<(), Error> {
    if let Some(state) = find_state(copy, downloaded) {
        return Err(Unusable::StateInOutdatedCopy { copy: copy.to_owned(), state }.into());
    }
    let replaced = copy.with_file_name(REPLACED);
    fs_err::remove_dir_all(&replaced).ok();
    unless_unwritable(fs_err::rename(copy, replaced));
    Ok(())
}

/// A local state or the choice of a workspace, without which the next plan would be for other resources.
fn find_state(folder: &Path, downloaded: SystemTime) -> Option<PathBuf> {
    entries(folder).find_map(|path| match path.file_name()?.to_str()? {
        ".git" => None,
        ".terraform" => {
            Some(path.join("environment")).filter(|it| estate::read_input(it).is_ok_and(|name| name != b"default"))
        }
        _ if is_folder(&path) => find_state(&path, downloaded),
        // One that is older came with the source.
        name => (name.ends_with(".tfstate") && modified(&path)? > downloaded).then_some(path),
    })
}

/// A copy that cannot be written to must not stop a command for another unit, and Terragrunt cannot use it anyway.
fn unless_unwritable(outcome: io::Result<()>) {
    if let Err(error) = outcome {
        tracing::debug!("{error}");
    }
}
