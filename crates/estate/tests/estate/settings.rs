//! A value in the settings file may be any expression that needs no variable and no function.

use model::Settings;
use tofumirror_estate::{Error, read_settings};

fn read(text: &str) -> Result<Settings, String> {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join(Settings::NAME);
    std::fs::write(&file, text).unwrap();
    read_settings(&file).map_err(|error: Error| error.to_string())
}

#[test]
fn an_expression_gives_what_its_literal_does() {
    for (expression, literal) in [
        ("latest = 1 + 2", "latest = 3"),
        ("require_signatures = 1 == 1", "require_signatures = true"),
        (r#"for = "a" == "b" ? "both" : "terraform""#, r#"for = "terraform""#),
        (r#"hosts = ["${"a"}.example", ["b.example"][0]]"#, r#"hosts = ["a.example", "b.example"]"#),
        (r#"direct = ["%{if true}a.example%{endif}"]"#, r#"direct = ["a.example"]"#),
        (r#"to = "r.example/${"a"}/${namespace}-${type}""#, r#"to = "r.example/a/${namespace}-${type}""#),
    ] {
        assert_eq!(read(expression).unwrap(), read(literal).unwrap(), "{expression}");
    }
    let in_block = read("provider \"acme/widget\" {\n  latest = 2 * 2\n}").unwrap();
    assert_eq!(in_block.policy(&"acme/widget".parse().unwrap()).latest, model::Latest::Newest(4));
}

#[test]
fn a_variable_or_a_function_is_refused_at_its_line() {
    for text in
        ["latest = var.count", r#"for = lower("TOFU")"#, r#"for = "${type}""#, r#"to = "r.example/${lower(type)}""#]
    {
        let error = read(&format!("\n{text}")).unwrap_err();
        assert!(error.contains("tofumirror.hcl:2: ") && error.contains("must be"), "{error}");
    }
}
