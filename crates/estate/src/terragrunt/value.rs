//! HCL's values, and values that cannot be known here.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use hcl::Number;

use model::Place;

/// The start of the name that stands in for an unknown part of a string. It is valid both as a name and in quotes.
pub(super) const PLACEHOLDER: &str = "tofumirror_unknown_";
const MAX_GUESSES: usize = 8;
const MAX_DEPTH: usize = 64;
/// What one value counts for, beside the bytes of its text.
const VALUE_SIZE: usize = 16;

/// Why a value cannot be computed.
#[derive(Clone, Debug)]
pub struct Unknown {
    pub place: Place,
    /// Completes "it cannot be computed, because".
    pub reason: String,
    /// Whether setting an environment variable would make it known.
    pub is_unset_variable: bool,
    id: u64,
}

/// Something that a unit's needs depend on, and that cannot be computed.
#[derive(Clone, Debug)]
pub struct Doubt {
    pub place: Place,
    /// Such as "the unit's source".
    pub subject: String,
    pub cause: Unknown,
}

#[derive(Clone)]
pub(super) enum Value {
    Null,
    Bool(bool),
    Number(Number),
    String(Arc<str>),
    List(Arc<[Value]>),
    Object(Arc<BTreeMap<String, Value>>),
    Lazy(Arc<dyn Lazy>),
    Unknown(Partial),
}

/// An object whose attributes are evaluated when they are read.
pub(super) trait Lazy: Send + Sync {
    fn names(&self) -> Vec<String>;
    fn get(&self, name: &str) -> Option<Value>;
}

/// An unknown value, with what is known of it as a string.
#[derive(Clone)]
pub(super) struct Partial {
    /// Never empty. The first is the one to report, unless a placeholder points to another.
    pub(super) causes: Arc<[Unknown]>,
    /// Never empty. There are several if it depends on an unknown condition.
    pub(super) guesses: Arc<[String]>,
    /// Whether Terragrunt would fail too, which is what `try` and `can` catch.
    pub(super) is_error: bool,
}

impl Unknown {
    fn new(place: &Place, reason: String) -> Self {
        static NEXT: AtomicU64 = AtomicU64::new(0);
        Self { place: place.clone(), reason, is_unset_variable: false, id: NEXT.fetch_add(1, Ordering::Relaxed) }
    }

    pub(super) fn placeholder(&self) -> String {
        format!("{PLACEHOLDER}{}_", self.id)
    }
}

impl Partial {
    pub(super) fn unknown(place: &Place, reason: impl Into<String>) -> Self {
        Self::of(Unknown::new(place, reason.into()))
    }

    pub(super) fn unset_variable(place: &Place, name: &str) -> Self {
        let cause = Unknown::new(place, format!("the environment variable `{name}` is not set"));
        Self { is_error: true, ..Self::of(Unknown { is_unset_variable: true, ..cause }) }
    }

    pub(super) fn error(place: &Place, reason: impl Into<String>) -> Self {
        Self { is_error: true, ..Self::unknown(place, reason) }
    }

    fn of(cause: Unknown) -> Self {
        Self { guesses: [cause.placeholder()].into(), causes: [cause].into(), is_error: false }
    }

    /// For a value that is computed from this one, of which nothing is known.
    pub(super) fn opaque(&self) -> Self {
        Self { is_error: self.is_error, ..Self::of(self.causes[0].clone()) }
    }

    /// The value of a choice for which this is the condition.
    pub(super) fn either(&self, choices: &[Value]) -> Self {
        let (mut causes, mut guesses) = (vec![self.causes[0].clone()], Vec::new());
        for choice in choices {
            match choice {
                Value::Unknown(partial) => {
                    causes.extend(partial.causes.iter().cloned());
                    guesses.extend(partial.guesses.iter().cloned());
                }
                known => guesses.push(known.text().unwrap_or_else(|| causes[0].placeholder())),
            }
        }
        if guesses.len() > MAX_GUESSES {
            return self.opaque();
        }
        Self { causes: causes.into(), guesses: guesses.into(), is_error: self.is_error }
    }

    pub(super) fn doubt(&self, place: &Place, subject: impl Into<String>) -> Doubt {
        Doubt { place: place.clone(), subject: subject.into(), cause: self.causes[0].clone() }
    }
}

impl Value {
    /// HCL's conversion to a string.
    pub(super) fn text(&self) -> Option<String> {
        match self {
            Self::Bool(value) => Some(value.to_string()),
            Self::Number(number) => Some(number.as_i64().map_or_else(|| number.to_string(), |it| it.to_string())),
            Self::String(text) => Some(text.to_string()),
            _ => None,
        }
    }

    pub(super) fn bool(&self) -> Option<bool> {
        self.text()?.parse().ok()
    }

    pub(super) fn number(&self) -> Option<Number> {
        let text = self.text()?;
        text.parse::<i64>().map(Number::from).ok().or_else(|| Number::from_f64(text.parse().ok()?))
    }

    pub(super) fn list(&self) -> Option<&[Self]> {
        if let Self::List(items) = self { Some(items) } else { None }
    }

    pub(super) fn object(&self) -> Option<&BTreeMap<String, Self>> {
        if let Self::Object(members) = self { Some(members) } else { None }
    }

    /// An attribute, or a list's element. That of an unknown value is unknown.
    pub(super) fn get(&self, name: &str) -> Option<Self> {
        match self {
            Self::List(items) => items.get(name.parse::<usize>().ok()?).cloned(),
            Self::Object(members) => members.get(name).cloned(),
            Self::Lazy(lazy) => lazy.get(name),
            Self::Unknown(partial) => Some(partial.opaque().into()),
            _ => None,
        }
    }

