//! The functions of collections. Each gives `None` if it is not sure.

use std::collections::HashSet;
use std::mem::discriminant;

use model::Place;

use super::budget::MAX_TEXT_LENGTH;
use super::convert::{equals, homogeneous, set_of, surely_unify, unify};
use super::number::Number;
use super::strings;
use super::value::{Typing, Value};

pub(super) fn call(name: &str, arguments: &[Value], place: &Place) -> Option<Value> {
    Some(match (name, arguments) {
        ("tolist", [value @ (Value::List(..) | Value::Set(_))]) | ("tomap", [value @ Value::Object(..)]) => {
            homogeneous(value, place)
        }
        ("toset", [list]) => set_of(&list.elements().map(|_| homogeneous(list, place))?)?,
        ("length", [Value::String(text)]) => Value::Number(Number::of_count(strings::length(text)?)?),
        ("length", [value @ (Value::List(..) | Value::Set(_) | Value::Object(..))]) => {
            Value::Number(Number::of_count(value.children().count())?)
        }
        ("merge", objects) => merge(objects)?,
        ("lookup", [object, key]) => object.object()?.get(&key.text()?)?.clone(),
        ("lookup", [object, key, default]) => {
            object.object()?.get(&key.text()?).cloned().or_else(|| as_default(object, default))?
        }
        ("keys", [object]) => like(object, object.object()?.keys().map(|key| key.as_str().into())),
        ("values", [object]) => like(object, object.object()?.values().cloned()),
        ("coalesce", values) => unify(values, place).into_iter().find(|value| !is_blank(value))?,
        ("coalescelist", lists) => lists
            .iter()
            .all(|it| it.list().is_some())
            .then(|| lists.iter().find(|it| it.children().next().is_some()))??
            .clone(),
        ("one", [list]) => match list.elements()? {
            [] => Value::Null,
            [only] => only.clone(),
            _ => return None,
        },
        ("zipmap", [keys, values]) => {
            let (keys, items) = (texts(keys.list()?)?, values.list()?);
            (keys.len() == items.len())
                .then(|| keys.into_iter().zip(items.iter().cloned()).collect::<Value>())?
                .typed(values.typing())
        }
        ("alltrue" | "anytrue", [list]) => {
            let all = list.elements()?.iter().map(Value::bool).collect::<Option<Vec<_>>>()?;
            Value::Bool(if name == "alltrue" { !all.contains(&false) } else { all.contains(&true) })
        }
        ("concat", lists) => concat(lists)?,
        ("element", [list, at]) => list.list()?[at.index()?.checked_rem(list.list()?.len())?].clone(),
        ("slice", [list, start, end]) => like(list, list.list()?.get(start.index()?..end.index()?)?.iter().cloned()),
        ("reverse", [list]) => like(list, list.list()?.iter().rev().cloned()),
        ("flatten", [list]) => flatten(list.elements()?)?.into_iter().collect(),
        ("contains", [list, wanted]) if !matches!(wanted, Value::Null) => {
            let found: Vec<_> = list.elements()?.iter().map(|item| equals(item, wanted)).collect();
            Value::Bool(found.into_iter().collect::<Option<Vec<_>>>()?.contains(&true))
        }
        ("compact", [list]) => list_of(texts(list.elements()?.iter().filter(|item| !is_blank(item)))?),
        ("sort", [list]) => {
            let mut texts = texts(list.elements()?)?;
            texts.sort();
            list_of(texts)
        }
        ("distinct", [list]) => {
            let items = unify(list.elements()?, place);
            let mut seen = HashSet::new();
            let first = texts(&items)?.into_iter().zip(items).filter(|(text, _)| seen.insert(text.clone()));
            first.map(|(_, item)| item).collect::<Value>().typed(Typing::Uncertain)
        }
        ("join", [separator, list]) => {
            let separator = separator.text()?;
            let texts = texts(list.elements()?)?;
            (separator.len().checked_mul(texts.len())? <= MAX_TEXT_LENGTH).then(|| texts.join(&separator))?.into()
        }
        _ => return None,
    })
}

