//! Finds a module's files, and turns them into a zip whose bytes depend only on those files.

mod checksum;
mod contents;
mod modes;
mod page;

mod archive;
mod location;

pub use self::archive::unpack;
pub use self::checksum::Checksum;
pub use self::contents::{Contents, Entry, invalid_file, zip_options};
pub use self::location::{Expected, Getter, ModuleLocation};
pub use self::modes::unrecorded_mode_changes;
pub use self::page::location_in_page;
