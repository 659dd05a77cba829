//! The readers of a blob share one download, which goes to the disk at its own pace.
//!
//! So a slow reader keeps no connection to the registry open, and one that leaves wastes nothing.

use std::collections::HashMap;
use std::io;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use futures::stream::{StreamExt, TryStreamExt};
use tokio::sync::watch;
use tokio::task::JoinSet;

use super::Opener;
use crate::{ByteStream, Content, Descriptor, Digest, Error, Ingest, Layout, ReadOnlyTarget, blocking, layout};

/// How much one reader gets at a time.
const PIECE: u64 = 64 << 10;
/// How long a blob that has been checked is given out without hashing it again.
const CHECKED_FOR: Duration = Duration::from_secs(10);

type AfterDownload = Arc<dyn Fn(&Layout) + Send + Sync>;

pub(super) struct Downloads {
    pub(super) layout: Opener,
    after_download: AfterDownload,
    /// By repository and digest.
    current: Mutex<HashMap<(String, Digest), Download>>,
    tasks: Mutex<JoinSet<()>>,
}

#[derive(Clone)]
pub(super) struct Download(watch::Receiver<State>);

#[derive(Clone, Default)]
struct State {
    /// `None` while the layout's copy is checked, or another process is waited for.
    content: Option<Content>,
    error: Option<Error>,
}

impl Downloads {
    pub(super) fn new(layout: Opener, after_download: AfterDownload) -> Self {
        Self { layout, after_download, current: Mutex::default(), tasks: Mutex::default() }
    }

    /// Whether the layout seems to have the blob from that repository.
    pub(super) async fn has(&self, repository: &str, digest: Digest) -> bool {
        let has = |layout: Layout| layout.blob_path(digest).exists() && layout.answers_for(repository, digest);
        self.layout.open().await.is_ok_and(has)
    }

    /// Starts the download, unless it is going on or has just succeeded.
    pub(super) fn join(self: &Arc<Self>, remote: &dyn ReadOnlyTarget, blob: &Descriptor) -> Download {
        let (key, mut current) = ((remote.name().to_owned(), blob.digest), self.current.lock().unwrap());
        if let Some(download) = current.get(&key) {
            return download.clone();
        }
        let (sender, receiver) = watch::channel(State::default());
        current.insert(key.clone(), Download(receiver.clone()));
        let (downloads, source, blob) = (self.clone(), remote.blob(blob), blob.clone());
        let mut tasks = self.tasks.lock().unwrap();
        while tasks.try_join_next().is_some() {}
        tasks.spawn(async move {
            let show = |content| sender.send_modify(|state| state.content = Some(content));
            let error = downloads.run(&key.0, &blob, source, show).await.err();
            if error.is_none() {
                tokio::time::sleep(CHECKED_FOR).await;
            }
            downloads.current.lock().unwrap().remove(&key);
            sender.send_modify(|state| state.error = error);
        });
        Download(receiver)
    }

    async fn run(
        &self,
        repository: &str,
        blob: &Descriptor,
        source: Content,
        show: impl Fn(Content),
    ) -> Result<(), Error> {
        let place = &format!("a blob of `{repository}`");
        let write = async |ingest: Ingest| {
            show(ingest.follow(PIECE));
            ingest.write(source.open(0), place, Some(blob.digest), blob.size).await.map(drop)
        };
        let layout = match self.layout.open().await {
            Ok(layout) => layout,
            Err(error) => {
                tracing::warn!("{place} is not kept for later requests: {error}");
                return write(Ingest::temporary()?).await;
            }
        };
        if let Some(kept) = layout::pull(&layout, blob, repository, write).await? {
            show(Content::from_open_file(kept));
        } else {
            let after_download = self.after_download.clone();
            blocking(move || after_download(&layout)).await;
        }
        Ok(())
    }

    pub(super) async fn stop(&self) {
        let mut tasks = std::mem::take(&mut *self.tasks.lock().unwrap());
        tasks.shutdown().await;
        self.current.lock().unwrap().clear();
    }
}

impl Download {
    pub(super) async fn open(mut self, offset: u64) -> Result<ByteStream, Error> {
        let content = self.0.wait_for(|state| state.content.is_some()).await.ok().and_then(|it| it.content.clone());
        let Some(content) = content else { return Err(self.error().await) };
        // A reader of the growing file sees only that it has ended early.
        let explained = move |_| {
            let download = self.clone();
            async move { Err(download.error().await) }
        };
        Ok(content.open(offset).or_else(explained).boxed())
    }

    async fn error(mut self) -> Error {
        let error = self.0.wait_for(|state| state.error.is_some()).await.ok().and_then(|it| it.error.clone());
        error.unwrap_or_else(|| io::Error::other("the downloaded blob cannot be read").into())
    }
}
