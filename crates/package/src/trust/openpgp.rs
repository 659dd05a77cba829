//! Checks a detached `OpenPGP` signature as tofu does.
//!
//! The `pgp` crate checks only the cryptography, so subkey bindings, key flags, revocation and expiry are checked here.

use std::cmp::Reverse;
use std::io::Read;

use pgp::composed::{Deserializable, DetachedSignature, SignedPublicKey, SignedPublicSubKey};
use pgp::packet::{PublicKey, Signature, SignatureType};
use pgp::types::{KeyDetails, Tag, Timestamp, VerifyingKey};

use super::curves::{Verifier, unsupported, unsupported_hash};
use super::keyring;
use crate::error::SignatureFault;

/// Opens what was signed. A bundle is too large for memory.
pub(super) type Data<'a> = &'a dyn Fn() -> Box<dyn Read + 'a>;

pub(super) struct Signer {
    pub(super) fingerprint: String,
    /// The armored text that contained the key.
    pub(super) armor: String,
    pub(super) expiry: Option<Expiry>,
}

pub(super) struct Expiry {
    /// A sentence about what has expired.
    pub(super) text: String,
    /// Only a subkey has, after it signed. Publishers replace subkeys on a schedule, and do not sign old releases again.
    pub(super) is_routine: bool,
}

/// How long one copy of a key vouches for a signature.
struct Validity {
    /// In seconds since 1970. `None` if the key never expires.
    end: Option<u64>,
    expiry: Option<Expiry>,
}

pub(super) struct Key(SignedPublicKey);

/// Finds the one of `armors` that made `signature` over `data`.
///
/// There may be several copies of that key. The one that expires last is chosen, or the first of those that expire
/// together. A revocation in any copy counts for all, since it cannot be taken back.
pub(super) fn verify(data: Data<'_>, signature: &[u8], armors: &[String]) -> Result<Signer, SignatureFault> {
    let signatures = parse(signature);
    // Any other type signs a key, or nothing, rather than the data.
    let signatures: Vec<_> =
        signatures.iter().filter(|it| matches!(it.typ(), Some(SignatureType::Binary | SignatureType::Text))).collect();
    if signatures.is_empty() {
        return Err(SignatureFault::Malformed);
    }
    let (mut offered, mut keys) = (Vec::new(), Vec::new());
    for armor in armors {
        let Ok(parsed) = Key::parse(armor) else {
            offered.push("a key that is damaged or unsupported".to_owned());
            continue;
        };
        offered.extend(parsed.iter().map(Key::fingerprint));
        keys.extend(parsed.into_iter().map(|key| (key, armor)));
    }
    let mut fault = None;
    for (key, signature) in keys.iter().flat_map(|(key, _)| signatures.iter().map(move |signature| (key, signature))) {
        let fingerprint = key.fingerprint();
        let copies = keys.iter().filter(|(copy, _)| copy.fingerprint() == fingerprint);
        let outcomes = copies.clone().filter_map(|(copy, armor)| Some((copy.check(signature, data)?, *armor)));
        let valid = outcomes.filter_map(|(outcome, armor)| match outcome {
            Ok(validity) => Some((validity, armor)),
            Err(reason) => {
                fault = Some(reason);
                None
            }
        });
        let Some((Validity { expiry, .. }, armor)) = valid.min_by_key(|(it, _)| Reverse(it.end.unwrap_or(u64::MAX)))
        else {
            continue;
        };
        match copies.clone().find_map(|(copy, _)| copy.revocation(signature)) {
            Some(revocation) => fault = Some(revocation),
            None => return Ok(Signer { fingerprint, armor: armor.clone(), expiry }),
        }
    }
    Err(fault.unwrap_or_else(|| SignatureFault::OtherKey {
        issuers: signatures.iter().map(|signature| issuer(signature)).collect(),
        keys: offered,
    }))
}

/// The latest time that a signature in the file claims, in seconds since 1970. That includes the one that verifies.
pub fn signed_at(signature: &[u8]) -> Option<u64> {
    parse(signature).iter().filter_map(Signature::created).map(|time| time.as_secs().into()).max()
}

pub(super) fn signs_text(signature: &[u8]) -> bool {
    parse(signature).iter().any(|it| it.typ() == Some(SignatureType::Text))
}

fn parse(signature: &[u8]) -> Vec<Signature> {
    DetachedSignature::from_reader_many(signature)
        .map(|(all, _)| all.map_while(Result::ok).map(|detached| detached.signature).collect())
        .unwrap_or_default()
}

fn issuer(signature: &Signature) -> String {
    let fingerprint =
        signature.issuer_fingerprint().first().map(|fingerprint| hex::encode_upper(fingerprint.as_bytes()));
    let id = || signature.issuer_key_id().first().map(hex::encode_upper);
    fingerprint.or_else(id).unwrap_or_else(|| "(unnamed)".to_owned())
}

fn names(signature: &Signature, key: &impl KeyDetails) -> bool {
    signature.issuer_fingerprint().contains(&&key.fingerprint())
        || signature.issuer_key_id().contains(&&key.legacy_key_id())
}

/// When the key expires according to its newest self-signature, in seconds since 1970.
fn end_of(created: Timestamp, self_signature: Option<&Signature>) -> Option<u64> {
    let life = self_signature?.key_expiration_time()?.as_secs()?;
    Some(u64::from(created.as_secs()) + u64::from(life))
}

impl Key {
    pub(super) fn parse(armor: &str) -> Result<Vec<Self>, String> {
        Ok(keyring::read(armor)?.into_iter().map(Self).collect())
    }

