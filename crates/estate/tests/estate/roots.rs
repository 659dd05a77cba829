//! Which folders are root modules.

use tofumirror_estate::{Error, Scope, Unfollowed, Warning, has_configuration};

use crate::tree::{LOCK, Tree, call, locking, unit_of};

const INCLUDE: &str = "include {\n path = find_in_parent_folders()\n}\n";

fn member(kind: &str, name: &str, source: &str) -> String {
    format!("{kind} \"{name}\" {{\n source = \"{source}\"\n path = \"{name}\"\n values = {{ name = \"{name}\" }}\n}}\n")
}

#[track_caller]
fn assert_roots(tree: &Tree, expected: &[&str]) {
    let estate = tree.read();
    assert_eq!(tree.errors(&estate), [""; 0]);
    assert_eq!(tree.names(&estate.roots), expected);
}

#[test]
fn a_folder_is_a_root_unless_it_is_hidden_or_called_or_holds_tests() {
    let calls_b = call("b", "../b");
    let runs_example = "run \"a\" {\n module {\n source = \"./example\"\n }\n}";
    for (files, expected) in [
        (vec![("a/main.tf", ""), ("b/c/main.tofu.json", "{}"), ("d/notes.md", "")], vec!["a", "b/c"]),
        (vec![("a/.terraform.lock.hcl", ""), (".hidden/main.tf", ""), ("b/.main.tf", "")], vec!["a"]),
        (vec![("a/main.tf", &calls_b), ("b/main.tf", ""), ("b/c/main.tf", "")], vec!["a", "b/c"]),
        (vec![("a/main.tf", &calls_b), ("b/main.tf", &call("a", "../a"))], vec!["a"]),
        (vec![("main.tf", ""), ("tests/a.tftest.hcl", ""), ("tests/main.tf", "")], vec!["."]),
        (vec![("main.tf", ""), ("tests/main.tf", "")], vec![".", "tests"]),
        (vec![("main.tf", ""), ("tests/a.tftest.hcl", ""), ("tests/.terraform.lock.hcl", "")], vec![".", "tests"]),
        (vec![("main.tf", ""), ("a.tftest.hcl", runs_example), ("example/main.tf", &call("m", "../"))], vec!["."]),
    ] {
        assert_roots(&Tree::of(&files), &expected);
    }
}

#[test]
fn what_units_and_stacks_use_is_no_root() {
    let from_module = unit_of("../module");
    let either = unit_of("${run_cmd(\"a\") ? \"../a\" : \"../b\"}/${run_cmd(\"b\") ? \"c\" : \"d\"}");
    let stack = member("unit", "db", "../unit") + &member("stack", "inner", "../stack");
    let inner = member("unit", "web", "../unit");
    for (files, expected) in [
        (vec![("app/terragrunt.hcl", &*from_module), ("module/main.tf", "")], vec!["app"]),
        (vec![("terragrunt.hcl", ""), ("app/terragrunt.hcl", INCLUDE)], vec!["app"]),
        (vec![("app/terragrunt.hcl", &either), ("a/d/main.tf", ""), ("e/main.tf", "")], vec!["app", "e"]),
        (
            vec![
                ("live/terragrunt.stack.hcl", &stack),
                ("stack/terragrunt.stack.hcl", &inner),
                ("unit/terragrunt.hcl", ""),
            ],
            vec!["live/.terragrunt-stack/db", "live/.terragrunt-stack/inner/.terragrunt-stack/web"],
        ),
    ] {
        assert_roots(&Tree::of(&files), &expected);
    }
}

#[test]
fn exclude_skips_roots_and_members_but_not_called_modules() {
    let stack = member("unit", "db", "../unit");
    let files = [
        ("a/main.tf", &*call("b", "../b")),
        ("b/main.tf", "provider \"b\" {}"),
        ("live/terragrunt.stack.hcl", &stack),
        ("unit/terragrunt.hcl", ""),
    ];
    for (pattern, expected) in [
        ("/a", vec!["b", "live/.terragrunt-stack/db"]),
        ("b/", vec!["a", "live/.terragrunt-stack/db"]),
        ("*.tf", vec!["live/.terragrunt-stack/db"]),
        (".terragrunt-stack", vec!["a", "live/.terragrunt-stack/db"]),
        ("/live/.terragrunt-stack/db", vec!["a"]),
    ] {
        assert_roots(&Tree::of(&files).excluding(&[pattern]), &expected);
    }
    assert_eq!(crate::tree::types(&Tree::of(&files[..2]).excluding(&["b/"]).root()), ["b"]);
}

