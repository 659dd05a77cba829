//! HCL 1, the syntax of the CLI configuration.
//!
//! It does not tell blocks from objects: `a "b" { … }` means `a = { b = { … } }`, and is read as that.

use super::cursor::Cursor;
use super::{Constant, Entry, Kind, SourceText, Value};
use crate::InputError;

/// A string literal for a CLI configuration, with its quotes.
pub fn quote(text: &str) -> String {
    let mut literal = String::from('"');
    for (offset, character) in text.char_indices() {
        // After `${`, HCL 1 ignores escapes and quotes until the braces balance. That is only safe for a variable.
        let opens_raw_text = text[offset..]
            .strip_prefix("${")
            .is_some_and(|rest| !rest.trim_start_matches(|next: char| next.is_ascii_alphanumeric()).starts_with('}'));
        match character {
            '"' | '\\' | '\n' | '\r' | '\t' => literal.extend(character.escape_default()),
            // HCL 1 reserves U+E123 for its own use.
            _ if opens_raw_text || character.is_control() || character == '\u{e123}' => {
                literal.extend(["\\u", &format!("{:04x}", u32::from(character))]);
            }
            _ => literal.push(character),
        }
    }
    literal + "\""
}

pub(super) fn parse(source: &SourceText) -> Result<Vec<Entry<'_>>, InputError> {
    let mut cursor = Cursor::new(source);
    let entries = members(&mut cursor, entry)?;
    if cursor.peek().is_some() {
        Err(cursor.error("this bracket has no matching opening bracket; remove it"))
    } else {
        Ok(entries)
    }
}

/// Reads up to a closing bracket or the end of the file.
fn members<'a, T>(
    cursor: &mut Cursor<'a>,
    member: fn(&mut Cursor<'a>) -> Result<T, InputError>,
) -> Result<Vec<T>, InputError> {
    let mut members = Vec::new();
    loop {
        cursor.skip_lines()?;
        if matches!(cursor.peek(), None | Some('}' | ']')) {
            return Ok(members);
        }
        members.push(member(cursor)?);
        cursor.skip_lines()?;
        cursor.eat(",");
    }
}

fn entry<'a>(cursor: &mut Cursor<'a>) -> Result<Entry<'a>, InputError> {
    let offset = cursor.offset;
    let name = match word(cursor) {
        "" if cursor.at("\"") => string(cursor)?.into(),
        "" => return Err(cursor.expected("a name, `=` or `{`")),
        word => word.into(),
    };
    cursor.skip_lines()?;
    let value = if cursor.eat("=") || cursor.at("{") {
        value(cursor)?
    } else {
        let labelled = cursor.nested("", entry)?;
        cursor.value(offset, Kind::Object(vec![labelled]))
    };
    Ok(Entry { name, offset, value })
}

fn value<'a>(cursor: &mut Cursor<'a>) -> Result<Value<'a>, InputError> {
    cursor.skip_lines()?;
    let offset = cursor.offset;
    let kind = match cursor.peek() {
        Some('{') => {
            Kind::Object(cursor.nested("{", |cursor| {
                members(cursor, entry).and_then(|entries| cursor.expect("}").map(|()| entries))
            })?)
        }
        Some('[') => Kind::List(
            cursor
                .nested("[", |cursor| members(cursor, value).and_then(|values| cursor.expect("]").map(|()| values)))?,
        ),
        Some('"') => Kind::Constant(Constant::String(string(cursor)?)),
        Some('<') => Kind::Constant(Constant::String(heredoc(cursor)?)),
        _ => Kind::Constant(match word(cursor) {
            "true" => Constant::Bool(true),
            "false" => Constant::Bool(false),
            word if word.trim_start_matches(['-', '.']).starts_with(|first: char| first.is_ascii_digit()) => {
                Constant::Number(word.to_owned())
            }
            _ => return Err(cursor.expected("a value, such as a string in double quotes")),
        }),
    };
    Ok(cursor.value(offset, kind))
}

fn word<'a>(cursor: &mut Cursor<'a>) -> &'a str {
    cursor.take_while(|character| character.is_alphanumeric() || matches!(character, '_' | '-' | '+' | '.'))
}

fn string(cursor: &mut Cursor<'_>) -> Result<String, InputError> {
    let start = cursor.offset;
    cursor.expect("\"")?;
    let mut text = String::new();
    let mut open_braces = 0_usize;
    loop {
        if open_braces == 0 && cursor.eat("${") {
            text.push_str("${");
            open_braces = 1;
        }
        match (cursor.advance(), open_braces) {
            (None, _) | (Some('\n'), 0) => {
                return Err(cursor.source.error(start, "this string is not closed; add the `\"`"));
            }
            (Some('"'), 0) => return Ok(text),
            (Some('\\'), 0) => text.push(
                escape(cursor)
                    .ok_or_else(|| cursor.error("unknown escape in a string; write a backslash as `\\\\`"))?,
            ),
            (Some(character), _) => {
                match character {
                    '{' if open_braces > 0 => open_braces += 1,
                    '}' if open_braces > 0 => open_braces -= 1,
                    _ => {}
                }
                text.push(character);
            }
        }
    }
}

/// Go's escapes, after the backslash.
fn escape(cursor: &mut Cursor<'_>) -> Option<char> {
    let (digits, radix) = match cursor.advance()? {
        'x' => (2, 16),
        'u' => (4, 16),
        'U' => (8, 16),
        '0'..='7' => {
            cursor.offset -= 1;
            (3, 8)
        }
        letter => return "\x07\x08\x0c\n\r\t\x0b\\\"".chars().nth("abfnrtv\\\"".find(letter)?),
    };
    let code = u32::from_str_radix(cursor.rest().get(..digits)?, radix).ok()?;
    cursor.offset += digits;
    char::from_u32(code)
}

fn heredoc(cursor: &mut Cursor<'_>) -> Result<String, InputError> {
    let start = cursor.offset;
    cursor.expect("<<")?;
    let is_indented = cursor.eat("-");
    let marker = word(cursor);
    let mut lines = Vec::new();
    while cursor.eat("\n") {
        let line = cursor.take_while(|character| character != '\n');
        if line.trim() == marker {
            let indent = if is_indented { &line[..line.len() - line.trim_start().len()] } else { "" };
            return Ok(lines
                .into_iter()
                .flat_map(|line: &str| [line.strip_prefix(indent).unwrap_or(line), "\n"])
                .collect());
        }
        lines.push(line);
    }
    Err(cursor.source.error(start, "this heredoc is not closed; add a line with only its marker"))
}
