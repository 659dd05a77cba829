//! What Terragrunt copies, generates and passes to `init`. Real Terragrunt is the judge of what each unit needs.

use crate::messages::assert_messages;
use crate::modules::{requires, selected};
use crate::scene::Scene;
use crate::terragrunt::{generate, locked, source, terragrunt};
use crate::variables::{PINNED, nets};

/// Each unit below `live` must get the provider `acme/pN`, from `lock` and from Terragrunt at the origin.
#[track_caller]
fn assert_locks(scene: &Scene, environment: &[(&str, &str)], units: &[(&str, u8)]) {
    let run = |program: &str, arguments: &str| {
        let command = scene.sandbox.command(program).env("TG_TF_PATH", "tofu").env("TG_NON_INTERACTIVE", "true");
        environment.iter().fold(command, |command, (name, value)| command.env(name, value)).args(arguments).run()
    };
    let expected: Vec<_> = units.iter().map(|(unit, number)| (*unit, vec![format!("acme/p{number} 1.0.0")])).collect();
    let found = || units.iter().map(|(unit, _)| (*unit, locked(scene, &format!("live/{unit}")))).collect::<Vec<_>>();
    run("tofumirror", "publish live --modules=all --to ./store").success();
    run("tofumirror", "lock live --from ./store").success();
    assert_eq!(found(), expected);
    scene.sandbox.sh("find live -name .terraform.lock.hcl -delete").success();
    for (unit, _) in units {
        run("terragrunt", &format!("--working-dir live/{unit} init")).success();
    }
    assert_eq!(found(), expected);
}

fn with_arguments(body: &str) -> String {
    format!(
        "terraform {{\n  source = \"../module\"\n  extra_arguments \"a\" {{\n{body}\n}}\n}}\ninputs = {{ pin = \"3.0.0\" }}\n"
    )
}

#[test]
fn inputs_and_extra_arguments_give_variables_their_values() {
    let scene = nets();
    let write = |path: &str, text: &str| scene.sandbox.write(&format!("live/{path}"), text);
    write("module/main.tf", PINNED);
    write("root.hcl", &(source("../module") + "inputs = { pin = \"2.0.0\", other = run_cmd(\"true\") }\n"));
    let include = "include {\n  path = find_in_parent_folders(\"root.hcl\")\n}\n";
    write("included/terragrunt.hcl", include);
    write("own/terragrunt.hcl", &format!("{include}inputs = {{ pin = \"3.0.0\" }}\n"));
    // A null version allows the newest.
    write("null/terragrunt.hcl", &format!("{include}inputs = {{ pin = null }}\n"));
    write("file/terragrunt.hcl", include);
    write("file/terraform.tfvars", "pin = \"3.0.0\"");
    write("hidden/terragrunt.hcl", include);
    write("hidden/.local.auto.tfvars", "pin = \"3.0.0\"");
    write("generated/terragrunt.hcl", &(generate("a.auto.tfvars", "pin = \"3.0.0\"") + include));
    write("flag/terragrunt.hcl", &with_arguments("commands = [\"init\"]\narguments = [\"-var\", \"pin=2.0.0\"]"));
    write("variable/terragrunt.hcl", &with_arguments("commands = [\"init\"]\nenv_vars = { TF_VAR_pin = \"2.0.0\" }"));
    let files = "required_var_files = [\"${get_terragrunt_dir()}/a.tfvars\"]\noptional_var_files = [\"/absent\"]";
    write("passed/terragrunt.hcl", &with_arguments(&format!("commands = [\"init\"]\n{files}")));
    write(
        "plan/terragrunt.hcl",
        &with_arguments(&format!("commands = get_terraform_commands_that_need_vars()\n{files}")),
    );
    for unit in ["passed", "plan"] {
        write(&format!("{unit}/a.tfvars"), "pin = \"2.0.0\"");
    }
    let units = [("included", 2), ("own", 3), ("null", 3), ("file", 3), ("generated", 3), ("flag", 2)];
    assert_locks(&scene, &[], &[&units[..], &[("hidden", 2), ("variable", 2), ("passed", 2), ("plan", 3)]].concat());
}

