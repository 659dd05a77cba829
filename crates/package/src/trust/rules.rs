//! What the signature of a release has to satisfy.

use model::SigningKey;

/// The default suits a kind of artifact that has no signatures.
#[derive(Clone, Debug, Default)]
#[expect(clippy::struct_excessive_bools, reason = "the rules are independent")]
pub struct Rules {
    /// Whether publishers sign this kind of artifact at all. If not, none of the other rules applies.
    pub has_signatures: bool,
    /// The only keys that are allowed. If there are none, any key is.
    pub pinned_keys: Vec<SigningKey>,
    pub require_signature: bool,
    /// Whether an origin that offers no key gets a warning instead of an error.
    pub key_is_optional: bool,
    pub reject_expired: bool,
    /// Whether the packages in the checksum list are the tarballs of tofu itself. That list has zips too.
    pub lists_tarballs: bool,
}

impl Rules {
    /// For a version that is only being looked at: any valid signature, or none, is accepted.
    pub fn lenient(&self) -> Self {
        let Self { has_signatures, lists_tarballs, .. } = *self;
        Self { has_signatures, lists_tarballs, key_is_optional: true, ..Self::default() }
    }

    /// For a version that is already published: it satisfied the other rules when it was tagged.
    pub fn only_pinned_keys(&self) -> Self {
        Self { pinned_keys: self.pinned_keys.clone(), ..self.lenient() }
    }

    pub fn need_a_signer(&self) -> bool {
        self.require_signature || !self.pinned_keys.is_empty()
    }
}