    /// Evaluates the attributes of a lazy object, but not theirs.
    pub(super) fn opened(self) -> Self {
        let Self::Lazy(lazy) = &self else { return self };
        lazy.names().into_iter().filter_map(|name| lazy.get(&name).map(|value| (name, value))).collect()
    }

    /// Terragrunt's deep merge: objects are merged, lists are joined, and otherwise the later value wins.
    pub(super) fn merged_deeply(self, later: Self) -> Self {
        match (self, later) {
            (Self::Object(earlier), Self::Object(later)) => {
                let merge = |(name, value): (&String, &Self)| {
                    (
                        name.clone(),
                        earlier.get(name).map_or_else(|| value.clone(), |it| it.clone().merged_deeply(value.clone())),
                    )
                };
                (*earlier).clone().into_iter().chain(later.iter().map(merge)).collect()
            }
            (Self::List(earlier), Self::List(later)) => earlier.iter().chain(&*later).cloned().collect(),
            (Self::Unknown(earlier), Self::Object(_) | Self::List(_)) => earlier.opaque().into(),
            (_, later) => later,
        }
    }

    /// Takes the value's size from `budget`. `None` if that runs out, or if the value is nested too deeply.
    pub(super) fn charge(&self, budget: &mut usize, depth: usize) -> Option<()> {
        let (text, inner): (usize, Vec<_>) = match self {
            Self::String(text) => (text.len(), Vec::new()),
            Self::Unknown(it) => {
                (it.guesses.iter().map(String::len).sum::<usize>() + it.causes.len() * 128, Vec::new())
            }
            Self::List(items) => (0, items.iter().collect()),
            Self::Object(members) => (members.keys().map(String::len).sum(), members.values().collect()),
            _ => (0, Vec::new()),
        };
        *budget = budget.checked_sub(text + VALUE_SIZE).filter(|_| depth < MAX_DEPTH)?;
        inner.into_iter().try_for_each(|value| value.charge(budget, depth + 1))
    }

    /// Joins the parts of a template. `None` if one of them cannot be a string.
    pub(super) fn concatenate(parts: &[Self]) -> Option<Self> {
        let mut unknown: Vec<_> = parts.iter().filter_map(Self::partial).collect();
        unknown.sort_by_key(|partial| partial.guesses.len() == 1);
        let guess = |index: usize| {
            let part = |part: &Self| match part {
                Self::Unknown(Partial { guesses, .. }) => Some(guesses[index.min(guesses.len() - 1)].clone()),
                known => known.text(),
            };
            parts.iter().map(part).collect::<Option<String>>()
        };
        let Some(count) = unknown.iter().map(|partial| partial.guesses.len()).max() else {
            return guess(0).map(Self::from);
        };
        Some(Self::Unknown(Partial {
            causes: unknown.iter().flat_map(|partial| partial.causes.iter().cloned()).collect(),
            guesses: (0..count).map(guess).collect::<Option<_>>()?,
            is_error: unknown.iter().any(|partial| partial.is_error),
        }))
    }

    /// Changes a string, or what is known of an unknown one.
    pub(super) fn map_text(self, change: impl Fn(&str) -> String) -> Self {
        match self {
            Self::String(text) => change(&text).into(),
            Self::Unknown(it) => Partial { guesses: it.guesses.iter().map(|text| change(text)).collect(), ..it }.into(),
            other => other,
        }
    }

    pub(super) fn partial(&self) -> Option<&Partial> {
        if let Self::Unknown(partial) = self { Some(partial) } else { None }
    }

    /// Each unknown value becomes a placeholder, and is added to `unknown`. `None` if there is a lazy object in it.
    pub(super) fn to_json(&self, unknown: &mut Vec<Partial>) -> Option<serde_json::Value> {
        Some(match self {
            Self::Null => serde_json::Value::Null,
            Self::Bool(value) => (*value).into(),
            Self::Number(_) => self.text()?.parse().ok()?,
            Self::String(text) => (**text).into(),
            Self::List(items) => items.iter().map(|item| item.to_json(unknown)).collect::<Option<_>>()?,
            Self::Object(members) => {
                members.iter().map(|(name, it)| Some((name.clone(), it.to_json(unknown)?))).collect::<Option<_>>()?
            }
            Self::Lazy(_) => return None,
            Self::Unknown(partial) => {
                unknown.push(partial.opaque());
                partial.causes[0].placeholder().into()
            }
        })
    }
}

impl From<serde_json::Value> for Value {
    fn from(json: serde_json::Value) -> Self {
        match json {
            serde_json::Value::Null => Self::Null,
            serde_json::Value::Bool(value) => Self::Bool(value),
            serde_json::Value::Number(number) => {
                Self::from(number.to_string()).number().map_or(Self::Null, Self::Number)
            }
            serde_json::Value::String(text) => text.into(),
            serde_json::Value::Array(items) => items.into_iter().map(Self::from).collect(),
            serde_json::Value::Object(members) => members.into_iter().map(|(name, it)| (name, it.into())).collect(),
        }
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
        Self::List(items.into_iter().collect())
    }
}

impl FromIterator<(String, Value)> for Value {
    fn from_iter<I: IntoIterator<Item = (String, Value)>>(members: I) -> Self {
        Self::Object(Arc::new(members.into_iter().collect()))
    }
}
