//! Snapshots of all that tofumirror says on standard error, without what differs between runs.

use std::sync::LazyLock;

use regex_lite::Regex;
use testkit::Output;

/// Compares the messages of a run, or of a list of runs, with an inline snapshot. Start with `@""`.
macro_rules! assert_messages {
    ($runs:expr, @$snapshot:literal) => {
        insta::assert_snapshot!($crate::messages::Messages::messages(&$runs), @$snapshot)
    };
}
pub(crate) use assert_messages;

/// Patterns and their replacements, applied in order.
const FILTERS: &[(&str, &str)] = &[
    (r#"/[^\s`'"=]*/tofumirror-(?:origin-|registry-)?\w{6}/"#, "[TEMP]/"),
    (r"(localhost|127\.0\.0\.1|\[::1\]):\d{4,5}\b", "$1:[PORT]"),
    (r"\b[0-9a-f]{64}\b", "[SHA256]"),
    (r"\b[0-9a-f]{40}\b", "[COMMIT]"),
    (r"\b[0-9A-F]{40}\b", "[FINGERPRINT]"),
    (r"\b[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}\b", "[UUID]"),
    (r"\b[0-9a-f]{12}\b", "[HEX]"),
    (r"\b\d{4}-\d\d-\d\d(?:T| at )\d\d:\d\d:\d\d(?:Z| UTC)", "[TIME]"),
    // The length of a signature varies.
    (r"\b\d+\.\d\d [KMG]iB", "[SIZE]"),
    (r"\b\d+ B in total", "[SIZE] in total"),
    (r#""size": \d+"#, r#""size": [SIZE]"#),
];

/// Progress, retries and the requests of `--verbose`, whose number and order depend on timing.
const PROGRESS: &str =
    r"^(?:\[\d+/\d+\] |(?:downloading|uploading|copying) |warning: .*; trying again in |[A-Z]+ https?://)";

/// The text with a placeholder for each port, temporary folder, digest, fingerprint, time and size.
pub(crate) fn filtered(text: &str) -> String {
    static COMPILED: LazyLock<Vec<(Regex, &str)>> =
        LazyLock::new(|| FILTERS.iter().map(|(pattern, with)| (Regex::new(pattern).unwrap(), *with)).collect());
    COMPILED.iter().fold(text.to_owned(), |text, (pattern, with)| pattern.replace_all(&text, *with).into_owned())
}

/// The order of messages in a snapshot.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Kind {
    Plan,
    Warning,
    Error,
    /// Apart from its error, because a hint that several errors share is printed only with the one that comes first.
    Hint,
    Other,
}

impl Kind {
    fn of(line: &str) -> Self {
        [("plan: ", Self::Plan), ("warning: ", Self::Warning), ("error: ", Self::Error), ("  hint: ", Self::Hint)]
            .into_iter()
            .find_map(|(prefix, kind)| line.starts_with(prefix).then_some(kind))
            .unwrap_or(Self::Other)
    }
}

/// Each line with the indented lines that continue it.
fn split(stderr: &str) -> Vec<(Kind, String)> {
    let mut messages = Vec::<(Kind, String)>::new();
    for line in stderr.split_inclusive('\n') {
        match (Kind::of(line), messages.last_mut()) {
            (Kind::Other, Some((_, message))) if line.starts_with("  ") => message.push_str(line),
            (kind, _) => messages.push((kind, line.to_owned())),
        }
    }
    messages
}

pub(crate) trait Messages {
    fn messages(&self) -> String;
}

impl Messages for Output {
    /// Sorted, since items are processed concurrently. Totals and other plain lines come last, in their own order.
    fn messages(&self) -> String {
        static IS_PROGRESS: LazyLock<Regex> = LazyLock::new(|| Regex::new(PROGRESS).unwrap());
        let lasting = split(&filtered(&self.stderr)).into_iter().filter(|(_, text)| !IS_PROGRESS.is_match(text));
        let (mut labelled, mut plain): (Vec<_>, Vec<_>) = lasting.partition(|(kind, _)| *kind != Kind::Other);
        labelled.sort();
        // Under `exec`, the plain lines are those of the other program.
        if self.command.contains("tofumirror exec ") && self.command.contains(" -- ") {
            plain.clear();
        }
        labelled.into_iter().chain(plain).map(|(_, message)| message).collect()
    }
}

impl<const N: usize> Messages for [Output; N] {
    fn messages(&self) -> String {
        self.to_vec().messages()
    }
}

impl Messages for Vec<Output> {
    fn messages(&self) -> String {
        assert!(!self.is_empty(), "there is no run, so this snapshot tests nothing");
        let with_command = |run: &Output| format!("$ {}\n{}", filtered(run.command.trim_end()), run.messages());
        self.iter().map(with_command).collect::<Vec<_>>().join("\n")
    }
}

#[test]
fn the_order_of_concurrent_work_does_not_show() {
    let run = |stderr: &str| Output {
        command: "tofumirror build".into(),
        code: Some(1),
        stdout: String::new(),
        stderr: stderr.into(),
    };
    let one = run("error: b\n  | more\n  hint: h\n[1/2] b: failed\nwarning: localhost:40001\nerror: a\n2 failed\n");
    let other = run("error: a\n  hint: h\nwarning: localhost:40002\nerror: b\n  | more\n[2/2] b: failed\n2 failed\n");
    assert_eq!(one.messages(), other.messages());
    assert_messages!(one, @r"
    warning: localhost:[PORT]
    error: a
    error: b
      | more
      hint: h
    2 failed
    ");
}
