//! The JSON of new manifests, indexes and the `oci-layout` file, built with `oci-spec`.
//!
//! Keys are sorted afterwards, because the crate keeps annotations in a `HashMap` and a digest must not vary.

use std::collections::HashMap;

use bytes::Bytes;
use oci_spec::image::{
    self, Arch, ImageIndexBuilder, ImageManifestBuilder, MediaType, OciLayoutBuilder, Os, PlatformBuilder,
    SCHEMA_VERSION,
};
use serde::Serialize;
use serde_json::Value;

use crate::{Annotations, Descriptor};

const ALL_SET: &str = "every required field is set";

/// An image manifest with the empty config and one layer.
pub(crate) fn artifact(artifact_type: &str, layer: Descriptor, annotations: Annotations) -> Bytes {
    let mut manifest = ImageManifestBuilder::default()
        .schema_version(SCHEMA_VERSION)
        .media_type(MediaType::ImageManifest)
        .artifact_type(artifact_type)
        .config(descriptor(&Descriptor::empty_config()))
        .layers([descriptor(&layer)])
        .build()
        .expect(ALL_SET);
    manifest.set_annotations(unless_empty(annotations));
    let mut json = to_json(&manifest);
    add_other_fields(&mut json["layers"][0], layer);
    sorted(json)
}

pub(crate) fn index(artifact_type: Option<&str>, entries: Vec<Descriptor>, annotations: Annotations) -> Bytes {
    let mut index = ImageIndexBuilder::default()
        .schema_version(SCHEMA_VERSION)
        .media_type(MediaType::ImageIndex)
        .manifests(entries.iter().map(descriptor).collect::<Vec<_>>())
        .build()
        .expect(ALL_SET);
    index.set_artifact_type(artifact_type.map(MediaType::from)).set_annotations(unless_empty(annotations));
    let mut json = to_json(&index);
    for (position, entry) in entries.into_iter().enumerate() {
        add_other_fields(&mut json["manifests"][position], entry);
    }
    sorted(json)
}

/// The content of a layout's `oci-layout` file.
pub(crate) fn layout_marker() -> Bytes {
    sorted(to_json(&OciLayoutBuilder::default().image_layout_version("1.0.0").build().expect(ALL_SET)))
}

pub(crate) fn to_json(value: &impl Serialize) -> Value {
    serde_json::to_value(value).expect("every key is a string")
}

pub(crate) fn sorted(mut json: Value) -> Bytes {
    json.sort_all_objects();
    json.to_string().into()
}

fn descriptor(ours: &Descriptor) -> image::Descriptor {
    let digest: image::Digest = ours.digest.to_string().parse().expect("a SHA-256 digest is valid");
    // `Other` keeps a name as it is written. The crate's own parsing would turn `armbe` into `arm64be`.
    let platform = ours.platform.as_ref().map(|platform| {
        let (os, architecture) = (Os::Other(platform.os.clone()), Arch::Other(platform.architecture.clone()));
        PlatformBuilder::default().os(os).architecture(architecture).build().expect(ALL_SET)
    });
    let mut descriptor = image::Descriptor::new(ours.media_type.as_str().into(), ours.size, digest);
    descriptor
        .set_artifact_type(ours.artifact_type.as_deref().map(MediaType::from))
        .set_platform(platform)
        .set_annotations(unless_empty(ours.annotations.clone()));
    descriptor
}

/// A descriptor that another program wrote may have fields that `oci-spec` cannot represent, such as `os.version`.
fn add_other_fields(json: &mut Value, descriptor: Descriptor) {
    for (key, value) in descriptor.other {
        json[key] = value;
    }
    for (key, value) in descriptor.platform.into_iter().flat_map(|platform| platform.other) {
        json["platform"][key] = value;
    }
}

fn unless_empty(annotations: Annotations) -> Option<HashMap<String, String>> {
    (!annotations.is_empty()).then(|| annotations.into_iter().collect())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Digest, INDEX, MANIFEST};

    const EMPTY: &str = "sha256:44136fa355b3678a1146ad16f7e8649e94fb4fc21fe77e8310c060f61caaff8a";

    fn annotations() -> Annotations {
        ["d", "b", "a", "c"].map(|key| (key.to_owned(), key.to_uppercase())).into()
    }

    #[test]
    fn an_artifact_has_fixed_bytes() {
        let expected = concat!(
            r#"{"annotations":{"a":"A","b":"B","c":"C","d":"D"},"artifactType":"application/x.test","#,
            r#""config":{"digest":"EMPTY","mediaType":"application/vnd.oci.empty.v1+json","size":2},"#,
            r#""layers":[{"digest":"EMPTY","mediaType":"archive/zip","size":2}],"#,
            r#""mediaType":"application/vnd.oci.image.manifest.v1+json","schemaVersion":2}"#,
        );
        let layer = Descriptor::new("archive/zip", Digest::of(b"{}"), 2);
        assert_eq!(artifact("application/x.test", layer, annotations()), expected.replace("EMPTY", EMPTY));
    }

    #[test]
    fn an_index_keeps_every_field_of_another_programs_entry() {
        let entry = concat!(
            r#"{"annotations":{"a":"A","b":"B"},"artifactType":"application/x.child","digest":"EMPTY","#,
            r#""mediaType":"application/x.manifest","#,
            r#""platform":{"architecture":"armbe","os":"windows","os.version":"10.0","variant":"v7"},"#,
            r#""size":2,"urls":["https://example.com/"],"x-vendor":{"a":[1],"b":null}}"#,
        )
        .replace("EMPTY", EMPTY);
        let written = index(Some("application/x.test"), vec![serde_json::from_str(&entry).unwrap()], [].into());
        let expected = format!(
            r#"{{"artifactType":"application/x.test","manifests":[{entry}],"mediaType":"{INDEX}","schemaVersion":2}}"#
        );
        assert_eq!(written, expected);
    }

    #[test]
    fn the_layout_marker_has_fixed_bytes() {
        assert_eq!(layout_marker(), r#"{"imageLayoutVersion":"1.0.0"}"#);
    }

    #[test]
    fn the_media_type_constants_match_the_specification() {
        assert_eq!([INDEX, MANIFEST], [MediaType::ImageIndex.as_ref(), MediaType::ImageManifest.as_ref()]);
    }
}
