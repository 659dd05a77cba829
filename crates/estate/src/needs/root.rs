//! One root module: what it and the modules that have been read require, and the calls that remain.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use model::{Constraints, DirectPrefix, GitSource, Hostname, LockFile, Place, Program, ProviderAddress};

use super::call::{Call, CallPath, Unfollowed};
use super::generic_host::GenericHost;
use super::state::State;
use super::visits::Visits;
use crate::error::Error;
use crate::folders::folder::{Folder, FolderKey};
use crate::folders::mounts::Mounts;
use crate::folders::stack_scope::StackScope;
use crate::guess::Guess;
use crate::init::working_folder::WorkingFolder;
use crate::module::{ModuleSource, Requirement};
use crate::terragrunt::{Doubt, Member, NamedProgram, Unit};

#[expect(clippy::struct_excessive_bools, reason = "they are independent facts")]
pub struct Root {
    /// The folder, or the file if it was read alone. The folder of a stack's unit need not exist.
    pub path: PathBuf,
    pub program: Program,
    /// The program that Terragrunt is told to run for it.
    pub(crate) named_program: NamedProgram,
    /// Whether its own program is the other one. What it needs is then mirrored only if that exists.
    pub is_counterpart: bool,
    /// Why it cannot be read. The other fields are then incomplete.
    pub error: Option<Error>,
    /// The `exclude` patterns that would skip it. Only a stack's member and an unreadable root have them.
    pub patterns: Vec<String>,
    /// Each with the calls that lead to its module.
    pub(crate) requirements: Vec<(Requirement, CallPath)>,
    /// The calls that have not been followed.
    pub calls: Vec<Call>,
    pub lock: Option<LockFile>,
    /// Whether `lock` is the file of Terraform's that a migration has kept.
    pub has_kept_lock: bool,
    /// The folder that `lock` was read from.
    pub(crate) lock_source: Option<FolderKey>,
    /// Where its lock file belongs. That differs from `path` if a stack copies the file there.
    pub lock_folder: PathBuf,
    /// `false` for a lock file without a configuration.
    pub has_configuration: bool,
    /// Whether a remote module could not be fetched or read.
    pub has_failed_call: bool,
    pub skipped_calls: Vec<(Call, Unfollowed)>,
    pub guesses: Vec<Guess>,
    /// Whether Terragrunt generates values from the environment that any computed source may use.
    pub(crate) defines_from_environment: bool,
    /// The absolute paths of the units that Terragrunt may initialise to read their outputs.
    pub dependencies: Vec<PathBuf>,
    /// The `download_dir` of a Terragrunt unit.
    pub download_dir: Option<PathBuf>,
    /// Whether it is a root module although others call it or use it as their source.
    pub is_also_module: bool,
    pub generic_host: Option<GenericHost>,
    pub state: State,
    /// What a Terragrunt unit's needs depend on, and cannot be computed.
    pub doubts: Vec<Doubt>,
    /// The place and the host of a `tfr://HOST/…` source.
    pub fixed_host: Option<(Place, Hostname)>,
    /// Why its lock file must not be written. It completes a sentence about that file.
    pub unlockable: Option<String>,
    /// What remains to be done once its Terragrunt source has been downloaded.
    pub(crate) unread_source: Option<UnreadSource>,
    /// The modules that have been read for it.
    pub(crate) folders: HashSet<FolderKey>,
    pub(crate) visits: Visits,
    /// `None` until its own module has been read.
    pub(crate) working_folder: Option<Arc<WorkingFolder>>,
}

pub(crate) enum UnreadSource {
    Unit { own: Folder, unit: Box<Unit>, mounts: Mounts },
    Member { member: Box<Member>, stack: StackScope },
}

impl Root {
    /// Whether Terragrunt is told to run Terraform for it.
    pub fn names_terraform(&self) -> bool {
        self.named_program == NamedProgram::Is(Program::Terraform)
    }

    pub(crate) fn new(path: &Path, program: Program) -> Self {
        Self {
            path: path.to_owned(),
            program,
            named_program: NamedProgram::None,
            is_counterpart: false,
            has_kept_lock: false,
            error: None,
            requirements: Vec::new(),
            calls: Vec::new(),
            lock: None,
            lock_folder: path.to_owned(),
            patterns: Vec::new(),
            has_configuration: false,
            has_failed_call: false,
            skipped_calls: Vec::new(),
            guesses: Vec::new(),
            defines_from_environment: false,
            dependencies: Vec::new(),
            download_dir: None,
            is_also_module: false,
            generic_host: None,
            lock_source: None,
            visits: Visits::default(),
            working_folder: None,
            state: State::default(),
            doubts: Vec::new(),
            fixed_host: None,
            unlockable: None,
            unread_source: None,
            folders: HashSet::new(),
        }
    }

    pub fn name(&self) -> String {
        self.path.display().to_string()
    }

    pub(crate) fn fail(&mut self, error: impl Into<Error>) {
        self.error.get_or_insert_with(|| error.into());
    }

