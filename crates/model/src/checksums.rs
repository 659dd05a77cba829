//! A release's `SHA256SUMS` file.

use crate::ParseError;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Checksums {
    lines: Vec<(String, String)>,
}

impl Checksums {
    pub fn parse(bytes: &[u8]) -> Result<Self, ParseError> {
        let text = str::from_utf8(bytes)
            .map_err(|_| ParseError::new("the checksum list is not UTF-8; write it with `sha256sum`"))?;
        let mut lines = Vec::new();
        for (line, number) in text.trim_start_matches('\u{feff}').lines().map(str::trim).zip(1_usize..) {
            match line.split_once(char::is_whitespace) {
                Some((hex, name)) if hex.len() == 64 && hex.bytes().all(|byte| byte.is_ascii_hexdigit()) => {
                    let name = name.trim_start();
                    lines.push((hex.to_ascii_lowercase(), name.strip_prefix('*').unwrap_or(name).to_owned()));
                }
                _ if line.is_empty() => {}
                _ => {
                    return Err(ParseError::new(format!(
                        "line {number} of the checksum list must be a SHA-256 and a file name, as `sha256sum` writes"
                    )));
                }
            }
        }
        Ok(Self { lines })
    }

    /// The checksum in lower-case hex. As in tofu, the first line for a name wins.
    pub fn sha256_of(&self, filename: &str) -> Option<&str> {
        self.lines().find(|(_, name)| *name == filename).map(|(hex, _)| hex)
    }

    /// Each line's checksum and file name, in the file's order.
    pub fn lines(&self) -> impl Iterator<Item = (&str, &str)> {
        self.lines.iter().map(|(hex, name)| (hex.as_str(), name.as_str()))
    }
}
