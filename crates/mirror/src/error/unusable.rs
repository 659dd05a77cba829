//! A server or a package violates its protocol or exceeds a limit.

use std::path::PathBuf;

use model::{Address, Constraints, Hostname, Place, Platform, Program, Version};
use net::StatusCode;

#[derive(Clone, Debug, thiserror::Error)]
pub enum Unusable {
    #[error(transparent)]
    Package(package::Unusable),
    #[error(transparent)]
    Git(git::Error),
    #[error("`{host}` does not offer the `{service}` service")]
    NoService { host: Hostname, service: &'static str, configured: bool },
    #[error("the `{service}` URL of `{host}` contains a user name, which tofu does not accept")]
    UserInServiceUrl { host: Hostname, service: &'static str },
    #[error("`{host}` {} ({status})", if *.had_token { "rejected the token" } else { "requires a token" })]
    Unauthorized { host: Hostname, status: StatusCode, had_token: bool },
    #[error("`{host}` refused the request ({status}), although the public registry needs no login")]
    Blocked { host: Hostname, status: StatusCode, is_replaced: bool },
    #[error(transparent)]
    Login(logins::Error),
    #[error("the reply from {url} links to something that is not an HTTP URL")]
    NotAnHttpUrl { url: String },
    #[error("the reply from {url} is not the JSON that the protocol requires: {reason}")]
    InvalidReply { url: String, reason: String },
    #[error("`{file}` is not a valid list of a mirror's archives: {reason}")]
    InvalidArchiveList { file: PathBuf, reason: String },
    #[error("the registry does not list the platforms of this version")]
    NoPlatformList,
    #[error("cannot unpack `{name}` from the release's tarball: {reason}")]
    TofuTarball { name: String, reason: String },
    #[error("the registry lists a package for {0}, but has no download for it")]
    NoDownload(Platform),
    #[error("`{0}` is over the limit of 4 GiB")]
    ZipTooLarge(String),
    #[error("cannot read the program in {name}: {reason}")]
    UnreadableProgram { name: String, reason: String },

    #[error("it is held back, because it needs {0}, which failed")]
    FailedDependency(Address),
    #[error("it is held back, because it needs the module at {0}, which cannot be mirrored")]
    UnmirroredDependency(Place),
    #[error("the registry gave no download location for the module")]
    NoModuleLocation,
    #[error("the module's download location is not allowed: {0}")]
    ModuleLocation(&'static str),
    #[error("the module's download location points to another more than {0} times")]
    TooManyLocations(usize),
    #[error("{url} has no checksum for the module's archive")]
    NoArchiveChecksum { url: String },
    #[error("{place}: with `depth`, git clones only a branch or a tag, so `init` fails for this `ref`")]
    DepthWithoutName { place: Place },
    #[error("{place}: the `ref` is a tag and also a branch at another commit, which `depth` makes git prefer")]
    DepthWithTwoRefs { place: Place },
    #[error(
        "{place}: the `ref` is the default branch and also a tag at another commit, and versions of tofu and Terraform differ in which they take"
    )]
    TagNamedAsDefaultBranch { place: Place },
    #[error("cannot read the module's package: {0}")]
    UnreadableModule(String),

    #[error("`{host}` does not list its repositories{}: {}", for_login(.refusal), .refusal.reply())]
    NoCatalog { host: String, refusal: Box<oci::Refusal> },
    #[error("it is denied, but is still in the store")]
    DeniedVersionRemains,
    #[error("other processes keep changing the tag `{reference}`")]
    ContendedTag { reference: String },
    #[error(
        "Terragrunt's copy of a source is not what `tofumirror.lock` has, but cannot be replaced without losing `{state}`"
    )]
    StateInOutdatedCopy { copy: PathBuf, state: PathBuf },
    #[error("`{file}` has changed for {address} since the module `{key}` was installed")]
    MovedModule { key: String, address: String, file: PathBuf },
    #[error("it is locked at {locked}, which does not match `{constraints}` ({place})")]
    LockedOutsideConstraints { locked: Version, constraints: Constraints, place: Place },
    #[error("the lock file was written by {0}")]
    OtherProgramsLock(Program),
    #[error("`{reference}` does not record `h1:` hashes, as is usual for a mirror made with oras")]
    NoRecordedHashes { reference: String },
}

impl Unusable {
    pub(crate) fn unreadable_module(error: impl std::fmt::Display) -> Self {
        Self::UnreadableModule(error.to_string())
    }
}

fn for_login(refusal: &oci::Refusal) -> String {
    match &refusal.login {
        _ if !refusal.is_denial() => String::new(),
        Some(login) => format!(" for the credential from {login}"),
        None => " without a login".to_owned(),
    }
}