/// The result of a `coalesce` that starts with these arguments, if later ones cannot change it.
pub(super) fn first_string(arguments: &[Value]) -> Option<Value> {
    arguments.iter().find(|value| !is_blank(value)).filter(|value| matches!(value, Value::String(_))).cloned()
}

/// Whether tofu may reject a call for the types of its arguments, although [`call`] has a result.
pub(super) fn may_be_rejected(name: &str, arguments: &[Value], place: &Place) -> bool {
    match (name, arguments) {
        ("tolist" | "tomap" | "toset" | "distinct", [collection]) => {
            !surely_unify(&collection.children().cloned().collect::<Vec<_>>(), place)
        }
        ("coalesce", values) => !surely_unify(values, place),
        ("merge", objects) => objects.iter().any(|object| matches!(object, Value::Null)),
        ("lookup", [map @ Value::Object(_, Typing::Uncertain), _, default]) => {
            let is_like_member = map.children().any(|member| discriminant(member) == discriminant(default));
            !(is_like_member && default.text().is_some())
        }
        _ => false,
    }
}

fn is_blank(value: &Value) -> bool {
    matches!(value, Value::Null) || matches!(value, Value::String(text) if text.is_empty())
}

fn texts<'a>(items: impl IntoIterator<Item = &'a Value>) -> Option<Vec<String>> {
    items.into_iter().map(Value::text).collect()
}

fn list_of(texts: Vec<String>) -> Value {
    texts.into_iter().map(Value::from).collect::<Value>().typed(Typing::Uncertain)
}

/// A tuple if `model` is a tuple or an object, and a list if it is a list or a map.
fn like(model: &Value, items: impl Iterator<Item = Value>) -> Value {
    items.collect::<Value>().typed(model.typing())
}

fn merge(objects: &[Value]) -> Option<Value> {
    let members = objects.iter().filter(|it| !matches!(it, Value::Null)).map(Value::object);
    let merged: Value = members.collect::<Option<Vec<_>>>()?.into_iter().flat_map(Clone::clone).collect();
    // The result is a map only if every argument is one.
    let is_object = objects.iter().any(|object| matches!(object, Value::Object(_, Typing::Structural)));
    Some(merged.typed(if is_object { Typing::Structural } else { Typing::Uncertain }))
}

/// `lookup` converts its default to the type of a map's elements. `None` if that may change it.
fn as_default(object: &Value, default: &Value) -> Option<Value> {
    let has_its_type = || object.children().any(|member| discriminant(member) == discriminant(default));
    let is_kept = match default {
        _ if object.typing() == Typing::Structural => return Some(default.clone()),
        Value::Null => true,
        Value::String(text) => has_its_type() || (default.bool().is_none() && text.parse::<f64>().is_err()),
        Value::Bool(_) | Value::Number(_) => has_its_type(),
        _ => default.children().next().is_none() && has_its_type(),
    };
    is_kept.then(|| default.clone().typed(Typing::Uncertain))
}

/// With a tuple among the arguments, the result is a tuple. Lists alone are converted to one type.
fn concat(lists: &[Value]) -> Option<Value> {
    let joined: Value = lists.iter().map(Value::list).collect::<Option<Vec<_>>>()?.concat().into_iter().collect();
    if lists.iter().any(|list| list.typing() == Typing::Structural) {
        return Some(joined);
    }
    let is_kept = !lists.is_empty() && joined.children().all(|item| matches!(item, Value::String(_)));
    is_kept.then(|| joined.typed(Typing::Uncertain))
}

fn flatten(items: &[Value]) -> Option<Vec<Value>> {
    let flat = |item: &Value| match item {
        Value::List(inner, _) | Value::Set(inner) => flatten(inner),
        Value::Unknown(_) | Value::Null => None,
        other => Some(vec![other.clone()]),
    };
    items.iter().map(flat).collect::<Option<Vec<_>>>().map(|parts| parts.concat())
}
