//! One root module: what it and its modules require, and what its lock file selects.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use model::terragrunt::{Doubt, GeneratedFile, Member};
use model::{
    Address, Constraints, GitSource, Hostname, LockEntry, LockFile, ModuleAddress, ModuleCall, ModuleConstraints,
    ModuleSource, Place, Program, ProviderAddress, Requirement, Version,
};

use super::folder::{Folder, FolderKey};
use super::stack_scope::StackScope;
use super::state::State;
use crate::acquire::Candidate;
use crate::config::Config;
use crate::error::{Error, Unfollowed, Usage};
use crate::report::{Item, Status};

/// The alternatives of different modules multiply, so they need a limit.
const MAX_ALTERNATIVES: usize = 1000;

pub(crate) struct Root {
    /// The folder, or the file if it was read alone. The folder of a stack's unit need not exist.
    pub(crate) path: PathBuf,
    pub(crate) program: Program,
    /// Why it cannot be read. The other fields are then incomplete.
    pub(crate) error: Option<Error>,
    /// The `exclude` patterns that would skip it. Only a stack's member and an unreadable root have them.
    pub(super) patterns: Vec<String>,
    pub(crate) requirements: Vec<Requirement>,
    /// The calls that have not been followed.
    pub(crate) calls: Vec<Call>,
    pub(crate) lock: Option<LockFile>,
    /// Where its lock file belongs. That differs from `path` if a stack copies the file there.
    pub(crate) lock_folder: PathBuf,
    /// `false` for a lock file without a configuration.
    pub(crate) has_configuration: bool,
    pub(crate) modules: Vec<CalledModule>,
    pub(crate) skipped_calls: Vec<(Call, Unfollowed)>,
    pub(crate) state: State,
    /// What a Terragrunt unit's needs depend on, and cannot be computed.
    pub(crate) doubts: Vec<Doubt>,
    /// The place and the host of a `tfr://HOST/…` source.
    pub(crate) fixed_host: Option<(Place, Hostname)>,
    /// Why its lock file must not be written. It completes a sentence about that file.
    pub(crate) unlockable: Option<String>,
    /// What remains to be done once its Terragrunt source has been downloaded.
    pub(super) unread_source: Option<UnreadSource>,
    /// The modules that have been read for it.
    pub(super) folders: HashSet<FolderKey>,
}

#[derive(Clone)]
pub(crate) struct Call {
    pub(crate) call: ModuleCall,
    /// 0 for a Terragrunt source, and 1 for a call in the root module.
    pub(super) depth: usize,
}

pub(super) enum UnreadSource {
    Unit { own: Folder, generated: Vec<GeneratedFile> },
    Member { member: Box<Member>, stack: StackScope },
}

/// The result of following a call of a registry or git module.
#[derive(Clone)]
pub(crate) struct CalledModule {
    pub(crate) address: Address,
    pub(crate) version: Option<Version>,
    pub(crate) outcome: Result<Arc<Candidate>, Error>,
    /// About the newer versions that the settings refuse.
    pub(crate) warnings: Vec<String>,
}

/// The constraints on one provider, from all the modules of a root.
pub(super) struct Combined {
    /// For a set, where several entries for a provider in one block are alternatives.
    pub(super) alternatives: BTreeSet<Constraints>,
    /// For tofu, which applies all of them.
    pub(super) all: Constraints,
    pub(super) place: Place,
    /// Whether some `source` has no hostname.
    uses_default_host: bool,
    /// `false` if only the state needs it.
    pub(super) is_configured: bool,
}

pub(crate) struct LockedVersion {
    pub(crate) entry: LockEntry,
    /// Whether the entry is for the other program's public registry, in which case its hashes are left out.
    pub(crate) needs_migration: bool,
}

impl Root {
    pub(super) fn new(path: &Path, program: Program) -> Self {
        Self {
            path: path.to_owned(),
            program,
            error: None,
            requirements: Vec::new(),
            calls: Vec::new(),
            lock: None,
            lock_folder: path.to_owned(),
            patterns: Vec::new(),
            has_configuration: false,
            modules: Vec::new(),
            skipped_calls: Vec::new(),
            state: State::default(),
            doubts: Vec::new(),
            fixed_host: None,
            unlockable: None,
            unread_source: None,
            folders: HashSet::new(),
        }
    }

    pub(crate) fn name(&self) -> String {
        self.path.display().to_string()
    }

