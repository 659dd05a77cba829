//! What has been read of the zips of commits. Those of one repository share most objects, and each is downloaded once.

use std::collections::HashMap;
use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::ops::Range;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex};

use futures::stream::TryStreamExt;
use model::GitAddress;
use oci::{ByteStream, Digest};
use tokio::sync::OnceCell;

/// Locked by whoever downloads it.
type Slot<T> = Arc<tokio::sync::Mutex<T>>;

#[derive(Default)]
pub struct Pool {
    scratch: Arc<Scratch>,
    repositories: Mutex<HashMap<GitAddress, Arc<Shared>>>,
}

/// One repository's part of a pool.
#[derive(Default)]
pub(crate) struct Shared {
    pub(crate) scratch: Arc<Scratch>,
    /// The length of the first directory that was read, which is a good guess for the others.
    pub(crate) directory_length: OnceCell<u64>,
    /// By `TYPE/ID`, where each is in the scratch file. It has been checked against its ID.
    objects: Mutex<HashMap<String, Slot<Option<Range<u64>>>>>,
    /// The part of each zip that has its directory.
    ends: Mutex<HashMap<Digest, Slot<Option<Part>>>>,
}

/// Bytes of a zip, and the offset of their copy in the scratch file.
#[derive(Clone)]
pub(crate) struct Part {
    pub(crate) bytes: Range<u64>,
    pub(crate) copy: u64,
}

/// A temporary file without a name, which only grows.
#[derive(Default)]
pub(crate) struct Scratch {
    file: Mutex<Option<File>>,
    size: AtomicU64,
}

impl Pool {
    /// In bytes on disk.
    pub fn size(&self) -> u64 {
        self.scratch.size.load(Ordering::Relaxed)
    }

    pub(crate) fn of(&self, address: &GitAddress) -> Arc<Shared> {
        let new = || Arc::new(Shared { scratch: self.scratch.clone(), ..Shared::default() });
        self.repositories.lock().unwrap().entry(address.clone()).or_insert_with(new).clone()
    }
}

impl Shared {
    pub(crate) fn object(&self, name: &str) -> Slot<Option<Range<u64>>> {
        self.objects.lock().unwrap().entry(name.to_owned()).or_default().clone()
    }

    pub(crate) fn end_of(&self, zip: Digest) -> Slot<Option<Part>> {
        self.ends.lock().unwrap().entry(zip).or_default().clone()
    }
}

impl Part {
    /// Where these bytes of the zip are in the scratch file, if this has all of them.
    pub(crate) fn copy_of(&self, bytes: &Range<u64>) -> Option<Range<u64>> {
        let moved = |offset: u64| self.copy + (offset - self.bytes.start);
        (self.bytes.start <= bytes.start && bytes.end <= self.bytes.end).then(|| moved(bytes.start)..moved(bytes.end))
    }
}

impl Scratch {
    /// Copies `pieces`, which are these bytes of a zip. `None` if they have another length.
    pub(crate) async fn add(
        self: &Arc<Self>,
        bytes: Range<u64>,
        mut pieces: ByteStream,
    ) -> Result<Option<Part>, oci::Error> {
        let copy = self.size.fetch_add(bytes.end - bytes.start, Ordering::Relaxed);
        let (mut next, end) = (copy, copy + (bytes.end - bytes.start));
        while let Some(piece) = pieces.try_next().await? {
            let (scratch, offset) = (self.clone(), next);
            next += piece.len() as u64;
            if next > end {
                break;
            }
            oci::blocking(move || scratch.at(offset, |file| file.write_all(&piece))).await?;
        }
        Ok((next == end).then_some(Part { bytes, copy }))
    }

    pub(crate) fn reader(&self, bytes: Range<u64>) -> impl Read + use<'_> {
        Reader { scratch: self, offset: bytes.start }.take(bytes.end - bytes.start)
    }

    pub(crate) fn read(&self, bytes: Range<u64>) -> io::Result<Vec<u8>> {
        let mut content = Vec::with_capacity(usize::try_from(bytes.end - bytes.start).unwrap_or_default());
        self.reader(bytes).read_to_end(&mut content).map(|_| content)
    }

    fn at<T>(&self, offset: u64, work: impl FnOnce(&mut File) -> io::Result<T>) -> io::Result<T> {
        let mut file = self.file.lock().unwrap();
        let file = match &mut *file {
            Some(file) => file,
            unopened => unopened.insert(oci::temporary_file()?),
        };
        file.seek(SeekFrom::Start(offset))?;
        work(file)
    }
}

struct Reader<'a> {
    scratch: &'a Scratch,
    offset: u64,
}

impl Read for Reader<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.scratch.at(self.offset, |file| file.read(buffer)).inspect(|length| self.offset += *length as u64)
    }
}
