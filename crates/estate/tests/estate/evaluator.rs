//! The one evaluator, seen through a module's source and through a unit's.

use std::fmt::Write;

use tofumirror_estate::ModuleSource;
use tofumirror_estate::terragrunt::Source;

use crate::read;
use crate::terragrunt::unit;

const LOCALS: &str = r#"
names  = ["b", "a", "b"]
teams  = { net = { tier = 1 }, db = { tier = 2 }, db = { tier = 3 } }
absent = uuid()
partly = { known = "a", unknown = local.absent }
"#;

/// The text of the expression as part of a module's source. `None` if it is unknown.
fn in_module(definitions: &str, expression: &str) -> Option<String> {
    let call = format!("module \"m\" {{\n source = \"./${{{expression}}}\"\n}}");
    match read(&[("a.tf", &call), ("b.tf", definitions)]).unwrap().calls.remove(0).source {
        ModuleSource::Local(path) => Some(path[2..].to_owned()),
        ModuleSource::Computed { .. } => None,
        other => panic!("{expression} is {other:?}"),
    }
}

fn in_unit(definitions: &str, expression: &str) -> Option<String> {
    let unit = unit(&format!("{definitions}\nterraform {{\n source = \"./${{{expression}}}\"\n}}")).unwrap();
    assert_eq!(unit.doubts.is_empty(), matches!(unit.source, Some((Source::Local { .. }, _))));
    if let Some((Source::Local { text, .. }, _)) = unit.source { Some(text[2..].to_owned()) } else { None }
}

pub(crate) fn in_both(locals: &str, expression: &str) -> [Option<String>; 2] {
    [in_module, in_unit].map(|evaluate| evaluate(&format!("locals {{\n{locals}\n}}"), expression))
}