    fn primary(&self) -> Verifier<'_, PublicKey> {
        Verifier(&self.0.primary_key)
    }

    pub(super) fn fingerprint(&self) -> String {
        hex::encode_upper(self.0.primary_key.fingerprint().as_bytes())
    }

    /// `None` if another key made the signature. Revocation is checked separately.
    fn check(&self, signature: &Signature, data: Data<'_>) -> Option<Result<Validity, SignatureFault>> {
        let subkey = self.0.public_subkeys.iter().find(|subkey| names(signature, &subkey.key));
        (subkey.is_some() || names(signature, &self.0.primary_key)).then(|| self.validity(subkey, signature, data))
    }

    fn validity(
        &self,
        subkey: Option<&SignedPublicSubKey>,
        signature: &Signature,
        data: Data<'_>,
    ) -> Result<Validity, SignatureFault> {
        let (primary, fingerprint) = (&self.primary(), self.fingerprint());
        let subkey_end = if let Some(subkey) = subkey {
            self.check_data(&Verifier(&subkey.key), signature, data)?;
            end_of(subkey.key.created_at(), Some(self.binding(subkey)?))
        } else {
            self.check_data(primary, signature, data)?;
            None
        };
        let key_end = end_of(primary.created_at(), self.newest_self_signature());
        let (now, signed) =
            (u64::from(Timestamp::now().as_secs()), u64::from(signature.created().map_or(0, Timestamp::as_secs)));
        let life =
            signature.signature_expiration_time().and_then(pgp::types::ExpirationDuration::as_secs).map(u64::from);
        let is_after = |time, end: Option<u64>| end.is_some_and(|end| time > end);
        let serious = if is_after(signed, key_end) {
            Some(format!("the release was signed after its key {fingerprint} had expired"))
        } else if is_after(signed, subkey_end) {
            Some(format!("the release was signed by a subkey of {fingerprint} after that subkey had expired"))
        } else if is_after(now, key_end) {
            Some(format!("the signing key {fingerprint} has expired since it signed the release"))
        } else {
            is_after(now, life.map(|life| signed + life)).then(|| format!("the signature by {fingerprint} has expired"))
        };
        let routine = is_after(now, subkey_end).then(|| Expiry {
            text: format!("the key {fingerprint} is valid, but the subkey that signed the release has since expired"),
            is_routine: true,
        });
        let expiry = serious.map(|text| Expiry { text, is_routine: false }).or(routine);
        Ok(Validity { end: key_end.into_iter().chain(subkey_end).min(), expiry })
    }

    /// `signer` is the primary key or a subkey. The primary key has to be supported either way, since it binds the subkey.
    fn check_data(
        &self,
        signer: &impl VerifyingKey,
        signature: &Signature,
        data: Data<'_>,
    ) -> Result<(), SignatureFault> {
        let hash = || unsupported_hash(signer, signature.hash_alg()?);
        if let Some(what) = unsupported(&self.0.primary_key).or_else(|| unsupported(signer)).or_else(hash) {
            return Err(SignatureFault::Unsupported { key: self.fingerprint(), what });
        }
        signature.verify(signer, data()).map_err(|_| SignatureFault::Mismatch(self.fingerprint()))
    }

    /// Whether this copy shows that the key, or its subkey that made `signature`, is revoked.
    fn revocation(&self, signature: &Signature) -> Option<SignatureFault> {
        let primary = &self.primary();
        if self.0.details.revocation_signatures.iter().any(|revocation| revocation.verify_key(primary).is_ok()) {
            return Some(SignatureFault::RevokedKey(self.fingerprint()));
        }
        let subkey = self.0.public_subkeys.iter().find(|subkey| names(signature, &subkey.key))?;
        let revokes = |it: &Signature| {
            it.typ() == Some(SignatureType::SubkeyRevocation) && it.verify_subkey_binding(primary, &subkey.key).is_ok()
        };
        subkey.signatures.iter().any(revokes).then(|| SignatureFault::RevokedSubkey(self.fingerprint()))
    }

    /// The newest signature by which the primary key makes `subkey` a signing key of its own.
    fn binding<'a>(&self, subkey: &'a SignedPublicSubKey) -> Result<&'a Signature, SignatureFault> {
        let primary = &self.primary();
        let bindings = subkey.signatures.iter().filter(|it| it.typ() != Some(SignatureType::SubkeyRevocation));
        let genuine = bindings.filter(|it| it.verify_subkey_binding(primary, &subkey.key).is_ok());
        let newest = genuine.max_by_key(|binding| binding.created().map(Timestamp::as_secs));
        // Without the subkey's own signature on the primary key, anyone could claim another publisher's subkey.
        let signs_back = |binding: &&Signature| {
            binding
                .embedded_signature()
                .is_some_and(|back| back.verify_primary_key_binding(&Verifier(&subkey.key), primary).is_ok())
        };
        let bound = newest.filter(|binding| binding.key_flags().sign()).filter(signs_back);
        bound.ok_or_else(|| SignatureFault::UnboundSubkey(self.fingerprint()))
    }

    fn newest_self_signature(&self) -> Option<&Signature> {
        let primary = &self.primary();
        let certifications = self.0.details.users.iter().flat_map(|user| {
            let own = |signature: &&Signature| signature.verify_certification(primary, Tag::UserId, &user.id).is_ok();
            user.signatures
                .iter()
                .filter(|signature| signature.typ() != Some(SignatureType::CertRevocation))
                .filter(own)
        });
        let direct = self.0.details.direct_signatures.iter().filter(|signature| signature.verify_key(primary).is_ok());
        direct.chain(certifications).max_by_key(|signature| signature.created().map(Timestamp::as_secs))
    }
}
