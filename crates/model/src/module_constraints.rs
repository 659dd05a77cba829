//! Version constraints on modules.
//!
//! tofu parses these with a different library than provider constraints. It accepts a `v`, any spacing and more than
//! three numbers, ignores build metadata, and sets no upper bound for `~> X`.

use std::cmp::Ordering;
use std::fmt;
use std::str::FromStr;

use crate::constraints::{Operator, SYNTAX_HINT};
use crate::version::WrittenVersion;
use crate::{ParseError, Version};

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
struct Term {
    operator: Operator,
    numbers: Vec<u64>,
    is_prerelease: bool,
}

impl Term {
    fn parse(text: &str) -> Option<Self> {
        let (operator, rest) = Operator::split(text.trim());
        let rest = rest.trim_start();
        let mut version = rest.strip_prefix('v').unwrap_or(rest).to_owned();
        // The dash before a prerelease is optional here: `1.2.3beta`.
        if let Some(end) = version.find(|character| !matches!(character, '0'..='9' | '.'))
            && !version[end..].starts_with(['-', '+'])
        {
            version.insert(end, '-');
        }
        let written = WrittenVersion::parse(&version)?;
        Some(Self { operator, is_prerelease: !written.prerelease.is_empty(), numbers: written.numbers })
    }

    fn number(&self, index: usize) -> u64 {
        self.numbers.get(index).copied().unwrap_or(0)
    }

    fn matches_release(&self, release: [u64; 3]) -> bool {
        let count = self.numbers.len();
        let padded = release.into_iter().chain(std::iter::repeat(0)).take(count.max(3));
        let order = padded.cmp((0..count.max(3)).map(|index| self.number(index)));
        let order = if self.is_prerelease { order.then(Ordering::Greater) } else { order };
        match self.operator {
            Operator::Exactly => order.is_eq(),
            Operator::Not => order.is_ne(),
            Operator::Greater => order.is_gt(),
            Operator::AtLeast => order.is_ge(),
            Operator::AtMost => order.is_le(),
            Operator::Less => order.is_lt(),
            Operator::Pessimistic => {
                order.is_ge() && !self.is_prerelease && count <= 3 && release.starts_with(&self.numbers[..count - 1])
            }
        }
    }
}

/// Terms that must all match. With no terms, every release is allowed.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ModuleConstraints {
    text: String,
    terms: Vec<Term>,
}

impl ModuleConstraints {
    pub fn allows(&self, version: &Version) -> bool {
        if version.is_prerelease() {
            self.single_exact_version().is_some_and(|named| named.precedence(version).is_eq())
        } else {
            self.terms.iter().all(|term| term.matches_release(version.numbers()))
        }
    }

    /// The version that an exact term names, if all terms allow it.
    pub fn pinned(&self) -> Option<Version> {
        self.single_exact_version().or_else(|| {
            let exact = self.terms.iter().find(|term| term.operator == Operator::Exactly)?;
            Some(Version::release([0, 1, 2].map(|index| exact.number(index)))).filter(|version| self.allows(version))
        })
    }

    pub fn is_empty(&self) -> bool {
        self.terms.is_empty()
    }

    /// For a prerelease, tofu uses a second parser, which accepts only one exact term with no space after the `=`.
    fn single_exact_version(&self) -> Option<Version> {
        Version::parse_module(self.text.strip_prefix('=').unwrap_or(&self.text)).ok()
    }
}

impl FromStr for ModuleConstraints {
    type Err = ParseError;

    fn from_str(text: &str) -> Result<Self, ParseError> {
        let terms = text.split(',').map(Term::parse).collect::<Option<_>>();
        let terms = terms.ok_or_else(|| ParseError::invalid("version constraint", text, SYNTAX_HINT))?;
        Ok(Self { text: text.trim().to_owned(), terms })
    }
}

impl fmt::Display for ModuleConstraints {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.text)
    }
}
