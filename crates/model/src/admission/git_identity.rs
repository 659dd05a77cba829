//! What all the URLs of one git repository have in common, as far as its host's habits are known.
//!
//! It may be the same for two repositories, so it is only for rules that refuse.

use crate::GitAddress;

/// The names that hosts have for SSH, or that lead to them in other ways.
const OTHER_NAMES: [(&str, &str); 5] = [
    ("ssh.github.com", "github.com"),
    ("altssh.gitlab.com", "gitlab.com"),
    ("altssh.bitbucket.org", "bitbucket.org"),
    ("ssh.dev.azure.com", AZURE),
    ("vs-ssh.visualstudio.com", AZURE),
];
const AZURE: &str = "dev.azure.com";
/// What precedes a path only in some protocols: in Bitbucket Data Center, Gerrit, Azure DevOps, and a home folder.
const PATH_STARTS: [&str; 4] = ["scm", "a", "v3", "~"];

pub(super) fn identity(address: &GitAddress) -> String {
    let folded = address.folded();
    let (host, path) = folded.as_str().split_once('/').unwrap_or_default();
    // SSH and HTTPS are often on different ports of one server.
    let host = host.rsplit_once(':').filter(|(_, port)| !port.ends_with(']')).map_or(host, |(name, _)| name);
    let host = host.strip_prefix("www.").unwrap_or(host);
    let mut host = OTHER_NAMES.iter().find(|(other, _)| *other == host).map_or(host, |(_, usual)| usual);
    let mut segments: Vec<_> = path.split('/').filter(|it| !["", "_git", "_ssh"].contains(it)).collect();
    if segments.len() > 2 && PATH_STARTS.contains(&segments[0]) || segments.first() == Some(&"~") {
        segments.remove(0);
    }
    if let Some(organisation) = host.strip_suffix(".visualstudio.com") {
        segments.retain(|segment| *segment != "defaultcollection");
        segments.insert(0, organisation);
        host = AZURE;
    }
    // A repository that is named after its project may be named only once.
    if host == AZURE && segments.len() == 2 {
        segments.push(segments[1]);
    }
    format!("{host}/{}", segments.join("/").trim_end_matches(".git"))
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;
    use crate::GitSource;

    #[test]
    fn the_urls_of_one_repository_agree_and_those_of_others_do_not() {
        let repositories = [
            &[
                "https://github.com/acme/net",
                "ssh://git@ssh.github.com:443/Acme/net.git",
                "https://www.github.com/acme/net",
            ][..],
            &["https://github.com/acme/network"],
            &[
                "https://a.example/acme/net",
                "ssh://git@a.example:7999/acme/net.git/.git",
                "https://a.example.:8443/scm/acme/net",
            ],
            &["https://a.example/a/net"],
            &["https://a.example/net", "ssh://git@a.example/~/net"],
            &["https://[::1]/net", "ssh://git@[::1]:2222/net"],
            &[
                "https://dev.azure.com/acme/net/_git/net",
                "https://dev.azure.com/acme/_git/net",
                "git@ssh.dev.azure.com:v3/acme/net/net",
                "https://acme.visualstudio.com/DefaultCollection/net/_git/net",
            ],
        ];
        let of = |url: &&str| identity(&GitSource::parse(&format!("git::{url}")).unwrap().unwrap().address);
        let identities = repositories.map(|urls| urls.iter().map(of).collect::<BTreeSet<_>>());
        assert!(identities.iter().all(|own| own.len() == 1), "{identities:?}");
        assert_eq!(identities.iter().collect::<BTreeSet<_>>().len(), repositories.len(), "{identities:?}");
    }
}
