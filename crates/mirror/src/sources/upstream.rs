//! The interface of a source that has packages rather than OCI artifacts.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::sync::Arc;

use async_trait::async_trait;
use model::{Address, GitVersion, ModuleAddress, Platform, Platforms, ProviderAddress, Version};
use net::{Request, Url};
use package::{Checksum, Contents, Evidence, KeySource, UnpackedProvider};

use crate::artifact::Metadata;
use crate::error::{Error, Missing, SkippedVersions};

/// An origin registry, a network or filesystem mirror, or the folder of a release.
///
/// A version that does not exist is [`Error::Missing`].
#[async_trait]
pub(crate) trait Upstream: Send + Sync {
    async fn provider_versions(&self, address: &ProviderAddress) -> Result<Versions, Error>;

    /// Describes those of `platforms` that the version has.
    async fn provider(
        &self,
        address: &ProviderAddress,
        version: &Version,
        platforms: &Platforms,
    ) -> Result<Offer, Error>;

    async fn module_versions(&self, _address: &ModuleAddress) -> Result<Versions, Error> {
        Err(Missing::ModulesInProviderMirror.into())
    }

    async fn module(&self, _address: &ModuleAddress, _version: &Version) -> Result<Offer, Error> {
        Err(Missing::ModulesInProviderMirror.into())
    }

    fn git_module(&self, _version: &GitVersion) -> Result<Offer, Error> {
        Err(Missing::ModulesInProviderMirror.into())
    }

    async fn tofu_versions(&self) -> Result<Versions, Error> {
        Err(Missing::TofuInProviderMirror.into())
    }

    async fn tofu(&self, _version: &Version, _platforms: &Platforms) -> Result<Offer, Error> {
        Err(Missing::TofuInProviderMirror.into())
    }

    /// Every version that a local source contains.
    fn contents(&self) -> Option<Vec<(Address, Version)>> {
        None
    }

    /// Whether this is the registry that an address names. Only what comes from there is cached.
    fn is_origin(&self) -> bool {
        false
    }
}

/// What a source lists for one address.
#[derive(Clone, Default)]
pub(crate) struct Versions {
    pub(crate) valid: Vec<Version>,
    pub(crate) skipped: SkippedVersions,
}

impl Versions {
    pub(super) fn parse<E>(names: impl Iterator<Item = String>, parse: impl Fn(&str) -> Result<Version, E>) -> Self {
        let mut versions = Self::default();
        for name in names {
            match parse(&name) {
                Ok(version) => versions.valid.push(version),
                Err(_) => versions.skipped.0.push(name),
            }
        }
        versions
    }
}

impl From<Vec<Version>> for Versions {
    fn from(valid: Vec<Version>) -> Self {
        Self { valid, ..Self::default() }
    }
}

/// What an upstream says about a version. None of it has been checked.
#[derive(Clone)]
pub(crate) struct Offer {
    pub(crate) evidence: Vec<Evidence>,
    pub(crate) keys_from: KeySource,
    /// The packages that were asked for.
    pub(crate) packages: BTreeMap<Platform, Offered>,
    /// Every platform that the upstream lists.
    pub(crate) available: BTreeSet<Platform>,
    pub(crate) warnings: Vec<String>,
}

#[derive(Clone)]
pub(crate) struct Offered {
    /// The name of the zip in the checksum list and in messages.
    pub(crate) name: String,
    pub(crate) metadata: Metadata,
    pub(crate) location: Location,
}

#[derive(Clone)]
pub(crate) enum Location {
    /// A zip that is stored byte for byte.
    Zip(ZipLocation),
    /// The same for a release of tofu.
    Tarball(ZipLocation),
    /// Files that are packed into a zip here, so its digest is not known before that. `subdir` may be a pattern.
    Files { files: Files, subdir: Option<String> },
    /// The commit of a git module, whose objects are packed here.
    Commit(GitVersion),
}

#[derive(Clone)]
pub(crate) enum ZipLocation {
    Remote(Box<Request>),
    Local(PathBuf),
    /// It is written when it is needed, always with the same bytes.
    Unpacked(Arc<UnpackedProvider>),
}

#[derive(Clone)]
pub(crate) enum Files {
    Git { url: Url, reference: Option<String> },
    Archive { request: Box<Request>, checksum: Option<Checksum> },
    Local(Arc<Contents>),
}

impl Offer {
    pub(crate) fn needs_packing(&self) -> bool {
        self.packages.values().any(|offered| matches!(offered.location, Location::Files { .. } | Location::Commit(_)))
    }

    /// Whether the zips can be read without downloading them.
    pub(crate) fn is_local(&self) -> bool {
        self.packages
            .values()
            .all(|offered| matches!(offered.location, Location::Zip(ZipLocation::Local(_) | ZipLocation::Unpacked(_))))
    }

    /// An offer with no checksum list or signature, and no packages yet.
    pub(super) fn unsigned(available: BTreeSet<Platform>) -> Self {
        let (evidence, packages, warnings) = Default::default();
        Self { evidence, keys_from: KeySource::Store, packages, available, warnings }
    }

    pub(super) fn of_files(files: Files, subdir: Option<String>, revision: Option<String>) -> Self {
        Self::of_module(Location::Files { files, subdir }, revision)
    }

    /// The offer of one package for all platforms.
    pub(super) fn of_module(location: Location, revision: Option<String>) -> Self {
        let metadata = Metadata { revision, ..Metadata::default() };
        let package = Offered { name: "the module's zip".to_owned(), metadata, location };
        Self { packages: [(Platform::ANY, package)].into(), ..Self::unsigned([Platform::ANY].into()) }
    }
}

impl Offered {
    pub(super) async fn of_local_zip(name: String, path: PathBuf, mirror_hashes: Vec<String>) -> Result<Self, Error> {
        let file = path.clone();
        let (digest, size) = oci::blocking(move || oci::hash_file(&file)).await?;
        let metadata = Metadata { digest: Some(digest), size: Some(size), mirror_hashes, ..Metadata::default() };
        Ok(Self { name, metadata, location: Location::Zip(ZipLocation::Local(path)) })
    }

    /// `stem` is `terraform-provider-TYPE`.
    pub(super) async fn of_unpacked(folder: PathBuf, stem: String) -> Result<Self, Error> {
        oci::blocking(move || {
            let files = UnpackedProvider::read(&folder, &stem)?;
            let ((digest, size), mirror_hashes) = (files.measure()?, vec![files.h1()?]);
            let metadata = Metadata { digest: Some(digest), size: Some(size), mirror_hashes, ..Metadata::default() };
            let location = Location::Zip(ZipLocation::Unpacked(Arc::new(files)));
            Ok(Self { name: folder.display().to_string(), metadata, location })
        })
        .await
    }

    pub(crate) fn is_unpacked(&self) -> bool {
        matches!(self.location, Location::Zip(ZipLocation::Unpacked(_)))
    }

    pub(super) fn of_remote_zip(name: String, request: Request, metadata: Metadata) -> Self {
        Self { name, metadata, location: Location::Zip(ZipLocation::Remote(Box::new(request))) }
    }
}
