//! The files of a mirrored commit. A file's content is downloaded when it is first read.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use package::{Budget, FileFault, LINK_LIMIT, MAX_PATH_LENGTH, invalid_file};
use tokio::runtime::Handle;

use crate::error::Error;
use crate::large_files;
use crate::objects::{Objects, Reading, StoredCommit};
use crate::pool::Pool;

/// The most that is read of a commit or a tree.
const MAX_LISTING_SIZE: u64 = 32 << 20;
/// A file up to this size is downloaded along with any other of its folder, which saves a round trip for each.
const SMALL: u64 = 64 << 10;

pub struct Files {
    objects: Arc<Objects>,
    entries: BTreeMap<String, TreeEntry>,
    runtime: Handle,
}

pub enum TreeEntry {
    /// With the name of its object.
    File(String),
    /// With the name of the object that has its target.
    Link(String),
    /// With the ID of its commit.
    Submodule(String),
}

/// A commit's entries by path, and the names of all its objects.
type Listing = (BTreeMap<String, TreeEntry>, BTreeSet<String>);

impl Files {
    /// Reads the commit and its trees. Fails unless the zip lists exactly the objects that those refer to.
    pub async fn open(pool: &Pool, commit: StoredCommit, reading: Reading) -> Result<Self, Error> {
        let objects = Arc::new(Objects::open(pool, commit, reading).await?);
        let commit = format!("commit/{}", objects.commit());
        objects.fetch(objects.names().filter(|name| name.starts_with("tree/")).chain([&*commit]).collect()).await?;
        let own = objects.clone();
        let (entries, names) = oci::blocking(move || list(&own, commit)).await?;
        if objects.names().any(|name| !names.contains(name)) {
            return Err(Error::DamagedZip { commit: objects.commit().to_owned() });
        }
        Ok(Self { objects, entries, runtime: Handle::current() })
    }

    /// Fails unless the zip has every object of the commit and no other, with the content that its ID stands for.
    pub async fn check(commit: StoredCommit) -> Result<(), Error> {
        // In a pool that is shared, another zip's copy of an object would hide a wrong one.
        Self::open(&Pool::default(), commit, Reading::Whole).await?.objects.fetch_all().await
    }

    /// Everything but the folders, by path.
    pub fn entries(&self) -> &BTreeMap<String, TreeEntry> {
        &self.entries
    }

    /// The commit of each submodule, by its path.
    pub fn submodules(&self) -> BTreeMap<String, String> {
        let submodule = |(path, entry): (&String, &TreeEntry)| match entry {
            TreeEntry::Submodule(commit) => Some((path.clone(), commit.clone())),
            _ => None,
        };
        self.entries.iter().filter_map(submodule).collect()
    }

    /// The target of each link, by its path.
    pub async fn links(&self) -> Result<BTreeMap<String, String>, Error> {
        let links = self.contents(|_, entry| matches!(entry, TreeEntry::Link(_)), LINK_LIMIT).await?;
        Ok(links.into_iter().map(|(path, target)| (path, String::from_utf8_lossy(&target).into_owned())).collect())
    }

    /// The start of a file, up to `limit` bytes. `None` if there is no such file.
    pub async fn content(&self, path: &str, limit: u64) -> Result<Option<Vec<u8>>, Error> {
        let is_wanted = |other: &str, entry: &TreeEntry| other == path && matches!(entry, TreeEntry::File(_));
        Ok(self.contents(is_wanted, limit).await?.into_values().next())
    }

    /// The paths of the files that are pointers to the content that Git LFS keeps.
    pub async fn large_file_pointers(&self) -> Result<Vec<String>, Error> {
        let is_attributes = |path: &str, _: &TreeEntry| large_files::is_attributes(path);
        if !self.contents(is_attributes, MAX_LISTING_SIZE).await?.values().any(|it| large_files::is_enabled_by(it)) {
            return Ok(Vec::new());
        }
        let may_be_pointer = |_: &str, entry: &TreeEntry| {
            self.size(entry).is_some_and(|size| large_files::POINTER_SIZES.contains(&size))
        };
        let starts = self.contents(may_be_pointer, large_files::POINTER_SIZES.start).await?;
        Ok(starts.into_iter().filter(|(_, start)| large_files::is_pointer(start)).map(|(path, _)| path).collect())
    }

    /// The start of one of the files in [`Files::entries`].
    ///
    /// It may wait for a download, which needs blocking threads too, so the callers must not occupy all of those.
    pub fn read(&self, path: &str, limit: u64) -> Result<Vec<u8>, Error> {
        let name = self.entries.get(path).and_then(TreeEntry::blob).ok_or_else(|| self.objects.damaged(path))?;
        if !self.objects.is_fetched(name) {
            let folder = &path[..path.rfind('/').map_or(0, |slash| slash + 1)];
            let below = self.entries.range(folder.to_owned()..);
            let beside = below
                .map_while(|(path, entry)| Some((path.strip_prefix(folder)?, entry)))
                .filter(|(rest, entry)| !rest.contains('/') && self.size(entry) <= Some(SMALL));
            let names = beside.filter_map(|(_, entry)| entry.blob()).chain([name]).collect();
            tokio::task::block_in_place(|| self.runtime.block_on(self.objects.fetch(names)))?;
        }
        self.objects.read(name, limit)
    }

