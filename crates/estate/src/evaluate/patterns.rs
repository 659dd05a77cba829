//! The functions that use regular expressions.

use regex_lite::{Captures, Match, Regex, RegexBuilder};

use super::budget::{Budget, MAX_TEXT_LENGTH};
use super::value::{Typing, Value};

const MAX_SEARCHED_LENGTH: usize = 16 << 10;
/// The sizes of a compiled pattern that are tried in turn. A search takes time in proportion to that size.
const PATTERN_SIZES: [usize; 3] = [1 << 10, 8 << 10, 64 << 10];
/// Go reads these as literal text, and `regex-lite` as boundaries of words.
const BOUNDARIES: [&str; 3] = [r"\<", r"\>", r"\b{"];

/// A pattern with the text that it is applied to.
pub(super) struct Search<'a> {
    pattern: Regex,
    text: &'a str,
    budget: &'a Budget,
    /// What the search for one match counts for. It may read all of the text, however early the match is.
    cost: usize,
}

impl<'a> Search<'a> {
    /// `None` if it is too large, or if Go may match it differently.
    pub(super) fn new(pattern: &str, text: &'a str, budget: &'a Budget) -> Option<Self> {
        // `regex-lite` ignores the case of ASCII letters only.
        let may_fold_case = pattern.contains("(?") && !(pattern.is_ascii() && text.is_ascii());
        // Go does not count a vertical tab as white space.
        let may_differ = may_fold_case || text.contains('\u{b}');
        if text.len() > MAX_SEARCHED_LENGTH || may_differ || BOUNDARIES.iter().any(|it| pattern.contains(it)) {
            return None;
        }
        PATTERN_SIZES.into_iter().find_map(|size| {
            budget.spend(size)?;
            let pattern = RegexBuilder::new(pattern).size_limit(size).build().ok()?;
            let cost = (text.len() + 1) * (size >> 8) * pattern.captures_len();
            budget.spend(cost).map(|()| Self { pattern, text, budget, cost })
        })
    }

    /// tofu rejects a pattern in which only some groups have names.
    pub(super) fn with_valid_groups(self) -> Option<Self> {
        let named = self.pattern.capture_names().flatten().count();
        (named == 0 || named + 1 == self.pattern.captures_len()).then_some(self)
    }

    /// `None` if nothing matches.
    pub(super) fn first(&self) -> Option<Value> {
        self.pattern.captures(self.text).map(|found| self.value_of(&found))
    }

    pub(super) fn all(&self) -> Option<Value> {
        Some(self.matches()?.iter().map(|found| self.value_of(found)).collect::<Value>().typed(Typing::Uncertain))
    }

    pub(super) fn replace(&self, replacement: &str) -> Option<String> {
        let work = (self.text.len() + 1).checked_mul(replacement.len()).filter(|length| *length <= MAX_TEXT_LENGTH);
        let matches = work.and_then(|_| self.matches())?;
        self.budget.spend(matches.len() * replacement.len())?;
        let mut result = String::new();
        let mut end = 0;
        for found in matches {
            let whole = found.get(0)?;
            result.push_str(&self.text[end..whole.start()]);
            found.expand(replacement, &mut result);
            end = whole.end();
        }
        Some(result + &self.text[end..])
    }

    fn matches(&self) -> Option<Vec<Captures<'a>>> {
        self.pattern.captures_iter(self.text).map(|found| self.budget.spend(self.cost).map(|()| found)).collect()
    }

    /// The text if the pattern has no groups, an object if they have names, and otherwise a tuple.
    fn value_of(&self, found: &Captures<'_>) -> Value {
        let value = |group: Option<Match<'_>>| group.map_or(Value::Null, |group| group.as_str().into());
        let names: Vec<_> = self.pattern.capture_names().flatten().collect();
        match found.len() {
            1 => value(found.get(0)),
            _ if names.is_empty() => found.iter().skip(1).map(value).collect(),
            _ => names.into_iter().map(|name| (name.to_owned(), value(found.name(name)))).collect(),
        }
    }
}
