//! The hints for a wrong checksum or signature, and for content that differs from what is published or locked.

use mirror::error::{Conflict, Integrity, LockConflict};
use model::{Address, TofuBlock};
use package::{BundleFault, KeySource};

use super::advice::upgrade_command;

pub(super) const OTHER_ADDRESS: &str = "a repository holds the copies from one origin registry; publish to a new prefix, \
    with `${hostname}` in its template if a private registry has a provider of the same name";

pub(super) fn for_integrity(error: &Integrity) -> Option<String> {
    let hint = match error {
        Integrity::Package(error) => return for_package(error),
        Integrity::StoredZipNotListed { .. } | Integrity::Git(_) => "remove that tag, then publish again",
        Integrity::BundleChecksum { damaged_parts: Some(parts), .. } => return Some(format!("copy {parts} again")),
        Integrity::BundleChecksum { .. } => {
            "check that the SHA-256 belongs to this bundle; if it does, copy the file again"
        }
        Integrity::NoLongerSigned { .. } => {
            "copy it from a source that has the signature, or put the publisher's armored key in `signing_keys`; to accept it \
             unsigned, set `require_signatures = false` in its `provider` block in the settings file"
        }
        Integrity::ChangedKey { .. } => "if the publisher confirms the new key, put both keys in `signing_keys`",
        Integrity::UnsignedBundle(_) => {
            "copy the signature along with the bundle, or export it again with `--sign KEY`"
        }
        Integrity::BundleSignature { fault: BundleFault::Mismatch(_), .. } => "copy the bundle and its signature again",
        Integrity::BundleSignature { fault: BundleFault::OtherKey { .. } | BundleFault::Expired(_), .. } => {
            "if the sender confirms a new or renewed key, put that in `bundle_keys`"
        }
        Integrity::DamagedStore(_) => {
            "`tofumirror build` repairs a layout, and a bundle must be copied again; \
                 in a registry, the blob must be deleted before `tofumirror publish` can restore it"
        }
        _ => return None,
    };
    Some(hint.to_owned())
}

fn for_package(error: &package::Integrity) -> Option<String> {
    let hint = match error {
        package::Integrity::Signature { fault: package::SignatureFault::Unsupported { .. }, .. } => {
            "ask the publisher to sign with another kind of key, or add the provider to `direct` in the settings file"
        }
        package::Integrity::Signature { keys_from: KeySource::Origin, .. } => {
            "try again, and if the result is the same, ask the publisher to fix the release"
        }
        package::Integrity::Signature { keys_from: KeySource::Store, .. } => {
            "remove this version from the store, then mirror it again from its origin"
        }
        package::Integrity::Signature { keys_from: KeySource::User, .. } => {
            "sign the checksum list again, or pass the key that signed it"
        }
        package::Integrity::Expired(_) => {
            "if the publisher has renewed the key, put the renewed armored key in `signing_keys`"
        }
        package::Integrity::SignerNotAllowed { allowed, .. } if allowed == &[TofuBlock::PROJECT_KEY] => {
            "that is the OpenTofu project's key, which is the default; for a build of your own, pass `--settings` \
                 with a `tofu` block that has your key in `signing_keys`"
        }
        package::Integrity::SignerNotAllowed { .. } => {
            "if the publisher confirms the new key, add it to `signing_keys`"
        }
        package::Integrity::NoKey => "put the publisher's armored key in `signing_keys` to check the release with that",
        package::Integrity::UnconfirmedKey { signer } => {
            return Some(format!("confirm the fingerprint {signer} with the publisher, then add it to `signing_keys`"));
        }
        package::Integrity::FileNotListed(_) | package::Integrity::MisnamedFile { .. } => {
            "ask the publisher to fix the release"
        }
        package::Integrity::OfferDiffersFromList { .. } => {
            "the zip and the checksum list are from different builds; the publisher must generate and sign the list again"
        }
        package::Integrity::Unsigned(package::Unsigned::NoKeyGiven) => "pass the publisher's key with `--signing-key`",
        _ => return None,
    };
    Some(hint.to_owned())
}

pub(super) fn for_conflict(error: &Conflict, address: Option<&Address>) -> String {
    let hint = match error {
        Conflict::ProjectLock { conflict: LockConflict::Signer { signer, .. }, .. } => {
            let upgrade = upgrade_command(address);
            return format!("if the publisher confirms the new key, run `{upgrade} --accept-key {signer}`");
        }
        Conflict::ProjectLock { conflict: LockConflict::Unsigned { .. }, .. } => {
            "mirror it from a source that has the signature; to accept it unsigned, add the version to `unsigned` in the \
             provider's block in that file"
        }
        Conflict::ProjectLock { .. } => {
            "find out why the version has two contents; restore the locked copy or move to another version, or to accept \
             the origin's, delete the version from the mirror and its block from that file, and run `tofumirror lock --upstream`"
        }
        Conflict::Sent { .. } => "the import would fail too; find out why the version has changed at its source",
        Conflict::OtherAddress { .. } => OTHER_ADDRESS,
        Conflict::OtherVersion { .. } | Conflict::NotInstallable { .. } => "remove that tag, then publish again",
        Conflict::Published { .. } => {
            "the tag was left as it is; ask the publisher whether the release was rebuilt, \
                 or, if the content is your own, release a new version"
        }
        Conflict::OtherBuild { .. } | Conflict::ChangedAtOrigin { .. } => {
            "the mirror keeps what it has; ask the publisher whether the release was rebuilt, and why"
        }
        Conflict::MovedGitTag { .. } => {
            "the mirror keeps what it has; find out why the tag was moved, and to use the new commit, put its ID \
                 or a new tag in `ref`"
        }
        Conflict::RecordedHash { .. } => "the index was tampered with; remove that tag, then publish again",
        Conflict::File(_) => "if the file is damaged, remove it and export again",
        Conflict::Lock { .. } => {
            "the release was rebuilt or replaced after it was locked; \
                 find out which packages are genuine before you change the lock file"
        }
        Conflict::UnconfirmedLock { .. } => {
            "if it was locked on another platform, mirror that platform and pass it with `--platform`; \
                 otherwise, find out why the release has changed"
        }
    };
    hint.to_owned()
}
