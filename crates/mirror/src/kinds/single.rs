//! What the kinds with one zip for all platforms have in common. Their tag points at the manifest of that zip.

use std::collections::BTreeMap;

use model::{Platform, Platforms, Version};
use oci::{Descriptor, Manifest};

use crate::artifact::{Artifact, Metadata, Package, only_zip};
use crate::error::{Conflict, Error, Missing};

/// An origin is not asked about a version that is already published. Any other source is, since `All` always asks,
/// and so `release module` notices that the files have changed.
pub(super) fn platforms(from_origin: bool) -> Platforms {
    if from_origin { Platforms::Only([Platform::ANY].into()) } else { Platforms::All }
}

/// `metadata` is what the manifest's annotations say. Its error completes a sentence about the manifest.
pub(super) fn parse(
    repository: &str,
    version: &Version,
    manifest: Manifest,
    package_type: &str,
    metadata: Result<Metadata, &str>,
) -> Result<Artifact, Error> {
    let invalid = |fault: &str| Conflict::NotInstallable {
        reference: format!("{repository}:{}", version.tag()),
        reason: format!("it {fault}"),
    };
    let zip = only_zip(&manifest, package_type).map_err(|fault| invalid(&fault))?;
    let metadata = Metadata { digest: Some(zip.digest), ..metadata.map_err(invalid)? };
    let packages = [(
        Platform::ANY,
        Package { entry: manifest.descriptor(), manifest: None, zip: None, metadata, complete: false },
    )]
    .into();
    Ok(Artifact { repository: repository.to_owned(), version: version.clone(), manifest, evidence: None, packages })
}

pub(super) fn package(packages: &BTreeMap<Platform, Package>) -> Result<(&Descriptor, &Metadata), Error> {
    match packages.get(&Platform::ANY) {
        Some(Package { zip: Some(zip), metadata, .. }) => Ok((zip, metadata)),
        _ => Err(Missing::InSourceStore(vec![(Platform::ANY, None)]).into()),
    }
}
