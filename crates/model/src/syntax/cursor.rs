//! What the three parsers share: a position, comments and the limit on nesting.

use super::{Kind, SourceText, Value};
use crate::InputError;

/// The parsers recurse once per level, so this also bounds the stack.
const MAX_DEPTH: usize = 64;

/// No message here repeats the text, which may be secret.
pub(super) struct Cursor<'a> {
    pub(super) source: &'a SourceText,
    pub(super) offset: usize,
    /// The offsets of the brackets, strings and heredocs that are open.
    open: Vec<usize>,
}

impl<'a> Cursor<'a> {
    pub(super) fn new(source: &'a SourceText) -> Self {
        Self { source, offset: 0, open: Vec::new() }
    }

    pub(super) fn rest(&self) -> &'a str {
        &self.source.text[self.offset..]
    }

    pub(super) fn since(&self, start: usize) -> &'a str {
        &self.source.text[start..self.offset]
    }

    pub(super) fn peek(&self) -> Option<char> {
        self.rest().chars().next()
    }

    pub(super) fn advance(&mut self) -> Option<char> {
        self.peek().inspect(|character| self.offset += character.len_utf8())
    }

    pub(super) fn at(&self, token: &str) -> bool {
        self.rest().starts_with(token)
    }

    pub(super) fn eat(&mut self, token: &str) -> bool {
        let found = self.at(token);
        if found {
            self.offset += token.len();
        }
        found
    }

    pub(super) fn expect(&mut self, token: &str) -> Result<(), InputError> {
        if self.eat(token) { Ok(()) } else { Err(self.expected(&format!("`{token}`"))) }
    }

    pub(super) fn take_while(&mut self, accept: impl Fn(char) -> bool) -> &'a str {
        let rest = self.rest();
        let length = rest.find(|character| !accept(character)).unwrap_or(rest.len());
        self.offset += length;
        &rest[..length]
    }

    /// Skips spaces and comments, up to the end of the line.
    pub(super) fn skip_spaces(&mut self) -> Result<(), InputError> {
        loop {
            self.take_while(|character| character.is_whitespace() && character != '\n');
            if self.at("#") || self.at("//") {
                self.take_while(|character| character != '\n');
            } else if self.at("/*") {
                let length = self.rest()[2..].find("*/");
                self.offset += 4 + length.ok_or_else(|| self.error("this comment is not closed; add `*/`"))?;
            } else {
                return Ok(());
            }
        }
    }

    /// Skips spaces, comments and line ends.
    pub(super) fn skip_lines(&mut self) -> Result<(), InputError> {
        self.skip_spaces()?;
        while self.eat("\n") {
            self.skip_spaces()?;
        }
        Ok(())
    }

    /// Runs `parse` one level deeper, after the opening token that the cursor is at.
    pub(super) fn nested<T>(
        &mut self,
        opening: &str,
        parse: impl FnOnce(&mut Self) -> Result<T, InputError>,
    ) -> Result<T, InputError> {
        if self.open.len() == MAX_DEPTH {
            return Err(self.error(&format!(
                "the nesting is over the limit of {MAX_DEPTH} levels; use fewer nested blocks or brackets"
            )));
        }
        self.open.push(self.offset);
        self.expect(opening)?;
        let parsed = parse(self)?;
        self.open.pop();
        Ok(parsed)
    }

    pub(super) fn value(&self, offset: usize, kind: Kind<'a>) -> Value<'a> {
        Value { source: self.source, offset, end: self.offset, kind }
    }

    pub(super) fn error(&self, message: &str) -> InputError {
        self.source.error(self.offset, message)
    }

    /// At the end of the file, the error points to the opening bracket that was never closed.
    pub(super) fn expected(&self, what: &str) -> InputError {
        match (self.peek(), self.open.last()) {
            (None, Some(opening)) => {
                self.source.error(*opening, "a block or bracket opened here is not closed; add the closing one")
            }
            _ => self.error(&format!("syntax error: expected {what}")),
        }
    }
}
