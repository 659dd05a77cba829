//! The `h1:` hash of a zip, which is computed only for a zip that tofu could unpack.

mod inflated;

mod entries;

mod unpack;

mod hashes;

pub use self::hashes::Hashes;
pub use self::inflated::Inflated;
