//! Reads single objects from a commit's zip in a store, and checks each against its ID.

use std::collections::{BTreeMap, BTreeSet};
use std::io::{self, Read, Write};
use std::ops::Range;
use std::sync::{Arc, Mutex};

use futures::stream::{self, StreamExt, TryStreamExt};
use model::GitAddress;
use oci::{ByteStream, Descriptor, ReadOnlyTarget};
use package::{MAX_ZIP_SIZE, Unusable};
use tokio::sync::{OnceCell, OwnedMutexGuard};

use crate::error::Error;
use crate::object_id::ObjectHasher;
use crate::object_zip::{Directory, Extent, HEADER_LENGTH, content_offset, directory_start, read_directory};
use crate::pool::{Part, Pool, Scratch, Shared};

/// Reading this many bytes for nothing costs less than another request.
const MAX_GAP: u64 = 16 << 10;
/// Enough for the records at the end, and for the directory of a small repository.
const TAIL: u64 = 2 << 10;
/// Twice that of a commit with the most files that are allowed.
const MAX_DIRECTORY_LENGTH: u64 = 24 << 20;
const CONCURRENT_PARTS: usize = 8;

/// Where a commit is mirrored.
#[derive(Clone)]
pub struct StoredCommit {
    pub address: GitAddress,
    pub id: String,
    pub repository: Arc<dyn ReadOnlyTarget>,
    pub zip: Descriptor,
}

impl StoredCommit {
    /// Whether making a copy of its zip would keep a client waiting for longer than a few more requests do.
    pub fn is_large(&self) -> bool {
        self.zip.size > 8 << 20
    }
}

/// How much of a zip is downloaded.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Reading {
    /// Only the objects that are asked for, unless the pool has them from another commit.
    Parts,
    /// All of it in one request, which also checks its digest.
    Whole,
}

pub struct Objects {
    zip: Zip,
    directory: Directory,
    /// The part that has the directory. It may be all of the zip.
    end: Part,
    /// Where the objects that have been fetched are in the scratch file.
    fetched: Mutex<BTreeMap<String, Range<u64>>>,
}

struct Zip {
    commit: StoredCommit,
    shared: Arc<Shared>,
    whole: OnceCell<Part>,
}

/// An object's slot in the pool, locked for its download.
type Claim<'a> = (&'a str, OwnedMutexGuard<Option<Range<u64>>>);

impl Objects {
    /// Reads the zip's directory.
    pub async fn open(pool: &Pool, commit: StoredCommit, reading: Reading) -> Result<Self, Error> {
        if commit.zip.size > 2 * MAX_ZIP_SIZE {
            return Err(Unusable::ModuleTooLarge.into());
        }
        let zip = Zip { shared: pool.of(&commit.address), commit, whole: OnceCell::new() };
        let mut known = zip.shared.end_of(zip.commit.zip.digest).lock_owned().await;
        let end = match known.take() {
            Some(end) if reading == Reading::Parts || end.bytes.start == 0 => end,
            _ if reading == Reading::Whole => zip.whole().await?,
            _ => zip.end().await?,
        };
        let start = zip.directory_start(&end).await?;
        let copy = end.copy_of(&(start..end.bytes.end)).ok_or_else(|| zip.damaged())?;
        let scratch = zip.shared.scratch.clone();
        let directory = oci::blocking(move || scratch.read(copy).map(|rest| read_directory(&rest, start))).await?;
        let directory = directory.ok_or_else(|| zip.damaged())?;
        *known = Some(end.clone());
        Ok(Self { zip, directory, end, fetched: Mutex::default() })
    }

    pub(crate) fn commit(&self) -> &str {
        &self.zip.commit.id
    }

    /// `TYPE/ID` of each object in the zip.
    pub(crate) fn names(&self) -> impl Iterator<Item = &str> {
        self.directory.keys().map(String::as_str)
    }

    pub(crate) fn size(&self, name: &str) -> Result<u64, Error> {
        Ok(self.directory.get(name).ok_or_else(|| self.damaged(name))?.size)
    }

    /// Gets all of its objects into the pool.
    pub async fn fetch_all(&self) -> Result<(), Error> {
        self.fetch(self.names().collect()).await
    }

