//! One package and what vouches for it: signatures, `h1:` hashes, zips and archives, and Go build information.
//!
//! Nothing here knows where a package comes from or is stored.
//!
//! A module imports only from the groups above its own in this file.

mod error;
mod go_build;
mod zip_reader;

mod limits;

mod h1;
mod module;
mod trust;

mod provider;

mod program;

pub use error::{BundleFault, Error, FileFault, Integrity, KeySource, SignatureFault, Unsigned, Unusable};
pub use go_build::{BuildInfo, GoModule};
pub use h1::{Hashes, Inflated};
pub use limits::{Budget, LINK_LIMIT, MAX_PATH_LENGTH, MAX_ZIP_SIZE};
pub use module::{
    Checksum, Contents, Entry, Expected, Getter, ModuleLocation, invalid_file, location_in_page, unpack,
    unrecorded_mode_changes, zip_options,
};
pub use program::Program;
pub use provider::{UnpackedProvider, has_provider_binary};
pub use trust::{
    Build, Evidence, HasDigest, KnownPackage, Locked, Release, Rules, Signature, Verified, check_bundle, signed_at,
    usual_armor,
};
pub use zip_reader::ZipReader;
