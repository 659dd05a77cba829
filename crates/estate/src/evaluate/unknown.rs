//! Values that cannot be computed: why, and what is known of their text.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use model::Place;

/// The start of the name that stands in for an unknown part of a string.
///
/// It is valid both as a name and in quotes. It has no `_`, at which a resource's type is split.
pub(crate) const PLACEHOLDER: &str = "tofumirror-unknown-";

/// Why a value cannot be computed.
#[derive(Clone, Debug)]
pub struct Unknown {
    pub place: Place,
    /// Completes "it cannot be computed, because".
    pub reason: String,
    /// What the user can do to make it known, if that is all it takes.
    pub remedy: Option<Remedy>,
    id: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Remedy {
    SetEnvironmentVariable,
    /// One of a root module.
    SetInputVariable,
    RemoveOneBlock,
}

/// Something that a unit's needs depend on, and that cannot be computed.
#[derive(Clone, Debug)]
pub struct Doubt {
    pub place: Place,
    /// Such as "the unit's source".
    pub subject: String,
    pub cause: Unknown,
}

/// An unknown value, with what is known of it as a string.
#[derive(Clone)]
pub(crate) struct Partial {
    /// Never empty. The first is the one to report, unless a placeholder points to another.
    pub(crate) causes: Arc<[Unknown]>,
    /// Never empty. The value is one of them, with some text in place of each placeholder.
    pub(crate) guesses: Arc<[String]>,
    /// Whether the program itself would fail too, which is what `try` and `can` catch.
    pub(crate) is_error: bool,
}

impl Unknown {
    fn new(place: &Place, reason: String) -> Self {
        static NEXT: AtomicU64 = AtomicU64::new(0);
        Self { place: place.clone(), reason, remedy: None, id: NEXT.fetch_add(1, Ordering::Relaxed) }
    }

    pub(crate) fn placeholder(&self) -> String {
        format!("{PLACEHOLDER}{}x", self.id)
    }
}

/// What follows the last placeholder. `None` if there is none.
pub(crate) fn after_placeholders(text: &str) -> Option<&str> {
    Some(text.rsplit_once(PLACEHOLDER)?.1.split_once('x')?.1)
}

impl Partial {
    pub(crate) fn unknown(place: &Place, reason: impl Into<String>) -> Self {
        Self::of(Unknown::new(place, reason.into()))
    }

    pub(crate) fn unset_variable(place: &Place, name: &str) -> Self {
        let cause = Unknown::new(place, format!("the environment variable `{name}` is not set"));
        Self { is_error: true, ..Self::of(Unknown { remedy: Some(Remedy::SetEnvironmentVariable), ..cause }) }
    }

    pub(crate) fn unset_input(place: &Place, name: &str) -> Self {
        let cause = Unknown::new(place, format!("`var.{name}` has no value"));
        Self::of(Unknown { remedy: Some(Remedy::SetInputVariable), ..cause })
    }

    pub(crate) fn two_blocks(place: &Place) -> Self {
        let reason = "another block writes the same file, and Terragrunt runs them in any order".to_owned();
        Self::of(Unknown { remedy: Some(Remedy::RemoveOneBlock), ..Unknown::new(place, reason) })
    }

    pub(crate) fn no_file(place: &Place, name: &str) -> Self {
        Self::error(place, format!("there is no file `{name}`"))
    }

    pub(crate) fn error(place: &Place, reason: impl Into<String>) -> Self {
        Self { is_error: true, ..Self::unknown(place, reason) }
    }

    pub(super) fn inexact_number(place: &Place) -> Self {
        Self::unknown(place, "it divides by zero, or needs a number that tofumirror cannot compute exactly")
    }

    pub(super) fn uncertain_type(place: &Place) -> Self {
        Self::unknown(place, "it depends on a type that tofumirror cannot work out")
    }

    fn of(cause: Unknown) -> Self {
        Self { guesses: [cause.placeholder()].into(), causes: [cause].into(), is_error: false }
    }

    /// For a value that is computed from this one, of which nothing is known.
    pub(crate) fn opaque(&self) -> Self {
        Self { is_error: self.is_error, ..Self::of(self.causes[0].clone()) }
    }

    pub(crate) fn doubt(&self, place: &Place, subject: impl Into<String>) -> Doubt {
        Doubt { place: place.clone(), subject: subject.into(), cause: self.causes[0].clone() }
    }
}
