//! A read-only view of a store, for a server.

mod health;
mod journal;
mod provider;
mod screen;

mod git;

mod clones;

mod view;

mod current;

pub use self::clones::{WantedCommits, WantedRefs};
pub use self::current::CurrentCatalog;
pub(crate) use self::journal::{Asked, Journal};
pub use self::provider::ProviderRelease;
pub use self::view::{Catalog, CatalogPackage};
