//! Reads the user's files and folders.

use std::io::Read;
use std::path::{Path, PathBuf};

use model::ProviderAddress;

use crate::error::Error;

/// Reads a file that the user supplies. It stops just past the size limit, which the parsers then report.
pub fn read_input(path: &Path) -> Result<Vec<u8>, Error> {
    let mut bytes = Vec::new();
    let file = fs_err::File::open(path)?;
    file.take(model::MAX_FILE_SIZE + 1).read_to_end(&mut bytes)?;
    Ok(bytes)
}

/// The entries of a folder, in name order.
pub fn folder_entries(folder: &Path) -> std::io::Result<Vec<(String, PathBuf)>> {
    let entries = fs_err::read_dir(folder)?.map(|entry| entry.map(|entry| (entry.file_name(), entry.path())));
    let entries = entries.map(|entry| entry.map(|(name, path)| (name.to_string_lossy().into_owned(), path)));
    let mut entries = entries.collect::<Result<Vec<_>, _>>()?;
    entries.sort();
    Ok(entries)
}

/// The absolute path without links, as far as it exists.
pub fn real_path(path: &Path) -> PathBuf {
    let path = std::path::absolute(path).unwrap_or_else(|_| path.to_owned());
    let real = |above: &Path| Some(above.canonicalize().ok()?.iter().chain(path.strip_prefix(above).ok()?).collect());
    path.ancestors().find_map(real).unwrap_or(path)
}

/// The entries of a folder of providers, such as a plugin cache: each address with a version, or with the name of a zip.
pub fn providers_in(folder: &Path) -> Vec<(ProviderAddress, String)> {
    let below = |(name, path): (String, PathBuf)| {
        folder_entries(&path).unwrap_or_default().into_iter().map(move |(next, path)| (format!("{name}/{next}"), path))
    };
    let parse = |(name, _): (String, _)| {
        let (address, entry) = name.rsplit_once('/')?;
        Some((address.parse().ok()?, entry.to_owned()))
    };
    let hosts = folder_entries(folder).unwrap_or_default();
    hosts.into_iter().flat_map(below).flat_map(below).flat_map(below).filter_map(parse).collect()
}
