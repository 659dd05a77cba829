//! The zip of one commit's git objects, each under the name `TYPE/ID`.
//!
//! A pack would depend on the version of git. Plain objects do not, and each can be checked against its ID.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, BufRead, BufReader, BufWriter, Read, Write};
use std::path::Path;

use sha1::Digest as _;
use sha2::Digest as _;

use super::contents::{Budget, LINK_LIMIT, MAX_PATH_LENGTH, invalid_file, zip_options};
use super::zip_reader::ZipReader;
use crate::artifact::MAX_ZIP_SIZE;
use crate::error::{Error, FileFault, Integrity, Unusable};

/// The most that is read of a commit or a tree.
const MAX_LISTING_SIZE: u64 = 32 << 20;

pub(crate) struct GitObjects {
    zip: ZipReader,
    commit: String,
}

pub(crate) enum TreeEntry {
    /// With the ID of its blob.
    File(String),
    /// With its target.
    Link(String),
    /// With the ID of its commit.
    Submodule(String),
}

/// `batch` is the output of `git cat-file --batch`. The entries keep its order.
pub(super) fn write_zip(batch: File, zip: File) -> io::Result<()> {
    let (mut batch, mut zip) = (BufReader::new(batch), zip::ZipWriter::new(BufWriter::new(zip)));
    let mut header = String::new();
    while batch.read_line(&mut header)? > 0 {
        let unexpected = || io::Error::other(format!("`git cat-file` printed {header:?}"));
        let [id, kind, size] = header.split_whitespace().collect::<Vec<_>>()[..] else { return Err(unexpected()) };
        zip.start_file(format!("{kind}/{id}"), zip_options(false))?;
        io::copy(&mut (&mut batch).take(size.parse().map_err(|_| unexpected())?), &mut zip)?;
        batch.skip_until(b'\n')?;
        header.clear();
    }
    zip.finish()?.flush()
}

impl GitObjects {
    pub(crate) fn open(zip: &Path, commit: &str) -> Result<Self, Error> {
        Ok(Self { zip: ZipReader::open(zip).map_err(Unusable::unreadable_module)?, commit: commit.to_owned() })
    }

    /// The committer's time, in seconds since 1970.
    pub(crate) fn committed_at(&self) -> Result<u64, Error> {
        let time = self.header("committer")?.rsplit(' ').nth(1).and_then(|time| time.parse::<u32>().ok());
        Ok(time.unwrap_or(0).into())
    }

    /// The start of a file, up to `limit` bytes.
    pub(crate) fn blob(&self, id: &str, limit: u64) -> Result<Vec<u8>, Error> {
        self.read("blob", id, limit)
    }

    /// Everything but the folders, by path.
    pub(crate) fn tree(&self) -> Result<BTreeMap<String, TreeEntry>, Error> {
        let (mut entries, mut budget) = (BTreeMap::new(), Budget::default());
        let mut unread = vec![(String::new(), self.header("tree")?)];
        while let Some((prefix, tree)) = unread.pop() {
            let listing = self.read("tree", &tree, MAX_LISTING_SIZE)?;
            let mut rest = &listing[..];
            while !rest.is_empty() {
                let (mode, name, id) =
                    next_entry(&mut rest, self.commit.len() / 2).ok_or_else(|| self.damaged("tree", &tree))?;
                let path = format!("{prefix}{name}");
                budget.spend(0)?;
                if path.len() > MAX_PATH_LENGTH {
                    return Err(invalid_file(&format!("{path:.60}"), FileFault::LongPath));
                } else if name.contains('/') || ["", ".", ".."].contains(&name.as_str()) {
                    return Err(invalid_file(&path, FileFault::NoName));
                }
                let entry = match mode.trim_start_matches('0') {
                    "40000" => {
                        unread.push((path + "/", id));
                        continue;
                    }
                    "160000" => TreeEntry::Submodule(id),
                    "120000" => TreeEntry::Link(String::from_utf8_lossy(&self.blob(&id, LINK_LIMIT)?).into_owned()),
                    _ => TreeEntry::File(id),
                };
                entries.insert(path, entry);
            }
        }
        Ok(entries)
    }

    /// Fails unless the zip has every object of the commit, with the content that its ID stands for.
    pub(crate) fn check(&self) -> Result<(), Error> {
        let tree = self.tree()?;
        let files = tree.values().filter_map(|entry| if let TreeEntry::File(id) = entry { Some(id) } else { None });
        files.collect::<std::collections::BTreeSet<_>>().into_iter().try_for_each(|id| self.blob(id, 0).map(drop))
    }

    fn header(&self, name: &str) -> Result<String, Error> {
        let commit = self.read("commit", &self.commit, MAX_LISTING_SIZE)?;
        let text = String::from_utf8_lossy(&commit);
        let value = text
            .lines()
            .take_while(|line| !line.is_empty())
            .find_map(|line| line.strip_prefix(name)?.strip_prefix(' '));
        Ok(value.unwrap_or_default().to_owned())
    }

    /// All of the object is checked, however little of it is returned.
    fn read(&self, kind: &'static str, id: &str, limit: u64) -> Result<Vec<u8>, Error> {
        let number = self.zip.number_of(&format!("{kind}/{id}")).ok_or_else(|| self.damaged(kind, id))?;
        let read = self.zip.entry(number, |size, content| {
            let (mut hasher, mut start) = (ObjectHasher::for_id(id), Vec::new());
            content.take(limit).read_to_end(&mut start)?;
            write!(hasher, "{kind} {size}\0")?;
            hasher.write_all(&start)?;
            io::copy(&mut content.take(MAX_ZIP_SIZE), &mut hasher)?;
            Ok((hasher.finish() == id).then_some(start))
        });
        read.map_err(Unusable::unreadable_module)?.ok_or_else(|| self.damaged(kind, id))
    }

    fn damaged(&self, kind: &'static str, id: &str) -> Error {
        Integrity::GitObject { commit: self.commit.clone(), kind, id: format!("{id:.64}") }.into()
    }
}

/// Takes `MODE NAME\0ID` from a tree.
fn next_entry(rest: &mut &[u8], id_length: usize) -> Option<(String, String, String)> {
    let text = rest.split_off(..=rest.iter().position(|byte| *byte == 0)?)?;
    let text = String::from_utf8_lossy(&text[..text.len() - 1]);
    let (mode, name) = text.split_once(' ')?;
    Some((mode.to_owned(), name.to_owned(), hex::encode(rest.split_off(..id_length)?)))
}

/// The ID of an object, made with the same hash function as `other`.
pub(crate) fn object_id(kind: &str, content: &[u8], other: &str) -> String {
    let mut hasher = ObjectHasher::for_id(other);
    hasher
        .write_all(&[format!("{kind} {}\0", content.len()).as_bytes(), content].concat())
        .expect("hashing cannot fail");
    hasher.finish()
}

pub(super) enum ObjectHasher {
    Sha1(sha1::Sha1),
    Sha256(sha2::Sha256),
}

impl ObjectHasher {
    pub(super) fn for_id(id: &str) -> Self {
        if id.len() == 64 { Self::Sha256(sha2::Sha256::new()) } else { Self::Sha1(sha1::Sha1::new()) }
    }

    pub(super) fn finish(self) -> String {
        match self {
            Self::Sha1(hasher) => hex::encode(hasher.finalize()),
            Self::Sha256(hasher) => hex::encode(hasher.finalize()),
        }
    }
}

impl Write for ObjectHasher {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        match self {
            Self::Sha1(hasher) => hasher.update(bytes),
            Self::Sha256(hasher) => hasher.update(bytes),
        }
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
