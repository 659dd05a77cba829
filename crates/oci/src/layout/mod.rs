//! A standard OCI image layout that contains many repositories, and that several processes may share.
//!
//! A blob appears under its digest only when it is complete, and `index.json` is replaced under a lock.

mod index;
mod ingest;
mod scratch;
mod sweep;

use std::io::{self, ErrorKind, Read};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use async_trait::async_trait;
use sha2::{Digest as _, Sha256};

use self::index::{Change, Index};
pub use self::ingest::Ingest;
use self::scratch::Scratch;
pub use self::sweep::Freed;
use crate::repository::{digest_of, named, tags_of};
use crate::{
    Catalog, Content, Descriptor, Digest, Error, Manifest, Memo, ReadOnlyTarget, Repository, Target, blocking, encode,
};

pub(crate) const MARKER: &str = "oci-layout";
pub(crate) const INDEX_FILE: &str = "index.json";
pub(crate) const BLOBS: &str = "blobs/sha256";
const NOTES: &str = "notes";

#[derive(Clone)]
pub struct Layout(Arc<Shared>);

struct Shared {
    root: PathBuf,
    index: Index,
    mode: Mode,
    /// The sizes of the blobs that this process has hashed.
    intact: Memo<Digest, u64>,
}

enum Mode {
    /// Damage is an error.
    Read,
    /// Damage counts as absence, and nothing is written.
    Preview,
    /// Damage counts as absence, so that the next push repairs it.
    Write(Scratch),
}

impl Layout {
    pub fn exists(root: &Path) -> bool {
        root.join(MARKER).is_file()
    }

    /// Opens a layout for reading. One that does not exist is empty.
    pub fn open(root: &Path) -> Self {
        Self::new(root, Mode::Read)
    }

    /// Opens a layout for a dry run: it reads as it would after [`Layout::create`], but nothing is written or created.
    pub fn preview(root: &Path) -> Result<Self, Error> {
        check_folder(root)?;
        Ok(Self::new(root, Mode::Preview))
    }

    /// Opens a layout for writing, creating it if needed. Damaged content counts as absent, so a push repairs it.
    pub fn create(root: &Path) -> Result<Self, Error> {
        fs_err::create_dir_all(root)?;
        check_folder(root)?;
        let _lock = index::lock(root)?;
        fs_err::create_dir_all(root.join(BLOBS))?;
        let scratch = Scratch::create(root)?;
        if !fs_err::read(root.join(MARKER))
            .is_ok_and(|marker| serde_json::from_slice::<serde_json::Value>(&marker).is_ok())
        {
            scratch.replace(&root.join(MARKER), &encode::layout_marker())?;
        }
        index::repair(root, &scratch)?;
        Ok(Self::new(root, Mode::Write(scratch)))
    }

    fn new(root: &Path, mode: Mode) -> Self {
        let index = Index::new(root, matches!(mode, Mode::Preview));
        Self(Arc::new(Shared { root: root.to_owned(), index, mode, intact: Memo::default() }))
    }

    /// Whether both are clones of the same opened layout.
    pub fn is(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }

    pub fn repository(&self, name: String) -> Repository {
        Arc::new(LayoutRepository { layout: self.clone(), name })
    }

    pub fn catalog(&self) -> Result<Arc<Catalog>, Error> {
        self.0.index.catalog()
    }

    pub fn blob_path(&self, digest: Digest) -> PathBuf {
        self.0.root.join(BLOBS).join(digest.hex())
    }

    /// A folder for temporary files, which the next run clears if this one is killed.
    pub fn scratch_folder(&self) -> Result<&Path, Error> {
        Ok(self.scratch()?.path())
    }

    /// The size of the blob if it is there and hashes to its digest.
    pub async fn intact(&self, digest: Digest) -> Option<u64> {
        let path = self.blob_path(digest);
        let check = blocking(move || match hash_file(&path) {
            Ok((found, size)) if found == digest => Ok(size),
            Ok(_) => {
                tracing::warn!("`{}` is damaged and will be replaced", path.display());
                Err(())
            }
            Err(_) => Err(()),
        });
        self.0.intact.try_get(digest, check).await.ok()
    }

    /// The note that [`Layout::write_note`] stored for a blob, unless the note is damaged.
    pub fn note(&self, digest: Digest) -> Option<Vec<u8>> {
        let file = fs_err::read(self.0.root.join(NOTES).join(digest.hex())).ok()?;
        let note = file.splitn(2, |byte| *byte == b'\n').nth(1)?;
        (with_checksum(note) == file).then(|| note.to_vec())
    }

