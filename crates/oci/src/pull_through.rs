//! Reads a registry through a layout, so that each blob crosses the network once.

use std::ops::Range;
use std::sync::{Arc, LazyLock};
use std::time::Duration;

use async_trait::async_trait;
use futures::stream::{self, TryStreamExt};

use crate::{
    ByteStream, Content, Descriptor, Digest, Error, Layout, Manifest, ReadOnlyTarget, Recent, blocking, layout,
};

/// Many clients may ask the same within moments, but one that tries again after a `publish` must see the change.
const REMEMBERED_FOR: Duration = Duration::from_secs(5);

type Open = Box<dyn FnOnce() -> Result<Layout, Error> + Send>;

#[derive(Clone)]
pub struct PullThrough(Arc<Shared>);

/// The keys start with the repository's name.
struct Shared {
    layout: LazyLock<Result<Layout, Error>, Open>,
    tags: Recent<String, Vec<String>>,
    manifests: Recent<(String, String), Option<Manifest>>,
    sizes: Recent<(String, Digest), Option<u64>>,
}

impl PullThrough {
    /// `open` is called when the first blob is read.
    pub fn new(open: impl FnOnce() -> Result<Layout, Error> + Send + 'static) -> Self {
        Self(Arc::new(Shared {
            layout: LazyLock::new(Box::new(open)),
            tags: Recent::new(REMEMBERED_FOR),
            manifests: Recent::new(REMEMBERED_FOR),
            sizes: Recent::new(REMEMBERED_FOR),
        }))
    }

    pub fn repository(&self, remote: Arc<dyn ReadOnlyTarget>) -> Arc<dyn ReadOnlyTarget> {
        Arc::new(Repository { shared: self.0.clone(), remote })
    }

    /// Gets a blob of one of those repositories into the layout, unless it seems to be there.
    pub async fn prefetch(&self, repository: &dyn ReadOnlyTarget, blob: &Descriptor) -> Result<(), Error> {
        if !self.0.clone().has(repository.name(), blob.digest).await? {
            repository.blob(blob).open(blob.size).try_next().await?;
        }
        Ok(())
    }
}

impl Shared {
    async fn has(self: Arc<Self>, repository: &str, digest: Digest) -> Result<bool, Error> {
        let layout = self.layout().await?;
        Ok(layout.blob_path(digest).exists() && layout.answers_for(repository, digest))
    }

    async fn layout(self: Arc<Self>) -> Result<Layout, Error> {
        blocking(move || self.layout.clone()).await
    }
}

struct Repository {
    shared: Arc<Shared>,
    remote: Arc<dyn ReadOnlyTarget>,
}

#[async_trait]
impl ReadOnlyTarget for Repository {
    fn name(&self) -> &str {
        self.remote.name()
    }

    async fn tags(&self) -> Result<Vec<String>, Error> {
        self.shared.tags.memo().try_get(self.name().to_owned(), self.remote.tags()).await
    }

    async fn tagged(&self, tag: &str) -> Result<Option<Manifest>, Error> {
        self.shared.manifests.memo().try_get((self.name().to_owned(), tag.to_owned()), self.remote.tagged(tag)).await
    }

    async fn manifest(&self, digest: Digest) -> Result<Option<Manifest>, Error> {
        let key = (self.name().to_owned(), digest.to_string());
        self.shared.manifests.memo().try_get(key, self.remote.manifest(digest)).await
    }

    /// The registry is asked even if the layout has the blob, so that its permissions stay in force.
    async fn blob_size(&self, digest: Digest) -> Result<Option<u64>, Error> {
        self.shared.sizes.memo().try_get((self.name().to_owned(), digest), self.remote.blob_size(digest)).await
    }

    /// The first byte comes only after all of them have been checked.
    fn blob(&self, descriptor: &Descriptor) -> Content {
        let (shared, remote, blob) = (self.shared.clone(), self.remote.clone(), descriptor.clone());
        Content::new(move |offset| {
            let (shared, remote, blob) = (shared.clone(), remote.clone(), blob.clone());
            let pieces = async move {
                let file = layout::pull(&shared.layout().await?, &blob, remote.blob(&blob), remote.name()).await?;
                Ok::<_, Error>(Content::from_open_file(file).open(offset))
            };
            stream::once(pieces).try_flatten()
        })
    }

    /// A part is not kept, so the layout answers only if it has the whole blob.
    async fn blob_part(&self, descriptor: &Descriptor, bytes: Range<u64>) -> Result<Option<ByteStream>, Error> {
        if self.shared.clone().has(self.name(), descriptor.digest).await? {
            return Ok(None);
        }
        self.remote.blob_part(descriptor, bytes).await
    }

    async fn referrers(&self, digest: Digest) -> Result<Option<Vec<Descriptor>>, Error> {
        self.remote.referrers(digest).await
    }
}
