//! Why a command, or one item of it, failed. The variant decides the exit code and the item's status, and
//! `cli` has a hint for it.

mod causes;
mod conflict;
mod gap;
mod integrity;
mod missing;
mod refused;
mod unusable;
mod usage;

use std::collections::BTreeSet;

use model::Platform;

pub use self::conflict::{Conflict, LockConflict};
pub use self::gap::Gap;
pub use self::integrity::Integrity;
pub use self::missing::{Missing, Remedy, SkippedVersions};
pub use self::refused::{Objection, Refused};
pub use self::unusable::Unusable;
pub use self::usage::{ReleaseFault, Usage};

#[derive(Clone, Debug, thiserror::Error)]
pub enum Error {
    /// A wrong command line or unusable input, found before anything was changed.
    #[error(transparent)]
    Usage(Box<Usage>),
    /// A configuration, lock or settings file that cannot be parsed.
    #[error(transparent)]
    Input(#[from] model::InputError),
    /// A failure of a registry, the network or the disk.
    #[error(transparent)]
    Store(#[from] oci::Error),
    /// Something that is needed does not exist or is incomplete.
    #[error(transparent)]
    Missing(Box<Missing>),
    /// Something that the settings keep out of the mirror.
    #[error(transparent)]
    Refused(Box<Refused>),
    /// A part of a root module that the mirror cannot cover.
    #[error(transparent)]
    Gap(Box<Gap>),
    /// A server or a package violates its protocol or exceeds a limit.
    #[error(transparent)]
    Unusable(Box<Unusable>),
    /// A wrong checksum or signature, or a signer that is not allowed.
    #[error(transparent)]
    Integrity(Box<Integrity>),
    /// Content that differs from what is already published or locked.
    #[error(transparent)]
    Conflict(Box<Conflict>),
    /// An error about one provider or module, where there is no item to name that.
    #[error("{subject}: {cause}")]
    At { subject: String, cause: Box<Self> },
}

impl Error {
    pub fn is_usage(&self) -> bool {
        matches!(self, Self::Usage(_) | Self::Input(_))
    }

    pub fn is_integrity(&self) -> bool {
        match self {
            Self::Integrity(_) | Self::Conflict(_) => true,
            Self::Store(error) => error.is_integrity(),
            Self::At { cause, .. } => cause.is_integrity(),
            _ => false,
        }
    }

    /// Whether it has other contents or another signer than `tofumirror.lock` says.
    pub fn is_lock_conflict(&self) -> bool {
        matches!(self, Self::Conflict(conflict) if matches!(**conflict, Conflict::ProjectLock { .. }))
    }

    pub fn is_not_locked(&self) -> bool {
        matches!(self, Self::Missing(missing) if matches!(missing.cause(), Missing::NotLocked(_)))
    }

    /// Whether an incremental bundle leaves it out, and the destination does not have it.
    pub fn is_in_earlier_bundle(&self) -> bool {
        matches!(self, Self::Missing(missing) if matches!(missing.cause(), Missing::InDelta(_)))
    }

    /// Whether it is about a module that waits for something which has failed.
    pub fn is_held_back(&self) -> bool {
        matches!(self, Self::Unusable(unusable) if matches!(**unusable, Unusable::FailedDependency(_)))
    }

    /// For a version that the mirror has: the platforms that lack a package or a hash, if only some do.
    pub fn lacking_platforms(&self) -> Option<&BTreeSet<Platform>> {
        let Self::Missing(missing) = self else { return None };
        match missing.cause() {
            Missing::Hashes { platforms, .. }
            | Missing::Packages { platforms, .. }
            | Missing::PlatformsInMirror { wanted: platforms, .. }
            | Missing::PlatformsInSet(platforms) => Some(platforms),
            _ => None,
        }
    }

    /// Whether what is missing is a hash in a lock file, rather than anything in the mirror.
    pub fn is_missing_hash(&self) -> bool {
        let Self::Missing(missing) = self else { return false };
        matches!(missing.cause(), Missing::Hashes { .. } | Missing::AnyZhHash { .. } | Missing::AnyH1Hash { .. })
    }

    /// A text that is the same for errors which have one cause, whichever provider or module they are about.
    pub fn shared_cause(&self) -> Option<String> {
        let is_shared = match self {
            Self::Gap(gap) => return Some(gap.cause()),
            Self::Missing(missing) => {
                matches!(
                    **missing,
                    Missing::OutdatedLock | Missing::UnusedBlock | Missing::UnwrittenLock | Missing::UnmovedModule(_)
                )
            }
            Self::Unusable(unusable) => {
                matches!(**unusable, Unusable::OtherProgramsLock(_) | Unusable::Git(git::Error::Failed { .. }))
            }
            _ => false,
        };
        is_shared.then(|| self.to_string())
    }

    /// Says that a damaged blob is in a store, where downloading it again will not help.
    pub(crate) fn in_store(self) -> Self {
        match self {
            Self::Store(damage @ oci::Error::Damaged { .. }) => Integrity::DamagedStore(damage).into(),
            other => other,
        }
    }

    /// Says how to get something that is missing, which only the command knows. Other errors stay as they are.
    pub(crate) fn with_remedy(self, remedy: Remedy) -> Self {
        match self {
            Self::Missing(cause) => Missing::WithRemedy { cause, remedy }.into(),
            other => other,
        }
    }

    pub(crate) fn without_remedy(self) -> Self {
        match &self {
            Self::Missing(missing) => missing.cause().clone().into(),
            _ => self,
        }
    }
}

macro_rules! from_boxed {
    ($($name:ident),*) => {$(
        impl From<$name> for Error {
            fn from(error: $name) -> Self {
                Self::$name(Box::new(error))
            }
        }
    )*};
}

from_boxed!(Usage, Missing, Refused, Gap, Unusable, Integrity, Conflict);

impl From<Objection> for Error {
    fn from(objection: Objection) -> Self {
        Refused::This(objection).into()
    }
}

impl From<model::Forbidden> for Error {
    fn from(rule: model::Forbidden) -> Self {
        Objection::Forbidden(rule).into()
    }
}
