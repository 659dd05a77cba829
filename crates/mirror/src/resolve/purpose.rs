//! What root modules are resolved for. That decides how they are found and read, and which calls are followed.

use estate::Scope;
use model::Modules;

use crate::config::Config;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Purpose {
    /// To know what a mirror should have.
    Mirror,
    /// The same, to find the users of denied versions.
    FindBans,
    /// To know what `init` installs.
    Check,
    /// The same, to write lock files. With `upgrade`, their versions do not count.
    Lock { upgrade: bool },
    /// The same, for the command of an `exec`.
    Run(Scope),
}

impl Purpose {
    pub(super) fn scope(self) -> Scope {
        match self {
            Self::Mirror | Self::FindBans | Self::Check => Scope::Tree,
            Self::Lock { .. } => Scope::Lockable,
            Self::Run(scope) => scope,
        }
    }

    /// In a set, several entries for one provider are alternatives, and every entry of a lock file counts.
    pub(super) fn reads_as_set(self) -> bool {
        matches!(self, Self::Mirror | Self::FindBans)
    }

    /// The kinds of module whose calls are followed.
    pub(super) fn modules(self, config: &Config) -> Modules {
        let bans_modules = || config.settings.admission.banned_addresses().any(|(address, _)| address.is_module());
        match self {
            Self::Mirror | Self::Check => config.settings.modules,
            Self::FindBans if config.settings.modules == Modules::None && !bans_modules() => Modules::None,
            Self::FindBans => Modules::All,
            Self::Lock { .. } | Self::Run(_) => config.modules_to_read,
        }
    }
}
