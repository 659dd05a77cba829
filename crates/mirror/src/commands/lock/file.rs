//! Which file a root module's lock is written to, and the actions that replace it.

use std::path::{Path, PathBuf};
use std::{fmt, io};

use estate::{KEPT_TERRAFORM_LOCK, Root};
use model::{LockFile, Program};
use oci::durable;

/// As many as Linux follows.
const MAX_LINKS: usize = 40;

#[derive(Clone)]
pub(super) enum Action {
    Copy { from: PathBuf, to: PathBuf },
    Write { path: PathBuf, text: String },
}

/// The lock file that the root's program uses, as the root's folder names it.
pub(super) fn path(root: &Root) -> PathBuf {
    // While both programs are in use, Terraform's lock file has the other name.
    let kept = root.lock_folder.join(KEPT_TERRAFORM_LOCK);
    if root.has_kept_lock && kept.is_file() { kept } else { root.lock_folder.join(LockFile::NAME) }
}

/// The same without links, so root modules that share a lock file have the same.
pub(super) fn real_path_of(root: &Root) -> PathBuf {
    real_path(&path(root))
}

/// The file that `path` leads to through symbolic links. It need not exist yet.
pub(super) fn real_path(path: &Path) -> PathBuf {
    let mut path = path.to_owned();
    for _ in 0..MAX_LINKS {
        let Ok(target) = path.read_link() else { break };
        path = durable::parent(&path).join(target);
    }
    let folder = durable::parent(&path).canonicalize().ok();
    folder.zip(path.file_name()).map(|(folder, name)| folder.join(name)).unwrap_or(path)
}

/// `folders` are those of all the roots that share the file. When `migrating`, the other program's lock file is kept.
pub(super) fn plan(root: &Root, folders: &[PathBuf], lock: &LockFile, migrating: bool) -> Vec<Action> {
    let write = |path| Action::Write { path, text: lock.render(root.program) };
    let folders = if root.lock_folder == root.path { folders } else { std::slice::from_ref(&root.lock_folder) };
    let keep = |to| match &root.lock {
        // A Terragrunt unit may have been using the lock file of its source.
        Some(old) if !path(root).exists() => Action::Write { path: to, text: old.render(Program::Terraform) },
        _ => Action::Copy { from: path(root), to },
    };
    let kept = folders.iter().map(|folder| folder.join(KEPT_TERRAFORM_LOCK));
    match root.program {
        Program::Tofu if migrating => kept.map(keep).chain([write(path(root))]).collect(),
        Program::Terraform if migrating => kept.map(write).collect(),
        _ => vec![write(path(root))],
    }
}

impl Action {
    pub(super) fn execute(&self) -> io::Result<()> {
        let (path, bytes) = match self {
            Self::Copy { from, to } => (real_path(to), fs_err::read(from)?),
            Self::Write { path, text } => (real_path(path), text.clone().into_bytes()),
        };
        if path.is_symlink() {
            return Err(io::Error::other(format!("`{}` is a symbolic link that leads back to itself", path.display())));
        }
        durable::replace_file(&path, &bytes)
    }
}

impl fmt::Display for Action {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Copy { from, to } => write!(f, "copy `{}` to `{}`", from.display(), to.display()),
            Self::Write { path, .. } => write!(f, "write `{}`", path.display()),
        }
    }
}
