//! The `url.BASE.insteadOf` settings that send git to a mirror.
//!
//! git compares prefixes as text, takes the longest that matches, and of equal ones that whose base it has read first.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Write;

use url::{Position, Url};

use model::{DirectPrefix, GitAddress, GitSource};

use crate::user_git::{Rules, UserGit, rewritten};

const SCHEMES: [&str; 6] = ["https://", "http://", "ssh://", "git://", "git+ssh://", "ssh+git://"];
/// What `git@HOST:PATH` starts with.
const SCP_USER: &str = "git@";
/// In the mirror's URLs, this marks `HOST:PATH`, which could otherwise be taken for a host and a port.
const SCP_MARK: &str = "-/";
/// Any of these may continue a repository's name.
const NAME_CHARACTERS: &str = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_./";
/// Any of these may also come next in its URL.
const OTHER_CHARACTERS: &str = "~%:@";

pub(crate) struct GitRewrites {
    fetch: Rules,
    push: Rules,
}

impl GitRewrites {
    /// Sends fetches from exactly these URLs, each with its repository, to the mirror at `base`.
    ///
    /// Pushes, and fetches from a URL that only starts like one of them, go where `user` sends them.
    pub(crate) fn of_repositories(base: &str, user: &UserGit, urls: &BTreeMap<String, &GitAddress>) -> Self {
        let others = urls.keys().flat_map(|url| longer(url, NAME_CHARACTERS));
        let mut fetch: Rules = others.map(|prefix| (prefix.clone(), user.fetched(&prefix))).collect();
        // A rule for pushes hides every rule for fetches, however long.
        let below = user.fetch.keys().filter(|prefix| urls.keys().any(|url| prefix.starts_with(url)));
        let push = unchanged_pushes(user, urls.keys().chain(below));
        fetch.extend(urls.iter().map(|(url, address)| (url.clone(), format!("{base}{}", address.as_str()))));
        Self { fetch, push }
    }

    /// Sends every fetch to the mirror at `base`, even where the user has a rule. Pushes, and fetches of what is
    /// `direct`, go where they did before. `mirrored` and `direct_urls` are the spellings that are known to be in use.
    pub(crate) fn of_everything(
        base: &str,
        user: &UserGit,
        mirrored: &BTreeSet<Url>,
        direct: &[DirectPrefix],
        direct_urls: &BTreeSet<Url>,
    ) -> Self {
        // No prefix matches `USER@HOST:PATH` for every user, so each has to be named.
        let over_ssh = mirrored.iter().chain(direct_urls).filter(|url| url.scheme() == "ssh");
        let mut logins: BTreeSet<_> = over_ssh.clone().map(Url::username).chain(["git"]).collect();
        logins.extend(user.fetch.keys().filter_map(|prefix| Some(split_scp_login(prefix)?.0)));
        logins.remove("");
        let hosts_without_login = over_ssh.filter(|url| url.username().is_empty()).filter_map(Url::host_str);
        let hosts_without_login: Vec<_> = hosts_without_login.map(|host| format!("{host}:")).collect();
        let in_mirror = |prefix: &str| {
            let url = SCHEMES.iter().find_map(|scheme| prefix.strip_prefix(scheme)).map(|rest| format!("{base}{rest}"));
            let bare = || hosts_without_login.iter().any(|host| prefix.starts_with(host)).then_some(prefix);
            let scp = || split_scp_login(prefix).map(|(_, rest)| rest).or_else(bare);
            Some((prefix.to_owned(), url.or_else(|| Some(format!("{base}{SCP_MARK}{}", scp()?)))?))
        };

        let named =
            direct.iter().flat_map(|prefix| [prefix.as_written().to_owned(), prefix.as_written().to_lowercase()]);
        let stem = |url: String| url.trim_end_matches('/').trim_end_matches(".git").to_owned();
        let urls = direct_urls.iter().flat_map(as_git_sees).map(stem);
        let direct: Vec<String> = named.flat_map(|it| spellings(&it, &logins)).chain(urls).collect();
        let bounded: Vec<String> = direct.iter().flat_map(|prefix| boundaries(prefix)).collect();
        let is_direct = |prefix: &str| bounded.iter().any(|start| prefix.starts_with(start));

        let everything = SCHEMES.map(str::to_owned).into_iter().chain(logins.iter().map(|login| format!("{login}@")));
        let everything: Vec<_> = everything.chain(hosts_without_login.iter().cloned()).collect();
        // No rule is longer than a whole URL, not even one that the command adds.
        let whole = mirrored.iter().flat_map(as_git_sees).flat_map(|url| [format!("{}.git", stem(url.clone())), url]);
        // Only a longer prefix keeps `acme/network` from being taken for the direct `acme/net`. It also beats the user's
        // rules in a git that is too old to read ours first.
        let beaten = user.fetch.keys().chain(&direct);
        let longer = beaten.flat_map(|it| longer(it, NAME_CHARACTERS).chain(longer(it, OTHER_CHARACTERS)));
        let prefixes = everything.iter().chain(user.fetch.keys()).cloned().chain(whole).chain(longer);
        let mut fetch: Rules = prefixes.filter(|it| !is_direct(it)).filter_map(|it| in_mirror(&it)).collect();
        fetch.extend(direct.iter().chain(&bounded).map(|prefix| (prefix.clone(), user.fetched(prefix))));
        Self { fetch, push: unchanged_pushes(user, everything.iter().chain(user.fetch.keys())) }
    }

