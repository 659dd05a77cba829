//! A target that records what is copied to it, and then writes all of it as one reproducible tar.

use std::collections::{BTreeMap, HashMap};
use std::path::Path;
use std::sync::{Arc, Mutex};

use async_trait::async_trait;
use futures::stream;

use super::FORMAT_KEY;
use super::archive::{BundleSigner, WriteError, Written, write_tar};
use super::output::Output;
use crate::repository::{digest_of, named, tags_of};
use crate::{Catalog, Content, Descriptor, Digest, Error, Manifest, ReadOnlyTarget, Repository, Target, encode};

#[derive(Clone)]
pub struct BundleWriter(Arc<Shared>);

struct Shared {
    /// The sizes of the blobs that each repository has after the import: those sent earlier, and those in this bundle.
    present: Mutex<HashMap<(String, Digest), Option<u64>>>,
    blobs: Mutex<BTreeMap<Digest, (u64, Content)>>,
    catalog: Mutex<Catalog>,
}

impl BundleWriter {
    /// The bundle will leave out the blobs that `sent` lists for the same repository. Their sizes may be unknown.
    pub fn new(sent: HashMap<(String, Digest), Option<u64>>) -> Self {
        Self(Arc::new(Shared { present: sent.into(), blobs: Mutex::default(), catalog: Mutex::default() }))
    }

    pub fn repository(&self, name: String) -> Repository {
        Arc::new(WriterRepository { writer: self.clone(), name })
    }

    /// Writes the tar to `path`, or to parts of `split` bytes. The files get their names once all are complete.
    ///
    /// `format` is the lowest format version whose readers know every kind of artifact in the bundle. Up to
    /// `downloads` blobs are read at a time if they come from a registry.
    pub async fn write(
        &self,
        path: &Path,
        split: Option<u64>,
        format: u32,
        downloads: usize,
        signer: Option<Box<dyn BundleSigner>>,
    ) -> Result<Written, WriteError> {
        let entries = self.0.catalog.lock().unwrap().values().flat_map(|tags| tags.values().cloned()).collect();
        let annotations = [(FORMAT_KEY.to_owned(), format.to_string())].into();
        let index = encode::index(None, entries, annotations);
        let blobs = self.0.blobs.lock().unwrap().clone();
        // A disk is read and written fastest in order.
        let at_once = if blobs.values().any(|(_, content)| content.remote().is_some()) { downloads } else { 1 };
        write_tar(Output::new(path, split)?, index, blobs, at_once, signer).await
    }
}

struct WriterRepository {
    writer: BundleWriter,
    name: String,
}

impl WriterRepository {
    fn pushed(&self, digest: Digest) -> Option<Content> {
        self.writer.0.blobs.lock().unwrap().get(&digest).map(|(_, content)| content.clone())
    }
}

#[async_trait]
impl ReadOnlyTarget for WriterRepository {
    fn name(&self) -> &str {
        &self.name
    }

    async fn tags(&self) -> Result<Vec<String>, Error> {
        Ok(tags_of(&self.writer.0.catalog.lock().unwrap(), &self.name))
    }

    async fn tagged(&self, tag: &str) -> Result<Option<Manifest>, Error> {
        let Some(digest) = digest_of(&self.writer.0.catalog.lock().unwrap(), &self.name, tag) else { return Ok(None) };
        self.manifest(digest).await
    }

    async fn manifest(&self, digest: Digest) -> Result<Option<Manifest>, Error> {
        let Some(content) = self.pushed(digest) else { return Ok(None) };
        Manifest::parse(&self.name, content.read_all().await?, Some(digest)).map(Some)
    }

    async fn blob_size(&self, digest: Digest) -> Result<Option<u64>, Error> {
        Ok(self.writer.0.present.lock().unwrap().get(&(self.name.clone(), digest)).copied().flatten())
    }

    async fn has_blob(&self, descriptor: &Descriptor) -> Result<bool, Error> {
        let size = self.writer.0.present.lock().unwrap().get(&(self.name.clone(), descriptor.digest)).copied();
        Ok(size.is_some_and(|size| size.is_none_or(|size| size == descriptor.size)))
    }

    fn blob(&self, descriptor: &Descriptor) -> Content {
        let missing = Error::Missing { place: "the bundle".to_owned(), digest: descriptor.digest };
        match self.pushed(descriptor.digest) {
            Some(content) => content.verified(format!("a blob of `{}`", self.name), descriptor),
            None => Content::new(move |_| stream::iter([Err(missing.clone())])),
        }
    }
}

#[async_trait]
impl Target for WriterRepository {
    async fn push_blob(&self, descriptor: &Descriptor, content: Content) -> Result<(), Error> {
        if !self.has_blob(descriptor).await? {
            let content = content.verified(format!("a blob of `{}`", self.name), descriptor);
            self.writer.0.blobs.lock().unwrap().insert(descriptor.digest, (descriptor.size, content));
            self.writer.0.present.lock().unwrap().insert((self.name.clone(), descriptor.digest), Some(descriptor.size));
        }
        Ok(())
    }

    async fn push_manifest(&self, manifest: &Manifest) -> Result<(), Error> {
        let entry = (manifest.bytes().len() as u64, Content::from_bytes(manifest.bytes().clone()));
        self.writer.0.blobs.lock().unwrap().insert(manifest.digest(), entry);
        Ok(())
    }

    async fn tag(&self, tag: &str, manifest: &Manifest, before: Option<Digest>) -> Result<bool, Error> {
        self.push_manifest(manifest).await?;
        let mut catalog = self.writer.0.catalog.lock().unwrap();
        let current = digest_of(&catalog, &self.name, tag);
        if current != before && current != Some(manifest.digest()) {
            return Ok(false);
        }
        catalog
            .entry(self.name.clone())
            .or_default()
            .insert(tag.to_owned(), named(&self.name, tag, manifest.descriptor()));
        Ok(true)
    }

    async fn delete(&self, _tag: Option<&str>, _digest: Digest) -> Result<(), Error> {
        Err(Error::invalid(&self.name, "cannot delete from a bundle"))
    }
}
