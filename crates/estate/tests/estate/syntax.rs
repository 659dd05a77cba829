//! Which HCL is skipped, which is rejected, and the limits.

use model::{MAX_FILE_SIZE, Program};
use tofumirror_estate::Module;

use crate::{assert_refused, file, read};

/// Checks that reading resumes at the right place after `text`.
#[track_caller]
fn assert_skipped(text: &str) {
    let text = format!("{text}\nprovider \"a\" {{}}");
    let module = read(&[("a.tf", &text)]).unwrap();
    assert_eq!(module.requirements.iter().map(|one| one.place.line).collect::<Vec<_>>(), [text.lines().count()]);
}

#[test]
fn any_valid_expression_is_skipped() {
    for expression in [
        "{ a = 1, a = 2, \"b\" : 3, (c) = 4, d.e = 5, 6 = 7, }",
        "{ a = b ? c : d\n e : f ? { g : 1 } : [] }",
        "[for k, v in a : v if k != \"]\"]",
        "{\n for v in a :\n v.k => v...\n if v\n}",
        "[format, for_each, 1e9, 1.5E-3, -a - -1, !b, a-b]",
        "a.0.b[*].c.*.d[\n0\n][\"}\"]",
        "[a.0- 1, a.0-(1), a.0-\"1\"]",
        "provider::a::b(\n1,\n[2]...\n)",
        "(\na # )\n? b /* ) */\n: c // )\n)",
        "a <= b && c >= d || e % 2 == 0 ? 1 / 2 : 3 * 4",
        r#""\"} # $${ %%{ $ % ${"}${ { a = "\\" }.a }"}""#,
        "\"${\n a\n}%{~ if b ~}c%{ else }%{ for d in e }${~d~}%{ endfor }%{ endif }\"",
        "<<EOT\nprovider \"b\" {\n\\d \" EOT\nEOT2\n${\n<<EOT\nEOT\n}EOT\n  EOT  ",
        "f(<<-É\n  É\n, größe)",
        "1 # a lone \r in a comment",
        "1 /* over\nlines */ + 2",
    ] {
        assert_skipped(&format!("locals {{\n a = {expression}\n}}"));
    }
}

#[test]
fn long_operator_chains_do_not_overflow_the_stack() {
    for link in ["1 + ", "a ? b : ", "!", "a."] {
        assert_skipped(&format!("locals {{ a = {}z }}", link.repeat(20_000)));
        let call = format!("module \"m\" {{ source = {}z }}\n", link.repeat(20_000));
        assert_skipped(&call);
    }
}

#[test]
fn broken_code_is_refused_at_the_line_to_fix() {
    for (text, reason) in [
        ("a {\n b {\n }\n", "not closed"),
        ("a { b = [1,\n2", "not closed"),
        ("a { b = \"c }\n}", "string is not closed"),
        ("a { b = <<EOT\nc\n}", "`EOT`"),
        ("/* a\n", "comment is not closed"),
        ("}", "no matching `{`"),
        ("a { b = }", "a value"),
        ("a { b = 1 2 }", "end of the line"),
        ("a { b = 'c' }", "a value"),
        ("a { b = (1] }", "`)`"),
        ("a { b = c ? d }", "`:`"),
        ("a { b = { c = 1 d = 2 } }", "`,`"),
        (r#"a { b = "\d" }"#, "escape"),
        ("resource \"a\" {}", "a block of the form"),
        ("terraform = {}", "a block of the form"),
    ] {
        let first_line = text.lines().next().unwrap();
        assert_refused(read(&[("a.tf", &format!("# é\r\n{text}"))]), &["a.tf:2: ", reason, first_line]);
    }
    assert_refused(read(&[("a.tf", "a {\n b = 1\n b = 2\n}")]), &["a.tf:3: ", "`b` is set twice"]);
}

#[test]
fn nesting_stops_at_64_levels() {
    for (opening, closing) in [("[", "]"), ("(", ")"), ("{a=", "}"), ("\"${", "}\""), ("f(", ")"), ("a[", "]")] {
        let nested = |depth| {
            format!(
                "module m {{ source = [] == {}1{} ? \"./a\" : \"./b\" }}",
                opening.repeat(depth),
                closing.repeat(depth)
            )
        };
        assert_skipped(&nested(63));
        for depth in [64, 100_000] {
            assert_refused(read(&[("a.tf", &nested(depth))]), &["a.tf:1: ", "64 levels"]);
        }
    }
    assert_refused(read(&[("a.tf", &"a {\n".repeat(100_000))]), &["a.tf:65: ", "64 levels"]);
    assert_refused(read(&[("a.tf.json", &("[".repeat(100_000) + &"]".repeat(100_000)))]), &["64 levels"]);
}

#[test]
fn a_file_over_the_limit_is_refused() {
    let bytes = vec![b' '; usize::try_from(MAX_FILE_SIZE).unwrap() + 1];
    assert_refused(Module::read(&[file("a.tf", bytes)], Program::Tofu), &["a.tf:1: ", "16 MiB"]);
}

#[test]
fn another_encoding_is_named_as_the_cause() {
    let utf16 = |text: &str| text.encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>();
    for (bytes, place) in [(utf16("\u{feff}a {}"), "a.tf:1"), (utf16("a {}"), "a.tf:1"), (b"\n\xe9".into(), "a.tf:2")] {
        assert_refused(Module::read(&[file("a.tf", bytes)], Program::Tofu), &[place, "UTF-8"]);
    }
}

#[test]
fn a_quoted_line_is_short_and_contains_no_control_characters() {
    let message = read(&[("a.tf", &format!("\u{1b}[2J{}", "é".repeat(10_000)))]).unwrap_err().to_string();
    assert!(message.chars().count() < 300 && !message.contains('\u{1b}'), "{message}");
}
