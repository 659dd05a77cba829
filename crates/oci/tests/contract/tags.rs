//! Writing, listing and deleting tags.

use futures::future::{join_all, try_join_all};

use crate::samples::{REPOSITORY, digest_of, layers_below, push_artifact, push_index, tags};
use crate::store::{Kind, Store};

crate::for_each_store!(
    a_tag_moves_only_from_the_expected_digest,
    writing_the_current_value_succeeds_whatever_was_expected,
    tags_written_at_the_same_time_are_all_listed,
    delete_removes_one_version,
    delete_keeps_a_tag_that_has_moved,
);

async fn a_tag_moves_only_from_the_expected_digest(store: &Store) {
    let target = store.target(REPOSITORY);
    let (first, second) = (push_artifact(&*target, "first").await, push_artifact(&*target, "second").await);
    let other = push_artifact(&*target, "other").await.digest();
    let steps = [
        (&first, Some(other), false, None),
        (&first, None, true, Some(first.digest())),
        (&second, None, false, Some(first.digest())),
        (&second, Some(other), false, Some(first.digest())),
        (&second, Some(first.digest()), true, Some(second.digest())),
    ];
    for (step, (manifest, before, written, after)) in steps.into_iter().enumerate() {
        assert_eq!(target.tag("1.0.0", manifest, before).await.unwrap(), written, "step {step}");
        for view in store.views(REPOSITORY).await {
            assert_eq!(digest_of(&*view, "1.0.0").await, after, "step {step}");
        }
    }
}

async fn writing_the_current_value_succeeds_whatever_was_expected(store: &Store) {
    let target = store.target(REPOSITORY);
    let index = push_index(&*target, "1.0.0", &["layer"]).await;
    for before in [None, Some(index.digest()), Some(index.document().children()[0].digest)] {
        assert!(target.tag("1.0.0", &index, before).await.unwrap());
    }
    assert_eq!(tags(&*store.reopen(REPOSITORY).await).await, ["1.0.0"]);
}

async fn tags_written_at_the_same_time_are_all_listed(store: &Store) {
    let (target, names) = (store.target(REPOSITORY), ["1.0.0", "1.0.0-RC.1", "1.0.0_ent.1", "10.0.0", "2.0.0"]);
    let manifests = join_all(names.map(|name| push_artifact(&*target, name))).await;
    assert!(tags(&*target).await.is_empty());
    let writes = names.iter().zip(&manifests).map(|(name, manifest)| target.tag(name, manifest, None));
    assert_eq!(try_join_all(writes).await.unwrap(), [true; 5]);
    for view in store.views(REPOSITORY).await {
        assert_eq!(tags(&*view).await, names);
    }
}

async fn delete_removes_one_version(store: &Store) {
    let target = store.target(REPOSITORY);
    let (old, new) = (push_index(&*target, "1", &["both"]).await, push_index(&*target, "2", &["both", "new"]).await);
    let deleted = target.delete(Some("1"), old.digest()).await;
    if store.is_bundle() {
        // A bundle is only ever added to.
        assert!(deleted.is_err());
        return assert_eq!(tags(&*store.reopen(REPOSITORY).await).await, ["1", "2"]);
    }
    deleted.unwrap();
    target.delete(Some("1"), old.digest()).await.expect("deleting again is not an error");
    for view in store.views(REPOSITORY).await {
        assert_eq!(tags(&*view).await, ["2"]);
        assert_eq!(digest_of(&*view, "1").await, None);
        assert_eq!(layers_below(&*view, new.digest()).await, ["both", "new"]);
        // A layout keeps the manifest until it is swept, since another repository may use it.
        assert_eq!(view.manifest(old.digest()).await.unwrap().is_some(), store.kind == Kind::Layout);
    }

    target.delete(Some("2"), new.digest()).await.unwrap();
    let child = new.document().children()[0].digest;
    target.delete(None, child).await.unwrap();
    for view in store.views(REPOSITORY).await {
        assert!(tags(&*view).await.is_empty());
        assert_eq!(view.manifest(child).await.unwrap().is_some(), store.kind == Kind::Layout);
    }
    for catalog in store.catalogs().await {
        assert!(catalog.is_empty(), "{catalog:?}");
    }
}

async fn delete_keeps_a_tag_that_has_moved(store: &Store) {
    let target = store.target(REPOSITORY);
    let (old, new) = (push_index(&*target, "1", &["old"]).await, push_artifact(&*target, "new").await);
    assert!(target.tag("1", &new, Some(old.digest())).await.unwrap());
    // A registry deletes by digest, so it does not notice that the tag has moved.
    assert_eq!(target.delete(Some("1"), old.digest()).await.is_ok(), store.is_registry());
    assert_eq!(digest_of(&*store.reopen(REPOSITORY).await, "1").await, Some(new.digest()));
}
