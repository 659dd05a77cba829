//! Where a variable in a module's source gets its value, and when that is only a guess.

use std::fmt::Write;

use tofumirror_estate::{Assignment, Basis, ModuleSource, Root, Scope};

use crate::tree::{Tree, call, unit_of};

/// Calls the registry module whose name is the value of `var.name`.
const NAMED: &str =
    "variable \"name\" {\n  default = \"default\"\n}\nmodule \"m\" {\n  source = \"n/${var.name}/aws\"\n}\n";

/// The name of each registry module that the root calls, or why it is not known.
fn called(root: &Root) -> Vec<String> {
    let name = |source: &ModuleSource| match source {
        ModuleSource::Registry { address, .. } => address.name().to_owned(),
        ModuleSource::Computed { reason, .. } => reason.clone(),
        other => panic!("{other:?}"),
    };
    root.calls.iter().map(|call| name(&call.source)).collect()
}

fn basis(root: &Root) -> Option<Basis> {
    root.guesses.first().map(|guess| guess.basis.clone())
}

#[test]
fn a_value_is_a_guess_if_another_run_may_have_another() {
    let read = |files: &[(&str, &str)], environment: &[(&str, &str)], passed: Option<&str>| {
        let mut tree = Tree::of(&[&[("app/main.tf", NAMED)], files].concat()).with_environment(environment);
        tree.options.assignments.extend(passed.map(|file| Assignment::File(tree.path(file))));
        let root = tree.read().roots.remove(0);
        let basis = basis(&root).map(|basis| match basis {
            Basis::UnusedFile { file, .. } => tree.shown(&file),
            other => format!("{other:?}"),
        });
        format!("{} {}", called(&root)[0], basis.as_deref().unwrap_or("certain"))
    };
    let (own, prod) = (("app/terraform.tfvars", "name = \"own\""), ("env/prod.tfvars", "name = \"prod\""));
    assert_eq!(read(&[], &[], None), "default Default(\"name\")");
    assert_eq!(read(&[], &[("TF_VAR_name", "set")], None), "set Environment");
    assert_eq!(read(&[own], &[("TF_VAR_name", "set")], None), "own AutomaticFile(\"name\")");
    assert_eq!(read(&[own], &[("TF_CLI_ARGS", "-var 'name=flag'")], None), "flag Environment");
    assert_eq!(read(&[own, prod], &[], None), "own env/prod.tfvars");
    assert_eq!(read(&[own, prod], &[], Some(prod.0)), "prod TwoValues(\"name\")");
    assert_eq!(read(&[prod, ("app/terraform.tfvars", prod.1)], &[], Some(prod.0)), "prod certain");
    assert_eq!(read(&[prod, ("env/dev.tfvars", own.1)], &[], Some(prod.0)), "prod env/dev.tfvars");
    assert_eq!(read(&[prod, ("app/env/a.tfvars", "other = 1")], &[], Some(prod.0)), "prod certain");
    assert_eq!(read(&[prod, ("app/env/a.tfvars", "broken =")], &[], Some(prod.0)), "prod app/env/a.tfvars");
    assert_eq!(read(&[prod, ("web/main.tf", ""), ("web/a.tfvars", own.1)], &[], Some(prod.0)), "prod certain");
    let json = ("app/a.auto.tfvars.json", "\u{feff}{\r\n\"name\": \"json\"}");
    assert_eq!(read(&[json], &[], None), "json AutomaticFile(\"name\")");
}

#[test]
fn a_broken_file_of_variables_leaves_the_value_unknown_and_is_not_quoted() {
    for text in ["password = \"hunter2\" oops", "name = hunter2"] {
        let reason = called(&Tree::of(&[("main.tf", NAMED), ("terraform.tfvars", text)]).root()).remove(0);
        assert!(reason.contains("terraform.tfvars:1") && !reason.contains("hunter2"), "{reason}");
    }
}

