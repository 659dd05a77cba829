//! One version as its publisher signed it: the checked signature, and the checksum list that it covers.

use std::collections::BTreeSet;

use model::{Checksums, PackageName, Platform, SigningKey, Version};
use oci::Digest;

use super::openpgp::{self, Expiry, Key};
use super::rules::Rules;
use super::signature::Signature;
use crate::error::{Error, Integrity, KeySource, SignatureFault, Unsigned};

/// A publisher's checksum list with its signature, and the keys that may have made the signature.
#[derive(Clone, Debug)]
pub struct Evidence {
    pub checksums: Vec<u8>,
    pub signature: Option<Vec<u8>>,
    pub keys: Vec<String>,
}

#[derive(Clone, Debug)]
pub struct Release {
    version: Version,
    /// Nearly always one or none, but the registry protocol allows a separate list for each platform.
    evidence: Vec<Evidence>,
    lines: Vec<(Digest, String)>,
    /// Says which platform's package a file of the list is.
    platform_for: fn(&str, &Version) -> Option<Platform>,
    /// `None` for a kind of artifact that has no signatures.
    signature: Option<Signature>,
    signer: Option<String>,
    unsigned: Option<Unsigned>,
    has_expired: bool,
    warnings: Vec<String>,
}

impl Release {
    pub async fn check(
        version: &Version,
        evidence: Vec<Evidence>,
        keys_from: KeySource,
        rules: &Rules,
    ) -> Result<Self, Error> {
        let (lines, warnings) = Default::default();
        let mut release = Self {
            version: version.clone(),
            evidence: Vec::new(),
            lines,
            platform_for: if rules.lists_tarballs { PackageName::tofu_platform_for } else { PackageName::platform_for },
            // Each checksum list can only lower this.
            signature: rules.has_signatures.then_some(Signature::Pinned),
            signer: None,
            unsigned: None,
            has_expired: false,
            warnings,
        };
        if !rules.has_signatures {
            return Ok(release);
        }
        let rules = rules.clone();
        oci::blocking(move || {
            if evidence.is_empty() {
                release.mark_unsigned(Unsigned::WithoutChecksumList);
            }
            for evidence in evidence {
                release.add(evidence, keys_from, &rules)?;
            }
            release.check_rules(&rules)?;
            Ok(release)
        })
        .await
    }

    fn add(&mut self, mut evidence: Evidence, keys_from: KeySource, rules: &Rules) -> Result<(), Error> {
        let pinned_keys = rules.pinned_keys.iter().filter_map(|key| match key {
            SigningKey::Armored(armor) => Some(armor.clone()),
            SigningKey::Fingerprint(_) => None,
        });
        let keys: Vec<String> = evidence.keys.drain(..).chain(pinned_keys).collect();
        if keys.is_empty() {
            self.mark_unsigned(match keys_from {
                KeySource::Origin if rules.key_is_optional => Unsigned::OriginHasNoKey,
                KeySource::Origin => return Err(Integrity::NoKey.into()),
                KeySource::Store => Unsigned::MirroredWithoutKey,
                KeySource::User => Unsigned::NoKeyGiven,
            });
        } else {
            let signature = evidence.signature.as_deref().ok_or(SignatureFault::Absent);
            let signer = signature
                .and_then(|signature| openpgp::verify(&|| Box::new(&evidence.checksums[..]), signature, &keys))
                .map_err(|fault| Integrity::Signature { fault, keys_from })?;
            if let Some(Expiry { text, is_routine }) = signer.expiry {
                if rules.reject_expired {
                    return Err(Integrity::Expired(text).into());
                }
                self.has_expired |= !is_routine;
                self.warnings.extend((!is_routine).then_some(text));
            }
            self.signature = self.signature.min(Some(strength(&signer.fingerprint, keys_from, rules)?));
            self.signer = Some(signer.fingerprint);
            evidence.keys = vec![signer.armor];
        }
        let list = Checksums::parse(&evidence.checksums).map_err(Integrity::InvalidChecksumList)?;
        self.lines.extend(list.lines().filter_map(|(hex, name)| Some((Digest::from_hex(hex)?, name.to_owned()))));
        self.evidence.push(evidence);
        Ok(())
    }

    fn mark_unsigned(&mut self, reason: Unsigned) {
        (self.signature, self.unsigned) = (Some(Signature::None), Some(reason));
        self.warnings.push(format!("this copy of the release is unsigned: {reason}"));
    }

