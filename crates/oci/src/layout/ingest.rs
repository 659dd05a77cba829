//! Writes a blob into a layout while others already read it, so that an upload can start during the download.

use std::io::{self, Write};
use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use bytes::Bytes;
use futures::stream::{self, TryStreamExt};
use sha2::{Digest as _, Sha256};
use tokio::sync::watch;

use super::Layout;
use crate::content::read_piece_at;
use crate::{ByteStream, Content, Digest, Error, blocking};

/// How many bytes are passed to a blocking thread at a time.
const BATCH: u64 = 256 << 10;

#[derive(Clone, Copy, Default)]
struct Written {
    /// Excludes the last byte until the digest has been checked.
    readable: u64,
    complete: bool,
}

pub struct Ingest {
    /// The layout that gets the blob, and the file's name until then. `None` for a file without a name.
    destination: Option<(Layout, PathBuf)>,
    /// Where the blob is from, if the layout has to note that before any reader has all of it.
    source: Option<String>,
    file: Arc<Mutex<(fs_err::File, Sha256)>>,
    /// Opened at the start, because a handle stays valid when the file is renamed or removed.
    reader: Arc<Mutex<fs_err::File>>,
    written: watch::Sender<Written>,
}

impl Ingest {
    /// Writes to a temporary file that has no name, so its space is free once the last reader is done.
    pub(crate) fn temporary() -> io::Result<Self> {
        // The folder always looks empty, so a cleaner may have removed it.
        fs_err::create_dir_all(std::env::temp_dir())?;
        let (file, path) = tempfile::Builder::new().prefix("tofumirror-").tempfile()?.into_parts();
        Self::new(fs_err::File::from_parts(file, &*path), None)
    }

    pub(super) fn new(file: fs_err::File, destination: Option<(Layout, PathBuf)>) -> io::Result<Self> {
        let reader = Arc::new(Mutex::new(fs_err::File::open(file.path())?));
        let file = Arc::new(Mutex::new((file, Sha256::new())));
        Ok(Self { destination, source: None, file, reader, written: watch::Sender::default() })
    }

    pub(super) fn noting_source(mut self, source: &str) -> Self {
        self.source = Some(source.to_owned());
        self
    }

    /// The bytes as they are written, at most `piece` at a time. The stream fails if the digest is wrong.
    pub fn follow(&self, piece: u64) -> Content {
        let (file, written) = (self.reader.clone(), self.written.subscribe());
        Content::new(move |offset| {
            stream::try_unfold((file.clone(), written.clone(), offset), move |(file, mut written, at)| async move {
                let ready = written.wait_for(|now| now.complete || now.readable > at).await.map(|now| now.readable);
                let readable = ready.map_err(|_| io::Error::other("the download did not complete"))?;
                if readable <= at {
                    return Ok(None);
                }
                let shared = file.clone();
                let piece =
                    blocking(move || read_piece_at(&mut *shared.lock().unwrap(), at, (readable - at).min(piece)))
                        .await?;
                let next = at + piece.len() as u64;
                Ok(Some((piece, (file, written, next))))
            })
        })
    }

    /// Stores at most `limit` bytes under their digest, and returns it with their size. `place` names them in errors.
    pub async fn write(
        self,
        mut pieces: ByteStream,
        place: &str,
        expected: Option<Digest>,
        limit: u64,
    ) -> Result<(Digest, u64), Error> {
        let (mut batch, mut size, mut stored) = (Vec::new(), 0, 0);
        while let Some(piece) = pieces.try_next().await? {
            size += piece.len() as u64;
            if size > limit {
                return Err(Error::invalid(place, format!("over the limit of {limit} bytes")));
            }
            batch.push(piece);
            if size - stored >= BATCH {
                self.append(std::mem::take(&mut batch)).await?;
                stored = size;
                self.written.send_replace(Written { readable: size - 1, complete: false });
            }
        }
        self.append(batch).await?;
        let digest = Digest::from(self.file.lock().unwrap().1.clone());
        if let Some(expected) = expected.filter(|expected| *expected != digest) {
            return Err(Error::Damaged { place: place.to_owned(), expected, found: digest.to_string() });
        }
        if let Some((layout, path)) = &self.destination {
            layout.add_blob(path, digest, size).await?;
            self.source.iter().try_for_each(|source| layout.note_source(source, digest))?;
        }
        self.written.send_replace(Written { readable: size, complete: true });
        Ok((digest, size))
    }

    async fn append(&self, batch: Vec<Bytes>) -> io::Result<()> {
        let shared = self.file.clone();
        blocking(move || {
            let (file, hasher) = &mut *shared.lock().unwrap();
            batch.iter().try_for_each(|piece| {
                hasher.update(piece);
                file.write_all(piece)
            })
        })
        .await
    }
}

impl Drop for Ingest {
    /// Frees the space of a failed download at once, which matters when the disk is full.
    fn drop(&mut self) {
        if let Some((_, path)) = self.destination.as_ref().filter(|_| !self.written.borrow().complete) {
            std::fs::remove_file(path).ok();
        }
    }
}
