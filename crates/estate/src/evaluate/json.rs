//! Values to and from JSON.

use model::Place;
use serde_json::Value as Json;

use super::number::{MAX_DIGITS, Number};
use super::unknown::Partial;
use super::value::Value;

/// `None` if the text is not valid, or has a number that `serde_json` may round.
pub(super) fn decode(text: &str, place: &Place) -> Option<Value> {
    let is_long = |run: &str| run.len() > MAX_DIGITS + 1 && run.matches('.').count() == 1;
    if text.split(|next: char| !next.is_ascii_digit() && next != '.').any(is_long) {
        return None;
    }
    Some(from_json(serde_json::from_str(text).ok()?, place))
}

pub(super) fn from_json(json: Json, place: &Place) -> Value {
    match json {
        Json::Null => Value::Null,
        Json::Bool(value) => Value::Bool(value),
        Json::Number(number) => {
            Number::parse(&number.to_string()).map_or_else(|| Partial::inexact_number(place).into(), Value::Number)
        }
        Json::String(text) => text.into(),
        Json::Array(items) => items.into_iter().map(|item| from_json(item, place)).collect(),
        Json::Object(members) => members.into_iter().map(|(name, it)| (name, from_json(it, place))).collect(),
    }
}

/// An unknown value in it leaves a placeholder in the text. `None` if there is a lazy object in it.
pub(super) fn encode(value: &Value) -> Option<Value> {
    let mut unknown = Vec::new();
    let text = write(value, &mut unknown)?;
    Some(with_placeholders(text, &unknown))
}

/// An encoded value, whose text has a placeholder for each of `unknown`.
pub(super) fn with_placeholders(text: String, unknown: &[&Partial]) -> Value {
    let Some(first) = unknown.first() else { return text.into() };
    let causes = unknown.iter().map(|partial| partial.causes[0].clone()).collect();
    Partial { causes, guesses: [text].into(), is_error: first.is_error }.into()
}

fn write<'a>(value: &'a Value, unknown: &mut Vec<&'a Partial>) -> Option<String> {
    Some(match value {
        Value::Null => "null".to_owned(),
        Value::Bool(_) | Value::Number(_) => value.text()?,
        Value::String(text) => quoted(text),
        Value::List(items, _) | Value::Set(items) => {
            format!("[{}]", items.iter().map(|item| write(item, unknown)).collect::<Option<Vec<_>>>()?.join(","))
        }
        Value::Object(members, _) => {
            let members = members.iter().map(|(name, it)| Some(format!("{}:{}", quoted(name), write(it, unknown)?)));
            format!("{{{}}}", members.collect::<Option<Vec<_>>>()?.join(","))
        }
        Value::Lazy(_) => return None,
        Value::Unknown(partial) => {
            unknown.push(partial);
            quoted(&partial.causes[0].placeholder())
        }
    })
}

/// A string as Go writes it, which escapes what is special in HTML and JavaScript.
pub(super) fn quoted(text: &str) -> String {
    let escape = |json: String, special: char| json.replace(special, &format!("\\u{:04x}", u32::from(special)));
    ['<', '>', '&', '\u{2028}', '\u{2029}'].into_iter().fold(Json::from(text).to_string(), escape)
}
