//! A bundle: a layout in an uncompressed tar, possibly split into parts, and read in place.
//!
//! Nothing is ever unpacked. An entry's name is only used to look up a digest, so it cannot create a file or link.

mod blocks;
mod parts;

mod output;

mod archive;

mod writer;

use std::collections::HashMap;
use std::io::{self, BufReader, Read};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use async_trait::async_trait;
use bytes::Bytes;
use futures::future::FutureExt;
use futures::stream::{self, TryStreamExt};
use sha2::{Digest as _, Sha256};

pub use self::archive::{BundleSigner, WriteError, Written};
use self::parts::Parts;
pub use self::parts::{signature_of, split_parts};
pub use self::writer::BundleWriter;
use crate::layout::{BLOBS, INDEX_FILE};
use crate::repository::{catalog, digest_of, tags_of};
use crate::{Catalog, Content, Descriptor, Digest, Document, Error, Manifest, ReadOnlyTarget, blocking};

/// The annotation of `index.json` that states the format version.
const FORMAT_KEY: &str = "dev.tofumirror.bundle.format";
/// Format 2 differs only in that it may contain git modules and tofu itself, which a reader of format 1 would leave out.
const FORMATS: [&str; 2] = ["1", "2"];
const READ_SIZE: usize = 256 << 10;
const INDEX_LIMIT: u64 = 32 << 20;

/// The second field has the bundles that supply the blobs which this one leaves out.
#[derive(Clone)]
pub struct Bundle(Arc<Shared>, Arc<[Self]>);

struct Shared {
    parts: Arc<Parts>,
    entries: Entries,
    catalog: Arc<Catalog>,
    /// `index.json` as it was when the bundle was opened.
    index: Bytes,
}

/// The position of each file's bytes in the tar.
#[derive(Default)]
struct Entries {
    blobs: HashMap<Digest, Range<u64>>,
    index: Option<Range<u64>>,
    blocks: Option<Range<u64>>,
    /// The end of the last entry that could be read, padding included.
    end: u64,
}

impl Bundle {
    /// Opens a bundle, or the first part of a split one.
    pub fn open(path: &Path) -> Result<Self, Error> {
        let mut parts = Parts::find(path)?;
        let mut entries = Entries::default();
        let scanned = entries.scan(&parts);
        if entries.blocks.is_none()
            && parts.check_sizes().is_ok()
            && let Some(place) = blocks::damaged_parts_before(&parts, entries.end)
        {
            return Err(Error::DamagedPart { place });
        }
        if scanned.is_ok() {
            parts.end_at(entries.end);
        }
        parts.check_covers(entries.end)?;
        scanned.map_err(|_| Error::DamagedPart { place: parts.place(entries.end..entries.end + 512) })?;
        let span = entries.index.clone().filter(|span| span.end - span.start <= INDEX_LIMIT);
        let no_index =
            || Error::invalid(parts.place(0..1), "not a bundle: its `index.json` is missing or larger than 32 MiB");
        let span = span.ok_or_else(no_index)?;
        let bytes = parts.read(span.clone())?;
        let index: Document =
            serde_json::from_slice(&bytes).map_err(|_| Error::DamagedPart { place: parts.place(span) })?;
        if let Some(format) = index.annotations.get(FORMAT_KEY).filter(|format| !FORMATS.contains(&format.as_str())) {
            let reason = format!(
                "the bundle has format {format}, but this version reads only formats 1 and 2; use a newer tofumirror"
            );
            return Err(Error::invalid(parts.place(0..1), reason));
        }
        if index.annotations.contains_key(FORMAT_KEY) && entries.blocks.is_none() {
            // Zeroes in place of a header read as the end of the archive, but ours never ends before its block list.
            return Err(Error::DamagedPart { place: parts.place(entries.end..entries.end + 1) });
        }
        let catalog = Arc::new(catalog(index.manifests.unwrap_or_default()).0);
        let bundle =
            Self(Arc::new(Shared { parts: Arc::new(parts), entries, catalog, index: bytes.into() }), Arc::default());
        // No digest covers the index, and a flipped bit in it would silently drop or rename a version.
        match bundle.0.entries.index.clone().and_then(|span| bundle.damaged_index(span)) {
            Some(place) => Err(Error::DamagedPart { place }),
            None => Ok(bundle),
        }
    }

