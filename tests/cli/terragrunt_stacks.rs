//! `terragrunt.stack.hcl`: its units, their `values`, and units that come from git.

use crate::modules::{requires, selected};
use crate::terragrunt::{generate, locked, source, terragrunt, widgets};
use crate::widget::entry;

fn member(kind: &str, name: &str, source: &str, values: &str) -> String {
    format!("{kind} \"{name}\" {{\n  source = \"{source}\"\n  path = \"{name}\"\n  values = {{ {values} }}\n}}\n")
}

#[test]
fn each_unit_of_a_stack_is_a_root_with_its_values() {
    let scene = widgets();
    scene.sandbox.write("live/prod/root.hcl", "");
    let include = "include {\n  path = find_in_parent_folders(\"root.hcl\")\n}\n".to_owned();
    scene.sandbox.write(
        "live/units/app/terragrunt.hcl",
        include + &generate("v.tf", &requires("acme/widget", "${values.widget}")),
    );
    let members = [("a", "1.0.0"), ("b", "${local.minor}.0")]
        .map(|(name, version)| member("unit", name, "../units/app", &format!("widget = \"{version}\"")));
    scene
        .sandbox
        .write("live/prod/terragrunt.stack.hcl", format!("locals {{\n  minor = \"1.2\"\n}}\n{}", members.concat()));

    let run = scene.run("publish live --modules=all --json --to STORE").success().lacks("warning:");
    assert_eq!(selected(&run), ["acme/widget 1.0.0", "acme/widget 1.2.0"]);
    scene.run("lock live --from STORE").success().stderr_has("terragrunt stack generate");
    assert_eq!(scene.sandbox.sh("find live -name '.terra*'").stdout, "");

    terragrunt(&scene, "live/prod", "stack generate").success();
    scene.run("lock live --from STORE").success();
    scene.sandbox.use_mirror(&scene.store());
    terragrunt(&scene, "live/prod/.terragrunt-stack/a", "init -lockfile=readonly").success();
    assert_eq!(locked(&scene, "live/prod/.terragrunt-stack/b"), ["acme/widget 1.2.0"]);
}

#[test]
fn stacks_units_and_modules_from_git_are_all_mirrored() {
    let scene = widgets();
    let catalog =
        |folder: &str, reference: &str| format!("git::git@github.com:acme/catalog.git//{folder}?ref={reference}");
    scene.commit("catalog", "v1", &[("modules/app/main.tf", &requires("acme/widget", "1.1.0"))]);
    let unit = source(&catalog("modules/app", "${values.version}"));
    scene.commit("catalog", "v2", &[("units/app/terragrunt.hcl", &unit), ("modules/app/main.tf", "")]);
    let inner = member("unit", "app", &catalog("units/app", "v2"), "version = values.module");
    scene.commit("catalog", "v3", &[("stacks/web/terragrunt.stack.hcl", &inner)]);
    scene
        .sandbox
        .write("live/terragrunt.stack.hcl", member("stack", "web", &catalog("stacks/web", "v3"), "module = \"v1\""));

    let run = scene.run("publish live --modules=all --json --to STORE").success().lacks("warning:");
    assert_eq!(selected(&run), ["acme/catalog v1", "acme/catalog v2", "acme/catalog v3", "acme/widget 1.1.0"]);
    let unit = "live/.terragrunt-stack/web/.terragrunt-stack/app";
    let check = scene.run("check live --modules=all --json --from STORE --layout empty").success();
    assert_eq!(check.column("root"), [unit; 4]);

    terragrunt(&scene, "live", "stack generate").success();
    scene.sandbox.use_mirror(&scene.store());
    terragrunt(&scene, unit, "init").success();
    assert_eq!(locked(&scene, unit), ["acme/widget 1.1.0"]);
}

#[test]
fn a_stack_that_contains_itself_or_leaves_its_folder_fails_only_itself() {
    let scene = widgets();
    scene.sandbox.require("live/app", &[("acme/widget", "1.0.0")]);
    for (members, cause) in [
        (["a", "b", "c"].map(|name| member("stack", name, ".", "")).concat(), "nested 10 deep"),
        (member("unit", "../../a", "../app", ""), "a `path` within the stack"),
        (member("unit", "a", "../absent", ""), "`../absent` is not a folder"),
    ] {
        scene.sandbox.write("live/stack/terragrunt.stack.hcl", members);
        scene.run("check live --set live").exits(1).stderr_has(cause).stdout_has("acme/widget 1.0.0");
    }
}

#[test]
fn the_lock_file_that_a_stack_copies_is_the_one_that_counts() {
    let scene = widgets();
    scene.sandbox.write("live/units/db/terragrunt.hcl", generate("v.tf", &requires("acme/widget", "${values.widget}")));
    scene.sandbox.write("live/units/db/.terraform.lock.hcl", entry("registry.opentofu.org/acme/widget", "1.0.0", &[]));
    scene.sandbox.write("live/prod/terragrunt.stack.hcl", member("unit", "db", "../units/db", "widget = \"~> 1.0\""));
    terragrunt(&scene, "live/prod", "stack generate").success();
    scene.sandbox.write(
        "live/prod/.terragrunt-stack/db/.terraform.lock.hcl",
        entry("registry.opentofu.org/acme/widget", "1.1.0", &[]),
    );
    assert_eq!(selected(&scene.run("publish live --json --to STORE").success()), ["acme/widget 1.0.0"]);

    scene.sandbox.require("newer", &[("acme/widget", "1.2.0")]);
    scene.run("publish newer --to STORE").success();
    scene.run("lock live --upgrade --from STORE").success();
    assert_eq!(locked(&scene, "live/units/db"), ["acme/widget 1.2.0"]);
    scene.sandbox.use_mirror(&scene.store());
    terragrunt(&scene, "live/prod", "stack run -- init -lockfile=readonly").success();
}

#[test]
fn a_member_can_be_excluded_and_one_with_an_unknown_source_keeps_its_locked_versions() {
    let scene = widgets();
    let members = [member("unit", "bad", "absent", ""), member("unit", "odd", "${run_cmd()}", "")];
    scene.sandbox.write("live/terragrunt.stack.hcl", members.concat());
    scene.sandbox.write(
        "live/.terragrunt-stack/odd/.terraform.lock.hcl",
        entry("registry.opentofu.org/acme/widget", "1.1.0", &[]),
    );
    scene.run("build live --exclude .terragrunt-stack").exits(1).stderr_has(r#"exclude = ["/.terragrunt-stack/bad"]"#);
    let run = scene.run("build live --json --exclude /.terragrunt-stack/bad").success().stderr_has("`run_cmd`");
    assert_eq!(selected(&run), ["acme/widget 1.1.0"]);
}
