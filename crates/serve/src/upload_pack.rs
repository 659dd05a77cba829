//! The messages of git's `upload-pack` service, in the original protocol, which every client falls back to.
//!
//! Every commit is shallow, and no common commit is ever acknowledged, so each fetch gets complete trees.

use std::collections::{BTreeMap, BTreeSet};

const FLUSH: &str = "0000";

/// The reply to `GET info/refs`. `refs` has commit IDs by name, and `head` is one of the names.
pub(crate) fn advertisement(refs: &BTreeMap<String, String>, head: &str) -> String {
    let format = if refs[head].len() == 64 { "sha256" } else { "sha1" };
    // Over HTTP, git insists on `multi_ack_detailed`.
    let capabilities = format!(
        "multi_ack_detailed shallow allow-tip-sha1-in-want symref=HEAD:{head} object-format={format} agent=tofumirror"
    );
    let first = format!("{} HEAD\0{capabilities}", refs[head]);
    let named = refs.iter().map(|(name, commit)| format!("{commit} {name}"));
    let shallow = refs.values().collect::<BTreeSet<_>>().into_iter().map(|commit| format!("shallow {commit}"));
    section(["# service=git-upload-pack".to_owned()]) + &section([first].into_iter().chain(named).chain(shallow))
}

/// The body of `POST git-upload-pack`.
#[derive(Debug, Default, PartialEq)]
pub(crate) struct Fetch {
    pub(crate) wants: BTreeSet<String>,
    /// Whether the client expects the pack in this reply.
    pub(crate) is_done: bool,
    has_depth: bool,
    has_haves: bool,
}

impl Fetch {
    pub(crate) fn parse(mut body: &str) -> Option<Self> {
        let mut fetch = Self::default();
        while !body.is_empty() {
            // The length includes its own four digits. Zero ends a section.
            let length = usize::from_str_radix(body.get(..4)?, 16).ok()?.max(4);
            let mut words = body.get(4..length)?.split_whitespace();
            match words.next() {
                Some("want") => drop(fetch.wants.insert(words.next()?.to_owned())),
                Some("deepen") => fetch.has_depth = true,
                Some("have") => fetch.has_haves = true,
                Some("done") => fetch.is_done = true,
                _ => {}
            }
            body = &body[length..];
        }
        Some(fetch)
    }

    /// The reply, up to where the pack starts.
    pub(crate) fn reply(&self) -> String {
        let shallow = self.has_depth.then(|| section(self.wants.iter().map(|commit| format!("shallow {commit}"))));
        shallow.into_iter().chain((self.is_done || self.has_haves).then(|| line("NAK"))).collect()
    }
}

/// A reply that git shows as an error.
pub(crate) fn error(message: &str) -> String {
    line(&format!("ERR {message}"))
}

fn section(lines: impl IntoIterator<Item = String>) -> String {
    lines.into_iter().map(|text| line(&text)).collect::<String>() + FLUSH
}

fn line(text: &str) -> String {
    format!("{:04x}{text}\n", text.len() + 5)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::{Config, RngSeed};

    use super::*;

    proptest! {
        #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

        #[test]
        fn a_request_is_read_back_and_a_cut_one_is_never_done(
            wants in prop::collection::btree_set("[0-9a-f]{40}", 1..5),
            has_depth: bool,
            cut in 1..40_usize,
        ) {
            let lines = wants.iter().map(|id| format!("want {id} agent=é")).chain(has_depth.then(|| "deepen 1".to_owned()));
            let body = section(lines) + &line("done");
            prop_assert_eq!(Fetch::parse(&body), Some(Fetch { wants, is_done: true, has_depth, has_haves: false }));
            let start = String::from_utf8_lossy(&body.as_bytes()[..body.len() - cut]);
            prop_assert!(Fetch::parse(&start).is_none_or(|fetch| !fetch.is_done));
        }
    }
}
