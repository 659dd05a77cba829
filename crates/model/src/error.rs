//! Errors for invalid input, with the file and line where there is one.

use std::fmt;

const MAX_EXCERPT_LENGTH: usize = 160;

/// An invalid address, version, constraint, platform or store location.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct ParseError(String);

impl ParseError {
    pub(crate) fn new(message: impl Into<String>) -> Self {
        Self(message.into())
    }

    pub(crate) fn invalid(what: &str, text: &str, reason: impl fmt::Display) -> Self {
        Self(format!("invalid {what} `{}`: {reason}", excerpt(text)))
    }
}

/// A line of a file, counted from 1.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Place {
    pub file: String,
    pub line: usize,
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.file, self.line)
    }
}

/// A file that cannot be used.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{place}: {message}")]
pub struct InputError {
    place: Place,
    message: String,
}

impl InputError {
    pub fn new(place: Place, message: impl fmt::Display) -> Self {
        Self { place, message: message.to_string() }
    }

    pub(crate) fn with_source_line(mut self, line: &str) -> Self {
        if !line.trim().is_empty() {
            self.message = format!("{}\n    {}", self.message, excerpt(line.trim()));
        }
        self
    }

    /// For a file that was generated, and so may contain a secret from the environment.
    pub fn without_source_line(mut self) -> Self {
        self.message.truncate(self.message.find('\n').unwrap_or(self.message.len()));
        self
    }

    pub fn place(&self) -> &Place {
        &self.place
    }
}

/// Makes input safe to log: shortens it, and removes control characters and a URL's user info or query.
pub fn excerpt(text: &str) -> String {
    let text = match secret_start(text) {
        Some(offset) => &format!("{}…", &text[..offset]),
        None => text,
    };
    let mut characters = text.chars().map(|character| match character {
        '\t' => ' ',
        _ if character.is_control() => char::REPLACEMENT_CHARACTER,
        _ => character,
    });
    let mut shown: String = characters.by_ref().take(MAX_EXCERPT_LENGTH).collect();
    if characters.next().is_some() {
        shown.push('…');
    }
    shown
}

/// Where a password or a key may start: in `://user:password@host`, or in a query such as `?sshkey=…`.
fn secret_start(text: &str) -> Option<usize> {
    let user_info = text.find("://").map(|offset| offset + 3).filter(|&offset| text[offset..].contains('@'));
    let query = text.match_indices('?').map(|(offset, _)| offset + 1).find(|&offset| {
        text[offset..].trim_start_matches(|next: char| next.is_alphanumeric() || "_-".contains(next)).starts_with('=')
    });
    user_info.into_iter().chain(query).min()
}