#[test]
fn each_call_of_a_module_has_its_own_arguments() {
    let passing = |name: &str, source: &str, value: &str| {
        format!("module \"{name}\" {{\n source = \"{source}\"\n name = {value}\n}}\n")
    };
    let calls = [passing("a", "../relay", "\"first\""), passing("b", "../relay", "\"second\""), call("c", "../named")];
    let tree = Tree::of(&[
        ("root/main.tf", &calls.concat()),
        ("relay/main.tf", &(passing("next", "../named", "var.name") + "variable \"name\" {}\n")),
        ("named/main.tf", NAMED),
    ]);
    let root = tree.root();
    assert_eq!((called(&root), basis(&root)), (["default", "first", "second"].map(String::from).to_vec(), None));
}

#[test]
fn a_module_that_only_a_computed_source_calls_is_no_root() {
    let tree = Tree::of(&[
        ("a/main.tf", "variable \"required\" {}\n"),
        ("z/main.tf", "variable \"path\" {}\nmodule \"m\" {\n source = \"../${var.path}\"\n}\n"),
        ("z/terraform.tfvars", "path = \"a\""),
    ]);
    assert!(tree.root().path.ends_with("z"));
}

#[test]
fn calls_that_multiply_are_refused_only_if_their_values_matter() {
    for (last, errors) in [("", 0), (NAMED, 1)] {
        let mut files = vec![("m30/main.tf".to_owned(), last.to_owned())];
        for level in 0..30 {
            let mut text = "variable \"name\" {\n default = \"a\"\n}\n".to_owned();
            for name in ["a", "b"] {
                writeln!(text, "module \"{name}\" {{\n source = \"../m{}\"\n name = var.name\n}}", level + 1).unwrap();
            }
            files.push((format!("m{level}/main.tf"), text));
        }
        let tree = Tree::of(&files.iter().map(|(name, text)| (&**name, &**text)).collect::<Vec<_>>());
        let found = tree.errors(&tree.read_at("m0", Scope::Tree));
        assert_eq!(found.iter().filter(|error| error.contains("called over 10000 times")).count(), errors, "{found:?}");
        assert_eq!(found.len(), errors);
    }
}

#[test]
fn a_unit_is_a_guess_only_if_its_needs_depend_on_the_environment() {
    let generate = |contents: &str| {
        format!("generate \"a\" {{\n path = \"a.tf\"\n if_exists = \"overwrite\"\n contents = {contents:?}\n}}\n")
    };
    for (text, is_guess) in [
        ("inputs = { name = \"a\", region = get_env(\"REGION\", \"b\") }".to_owned(), false),
        ("inputs = { name = get_env(\"NAME\", \"a\") }".to_owned(), true),
        ("feature \"f\" {\n default = \"a\"\n}\ninputs = { name = feature.f.value }".to_owned(), true),
        (generate("provider \"aws\" { region = \"${local.set}\" }") + "inputs = { name = \"a\" }", false),
        (generate("provider \"${local.set}\" {}") + "inputs = { name = \"a\" }", true),
        (unit_of("${local.set == \"b\" ? \".\" : \"../other\"}") + "inputs = { name = \"a\" }", true),
    ] {
        let text = format!("locals {{\n set = get_env(\"SET\", \"b\")\n}}\n{text}");
        let root = Tree::of(&[("terragrunt.hcl", &text), ("main.tf", NAMED)]).root();
        assert_eq!(
            (called(&root), basis(&root)),
            (vec!["a".to_owned()], is_guess.then_some(Basis::Environment)),
            "{text}"
        );
    }
}

