//! The functions of tofu that depend on nothing but their arguments, as far as sources and requirements use them.

use std::collections::HashSet;

use regex_lite::Regex;

use super::value::{Partial, Value};
use model::Place;
use model::excerpt;

/// The longest string that a function may make, since the budget is charged only afterwards.
const MAX_RESULT_LENGTH: usize = 16 << 20;
/// Searching a text again for each match can take quadratic time.
const MAX_SEARCHED_LENGTH: usize = 16 << 10;

pub(super) fn call(name: &str, arguments: &[Value], place: &Place) -> Result<Value, Partial> {
    let texts: Option<Vec<String>> = arguments.iter().map(Value::text).collect();
    let texts: Vec<&str> = texts.iter().flatten().map(String::as_str).collect();
    if let ("regex", [pattern, text]) = (name, &texts[..])
        && let Some(pattern) = regex(pattern, text)
    {
        return first_match(&pattern, text).ok_or_else(|| Partial::error(place, "`regex` finds no match"));
    }
    if let ("jsonencode", [value]) = (name, arguments) {
        let mut unknown = Vec::new();
        if let Some(json) = value.to_json(&mut unknown).map(|json| json.to_string()) {
            let Some(first) = unknown.first() else { return Ok(json.into()) };
            let causes = unknown.iter().map(|partial| partial.causes[0].clone()).collect();
            return Err(Partial { causes, guesses: [json].into(), is_error: first.is_error });
        }
    }
    let result = of_strings(name, &texts).or_else(|| of_collections(name, arguments));
    result.ok_or_else(|| {
        let mut unknown = Vec::new();
        for argument in arguments {
            argument.to_json(&mut unknown);
        }
        let unsupported = format!("tofumirror does not evaluate this call of `{}`", excerpt(name));
        unknown.into_iter().next().unwrap_or_else(|| Partial::unknown(place, unsupported))
    })
}

fn of_strings(name: &str, texts: &[&str]) -> Option<Value> {
    Some(match (name, texts) {
        ("lower", [text]) => text.to_lowercase().into(),
        ("upper", [text]) => text.to_uppercase().into(),
        ("tostring", [text]) => (*text).into(),
        ("tobool", [text]) => Value::Bool(text.parse().ok()?),
        ("tonumber", [text]) => Value::Number(Value::from(*text).number()?),
        ("trimspace", [text]) => text.trim().into(),
        ("chomp", [text]) => text.trim_end_matches(['\r', '\n']).into(),
        ("trim", [text, set]) => text.trim_matches(&set.chars().take(256).collect::<Vec<_>>()[..]).into(),
        ("trimprefix", [text, prefix]) => text.strip_prefix(prefix).unwrap_or(text).into(),
        ("trimsuffix", [text, suffix]) => text.strip_suffix(suffix).unwrap_or(text).into(),
        ("startswith", [text, prefix]) => Value::Bool(text.starts_with(prefix)),
        ("endswith", [text, suffix]) => Value::Bool(text.ends_with(suffix)),
        ("strcontains", [text, part]) => Value::Bool(text.contains(part)),
        ("split", [separator, text]) if !separator.is_empty() => text.split(separator).map(Value::from).collect(),
        ("substr", [text, offset, length]) => {
            let (offset, length) = (offset.parse::<isize>().ok()?, length.parse().unwrap_or(usize::MAX));
            let start = usize::try_from(offset).unwrap_or(text.chars().count().saturating_add_signed(offset));
            text.chars().skip(start).take(length).collect::<String>().into()
        }
        ("indent", [width, text]) => {
            let width = width.parse().ok().filter(|width| *width < 1000)?;
            replace(text, "\n", &format!("\n{}", " ".repeat(width)))?.into()
        }
        ("replace", [text, old, new]) => replace(text, old, new)?.into(),
        ("regexall", [pattern, text]) => {
            let pattern = regex(pattern, text)?;
            pattern.captures_iter(text).map(|found| matched(&pattern, &found)).collect()
        }
        ("format", [pattern, values @ ..]) => format(pattern, values)?.into(),
        ("jsondecode", [text]) => serde_json::from_str::<serde_json::Value>(text).ok()?.into(),
        ("yamldecode", [text]) => serde_saphyr::from_str::<serde_json::Value>(text).ok()?.into(),
        _ => return None,
    })
}

