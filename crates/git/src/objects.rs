//! The zip of one commit's git objects, each under the name `TYPE/ID`.
//!
//! A pack would depend on the version of git. Plain objects do not, and each can be checked against its ID.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, BufRead, BufReader, BufWriter, Read, Write};
use std::path::Path;

use sha1::Digest as _;
use sha2::Digest as _;

use crate::error::Error;
use package::{Budget, FileFault, LINK_LIMIT, MAX_PATH_LENGTH, MAX_ZIP_SIZE, ZipReader, invalid_file, zip_options};

/// The most that is read of a commit or a tree.
const MAX_LISTING_SIZE: u64 = 32 << 20;

pub struct Objects {
    zip: ZipReader,
    commit: String,
}

pub enum TreeEntry {
    /// With the ID of its blob.
    File(String),
    /// With its target.
    Link(String),
    /// With the ID of its commit.
    Submodule(String),
}

/// `batch` is the output of `git cat-file --batch`. The entries keep its order.
pub(crate) fn write_zip(batch: File, zip: File) -> io::Result<()> {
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

impl Objects {
    pub fn open(zip: &Path, commit: &str) -> Result<Self, Error> {
        Ok(Self {
            zip: ZipReader::open(zip).map_err(|error| Error::UnreadableZip(error.into()))?,
            commit: commit.to_owned(),
        })
    }

    /// The committer's time, in seconds since 1970.
    pub fn committed_at(&self) -> Result<u64, Error> {
        let time = self.header("committer")?.rsplit(' ').nth(1).and_then(|time| time.parse::<u32>().ok());
        Ok(time.unwrap_or(0).into())
    }

    /// The start of a file, up to `limit` bytes.
    pub fn blob(&self, id: &str, limit: u64) -> Result<Vec<u8>, Error> {
        self.read("blob", id, limit)
    }

    /// Everything but the folders, by path.
    pub fn tree(&self) -> Result<BTreeMap<String, TreeEntry>, Error> {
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
                    return Err(invalid_file(&format!("{path:.60}"), FileFault::LongPath).into());
                } else if name.contains('/') || ["", ".", ".."].contains(&name.as_str()) {
                    return Err(invalid_file(&path, FileFault::NoName).into());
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
    pub fn check(&self) -> Result<(), Error> {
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
        read.map_err(|error| Error::UnreadableZip(error.into()))?.ok_or_else(|| self.damaged(kind, id))
    }

    fn damaged(&self, kind: &'static str, id: &str) -> Error {
        Error::DamagedObject { commit: self.commit.clone(), kind, id: format!("{id:.64}") }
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

pub(crate) enum ObjectHasher {
    Sha1(sha1::Sha1),
    Sha256(sha2::Sha256),
}

impl ObjectHasher {
    pub(crate) fn for_id(id: &str) -> Self {
        if id.len() == 64 { Self::Sha256(sha2::Sha256::new()) } else { Self::Sha1(sha1::Sha1::new()) }
    }

    pub(crate) fn finish(self) -> String {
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

#[cfg(test)]
mod tests {
    use tempfile::NamedTempFile;

    use super::*;

    const SUBMODULE: &str = "0123456789012345678901234567890123456789";

    /// The zip of a commit whose tree has one entry, and the commit's ID. `alter` gets each object after it is hashed.
    fn commit(mode: &str, name: &str, alter: impl Fn(&str, Vec<u8>) -> Option<Vec<u8>>) -> (NamedTempFile, String) {
        let mut batch = tempfile::tempfile().unwrap();
        let mut add = |kind: &str, content: Vec<u8>| {
            let id = object_id(kind, &content, SUBMODULE);
            if let Some(content) = alter(kind, content) {
                batch
                    .write_all(&[format!("{id} {kind} {}\n", content.len()).as_bytes(), &content, b"\n"].concat())
                    .unwrap();
            }
            id
        };
        let blob = if mode == "160000" { SUBMODULE.to_owned() } else { add("blob", b"text".to_vec()) };
        let tree = add("tree", [format!("{mode} {name}\0").into_bytes(), hex::decode(blob).unwrap()].concat());
        let id =
            add("commit", format!("tree {tree}\ncommitter a <a@example.com> 1234 +0000\n\nMessage\n").into_bytes());
        let zip = NamedTempFile::new().unwrap();
        io::Seek::rewind(&mut batch).unwrap();
        write_zip(batch, zip.reopen().unwrap()).unwrap();
        (zip, id)
    }

    #[test]
    fn an_id_is_the_one_that_git_gives() {
        assert_eq!(object_id("blob", b"", SUBMODULE), "e69de29bb2d1d6434b8b29ae775ad8c2e48c5391");
        assert_eq!(
            object_id("tree", b"", &"0".repeat(64)),
            "6ef19b41225c5369f1c104d45d8d85efa9b057b53b14b4b9b939dd74decc5321"
        );
    }

    #[test]
    fn each_kind_of_entry_is_read() {
        for (mode, expected) in
            [("100644", "file text"), ("120000", "link text"), ("160000", &format!("commit {SUBMODULE}"))]
        {
            let (zip, id) = commit(mode, "a", |_, content| Some(content));
            let objects = Objects::open(zip.path(), &id).unwrap();
            let found = match &objects.tree().unwrap()["a"] {
                TreeEntry::File(id) => format!("file {}", String::from_utf8(objects.blob(id, 100).unwrap()).unwrap()),
                TreeEntry::Link(target) => format!("link {target}"),
                TreeEntry::Submodule(commit) => format!("commit {commit}"),
            };
            assert_eq!((&*found, objects.committed_at().unwrap()), (expected, 1234));
            objects.check().unwrap();
        }
    }

    #[test]
    fn an_object_that_is_missing_or_altered_is_named() {
        for (damaged, is_missing) in
            ["commit", "tree", "blob"].into_iter().flat_map(|kind| [(kind, true), (kind, false)])
        {
            let alter = |kind: &str, content: Vec<u8>| match kind == damaged {
                true if is_missing => None,
                true => Some([content, vec![0]].concat()),
                false => Some(content),
            };
            let (zip, id) = commit("100644", "a", alter);
            let error = Objects::open(zip.path(), &id).unwrap().check().unwrap_err();
            assert!(matches!(error, Error::DamagedObject { kind, .. } if kind == damaged), "{damaged}: {error}");
        }
    }

    #[test]
    fn a_name_that_is_no_single_segment_is_refused() {
        for name in ["..", ".", "a/b", "", &"a".repeat(MAX_PATH_LENGTH + 1)] {
            let (zip, id) = commit("100644", name, |_, content| Some(content));
            assert!(matches!(Objects::open(zip.path(), &id).unwrap().check(), Err(Error::Package(_))), "{name}");
        }
    }
}
