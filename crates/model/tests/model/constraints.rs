//! Versions and constraints. The expected results in the tables are those of tofu 1.11.5.

use tofumirror_model::{Constraints, Latest, ModuleConstraints, Version};

use crate::{assert_refused, parse};

/// A constraint, the versions that it allows and those that it refuses.
type Case = (&'static str, &'static str, &'static str);

const ALIKE: &[Case] = &[
    ("1.2.3", "1.2.3", ""),
    ("= 1.2.3", "", "1.2.4"),
    ("1.2", "1.2.0", "1.2.5"),
    ("1", "1.0.0", "1.5.0"),
    ("01.02.03", "1.2.3", ""),
    ("> 1.2", "1.2.1", "1.2.0"),
    (">= 1.2", "1.2.0", ""),
    ("<= 1.2", "", "1.2.1"),
    ("< 2", "1.99.0", "2.0.0"),
    ("!= 1.2", "1.2.1", "1.2.0"),
    (">= 1.9.0", "1.10.0", ""),
    ("~> 1.2", "1.9.0", "1.1.9 2.0.0"),
    ("~> 0.2", "0.9.0", ""),
    ("~> 1.2.3", "1.2.9", "1.3.0"),
    ("~> 1.2.0", "", "1.3.0"),
    ("~> 0.0.3", "0.0.9", ""),
    (">= 1.0, < 2.0, != 1.5.0", "1.5.1", "1.5.0"),
    ("1.0.0, 2.0.0", "", "1.0.0"),
    (">=1.0,<2.0", "1.5.0", ""),
    ("  >= 1.0 ,  < 2.0 ", "1.5.0", ""),
    (">= 1.0.0", "", "2.0.0-rc1"),
    ("< 2.0.0", "", "2.0.0-rc1"),
    ("2.0.0-rc1", "2.0.0-rc1", "2.0.0"),
    ("=2.0.0-rc1", "2.0.0-rc1", ""),
    ("2.0-rc1", "2.0.0-rc1", ""),
    ("2.0.0-RC1", "", "2.0.0-rc1"),
    (">= 2.0.0-rc1", "2.0.0", "2.0.0-rc1 2.0.0-rc2"),
    ("2.0.0-rc1, >= 2.0", "", "2.0.0-rc1"),
    ("1.0.0-b, > 1.0.0-a.1", "", "1.0.0-b"),
    (">= 1.0.0+z", "1.0.0+a", ""),
    ("> 1.0.0", "", "1.0.0+a"),
];

const PROVIDERS_ONLY: &[Case] = &[
    ("~> 1", "1.9.0", "2.0.0"),
    ("~> 0", "", "1.0.0"),
    ("0.0.0", "", "0.0.0"),
    ("= 2.0.0-rc1", "2.0.0-rc1", ""),
    ("~> 2.0.0-rc1", "2.0.5", "2.0.0-rc2"),
    ("2.0.0-rc1, >= 1.0", "2.0.0-rc1", ""),
    ("2.0.0-rc1, ~> 1.0", "2.0.0-rc1", ""),
    ("1.0.0-rc.10, > 1.0.0-rc.9", "1.0.0-rc.10", ""),
    ("1.0.0", "", "1.0.0+a"),
    ("1.0.0+a", "1.0.0+a", "1.0.0 1.0.0+b"),
    ("!= 1.0.0", "1.0.0+a", "2.0.0-rc1"),
];

const MODULES_ONLY: &[Case] = &[
    ("~> 1", "1.9.0 2.0.0", ""),
    ("~> 0", "1.0.0", ""),
    ("0.0.0", "0.0.0", ""),
    ("= 2.0.0-rc1", "", "2.0.0-rc1"),
    ("~> 2.0.0-rc1", "", "2.0.5 2.0.0-rc2"),
    ("2.0.0-rc1, >= 1.0", "", "2.0.0-rc1"),
    ("2.0.0-rc1, ~> 1.0", "", "2.0.0-rc1"),
    ("1.0.0-rc.10, > 1.0.0-rc.9", "", "1.0.0-rc.10"),
    ("1.0.0", "1.0.0+a", ""),
    ("1.0.0+a", "1.0.0+a 1.0.0 1.0.0+b", ""),
    ("!= 1.0.0", "", "1.0.0+a 2.0.0-rc1"),
];

/// Errors on a provider.
const VALID_FOR_MODULES_ONLY: &[Case] = &[
    ("v1.2.3", "1.2.3", ""),
    (">= v1.2", "1.2.3", ""),
    ("v2.0.0-rc1", "2.0.0-rc1", ""),
    (">=  1.0", "1.5.0", ""),
    (">=\t1.0", "1.5.0", ""),
    ("1.2.3.0", "1.2.3", ""),
    ("1.2.3beta", "", "1.2.3-beta"),
];

fn assert_verdicts((constraint, allowed, refused): Case, allows: impl Fn(&Version) -> bool) {
    for (versions, verdict) in [(allowed, true), (refused, false)] {
        for version in versions.split_whitespace() {
            assert_eq!(allows(&parse(version)), verdict, "`{constraint}` on {version}");
        }
    }
}

#[test]
fn provider_constraints_mean_what_they_do_to_tofu() {
    for case in [ALIKE, PROVIDERS_ONLY].concat() {
        assert_verdicts(case, |version| parse::<Constraints>(case.0).allows(version));
    }
    assert_verdicts(("none", "1.0.0", "1.0.0-rc1 0.0.0"), |version| Constraints::default().allows(version));
}

#[test]
fn module_constraints_mean_what_they_do_to_tofu() {
    for case in [ALIKE, MODULES_ONLY, VALID_FOR_MODULES_ONLY].concat() {
        assert_verdicts(case, |version| parse::<ModuleConstraints>(case.0).allows(version));
    }
    assert_verdicts(("none", "1.0.0 0.0.0", "1.0.0-rc1"), |version| ModuleConstraints::default().allows(version));
}

#[test]
fn constraints_that_tofu_rejects_are_errors() {
    for text in [">= 1.0 < 2.0", ">= 1.0,", "", "1.*", "^1.2", "~1.2", "== 1.2.0", "=> 1.0", "1.0 || 2.0"] {
        assert_refused(text.parse::<Constraints>(), &[text, "`~> 1.2`"]);
        assert_refused(text.parse::<ModuleConstraints>(), &[text, "`~> 1.2`"]);
    }
    for (text, ..) in VALID_FOR_MODULES_ONLY {
        assert_refused(text.parse::<Constraints>(), &["invalid version constraint"]);
    }
}

#[test]
fn constraints_print_as_in_a_lock_file() {
    for (text, canonical) in [
        ("~> 1, >= 0.5, != 0.7", ">= 0.5.0, != 0.7.0, ~> 1.0"),
        ("=1.2, 1.2.0, ~>1, ~>1.0", "~> 1.0, 1.2.0"),
        ("!=1,<1,<=1,~>1,~>1.0.0,1,>=1,>1", "> 1.0.0, >= 1.0.0, 1.0.0, ~> 1.0.0, ~> 1.0, <= 1.0.0, < 1.0.0, != 1.0.0"),
    ] {
        assert_eq!(parse::<Constraints>(text).to_string(), canonical);
        assert_eq!(parse::<Constraints>(text), parse(canonical));
    }
}

#[test]
fn a_constraint_is_pinned_only_by_an_exact_term_that_the_others_allow() {
    for (text, pin) in [("= 1.2", Some("1.2.0")), ("1.2.3, < 2", Some("1.2.3")), ("1.2.3, > 2", None), ("~> 1", None)] {
        assert_eq!(parse::<Constraints>(text).pinned(), pin.map(parse), "{text}");
        assert_eq!(parse::<ModuleConstraints>(text).pinned(), pin.map(parse), "{text}");
    }
    assert_eq!(parse::<ModuleConstraints>("v2.0.0-rc1").pinned(), Some(parse("2.0.0-rc1")));
    assert_eq!(parse::<ModuleConstraints>("= 2.0.0-rc1").pinned(), None);
}

#[test]
fn versions_sort_as_in_tofu() {
    let ascending = "1.0.0-9 1.0.0-10 1.0.0-b 1.0.0-a.1 1.0.0-rc.9 1.0.0-rc.10 1.0.0 1.0.0+a 1.9.0 1.10.0";
    let versions: Vec<Version> = ascending.split(' ').map(parse).collect();
    assert!(versions.is_sorted_by(|older, newer| older < newer));
    assert_eq!(Latest::default().select(&versions), [parse("1.10.0")]);
    assert_eq!(Latest::Newest(2).select(versions.iter().chain(&versions)), ["1.10.0", "1.9.0"].map(parse));
    assert_eq!(Latest::All.select(&versions).len(), versions.len());
}

#[test]
fn a_tag_can_be_listed_without_being_canonical() {
    for (tag, listed, is_canonical) in [
        ("1.2.3-rc.1", Some("1.2.3-rc.1"), true),
        ("1.0.1_linux-amd64", Some("1.0.1+linux-amd64"), true),
        ("1.1", Some("1.1.0"), false),
        ("01.0.0", Some("1.0.0"), false),
        ("v1.0.0", None, false),
        ("sha256-abc.sig", None, false),
        ("1.0.0_linux_amd64", None, false),
        ("18446744073709551616", None, false),
    ] {
        assert_eq!(Version::listed_as(tag), listed.map(parse), "{tag}");
        assert_eq!(Version::from_tag(tag).is_some(), is_canonical, "{tag}");
    }
}

#[test]
fn only_a_module_version_may_start_with_v() {
    assert_eq!(Version::parse_module("v1.2").unwrap().to_string(), "1.2.0");
    assert_refused("v1.2.0".parse::<Version>(), &["without the `v`"]);
}