    /// Makes these objects readable.
    pub(crate) async fn fetch(&self, names: BTreeSet<&str>) -> Result<(), Error> {
        let (mut own, mut busy) = (Vec::new(), Vec::new());
        for name in names {
            self.size(name)?;
            match self.zip.shared.object(name).try_lock_owned() {
                Ok(slot) => own.push((name, slot)),
                Err(_) => busy.push(name),
            }
        }
        self.fill(own).await?;
        // If another reader's zip was damaged, the slot is still empty.
        for name in busy {
            self.fill(vec![(name, self.zip.shared.object(name).lock_owned().await)]).await?;
        }
        Ok(())
    }

    /// The start of an object that has been fetched, up to `limit` bytes.
    pub(crate) fn read(&self, name: &str, limit: u64) -> Result<Vec<u8>, Error> {
        let copy = self.copy_of(name)?;
        Ok(self.zip.shared.scratch.read(copy.start..copy.end.min(copy.start.saturating_add(limit)))?)
    }

    pub(crate) fn zip_size(&self) -> u64 {
        self.zip.commit.zip.size
    }

    pub(crate) fn zip(&self) -> ByteStream {
        self.zip.commit.repository.blob(&self.zip.commit.zip).open(0)
    }

    /// Passes the name, size and content of each object to `read`: from all of the `zip`, or else as it has been fetched.
    pub(crate) fn read_each(
        &self,
        zip: Option<impl Read>,
        mut read: impl FnMut(&str, u64, &mut dyn Read) -> io::Result<()>,
    ) -> io::Result<()> {
        let mut entries: Vec<_> = self.directory.iter().collect();
        entries.sort_by_key(|(_, extent)| extent.bytes.start);
        let Some(mut zip) = zip else {
            return entries.into_iter().try_for_each(|(name, extent)| {
                read(
                    name,
                    extent.size,
                    &mut self.zip.shared.scratch.reader(self.copy_of(name).map_err(io::Error::other)?),
                )
            });
        };
        skip(&mut zip, entries.first().map_or(0, |(_, extent)| extent.bytes.start))?;
        for (name, Extent { bytes, size }) in entries {
            let (mut entry, mut header) = (zip.by_ref().take(bytes.end - bytes.start), [0; HEADER_LENGTH]);
            entry.read_exact(&mut header)?;
            skip(&mut entry, content_offset(&header).unwrap_or_default().saturating_sub(HEADER_LENGTH as u64))?;
            read(name, *size, &mut entry.by_ref().take(*size))?;
            skip(entry, u64::MAX)?;
        }
        // The digest is checked at the end.
        skip(zip, u64::MAX)
    }

    pub(crate) fn is_fetched(&self, name: &str) -> bool {
        self.fetched.lock().unwrap().contains_key(name)
    }

    pub(crate) fn damaged(&self, name: &str) -> Error {
        let (kind, id) = name.split_once('/').unwrap_or(("object", name));
        Error::DamagedObject { commit: self.commit().to_owned(), kind: format!("{kind:.6}"), id: format!("{id:.64}") }
    }

    fn copy_of(&self, name: &str) -> Result<Range<u64>, Error> {
        self.fetched.lock().unwrap().get(name).cloned().ok_or_else(|| self.damaged(name))
    }

    /// Downloads the objects whose slots are empty, with one request for those that are close together.
    async fn fill(&self, mut claims: Vec<Claim<'_>>) -> Result<(), Error> {
        claims.retain(|(name, slot)| !slot.as_ref().is_some_and(|copy| self.note(name, copy)));
        claims.sort_by_key(|(name, _)| self.directory[*name].bytes.start);
        let mut groups: Vec<(Range<u64>, Vec<Claim<'_>>)> = Vec::new();
        for claim in claims {
            let bytes = self.directory[claim.0].bytes.clone();
            match groups.last_mut().filter(|(group, _)| bytes.start - group.end <= MAX_GAP) {
                Some((group, claims)) => {
                    group.end = bytes.end;
                    claims.push(claim);
                }
                None => groups.push((bytes, vec![claim])),
            }
        }
        let work: Vec<_> = groups.into_iter().map(|(bytes, claims)| self.fill_group(bytes, claims)).collect();
        let outcome = stream::iter(work).buffer_unordered(CONCURRENT_PARTS).try_collect().await;
        // The store may be repaired, and a copy of its damage must not outlast that.
        if outcome.is_err() {
            self.zip.shared.end_of(self.zip.commit.zip.digest).lock().await.take();
        }
        outcome
    }

    async fn fill_group(&self, bytes: Range<u64>, claims: Vec<Claim<'_>>) -> Result<(), Error> {
        let part = if self.end.copy_of(&bytes).is_some() { self.end.clone() } else { self.zip.part(bytes).await? };
        let entry = |(name, _): &Claim<'_>| {
            let extent = &self.directory[*name];
            ((*name).to_owned(), part.copy_of(&extent.bytes).expect("it is in its group"), extent.size)
        };
        let (entries, scratch): (Vec<_>, _) = (claims.iter().map(entry).collect(), self.zip.shared.scratch.clone());
        let check =
            move || entries.into_iter().map(|(name, entry, size)| checked(&scratch, &name, entry, size)).collect();
        let copies: io::Result<Vec<_>> = oci::blocking(check).await;
        for ((name, mut slot), copy) in claims.into_iter().zip(copies?) {
            *slot = Some(copy.filter(|copy| self.note(name, copy)).ok_or_else(|| self.damaged(name))?);
        }
        Ok(())
    }

