//! Git sources, their tags in a store, `.gitmodules`, and the `direct` prefixes that cover them.

use tofumirror_model::{DirectPrefix, GitSource, Submodule, submodules};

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
fn a_submodules_url_is_relative_to_its_repository_and_keeps_a_credential_on_its_host() {
    let top = source("git::https://user:secret@git.example/acme/top.git");
    let url = |text| top.submodule(text, "abcd").map(|it| it.url.to_string());
    assert_eq!(url("../inner.git").unwrap(), "https://user:secret@git.example/acme/inner.git");
    assert_eq!(url("git@other.example:a/b").unwrap(), "ssh://git@other.example/a/b");
    assert_eq!(top.submodule("../../../..//other.example/a", "abcd").unwrap().url.host_str(), Some("git.example"));
    for refused in ["/srv/a", "file:///srv/a", "ext::true", "git://git.example/a"] {
        assert_refused(url(refused), &["HTTP(S) or SSH"]);
    }
}

#[test]
fn gitmodules_is_read_as_people_save_it() {
    let text = "\u{feff}# first\r\n[Submodule \"a ] b\"] PATH = \"x y\" ; note\r\n\turl = ../a\\\r\n.git\r\n\
                [core]\r\nurl = other\r\n[submodule \"c\"]\r\npath=c\r\nupdate = none\r\n[submodule \"d\"]\r\nurl = d";
    let expected = [
        ("c".to_owned(), Submodule { url: None, is_skipped: true }),
        ("x y".to_owned(), Submodule { url: Some("../a.git".into()), is_skipped: false }),
    ];
    assert_eq!(submodules(text.as_bytes()), expected.into());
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
