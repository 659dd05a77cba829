//! Gets one offered package into the staging layout, as a zip.

mod commits;
mod files;
mod inflate;
mod modified;
mod queue;
mod zip;

use model::Address;
use net::Url;
use oci::{Descriptor, Digest, Memo, Repository};

pub(crate) use self::commits::Commits;
pub(crate) use self::inflate::{MIN_SIZE_TO_INFLATE_EARLY, inflate};
use self::modified::modified_at;
use self::queue::SizeQueue;
use self::zip::{HashedZip, ZipDownload};
use crate::artifact::{Metadata, TARBALL, ZIP};
use crate::cache::Cache;
use crate::error::{Error, Integrity};
use crate::network::Network;
use crate::provenance::Provenance;
use crate::sources::{Files, Location, Offered, ZipLocation};

pub(crate) struct Downloader<'a> {
    network: &'a Network,
    cache: &'a Cache,
    queue: SizeQueue,
    pub(crate) commits: Commits<'a>,
    /// Two addresses, or two platforms, may have the same zip.
    zips: Memo<Digest, HashedZip>,
    modified: Memo<Url, Option<u64>>,
}

/// A zip in the staging layout. Its metadata was computed from its bytes.
pub(crate) struct Downloaded {
    pub(crate) zip: Descriptor,
    pub(crate) metadata: Metadata,
    pub(crate) warnings: Vec<String>,
}

impl<'a> Downloader<'a> {
    pub(crate) fn new(network: &'a Network, cache: &'a Cache) -> Self {
        Self {
            network,
            cache,
            queue: SizeQueue::default(),
            commits: Commits::new(network, cache),
            zips: Memo::default(),
            modified: Memo::default(),
        }
    }

    /// Where the package is and when it was released, found out without downloading it.
    pub(crate) async fn provenance(&self, address: &Address, offered: &Offered) -> Result<Option<Provenance>, Error> {
        match &offered.location {
            Location::Zip(ZipLocation::Remote(request))
            | Location::Tarball(ZipLocation::Remote(request))
            | Location::Files { files: Files::Archive { request, .. }, .. } => {
                let date =
                    self.modified.try_get(request.url.clone(), modified_at(&self.network.client, request)).await?;
                Ok(Some(
                    offered.metadata.provenance.clone().unwrap_or_else(|| Provenance::new(&request.url)).dated(date),
                ))
            }
            Location::Files { files: Files::Git { url, reference }, .. } => {
                Box::pin(self.commits.provenance_at(address, url, reference.as_deref())).await.map(Some)
            }
            Location::Commit(version) => Box::pin(self.commits.provenance(version)).await.map(Some),
            _ => Ok(None),
        }
    }

    /// `label` names the package in progress events. If possible, the zip is uploaded to `upload_to` as it arrives.
    pub(crate) async fn download(
        &self,
        address: &Address,
        offered: &Offered,
        label: &str,
        upload_to: Option<&Repository>,
    ) -> Result<Downloaded, Error> {
        let Self { network, cache, queue, .. } = self;
        let (name, digest) = (&offered.name, offered.metadata.digest);
        let (zip, metadata, warnings) = match &offered.location {
            Location::Zip(location) | Location::Tarball(location) => {
                let media_type = if matches!(offered.location, Location::Zip(_)) { ZIP } else { TARBALL };
                let download =
                    ZipDownload { network, cache, queue, location, media_type, name, digest, label, upload_to };
                let HashedZip { zip, hashes, modified_at } = match digest {
                    Some(digest) => self.zips.try_get(digest, download.run()).await?,
                    None => Box::pin(download.run()).await?,
                };
                let provenance = offered.metadata.provenance.clone().map(|provenance| provenance.dated(modified_at));
                (zip, Metadata { hashes, provenance, ..Metadata::default() }, Vec::new())
            }
            Location::Commit(version) => {
                let (zip, metadata) = Box::pin(self.commits.download(version)).await?;
                (zip, metadata, Vec::new())
            }
            Location::Files { files, subdir } => {
                let folder = tempfile::tempdir_in(cache.staging()?.scratch_folder()?)?;
                let (contents, provenance) =
                    Box::pin(files::download(network, address, files, label, folder.path())).await?;
                let subdir = subdir.as_deref().map(|subdir| contents.find_folder(subdir)).transpose()?;
                let (zip, warnings) = files::pack(contents, name, cache.staging()?).await?;
                (zip, Metadata { subdir, provenance, ..offered.metadata.clone() }, warnings)
            }
        };
        let metadata = Metadata { digest: Some(zip.digest), size: Some(zip.size), ..metadata };
        let expected = &offered.metadata.mirror_hashes;
        if !expected.is_empty() && !metadata.all_hashes().any(|hash| expected.contains(&hash)) {
            return Err(Integrity::MirrorHashes(name.clone()).into());
        }
        Ok(Downloaded { zip, metadata, warnings })
    }
}
