//! A server or a package violates its protocol or exceeds a limit.

use std::path::PathBuf;

use model::{Constraints, Hostname, Place, Platform, Program, Version};
use net::StatusCode;

#[derive(Clone, Debug, thiserror::Error)]
pub enum Unusable {
    #[error("`{host}` does not offer the `{service}` service")]
    NoService { host: Hostname, service: &'static str, configured: bool },
    #[error("the `{service}` URL of `{host}` contains a user name, which tofu does not accept")]
    UserInServiceUrl { host: Hostname, service: &'static str },
    #[error("`{host}` {} ({status})", if *.had_token { "rejected the token" } else { "requires a token" })]
    Unauthorized { host: Hostname, status: StatusCode, had_token: bool },
    #[error("`{host}` refused the request ({status}), although the public registry needs no login")]
    Blocked { host: Hostname, status: StatusCode, is_replaced: bool },
    #[error("the credentials helper `{program}` {reason}")]
    CredentialsHelper { program: PathBuf, reason: String },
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
    #[error("{name} is not a usable zip: {reason}")]
    InvalidZip { name: String, reason: String },
    #[error("cannot read the program in {name}: {reason}")]
    UnreadableProgram { name: String, reason: String },
    #[error("`{folder}` is not a usable provider: {reason}")]
    UnpackedProvider { folder: PathBuf, reason: String },

    #[error("the registry gave no download location for the module")]
    NoModuleLocation,
    #[error("the module's download location is not allowed: {0}")]
    ModuleLocation(&'static str),
    #[error("the module's download location points to another more than {0} times")]
    TooManyLocations(usize),
    #[error("{url} has no checksum for the module's archive")]
    NoArchiveChecksum { url: String },
    #[error("the submodule {path:?} is not allowed: {reason}")]
    Submodule { path: String, reason: &'static str },
    #[error("the module is over the limit of {0} git submodules")]
    TooManySubmodules(usize),
    #[error(
        "the `ref` {id} is the ID of an annotated tag, not of a commit; use the tag's name, or the commit {commit}"
    )]
    TagObject { id: String, commit: String },
    #[error("`git {command}` failed for {url}: {output}")]
    Git { command: String, url: String, code: Option<i32>, output: String },
    #[error("git's download from {url} is over the limit of 4 GiB")]
    GitDownloadTooLarge { url: String },
    #[error("git's list of refs or files is over the limit of 128 MiB")]
    GitOutputTooLarge,
    #[error("the module's archive is not a readable zip or tar: {0}")]
    InvalidArchive(String),
    #[error("cannot read the module's package: {0}")]
    UnreadableModule(String),
    #[error("the module is over the limit of 4 GiB and 100,000 entries")]
    ModuleTooLarge,
    #[error("the module has no files")]
    EmptyModule,
    #[error("{name:?} in the module {fault}")]
    ModuleFile { name: String, fault: FileFault },

    #[error("`{host}` does not list its repositories{}: {}", for_login(.refusal), .refusal.reply())]
    NoCatalog { host: String, refusal: Box<oci::Refusal> },
    #[error("it is denied, but is still in the store")]
    DeniedVersionRemains,
    #[error("other processes keep changing the tag `{reference}`")]
    ContendedTag { reference: String },
    #[error("it is locked at {locked}, which does not match `{constraints}` ({place})")]
    LockedOutsideConstraints { locked: Version, constraints: Constraints, place: Place },
    #[error("the lock file was written by {0}")]
    OtherProgramsLock(Program),
    #[error("`{reference}` does not record `h1:` hashes, as is usual for a mirror made with oras")]
    NoRecordedHashes { reference: String },
}

/// Why a file cannot go into a module's package.
#[derive(Clone, Copy, Debug, thiserror::Error)]
pub enum FileFault {
    #[error("has a name that is not UTF-8")]
    NotUtf8,
    #[error("is not a valid file name")]
    NoName,
    #[error("is over the limit of 1,024 bytes for a path")]
    LongPath,
    #[error("has a path that leaves the package")]
    OutsidePath,
    #[error("is a link that leaves the package")]
    OutsideLink,
    #[error("is reached through too many links to folders")]
    TooManyLinks,
    #[error("is both a folder and a file or link")]
    FolderAndFile,
    #[error("is not a folder, although the registry names it as the module's folder")]
    NotAFolder,
    #[error("matches more than one file or folder, although the registry names it as the module's folder")]
    Ambiguous,
    #[error("is not a file, folder or link")]
    SpecialFile,
}

impl Unusable {
    pub(crate) fn unreadable_module(error: impl std::fmt::Display) -> Self {
        Self::UnreadableModule(error.to_string())
    }

    pub(super) fn hint(&self, lock: &str) -> Option<String> {
        let hint = match self {
            Self::NoService { configured: true, .. } => "add the service to the `host` block in the CLI configuration",
            Self::NoService { .. } => "check the hostname in the `source` argument",
            Self::Unauthorized { host, had_token, .. } => return Some(token_hint(host, *had_token)),
            Self::Blocked { is_replaced: true, .. } => {
                "the server that its `host` block names is blocking this machine, has an outage, or is private and needs \
                 a login"
            }
            Self::Blocked { .. } => {
                "a proxy, a firewall or the registry's CDN is blocking this machine, or the registry has an outage; \
                 try again later or from another network"
            }
            Self::NoPlatformList => "list the platforms with `--platform`",
            Self::ModuleLocation(_) => "if you trust the module, publish a copy with `tofumirror release module`",
            Self::NoCatalog { .. } => {
                "many registries have no catalog (`/v2/_catalog`), or show it only to an administrator; use such a login, \
                 or leave out `--all` and pass a set that names the providers and modules"
            }
            Self::DeniedVersionRemains => {
                "delete the other tag with the registry's own tools, or stop the job that publishes it, then prune again"
            }
            Self::ContendedTag { .. } => "run one publishing job at a time",
            Self::LockedOutsideConstraints { .. } => {
                return Some(format!("run `{lock} --upgrade` on this root module"));
            }
            Self::OtherProgramsLock(program) => {
                return Some(format!(
                    "if you still use {program}, pass `--for {program}`; to switch, pass `--migrate`, which keeps the \
                     versions and replaces the hashes"
                ));
            }
            Self::Git { .. } => {
                "check that `git ls-remote` can read this repository here; if consumers reach it themselves, add it to \
                 `direct` in the settings file"
            }
            Self::NoRecordedHashes { .. } => "leave out `--trust-mirror`",
            _ => return None,
        };
        Some(hint.to_owned())
    }
}

fn for_login(refusal: &oci::Refusal) -> String {
    match &refusal.login {
        _ if !refusal.is_denial() => String::new(),
        Some(login) => format!(" for the credential from {login}"),
        None => " without a login".to_owned(),
    }
}

fn token_hint(host: &Hostname, had_token: bool) -> String {
    let variable = format!("TF_TOKEN_{}", host.ascii().replace('-', "__").replace('.', "_"));
    // A variable's name cannot contain a port.
    let variable = if variable.contains(':') { String::new() } else { format!("`{variable}` or ") };
    let verb = if had_token { "check" } else { "set" };
    format!("{verb} {variable}a `credentials \"{host}\"` block in the CLI configuration")
}
