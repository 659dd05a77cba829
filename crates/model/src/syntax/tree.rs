//! The parsed form of a file, and typed access to it with errors that name the line.

use std::borrow::Cow;
use std::fmt;
use std::ops::Range;
use std::str::FromStr;

use super::constant::Variables;
use super::{Constant, SourceText, Syntax};
use crate::error::excerpt;
use crate::{InputError, ParseError, Place};

pub enum Kind<'a> {
    /// A scalar of JSON or HCL 1.
    Constant(Constant),
    /// The text of a native expression that is not a plain list or object.
    Expression(&'a str),
    List(Vec<Value<'a>>),
    Object(Vec<Entry<'a>>),
    /// Only native syntax marks blocks. Elsewhere they are objects, nested once for each label.
    Block {
        labels: Vec<Cow<'a, str>>,
        body: Vec<Entry<'a>>,
    },
}

pub struct Value<'a> {
    pub(super) source: &'a SourceText,
    pub(super) offset: usize,
    pub(super) end: usize,
    pub kind: Kind<'a>,
}

impl<'a> Value<'a> {
    pub fn place(&self) -> Place {
        self.source.place(self.offset)
    }

    pub fn error(&self, message: impl fmt::Display) -> InputError {
        self.source.error(self.offset, message)
    }

    /// The value, if it is a literal.
    pub fn constant(&self) -> Option<Constant> {
        match &self.kind {
            Kind::Constant(constant) => Some(constant.clone()),
            Kind::Expression(text) => Constant::of_literal(text, Variables::Rejected),
            _ => None,
        }
    }

    /// A quoted string in native syntax, in which each `${name}` is kept as text.
    pub(crate) fn string_with_variables(&self) -> Option<String> {
        match &self.kind {
            _ if !self.written().starts_with('"') => None,
            Kind::Expression(text) => Constant::of_literal(text, Variables::Kept)?.into_text(),
            _ => self.string(),
        }
    }

    /// Replaces each expression in it that is no literal by its value, if `evaluate` knows that.
    pub(crate) fn fold(&mut self, evaluate: &dyn Fn(&Value<'_>) -> Option<Constant>) {
        match &mut self.kind {
            Kind::List(items) => items.iter_mut().for_each(|item| item.fold(evaluate)),
            Kind::Object(body) | Kind::Block { body, .. } => body.iter_mut().for_each(|it| it.value.fold(evaluate)),
            Kind::Expression(_) | Kind::Constant(_) => {
                if self.constant().is_none()
                    && let Some(value) = evaluate(self)
                {
                    self.kind = Kind::Constant(value);
                }
            }
        }
    }

    pub fn string(&self) -> Option<String> {
        match self.constant()? {
            Constant::String(text) => Some(text),
            _ => None,
        }
    }

    /// A scalar or an expression as it was written, for references, which have no value.
    pub fn text(&self) -> &str {
        match &self.kind {
            Kind::Expression(text) => text,
            Kind::Constant(Constant::String(text) | Constant::Number(text)) => text,
            _ => "",
        }
    }

    /// Where it is in [`SourceText::text`].
    pub fn span(&self) -> Range<usize> {
        self.offset..self.end
    }

    /// Its complete text, in the file's own syntax.
    pub fn written(&self) -> &str {
        &self.source.text[self.span()]
    }

    /// The complete text of an expression in native syntax.
    pub fn native_text(&self) -> Option<&str> {
        (self.source.syntax == Syntax::Native).then(|| self.written())
    }

    pub fn entries(&self) -> Option<&[Entry<'a>]> {
        match &self.kind {
            Kind::Object(entries) => Some(entries),
            _ => None,
        }
    }
}

/// An argument, a block or a member of an object.
pub struct Entry<'a> {
    pub name: Cow<'a, str>,
    pub(super) offset: usize,
    pub value: Value<'a>,
}

impl<'a> Entry<'a> {
    pub fn place(&self) -> Place {
        self.value.source.place(self.offset)
    }

    pub fn error(&self, message: impl fmt::Display) -> InputError {
        self.value.source.error(self.offset, message)
    }

    /// The key of an object's member in native syntax as it was written, up to the start of its value.
    pub fn native_key(&self) -> Option<&str> {
        let source = self.value.source;
        (source.syntax == Syntax::Native).then(|| &source.text[self.offset..self.value.offset])
    }

    pub fn must_be(&self, what: &str) -> InputError {
        self.error(format!("`{}` must be {what}", excerpt(&self.name)))
    }

    pub fn unknown(&self, known: &[&str]) -> InputError {
        let name = excerpt(&self.name);
        let distance = |key: &str| strsim::osa_distance(key, &name.to_lowercase());
        match known.iter().min_by_key(|key| distance(key)).filter(|key| distance(key) <= (key.len() / 4).max(1)) {
            Some(meant) => self.error(format!("unknown key `{name}`; did you mean `{meant}`?")),
            None => self.error(format!("unknown key `{name}`; use one of `{}`", known.join("`, `"))),
        }
    }

    pub fn string(&self) -> Result<String, InputError> {
        self.value.string().ok_or_else(|| self.must_be("a quoted string, without variables or functions"))
    }

    pub fn parse<T: FromStr<Err = ParseError>>(&self) -> Result<T, InputError> {
        self.string()?.parse().map_err(|error| self.error(error))
    }

    pub fn bool(&self) -> Result<bool, InputError> {
        let text = self.value.constant().and_then(Constant::into_text);
        text.and_then(|text| text.parse().ok()).ok_or_else(|| self.must_be("`true` or `false`"))
    }

    /// The items of a list of strings, each with its node, for errors.
    pub fn strings(&self) -> Result<Vec<(String, &Value<'a>)>, InputError> {
        let Kind::List(values) = &self.value.kind else { return Err(self.must_be("a list of strings, `[\"…\"]`")) };
        let not_string =
            |value: &Value<'_>| value.error(format!("each item of `{}` must be a quoted string", self.name));
        values.iter().map(|value| Ok((value.string().ok_or_else(|| not_string(value))?, value))).collect()
    }

    /// The blocks that this entry defines: one in native syntax, any number in the others.
    pub fn blocks(&'a self, label_count: usize) -> Result<Vec<Block<'a>>, InputError> {
        let mut blocks = Vec::new();
        let is_well_formed = match &self.value.kind {
            Kind::Block { labels, body } => {
                blocks.push(Block { header: self, labels: labels.iter().map(AsRef::as_ref).collect(), body });
                labels.len() == label_count
            }
            _ if self.value.source.syntax == Syntax::Native => false,
            _ => collect_blocks(self, &self.value, &[], label_count, &mut blocks),
        };
        if is_well_formed {
            Ok(blocks)
        } else {
            Err(self.must_be(&format!("a block of the form `{}{} {{ … }}`", self.name, " \"…\"".repeat(label_count))))
        }
    }
}

fn collect_blocks<'a>(
    header: &'a Entry<'a>,
    value: &'a Value<'a>,
    labels: &[&'a str],
    label_count: usize,
    blocks: &mut Vec<Block<'a>>,
) -> bool {
    match &value.kind {
        Kind::Object(body) if labels.len() == label_count => {
            blocks.push(Block { header, labels: labels.to_vec(), body });
            true
        }
        Kind::Object(entries) => entries.iter().all(|entry| {
            collect_blocks(entry, &entry.value, &[labels, &[entry.name.as_ref()]].concat(), label_count, blocks)
        }),
        Kind::List(values) => values.iter().all(|value| collect_blocks(header, value, labels, label_count, blocks)),
        Kind::Constant(Constant::Null) => true,
        _ => false,
    }
}

pub struct Block<'a> {
    /// The entry whose line is reported in errors about the block.
    pub header: &'a Entry<'a>,
    pub labels: Vec<&'a str>,
    body: &'a [Entry<'a>],
}

impl<'a> Block<'a> {
    /// The arguments and nested blocks, without JSON's comments.
    pub fn entries(&self) -> impl Iterator<Item = &'a Entry<'a>> + Clone + use<'a> {
        self.body.iter().filter(|entry| entry.name != "//")
    }

    /// The argument of this name; the last, where the syntax allows several.
    pub fn argument(&self, name: &str) -> Option<&'a Entry<'a>> {
        self.body.iter().rfind(|entry| entry.name == name && !matches!(entry.value.kind, Kind::Block { .. }))
    }

    pub fn blocks(&self, name: &str, label_count: usize) -> Result<Vec<Self>, InputError> {
        let mut blocks = Vec::new();
        for entry in self.entries().filter(|entry| entry.name == name) {
            blocks.extend(entry.blocks(label_count)?);
        }
        Ok(blocks)
    }
}
