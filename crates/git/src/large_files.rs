//! Recognises the pointers that Git LFS commits in place of a file's content.

use std::ops::Range;

/// A pointer has a version, a SHA-256 and a size, and its format allows no more than this.
pub(crate) const POINTER_SIZES: Range<u64> = 100..1024;

/// `start` is that of a file whose size is one of [`POINTER_SIZES`].
pub(crate) fn is_pointer(start: &[u8]) -> bool {
    start.starts_with(b"version https://git-lfs.github.com/spec/")
}

pub(crate) fn is_attributes(path: &str) -> bool {
    path.rsplit('/').next() == Some(".gitattributes")
}

/// Whether a `.gitattributes` file gives any path to Git LFS.
pub(crate) fn is_enabled_by(attributes: &[u8]) -> bool {
    let text = String::from_utf8_lossy(attributes);
    let rules = text.lines().filter(|line| !line.trim_start().starts_with('#'));
    rules.flat_map(str::split_whitespace).any(|word| word == "filter=lfs")
}
