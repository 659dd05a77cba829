//! The actions that replace a root module's lock file.

use std::fmt;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use model::{LockFile, Program};

use crate::resolve::{KEPT_TERRAFORM_LOCK, Root};

pub(super) enum Action {
    Copy { from: PathBuf, to: PathBuf },
    Write { path: PathBuf, text: String },
}

/// When `migrating`, the other program's lock file is kept.
pub(super) fn plan(root: &Root, lock: &LockFile, migrating: bool) -> Vec<Action> {
    let (usual, kept) = (root.path.join(LockFile::NAME), root.path.join(KEPT_TERRAFORM_LOCK));
    let text = lock.render(root.program);
    match root.program {
        Program::Tofu if migrating => {
            vec![Action::Copy { from: usual.clone(), to: kept }, Action::Write { path: usual, text }]
        }
        // While both programs are in use, Terraform's lock file has the other name.
        Program::Terraform if migrating || kept.is_file() => vec![Action::Write { path: kept, text }],
        _ => vec![Action::Write { path: usual, text }],
    }
}

impl Action {
    pub(super) fn execute(&self) -> io::Result<()> {
        match self {
            Self::Copy { from, to } => fs_err::copy(from, to).map(drop),
            Self::Write { path, text } => {
                let mut file = tempfile::Builder::new();
                #[cfg(unix)]
                file.permissions(std::os::unix::fs::PermissionsExt::from_mode(0o644));
                let mut file = file.prefix(LockFile::NAME).tempfile_in(path.parent().unwrap_or(Path::new(".")))?;
                file.write_all(text.as_bytes())?;
                file.persist(path).map(drop).map_err(|failure| failure.error)
            }
        }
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
