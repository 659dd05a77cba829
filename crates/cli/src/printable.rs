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

/// Breaks lines only between words, and not inside a short command, so that it can be copied.
pub(crate) fn wrapped(text: &str, columns: usize) -> String {
    // `line` lets no control character through, so this one stands for a space that must not break.
    const GLUE: &str = "\u{1f}";
    let wrap = |line: &str| {
        let words = line.trim_start();
        let glued = words.split('`').enumerate().map(|(number, part)| match number % 2 {
            1 if part.len() < columns / 2 => part.replace(' ', GLUE),
            // GitHub obeys `::` at the start of a line.
            _ => part.replace(" ::", &format!("{GLUE}::")),
        });
        let indent = &line[..line.len() - words.len()];
        let hanging = format!("{indent}    ");
        let options = textwrap::Options::new(columns).initial_indent(indent).subsequent_indent(&hanging);
        let options = options.break_words(false).word_splitter(textwrap::WordSplitter::NoHyphenation);
        textwrap::fill(&glued.collect::<Vec<_>>().join("`"), options).replace(GLUE, " ")
    };
    text.split('\n').map(wrap).collect::<Vec<_>>().join("\n")
}
