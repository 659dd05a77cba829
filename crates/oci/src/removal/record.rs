//! A temporary tag that lists the manifests which are being deleted from a registry.
//!
//! A registry cannot list untagged manifests, so once a tag is deleted, only this can lead a later run to the rest.

use std::collections::BTreeMap;

use crate::{Descriptor, Digest, Error, Manifest};

const TAG_PREFIX: &str = "tofumirror-prune-";
const ANNOTATION: &str = "dev.tofumirror.prune";

/// For each tag, its manifest and then all others that go with it.
pub(super) type Listed = BTreeMap<String, Vec<Digest>>;

/// The tag and the manifest of a record.
///
/// The digests are only text in it, because some registries refuse to delete a manifest that another refers to.
pub(super) fn encode(artifact_type: &str, listed: &Listed) -> Result<(String, Manifest), Error> {
    let annotations = [(ANNOTATION.to_owned(), serde_json::to_string(listed).expect("every key is a string"))].into();
    let manifest = Manifest::artifact(artifact_type, Descriptor::empty_config(), annotations)?;
    Ok((format!("{TAG_PREFIX}{}", &manifest.digest().hex()[..12]), manifest))
}

/// `None` if this is not a record.
pub(super) fn decode(tag: &str, manifest: &Manifest) -> Option<Listed> {
    let text = manifest.document().annotations.get(ANNOTATION).filter(|_| tag.starts_with(TAG_PREFIX))?;
    serde_json::from_str(text).ok()
}
