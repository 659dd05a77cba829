//! Bytes that can be read more than once and from any offset, so that a failed upload can start again.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use bytes::{Bytes, BytesMut};
use futures::future::ready;
use futures::stream::{self, BoxStream, Stream, StreamExt, TryStreamExt};
use sha2::{Digest as _, Sha256};

use crate::{Descriptor, Digest, Error};

/// Small enough that hundreds of readers stay within a few megabytes in total.
const PIECE: u64 = 64 << 10;

pub type ByteStream = BoxStream<'static, Result<Bytes, Error>>;

#[derive(Clone)]
pub struct Content {
    open: Arc<dyn Fn(u64) -> ByteStream + Send + Sync>,
    /// The digest and size that reading already checks, so that the bytes are not hashed twice.
    verified_as: Option<(Digest, u64)>,
    remote: Option<Arc<Remote>>,
    /// The file in a cache that it is read from.
    cached: Option<Arc<Path>>,
}

/// The repository of a registry that content is downloaded from.
pub(crate) struct Remote {
    /// The base URL of its API.
    pub(crate) registry: net::Url,
    pub(crate) path: String,
}

/// Runs disk or CPU work off the async threads.
pub async fn blocking<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> T {
    match tokio::task::spawn_blocking(work).await.map_err(tokio::task::JoinError::try_into_panic) {
        Ok(value) => value,
        Err(Ok(panic)) => std::panic::resume_unwind(panic),
        // Only a runtime that is shutting down cancels the work, and it drops this task too.
        Err(Err(_)) => std::future::pending().await,
    }
}

