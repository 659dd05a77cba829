//! What a command found or did, item by item.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use estate::CallPath;
use model::{Address, Place, Platform, Program, Version};
use oci::Digest;
use package::{Release, Signature};

use crate::error::Error;
use crate::warning::Warning;

#[derive(Debug, Default)]
pub struct Report {
    /// Sorted by address, then version. The items of root modules come last.
    pub items: Vec<Item>,
    /// Whether it is about root modules, and so is shown in their order.
    pub is_by_root: bool,
    pub output: Option<Output>,
    /// What `prune` freed in a layout.
    pub freed: Option<oci::Freed>,
    /// Whether it is about what a store holds, so that the size of each item counts.
    pub has_sizes: bool,
}

/// What `export` or `install` wrote.
#[derive(Debug)]
pub struct Output {
    pub files: Vec<PathBuf>,
    /// The size and SHA-256 of a bundle, across its parts, or of the installed program.
    pub tar: Option<(u64, Digest)>,
    /// The file with a bundle's detached signature.
    pub signature: Option<PathBuf>,
}

impl Output {
    pub fn of(files: Vec<PathBuf>) -> Self {
        Self { files, tar: None, signature: None }
    }
}

#[derive(Clone, Debug)]
pub struct Item {
    /// `None` if the item is about the root module as a whole.
    pub address: Option<Address>,
    /// `None` when no version could be chosen.
    pub version: Option<Version>,
    /// The version that was locked before.
    pub previous: Option<Version>,
    pub status: Status,
    pub packages: Vec<Package>,
    /// `repository:tag`.
    pub reference: Option<String>,
    pub digest: Option<Digest>,
    pub signature: Option<Signature>,
    /// The fingerprint of the signer's primary key.
    pub signer: Option<String>,
    /// The `oci://` source by which tofu installs a module.
    pub source: Option<String>,
    /// Whether the module is known to call another that `source` alone does not redirect to the mirror.
    pub calls_remote_module: bool,
    /// The ID of a git module's commit.
    pub commit: Option<String>,
    /// Only for what came from an origin.
    pub released_at: Option<SystemTime>,
    /// The root modules that use it, where the item is not about one of them.
    pub used_by: Vec<String>,
    /// The root module that the item is about.
    pub root: Option<String>,
    /// `tofumirror.lock`, if the item is about one of its blocks.
    pub file: Option<String>,
    /// What `outdated` found.
    pub newer: Option<Box<Newer>>,
    /// What `why` found: each way from the root module to it.
    pub ways: Vec<Vec<Step>>,
    /// The module calls by which that root module needs it: one path for each module that does.
    pub calls: Vec<CallPath>,
    /// What `tofumirror lock` needs as `--for`, to work on that root module's lock file.
    pub lock_for: Option<Program>,
    /// The `exclude` patterns that would skip a root module that cannot be read.
    pub exclude: Vec<String>,
    /// What `doctor` found.
    pub notes: Vec<String>,
    pub warnings: Vec<Warning>,
    pub error: Option<Error>,
}

#[derive(Clone, Debug)]
pub struct Newer {
    /// What an upgrade would take.
    pub allowed: Version,
    pub newest: Version,
    /// The file, the line and the text of each constraint or `ref` that does not allow the newest.
    pub limits: BTreeSet<(String, usize, String)>,
    /// Why the settings refuse newer versions.
    pub refusals: BTreeSet<String>,
}

/// A module call, or the requirement that the calls end at.
#[derive(Clone, Debug)]
pub struct Step {
    pub subject: String,
    pub place: Place,
    /// `None` for a local module.
    pub address: Option<Address>,
    pub version: Option<Version>,
    /// Or the `ref`. It is empty if there is none.
    pub constraint: String,
}

/// One zip. Its digest and size are `None` if they cannot be known without downloading it.
#[derive(Clone, Debug)]
pub struct Package {
    /// `None` for a module.
    pub platform: Option<Platform>,
    pub digest: Option<Digest>,
    pub size: Option<u64>,
    /// As the store states it, unless the package was assembled in this run. Some zips have a second, for Terraform.
    pub h1: Vec<String>,
    /// Only if it came from an origin.
    pub download_url: Option<String>,
}

/// The fields of an item that say where a version is and what it contains.
pub(crate) struct Placement {
    pub(crate) reference: String,
    pub(crate) digest: Option<Digest>,
    pub(crate) packages: Vec<Package>,
    pub(crate) source: Option<String>,
    pub(crate) commit: Option<String>,
    pub(crate) released_at: Option<SystemTime>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Status {
    Added,
    Updated,
    Unchanged,
    Present,
    Needed,
    Upgradable,
    Held,
    Ok,
    Kept,
    /// Only in events: a copy that only a counterpart needs could not be mirrored.
    Skipped,
    Unselected,
    Denied,
    Deleted,
    Removed,
    Outdated,
    Unknown,
    Missing,
    Refused,
    Failed,
    Conflict,
}

impl Status {
    pub fn is_failure(self) -> bool {
        self >= Self::Outdated
    }
}

impl Item {
    pub(crate) fn new(address: impl Into<Address>, version: Option<Version>, status: Status) -> Self {
        Self { address: Some(address.into()), version, ..Self::empty(status) }
    }

