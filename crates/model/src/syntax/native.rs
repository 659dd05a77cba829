//! HCL's native syntax. Expressions are checked and delimited; only lists and objects are parsed into their parts.

use std::borrow::Cow;
use std::collections::HashSet;

use super::constant::Variables;
use super::cursor::Cursor;
use super::{Constant, Entry, Kind, SourceText, Value};
use crate::InputError;
use crate::error::excerpt;

/// Longer operators come before their prefixes.
const BINARY_OPERATORS: [&str; 13] = ["==", "!=", "<=", ">=", "&&", "||", "<", ">", "+", "-", "*", "/", "%"];

/// Keys can nest, so decoding long ones would read the same text again at each level.
const MAX_DECODED_NAME_LENGTH: usize = 256;

/// What a line end means: in bodies and objects it ends an expression, within other brackets it is a space.
#[derive(Clone, Copy)]
enum LineEnd {
    Ends,
    Space,
}

pub(super) fn parse(source: &SourceText) -> Result<Vec<Entry<'_>>, InputError> {
    let mut cursor = Cursor::new(source);
    let entries = body(&mut cursor)?;
    if cursor.at("}") { Err(cursor.error("this `}` has no matching `{`; remove it")) } else { Ok(entries) }
}

fn body<'a>(cursor: &mut Cursor<'a>) -> Result<Vec<Entry<'a>>, InputError> {
    let mut entries = Vec::new();
    let mut attributes = HashSet::new();
    loop {
        cursor.skip_lines()?;
        if matches!(cursor.peek(), None | Some('}')) {
            return Ok(entries);
        }
        let offset = cursor.offset;
        let name = identifier(cursor).ok_or_else(|| cursor.expected("an argument or a block, in a UTF-8 file"))?;
        cursor.skip_spaces()?;
        let value = if cursor.eat("=") {
            if !attributes.insert(name) {
                return Err(cursor.error(&format!("`{}` is set twice; remove one", excerpt(name))));
            }
            expression(cursor, LineEnd::Ends)?
        } else {
            let kind = block(cursor)?;
            cursor.value(offset, kind)
        };
        entries.push(Entry { name: name.into(), offset, value });
        cursor.skip_spaces()?;
        if !matches!(cursor.peek(), None | Some('\n' | '}')) {
            return Err(cursor.expected("the end of the line"));
        }
    }
}

fn block<'a>(cursor: &mut Cursor<'a>) -> Result<Kind<'a>, InputError> {
    let mut labels = Vec::new();
    while !cursor.at("{") {
        let start = cursor.offset;
        if cursor.at("\"") {
            quoted(cursor)?;
        } else if identifier(cursor).is_none() {
            return Err(cursor.expected("`=` for an argument or `{` for a block, in a UTF-8 file"));
        }
        labels.push(decode_name(cursor.since(start)));
        cursor.skip_spaces()?;
    }
    let body = cursor.nested("{", |cursor| {
        let entries = body(cursor)?;
        cursor.expect("}").map(|()| entries)
    })?;
    Ok(Kind::Block { labels, body })
}

/// The value of a label or an object key. A computed key keeps its text, and so matches no name.
fn decode_name(text: &str) -> Cow<'_, str> {
    if text.len() <= MAX_DECODED_NAME_LENGTH
        && text.contains(['\\', '(', '$', '%'])
        && let Some(Constant::String(name)) = Constant::of_literal(text, Variables::Rejected)
    {
        return name.into();
    }
    text.trim_matches('"').into()
}

fn is_identifier_part(character: char) -> bool {
    character.is_ascii_alphanumeric()
        || matches!(character, '_' | '-')
        || (!character.is_ascii() && !character.is_whitespace())
}

fn identifier<'a>(cursor: &mut Cursor<'a>) -> Option<&'a str> {
    cursor.peek().filter(|first| first.is_alphabetic() || *first == '_')?;
    Some(cursor.take_while(is_identifier_part))
}

fn keyword(cursor: &mut Cursor<'_>, word: &str) -> bool {
    cursor.rest().strip_prefix(word).is_some_and(|after| !after.starts_with(is_identifier_part)) && cursor.eat(word)
}

fn skip(cursor: &mut Cursor<'_>, line_end: LineEnd) -> Result<(), InputError> {
    match line_end {
        LineEnd::Ends => cursor.skip_spaces(),
        LineEnd::Space => cursor.skip_lines(),
    }
}

