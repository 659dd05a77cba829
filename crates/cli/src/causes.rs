//! Says a thing once: of the messages that have one cause, the first is shown in full and the others are counted.

use std::collections::{HashMap, HashSet};

use estate::CallPath;
use mirror::{Finding, Item};

use crate::hint;

/// How many of the other places are named.
const NAMED_PLACES: usize = 5;

pub(crate) struct Group<'a, T> {
    pub(crate) first: &'a Finding,
    /// What was passed with the first.
    pub(crate) extra: &'a T,
    other_places: Vec<&'a str>,
}

/// In the order in which each cause first appears. With `show_all`, each finding is a group of its own.
pub(crate) fn groups<T>(findings: &[(Finding, T)], show_all: bool) -> Vec<Group<'_, T>> {
    let (mut groups, mut numbers, mut seen) = (Vec::<Group<'_, T>>::new(), HashMap::new(), HashSet::new());
    for (finding, extra) in
        findings.iter().filter(|(it, _)| seen.insert((&it.cause, &it.place, show_all.then_some(&it.message.text))))
    {
        let number = *numbers.entry(&finding.cause).or_insert(groups.len());
        match groups.get_mut(number).filter(|_| !show_all) {
            Some(group) => group.other_places.push(&finding.place),
            None => groups.push(Group { first: finding, extra, other_places: Vec::new() }),
        }
    }
    groups
}

impl<T> Group<'_, T> {
    /// The line that counts the other places, if there are any.
    pub(crate) fn others(&self) -> Option<String> {
        let (count, named) = (self.other_places.len(), self.other_places.iter().take(NAMED_PLACES).copied());
        let named = named.collect::<Vec<_>>().join(", ");
        match count {
            0 => None,
            1..=NAMED_PLACES => Some(format!("also in: {named}")),
            _ => Some(format!("also in {count} more places, such as: {named} (`--verbose` shows each)")),
        }
    }
}

/// A warning about a provider or module is shared only between root modules.
pub(crate) fn warnings(item: &Item) -> impl Iterator<Item = Finding> {
    item.warnings.iter().map(|warning| {
        let text = hint::warning(warning);
        let cause = if item.root.is_some() { text } else { format!("{}: {text}", item.name()) };
        Finding { cause, place: item.root.clone().unwrap_or_default(), message: warning.about(&prefix(item)) }
    })
}

/// What is shown below an error.
#[derive(Clone)]
pub(crate) struct Details {
    pub(crate) hint: Option<String>,
    /// The line that says which calls lead to the item.
    pub(crate) calls: Option<String>,
}

pub(crate) fn error(item: &Item) -> Option<(Finding, Details)> {
    let error = item.error.as_ref()?;
    let hint = hint::for_error(error, Some(item));
    let cause = match (error.shared_cause(), &item.address, &item.root) {
        (Some(shared), ..) => shared,
        (None, None, _) => error.to_string(),
        // The error may name a place in its root module, but one remedy shows that the cause is the same.
        (None, Some(_), Some(_)) => {
            format!("{} {:?} {}", item.name(), item.status, hint.clone().unwrap_or_else(|| error.to_string()))
        }
        (None, Some(_), None) => format!("{} {error}", item.name()),
    };
    let place = item.notes.first().filter(|_| item.address.is_none()).or(item.root.as_ref());
    let place = place.cloned().unwrap_or_else(|| item.name());
    let (prefix, text) = (prefix(item), error.to_string());
    let names_root =
        item.address.is_none() && text.strip_prefix(&prefix).is_some_and(|rest| rest.starts_with(['/', '\\', ':']));
    let message = if names_root { text } else { format!("{prefix}: {text}") };
    Some((Finding { cause, place, message: message.into() }, Details { hint, calls: calls(item) }))
}

/// Only if the root module does not need the item itself, since the user then has no file of their own to look at.
fn calls(item: &Item) -> Option<String> {
    let own_length = usize::from(item.kind() != "provider");
    let calls = item.calls.iter().map(CallPath::calls).min_by_key(Vec::len).filter(|calls| calls.len() > own_length)?;
    let calls: Vec<_> = calls.iter().map(|(subject, place)| format!("{subject} ({place})")).collect();
    Some(format!("needed through: {}", calls.join(" > ")))
}

fn prefix(item: &Item) -> String {
    item.root
        .as_ref()
        .filter(|root| item.address.is_some() && *root != ".")
        .map_or_else(|| item.name(), |root| format!("{root}: {}", item.name()))
}
