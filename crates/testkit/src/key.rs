//! A publisher's signing keys, valid, expired or revoked, as real ones can be.

use std::sync::Arc;
use std::time::Duration;

use pgp::composed::{
    ArmorOptions, DetachedSignature, KeyType, SecretKeyParamsBuilder, SignedSecretKey, SubkeyParamsBuilder,
};
use pgp::crypto::hash::HashAlgorithm;
use pgp::packet::{KeyFlags, RevocationCode, SignatureConfig, SignatureType, Subpacket, SubpacketData};
use pgp::ser::Serialize;
use pgp::types::{KeyDetails, Password, Tag, Timestamp};

const YEAR: u32 = 365 * 24 * 60 * 60;
/// The start of 2020.
const CREATED: Timestamp = Timestamp::from_secs(1_577_836_800);

/// An Ed25519 key. It signs the same bytes the same way each time, so a release that is added again is unchanged.
#[derive(Clone)]
pub struct Key {
    secret: Arc<SignedSecretKey>,
    signs_at: Timestamp,
}

impl Key {
    /// A key that signs by itself and never expires.
    pub fn plain() -> Self {
        Self::signing_now(generate(false))
    }

    /// A key that only certifies, with a subkey that signs.
    pub fn with_subkey() -> Self {
        Self::signing_now(generate(true))
    }

    /// A key that has expired since it made its signatures.
    pub fn expired() -> Self {
        Self { signs_at: Timestamp::from_secs(CREATED.as_secs() + YEAR / 2), ..Self::used_after_expiry() }
    }

    /// A key whose signatures are dated after it expired.
    pub fn used_after_expiry() -> Self {
        let lifetime = Duration::from_secs(YEAR.into()).try_into().unwrap();
        Self::certified_in_2020(Some(SubpacketData::KeyExpirationTime(lifetime)))
    }

    /// A key that never expires and dates everything 2020, so that a stored signature does not depend on the clock.
    pub fn backdated() -> Self {
        Self { signs_at: CREATED, ..Self::certified_in_2020(None) }
    }

    /// A copy of this key that expires this many years after 2020.
    pub fn renewed(&self, years: u32) -> Self {
        let lifetime = Duration::from_secs(u64::from(YEAR) * u64::from(years)).try_into().unwrap();
        let at = Timestamp::from_secs(CREATED.as_secs() + YEAR);
        let renewed = Self::certified((*self.secret).clone(), at, Some(SubpacketData::KeyExpirationTime(lifetime)));
        Self { signs_at: self.signs_at, ..renewed }
    }

    fn certified_in_2020(expiry: Option<SubpacketData>) -> Self {
        Self::certified(generate(false), CREATED, expiry)
    }

    fn certified(mut secret: SignedSecretKey, at: Timestamp, expiry: Option<SubpacketData>) -> Self {
        let mut flags = KeyFlags::default();
        flags.set_certify(true);
        flags.set_sign(true);
        let terms = [SubpacketData::KeyFlags(flags)].into_iter().chain(expiry);
        let (primary, user) = (&secret.primary_key, &mut secret.details.users[0]);
        let certification = config(primary, SignatureType::CertPositive, at, terms).sign_certification(
            primary,
            primary.public_key(),
            &Password::empty(),
            Tag::UserId,
            &user.id,
        );
        user.signatures = vec![certification.unwrap()];
        Self::signing_now(secret)
    }

    /// A key that its owner has revoked as compromised.
    pub fn revoked() -> Self {
        Self::plain().revoked_copy()
    }

    /// This key as it is after its owner has revoked it.
    pub fn revoked_copy(&self) -> Self {
        let mut secret = (*self.secret).clone();
        let primary = &secret.primary_key;
        let reason = SubpacketData::RevocationReason(RevocationCode::KeyCompromised, "lost".into());
        let revocation = config(primary, SignatureType::KeyRevocation, Timestamp::now(), [reason]);
        let revocation = revocation.sign_key(primary, &Password::empty(), primary.public_key());
        secret.details.revocation_signatures.push(revocation.unwrap());
        Self::signing_now(secret)
    }

    fn signing_now(secret: SignedSecretKey) -> Self {
        Self { secret: Arc::new(secret), signs_at: Timestamp::now() }
    }

    /// The primary key's fingerprint, as 40 upper-case hexadecimal digits.
    pub fn fingerprint(&self) -> String {
        hex::encode_upper(self.secret.fingerprint().as_bytes())
    }

    /// The primary key's ID, which is what tofu prints.
    pub fn id(&self) -> String {
        self.fingerprint().split_off(24)
    }

    /// The public key, as a registry offers it.
    pub fn armor(&self) -> String {
        self.secret.to_public_key().to_armored_string(ArmorOptions::default()).unwrap()
    }

    /// A detached binary signature, the only form that tofu reads.
    pub fn sign(&self, data: &[u8]) -> Vec<u8> {
        let (kind, password) = (SignatureType::Binary, Password::empty());
        let primary = &self.secret.primary_key;
        let signature = match self.secret.secret_subkeys.first() {
            Some(subkey) => config(&subkey.key, kind, self.signs_at, []).sign(&subkey.key, &password, data),
            None => config(primary, kind, self.signs_at, []).sign(primary, &password, data),
        };
        DetachedSignature::new(signature.unwrap()).to_bytes().unwrap()
    }
}

fn generate(with_subkey: bool) -> SignedSecretKey {
    // The legacy encoding is the one that GnuPG writes, and so the one that registries serve.
    let kind = KeyType::Ed25519Legacy;
    let mut key = SecretKeyParamsBuilder::default();
    key.key_type(kind.clone()).created_at(CREATED).can_certify(true).can_sign(!with_subkey);
    key.primary_user_id("Test publisher <publisher@example.com>".into());
    if with_subkey {
        key.subkey(SubkeyParamsBuilder::default().key_type(kind).created_at(CREATED).can_sign(true).build().unwrap());
    }
    key.build().unwrap().generate(rand::thread_rng()).unwrap()
}

fn config(
    issuer: &impl KeyDetails,
    kind: SignatureType,
    time: Timestamp,
    terms: impl IntoIterator<Item = SubpacketData>,
) -> SignatureConfig {
    let packet = |data| Subpacket::regular(data).unwrap();
    let basics = [SubpacketData::SignatureCreationTime(time), SubpacketData::IssuerFingerprint(issuer.fingerprint())];
    let mut config = SignatureConfig::v4(kind, issuer.algorithm(), HashAlgorithm::Sha256);
    config.hashed_subpackets = basics.into_iter().chain(terms).map(packet).collect();
    config.unhashed_subpackets = vec![packet(SubpacketData::IssuerKeyId(issuer.legacy_key_id()))];
    config
}
