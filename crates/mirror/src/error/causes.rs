//! Gives each error of the other crates its place among ours, which decides the exit code.

use super::{Conflict, Error, Integrity, Missing, Unusable, Usage};

impl From<package::Error> for Error {
    fn from(error: package::Error) -> Self {
        match error {
            package::Error::Integrity(error) => Integrity::Package(*error).into(),
            package::Error::Unusable(error) => Unusable::Package(error).into(),
            package::Error::OtherThanLocked { lock } => Conflict::Lock { lock }.into(),
            package::Error::NoDigest(platform) => Missing::InSourceStore(vec![(platform, None)]).into(),
            package::Error::Io(error) => Self::Store(oci::Error::Io(error)),
        }
    }
}

impl From<git::Error> for Error {
    fn from(error: git::Error) -> Self {
        match error {
            git::Error::Package(error) => error.into(),
            git::Error::Network(error) => error.into(),
            git::Error::Io(error) => Self::Store(oci::Error::Io(error)),
            git::Error::NoProgram(_) | git::Error::NoSuchRef { .. } => Missing::Git(error).into(),
            git::Error::Store(error) => error.into(),
            git::Error::DamagedObject { .. } | git::Error::DamagedZip { .. } => Integrity::Git(error).into(),
            _ => Unusable::Git(error).into(),
        }
    }
}

impl From<estate::Error> for Error {
    fn from(error: estate::Error) -> Self {
        match error {
            estate::Error::Invalid(error) => Self::Input(error),
            estate::Error::NoFolderInPackage { .. } => Missing::ModuleFolder(error).into(),
            estate::Error::Package(ref cause) if let Some(own) = cause.downcast_ref::<Self>() => own.clone(),
            estate::Error::Package(_) | estate::Error::FolderTooLarge => Unusable::unreadable_module(error).into(),
            _ => Usage::Estate(error).into(),
        }
    }
}

impl From<logins::Error> for Error {
    fn from(error: logins::Error) -> Self {
        match error {
            logins::Error::File(error) => error.into(),
            logins::Error::IncompleteLogin { .. } => Usage::Login(error).into(),
            logins::Error::Helper { .. } => Unusable::Login(error).into(),
        }
    }
}

impl From<net::Error> for Error {
    fn from(error: net::Error) -> Self {
        Self::Store(error.into())
    }
}

impl From<std::io::Error> for Error {
    fn from(error: std::io::Error) -> Self {
        Self::Store(error.into())
    }
}
