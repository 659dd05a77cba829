//! Variables, files and test folders that decide which module `init` installs.

use testkit::{Module, Output, Release};

use crate::messages::assert_messages;
use crate::modules::{call, requires, selected};
use crate::scene::Scene;
use crate::serve::Served;
use crate::terragrunt::locked;

pub(crate) const PINNED: &str = "variable \"pin\" {\n  default = \"1.0.0\"\n}\n\
    module \"net\" {\n  source  = \"acme/net/aws\"\n  version = var.pin\n}\n";

/// Version N of `acme/net/aws` needs the provider `acme/pN`.
pub(crate) fn nets() -> Scene {
    let scene = Scene::with_git_hosts(&[]);
    for number in 1..=3 {
        let provider = format!("acme/p{number}");
        scene.origin.add(&Release::new(&provider, "1.0.0"));
        let module = Module::new("acme/net/aws", &format!("{number}.0.0")).in_header();
        scene.origin.add_module(&module.file("main.tf", &requires(&provider, "1.0.0")));
    }
    scene
}

fn run_with(scene: &Scene, (name, value): (&str, &str), line: &str) -> Output {
    let (program, arguments) = line.split_once(' ').unwrap();
    scene.sandbox.command(program).env(name, value).args(arguments).run()
}

#[test]
fn the_last_of_var_and_var_file_wins_from_any_folder() {
    let scene = nets();
    scene.sandbox.write("app/main.tf", PINNED);
    scene.sandbox.write("app/terraform.tfvars", "pin = \"1.0.0\"");
    scene.sandbox.write("prod.tfvars", "pin = \"2.0.0\"");
    for (flags, number) in
        [("--var pin=3.0.0 --var-file prod.tfvars", 2), ("--var-file prod.tfvars --var pin=3.0.0", 3)]
    {
        let run = scene.run(&format!("publish app --modules --json --to ./store {flags}")).success().lacks("warning:");
        assert_eq!(selected(&run), [format!("acme/net/aws {number}.0.0"), format!("acme/p{number} 1.0.0")]);
    }
    let inside = scene.sandbox.command("tofumirror").within("app");
    inside.args("check . --modules --from ../store --var-file ../prod.tfvars").run().success().stdout_has("2.0.0");
    scene.sandbox.write("broken.tfvars", "token = \"hunter2\" oops");
    let faults = ["--var hunter2", "--var-file absent.tfvars", "--var-file broken.tfvars"];
    let runs = faults.map(|flags| scene.run(&format!("check app --from ./store {flags}")).exits(2).lacks("hunter2"));
    assert_messages!(runs.to_vec(), @"
    $ tofumirror check app --from ./store --var hunter2
    error: `--var` must be of the form `NAME=VALUE`

    $ tofumirror check app --from ./store --var-file absent.tfvars
    error: failed to open file `absent.tfvars`: No such file or directory (os error 2)

    $ tofumirror check app --from ./store --var-file broken.tfvars
    error: broken.tfvars:1: syntax error: expected the end of the line
    ");
}

#[test]
fn a_variable_without_a_value_is_named_with_its_remedy() {
    let scene = nets();
    scene.sandbox.write("app/main.tf", PINNED.replace("default = \"1.0.0\"", ""));
    assert_messages!(scene.run("publish app --modules=all --to ./store").exits(1), @"
    error: app/main.tf:4: the module `net` is not mirrored, because its source or version cannot be computed: `var.pin` has no value
      hint: give the variable the value that `init` gets, with `--var`, `--var-file` or `TF_VAR_NAME`
    publishing to `./store`
    1 failed
    ");
}

#[test]
fn nothing_is_removed_that_another_run_may_select() {
    let scene = nets();
    scene.sandbox.write("app/main.tf", PINNED);
    for pin in ["1.0.0", "2.0.0", "3.0.0"] {
        scene.run(&format!("publish app --modules --to ./store --var pin={pin}")).success();
    }
    let prune = "tofumirror prune app --modules --keep 0 --yes --json --from ./store";
    let unlocked = run_with(&scene, ("A", ""), prune).exits(2);
    run_with(&scene, ("TF_VAR_pin", "2.0.0"), "tofu -chdir=app init").success();
    let locking = scene.run("lock app --modules --from ./store").success();
    assert_eq!(locked(&scene, "app"), ["acme/p1 1.0.0", "acme/p2 1.0.0"]);

    let mut runs = vec![run_with(&scene, ("TF_VAR_pin", "3.0.0"), prune).success()];
    scene.sandbox.write("app/terraform.tfvars", "pin = \"1.0.0\"");
    scene.sandbox.write("app/env/prod.tfvars", "pin = \"2.0.0\"");
    runs.push(run_with(&scene, ("A", ""), prune).success());
    assert!(runs.iter().all(|run| run.column("status") == ["kept", "kept"]));
    runs.extend([unlocked, locking]);
    assert_messages!(runs, @"
    $ tofumirror prune app --modules --keep 0 --yes --json --from ./store
    warning: no module version is deleted, because the module `net` at app/main.tf:4 depends on the environment, so any of them may be in use
    deleting from `./store`
    2 kept; freed 0 B in 0 blobs

    $ tofumirror prune app --modules --keep 0 --yes --json --from ./store
    warning: no module version is deleted, because the module `net` at app/main.tf:4 uses `var.pin`, which `app/env/prod.tfvars` also sets, and that file was not read, so any of them may be in use
    warning: the module `net` at app/main.tf:4 uses `var.pin`, which `app/env/prod.tfvars` also sets, and that file was not read; if `init` gets that file, run `publish` and `check` a second time, with it as `--var-file`
    deleting from `./store`
    2 kept; freed 0 B in 0 blobs

    $ tofumirror prune app --modules --keep 0 --yes --json --from ./store
    warning: the module `net` at app/main.tf:4 uses the default of `var.pin`; if `init` gets another value, pass that with `--var` or `--var-file`
    error: `app` has no lock file, and the module `net` at app/main.tf:4 uses the default of `var.pin`, so any provider version may be in use
      hint: add the lock file that `tofu init` writes for it

    $ tofumirror lock app --modules --from ./store
    warning: app: registry.opentofu.org/acme/p2 1.0.0: the root module no longer requires it, but its entry is kept, because the module `net` at app/main.tf:4 uses the default of `var.pin`; to remove it, pass `--remove-unused`
    warning: the module `net` at app/main.tf:4 uses the default of `var.pin`; if `init` gets another value, pass that with `--var` or `--var-file`
    1 added, 1 updated
    ");

    scene.sandbox.sh("mv app/env .").success();
    for flags in ["", "--var-file env/prod.tfvars", "--var pin=2.0.0 --var pin=1.0.0"] {
        assert_eq!(
            run_with(&scene, ("A", ""), &format!("{prune} {flags}")).success().column("status"),
            ["kept", "kept"]
        );
    }
    let pruned = run_with(&scene, ("A", ""), &format!("{prune} --var pin=1.0.0")).success();
    assert_eq!(selected(&pruned), ["acme/net/aws 2.0.0", "acme/net/aws 3.0.0"]);
    assert_eq!(pruned.column("status"), ["deleted", "deleted"]);
}

#[test]
fn a_remote_module_gets_each_callers_arguments_and_reads_its_own_files() {
    let scene = nets();
    let relay = "variable \"name\" {}\nmodule \"net\" {\n  source  = \"acme/net/aws\"\n  \
        version = yamldecode(file(\"${path.module}/../pins.yaml\"))[var.name]\n}\n";
    let files = [("relay/main.tf", relay), ("pins.yaml", "old: 1.0.0\nnew: 3.0.0\n")];
    scene.commit("relay", "v1", &files);
    let passing = |name| {
        format!("module \"{name}\" {{\n  source = \"github.com/acme/relay//relay?ref=v1\"\n  name = \"{name}\"\n}}\n")
    };
    scene.sandbox.write("app/main.tf", passing("old") + &passing("new"));
    scene.run("publish app --modules=all --to ./store").success().lacks("warning:");
    scene.run("lock app --from ./store").success();
    assert_eq!(locked(&scene, "app"), ["acme/p1 1.0.0", "acme/p3 1.0.0"]);
    scene.run("exec app --from ./store -- tofu -chdir=app init -lockfile=readonly").success();
}

#[test]
fn tests_in_another_folder_are_read_if_it_is_named_and_keep_their_entries_if_not() {
    let scene = nets();
    scene.sandbox.write("app/main.tf", requires("acme/p1", "1.0.0"));
    let test = "run \"a\" {\n  module {\n    source  = \"acme/net/aws\"\n    version = \"2.0.0\"\n  }\n}\n";
    scene.sandbox.write("app/tests/unit/a.tftest.hcl", test);
    let named = ("TF_CLI_ARGS_init", "-test-directory tests/unit");
    run_with(&scene, named, "tofumirror publish app --modules=all --to ./store").success().lacks("warning:");
    run_with(&scene, named, "tofumirror lock app --from ./store").success();
    scene.sandbox.write("app/tests/unit/variables.tf", "");
    assert_messages!(scene.run("lock app --from ./store").success(), @"
    warning: app: registry.opentofu.org/acme/p2 1.0.0: the root module no longer requires it, but its entry is kept, because the test at app/tests/unit/a.tftest.hcl:2 counts only if `init` is given its folder as the test directory; to remove it, pass `--remove-unused`
    warning: the test at app/tests/unit/a.tftest.hcl:2 counts only if `init` is given its folder as the test directory; to include it, set `TF_CLI_ARGS_init=-test-directory=FOLDER`
    1 added, 2 unchanged
    ");
    assert_eq!(locked(&scene, "app"), ["acme/p1 1.0.0", "acme/p2 1.0.0"]);
    scene
        .run("exec app --from ./store -- tofu -chdir=app init -lockfile=readonly -test-directory=tests/unit")
        .success();
}

#[test]
fn a_link_that_leads_nowhere_stops_prune() {
    let scene = Scene::mirrored_widgets(&["1.0.0", "1.1.0"]);
    scene.sandbox.require("stacks/new", &[("acme/widget", "1.1.0")]);
    let mut runs = Vec::new();
    for link in ["stacks/new/.terraform.lock.hcl", "stacks/example.com"] {
        scene.sandbox.sh(&format!("ln -s ../absent {link}")).success();
        runs.push(scene.run("prune stacks --keep 0 --yes --from STORE").exits(2));
        scene.sandbox.sh(&format!("rm {link}")).success();
    }
    assert_messages!(runs, @"
    $ tofumirror prune stacks --keep 0 --yes --from localhost:[PORT]/mirror
    error: `stacks/new/.terraform.lock.hcl` is a symbolic link that leads nowhere, so the versions that it stands for are not known
      hint: check out what it points to, remove it, or skip it with `exclude` in the settings file

    $ tofumirror prune stacks --keep 0 --yes --from localhost:[PORT]/mirror
    error: `stacks/example.com` is a symbolic link that leads nowhere, so the versions that it stands for are not known
      hint: check out what it points to, remove it, or skip it with `exclude` in the settings file
    ");
    scene.sandbox.sh("ln -s ../absent stacks/old; ln -s ../absent stacks/README.md").success();
    scene.run("prune stacks --exclude /old --keep 0 --yes --from STORE").success().stdout_has("deleted");
}

#[test]
fn the_generic_hostname_is_the_host_of_the_cloud_block() {
    let scene = Scene::with(&[]);
    let host = testkit::Origin::PRIVATE_HOST;
    scene.origin.add(&Release::new("acme/widget", "1.0.0"));
    let needs = requires("localterraform.com/acme/widget", "1.0.0");
    scene.origin.add_module(&Module::new("acme/net/aws", "1.0.0").file("main.tf", &needs));
    let cloud = format!("terraform {{\n  cloud {{\n    hostname = \"{host}\"\n  }}\n}}\n");
    scene.sandbox.write("app/main.tf", cloud + &call("net", "localterraform.com/acme/net/aws", "1.0.0"));
    let run = scene.run("publish app --for terraform --modules=all --json --to ./store").success();
    assert_eq!(run.column("address"), [format!("{host}/acme/net/aws"), format!("{host}/acme/widget")]);
    for status in ["added", "unchanged"] {
        assert_eq!(scene.run("lock app --for terraform --json --from ./store").success().column("status"), [status]);
    }
    assert!(scene.sandbox.read("app/.terraform.lock.hcl").contains("provider \"localterraform.com/acme/widget\""));
    let init = "-chdir=app init -backend=false -lockfile=readonly";
    scene.run(&format!("exec --for terraform --from ./store -- terraform {init}")).success();

    scene.sandbox.remove("app/.terraform");
    let served = Served::start(&scene, "./store");
    let config = scene.run(&format!("config app --for terraform --modules --from https://{}/providers/", served.host));
    scene.sandbox.configure(&config.success().stdout);
    scene.sandbox.run("terraform", init).success();
}

#[test]
fn only_terraform_accepts_an_underscore_in_a_namespace() {
    let scene = Scene::with(&[("my_org/widget", "1.0.0")]);
    scene.run("publish . --for terraform --to STORE").success().stdout_has("/mirror/my_org/widget_terraform:1.0.0");
    scene.run("lock . --for terraform --from STORE").success();
    scene.run("check . --for terraform --from STORE").success();
    scene.sandbox.tofu("init -no-color").exits(1).stderr_has("Invalid provider namespace");
    scene.run("check . --for tofu --from STORE").exits(2).stderr_has("only Terraform accepts `_`");
}
