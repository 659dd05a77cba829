//! How far a valid signature identifies the publisher.

use std::fmt;

/// Where the key that verified the publisher's signature came from, weakest first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Signature {
    None,
    Embedded,
    Origin,
    Pinned,
}

impl fmt::Display for Signature {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::None => "none",
            Self::Embedded => "embedded",
            Self::Origin => "origin",
            Self::Pinned => "pinned",
        })
    }
}
