//! The annotations by which a tagged manifest says what it is.

use model::{Address, ModuleAddress, ProviderAddress, Version};
use oci::{Annotations, Identity, Manifest};

use crate::error::{Conflict, Error};

/// The `artifactType` of the manifest for one platform of a provider.
pub(crate) const PLATFORM_TYPE: &str = "application/vnd.opentofu.provider-target";

const ADDRESS: &str = "dev.tofumirror.address";
const VERSION: &str = "dev.tofumirror.version";

pub(crate) fn annotations(address: &Address, version: &Version) -> Annotations {
    [(ADDRESS.to_owned(), address.to_string()), (VERSION.to_owned(), version.to_string())].into()
}

/// `None` for a manifest from another program.
pub(crate) fn read(manifest: &Manifest) -> Option<(Address, Version)> {
    let annotations = &manifest.document().annotations;
    Some((parse_address(annotations.get(ADDRESS)?).ok()?, annotations.get(VERSION)?.parse().ok()?))
}

/// Reads an address with its hostname, as reports and annotations have it.
pub(crate) fn parse_address(text: &str) -> Result<Address, model::ParseError> {
    match text.matches('/').count() {
        2 => text.parse::<ProviderAddress>().map(Address::from),
        _ => text.parse::<ModuleAddress>().map(Address::from),
    }
}

/// The tag that a manifest should have in a layout.
pub(crate) fn in_layout(manifest: &Manifest) -> Identity {
    match read(manifest) {
        Some((address, version)) => Identity::Tagged { repository: address.repository(), tag: version.tag() },
        None if manifest.document().artifact_type.as_deref() == Some(PLATFORM_TYPE) => Identity::Part,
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
