//! What root modules are resolved for. That decides how they are found and read, and which calls are followed.

use estate::{Programs, Scope};
use model::{Modules, Program};

use crate::config::Config;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Purpose {
    /// To know what a mirror should have.
    Mirror,
    /// The same, to delete the rest. The root modules may be in several projects.
    Prune,
    /// The same, for the whole project of a run that is about a part of it.
    Project,
    /// The same, for the folders of a project that a search leaves out.
    Unsearched,
    /// The same, to find the users of denied versions.
    FindBans,
    /// To know what `init` installs.
    Check,
    /// The same, to write lock files.
    Lock { migrate: bool },
    /// The same, for the command of an `exec`.
    Run(Scope),
    /// The same, for one `init` that is about to start.
    Init { program: Program, upgrade: bool },
}

impl Purpose {
    pub(super) fn scope(self) -> Scope {
        match self {
            Self::Mirror | Self::Prune | Self::Project | Self::Unsearched | Self::FindBans | Self::Check => Scope::Tree,
            Self::Lock { .. } => Scope::Lockable,
            Self::Run(scope) => scope,
            Self::Init { .. } => Scope::Module,
        }
    }

    /// In a set, several entries for one provider are alternatives, and every entry of a lock file counts.
    pub(super) fn reads_as_set(self) -> bool {
        matches!(self, Self::Mirror | Self::Prune | Self::Project | Self::Unsearched | Self::FindBans)
    }

    pub(super) fn upgrades(self) -> bool {
        matches!(self, Self::Init { upgrade: true, .. })
    }

    pub(super) fn programs(self, config: &Config) -> Programs {
        match (&config.programs, self) {
            (_, Self::Init { program, .. }) => Programs::Each(vec![program]),
            // A lock file is for one program.
            (Some(programs), _) if programs.len() == 1 || !matches!(self, Self::Lock { .. }) => {
                Programs::Each(programs.clone())
            }
            (_, Self::Lock { migrate: true }) => Programs::Each(vec![Program::Tofu]),
            (_, Self::Mirror | Self::Prune | Self::Project) => Programs::OwnWithCounterparts,
            _ => Programs::Own,
        }
    }

    /// Whether module calls are followed.
    pub(super) fn modules(self, config: &Config) -> Modules {
        let bans_modules = || config.settings.admission.banned_addresses().any(|(address, _)| address.is_module());
        match self {
            Self::Mirror | Self::Prune | Self::Project | Self::Check => config.settings.modules,
            Self::FindBans if config.settings.modules == Modules::None && !bans_modules() => Modules::None,
            // A mirror may have modules that the settings do not ask for, and their constraints count.
            Self::Unsearched | Self::FindBans | Self::Lock { .. } | Self::Run(_) | Self::Init { .. } => Modules::All,
        }
    }
}
