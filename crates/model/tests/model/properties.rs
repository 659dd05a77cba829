//! Round trips and freedom from panics, on generated input with a fixed seed.

use proptest::collection::{btree_map, btree_set, vec};
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::RngSeed;

use tofumirror_model::{
    Address, Checksums, CliConfig, Constraints, GitRef, GitSource, GitVersion, Head, LockEntry, LockFile, LockKey,
    Locked, ModuleConstraints, Name, PackageName, Program, ProjectLock, ProviderAddress, Settings, StoreLocation,
    Version, quote,
};

use crate::parse;

const VERSION: &str = r"[0-2](\.[0-2]){0,2}(-[ab19](\.[ab19]{1,2}){0,2})?(\+[ab])?";

fn version() -> impl Strategy<Value = Version> {
    VERSION.prop_map(|text| parse(&text))
}

fn constraints() -> impl Strategy<Value = Constraints> {
    vec(("(|=|!=|>|>=|<|<=|~>) ?", VERSION).prop_map(|(operator, version)| operator + &version), 1..4)
        .prop_map(|terms| parse(&terms.join(",")))
}

fn provider() -> impl Strategy<Value = ProviderAddress> {
    r"([aBü]{1,3}\.example(:[1-9])?/)?[aB1]{1,2}(-[ab])?/[aB1]{1,3}".prop_map(|text| parse(&text))
}