#[cfg(unix)]
#[test]
fn a_linked_module_is_read_once_and_a_linked_unit_at_each_path() {
    let tree = Tree::of(&[("a/module/main.tf", ""), ("a/unit/terragrunt.hcl", "")]);
    std::os::unix::fs::symlink("a", tree.path("b")).unwrap();
    std::os::unix::fs::symlink("..", tree.path("a/cycle")).unwrap();
    assert_roots(&tree, &["a/module", "a/unit", "b/unit"]);
}

#[test]
fn the_scope_decides_what_a_path_stands_for() {
    let tree = Tree::of(&[("a/main.tf", ""), ("a/b/main.tf", ""), ("c/terragrunt.hcl", "")]);
    for (path, scope, expected) in [
        ("a", Scope::Tree, vec!["a", "a/b"]),
        ("a", Scope::Top, vec!["a"]),
        ("a/main.tf", Scope::Tree, vec!["a/main.tf"]),
        ("a/main.tf", Scope::Lockable, vec!["a"]),
        ("c/terragrunt.hcl", Scope::Tree, vec!["c"]),
    ] {
        assert_eq!(tree.names(&tree.read_at(path, scope).roots), expected, "{path} {scope:?}");
    }
}

#[test]
fn an_unreadable_root_fails_alone_and_its_patterns_skip_it() {
    for (name, text, message) in [
        ("bad/main.tf", "a {".to_owned(), "bad/main.tf:1: a block or bracket opened here is not closed"),
        ("bad [1]/main.tf", call("m", "./gone"), "the module `m` has the source `./gone`, but there is no such folder"),
        ("bad/.terraform.lock.hcl", "provider".to_owned(), "bad/.terraform.lock.hcl:1: "),
        ("bad/terragrunt.hcl", unit_of("../gone"), "bad/terragrunt.hcl:2: the source `../gone` is not a folder"),
        ("bad/terragrunt.stack.hcl", member("unit", "a", "../good"), "the source has no `terragrunt.hcl`"),
        ("bad/terragrunt.stack.hcl", member("stack", "a", "."), "the stack is over the limit"),
        ("main.tf", "a {".to_owned(), "main.tf:1: "),
    ] {
        let tree = Tree::of(&[("good/main.tf", ""), (name, &text)]);
        let estate = tree.read();
        let errors = tree.errors(&estate);
        assert!(matches!(&errors[..], [only] if only.contains(message)), "{errors:?}");
        assert_eq!(tree.names(&estate.roots), ["good"]);
        assert_roots(&tree.excluding(&estate.unreadable[0].patterns), &["good"]);
    }
}

#[test]
fn a_path_that_is_no_set_fails_the_run() {
    let tree = Tree::of(&[("tofumirror.hcl", "")]);
    let error = |name, scope| tofumirror_estate::read(&[tree.path(name)], scope, &tree.options).err();
    assert!(matches!(error("tofumirror.hcl", Scope::Tree), Some(Error::SettingsAsSet(_))));
    assert!(matches!(error("gone.tf", Scope::Tree), Some(Error::Unreadable(_))));
    assert!(matches!(error("gone.tf", Scope::Lockable), Some(Error::UnreadablePath { .. })));
    assert!(!has_configuration(&tree.path(""), &tree.options.excluded));
}

#[test]
fn a_file_that_looks_as_if_it_were_read_gets_a_warning() {
    let tree = Tree::of(&[("a/main.tf", ""), ("a/OTHER.TF", "")]);
    assert_eq!(tree.read().warnings, [Warning::UpperCaseExtension(tree.path("a/OTHER.TF"))]);
}

