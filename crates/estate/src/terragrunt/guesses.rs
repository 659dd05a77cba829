//! What is certain of a generated file whose text is not wholly known.
//!
//! Each text that the file may have is parsed, with a placeholder for each unknown part. The parsed tree then shows
//! whether a placeholder is in anything that decides a need. An unknown part is taken to stay within the string,
//! expression or body that it starts in; text that closes a quote or a brace could mean anything.

use model::Program;

use crate::evaluate::{PLACEHOLDER, Partial, Unknown};
use crate::module::{Module, Outline, SourceFile, is_override_file};

/// How many lines that are wholly unknown one file may have.
const MAX_UNKNOWN_LINES: usize = 64;
const STAND_IN_VALUE: &str = " = null";

pub(super) struct Reading {
    /// A text all of whose needs the file has. `None` if there is no such text.
    pub(super) file: Option<SourceFile>,
    /// An unknown value on which further needs may depend.
    pub(super) cause: Option<Unknown>,
}

/// `file` gives the file that has a text.
pub(super) fn read(contents: &Partial, file: impl Fn(&str) -> SourceFile, program: Program) -> Reading {
    let guesses: Vec<_> = contents.guesses.iter().map(|text| Guess::read(&file(text), program)).collect();
    let cause_in = |text: &String| contents.causes.iter().find(|it| text.contains(&it.placeholder())).cloned();
    let first_cause = || contents.causes[0].clone();
    let guesses = match guesses.into_iter().collect::<Result<Vec<_>, _>>() {
        Ok(guesses) => guesses,
        Err(text) => return Reading { file: None, cause: Some(cause_in(&text).unwrap_or_else(first_cause)) },
    };
    let is_certain = |guess: &&Guess| guesses.iter().all(|other| guess.outline.needs.is_subset(&other.outline.needs));
    let open = guesses.iter().flat_map(|guess| &guess.unknown_names).find_map(cause_in);
    let differ = guesses.iter().any(|guess| guess.outline.needs != guesses[0].outline.needs);
    let text = guesses.iter().find(is_certain).map(|guess| guess.with_shared_definitions(&guesses, &first_cause()));
    Reading { file: text.map(|text| file(&text)), cause: open.or_else(|| differ.then(first_cause)) }
}

/// One text that a file may have. None of its needs has a placeholder.
struct Guess {
    text: String,
    outline: Outline,
    /// The names with a placeholder that stand where a need could be.
    unknown_names: Vec<String>,
}

impl Guess {
    /// The error is the part of the text that keeps it from being read.
    fn read(file: &SourceFile, program: Program) -> Result<Self, String> {
        let is_override = is_override_file(&file.name);
        let mut lines: Vec<_> = String::from_utf8_lossy(&file.bytes).lines().map(str::to_owned).collect();
        let mut unknown_names = Vec::new();
        // One more round clears the lines that may hide a need, and the last one reads the result.
        for _ in 0..MAX_UNKNOWN_LINES + 2 {
            let file = SourceFile { bytes: lines.join("\n").into_bytes(), ..file.clone() };
            let parsed = file.source().and_then(|source| Ok((Outline::read(&source, is_override)?, source)));
            let (outline, source) = match parsed {
                Ok(parsed) => parsed,
                Err(error) => {
                    let number = error.place().line;
                    let line = lines.get_mut(number - 1).ok_or_else(String::new)?;
                    *line = stand_in(line, number).ok_or_else(|| line.clone())?;
                    continue;
                }
            };
            let found: Vec<_> = outline.names.iter().filter(|name| name.contains(PLACEHOLDER)).cloned().collect();
            if unknown_names.is_empty() && !found.is_empty() {
                unknown_names = found;
                let may_hide_need = |line: &&mut String| {
                    line.strip_suffix(STAND_IN_VALUE).is_some_and(|name| unknown_names.iter().any(|it| it == name))
                };
                lines
                    .iter_mut()
                    .filter(|line| line.starts_with(PLACEHOLDER))
                    .filter(may_hide_need)
                    .for_each(String::clear);
                continue;
            }
            if let Some(need) = outline.needs.iter().find(|need| need.contains(PLACEHOLDER)) {
                return Err(need.clone());
            }
            // An override file may be valid only together with the other files.
            if !is_override && let Err(error) = Module::read_alone(&file, program) {
                return Err(lines.get(error.place().line - 1).cloned().unwrap_or_default());
            }
            return Ok(Self { text: source.text().to_owned(), outline, unknown_names });
        }
        Err(String::new())
    }

    /// The text, with a placeholder for each local or default that is not the same in all guesses.
    fn with_shared_definitions(&self, guesses: &[Self], cause: &Unknown) -> String {
        let mut differing: Vec<_> = (self.outline.definitions.iter())
            .filter(|(name, own)| {
                guesses.iter().any(|other| other.outline.definitions.get(*name).is_none_or(|it| it.text != own.text))
            })
            .map(|(_, definition)| definition.span.clone())
            .collect();
        differing.sort_by_key(|span| span.start);
        let mut text = String::new();
        let mut end = 0;
        for span in differing {
            let line_ends = "\n".repeat(self.text[span.clone()].matches('\n').count());
            text.extend([&self.text[end..span.start], "\"", &cause.placeholder(), "\"", &line_ends]);
            end = span.end;
        }
        text + &self.text[end..]
    }
}

/// Makes a line of placeholders into one argument, so that the parser shows which body it is in.
fn stand_in(line: &str, number: usize) -> Option<String> {
    let first = line.split_whitespace().next()?;
    line.split_whitespace()
        .all(|word| word.starts_with(PLACEHOLDER))
        .then(|| format!("{first}{number}{STAND_IN_VALUE}"))
}
