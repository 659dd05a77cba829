//! One release of a team's own provider, in a folder as `GoReleaser` leaves it.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use async_trait::async_trait;
use model::{Address, Checksums, PackageName, Platform, Platforms, ProviderAddress, Version};
use package::{Evidence, KeySource, has_provider_binary};

use super::upstream::{Offer, Offered, Upstream, Versions};
use crate::error::{Error, ReleaseFault, Usage};
use estate::{folder_entries, read_input};

pub(crate) struct ReleaseFolder {
    address: ProviderAddress,
    version: Version,
    zips: BTreeMap<Platform, (String, PathBuf)>,
    evidence: Evidence,
}

impl ReleaseFolder {
    /// Checks that the folder contains one complete release of `address`. Its hashes are checked when it is published.
    pub(crate) fn open(address: &ProviderAddress, folder: &Path, key: Option<&Path>) -> Result<Self, Error> {
        let files = folder_entries(folder).map_err(Usage::unreadable)?;
        let stem = address.file_stem();
        let (mut version, mut zips) = (None, BTreeMap::new());
        for (name, path) in
            files.iter().filter(|(name, _)| name.to_lowercase().ends_with(".zip") && !name.starts_with('.'))
        {
            let package = PackageName::parse(name).filter(|package| package.stem.eq_ignore_ascii_case(&stem));
            let package = package
                .ok_or_else(|| invalid(folder, ReleaseFault::MisnamedZip { name: name.clone(), stem: stem.clone() }))?;
            let first = version.get_or_insert_with(|| package.version.clone());
            if *first != package.version {
                return Err(invalid(folder, ReleaseFault::TwoVersions(first.clone(), package.version)));
            }
            check_binary(path, &stem)?;
            if zips.insert(package.platform.clone(), (name.clone(), path.clone())).is_some() {
                return Err(invalid(folder, ReleaseFault::TwoZips(package.platform)));
            }
        }
        let version = version.ok_or_else(|| invalid(folder, ReleaseFault::NoZip { stem: stem.clone() }))?;
        let lists: Vec<_> = files.iter().filter(|(name, _)| name.ends_with("SHA256SUMS")).collect();
        let [(_, list)] = lists[..] else {
            return Err(invalid(
                folder,
                ReleaseFault::NoChecksumList { expected: format!("{stem}_{version}_SHA256SUMS") },
            ));
        };
        let checksums = read_input(list)?;
        let parsed =
            Checksums::parse(&checksums).map_err(|error| invalid(list, ReleaseFault::InvalidChecksumList(error)))?;
        let absent = |name: &&str| {
            PackageName::platform_for(name, &version).is_some_and(|platform| !zips.contains_key(&platform))
        };
        if let Some(name) = parsed.lines().map(|(_, name)| name).find(absent) {
            return Err(invalid(folder, ReleaseFault::MissingZip(name.to_owned())));
        }
        let signature = Some(list.with_added_extension("sig")).filter(|file| file.is_file());
        let signature = signature.map(|file| read_input(&file)).transpose()?;
        let keys = key.map(fs_err::read_to_string).transpose().map_err(Usage::unreadable)?.into_iter().collect();
        Ok(Self { address: address.clone(), version, zips, evidence: Evidence { checksums, signature, keys } })
    }
}

fn check_binary(zip: &Path, stem: &str) -> Result<(), Error> {
    if has_provider_binary(zip, stem).map_err(|error| invalid(zip, ReleaseFault::NotAZip(error.to_string())))? {
        return Ok(());
    }
    Err(invalid(zip, ReleaseFault::NoBinary { stem: stem.to_owned() }))
}

fn invalid(path: &Path, fault: ReleaseFault) -> Error {
    Usage::Release { path: path.to_owned(), fault }.into()
}

#[async_trait]
impl Upstream for ReleaseFolder {
    async fn provider_versions(&self, _address: &ProviderAddress) -> Result<Versions, Error> {
        Ok(vec![self.version.clone()].into())
    }

    async fn provider(
        &self,
        _address: &ProviderAddress,
        _version: &Version,
        _platforms: &Platforms,
    ) -> Result<Offer, Error> {
        let mut offer = Offer::unsigned(self.zips.keys().cloned().collect());
        for (platform, (name, path)) in &self.zips {
            offer
                .packages
                .insert(platform.clone(), Offered::of_local_zip(name.clone(), path.clone(), Vec::new()).await?);
        }
        Ok(Offer { evidence: vec![self.evidence.clone()], keys_from: KeySource::User, ..offer })
    }

    fn contents(&self) -> Option<Vec<(Address, Version)>> {
        Some(vec![(self.address.clone().into(), self.version.clone())])
    }
}
