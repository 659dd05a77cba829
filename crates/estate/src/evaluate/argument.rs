//! An expression of a file in either syntax. It is parsed only when its value is needed.

use std::collections::HashSet;
use std::sync::OnceLock;

use hcl::edit::expr::Expression;
use model::syntax::{self, Constant, Entry, Kind, SourceText, Syntax};
use model::{InputError, Place};

use super::parse;
use super::value::Value;

/// `hcl-rs` takes quadratic time over an object's keys.
const MAX_EXPRESSION_LENGTH: usize = 128 << 10;
/// `hcl-rs` rejects anything deeper.
const MAX_PARSER_DEPTH: usize = 64;
/// Wraps a template that was made into a heredoc, and removes the [`TEMPLATE_END`] that this added.
pub(super) const TEMPLATE_FUNCTION: &str = "tofumirror_template";
/// A heredoc always ends with a line break. The dot keeps a strip marker from removing that.
pub(super) const TEMPLATE_END: &str = ".\n";
const HEREDOC_MARKER: &str = "TOFUMIRROR_END_OF_TEMPLATE";

pub(crate) struct Argument {
    pub(crate) place: Place,
    /// In native syntax, whatever the file's syntax is.
    text: String,
    parsed: OnceLock<Option<Expression>>,
    /// Its value, once that has turned out to be the same for every unit that evaluates it.
    pub(super) constant: OnceLock<Value>,
}

/// What a string means in a JSON file.
#[derive(Clone, Copy)]
pub(crate) enum JsonStrings {
    Templates,
    /// Where tofu allows no variables, it does not look for `${`.
    Literals,
}

impl Argument {
    /// Fails if a JSON string is not a valid template.
    pub(crate) fn of(entry: &Entry<'_>, strings: JsonStrings) -> Result<Self, InputError> {
        Ok(Self::new(entry.place(), native_text(&entry.value, strings)?))
    }

    /// Like [`Argument::of`], for a value that has no name, such as an item of a list.
    pub(crate) fn of_value(value: &syntax::Value<'_>, strings: JsonStrings) -> Result<Self, InputError> {
        Ok(Self::new(value.place(), native_text(value, strings)?))
    }

    /// The text of a file for `templatefile`.
    pub(crate) fn template(place: Place, text: &str) -> Option<Self> {
        Some(Self::new(place, template_expression(text)?))
    }

    /// A type constraint, which JSON has in a string.
    pub(crate) fn of_type(entry: &Entry<'_>) -> Option<Self> {
        Self::of_text(entry.place(), entry.value.native_text().unwrap_or(entry.value.text()))
    }

    /// `None` unless the text is one expression in native syntax.
    pub(crate) fn of_text(place: Place, text: &str) -> Option<Self> {
        is_one_expression(text).then(|| Self::new(place, text.to_owned()))
    }

    /// Whether it is a type constraint for a single value.
    pub(crate) fn is_primitive_type(&self) -> bool {
        ["string", "number", "bool"].contains(&&*self.text)
    }

    fn new(place: Place, text: String) -> Self {
        Self { place, text, parsed: OnceLock::new(), constant: OnceLock::new() }
    }

    /// What parsing it counts for in a budget. Each `=` or `:` may belong to a key.
    pub(super) fn cost(&self) -> usize {
        if self.text.len() > MAX_EXPRESSION_LENGTH {
            return 0;
        }
        self.text.len() * 8 + (self.text.matches(['=', ':']).count() / 2).pow(2)
    }

    /// At least the number of levels that `hcl-rs` recurses to parse it.
    pub(super) fn nesting(&self) -> usize {
        self.text.matches(['(', '[', '{', '?', '!', '-']).take(MAX_PARSER_DEPTH).count()
    }

    /// `None` if it is too long, or if `hcl-rs` rejects it.
    pub(super) fn expression(&self) -> Option<&Expression> {
        let parse = || (self.text.len() <= MAX_EXPRESSION_LENGTH).then(|| parse::expression(&self.text))?;
        self.parsed.get_or_init(parse).as_ref()
    }
}

/// Our own parser checks text that it has not seen as an expression, because that limits the nesting.
fn is_one_expression(text: &str) -> bool {
    SourceText::new("", format!("a = {text}\n").as_bytes(), Syntax::Native).is_ok_and(|source| {
        source.parse().is_ok_and(|entries| matches!(&entries[..], [only] if only.value.native_text() == Some(text)))
    })
}

/// An expression whose value is that of the template.
fn template_expression(template: &str) -> Option<String> {
    let lines = template.replace("\r\n", "\n");
    let call = format!("{TEMPLATE_FUNCTION}(<<{HEREDOC_MARKER}\n{lines}{TEMPLATE_END}{HEREDOC_MARKER}\n)");
    (!template.contains(HEREDOC_MARKER) && is_one_expression(&call)).then_some(call)
}

fn native_text(value: &syntax::Value<'_>, strings: JsonStrings) -> Result<String, InputError> {
    let string = |text: &str| match strings {
        JsonStrings::Literals => Ok(quoted(text)),
        JsonStrings::Templates if !text.contains("${") && !text.contains("%{") => Ok(quoted(text)),
        JsonStrings::Templates => template_expression(text)
            .ok_or_else(|| value.error("this string is not a valid template; write a literal `${` as `$${`")),
    };
    Ok(match &value.kind {
        Kind::List(items) => {
            let items = items.iter().map(|item| native_text(item, strings)).collect::<Result<Vec<_>, _>>()?;
            format!("[{}\n]", items.join("\n,"))
        }
        Kind::Object(entries) => {
            // `hcl-rs` rejects a repeated key, of which HCL takes the last.
            let mut keys = HashSet::new();
            let mut members = Vec::new();
            for entry in entries.iter().rev() {
                let key = match entry.native_key() {
                    Some(key) => key.to_owned(),
                    None => format!("({}) = ", string(&entry.name)?),
                };
                if keys.insert(key.trim_end_matches(['=', ':', ' ', '\t']).to_owned()) {
                    members.push(key + &native_text(&entry.value, strings)? + "\n");
                }
            }
            members.reverse();
            format!("{{{}}}", members.concat())
        }
        Kind::Constant(Constant::String(text)) => string(text)?,
        Kind::Constant(constant) => constant.clone().into_text().unwrap_or_else(|| "null".to_owned()),
        Kind::Expression(_) | Kind::Block { .. } => value.text().to_owned(),
    })
}

/// A string literal in native syntax.
fn quoted(text: &str) -> String {
    let mut literal = String::from('"');
    for character in text.chars() {
        if matches!(character, '"' | '\\' | '$' | '%') || character.is_control() {
            literal.extend(["\\u", &format!("{:04x}", u32::from(character))]);
        } else {
            literal.push(character);
        }
    }
    literal + "\""
}
