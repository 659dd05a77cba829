//! A file's text, which turns an offset into a line number or an error.

use std::fmt;

use super::{Entry, hcl1, json, native};
use crate::{InputError, Place};

/// The size in bytes of the largest file that the parsers accept.
pub const MAX_FILE_SIZE: u64 = 16 << 20;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Syntax {
    Native,
    Json,
    /// HCL 1 or JSON, depending on the content. It contains secrets, so errors never quote it.
    CliConfig,
}

/// Text with LF line ends and no byte order mark.
pub struct SourceText {
    file: String,
    pub(super) syntax: Syntax,
    pub(super) text: String,
    line_starts: Vec<usize>,
}

impl SourceText {
    pub fn new(file: &str, bytes: &[u8], syntax: Syntax) -> Result<Self, InputError> {
        let error = |line, message: &str| InputError::new(Place { file: file.to_owned(), line }, message);
        if bytes.len() as u64 > MAX_FILE_SIZE {
            return Err(error(1, &format!("the file is over the limit of {} MiB; split it", MAX_FILE_SIZE >> 20)));
        }
        // tofu ignores a Latin-1 letter in a module's comment. In a password, replacing it would change the password.
        if let Err(cause) = str::from_utf8(bytes)
            && (syntax == Syntax::CliConfig || bytes.contains(&0))
        {
            let line = bytes[..cause.valid_up_to()].split(|byte| *byte == b'\n').count();
            return Err(error(line, "the file is not valid UTF-8 (it may be UTF-16 or Latin-1); save it as UTF-8"));
        }
        let text = String::from_utf8_lossy(bytes).trim_start_matches('\u{feff}').replace("\r\n", "\n");
        // If lines end with only CR, a comment on the first line would hide the rest, including any pinned keys.
        let text = if text.contains('\n') { text } else { text.replace('\r', "\n") };
        let line_starts = std::iter::once(0).chain(text.match_indices('\n').map(|(offset, _)| offset + 1)).collect();
        Ok(Self { file: file.to_owned(), syntax, text, line_starts })
    }

    pub fn text(&self) -> &str {
        &self.text
    }

    /// The file's top-level attributes and blocks.
    pub fn parse(&self) -> Result<Vec<Entry<'_>>, InputError> {
        match self.syntax {
            Syntax::Native => native::parse(self),
            Syntax::CliConfig if !self.text.trim_start().starts_with('{') => hcl1::parse(self),
            Syntax::Json | Syntax::CliConfig => json::parse(self),
        }
    }

    pub(super) fn line_start(&self, line: usize) -> usize {
        self.line_starts.get(line.saturating_sub(1)).copied().unwrap_or(self.text.len())
    }

    pub(super) fn place(&self, offset: usize) -> Place {
        Place { file: self.file.clone(), line: self.line_starts.partition_point(|start| *start <= offset) }
    }

    pub(super) fn error(&self, offset: usize, message: impl fmt::Display) -> InputError {
        let place = self.place(offset);
        let line = self.text[self.line_start(place.line)..].lines().next().unwrap_or_default();
        let error = InputError::new(place, message);
        if self.syntax == Syntax::CliConfig { error } else { error.with_source_line(line) }
    }
}
