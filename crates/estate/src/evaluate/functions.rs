//! The functions of tofu that depend on nothing but their arguments, as far as sources and requirements use them.

use model::{Place, excerpt};

use super::budget::Budget;
use super::patterns::Search;
use super::unknown::Partial;
use super::value::{Outcome, Value};
use super::{collections, json, numbers, strings, yaml};

pub(crate) fn call(name: &str, arguments: &[Value], place: &Place, budget: &Budget) -> Outcome {
    let texts: Option<Vec<String>> = arguments.iter().map(Value::text).collect();
    let texts: Vec<&str> = texts.iter().flatten().map(String::as_str).collect();
    let result = match (name, &texts[..], arguments) {
        ("regex", [pattern, text], _) => {
            let search = Search::new(pattern, text, budget).and_then(Search::with_valid_groups);
            search.map(|it| it.first().unwrap_or_else(|| Partial::error(place, "`regex` finds no match").into()))
        }
        ("format", [pattern, ..], [_, values @ ..]) => strings::format(pattern, values).map(Value::from),
        ("jsondecode", [text], _) => json::decode(text, place),
        ("jsonencode", _, [value]) => json::encode(value),
        ("yamldecode", [text], _) => yaml::decode(text, place),
        ("yamlencode", _, [value]) => yaml::encode(value),
        _ => strings::call(name, &texts, budget)
            .or_else(|| collections::call(name, arguments, place))
            .or_else(|| numbers::call(name, arguments)),
    };
    result.ok_or_else(|| {
        arguments.iter().find_map(Value::first_unknown).map_or_else(|| unsupported(name, place), Partial::opaque)
    })
}

pub(super) fn unsupported(name: &str, place: &Place) -> Partial {
    Partial::unknown(place, format!("tofumirror does not evaluate this call of `{}`", excerpt(name)))
}
