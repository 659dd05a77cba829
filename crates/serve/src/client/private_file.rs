//! Writes a configuration file that has secrets, and that the command may be reading.

use std::io::{self, Write};
use std::path::Path;

pub(super) fn replace(path: &Path, text: &str) -> io::Result<()> {
    let mut file = tempfile::NamedTempFile::new_in(oci::durable::parent(path))?;
    file.write_all(text.as_bytes())?;
    // If this fails, the file goes with its temporary folder.
    oci::durable::rename(&file.into_temp_path().keep()?, path)
}
