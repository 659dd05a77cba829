//! The annotations by which a tagged manifest says what it is.

use model::{Address, GitAddress, GitRef, Head, ModuleAddress, ProviderAddress, Version};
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
    let reference = version.git().map(|git| (GIT_REF.to_owned(), git.git_ref().name().to_owned()));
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
    let git_ref = GitRef::new(repository, annotations.get(GIT_REF)?)?;
    if git_ref.name() == version {
        return Some((address, git_ref.pinned().into()));
    }
    // Only the tag has a branch's sequence number, which is the commit's time unless the branch was rewound.
    let head = Head::new(annotations.get(COMMIT_TIME)?.parse().ok()?, annotations.get(COMMIT)?);
    Some((address, git_ref.at(head).into()))
}

/// What a tag stands for in the repository that is named after `home`. `None` if it is no version.
///
/// Without its manifest, or with one from another program, only the names count.
pub(crate) fn of_tag(home: &Address, tag: &str, manifest: Option<&Manifest>) -> Option<(Address, Version)> {
    let (address, stated) = manifest.and_then(read).unzip();
    let version = match stated.as_ref().and_then(Version::git) {
        Some(git) => git.git_ref().versions_in([tag]).pop()?.into(),
        None => Version::from_tag(tag).filter(|_| !home.is_git())?,
    };
    Some((address.unwrap_or_else(|| owner(home)), version))
}

/// Whether the repository that is named after `home` is one of our own, where only a manifest tells what a tag is.
pub(crate) fn is_reserved(home: &Address) -> bool {
    holds_git_modules(home) || owner(home) == Address::Tofu
}

pub(crate) fn holds_git_modules(home: &Address) -> bool {
    home.home() == ProviderAddress::of_git_modules().into()
}

/// The address that the repository's tags belong to, unless a manifest says otherwise.
pub(crate) fn owner(home: &Address) -> Address {
    if *home == Address::Tofu.home() { Address::Tofu } else { home.clone() }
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
