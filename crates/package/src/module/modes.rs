//! Compares the executable bits of two zips of a module. Windows has no such bits, and some mounts set them all.

use std::collections::BTreeMap;
use std::io::{self, BufReader};
use std::path::Path;

/// The files whose executable bits differ, unless both zips come from file systems that are known to record them.
pub fn unrecorded_mode_changes(first: &Path, second: &Path) -> io::Result<Option<Vec<String>>> {
    let (first, second) = (executable_bits(first)?, executable_bits(second)?);
    let has_modes = |bits: &BTreeMap<_, bool>| bits.values().any(|bit| *bit) && !bits.values().all(|bit| *bit);
    if has_modes(&first) && has_modes(&second) {
        return Ok(None);
    }
    Ok(Some(first.into_iter().filter(|(name, bit)| second.get(name) != Some(bit)).map(|(name, _)| name).collect()))
}

fn executable_bits(zip: &Path) -> io::Result<BTreeMap<String, bool>> {
    let zip = zip::ZipArchive::new(BufReader::new(fs_err::File::open(zip)?))?;
    let bit = |number| {
        let entry = zip.by_index_data(number)?;
        Ok((entry.name()?.into_owned(), entry.unix_mode().is_some_and(|mode| mode & 0o100 != 0)))
    };
    (0..zip.len()).map(bit).collect()
}
