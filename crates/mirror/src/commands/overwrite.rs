//! Keeps a command from writing over what it reads.

use std::io::Read;
use std::path::{Path, PathBuf};

use estate::real_path;
use model::StoreLocation;
use oci::{Layout, split_parts};

use crate::config::Config;
use crate::error::{Error, Usage};

/// The files and folders that a run was given to read.
pub(super) struct Inputs {
    paths: Vec<PathBuf>,
    layouts: Vec<PathBuf>,
}

impl Inputs {
    /// `bundles` are read in addition to `from`.
    pub(super) fn of(config: &Config, from: Option<&StoreLocation>, bundles: &[PathBuf]) -> Self {
        let store = if let Some(StoreLocation::Path(path)) = from { Some(path) } else { None };
        let with_parts = |path: &PathBuf| match path.extension() {
            Some(number) if number == "001" => split_parts(&path.with_extension("")),
            _ if path.exists() => vec![path.clone()],
            _ => [vec![path.clone()], split_parts(path)].concat(),
        };
        let files = config.sets.iter().chain(&config.settings_file).filter(|path| path.is_file()).cloned();
        let paths = store.into_iter().chain(bundles).flat_map(with_parts).chain(files).collect();
        let layouts =
            store.filter(|path| Layout::exists(path)).map(PathBuf::as_path).into_iter().chain(config.cache.folder());
        Self { paths, layouts: layouts.map(real_path).collect() }
    }

    /// Fails if `output` is an input under any name, or may be a file of a layout that is read.
    pub(super) fn protect(&self, output: &Path) -> Result<(), Error> {
        let real = real_path(output);
        // Opening a pipe to compare it would block.
        let is_plain = |path: &Path| path.is_file() || path.is_dir();
        let is_same = |input: &PathBuf| {
            real_path(input) == real
                || (is_plain(input) && is_plain(output) && same_file::is_same_file(input, output).unwrap_or(false))
        };
        let is_in = |layout: &PathBuf| real == *layout || (real.starts_with(layout) && !is_tar(&real));
        if self.paths.iter().any(is_same) || self.layouts.iter().any(is_in) {
            return Err(Usage::OutputIsInput(output.to_owned()).into());
        }
        Ok(())
    }

    /// The same for every file that a bundle at `output` replaces.
    ///
    /// A set may read files of any name, anywhere, so the only safe rule for those is to replace nothing but a bundle.
    pub(super) fn protect_from_bundle(&self, output: &Path, is_split: bool) -> Result<(), Error> {
        if !is_tar(output) {
            self.protect(&oci::signature_of(output))?;
        }
        if is_split {
            return split_parts(output).iter().try_for_each(|part| self.protect(part));
        }
        self.protect(output)?;
        if output.is_file() && !may_be_bundle(output) {
            return Err(Usage::OutputInTheWay { path: output.to_owned(), expected: "bundle" }.into());
        }
        Ok(())
    }
}

/// A damaged bundle counts, and so does an empty file, such as one from `mktemp`.
fn may_be_bundle(file: &Path) -> bool {
    const FIRST_ENTRY: &[u8] = b"oci-layout\0";
    let mut start = Vec::new();
    let read = std::fs::File::open(file).and_then(|file| file.take(FIRST_ENTRY.len() as u64).read_to_end(&mut start));
    is_tar(&real_path(file)) || (read.is_ok() && FIRST_ENTRY.starts_with(&start))
}

fn is_tar(path: &Path) -> bool {
    path.extension().is_some_and(|end| end.eq_ignore_ascii_case("tar"))
}
