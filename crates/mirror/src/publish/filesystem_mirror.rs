//! Writes the tree that `tofu providers mirror` writes, which a static web server can serve as a network mirror.

use std::collections::BTreeSet;
use std::io;
use std::path::{Path, PathBuf};

use model::{Address, Platform, ProviderAddress, Version};
use oci::{Descriptor, Digest, Staging, durable};
use package::{Hashes, Inflated};
use serde::Serialize;

use super::export_failure::ExportFailure;
use crate::artifact::ZIP;
use crate::cache::Cache;
use crate::error::{Conflict, Error};
use crate::report::Item;
use crate::scheduler::{Load, Scheduler};
use crate::sources::{Archive, Archives, Store, VersionList};
use estate::folder_entries;

/// What an export adds to a folder. As with tofu, the folder's other files are kept.
pub(crate) struct FilesystemMirror<'a> {
    output: &'a Path,
    versions: Vec<ExportedVersion<'a>>,
}

struct ExportedVersion<'a> {
    address: &'a ProviderAddress,
    version: &'a Version,
    zips: Vec<ExportedZip<'a>>,
}

struct ExportedZip<'a> {
    platform: &'a Platform,
    name: String,
    /// Unknown only if the package was never fetched, and then nothing is written.
    blob: Option<Descriptor>,
    /// Whether the folder already has the file.
    exists: bool,
}

impl<'a> FilesystemMirror<'a> {
    /// Fails if the folder has another file under the name of one of the packages in `items`. Writes nothing.
    pub(crate) async fn plan(
        output: &'a Path,
        items: &'a [Item],
        scheduler: &Scheduler,
    ) -> Result<Self, ExportFailure> {
        let providers = items.iter().filter_map(|item| match (&item.address, &item.version) {
            (Some(Address::Provider(address)), Some(version)) => Some((address, version, &item.packages)),
            _ => None,
        });
        let work = providers.map(async |(address, version, packages)| {
            let mut zips = Vec::new();
            for (platform, package) in packages.iter().filter_map(|it| Some((it.platform.as_ref()?, it))) {
                let name = model::package_name(address, version, platform);
                let exists = exists(output.join(folder_of(address)).join(&name), package.digest).await;
                let exists = exists.map_err(|error| ExportFailure::of_package(package.digest, error))?;
                let blob = package.digest.zip(package.size).map(|(digest, size)| Descriptor::new(ZIP, digest, size));
                zips.push(ExportedZip { platform, name, blob, exists });
            }
            Ok(ExportedVersion { address, version, zips })
        });
        Ok(Self { output, versions: ExportFailure::collect(scheduler.run_as(Load::Transfer, work).await)? })
    }

    /// Copies the zips from `from`, where they were published.
    pub(crate) async fn write(&self, from: &Store, cache: &Cache, scheduler: &Scheduler) -> Result<(), ExportFailure> {
        let output = self.output;
        // An existing folder may be a mount point, or the only place that the user can write to.
        let staging = if output.exists() {
            Staging::remove_abandoned(output);
            Staging::beside(&output.join("tofumirror"))
        } else {
            Staging::beside(output)
        };
        let staging = staging.map_err(Error::from)?;
        let work = self.versions.iter().map(|version| version.stage(from, cache, staging.path(), output));
        ExportFailure::collect(scheduler.run_as(Load::Transfer, work).await)?;
        let folders: BTreeSet<PathBuf> = self.versions.iter().map(|version| folder_of(version.address)).collect();
        for folder in &folders {
            let roots = [staging.path(), output].into_iter();
            let files = roots.flat_map(|root| folder_entries(&root.join(folder)).unwrap_or_default());
            let listed: Vec<Version> = files.filter_map(|(name, _)| name.strip_suffix(".json")?.parse().ok()).collect();
            write_json(&staging.path().join(folder).join("index.json"), &listed.iter().collect::<VersionList>())?;
        }
        let output = output.to_owned();
        Ok(oci::blocking(move || move_into_place(staging.path(), &output, &folders)).await?)
    }
}

/// Each file is synced before it gets its name, so that a power cut leaves none that is empty.
fn move_into_place(staging: &Path, output: &Path, folders: &BTreeSet<PathBuf>) -> io::Result<()> {
    let mut files = Vec::new();
    for folder in folders {
        files.extend(folder_entries(&staging.join(folder))?.into_iter().map(|(name, _)| (folder, name)));
    }
    durable::sync_files(&files.iter().map(|(folder, name)| staging.join(folder).join(name)).collect::<Vec<_>>())?;
    let sync_folders = |root: &Path| {
        let all: BTreeSet<_> = folders.iter().flat_map(|folder| folder.ancestors()).collect();
        all.into_iter().try_for_each(|folder| durable::sync_folder(&root.join(folder)))
    };
    if !output.exists() {
        sync_folders(staging)?;
        durable::rename(staging, output)?;
        return durable::sync_folder(durable::parent(output));
    }
    // A reader must never find a list before the files that it lists.
    files.sort_by_key(|(_, name)| (name == "index.json", !name.starts_with("terraform-provider-")));
    for (folder, name) in files {
        fs_err::create_dir_all(output.join(folder))?;
        durable::rename(&staging.join(folder).join(&name), &output.join(folder).join(&name))?;
    }
    sync_folders(output)
}

impl ExportedVersion<'_> {
    async fn stage(&self, from: &Store, cache: &Cache, staging: &Path, output: &Path) -> Result<(), ExportFailure> {
        let repository = from.repository(&self.address.clone().into()).await?;
        let (staging, output) = (staging.join(folder_of(self.address)), output.join(folder_of(self.address)));
        fs_err::create_dir_all(&staging)?;
        let list = format!("{}.json", self.version);
        let earlier = fs_err::read(output.join(&list)).ok().and_then(|bytes| serde_json::from_slice(&bytes).ok());
        let mut archives: Archives = earlier.unwrap_or_default();
        for ExportedZip { platform, name, blob, exists } in &self.zips {
            let blob = blob.as_ref().expect("a package that was published has a digest and a size");
            let failed = |error| ExportFailure::of_package(Some(blob.digest), error);
            let file = if *exists { output.join(name) } else { staging.join(name) };
            if !exists {
                repository.blob(blob).write_to(&file).await.map_err(|error| failed(error.into()))?;
            }
            let hashes = match cache.saved_hashes(blob.digest) {
                Some(saved) => saved,
                None => Hashes::of_zip(file, name, Inflated::default()).await.map_err(|error| failed(error.into()))?,
            };
            archives.archives.insert(platform.to_string(), Archive { hashes: vec![hashes.archive], url: name.clone() });
        }
        Ok(write_json(&staging.join(list), &archives)?)
    }
}

/// Fails if `file` exists with another digest.
async fn exists(file: PathBuf, expected: Option<Digest>) -> Result<bool, Error> {
    oci::blocking(move || match oci::hash_file(&file) {
        Ok((digest, _)) if expected.is_some_and(|expected| expected != digest) => Err(Conflict::File(file).into()),
        hashed => Ok(hashed.is_ok()),
    })
    .await
}

fn folder_of(address: &ProviderAddress) -> PathBuf {
    [&address.hostname().to_string(), address.namespace(), address.type_name()].iter().collect()
}

/// Indented by two spaces and with no final newline, like tofu's.
fn write_json(path: &Path, value: &impl Serialize) -> Result<(), Error> {
    Ok(fs_err::write(path, serde_json::to_vec_pretty(value).expect("every key is a string"))?)
}
