//! Backends, and the providers in a state file.

use model::ProviderAddress;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::json;
use tofumirror_estate::{Backend, state_providers};

use crate::{parse, read};

#[test]
fn the_last_backend_applies_in_every_syntax() {
    let other = |kind: &str| Some(Backend::Other(kind.to_owned()));
    let local =
        Some(Backend::Local { path: "../a.tfstate".to_owned(), workspace_dir: "terraform.tfstate.d".to_owned() });
    let s3 = ("main.tf", "terraform {\n backend \"s3\" {}\n}");
    for (files, expected) in [
        (vec![("main.tf", "terraform {}")], None),
        (vec![s3], other("s3")),
        (vec![("main.tf", "terraform {\n cloud {}\n}")], other("cloud")),
        (vec![("main.tf.json", r#"{"terraform": {"backend": {"gcs": {"bucket": "b"}}}}"#)], other("gcs")),
        (vec![("main.tf", "terraform {\n backend \"local\" { path = var.path }\n}")], other("local")),
        (vec![("override.tf", "terraform {\n backend \"local\" { path = \"../a.tfstate\" }\n}"), s3], local),
    ] {
        assert_eq!(read(&files).unwrap().backend, expected, "{files:?}");
    }
}

#[test]
fn a_state_that_cannot_be_read_is_never_taken_for_an_empty_one() {
    assert_eq!(state_providers(&b" \r\n"[..]), Ok([].into()));
    for (text, fault) in [
        (r#"{"encrypted_data": "c2VjcmV0", "encryption_version": "v0"}"#, "encrypted"),
        (r#"{"version": 3, "modules": []}"#, "version 4"),
        (r#"{"version": 4, "resources": [{"provider": "provider.aws"}]}"#, "0.13"),
        (r#"{"version": 4, "resources": [{"provider": "#, "not a valid"),
    ] {
        assert!(state_providers(text.as_bytes()).unwrap_err().contains(fault), "{text}");
    }
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 64, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn every_provider_is_found_and_a_cut_file_is_refused(
        uses in prop::collection::vec(("(module\\.m\\.)?", "a\\.example/[ab]/[ab]", "(\\.east(\\[\"k\"\\])?)?", any::<bool>()), 0..6),
        cut in any::<prop::sample::Index>(),
    ) {
        let resources = uses.iter().map(|(module, address, alias, in_instance)| {
            let name = json!({ "provider": format!("{module}provider[\"{address}\"]{alias}") });
            if *in_instance { json!({ "instances": [name] }) } else { name }
        });
        let built_in = json!({ "provider": "provider[\"terraform.io/builtin/terraform\"]" });
        let text = json!({ "version": 4, "resources": resources.chain([built_in]).collect::<Vec<_>>() }).to_string();
        let expected = uses.iter().map(|(_, address, ..)| parse::<ProviderAddress>(address)).collect();
        prop_assert_eq!(state_providers(text.as_bytes()), Ok(expected));
        prop_assert!(state_providers(&text.as_bytes()[..=cut.index(text.len() - 1)]).is_err());
    }
}
