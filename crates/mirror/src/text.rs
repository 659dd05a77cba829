//! Phrases that many messages share.

use std::fmt::Display;
use std::time::SystemTime;

use model::Platform;

/// `a, b, c`.
pub(crate) fn listed<T: Display>(items: impl IntoIterator<Item = T>) -> String {
    items.into_iter().map(|item| item.to_string()).collect::<Vec<_>>().join(", ")
}

/// ` for linux_amd64, linux_arm64`, to follow the word "package". It is empty for a package that has no platform.
pub(crate) fn for_platforms<'a>(platforms: impl IntoIterator<Item = &'a Platform>) -> String {
    let names = listed(platforms.into_iter().filter(|platform| **platform != Platform::ANY));
    if names.is_empty() { names } else { format!(" for {names}") }
}

/// `a, b, c and 2 more`.
pub fn listed_up_to<T: Display>(shown: usize, items: impl IntoIterator<Item = T>) -> String {
    let mut items = items.into_iter();
    match (listed(items.by_ref().take(shown)), items.count()) {
        (all, 0) => all,
        (first, more) => format!("{first} and {more} more"),
    }
}

/// `2026-01-31 at 12:00:00 UTC`.
pub(crate) fn moment(time: SystemTime) -> String {
    humantime::format_rfc3339_seconds(time).to_string().replace('T', " at ").replace('Z', " UTC")
}

/// `"a", "b", "c" and 2 more`, for text from elsewhere that may be of any length.
pub(crate) fn listed_briefly(items: &[String]) -> String {
    listed_up_to(3, items.iter().map(|item| format!("{:?}", format!("{item:.100}"))))
}
