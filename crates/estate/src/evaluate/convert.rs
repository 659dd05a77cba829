//! What depends on types: equality, finding one type for several values, and a variable's type constraint.
//!
//! Values do not carry tofu's full types. Where the result would depend on the missing part, it is unknown.

use std::collections::{BTreeMap, BTreeSet};
use std::mem::discriminant;

use hcl::edit::expr::{Expression, Object, ObjectKey};
use model::Place;

use super::budget::Budget;
use super::unknown::Partial;
use super::value::{Typing, Value};

/// `None` if it depends on an unknown value, or on whether a collection is a tuple or a list.
pub(super) fn equals(one: &Value, other: &Value) -> Option<bool> {
    let has_same_keys = match (one, other) {
        (Value::Unknown(_) | Value::Lazy(_), _) | (_, Value::Unknown(_) | Value::Lazy(_)) => return None,
        (Value::Null, Value::Null) => return Some(true),
        (Value::Bool(one), Value::Bool(other)) => return Some(one == other),
        (Value::Number(one), Value::Number(other)) => return Some(one == other),
        (Value::String(one), Value::String(other)) => {
            // tofu composes a letter and its accent into one character.
            let has_accent = |text: &str| text.contains(|next| ('\u{300}'..'\u{370}').contains(&next));
            return (one == other || !(has_accent(one) || has_accent(other))).then(|| one == other);
        }
        _ => has_same_shape(one, other),
    };
    if !has_same_keys {
        return Some(false);
    }
    let mut is_certain = one.typing() == Typing::Structural && other.typing() == Typing::Structural;
    for (one, other) in one.children().zip(other.children()) {
        match equals(one, other) {
            Some(false) => return Some(false),
            // Within a collection, nulls of different types differ.
            found => is_certain &= found.is_some() && !matches!(one, Value::Null),
        }
    }
    is_certain.then_some(true)
}

fn has_same_shape(one: &Value, other: &Value) -> bool {
    match (one, other) {
        (Value::List(one, _), Value::List(other, _)) | (Value::Set(one), Value::Set(other)) => one.len() == other.len(),
        (Value::Object(one, _), Value::Object(other, _)) => one.keys().eq(other.keys()),
        _ => false,
    }
}

/// Converts values to one type, as tofu does with the results of a conditional and the elements of a list.
pub(super) fn unify(values: &[Value], place: &Place) -> Vec<Value> {
    let Some(first) = values.first().filter(|_| values.len() > 1) else { return values.to_vec() };
    let is_alike = values.iter().all(|value| discriminant(value) == discriminant(first));
    if is_alike && matches!(first, Value::List(..) | Value::Object(..)) {
        return unify_collections(values, place);
    }
    let has_collection = values.iter().any(|value| value.elements().is_some() || value.object().is_some());
    let has_string = values.iter().any(|value| matches!(value, Value::String(_)));
    // A null or an unknown value may be of any type, but no type converts a string to something else.
    let cause = values.iter().find_map(Value::partial).map_or_else(|| Partial::uncertain_type(place), Partial::opaque);
    let convert = |value: &Value| match value {
        Value::Null | Value::Unknown(_) => Some(value.clone()),
        _ if is_alike => Some(value.clone()),
        _ => value.text().filter(|_| has_string && !has_collection).map(Value::from),
    };
    let unknown = Value::from(Partial { is_error: false, ..cause });
    values.iter().map(|value| convert(value).unwrap_or_else(|| unknown.clone())).collect()
}

/// Whether tofu surely finds one type for the values. A null or an empty list may hide one that fits no other.
pub(super) fn surely_unify(values: &[Value], place: &Place) -> bool {
    fn shows_type(value: &Value) -> bool {
        let is_empty_list = value.typing() == Typing::Uncertain && value.children().next().is_none();
        !matches!(value, Value::Null | Value::Unknown(_)) && !is_empty_list && value.children().all(shows_type)
    }
    values.len() < 2
        || (values.iter().all(shows_type) && unify(values, place).iter().all(|it| it.first_unknown().is_none()))
}

/// Whether a collection keeps its contents whatever it is unified with. A list that became a set could change its order.
pub(super) fn survives_any_type(value: &Value) -> bool {
    let is_ordered = value.object().is_some() || value.list().is_some_and(<[_]>::is_empty);
    is_ordered && value.children().all(|child| matches!(child, Value::String(_)))
}

/// Tuples or objects of one shape are converted member by member. Any others become lists or maps of one type.
fn unify_collections(values: &[Value], place: &Place) -> Vec<Value> {
    let is_aligned =
        values.iter().all(|value| value.typing() == Typing::Structural && has_same_shape(value, &values[0]));
    let group_of = |position: usize| if is_aligned { position } else { 0 };
    let mut groups = BTreeMap::<_, Vec<_>>::new();
    for (position, child) in values.iter().flat_map(|value| value.children().enumerate()) {
        groups.entry(group_of(position)).or_default().push(child.clone());
    }
    // An empty list or map has a type too, and nothing shows which.
    if values.iter().any(|value| value.typing() == Typing::Uncertain && value.children().next().is_none()) {
        groups.entry(0).or_default().push(Value::Null);
    }
    let mut groups: Vec<_> = groups.values().map(|group| unify(group, place).into_iter()).collect();
    let rebuild = |value: &Value| {
        let children = (0..value.children().count()).filter_map(|position| groups[group_of(position)].next());
        with_children(value, children).typed(if is_aligned { Typing::Structural } else { Typing::Uncertain })
    };
    values.iter().map(rebuild).collect()
}