    /// The same bundle, which takes the blobs that it leaves out from `others`.
    pub fn with_blobs_of(&self, others: &[Self]) -> Self {
        Self(self.0.clone(), others.into())
    }

    /// Where its detached signature belongs.
    pub fn signature_file(&self) -> PathBuf {
        signature_of(self.0.parts.name())
    }

    /// Whether `path` is one of its parts, or its signature.
    pub fn has_file(&self, path: &Path) -> bool {
        path == self.signature_file() || self.0.parts.paths().any(|part| part == path)
    }

    /// A digest of its index, and of the size and the time of each part.
    pub fn state(&self) -> io::Result<Digest> {
        let mut hasher = Sha256::new_with_prefix(&self.0.index);
        for part in self.0.parts.paths() {
            let metadata = fs_err::metadata(part)?;
            hasher.update(format!("{} {:?}", metadata.len(), metadata.modified()?));
        }
        Ok(hasher.into())
    }

    /// The complete tar. Its index is the one that is in use, so that replacing a file cannot get another one signed.
    pub fn reader(&self) -> impl Read {
        let Shared { parts, entries, index, .. } = &*self.0;
        let span = entries.index.clone().unwrap_or_default();
        let [start, end] = [0..span.start, span.end..parts.len()].map(|span| Parts::reader(&**parts, span));
        BufReader::with_capacity(READ_SIZE, start.chain(&index[..]).chain(end))
    }

    pub fn catalog(&self) -> Arc<Catalog> {
        self.0.catalog.clone()
    }

    pub fn repository(&self, name: String) -> Arc<dyn ReadOnlyTarget> {
        Arc::new(BundleRepository { bundle: self.clone(), name })
    }

    /// Fails if a part has been removed, resized or replaced by that of another bundle since it was opened.
    pub fn check_unchanged(&self) -> Result<(), Error> {
        let Shared { parts, entries, index, .. } = &*self.0;
        if parts.have_their_sizes() && parts.read(entries.index.clone().unwrap_or_default())? == *index {
            return Ok(());
        }
        Err(Error::invalid(parts.place(0..1), "the bundle has changed since it was opened"))
    }

    /// The SHA-256 of the complete tar, across its parts.
    pub async fn sha256(&self) -> Result<Digest, Error> {
        let pieces = self.content(0..self.0.parts.len()).open(0);
        let hash = |hasher: Sha256, piece| blocking(move || Ok(hasher.chain_update(piece)));
        Ok(pieces.try_fold(Sha256::new(), hash).await?.into())
    }

    /// Names the damaged parts, if the block list shows any.
    pub async fn find_damage(&self) -> Option<String> {
        let bundle = self.clone();
        blocking(move || bundle.damage_within(0..bundle.0.parts.len())).await
    }

    /// Reads all of `span`, which can take minutes.
    fn damage_within(&self, span: Range<u64>) -> Option<String> {
        blocks::damaged_parts(&self.0.parts, self.0.entries.blocks.clone()?, span)
    }

    fn damaged_index(&self, span: Range<u64>) -> Option<String> {
        let list = self.0.entries.blocks.clone()?;
        if blocks::index_matches(&self.0.parts, list, span.clone()) {
            return None;
        }
        self.damage_within(0..self.0.parts.len()).or_else(|| Some(self.0.parts.place(span)))
    }

    /// The bundle that has a blob, and where.
    fn find_blob(&self, digest: Digest) -> Option<(&Self, Range<u64>)> {
        std::iter::once(self).chain(&*self.1).find_map(|it| Some((it, it.0.entries.blobs.get(&digest)?.clone())))
    }