#[test]
fn exclude_from_copy_leaves_out_files_of_the_unit_and_of_a_local_source() {
    let scene = nets();
    let write = |path: &str, text: &str| scene.sandbox.write(&format!("live/{path}"), text);
    let excluding = |source: &str, pattern: &str| {
        format!("terraform {{\n  source = \"{source}\"\n  exclude_from_copy = [\"{pattern}\"]\n}}\n")
    };
    scene.commit("app", "v1", &[("versions.tf", &requires("acme/p1", "1.0.0"))]);
    write("remote/terragrunt.hcl", &excluding("git::https://github.com/acme/app.git//.?ref=v1", "*.tf"));
    write("remote/versions.tf", &requires("acme/p2", "1.0.0"));
    write("modules/app/versions.tf", &requires("acme/p1", "1.0.0"));
    write("modules/app/a_override.tf", &requires("acme/p3", "1.0.0"));
    write("local/terragrunt.hcl", &excluding("../modules//app", "**/a_*"));
    write("other-top/terragrunt.hcl", &excluding("../modules//app", "a_*"));
    write("root.hcl", &source("../modules//app"));
    for strategy in ["shallow", "deep"] {
        let include = format!("include {{\n  path = \"../root.hcl\"\n  merge_strategy = \"{strategy}\"\n}}\n");
        write(&format!("{strategy}/terragrunt.hcl"), &(include + &excluding("../modules//app", "app/a_override.tf")));
    }
    assert_locks(&scene, &[], &[("remote", 1), ("local", 1), ("other-top", 3), ("shallow", 3), ("deep", 1)]);
}

