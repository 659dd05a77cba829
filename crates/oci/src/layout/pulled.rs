//! Blobs that a layout keeps without a tag, because they were pulled through it.

use std::fs::File;
use std::path::Path;

use super::blobs::hash_reader;
use super::marker::Marker;
use super::{Ingest, Layout};
use crate::{Descriptor, Error, blocking};

/// The blob, open and checked, if the layout has it from that `repository` or another process is getting it.
///
/// Otherwise `write` has to download it.
pub(crate) async fn pull<F: Future<Output = Result<(), Error>>>(
    layout: &Layout,
    blob: &Descriptor,
    repository: &str,
    write: impl FnOnce(Ingest) -> F,
) -> Result<Option<File>, Error> {
    let (marker, path) = (Marker::of_blob(&layout.0.root, blob.digest), &layout.blob_path(blob.digest));
    let kept = || async move {
        if layout.answers_for(repository, blob.digest) { open_intact(path, blob).await } else { None }
    };
    if let Some(file) = kept().await {
        marker.note_use();
        return Ok(Some(file));
    }
    let download = async {
        if let Some(file) = kept().await {
            return Ok(Some(file));
        }
        write(layout.ingest()?.noting_source(repository)).await.map(|()| None)
    };
    marker.exclusively(download).await?
}

async fn open_intact(path: &Path, blob: &Descriptor) -> Option<File> {
    let (path, expected) = (path.to_owned(), (blob.digest, blob.size));
    blocking(move || File::open(path).ok().filter(|file| hash_reader(file).is_ok_and(|found| found == expected))).await
}
