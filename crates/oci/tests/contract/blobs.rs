//! Pushing and reading blobs.

use futures::stream;
use tofumirror_oci::{Content, Descriptor, Digest, Error};

use crate::samples::{REPOSITORY, collect, content, describe, push_blob};
use crate::store::Store;

crate::for_each_store!(
    an_absent_blob_has_no_size_and_cannot_be_read,
    a_blob_can_be_read_from_any_offset,
    a_blob_that_is_present_is_not_read_again,
    content_with_the_wrong_digest_is_refused,
    content_that_is_too_short_is_refused,
    content_that_is_too_long_is_refused,
    a_failure_of_the_content_is_reported_as_it_is,
    reading_checks_the_size_of_the_descriptor,
);

fn failing() -> Content {
    Content::new(|_| stream::iter([Err(Error::invalid("the origin", "it is down"))]))
}

/// A bundle reads the content only when it is written, so its error comes then.
async fn refused(store: &Store, descriptor: &Descriptor, content: Content) -> Error {
    let pushed = store.target(REPOSITORY).push_blob(descriptor, content).await;
    if store.is_bundle() {
        pushed.unwrap();
        return store.flush().await.unwrap_err();
    }
    for view in store.views(REPOSITORY).await {
        assert_eq!(view.blob_size(descriptor.digest).await.unwrap(), None);
    }
    pushed.unwrap_err()
}

async fn an_absent_blob_has_no_size_and_cannot_be_read(store: &Store) {
    let absent = describe(b"absent");
    for view in store.views(REPOSITORY).await {
        assert_eq!(view.blob_size(absent.digest).await.unwrap(), None);
        assert!(!view.has_blob(&absent).await.unwrap());
        let error = collect(view.blob(&absent).open(0)).await.unwrap_err();
        assert!(matches!(error, Error::Missing { digest, .. } if digest == absent.digest), "{error:?}");
    }
}

async fn a_blob_can_be_read_from_any_offset(store: &Store) {
    for size in [0, 1, 70_001] {
        let bytes: Vec<u8> = (0..=250).cycle().take(size).collect();
        let descriptor = push_blob(&*store.target(REPOSITORY), &bytes).await;
        for view in store.views(REPOSITORY).await {
            assert_eq!(view.blob_size(descriptor.digest).await.unwrap(), Some(size as u64));
            assert!(view.has_blob(&descriptor).await.unwrap());
            let blob = view.blob(&descriptor);
            for offset in [size / 2, 0, size.saturating_sub(1), size] {
                assert!(collect(blob.open(offset as u64)).await.unwrap() == bytes[offset..], "{offset} of {size}");
                let range = collect(blob.range(offset as u64, 10)).await.unwrap();
                assert_eq!(range, bytes[offset..size.min(offset + 10)], "{offset} of {size}");
            }
        }
    }
}

async fn a_blob_that_is_present_is_not_read_again(store: &Store) {
    let descriptor = push_blob(&*store.target(REPOSITORY), b"hello").await;
    store.target(REPOSITORY).push_blob(&descriptor, failing()).await.unwrap();
    assert_eq!(collect(store.reopen(REPOSITORY).await.blob(&descriptor).open(0)).await.unwrap(), b"hello");
}

async fn content_with_the_wrong_digest_is_refused(store: &Store) {
    let error = refused(store, &describe(b"hello"), content(b"jello")).await;
    if store.is_registry() {
        // The registry hashes an upload itself, so we do not.
        assert_eq!(error.refusal().unwrap().code, "DIGEST_INVALID");
    } else {
        assert!(matches!(error, Error::Damaged { expected, .. } if expected == Digest::of(b"hello")), "{error:?}");
    }
}

async fn content_that_is_too_short_is_refused(store: &Store) {
    let error = refused(store, &Descriptor { size: 6, ..describe(b"hello") }, content(b"hello")).await;
    assert!(error.is_integrity(), "{error:?}");
}

async fn content_that_is_too_long_is_refused(store: &Store) {
    let error = refused(store, &Descriptor { size: 4, ..describe(b"hello") }, content(b"hello")).await;
    assert!(error.is_integrity(), "{error:?}");
}

async fn a_failure_of_the_content_is_reported_as_it_is(store: &Store) {
    assert_eq!(refused(store, &describe(b"hello"), failing()).await.to_string(), "the origin: it is down");
}

async fn reading_checks_the_size_of_the_descriptor(store: &Store) {
    let descriptor = push_blob(&*store.target(REPOSITORY), b"hello").await;
    for view in store.views(REPOSITORY).await {
        for size in [4, 6] {
            let wrong = Descriptor { size, ..descriptor.clone() };
            assert!(collect(view.blob(&wrong).open(0)).await.unwrap_err().is_integrity());
            // Proxies change the length in a reply to HEAD, so for a registry only the digest counts.
            assert_eq!(view.has_blob(&wrong).await.unwrap(), store.is_registry());
        }
    }
}
