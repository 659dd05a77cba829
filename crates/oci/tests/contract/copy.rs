//! Copying from each kind of store to each other kind.

use std::sync::Mutex;

use futures::stream;
use tofumirror_oci::{Content, Descriptor, Error, copy_children};

use crate::samples::{REPOSITORY, describe, digest_of, layers_below, push_blob, push_index, tags};
use crate::store::{Kind, Store, run};

crate::for_each_store!(a_child_that_the_source_is_missing_is_an_error);

#[test]
fn a_tree_is_copied_between_any_two_stores() {
    let stores = Kind::ALL.map(|kind| (Store::new(kind), Store::new(kind)));
    run(async {
        for (number, (from, _)) in stores.iter().enumerate() {
            let layers = [format!("{number} new"), format!("{number} present")];
            let index = push_index(&*from.target(REPOSITORY), "1.0.0", &[&layers[0], &layers[1]]).await;
            let source = from.reopen(REPOSITORY).await;
            for (_, to) in &stores {
                let (name, pair) = (format!("copy{number}"), format!("{:?} to {:?}", from.kind, to.kind));
                let present = push_blob(&*to.target(&name), layers[1].as_bytes()).await;
                let (target, seen) = (to.target(&name), Mutex::new(Vec::new()));
                let observer = |blob: &Descriptor, content: Content| {
                    seen.lock().unwrap().push(blob.digest);
                    let unreadable = |_| stream::iter([Err(Error::invalid("a blob", "the target has it already"))]);
                    if blob.digest == present.digest { Content::new(unreadable) } else { content }
                };
                copy_children(&*source, &*target, index.document().children(), &observer).await.expect(&pair);
                assert!(seen.lock().unwrap().contains(&describe(layers[0].as_bytes()).digest), "{pair}");
                assert!(tags(&*target).await.is_empty(), "{pair}");

                assert!(target.tag("1.0.0", &index, None).await.unwrap(), "{pair}");
                let copy = to.reopen(&name).await;
                assert_eq!(digest_of(&*copy, "1.0.0").await, Some(index.digest()), "{pair}");
                assert_eq!(layers_below(&*copy, index.digest()).await, layers, "{pair}");
            }
        }
    });
}

async fn a_child_that_the_source_is_missing_is_an_error(store: &Store) {
    let (source, absent) = (store.reopen(REPOSITORY).await, [describe(b"absent")]);
    let error = copy_children(&*source, &*store.target("copy"), &absent, &|_, content| content).await.unwrap_err();
    assert!(matches!(error, Error::Missing { digest, .. } if digest == absent[0].digest), "{error:?}");
}
