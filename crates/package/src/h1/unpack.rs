//! Gives the inflated entries of a zip the names that tofu would.

use std::io;
use std::path::{Component, Path};

use super::entries::Entry;
use super::inflated::Inflated;

/// Of two entries with one name, the later one stays, as in tofu.
pub(super) fn unpack(entries: &[Entry], inflated: &Inflated, to: &Path) -> io::Result<()> {
    for entry in entries {
        let (Some(name), Some(content)) = (&entry.file, inflated.file(entry.start)) else { continue };
        let name = Path::new(str::from_utf8(name).map_err(io::Error::other)?);
        // On Windows, a name could also start with a drive.
        if !name.components().all(|part| matches!(part, Component::Normal(_))) {
            return Err(io::Error::other(format!("`{}` is not a relative path", name.display())));
        }
        // Root modules share the file, so only its owner may write to it, whatever the zip says.
        #[cfg(unix)]
        fs_err::set_permissions(
            &content,
            std::os::unix::fs::PermissionsExt::from_mode(if entry.is_executable { 0o755 } else { 0o644 }),
        )?;
        let path = to.join(name);
        fs_err::create_dir_all(oci::durable::parent(&path))?;
        fs_err::rename(content, path)?;
    }
    Ok(())
}
