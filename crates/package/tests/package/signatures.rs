//! Which signatures are accepted under which rules, and which packages a checksum list covers.

use model::SigningKey;
use testkit::Key;
use tofumirror_package::{Evidence, KeySource, Rules};

use crate::{checksum_list, digest, release, signed};

fn evidence(signer: &Key, offered: &[&Key]) -> Evidence {
    let keys = offered.iter().map(|key| key.armor()).collect();
    Evidence { checksums: checksum_list(), signature: Some(signer.sign(&checksum_list())), keys }
}

#[tokio::test]
async fn a_signature_is_as_strong_as_the_source_of_its_key() {
    use KeySource::{Origin, Store, User};
    let (key, other, expired) = (Key::plain(), Key::with_subkey(), Key::expired());
    let pinning = |key| Rules { pinned_keys: vec![key], ..signed() };
    let required = Rules { require_signature: true, ..signed() };
    let (own, keyless) = (Some(evidence(&key, &[&key])), Some(evidence(&key, &[])));
    let altered = Evidence { checksums: [checksum_list(), b"\n".to_vec()].concat(), ..evidence(&key, &[&key]) };
    for (evidence, keys_from, rules, expected) in [
        (own.clone(), Origin, signed(), Ok("origin")),
        (own.clone(), Store, signed(), Ok("embedded")),
        (own.clone(), User, required.clone(), Ok("pinned")),
        (own.clone(), Store, required.clone(), Err("does not identify the publisher")),
        (own.clone(), Store, pinning(SigningKey::Fingerprint(key.fingerprint())), Ok("pinned")),
        (own, Origin, pinning(SigningKey::Fingerprint(other.fingerprint())), Err("`signing_keys` allows only")),
        (Some(evidence(&other, &[&key, &other])), Origin, signed(), Ok("origin")),
        (Some(evidence(&other, &[&key])), Origin, signed(), Err("but the available keys are")),
        (Some(altered), Origin, signed(), Err("does not match its signature")),
        (Some(evidence(&key, &[&key, &key.revoked_copy()])), Origin, signed(), Err("is revoked")),
        (Some(evidence(&expired, &[&expired])), Origin, signed(), Ok("origin")),
        (Some(evidence(&expired, &[&expired])), Origin, Rules { reject_expired: true, ..signed() }, Err("expired")),
        (keyless.clone(), Origin, signed(), Err("offers no signing key")),
        (keyless.clone(), Origin, Rules { key_is_optional: true, ..signed() }, Ok("none")),
        (keyless.clone(), Store, pinning(SigningKey::Armored(key.armor())), Ok("pinned")),
        (keyless, Store, pinning(SigningKey::Fingerprint(key.fingerprint())), Err("a signature is required")),
        (None, Store, signed(), Ok("none")),
        (None, Store, required, Err("has no checksum list")),
    ] {
        match (release(evidence, keys_from, &rules).await, expected) {
            (Ok(release), Ok(expected)) => assert_eq!(release.signature().unwrap().to_string(), expected),
            (Err(error), Err(expected)) => assert!(error.to_string().contains(expected), "{error}"),
            (found, _) => panic!("expected {expected:?}, found {:?}", found.map(|it| it.signature())),
        }
    }
}

#[tokio::test]
async fn an_offer_must_agree_with_the_line_for_its_name() {
    let key = Key::plain();
    let release = release(Some(evidence(&key, &[&key])), KeySource::Origin, &signed()).await.unwrap();
    for (file, content, expected) in [
        ("linux_amd64.zip", Some("linux_amd64"), None),
        ("linux_amd64.zip", None, None),
        ("linux_amd64.zip", Some("linux_arm64"), Some("at its source, but the checksum list has")),
        ("linux_arm64.zip", Some("linux_arm64"), Some("but its name says otherwise")),
        ("manifest.json", Some("manifest"), Some("but its name says otherwise")),
        ("other.zip", None, Some("has no line for")),
    ] {
        let name = format!("terraform-provider-a_1.0.0_{file}");
        let error = release.check_offer(&"linux_amd64".parse().unwrap(), &name, content.map(digest)).err();
        let error = error.map(|error| error.to_string());
        assert_eq!(error.is_some(), expected.is_some(), "{file}: {error:?}");
        assert!(error.unwrap_or_default().contains(expected.unwrap_or_default()), "{file}");
    }
}
