//! Values to and from YAML.

use model::Place;

use super::json::{from_json, with_placeholders};
use super::unknown::{PLACEHOLDER, Partial};
use super::value::Value;

/// tofu folds a longer line at a space.
const LINE_WIDTH: usize = 80;
/// It writes a longer key in another form.
const MAX_KEY_LENGTH: usize = 100;

/// `None` if the text is not valid, or has a tag.
pub(super) fn decode(text: &str, place: &Place) -> Option<Value> {
    let is_separator = |next: char| next.is_whitespace() || ",[]{}".contains(next);
    let mut marked = String::with_capacity(text.len());
    for piece in text.split_inclusive(is_separator) {
        let word = piece.trim_end_matches(is_separator);
        if word.starts_with("!!") {
            return None;
        }
        marked.extend([if is_disputed(word) { PLACEHOLDER } else { "" }, piece]);
    }
    let value = from_json(serde_saphyr::from_str(&marked).ok()?, place);
    Some(if marked.len() == text.len() { value } else { without_marked(value, place) })
}

/// Whether a word without quotes may mean one thing to our parser, and another to some version of tofu.
fn is_disputed(word: &str) -> bool {
    const WORDS: [&str; 9] = ["y", "n", "yes", "no", "on", "off", "true", "false", "null"];
    let (word, is_key) = word.strip_suffix(':').map_or((word, false), |key| (key, true));
    if let Some(lower) = WORDS.iter().find(|it| it.eq_ignore_ascii_case(word)) {
        let is_usual = word[1..] == lower[1..] || word == lower.to_uppercase();
        return !is_usual || (is_key && !["true", "false"].contains(&word));
    }
    let digits = word.trim_start_matches(['-', '+']);
    let has_only = |others: &str| digits.chars().all(|next| next.is_ascii_digit() || others.contains(next));
    let is_date = digits.find('-') == Some(4) && has_only("-:.TtZ+");
    let is_unusual =
        digits.contains('_') || digits.starts_with("0b") || (digits.starts_with('0') && has_only("") && digits != "0");
    // tofu turns a key that is a number back into text, which need not be the same text.
    let is_number = has_only("_.b") && digits.matches('.').count() < 2 && (is_unusual || (is_key && !has_only("")));
    digits.starts_with(|first: char| first.is_ascii_digit()) && (is_date || is_number)
}

fn without_marked(value: Value, place: &Place) -> Value {
    let unknown =
        || Partial::unknown(place, "a YAML value without quotes, such as a date, has no certain meaning").into();
    match value {
        Value::String(text) if text.contains(PLACEHOLDER) => unknown(),
        Value::Object(members, _) if members.keys().any(|key| key.contains(PLACEHOLDER)) => unknown(),
        Value::Object(members, _) => {
            members.iter().map(|(key, it)| (key.clone(), without_marked(it.clone(), place))).collect()
        }
        Value::List(items, _) => items.iter().map(|item| without_marked(item.clone(), place)).collect(),
        other => other,
    }
}

/// An unknown value in it leaves a placeholder in the text. `None` if tofu would fold or escape a string.
pub(super) fn encode(value: &Value) -> Option<Value> {
    let mut writer = Writer::default();
    writer.value(value, 0)?;
    // A document that is one bare word gets an end marker.
    if matches!(value, Value::Null | Value::Bool(_) | Value::Number(_)) {
        writer.text.push_str("...\n");
    }
    let is_folded =
        |line: &str| line.len() > LINE_WIDTH && line.split('"').skip(1).step_by(2).any(|it| it.contains(' '));
    (!writer.text.lines().any(is_folded)).then(|| with_placeholders(writer.text, &writer.unknown))
}

#[derive(Default)]
struct Writer<'a> {
    text: String,
    unknown: Vec<&'a Partial>,
}

impl<'a> Writer<'a> {
    /// Continues the current line, which has reached the column `indent` if the value has several.
    fn value(&mut self, value: &'a Value, indent: usize) -> Option<()> {
        let scalar = match value {
            Value::Null => "null".to_owned(),
            Value::Bool(_) | Value::Number(_) => value.text()?,
            Value::String(text) => quoted(text)?,
            Value::Lazy(_) => return None,
            Value::Unknown(partial) => {
                self.unknown.push(partial);
                quoted(&partial.causes[0].placeholder())?
            }
            _ if has_lines(value) => return self.lines(value, indent),
            Value::Object(..) => "{}".to_owned(),
            Value::List(..) | Value::Set(_) => "[]".to_owned(),
        };
        self.text.extend([&scalar, "\n"]);
        Some(())
    }

    fn lines(&mut self, collection: &'a Value, indent: usize) -> Option<()> {
        let mut keys = collection.object().into_iter().flat_map(|members| members.keys());
        for (position, child) in collection.children().enumerate() {
            self.text.push_str(&" ".repeat(if position == 0 { 0 } else { indent }));
            let Some(key) = keys.next() else {
                self.text.push_str("- ");
                self.value(child, indent + 2)?;
                continue;
            };
            self.text.push_str(&quoted(key).filter(|key| key.len() <= MAX_KEY_LENGTH)?);
            // A list is not indented below its key.
            let inner = if child.object().is_some() { indent + 2 } else { indent };
            let (separator, width) = if has_lines(child) { (":\n", inner) } else { (":", 1) };
            self.text.extend([separator, &" ".repeat(width)]);
            self.value(child, inner)?;
        }
        Some(())
    }
}

fn has_lines(value: &Value) -> bool {
    value.children().next().is_some()
}

fn quoted(text: &str) -> Option<String> {
    let is_plain = |next: char| (' '..='~').contains(&next) && !matches!(next, '"' | '\\');
    text.chars().all(is_plain).then(|| format!("\"{text}\""))
}
