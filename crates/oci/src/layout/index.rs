//! A layout's `index.json`: read when it changes, and written for many tags at once.

use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::time::SystemTime;

use tokio::sync::oneshot;
use tokio::time::Instant;

use super::scratch::Scratch;
use super::{INDEX_FILE, Layout};
use crate::repository::{catalog, digest_of};
use crate::{Annotations, Catalog, Descriptor, Digest, Document, Error, blocking, encode};

pub(super) const LOCK: &str = "index.lock";
/// The pause after a rewrite, as a multiple of its duration. This limits the time spent on rewrites of a large index.
const PAUSE_FACTOR: u32 = 20;

pub(super) struct Change {
    pub(super) repository: String,
    pub(super) tag: String,
    pub(super) before: Option<Digest>,
    pub(super) after: Option<Descriptor>,
}

type Waiting = (Change, oneshot::Sender<Result<bool, Error>>);
type FileVersion = Option<(SystemTime, u64)>;

pub(super) struct Index {
    root: PathBuf,
    /// Whether an invalid file reads as empty, as it would after [`repair`].
    preview: bool,
    cached: Mutex<(FileVersion, Arc<Catalog>)>,
    waiting: Mutex<Vec<Waiting>>,
    next_rewrite: tokio::sync::Mutex<Instant>,
}

impl Index {
    pub(super) fn new(root: &Path, preview: bool) -> Self {
        let (cached, waiting) = Default::default();
        Self { root: root.to_owned(), preview, cached, waiting, next_rewrite: Instant::now().into() }
    }

    pub(super) fn catalog(&self) -> Result<Arc<Catalog>, Error> {
        let mut cached = self.cached.lock().unwrap();
        let file_version = self.file_version();
        if file_version != cached.0 {
            let entries = match read(&self.root) {
                Err(error @ Error::Invalid { .. }) if self.preview => {
                    tracing::warn!("{error}; it would be renamed to `index.json.damaged`");
                    Vec::new()
                }
                document => document?.manifests.unwrap_or_default(),
            };
            *cached = (file_version, Arc::new(catalog(entries).0));
        }
        Ok(cached.1.clone())
    }

    fn file_version(&self) -> FileVersion {
        let metadata = std::fs::metadata(self.root.join(INDEX_FILE)).ok()?;
        Some((metadata.modified().ok()?, metadata.len()))
    }
}

impl Layout {
    /// Applies the change together with all others that are waiting. `false` if the tag was not as expected.
    pub(super) async fn commit(&self, change: Change) -> Result<bool, Error> {
        let (sender, outcome) = oneshot::channel();
        self.0.index.waiting.lock().unwrap().push((change, sender));
        let layout = self.clone();
        // A task of its own, because other changes depend on it even if this caller is cancelled.
        tokio::spawn(async move {
            let mut next_rewrite = layout.0.index.next_rewrite.lock().await;
            if layout.0.index.waiting.lock().unwrap().is_empty() {
                return;
            }
            tokio::time::sleep_until(*next_rewrite).await;
            let waiting = std::mem::take(&mut *layout.0.index.waiting.lock().unwrap());
            let (changes, senders): (Vec<_>, Vec<_>) = waiting.into_iter().unzip();
            let writer = layout.clone();
            let outcome = blocking(move || writer.rewrite(changes)).await;
            if let Ok((_, earliest)) = outcome {
                *next_rewrite = earliest;
            }
            for (number, sender) in senders.into_iter().enumerate() {
                sender.send(outcome.as_ref().map(|(applied, _)| applied[number]).map_err(Clone::clone)).ok();
            }
        });
        outcome.await.expect("every waiting change gets an answer")
    }

    /// Returns which changes applied, and when the next rewrite may start.
    fn rewrite(&self, changes: Vec<Change>) -> Result<(Vec<bool>, Instant), Error> {
        let (index, scratch) = (&self.0.index, self.scratch()?);
        let _lock = lock(&index.root)?;
        let started = Instant::now();
        let mut document = read(&index.root)?;
        let (mut tags, others) = catalog(document.manifests.take().unwrap_or_default());
        let applied = changes.into_iter().map(|change| self.apply(&mut tags, change)).collect();
        tags.retain(|_, tags| !tags.is_empty());
        let named = tags.values().flat_map(|tags| tags.values().cloned());
        document.manifests = Some(named.chain(others).collect());
        // No digest depends on this file, and sorting its keys would cost megabytes on each blocking thread in turn.
        let bytes = serde_json::to_vec(&document).expect("every key is a string");
        let cost = started.elapsed();
        let mut cached = index.cached.lock().unwrap();
        scratch.replace(&index.root.join(INDEX_FILE), &bytes)?;
        *cached = (index.file_version(), Arc::new(tags));
        Ok((applied, Instant::now() + cost * PAUSE_FACTOR))
    }

    fn apply(&self, catalog: &mut Catalog, change: Change) -> bool {
        let current = digest_of(catalog, &change.repository, &change.tag);
        let wanted = change.after.as_ref().map(|after| after.digest);
        // A tag whose manifest is missing reads as absent, so a caller that expects no tag may replace it.
        let is_missing = |digest| matches!(self.read_manifest(digest), Ok(None));
        if current != change.before && current != wanted && !current.is_some_and(is_missing) {
            return false;
        }
        let tags = catalog.entry(change.repository).or_default();
        match change.after {
            Some(after) => tags.insert(change.tag, after),
            None => tags.remove(&change.tag),
        };
        true
    }
}

/// Locks the layout until the file is dropped or the process ends.
pub(super) fn lock(root: &Path) -> io::Result<fs_err::File> {
    let file = fs_err::OpenOptions::new().create(true).write(true).open(root.join(LOCK))?;
    file.lock()?;
    Ok(file)
}

pub(super) fn read(root: &Path) -> Result<Document, Error> {
    let path = root.join(INDEX_FILE);
    match fs_err::read(&path) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(Document::index(Vec::new())),
        bytes => serde_json::from_slice(&bytes?)
            .map_err(|error| Error::invalid(format!("`{}`", path.display()), format!("not a valid index: {error}"))),
    }
}

/// Makes sure that there is a readable index. The blobs stay, so tagging them again downloads nothing.
pub(super) fn repair(root: &Path, scratch: &Scratch) -> Result<(), Error> {
    let path = root.join(INDEX_FILE);
    if let Err(error @ Error::Invalid { .. }) = read(root) {
        fs_err::rename(&path, root.join("index.json.damaged"))?;
        tracing::warn!("{error}; it was renamed to `index.json.damaged`");
    }
    if path.exists() { Ok(()) } else { scratch.replace(&path, &encode::index(None, Vec::new(), Annotations::new())) }
}
