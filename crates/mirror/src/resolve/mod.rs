//! The first stage: from files and folders to the versions that they select.

mod package;
mod search;
mod skipped;
mod state;

mod folder;
mod versions;

mod mounts;
mod uses;

mod stack_scope;

mod root;

mod dependency;
mod estate;
mod gaps;
mod git_modules;
mod oci_sources;
mod reader;
mod set;

mod standalone;
mod terragrunt;

mod calls;
mod everything;
mod roots;

mod resolver;

pub(crate) use self::dependency::{Dependency, Need, dependencies, dependencies_keeping};
pub(crate) use self::estate::Estate;
pub(crate) use self::everything::everything;
pub(crate) use self::gaps::{report_gaps, unread_modules};
pub(crate) use self::oci_sources::OciSources;
pub(crate) use self::reader::KEPT_TERRAFORM_LOCK;
pub(crate) use self::resolver::{Input, Resolver, Selected, Selection};
pub(crate) use self::root::Root;
pub(crate) use self::roots::{roots, roots_to_lock, top_roots};
pub(crate) use self::search::has_configuration;
pub(crate) use self::set::{Request, Roots, Set};
pub(crate) use self::standalone::calls_remote_module;
pub(crate) use self::versions::{Chosen, newest};