    async fn contents(
        &self,
        is_wanted: impl Fn(&str, &TreeEntry) -> bool,
        limit: u64,
    ) -> Result<BTreeMap<String, Vec<u8>>, Error> {
        let wanted = self.entries.iter().filter(|(path, entry)| is_wanted(path, entry));
        let names: Vec<_> = wanted.filter_map(|(path, entry)| Some((path.clone(), entry.blob()?.to_owned()))).collect();
        self.objects.fetch(names.iter().map(|(_, name)| &**name).collect()).await?;
        let objects = self.objects.clone();
        oci::blocking(move || names.into_iter().map(|(path, name)| Ok((path, objects.read(&name, limit)?))).collect())
            .await
    }

    fn size(&self, entry: &TreeEntry) -> Option<u64> {
        self.objects.size(entry.blob()?).ok()
    }
}

impl TreeEntry {
    fn blob(&self) -> Option<&str> {
        match self {
            Self::File(name) | Self::Link(name) => Some(name),
            Self::Submodule(_) => None,
        }
    }
}

fn list(objects: &Objects, commit: String) -> Result<Listing, Error> {
    let top = header(&String::from_utf8_lossy(&objects.read(&commit, MAX_LISTING_SIZE)?), "tree").to_owned();
    let (mut entries, mut names, mut budget) = (BTreeMap::new(), BTreeSet::from([commit]), Budget::default());
    let mut unread = vec![(String::new(), format!("tree/{top}"))];
    while let Some((prefix, tree)) = unread.pop() {
        let listing = objects.read(&tree, MAX_LISTING_SIZE)?;
        let mut rest = &listing[..];
        while !rest.is_empty() {
            let (mode, name, id) =
                next_entry(&mut rest, objects.commit().len() / 2).ok_or_else(|| objects.damaged(&tree))?;
            let path = format!("{prefix}{name}");
            if path.len() > MAX_PATH_LENGTH {
                return Err(invalid_file(&format!("{path:.60}"), FileFault::LongPath).into());
            } else if name.contains('/') || ["", ".", ".."].contains(&name.as_str()) {
                return Err(invalid_file(&path, FileFault::NoName).into());
            }
            let entry = match mode.trim_start_matches('0') {
                "40000" => {
                    budget.spend(0)?;
                    unread.push((path + "/", format!("tree/{id}")));
                    continue;
                }
                "160000" => TreeEntry::Submodule(id),
                "120000" => TreeEntry::Link(format!("blob/{id}")),
                _ => TreeEntry::File(format!("blob/{id}")),
            };
            budget.spend(entry.blob().map_or(Ok(0), |name| objects.size(name))?)?;
            names.extend(entry.blob().map(str::to_owned));
            entries.insert(path, entry);
        }
        names.insert(tree);
    }
    Ok((entries, names))
}

/// The committer's time in a commit object, in seconds since 1970.
pub(crate) fn commit_time(commit: &str) -> u64 {
    header(commit, "committer").rsplit(' ').nth(1).and_then(|time| time.parse::<u32>().ok()).unwrap_or(0).into()
}

fn header<'a>(commit: &'a str, name: &str) -> &'a str {
    let mut lines = commit.lines().take_while(|line| !line.is_empty());
    lines.find_map(|line| line.strip_prefix(name)?.strip_prefix(' ')).unwrap_or_default()
}

/// Takes `MODE NAME\0ID` from a tree.
fn next_entry(rest: &mut &[u8], id_length: usize) -> Option<(String, String, String)> {
    let text = rest.split_off(..=rest.iter().position(|byte| *byte == 0)?)?;
    let text = String::from_utf8_lossy(&text[..text.len() - 1]);
    let (mode, name) = text.split_once(' ')?;
    Some((mode.to_owned(), name.to_owned(), hex::encode(rest.split_off(..id_length)?)))
}

#[cfg(test)]
mod tests {
    use std::io::{Seek, Write};

    use oci::{Content, Descriptor, Digest, Layout};
    use tempfile::{NamedTempFile, TempDir};

    use super::*;
    use crate::object_id::object_id;
    use crate::object_zip::write_zip;

    const SUBMODULE: &str = "0123456789012345678901234567890123456789";

