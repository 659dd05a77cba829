//! How large a package may be.

use crate::error::{Error, Unusable};

pub const MAX_ZIP_SIZE: u64 = 4 << 30;
pub(crate) const MAX_UNPACKED_SIZE: u64 = 16 << 30;
pub(crate) const MAX_UNPACKED_ENTRIES: usize = 100_000;
/// How much of a link's text is read.
pub const LINK_LIMIT: u64 = 4096;
/// What macOS can unpack. It also limits the time to resolve a name, which is quadratic in its length.
pub const MAX_PATH_LENGTH: usize = 1024;

/// Counts entries and bytes against the limits of a package.
#[derive(Default)]
pub struct Budget {
    entries: usize,
    bytes: u64,
}

impl Budget {
    pub fn spend(&mut self, size: u64) -> Result<(), Error> {
        (self.entries, self.bytes) = (self.entries + 1, self.bytes.saturating_add(size));
        if self.entries > MAX_UNPACKED_ENTRIES || self.bytes >= MAX_ZIP_SIZE {
            return Err(Unusable::ModuleTooLarge.into());
        }
        Ok(())
    }
}