#[test]
fn an_expression_has_the_same_value_in_a_module_and_in_a_unit() {
    for (expression, json) in [
        ("[1 + 2 * 3 - 8 / 4 % 3, 7 / 2, \"4\" + 1, 1.10, -1e3]", "[5,3.5,5,1.1,-1000]"),
        ("[1 < 2 && !false, 1 == \"1\", local.names != [], false && local.absent]", "[true,false,true,false]"),
        ("[true ? 1 : \"a\", \"0\" ? 1 : 2, true ? \"a\" : local.absent]", r#"["1",2,"a"]"#),
        ("true ? { a = 1, b = \"c\" } : {}", r#"{"a":"1","b":"c"}"#),
        ("[false ? keys(local.teams.web) : [1], true ? { a = \"b\" } : local.absent]", r#"[[1],{"a":"b"}]"#),
        ("[local.teams.db.tier, local.names[1], values(local.teams)[*].tier]", r#"[3,"a",[3,1]]"#),
        ("[for index, name in local.names : index if name == \"b\"]", "[0,2]"),
        ("{ for index, name in local.names : name => index... }", r#"{"a":[1],"b":[0,2]}"#),
        ("[for key, name in toset(local.names) : key]", r#"["a","b"]"#),
        (r#""a \n ${~ "b" ~} c%{ for name in local.names ~} ${name}%{ endfor }""#, r#""abcbab""#),
        ("chomp(<<-END\n    %{ if true }a%{ endif }\n    END\n)", r#""a""#),
        ("[upper(\"é\"), substr(\"abcd\", -3, 2), format(\"%s%d\", \"v\", \"01\")]", r#"["É","bc","v1"]"#),
        (r#"[replace("a12", "/([a-z])(.+)/", "$2$1"), regex("(?P<n>[0-9]+)", "a12").n]"#, r#"["12a","12"]"#),
        ("[join(\"-\", distinct(local.names)), lookup({}, \"a\", 1), coalesce(\"\", 1)]", r#"["b-a",1,"1"]"#),
        ("merge([local.partly, { b = 1 }]...).known", r#""a""#),
        ("[try(local.teams.web, 1), try([local.teams.web, 1][1], 2), can(regex(\"a\", \"b\"))]", "[1,2,false]"),
        ("can({ for name in local.names : name => 1 })", "false"),
    ] {
        let expected = Some(json.to_owned());
        assert_eq!(in_both(LOCALS, &format!("jsonencode({expression})")), [expected.clone(), expected], "{expression}");
    }
}

#[test]
fn what_may_differ_from_tofus_value_is_unknown_in_both() {
    for expression in [
        "local.partly.unknown",
        "try(local.absent, 1)",
        "can([local.absent])",
        "true ? 1 : local.absent",
        "split(\",\", \"a\") == [\"a\"]",
        "toset([10, 9])",
        "lookup(tomap({ a = \"b\" }), \"c\", 1)",
        "0.1 + 0.2",
        "1 / 0",
        "9007199254740993",
        "upper(\"ß\")",
        "length(\"e\\u0301\")",
        "provider::a::lower(\"A\")",
        "path.module",
        "terraform.workspace",
        "data.a.b.c",
    ] {
        assert_eq!(in_both(LOCALS, &format!("jsonencode({expression})")), [None, None], "{expression}");
    }
}

#[test]
fn a_module_cannot_use_what_only_a_unit_has() {
    for (expression, expected) in
        [("get_env(\"UNSET\", \"a\")", "a"), ("basename(get_terragrunt_dir())", "app"), ("sensitive(\"a\")", "a")]
    {
        assert_eq!(in_both("", expression), [None, Some(expected.to_owned())], "{expression}");
    }
}

#[test]
fn a_variable_has_its_default_in_its_type() {
    for (arguments, json) in [
        ("default = [1, \"a\"]", Some(r#"[1,"a"]"#)),
        ("type = string\ndefault = 1.10", Some(r#""1.1""#)),
        ("type = number\ndefault = \"02\"", Some("2")),
        ("type = set(string)\ndefault = [\"b\", 1, \"b\"]", Some(r#"["1","b"]"#)),
        ("type = map(any)\ndefault = { a = 1, b = \"c\" }", Some(r#"{"a":"1","b":"c"}"#)),
        ("type = tuple([bool, string])\ndefault = [\"true\", 1]", Some(r#"[true,"1"]"#)),
        ("type = object({ a = optional(number, 1) })\ndefault = { b = 2 }", Some(r#"{"a":1}"#)),
        ("default = 1\nsensitive = false", Some("1")),
        ("default = 1\nsensitive = true", None),
        ("default = 1\nephemeral = true", None),
        ("type = set(number)\ndefault = [1]", None),
        ("type = number\ndefault = \"a\"", None),
        ("default = lower(\"A\")", None),
        ("type = string", None),
    ] {
        let found = in_module(&format!("variable \"v\" {{\n{arguments}\n}}"), "jsonencode(var.v)");
        assert_eq!(found.as_deref(), json, "{arguments}");
    }
}

/// Locals `a0` to `a{count}`, each but the last made from the next.
fn chain(count: usize, link: impl Fn(String) -> String, last: &str) -> String {
    let mut locals = format!("a{count} = {last}\n");
    for number in 0..count {
        writeln!(locals, "a{number} = {}", link(format!("local.a{}", number + 1))).unwrap();
    }
    locals
}

#[test]
fn runaway_input_is_unknown_in_both() {
    let list = format!("l = {:?}\n", [1; 200]);
    let search = format!("regexall(\"(a|b){{1,200}}c|a\", \"{}\")", "a".repeat(16_000));
    for locals in [
        "a0 = local.a1\na1 = local.a0".to_owned(),
        chain(5000, |next| next, "1"),
        chain(40, |next| format!("\"${{{next}}}${{{next}}}\""), "1"),
        chain(40, |next| format!("[{next}, {next}]"), "1"),
        chain(30, |next| format!("jsonencode([{next}])"), "\"a\""),
        format!("{list}a0 = [for a in local.l : [for b in local.l : [for c in local.l : [for d in local.l : 1]]]]"),
        format!("a0 = {search}"),
        format!("{list}a0 = [for {} in local.l : 1]", "a".repeat(100_000)),
        format!("a0 = 1{}", "+1".repeat(60_000)),
    ] {
        assert_eq!(in_both(&locals, "length(local.a0)"), [None, None], "{locals:.80}");
    }
}

#[test]
fn the_deepest_expression_behind_the_longest_chain_fits_on_the_stack() {
    let nested = |opening: &str, closing: &str| format!("{}1{}", opening.repeat(62), closing.repeat(62));
    let directives = format!("\"{}a{}\"", "%{ if true }".repeat(5000), "%{ endif }".repeat(5000));
    for last in [nested("(", ")"), nested("\"a${", "}\""), nested("{ a = ", "}"), nested("try(", ")"), directives] {
        for length in [30, 60, 90, 120] {
            let [_, in_unit] = in_both(&chain(length, |next| next, &last), "local.a0");
            assert!(in_unit.is_none() || length <= 60, "{length} {last:.20}");
        }
    }
}
