//! A layout's `index.json`: read when it changes, rebuilt when it is lost, and written for many tags at once.

use std::collections::BTreeMap;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant, SystemTime};

use serde::Serialize;

use super::blobs::{Blobs, hash_file};
use super::journal::{self, Change, Journal, Name};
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

/// The new entry of each tag that changes, or `None` if it is deleted.
type Edits = BTreeMap<Name, Option<Descriptor>>;

pub(super) struct Index {
    root: PathBuf,
    blobs: Blobs,
    identify: Identify,
    cached: Mutex<Option<Cached>>,
    last_rewrite: Mutex<Option<Rewritten>>,
}

struct Cached {
    /// `None` while this process rewrites the file, which no other can change in that time.
    version: Option<FileVersion>,
    /// Whether it is what the last rewrite left.
    is_own: bool,
    tags: Arc<Catalog>,
}

/// What this process last wrote. Parsing the file again for each rewrite would take most of a large run's time.
struct Rewritten {
    bytes: Vec<u8>,
    /// The file without its entries, and the entries that are not tags.
    rest: Document,
    others: Vec<Descriptor>,
}

#[derive(Serialize)]
struct Borrowed<'a> {
    #[serde(flatten)]
    rest: &'a Document,
    manifests: Vec<&'a Descriptor>,
}

impl Index {
    pub(super) fn new(root: &Path, identify: Identify) -> Self {
        let (cached, last_rewrite) = Default::default();
        Self { root: root.to_owned(), blobs: Blobs::of(root), identify, cached, last_rewrite }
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
        if let Some(cached) = cached.as_ref().filter(|it| it.version.is_none_or(|version| version == file_version)) {
            return Ok(cached.tags.clone());
        }
        let entries = match self.read()? {
            Ok(document) => document.manifests.unwrap_or_default(),
            Err(fault) => self.recover(&fault, "the next run that writes to the layout will repair the file")?,
        };
        let tags = Arc::new(catalog(entries).0);
        Ok(cached.insert(Cached { version: Some(file_version), is_own: false, tags }).tags.clone())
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
        scratch.replace(&self.path(), &serde_json::to_vec(&document).expect("every key is a string"))?;
        Ok(document)
    }

    /// Records the tags that the journal does not have. The caller holds the lock.
    pub(super) fn update_journal(&self, scratch: &Scratch) -> Result<(), Error> {
        let (tags, _) = catalog(self.repaired(scratch)?.manifests.unwrap_or_default());
        self.record(&Journal::read(&self.root)?.unrecorded(&tags), scratch)
    }

    /// Returns which updates applied, and the time that it took apart from waiting for the lock and the disk.
    pub(super) fn rewrite(&self, updates: Vec<Update>, scratch: &Scratch) -> Result<(Vec<bool>, Duration), Error> {
        let (_lock, mut last_rewrite) = (self.lock()?, self.last_rewrite.lock().unwrap());
        let started = Instant::now();
        let (mut file, tags) = self.begin_rewrite(last_rewrite.take(), scratch)?;
        let (mut edits, mut changes) = (Edits::new(), Vec::new());
        let applied = updates.into_iter().map(|update| self.apply(&tags, update, &mut edits, &mut changes)).collect();
        file.encode(&tags, &edits);
        drop(tags);
        let cost = started.elapsed();
        // The journal comes first, so that a deleted tag is never taken for a lost one.
        let written = self.record(&changes, scratch).and_then(|()| Ok(scratch.replace(&self.path(), &file.bytes)?));
        let mut cached = self.cached.lock().unwrap();
        let earlier = cached.take();
        written?;
        let mut tags = earlier.expect("the cache is not replaced during a rewrite").tags;
        edit(Arc::make_mut(&mut tags), edits);
        *cached = Some(Cached { version: Some(self.file_version()), is_own: true, tags });
        *last_rewrite = Some(file);
        Ok((applied, cost))
    }

