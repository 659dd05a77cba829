//! The `checksum` argument of an archive's location, in the forms that go-getter reads.

use std::fmt;
use std::io::{self, Read};
use std::path::Path;

use md5::Digest as _;
use sha2::Digest as _;

use crate::error::{Error, Integrity};

#[derive(Clone, Debug, PartialEq)]
pub struct Checksum {
    algorithm: Algorithm,
    value: Vec<u8>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Algorithm {
    Md5,
    Sha1,
    Sha256,
    Sha512,
}

impl Algorithm {
    fn name(self) -> &'static str {
        match self {
            Self::Md5 => "md5",
            Self::Sha1 => "sha1",
            Self::Sha256 => "sha256",
            Self::Sha512 => "sha512",
        }
    }

    fn hash(self, file: &Path) -> io::Result<Vec<u8>> {
        // The hashers implement two versions of the `Digest` trait, so no generic function fits them all.
        macro_rules! hash_with {
            ($hasher:ty) => {{
                let (mut hasher, mut file, mut buffer) =
                    (<$hasher>::new(), fs_err::File::open(file)?, vec![0; 64 << 10]);
                while let count @ 1.. = file.read(&mut buffer)? {
                    hasher.update(&buffer[..count]);
                }
                hasher.finalize().to_vec()
            }};
        }
        Ok(match self {
            Self::Md5 => hash_with!(md5::Md5),
            Self::Sha1 => hash_with!(sha1::Sha1),
            Self::Sha256 => hash_with!(sha2::Sha256),
            Self::Sha512 => hash_with!(sha2::Sha512),
        })
    }
}

impl Checksum {
    /// `TYPE:HEX`, or only `HEX`.
    pub(super) fn parse(text: &str) -> Option<Self> {
        let (name, hex) = text.split_once(':').map_or((None, text), |(name, hex)| (Some(name), hex));
        let value = hex::decode(hex).ok()?;
        let algorithm = match value.len() {
            16 => Algorithm::Md5,
            20 => Algorithm::Sha1,
            32 => Algorithm::Sha256,
            64 => Algorithm::Sha512,
            _ => return None,
        };
        name.is_none_or(|name| name.eq_ignore_ascii_case(algorithm.name())).then_some(Self { algorithm, value })
    }

    /// Finds the line for the file at the URL path `path`, in a list in GNU or BSD format, or with only a checksum.
    pub fn in_list(list: &str, path: &str) -> Option<Self> {
        let is_named = |name: &str| {
            path.ends_with(&format!(
                "/{}",
                name.trim_start_matches(['*', '?']).trim_start_matches("./").trim_start_matches('/')
            ))
        };
        list.lines().find_map(|line| match line.split_whitespace().collect::<Vec<_>>()[..] {
            [hex] => Self::parse(hex),
            [hex, name] if is_named(name) => Self::parse(hex),
            [kind, name, "=", hex] if is_named(name.strip_prefix('(')?.strip_suffix(')')?) => {
                Self::parse(&format!("{kind}:{hex}"))
            }
            _ => None,
        })
    }

    pub fn check(&self, file: &Path) -> Result<(), Error> {
        let found = Self { algorithm: self.algorithm, value: self.algorithm.hash(file)? };
        if found == *self {
            return Ok(());
        }
        Err(Integrity::ArchiveChecksum { expected: self.to_string(), found: found.to_string() }.into())
    }
}

impl fmt::Display for Checksum {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.algorithm.name(), hex::encode(&self.value))
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

        #[test]
        fn a_list_gives_the_line_of_the_file(hex in "[0-9a-f]{40}", name in "[*?]?(\\./)?(v1/)?m\\.zip", is_bsd: bool) {
            let line = if is_bsd { format!("SHA1 ({name}) = {hex}") } else { format!("{hex}  {name}") };
            let list = format!("# sums\r\n{0}  xm.zip\r\n{0}  v2/m.zip\r\n{line}", "0".repeat(32));
            prop_assert_eq!(Checksum::in_list(&list, "/v1/m.zip").unwrap().to_string(), format!("sha1:{hex}"));
        }
    }
}
