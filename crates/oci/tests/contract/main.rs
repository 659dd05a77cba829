//! What `ReadOnlyTarget` and `Target` promise, checked on every store. Where stores differ, the case says how.

mod blobs;
mod copy;
mod manifests;
mod preview;
mod samples;
mod signatures;
mod store;
mod tags;

/// Makes one test of each `async fn(&Store)` for each kind of store.
macro_rules! for_each_store {
    ($($case:ident),+ $(,)?) => {
        $(mod $case {
            crate::for_each_store!(@tests $case: layout Layout, registry Registry,
                registry_with_referrers RegistryWithReferrers, bundle Bundle, split_bundle SplitBundle);
        })+
    };
    (@tests $case:ident: $($name:ident $kind:ident),+) => {
        $(#[test]
        fn $name() {
            let store = crate::store::Store::new(crate::store::Kind::$kind);
            crate::store::run(super::$case(&store));
        })+
    };
}
use for_each_store;