    /// Checks that the signature is as strong as `rules` require.
    pub fn check_rules(&self, rules: &Rules) -> Result<(), Error> {
        match (self.unsigned, &self.signer) {
            (Some(reason), _) if rules.need_a_signer() => Err(Integrity::Unsigned(reason).into()),
            (_, Some(signer)) if rules.require_signature && self.signature < Some(Signature::Origin) => {
                Err(Integrity::UnconfirmedKey { signer: signer.clone() }.into())
            }
            _ => Ok(()),
        }
    }

    /// Checks what a source says about a zip, before the zip is downloaded.
    pub fn check_offer(&self, platform: &Platform, name: &str, offered: Option<Digest>) -> Result<(), Error> {
        if !self.has_list() {
            return Ok(());
        }
        let (name, version) = (name.to_owned(), self.version.clone());
        let Some(&(signed, _)) = self.lines.iter().find(|line| line.1 == name) else {
            return Err(Integrity::FileNotListed(name).into());
        };
        if (self.platform_for)(&name, &version).as_ref() != Some(platform) {
            return Err(Integrity::MisnamedFile { name, version, platform: platform.clone() }.into());
        }
        match offered {
            Some(offered) if offered != signed => Err(Integrity::OfferDiffersFromList { name, offered, signed }.into()),
            _ => Ok(()),
        }
    }

    pub(super) fn check_zip(&self, platform: &Platform, digest: Digest) -> Result<(), Error> {
        if self.lists(platform, digest) {
            return Ok(());
        }
        Err(Integrity::ZipNotListed { platform: platform.clone(), digest }.into())
    }

    pub fn signature(&self) -> Option<Signature> {
        self.signature
    }

    pub fn signer(&self) -> Option<&str> {
        self.signer.as_deref()
    }

    /// Whether the signing key or the signature has expired.
    pub fn has_expired(&self) -> bool {
        self.has_expired
    }

    pub fn warnings(&self) -> Vec<String> {
        self.warnings.clone()
    }

    /// What to embed in the artifact, which has room for only one list: the list, its signature and the signer's key.
    pub fn evidence(&self) -> Option<&Evidence> {
        self.evidence.first().filter(|_| self.evidence.len() == 1)
    }

    pub fn has_list(&self) -> bool {
        !self.evidence.is_empty()
    }

    /// The digest of every line of the list, since tofu records them all in a lock file.
    pub fn listed_digests(&self) -> impl Iterator<Item = Digest> {
        self.lines.iter().map(|(digest, _)| *digest)
    }

    /// The same, as a lock file has them.
    pub fn zh_hashes(&self) -> impl Iterator<Item = String> {
        self.listed_digests().map(|digest| format!("zh:{}", digest.hex()))
    }

    /// The zips that the list has for this version.
    pub fn zips(&self) -> impl Iterator<Item = (Platform, Digest)> {
        self.lines.iter().filter_map(|(digest, name)| Some(((self.platform_for)(name, &self.version)?, *digest)))
    }

    /// The platforms that the publisher built, according to the list.
    pub fn built(&self) -> BTreeSet<Platform> {
        self.zips().map(|(platform, _)| platform).collect()
    }

    /// Whether the list has this zip. A release without a list accepts any zip.
    pub fn lists(&self, platform: &Platform, digest: Digest) -> bool {
        !self.has_list() || self.zips().any(|zip| zip.0 == *platform && zip.1 == digest)
    }
}

fn strength(signer: &str, keys_from: KeySource, rules: &Rules) -> Result<Signature, Error> {
    let mut allowed = Vec::new();
    for key in &rules.pinned_keys {
        match key {
            SigningKey::Fingerprint(text) => allowed.push(text.clone()),
            SigningKey::Armored(armor) => {
                let keys = Key::parse(armor).map_err(Integrity::UnreadablePinnedKey)?;
                allowed.extend(keys.iter().map(Key::fingerprint));
            }
        }
    }
    match keys_from {
        _ if allowed.iter().any(|fingerprint| fingerprint == signer) => Ok(Signature::Pinned),
        _ if !allowed.is_empty() => Err(Integrity::SignerNotAllowed { signer: signer.to_owned(), allowed }.into()),
        KeySource::User => Ok(Signature::Pinned),
        KeySource::Origin => Ok(Signature::Origin),
        KeySource::Store => Ok(Signature::Embedded),
    }
}
