//! Downloads a module's files, and packs them into a zip in the staging layout.

use std::path::Path;
use std::sync::Arc;

use futures::stream::{StreamExt, TryStreamExt};
use model::Address;
use oci::{Content, Descriptor, Layout};
use package::{Contents, MAX_ZIP_SIZE};

use crate::artifact::ZIP;
use crate::error::Error;
use crate::event::Direction;
use crate::network::Network;
use crate::provenance::{Provenance, last_modified};
use crate::sources::Files;

/// The downloaded files are in `folder`, which must outlive the result.
pub(super) async fn download(
    network: &Network,
    address: &Address,
    files: &Files,
    label: &str,
    folder: &Path,
) -> Result<(Arc<Contents>, Option<Provenance>), Error> {
    let folder = folder.to_owned();
    let (contents, provenance) = match files {
        Files::Local(contents) => return Ok((contents.clone(), None)),
        Files::Git { url, reference } => {
            let location = git::Location::from(url.clone()).needed_in(&network.callers.folder_of(address));
            let (contents, committed_at) =
                git::check_out(&network.client, location, reference.as_deref(), &folder).await?;
            (contents, Provenance::new(url).dated(committed_at))
        }
        Files::Archive { request, checksum } => {
            let download = network.client.download((**request).clone(), 0).await?;
            let provenance = Provenance::new(&request.url).dated(last_modified(download.header("last-modified")));
            let (pieces, size) = download.into_content();
            let meter = network.events.meter(Direction::Download, label.to_owned(), size);
            let pieces = meter.watch(pieces.err_into().boxed(), 0);
            // No tag will ever refer to the archive, so it is kept out of the cache.
            let temporary = Layout::create(&folder.join("download"))?;
            let url = net::redacted(&request.url);
            let (digest, _) = temporary.ingest()?.write(pieces, &url, None, MAX_ZIP_SIZE).await?;
            let (archive, checksum) = (temporary.blob_path(digest), checksum.clone());
            let contents = oci::blocking(move || {
                checksum.map_or(Ok(()), |checksum| checksum.check(&archive))?;
                package::unpack(&archive, &folder)
            });
            (contents.await?, provenance)
        }
    };
    Ok((Arc::new(contents), Some(provenance)))
}

/// Returns the zip's descriptor, and warnings about files that were left out.
pub(super) async fn pack(
    contents: Arc<Contents>,
    name: &str,
    layout: &Layout,
) -> Result<(Descriptor, Vec<String>), Error> {
    let zip = tempfile::NamedTempFile::new_in(layout.scratch_folder()?)?;
    let file = zip.reopen()?;
    let warnings = oci::blocking(move || contents.write_zip(file)).await?;
    Ok((store_zip(zip.path(), name, layout).await?, warnings))
}

pub(super) async fn store_zip(zip: &Path, name: &str, layout: &Layout) -> Result<Descriptor, Error> {
    let pieces = Content::from_file(zip.to_owned()).open(0);
    let (digest, size) = layout.ingest()?.write(pieces, name, None, MAX_ZIP_SIZE).await?;
    Ok(Descriptor::new(ZIP, digest, size))
}