#[test]
fn a_source_cannot_call_a_folder_above_its_double_slash() {
    let scene = nets();
    scene.sandbox.write("modules/common/main.tf", requires("acme/p1", "1.0.0"));
    scene.calls("modules/app", &["../common"]);
    scene.sandbox.write("live/app/terragrunt.hcl", source("../../modules/app"));
    terragrunt(&scene, "live/app", "init").exits(1);
    assert_messages!(scene.run("publish live --to ./store").exits(2), @"
    error: modules/app/main.tf:1: the module `m0` has the source `../common`, but Terragrunt does not copy that folder
      hint: in the unit's source, put `//` after the folder that has both modules, and keep them out of `exclude_from_copy`
    ");
    scene.sandbox.write("live/app/terragrunt.hcl", source("../../modules//app"));
    assert_locks(&scene, &[], &[("app", 1)]);
}

#[test]
fn a_source_map_replaces_a_source() {
    let scene = nets();
    scene.commit("fork", "v2", &[("app/main.tf", &requires("acme/p2", "1.0.0"))]);
    scene.sandbox.write("checkout/app/main.tf", requires("acme/p3", "1.0.0"));
    for name in ["a", "b"] {
        scene.sandbox.write(
            &format!("live/{name}/terragrunt.hcl"),
            source(&format!("git::https://github.com/acme/{name}.git//app?ref=v1")),
        );
    }
    let map = format!(
        "git::https://github.com/acme/a.git=git::https://github.com/acme/fork.git?ref=v2,git::https://github.com/acme/b.git={}",
        scene.sandbox.path("checkout").display()
    );
    assert_locks(&scene, &[("TG_SOURCE_MAP", &map)], &[("a", 2), ("b", 3)]);
}

#[test]
fn an_autoinclude_is_evaluated_in_its_stack_and_wins_over_the_unit() {
    let scene = nets();
    scene.sandbox.write("catalog/app/main.tf", PINNED);
    scene.sandbox.write("catalog/app/terragrunt.hcl", "locals {\n  pin = \"3.0.0\"\n}\ninputs = { pin = local.pin }\n");
    let unit = "unit \"app\" {\n  source = \"../catalog/app\"\n  path = \"app\"\n  autoinclude {\n    inputs = { pin = local.pin }\n  }\n}\n";
    scene.sandbox.write("live/terragrunt.stack.hcl", format!("locals {{\n  pin = \"2.0.0\"\n}}\n{unit}"));
    let experiment = ("TG_EXPERIMENT", "stack-dependencies");
    scene
        .sandbox
        .command("terragrunt")
        .env(experiment.0, experiment.1)
        .args("--working-dir live stack generate")
        .run()
        .success();
    assert_locks(&scene, &[experiment], &[(".terragrunt-stack/app", 2)]);
    // The generated unit alone has the block in a file beside it.
    let run = scene.run("publish live/.terragrunt-stack/app --modules=all --json --to ./store").success();
    assert_eq!(selected(&run), ["acme/net/aws 2.0.0", "acme/p2 1.0.0"]);
}

#[test]
fn a_unit_that_keeps_no_lock_file_gets_none() {
    let scene = nets();
    scene.sandbox.write("live/module/main.tf", requires("acme/p1", "1.0.0"));
    scene.sandbox.write(
        "live/app/terragrunt.hcl",
        "terraform {\n  source = \"../module\"\n  copy_terraform_lock_file = false\n}\n",
    );
    scene.run("publish live --to ./store").success();
    assert_messages!(scene.run("lock live --from ./store").success(), @"
    warning: the lock file of `live/app` is not written, because `copy_terraform_lock_file` says that the unit keeps none
    nothing to report
    ");
    assert_eq!(scene.sandbox.sh("find live -name .terraform.lock.hcl").success().stdout, "");
}

#[test]
fn two_blocks_that_write_one_file_are_reported_if_their_order_matters() {
    let scene = nets();
    let block = |label: &str, provider: &str| generate("v.tf", &requires(provider, "1.0.0")).replacen("v_tf", label, 1);
    let skipping = block("b", "acme/p2").replace("overwrite", "skip");
    for second in
        [block("b", "acme/p1"), skipping, block("b", "acme/p2").replace("if_exists", "disable = true\nif_exists")]
    {
        scene.sandbox.write("live/terragrunt.hcl", block("a", "acme/p1") + &second);
        assert_eq!(selected(&scene.run("publish live --modules=all --json --to ./store").success()), ["acme/p1 1.0.0"]);
    }
    scene.sandbox.write("live/terragrunt.hcl", block("a", "acme/p1") + &block("b", "acme/p2"));
    assert_messages!(scene.run("publish live --modules=all --to ./store").exits(1), @"
    error: live/terragrunt.hcl:13: the generated file `v.tf` cannot be computed, because another block writes the same file, and Terragrunt runs them in any order (live/terragrunt.hcl:1)
      hint: remove one of the blocks, or give them the same label, so that the unit's own replaces the included one
    publishing to `./store`
    1 added, 1 failed
    ");
}

#[test]
fn a_unit_from_git_reads_no_file_outside_the_checkout() {
    let scene = nets();
    let secret = scene.sandbox.write("~/secret.hcl", "locals {\n  name = \"hunter2\"\n}\n");
    scene.sandbox.write("live/.env", "hunter2");
    scene.sandbox.write("beside", "hunter2");
    let reading = |expression: &str| source(&format!("git::https://github.com/acme/${{{expression}}}.git"));
    for unit in [
        reading(&format!("file(\"{}\")", secret.display())),
        reading(&format!("read_terragrunt_config(\"{}\").locals.name", secret.display())),
        reading("templatefile(\"../../../beside\", {})"),
        reading("file(\"../../.env\")"),
        source(&scene.sandbox.path("~/").display().to_string()),
    ] {
        let commit = scene.commit("catalog", "", &[("app/terragrunt.hcl", &unit)]);
        let member =
            format!("source = \"git::https://github.com/acme/catalog.git//app?ref={commit}\"\n  path = \"app\"");
        scene.sandbox.write("live/terragrunt.stack.hcl", format!("unit \"app\" {{\n  {member}\n}}\n"));
        let run = scene.run("publish live --modules=all --to ./store -v").exits(1);
        run.stderr_has("is outside the checkout").lacks("hunter2");
    }
}
