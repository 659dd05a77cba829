//! Copies manifests and blobs between stores: children first, by digest. Nothing here writes a tag.

use std::sync::atomic::{AtomicUsize, Ordering};

use futures::future::{BoxFuture, FutureExt, try_join_all};
use futures::stream::{self, StreamExt, TryStreamExt};

use crate::manifest::EMPTY_CONFIG;
use crate::{Content, Descriptor, Error, Manifest, ReadOnlyTarget, Target};

/// Far above any real artifact. Without limits, a few indexes that repeat their children could describe a huge tree.
const MAX_DEPTH: usize = 4;
const MAX_MANIFESTS: usize = 1000;
/// How many children are copied at once. No provider has this many platforms.
const CONCURRENT_CHILDREN: usize = 32;

/// Wraps the content of each blob to report progress. It must not change the bytes.
pub type Observer<'a> = &'a (dyn Fn(&Descriptor, Content) -> Content + Sync);

/// Copies the trees of `children` from `source` to `target`, leaving out the blobs that `target` has.
pub async fn copy_children(
    source: &dyn ReadOnlyTarget,
    target: &dyn Target,
    children: &[Descriptor],
    observer: Observer<'_>,
) -> Result<(), Error> {
    Copy { source, target, observer, manifests: 0.into() }.children(children, 0).await
}

/// Like [`copy_children`], for manifests that have been read from `source` already.
pub async fn copy_manifests(
    source: &dyn ReadOnlyTarget,
    target: &dyn Target,
    manifests: &[&Manifest],
    observer: Observer<'_>,
) -> Result<(), Error> {
    let copy = &Copy { source, target, observer, manifests: 0.into() };
    let trees = stream::iter(manifests).map(Ok);
    trees.try_for_each_concurrent(CONCURRENT_CHILDREN, |manifest| copy.tree(manifest, 1)).await
}

/// Copies what `manifest` refers to, but not the manifest itself.
pub(crate) async fn copy_below(
    source: &dyn ReadOnlyTarget,
    target: &dyn Target,
    manifest: &Manifest,
) -> Result<(), Error> {
    Copy { source, target, observer: &|_, content| content, manifests: 0.into() }.below(manifest, 0).await
}

/// Stores the config that all artifacts share. It has two bytes, so it is also a cheap test of push access.
pub async fn push_empty_config(target: &dyn Target) -> Result<(), Error> {
    target.push_blob(&Descriptor::empty_config(), Content::from_bytes(EMPTY_CONFIG.into())).await
}

struct Copy<'a> {
    source: &'a dyn ReadOnlyTarget,
    target: &'a dyn Target,
    observer: Observer<'a>,
    manifests: AtomicUsize,
}

impl Copy<'_> {
    fn children<'a>(&'a self, children: &'a [Descriptor], depth: usize) -> BoxFuture<'a, Result<(), Error>> {
        let copy = move |child: &'a Descriptor| async move {
            let missing = || Error::Missing { place: format!("`{}`", self.source.name()), digest: child.digest };
            let manifest = self.source.manifest(child.digest).await?.ok_or_else(missing)?;
            self.tree(&manifest, depth + 1).await
        };
        stream::iter(children)
            .map(Ok)
            .try_for_each_concurrent(if depth == 0 { CONCURRENT_CHILDREN } else { 1 }, copy)
            .boxed()
    }

    async fn tree(&self, manifest: &Manifest, depth: usize) -> Result<(), Error> {
        self.below(manifest, depth).await?;
        self.target.push_manifest(manifest).await
    }

    async fn below(&self, manifest: &Manifest, depth: usize) -> Result<(), Error> {
        if depth > MAX_DEPTH || self.manifests.fetch_add(1, Ordering::Relaxed) >= MAX_MANIFESTS {
            let reason = format!("an artifact is over the limit of {MAX_DEPTH} levels or {MAX_MANIFESTS} manifests");
            return Err(Error::invalid(format!("`{}`", self.source.name()), reason));
        }
        let blobs = manifest.document().blobs().map(|blob| async move {
            let empty = Descriptor::empty_config();
            if blob.digest == empty.digest {
                // It can be mounted like any other blob, but never needs a download.
                let content = self.source.blob(&empty).wrap(|_| Content::from_bytes(EMPTY_CONFIG.into()));
                return self.target.push_blob(&empty, content).await;
            }
            let content = self.source.blob(blob).wrap(|content| (self.observer)(blob, content));
            self.target.push_blob(blob, content).await
        });
        try_join_all(blobs).await?;
        self.children(manifest.document().children(), depth).await
    }
}
