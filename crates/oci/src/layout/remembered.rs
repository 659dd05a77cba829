//! A repository of a cache, with the tags that one origin gave.
//!
//! Each tag is a file outside `index.json`. So no other origin sees it, the cache never looks like a store, and opening
//! the cache costs the same however much is in it.

use std::io::ErrorKind;
use std::path::PathBuf;

use async_trait::async_trait;

use super::blobs::touch;
use super::repository::LayoutRepository;
use crate::{Content, Descriptor, Digest, Error, Manifest, ReadOnlyTarget, Target};

pub(super) const ORIGINS: &str = "origins";

pub(super) struct Remembered {
    contents: LayoutRepository,
    folder: PathBuf,
}

impl Remembered {
    pub(super) fn new(contents: LayoutRepository, origin: Digest) -> Self {
        Self { folder: contents.layout.0.root.join(ORIGINS).join(origin.hex()), contents }
    }
}

#[async_trait]
impl ReadOnlyTarget for Remembered {
    fn name(&self) -> &str {
        self.contents.name()
    }

    async fn tags(&self) -> Result<Vec<String>, Error> {
        let files = std::fs::read_dir(&self.folder).into_iter().flatten().flatten();
        Ok(files.filter_map(|file| file.file_name().into_string().ok()).collect())
    }

    async fn tagged(&self, tag: &str) -> Result<Option<Manifest>, Error> {
        let file = self.folder.join(tag);
        let Some(digest) = std::fs::read_to_string(&file).ok().and_then(|text| text.parse().ok()) else {
            return Ok(None);
        };
        if self.contents.layout.writer().is_ok() {
            touch(&file).ok();
        }
        self.manifest(digest).await
    }

    async fn manifest(&self, digest: Digest) -> Result<Option<Manifest>, Error> {
        self.contents.manifest(digest).await
    }

    async fn blob_size(&self, digest: Digest) -> Result<Option<u64>, Error> {
        self.contents.blob_size(digest).await
    }

    fn blob(&self, descriptor: &Descriptor) -> Content {
        self.contents.blob(descriptor)
    }
}

#[async_trait]
impl Target for Remembered {
    async fn push_blob(&self, descriptor: &Descriptor, content: Content) -> Result<(), Error> {
        self.contents.push_blob(descriptor, content).await
    }

    async fn push_manifest(&self, manifest: &Manifest) -> Result<(), Error> {
        self.contents.push_manifest(manifest).await
    }

    /// What another process has remembered in the meantime is no better, so it is replaced.
    async fn tag(&self, tag: &str, manifest: &Manifest, _before: Option<Digest>) -> Result<bool, Error> {
        self.push_manifest(manifest).await?;
        let scratch = &self.contents.layout.writer()?.scratch;
        fs_err::create_dir_all(&self.folder)?;
        scratch.replace_unsynced(&self.folder.join(tag), manifest.digest().to_string().as_bytes())?;
        Ok(true)
    }

    async fn delete(&self, tag: Option<&str>, _digest: Digest) -> Result<(), Error> {
        match tag.map(|tag| fs_err::remove_file(self.folder.join(tag))) {
            Some(Err(error)) if error.kind() != ErrorKind::NotFound => Err(error.into()),
            _ => Ok(()),
        }
    }
}