    /// Makes an object readable, unless the directory states another size for it.
    fn note(&self, name: &str, copy: &Range<u64>) -> bool {
        let fits = self.directory[name].size == copy.end - copy.start;
        self.fetched.lock().unwrap().extend(fits.then(|| (name.to_owned(), copy.clone())));
        fits
    }
}

impl Zip {
    /// A part that has the directory.
    async fn end(&self) -> Result<Part, Error> {
        let (size, mut first) = (self.commit.zip.size, None);
        let measure = async {
            let end = first.insert(self.end_within(TAIL).await?);
            Ok::<_, Error>(size - self.directory_start(end).await?)
        };
        let length = *self.shared.directory_length.get_or_try_init(|| measure).await?;
        match first {
            Some(end) => Ok(end),
            None => self.end_within(TAIL + length).await,
        }
    }

    /// It takes one request if the directory is within `guess` bytes of the end.
    async fn end_within(&self, guess: u64) -> Result<Part, Error> {
        let size = self.commit.zip.size;
        let tail = if size <= guess + MAX_GAP { self.whole().await? } else { self.part(size - guess..size).await? };
        let start = self.directory_start(&tail).await?;
        if start >= tail.bytes.start { Ok(tail) } else { self.part(start..size).await }
    }

    async fn directory_start(&self, end: &Part) -> Result<u64, Error> {
        let (size, scratch) = (end.bytes.end, self.shared.scratch.clone());
        let tail = end.copy_of(&(end.bytes.start.max(size.saturating_sub(TAIL))..size)).expect("it is in the part");
        let start = directory_start(&oci::blocking(move || scratch.read(tail)).await?);
        start.filter(|start| *start < size && size - start <= MAX_DIRECTORY_LENGTH).ok_or_else(|| self.damaged())
    }

    /// These bytes, or the whole zip if the store cannot give less.
    async fn part(&self, bytes: Range<u64>) -> Result<Part, Error> {
        let StoredCommit { repository, zip, .. } = &self.commit;
        if !self.whole.initialized()
            && !bytes.is_empty()
            && let Some(pieces) = repository.blob_part(zip, bytes.clone()).await?
            && let Some(part) = self.shared.scratch.add(bytes, pieces).await?
        {
            return Ok(part);
        }
        self.whole().await
    }

    async fn whole(&self) -> Result<Part, Error> {
        let StoredCommit { repository, zip, .. } = &self.commit;
        let download = async || {
            self.shared.scratch.add(0..zip.size, repository.blob(zip).open(0)).await?.ok_or_else(|| self.damaged())
        };
        self.whole.get_or_try_init(download).await.cloned()
    }

    fn damaged(&self) -> Error {
        Error::DamagedZip { commit: self.commit.id.clone() }
    }
}

fn skip(reader: impl Read, length: u64) -> io::Result<()> {
    io::copy(&mut reader.take(length), &mut io::sink()).map(drop)
}

/// Where the content of an entry in the scratch file is. `None` unless it is the object that `name` stands for.
fn checked(scratch: &Scratch, name: &str, entry: Range<u64>, size: u64) -> io::Result<Option<Range<u64>>> {
    let header = scratch.read(entry.start..entry.end.min(entry.start + HEADER_LENGTH as u64))?;
    let content = content_offset(&header).map(|offset| entry.start + offset..entry.start + offset + size);
    let Some(((kind, id), content)) = name.split_once('/').zip(content.filter(|it| it.end <= entry.end)) else {
        return Ok(None);
    };
    let mut hasher = ObjectHasher::for_id(id);
    write!(hasher, "{kind} {size}\0")?;
    io::copy(&mut scratch.reader(content.clone()), &mut hasher)?;
    Ok((hasher.finish() == id).then_some(content))
}
