//! `prune`: the only command that deletes. It first reads all that it needs, and deletes nothing if any of that fails.

mod plan;
mod submodules;

mod deletion;

mod denied;
mod unselected;

pub use self::denied::prune_denied;
pub use self::unselected::prune;
