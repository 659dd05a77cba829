//! A wrong command line or unusable input.

use std::io;
use std::path::PathBuf;

use model::{Address, Name, ParseError, Platform, Version};

#[derive(Clone, Debug, thiserror::Error)]
pub enum Usage {
    #[error(transparent)]
    Estate(estate::Error),
    #[error("`{0}` is not encoded as UTF-8")]
    NotUtf8(PathBuf),
    #[error("`{0}` is encoded as UTF-16, which is what PowerShell's `>` writes")]
    Utf16(PathBuf),
    #[error("both `{first}` and `{second}` contain settings")]
    TwoSettingsFiles { first: PathBuf, second: PathBuf },
    #[error("cannot use `{file}` as a CA file: {reason}")]
    CaFile { file: PathBuf, reason: String },
    #[error(transparent)]
    Login(logins::Error),

    #[error(transparent)]
    InvalidName(ParseError),
    #[error("`{url}` is not a valid URL: {cause}")]
    InvalidUrl { url: String, cause: url::ParseError },
    #[error(transparent)]
    UnusableStore(oci::Error),
    #[error("`{first}` and `{second}` would be stored in the same repository, `{repository}`")]
    SharedRepository { first: Address, second: Address, repository: String },
    #[error("there must be one SHA-256 for each bundle, but there are {checksums} for {bundles}")]
    ChecksumCount { checksums: usize, bundles: usize },
    #[error("cannot run `gpg`: {0}")]
    NoGpg(String),
    #[error("gpg cannot sign with `{key}`: {reason}")]
    NoSecretKey { key: String, reason: String },
    #[error("no root module in {place} needs `{name}`")]
    UnknownName { name: Name, place: String, meant: Vec<Address> },
    #[error("`{0}` is a module, and modules are locked only in a project")]
    ModuleWithoutProject(Address),
    #[error("no provider that is needed is signed by the key {0}")]
    UnusedKey(String),
    #[error("a bundle cannot be modified")]
    ReadOnlyBundle,
    #[error("`{0}` is the URL of a network mirror, which cannot be written to")]
    NetworkMirrorAsDestination(String),
    #[error("`{0}` is the path of a bundle, which cannot be a destination")]
    BundleAsDestination(PathBuf),
    #[error("`{0}` is your cache, which is not a store")]
    CacheAsDestination(PathBuf),
    #[error("`{0}` is a folder, but a bundle is a file")]
    FolderAsBundle(PathBuf),
    #[error("`{0}` contains no provider or module")]
    EmptyBundle(PathBuf),
    #[error(
        "`{0}` is neither an OCI layout nor a filesystem mirror \
         (`HOST/NAMESPACE/TYPE/*.zip` or `HOST/NAMESPACE/TYPE/VERSION/OS_ARCH/`)"
    )]
    NotAMirror(PathBuf),

    #[error("the set selects nothing, because it requires no provider")]
    EmptySet,
    #[error("no root module in these paths requires a provider")]
    NoRootModules,
    #[error("none of the {0} root modules can be read")]
    NoReadableRoot(usize),
    #[error("{}: {reason}", .place.as_ref().map_or("a pattern to exclude".to_owned(), ToString::to_string))]
    ExcludePattern { place: Option<model::Place>, reason: String },

    #[error("`{path}` exists and is not a {expected}")]
    OutputInTheWay { path: PathBuf, expected: &'static str },
    #[error("`{0}` cannot be written, because this command reads it, or a store that it is in")]
    OutputIsInput(PathBuf),
    #[error("`{path}` is not the JSON output of `list`: {reason}")]
    NotAListing { path: PathBuf, reason: String },
    #[error("`{path}` {fault}")]
    Release { path: PathBuf, fault: ReleaseFault },
    #[error("{file}:{line}: {reason}")]
    IgnorePattern { file: PathBuf, line: usize, reason: String },
    #[error("cannot package `{folder}`: {reason}")]
    ModuleFolder { folder: PathBuf, reason: String },
    #[error("`{0}` is not a registry, because its first part has no dot or port, and there is no such folder")]
    AmbiguousStore(PathBuf),
    #[error("`{0}` has a policy for the root modules below it, which this run would ignore")]
    IgnoredPolicy(PathBuf),
    #[error("`{0}` locks the root modules below it, and this run would ignore it")]
    IgnoredLock(PathBuf),
    #[error("{place}: no root module of the project uses `{label}`, so this `signing_keys` protects nothing")]
    UnusedPin { label: String, place: model::Place },
    #[error("`{0}` already has the settings of a project here")]
    ProjectExists(PathBuf),
    #[error("there is no project, so nothing says what to keep")]
    NothingToKeep,
    #[error("a network mirror has no list of its providers")]
    NetworkMirrorWithoutList,
    #[error("`{0}` contains no provider or module")]
    EmptyStore(String),
    #[error("the settings have no `deny` list")]
    NoBans,
    #[error("only a registry or a layout can be pruned")]
    NotPrunable,
    #[error("`{0}` contains no configuration or lock file")]
    EmptyPruneInput(PathBuf),
    #[error("`{root}` has no lock file, and {cause}, so any provider version may be in use")]
    UnknownNeeds { root: String, cause: String },
    #[error("`{0}` is a symbolic link that leads nowhere, so the versions that it stands for are not known")]
    BrokenLink(PathBuf),
    #[error("`doctor` examines a registry, and `{0}` is not one")]
    NotARegistry(String),
    #[error("only a layout, a bundle or a registry can be served")]
    NotServable,
}

/// What is wrong with the folder, or a file in it, that `release` was given.
#[derive(Clone, Debug, thiserror::Error)]
pub enum ReleaseFault {
    #[error("contains `{name}`, which is not named `{stem}_VERSION_OS_ARCH.zip`")]
    MisnamedZip { name: String, stem: String },
    #[error("contains both version {0} and version {1}")]
    TwoVersions(Version, Version),
    #[error("contains two zips for {0}")]
    TwoZips(Platform),
    #[error("contains no `{stem}_VERSION_OS_ARCH.zip`")]
    NoZip { stem: String },
    #[error("must contain exactly one checksum list, `{expected}`")]
    NoChecksumList { expected: String },
    #[error("is not a valid checksum list: {0}")]
    InvalidChecksumList(ParseError),
    #[error("is missing `{0}`, which is in its checksum list")]
    MissingZip(String),
    #[error("is not a zip: {0}")]
    NotAZip(String),
    #[error("has no binary named `{stem}` or `{stem}_vVERSION` at its top level, where tofu looks for it")]
    NoBinary { stem: String },
    #[error("contains no `.tf` or `.tofu` file, so it is not a module")]
    NotAModule,
}

impl Usage {
    pub(crate) fn unreadable(error: io::Error) -> Self {
        Self::Estate(error.into())
    }
}
