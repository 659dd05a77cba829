//! HCL's values.

use std::collections::BTreeMap;
use std::ops::Deref;
use std::sync::{Arc, OnceLock};

use super::number::Number;
use super::unknown::Partial;

pub(crate) type Outcome = Result<Value, Partial>;

#[derive(Clone)]
pub(crate) enum Value {
    Null,
    Bool(bool),
    Number(Number),
    String(Arc<str>),
    List(Arc<[Value]>, Typing),
    /// Distinct strings in ascending order. A set of anything else is unknown.
    Set(Arc<[Value]>),
    Object(Arc<Members>, Typing),
    Lazy(Arc<dyn Lazy>),
    Unknown(Partial),
}

pub(crate) struct Members {
    by_name: BTreeMap<String, Value>,
    /// Kept, because each of many units may be charged for one large object.
    pub(super) extent: OnceLock<Extent>,
}

/// The size of a value, as a budget counts it, and how many levels it has.
#[derive(Clone, Copy)]
pub(super) struct Extent {
    pub(super) bytes: usize,
    pub(super) levels: usize,
}

impl Deref for Members {
    type Target = BTreeMap<String, Value>;

    fn deref(&self) -> &Self::Target {
        &self.by_name
    }
}

/// What is known of a collection's type. tofu compares and converts a tuple and a list differently.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Typing {
    /// A tuple or an object, as brackets and braces make.
    Structural,
    /// It may be a list or a map.
    Uncertain,
}

/// An object whose attributes are evaluated when they are read.
pub(crate) trait Lazy: Send + Sync {
    fn names(&self) -> Vec<String>;
    fn get(&self, name: &str) -> Option<Value>;
}

impl Value {
    /// HCL's conversion to a string.
    pub(crate) fn text(&self) -> Option<String> {
        match self {
            Self::Bool(value) => Some(value.to_string()),
            Self::Number(number) => Some(number.to_string()),
            Self::String(text) => Some(text.to_string()),
            _ => None,
        }
    }

    /// HCL's conversion to a boolean.
    pub(crate) fn bool(&self) -> Option<bool> {
        match self {
            Self::Bool(value) => Some(*value),
            Self::String(text) if matches!(&**text, "true" | "1") => Some(true),
            Self::String(text) if matches!(&**text, "false" | "0") => Some(false),
            _ => None,
        }
    }

    /// HCL's conversion to a number, if the result can be held exactly.
    pub(crate) fn number(&self) -> Option<Number> {
        match self {
            Self::Number(number) => Some(*number),
            Self::String(text) => Number::parse(text),
            _ => None,
        }
    }

    pub(super) fn index(&self) -> Option<usize> {
        self.number()?.integer()?.try_into().ok()
    }

    /// The elements of a tuple or a list.
    pub(super) fn list(&self) -> Option<&[Self]> {
        if let Self::List(items, _) = self { Some(items) } else { None }
    }

    /// The elements of a tuple, a list or a set.
    pub(crate) fn elements(&self) -> Option<&[Self]> {
        if let Self::List(items, _) | Self::Set(items) = self { Some(items) } else { None }
    }

    pub(crate) fn object(&self) -> Option<&BTreeMap<String, Self>> {
        if let Self::Object(members, _) = self { Some(members) } else { None }
    }

    /// The values that are directly inside it.
    pub(super) fn children(&self) -> impl Iterator<Item = &Self> {
        self.elements().into_iter().flatten().chain(self.object().into_iter().flat_map(BTreeMap::values))
    }

    pub(super) fn typing(&self) -> Typing {
        match self {
            Self::List(_, typing) | Self::Object(_, typing) => *typing,
            Self::Set(_) => Typing::Uncertain,
            _ => Typing::Structural,
        }
    }

    pub(super) fn typed(self, typing: Typing) -> Self {
        match self {
            Self::List(items, _) => Self::List(items, typing),
            Self::Object(members, _) => Self::Object(members, typing),
            other => other,
        }
    }

    /// An attribute, or a list's element. That of an unknown value is unknown.
    pub(crate) fn get(&self, name: &str) -> Option<Self> {
        match self {
            Self::List(items, _) => items.get(Self::from(name).index()?).cloned(),
            Self::Object(members, _) => members.get(name).cloned(),
            Self::Lazy(lazy) => lazy.get(name),
            Self::Unknown(partial) => Some(partial.opaque().into()),
            _ => None,
        }
    }

    /// Evaluates the attributes of a lazy object, but not theirs.
    pub(crate) fn opened(self) -> Self {
        let Self::Lazy(lazy) = &self else { return self };
        lazy.names().into_iter().filter_map(|name| lazy.get(&name).map(|value| (name, value))).collect()
    }

    pub(crate) fn partial(&self) -> Option<&Partial> {
        if let Self::Unknown(partial) = self { Some(partial) } else { None }
    }

    /// The first unknown value at any depth.
    pub(crate) fn first_unknown(&self) -> Option<&Partial> {
        self.partial().or_else(|| self.children().find_map(Self::first_unknown))
    }
}

impl From<String> for Value {
    fn from(text: String) -> Self {
        Self::String(text.into())
    }
}

impl From<&str> for Value {
    fn from(text: &str) -> Self {
        Self::String(text.into())
    }
}

impl From<Partial> for Value {
    fn from(partial: Partial) -> Self {
        Self::Unknown(partial)
    }
}

impl FromIterator<Value> for Value {
    fn from_iter<I: IntoIterator<Item = Value>>(items: I) -> Self {
        Self::List(items.into_iter().collect(), Typing::Structural)
    }
}

impl FromIterator<(String, Value)> for Value {
    fn from_iter<I: IntoIterator<Item = (String, Value)>>(members: I) -> Self {
        let members = Members { by_name: members.into_iter().collect(), extent: OnceLock::new() };
        Self::Object(Arc::new(members), Typing::Structural)
    }
}