#[test]
fn a_folder_with_a_lock_file_is_a_root_whoever_uses_it() {
    let lock = locking(&["registry.opentofu.org/n/a"]);
    let tree = Tree::of(&[
        ("called/examples/basic/main.tf", &call("it", "../..")),
        ("called/main.tf", ""),
        (&format!("called/{LOCK}"), &lock),
        ("source/main.tf", ""),
        (&format!("source/{LOCK}"), &lock),
        ("unit/terragrunt.hcl", &unit_of("../source")),
        (&format!("unit/{LOCK}"), &lock),
        ("inherited/main.tf", ""),
        (&format!("inherited/{LOCK}"), &lock),
        ("heir/terragrunt.hcl", &unit_of("../inherited")),
        ("shared/terragrunt.hcl", ""),
        (&format!("shared/{LOCK}"), &lock),
        ("shared/below/terragrunt.hcl", "include {\n path = find_in_parent_folders()\n}\n"),
    ]);
    let mut estate = tree.read();
    estate.roots.retain(|root| root.lock.is_some());
    assert_eq!(tree.names(&estate.roots), ["called", "heir", "shared", "source", "unit"]);
}

#[test]
fn a_unit_that_another_uses_is_still_a_root_or_is_named() {
    let needs_values = "terraform {\n source = values.source\n}\n";
    let tree = Tree::of(&[
        ("base/terragrunt.hcl", ""),
        ("base/main.tf", ""),
        ("copy/terragrunt.hcl", &unit_of("../base")),
        ("maybe-itself/terragrunt.hcl", &unit_of("${run_cmd(\"a\") == \"\" ? \"../other\" : \".\"}")),
        ("template/terragrunt.hcl", needs_values),
        ("user/terragrunt.hcl", &unit_of("../template")),
    ]);
    let estate = tree.read();
    assert_eq!(tree.names(&estate.roots), ["base", "copy", "maybe-itself", "user"]);
    assert!(matches!(&estate.warnings[..], [Warning::UnitNotRun { folder, .. }] if folder.ends_with("template")));
}

#[test]
fn what_is_not_followed_is_a_skipped_call() {
    for (name, text, reason) in [
        ("components.tfcomponent.hcl", "component \"a\" {}", Unfollowed::TerraformStack),
        ("main.tf", "symbols \"a\" {\n source = \"n/a/aws\"\n}", Unfollowed::Symbols),
    ] {
        let mut root = Tree::of(&[(name, text)]).root();
        root.skip_unfollowable_calls(&[]);
        assert!(matches!(&root.skipped_calls[..], [(call, own)] if *own == reason && call.place.file.ends_with(name)));
    }
}

#[test]
fn a_folder_that_a_unit_may_use_gets_no_first_lock_file() {
    for (source, is_protected) in [("../modules/${run_cmd(\"a\")}", true), ("../other/${run_cmd(\"a\")}", false)] {
        let tree = Tree::of(&[("app/terragrunt.hcl", &unit_of(source)), ("modules/a/main.tf", "")]);
        let estate = tree.read_at("", Scope::Lockable);
        let module = estate.roots.iter().find(|root| root.path.ends_with("modules/a")).unwrap();
        assert_eq!(module.unlockable.is_some(), is_protected, "{source}");
    }
}

#[test]
fn a_called_folder_with_a_backend_or_its_own_values_is_a_root_too() {
    let example = call("it", "../..");
    let tree = Tree::of(&[
        ("backend/main.tf", "terraform {\n backend \"s3\" {}\n}\n"),
        ("backend/examples/a/main.tf", &example),
        ("plain/main.tf", &call("net", "n/net/aws")),
        ("plain/examples/a/main.tf", &example),
        ("values/main.tf", &call("net", "n/net/aws")),
        ("values/terraform.tfvars", ""),
        ("values/examples/a/main.tf", &example),
    ]);
    let mut estate = tree.read();
    estate.roots.retain(|root| root.is_also_module);
    assert_eq!(tree.names(&estate.roots), ["backend", "values"]);
}
