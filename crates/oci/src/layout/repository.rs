//! One repository of a layout. It has its own tags, and shares all blobs with the others.

use std::io::ErrorKind;

use async_trait::async_trait;

use super::Layout;
use super::blobs::hash_file;
use super::index::Update;
use crate::repository::{digest_of, named, tags_of};
use crate::{Content, Descriptor, Digest, Error, Manifest, ReadOnlyTarget, Target, blocking};

pub(super) struct LayoutRepository {
    pub(super) layout: Layout,
    pub(super) name: String,
}

impl LayoutRepository {
    /// `false` if the blob has to be copied instead, as from another file system.
    async fn link(&self, descriptor: &Descriptor, content: &Content) -> Result<bool, Error> {
        let Some(cached) = content.cached().filter(|_| self.layout.0.links_to_cache) else { return Ok(false) };
        let (link, expected) = (self.layout.writer()?.scratch.new_path(), (descriptor.digest, descriptor.size));
        let linked = blocking(move || {
            let found = std::fs::hard_link(cached, &link).and_then(|()| hash_file(&link));
            found.is_ok_and(|found| found == expected).then_some(link)
        });
        let Some(link) = linked.await else { return Ok(false) };
        self.layout.add_blob(&link, descriptor.digest, descriptor.size).await.map(|()| true)
    }
}

#[async_trait]
impl ReadOnlyTarget for LayoutRepository {
    fn name(&self) -> &str {
        &self.name
    }

    async fn tags(&self) -> Result<Vec<String>, Error> {
        Ok(tags_of(&*self.layout.catalog()?, &self.name))
    }

    async fn tagged(&self, tag: &str) -> Result<Option<Manifest>, Error> {
        let Some(digest) = digest_of(&*self.layout.catalog()?, &self.name, tag) else { return Ok(None) };
        match self.manifest(digest).await? {
            None if !self.layout.treats_damage_as_absence() => {
                Err(Error::Missing { place: self.layout.place(), digest })
            }
            manifest => Ok(manifest),
        }
    }

    async fn manifest(&self, digest: Digest) -> Result<Option<Manifest>, Error> {
        let layout = self.layout.clone();
        blocking(move || layout.read_manifest(digest)).await
    }

    async fn blob_size(&self, digest: Digest) -> Result<Option<u64>, Error> {
        if self.layout.treats_damage_as_absence() {
            return Ok(self.layout.intact(digest).await);
        }
        Ok(self.layout.0.blobs.size(digest))
    }

    fn blob(&self, descriptor: &Descriptor) -> Content {
        let path = self.layout.blob_path(descriptor.digest);
        let missing = Error::Missing { place: self.layout.place(), digest: descriptor.digest };
        let content = Content::from_file(path.clone()).map_err(move |error| match error {
            Error::Io(io) if io.kind() == ErrorKind::NotFound => missing.clone(),
            other => other,
        });
        let content = content.verified(format!("`{}`", path.display()), descriptor);
        if self.layout.0.is_cache { content.cached_at(&path) } else { content }
    }
}

#[async_trait]
impl Target for LayoutRepository {
    async fn push_blob(&self, descriptor: &Descriptor, content: Content) -> Result<(), Error> {
        if !self.has_blob(descriptor).await? && !self.link(descriptor, &content).await? {
            let place = format!("a blob of `{}`", self.name);
            let pieces = content.size_checked(place.clone(), descriptor).open(0);
            self.layout.ingest()?.write(pieces, &place, Some(descriptor.digest), descriptor.size).await?;
        }
        Ok(())
    }

    async fn push_manifest(&self, manifest: &Manifest) -> Result<(), Error> {
        let (layout, manifest) = (self.layout.clone(), manifest.clone());
        blocking(move || layout.write_manifest(&manifest)).await
    }

    async fn tag(&self, tag: &str, manifest: &Manifest, before: Option<Digest>) -> Result<bool, Error> {
        self.push_manifest(manifest).await?;
        let after = Some(named(&self.name, tag, manifest.descriptor()));
        self.layout.writer()?.commit(Update { repository: self.name.clone(), tag: tag.to_owned(), before, after }).await
    }

    /// Only removes the tag: repositories share blobs, so [`Layout::sweep`] frees them.
    async fn delete(&self, tag: Option<&str>, digest: Digest) -> Result<(), Error> {
        let Some(tag) = tag else { return Ok(()) };
        let update = Update { repository: self.name.clone(), tag: tag.to_owned(), before: Some(digest), after: None };
        if self.layout.writer()?.commit(update).await? {
            return Ok(());
        }
        Err(Error::invalid(format!("`{}:{tag}`", self.name), "another process moved the tag, so it was not deleted"))
    }
}
