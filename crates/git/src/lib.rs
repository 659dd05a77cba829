//! Fetches commits with the user's own `git`, and reads and writes objects, packs and refs without it.
//!
//! A module imports only from the groups above its own in this file.

mod access;
mod error;
mod large_files;
mod location;
mod object_id;
mod object_zip;
mod pool;
mod process;
mod remote_refs;

mod command;
mod objects;
mod submodules;
mod urls;

mod files;
mod pack;
mod rewrites;
mod tree;

mod placeholder;
mod remote;

mod checkout;
mod served_refs;

pub use checkout::check_out;
pub use error::Error;
pub use files::{Files, TreeEntry};
pub use location::Location;
pub use objects::{Objects, Reading, StoredCommit};
pub use pack::Pack;
pub use placeholder::Placeholder;
pub use pool::Pool;
pub use remote::Remote;
pub use remote_refs::Target;
pub use rewrites::url_rewrites;
pub use served_refs::ServedRefs;
pub use submodules::{Gitmodules, MAX_SUBMODULES, Submodule};
pub use urls::Urls;
