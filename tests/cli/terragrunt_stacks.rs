//! `terragrunt.stack.hcl`: its units, their `values`, and units that come from git.

use crate::messages::assert_messages;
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
    assert_messages!(scene.run("lock live --from STORE").success(), @"
    warning: the lock file of `live/prod/.terragrunt-stack/a` is not written, because the unit's folder does not exist until you run `terragrunt stack generate`
      also in: live/prod/.terragrunt-stack/b
    nothing to report
    ");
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
    let mut runs = Vec::new();
    for members in [
        ["a", "b", "c"].map(|name| member("stack", name, ".", "")).concat(),
        member("unit", "../../a", "../app", ""),
        member("unit", "a", "../absent", ""),
    ] {
        scene.sandbox.write("live/stack/terragrunt.stack.hcl", members);
        runs.push(scene.run("check live --set live").exits(1).stdout_has("acme/widget 1.0.0"));
    }
    assert_messages!(runs, @r#"
    $ tofumirror check live --set live
    error: live/stack/terragrunt.stack.hcl:6: the stack is over the limit of 10,000 units and stacks, nested 10 deep
    to skip the folders that cannot be read, put this in a `tofumirror.hcl` in the set's folder:
      exclude = ["/stack"]
    checked 2 root modules: 1 ok, 1 failed

    $ tofumirror check live --set live
    error: live/stack/terragrunt.stack.hcl:1: the unit `../../a` must have a `path` within the stack
    to skip the folders that cannot be read, put this in a `tofumirror.hcl` in the set's folder:
      exclude = ["/stack"]
    checked 2 root modules: 1 ok, 1 failed

    $ tofumirror check live --set live
    error: live/stack/.terragrunt-stack/a: live/stack/terragrunt.stack.hcl:1: the source `../absent` is not a folder
      hint: correct the source, or skip the root module with `exclude` in the settings file
    to skip the folders that cannot be read, put this in a `tofumirror.hcl` in the set's folder:
      exclude = ["/stack/.terragrunt-stack/a"]
    checked 2 root modules: 1 ok, 1 failed
    "#);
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
    assert_messages!(scene.run("build live --exclude .terragrunt-stack").exits(1), @r#"
    error: live/.terragrunt-stack/bad: live/terragrunt.stack.hcl:1: the source `absent` is not a folder
    error: live/terragrunt.stack.hcl:6: the unit `odd` cannot be computed, because `run_cmd` runs a command, which tofumirror never does (live/terragrunt.stack.hcl:7)
      hint: correct the source, or skip the root module with `exclude` in the settings file
      hint: the unit's locked providers are still mirrored, and its lock file is never changed; to cover all of it, make that value a constant or an environment variable
    writing to `.tofumirror`
    to skip the folders that cannot be read, put this in a `tofumirror.hcl` in the set's folder:
      exclude = ["/.terragrunt-stack/bad"]
    1 added, 2 failed
    "#);
    let run = scene.run("build live --modules=false --json --exclude /.terragrunt-stack/bad").success();
    assert_messages!(run, @"
    warning: live/terragrunt.stack.hcl:6: the unit `odd` cannot be computed, because `run_cmd` runs a command, which tofumirror never does (live/terragrunt.stack.hcl:7); the unit's locked providers are still mirrored, and its lock file is never changed; to cover all of it, make that value a constant or an environment variable
    writing to `.tofumirror`
    1 unchanged
    ");
    assert_eq!(selected(&run), ["acme/widget 1.1.0"]);
}
