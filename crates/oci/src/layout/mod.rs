//! A standard OCI image layout that contains many repositories, and that several processes may share.
//!
//! A blob appears under its digest only when it is complete, and `index.json` is replaced under a lock.

mod blobs;
mod journal;
mod scratch;

mod marker;
mod recovery;
mod unsynced;

mod index;

mod sweep;
mod writer;

mod ingest;
mod pulled;
mod repository;
mod unpacked;

mod remembered;

mod trim;

use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

pub(crate) use self::blobs::BLOBS;
pub use self::blobs::hash_file;
use self::blobs::{Blobs, touch};
pub(crate) use self::index::INDEX_FILE;
use self::index::Index;
pub use self::ingest::Ingest;
use self::journal::JOURNAL_FILE;
pub(crate) use self::pulled::pull;
pub use self::recovery::{Identify, Identity};
use self::remembered::Remembered;
use self::repository::LayoutRepository;
pub use self::scratch::Durability;
use self::scratch::Scratch;
pub use self::sweep::{Freed, Swept};
pub use self::unpacked::Unpacked;
use self::writer::Writer;
use crate::{Catalog, Digest, Error, Manifest, Memo, Repository, blocking, durable, encode};

pub(crate) const MARKER: &str = "oci-layout";
const NOTES: &str = "notes";

#[derive(Clone)]
pub struct Layout(Arc<Shared>);

struct Shared {
    root: PathBuf,
    blobs: Blobs,
    index: Arc<Index>,
    mode: Mode,
    /// Whether all that has no tag in `index.json` is only cached. The time of such a file is that of its last use.
    is_cache: bool,
    links_to_cache: bool,
    /// Whether this process has added a blob.
    has_grown: AtomicBool,
    /// The sizes of the blobs that this process has hashed.
    intact: Memo<Digest, u64>,
}

enum Mode {
    /// A damaged blob is an error.
    Read,
    /// A damaged blob counts as absent, and nothing is written.
    Preview,
    /// A damaged blob counts as absent, so that the next push repairs it.
    Write(Arc<Writer>),
}

impl Layout {
    pub fn exists(root: &Path) -> bool {
        root.join(MARKER).is_file()
    }

    /// Opens a layout for reading. One that does not exist is empty. `identify` is used if `index.json` is lost.
    pub fn open(root: &Path, identify: Identify) -> Self {
        Self::new(root, Index::new(root, identify).into(), Mode::Read)
    }

    /// Opens a layout for a dry run: it reads as it would for writing, but nothing is written or created.
    pub fn preview(root: &Path, identify: Identify) -> Result<Self, Error> {
        check_folder(root)?;
        Ok(Self::new(root, Index::new(root, identify).into(), Mode::Preview))
    }

    /// Opens a layout for writing, creating it if needed. Damaged content counts as absent, so a push repairs it.
    pub fn open_for_writing(root: &Path, identify: Identify, durability: Durability) -> Result<Self, Error> {
        let create_folder = |path: &Path| match durability {
            Durability::Store => durable::create_folder(path),
            Durability::Cache => fs_err::create_dir_all(path),
        };
        create_folder(root)?;
        check_folder(root)?;
        let (index, blobs) = (Arc::new(Index::new(root, identify)), Blobs::of(root));
        let _lock = index.lock()?;
        create_folder(blobs.folder())?;
        let scratch = Scratch::create(root, durability)?;
        if !fs_err::read(root.join(MARKER))
            .is_ok_and(|marker| serde_json::from_slice::<serde_json::Value>(&marker).is_ok())
        {
            scratch.replace(&root.join(MARKER), &encode::layout_marker())?;
        }
        index.update_journal(&scratch)?;
        Ok(Self::new(root, index.clone(), Mode::Write(Writer::new(scratch, index, blobs))))
    }

    /// Creates a layout that is not kept after the run.
    pub fn create(root: &Path) -> Result<Self, Error> {
        Self::open_for_writing(root, |_| Identity::Unknown, Durability::Cache)
    }

    fn new(root: &Path, index: Arc<Index>, mode: Mode) -> Self {
        let (is_cache, links_to_cache, has_grown, intact) = Default::default();
        Self(Arc::new(Shared {
            root: root.to_owned(),
            blobs: Blobs::of(root),
            index,
            mode,
            is_cache,
            links_to_cache,
            has_grown,
            intact,
        }))
    }

    /// Declares that all which has no tag is only cached, and so may be trimmed. Call this before the layout is cloned.
    #[must_use]
    pub fn into_cache(mut self) -> Self {
        Arc::get_mut(&mut self.0).expect("the layout has just been opened").is_cache = true;
        self
    }

