//! Writes the tar of a bundle.
//!
//! Every size is known in advance, so each blob is written straight to its place, in whatever order the blobs arrive.
//! A second thread reads the finished bytes back in order, for the checksums.

use std::collections::BTreeMap;
use std::io::{self, BufReader, Read, Write};
use std::ops::Range;
use std::path::PathBuf;
use std::sync::mpsc;

use bytes::Bytes;
use futures::future::join;
use futures::stream::{self, StreamExt};
use sha2::{Digest as _, Sha256};

use super::READ_SIZE;
use super::blocks::{self, BlockList};
use super::output::{Cursor, Output};
use crate::layout::{BLOBS, INDEX_FILE, MARKER};
use crate::{Content, Digest, Error, blocking, encode};

const RECORD: u64 = 512;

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

/// Is given the bytes of the tar in order, while that is written.
pub trait BundleSigner: Write + Send {
    /// The detached signature of those bytes.
    fn signature(&mut self) -> io::Result<Vec<u8>>;
}

type Blobs = BTreeMap<Digest, (u64, Content)>;

struct Checksums {
    hasher: Sha256,
    blocks: BlockList,
    signer: Option<Box<dyn BundleSigner>>,
    size: u64,
}

pub(super) async fn write_tar(
    output: Output,
    index: Bytes,
    blobs: Blobs,
    at_once: usize,
    signer: Option<Box<dyn BundleSigner>>,
) -> Result<Written, WriteError> {
    let mut start = [small_file(MARKER, &encode::layout_marker())?, small_file(INDEX_FILE, &index)?].concat();
    for folder in ["blobs/", "blobs/sha256/"] {
        start.extend(header(folder, tar::EntryType::Directory, 0)?);
    }
    output.at(0).write_all(&start)?;
    let mut checksums = Checksums { hasher: Sha256::new(), blocks: BlockList::new(&index), signer, size: 0 };

    let (first, (finished, spans)) = (start.len() as u64, mpsc::channel());
    let written = output.at(first);
    let summing = blocking(move || checksums.write_all(&start).and_then(|()| checksums.follow(written, &spans)));
    let (outcome, checksums) = join(write_blobs(&output, first, blobs, at_once, finished), summing).await;
    outcome?;
    let Checksums { hasher, blocks, signer, size } = checksums?;

    let end = [small_file(blocks::FILE, &blocks.to_bytes())?, vec![0; 1024]].concat();
    output.at(size).write_all(&end)?;
    let (size, sha256) = (size + end.len() as u64, hasher.chain_update(&end).into());
    let sign = move |mut signer: Box<dyn BundleSigner>| signer.write_all(&end).and_then(|()| signer.signature());
    Ok(Written { files: blocking(move || output.finish(size, signer.map(sign).transpose()?)).await?, size, sha256 })
}

/// Sends the span of each entry to `finished` once it is written.
async fn write_blobs(
    output: &Output,
    mut offset: u64,
    blobs: Blobs,
    at_once: usize,
    finished: mpsc::Sender<Range<u64>>,
) -> Result<(), WriteError> {
    let writes = blobs.into_iter().map(|(digest, (size, content))| {
        let span = offset..offset.saturating_add(size.div_ceil(RECORD).saturating_add(1).saturating_mul(RECORD));
        offset = span.end;
        async move { write_blob(output.at(span.start), digest, size, content).await.map(|()| span) }
    });
    let (mut writes, mut failures) = (stream::iter(writes).buffer_unordered(at_once), Vec::new());
    // After a damaged blob the rest are read too, so that one run names all that need repair.
    while failures.last().is_none_or(|(_, error): &(_, Error)| error.is_integrity())
        && let Some(outcome) = writes.next().await
    {
        match outcome {
            Ok(span) => drop(finished.send(span)),
            Err(WriteError::Blobs(failure)) => failures.extend(failure),
            Err(error) => return Err(error),
        }
    }
    if failures.is_empty() { Ok(()) } else { Err(WriteError::Blobs(failures)) }
}

async fn write_blob(mut cursor: Cursor, digest: Digest, size: u64, content: Content) -> Result<(), WriteError> {
    cursor.write_all(&header(&format!("{BLOBS}/{}", digest.hex()), tar::EntryType::Regular, size)?)?;
    let mut pieces = content.open(0);
    while let Some(piece) = pieces.next().await {
        let piece = piece.map_err(|error| WriteError::Blobs(vec![(digest, error)]))?;
        cursor = blocking(move || cursor.write_all(&piece).map(|()| cursor)).await?;
    }
    Ok(cursor.write_all(padding(size))?)
}

fn small_file(name: &str, bytes: &[u8]) -> io::Result<Vec<u8>> {
    let size = bytes.len() as u64;
    Ok([&header(name, tar::EntryType::Regular, size)?, bytes, padding(size)].concat())
}

/// Owner, mode and time are fixed, so that the bytes depend on the content alone.
fn header(name: &str, kind: tar::EntryType, size: u64) -> io::Result<[u8; 512]> {
    let mut header = tar::Header::new_ustar();
    header.set_path(name)?;
    header.set_entry_type(kind);
    header.set_size(size);
    header.set_mode(if kind.is_dir() { 0o755 } else { 0o644 });
    header.set_uid(0);
    header.set_gid(0);
    header.set_mtime(0);
    header.set_cksum();
    Ok(*header.as_bytes())
}

fn padding(size: u64) -> &'static [u8] {
    &[0; 512][..usize::try_from(size.next_multiple_of(RECORD) - size).unwrap_or_default()]
}

impl Checksums {
    /// Adds each of the finished `spans` as soon as all that comes before it has been added.
    fn follow(mut self, mut written: Cursor, spans: &mpsc::Receiver<Range<u64>>) -> io::Result<Self> {
        let mut ends = BTreeMap::new();
        for span in spans {
            ends.insert(span.start, span.end);
            while let Some(end) = ends.remove(&self.size) {
                io::copy(&mut BufReader::with_capacity(READ_SIZE, (&mut written).take(end - self.size)), &mut self)?;
                if self.size < end {
                    return Err(io::Error::other("another program has truncated the bundle"));
                }
            }
        }
        Ok(self)
    }
}

impl Write for Checksums {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.signer.iter_mut().try_for_each(|signer| signer.write_all(bytes))?;
        self.hasher.update(bytes);
        self.blocks.update(bytes);
        self.size += bytes.len() as u64;
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
