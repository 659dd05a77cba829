//! A packed filesystem mirror, as `tofu providers mirror` writes one.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use async_trait::async_trait;
use model::{Address, PackageName, Platform, Platforms, ProviderAddress, Version};

use super::network_mirror::Archives;
use super::upstream::{Offer, Offered, Upstream, Versions};
use crate::error::{Error, Missing, Unusable, Usage};
use crate::event::Events;
use crate::files::{folder_entries, read_input};

type Releases = BTreeMap<Version, BTreeMap<Platform, PathBuf>>;

pub(super) struct FilesystemMirror {
    root: PathBuf,
    providers: BTreeMap<ProviderAddress, Releases>,
}

impl FilesystemMirror {
    pub(super) fn open(root: &Path, events: &Events) -> Result<Self, Error> {
        let mut folders = vec![(String::new(), root.to_owned())];
        for _level in ["hostname", "namespace", "type"] {
            let mut deeper = Vec::new();
            for (above, folder) in folders {
                let entries = folder_entries(&folder).map_err(Usage::unreadable)?.into_iter();
                let visible = entries.filter(|(name, path)| !name.starts_with('.') && path.is_dir());
                deeper.extend(visible.map(|(name, path)| (format!("{above}/{name}"), path)));
            }
            folders = deeper;
        }
        let mut providers = BTreeMap::new();
        for (name, folder) in folders {
            let Ok(address) = name[1..].parse::<ProviderAddress>() else {
                events.warn(&format!("`{}` is skipped, because its path is not a provider address", folder.display()));
                continue;
            };
            let stem = format!("terraform-provider-{}", address.type_name());
            for (name, path) in folder_entries(&folder).map_err(Usage::unreadable)? {
                if let Some(package) =
                    PackageName::parse(&name).filter(|package| package.stem.eq_ignore_ascii_case(&stem))
                {
                    let releases: &mut Releases = providers.entry(address.clone()).or_default();
                    releases.entry(package.version).or_default().insert(package.platform, path);
                } else if !name.starts_with('.') && path.extension().is_none_or(|end| end != "json") {
                    events.warn(&format!(
                        "`{}` is skipped, because only packed providers (zip files) can be mirrored",
                        path.display()
                    ));
                }
            }
        }
        if providers.is_empty() {
            return Err(Usage::NotAMirror(root.to_owned()).into());
        }
        Ok(Self { root: root.to_owned(), providers })
    }
}

/// The hashes that `<version>.json` has beside the zip, if there is such a file.
fn recorded_hashes(zip: &Path, version: &Version, platform: &Platform) -> Result<Vec<String>, Error> {
    let file = zip.with_file_name(format!("{version}.json"));
    if !file.is_file() {
        return Ok(Vec::new());
    }
    let bytes = read_input(&file)?;
    let mut recorded: Archives = serde_json::from_slice(bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&bytes))
        .map_err(|error| Unusable::InvalidArchiveList { file, reason: error.to_string() })?;
    Ok(recorded.archives.remove(&platform.to_string()).map(|archive| archive.hashes).unwrap_or_default())
}

#[async_trait]
impl Upstream for FilesystemMirror {
    async fn provider_versions(&self, address: &ProviderAddress) -> Result<Versions, Error> {
        Ok(self.providers.get(address).into_iter().flat_map(BTreeMap::keys).cloned().collect::<Vec<_>>().into())
    }

    async fn provider(
        &self,
        address: &ProviderAddress,
        version: &Version,
        platforms: &Platforms,
    ) -> Result<Offer, Error> {
        let zips = self.providers.get(address).and_then(|releases| releases.get(version));
        let zips = zips.ok_or_else(|| Missing::InFolder(self.root.clone()))?;
        let mut offer = Offer::unsigned(zips.keys().cloned().collect());
        for (platform, path) in zips.iter().filter(|(platform, _)| platforms.contains(platform)) {
            let hashes = recorded_hashes(path, version, platform)?;
            offer.packages.insert(
                platform.clone(),
                Offered::of_local_zip(path.display().to_string(), path.clone(), hashes).await?,
            );
        }
        Ok(offer)
    }

    fn contents(&self) -> Option<Vec<(Address, Version)>> {
        let versions = self
            .providers
            .iter()
            .flat_map(|(address, releases)| releases.keys().map(|version| (address.clone().into(), version.clone())));
        Some(versions.collect())
    }
}
