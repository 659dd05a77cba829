//! Freedom from panics, on generated input with a fixed seed.

use model::Program;
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::RngSeed;
use tofumirror_estate::Module;
use tofumirror_estate::terragrunt::Source;

use crate::file;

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
    fn a_terragrunt_expression_gives_a_source_a_doubt_or_an_error(
        expression in pieces("1|-|/|\"a\"|\"${|}\"|local.a|local.b|local|[|]|(|)|,|?|:|.0|[*]|try(|substr(|format(|run_cmd()"),
    ) {
        let text = format!("locals {{\na = [1, \"b\"]\nb = local.a[run_cmd()]\n}}\nterraform {{\nsource = {expression}\n}}");
        if let Ok(unit) = crate::terragrunt::unit(&text) {
            prop_assert_eq!(matches!(unit.source, Some((Source::Unknown { .. }, _))), !unit.doubts.is_empty());
        }
    }

    #[test]
    fn an_indented_heredoc_loses_only_its_common_indentation(lines in vec(("( {0,4})", "(ab|a\\$\\{1\\}b|\\$\\{1\\}b)"), 1..6)) {
        let body: String = lines.iter().flat_map(|(indent, text)| [indent, "#", text, "\n"]).collect();
        let unit = crate::terragrunt::unit(&format!("generate \"a\" {{\npath = \"a.tf\"\ncontents = <<-END\n{body}  END\n}}"));
        let common = lines.iter().map(|(indent, _)| indent.len()).min().unwrap();
        let expected: String = body.split_inclusive('\n').map(|line| line[common..].replace("${1}", "1")).collect();
        prop_assert_eq!(String::from_utf8_lossy(&unit.unwrap().generated[0].file.bytes).into_owned(), expected);
    }

    #[test]
    fn a_file_is_read_or_refused_at_one_of_its_lines(
        start in select(vec!["", "module a { source = ", "provider a { version = \"", "{\"module\":"]),
        rest in pieces("a|é|1|.| |\n|=|,|:|?|-|{|}|}|[|]|(|)|\"|\"a\"|\\|\\u|${|%{|for |<<a\n|\na\n|/*|*/|#"),
    ) {
        let text = format!("{start}{rest}");
        let errors = [
            Module::read_alone(&file("a.tf", &text), Program::Tofu).err(),
            Module::read_alone(&file("a.json", &text), Program::Tofu).err(),
        ];
        let lines = 1..=text.split('\n').count();
        prop_assert!(errors.iter().flatten().all(|error| lines.contains(&error.place().line)));
    }
}