fn with_children(collection: &Value, children: impl Iterator<Item = Value>) -> Value {
    match collection.object() {
        Some(members) => members.keys().cloned().zip(children).collect(),
        None => children.collect(),
    }
}

/// The list or map with the elements of a collection.
pub(super) fn homogeneous(collection: &Value, place: &Place) -> Value {
    let children: Vec<_> = collection.children().cloned().collect();
    with_children(collection, unify(&children, place).into_iter()).typed(Typing::Uncertain)
}

/// `None` unless all elements are strings.
pub(super) fn set_of(list: &Value) -> Option<Value> {
    let string = |item: &Value| if let Value::String(text) = item { Some(text.clone()) } else { None };
    let strings = list.elements()?.iter().map(string).collect::<Option<BTreeSet<_>>>()?;
    Some(Value::Set(strings.into_iter().map(Value::String).collect()))
}

/// Converts a variable's value to its `type`.
pub(super) struct Conversion<'a> {
    /// Only `any` leaves the elements of a collection with different types.
    has_any: bool,
    place: &'a Place,
    budget: &'a Budget,
    /// Gives the default of an optional attribute.
    evaluate: &'a dyn Fn(&Expression) -> Value,
}

impl<'a> Conversion<'a> {
    pub(super) fn new(
        constraint: &Expression,
        place: &'a Place,
        budget: &'a Budget,
        evaluate: &'a dyn Fn(&Expression) -> Value,
    ) -> Self {
        Self { has_any: has_any(constraint), place, budget, evaluate }
    }

    pub(super) fn apply(&self, value: &Value, constraint: &Expression) -> Value {
        let work = || self.convert(value, constraint).ok_or_else(|| Partial::uncertain_type(self.place));
        self.budget.nested(self.place, work).unwrap_or_else(Value::Unknown)
    }

    fn convert(&self, value: &Value, constraint: &Expression) -> Option<Value> {
        let (name, inner) = match constraint {
            _ if matches!(value, Value::Null | Value::Unknown(_)) => return Some(value.clone()),
            Expression::Variable(name) => (name.as_str(), None),
            Expression::FuncCall(call) => (call.name.name.as_str(), call.args.get(0)),
            _ => return None,
        };
        let each = || {
            let convert = |child: &Value| inner.map_or_else(|| child.clone(), |inner| self.apply(child, inner));
            let converted = with_children(value, value.children().map(convert));
            if self.has_any { homogeneous(&converted, self.place) } else { converted.typed(Typing::Uncertain) }
        };
        match (name, inner) {
            ("any", None) => Some(value.clone()),
            ("string", None) => value.text().map(Value::from),
            ("number", None) => value.number().map(Value::Number),
            ("bool", None) => value.bool().map(Value::Bool),
            ("list", _) => value.elements().map(|_| each()),
            ("set", Some(_)) => set_of(&each()),
            ("map", _) => value.object().map(|_| each()),
            ("object", Some(Expression::Object(attributes))) => self.object(value.object()?, attributes),
            ("tuple", Some(Expression::Array(types))) => {
                let items = value.list().filter(|items| items.len() == types.len())?;
                Some(items.iter().zip(types).map(|(item, constraint)| self.apply(item, constraint)).collect())
            }
            _ => None,
        }
    }

    /// Members that the type does not name are dropped.
    fn object(&self, members: &BTreeMap<String, Value>, attributes: &Object) -> Option<Value> {
        let attribute = |(key, constraint): (&ObjectKey, &Expression)| {
            let name = key.as_ident()?.as_str();
            let given = members.get(name);
            let Some(optional) = constraint.as_func_call().filter(|call| call.name.name.as_str() == "optional") else {
                return Some((name.to_owned(), self.apply(given?, constraint)));
            };
            let given = given.filter(|value| !matches!(value, Value::Null)).cloned();
            let value = given.or_else(|| optional.args.get(1).map(self.evaluate)).unwrap_or(Value::Null);
            Some((name.to_owned(), self.apply(&value, optional.args.get(0)?)))
        };
        attributes.iter().map(|(key, constraint)| attribute((key, constraint.expr()))).collect()
    }
}

fn has_any(constraint: &Expression) -> bool {
    match constraint {
        // A bare `list` or `map` is short for one of `any`.
        Expression::Variable(name) => matches!(name.as_str(), "any" | "list" | "map"),
        Expression::FuncCall(call) => call.args.get(0).is_some_and(has_any),
        Expression::Object(attributes) => attributes.iter().any(|(_, it)| has_any(it.expr())),
        Expression::Array(types) => types.iter().any(has_any),
        _ => false,
    }
}
