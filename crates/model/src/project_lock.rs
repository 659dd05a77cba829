//! `tofumirror.lock`: the modules and the signing keys that a project has reviewed. `docs/formats.md` has the format.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Write;

use crate::lock_file::string_literal;
use crate::syntax::{Block, Entry, SourceText, Syntax};
use crate::{
    Address, GitAddress, GitRef, InputError, ModuleAddress, ParseError, Place, ProviderAddress, SigningKey, Version,
    is_full_commit_id,
};

const FORMAT: u32 = 1;
const HEADER: &str =
    "# This file is maintained by \"tofumirror lock\" and \"tofumirror upgrade\". Review it, and commit it.";
const CONFLICT_MARKERS: [&str; 4] = ["<<<<<<<", "|||||||", "=======", ">>>>>>>"];

/// What one block is about: a provider, a version of a registry module, or a ref of a git repository.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct LockKey {
    address: Address,
    version: Option<Version>,
}

/// What one block says.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Locked {
    Signers {
        /// The fingerprints of primary keys. If there are none, every version may be unsigned.
        keys: BTreeSet<String>,
        /// The versions that may be unsigned in spite of `keys`.
        unsigned: BTreeSet<Version>,
    },
    Files {
        hash: String,
        /// The folder of the package that is the module. It is empty for the top level.
        subdir: String,
    },
    Commit {
        id: String,
        is_branch: bool,
    },
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct ProjectLock(pub BTreeMap<LockKey, Locked>);

impl LockKey {
    /// All versions of a provider have the same key, and so have all commits of a branch.
    pub fn of(address: &Address, version: &Version) -> Self {
        let version = match (address, version.git()) {
            (Address::Provider(_) | Address::Tofu, _) => None,
            (_, Some(git)) => Some(git.git_ref().pinned().into()),
            (_, None) => Some(version.clone()),
        };
        Self { address: address.clone(), version }
    }

    /// The key of a provider. For a module, it sorts before those of its versions.
    pub fn of_address(address: &Address) -> Self {
        Self { address: address.clone(), version: None }
    }

    pub fn with_address(&self, address: Address) -> Self {
        Self { address, version: self.version.clone() }
    }

    pub fn address(&self) -> &Address {
        &self.address
    }

    pub fn version(&self) -> Option<&Version> {
        self.version.as_ref()
    }
}

impl ProjectLock {
    pub const NAME: &str = "tofumirror.lock";

    pub fn parse(file: &str, bytes: &[u8]) -> Result<Self, InputError> {
        let source = SourceText::new(file, bytes, Syntax::Native)?;
        check_lines(file, source.text())?;
        let mut lock = Self::default();
        for entry in source.parse()?.iter().skip(1) {
            let (read, labels): (fn(&Block<'_>) -> _, _) = match entry.name.as_ref() {
                "provider" => (read_provider, 1),
                "module" => (read_module, 2),
                "git" => (read_git, 2),
                _ => return Err(entry.unknown(&["provider", "module", "git"])),
            };
            for block in entry.blocks(labels)? {
                let (key, locked) = read(&block)?;
                // A merge may leave the same block twice.
                if lock.0.insert(key, locked.clone()).is_some_and(|first| first != locked) {
                    return Err(entry.error("an earlier block locks this differently; keep the one that is right"));
                }
            }
        }
        Ok(lock)
    }

    /// The blocks of one address, in ascending order.
    pub fn of_address<'a>(&'a self, address: &Address) -> impl Iterator<Item = (&'a LockKey, &'a Locked)> + use<'a> {
        let first = LockKey::of_address(address);
        self.0.range(&first..).take_while(move |(key, _)| key.address == first.address)
    }

    pub fn render(&self) -> String {
        let mut text = format!("{HEADER}\nformat = {FORMAT}\n");
        for (LockKey { address, version }, locked) in &self.0 {
            let (kind, body) = match locked {
                Locked::Signers { keys, unsigned } if unsigned.is_empty() => ("provider", list("signing_keys", keys)),
                Locked::Signers { keys, unsigned } => {
                    ("provider", list("signing_keys", keys) + &list("unsigned", unsigned))
                }
                Locked::Files { hash, subdir } => {
                    let subdir = (!subdir.is_empty()).then(|| argument("subdir", subdir));
                    ("module", argument("hash", hash) + &subdir.unwrap_or_default())
                }
                Locked::Commit { id, is_branch } => {
                    ("git", argument("commit", id) + if *is_branch { "  branch = true\n" } else { "" })
                }
            };
            let labels = [address.location()].into_iter().chain(version.as_ref().map(Version::to_string));
            let labels: Vec<_> = labels.map(|label| string_literal(&label)).collect();
            // git leaves a last line that both sides of a conflict share outside the markers, which would break a block.
            write!(text, "\n{kind} {0} {{\n{body}}} # {0}\n", labels.join(" ")).ok();
        }
        text
    }
}

fn argument(name: &str, value: &str) -> String {
    format!("  {name} = {}\n", string_literal(value))
}

