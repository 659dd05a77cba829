//! The one answer to "will `init` find it?". Every route answers with it, `check` asks it, and `exec` explains with it.

mod lock_check;
mod other_platforms;
mod store;

mod needs;

pub(crate) use self::lock_check::check_schemes;
pub(crate) use self::needs::{Judge, absent};
pub(crate) use self::other_platforms::warn_of_unmirrored_hashes;
pub(crate) use self::store::{installable, installable_versions};
