//! A target that records what is copied to it, and then writes all of it as one reproducible tar.

use std::collections::{BTreeMap, HashMap};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use async_trait::async_trait;
use futures::stream::{self, StreamExt, TryStreamExt};
use sha2::{Digest as _, Sha256};

use super::FORMAT_KEY;
use super::blocks::{self, BlockList};
use super::parts::part_path;
use crate::layout::{BLOBS, INDEX_FILE, MARKER};
use crate::repository::{digest_of, named, tags_of};
use crate::{
    Catalog, Content, Descriptor, Digest, Error, Manifest, ReadOnlyTarget, Repository, Staging, Target, blocking,
    durable, encode,
};

const RECORD: u64 = 512;

#[derive(Clone)]
pub struct BundleWriter(Arc<Shared>);

struct Shared {
    /// The sizes of the blobs that each repository has after the import: those sent earlier, and those in this bundle.
    present: Mutex<HashMap<(String, Digest), Option<u64>>>,
    blobs: Mutex<BTreeMap<Digest, (u64, Content)>>,
    catalog: Mutex<Catalog>,
}

#[derive(Debug)]
pub struct Written {
    pub files: Vec<PathBuf>,
    pub size: u64,
    /// The digest of the complete tar, across its parts.
    pub sha256: Digest,
}

#[derive(Debug)]
pub enum WriteError {
    /// These blobs could not be read from their source.
    Blobs(Vec<(Digest, Error)>),
    Output(Error),
}

impl<E: Into<Error>> From<E> for WriteError {
    fn from(error: E) -> Self {
        Self::Output(error.into())
    }
}

impl BundleWriter {
    /// The bundle will leave out the blobs that `sent` lists for the same repository. Their sizes may be unknown.
    pub fn new(sent: HashMap<(String, Digest), Option<u64>>) -> Self {
        Self(Arc::new(Shared { present: sent.into(), blobs: Mutex::default(), catalog: Mutex::default() }))
    }

    pub fn repository(&self, name: String) -> Repository {
        Arc::new(WriterRepository { writer: self.clone(), name })
    }

    /// Writes the tar to `path`, or to parts of `split` bytes. The files get their names once all are complete.
    ///
    /// `format` is the lowest format version whose readers know every kind of artifact in the bundle.
    pub async fn write(&self, path: &Path, split: Option<u64>, format: u32) -> Result<Written, WriteError> {
        let entries = self.0.catalog.lock().unwrap().values().flat_map(|tags| tags.values().cloned()).collect();
        let annotations = [(FORMAT_KEY.to_owned(), format.to_string())].into();
        let index = encode::index(None, entries, annotations);
        let mut output = Output::new(path, split, BlockList::new(&index))?;
        output.small_file(MARKER, &encode::layout_marker())?;
        output.small_file(INDEX_FILE, &index)?;
        for folder in ["blobs/", "blobs/sha256/"] {
            output.header(folder, tar::EntryType::Directory, 0)?;
        }
        let blobs = self.0.blobs.lock().unwrap().clone();
        let mut blobs = blobs.into_iter();
        while let Some((digest, (size, content))) = blobs.next() {
            output.header(&format!("{BLOBS}/{}", digest.hex()), tar::EntryType::Regular, size)?;
            let mut pieces = content.open(0);
            while let Some(piece) = pieces.next().await {
                let piece = match piece {
                    Ok(piece) => piece,
                    Err(error) => return Err(WriteError::Blobs(all_damage((digest, error), blobs).await)),
                };
                output = blocking(move || output.append(&piece).map(|()| output)).await?;
            }
            output.pad()?;
        }
        Ok(blocking(move || output.finish()).await?)
    }
}

/// After a damaged blob, the `rest` are read too, so that one run names all that need repair.
async fn all_damage(
    first: (Digest, Error),
    rest: impl Iterator<Item = (Digest, (u64, Content))>,
) -> Vec<(Digest, Error)> {
    let mut failures = vec![first];
    for (digest, (_, content)) in rest {
        if !failures.last().is_some_and(|(_, error)| error.is_integrity()) {
            break;
        }
        let read = content.open(0).try_for_each(async |_| Ok(())).await;
        failures.extend(read.err().map(|error| (digest, error)));
    }
    failures
}

struct Output {
    path: PathBuf,
    split: Option<u64>,
    // Declared before the folder, so that it is closed before the folder is removed.
    file: Option<fs_err::File>,
    staging: Staging,
    parts: usize,
    size: u64,
    hasher: Sha256,
    blocks: BlockList,
}

impl Output {
    fn new(path: &Path, split: Option<u64>, blocks: BlockList) -> Result<Self, Error> {
        let staging = Staging::beside(path)?;
        Ok(Self { path: path.to_owned(), split, file: None, staging, parts: 0, size: 0, hasher: Sha256::new(), blocks })
    }

    fn small_file(&mut self, name: &str, bytes: &[u8]) -> io::Result<()> {
        self.header(name, tar::EntryType::Regular, bytes.len() as u64)?;
        self.append(bytes)?;
        self.pad()
    }

    /// Owner, mode and time are fixed, so that the bytes depend on the content alone.
    fn header(&mut self, name: &str, kind: tar::EntryType, size: u64) -> io::Result<()> {
        let mut header = tar::Header::new_ustar();
        header.set_path(name)?;
        header.set_entry_type(kind);
        header.set_size(size);
        header.set_mode(if kind.is_dir() { 0o755 } else { 0o644 });
        header.set_uid(0);
        header.set_gid(0);
        header.set_mtime(0);
        header.set_cksum();
        self.append(header.as_bytes())
    }

    fn pad(&mut self) -> io::Result<()> {
        let missing = usize::try_from(self.size.next_multiple_of(RECORD) - self.size).unwrap_or_default();
        self.append(&[0; 512][..missing])
    }

