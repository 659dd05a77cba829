//! Adds to the `pgp` crate the ECDSA signatures that tofu and Terraform accept and it does not.

use std::io;

use bp256::BrainpoolP256r1;
use bp384::BrainpoolP384r1;
use ecdsa::signature::hazmat::PrehashVerifier;
use pgp::crypto::ecc_curve::ECCCurve;
use pgp::crypto::hash::HashAlgorithm;
use pgp::crypto::public_key::PublicKeyAlgorithm;
use pgp::errors::Result;
use pgp::ser::Serialize;
use pgp::types::{
    EcdsaPublicParams, EddsaLegacyPublicParams, Fingerprint, KeyDetails, KeyId, KeyVersion, Mpi, PublicParams,
    SignatureBytes, Timestamp, VerifyingKey,
};

/// A key or a subkey, which can verify on more curves.
#[derive(Debug)]
pub(super) struct Verifier<'a, K>(pub(super) &'a K);

/// The name of the key's algorithm or curve, unless its signatures can be checked.
pub(super) fn unsupported(key: &impl KeyDetails) -> Option<String> {
    match key.public_params() {
        PublicParams::ECDSA(EcdsaPublicParams::Unsupported {
            curve: ECCCurve::BrainpoolP256r1 | ECCCurve::BrainpoolP384r1,
            ..
        }) => None,
        PublicParams::ECDSA(EcdsaPublicParams::Unsupported { curve, .. })
        | PublicParams::EdDSALegacy(EddsaLegacyPublicParams::Unsupported { curve, .. }) => {
            Some(format!("the curve {curve}"))
        }
        PublicParams::RSA(_)
        | PublicParams::DSA(_)
        | PublicParams::ECDSA(_)
        | PublicParams::EdDSALegacy(_)
        | PublicParams::Ed25519(_)
        | PublicParams::Ed448(_) => None,
        _ => Some(format!("the algorithm {}", u8::from(key.algorithm()))),
    }
}

/// The same for a hash function. `pgp` refuses one of fewer than 256 bits on an elliptic curve.
pub(super) fn unsupported_hash(key: &impl KeyDetails, hash: HashAlgorithm) -> Option<String> {
    let least = if matches!(key.public_params(), PublicParams::RSA(_) | PublicParams::DSA(_)) { 1 } else { 32 };
    hash.digest_size().is_none_or(|size| size < least).then(|| format!("the hash function {hash}"))
}

impl<K: VerifyingKey> VerifyingKey for Verifier<'_, K> {
    fn verify(&self, hash: HashAlgorithm, digest: &[u8], signature: &SignatureBytes) -> Result<()> {
        let (PublicParams::ECDSA(params), SignatureBytes::Mpis(numbers)) = (self.public_params(), signature) else {
            return self.0.verify(hash, digest, signature);
        };
        let verified = match params {
            _ if unsupported_hash(self.0, hash).is_some() => None,
            // `k256` follows Bitcoin, which allows only the lower of the two values that `s` can have.
            EcdsaPublicParams::Secp256k1 { key } => joined(numbers, 32).and_then(|bytes| {
                use k256::ecdsa::signature::hazmat::PrehashVerifier;
                let signature = k256::ecdsa::Signature::from_slice(&bytes).ok()?;
                let lower = signature.normalize_s().unwrap_or(signature);
                k256::ecdsa::VerifyingKey::from(key).verify_prehash(digest, &lower).ok()
            }),
            EcdsaPublicParams::Unsupported { curve: ECCCurve::BrainpoolP256r1, opaque } => {
                on_curve::<BrainpoolP256r1>(opaque, digest, joined(numbers, 32))
            }
            EcdsaPublicParams::Unsupported { curve: ECCCurve::BrainpoolP384r1, opaque } => {
                on_curve::<BrainpoolP384r1>(opaque, digest, joined(numbers, 48))
            }
            _ => return self.0.verify(hash, digest, signature),
        };
        verified.ok_or_else(|| io::Error::other("the signature is invalid").into())
    }
}

/// `point` is the key as `OpenPGP` encodes a number.
fn on_curve<C>(point: &[u8], digest: &[u8], signature: Option<Vec<u8>>) -> Option<()>
where
    C: ecdsa::EcdsaCurve + ecdsa::elliptic_curve::CurveArithmetic,
    C::AffinePoint: ecdsa::elliptic_curve::sec1::FromSec1Point<C> + ecdsa::elliptic_curve::sec1::ToSec1Point<C>,
    C::FieldBytesSize: ecdsa::elliptic_curve::sec1::ModulusSize,
{
    let key = ecdsa::VerifyingKey::<C>::from_sec1_bytes(Mpi::try_from_reader(point).ok()?.as_ref()).ok()?;
    key.verify_prehash(digest, &ecdsa::Signature::<C>::from_slice(&signature?).ok()?).ok()
}

/// `r` and `s`, each padded to `size` bytes.
fn joined(numbers: &[Mpi], size: usize) -> Option<Vec<u8>> {
    let [r, s] = numbers else { return None };
    let padded = |number: &[u8]| Some([&vec![0; size.checked_sub(number.len())?], number].concat());
    Some([padded(r.as_ref())?, padded(s.as_ref())?].concat())
}

impl<K: KeyDetails> KeyDetails for Verifier<'_, K> {
    fn version(&self) -> KeyVersion {
        self.0.version()
    }

    fn legacy_key_id(&self) -> KeyId {
        self.0.legacy_key_id()
    }

    fn fingerprint(&self) -> Fingerprint {
        self.0.fingerprint()
    }

    fn algorithm(&self) -> PublicKeyAlgorithm {
        self.0.algorithm()
    }

    fn created_at(&self) -> Timestamp {
        self.0.created_at()
    }

    fn legacy_v3_expiration_days(&self) -> Option<u16> {
        self.0.legacy_v3_expiration_days()
    }

    fn public_params(&self) -> &PublicParams {
        self.0.public_params()
    }
}

impl<K: Serialize> Serialize for Verifier<'_, K> {
    fn to_writer<W: io::Write>(&self, writer: &mut W) -> Result<()> {
        self.0.to_writer(writer)
    }

    fn write_len(&self) -> usize {
        self.0.write_len()
    }
}
