//! Deletes tags with their manifests and signatures, so that neither an interruption nor another writer breaks a tag.

mod record;

mod plan;

mod deletion;

pub use self::deletion::{Deletion, Outcome};
pub use self::plan::{Delete, Inventory, Plan, Removal};
