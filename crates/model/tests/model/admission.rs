//! `allow`, `deny` and `minimum_age` in the settings.

use std::time::{Duration, UNIX_EPOCH};

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use tofumirror_model::{
    Address, Admission, Constraints, Forbidden, GitRef, GitVersion, Head, InputError, Settings, Version,
};

use crate::{assert_refused, parse};

const COMMIT: &str = "1234567abcdef01234567abcdef01234567abcde";

fn read(text: &str) -> Result<Admission, InputError> {
    Settings::parse("s.hcl", text.as_bytes(), |_, _| None).map(|settings| settings.admission)
}

/// `p:` starts a provider, and `m:` a module.
fn address(text: &str) -> Address {
    match text.split_once(':') {
        Some(("p", provider)) => Address::Provider(parse(provider)),
        Some(("m", module)) => Address::Module(parse(module)),
        Some(_) => Address::Git(parse(text)),
        None => Address::Tofu,
    }
}

fn git_ref(reference: &str) -> GitRef {
    GitRef::new(&parse("git::git.example.com/Acme/net"), reference).unwrap()
}

#[test]
fn a_pattern_matches_whole_segments_of_one_kind_of_address() {
    for (pattern, matched, others) in [
        (
            "HashiCorp/*",
            "p:aws p:registry.terraform.io/hashicorp/aws",
            "p:hashicorp2/aws p:a.example/hashicorp/aws m:hashicorp/a/b tofu",
        ),
        ("acme/*/*", "m:Acme/net/aws", "p:acme/net m:a.example/acme/net/aws git::github.com/acme/net"),
        ("*/*/*", "m:a/b/c", "p:a/b p:a.example/a/b git::a.example/a/b"),
        ("acme/aws*c*", "p:acme/awscc p:acme/awsc", "p:acme/aws p:acme/xawscc"),
        ("registry.terraform.io/acme/*", "p:registry.terraform.io/acme/a", "p:acme/a m:registry.terraform.io/acme/a/b"),
        (
            "github.com/acme/*",
            "git::github.com/acme/a git::github.com/acme/a/b",
            "git::github.com/acme2/a git::github.com.evil.test/acme/a",
        ),
        (
            "git::a.example:443/b/c.git",
            "git::a.example/B/c",
            "p:a.example/b/c git::a.example/b/c/d git::a.example:8443/b/c",
        ),
        (
            "*.corp.example/*",
            "p:tf.corp.example/a/b m:tf.corp.example/a/b/c git::x.corp.example/a",
            "p:corp.example/a/b p:a/b",
        ),
        ("tofu", "tofu", "p:tofumirror/tofu"),
    ] {
        let admission = read(&format!("allow = [\"{pattern}\"]")).unwrap();
        for (names, expected) in [(matched, true), (others, false)] {
            for name in names.split(' ') {
                assert_eq!(admission.check_address(&address(name)).is_ok(), expected, "{pattern} {name}");
            }
        }
    }
    assert!(read("tofu { versions = [\"1.11.5\"] }\nallow = [\"a/b\"]").unwrap().check_address(&Address::Tofu).is_ok());
}

#[test]
fn the_pattern_that_a_refusal_suggests_allows_the_address() {
    for name in
        ["p:a/b", "p:registry.terraform.io/a/b", "p:bü.example:8443/a/b", "m:A/b/c", "git::x.example/A/b%20c", "tofu"]
    {
        let refusal = read("allow = [\"x/y\"]").unwrap().check_address(&address(name));
        let Err(Forbidden::NotAllowed { pattern, .. }) = refusal else { panic!("{name} is allowed") };
        assert_eq!(read(&format!("allow = [\"{pattern}\"]")).unwrap().check_address(&address(name)), Ok(()));
    }
}

