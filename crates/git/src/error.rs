//! Why a commit cannot be fetched or read. No message has a URL's credentials.

use std::io;
use std::sync::Arc;

#[derive(Clone, Debug, thiserror::Error)]
pub enum Error {
    #[error("the module is in a git repository, but `git` cannot be started: {0}")]
    NoProgram(String),
    #[error("{url} has no commit, tag or branch `{reference}`")]
    NoSuchRef { url: String, reference: String },
    #[error(
        "the `ref` {id} is the ID of an annotated tag, not of a commit; use the tag's name, or the commit {commit}"
    )]
    TagObject { id: String, commit: String },
    /// git itself has failed, rather than the network or a limit, so another request may succeed.
    #[error("`git {command}` failed for {url}: {output}")]
    Failed { command: String, url: String, code: Option<i32>, output: String },
    #[error("git's download from {url} is over the limit of 4 GiB")]
    DownloadTooLarge { url: String },
    #[error("git's list of refs or files is over the limit of 128 MiB")]
    OutputTooLarge,
    #[error("the submodule {path:?} is not allowed: {reason}")]
    Submodule { path: String, reason: &'static str },
    #[error("the submodule {0:?} has no URL in `.gitmodules`, so git cannot check it out")]
    UndeclaredSubmodule(String),
    #[error("the module is over the limit of {0} git submodules")]
    TooManySubmodules(usize),
    #[error("the package of the commit {commit} does not have the {kind} `{id}`, or has other content under that ID")]
    DamagedObject { commit: String, kind: String, id: String },
    #[error("the package of the commit {commit} is not a zip of exactly that commit's objects")]
    DamagedZip { commit: String },
    #[error(transparent)]
    Store(#[from] oci::Error),
    #[error(transparent)]
    Package(#[from] package::Error),
    #[error(transparent)]
    Network(#[from] net::Error),
    #[error(transparent)]
    Io(Arc<io::Error>),
}

impl From<io::Error> for Error {
    fn from(error: io::Error) -> Self {
        Self::Io(Arc::new(error))
    }
}

impl From<package::Unusable> for Error {
    fn from(error: package::Unusable) -> Self {
        Self::Package(error.into())
    }
}
