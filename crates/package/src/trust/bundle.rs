//! Checks the signature by which a bundle's sender vouches for it.

use super::openpgp::{self, Data, Key};
use crate::error::{BundleFault, SignatureFault};

/// `keys` are armored, and one of them must have made `signature` over the bundle's bytes.
pub fn check_bundle(bundle: Data<'_>, signature: &[u8], keys: &[String]) -> Result<(), BundleFault> {
    keys.iter().try_for_each(|armor| Key::parse(armor).map(drop).map_err(BundleFault::UnreadableKey))?;
    // A signature of text holds for other line endings too, which make another tar.
    if openpgp::signs_text(signature) {
        return Err(BundleFault::Malformed);
    }
    let signer = openpgp::verify(bundle, signature, keys).map_err(|fault| match fault {
        SignatureFault::Absent | SignatureFault::Malformed => BundleFault::Malformed,
        SignatureFault::OtherKey { issuers, keys } => BundleFault::OtherKey { issuers, keys },
        SignatureFault::Mismatch(key) => BundleFault::Mismatch(key),
        other => BundleFault::Key(other),
    })?;
    if signer.expiry.is_some_and(|expiry| !expiry.is_routine) {
        return Err(BundleFault::Expired(signer.fingerprint));
    }
    Ok(())
}