    /// Makes a blob from a cache a hard link to it where possible. Call this before the layout is cloned.
    #[must_use]
    pub fn linked_to_cache(mut self) -> Self {
        Arc::get_mut(&mut self.0).expect("the layout has just been opened").links_to_cache = true;
        self
    }

    /// Whether both are clones of the same opened layout.
    pub fn is(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }

    pub fn repository(&self, name: String) -> Repository {
        Arc::new(LayoutRepository { layout: self.clone(), name })
    }

    /// A repository whose tags are not in `index.json`, and are seen only with the same `origin`.
    pub fn remembered(&self, name: String, origin: Digest) -> Repository {
        Arc::new(Remembered::new(LayoutRepository { layout: self.clone(), name }, origin))
    }

    pub fn catalog(&self) -> Result<Arc<Catalog>, Error> {
        self.0.index.catalog()
    }

    pub fn blob_path(&self, digest: Digest) -> PathBuf {
        self.0.blobs.path(digest)
    }

    pub fn unpacked(&self, digest: Digest) -> Unpacked {
        Unpacked { layout: self.clone(), digest }
    }

    /// A folder for temporary files, which the next run clears if this one is killed.
    pub fn scratch_folder(&self) -> Result<&Path, Error> {
        Ok(self.writer()?.scratch.path())
    }

    pub fn ingest(&self) -> Result<Ingest, Error> {
        let (file, path) = self.writer()?.scratch.file()?;
        Ok(Ingest::new(file, Some((self.clone(), path)))?)
    }

    /// The size of the blob if it is there and hashes to its digest.
    pub async fn intact(&self, digest: Digest) -> Option<u64> {
        self.note_use(digest);
        let path = self.blob_path(digest);
        let check = blocking(move || match hash_file(&path) {
            Ok((found, size)) if found == digest => Ok(size),
            Ok(_) => {
                tracing::warn!("`{}` is damaged and will be replaced", path.display());
                Err(())
            }
            Err(_) => Err(()),
        });
        self.0.intact.try_get(digest, check).await.ok().inspect(|_| self.relies_on(digest))
    }

    /// The note that [`Layout::write_note`] stored for a blob of the layout at `root`, unless the note is damaged.
    pub fn note(root: &Path, digest: Digest) -> Option<Vec<u8>> {
        let file = fs_err::read(root.join(NOTES).join(digest.hex())).ok()?;
        let note = file.splitn(2, |byte| *byte == b'\n').nth(1)?;
        (with_checksum(note) == file).then(|| note.to_vec())
    }

    /// Caches a value that was costly to compute from a blob. The layout need not contain the blob.
    pub fn write_note(&self, digest: Digest, note: &[u8]) -> Result<(), Error> {
        let scratch = &self.writer()?.scratch;
        fs_err::create_dir_all(self.0.root.join(NOTES))?;
        Ok(scratch.replace_unsynced(&self.note_path(digest), &with_checksum(note))?)
    }

    /// Like [`Layout::note`], and keeps the note from being trimmed soon.
    pub(crate) fn use_note(&self, key: Digest) -> Option<Vec<u8>> {
        Self::note(&self.0.root, key).inspect(|_| drop(touch(&self.note_path(key))))
    }

    pub(crate) fn remove_note(&self, key: Digest) -> Result<(), Error> {
        Ok(fs_err::remove_file(self.note_path(key))?)
    }

    /// Whether a blob that is here may be taken for the one that `source` has. In a cache, it must have come from there.
    ///
    /// Otherwise one source could pass off another's private package as its own, or hide that its own is damaged.
    pub fn answers_for(&self, source: &str, digest: Digest) -> bool {
        let note = self.note_path(source_key(source, digest));
        // The note has to last as long as the blob does.
        !self.0.is_cache || (self.writer().is_ok() && touch(&note).is_ok()) || note.exists()
    }

    /// Records that `source` has given the whole blob.
    pub fn note_source(&self, source: &str, digest: Digest) -> Result<(), Error> {
        if self.0.is_cache { self.write_note(source_key(source, digest), &[]) } else { Ok(()) }
    }

    /// Syncs what this run has found in a store, or has repaired without moving a tag. Other layouts need nothing.
    pub fn sync(&self) -> Result<(), Error> {
        let (root, Mode::Write(writer)) = (&self.0.root, &self.0.mode) else { return Ok(()) };
        if writer.scratch.durability == Durability::Store {
            writer.sync_blobs()?;
            let files = [MARKER, INDEX_FILE, JOURNAL_FILE].map(|name| root.join(name));
            durable::sync_files(&files.into_iter().filter(|file| file.exists()).collect::<Vec<_>>())?;
            [&root.join("blobs"), root, durable::parent(root)].into_iter().try_for_each(durable::sync_folder)?;
        }
        Ok(())
    }

