//! Fetches commits with the user's own `git`, and reads and writes objects, packs and refs without it.
//!
//! A module imports only from the groups above its own in this file.

mod error;
mod process;
mod remote_refs;
mod urls;

mod command;
mod objects;
mod submodules;

mod pack;
mod tree;

mod remote;
mod served_refs;

mod checkout;

pub use checkout::check_out;
pub use error::Error;
pub use objects::{Objects, TreeEntry};
pub use pack::Pack;
pub use remote::Remote;
pub use remote_refs::Target;
pub use served_refs::ServedRefs;
pub use submodules::{Gitmodules, MAX_SUBMODULES, Submodule};
pub use urls::Urls;
