//! The providers of a root module, from its modules, its state and its lock file.

use model::Program;
use tofumirror_estate::{Programs, Provider, Reason, providers};

use crate::tree::{LOCK, Tree, call, locking, requiring};

const OURS: &str = "registry.opentofu.org/n/a";
const THEIRS: &str = "registry.terraform.io/n/a";

fn of(files: &[(&str, &str)]) -> Vec<Provider> {
    providers(&Tree::of(files).root()).unwrap()
}

fn entries(constraints: &[&str]) -> String {
    let entry = |(number, version)| format!("a{number} = {{ source = \"n/a\", version = \"{version}\" }}");
    requiring(&constraints.iter().enumerate().map(entry).collect::<Vec<_>>().join("\n"))
}

fn state_with(address: &str) -> String {
    serde_json::json!({"version": 4, "resources": [{"provider": format!("provider[\"{address}\"]")}]}).to_string()
}

#[test]
fn entries_in_one_block_are_alternatives_and_other_modules_narrow_each() {
    for (root, module, expected) in [
        (&[">= 1.0.0"][..], &["< 3.0.0"][..], &[">= 1.0.0, < 3.0.0"][..]),
        (&["1.0.0", "2.0.0"], &[], &["1.0.0", "2.0.0"]),
        (&[">= 1.0.0", ">= 2.0.0"], &["< 3.0.0"], &[">= 1.0.0, < 3.0.0", ">= 2.0.0, < 3.0.0"]),
    ] {
        let found = of(&[("main.tf", &(entries(root) + &call("m", "./m"))), ("m/main.tf", &entries(module))]);
        assert_eq!(found[0].alternatives, expected.iter().map(|text| crate::parse(text)).collect());
        assert_eq!(found[0].constraints, crate::parse(&[root, module].concat().join(", ")));
    }
}

#[test]
fn too_many_alternatives_fail_the_root() {
    let versions = |operator| (0..32).map(|major| format!("{operator} {major}.0.0")).collect::<Vec<_>>();
    let [lower, upper] = [">", "<"].map(|it| entries(&versions(it).iter().map(String::as_str).collect::<Vec<_>>()));
    let tree = Tree::of(&[("main.tf", &(lower + &call("m", "./m"))), ("m/main.tf", &upper)]);
    let expected = format!("m/main.tf:3: the entries for `{OURS}` make over 1000 combinations of version constraints");
    assert_eq!(tree.errors(&tree.read()), [expected]);
}

#[test]
fn the_state_of_every_workspace_adds_providers() {
    let elsewhere = "locals { name = \"b\" }\nterraform {\n backend \"local\" { path = \"${local.name}.json\" }\n}";
    let explicit = requiring(&format!("a = {{ source = \"{THEIRS}\" }}"));
    for (configuration, file, address, expected) in [
        ("", "terraform.tfstate", OURS, Some((OURS, Reason::State))),
        ("", "terraform.tfstate.d/prod/terraform.tfstate", THEIRS, Some((OURS, Reason::State))),
        (&explicit, "terraform.tfstate", THEIRS, Some((THEIRS, Reason::Configuration))),
        (elsewhere, "b.json", OURS, Some((OURS, Reason::State))),
        (elsewhere, "terraform.tfstate", OURS, None),
    ] {
        let found = of(&[("main.tf", configuration), (file, &state_with(address))]);
        let found: Vec<_> = found.iter().map(|it| (it.address.to_string(), it.reason)).collect();
        assert_eq!(found, Vec::from_iter(expected.map(|(address, reason)| (address.to_owned(), reason))), "{file}");
    }
}

#[test]
fn a_state_that_was_not_read_says_why() {
    let by_default = "variable \"a\" { default = \"a\" }\nterraform {\n backend \"local\" { path = var.a }\n}";
    for (name, text, reason) in [
        ("backend.tf", "terraform {\n backend \"s3\" {}\n}", "is in the `s3` backend"),
        ("backend.tf", by_default, "no constant `path`"),
        (".terraform/terraform.tfstate", "{}", "may be in a backend"),
        ("terraform.tfstate", "{", "not a valid"),
        ("terragrunt.hcl", "", "there is a `terragrunt.hcl`"),
    ] {
        let unread = Tree::of(&[("main.tf", ""), (name, text)]).root().state.unread.unwrap();
        assert!(unread.contains(reason), "{unread}");
    }
}

#[test]
fn a_lock_entry_of_the_other_program_is_migrated_without_its_hashes() {
    for (program, source, locked, expected) in [
        (Program::Tofu, "n/a", &[OURS][..], &[(OURS, Reason::Configuration, false)][..]),
        (Program::Tofu, "n/a", &[THEIRS], &[(OURS, Reason::Configuration, true)]),
        (Program::Terraform, "n/a", &[OURS], &[(THEIRS, Reason::Configuration, true)]),
        (Program::Tofu, THEIRS, &[THEIRS], &[(THEIRS, Reason::Configuration, false)]),
        (
            Program::Tofu,
            "n/a",
            &[OURS, THEIRS],
            &[(OURS, Reason::Configuration, false), (THEIRS, Reason::LockFile, false)],
        ),
    ] {
        let configuration = requiring(&format!("a = {{ source = \"{source}\" }}"));
        let mut tree = Tree::of(&[("main.tf", &configuration), (LOCK, &locking(locked))]);
        tree.options.programs = Programs::Each(vec![program]);
        let found = providers(&tree.root()).unwrap();
        assert_eq!(found.len(), expected.len(), "{source} {locked:?}");
        for (provider, &(address, reason, is_migrated)) in found.iter().zip(expected) {
            let lock = provider.lock.as_ref().unwrap();
            assert_eq!((&*provider.address.to_string(), provider.reason), (address, reason));
            assert_eq!([lock.needs_migration, lock.entry.hashes.is_empty()], [is_migrated; 2], "{source} {locked:?}");
        }
    }
}
