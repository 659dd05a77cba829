//! The functions whose arguments are all strings, or are converted to strings. Each gives `None` if it is not sure.

use std::collections::HashSet;

use super::budget::{Budget, MAX_TEXT_LENGTH};
use super::json;
use super::number::Number;
use super::patterns::Search;
use super::value::{Typing, Value};

/// Each piece of a string takes far more memory than its text, and the budget is charged only afterwards.
const MAX_PIECES: usize = 1 << 20;

pub(super) fn call(name: &str, texts: &[&str], budget: &Budget) -> Option<Value> {
    Some(match (name, texts) {
        ("lower", [text]) => each_letter(text, char::to_lowercase)?.into(),
        ("upper", [text]) => each_letter(text, char::to_uppercase)?.into(),
        ("tostring", [text]) => (*text).into(),
        ("tobool", [text]) => Value::Bool(text.parse().ok()?),
        ("tonumber", [text]) => Value::Number(Number::parse(text)?),
        ("trimspace", [text]) => text.trim().into(),
        ("chomp", [text]) => text.trim_end_matches(['\r', '\n']).into(),
        ("trim", [text, set]) => {
            let set: HashSet<_> = set.chars().collect();
            text.trim_matches(|next| set.contains(&next)).into()
        }
        ("trimprefix", [text, prefix]) => text.strip_prefix(prefix).unwrap_or(text).into(),
        ("trimsuffix", [text, suffix]) => text.strip_suffix(suffix).unwrap_or(text).into(),
        ("startswith", [text, prefix]) => Value::Bool(text.starts_with(prefix)),
        ("endswith", [text, suffix]) => Value::Bool(text.ends_with(suffix)),
        ("strcontains", [text, part]) => Value::Bool(text.contains(part)),
        ("split", [separator, text]) if !separator.is_empty() && text.matches(separator).count() < MAX_PIECES => {
            text.split(separator).map(Value::from).collect::<Value>().typed(Typing::Uncertain)
        }
        ("substr", [text, offset, length]) => substring(text, offset.parse().ok()?, length.parse().ok()?)?.into(),
        ("indent", [width, text]) => {
            let width = width.parse().ok().filter(|width| *width < 1000)?;
            replace(text, "\n", &format!("\n{}", " ".repeat(width)))?.into()
        }
        ("replace", [text, old, new]) => match old.strip_prefix('/').and_then(|rest| rest.strip_suffix('/')) {
            Some(pattern) => Search::new(pattern, text, budget)?.replace(new)?.into(),
            None => replace(text, old, new)?.into(),
        },
        ("regexall", [pattern, text]) => Search::new(pattern, text, budget)?.with_valid_groups()?.all()?,
        ("urlencode", [text]) => url_encoded(text).into(),
        ("basename", [path]) => basename(path).into(),
        ("dirname", [path]) => dirname(path).into(),
        _ => return None,
    })
}

/// Go maps one letter to one letter, where Unicode may give several.
fn each_letter<I: ExactSizeIterator<Item = char>>(text: &str, map: fn(char) -> I) -> Option<String> {
    text.chars().map(map).map(|mut letters| letters.next().filter(|_| letters.len() == 0)).collect()
}

/// tofu counts grapheme clusters. Below the combining marks, only CR LF is more than one character.
pub(super) fn length(text: &str) -> Option<usize> {
    (text.chars().all(|next| next < '\u{300}') && !text.contains("\r\n")).then(|| text.chars().count())
}

fn substring(text: &str, offset: isize, count: isize) -> Option<String> {
    let total = length(text)?;
    let start = match usize::try_from(offset) {
        Ok(start) => start,
        Err(_) => total.checked_add_signed(offset).filter(|_| count != 0)?,
    };
    Some(text.chars().skip(start).take(count.try_into().unwrap_or(usize::MAX)).collect())
}

fn replace(text: &str, old: &str, new: &str) -> Option<String> {
    (text.matches(old).count().checked_mul(new.len())? <= MAX_TEXT_LENGTH).then(|| text.replace(old, new))
}

/// Only the verbs `%s`, `%d`, `%v` and `%q`, without flags.
pub(super) fn format(pattern: &str, values: &[Value]) -> Option<String> {
    let mut text = String::new();
    let mut rest = pattern;
    let mut values = values.iter();
    while let Some((before, after)) = rest.split_once('%') {
        text.push_str(before);
        text.push_str(&match after.chars().next()? {
            '%' => "%".to_owned(),
            's' => values.next()?.text()?,
            'd' => values.next()?.number()?.integer()?.to_string(),
            'v' => values.next().filter(|value| !matches!(value, Value::Number(it) if !it.is_short()))?.text()?,
            'q' => json::quoted(&values.next()?.text()?),
            _ => return None,
        });
        rest = &after[1..];
    }
    values.next().is_none().then(|| text + rest)
}

/// Go escapes `*` and keeps `~`, which is the reverse of what the URL standard does.
fn url_encoded(text: &str) -> String {
    url::form_urlencoded::byte_serialize(text.as_bytes()).collect::<String>().replace('*', "%2A").replace("%7E", "~")
}

fn basename(path: &str) -> &str {
    match path.trim_end_matches('/').rsplit('/').next() {
        _ if path.is_empty() => ".",
        None | Some("") => "/",
        Some(name) => name,
    }
}

fn dirname(path: &str) -> String {
    clean_path(&path[..path.rfind('/').map_or(0, |last| last + 1)])
}

/// The shortest path with the same meaning, as Go works it out from the text alone.
pub(crate) fn clean_path(path: &str) -> String {
    let mut segments = Vec::new();
    for segment in path.split('/').filter(|segment| !["", "."].contains(segment)) {
        let is_cancelled =
            segment == ".." && (segments.pop_if(|last| *last != "..").is_some() || path.starts_with('/'));
        if !is_cancelled {
            segments.push(segment);
        }
    }
    match segments.join("/") {
        joined if path.starts_with('/') => format!("/{joined}"),
        joined if joined.is_empty() => ".".to_owned(),
        joined => joined,
    }
}