/// Reads an expression and the space after it. Precedence does not change where an expression ends, so a chain of
/// operators and conditionals is a loop, and needs no recursion.
fn expression<'a>(cursor: &mut Cursor<'a>, line_end: LineEnd) -> Result<Value<'a>, InputError> {
    skip(cursor, line_end)?;
    let start = cursor.offset;
    let mut open_conditionals = 0_usize;
    loop {
        while cursor.eat("-") || cursor.eat("!") {
            skip(cursor, line_end)?;
        }
        let is_first = cursor.offset == start;
        let mut collection = term(cursor, line_end)?.filter(|_| is_first);
        let mut text = cursor.since(start);
        skip(cursor, line_end)?;
        while traversal_step(cursor, line_end)? {
            (collection, text) = (None, cursor.since(start));
            skip(cursor, line_end)?;
        }
        if cursor.eat("?") {
            open_conditionals += 1;
        } else if open_conditionals > 0 && cursor.eat(":") {
            open_conditionals -= 1;
        } else if !BINARY_OPERATORS.iter().any(|operator| cursor.eat(operator)) {
            if open_conditionals > 0 {
                return Err(cursor.expected("the `:` of a conditional"));
            }
            let value = cursor.value(start, collection.unwrap_or(Kind::Expression(text)));
            return Ok(Value { end: start + text.len(), ..value });
        }
        skip(cursor, line_end)?;
    }
}

/// Reads one operand, and returns it if it is a literal list or object.
fn term<'a>(cursor: &mut Cursor<'a>, line_end: LineEnd) -> Result<Option<Kind<'a>>, InputError> {
    match cursor.peek() {
        Some('[') => return cursor.nested("[", list),
        Some('{') => return cursor.nested("{", object),
        Some('(') => cursor.nested("(", |cursor| expression_until(cursor, ")"))?,
        Some('"') => quoted(cursor)?,
        Some('<') if cursor.at("<<") => heredoc(cursor)?,
        Some('0'..='9') => number(cursor),
        _ => variable_or_call(cursor, line_end)?,
    }
    Ok(None)
}

fn expression_until(cursor: &mut Cursor<'_>, closing: &str) -> Result<(), InputError> {
    expression(cursor, LineEnd::Space)?;
    cursor.expect(closing)
}

fn number(cursor: &mut Cursor<'_>) {
    for mark in ["", ".", "e", "E", "e+", "E+", "e-", "E-"] {
        if cursor.rest().strip_prefix(mark).is_some_and(|rest| rest.starts_with(|next: char| next.is_ascii_digit())) {
            cursor.eat(mark);
            cursor.take_while(|character| character.is_ascii_digit());
        }
    }
}

fn variable_or_call(cursor: &mut Cursor<'_>, line_end: LineEnd) -> Result<(), InputError> {
    loop {
        identifier(cursor).ok_or_else(|| cursor.expected("a value"))?;
        let end = cursor.offset;
        skip(cursor, line_end)?;
        if cursor.at("(") {
            return cursor.nested("(", |cursor| items(cursor, ")").map(drop));
        }
        if !cursor.eat("::") {
            cursor.offset = end;
            return Ok(());
        }
        skip(cursor, line_end)?;
    }
}

/// Reads an attribute access, an index or a splat, if one follows.
fn traversal_step(cursor: &mut Cursor<'_>, line_end: LineEnd) -> Result<bool, InputError> {
    if cursor.at("[") {
        cursor.nested("[", |cursor| {
            cursor.skip_lines()?;
            if !cursor.eat("*") {
                expression(cursor, LineEnd::Space)?;
            }
            cursor.skip_lines()?;
            cursor.expect("]")
        })?;
    } else if !cursor.at("...") && cursor.eat(".") {
        skip(cursor, line_end)?;
        // In `a.0-1` the dash is a minus sign, because an index is a number and not a name.
        if cursor.rest().starts_with(|first: char| first.is_ascii_digit()) {
            number(cursor);
        } else if !cursor.eat("*") && cursor.take_while(is_identifier_part).is_empty() {
            return Err(cursor.expected("a name after the `.`"));
        }
    } else {
        return Ok(false);
    }
    Ok(true)
}

fn items<'a>(cursor: &mut Cursor<'a>, closing: &str) -> Result<Vec<Value<'a>>, InputError> {
    let mut values = Vec::new();
    loop {
        cursor.skip_lines()?;
        if cursor.eat(closing) {
            return Ok(values);
        }
        values.push(expression(cursor, LineEnd::Space)?);
        if !cursor.eat(",") && !cursor.eat("...") && !cursor.at(closing) {
            return Err(cursor.expected(&format!("`,` or `{closing}`")));
        }
    }
}

fn list<'a>(cursor: &mut Cursor<'a>) -> Result<Option<Kind<'a>>, InputError> {
    if for_expression(cursor, "]")? { Ok(None) } else { Ok(Some(Kind::List(items(cursor, "]")?))) }
}

