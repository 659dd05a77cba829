//! What a program did, with assertions that show all of it when they fail.

use std::fmt;

use serde_json::Value;

/// A finished command. The assertions return it, so they chain.
#[derive(Clone, Debug)]
pub struct Output {
    pub command: String,
    /// `None` if a signal ended it.
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Output {
    #[track_caller]
    pub fn success(self) -> Self {
        self.exits(0)
    }

    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        assert!(self.code == Some(code), "expected exit code {code}\n{self}");
        self
    }

    /// Line breaks and runs of spaces count as one space, because tofu wraps its messages.
    #[track_caller]
    pub fn stdout_has(self, text: &str) -> Self {
        assert!(contains(&self.stdout, text), "expected `{text}` on standard output\n{self}");
        self
    }

    /// Compares as [`Output::stdout_has`] does.
    #[track_caller]
    pub fn stderr_has(self, text: &str) -> Self {
        assert!(contains(&self.stderr, text), "expected `{text}` on standard error\n{self}");
        self
    }

    /// Asserts that neither stream has the text, such as a secret.
    #[track_caller]
    pub fn lacks(self, text: &str) -> Self {
        assert!(!contains(&self.stdout, text) && !contains(&self.stderr, text), "did not expect `{text}`\n{self}");
        self
    }

    /// Standard output, which must be exactly one JSON document.
    #[track_caller]
    pub fn json(&self) -> Value {
        match serde_json::from_str(&self.stdout) {
            Ok(document) => document,
            Err(error) => panic!("expected JSON: {error}\n{self}"),
        }
    }

    /// One field of every item in a `--json` report, such as `status`. Other values than strings come as JSON.
    #[track_caller]
    pub fn column(&self, field: &str) -> Vec<String> {
        let Value::Array(items) = self.json()["items"].take() else { panic!("expected a report\n{self}") };
        items.iter().map(|item| item[field].as_str().map_or_else(|| item[field].to_string(), String::from)).collect()
    }
}

impl fmt::Display for Output {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { command, code, stdout, stderr } = self;
        let end = code.map_or_else(|| "killed by a signal".into(), |code| format!("exit code {code}"));
        write!(f, "$ {command}\n--- standard output\n{stdout}--- standard error\n{stderr}--- {end}")
    }
}

fn contains(haystack: &str, needle: &str) -> bool {
    assert!(!needle.trim().is_empty(), "every output contains the empty text, so this assertion tests nothing");
    let one_line = |text: &str| text.split_whitespace().collect::<Vec<_>>().join(" ");
    one_line(haystack).contains(&one_line(needle))
}