    /// Caches a value that was costly to compute from a blob. The layout need not contain the blob.
    pub fn write_note(&self, digest: Digest, note: &[u8]) -> Result<(), Error> {
        let scratch = self.scratch()?;
        fs_err::create_dir_all(self.0.root.join(NOTES))?;
        scratch.replace(&self.0.root.join(NOTES).join(digest.hex()), &with_checksum(note))
    }

    fn scratch(&self) -> Result<&Scratch, Error> {
        match &self.0.mode {
            Mode::Write(scratch) => Ok(scratch),
            Mode::Read | Mode::Preview => Err(Error::invalid(self.place(), "the layout is open for reading only")),
        }
    }

    fn treats_damage_as_absence(&self) -> bool {
        !matches!(self.0.mode, Mode::Read)
    }

    fn place(&self) -> String {
        format!("`{}`", self.0.root.display())
    }

    fn read_manifest(&self, digest: Digest) -> Result<Option<Manifest>, Error> {
        let path = self.blob_path(digest);
        let place = format!("`{}`", path.display());
        match fs_err::metadata(&path) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
            metadata => Manifest::check_size(&place, metadata?.len())?,
        }
        match Manifest::parse(&place, fs_err::read(&path)?.into(), Some(digest)) {
            Err(Error::Damaged { .. }) if self.treats_damage_as_absence() => Ok(None),
            manifest => manifest.map(Some),
        }
    }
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

/// A file's digest and size.
pub fn hash_file(path: &Path) -> io::Result<(Digest, u64)> {
    let (mut file, mut hasher, mut buffer, mut size) = (fs_err::File::open(path)?, Sha256::new(), vec![0; 1 << 16], 0);
    while let count @ 1.. = file.read(&mut buffer)? {
        hasher.update(&buffer[..count]);
        size += count as u64;
    }
    Ok((hasher.into(), size))
}

struct LayoutRepository {
    layout: Layout,
    name: String,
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
        Ok(fs_err::metadata(self.layout.blob_path(digest)).ok().map(|file| file.len()))
    }

    fn blob(&self, descriptor: &Descriptor) -> Content {
        let path = self.layout.blob_path(descriptor.digest);
        let missing = Error::Missing { place: self.layout.place(), digest: descriptor.digest };
        let content = Content::from_file(path.clone()).map_err(move |error| match error {
            Error::Io(io) if io.kind() == ErrorKind::NotFound => missing.clone(),
            other => other,
        });
        content.verified(format!("`{}`", path.display()), descriptor)
    }
}

#[async_trait]
impl Target for LayoutRepository {
    async fn push_blob(&self, descriptor: &Descriptor, content: Content) -> Result<(), Error> {
        if !self.has_blob(descriptor).await? {
            let place = format!("a blob of `{}`", self.name);
            let pieces = content.size_checked(place.clone(), descriptor).open(0);
            self.layout.ingest()?.write(pieces, &place, Some(descriptor.digest), descriptor.size).await?;
        }
        Ok(())
    }

    async fn push_manifest(&self, manifest: &Manifest) -> Result<(), Error> {
        let (layout, digest, bytes) = (self.layout.clone(), manifest.digest(), manifest.bytes().clone());
        blocking(move || {
            let path = layout.blob_path(digest);
            if fs_err::read(&path).is_ok_and(|present| present == bytes) {
                return Ok(());
            }
            layout.scratch()?.replace(&path, &bytes)
        })
        .await
    }

    async fn tag(&self, tag: &str, manifest: &Manifest, before: Option<Digest>) -> Result<bool, Error> {
        self.push_manifest(manifest).await?;
        let after = Some(named(&self.name, tag, manifest));
        self.layout.commit(Change { repository: self.name.clone(), tag: tag.to_owned(), before, after }).await
    }

    /// Only removes the tag: repositories share blobs, so [`Layout::sweep`] frees them.
    async fn delete(&self, tag: Option<&str>, digest: Digest) -> Result<(), Error> {
        let Some(tag) = tag else { return Ok(()) };
        let change = Change { repository: self.name.clone(), tag: tag.to_owned(), before: Some(digest), after: None };
        if self.layout.commit(change).await? {
            return Ok(());
        }
        Err(Error::invalid(format!("`{}:{tag}`", self.name), "another process moved the tag, so it was not deleted"))
    }
}
