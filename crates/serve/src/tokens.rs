//! The file of `--tokens`, and the URLs that are signed with its tokens.
//!
//! A token signs the URLs that its holder is given. So they stop working when it is removed, and servers that share
//! the file accept each other's URLs.

use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, SystemTime};

use ring::hmac;

const MAX_FILE_SIZE: u64 = 1 << 20;
/// A shorter token could be guessed, or worked out from a signed URL.
const ADVISED_LENGTH: usize = 16;

#[derive(Clone)]
pub(crate) struct Token {
    /// Its line in the file, by which the access log names it.
    pub(crate) line: usize,
    text: String,
}

impl Token {
    pub(crate) fn new(line: usize, text: &str) -> Self {
        Self { line, text: text.to_owned() }
    }

    pub(crate) fn is_short(&self) -> bool {
        self.text.len() < ADVISED_LENGTH
    }

    /// Takes the same time wherever the two differ.
    pub(crate) fn is(&self, presented: &[u8]) -> bool {
        let key = self.key();
        hmac::verify(&key, presented, hmac::sign(&key, self.text.as_bytes()).as_ref()).is_ok()
    }

    /// The query that opens `path` for `lifetime`.
    pub(crate) fn sign(&self, path: &str, lifetime: Duration) -> String {
        let expires = now().saturating_add(lifetime.as_secs());
        format!("expires={expires}&signature={}", hex::encode(hmac::sign(&self.key(), &message(path, expires))))
    }

    pub(crate) fn has_signed(&self, path: &str, query: &str) -> bool {
        let field = |name| query.split('&').find_map(|pair| pair.strip_prefix(name));
        let expires = field("expires=").and_then(|time| time.parse().ok()).filter(|time| now() <= *time);
        let signed = expires.zip(field("signature=").and_then(|signature| hex::decode(signature).ok()));
        signed
            .is_some_and(|(expires, signature)| hmac::verify(&self.key(), &message(path, expires), &signature).is_ok())
    }

    fn key(&self) -> hmac::Key {
        hmac::Key::new(hmac::HMAC_SHA256, self.text.as_bytes())
    }
}

/// A client may encode the path in another way than we did.
fn message(path: &str, expires: u64) -> Vec<u8> {
    format!("{expires} ").bytes().chain(percent_encoding::percent_decode_str(path)).collect()
}

fn now() -> u64 {
    SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs()
}

pub(crate) struct TokenFile {
    path: PathBuf,
    pub(crate) url_lifetime: Duration,
    is_broken: AtomicBool,
}

impl TokenFile {
    pub(crate) fn new(path: &Path, url_lifetime: Duration) -> Self {
        Self { path: path.to_owned(), url_lifetime, is_broken: false.into() }
    }

    /// Fails if there is no token. No error quotes the file.
    pub(crate) fn read(&self) -> io::Result<Vec<Token>> {
        let (mut bytes, unusable) =
            (Vec::new(), |fault: &str| io::Error::other(format!("`{}` {fault}", self.path.display())));
        if !fs_err::metadata(&self.path)?.is_file() {
            return Err(unusable("is not a regular file, so it could not be read again for each request"));
        }
        fs_err::File::open(&self.path)?.take(MAX_FILE_SIZE + 1).read_to_end(&mut bytes)?;
        parse(&bytes).map_err(|fault| unusable(&fault))
    }

    /// Read for each request, so that a change applies at once. Nobody is let in while the file is unusable.
    pub(crate) fn current(&self) -> Vec<Token> {
        let tokens = self.read();
        if !self.is_broken.swap(tokens.is_err(), Ordering::Relaxed)
            && let Err(error) = &tokens
        {
            tracing::warn!("every client is refused until the token file is usable again: {error}");
        }
        tokens.unwrap_or_default()
    }
}

/// The error completes a sentence about the file.
fn parse(bytes: &[u8]) -> Result<Vec<Token>, String> {
    if bytes.len() as u64 > MAX_FILE_SIZE {
        return Err("is over the limit of 1 MiB".to_owned());
    }
    if bytes.contains(&0) {
        return Err("is not UTF-8 (it may be UTF-16); save it as UTF-8".to_owned());
    }
    let text = String::from_utf8_lossy(bytes).replace('\t', " ");
    let lines = text.trim_start_matches('\u{feff}').lines().filter_map(|line| line.split(" #").next()).map(str::trim);
    let lines = (1..).zip(lines).filter(|(_, line)| !line.is_empty() && !line.starts_with('#'));
    let tokens: Vec<_> = lines.map(|(number, line)| Token::new(number, line)).collect();
    match tokens.iter().find(|token| !token.text.bytes().all(|byte| byte.is_ascii_graphic())) {
        Some(Token { line, .. }) => {
            Err(format!("has a space or a character other than ASCII in the token on line {line}"))
        }
        None if tokens.is_empty() => Err("contains no token; write one on each line".to_owned()),
        None => Ok(tokens),
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::{Config, RngSeed};

    use super::*;

    proptest! {
        #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

        #[test]
        fn a_file_gives_the_same_tokens_however_it_is_saved(
            tokens in prop::collection::vec("[a-zA-Z0-9=+/.:_-]{1,40}", 1..5),
            start in "\u{feff}?(# é\n)?",
            between in "([ \t](# for CI)?)?\r?\n(\r?\n)?[ \t]?",
        ) {
            let parsed = parse(format!("{start}{}", tokens.join(&between)).as_bytes()).unwrap();
            prop_assert_eq!(parsed.iter().map(|token| token.text.clone()).collect::<Vec<_>>(), tokens);
        }

        #[test]
        fn a_signature_opens_only_its_path_and_only_with_its_token(path in "/[a-z/+]{1,20}", other in "/[a-z/+]{1,20}") {
            let token = Token::new(1, "secret");
            let query = token.sign(&path, Duration::from_mins(1));
            prop_assert!(token.has_signed(&path.replace('+', "%2B"), &query));
            prop_assert_eq!(token.has_signed(&other, &query), other == path);
            prop_assert!(!token.has_signed(&path, &query.replace("expires=", "expires=9")));
            prop_assert!(!Token::new(1, "secrets").has_signed(&path, &query));
        }
    }
}
