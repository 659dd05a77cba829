//! The `url.BASE.insteadOf` settings that send git to a mirror.
//!
//! git compares prefixes as text, takes the longest that matches, and of equal ones the first that it has read.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Write;

use url::{Position, Url};

use model::{DirectPrefix, GitAddress, GitSource};

const SCHEMES: [&str; 6] = ["https://", "http://", "ssh://", "git://", "git+ssh://", "ssh+git://"];
/// What `git@HOST:PATH` starts with.
const SCP_USER: &str = "git@";
/// In the mirror's URLs, this marks `HOST:PATH`, which could otherwise be taken for a host and a port.
const SCP_MARK: &str = "-/";
/// Any of these may come next in a repository's URL.
const NEXT_CHARACTERS: &str = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_.~%:@/";

/// Replacements by prefix.
type Rules = BTreeMap<String, String>;

/// The user's own rules. They may contain tokens, so there is no `Debug`.
#[derive(Default)]
pub(crate) struct UserRewrites {
    fetch: Rules,
    push: Rules,
}

impl UserRewrites {
    /// The pattern for the keys that [`UserRewrites::parse`] reads.
    pub(crate) const KEYS: &str = r"^url\..*\.(push)?insteadof$";

    /// Reads the output of `git config --null --get-regexp`.
    pub(crate) fn parse(output: &[u8]) -> Self {
        let mut user = Self::default();
        for (key, prefix) in String::from_utf8_lossy(output).split('\0').filter_map(|entry| entry.split_once('\n')) {
            let Some((base, name)) = key.strip_prefix("url.").and_then(|rest| rest.rsplit_once('.')) else { continue };
            let rules = if name == "insteadof" { &mut user.fetch } else { &mut user.push };
            rules.entry(prefix.to_owned()).or_insert_with(|| base.to_owned());
        }
        user
    }
}

pub(crate) struct GitRewrites {
    fetch: Rules,
    push: Rules,
}

impl GitRewrites {
    /// Sends the hosts of these sources, and `github.com`, to the mirror at `base`. It is for a configuration that people
    /// read and keep, so it leaves out the URLs that may have a token, which are the second value.
    pub(crate) fn of_sources<'a>(
        base: &str,
        sources: &[&'a GitSource],
        direct: &[DirectPrefix],
    ) -> (Self, Vec<&'a GitSource>) {
        let in_mirror = |location: &str| format!("{base}{location}");
        let (mut fetch, hosts) =
            (Rules::new(), sources.iter().map(|source| source.address.host()).chain(["github.com"]));
        for host in hosts.filter(|host| !direct.iter().any(|prefix| prefix.covers(host))).map(|host| format!("{host}/"))
        {
            fetch.extend(spellings(&host).map(|prefix| (prefix, in_mirror(&host))));
        }
        let may_have_token = |GitSource { url, .. }: &&GitSource| {
            url.password().is_some() || (url.scheme() != "ssh" && !["", "git"].contains(&url.username()))
        };
        let (left_out, sources): (Vec<_>, Vec<_>) = sources.iter().copied().partition(may_have_token);
        let start = |source: &&GitSource| {
            (format!("{}/", &source.url[..Position::AfterPort]), in_mirror(&format!("{}/", source.address.host())))
        };
        fetch.extend(sources.iter().map(start));
        let push: Rules = fetch.keys().map(|prefix| (prefix.clone(), prefix.clone())).collect();
        for location in direct.iter().map(DirectPrefix::as_written) {
            // A repository's URL may end with its name.
            let is_repository = location.matches('/').count() > 1;
            let prefixes =
                spellings(location).flat_map(|it| if is_repository { vec![it] } else { boundaries(&it).into() });
            fetch.extend(prefixes.filter(|it| rewritten(&push, it).is_some()).map(|prefix| (prefix.clone(), prefix)));
        }
        // Such a name may be the start of another.
        for GitSource { url, address, .. } in sources {
            if rewritten(&fetch, url.as_str()).is_none_or(|url| !url.starts_with(base)) {
                fetch.insert(url.as_str().trim_end_matches(".git").to_owned(), in_mirror(address.as_str()));
            }
        }
        (Self { fetch, push }, left_out)
    }

