//! Finds the settings file of a run, by one rule for every command. Its folder is the project.

use std::path::{Path, PathBuf};

use estate::real_path;
use model::Settings;

use crate::error::{Error, Usage};
use crate::event::Events;
use crate::warning::{Advice, Warning};

/// What is in these was downloaded, so its author is not the user.
const DOWNLOADS: [&str; 3] = [".terraform", ".terragrunt-cache", ".terragrunt-stack"];

#[derive(Clone)]
pub struct Project {
    /// As messages show it.
    pub file: PathBuf,
    pub(crate) real_folder: PathBuf,
}

impl Project {
    /// The nearest to `sets`. If they are in none, it is the nearest to the first of `fallbacks` that is in one.
    pub(crate) fn find(sets: &[PathBuf], fallbacks: &[PathBuf], events: &Events) -> Result<Option<Self>, Error> {
        let (beside, mut above): (Vec<_>, Vec<_>) =
            sets.iter().filter_map(|set| nearest(set, events)).partition(|(_, is_beside)| *is_beside);
        // A file beside a set wins over one above itself, but not over another set's own project.
        above.retain(|(outer, _)| !beside.iter().any(|(inner, _)| inner.real_folder.starts_with(&outer.real_folder)));
        let mut found = beside.into_iter().chain(above).map(|(project, _)| project);
        let Some(first) = found.next() else {
            return Ok(fallbacks.iter().find_map(|folder| nearest(folder, events)).map(|(project, _)| project));
        };
        // Several folders may have links to one file.
        match found.find(|other| real_path(&other.file) != real_path(&first.file)) {
            Some(second) => Err(Usage::TwoSettingsFiles { first: first.file, second: second.file }.into()),
            None => Ok(Some(first)),
        }
    }

    /// The one that `folder` is in.
    pub fn around(folder: &Path) -> Option<Self> {
        nearest(folder, &Events::ignored()).map(|(project, _)| project)
    }

    /// As messages show it.
    pub fn folder(&self) -> &Path {
        oci::durable::parent(&self.file)
    }

    /// Whether one of `sets` is the project's folder, or a folder above that.
    pub(crate) fn is_within(&self, sets: &[PathBuf]) -> bool {
        sets.iter().any(|set| self.real_folder.starts_with(real_path(set)))
    }
}

/// Also returns whether the file is beside `path`.
fn nearest(path: &Path, events: &Events) -> Option<(Project, bool)> {
    let own = if path.is_dir() { path } else { oci::durable::parent(path) };
    let start = real_path(own);

    for folder in start.ancestors().filter(|folder| !is_downloaded(folder)) {
        // A link that leads nowhere counts, so that its policy is not silently lost.
        let Ok(metadata) = folder.join(Settings::NAME).symlink_metadata() else { continue };
        let is_beside = folder == start;
        let file = if is_beside { own.to_owned() } else { from_current_folder(folder) }.join(Settings::NAME);
        let file = file.strip_prefix(".").unwrap_or(&file).to_owned();
        if !is_planted(folder, &metadata) {
            return Some((Project { file, real_folder: folder.to_owned() }, is_beside));
        }
        let text = format!(
            "`{}` is ignored, because it is another user's and everyone can write to its folder",
            file.display()
        );
        events.warn(Warning::new(text, Advice::TrustSettings));
    }
    None
}

pub(crate) fn is_downloaded(real_path: &Path) -> bool {
    real_path.iter().any(|name| DOWNLOADS.iter().any(|it| name == *it))
}

/// A relative path, if the folder is above or below the current one.
fn from_current_folder(folder: &Path) -> PathBuf {
    let current = real_path(Path::new("."));
    match (folder.strip_prefix(&current), current.strip_prefix(folder)) {
        (Ok(below), _) => below.to_owned(),
        (_, Ok(rest)) => rest.iter().map(|_| "..").collect(),
        _ => folder.to_owned(),
    }
}

/// The superuser's files count as the user's own. CI runners check out as that user, into a folder that all can write to.
#[cfg(unix)]
fn is_planted(folder: &Path, file: &std::fs::Metadata) -> bool {
    use std::os::unix::fs::MetadataExt;
    ![0, rustix::process::geteuid().as_raw()].contains(&file.uid())
        && folder.metadata().is_ok_and(|folder| folder.mode() & 0o002 != 0)
}

/// Without owners to compare, only the top of a drive is known to be open to all.
#[cfg(not(unix))]
fn is_planted(folder: &Path, _file: &std::fs::Metadata) -> bool {
    folder.parent().is_none()
}
