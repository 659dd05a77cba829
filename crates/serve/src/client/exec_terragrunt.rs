//! Terragrunt finds the mirror for `tfr:///` sources through a variable that its provider cache also applies to providers.
//!
//! The cache then finds no constraint for them, and writes each one's exact version as the `constraints` of a new lock file.

use std::io;
use std::path::{Path, PathBuf};

use estate::terragrunt::UNIT_FILES;
use estate::{folder_entries, is_configuration_file, read_input};
use mirror::{Resolution, ResolvedRoot};
use model::{Constraints, LockFile, ProviderAddress};

pub(super) const DEFAULT_HOST: &str = "TG_TF_DEFAULT_REGISTRY_HOST";

#[derive(Default)]
pub(super) struct Units {
    /// Whether one has a `tfr://` source, or may have.
    may_need_registry: bool,
    /// Those that have configuration files of their own, which is where the cache looks for constraints.
    constrained: Vec<Unit>,
}

struct Unit {
    lock_file: PathBuf,
    /// Its content before the command, if it existed.
    before: Option<Vec<u8>>,
    constraints: Vec<(ProviderAddress, Constraints)>,
}

impl Units {
    /// Call this before the calls of `set` are followed.
    pub(super) fn note_sources(&mut self, set: &Resolution) {
        let may_need = |ResolvedRoot { root, .. }: &ResolvedRoot| {
            // A stack's unit has no file yet.
            root.has_registry_source() || !root.doubts.is_empty() || !root.path.is_dir()
        };
        self.may_need_registry |= !set.unreadable.is_empty() || set.roots.iter().any(may_need);
    }

    /// Call this afterwards.
    pub(super) fn note_constraints(&mut self, set: &Resolution) {
        for root in set.roots.iter().map(|it| &it.root).filter(|root| unit_file(&root.path).is_some()) {
            if !folder_entries(&root.path).is_ok_and(|all| all.iter().any(|(name, _)| is_configuration_file(name))) {
                continue;
            }
            let providers = estate::providers(root).unwrap_or_default().into_iter();
            let lock_file = root.path.join(LockFile::NAME);
            self.constrained.push(Unit {
                before: read_input(&lock_file).ok(),
                lock_file,
                constraints: providers.map(|provider| (provider.address, provider.constraints)).collect(),
            });
        }
    }

    /// Whether the variable would do nothing but harm, if the provider cache is in use.
    pub(super) fn are_better_without_variable(&self, upgrades: bool) -> bool {
        !self.may_need_registry && self.constrained.iter().any(|unit| upgrades || unit.before.is_none())
    }

    /// Puts the real constraints into the lock files that the cache has written in spite of the variable.
    pub(super) fn restore_constraints(&self) -> io::Result<()> {
        self.constrained.iter().try_for_each(Unit::restore_constraints)
    }
}

impl Unit {
    fn restore_constraints(&self) -> io::Result<()> {
        let written = read_input(&self.lock_file).ok().filter(|now| Some(now) != self.before.as_ref());
        let Some(written) = written.and_then(|bytes| String::from_utf8(bytes).ok()) else { return Ok(()) };
        let Ok(lock) = LockFile::parse(LockFile::NAME, written.as_bytes()) else { return Ok(()) };
        let mut text = written.clone();
        for (address, constraints) in self.constraints.iter().filter(|(_, constraints)| !constraints.is_empty()) {
            let Some(entry) = lock.providers.get(address).filter(|it| constraints.allows(&it.version)) else {
                continue;
            };
            let start = format!("provider \"{address}\" {{\n  version     = \"{}\"\n  constraints = ", entry.version);
            text = text.replace(&format!("{start}\"{}\"", entry.version), &format!("{start}\"{constraints}\""));
        }
        if text == written {
            Ok(())
        } else {
            oci::durable::replace_file(&self.lock_file.canonicalize()?, text.as_bytes())
        }
    }
}

pub(super) fn has_units(set: &Resolution) -> bool {
    set.roots.iter().any(|it| unit_file(&it.root.path).is_some() || !it.root.path.exists())
}

fn unit_file(folder: &Path) -> Option<PathBuf> {
    UNIT_FILES.iter().map(|name| folder.join(name)).find(|file| file.is_file())
}