#[test]
fn a_stack_passes_on_which_values_come_from_the_environment() {
    let member = |name: &str, value: &str| {
        format!("unit \"{name}\" {{\n source = \"../unit\"\n path = \"{name}\"\n values = {{ name = {value} }}\n}}\n")
    };
    let stack = member("fixed", "\"a\"") + &member("set", "get_env(\"NAME\", \"b\")");
    let tree = Tree::of(&[
        ("live/terragrunt.stack.hcl", &stack),
        ("unit/terragrunt.hcl", "inputs = { name = values.name }"),
        ("unit/main.tf", NAMED),
    ]);
    let found: Vec<_> = tree.read().roots.iter().map(|root| (called(root).concat(), basis(root))).collect();
    assert_eq!(found, [("a".to_owned(), None), ("b".to_owned(), Some(Basis::Environment))]);
}

#[cfg(unix)]
#[test]
fn functions_read_only_files_of_the_checkout() {
    for (path, is_read) in [
        ("../../versions/name", true),
        ("../../../secret", false),
        ("../../link", false),
        ("../../.git/config", false),
        ("../../../absent", false),
    ] {
        let module = format!("module \"m\" {{\n source = \"n/${{file(\"{path}\")}}/aws\"\n}}\n");
        let tree = Tree::of(&[
            ("secret", "secret"),
            ("repository/.git/config", "token"),
            ("repository/versions/name", "listed"),
            ("repository/live/module/main.tf", &module),
            ("repository/live/unit/terragrunt.hcl", &format!("inputs = {{ name = file(\"{path}\") }}")),
            ("repository/live/unit/main.tf", NAMED),
        ]);
        std::os::unix::fs::symlink("../secret", tree.path("repository/link")).unwrap();
        let found: Vec<_> = tree.read_at("repository/live", Scope::Tree).roots.iter().flat_map(called).collect();
        let expected = if is_read { "listed" } else { "is outside the checkout" };
        assert!(found.len() == 2 && found.iter().all(|it| it.contains(expected)), "{path}: {found:?}");
    }
}

#[test]
fn a_generated_local_from_the_environment_makes_computed_sources_guesses() {
    let unit = "generate \"a\" {\n path = \"a.tf\"\n contents = \"locals { name = \\\"${get_env(\"NAME\", \"a\")}\\\" }\"\n}\n";
    for (source, expected) in [("n/a/aws", None), ("n/${local.name}/aws", Some(Basis::Environment))] {
        let root = Tree::of(&[("terragrunt.hcl", unit), ("main.tf", &call("m", source))]).root();
        assert_eq!((called(&root).concat(), basis(&root)), ("a".to_owned(), expected));
    }
}

#[test]
fn a_module_outside_the_set_reads_its_own_files() {
    let tree = Tree::of(&[
        ("live/app/main.tf", &call("m", "../../modules/m")),
        ("modules/m/main.tf", &call("m", "n/${file(\"${path.module}/name\")}/aws")),
        ("modules/m/name", "own"),
        ("live/app/other.hcl", ""),
    ]);
    assert_eq!(called(&tree.read_at("live", Scope::Tree).roots[0]), ["own"]);
}

#[test]
fn a_checkout_that_is_the_home_folder_keeps_its_hidden_files() {
    for (name, expected) in [("name", "shared"), (".netrc", "is outside the checkout")] {
        let module = call("m", &format!("n/${{file(\"../../{name}\")}}/aws"));
        let tree = Tree::of(&[(".git/config", ""), (name, "shared"), ("live/app/main.tf", &module)]);
        let home = tree.path("").display().to_string();
        let found = called(&tree.with_environment(&[("HOME", &home)]).read_at("live", Scope::Tree).roots[0]);
        assert!(found[0].contains(expected), "{found:?}");
    }
}

#[test]
fn the_workspace_is_the_one_that_was_selected() {
    let tree = Tree::of(&[("main.tf", &call("m", "n/${terraform.workspace}/aws")), (".data/environment", "prod")]);
    let root = tree.with_environment(&[("TF_DATA_DIR", ".data")]).root();
    assert_eq!((called(&root).concat(), basis(&root)), ("prod".to_owned(), Some(Basis::Environment)));
}
