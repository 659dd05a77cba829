//! JSON. `serde_json` validates the text and decodes its scalars; the walk here adds what it drops: offsets, and
//! repeated keys, which stand for repeated blocks.

use serde::de::IgnoredAny;

use super::cursor::Cursor;
use super::{Constant, Entry, Kind, SourceText, Value};
use crate::InputError;

pub(super) fn parse(source: &SourceText) -> Result<Vec<Entry<'_>>, InputError> {
    serde_json::from_str::<IgnoredAny>(&source.text)
        .map_err(|error| source.error(source.line_start(error.line()), format!("invalid JSON: {error}")))?;
    let root = value(&mut Cursor::new(source))?;
    let bodies = match root.kind {
        Kind::List(bodies) => bodies,
        _ => vec![root],
    };
    let mut entries = Vec::new();
    for body in bodies {
        match body.kind {
            Kind::Object(more) => entries.extend(more),
            _ => return Err(body.error("the file must contain a JSON object; start it with `{`")),
        }
    }
    Ok(entries)
}

fn value<'a>(cursor: &mut Cursor<'a>) -> Result<Value<'a>, InputError> {
    skip_punctuation(cursor);
    let offset = cursor.offset;
    let kind = match cursor.peek() {
        Some('{') => Kind::Object(cursor.nested("{", |cursor| members(cursor, "}", entry))?),
        Some('[') => Kind::List(cursor.nested("[", |cursor| members(cursor, "]", value))?),
        Some('"') => Kind::Constant(Constant::String(string(cursor)?)),
        _ => Kind::Constant(
            match cursor.take_while(|character| character.is_alphanumeric() || "+-.".contains(character)) {
                "null" => Constant::Null,
                "true" => Constant::Bool(true),
                "false" => Constant::Bool(false),
                number => Constant::Number(number.to_owned()),
            },
        ),
    };
    Ok(cursor.value(offset, kind))
}

fn entry<'a>(cursor: &mut Cursor<'a>) -> Result<Entry<'a>, InputError> {
    Ok(Entry { offset: cursor.offset, name: string(cursor)?.into(), value: value(cursor)? })
}

fn members<'a, T>(
    cursor: &mut Cursor<'a>,
    closing: &str,
    member: fn(&mut Cursor<'a>) -> Result<T, InputError>,
) -> Result<Vec<T>, InputError> {
    let mut members = Vec::new();
    loop {
        skip_punctuation(cursor);
        if cursor.eat(closing) {
            return Ok(members);
        }
        members.push(member(cursor)?);
    }
}

fn string(cursor: &mut Cursor<'_>) -> Result<String, InputError> {
    let mut strings = serde_json::Deserializer::from_str(cursor.rest()).into_iter();
    let string = strings.next().and_then(Result::ok);
    let string = string.ok_or_else(|| cursor.error("invalid JSON: a `\\u` escape is an incomplete surrogate pair"))?;
    cursor.offset += strings.byte_offset();
    Ok(string)
}

/// The text is known to be valid, so commas and colons can be skipped.
fn skip_punctuation(cursor: &mut Cursor<'_>) {
    cursor.take_while(|character| character.is_whitespace() || matches!(character, ',' | ':'));
}
