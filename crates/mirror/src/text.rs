//! Phrases that many messages share.

use std::fmt::Display;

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