    fn append(&mut self, mut bytes: &[u8]) -> io::Result<()> {
        self.hasher.update(bytes);
        self.blocks.update(bytes);
        let part_size = self.split.unwrap_or(u64::MAX);
        while !bytes.is_empty() {
            if self.size.is_multiple_of(part_size) {
                self.close_part()?;
                self.parts += 1;
                self.file = Some(fs_err::File::create(self.staged(self.parts))?);
            }
            let room = usize::try_from(part_size - self.size % part_size).unwrap_or(usize::MAX);
            let (now, later) = bytes.split_at(room.min(bytes.len()));
            self.file.as_mut().expect("the first byte opens a part").write_all(now)?;
            self.size += now.len() as u64;
            bytes = later;
        }
        Ok(())
    }

    /// Syncs the file, because a removable disk may be unplugged as soon as the command returns.
    fn close_part(&mut self) -> io::Result<()> {
        self.file.take().map_or(Ok(()), |file| file.sync_all())
    }

    fn staged(&self, number: usize) -> PathBuf {
        self.staging.path().join(number.to_string())
    }

    fn finish(mut self) -> io::Result<Written> {
        self.small_file(blocks::FILE, &self.blocks.to_bytes())?;
        self.append(&[0; 1024])?;
        self.close_part()?;
        let files: Vec<PathBuf> = match self.split {
            Some(_) => (1..=self.parts).map(|number| part_path(&self.path, number)).collect(),
            None => vec![self.path.clone()],
        };
        if self.split.is_some() {
            // The parts of an earlier bundle of this name must not mix with these.
            let earlier = (1..).map(|number| part_path(&self.path, number)).take_while(|part| part.is_file());
            earlier.collect::<Vec<_>>().into_iter().try_for_each(fs_err::remove_file)?;
        }
        // The first part, which is the one that `import` takes, appears last.
        for (position, file) in files.iter().enumerate().rev() {
            fs_err::rename(self.staged(position + 1), file)?;
        }
        durable::sync_folder(durable::parent(&self.path))?;
        Ok(Written { files, size: self.size, sha256: self.hasher.into() })
    }
}

struct WriterRepository {
    writer: BundleWriter,
    name: String,
}

impl WriterRepository {
    fn pushed(&self, digest: Digest) -> Option<Content> {
        self.writer.0.blobs.lock().unwrap().get(&digest).map(|(_, content)| content.clone())
    }
}

#[async_trait]
impl ReadOnlyTarget for WriterRepository {
    fn name(&self) -> &str {
        &self.name
    }

    async fn tags(&self) -> Result<Vec<String>, Error> {
        Ok(tags_of(&self.writer.0.catalog.lock().unwrap(), &self.name))
    }

    async fn tagged(&self, tag: &str) -> Result<Option<Manifest>, Error> {
        let Some(digest) = digest_of(&self.writer.0.catalog.lock().unwrap(), &self.name, tag) else { return Ok(None) };
        self.manifest(digest).await
    }

    async fn manifest(&self, digest: Digest) -> Result<Option<Manifest>, Error> {
        let Some(content) = self.pushed(digest) else { return Ok(None) };
        Manifest::parse(&self.name, content.read_all().await?, Some(digest)).map(Some)
    }

    async fn blob_size(&self, digest: Digest) -> Result<Option<u64>, Error> {
        Ok(self.writer.0.present.lock().unwrap().get(&(self.name.clone(), digest)).copied().flatten())
    }

    async fn has_blob(&self, descriptor: &Descriptor) -> Result<bool, Error> {
        let size = self.writer.0.present.lock().unwrap().get(&(self.name.clone(), descriptor.digest)).copied();
        Ok(size.is_some_and(|size| size.is_none_or(|size| size == descriptor.size)))
    }

    fn blob(&self, descriptor: &Descriptor) -> Content {
        let missing = Error::Missing { place: "the bundle".to_owned(), digest: descriptor.digest };
        match self.pushed(descriptor.digest) {
            Some(content) => content.verified(format!("a blob of `{}`", self.name), descriptor),
            None => Content::new(move |_| stream::iter([Err(missing.clone())])),
        }
    }
}

#[async_trait]
impl Target for WriterRepository {
    async fn push_blob(&self, descriptor: &Descriptor, content: Content) -> Result<(), Error> {
        if !self.has_blob(descriptor).await? {
            let content = content.verified(format!("a blob of `{}`", self.name), descriptor);
            self.writer.0.blobs.lock().unwrap().insert(descriptor.digest, (descriptor.size, content));
            self.writer.0.present.lock().unwrap().insert((self.name.clone(), descriptor.digest), Some(descriptor.size));
        }
        Ok(())
    }

    async fn push_manifest(&self, manifest: &Manifest) -> Result<(), Error> {
        let entry = (manifest.bytes().len() as u64, Content::from_bytes(manifest.bytes().clone()));
        self.writer.0.blobs.lock().unwrap().insert(manifest.digest(), entry);
        Ok(())
    }

    async fn tag(&self, tag: &str, manifest: &Manifest, before: Option<Digest>) -> Result<bool, Error> {
        self.push_manifest(manifest).await?;
        let mut catalog = self.writer.0.catalog.lock().unwrap();
        let current = digest_of(&catalog, &self.name, tag);
        if current != before && current != Some(manifest.digest()) {
            return Ok(false);
        }
        catalog
            .entry(self.name.clone())
            .or_default()
            .insert(tag.to_owned(), named(&self.name, tag, manifest.descriptor()));
        Ok(true)
    }

    async fn delete(&self, _tag: Option<&str>, _digest: Digest) -> Result<(), Error> {
        Err(Error::invalid(&self.name, "cannot delete from a bundle"))
    }
}
