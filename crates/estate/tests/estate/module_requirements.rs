//! The providers that a module requires.

use model::Program;
use tofumirror_estate::{Module, Requirement, is_configuration_file, is_test_file};

use crate::{assert_refused, file, read, read_for};

/// `namespace/type`, then each alternative in brackets.
fn summary(requirements: &[Requirement]) -> String {
    let one = |requirement: &Requirement| {
        let alternatives: Vec<_> = requirement.alternatives.iter().map(ToString::to_string).collect();
        format!("{}[{}]", requirement.address, alternatives.join("][")).replace("registry.opentofu.org/", "")
    };
    requirements.iter().map(one).collect::<Vec<_>>().join(" ")
}

fn required(files: &[(&str, &str)]) -> String {
    summary(&read(files).unwrap().requirements)
}

/// The entries start on line 3.
fn requiring(entries: &str) -> String {
    format!("terraform {{\n  required_providers {{\n{entries}\n  }}\n}}\n")
}

#[test]
fn every_form_of_entry_is_read() {
    for (entry, expected) in [
        (r#"a = { source = "N/B", version = "~> 1", configuration_aliases = [a.x] }"#, "n/b[~> 1.0]"),
        (r#"a = { "source" : "B", ("version") = ("\u0031") }"#, "hashicorp/b[1.0.0]"),
        (r#"a = { version = "1", version = "${"2"}" }"#, "hashicorp/a[2.0.0]"),
        ("a = {\nversion = <<-EOT\n  >= 1\n  EOT\n}", "hashicorp/a[>= 1.0.0]"),
        (r#"a = { version = "${1 + 2 * 3}.0" }"#, "hashicorp/a[7.0.0]"),
        (r#"a = { version = "%{if 1 == 2}1%{else}2%{endif}.0" }"#, "hashicorp/a[2.0.0]"),
        (r#"a = { source = ["n/a", "n/b"][1] }"#, "n/b[]"),
        ("a = {}", "hashicorp/a[]"),
        ("terraform-a = {}", "hashicorp/terraform-a[]"),
        (r#"A = "1.0""#, "hashicorp/a[1.0.0]"),
        ("a = 2", "hashicorp/a[2.0.0]"),
        ("terraform = {}", ""),
        (r#"a = { source = "terraform.io/builtin/terraform" }"#, ""),
        (r#"terraform = { source = "hashicorp/terraform" }"#, "hashicorp/terraform[]"),
    ] {
        assert_eq!(required(&[("a.tf", &requiring(entry))]), expected, "{entry}");
    }
}

#[test]
fn a_bad_entry_is_shown_with_its_line() {
    for (entry, reason) in [
        (r#"a = { sources = "n/a" }"#, "unknown key `sources`"),
        (r#"a = { source = "n/a/b/c" }"#, "invalid provider address"),
        (r#"a = { version = "^1" }"#, "invalid version constraint"),
        ("a = { version = var.v }", "without variables"),
        ("a = { version = 1 }", "quoted string"),
        ("a = local.a", "an object"),
        ("a {}", "an object"),
        (r#"a_b = { source = "n/a" }"#, "local name"),
        (r#"terraform = "1""#, "built in"),
    ] {
        assert_refused(read(&[("a.tf", &requiring(entry))]), &["a.tf:3: ", reason, entry]);
    }
    assert_refused(read(&[("a.tf", "required_providers {}")]), &["inside a `terraform` block"]);
}

#[test]
fn entries_for_one_provider_become_alternatives() {
    let entries = r#"v6 = { source = "hashicorp/aws", version = "~> 6" }
        v5 = { source = "registry.opentofu.org/hashicorp/aws", version = "~> 5" }"#;
    let uses = "resource \"aws_vpc\" \"a\" {}\nprovider \"v5\" { version = \"!= 5.1\" }";
    let module = read(&[("versions.tf", &requiring(entries)), ("main.tf", uses)]).unwrap();
    assert_eq!(summary(&module.requirements), "hashicorp/aws[~> 6.0][~> 5.0, != 5.1.0]");
    assert_eq!(module.requirements[0].place.to_string(), "versions.tf:3");
    assert!(module.requirements[0].explicit_host);
    let files = [("versions.tf", &*requiring(entries)), ("main.tf", "provider \"aws\" { version = \"< 5\" }")];
    assert_eq!(required(&files), "hashicorp/aws[~> 6.0][~> 5.0][< 5.0.0]");
}

#[test]
fn using_a_provider_requires_it() {
    for (block, expected) in [
        ("resource a_x b { count = 0 }", "hashicorp/a[]"),
        ("data \"http\" \"b\" {}", "hashicorp/http[]"),
        ("ephemeral \"named_x\" \"b\" {}", "n/named[]"),
        ("resource \"a_x\" \"b\" { provider = google-beta.west[each.key] }", "hashicorp/google-beta[]"),
        ("resource \"a_x\" \"b\" { provider = \"c.west\" }", "hashicorp/c[]"),
        ("check \"c\" {\n data \"a_x\" \"b\" {}\n}", "hashicorp/a[]"),
        ("import { to = a_x.b[\"c\"] }", "hashicorp/a[]"),
        ("import { to = module.m[\"k.l\"].a_x.b[c[0].d] }", "hashicorp/a[]"),
        ("import {\n to = a_x.b\n provider = c\n}", "hashicorp/c[]"),
        ("provider \"a\" { version = 2 }", "hashicorp/a[2.0.0]"),
        ("data \"terraform_remote_state\" \"b\" {}", ""),
        ("moved { to = a_x.b }\nremoved { from = a_x.c }\nlanguage { edition = tofu2024 }", ""),
    ] {
        let names = requiring(if block.contains("named") { "named = { source = \"n/named\" }" } else { "" });
        assert_eq!(required(&[("a.tf", block), ("b.tf", &names)]), expected, "{block}");
    }
}

#[test]
fn a_tofu_file_replaces_the_tf_file_of_the_same_name_only_for_tofu() {
    let files = [
        ("a.tf", "provider \"hidden\" {}"),
        ("a.tofu", "provider \"tofu\" {}"),
        ("a.tf.json", r#"{"provider": {"json": {}}}"#),
        (".b.tf", "{"),
        ("child/c.tf", "{"),
    ];
    assert_eq!(required(&files), "hashicorp/json[] hashicorp/tofu[]");
    assert_eq!(
        summary(&read_for(Program::Terraform, &files).unwrap().requirements),
        "registry.terraform.io/hashicorp/hidden[] registry.terraform.io/hashicorp/json[]"
    );
}

#[test]
fn file_names_decide_what_is_read() {
    assert!(["a.tf", "a.tofu", "a.tf.json", "a.tofu.json"].into_iter().all(is_configuration_file));
    assert!(!["a.TF", ".a.tf", "a.tf~", "#a.tf#", "a.tfvars", "a.tftest.hcl"].into_iter().any(is_configuration_file));
    assert!(["a.tftest.hcl", "tests/a.tofutest.json"].into_iter().all(is_test_file));
    assert!(!["a.tf", "tests/.a.tftest.hcl"].into_iter().any(is_test_file));
    for file in [file(".any", "provider \"a\" {}"), file("any.json", r#"{"provider": {"a": {}}}"#)] {
        assert_eq!(summary(&Module::read_alone(&file, Program::Tofu).unwrap().requirements), "hashicorp/a[]");
    }
}

#[test]
fn overrides_replace_entries_and_merge_blocks() {
    let base = requiring(r#"a = { source = "n/a", version = "1" }"#)
        + "provider \"b\" { version = \"1\" }\nresource \"c_x\" \"y\" {}\nresource \"c_x\" \"z\" { provider = e }";
    let first = requiring(r#"a = { version = "2" }"#) + "provider \"b\" { version = \"2\" }";
    let last = "provider \"b\" { version = \"3\" }\nresource \"c_x\" \"y\" { provider = d }\nresource \"c_x\" \"z\" {}";
    assert_eq!(
        required(&[("override.tf", last), ("a_override.tf", &first), ("z.tf", &base)]),
        "hashicorp/a[2.0.0] hashicorp/b[3.0.0] hashicorp/d[] hashicorp/e[]"
    );
    assert_refused(read(&[("override.tf", "module \"a\" {}")]), &["override.tf:1: ", "to override"]);
}

#[test]
fn a_duplicate_block_is_reported_with_both_lines() {
    assert_refused(read(&[("b.tf", &requiring("")), ("a.tf", &requiring(""))]), &["b.tf:2: ", "a.tf:2"]);
    let resource = |provider| format!("resource a_x b {{ provider = {provider} }}");
    let module = read(&[("a.tf", &resource("c")), ("b.tf", &resource("d"))]).unwrap();
    assert_eq!(summary(&module.requirements), "hashicorp/c[] hashicorp/d[]");
    assert!(module.warnings[0].starts_with("b.tf:1: ") && module.warnings[0].contains("a.tf:1"));
}

#[test]
fn json_blocks_can_be_objects_or_arrays_and_have_correct_line_numbers() {
    let json = r#"{
      "//": "a comment",
      "terraform": [{"required_version": ">= 1"}, {"required_providers": {
        "//": "another",
        "a": {"source": "n\/a", "version": "1"}
      }}],
      "provider": {"a": [{"version": "< 2"}, {"alias": "x"}]},
      "resource": {"b_x": {"y": {}}},
      "resource": [{"b_x": {"z": {"provider": "c.x"}}}]
    }"#;
    let module = read(&[("a.tf.json", json)]).unwrap();
    assert_eq!(summary(&module.requirements), "hashicorp/b[] hashicorp/c[] n/a[1.0.0, < 2.0.0]");
    assert_eq!(module.requirements.iter().map(|one| one.place.line).collect::<Vec<_>>(), [8, 9, 5]);
    assert_eq!(read(&[("a.tf.json", &format!("\u{feff}{}", json.replace('\n', "\r\n")))]), Ok(module));
    assert_refused(read(&[("a.tf.json", &json.replace("\"source\"", "\"//\""))]), &["a.tf.json:5: ", "unknown key"]);
    assert_refused(read(&[("a.tf.json", &json.replace("\"x\"}", "\"x\",}"))]), &["a.tf.json:7: ", "invalid JSON"]);
}

#[test]
fn test_files_are_kept_apart() {
    let test = r#"mock_provider "mocked" {}
        provider "a" { version = "< 2" }
        provider "b" {}
        run "setup" {
          module { source = "./tests/setup" }
        }"#;
    let versions = requiring("a = { source = \"n/a\", version = \"> 1\" }\nc = {}");
    let module = read(&[("a.tf", &versions), ("tests/a.tftest.hcl", test)]).unwrap();
    assert_eq!(summary(&module.requirements), "hashicorp/c[] n/a[> 1.0.0]");
    assert_eq!(summary(&module.test_requirements), "hashicorp/b[] n/a[> 1.0.0, < 2.0.0]");
    assert!(module.calls.is_empty());
    assert_eq!(module.test_calls.iter().map(|call| (&*call.name, call.place.line)).collect::<Vec<_>>(), [("setup", 5)]);
}
