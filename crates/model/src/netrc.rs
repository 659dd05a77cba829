//! A `.netrc` file, read as tofu's downloads read it. It contains secrets, so errors never quote it.

use crate::syntax::{SourceText, Syntax};
use crate::{InputError, Place};

#[derive(Default)]
pub struct Netrc(Vec<NetrcEntry>);

#[derive(Default)]
pub struct NetrcEntry {
    /// `None` for `default`.
    pub machine: Option<String>,
    pub login: String,
    pub password: String,
}

impl Netrc {
    /// Words are separated by white space. Quotes and backslashes are ordinary characters, as they are for tofu.
    pub fn parse(file: &str, bytes: &[u8]) -> Result<Self, InputError> {
        // Not `CliConfig`, for which a Latin-1 letter in one comment would lose every login.
        let source = SourceText::new(file, bytes, Syntax::Native)?;
        let (mut rest, mut entries) = (source.text(), Vec::<NetrcEntry>::new());
        while let Some(keyword) = next_word(&mut rest) {
            let before = &source.text()[..source.text().len() - rest.len()];
            let error = |message: &str| {
                InputError::new(Place { file: file.to_owned(), line: before.split('\n').count() }, message)
            };
            let mut value = || next_word(&mut rest).unwrap_or_default().to_owned();
            match (keyword, entries.last_mut()) {
                ("machine", _) => entries.push(NetrcEntry { machine: Some(value()), ..NetrcEntry::default() }),
                ("default", _) => entries.push(NetrcEntry::default()),
                ("login", Some(entry)) if entry.login.is_empty() => entry.login = value(),
                ("password", Some(entry)) if entry.password.is_empty() => entry.password = value(),
                ("account", Some(_)) => drop(value()),
                ("login" | "password" | "account", _) => return Err(error("expected `machine` or `default` first")),
                // A macro runs to the next blank line.
                ("macdef", _) => {
                    let lines = rest.split_inclusive('\n').enumerate();
                    let body = lines.take_while(|(number, line)| *number == 0 || !line.trim().is_empty());
                    rest = &rest[body.map(|(_, line)| line.len()).sum()..];
                }
                _ if keyword.starts_with('#') => {}
                _ => return Err(error("expected a keyword such as `machine`; a value cannot contain spaces")),
            }
        }
        Ok(Self(entries))
    }

    /// The first entry for `host`, or else the default. `port` is `None` for the scheme's own, which is `usual_port`.
    ///
    /// As for tofu, and unlike for curl, an entry without a port does not apply to a URL that has one.
    pub fn entry(&self, host: &str, port: Option<u16>, usual_port: u16) -> Option<&NetrcEntry> {
        let with_port = format!("{host}:{}", port.unwrap_or(usual_port));
        let is_named =
            |name: &str| name.eq_ignore_ascii_case(&with_port) || (port.is_none() && name.eq_ignore_ascii_case(host));
        let named = self.0.iter().find(|entry| entry.machine.as_deref().is_some_and(is_named));
        named.or_else(|| self.0.iter().find(|entry| entry.machine.is_none()))
    }
}

/// A word that starts with `#` runs to the end of its line. That is a comment, unless a value is expected.
fn next_word<'a>(rest: &mut &'a str) -> Option<&'a str> {
    let text = rest.trim_start();
    let end = if text.starts_with('#') { text.find('\n') } else { text.find(char::is_whitespace) };
    let (word, after) = text.split_at(end.unwrap_or(text.len()));
    *rest = after;
    Some(word.trim_end()).filter(|word| !word.is_empty())
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn login(text: &str, host: &str, port: Option<u16>) -> Option<String> {
        let netrc = Netrc::parse(".netrc", text.as_bytes()).unwrap();
        netrc.entry(host, port, 443).map(|entry| format!("{}:{}", entry.login, entry.password))
    }

    #[test]
    fn the_first_entry_for_the_host_and_port_applies_or_else_the_default() {
        let text = "# machine a.test login no\nmachine A.test login a password \"1\" account x\n\
                    macdef init\nmachine b.test login no\n\n\
                    machine a.test login again\nmachine a.test:8443 password #2\nlogin b\nmachine c.test:443 login c\n";
        assert_eq!(login(text, "a.test", None).unwrap(), "a:\"1\"");
        assert_eq!(login(text, "a.test", Some(8443)).unwrap(), "b:#2");
        assert_eq!(login(text, "c.test", None).unwrap(), "c:");
        for (host, port) in [("a.test", Some(1)), ("b.test", None), ("x.a.test", None)] {
            assert_eq!(login(text, host, port), None);
            assert_eq!(login(&format!("{text}default login d password 3"), host, port).unwrap(), "d:3");
        }
    }

    #[test]
    fn a_latin_1_comment_is_harmless_and_utf_16_is_named() {
        assert!(Netrc::parse(".netrc", b"# caf\xe9\ndefault login a").unwrap().entry("a.test", None, 443).is_some());
        assert!(Netrc::parse(".netrc", b"\xff\xfed\0").is_err_and(|error| error.to_string().contains("UTF-16")));
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

        #[test]
        fn logins_are_read_back_however_the_file_is_laid_out(
            logins in prop::collection::btree_map("[a-c]{1,3}", ("[a-z@]{1,6}|login", "[!$-~é][!-~]{0,8}|machine"), 1..4),
            mark in "\u{feff}?",
            space in "[ \t]{1,2}|\n  ",
            comment in "( # password x)?",
            line_end in "\n|\r\n|\r",
        ) {
            let entry = |(host, (login, password)): (&String, &(String, String))| {
                ["machine", host, "login", login, "password", password].join(&space) + &comment + "\n"
            };
            let text = (mark + &logins.iter().map(entry).collect::<String>()).replace('\n', &line_end);
            for (host, (name, password)) in &logins {
                prop_assert_eq!(login(&text, host, None), Some(format!("{name}:{password}")));
            }
        }

        #[test]
        fn no_input_panics_or_is_quoted(text in "(machine|default|login|password|macdef|hunter2|#|é| |\n){0,12}") {
            if let Err(error) = Netrc::parse(".netrc", text.as_bytes()) {
                prop_assert!(!error.to_string().contains("hunter2"));
            }
        }
    }
}
