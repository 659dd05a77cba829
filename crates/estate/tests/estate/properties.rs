//! Freedom from panics, on generated input with a fixed seed.

use model::Program;
use proptest::collection::{btree_map, vec};
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::RngSeed;
use tofumirror_estate::terragrunt::Source;
use tofumirror_estate::{Module, ModuleSource};

use crate::file;
use crate::tree::Tree;

/// Text made of the pieces that the parsers tell apart, which gets further into them than random bytes.
fn pieces(pieces: &'static str) -> impl Strategy<Value = String> {
    vec(select(pieces.split('|').collect::<Vec<_>>()), 0..16).prop_map(|pieces| pieces.concat())
}

/// Valid syntax with values of any type, so that many fail or are unknown.
fn expression() -> impl Strategy<Value = String> {
    let values = "0|2|1.5|true|null|\"\"|\"1\"|\"a\"|[]|{}|local.a|local.b";
    let forms = "[A, B]|{ a = A, b = B }|(A == B)|(A + B)|(A && B)|(true ? A : B)|(A ? B : A)|(A)[B]|(A)[*]|\"${A}-${B}\"|\
                 [for k, v in A : [k, B]]|try(A, B)|tolist([A, B])|toset(A)|coalesce(A, B)|concat(A, B)|merge(A, B)|\
                 lookup(A, \"c\", B)|element(A, B)|slice(A, 0, B)|substr(A, B, 1)|distinct([A, B])|flatten([A, B])";
    let one_of = |choices: &'static str| select(choices.split('|').collect::<Vec<_>>());
    one_of(values).prop_map(str::to_owned).prop_recursive(3, 16, 2, move |inner| {
        (one_of(forms), inner.clone(), inner).prop_map(|(form, a, b)| form.replace('A', &a).replace('B', &b))
    })
}

/// Any value whose strings need no escapes, in HCL's syntax.
fn value() -> impl Strategy<Value = String> {
    let text = || "(a|b |1|0|-|:|#|no|2024-01-02){0,3}".prop_map(|text| format!("\"{text}\""));
    let scalar = prop_oneof![text(), select(vec!["null", "true", "7", "-1.5"]).prop_map(str::to_owned)];
    scalar.prop_recursive(3, 12, 3, move |inner| {
        let member = |(key, value)| format!("{key} = {value}");
        prop_oneof![
            vec(inner.clone(), 0..3).prop_map(|items| format!("[{}]", items.join(", "))),
            btree_map(text(), inner, 0..3).prop_map(move |members| format!(
                "{{ {} }}",
                members.into_iter().map(member).collect::<Vec<_>>().join(", ")
            )),
        ]
    })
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
    fn a_module_and_a_unit_agree_on_any_expression(expression in expression()) {
        let [module, unit] = crate::evaluator::in_both("a = [1, \"b\"]\nb = uuid()", &format!("jsonencode({expression})"));
        prop_assert_eq!(module, unit);
    }

    #[test]
    fn yaml_gives_back_the_value_that_was_encoded_or_an_unknown_one(value in value()) {
        let [expected, _] = crate::evaluator::in_both("", &format!("jsonencode({value})"));
        let [found, _] = crate::evaluator::in_both("", &format!("jsonencode(yamldecode(yamlencode({value})))"));
        // A word inside quotes cannot be told from one without.
        prop_assert!(found == expected || (found.is_none() && value.contains("b ")), "{found:?}");
    }

    #[test]
    fn a_variable_has_the_same_value_from_a_file_a_flag_and_the_environment(value in value()) {
        let main = "variable \"v\" { type = any }\nmodule \"m\" { source = \"n/a/aws//x${urlencode(jsonencode(var.v))}\" }";
        let sources = |file: &str, variable: (&str, &str)| {
            let root = Tree::of(&[("main.tf", main), ("terraform.tfvars", file)]).with_environment(&[variable]).root();
            root.calls[0].source.clone()
        };
        let expected = sources(&format!("\u{feff}v = {value}\r\n"), ("", ""));
        prop_assert!(matches!(expected, ModuleSource::Registry { .. }), "{expected:?}");
        prop_assert_eq!(&sources("", ("TF_VAR_v", &value)), &expected);
        prop_assert_eq!(&sources("", ("TF_CLI_ARGS", &format!("-no-color --var 'v={value}'"))), &expected);
    }

    #[test]
    fn arithmetic_on_integers_is_exact(left in -99_999_i64..99_999, right in 1_i64..99_999) {
        let expression = format!("{left} * {right} / {right} + {right} % 7 - {left} * {right}");
        let expected = Some((left + right % 7 - left * right).to_string());
        prop_assert_eq!(crate::evaluator::in_both("", &expression), [expected.clone(), expected]);
    }

    #[test]
    fn a_default_in_json_is_taken_literally(text in r#"(a|é|"|\n|\t|\$\{|%\{|\$\$\{|\}|<<){0,8}"#) {
        let json = serde_json::json!({"variable": {"v": {"default": [text]}}, "module": {"m": {"source": "./${var.v[0]}"}}});
        let module = Module::read_alone(&file("a.tf.json", json.to_string()), Program::Tofu).unwrap();
        prop_assert_eq!(&module.calls[0].source, &ModuleSource::Local(format!("./{text}")));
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
