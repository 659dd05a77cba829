//! Opens a bundle, and demands its sender's signature if the settings have `bundle_keys`.

use std::path::Path;
use std::time::UNIX_EPOCH;

use oci::{Access, Bundle, Digest, Durability, Layout};

use crate::config::Config;
use crate::error::{Error, Integrity, Usage};

/// A key may expire, so a good signature is remembered only until the end of such a period.
const REMEMBERED_SECONDS: u64 = 24 * 60 * 60;

/// For a split bundle, `path` is its first part or the name that it was exported under.
pub(crate) fn open_bundle(config: &Config, path: &Path) -> Result<Bundle, Error> {
    let bundle = open_unchecked(path)?;
    check_signature(config, &bundle)?;
    Ok(bundle)
}

/// The caller must call [`check_signature`] before it trusts anything in it.
pub(crate) fn open_unchecked(path: &Path) -> Result<Bundle, Error> {
    if path.is_dir() {
        return Err(Usage::FolderAsBundle(path.to_owned()).into());
    }
    let first_part = path.with_added_extension("001");
    Bundle::open(if !path.exists() && first_part.is_file() { &first_part } else { path }).map_err(unusable)
}

/// Reads the whole bundle, unless this machine has just checked the same files.
pub(crate) fn check_signature(config: &Config, bundle: &Bundle) -> Result<(), Error> {
    let (keys, file) = (&config.settings.bundle_keys, bundle.signature_file());
    if keys.is_empty() {
        return Ok(());
    } else if !file.is_file() {
        return Err(Integrity::UnsignedBundle(file).into());
    }
    let (signature, period) =
        (estate::read_input(&file)?, UNIX_EPOCH.elapsed().unwrap_or_default().as_secs() / REMEMBERED_SECONDS);
    // The index has the digests of all else that is read, so a bundle with the same index needs no second check.
    let note =
        Digest::of(format!("signed {} {} {period} {keys:?}", bundle.state()?, Digest::of(&signature)).as_bytes());
    let cache = config.cache.folder().filter(|_| config.cache.layout.is_none());
    if cache.is_some_and(|folder| Layout::note(folder, note).is_some()) {
        return Ok(());
    }
    package::check_bundle(&|| Box::new(bundle.reader()), &signature, keys)
        .map_err(|fault| Integrity::BundleSignature { path: file, fault })?;
    let layout =
        cache.and_then(|folder| config.cache.open(folder, config.mode.access(Access::Push), Durability::Cache).ok());
    layout.inspect(|layout| drop(layout.write_note(note, b"signed")));
    Ok(())
}

/// A store that cannot even be opened counts as unusable input.
pub(super) fn unusable(error: oci::Error) -> Error {
    if error.is_integrity() { error.into() } else { Usage::UnusableStore(error).into() }
}
