//! The first stage: from root modules to a [`Resolution`], which is what every command knows about them.

mod module_files;
mod purpose;
mod range;
mod skipped;

mod need;

mod oci_sources;
mod root;
mod versions;

mod git_refs;
mod search_warnings;

mod git_modules;

mod calls;
mod resolution;

mod counterparts;
mod dependencies;
mod everything;
mod gaps;
mod repositories;
mod unused_blocks;

mod selection;

mod resolver;
mod stored_dependencies;

pub(crate) use self::counterparts::warn_of_left_out;
pub(crate) use self::dependencies::{Dependency, VersionId, modules_by_call};
pub(crate) use self::everything::everything;
pub(crate) use self::gaps::{report_gaps, unread_modules, warn_of_omissions, warn_of_skipped_calls};
pub(crate) use self::module_files::calls_remote_module;
pub use self::need::{Choice, Chosen, Need};
pub(crate) use self::oci_sources::OciSources;
pub use self::purpose::Purpose;
pub use self::range::Range;
pub(crate) use self::repositories::{assign_repositories, read_by_tofu};
pub use self::resolution::Resolution;
pub(crate) use self::resolver::Resolver;
pub use self::root::ResolvedRoot;
pub(crate) use self::search_warnings::check_policy_at;
pub(crate) use self::selection::{Roots, Selected, Selection};
pub(crate) use self::stored_dependencies::add_stored_dependencies;
pub(crate) use self::unused_blocks::check_blocks;
