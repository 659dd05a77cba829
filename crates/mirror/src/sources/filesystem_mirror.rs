//! A filesystem mirror: zips as `tofu providers mirror` writes them, unpacked folders, or both.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use async_trait::async_trait;
use model::{Address, PackageName, Platform, Platforms, ProviderAddress, Version};
use package::{Hashes, Inflated, has_provider_binary};

use super::network_mirror::Archives;
use super::upstream::{Offer, Offered, Upstream, Versions};
use crate::error::{Error, Missing, Unusable, Usage};
use crate::event::Events;
use estate::{folder_entries, read_input};

type Releases = BTreeMap<Version, BTreeMap<Platform, Package>>;

enum Package {
    Zip(PathBuf),
    Unpacked(PathBuf),
    Both { zip: PathBuf, folder: PathBuf },
}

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
                events.warn(format!("`{}` is skipped, because its path is not a provider address", folder.display()));
                continue;
            };
            let releases = releases(&address, &folder, events).map_err(Usage::unreadable)?;
            if !releases.is_empty() {
                providers.entry(address).or_insert_with(Releases::new).extend(releases);
            }
        }
        if providers.is_empty() {
            return Err(Usage::NotAMirror(root.to_owned()).into());
        }
        Ok(Self { root: root.to_owned(), providers })
    }
}

/// The packages in one provider's folder.
fn releases(address: &ProviderAddress, folder: &Path, events: &Events) -> std::io::Result<Releases> {
    let skip = |path: &Path, reason: &str| events.warn(format!("`{}` is skipped, because {reason}", path.display()));
    let visible = |folder: &Path| {
        folder_entries(folder).map(|entries| entries.into_iter().filter(|(name, _)| !name.starts_with('.')))
    };
    let (mut releases, mut folders) = (Releases::new(), Vec::new());
    for (name, path) in visible(folder)? {
        let zip = PackageName::parse(&name).filter(|package| package.stem.eq_ignore_ascii_case(&address.file_stem()));
        match (zip, name.parse::<Version>()) {
            (Some(zip), _) => drop(releases.entry(zip.version).or_default().insert(zip.platform, Package::Zip(path))),
            (None, Ok(version)) if path.is_dir() => folders.push((version, path)),
            _ if path.is_dir() => skip(&path, "its name is not a valid version, such as `1.2.0`"),
            _ if path.extension().is_some_and(|end| end == "json") => {}
            _ => skip(&path, "it is neither a provider's zip nor the folder of a version"),
        }
    }
    for (version, folder) in folders {
        // tofu's plugin cache has a lock file beside each folder.
        for (name, path) in visible(&folder)?.filter(|(_, path)| path.extension().is_none_or(|end| end != "lock")) {
            let Some(platform) = name.parse().ok().filter(|_| path.is_dir()) else {
                skip(&path, "it is not the folder of a platform, such as `linux_amd64`");
                continue;
            };
            let packages = releases.entry(version.clone()).or_default();
            let package = match packages.remove(&platform) {
                None => Package::Unpacked(path),
                Some(Package::Zip(zip)) => Package::Both { zip, folder: path },
                Some(earlier) => {
                    skip(&path, "there is another folder of that version and platform");
                    earlier
                }
            };
            packages.insert(platform, package);
        }
    }
    Ok(releases)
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

/// A zip that cannot be read at all is reported later, by the checks that every zip gets.
fn check_binary(zip: &Path, stem: &str) -> Result<(), Error> {
    if has_provider_binary(zip, stem).unwrap_or(true) {
        return Ok(());
    }
    let reason = format!("it has no file named `{stem}` or `{stem}_…` at its top level, which tofu would run");
    Err(Unusable::Package(package::Unusable::InvalidZip { name: format!("`{}`", zip.display()), reason }).into())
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
        let packages = self.providers.get(address).and_then(|releases| releases.get(version));
        let packages = packages.ok_or_else(|| Missing::InFolder(self.root.clone()))?;
        let mut offer = Offer::unsigned(packages.keys().cloned().collect());
        for (platform, package) in packages.iter().filter(|(platform, _)| platforms.contains(platform)) {
            let of_zip = async |path: &PathBuf| {
                check_binary(path, &address.file_stem())?;
                let hashes = recorded_hashes(path, version, platform)?;
                Offered::of_local_zip(path.display().to_string(), path.clone(), hashes).await
            };
            let offered = match package {
                Package::Zip(path) => of_zip(path).await?,
                Package::Unpacked(folder) => Offered::of_unpacked(folder.clone(), address.file_stem()).await?,
                // tofu installs the folder. A zip of the same files is better, since its `zh:` hash is the publisher's.
                Package::Both { zip, folder } => {
                    let unpacked = Offered::of_unpacked(folder.clone(), address.file_stem()).await?;
                    let hashes = Hashes::of_zip(zip.clone(), &unpacked.name, Inflated::default()).await;
                    if hashes.is_ok_and(|hashes| unpacked.metadata.h1().any(|h1| *h1 == hashes.h1)) {
                        of_zip(zip).await?
                    } else {
                        offer.warnings.push(format!(
                            "`{}` is skipped, because tofu installs the folder `{}`, which has other files",
                            zip.display(),
                            folder.display()
                        ));
                        unpacked
                    }
                }
            };
            offer.packages.insert(platform.clone(), offered);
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
