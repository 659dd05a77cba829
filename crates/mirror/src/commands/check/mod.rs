//! `check`: finds what root modules need and a mirror, or a set, does not have.

mod report;

mod set;
mod store;

pub use self::set::check_set;
pub use self::store::check_store;
