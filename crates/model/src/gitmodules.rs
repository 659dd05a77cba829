//! `.gitmodules`, which is read without git because a mirror's consumers and checks need no git of their own.

use std::collections::BTreeMap;
use std::iter::Peekable;
use std::str::Chars;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Submodule {
    pub url: Option<String>,
    /// `update = none`, with which `git submodule update` leaves it out.
    pub is_skipped: bool,
}

/// The submodules by path. Lines that git would reject are ignored.
pub fn submodules(bytes: &[u8]) -> BTreeMap<String, Submodule> {
    let text = String::from_utf8_lossy(bytes).trim_start_matches('\u{feff}').replace("\r\n", "\n");
    let (mut rest, mut section) = (text.chars().peekable(), None);
    let mut named: BTreeMap<String, (Option<String>, Submodule)> = BTreeMap::new();
    while let Some(first) = rest.find(|character| !character.is_whitespace()) {
        if first == '[' {
            section = submodule_name(&read_until(&mut rest, ']'));
            continue;
        } else if "#;".contains(first) {
            rest.find(|character| *character == '\n');
            continue;
        }
        let line = format!("{first}{}", read_until(&mut rest, '\n'));
        let (Some(name), Some((key, value))) = (&section, line.split_once('=')) else { continue };
        let ((path, submodule), value) = (named.entry(name.clone()).or_default(), value.trim().to_owned());
        match key.trim().to_ascii_lowercase().as_str() {
            "path" => *path = Some(value),
            "url" => submodule.url = Some(value),
            "update" => submodule.is_skipped = value == "none",
            _ => {}
        }
    }
    named.into_values().filter_map(|(path, submodule)| Some((path?, submodule))).collect()
}

fn submodule_name(header: &str) -> Option<String> {
    let (kind, name) = header.split_once([' ', '\t', '.'])?;
    kind.eq_ignore_ascii_case("submodule").then(|| name.trim().to_owned())
}

/// Reads up to `end` or the end of the line, without quotes, escapes and comments.
fn read_until(rest: &mut Peekable<Chars<'_>>, end: char) -> String {
    let (mut text, mut is_quoted) = (String::new(), false);
    while let Some(character) = rest.next().filter(|it| *it != '\n' && (is_quoted || *it != end)) {
        match character {
            '"' => is_quoted = !is_quoted,
            '#' | ';' if !is_quoted => while rest.next_if(|next| *next != '\n').is_some() {},
            '\\' => text.extend(match rest.next() {
                Some('n') => Some('\n'),
                Some('t') => Some('\t'),
                Some('\n') => None,
                other => other,
            }),
            _ => text.push(character),
        }
    }
    text
}
