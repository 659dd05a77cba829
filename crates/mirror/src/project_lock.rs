//! The `tofumirror.lock` of a run: which version it gives a call, and whether it accepts what a version has.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use model::{Address, GitRef, Head, LockKey, Locked, ProjectLock, Version};
use oci::{Digest, Memo};

use crate::error::{Conflict, Error, LockConflict, Missing};

pub(crate) struct Lock {
    pub(crate) file: PathBuf,
    pub(crate) entries: ProjectLock,
    /// The `h1:` hash of each module's zip that this process has read.
    pub(crate) hashes: Arc<Memo<Digest, String>>,
}

impl Lock {
    pub(crate) fn empty(file: &Path) -> Self {
        Self { file: file.to_owned(), entries: ProjectLock::default(), hashes: Arc::default() }
    }

    /// `None` if there is no such file.
    pub(crate) fn read(file: &Path) -> Result<Option<Self>, Error> {
        if !Self::exists(file) {
            return Ok(None);
        }
        let entries = ProjectLock::parse(&file.display().to_string(), &estate::read_input(file)?)?;
        Ok(Some(Self { entries, ..Self::empty(file) }))
    }

    /// Where the lock file of these settings belongs.
    pub(crate) fn beside(settings_file: &Path) -> PathBuf {
        settings_file.with_file_name(ProjectLock::NAME)
    }

    /// A link that leads nowhere counts, so that what it locks is not silently lost.
    pub(crate) fn exists(file: &Path) -> bool {
        file.symlink_metadata().is_ok()
    }

    pub(crate) fn with_entries(&self, entries: ProjectLock) -> Self {
        Self { file: self.file.clone(), entries, hashes: self.hashes.clone() }
    }

    pub(crate) fn entry(&self, address: &Address, version: &Version) -> Option<&Locked> {
        self.entries.0.get(&LockKey::of(address, version))
    }

    /// The locked versions of a registry module, oldest first, or the locked refs of a repository.
    pub(crate) fn versions(&self, address: &Address) -> impl Iterator<Item = &Version> {
        self.entries.of_address(address).filter_map(|(key, _)| key.version())
    }

    /// The version that a call of a registry module gets. It may be a denied one, since only an upgrade moves a call.
    pub(crate) fn choice(&self, address: &Address, allows: impl Fn(&Version) -> bool) -> Option<&Version> {
        self.versions(address).filter(|version| allows(version)).max()
    }

    /// The ID of the ref's commit, and whether the ref is a branch.
    pub(crate) fn commit(&self, git_ref: &GitRef) -> Option<(&str, bool)> {
        match self.entry(&git_ref.address().clone().into(), &git_ref.pinned().into())? {
            Locked::Commit { id, is_branch } => Some((id, *is_branch)),
            _ => None,
        }
    }

    /// The same as a version. That of a branch has no sequence number, since that belongs to a store.
    pub(crate) fn version_of(&self, git_ref: &GitRef) -> Option<Version> {
        let (id, is_branch) = self.commit(git_ref)?;
        Some(if is_branch { git_ref.at(Head::new(0, id)) } else { git_ref.pinned() }.into())
    }

    /// Whether it has this version of a module, as far as the version's name shows.
    pub(crate) fn has_module(&self, address: &Address, version: &Version) -> bool {
        match (self.entry(address, version), version.git().and_then(|it| it.head())) {
            (Some(Locked::Commit { id, .. }), Some(head)) => head.is_at(id),
            (entry, _) => entry.is_some() && address.is_module(),
        }
    }

    /// Whether it has a key for the provider, and so decides who may sign it.
    pub(crate) fn has_signers(&self, address: &Address) -> bool {
        let entry = self.entries.0.get(&LockKey::of_address(address));
        matches!(entry, Some(Locked::Signers { keys, .. }) if !keys.is_empty())
    }

    /// `found` is the block that the version would get by itself. Returns `false` if it is not locked yet.
    pub(crate) fn compare(&self, address: &Address, version: &Version, found: &Locked) -> Result<bool, Error> {
        let Some(locked) = self.entry(address, version) else { return Ok(false) };
        let conflict = match (locked, found) {
            _ if locked == found => return Ok(true),
            (Locked::Signers { keys, unsigned }, Locked::Signers { keys: own, .. }) => match own.first() {
                // A provider that starts to sign its releases is no less trustworthy for it.
                signer if keys.is_empty() => return Ok(signer.is_none()),
                Some(signer) if keys.contains(signer) => return Ok(true),
                None if unsigned.contains(version) => return Ok(true),
                Some(signer) => LockConflict::Signer { signer: signer.clone(), locked: Vec::from_iter(keys.clone()) },
                None => LockConflict::Unsigned { locked: Vec::from_iter(keys.clone()) },
            },
            (Locked::Commit { id, .. }, Locked::Commit { id: own, .. }) if id == own => return Ok(true),
            (Locked::Commit { is_branch: true, .. }, Locked::Commit { is_branch: true, .. }) => return Ok(false),
            (Locked::Commit { id, .. }, Locked::Commit { id: own, .. }) => {
                LockConflict::Commit { found: own.clone(), locked: id.clone() }
            }
            (Locked::Files { hash, subdir }, Locked::Files { hash: own, subdir: own_subdir }) if hash == own => {
                LockConflict::Subdir { found: own_subdir.clone(), locked: subdir.clone() }
            }
            (Locked::Files { hash, .. }, Locked::Files { hash: own, .. }) => {
                LockConflict::Files { found: own.clone(), locked: hash.clone() }
            }
            _ => unreachable!("an address has one kind of block"),
        };
        Err(Conflict::ProjectLock { file: self.file.clone(), conflict }.into())
    }

    pub(crate) fn not_locked(&self) -> Error {
        Missing::NotLocked(self.file.clone()).into()
    }
}
