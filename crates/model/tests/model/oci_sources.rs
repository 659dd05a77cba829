//! `oci://` sources, and the modules that their repositories stand for.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use tofumirror_model::{ModuleAddress, OciSource, Program, Template, pulled_as};

use crate::parse;

fn shown(text: &str) -> Option<String> {
    OciSource::parse(text).map(|source| format!("{} {} {}", source.repository, source.subdir, source.reference))
}

#[test]
fn sources_are_read_as_tofu_reads_them() {
    let digest = format!("sha256:{}", "a".repeat(64));
    for (text, expected) in [
        ("oci://r.example/a/b".to_owned(), "r.example/a/b  latest".to_owned()),
        ("oci://R.example:5000/a//x/y?tag=1.0.0_ent".to_owned(), "r.example:5000/a x/y 1.0.0_ent".to_owned()),
        (
            format!("oci://docker.io/a/b?digest={}", digest.replace(':', "%3A")),
            format!("registry-1.docker.io/a/b  {digest}"),
        ),
    ] {
        assert_eq!(shown(&text), Some(expected));
    }
    for rest in ["a:1.0.0", "a?tag=", "a?tag=1&tag=2", "a?tag=../x", "a?digest=md5:0", "a?ref=1", "A", "a/../b", ""] {
        assert_eq!(shown(&format!("oci://r.example/{rest}")), None, "{rest}");
    }
    assert_eq!(shown("oci://user:secret@r.example/a"), None);
    assert_eq!(pulled_as("index.docker.io"), "registry-1.docker.io");
}

#[test]
fn a_repository_gives_a_module_only_if_it_can_be_no_other() {
    let module_in = |template: &str, repository: &str| {
        let template = Template::parse_modules(template).unwrap();
        (template.covers(repository), template.module_in(repository, &Program::Tofu.registry()))
    };
    let flat = "r.example/m/${namespace}-${name}-${system}";
    assert_eq!(module_in(flat, "r.example:443/m/acme-net-aws"), (true, Some(parse("acme/net/aws"))));
    assert_eq!(module_in(flat, "r.example/m/acme-labs-net-aws"), (true, None));
    assert_eq!(module_in(flat, "other.example/m/acme-net-aws"), (false, None));
    assert_eq!(module_in("r.example/m", "r.example/m/acme/net"), (false, None));
    let with_host = "r.example/${hostname}/${namespace}/${name}/${system}";
    assert_eq!(module_in(with_host, "r.example/tf.example/a/b/c"), (true, Some(parse("tf.example/a/b/c"))));
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn a_modules_repository_leads_back_to_it_or_to_none(address in "[ab](-?[ab]){0,2}/[ab](-?[ab]){0,2}/[ab]{1,2}", separator in "[/.-]") {
        let template = Template::parse_modules(&format!("r.example/m/{}", ["${namespace}", "${name}", "${system}"].join(&separator))).unwrap();
        let address: ModuleAddress = parse(&address);
        let source = OciSource::parse(&format!("oci://{}?tag=1.0.0", template.repository(&address.clone().into()).unwrap())).unwrap();
        prop_assert!(template.covers(&source.repository));
        let found = template.module_in(&source.repository, &Program::Tofu.registry());
        prop_assert!(found == Some(address) || (found.is_none() && separator == "-"));
    }

    #[test]
    fn an_accepted_source_is_safe_in_a_url(text in "oci://r.example(/|//|\\?|tag=|digest=|[a1é:%.@&]){0,10}") {
        if let Some(OciSource { repository, reference, .. }) = OciSource::parse(&text) {
            prop_assert!(!repository.contains("..") && !repository.contains(['%', '?', '@']) && repository.is_ascii());
            prop_assert!(!reference.contains(['/', '%', '?']) && !reference.starts_with('.'));
        }
    }
}