/// Text made of the pieces that the parsers tell apart, which gets further into them than random bytes.
fn pieces(pieces: &'static str) -> impl Strategy<Value = String> {
    vec(select(pieces.split('|').collect::<Vec<_>>()), 0..16).prop_map(|pieces| pieces.concat())
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn a_project_lock_is_read_back_whatever_its_names_contain(
        provider in provider(),
        keys in btree_set("[0-9A-F]{40}", 0..3),
        unsigned in btree_set(version(), 0..3),
        (version, subdir) in (version(), pieces(r#"a|/|"|\|${|%{|$|ü| |#|<<<<<<<"#)),
        (name, is_branch) in (pieces(r#"a|/|"|${|%{|$|ü|#|}"#), any::<bool>()),
    ) {
        let git = parse("git::a.example:8/a%20b");
        let module = Address::Module(parse("a/b/c"));
        let mut lock = ProjectLock::default();
        lock.0.insert(LockKey::of_address(&provider.into()), Locked::Signers { keys, unsigned });
        lock.0.insert(LockKey::of(&module, &version), Locked::Files { hash: "h1:a".to_owned(), subdir });
        let key = LockKey::of(&Address::Git(git), &GitRef::new(&parse("git::a.example:8/a%20b"), &format!("v{name}")).unwrap().pinned().into());
        lock.0.insert(key, Locked::Commit { id: "a".repeat(40), is_branch });
        prop_assert_eq!(ProjectLock::parse("lock", lock.render().as_bytes()).unwrap(), lock);
    }

    #[test]
    fn no_project_lock_or_name_causes_a_panic(text in pieces("git |module |provider |\"a.b/c/d/e\" |\"1.0.0\" |{\n|}\n|commit = |hash = |[|]|\n|git::|@|//|?")) {
        if let Ok(lock) = ProjectLock::parse("lock", format!("format = 1\n{text}").as_bytes()) {
            prop_assert_eq!(ProjectLock::parse("lock", lock.render().as_bytes()).unwrap(), lock);
        }
        prop_assert!(Name::parse(&text).ok().is_none_or(|name| !name.to_string().is_empty()));
    }

    #[test]
    fn of_the_tags_of_a_branch_only_the_newest_is_current(names in btree_set("[a1-]{0,3}a", 1..4), sequences in btree_set(0..200_u64, 1..4)) {
        let address = parse("git::a.example/a");
        let pinned: Vec<_> = names.iter().map(|name| GitRef::new(&address, &format!("v{name}")).unwrap()).collect();
        let tags = |sequences: &[u64]| {
            let heads = pinned.iter().flat_map(|it| sequences.iter().map(|sequence| it.at(Head::new(*sequence, "0123456789ab"))));
            heads.chain(pinned.iter().map(GitRef::pinned)).map(|version| Version::from(version).tag()).collect::<std::collections::BTreeSet<_>>()
        };
        let sequences: Vec<_> = sequences.into_iter().collect();
        let current = GitVersion::current_tags(tags(&sequences)).into_iter().collect();
        prop_assert_eq!(tags(&sequences[sequences.len() - 1..]), current);
    }

    #[test]
    fn a_version_round_trips_through_its_text_and_its_tag(version in version()) {
        prop_assert_eq!(&parse::<Version>(&version.to_string()), &version);
        prop_assert_eq!(Version::from_tag(&version.tag()), Some(version));
    }

    #[test]
    fn the_order_of_versions_is_total(mut versions in vec(version(), 0..20)) {
        versions.sort();
        for (index, older) in versions.iter().enumerate() {
            for newer in &versions[index..] {
                prop_assert!(older <= newer && older.cmp(newer).is_eq() == (older == newer));
            }
        }
    }

    #[test]
    fn joined_constraints_allow_the_releases_that_both_do(a in constraints(), b in constraints(), version in version()) {
        let joined = a.and(&b);
        prop_assert_eq!(&joined, &parse(&format!("{a}, {b}")));
        prop_assert!(version.is_prerelease() || joined.allows(&version) == (a.allows(&version) && b.allows(&version)));
    }

    #[test]
    fn an_address_round_trips_through_its_repository_name(address in provider().prop_map(Address::from)) {
        prop_assert_eq!(Address::from_repository(&address.repository()), Some(address));
    }

    #[test]
    fn a_lock_file_round_trips_through_its_text(
        entries in btree_map(provider(), (version(), constraints(), btree_set("h[0-9]:[a+/=$%{\"\\\\é]{0,6}", 0..3)), 0..3),
    ) {
        let providers = entries.into_iter().map(|(address, (version, constraints, hashes))| {
            (address, LockEntry { version, constraints, hashes, place: None })
        });
        let lock = LockFile { providers: providers.collect(), writer: Some(Program::Tofu) };
        let mut read = LockFile::parse("lock", lock.render(Program::Tofu).as_bytes()).unwrap();
        read.providers.values_mut().for_each(|entry| entry.place = None);
        prop_assert_eq!(read, lock);
    }

    #[test]
    fn a_quoted_string_is_read_back(text in pieces("a|$|${|{|}|\"|\\|\n|\r|\0|é|\u{e123}")) {
        let config = CliConfig::parse("tofurc", format!("credentials a {{ token = {} }}", quote(&text)).as_bytes());
        prop_assert_eq!(&config.unwrap().tokens[&parse("a")], &text);
    }

    #[test]
    fn a_store_location_round_trips_through_its_text(
        start in "(|oci://|https://)(a\\.b|localhost:1|\\[::1\\]|é)",
        rest in pieces("/a|/a|/${type}|/{namespace}|/|-|:|$|{|.tar"),
    ) {
        if let Ok(store) = (start + &rest).parse::<StoreLocation>() {
            prop_assert_eq!(store.to_string().parse(), Ok(store));
        }
    }

    #[test]
    fn short_text_is_parsed_or_refused_on_one_line(text in pieces("1|0|.|.|-|+|v|~>|=|,| |_|/|:|é|\n|.zip|99999999999999999999")) {
        let errors = [
            text.parse::<Version>().err(),
            text.parse::<Constraints>().err(),
            text.parse::<ModuleConstraints>().err(),
            text.parse::<ProviderAddress>().err(),
            text.parse::<StoreLocation>().err(),
            Checksums::parse(text.as_bytes()).err(),
        ];
        prop_assert!(errors.iter().flatten().all(|error| error.to_string().lines().count() == 1));
        prop_assert!(PackageName::parse(&text).is_none_or(|name| text.starts_with(&name.stem)));
    }

    #[test]
    fn a_git_source_that_is_accepted_is_safe_for_git_and_has_an_address_that_round_trips(
        start in "(git::|git::https://|git::ssh://|git@|github\\.com/|git::https://a\\.b/)",
        rest in pieces("a|a.b|/a|/|//|..|.git|-|:|@|%2D|é| |\n|?ref=|?ref=-|&depth=1|#"),
    ) {
        if let Some(Ok(source)) = GitSource::parse(&(start + &rest)) {
            prop_assert!(["https", "http", "ssh"].contains(&source.url.scheme()));
            prop_assert!(!source.reference.starts_with('-') && !source.url.host_str().unwrap().starts_with('-'));
            prop_assert!(!source.subdir.split('/').any(|part| part == ".."));
            prop_assert!(!source.address.to_string().split('/').next().unwrap().contains('@'));
            prop_assert_eq!(source.address.to_string().parse(), Ok(source.address));
        }
    }

    #[test]
    fn each_git_ref_has_a_valid_tag_of_its_own(
        sources in vec(("[.aA_é]{1,30}(/[a_]{1,2})?", "[.aA_/+é]{1,3}(x{40})?", any::<Option<u32>>()), 2),
    ) {
        let version = |(path, name, sequence): &(String, String, Option<u32>)| {
            let address = GitSource::parse(&format!("git::https://a.b/{path}"))?.ok()?.address;
            let pinned = GitRef::new(&address, name)?;
            Some(sequence.map_or(pinned.pinned(), |it| pinned.at(Head::new(it.into(), "0123456789abcdef"))))
        };
        let versions: Vec<_> = sources.iter().filter_map(version).collect();
        let tags: Vec<_> = versions.iter().map(|version| Version::from(version.clone()).tag()).collect();
        for (version, tag) in versions.iter().zip(&tags) {
            prop_assert!(tag.len() <= 128 && !tag.starts_with(['.', '-']));
            prop_assert!(tag.bytes().all(|byte| byte.is_ascii_lowercase() || b"0123456789._-".contains(&byte)));
            let same_ref = versions.iter().filter(|it| it.git_ref() == version.git_ref()).rev();
            prop_assert_eq!(version.git_ref().versions_in(&tags), same_ref.cloned().collect::<Vec<_>>());
        }
    }

    #[test]
    fn a_file_is_read_or_refused_at_one_of_its_lines(
        start in select(vec!["", "to = ",  "provider a { version = \"", "{\"module\":"]),
        rest in pieces("a|é|1|.| |\n|=|,|:|?|-|{|}|}|[|]|(|)|\"|\"a\"|\\|\\u|${|%{|for |<<a\n|\na\n|/*|*/|#"),
    ) {
        let text = format!("{start}{rest}");
        let errors = [
            LockFile::parse("a", text.as_bytes()).err(),
            Settings::parse("a", text.as_bytes(), |_, _| None).err(),
            CliConfig::parse("a", text.as_bytes()).err(),
        ];
        let lines = 1..=text.split('\n').count();
        prop_assert!(errors.iter().flatten().all(|error| lines.contains(&error.place().line)));
    }
}