#[test]
fn a_ban_covers_prereleases_and_builds_and_no_block_lifts_it() {
    let text = "provider \"acme/w\" {\n  deny = [\"v2.0.0\", \">=3.0,  < 3.2\"]\n}\n\
                provider \"registry.terraform.io/acme/w\" {\n  deny = []\n}";
    let check = |name, version| read(text).unwrap().check(&address(name), &parse(version), None);
    for version in ["2.0.0", "2.0.0+ent", "3.0.0", "3.1.0-rc.1", "3.2.0-rc.1"] {
        assert_refused(check("p:registry.terraform.io/acme/w", version), &["denied by `deny = [", "s.hcl:2"]);
        assert_eq!(check("p:a.example/acme/w", version), Ok(()));
    }
    for version in ["2.0.0-rc.1", "2.0.1", "3.2.0"] {
        assert_eq!(check("p:acme/w", version), Ok(()));
    }
}

#[test]
fn a_git_module_is_denied_by_ref_version_or_commit_in_any_spelling() {
    let labels =
        ["git.example.com/acme/net", "git::https://u:p@git.example.com/ACME/net.git", "git@git.example.com:acme/net"];
    for label in labels {
        let admission = read(&format!("module \"{label}\" {{ deny = [\"dev\", \">= 2.0\", \"1234567\"] }}")).unwrap();
        let is_denied = |version: GitVersion, commit| {
            admission.check(&version.address().clone().into(), &version.into(), commit).is_err()
        };
        for reference in ["dev", "refs/heads/dev", "origin/dev", "v2.1.0", "refs/tags/2.0.0", COMMIT, "1234567A"] {
            assert!(is_denied(git_ref(reference).pinned(), None), "{reference}");
        }
        for reference in ["develop", "v1.9.0", "7654321", "main", "v2", "2.0"] {
            assert!(
                !is_denied(git_ref(reference).pinned(), None) && is_denied(git_ref(reference).pinned(), Some(COMMIT)),
                "{reference}"
            );
        }
        assert!(is_denied(git_ref("main").at(Head::new(1, COMMIT)), None));
    }
}

#[test]
fn no_spelling_of_a_git_address_avoids_a_rule() {
    let admission = read("allow = [\"a.example/b/*\"]\nmodule \"a.example/b/net\" { deny = [\"*\"] }").unwrap();
    for name in ["a.example/b/%6eet", "a.example./B/NET", "a.example/b/net%2egit", "a.example/b/x%2f..%2fnet"] {
        assert!(admission.has_bans(&address(&format!("git::{name}"))), "{name}");
    }
    assert!(admission.check_address(&address("git::a.example/b/..%2fevil")).is_err());
}

#[test]
fn a_label_that_may_be_a_registry_module_or_a_git_repository_is_both() {
    let admission = read("module \"a.example/b/c/d\" { deny = [\"*\"] }").unwrap();
    assert!(admission.has_bans(&address("m:a.example/b/c/d")) && admission.has_bans(&address("git::a.example/b/c/d")));
}

#[test]
fn the_most_specific_minimum_age_applies() {
    let text = "minimum_age = \"2 Weeks\"\nprovider \"a/b\" { minimum_age = 0 }\nmodule \"a/b/c\" { minimum_age = \"0d\" }\n\
                provider \"registry.terraform.io/a/b\" { minimum_age = \"36h\" }";
    let hours = |name| Some(read(text).unwrap().minimum_age(&address(name))?.admits_at(UNIX_EPOCH));
    let after = |hours| Some(UNIX_EPOCH + Duration::from_hours(hours));
    assert_eq!(
        ["p:a/b", "m:a/b/c", "p:registry.terraform.io/a/b", "tofu"].map(hours),
        [None, None, after(36), after(336)]
    );
}

