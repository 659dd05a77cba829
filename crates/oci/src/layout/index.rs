//! A layout's `index.json`: read when it changes, rebuilt when it is lost, and written for many tags at once.

use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant, SystemTime};

use super::blobs::Blobs;
use super::journal::{self, Change, Journal};
use super::recovery::{Identify, Recovery};
use super::scratch::Scratch;
use crate::repository::{catalog, digest_of};
use crate::{Catalog, Descriptor, Digest, Document, Error};

pub(crate) const INDEX_FILE: &str = "index.json";
pub(super) const LOCK: &str = "index.lock";
const MISSING: &str = "is missing";
const DAMAGED_FILE: &str = "index.json.damaged";

/// Moves a tag to `after`, or deletes it, if it points at `before`.
pub(super) struct Update {
    pub(super) repository: String,
    pub(super) tag: String,
    pub(super) before: Option<Digest>,
    pub(super) after: Option<Descriptor>,
}

type FileVersion = Option<(SystemTime, u64)>;

pub(super) struct Index {
    root: PathBuf,
    blobs: Blobs,
    identify: Identify,
    cached: Mutex<Option<(FileVersion, Arc<Catalog>)>>,
}

impl Index {
    pub(super) fn new(root: &Path, identify: Identify) -> Self {
        Self { root: root.to_owned(), blobs: Blobs::of(root), identify, cached: Mutex::default() }
    }

    /// Locks the layout until the file is dropped or the process ends.
    pub(super) fn lock(&self) -> io::Result<fs_err::File> {
        let file = fs_err::OpenOptions::new().create(true).write(true).open(self.root.join(LOCK))?;
        file.lock()?;
        Ok(file)
    }

    /// A lost file is rebuilt in memory only.
    pub(super) fn catalog(&self) -> Result<Arc<Catalog>, Error> {
        let (mut cached, file_version) = (self.cached.lock().unwrap(), self.file_version());
        if let Some((_, tags)) = cached.as_ref().filter(|(version, _)| *version == file_version) {
            return Ok(tags.clone());
        }
        let entries = match self.read()? {
            Ok(document) => document.manifests.unwrap_or_default(),
            Err(fault) => self.recover(&fault, "the next run that writes to the layout will repair the file")?,
        };
        Ok(cached.insert((file_version, Arc::new(catalog(entries).0))).1.clone())
    }

    /// The file's content, after rebuilding the file if it is lost. The caller holds the lock.
    pub(super) fn repaired(&self, scratch: &Scratch) -> Result<Document, Error> {
        let fault = match self.read()? {
            Ok(document) => return Ok(document),
            Err(fault) => fault,
        };
        let mut outcome = "the file was rebuilt".to_owned();
        if self.path().exists() {
            fs_err::rename(self.path(), self.root.join(DAMAGED_FILE))?;
            outcome = format!("{outcome}, and the old one was renamed to `{DAMAGED_FILE}`");
        }
        let document = Document::index(self.recover(&fault, &outcome)?);
        scratch.replace(&self.path(), &to_bytes(&document))?;
        Ok(document)
    }

    /// Records the tags that the journal does not have. The caller holds the lock.
    pub(super) fn update_journal(&self, scratch: &Scratch) -> Result<(), Error> {
        let (tags, _) = catalog(self.repaired(scratch)?.manifests.unwrap_or_default());
        self.record(&Journal::read(&self.root)?.unrecorded(&tags), scratch)
    }

    /// Returns which updates applied, and the time that it took apart from waiting for the lock and the disk.
    pub(super) fn rewrite(&self, updates: Vec<Update>, scratch: &Scratch) -> Result<(Vec<bool>, Duration), Error> {
        let _lock = self.lock()?;
        let started = Instant::now();
        let mut document = self.repaired(scratch)?;
        let (mut tags, others) = catalog(document.manifests.take().unwrap_or_default());
        let mut changes = Vec::new();
        let applied = updates.into_iter().map(|update| self.apply(&mut tags, update, &mut changes)).collect();
        tags.retain(|_, tags| !tags.is_empty());
        let named = tags.values().flat_map(|tags| tags.values().cloned());
        document.manifests = Some(named.chain(others).collect());
        let (bytes, cost) = (to_bytes(&document), started.elapsed());
        // The journal comes first, so that a deleted tag is never taken for a lost one.
        self.record(&changes, scratch)?;
        scratch.replace(&self.path(), &bytes)?;
        *self.cached.lock().unwrap() = Some((self.file_version(), Arc::new(tags)));
        Ok((applied, cost))
    }

    pub(super) fn recovery<'a>(&'a self, journal: &'a Journal) -> Recovery<'a> {
        Recovery { blobs: &self.blobs, journal, identify: self.identify }
    }

    fn apply(&self, tags: &mut Catalog, update: Update, changes: &mut Vec<Change>) -> bool {
        let Update { repository, tag, before: expected, after: entry } = update;
        let (before, after) = (digest_of(tags, &repository, &tag), entry.as_ref().map(|entry| entry.digest));
        // A tag whose manifest is missing reads as absent, so a caller that expects no tag may replace it.
        let is_missing = |digest| matches!(self.blobs.manifest(digest), Ok(None) | Err(Error::Damaged { .. }));
        if before != expected && before != after && !before.is_some_and(is_missing) {
            return false;
        }
        let own = tags.entry(repository.clone()).or_default();
        match entry {
            Some(entry) => own.insert(tag.clone(), entry),
            None => own.remove(&tag),
        };
        changes.extend((before != after).then_some(Change { repository, tag, before, after }));
        true
    }

    fn record(&self, changes: &[Change], scratch: &Scratch) -> Result<(), Error> {
        if !changes.is_empty() {
            scratch.sync(&journal::append(&self.root, changes)?)?;
        }
        Ok(())
    }

    /// The inner error says what is wrong with the file.
    fn read(&self) -> io::Result<Result<Document, String>> {
        let bytes = match fs_err::read(self.path()) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(Err(MISSING.to_owned())),
            bytes => bytes?,
        };
        let text = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&bytes);
        Ok(match serde_json::from_slice::<Document>(text) {
            _ if text.trim_ascii().is_empty() => Err("is empty".to_owned()),
            Ok(document) if document.manifests.is_some() => Ok(document),
            Ok(_) => Err("has no list of manifests".to_owned()),
            Err(error) => Err(format!("is not a valid index ({error})")),
        })
    }

    fn recover(&self, fault: &str, outcome: &str) -> Result<Vec<Descriptor>, Error> {
        let entries = self.recovery(&Journal::read(&self.root)?).entries()?;
        // A new layout has no index either.
        if fault != MISSING || !self.blobs.digests()?.is_empty() {
            let (path, count) = (self.path(), entries.len());
            let tags = if count == 1 { "1 tag was".to_owned() } else { format!("{count} tags were") };
            tracing::warn!(
                "`{}` {fault}, so {tags} recovered from the layout's other files; {outcome}",
                path.display()
            );
        }
        Ok(entries)
    }

    fn path(&self) -> PathBuf {
        self.root.join(INDEX_FILE)
    }

    fn file_version(&self) -> FileVersion {
        let metadata = std::fs::metadata(self.path()).ok()?;
        Some((metadata.modified().ok()?, metadata.len()))
    }
}

/// No digest depends on this file, and sorting its keys would cost megabytes on each blocking thread in turn.
fn to_bytes(document: &Document) -> Vec<u8> {
    serde_json::to_vec(document).expect("every key is a string")
}