    /// A commit whose tree has one entry. `alter` gets each object after it is hashed, and gives the entries for it.
    async fn commit(
        mode: &str,
        name: &str,
        alter: impl Fn(&str, String, Vec<u8>) -> Vec<(String, Vec<u8>)>,
    ) -> (TempDir, StoredCommit) {
        let mut batch = tempfile::tempfile().unwrap();
        let mut add = |kind: &str, content: Vec<u8>| {
            let id = object_id(kind, &content, SUBMODULE);
            for (id, content) in alter(kind, id.clone(), content) {
                let header = format!("{id} {kind} {}\n", content.len());
                batch.write_all(&[header.as_bytes(), &content, b"\n"].concat()).unwrap();
            }
            id
        };
        let blob = if mode == "160000" { SUBMODULE.to_owned() } else { add("blob", b"text".to_vec()) };
        let tree = add("tree", [format!("{mode} {name}\0").into_bytes(), hex::decode(blob).unwrap()].concat());
        // It is long, so that the zip is read in parts.
        let id = add("commit", format!("tree {tree}\n\n{}", "Message\n".repeat(5000)).into_bytes());
        let (file, folder) = (NamedTempFile::new().unwrap(), TempDir::new().unwrap());
        batch.rewind().unwrap();
        write_zip(batch, file.reopen().unwrap()).unwrap();
        let bytes = std::fs::read(file).unwrap();
        let zip = Descriptor::new("", Digest::of(&bytes), bytes.len() as u64);
        let repository = Layout::create(folder.path()).unwrap().repository("a/b".to_owned());
        repository.push_blob(&zip, Content::from_bytes(bytes.into())).await.unwrap();
        (folder, StoredCommit { address: "git::example.test/a".parse().unwrap(), id, repository, zip })
    }

    fn unaltered(_: &str, id: String, content: Vec<u8>) -> Vec<(String, Vec<u8>)> {
        vec![(id, content)]
    }

    #[tokio::test(flavor = "multi_thread")]
    async fn each_kind_of_entry_is_read() {
        for (mode, expected) in
            [("100644", "file text"), ("120000", "link text"), ("160000", &format!("commit {SUBMODULE}"))]
        {
            let (_folder, commit) = commit(mode, "a", unaltered).await;
            let files = Files::open(&Pool::default(), commit.clone(), Reading::Parts).await.unwrap();
            let found = match &files.entries()["a"] {
                TreeEntry::File(_) => format!("file {}", String::from_utf8(files.read("a", 100).unwrap()).unwrap()),
                TreeEntry::Link(_) => format!("link {}", files.links().await.unwrap()["a"]),
                TreeEntry::Submodule(commit) => format!("commit {commit}"),
            };
            assert_eq!(found, expected);
            Files::check(commit).await.unwrap();
        }
    }

    #[tokio::test]
    async fn an_object_that_is_missing_or_altered_is_named() {
        for (damaged, is_missing) in
            ["commit", "tree", "blob"].into_iter().flat_map(|kind| [(kind, true), (kind, false)])
        {
            let alter = |kind: &str, id, content: Vec<u8>| match kind == damaged {
                true if is_missing => Vec::new(),
                true => vec![(id, [content, vec![0]].concat())],
                false => vec![(id, content)],
            };
            let (_folder, commit) = commit("100644", "a", alter).await;
            let error = Files::check(commit).await.unwrap_err();
            assert!(matches!(&error, Error::DamagedObject { kind, .. } if kind == damaged), "{damaged}: {error}");
        }
    }

    #[tokio::test]
    async fn an_object_that_the_commit_does_not_refer_to_is_refused() {
        let other = (object_id("blob", b"other", SUBMODULE), b"other".to_vec());
        let add = |kind: &str, id, content| {
            [(id, content)].into_iter().chain((kind == "blob").then(|| other.clone())).collect()
        };
        let (_folder, commit) = commit("100644", "a", add).await;
        assert!(matches!(Files::check(commit).await, Err(Error::DamagedZip { .. })));
    }

    #[tokio::test]
    async fn a_wrong_object_in_one_zip_does_not_spoil_the_pool_for_another() {
        let alter = |kind: &str, id, content| vec![(id, if kind == "blob" { b"evil".to_vec() } else { content })];
        let ((_first, wrong), (_second, right)) =
            (commit("100644", "a", alter).await, commit("100644", "a", unaltered).await);
        let pool = Pool::default();
        let read = async |commit| Files::open(&pool, commit, Reading::Parts).await?.content("a", 100).await;
        assert!(matches!(read(wrong).await, Err(Error::DamagedObject { .. })));
        assert_eq!(read(right).await.unwrap().unwrap(), b"text");
    }

    #[tokio::test]
    async fn a_name_that_is_no_single_segment_is_refused() {
        for name in ["..", ".", "a/b", "", &"a".repeat(MAX_PATH_LENGTH + 1)] {
            let (_folder, commit) = commit("100644", name, unaltered).await;
            assert!(matches!(Files::check(commit).await, Err(Error::Package(_))), "{name}");
        }
    }
}
