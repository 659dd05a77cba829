//! `config` for git: the settings that send it to `tofumirror serve` for the set's repositories, and for no others.

use std::collections::{BTreeMap, BTreeSet};

use mirror::commands::follow_in_mirror;
use mirror::{Choice, Context, Report};
use model::{GitAddress, GitSource, StoreLocation, is_full_commit_id};
use net::Url;

use super::printed::{read_set, server_url};
use crate::error::Error;
use crate::git_rewrites::{GitRewrites, as_git_sees};
use crate::user_git::UserGit;

/// go-getter adds `.git` to a source that starts with one of these.
const SHORTHAND_HOSTS: [&str; 2] = ["github.com", "bitbucket.org"];
const NOTE: &str = "\
# git matches URLs by prefix, so most of these rules only keep other repositories where they were.
# Of two equal prefixes it uses the first, so these rules belong before your own.
# If the server requires a token, give that to git as the password for it, with any user name.
";

/// The server is asked for the set's remote modules, which may have submodules and call others.
pub async fn git_config(context: &Context, from: &StoreLocation) -> Result<(String, Report), Error> {
    let base = format!("{}git/", server_url(from).ok_or(Error::GitWithoutServer)?);
    let mut set = read_set(context)?;
    follow_in_mirror(context, from, &mut set).await?;
    let needs = set.needs().filter(|need| !matches!(need.choice, Choice::Direct));
    let (left_out, sources): (Vec<_>, Vec<_>) =
        needs.filter_map(|need| need.range.git_source()).partition(|source| may_have_token(&source.url));
    for address in left_out.iter().map(|source| &source.address).collect::<BTreeSet<_>>() {
        context.events.warn(format!(
            "a source of `{address}` has a login in its URL, so git does not fetch it from the server; move that to a \
             credential helper, or use `tofumirror exec`"
        ));
    }
    let urls = spellings(&sources);
    let user = printable(context, UserGit::read().await.unwrap_or_default(), &base, &urls);
    let rewrites = GitRewrites::of_repositories(&base, &user, &urls);
    Ok((format!("{NOTE}{}", rewrites.text()), context.report(set.failures())))
}

/// Each URL that git may be given for one of `sources`.
fn spellings<'a>(sources: &[&'a GitSource]) -> BTreeMap<String, &'a GitAddress> {
    let start = |url: &Url| Url::parse(&url[..url::Position::AfterPort]).ok();
    let starts: BTreeSet<_> = sources.iter().filter_map(|it| Some((it.address.host(), start(&it.url)?))).collect();
    let mut urls = BTreeMap::new();
    for GitSource { address, url, spelling, reference, .. } in sources {
        let mut own = vec![url.clone()];
        // This may be a submodule. If its URL is relative, it starts like that of whichever source leads to it.
        let is_commit = is_full_commit_id(reference);
        let others = starts.iter().filter(|(host, _)| is_commit && *host == address.host());
        own.extend(others.filter_map(|(_, start)| start.join(url.path()).ok()));
        for spelled in own.iter().flat_map(as_git_sees).chain(spelling.clone()) {
            let is_shorthand = SHORTHAND_HOSTS.iter().any(|host| spelled.starts_with(&format!("https://{host}/")));
            let completed = is_shorthand.then(|| format!("{}.git", spelled.trim_end_matches(".git")));
            let absolute = (is_commit && !spelled.contains("://")).then(|| spelled.replacen(':', ":/", 1));
            urls.extend([completed, absolute, Some(spelled)].into_iter().flatten().map(|url| (url, address)));
        }
    }
    urls
}

/// The user's rules, without those that have a secret, and those that an earlier run may have printed.
fn printable(context: &Context, mut user: UserGit, base: &str, urls: &BTreeMap<String, &GitAddress>) -> UserGit {
    user.fetch.retain(|_, to| !to.starts_with(base));
    let mut warned = BTreeSet::new();
    for (url, address) in urls {
        if Url::parse(&user.fetched(url)).is_ok_and(|to| may_have_token(&to)) && warned.insert(address) {
            context.events.warn(format!(
                "your `insteadOf` rule for `{address}` has a login, which is not printed, so it will not apply to pushes \
                 there or to repositories whose names start the same; move the login to a credential helper"
            ));
        } else if user.fetch.contains_key(url) && warned.insert(address) {
            context.events.warn(format!(
                "you have an `insteadOf` rule for all of the URL of `{address}`, so git fetches it from the server only \
                 if it reads these rules before that one"
            ));
        }
    }
    let mut kept = UserGit::default();
    // A prefix sorts before those that start with it.
    for (prefix, to) in user.fetch.into_iter().filter(|(_, to)| !has_login(to)) {
        if kept.fetched(&prefix) != to {
            kept.fetch.insert(prefix, to);
        }
    }
    user.push.retain(|prefix, to| !urls.contains_key(prefix) || kept.fetched(prefix) != *to);
    UserGit { push: user.push, ..kept }
}

fn may_have_token(url: &Url) -> bool {
    url.password().is_some() || (url.scheme() != "ssh" && !["", "git"].contains(&url.username()))
}

/// The base of a rule may end before its host.
fn has_login(base: &str) -> bool {
    [base.to_owned(), format!("{base}host")].iter().any(|url| Url::parse(url).is_ok_and(|url| may_have_token(&url)))
}
