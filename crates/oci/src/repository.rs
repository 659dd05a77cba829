//! What every store offers: a repository to read from, and perhaps to write to.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;

use crate::{ByteStream, Content, Descriptor, Digest, Error, Manifest};

/// The annotation that names an entry of a layout's `index.json`, here as `<repository>:<tag>`.
pub(crate) const REF_NAME: &str = oci_spec::image::ANNOTATION_REF_NAME;

/// Repository, then tag.
pub type Catalog = BTreeMap<String, BTreeMap<String, Descriptor>>;

pub type Repository = Arc<dyn Target>;

/// A repository to read from. One that does not exist is empty.
///
/// Each repository has its own tags. In a registry it also has its own manifests and blobs, whereas the repositories
/// of a layout or a bundle share them.
#[async_trait]
pub trait ReadOnlyTarget: Send + Sync {
    /// The repository's name, with its host if it has one.
    fn name(&self) -> &str;

    /// Every tag, in no particular order.
    async fn tags(&self) -> Result<Vec<String>, Error>;

    async fn tagged(&self, tag: &str) -> Result<Option<Manifest>, Error>;

    /// The manifest with the exact bytes that were pushed, checked against `digest`.
    async fn manifest(&self, digest: Digest) -> Result<Option<Manifest>, Error>;

    /// The digest that a tag points at.
    async fn resolve(&self, tag: &str) -> Result<Option<Digest>, Error> {
        Ok(self.tagged(tag).await?.map(|manifest| manifest.digest()))
    }

    async fn has_manifest(&self, digest: Digest) -> Result<bool, Error> {
        Ok(self.manifest(digest).await?.is_some())
    }

    /// A bundle that is being written answers for the store that will import it: it reports the blobs that were
    /// pushed to this repository, and those that were sent to it earlier.
    async fn blob_size(&self, digest: Digest) -> Result<Option<u64>, Error>;

    /// Whether the blob is present with this size. A registry does not compare the size.
    async fn has_blob(&self, descriptor: &Descriptor) -> Result<bool, Error> {
        Ok(self.blob_size(descriptor.digest).await? == Some(descriptor.size))
    }

    /// The blob's bytes, checked against the descriptor as they are read. An absent blob gives [`Error::Missing`].
    fn blob(&self, descriptor: &Descriptor) -> Content;

    /// Some of the blob's bytes, which nothing checks. `None` if the store gives only the whole blob.
    async fn blob_part(&self, descriptor: &Descriptor, bytes: Range<u64>) -> Result<Option<ByteStream>, Error> {
        Ok(Some(self.blob(descriptor).range(bytes.start, bytes.end - bytes.start)))
    }

    /// The manifests whose subject is `digest`, or `None` without a referrers API, which only some registries have.
    async fn referrers(&self, _digest: Digest) -> Result<Option<Vec<Descriptor>>, Error> {
        Ok(None)
    }
}

/// A repository to write to.
#[async_trait]
pub trait Target: ReadOnlyTarget {
    /// Stores the blob. If the repository has it already, `content` is not read.
    ///
    /// Content that does not match the descriptor gives [`Error::Damaged`], except that a registry reports a wrong
    /// digest itself, as [`Error::Refused`]. A bundle reads the content, and so fails, only when it is written.
    async fn push_blob(&self, descriptor: &Descriptor, content: Content) -> Result<(), Error>;

    /// Stores the manifest without a tag. Only a registry refuses one that refers to something absent.
    async fn push_manifest(&self, manifest: &Manifest) -> Result<(), Error>;

    /// Stores `manifest` under `tag` if the tag still points at `before`, or already at `manifest`.
    ///
    /// `false` means that another writer changed the tag. A registry cannot compare and write in one step, so there
    /// two writers at the same moment may both get `true`, and must look again after [`Target::settling_time`].
    async fn tag(&self, tag: &str, manifest: &Manifest, before: Option<Digest>) -> Result<bool, Error>;

    /// How long after a change another writer may still act on what it read before. `None` if it cannot.
    fn settling_time(&self) -> Option<Duration> {
        None
    }

    /// Removes a manifest, with its tag if it has one. The caller has made sure that no other tag needs it.
    ///
    /// Deleting what is absent succeeds, and a tag that has moved to another digest is kept. A layout reports that as
    /// an error, and keeps the manifest until [`crate::Layout::sweep`]. A bundle refuses every delete.
    async fn delete(&self, tag: Option<&str>, digest: Digest) -> Result<(), Error>;
}

/// Groups the entries of an `index.json` by repository and tag. Also returns those not named `<repository>:<tag>`.
pub(crate) fn catalog(entries: Vec<Descriptor>) -> (Catalog, Vec<Descriptor>) {
    let (mut catalog, mut others) = (Catalog::new(), Vec::new());
    for entry in entries {
        match entry.annotations.get(REF_NAME).and_then(|name| name.rsplit_once(':')) {
            Some((repository, tag)) => {
                catalog.entry(repository.to_owned()).or_default().insert(tag.to_owned(), entry.clone());
            }
            None => others.push(entry),
        }
    }
    (catalog, others)
}

/// The entry of `index.json` that tags a manifest.
pub(crate) fn named(repository: &str, tag: &str, manifest: Descriptor) -> Descriptor {
    Descriptor { annotations: [(REF_NAME.to_owned(), format!("{repository}:{tag}"))].into(), ..manifest }
}

/// The tags of one repository of a catalog.
pub(crate) fn tags_of(catalog: &Catalog, repository: &str) -> Vec<String> {
    catalog.get(repository).into_iter().flat_map(BTreeMap::keys).cloned().collect()
}

pub(crate) fn digest_of(catalog: &Catalog, repository: &str, tag: &str) -> Option<Digest> {
    Some(catalog.get(repository)?.get(tag)?.digest)
}
