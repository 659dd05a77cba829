//! The first stage: from files and folders to the versions that they select.

mod state;

mod root;
mod versions;

mod dependency;
mod oci_sources;
mod search;
mod set;

mod calls;

mod resolver;

pub(crate) use self::dependency::{Dependency, Need, dependencies, dependencies_keeping};
pub(crate) use self::oci_sources::OciSources;
pub(crate) use self::resolver::{Input, Resolver, Selected, Selection};
pub(crate) use self::root::Root;
pub(crate) use self::search::{KEPT_TERRAFORM_LOCK, containing_roots, roots};
pub(crate) use self::set::{Request, Set};
pub(crate) use self::versions::newest;