    pub(crate) fn item(&self, address: impl Into<Address>, version: Option<Version>, status: Status) -> Item {
        Item { root: Some(self.name()), ..Item::new(address, version, status) }
    }

    pub(super) fn fail(&mut self, error: impl Into<Error>) {
        self.error.get_or_insert_with(|| error.into());
    }

    /// Whether a module that was not read may require more providers.
    pub(crate) fn is_incomplete(&self) -> bool {
        !self.has_configuration
            || !self.calls.is_empty()
            || !self.skipped_calls.is_empty()
            || !self.doubts.is_empty()
            || self.modules.iter().any(|module| module.outcome.is_err())
    }

    pub(crate) fn has_direct_call(&self) -> bool {
        self.skipped_calls.iter().any(|(_, reason)| *reason == Unfollowed::Direct)
    }

    /// A git branch that was read for it, which may have moved on since it was mirrored.
    pub(crate) fn git_branch(&self) -> Option<&CalledModule> {
        self.modules.iter().find(|it| it.version.as_ref().and_then(Version::git_branch).is_some())
    }

    /// The first call that has not been followed and is not to a local path.
    pub(super) fn first_remote_call(&self) -> Option<&Call> {
        self.calls.iter().find(|it| !matches!(it.call.source, ModuleSource::Local(_)))
    }

    /// The calls of registry modules that have not been followed.
    pub(crate) fn registry_calls(&self) -> impl Iterator<Item = (&ModuleAddress, &ModuleConstraints)> {
        self.calls.iter().filter_map(|it| match &it.call.source {
            ModuleSource::Registry { address, constraints, .. } => Some((address, constraints)),
            _ => None,
        })
    }

    /// The calls of git modules that have not been followed.
    pub(crate) fn git_calls(&self) -> impl Iterator<Item = &GitSource> {
        self.calls
            .iter()
            .filter_map(|it| if let ModuleSource::Git(source) = &it.call.source { Some(&**source) } else { None })
    }

    /// The git sources that consumers fetch themselves.
    pub(crate) fn direct_git_calls(&self) -> impl Iterator<Item = &GitSource> {
        let direct = self.skipped_calls.iter().filter(|(_, reason)| *reason == Unfollowed::Direct);
        direct
            .filter_map(|(it, _)| if let ModuleSource::Git(source) = &it.call.source { Some(&**source) } else { None })
    }

    /// Whether it is a Terragrunt unit with a `tfr://` source that has not been followed.
    pub(crate) fn has_registry_source(&self) -> bool {
        self.calls.iter().any(|it| it.depth == 0 && matches!(it.call.source, ModuleSource::Registry { .. }))
    }

    /// The origin registries that it names itself, until its calls are followed.
    pub(crate) fn hosts(&self) -> impl Iterator<Item = &Hostname> {
        let locked = self.lock.iter().flat_map(|lock| lock.providers.keys());
        let providers = self.requirements.iter().map(|it| &it.address).chain(locked).chain(self.state.providers.keys());
        providers.map(ProviderAddress::hostname).chain(self.registry_calls().map(|(address, _)| address.hostname()))
    }

    /// Gives up on the calls that consumers follow themselves.
    pub(super) fn skip_direct_calls(&mut self, config: &Config) {
        self.skip_calls(|source| source.location().filter(|it| config.is_direct(it)).map(|_| Unfollowed::Direct));
    }

    /// Gives up on the calls whose source alone shows that they cannot be followed.
    pub(crate) fn skip_unfollowable_calls(&mut self, config: &Config, follows_git: bool) {
        self.skip_direct_calls(config);
        self.skip_calls(|source| match source {
            ModuleSource::Git(_) if !follows_git => Some(Unfollowed::Git),
            ModuleSource::Unsupported { reason, location: Some(_) } => Some(Unfollowed::Remote(reason)),
            ModuleSource::Unsupported { reason, .. } => Some(Unfollowed::Other(reason)),
            ModuleSource::Computed => Some(Unfollowed::Computed),
            ModuleSource::Local(_) => {
                Some(Unfollowed::Other("the set is a single file, so its local modules are not read"))
            }
            ModuleSource::Registry { .. } | ModuleSource::Oci(_) | ModuleSource::Git(_) => None,
        });
    }

    fn skip_calls(&mut self, reason_for: impl Fn(&ModuleSource) -> Option<Unfollowed>) {
        for call in std::mem::take(&mut self.calls) {
            match reason_for(&call.call.source) {
                Some(reason) => self.skipped_calls.push((call, reason)),
                None => self.calls.push(call),
            }
        }
    }

