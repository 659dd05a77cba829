//! The modules that a module calls.

use model::{GitSource, InputError};
use tofumirror_estate::{Module, ModuleSource};

use crate::{assert_refused, parse, read};

const DEFINITIONS: &str = r#"
locals {
  team    = "n"
  modules = { vpc = { source = "${local.team}/vpc/aws" } }
  none    = null
  cycle   = "${local.cycle}${local.cycle}"
}
variable "pin" { default = "1.2" }
variable "empty" { default = "" }
variable "unset" {}
"#;

/// The arguments start on line 2.
fn calling(arguments: &str) -> Result<Module, InputError> {
    read(&[("a.tf", &format!("module \"m\" {{\n{arguments}\n}}")), ("b.tf", DEFINITIONS)])
}

fn registry(address: &str, subdir: Option<&str>, version: Option<&str>) -> ModuleSource {
    let constraints = version.map(parse).unwrap_or_default();
    ModuleSource::Registry { address: parse(address), subdir: subdir.map(str::to_owned), constraints }
}

fn git(source: &str) -> ModuleSource {
    ModuleSource::Git(Box::new(GitSource::parse(source).unwrap().unwrap()))
}

#[test]
fn another_source_has_only_a_reason_and_a_location() {
    for (source, why, expected) in [
        ("oci://r.example/a/b:1.0.0", "not valid", Some("r.example/a/b:1.0.0")),
        ("https://me:secret@files.example/m.zip?token=secret", "not HTTP", Some("files.example/m.zip")),
        ("s3::https://s3.example/bucket/m.zip", "S3", Some("s3.example/bucket/m.zip")),
        ("git::https://git.example/m.git?sshkey=secret", "other than `ref`", Some("git.example/m")),
        ("git::file:///srv/m", "HTTP(S) or SSH", None),
        ("modules/m", "tofu rejects it", None),
    ] {
        let found = calling(&format!("source = \"{source}\"")).unwrap().calls.remove(0).source;
        assert!(matches!(found, ModuleSource::Unsupported { reason, .. } if reason.contains(why)), "{found:?}");
        assert_eq!(found.location().as_deref(), expected);
        assert!(!format!("{found:?}").contains("secret"));
    }
}

#[test]
fn a_source_is_local_or_in_a_registry_or_in_git() {
    for (source, expected) in [
        ("./a/b", ModuleSource::Local("./a/b".into())),
        (r"..\\a", ModuleSource::Local("../a".into())),
        ("n/vpc/aws", registry("n/vpc/aws", None, None)),
        ("example.com/n/vpc/aws//a/./b/../c/", registry("example.com/n/vpc/aws", Some("a/c"), None)),
        ("github.com/n/vpc", git("git::https://github.com/n/vpc")),
        ("github.com/n/vpc/aws", git("git::https://github.com/n/vpc//aws")),
        ("git@example.com:a/b/c?ref=v1", git("git::ssh://git@example.com/a/b/c?ref=v1")),
    ] {
        assert_eq!(calling(&format!("source = \"{source}\"")).unwrap().calls[0].source, expected, "{source}");
    }
}

#[test]
fn a_module_on_its_own_has_its_locals_and_its_defaults() {
    for (source, version, expected, is_dynamic) in [
        ("local.modules.vpc.source", "local.none", Some(registry("n/vpc/aws", None, None)), false),
        ("\"n/vpc/aws\"", "2", Some(registry("n/vpc/aws", None, Some("2"))), false),
        ("\"n/vpc/aws\"", "\"~> ${var.pin}\"", Some(registry("n/vpc/aws", None, Some("~> 1.2"))), true),
        ("\"n/vpc/aws\"", "var.unset", None, true),
        ("\"n/vpc/aws\"", "var.empty", None, true),
        ("lower(\"N/vpc/aws\")", "null", Some(registry("n/vpc/aws", None, None)), false),
        ("file(\"source.txt\")", "null", None, true),
        ("true ? \"./a\" : \"./b\"", "null", Some(ModuleSource::Local("./a".into())), false),
        ("local.cycle", "null", None, false),
    ] {
        let call = calling(&format!("source = {source}\nversion = {version}")).unwrap().calls.remove(0);
        assert_eq!((call.is_dynamic, computed(call.source)), (is_dynamic, expected), "{source} {version}");
    }
}

fn computed(source: ModuleSource) -> Option<ModuleSource> {
    Some(source).filter(|source| !matches!(source, ModuleSource::Computed { .. }))
}

#[test]
fn an_override_changes_a_variable_argument_by_argument() {
    let base = "module m { source = \"./${var.v}\" }\nvariable v {\n type = number\n default = \"01\"\n}";
    for (argument, expected) in [
        ("default = \"02\"", Some(ModuleSource::Local("./2".into()))),
        ("type = string", Some(ModuleSource::Local("./1".into()))),
        ("sensitive = true", None),
    ] {
        let module = read(&[("a.tf", base), ("override.tf", &format!("variable v {{ {argument} }}"))]).unwrap();
        assert_eq!(computed(module.calls[0].source.clone()), expected, "{argument}");
    }
}

#[test]
fn a_json_override_changes_only_what_it_sets() {
    let base = "\nmodule \"m\" {\n source = \"n/vpc/aws\"\n version = \"1\"\n}";
    let later = r#"{"module": {"m": {"version": "${local.pin}"}}, "locals": {"pin": "2"}}"#;
    let calls = read(&[("a.tf", base), ("override.tf.json", later)]).unwrap().calls;
    assert_eq!(calls.len(), 1);
    assert_eq!((&calls[0].source, calls[0].place.line), (&registry("n/vpc/aws", None, Some("2")), 2));
}

#[test]
fn a_call_that_tofu_rejects_is_an_error() {
    for (arguments, expected) in [
        ("", ["a.tf:1: ", "no `source`"]),
        ("source = \"\"", ["a.tf:2: ", "a path or an address"]),
        ("source = \"n/vpc/aws//../a\"", ["a.tf:2: ", "outside the module package"]),
        ("source = \"n/vpc/aws\"\nversion = \"^1\"", ["a.tf:3: ", "invalid version constraint"]),
        ("source = \"./a\"\nversion = \"1\"", ["a.tf:3: ", "only a registry source"]),
    ] {
        assert_refused(calling(arguments), &expected);
    }
}

#[test]
fn a_secret_in_a_source_is_neither_kept_nor_quoted() {
    for source in ["git::https://u:secret@example.com/a.git", "git@example.com:a.git?sshkey=secret"] {
        for closing in ["\"", ""] {
            let result = calling(&format!("source = \"{source}{closing}"));
            assert!(!format!("{result:?}").contains("secret"), "{result:?}");
        }
    }
}
