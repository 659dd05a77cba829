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

/// `"a", "b", "c" and 2 more`, for text from elsewhere that may be of any length.
pub(crate) fn listed_briefly(items: &[String]) -> String {
    const SHOWN: usize = 3;
    let shown = listed(items.iter().take(SHOWN).map(|item| format!("{:?}", format!("{item:.100}"))));
    if items.len() > SHOWN { format!("{shown} and {} more", items.len() - SHOWN) } else { shown }
}