    /// From here on, `localterraform.com` stands for `real`.
    pub(crate) fn set_generic_host(&mut self, real: Hostname) {
        let host = self.generic_host.insert(GenericHost::new(real));
        self.lock.iter_mut().for_each(|lock| host.keys(&mut lock.providers));
        host.keys(&mut self.state.providers);
    }

    pub(crate) fn require(&mut self, requirement: &Requirement, path: &CallPath) {
        let address = self.generic_host.as_mut().map(|host| host.provider(&requirement.address));
        let address = address.unwrap_or_else(|| requirement.address.clone());
        self.requirements.push((Requirement { address, ..requirement.clone() }, path.clone()));
    }

    /// What each of its modules requires of a provider, with the calls that lead to that module.
    pub fn requirements_of<'a>(
        &'a self,
        address: &'a ProviderAddress,
    ) -> impl Iterator<Item = (Constraints, &'a Place, &'a CallPath)> {
        let own = self.requirements.iter().filter(move |(requirement, _)| requirement.address == *address);
        own.map(|(Requirement { alternatives, place, .. }, path)| {
            (alternatives.iter().fold(Constraints::default(), |all, next| all.and(next)), place, path)
        })
    }

    /// Whether a module that was not read may require more providers.
    pub fn is_incomplete(&self) -> bool {
        !self.has_configuration
            || !self.calls.is_empty()
            || !self.skipped_calls.is_empty()
            || !self.doubts.is_empty()
            || self.has_failed_call
    }

    pub fn has_direct_call(&self) -> bool {
        self.skipped_calls.iter().any(|(_, reason)| *reason == Unfollowed::Direct)
    }

    /// The git sources that consumers fetch themselves.
    pub fn direct_git_calls(&self) -> impl Iterator<Item = &GitSource> {
        self.skipped_calls.iter().filter_map(|(call, reason)| match &call.source {
            ModuleSource::Git(source) if *reason == Unfollowed::Direct => Some(&**source),
            _ => None,
        })
    }

    /// Whether it is a Terragrunt unit with a `tfr://` source that has not been followed.
    pub fn has_registry_source(&self) -> bool {
        self.calls.iter().any(|call| call.is_root_source() && matches!(call.source, ModuleSource::Registry { .. }))
    }

    /// The first call that has not been followed and is not to a local path.
    pub fn first_remote_call(&self) -> Option<&Call> {
        self.calls.iter().find(|it| !matches!(it.source, ModuleSource::Local(_)))
    }

    /// The origin registries that it names itself, until its calls are followed.
    pub fn hosts(&self) -> impl Iterator<Item = &Hostname> {
        let locked = self.lock.iter().flat_map(|lock| lock.providers.keys());
        let providers =
            self.requirements.iter().map(|(it, _)| &it.address).chain(locked).chain(self.state.providers.keys());
        let modules = self.calls.iter().filter_map(|call| match &call.source {
            ModuleSource::Registry { address, .. } => Some(address.hostname()),
            _ => None,
        });
        providers.map(ProviderAddress::hostname).chain(modules)
    }

    /// Gives up on the calls that consumers follow themselves.
    pub(crate) fn skip_direct_calls(&mut self, direct: &[DirectPrefix]) {
        let is_direct = |location: &String| direct.iter().any(|prefix| prefix.covers(location));
        self.skip_calls(|source| source.location().filter(is_direct).map(|_| Unfollowed::Direct));
    }

    /// Gives up on the calls whose source alone shows that they cannot be followed.
    pub fn skip_unfollowable_calls(&mut self, direct: &[DirectPrefix]) {
        self.skip_direct_calls(direct);
        self.skip_calls(|source| match source {
            ModuleSource::Unsupported { reason, location: Some(_) } => Some(Unfollowed::Remote(reason)),
            ModuleSource::Unsupported { reason, .. } => Some(Unfollowed::Other(reason)),
            ModuleSource::Symbols => Some(Unfollowed::Symbols),
            ModuleSource::Computed { .. } => Some(Unfollowed::Computed),
            ModuleSource::Local(_) => {
                Some(Unfollowed::Other("the set is a single file, so its local modules are not read"))
            }
            ModuleSource::Registry { .. } | ModuleSource::Oci(_) | ModuleSource::Git(_) => None,
        });
    }

    fn skip_calls(&mut self, reason_for: impl Fn(&ModuleSource) -> Option<Unfollowed>) {
        for call in std::mem::take(&mut self.calls) {
            match reason_for(&call.source) {
                Some(reason) => self.skipped_calls.push((call, reason)),
                None => self.calls.push(call),
            }
        }
    }

    /// One root that needs all that both do, under the name of this one.
    pub fn merged(mut self, other: Self) -> Self {
        self.requirements.extend(other.requirements);
        self.calls.extend(other.calls);
        self.has_failed_call |= other.has_failed_call;
        self.skipped_calls.extend(other.skipped_calls);
        self.guesses.extend(other.guesses);
        self.state.extend(other.state);
        Self { has_configuration: self.has_configuration && other.has_configuration, ..self }
    }
}
