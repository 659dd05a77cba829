//! Reads a registry through a layout, so that each blob crosses the network once.

mod answers;
mod downloads;

mod repository;

use std::sync::Arc;
use std::time::Duration;

use futures::stream::TryStreamExt;

use self::answers::Answers;
use self::downloads::Downloads;
use self::repository::Repository;
use crate::{Descriptor, Error, Layout, ReadOnlyTarget, blocking};

#[derive(Clone)]
pub struct PullThrough {
    downloads: Arc<Downloads>,
    /// `None` if the registry answers every question itself.
    answers: Option<Arc<Answers>>,
    /// How long an answer is used again without asking.
    max_age: Duration,
}

/// Gives the layout each time that it is needed.
#[derive(Clone)]
struct Opener(Arc<dyn Fn() -> Result<Layout, Error> + Send + Sync>);

impl PullThrough {
    /// Keeps only blobs, so the registry's permissions stay in force. `after_download` may block.
    pub fn new(
        open: impl Fn() -> Result<Layout, Error> + Send + Sync + 'static,
        after_download: impl Fn(&Layout) + Send + Sync + 'static,
    ) -> Self {
        let downloads = Arc::new(Downloads::new(Opener(Arc::new(open)), Arc::new(after_download)));
        Self { downloads, answers: None, max_age: Duration::ZERO }
    }

    /// Also keeps tags, manifests and sizes, which answer during an outage. `on_outage` is given its cause.
    pub fn remembering(self, on_outage: impl Fn(&str) + Send + Sync + 'static) -> Self {
        Self { answers: Some(Arc::new(Answers::new(self.downloads.layout.clone(), Box::new(on_outage)))), ..self }
    }

    /// A view that does not ask the registry what it has answered within `max_age`, and so may be out of date.
    pub fn trusting_for(&self, max_age: Duration) -> Self {
        Self { max_age, ..self.clone() }
    }

    pub fn repository(&self, remote: Arc<dyn ReadOnlyTarget>) -> Arc<dyn ReadOnlyTarget> {
        Arc::new(Repository { cache: self.clone(), remote })
    }

    /// Gets a blob of one of those repositories into the layout, unless it seems to be there, whole or unpacked.
    pub async fn prefetch(&self, repository: &dyn ReadOnlyTarget, blob: &Descriptor) -> Result<(), Error> {
        let (layout, digest) = (self.downloads.layout.open().await?, blob.digest);
        let is_there = layout.blob_path(digest).exists() || layout.unpacked(digest).path().exists();
        if !(is_there && layout.answers_for(repository.name(), digest)) {
            repository.blob(blob).open(blob.size).try_next().await?;
        }
        Ok(())
    }

    /// Ends the downloads that are still going on, and removes their files.
    pub async fn stop(&self) {
        self.downloads.stop().await;
    }
}

impl Opener {
    async fn open(&self) -> Result<Layout, Error> {
        let open = self.0.clone();
        blocking(move || open()).await
    }
}