#[test]
fn a_rule_that_would_do_nothing_or_something_else_is_rejected() {
    for (text, reason) in [
        ("minimum_age = 7", "a number with a unit"),
        ("minimum_age = \"-1d\"", "a number with a unit"),
        ("minimum_age = \"3m\"", "minutes or months"),
        ("minimum_age = \"999999d\"", "under 100 years"),
        ("allow = []", "empty"),
        ("allow = [\"hashicorp\"]", "`hashicorp/*`"),
        ("allow = [\"hashicorp/aws:5.0\"]", "or version"),
        ("allow = [\"github.com/acme/**\"]", "one segment"),
        ("deny = [\"1.0.0\"]", "belongs in a `provider`"),
        ("provider \"a/b\" { deny = \"1.0.0\" }", "a list"),
        ("provider \"a/b\" { deny = [\"1.x\"] }", "invalid version constraint `1.x`"),
        ("provider \"a/b\" { allow = [\"1.0.0\"] }", "unknown key `allow`"),
        ("provider \"a/b\" { deny = [\"1.0.0, 1.1.0\"] }", "quotes of its own"),
        ("provider \"a/b\" { deny = [\">= 2.0, < 1.0\"] }", "no version matches"),
        ("provider \"a/b\" { deny = [\"1.0.0-1.1.0\"] }", "write a range as"),
        ("module \"github.com/a/b\" { deny = [\"v1.0.0,v1.1.0\"] }", "quotes of its own"),
        ("module \"github.com/a/b\" { deny = [\"12ab3c\"] }", "at least 7 digits"),
        ("direct = [\"registry.opentofu.org/a\"]\nprovider \"a/b\" { deny = [\"*\"] }", "`direct` covers"),
        ("module \"a/b\" {}", "invalid module address"),
        ("module \"a/b/c\" { latest = 2 }", "unknown key `latest`"),
        ("module \"a/b/c\" {}\nmodule \"A/b/c\" {}", "already has a block at s.hcl:1"),
        ("module \"github.com/a/b?ref=v1\" {}", "without a subdirectory, a `ref`"),
        ("module \"github.com/a/*\" {}", "wildcards"),
        ("module \"github.com/a/b\" { deny = [\">=1.x\"] }", "invalid version constraint"),
        ("direct = [\"github.com\"]\nmodule \"github.com/a/b\" { deny = [\"v1\"] }", "`direct` covers"),
    ] {
        assert_refused(read(text), &["s.hcl:", reason]);
    }
    for text in [
        "allow = [\"https://u:s3cret@a.example/*\"]",
        "module \"u:s3cret@a.example/b?ref=c\" {}",
        "module \"u:s3cret@a\" {}",
    ] {
        assert!(read(text).err().is_none_or(|error| !error.to_string().contains("s3cret")), "{text}");
    }
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn a_ban_covers_all_that_the_same_constraints_select(
        text in r"(|=|!=|>|>=|<|<=|~>) ?[0-2](\.[0-2]){0,2}(-a)?(, (!=|>|<|<=) [0-2]\.[0-2])?",
        version in r"[0-2]\.[0-2]\.[0-2](-a)?(\+b)?",
    ) {
        let (admission, version) = (read(&format!("provider \"a/b\" {{ deny = [\"{text}\"] }}")), parse::<Version>(&version));
        let is_denied = admission.is_ok_and(|it| it.check(&address("p:a/b"), &version, None).is_err());
        let is_selected = parse::<Constraints>(&text).allows(&version);
        let is_plain = !version.to_string().contains(['-', '+']) && version != parse("0.0.0");
        prop_assert_eq!(is_denied, is_selected || (is_denied && !is_plain));
    }

    #[test]
    fn a_wildcard_matches_what_a_search_of_every_split_does(pattern in "[ab*]{1,6}", name in "[ab]{1,6}") {
        fn fits(pattern: &[u8], text: &[u8]) -> bool {
            match pattern.split_first() {
                Some((b'*', rest)) => (0..=text.len()).any(|skipped| fits(rest, &text[skipped..])),
                Some((first, rest)) => text.first() == Some(first) && fits(rest, &text[1..]),
                None => text.is_empty(),
            }
        }
        let Ok(admission) = read(&format!("allow = [\"x/{pattern}\"]")) else { return Ok(()) };
        let is_allowed = admission.check_address(&address(&format!("p:x/{name}"))).is_ok();
        prop_assert_eq!(is_allowed, fits(pattern.as_bytes(), name.as_bytes()));
    }
}
