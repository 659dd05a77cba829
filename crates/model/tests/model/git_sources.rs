//! Git sources, their tags in a store, `.gitmodules`, and the `direct` prefixes that cover them.

use tofumirror_model::{DirectPrefix, GitSource};

use crate::{assert_refused, parse};

fn source(text: &str) -> GitSource {
    GitSource::parse(text).expect("a git source").unwrap()
}

#[test]
fn each_spelling_gives_its_repository_subdirectory_and_ref() {
    for (text, expected) in [
        ("github.com/Acme/Net", "git::github.com/acme/net//?ref=HEAD"),
        ("github.com/acme/net.git/a/b?ref=v1", "git::github.com/acme/net//a/b?ref=v1"),
        ("git@github.com:acme/net.git//a/?ref=v1%2Bb&depth=1", "git::github.com/acme/net//a?ref=v1+b"),
        ("git::ssh://git@Git.example:22/Acme/net.git/?ref=", "git::git.example/Acme/net//?ref=HEAD"),
        ("git::https://user:secret@git.example:8443/a/b/c//./d?ref=x/y", "git::git.example:8443/a/b/c//d?ref=x/y"),
        ("bitbucket.org/acme/net", "git::bitbucket.org/acme/net//?ref=HEAD"),
    ] {
        assert_eq!(format!("{:?}", source(text)), expected);
    }
    for other in ["./net", "acme/net/aws", "https://example.com/net.zip", "s3::https://example.com/a"] {
        assert!(GitSource::parse(other).is_none(), "{other}");
    }
}

#[test]
fn a_direct_prefix_covers_whole_segments_only() {
    for (prefix, location, is_covered) in [
        ("GitHub.com/Acme/", "github.com/acme/net", true),
        ("github.com/acme/net.git", "github.com/acme/net", true),
        ("github.com/acme", "github.com/acme-labs/net", false),
        ("git.example", "git.example:8443/a", true),
        ("git.example:8443", "git.example/a", false),
        ("git.example", "git.example.net/a", false),
    ] {
        assert_eq!(parse::<DirectPrefix>(prefix).covers(location), is_covered, "{prefix} {location}");
    }
    for refused in ["acme/net", "https://git.example", "git@git.example:a", "*.example", ""] {
        assert_refused(refused.parse::<DirectPrefix>(), &["hostname"]);
    }
}
