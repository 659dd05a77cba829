//! Notices that a lock file was made for a platform which the mirror does not have.

use std::collections::BTreeSet;

use model::LockEntry;

use crate::event::Events;
use crate::report::Item;
use crate::text::listed;
use crate::warning::{Advice, Warning};

/// One line for all of `locked`. Each is a lock entry, and the item that has the mirror's packages of its version.
///
/// A hash does not say what platform it is for, and only downloading every package would tell.
pub(crate) fn warn_of_unmirrored_hashes<'a>(events: &Events, locked: impl Iterator<Item = (&'a LockEntry, &'a Item)>) {
    let found: Vec<_> = locked.filter(|(entry, item)| has_unmirrored_hash(entry, item)).collect();
    let Some((entry, item)) = found.iter().min_by_key(|(entry, _)| entry.place.as_ref().map(ToString::to_string))
    else {
        return;
    };
    let place = entry.place.as_ref().map_or_else(|| "a lock file".to_owned(), ToString::to_string);
    let others = match found.iter().map(|(_, item)| item.name()).collect::<BTreeSet<_>>().len() - 1 {
        0 => String::new(),
        1 => ", as is one of another provider version".to_owned(),
        count => format!(", as are some of {count} other provider versions"),
    };
    let mirrored = listed(item.packages.iter().filter_map(|package| package.platform.as_ref()));
    let text = format!(
        "{place}: a hash of {} is for a platform that is not mirrored{others}; `init` works only on {mirrored}",
        item.name()
    );
    events.warn(Warning::new(text, Advice::AddPlatforms));
}

fn has_unmirrored_hash(entry: &LockEntry, item: &Item) -> bool {
    let is_known = |hash: &String| item.packages.iter().any(|package| package.h1.contains(hash));
    !item.status.is_failure()
        && !item.packages.is_empty()
        && item.packages.iter().all(|package| !package.h1.is_empty())
        && entry.hashes.iter().any(|hash| hash.starts_with("h1:") && !is_known(hash))
}
