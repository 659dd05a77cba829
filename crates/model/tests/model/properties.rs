//! Round trips and freedom from panics, on generated input with a fixed seed.

use proptest::collection::{btree_map, btree_set, vec};
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::RngSeed;
use tofumirror_model::{
    Address, Checksums, CliConfig, Constraints, LockEntry, LockFile, Module, ModuleConstraints, PackageName, Program,
    ProviderAddress, Settings, StoreLocation, Version, quote,
};

use crate::{file, parse};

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
        let lock = LockFile { providers: providers.collect() };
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
    fn a_file_is_read_or_refused_at_one_of_its_lines(
        start in select(vec!["", "to = ", "module a { source = ", "provider a { version = \"", "{\"module\":"]),
        rest in pieces("a|é|1|.| |\n|=|,|:|?|-|{|}|}|[|]|(|)|\"|\"a\"|\\|\\u|${|%{|for |<<a\n|\na\n|/*|*/|#"),
    ) {
        let text = format!("{start}{rest}");
        let errors = [
            Module::read_alone(&file("a.tf", &text), Program::Tofu).err(),
            Module::read_alone(&file("a.json", &text), Program::Tofu).err(),
            LockFile::parse("a", text.as_bytes()).err(),
            Settings::parse("a", text.as_bytes()).err(),
            CliConfig::parse("a", text.as_bytes()).err(),
        ];
        let lines = 1..=text.split('\n').count();
        prop_assert!(errors.iter().flatten().all(|error| lines.contains(&error.place().line)));
    }
}