/// Each item has a line of its own, so that a diff shows just the new one.
fn list(name: &str, items: &BTreeSet<impl ToString>) -> String {
    let lines: Vec<_> = items.iter().map(|item| format!("\n    {},", string_literal(&item.to_string()))).collect();
    format!("  {name} = [{}{}]\n", lines.concat(), if lines.is_empty() { "" } else { "\n  " })
}

/// These two faults are looked for before parsing, since either may make the syntax invalid.
fn check_lines(file: &str, text: &str) -> Result<(), InputError> {
    let error = |line, message: &str| Err(InputError::new(Place { file: file.to_owned(), line }, message));
    let mut lines = (1..).zip(text.lines().map(str::trim));
    if let Some((line, _)) = lines.clone().find(|(_, text)| CONFLICT_MARKERS.iter().any(|it| text.starts_with(it))) {
        return error(
            line,
            "this is a git merge conflict marker; keep the blocks of both sides, and then run `tofumirror lock`",
        );
    }
    let (line, first) = lines.find(|(_, text)| !text.is_empty() && !text.starts_with('#')).unwrap_or((1, ""));
    let format = first.split_once('=').filter(|(name, _)| name.trim() == "format");
    match format.and_then(|(_, value)| value.split('#').next()?.trim().parse().ok()) {
        Some(FORMAT) => Ok(()),
        Some(newer @ 2..) => error(
            line,
            &format!(
                "the file has format {newer}, but this version reads only format {FORMAT}; use a newer tofumirror"
            ),
        ),
        _ => error(line, &format!("the file must start with `format = {FORMAT}`; restore it from version control")),
    }
}

fn read_provider(block: &Block<'_>) -> Result<(LockKey, Locked), InputError> {
    let address: ProviderAddress = label(block, block.labels[0].parse())?;
    let [keys, unsigned] = arguments(block, ["signing_keys", "unsigned"])?;
    let keys = items(required(block, keys, "signing_keys")?, SigningKey::parse_fingerprint)?;
    let unsigned = unsigned.map(|entry| items(entry, str::parse)).transpose()?.unwrap_or_default();
    Ok((LockKey::of_address(&address.into()), Locked::Signers { keys, unsigned }))
}

fn read_module(block: &Block<'_>) -> Result<(LockKey, Locked), InputError> {
    let address: ModuleAddress = label(block, block.labels[0].parse())?;
    let version = label(block, Version::parse_module(block.labels[1]))?;
    let [hash, subdir] = arguments(block, ["hash", "subdir"])?;
    let entry = required(block, hash, "hash")?;
    let hash = Some(entry.string()?).filter(|hash| hash.starts_with("h1:"));
    let hash = hash.ok_or_else(|| entry.must_be("an `h1:` hash"))?;
    let subdir = subdir.map(Entry::string).transpose()?.unwrap_or_default();
    Ok((LockKey::of(&address.into(), &version), Locked::Files { hash, subdir }))
}

fn read_git(block: &Block<'_>) -> Result<(LockKey, Locked), InputError> {
    // The line is not quoted, in case the label is a URL with a token.
    let invalid = |reason| InputError::new(block.header.place(), reason);
    let address: GitAddress =
        format!("git::{}", block.labels[0]).parse().map_err(|_| invalid("the first label must be `HOST/PATH`"))?;
    let git_ref = GitRef::new(&address, block.labels[1]).ok_or_else(|| invalid("the second label is not a git ref"))?;
    let [commit, branch] = arguments(block, ["commit", "branch"])?;
    let entry = required(block, commit, "commit")?;
    let id = Some(entry.string()?.to_ascii_lowercase()).filter(|id| is_full_commit_id(id));
    let id = id.ok_or_else(|| entry.must_be("the full ID of a commit"))?;
    let is_branch = branch.map(Entry::bool).transpose()?.unwrap_or_default();
    Ok((LockKey::of(&address.into(), &git_ref.pinned().into()), Locked::Commit { id, is_branch }))
}

fn label<T>(block: &Block<'_>, parsed: Result<T, ParseError>) -> Result<T, InputError> {
    parsed.map_err(|error| block.header.error(error))
}

/// Fails if the block has anything else.
fn arguments<'a, const N: usize>(
    block: &Block<'a>,
    names: [&str; N],
) -> Result<[Option<&'a Entry<'a>>; N], InputError> {
    let mut found = [None; N];
    for entry in block.entries() {
        let number = names.iter().position(|name| entry.name == *name).ok_or_else(|| entry.unknown(&names))?;
        if found[number].replace(entry).is_some() {
            return Err(entry.error(format!("the block has `{}` twice; keep the one that is right", entry.name)));
        }
    }
    Ok(found)
}

fn required<'a>(block: &Block<'_>, entry: Option<&'a Entry<'a>>, name: &str) -> Result<&'a Entry<'a>, InputError> {
    entry.ok_or_else(|| block.header.error(format!("the block has no `{name}`; restore it from version control")))
}

fn items<T: Ord>(entry: &Entry<'_>, parse: fn(&str) -> Result<T, ParseError>) -> Result<BTreeSet<T>, InputError> {
    entry.strings()?.into_iter().map(|(text, value)| parse(&text).map_err(|error| value.error(error))).collect()
}
