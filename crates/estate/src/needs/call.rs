//! A module call of a root module, with the calls that lead to it.

use std::fmt;
use std::sync::Arc;

use model::Place;

use crate::module::{ModuleCall, ModuleSource};

#[derive(Clone)]
pub struct Call {
    /// What messages call it, such as "the module `vpc`" or "the unit's source".
    pub subject: String,
    pub source: ModuleSource,
    pub place: Place,
    /// The calls that lead to the module which this one is in.
    pub caller: CallPath,
    /// 0 for a Terragrunt source, and 1 for a call in the root module.
    pub(crate) depth: usize,
}

/// The calls from a root module to one of its modules. It is empty for the root module itself.
#[derive(Clone, Default)]
pub struct CallPath(Option<Arc<Step>>);

/// Paths share their start, so that each call costs the same at any depth.
struct Step {
    caller: CallPath,
    subject: String,
    place: Place,
}

/// Why a module call is not followed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Unfollowed {
    #[error("consumers download it themselves")]
    Direct,
    #[error("its source is a git repository")]
    Git,
    #[error("its source or version cannot be computed")]
    Computed,
    /// Another protocol, which consumers may be able to use themselves.
    #[error("{0}")]
    Remote(&'static str),
    #[error("nothing shows which registry and version its `oci://` source stands for")]
    UnknownOciSource,
    #[error("{0}")]
    Other(&'static str),
}

impl Unfollowed {
    pub const OUTSIDE_PACKAGE: Self = Self::Other("its source is outside the package");
}

impl Call {
    /// A `module` block in the module that `caller` leads to.
    pub(crate) fn of_block(
        ModuleCall { name, source, place, .. }: ModuleCall,
        caller: &CallPath,
        depth: usize,
    ) -> Self {
        Self { subject: format!("the module `{name}`"), source, place, caller: caller.clone(), depth }
    }

    /// The source of a Terragrunt unit, or of a member of a stack.
    pub(crate) fn of_source(subject: String, source: ModuleSource, place: Place) -> Self {
        Self { subject, source, place, caller: CallPath::default(), depth: 0 }
    }

    /// Whether its files are the root module's own, as a Terragrunt source's are.
    pub fn is_root_source(&self) -> bool {
        self.depth == 0
    }

    /// The path to the module that it calls.
    pub fn path(&self) -> CallPath {
        let step = Step { caller: self.caller.clone(), subject: self.subject.clone(), place: self.place.clone() };
        CallPath(Some(Arc::new(step)))
    }
}

impl CallPath {
    /// The subject and the place of each call, starting in the root module.
    pub fn calls(&self) -> Vec<(&str, &Place)> {
        let steps = std::iter::successors(self.0.as_deref(), |step| step.caller.0.as_deref());
        let mut calls: Vec<_> = steps.map(|step| (step.subject.trim_start_matches("the "), &step.place)).collect();
        calls.reverse();
        calls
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
