//! Pushing and reading manifests, and what repositories share.

use serde_json::json;
use tofumirror_oci::{Annotations, Descriptor, Digest, INDEX, MANIFEST, Manifest};

use crate::samples::{REPOSITORY, TYPE, describe, digest_of, foreign, push_artifact, push_index, tags};
use crate::store::{Kind, Store};

crate::for_each_store!(
    an_absent_repository_is_empty,
    another_programs_manifests_keep_their_bytes,
    only_a_registry_checks_what_a_manifest_refers_to,
    repositories_have_separate_tags,
    only_a_registry_keeps_content_in_one_repository,
);

async fn an_absent_repository_is_empty(store: &Store) {
    let digest = Digest::of(b"absent");
    for view in store.views(REPOSITORY).await {
        assert!(view.name().ends_with(REPOSITORY));
        assert!(tags(&*view).await.is_empty());
        assert_eq!(digest_of(&*view, "1.0.0").await, None);
        assert!(view.manifest(digest).await.unwrap().is_none());
        let referrers = view.referrers(digest).await.unwrap();
        assert_eq!(referrers, (store.kind == Kind::RegistryWithReferrers).then(Vec::new));
    }
}

async fn another_programs_manifests_keep_their_bytes(store: &Store) {
    let target = store.target(REPOSITORY);
    let layers = push_artifact(&*target, "layer").await.document().layers().to_vec();
    let child = foreign(&json!({
        "schemaVersion": 2, "mediaType": MANIFEST, "config": Descriptor::empty_config(), "layers": layers,
        "x-vendor": { "list": [1, 2.5, null] },
    }))
    .await;
    let entry = json!({
        "mediaType": MANIFEST, "digest": child.digest(), "size": child.bytes().len(), "x-vendor": true,
        "platform": { "os": "windows", "architecture": "amd64", "os.version": "10.0" },
    });
    let index = foreign(&json!({ "schemaVersion": 2, "mediaType": INDEX, "manifests": [entry], "x-vendor": 1 })).await;
    target.push_manifest(&child).await.unwrap();
    target.push_manifest(&child).await.unwrap();
    assert!(target.tag("1.0.0", &index, None).await.unwrap());

    for view in store.views(REPOSITORY).await {
        for manifest in [&child, &index] {
            assert_eq!(view.manifest(manifest.digest()).await.unwrap().unwrap().bytes(), manifest.bytes());
        }
        let tagged = view.tagged("1.0.0").await.unwrap().unwrap();
        assert_eq!(tagged.bytes(), index.bytes());
        assert_eq!(json!(tagged.document().children()), json!([entry]));
    }
}

/// A bundle that leaves out what an earlier one carried depends on this.
async fn only_a_registry_checks_what_a_manifest_refers_to(store: &Store) {
    let manifest = Manifest::artifact(TYPE, describe(b"never pushed"), Annotations::new()).unwrap();
    let pushed = store.target(REPOSITORY).push_manifest(&manifest).await;
    assert_eq!(pushed.is_err_and(|error| error.refusal().is_some()), store.is_registry());
    for view in store.views(REPOSITORY).await {
        assert_eq!(view.manifest(manifest.digest()).await.unwrap().is_none(), store.is_registry());
    }
}

async fn repositories_have_separate_tags(store: &Store) {
    let (names, mut digests) = (["acme/widget", "acme/widget-2", "acme/widget/nested"], Vec::new());
    for (number, name) in names.into_iter().enumerate() {
        let index = push_index(&*store.target(name), "shared", &[name]).await;
        assert!(store.target(name).tag(&format!("own{number}"), &index, None).await.unwrap());
        digests.push(index.digest());
    }
    for (number, name) in names.into_iter().enumerate() {
        for view in store.views(name).await {
            assert_eq!(tags(&*view).await, [&format!("own{number}"), "shared"]);
            assert_eq!(digest_of(&*view, "shared").await, Some(digests[number]));
        }
    }
    assert!(tags(&*store.reopen("acme").await).await.is_empty());
    for catalog in store.catalogs().await {
        assert!(catalog.keys().eq(names));
    }
}

async fn only_a_registry_keeps_content_in_one_repository(store: &Store) {
    let manifest = push_artifact(&*store.target(REPOSITORY), "layer").await;
    let [writing, reopened] = store.views("acme/other").await;
    let layer = &manifest.document().layers()[0];
    assert_eq!(reopened.manifest(manifest.digest()).await.unwrap().is_none(), store.is_registry());
    assert_eq!(reopened.has_blob(layer).await.unwrap(), !store.is_registry());
    // A bundle that is being written answers for the store that will import it, which may be a registry.
    assert_eq!(writing.has_blob(layer).await.unwrap(), store.kind == Kind::Layout);
}
