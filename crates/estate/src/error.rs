//! Why a root module, or the input as a whole, cannot be read.

use std::io;
use std::path::PathBuf;
use std::sync::Arc;

use model::{InputError, Place, ProviderAddress};

/// Why a file of a downloaded package cannot be read. Whoever supplied the package knows its type.
pub type PackageError = Arc<dyn std::error::Error + Send + Sync>;

#[derive(Clone, Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Invalid(#[from] InputError),
    /// `fs_err` has put the path in the message.
    #[error(transparent)]
    Unreadable(Arc<io::Error>),
    #[error("cannot read `{path}`: {cause}")]
    UnreadablePath { path: PathBuf, cause: Arc<io::Error> },
    #[error("`{0}` is a settings file, not a set")]
    SettingsAsSet(PathBuf),
    #[error("{place}: the source `{path}` is not a folder")]
    NoSourceFolder { place: Place, path: String },
    #[error("{place}: the source has no `{file}`")]
    NotInSource { place: Place, file: &'static str },
    #[error("{place}: the stack is over the limit of 10,000 units and stacks, nested 10 deep")]
    StackTooLarge { place: Place },
    #[error("{place}: module calls are nested over {limit} deep")]
    CallsTooDeep { place: Place, limit: usize },
    #[error("{place}: modules with computed sources are called over {limit} times")]
    TooManyCalls { place: Place, limit: usize },
    #[error("{place}: {subject} has the source `{path}`, but there is no such folder")]
    NoModuleFolder { place: Place, subject: String, path: String },
    #[error("{place}: {subject} has the source `{path}`, but Terragrunt does not copy that folder")]
    NotCopied { place: Place, subject: String, path: String },
    #[error("{place}: the entries for `{address}` make over {limit} combinations of version constraints")]
    TooManyConstraints { place: Place, address: Box<ProviderAddress>, limit: usize },
    #[error("the package has no folder `{folder}`, which {place} calls")]
    NoFolderInPackage { folder: String, place: Place },
    #[error("its configuration files are over the limit of 64 MiB")]
    FolderTooLarge,
    #[error(transparent)]
    Package(PackageError),
}

impl From<io::Error> for Error {
    fn from(error: io::Error) -> Self {
        Self::Unreadable(Arc::new(error))
    }
}
