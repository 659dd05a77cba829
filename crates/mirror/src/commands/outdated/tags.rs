//! Git tags that are versions, such as `v1.2.0`, or `network/v1.2.0` in a repository of many modules.

use model::Version;

/// What comes before a tag's version, without the `v`, and that version. `None` for any other name.
fn split(tag: &str) -> Option<(&str, Version)> {
    let tag = ["refs/tags/", "tags/"].iter().find_map(|start| tag.strip_prefix(start)).unwrap_or(tag);
    let starts = [0].into_iter().chain(tag.match_indices(['/', '-', '_', '@']).map(|(at, _)| at + 1));
    // A lone number is more likely a date or a commit, and `v1` is a tag that moves.
    let is_dotted = |text: &str| text.split(['-', '+']).next().is_some_and(|numbers| numbers.contains('.'));
    starts
        .filter(|at| is_dotted(&tag[*at..]))
        .find_map(|at| Some((&tag[..at], Version::parse_module(&tag[at..]).ok()?)))
}

pub(super) fn is_version(tag: &str) -> bool {
    split(tag).is_some()
}

/// Those of `tags` that are later releases in the same series as `current`, newest first.
pub(super) fn later<'a>(current: &str, tags: &'a [String]) -> Vec<&'a String> {
    let Some((series, current)) = split(current) else { return Vec::new() };
    let versions = tags.iter().filter_map(|tag| Some((split(tag).filter(|(its, _)| *its == series)?.1, tag)));
    let mut later: Vec<_> = versions.filter(|(version, _)| *version > current && !version.is_prerelease()).collect();
    later.sort_by(|a, b| b.cmp(a));
    later.into_iter().map(|(_, tag)| tag).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_releases_of_the_same_series_are_later() {
        let tags =
            "v1.0.0 v1.9.0 1.10.0 v2.0.0-rc.1 v3 20270101 latest net/v1.0.0 net/v4.1.0 dns-v5.0.0 dns-v5.2 a-1.0.0-1.2";
        let tags: Vec<_> = tags.split(' ').map(str::to_owned).collect();
        for (current, expected) in [
            ("v1.0.0", &["1.10.0", "v1.9.0"][..]),
            ("refs/tags/v1.9.0", &["1.10.0"]),
            ("v1.10.0-beta", &["1.10.0"]),
            ("net/v1.0.0", &["net/v4.1.0"]),
            ("dns-v5.0.0", &["dns-v5.2"]),
            ("1.10.0", &[]),
            ("v1", &[]),
            ("1234567", &[]),
        ] {
            assert_eq!(later(current, &tags), expected, "{current}");
        }
    }
}
