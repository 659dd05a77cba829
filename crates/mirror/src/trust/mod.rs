//! Decides what may be tagged. The signature covers the checksum list, and the list covers each zip.
//!
//! A [`Release`] exists only once its signature satisfies the [`Rules`], and [`Verified`] exists only for packages of
//! such a release. Nothing here depends on the kind of artifact, or on where it came from.

mod entries;
mod h1;
mod inflated;
mod locks;
mod openpgp;
mod release;
mod rules;
mod signature;
mod verified;

pub(crate) use self::h1::Hashes;
pub(crate) use self::inflated::{Inflated, MAX_UNPACKED_ENTRIES, MAX_UNPACKED_SIZE};
pub(crate) use self::locks::{Build, KnownPackage, Locked};
pub(crate) use self::openpgp::signed_at;
pub(crate) use self::release::{Evidence, Release};
pub(crate) use self::rules::Rules;
pub use self::signature::Signature;
pub(crate) use self::verified::{HasDigest, Verified};