fn object<'a>(cursor: &mut Cursor<'a>) -> Result<Option<Kind<'a>>, InputError> {
    if for_expression(cursor, "}")? {
        return Ok(None);
    }
    let mut entries = Vec::new();
    while !cursor.eat("}") {
        let offset = cursor.offset;
        let name = match expression(cursor, LineEnd::Ends)?.kind {
            Kind::Expression(text) => decode_name(text),
            _ => Cow::Borrowed(""),
        };
        if !cursor.eat("=") && !cursor.eat(":") {
            return Err(cursor.expected("`=` after the key"));
        }
        entries.push(Entry { name, offset, value: expression(cursor, LineEnd::Ends)? });
        if !cursor.eat(",") && !cursor.at("\n") && !cursor.at("}") {
            return Err(cursor.expected("`,`, a new line or `}`"));
        }
        cursor.skip_lines()?;
    }
    Ok(Some(Kind::Object(entries)))
}

/// Reads a `for` expression to its closing bracket, if one follows.
fn for_expression(cursor: &mut Cursor<'_>, closing: &str) -> Result<bool, InputError> {
    cursor.skip_lines()?;
    if !keyword(cursor, "for") {
        return Ok(false);
    }
    for_header(cursor)?;
    cursor.expect(":")?;
    if closing == "}" {
        expression_until(cursor, "=>")?;
    }
    expression(cursor, LineEnd::Space)?;
    cursor.eat("...");
    cursor.skip_lines()?;
    if keyword(cursor, "if") {
        expression(cursor, LineEnd::Space)?;
    }
    cursor.expect(closing).map(|()| true)
}

/// `key, value in collection`.
fn for_header(cursor: &mut Cursor<'_>) -> Result<(), InputError> {
    loop {
        cursor.skip_lines()?;
        identifier(cursor).ok_or_else(|| cursor.expected("a name after `for`"))?;
        cursor.skip_lines()?;
        if keyword(cursor, "in") {
            return expression(cursor, LineEnd::Space).map(drop);
        }
        if !cursor.eat(",") {
            return Err(cursor.expected("`in`"));
        }
    }
}

fn quoted(cursor: &mut Cursor<'_>) -> Result<(), InputError> {
    let start = cursor.offset;
    cursor.expect("\"")?;
    loop {
        cursor.take_while(|character| !matches!(character, '"' | '\\' | '\n' | '$' | '%'));
        if template_sequence(cursor)? {
            continue;
        }
        match cursor.advance() {
            Some('"') => return Ok(()),
            Some('\\') if cursor.rest().starts_with(['n', 'r', 't', '"', '\\', 'u', 'U']) => cursor.offset += 1,
            Some('\\') => return Err(cursor.error("unknown escape in a string; write a backslash as `\\\\`")),
            None | Some('\n') => return Err(cursor.source.error(start, "this string is not closed; add the `\"`")),
            Some(_) => {}
        }
    }
}

fn heredoc(cursor: &mut Cursor<'_>) -> Result<(), InputError> {
    let start = cursor.offset;
    cursor.expect("<<")?;
    cursor.eat("-");
    let marker = identifier(cursor).ok_or_else(|| cursor.expected("a heredoc's marker, such as `EOT`"))?;
    if !cursor.at("\n") {
        return Err(cursor.expected("the end of the line after a heredoc's marker"));
    }
    loop {
        cursor.take_while(|character| !matches!(character, '\n' | '$' | '%'));
        if template_sequence(cursor)? {
            continue;
        }
        match cursor.advance() {
            Some('\n') if cursor.rest().lines().next().is_some_and(|line| line.trim() == marker) => {
                cursor.take_while(char::is_whitespace);
                return cursor.expect(marker);
            }
            Some(_) => {}
            None => {
                let message = format!("this heredoc is not closed; add a line with only `{}`", excerpt(marker));
                return Err(cursor.source.error(start, message));
            }
        }
    }
}

/// Reads an interpolation, a directive or the escape of one, if one follows.
fn template_sequence(cursor: &mut Cursor<'_>) -> Result<bool, InputError> {
    let Some(opening) = ["${", "%{"].into_iter().find(|opening| cursor.at(opening)) else {
        return Ok(cursor.eat("$${") || cursor.eat("%%{"));
    };
    cursor.nested(opening, |cursor| {
        cursor.eat("~");
        cursor.skip_lines()?;
        if opening == "${" || keyword(cursor, "if") {
            expression(cursor, LineEnd::Space)?;
        } else if keyword(cursor, "for") {
            for_header(cursor)?;
        } else if !["else", "endif", "endfor"].iter().any(|word| keyword(cursor, word)) {
            return Err(
                cursor.expected("`if`, `else`, `endif`, `for` or `endfor` after `%{`; write a literal `%{` as `%%{`")
            );
        }
        cursor.skip_lines()?;
        cursor.eat("~");
        cursor.expect("}").map(|()| true)
    })
}
