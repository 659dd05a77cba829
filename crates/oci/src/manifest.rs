//! Manifests and indexes. A manifest that was read keeps its bytes; a new one is written with sorted keys.
//!
//! These types are for reading what any program wrote. Those of `oci-spec` drop unknown fields, which a merged index
//! must keep, so that crate is used only for writing, in [`encode`].

use std::collections::BTreeMap;
use std::sync::Arc;

use bytes::Bytes;
use oci_spec::image::{MediaType, SCHEMA_VERSION};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{Digest, Error, encode};

// `oci-spec` has these only as enum variants, which cannot give a `const` string.
pub const INDEX: &str = "application/vnd.oci.image.index.v1+json";
pub const MANIFEST: &str = "application/vnd.oci.image.manifest.v1+json";
pub(crate) const EMPTY_CONFIG: &[u8] = b"{}";
pub(crate) const SIZE_LIMIT: u64 = 4 << 20;

pub type Annotations = BTreeMap<String, String>;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Descriptor {
    #[serde(default)]
    pub media_type: String,
    pub digest: Digest,
    pub size: u64,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub artifact_type: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub platform: Option<Platform>,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub annotations: Annotations,
    #[serde(flatten)]
    pub other: BTreeMap<String, Value>,
}

impl Descriptor {
    pub fn new(media_type: &str, digest: Digest, size: u64) -> Self {
        let (annotations, other) = (BTreeMap::new(), BTreeMap::new());
        Self {
            media_type: media_type.to_owned(),
            digest,
            size,
            artifact_type: None,
            platform: None,
            annotations,
            other,
        }
    }

    pub fn empty_config() -> Self {
        Self::new(MediaType::EmptyJSON.as_ref(), Digest::of(EMPTY_CONFIG), EMPTY_CONFIG.len() as u64)
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Platform {
    pub os: String,
    pub architecture: String,
    #[serde(flatten)]
    pub other: BTreeMap<String, Value>,
}

/// The content of an image manifest or an index.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Document {
    pub schema_version: u32,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub media_type: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub artifact_type: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub config: Option<Descriptor>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub layers: Option<Vec<Descriptor>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub manifests: Option<Vec<Descriptor>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub subject: Option<Descriptor>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub annotations: Annotations,
}

impl Document {
    pub(crate) fn index(manifests: Vec<Descriptor>) -> Self {
        let (media_type, manifests) = (Some(INDEX.to_owned()), Some(manifests));
        Self { schema_version: SCHEMA_VERSION, media_type, manifests, ..Self::default() }
    }

    pub fn children(&self) -> &[Descriptor] {
        self.manifests.as_deref().unwrap_or_default()
    }

    pub fn layers(&self) -> &[Descriptor] {
        self.layers.as_deref().unwrap_or_default()
    }

    pub fn blobs(&self) -> impl Iterator<Item = &Descriptor> {
        self.config.iter().chain(self.layers())
    }
}

#[derive(Clone, Debug)]
pub struct Manifest {
    bytes: Bytes,
    digest: Digest,
    document: Arc<Document>,
}

impl Manifest {
    /// A new image manifest with the empty config and one layer.
    pub fn artifact(artifact_type: &str, layer: Descriptor, annotations: Annotations) -> Result<Self, Error> {
        Self::new(encode::artifact(artifact_type, layer, annotations))
    }

    /// A new index. The entries keep their order and any fields that this program does not know.
    pub fn index(
        artifact_type: Option<&str>,
        entries: Vec<Descriptor>,
        annotations: Annotations,
    ) -> Result<Self, Error> {
        Self::new(encode::index(artifact_type, entries, annotations))
    }

    /// A copy with other layers. Every other field is kept, known or not.
    pub(crate) fn with_layers(&self, layers: &[Descriptor]) -> Result<Self, Error> {
        let mut fields: serde_json::Map<String, Value> = serde_json::from_slice(&self.bytes)
            .map_err(|error| Error::invalid(self.digest, format!("not a valid OCI manifest: {error}")))?;
        fields.insert("layers".to_owned(), encode::to_json(&layers));
        Self::new(encode::sorted(fields.into()))
    }

    fn new(bytes: Bytes) -> Result<Self, Error> {
        let name = "a new manifest";
        Self::check_size(name, bytes.len() as u64)?;
        Self::parse(name, bytes, None)
    }

    /// Parses a manifest and checks it against the expected digest. `name` is for error messages.
    pub(crate) fn parse(name: &str, bytes: Bytes, expected: Option<Digest>) -> Result<Self, Error> {
        let digest = Digest::of(&bytes);
        if let Some(expected) = expected.filter(|expected| *expected != digest) {
            return Err(Error::Damaged { place: name.to_owned(), expected, found: digest.to_string() });
        }
        let document = serde_json::from_slice(&bytes)
            .map_err(|error| Error::invalid(name, format!("not a valid OCI manifest: {error}")))?;
        Ok(Self { bytes, digest, document: Arc::new(document) })
    }

    pub(crate) fn check_size(name: &str, size: u64) -> Result<(), Error> {
        if size > SIZE_LIMIT {
            return Err(Error::invalid(name, "over the limit of 4 MiB for a manifest"));
        }
        Ok(())
    }

    pub fn bytes(&self) -> &Bytes {
        &self.bytes
    }

    pub fn digest(&self) -> Digest {
        self.digest
    }

    pub fn document(&self) -> &Document {
        &self.document
    }

    /// Its children and its blobs.
    pub(crate) fn references(&self) -> impl Iterator<Item = &Descriptor> {
        self.document.children().iter().chain(self.document.blobs())
    }

    /// Its own digest, then those of its children.
    pub fn digests(&self) -> impl Iterator<Item = Digest> {
        [self.digest].into_iter().chain(self.document.children().iter().map(|child| child.digest))
    }

    pub fn media_type(&self) -> &str {
        let implied = if self.document.manifests.is_some() { INDEX } else { MANIFEST };
        self.document.media_type.as_deref().unwrap_or(implied)
    }

    pub fn descriptor(&self) -> Descriptor {
        let descriptor = Descriptor::new(self.media_type(), self.digest, self.bytes.len() as u64);
        Descriptor { artifact_type: self.document.artifact_type.clone(), ..descriptor }
    }
}
