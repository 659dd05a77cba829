//! The versions that a range passes over, because the settings refuse them.

use std::collections::BTreeMap;

use model::Version;

use crate::error::Objection;
use crate::text::{listed_up_to, moment};

/// How many versions one warning names.
const MAX_NAMED: usize = 5;

/// Newest first.
#[derive(Default)]
pub(super) struct Skipped(pub(super) Vec<(Version, Objection)>);

impl Skipped {
    /// One for each rule.
    pub(super) fn warnings(&self) -> Vec<String> {
        let mut by_rule: BTreeMap<String, Vec<String>> = BTreeMap::new();
        for (version, objection) in &self.0 {
            let (rule, name) = match objection {
                Objection::TooYoung { rule, released_at } => (
                    format!("too new for {rule}"),
                    format!("{version} (admitted on {})", moment(rule.admits_at(*released_at))),
                ),
                Objection::Forbidden(rule) => (rule.to_string(), version.to_string()),
                Objection::Undated(rule) => (format!("without the date that {rule} needs"), version.to_string()),
            };
            by_rule.entry(rule).or_default().push(name);
        }
        by_rule
            .into_iter()
            .map(|(rule, names)| format!("other versions were skipped as {rule}: {}", listed_up_to(MAX_NAMED, names)))
            .collect()
    }

    /// What to report if nothing else is left: the version that will be admitted first, or else the newest.
    pub(super) fn most_hopeful(self) -> Option<(Version, Objection)> {
        self.0.into_iter().min_by_key(|(_, objection)| match objection {
            Objection::TooYoung { released_at, .. } => (false, Some(*released_at)),
            _ => (true, None),
        })
    }
}