    pub(super) fn constraints(&self) -> Result<BTreeMap<ProviderAddress, Combined>, Error> {
        let mut providers = BTreeMap::new();
        for Requirement { address, explicit_host, alternatives, place, .. } in &self.requirements {
            let combined = providers.entry(address.clone()).or_insert_with(|| Combined {
                alternatives: [Constraints::default()].into(),
                all: Constraints::default(),
                place: place.clone(),
                uses_default_host: false,
                is_configured: true,
            });
            if combined.alternatives.len() * alternatives.len() > MAX_ALTERNATIVES {
                let (place, address) = (place.clone(), address.clone());
                return Err(Usage::TooManyConstraints { place, address, limit: MAX_ALTERNATIVES }.into());
            }
            combined.alternatives =
                combined.alternatives.iter().flat_map(|old| alternatives.iter().map(|new| old.and(new))).collect();
            combined.all = alternatives.iter().fold(combined.all.clone(), |all, next| all.and(next));
            combined.uses_default_host |= !explicit_host;
        }
        for (address, place) in &self.state.providers {
            let Some(installed) = self.installed_for_state(address, &providers) else { continue };
            let uses_default_host = installed != *address;
            providers.entry(installed).or_insert_with(|| Combined {
                alternatives: [Constraints::default()].into(),
                all: Constraints::default(),
                place: place.clone(),
                uses_default_host,
                is_configured: false,
            });
        }
        Ok(providers)
    }

    /// tofu reads `registry.terraform.io` in a state as its own registry, unless the configuration names that host.
    fn installed_for_state(
        &self,
        address: &ProviderAddress,
        required: &BTreeMap<ProviderAddress, Combined>,
    ) -> Option<ProviderAddress> {
        let (ours, theirs) = (self.program.registry(), self.program.other().registry());
        if *address.hostname() != theirs || required.contains_key(address) {
            return Some(address.clone());
        }
        // A lock file that has both hosts shows that a module which was not read names this one.
        let is_named = self.is_incomplete()
            && self.lock.as_ref().is_some_and(|LockFile { providers }| {
                providers.contains_key(address) && providers.keys().any(|other| *other.hostname() == ours)
            });
        (self.program == Program::Tofu && !is_named).then(|| address.with_hostname(ours))
    }

    /// One root that needs all that both do, under the name of this one.
    pub(crate) fn merged(mut self, other: Self) -> Self {
        self.requirements.extend(other.requirements);
        self.calls.extend(other.calls);
        self.modules.extend(other.modules);
        self.skipped_calls.extend(other.skipped_calls);
        self.state.extend(other.state);
        Self { has_configuration: self.has_configuration && other.has_configuration, ..self }
    }

    /// The lock file's entries, by the address that this root's program would install.
    pub(super) fn locked_versions(
        &self,
        required: &BTreeMap<ProviderAddress, Combined>,
    ) -> BTreeMap<ProviderAddress, LockedVersion> {
        let Some(LockFile { providers: entries }) = &self.lock else { return BTreeMap::new() };
        let (ours, theirs) = (self.program.registry(), self.program.other().registry());
        let is_other_programs_lock = entries.keys().all(|address| *address.hostname() != ours);
        // A lock file that is passed as an argument is taken literally. One that is alone in a folder belongs to a root module.
        let is_root = self.has_configuration || self.path.is_dir();
        let mut locked = BTreeMap::new();
        for (address, entry) in entries {
            let migrated = address.with_hostname(ours.clone());
            // An entry that nothing here requires comes from a module that was not read, most likely without a hostname.
            let has_no_hostname = required
                .get(&migrated)
                .map_or(is_other_programs_lock && !required.contains_key(address), |it| it.uses_default_host);
            let needs_migration =
                is_root && *address.hostname() == theirs && has_no_hostname && !entries.contains_key(&migrated);
            if needs_migration {
                let entry = LockEntry { hashes: BTreeSet::new(), ..entry.clone() };
                locked.insert(migrated, LockedVersion { entry, needs_migration });
            }
            if !needs_migration || required.contains_key(address) {
                locked.insert(address.clone(), LockedVersion { entry: entry.clone(), needs_migration: false });
            }
        }
        locked
    }
}

impl Call {
    /// What messages call it.
    pub(super) fn subject(&self) -> String {
        if self.depth == 0 { self.call.name.clone() } else { format!("the module `{}`", self.call.name) }
    }
}
