//! SHA-256 in the two formats that registries and checksum lists use.

use std::fs::File;
use std::io::{BufRead, BufReader};
use std::path::Path;

use sha2::{Digest, Sha256};

/// The OCI digest of some bytes: `sha256:<hex>`.
pub fn digest(bytes: &[u8]) -> String {
    format!("sha256:{}", hex::encode(Sha256::digest(bytes)))
}

/// The bare hexadecimal SHA-256 of a file of any size.
pub fn file_sha256(path: impl AsRef<Path>) -> String {
    let path = path.as_ref();
    let file = File::open(path).unwrap_or_else(|error| panic!("{}: {error}", path.display()));
    let (mut reader, mut hasher) = (BufReader::with_capacity(1 << 16, file), Sha256::new());
    while let chunk @ [_, ..] = reader.fill_buf().unwrap() {
        hasher.update(chunk);
        let length = chunk.len();
        reader.consume(length);
    }
    hex::encode(hasher.finalize())
}