    /// A configuration that matches no URL. If git reads it first, the rules that lead to `base` win against equal ones.
    pub(crate) fn precedence(&self, base: &str) -> String {
        let bases: BTreeSet<_> = self.fetch.values().filter(|it| it.starts_with(base) && !it.contains('\n')).collect();
        bases.into_iter().fold(String::new(), |text, base| text + "[url " + &quoted(base) + "] insteadOf = \"\\n\"\n")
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
                // Most bases have one rule, and there may be thousands.
                let gap = if prefixes.len() == 1 { " " } else { "\n\t" };
                write!(text, "[url {}]", quoted(base)).ok();
                for prefix in prefixes {
                    write!(text, "{gap}{key} = {}", quoted(prefix)).ok();
                }
                text.push('\n');
            }
        }
        text
    }
}

/// A source's URL, and for SSH also `USER@HOST:PATH`, which is how a submodule or Terragrunt may give it to git.
pub(crate) fn as_git_sees(url: &Url) -> Vec<String> {
    let has_scp_form = url.scheme() == "ssh" && url.port().is_none();
    let scp =
        || format!("{}:{}", &url[Position::BeforeUsername..Position::AfterHost], url.path().trim_start_matches('/'));
    [url[..Position::AfterPath].to_owned()].into_iter().chain(has_scp_form.then(scp)).collect()
}

/// The user and the rest, if the text starts like `USER@HOST:PATH`.
fn split_scp_login(text: &str) -> Option<(&str, &str)> {
    text.split_once('@').filter(|(login, _)| !login.contains([':', '/']))
}

fn longer<'a>(prefix: &'a str, next: &'a str) -> impl Iterator<Item = String> + 'a {
    next.chars().map(move |next| format!("{prefix}{next}"))
}

/// The rules that keep our rules for fetches from applying to pushes.
fn unchanged_pushes<'a>(user: &UserGit, prefixes: impl Iterator<Item = &'a String>) -> Rules {
    let unruled = prefixes.filter(|prefix| rewritten(&user.push, prefix).is_none());
    unruled.map(|prefix| (prefix.clone(), user.fetched(prefix))).collect()
}

/// How URLs start for `location`, which is `host[:port][/path]`, with each of these users for SSH.
fn spellings(location: &str, logins: &BTreeSet<&str>) -> Vec<String> {
    let (host, _) = location.split_once('/').unwrap_or((location, ""));
    let scp = (!host.contains(':')).then(|| location.replacen('/', ":", 1));
    let over_ssh = logins.iter().flat_map(|login| {
        [format!("ssh://{login}@{location}")].into_iter().chain(scp.as_ref().map(|scp| format!("{login}@{scp}")))
    });
    ["https://", "http://", "git://"].map(|start| format!("{start}{location}")).into_iter().chain(over_ssh).collect()
}

/// The ways in which a URL goes on if `prefix` ends with its host, or with a complete segment of its path.
fn boundaries(prefix: &str) -> [String; 2] {
    let has_path = prefix.split_once("://").map_or(prefix.contains(':'), |(_, rest)| rest.contains('/'));
    ["/", if has_path { ".git" } else { ":" }].map(|next| format!("{prefix}{next}"))
}

pub(crate) fn quoted(text: &str) -> String {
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