    /// The file's content, which is read again only if another process has changed it. The caller holds the lock.
    fn begin_rewrite(&self, last: Option<Rewritten>, scratch: &Scratch) -> Result<(Rewritten, Arc<Catalog>), Error> {
        // The time and the size may be the same after a tag has moved.
        let last = last.filter(|last| hash_file(&self.path()).is_ok_and(|(found, _)| found == Digest::of(&last.bytes)));
        let own = self.cached.lock().unwrap().as_ref().filter(|cached| cached.is_own).map(|it| it.tags.clone());
        let (file, tags) = if let Some(unchanged) = last.zip(own) {
            unchanged
        } else {
            let mut rest = self.repaired(scratch)?;
            let (tags, others) = catalog(rest.manifests.take().unwrap_or_default());
            (Rewritten { bytes: Vec::new(), rest, others }, Arc::new(tags))
        };
        *self.cached.lock().unwrap() = Some(Cached { version: None, is_own: false, tags: tags.clone() });
        Ok((file, tags))
    }

    pub(super) fn recovery<'a>(&'a self, journal: &'a Journal) -> Recovery<'a> {
        Recovery { blobs: &self.blobs, journal, identify: self.identify }
    }

    fn apply(&self, tags: &Catalog, update: Update, edits: &mut Edits, changes: &mut Vec<Change>) -> bool {
        let Update { repository, tag, before: expected, after: entry } = update;
        let (name, digest) = ((repository.clone(), tag.clone()), |entry: &Descriptor| entry.digest);
        let before = edits.get(&name).map_or_else(|| digest_of(tags, &repository, &tag), |it| it.as_ref().map(digest));
        let after = entry.as_ref().map(digest);
        // A tag whose manifest is missing reads as absent, so a caller that expects no tag may replace it.
        let is_missing = |digest| matches!(self.blobs.manifest(digest), Ok(None) | Err(Error::Damaged { .. }));
        if before != expected && before != after && !before.is_some_and(is_missing) {
            return false;
        }
        edits.insert(name, entry);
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

impl Rewritten {
    /// No digest depends on this file, so its keys need no sorting.
    fn encode(&mut self, tags: &Catalog, edits: &Edits) {
        let entries = tags.iter().flat_map(|(name, tags)| tags.iter().map(move |(tag, it)| ((name, tag), Some(it))));
        let edited = edits.iter().map(|((name, tag), entry)| ((name, tag), entry.as_ref()));
        let mut by_name: BTreeMap<_, _> = entries.collect();
        by_name.extend(edited);
        let manifests = by_name.into_values().flatten().chain(&self.others).collect();
        self.bytes.clear();
        serde_json::to_writer(&mut self.bytes, &Borrowed { rest: &self.rest, manifests })
            .expect("every key is a string");
    }
}

fn edit(tags: &mut Catalog, edits: Edits) {
    for ((repository, tag), entry) in edits {
        let own = tags.entry(repository).or_default();
        match entry {
            Some(entry) => own.insert(tag, entry),
            None => own.remove(&tag),
        };
    }
    tags.retain(|_, tags| !tags.is_empty());
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::repository::named;
    use crate::{Durability, Identity};

    #[test]
    fn a_change_by_another_process_is_kept_even_if_the_time_and_size_are_the_same() {
        let root = tempfile::tempdir().unwrap();
        let scratch = Scratch::create(root.path(), Durability::Cache).unwrap();
        let open = || Index::new(root.path(), |_| Identity::Unknown);
        let set = |index: &Index, tag: &str, before: Option<Digest>, digest| {
            let after = Some(named("a", tag, Descriptor::new("", digest, 1)));
            index.rewrite(vec![Update { repository: "a".into(), tag: tag.into(), before, after }], &scratch).unwrap();
        };
        let (ours, [first, second]) = (open(), [b"1", b"2"].map(|bytes| Digest::of(bytes)));
        set(&ours, "moved", None, first);
        let version = ours.file_version();
        set(&open(), "moved", Some(first), second);
        std::fs::File::options().write(true).open(ours.path()).unwrap().set_modified(version.unwrap().0).unwrap();
        assert_eq!(ours.file_version(), version);

        set(&ours, "new", None, first);
        for tags in [ours.catalog().unwrap(), open().catalog().unwrap()] {
            assert_eq!(["moved", "new"].map(|tag| digest_of(&tags, "a", tag)), [Some(second), Some(first)]);
        }
    }
}