    /// Deletes the blobs that no tag refers to.
    pub fn sweep(&self) -> Result<Swept, Error> {
        sweep::sweep(&self.0.root, &self.0.index, &self.writer()?.scratch)
    }

    /// What [`Layout::trim`] would free.
    pub fn excess(&self, max_size: u64) -> Result<Freed, Error> {
        trim::excess(self, max_size)
    }

    /// Deletes the least recently used of what is only cached, down to `max_size` bytes.
    ///
    /// That is what a [`crate::PullThrough`] has kept and what is [`Unpacked`], and after [`Layout::into_cache`] all that has no tag.
    pub fn trim(&self, max_size: u64) -> Result<Freed, Error> {
        trim::trim(self, max_size)
    }

    /// Whether this process has added a blob.
    pub fn has_grown(&self) -> bool {
        self.0.has_grown.load(Ordering::Relaxed)
    }

    fn writer(&self) -> Result<&Arc<Writer>, Error> {
        match &self.0.mode {
            Mode::Write(writer) => Ok(writer),
            Mode::Read | Mode::Preview => Err(Error::invalid(self.place(), "the layout is open for reading only")),
        }
    }

    fn note_path(&self, key: Digest) -> PathBuf {
        self.0.root.join(NOTES).join(key.hex())
    }

    /// Renames a complete file to its digest.
    async fn add_blob(&self, file: &Path, digest: Digest, size: u64) -> Result<(), Error> {
        durable::rename(file, &self.blob_path(digest))?;
        self.writer()?.unsynced.written(digest);
        self.0.has_grown.store(true, Ordering::Relaxed);
        self.0.intact.get(digest, async { size }).await;
        Ok(())
    }

    /// Keeps another process from trimming a blob that this one is about to use.
    fn note_use(&self, digest: Digest) {
        if self.0.is_cache && self.writer().is_ok() {
            touch(&self.blob_path(digest)).ok();
        }
    }

    fn relies_on(&self, digest: Digest) {
        if let Mode::Write(writer) = &self.0.mode {
            writer.unsynced.found(digest);
        }
    }

    fn treats_damage_as_absence(&self) -> bool {
        !matches!(self.0.mode, Mode::Read)
    }

    fn place(&self) -> String {
        format!("`{}`", self.0.root.display())
    }

    fn read_manifest(&self, digest: Digest) -> Result<Option<Manifest>, Error> {
        self.note_use(digest);
        match self.0.blobs.manifest(digest) {
            Err(Error::Damaged { .. }) if self.treats_damage_as_absence() => Ok(None),
            manifest => Ok(manifest?.inspect(|_| self.relies_on(digest))),
        }
    }

    fn write_manifest(&self, manifest: &Manifest) -> Result<(), Error> {
        let (writer, digest) = (self.writer()?, manifest.digest());
        self.note_use(digest);
        if fs_err::read(self.blob_path(digest)).is_ok_and(|present| present == *manifest.bytes()) {
            writer.unsynced.found(digest);
        } else {
            writer.scratch.replace_unsynced(&self.blob_path(digest), manifest.bytes())?;
            writer.unsynced.written(digest);
        }
        Ok(())
    }
}

fn source_key(source: &str, digest: Digest) -> Digest {
    Digest::of(format!("{source} {digest}").as_bytes())
}

/// Puts the note's own digest on a line before it. Unlike a blob, a note cannot be checked against its file name.
fn with_checksum(note: &[u8]) -> Vec<u8> {
    [format!("{}\n", Digest::of(note)).as_bytes(), note].concat()
}

/// Refuses a folder that is in use for something else.
fn check_folder(root: &Path) -> Result<(), Error> {
    if root.exists() && !Layout::exists(root) && !root.join(BLOBS).is_dir() && contains_other_files(root)? {
        return Err(Error::invalid(
            format!("`{}`", root.display()),
            "the folder is not empty and is not an OCI layout",
        ));
    }
    Ok(())
}

fn contains_other_files(root: &Path) -> io::Result<bool> {
    let ours = |name: &str| name.starts_with('.') || ["blobs", "lost+found", index::LOCK, MARKER].contains(&name);
    let others = fs_err::read_dir(root)?.flatten().any(|entry| !ours(&entry.file_name().to_string_lossy()));
    // Another process may have made the layout in the meantime.
    Ok(others && !root.join(BLOBS).is_dir())
}
