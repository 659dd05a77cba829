//! The ID of a git object, with SHA-1 or with SHA-256.

use std::io::{self, Write};

use sha1::Digest as _;
use sha2::Digest as _;

/// The ID of an object, made with the same hash function as `other`.
pub(crate) fn object_id(kind: &str, content: &[u8], other: &str) -> String {
    let mut hasher = ObjectHasher::for_id(other);
    hasher
        .write_all(&[format!("{kind} {}\0", content.len()).as_bytes(), content].concat())
        .expect("hashing cannot fail");
    hasher.finish()
}

pub(crate) enum ObjectHasher {
    Sha1(sha1::Sha1),
    Sha256(sha2::Sha256),
}

impl ObjectHasher {
    pub(crate) fn for_id(id: &str) -> Self {
        if id.len() == 64 { Self::Sha256(sha2::Sha256::new()) } else { Self::Sha1(sha1::Sha1::new()) }
    }

    pub(crate) fn finish(self) -> String {
        match self {
            Self::Sha1(hasher) => hex::encode(hasher.finalize()),
            Self::Sha256(hasher) => hex::encode(hasher.finalize()),
        }
    }
}

impl Write for ObjectHasher {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        match self {
            Self::Sha1(hasher) => hasher.update(bytes),
            Self::Sha256(hasher) => hasher.update(bytes),
        }
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_id_is_the_one_that_git_gives() {
        assert_eq!(object_id("blob", b"", &"0".repeat(40)), "e69de29bb2d1d6434b8b29ae775ad8c2e48c5391");
        assert_eq!(
            object_id("tree", b"", &"0".repeat(64)),
            "6ef19b41225c5369f1c104d45d8d85efa9b057b53b14b4b9b939dd74decc5321"
        );
    }
}
