//! Downloads a zip into the staging layout. It is hashed, inflated for `h1:` and uploaded at the same time.
//!
//! The upload can start early because the checksum list gives the digest. It cannot finish unless the bytes match.

use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use futures::future::try_join;
use futures::stream::{StreamExt, TryStreamExt};
use oci::{ByteStream, Content, Descriptor, Digest, Repository};
use package::{Hashes, Inflated, MAX_ZIP_SIZE};
use tempfile::NamedTempFile;

use super::inflate::{MIN_SIZE_TO_INFLATE_EARLY, inflate};
use super::queue::{MIN_QUEUED_SIZE, SizeQueue, Slot};
use crate::artifact::ZIP;
use crate::cache::Cache;
use crate::error::{Error, Unusable};
use crate::event::Direction;
use crate::network::Network;
use crate::provenance::last_modified;
use crate::sources::ZipLocation;

/// How much the upload and the inflating each read at a time.
const PIECE: u64 = 256 << 10;
/// A response that has to queue for longer is closed and requested again later, since network buffers keep filling.
const MAX_OPEN_WAIT: Duration = Duration::from_millis(200);

#[derive(Clone)]
pub(super) struct HashedZip {
    pub(super) zip: Descriptor,
    /// A tarball has none.
    pub(super) hashes: Option<Hashes>,
    /// Its `Last-Modified`, if it was downloaded in this run.
    pub(super) modified_at: Option<u64>,
}

struct Opened {
    pieces: ByteStream,
    size: Option<u64>,
    slot: Option<Slot>,
    modified_at: Option<u64>,
}

pub(super) struct ZipDownload<'a> {
    pub(super) network: &'a Network,
    pub(super) cache: &'a Cache,
    pub(super) queue: &'a SizeQueue,
    pub(super) location: &'a ZipLocation,
    pub(super) media_type: &'static str,
    pub(super) name: &'a str,
    pub(super) digest: Option<Digest>,
    pub(super) label: &'a str,
    pub(super) upload_to: Option<&'a Repository>,
}

impl ZipDownload<'_> {
    pub(super) async fn run(&self) -> Result<HashedZip, Error> {
        let (layout, name) = (self.cache.staging()?, &format!("`{}`", self.name));
        let url =
            if let ZipLocation::Remote(request) = self.location { Some(net::redacted(&request.url)) } else { None };
        if let Some(digest) = self.digest
            && url.as_ref().is_none_or(|url| layout.answers_for(url, digest))
            && let Some(size) = layout.intact(digest).await
        {
            let hashing = self.hashes(digest, name, Inflated::default());
            let (hashes, ()) =
                try_join(hashing, self.upload(Some(size), Content::from_file(layout.blob_path(digest)))).await?;
            return Ok(HashedZip { zip: Descriptor::new(self.media_type, digest, size), hashes, modified_at: None });
        }
        let ingest = layout.ingest()?;
        let Opened { pieces, size, slot, modified_at } = self.open().await?;
        let arriving = ingest.follow(PIECE);
        let is_large_zip = self.media_type == ZIP && size.is_none_or(|size| size >= MIN_SIZE_TO_INFLATE_EARLY);
        let inflating = is_large_zip.then(|| inflate(arriving.open(0), Inflated::default()));
        // The slot is released once both the download and the upload have finished.
        let upload_slot = Arc::new(slot);
        let download_slot = upload_slot.clone();
        let stored = async move {
            let (digest, size) = ingest.write(pieces, name, self.digest, MAX_ZIP_SIZE).await?;
            drop(download_slot);
            url.map(|url| layout.note_source(&url, digest)).transpose()?;
            let inflated = match inflating {
                Some(inflating) => inflating.await.unwrap_or_default(),
                None => Inflated::default(),
            };
            let hashes = self.hashes(digest, name, inflated).await?;
            Ok(HashedZip { zip: Descriptor::new(self.media_type, digest, size), hashes, modified_at })
        };
        let uploaded = async move {
            let _slot = upload_slot;
            self.upload(size, arriving).await
        };
        // The download comes first, so that its error is the one reported.
        Ok(try_join(stored, uploaded).await?.0)
    }

    async fn hashes(&self, digest: Digest, name: &str, inflated: Inflated) -> Result<Option<Hashes>, Error> {
        if self.media_type == ZIP { self.cache.hash_staged(digest, name, inflated).await.map(Some) } else { Ok(None) }
    }

    async fn open(&self) -> Result<Opened, Error> {
        let local = |pieces, size| Ok(Opened { pieces, size: Some(size), slot: None, modified_at: None });
        let request = match self.location {
            ZipLocation::Remote(request) => &**request,
            ZipLocation::Local(path) => {
                return local(Content::from_file(path.clone()).open(0), fs_err::metadata(path)?.len());
            }
            ZipLocation::Unpacked(files) => {
                let (files, zip) = (files.clone(), NamedTempFile::new_in(self.cache.staging()?.scratch_folder()?)?);
                let zip = oci::blocking(move || files.write_zip(&zip).map(|()| zip)).await?;
                let (size, pieces) =
                    (zip.as_file().metadata()?.len(), Content::from_file(zip.path().to_owned()).open(0));
                // The stream owns the file, which is removed with it.
                return local(pieces.inspect(move |_| _ = &zip).boxed(), size);
            }
        };
        let mut download = self.network.client.download(request.clone(), 0).await?;
        let slot = match download.length() {
            Some(size) if size > MAX_ZIP_SIZE => return Err(Unusable::ZipTooLarge(self.name.to_owned()).into()),
            Some(size) if size >= MIN_QUEUED_SIZE => {
                let mut entering = pin!(self.queue.enter(size));
                let mut slot = tokio::time::timeout(MAX_OPEN_WAIT, &mut entering).await.ok();
                if slot.is_none() {
                    drop(download);
                    slot = Some(entering.await);
                    download = self.network.client.download(request.clone(), 0).await?;
                }
                slot
            }
            _ => None,
        };
        let modified_at = last_modified(download.header("last-modified"));
        let (pieces, size) = download.into_content();
        let meter = self.network.events.meter(Direction::Download, self.label.to_owned(), size);
        Ok(Opened { pieces: meter.watch(pieces.err_into().boxed(), 0), size, slot, modified_at })
    }

    /// If the digest or the size is not known in advance, the zip is uploaded later, with its manifest.
    async fn upload(&self, size: Option<u64>, content: Content) -> Result<(), Error> {
        let (Some(target), Some(digest), Some(size)) = (self.upload_to, self.digest, size) else { return Ok(()) };
        let content = self.network.events.meter(Direction::Upload, self.label.to_owned(), Some(size)).observe(content);
        Ok(target.push_blob(&Descriptor::new(self.media_type, digest, size), content).await?)
    }
}