fn of_collections(name: &str, arguments: &[Value]) -> Option<Value> {
    let texts = |list: &Value| list.list()?.iter().map(Value::text).collect::<Option<Vec<_>>>();
    let index = |value: &Value| usize::try_from(value.number()?.as_i64()?).ok();
    let is_blank = |value: &Value| matches!(value, Value::Null) || value.text().is_some_and(|text| text.is_empty());
    Some(match (name, arguments) {
        ("sensitive" | "nonsensitive" | "mark_as_read", [value])
        | ("tolist", [value @ Value::List(_)])
        | ("tomap", [value @ Value::Object(_)]) => value.clone(),
        ("length", [value]) => {
            let length = value.list().map(<[_]>::len).or(value.object().map(std::collections::BTreeMap::len));
            Value::Number(length.or_else(|| Some(value.text()?.chars().count()))?.into())
        }
        ("merge", objects) => {
            let objects = objects.iter().filter(|it| !matches!(it, Value::Null)).map(Value::object);
            objects.collect::<Option<Vec<_>>>()?.into_iter().flat_map(Clone::clone).collect()
        }
        ("lookup", [object, key, default @ ..]) => object.object()?.get(&key.text()?).or(default.first())?.clone(),
        ("keys", [object]) => object.object()?.keys().map(|key| Value::from(key.as_str())).collect(),
        ("values", [object]) => object.object()?.values().cloned().collect(),
        ("coalesce", values) => values.iter().find(|value| !is_blank(value))?.clone(),
        ("concat", lists) => lists.iter().map(Value::list).collect::<Option<Vec<_>>>()?.concat().into_iter().collect(),
        ("element", [list, at]) => list.list()?[index(at)?.checked_rem(list.list()?.len())?].clone(),
        ("slice", [list, start, end]) => list.list()?.get(index(start)?..index(end)?)?.iter().cloned().collect(),
        ("reverse", [list]) => list.list()?.iter().rev().cloned().collect(),
        ("flatten", [list]) => flatten(list.list()?)?.into_iter().collect(),
        ("contains", [list, Value::String(text)]) => Value::Bool(texts(list)?.iter().any(|item| **item == **text)),
        ("compact", [list]) => texts(list)?.into_iter().filter(|text| !text.is_empty()).map(Value::from).collect(),
        ("distinct" | "toset" | "sort", [list]) => {
            let (mut texts, mut seen) = (texts(list)?, HashSet::new());
            texts.retain(|text| name == "sort" || seen.insert(text.clone()));
            if name != "distinct" {
                texts.sort();
            }
            texts.into_iter().map(Value::from).collect()
        }
        ("join", [separator, list]) => {
            let (separator, texts) = (separator.text()?, texts(list)?);
            (separator.len().checked_mul(texts.len())? <= MAX_RESULT_LENGTH).then(|| texts.join(&separator))?.into()
        }
        _ => return None,
    })
}

fn flatten(items: &[Value]) -> Option<Vec<Value>> {
    let flat = |item: &Value| match item {
        Value::List(inner) => flatten(inner),
        Value::Unknown(_) => None,
        other => Some(vec![other.clone()]),
    };
    items.iter().map(flat).collect::<Option<Vec<_>>>().map(|parts| parts.concat())
}

fn replace(text: &str, old: &str, new: &str) -> Option<String> {
    let Some(pattern) = old.strip_prefix('/').and_then(|rest| rest.strip_suffix('/')) else {
        return (text.matches(old).count().checked_mul(new.len())? <= MAX_RESULT_LENGTH)
            .then(|| text.replace(old, new));
    };
    let longest = (text.len() + 1).checked_mul(new.len())?;
    (longest <= MAX_RESULT_LENGTH).then_some(regex(pattern, text)?).map(|it| it.replace_all(text, new).into_owned())
}

fn regex(pattern: &str, text: &str) -> Option<Regex> {
    let is_cheap = text.len() <= MAX_SEARCHED_LENGTH;
    regex_lite::RegexBuilder::new(pattern).size_limit(64 << 10).build().ok().filter(|_| is_cheap)
}

fn first_match(pattern: &Regex, text: &str) -> Option<Value> {
    pattern.captures(text).map(|found| matched(pattern, &found))
}

/// The text if the pattern has no groups, an object if they have names, and otherwise a list.
fn matched(pattern: &Regex, found: &regex_lite::Captures<'_>) -> Value {
    let value = |group: Option<regex_lite::Match<'_>>| group.map_or(Value::Null, |group| group.as_str().into());
    let names: Vec<_> = pattern.capture_names().flatten().collect();
    match found.len() {
        1 => value(found.get(0)),
        _ if names.is_empty() => found.iter().skip(1).map(value).collect(),
        _ => names.into_iter().map(|name| (name.to_owned(), value(found.name(name)))).collect(),
    }
}

/// Only the verbs `%s`, `%d`, `%v` and `%q`, without flags.
fn format(pattern: &str, values: &[&str]) -> Option<String> {
    let (mut text, mut rest, mut values) = (String::new(), pattern, values.iter());
    while let Some((before, after)) = rest.split_once('%') {
        text.push_str(before);
        match after.chars().next()? {
            '%' => text.push('%'),
            's' | 'd' | 'v' => text.push_str(values.next()?),
            'q' => text.push_str(&serde_json::Value::from(*values.next()?).to_string()),
            _ => return None,
        }
        rest = &after[1..];
    }
    values.next().is_none().then(|| text + rest)
}