impl Content {
    /// `open` gives the bytes from an offset to the end.
    pub fn new<S>(open: impl Fn(u64) -> S + Send + Sync + 'static) -> Self
    where
        S: Stream<Item = Result<Bytes, Error>> + Send + 'static,
    {
        Self { open: Arc::new(move |offset| open(offset).boxed()), verified_as: None, remote: None, cached: None }
    }

    pub fn from_bytes(bytes: Bytes) -> Self {
        Self::new(move |offset| {
            let start = usize::try_from(offset).unwrap_or(usize::MAX).min(bytes.len());
            stream::iter([Ok(bytes.slice(start..))])
        })
    }

    pub fn from_file(path: PathBuf) -> Self {
        Self::from_reader(move || fs_err::File::open(&path))
    }

    /// Stays readable if the file is removed.
    pub fn from_open_file(file: File) -> Self {
        let file = Arc::new(Mutex::new(file));
        Self::new(move |offset| {
            stream::try_unfold((file.clone(), offset), |(file, at)| {
                blocking(move || {
                    let piece = read_piece_at(&mut *file.lock().unwrap(), at, PIECE)?;
                    Ok((!piece.is_empty()).then(|| (piece.clone(), (file, at + piece.len() as u64))))
                })
            })
        })
    }

    pub(crate) fn from_reader<R>(open: impl Fn() -> io::Result<R> + Clone + Send + Sync + 'static) -> Self
    where
        R: Read + Seek + Send + 'static,
    {
        Self::new(move |offset| {
            let open = open.clone();
            stream::try_unfold(None, move |reader: Option<R>| {
                let open = open.clone();
                blocking(move || {
                    let mut reader = match reader {
                        Some(reader) => reader,
                        None => open().and_then(|mut reader| reader.seek(SeekFrom::Start(offset)).map(|_| reader))?,
                    };
                    let piece = read_piece(&mut reader, PIECE)?;
                    Ok((!piece.is_empty()).then_some((piece, Some(reader))))
                })
            })
        })
    }

    pub(crate) fn stored_in(self, remote: Remote) -> Self {
        Self { remote: Some(remote.into()), ..self }
    }

    pub(crate) fn remote(&self) -> Option<&Remote> {
        self.remote.as_deref()
    }

    pub(crate) fn cached_at(self, file: &Path) -> Self {
        Self { cached: Some(file.into()), ..self }
    }

    pub(crate) fn cached(&self) -> Option<Arc<Path>> {
        self.cached.clone()
    }

    pub fn open(&self, offset: u64) -> ByteStream {
        (self.open)(offset)
    }

    /// At most `length` bytes from `offset`.
    pub fn range(&self, offset: u64, length: u64) -> ByteStream {
        stream::try_unfold((self.open(offset), length), |(mut pieces, left)| async move {
            let piece = if left == 0 { None } else { pieces.try_next().await? };
            Ok(piece.map(|mut piece| {
                piece.truncate(usize::try_from(left).unwrap_or(usize::MAX));
                let left = left - piece.len() as u64;
                (piece, (pieces, left))
            }))
        })
        .boxed()
    }

    /// The caller must limit the size.
    pub(crate) async fn read_all(&self) -> Result<Bytes, Error> {
        let all = self.open(0).try_fold(BytesMut::new(), |mut all, piece| {
            all.extend_from_slice(&piece);
            ready(Ok(all))
        });
        Ok(all.await?.freeze())
    }

    pub async fn write_to(&self, path: &Path) -> Result<(), Error> {
        self.write(fs_err::File::create(path)?).await.map(drop)
    }

    pub async fn write<W: Write + Send + 'static>(&self, file: W) -> Result<W, Error> {
        let append = |mut file: W, piece: Bytes| blocking(move || Ok(file.write_all(&piece).map(|()| file)?));
        self.open(0).try_fold(file, append).await
    }

    pub(crate) fn map_err(self, change: impl Fn(Error) -> Error + Clone + Send + Sync + 'static) -> Self {
        self.wrap(|inner| Self::new(move |offset| inner.open(offset).map_err(change.clone())))
    }

    /// Applies a wrapper that passes the bytes on unchanged, so that what is known about them still holds.
    pub(crate) fn wrap(self, wrapper: impl FnOnce(Self) -> Self) -> Self {
        let (verified_as, remote, cached) = (self.verified_as, self.remote.clone(), self.cached());
        Self { verified_as, remote, cached, ..wrapper(self) }
    }

    /// Fails if the size differs from the descriptor's. For a destination that checks the digest itself.
    pub(crate) fn size_checked(self, place: String, descriptor: &Descriptor) -> Self {
        let (expected, size, remote) = (descriptor.digest, descriptor.size, self.remote.clone());
        let checked = Self::new(move |offset| {
            stream::try_unfold((self.open(offset), offset, place.clone()), move |(mut pieces, at, place)| async move {
                let piece = pieces.try_next().await?;
                let end = at + piece.as_ref().map_or(0, Bytes::len) as u64;
                match size_mismatch(size, end, piece.is_none()) {
                    Some(found) => Err(Error::Damaged { place, expected, found }),
                    None => Ok(piece.map(|piece| (piece, (pieces, end, place)))),
                }
            })
        });
        Self { remote, ..checked }
    }

    /// Fails in place of the last piece if the bytes do not match `descriptor`, so no reader gets all of a bad blob.
    ///
    /// The hash continues when the content is opened again at a later offset, as in a chunked upload. If the start
    /// is never read, only the size is checked.
    pub fn verified(self, place: String, descriptor: &Descriptor) -> Self {
        let (expected, size) = (descriptor.digest, descriptor.size);
        let verified_as = Some((expected, size));
        if self.verified_as == verified_as {
            return self;
        }
        let check = Arc::new(Mutex::new(Check { place, expected, size, hasher: Sha256::new(), hashed: 0 }));
        let remote = self.remote.clone();
        let checked = Self::new(move |offset| {
            stream::try_unfold((self.open(offset), offset, check.clone()), |(mut pieces, at, check)| async move {
                let piece = pieces.try_next().await?;
                blocking(move || {
                    check.lock().unwrap().update(at, piece.as_deref())?;
                    Ok(piece.map(|piece| (piece.clone(), (pieces, at + piece.len() as u64, check))))
                })
                .await
            })
        });
        Self { verified_as, remote, ..checked }
    }
}

/// Describes content that has reached offset `end`, if it cannot have `size` bytes.
fn size_mismatch(size: u64, end: u64, finished: bool) -> Option<String> {
    if end > size {
        return Some(format!("more than the expected {size} bytes"));
    }
    (finished && end < size).then(|| format!("only {end} of the expected {size} bytes"))
}

pub(crate) fn read_piece_at(mut file: impl Read + Seek, at: u64, limit: u64) -> io::Result<Bytes> {
    file.seek(SeekFrom::Start(at))?;
    read_piece(file, limit)
}

pub(crate) fn read_piece(reader: impl Read, limit: u64) -> io::Result<Bytes> {
    let mut piece = Vec::with_capacity(usize::try_from(limit).unwrap_or_default());
    reader.take(limit).read_to_end(&mut piece)?;
    Ok(piece.into())
}

struct Check {
    place: String,
    expected: Digest,
    size: u64,
    hasher: Sha256,
    hashed: u64,
}

impl Check {
    /// Checks the piece at offset `at`. `None` is the end of the stream.
    fn update(&mut self, at: u64, piece: Option<&[u8]>) -> Result<(), Error> {
        let bytes = piece.unwrap_or_default();
        let end = at + bytes.len() as u64;
        if at == 0 {
            (self.hasher, self.hashed) = (Sha256::new(), 0);
        }
        if (at..end).contains(&self.hashed) {
            self.hasher.update(&bytes[usize::try_from(self.hashed - at).unwrap_or_default()..]);
            self.hashed = end;
        }
        let found = if let Some(found) = size_mismatch(self.size, end, piece.is_none()) {
            found
        } else if self.hashed == self.size && Digest::from(self.hasher.clone()) != self.expected {
            Digest::from(self.hasher.clone()).to_string()
        } else {
            return Ok(());
        };
        Err(Error::Damaged { place: self.place.clone(), expected: self.expected, found })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn verified_as_hello(bytes: &'static [u8]) -> Content {
        let by_byte = Content::new(move |offset| {
            stream::iter(bytes.chunks(1).skip(usize::try_from(offset).unwrap()).map(|byte| Ok(Bytes::from(byte))))
        });
        by_byte.verified("test".into(), &Descriptor::new("", Digest::of(b"hello"), 5))
    }

    #[tokio::test]
    async fn wrong_short_and_long_blobs_are_damaged() {
        assert_eq!(verified_as_hello(b"hello").read_all().await.unwrap(), "hello");
        for bytes in [&b"jello"[..], b"hell", b"hello!", b""] {
            assert!(verified_as_hello(bytes).read_all().await.unwrap_err().is_integrity());
        }
    }

    #[tokio::test]
    async fn a_wrong_blob_read_in_chunks_fails_before_its_last_byte() {
        let content = verified_as_hello(b"jello");
        assert!(content.range(0, 3).all(|piece| ready(piece.is_ok())).await);
        let rest: Vec<bool> = content.range(3, 2).map(|piece| piece.is_ok()).collect().await;
        assert_eq!(rest, [true, false]);
    }
}
