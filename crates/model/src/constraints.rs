//! Version constraints on providers, evaluated as tofu does and printed as in a lock file.

use std::collections::BTreeSet;
use std::fmt;
use std::str::FromStr;

use crate::version::WrittenVersion;
use crate::{ParseError, Version};

/// In the order in which a lock file lists terms that share a version.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum Operator {
    Greater,
    AtLeast,
    Exactly,
    Pessimistic,
    AtMost,
    Less,
    Not,
}

impl Operator {
    /// Splits a term into its operator and the rest. A bare version is exact.
    pub(crate) fn split(term: &str) -> (Self, &str) {
        [Self::AtLeast, Self::AtMost, Self::Pessimistic, Self::Not, Self::Greater, Self::Less, Self::Exactly]
            .into_iter()
            .find_map(|operator| Some((operator, term.strip_prefix(operator.symbol())?)))
            .unwrap_or((Self::Exactly, term))
    }

    fn symbol(self) -> &'static str {
        match self {
            Self::Greater => ">",
            Self::AtLeast => ">=",
            Self::Exactly => "=",
            Self::Pessimistic => "~>",
            Self::AtMost => "<=",
            Self::Less => "<",
            Self::Not => "!=",
        }
    }
}

pub(crate) const SYNTAX_HINT: &str = "write comma-separated terms such as `>= 1.2, < 2.0` or `~> 1.2`";

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
struct Term {
    version: Version,
    operator: Operator,
    /// Set for `~> X` and `~> X.Y`, which allow a higher minor version.
    any_minor: bool,
}

impl Term {
    fn parse(text: &str) -> Result<Self, &'static str> {
        let (operator, rest) = Operator::split(text.trim());
        let rest = rest.strip_prefix(' ').unwrap_or(rest);
        if rest.starts_with(char::is_whitespace) {
            return Err("tofu allows only one space after an operator");
        }
        if rest.starts_with('v') {
            return Err("write a provider's version without the `v`");
        }
        let written = WrittenVersion::parse(rest).ok_or(SYNTAX_HINT)?;
        let version = written.to_version().ok_or("a version has at most three numbers")?;
        Ok(Self { version, operator, any_minor: operator == Operator::Pessimistic && written.numbers.len() < 3 })
    }

    fn matches(&self, version: &Version) -> bool {
        let order = version.precedence(&self.version);
        match self.operator {
            Operator::Exactly => *version == self.version,
            Operator::Not => *version != self.version,
            Operator::Greater => order.is_gt(),
            Operator::AtLeast => order.is_ge(),
            Operator::AtMost => order.is_le(),
            Operator::Less => order.is_lt(),
            Operator::Pessimistic => order.is_ge() && version.precedence(&self.upper_bound()).is_lt(),
        }
    }

    fn upper_bound(&self) -> Version {
        let [major, minor, _] = self.version.numbers();
        Version::release(if self.any_minor {
            [major.saturating_add(1), 0, 0]
        } else {
            [major, minor.saturating_add(1), 0]
        })
    }
}

impl fmt::Display for Term {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [major, minor, _] = self.version.numbers();
        match self.operator {
            Operator::Exactly => write!(f, "{}", self.version),
            _ if self.any_minor => write!(f, "~> {major}.{minor}{}", self.version.suffix()),
            operator => write!(f, "{} {}", operator.symbol(), self.version),
        }
    }
}

/// Terms that must all match. With no terms, every release is allowed.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Constraints {
    terms: BTreeSet<Term>,
}

impl Constraints {
    /// Reads constraints on tofu itself, which prints its version with a `v`.
    pub fn parse_for_tofu(text: &str) -> Result<Self, ParseError> {
        text.trim().trim_start_matches('v').parse()
    }

    /// Also accepts a `v` and any spacing, as the constraints on modules do.
    pub fn parse_leniently(text: &str) -> Result<Self, ParseError> {
        let tidy = |term: &str| {
            let (operator, version) = Operator::split(term.trim());
            format!("{}{}", operator.symbol(), version.trim_start().trim_start_matches('v'))
        };
        let terms = text.split(',').map(|term| Term::parse(&tidy(term))).collect::<Result<_, _>>();
        Ok(Self { terms: terms.map_err(|reason| ParseError::invalid("version constraint", text, reason))? })
    }

    pub fn exactly(version: &Version) -> Self {
        Self { terms: [Term { version: version.clone(), operator: Operator::Exactly, any_minor: false }].into() }
    }

    pub fn and(&self, other: &Self) -> Self {
        Self { terms: &self.terms | &other.terms }
    }

    /// [`Self::and`] in place, which keeps a long series of additions linear.
    pub fn narrow(&mut self, other: &Self) {
        self.terms.extend(other.terms.iter().cloned());
    }

    /// Whether tofu could select the version. A prerelease needs an exact term, and 0.0.0 means "unknown" to tofu.
    pub fn allows(&self, version: &Version) -> bool {
        *version != Version::release([0; 3])
            && (!version.is_prerelease() || self.exact_term().is_some())
            && self.terms.iter().all(|term| term.matches(version))
    }

    /// For a ban. Unlike [`Self::allows`], a range has the prereleases in it, and `1.0.0` also stands for `1.0.0+a`.
    pub(crate) fn covers(&self, version: &Version) -> bool {
        let plain = version.without_build();
        self.terms.iter().all(|term| term.matches(version)) || self.terms.iter().all(|term| term.matches(&plain))
    }

    /// Whether the terms contradict each other. If they do not, some version next to one of them matches.
    pub(crate) fn covers_nothing(&self) -> bool {
        let near = |term: &Term| {
            let [major, minor, patch] = term.version.numbers();
            let next = [[major, minor, patch], [major, minor, patch.saturating_add(1)]].map(Version::release);
            let prereleases = [format!("{}-0", next[1]), format!("{}.0", term.version)].map(|text| text.parse().ok());
            next.into_iter().chain(prereleases.into_iter().flatten()).chain([term.version.clone()])
        };
        !self.terms.iter().flat_map(near).chain([Version::release([0; 3])]).any(|version| self.covers(&version))
    }

    /// The only version allowed, if a term names it; no list of versions is needed then.
    pub fn pinned(&self) -> Option<Version> {
        self.exact_term().filter(|version| self.allows(version)).cloned()
    }

    pub fn is_empty(&self) -> bool {
        self.terms.is_empty()
    }

    fn exact_term(&self) -> Option<&Version> {
        self.terms.iter().find(|term| term.operator == Operator::Exactly).map(|term| &term.version)
    }
}

impl FromStr for Constraints {
    type Err = ParseError;

    fn from_str(text: &str) -> Result<Self, ParseError> {
        let terms = text.split(',').map(Term::parse).collect::<Result<_, _>>();
        Ok(Self { terms: terms.map_err(|reason| ParseError::invalid("version constraint", text, reason))? })
    }
}

impl fmt::Display for Constraints {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.terms.iter().map(Term::to_string).collect::<Vec<_>>().join(", "))
    }
}
