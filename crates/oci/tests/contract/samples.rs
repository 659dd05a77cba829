//! Blobs and manifests for the cases, and ways to read them back.

use bytes::Bytes;
use futures::stream::TryStreamExt;
use serde_json::Value;
use tofumirror_oci::{
    Annotations, ByteStream, Content, Descriptor, Digest, Error, Layout, Manifest, ReadOnlyTarget, Target,
    push_empty_config,
};

pub(crate) const REPOSITORY: &str = "acme/widget";
pub(crate) const TYPE: &str = "application/vnd.example.test";

pub(crate) fn describe(bytes: &[u8]) -> Descriptor {
    Descriptor::new("application/octet-stream", Digest::of(bytes), bytes.len() as u64)
}

pub(crate) fn content(bytes: &[u8]) -> Content {
    Content::from_bytes(Bytes::copy_from_slice(bytes))
}

pub(crate) async fn collect(stream: ByteStream) -> Result<Vec<u8>, Error> {
    Ok(stream.try_collect::<Vec<_>>().await?.concat())
}

pub(crate) async fn push_blob(target: &dyn Target, bytes: &[u8]) -> Descriptor {
    target.push_blob(&describe(bytes), content(bytes)).await.unwrap();
    describe(bytes)
}

/// Pushes an untagged artifact whose layer is `text`.
pub(crate) async fn push_artifact(target: &dyn Target, text: &str) -> Manifest {
    push_empty_config(target).await.unwrap();
    let manifest = Manifest::artifact(TYPE, push_blob(target, text.as_bytes()).await, Annotations::new()).unwrap();
    target.push_manifest(&manifest).await.unwrap();
    manifest
}

/// Pushes and tags an index with one artifact for each of `texts`.
pub(crate) async fn push_index(target: &dyn Target, tag: &str, texts: &[&str]) -> Manifest {
    let mut entries = Vec::new();
    for text in texts {
        entries.push(push_artifact(target, text).await.descriptor());
    }
    let index = Manifest::index(Some(TYPE), entries, Annotations::new()).unwrap();
    assert!(target.tag(tag, &index, None).await.unwrap());
    index
}

/// A manifest as another program would write it, with indentation. Only a store can produce one from bytes.
pub(crate) async fn foreign(json: &Value) -> Manifest {
    let (folder, bytes) = (tempfile::tempdir().unwrap(), format!("{json:#}\n"));
    let repository = Layout::create(folder.path()).unwrap().repository(REPOSITORY.to_owned());
    let digest = push_blob(&*repository, bytes.as_bytes()).await.digest;
    let manifest = repository.manifest(digest).await.unwrap().unwrap();
    assert_eq!(manifest.bytes(), &bytes);
    manifest
}

pub(crate) async fn digest_of(source: &dyn ReadOnlyTarget, tag: &str) -> Option<Digest> {
    source.tagged(tag).await.unwrap().map(|manifest| manifest.digest())
}

/// Sorted, since a registry may list them in any order.
pub(crate) async fn tags(source: &dyn ReadOnlyTarget) -> Vec<String> {
    let mut tags = source.tags().await.unwrap();
    tags.sort();
    tags
}

/// Reads every manifest and blob below `root`, and returns the layers as text.
pub(crate) async fn layers_below(source: &dyn ReadOnlyTarget, root: Digest) -> Vec<String> {
    let (mut unread, mut layers) = (vec![root], Vec::new());
    while let Some(digest) = unread.pop() {
        let manifest = source.manifest(digest).await.unwrap().expect("a manifest is missing");
        unread.extend(manifest.document().children().iter().map(|child| child.digest));
        if let Some(config) = &manifest.document().config {
            assert_eq!(collect(source.blob(config).open(0)).await.unwrap(), b"{}");
        }
        for layer in manifest.document().layers() {
            layers.push(String::from_utf8(collect(source.blob(layer).open(0)).await.unwrap()).unwrap());
        }
    }
    layers.sort();
    layers
}

pub(crate) fn unnamed(_: &Manifest) -> tofumirror_oci::Identity {
    tofumirror_oci::Identity::Unknown
}
