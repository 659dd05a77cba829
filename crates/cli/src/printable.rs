//! Makes text from servers and from file names safe for a terminal and for a CI system's log.

/// One line that cannot move the cursor, reorder what is shown, or be taken for a logging command.
pub(crate) fn line(text: &str) -> String {
    let is_unsafe =
        |c: char| (c.is_control() && c != '\t') || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    let mut line = String::new();
    for c in text.chars() {
        // GitHub, Azure Pipelines and TeamCity obey `##[`, `##vso[` and `##teamcity[` anywhere in a line.
        if c == '#' && line.ends_with('#') {
            line.push(' ');
        }
        line.push(if is_unsafe(c) { '\u{fffd}' } else { c });
    }
    line
}

/// A message that starts with our own words. Its other lines get a bar, because GitHub obeys `::` after indentation.
pub(crate) fn message(text: &str) -> String {
    text.lines().map(line).collect::<Vec<_>>().join("\n  | ")
}