    /// Sends every fetch to the mirror at `base`, even where the user has a rule. Pushes, and fetches of what is
    /// `direct`, go where they did before. `direct_urls` are further spellings of those.
    pub(crate) fn of_everything(
        base: &str,
        user: &UserRewrites,
        direct: &[DirectPrefix],
        direct_urls: &BTreeSet<Url>,
    ) -> Self {
        let in_mirror = |prefix: &str| match SCHEMES.iter().find_map(|scheme| prefix.strip_prefix(scheme)) {
            Some(rest) => Some((prefix.to_owned(), format!("{base}{rest}"))),
            None => prefix.strip_prefix(SCP_USER).map(|rest| (prefix.to_owned(), format!("{base}{SCP_MARK}{rest}"))),
        };
        let as_before =
            |prefix: &str| (prefix.to_owned(), rewritten(&user.fetch, prefix).unwrap_or_else(|| prefix.to_owned()));
        let named =
            direct.iter().flat_map(|prefix| [prefix.as_written().to_owned(), prefix.as_written().to_lowercase()]);
        let urls =
            direct_urls.iter().map(|url| url[..Position::AfterPath].trim_end_matches('/').trim_end_matches(".git"));
        let direct: Vec<String> = named.flat_map(|it| spellings(&it)).chain(urls.map(str::to_owned)).collect();
        let bounded: Vec<String> = direct.iter().flat_map(|prefix| boundaries(prefix)).collect();
        let is_direct = |prefix: &str| bounded.iter().any(|start| prefix.starts_with(start));

        let everything = SCHEMES.into_iter().chain([SCP_USER]);
        let mut fetch: Rules = everything.clone().filter_map(in_mirror).collect();
        // Only a longer prefix beats the user's, or keeps `acme/network` from being taken for the direct `acme/net`.
        let longer = user
            .fetch
            .keys()
            .chain(&direct)
            .flat_map(|it| NEXT_CHARACTERS.chars().map(move |next| format!("{it}{next}")));
        fetch.extend(longer.filter(|prefix| !is_direct(prefix)).filter_map(|prefix| in_mirror(&prefix)));
        fetch.extend(direct.iter().chain(&bounded).map(|prefix| as_before(prefix)));
        let pushed = everything.chain(user.fetch.keys().map(String::as_str));
        let push = pushed.filter(|prefix| rewritten(&user.push, prefix).is_none()).map(as_before).collect();
        Self { fetch, push }
    }

    /// The repository that git means by the part of a rewritten URL that follows the mirror's base.
    pub(crate) fn address_in(path: &str) -> Option<GitAddress> {
        let source = match path.strip_prefix(SCP_MARK) {
            Some(rest) => format!("git::{SCP_USER}{rest}"),
            None => format!("git::https://{path}"),
        };
        Some(GitSource::parse(&source)?.ok()?.address)
    }

    /// In the syntax of git's configuration files.
    pub(crate) fn text(&self) -> String {
        let mut text = String::new();
        for (key, rules) in [("insteadOf", &self.fetch), ("pushInsteadOf", &self.push)] {
            let mut prefixes: BTreeMap<&str, Vec<&str>> = BTreeMap::new();
            // A section's name cannot have a line break, and neither can a URL.
            for (prefix, base) in rules.iter().filter(|(prefix, base)| !prefix.contains('\n') && !base.contains('\n')) {
                prefixes.entry(base).or_default().push(prefix);
            }
            for (base, prefixes) in prefixes {
                writeln!(text, "[url {}]", quoted(base)).ok();
                for prefix in prefixes {
                    writeln!(text, "\t{key} = {}", quoted(prefix)).ok();
                }
            }
        }
        text
    }
}

/// How URLs start for `location`, which is `host[:port][/path]`.
fn spellings(location: &str) -> impl Iterator<Item = String> + use<> {
    let (host, _) = location.split_once('/').unwrap_or((location, ""));
    let scp = (!host.contains(':')).then(|| format!("{SCP_USER}{}", location.replacen('/', ":", 1)));
    ["https://", "http://", "ssh://git@", "git://"].map(|start| format!("{start}{location}")).into_iter().chain(scp)
}

/// The ways in which a URL goes on if `prefix` ends with its host, or with a complete segment of its path.
fn boundaries(prefix: &str) -> [String; 2] {
    let has_path = prefix.split_once("://").map_or(prefix.contains(':'), |(_, rest)| rest.contains('/'));
    ["/", if has_path { ".git" } else { ":" }].map(|next| format!("{prefix}{next}"))
}

fn rewritten(rules: &Rules, url: &str) -> Option<String> {
    // Of the prefixes of one text, the longest sorts last.
    rules.iter().rev().find_map(|(prefix, base)| Some(format!("{base}{}", url.strip_prefix(prefix)?)))
}

fn quoted(text: &str) -> String {
    format!("\"{}\"", text.replace('\\', r"\\").replace('"', "\\\""))
}

#[cfg(test)]
mod tests {

    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

        #[test]
        fn the_path_of_a_rewritten_git_url_has_the_address_of_its_source(
            host in "(GitHub\\.com|a\\.example)",
            path in "[aB1]{1,3}(/[aB1.]{0,2}a){0,2}(\\.git)?",
        ) {
            let address = GitSource::parse(&format!("git@{host}:{path}")).unwrap().unwrap().address;
            for rest in [format!("{host}/{path}"), format!("u:p@{host}:22/{path}"), format!("-/{host}:{path}")] {
                prop_assert_eq!(GitRewrites::address_in(&rest), Some(address.clone()));
            }
        }
    }
}
