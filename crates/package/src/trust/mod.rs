//! Decides what may be tagged. The signature covers the checksum list, and the list covers each zip.
//!
//! A [`Release`] exists only once its signature satisfies the [`Rules`], and [`Verified`] exists only for packages of
//! such a release. Nothing here depends on the kind of artifact, or on where it came from.

mod bundle;
mod curves;
mod keyring;

mod locked;
mod openpgp;
mod release;
mod rules;
mod signature;
mod verified;

pub use self::bundle::check_bundle;
pub use self::keyring::usual_armor;
pub use self::locked::{Build, KnownPackage, Locked};
pub use self::openpgp::signed_at;
pub use self::release::{Evidence, Release};
pub use self::rules::Rules;
pub use self::signature::Signature;
pub use self::verified::{HasDigest, Verified};