    /// The failure of a root module as a whole.
    pub(crate) fn of_root(root: String, error: impl Into<Error>) -> Self {
        Self { root: Some(root), ..Self::empty(Status::Failed) }.with_error(error)
    }

    fn empty(status: Status) -> Self {
        Self {
            address: None,
            version: None,
            previous: None,
            status,
            packages: Vec::new(),
            reference: None,
            digest: None,
            signature: None,
            signer: None,
            source: None,
            calls_remote_module: false,
            commit: None,
            released_at: None,
            used_by: Vec::new(),
            root: None,
            file: None,
            newer: None,
            ways: Vec::new(),
            calls: Vec::new(),
            lock_for: None,
            exclude: Vec::new(),
            notes: Vec::new(),
            warnings: Vec::new(),
            error: None,
        }
    }

    pub(crate) fn failure(address: impl Into<Address>, version: Option<Version>, error: Error) -> Self {
        Self::new(address, version, Status::Failed).with_error(error)
    }

    /// Its name in JSON.
    pub fn kind(&self) -> &'static str {
        match self.address {
            Some(Address::Provider(_)) => "provider",
            Some(Address::Module(_)) => "module",
            Some(Address::Git(_)) => "git",
            Some(Address::Tofu) => "tofu",
            None => "root",
        }
    }

    /// The address, or else the path of the root module.
    pub fn subject(&self) -> String {
        self.address.as_ref().map(ToString::to_string).or_else(|| self.root.clone()).unwrap_or_default()
    }

    /// The subject, and the version if there is one.
    pub fn name(&self) -> String {
        self.version.as_ref().map_or_else(|| self.subject(), |version| format!("{} {version}", self.subject()))
    }

    pub(crate) fn is_change(&self) -> bool {
        self.status != Status::Unchanged && !self.status.is_failure()
    }

    pub(crate) fn with_status(self, status: Status) -> Self {
        Self { status, ..self }
    }

    /// Adds the signature and the signer, but not the warnings.
    pub(crate) fn with_release(self, release: &Release) -> Self {
        Self { signature: release.signature(), signer: release.signer().map(str::to_owned), ..self }
    }

    pub(crate) fn with_placement(self, placement: Placement) -> Self {
        let Placement { reference, digest, packages, source, commit, released_at } = placement;
        Self { reference: Some(reference), digest, packages, source, commit, released_at, ..self }
    }

    pub(crate) fn with_warnings(mut self, warnings: impl IntoIterator<Item = impl Into<Warning>>) -> Self {
        self.warnings.extend(warnings.into_iter().map(Into::into));
        self
    }

    pub(crate) fn with_error(self, error: impl Into<Error>) -> Self {
        let error = error.into();
        let status = match error {
            Error::Conflict(_) => Status::Conflict,
            Error::Refused(_) => Status::Refused,
            _ => Status::Failed,
        };
        Self { status, error: Some(error), ..self }
    }

    /// Like [`Item::with_outcome`], with separate statuses for what is missing and for what cannot be decided.
    pub(crate) fn with_verdict(self, outcome: Result<Vec<Warning>, Error>) -> Self {
        let status = match &outcome {
            Err(Error::Missing(missing)) if missing.is_uncertain() => Status::Unknown,
            Err(Error::Gap(_)) => Status::Unknown,
            Err(Error::Missing(_)) => Status::Missing,
            _ => return self.with_outcome(outcome),
        };
        self.with_outcome(outcome).with_status(status)
    }

    /// Records the result of a check, which is its warnings if it passed.
    pub(crate) fn with_outcome(self, outcome: Result<Vec<impl Into<Warning>>, Error>) -> Self {
        match outcome {
            Ok(warnings) => self.with_warnings(warnings),
            Err(error) => self.with_error(error),
        }
    }
}

impl Report {
    pub fn new(mut items: Vec<Item>) -> Self {
        items.sort_by_cached_key(|item| {
            (item.address.is_none(), item.subject(), item.version.clone(), item.root.clone())
        });
        Self { items, ..Self::default() }
    }

    /// The items in the order in which a person reads them.
    pub fn ordered(&self) -> Vec<&Item> {
        let mut items: Vec<_> = self.items.iter().collect();
        if self.is_by_root {
            items.sort_by_key(|item| item.root.as_deref().map(Path::new));
        }
        items
    }

    pub fn has_failures(&self) -> bool {
        self.items.iter().any(|item| item.status.is_failure())
    }
}
