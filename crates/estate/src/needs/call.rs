//! A module call of a root module, with the calls that lead to it.

use std::fmt;
use std::sync::Arc;

use model::Place;

use crate::init::instance::CallSite;
use crate::module::{ModuleCall, ModuleSource};

#[derive(Clone)]
pub struct Call {
    /// What messages call it, such as "the module `vpc`" or "the unit's source".
    pub subject: String,
    pub source: ModuleSource,
    pub place: Place,
    /// The calls that lead to the module that it calls, ending with this one.
    path: CallPath,
    /// 0 for a Terragrunt source, and 1 for a call in the root module.
    pub(crate) depth: usize,
    /// `None` for a Terragrunt source.
    pub(crate) site: Option<CallSite>,
}

/// The calls from a root module to one of its modules. It is empty for the root module itself.
#[derive(Clone, Default)]
pub struct CallPath(Option<Arc<Step>>);

/// Paths share their start, so that each call costs the same at any depth.
struct Step {
    caller: CallPath,
    subject: String,
    place: Place,
    is_root_source: bool,
}

/// Why a module call is not followed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Unfollowed {
    #[error("consumers download it themselves")]
    Direct,

    #[error("its source or version cannot be computed")]
    Computed,
    /// Another protocol, which consumers may be able to use themselves.
    #[error("{0}")]
    Remote(&'static str),
    #[error("nothing shows which registry and version its `oci://` source stands for")]
    UnknownOciSource,
    #[error("tofumirror does not read Terraform Stacks")]
    TerraformStack,
    #[error("tofumirror does not follow such blocks")]
    Symbols,
    #[error("{0}")]
    Other(&'static str),
}

impl Unfollowed {
    pub const OUTSIDE_PACKAGE: Self = Self::Other("its source is outside the package");
}

impl Call {
    /// A `module` block in the module that `caller` leads to, with the source that it has there.
    pub(crate) fn of_block(
        block: &ModuleCall,
        source: ModuleSource,
        site: CallSite,
        caller: &CallPath,
        depth: usize,
    ) -> Self {
        Self { site: Some(site), ..Self::new(block.subject(), source, block.place.clone(), caller, depth) }
    }

    /// The source of a Terragrunt unit, or of a member of a stack.
    pub(crate) fn of_source(subject: String, source: ModuleSource, place: Place) -> Self {
        Self::new(subject, source, place, &CallPath::default(), 0)
    }

    fn new(subject: String, source: ModuleSource, place: Place, caller: &CallPath, depth: usize) -> Self {
        let step =
            Step { caller: caller.clone(), subject: subject.clone(), place: place.clone(), is_root_source: depth == 0 };
        Self { subject, source, place, path: CallPath(Some(Arc::new(step))), depth, site: None }
    }

    /// Whether its files are the root module's own, as a Terragrunt source's are.
    pub fn is_root_source(&self) -> bool {
        self.depth == 0
    }

    /// The path to the module that it calls.
    pub fn path(&self) -> CallPath {
        self.path.clone()
    }
}

impl CallPath {
    /// The subject and the place of each call, starting in the root module.
    pub fn calls(&self) -> Vec<(&str, &Place)> {
        let mut calls: Vec<_> =
            self.steps().map(|step| (step.subject.trim_start_matches("the "), &step.place)).collect();
        calls.reverse();
        calls
    }

    /// The names of its `module` blocks with dots between them, by which `init` knows an installed module.
    pub fn key(&self) -> String {
        let names = self.steps().filter(|step| !step.is_root_source).filter_map(|step| step.subject.split('`').nth(1));
        let mut names: Vec<_> = names.collect();
        names.reverse();
        names.join(".")
    }

    /// A number for each call, from the last to the first. Paths have the same number for the same call.
    pub fn call_ids(&self) -> impl Iterator<Item = usize> {
        self.steps().map(|step| std::ptr::from_ref(step).addr())
    }

    /// Whether it is that of a Terragrunt source.
    pub fn is_root_source(&self) -> bool {
        self.0.as_ref().is_some_and(|step| step.is_root_source)
    }

    fn steps(&self) -> impl Iterator<Item = &Step> {
        std::iter::successors(self.0.as_deref(), |step| step.caller.0.as_deref())
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_none()
    }
}

impl fmt::Debug for CallPath {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(self.calls()).finish()
    }
}
