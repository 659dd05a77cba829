//! Generated files whose text is only partly known.

use tofumirror_estate::{ModuleSource, Root};

use crate::tree::{Tree, types};

const DECLARED: &str = "terraform {\n required_providers {\n a = { source = \"n/a\" }\n }\n}\n";

/// `X` and `Y` in the text are unknown values.
fn generating(arguments: &str, contents: &str, own: &str) -> Root {
    let block = format!("generate \"g\" {{\n{arguments}\ncontents = <<END\n{contents}\nEND\n}}");
    let unit = block.replace('X', "run_cmd(\"x\")").replace('Y', "dependency.y.outputs.y");
    Tree::of(&[("terragrunt.hcl", &unit), ("own.tf", own)]).root()
}

fn with_contents(contents: &str) -> Root {
    generating("path = \"g.tf\"", contents, "")
}

#[test]
fn an_unknown_value_that_decides_no_need_is_harmless() {
    for text in [
        "provider \"a\" {\n region = \"${X}\"\n token = ${jsonencode(Y)}\n}",
        "provider \"a\" {\n ${X}\n ${X}\n assume_role {\n ${Y}\n }\n}",
        "provider \"a\" {\n end = \"}\"\n ${X}\n}",
        "provider \"a\" {\n%{ if X }\n b = 1\n%{ endif }\n%{ for v in Y }\n c = \"${v}\"\n%{ endfor }\n}",
        "%{ if X }provider \"a\" {\n alias = \"b\"\n}%{ endif }",
        "terraform {\n backend \"s3\" {\n ${X}\n }\n}",
        "resource \"a_${X}\" \"${Y}\" {\n tags = {\n ${X}\n }\n}",
        "locals {\n ${X}\n b = ${Y}\n}\n# ${X}",
    ] {
        let root = with_contents(&format!("{DECLARED}{text}"));
        assert!(!root.is_incomplete(), "{text}");
        assert_eq!(types(&root), ["a"], "{text}");
    }
}

#[test]
fn an_unknown_value_that_may_add_a_need_is_a_doubt_and_the_other_needs_count() {
    for text in [
        format!("{DECLARED}${{X}}"),
        format!("{DECLARED}provider \"a\" {{\n start = \"{{\"\n}}\n${{X}}"),
        format!("{DECLARED}${{X}} \"b\" {{}}"),
        format!("{DECLARED}resource \"a_b\" \"c\" {{\n ${{X}} = b\n}}"),
        format!("{DECLARED}%{{ if X }}provider \"b\" {{}}%{{ endif }}"),
        // Only the first condition without the second leaves the provider out.
        format!("{DECLARED}%{{ if X }}%{{ else }}provider b {{}}%{{ endif }}\n%{{ if Y }}data b c {{}}%{{ endif }}"),
        DECLARED.replace(" a =", " ${X}\n a ="),
        DECLARED.replace("\"n/a\"", "\"n/a\"\n ${X}\n"),
    ] {
        let root = with_contents(&text);
        assert_eq!(root.doubts.len(), 1, "{text}");
        assert!(root.doubts[0].cause.reason.contains("`run_cmd`"), "{text}");
        assert_eq!(types(&root), ["a"], "{text}");
    }
}

#[test]
fn a_need_with_an_unknown_part_is_never_taken_as_it_stands() {
    for text in [
        "resource \"${Y}_instance\" \"a\" {}",
        "resource \"a_b\" \"c\" {\n provider = ${Y}\n}",
        "provider \"${Y}\" {}",
        "provider \"a\" {\n region = \"${X}\"\n version = \"${Y}\"\n}",
        "import {\n to = module.${Y}\n}",
        "module \"a\" {\n source = \"git::https://example.com/a.git?ref=${Y}\"\n}",
        "module \"a\" {\n source = lower(\n\"https://example.com/${Y}.zip\"\n)\n}",
        &DECLARED.replace("n/a", "n/${Y}"),
    ] {
        let root = with_contents(text);
        assert!(root.doubts.iter().any(|doubt| doubt.cause.reason.contains("dependency")), "{text}");
        assert!(types(&root).is_empty() && root.calls.is_empty(), "{text}");
    }
}

#[test]
fn a_source_in_another_file_is_computed_only_from_what_is_certain() {
    let own = "module \"m\" {\n source = \"git::https://example.com/m.git?ref=${try(local.ref, var.ref)}\"\n}";
    for (text, is_known) in [
        ("locals {\n ref = \"v1\"\n other = \"${X}\"\n}", true),
        ("locals {\n ref = \"v1\"\n other = ${X ? 1 : 2}\n}", true),
        ("locals {\n ref = \"${X}\"\n}", false),
        ("locals {\n ref = \"${X}\" == \"a\" ? \"v1\" : \"v2\"\n}", false),
        ("locals {\n ref = \"${X ? \"v1\" : \"v2\"}\"\n}", false),
        ("locals {\n ref = lookup({\n ${X}\n }, \"a\", \"v1\")\n}", false),
        ("locals { ref = var.ref }\nvariable \"ref\" { default = \"${X ? \"v1\" : \"v2\"}\" }", false),
    ] {
        let root = generating("path = \"g.tf\"", text, own);
        assert_eq!(matches!(root.calls[0].source, ModuleSource::Git(_)), is_known, "{text}");
    }
}

#[test]
fn an_unknown_argument_is_a_doubt_if_it_may_change_the_files() {
    for (arguments, is_doubt) in [
        ("path = \"${X}.txt\"", false),
        ("path = \"${X}.tf\"", true),
        ("path = \"${X}.json\"", true),
        ("path = \"a.${X}\"", true),
        ("path = \"g.tf\"\nif_exists = X", false),
        ("path = \"own.tf\"\nif_exists = X", true),
        ("path = \"g.tf\"\nif_exists = \"overwrite\"\ndisable = X", false),
        ("path = \"own.tf\"\nif_exists = \"overwrite\"\ndisable = X", true),
    ] {
        assert_eq!(!generating(arguments, "# nothing", DECLARED).doubts.is_empty(), is_doubt, "{arguments}");
    }
}

#[test]
fn an_unknown_name_in_an_override_or_in_json_is_a_doubt() {
    for (path, text, is_doubt) in [
        ("override.tf", "provider \"a\" {\n region = \"${X}\"\n}", false),
        ("override.tf", "locals {\n ${X}\n}", true),
        ("g.tf.json", "${jsonencode({ provider = { a = { region = X } } })}", false),
        ("g.tf.json", "${jsonencode({ terraform = { required_providers = X } })}", true),
        ("g.tf.json", "{\"${X}\": {}}", true),
    ] {
        assert_eq!(!generating(&format!("path = \"{path}\""), text, "").doubts.is_empty(), is_doubt, "{text}");
    }
}