    fn content(&self, span: Range<u64>) -> Content {
        let parts = self.0.parts.clone();
        Content::from_reader(move || Ok(Parts::reader(parts.clone(), span.clone())))
    }

    /// Adds the name of the damaged part to a digest mismatch, so that the user knows which file to copy again.
    async fn locate_damage(self, error: Error, span: Range<u64>) -> Error {
        let Error::Damaged { expected, found, .. } = error else { return error };
        let place =
            blocking(move || self.damage_within(span.clone()).unwrap_or_else(|| self.0.parts.place(span))).await;
        Error::Damaged { place, expected, found }
    }
}

impl Entries {
    fn scan(&mut self, parts: &Parts) -> io::Result<()> {
        let mut archive = tar::Archive::new(Parts::reader(parts, 0..parts.len()));
        // Without `raw`, the crate reads a long name of any size into memory. The names that we need are short.
        for entry in archive.entries_with_seek()?.raw(true) {
            let entry = entry?;
            let span = entry.raw_file_position()..entry.raw_file_position().saturating_add(entry.size());
            self.end = span.end.checked_next_multiple_of(512).unwrap_or(u64::MAX);
            if !entry.header().entry_type().is_file() {
                continue;
            }
            let name = entry.path_bytes();
            match String::from_utf8_lossy(&name).trim_start_matches("./") {
                INDEX_FILE => self.index = Some(span),
                blocks::FILE => self.blocks = Some(span),
                name => {
                    let hex = name.strip_prefix(BLOBS).and_then(|rest| rest.strip_prefix('/'));
                    self.blobs.extend(hex.and_then(Digest::from_hex).map(|digest| (digest, span)));
                }
            }
        }
        Ok(())
    }
}

struct BundleRepository {
    bundle: Bundle,
    name: String,
}

impl BundleRepository {
    fn missing(&self, digest: Digest) -> Error {
        Error::Missing { place: self.bundle.0.parts.place(0..1), digest }
    }
}

#[async_trait]
impl ReadOnlyTarget for BundleRepository {
    fn name(&self) -> &str {
        &self.name
    }

    async fn tags(&self) -> Result<Vec<String>, Error> {
        Ok(tags_of(&self.bundle.0.catalog, &self.name))
    }

    async fn tagged(&self, tag: &str) -> Result<Option<Manifest>, Error> {
        let Some(digest) = digest_of(&self.bundle.0.catalog, &self.name, tag) else { return Ok(None) };
        self.manifest(digest).await?.ok_or_else(|| self.missing(digest)).map(Some)
    }

    async fn manifest(&self, digest: Digest) -> Result<Option<Manifest>, Error> {
        let Some(span) = self.bundle.0.entries.blobs.get(&digest).cloned() else { return Ok(None) };
        let place = self.bundle.0.parts.place(span.clone());
        Manifest::check_size(&place, span.end - span.start)?;
        let bytes = self.bundle.content(span.clone()).read_all().await?;
        match Manifest::parse(&place, bytes, Some(digest)) {
            Ok(manifest) => Ok(Some(manifest)),
            Err(error) => Err(self.bundle.clone().locate_damage(error, span).await),
        }
    }

    async fn blob_size(&self, digest: Digest) -> Result<Option<u64>, Error> {
        Ok(self.bundle.find_blob(digest).map(|(_, span)| span.end - span.start))
    }

    fn blob(&self, descriptor: &Descriptor) -> Content {
        let Some((bundle, span)) = self.bundle.find_blob(descriptor.digest) else {
            let missing = self.missing(descriptor.digest);
            return Content::new(move |_| stream::iter([Err(missing.clone())]));
        };
        let bundle = bundle.clone();
        let content = bundle.content(span.clone()).verified(String::new(), descriptor);
        let locate = move |error| bundle.clone().locate_damage(error, span.clone()).map(Err);
        content.wrap(|content| Content::new(move |offset| content.open(offset).or_else(locate.clone())))
    }
}
