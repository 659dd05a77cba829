//! The annotations by which a tagged manifest says what it is.

use model::{Address, GitAddress, GitVersion, Head, ModuleAddress, ProviderAddress, Version};
use oci::{Annotations, Identity, Manifest};

use crate::error::{Conflict, Error};

/// The `artifactType` of the manifest for one platform of a provider.
pub(crate) const PLATFORM_TYPE: &str = "application/vnd.opentofu.provider-target";
/// The same for tofu itself.
pub(crate) const TOFU_PLATFORM_TYPE: &str = "application/vnd.tofumirror.tofu-target";

const ADDRESS: &str = "dev.tofumirror.address";
const VERSION: &str = "dev.tofumirror.version";
const GIT_REF: &str = "dev.tofumirror.git.ref";
pub(crate) const COMMIT: &str = "dev.tofumirror.commit";
pub(crate) const COMMIT_TIME: &str = "dev.tofumirror.git.commit-time";

pub(crate) fn annotations(address: &Address, version: &Version) -> Annotations {
    let reference = version.git().map(|git| (GIT_REF.to_owned(), git.reference().to_owned()));
    [(ADDRESS.to_owned(), address.to_string()), (VERSION.to_owned(), version.to_string())]
        .into_iter()
        .chain(reference)
        .collect()
}

/// `None` for a manifest from another program.
pub(crate) fn read(manifest: &Manifest) -> Option<(Address, Version)> {
    let annotations = &manifest.document().annotations;
    let (address, version) = (parse_address(annotations.get(ADDRESS)?).ok()?, annotations.get(VERSION)?);
    let Address::Git(repository) = &address else { return Some((address, version.parse().ok()?)) };
    let mut git = GitVersion::pinned(repository, annotations.get(GIT_REF)?)?;
    if git.reference() != version {
        // Only the tag has a branch's sequence number, which is the commit's time unless the branch was rewound.
        git = git.at(Head::new(annotations.get(COMMIT_TIME)?.parse().ok()?, annotations.get(COMMIT)?));
    }
    Some((address, git.into()))
}

/// The git module that a tag stands for, if the tag is the one for its manifest.
pub(crate) fn git_version(tag: &str, manifest: &Manifest) -> Option<GitVersion> {
    read(manifest)?.1.git()?.versions_in([tag]).pop()
}

/// The ID of the commit that a module's package was made from.
pub(crate) fn commit(manifest: &Manifest) -> Option<String> {
    manifest.document().annotations.get(COMMIT).cloned()
}

/// Reads an address with its hostname, as reports and annotations have it.
pub(crate) fn parse_address(text: &str) -> Result<Address, model::ParseError> {
    match text.matches('/').count() {
        _ if text.starts_with("git::") => text.parse::<GitAddress>().map(Address::from),
        0 if text == Address::Tofu.to_string() => Ok(Address::Tofu),
        2 => text.parse::<ProviderAddress>().map(Address::from),
        _ => text.parse::<ModuleAddress>().map(Address::from),
    }
}

/// The tag that a manifest should have in a layout.
pub(crate) fn in_layout(manifest: &Manifest) -> Identity {
    match read(manifest) {
        Some((address, version)) => Identity::Tagged { repository: address.repository(), tag: version.tag() },
        None if matches!(manifest.document().artifact_type.as_deref(), Some(PLATFORM_TYPE | TOFU_PLATFORM_TYPE)) => {
            Identity::Part
        }
        None => Identity::Unknown,
    }
}

/// Checks that a tagged manifest does not claim to be something else. One from another program makes no claim.
pub(crate) fn check_identity(
    manifest: &Manifest,
    reference: &str,
    address: &Address,
    version: Option<&Version>,
) -> Result<(), Error> {
    let (annotations, reference) = (&manifest.document().annotations, reference.to_owned());
    if let Some(other) = annotations.get(ADDRESS).filter(|other| **other != address.to_string()) {
        return Err(Conflict::OtherAddress { reference, address: other.clone() }.into());
    }
    match annotations.get(VERSION).zip(version) {
        Some((other, version)) if *other != version.to_string() => {
            Err(Conflict::OtherVersion { reference, version: other.clone() }.into())
        }
        _ => Ok(()),
    }
}
