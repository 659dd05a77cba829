//! `init` writes settings with which the other commands work at once.

use testkit::{Account, Front, Habits, Module, Release, Scheme};

use crate::fronted::fronted;
use crate::messages::assert_messages;
use crate::modules::{call, requires};
use crate::scene::Scene;
use crate::terragrunt::source;

/// A root module of each program and a unit, with every kind of module, behind a registry that needs a login.
fn estate(habits: Habits) -> (Scene, Front) {
    let mut scene = Scene::with_git_hosts(&[]);
    let platforms = ["darwin_arm64", "linux_amd64", "linux_arm64", "windows_amd64"];
    scene.origin.add(&Release::new("acme/widget", "1.0.0").platforms(&platforms));
    let front = Front::with(&scene.registry, habits);
    front.require_login(Scheme::Token, [Account::new("ci", "hunter2"), Account::new("reader", "hunter2").read_only()]);
    scene.use_store(front.store("mirror"));
    scene.sandbox.docker_login(&front.host(), "ci", "hunter2");
    scene.origin.add_module(&Module::new("acme/net/aws", "1.0.0").file("main.tf", &requires("acme/widget", "1.0.0")));
    scene.commit("disk", "v1", &[("main.tf", &requires("acme/widget", "1.0.0"))]);
    let calls = call("net", "acme/net/aws", "1.0.0") + &call("disk", "github.com/acme/disk?ref=v1", "");
    scene.sandbox.write("stacks/new/main.tf", &calls);
    scene.sandbox.write("stacks/old/main.tf", &calls);
    scene.sandbox.write("stacks/old/.terraform-version", "1.11.4\n");
    scene.sandbox.write("stacks/unit/terragrunt.hcl", source("git::git@github.com:acme/disk?ref=v1"));
    (scene, front)
}

fn setting(scene: &Scene, key: &str) -> Option<String> {
    let text = scene.sandbox.read("tofumirror.hcl");
    let value = text.lines().find_map(|line| line.strip_prefix(&format!("{key} = ")))?;
    Some(value.trim_matches('"').split_once('/')?.1.to_owned())
}

#[test]
fn four_commands_take_a_mixed_estate_offline() {
    let (scene, front) = estate(Habits { max_depth: Some(3), ..Habits::default() });
    let written = scene.run("init STORE").success().stdout + &scene.sandbox.read("tofumirror.hcl");
    insta::assert_snapshot!(written.replace(&front.host(), "HOST"), @r#"
    Wrote tofumirror.hcl
      mirror:       HOST/mirror
      root modules: 2 for OpenTofu, 1 for Terraform

    Next, run:
      tofumirror publish             # copy the providers and modules into the mirror
      tofumirror lock                # write each root module's lock file
      tofumirror check               # confirm that every root module can be initialised
      tofumirror exec tofu init      # in a root module for OpenTofu, with no internet access
      tofumirror exec terraform init # in a root module for Terraform, with no internet access
      tofumirror shim install        # once for each machine, to leave out `tofumirror exec`
    # The settings of tofumirror for this folder and all below it.

    # The mirror. `tofumirror publish` writes to it, and `lock`, `check` and `exec` read it.
    to = "HOST/mirror"

    # Where registry modules go. The default names are too deep for this registry.
    modules_to = "HOST/mirror/module-${namespace}-${name}-${system}"

    # The machines that run `init`. Each adds a package to every provider version. An Intel Mac is darwin_amd64.
    platforms = ["darwin_arm64", "linux_amd64", "linux_arm64", "windows_amd64"]

    # A root module is for tofu, unless its lock file or a file such as .terraform-version says Terraform.
    # for = "terraform"
    "#);
    assert!(scene.registry.repositories().is_empty());
    for command in ["publish", "lock", "check"] {
        scene.run(command).success().lacks("warning");
    }
    scene.origin.stop();
    scene.sandbox.remove("~/.gitconfig");
    scene.sandbox.forget_downloads();
    for (root, program) in [("new", "tofu"), ("old", "terraform"), ("unit", "terragrunt")] {
        scene.run_in(&format!("stacks/{root}"), &format!("exec {program} init -lockfile=readonly")).success();
    }
    assert_eq!(scene.sandbox.sh("ls -A").stdout, "stacks\ntofumirror.hcl\ntofumirror.lock\n");
}

#[test]
fn the_names_are_as_deep_as_the_registry_allows() {
    let flat = "module-${namespace}-${name}-${system}";
    for (max_depth, store, to, modules_to) in [
        (None, "STORE", "mirror", None),
        (Some(2), "STORE", "mirror/${namespace}-${type}", Some(format!("mirror/{flat}"))),
        (Some(2), "STORE/team", "mirror/team-${namespace}-${type}", Some(format!("mirror/team-{flat}"))),
        (Some(3), "STORE/{namespace}.{type}", "mirror/${namespace}.${type}", Some(format!("mirror/{flat}"))),
    ] {
        let (scene, _front) = estate(Habits { max_depth, ..Habits::default() });
        scene.run(&format!("init {store}")).success().lacks("warning");
        assert_eq!((setting(&scene, "to").as_deref(), setting(&scene, "modules_to")), (Some(to), modules_to));
        for command in ["publish", "check"] {
            scene.run(command).success();
        }
    }
}

#[test]
fn the_names_fit_modules_that_are_added_later_and_providers_of_two_hosts() {
    let (scene, _front) = fronted(&[("acme/widget", "1.0.0")], Habits { max_depth: Some(3), ..Habits::default() });
    scene.origin.add(&Release::new("origin.example.com/acme/widget", "1.0.0"));
    scene.sandbox.require("private", &[("origin.example.com/acme/widget", "1.0.0")]);
    scene.run("init STORE").success();
    assert_eq!(setting(&scene, "to").unwrap(), "mirror/${hostname}/${namespace}-${type}");
    scene.origin.add_module(&Module::new("acme/net/aws", "1.0.0").file("main.tf", ""));
    scene.calls("later", &["acme/net/aws"]);
    assert_eq!(scene.run("publish --json").success().column("status"), ["added"; 3]);
}

#[test]
fn a_login_that_can_only_pull_is_enough_and_a_wrong_one_writes_nothing() {
    let (scene, front) = estate(Habits { max_depth: Some(3), ..Habits::default() });
    scene.sandbox.docker_login(&front.host(), "ci", "wrong");
    scene.run("init STORE").exits(1).stderr_has("rejects the credential");
    scene.sandbox.remove("~/.docker");
    scene.run("init STORE").exits(1).stderr_has("docker login");
    assert!(!scene.sandbox.path("tofumirror.hcl").exists());
    scene.sandbox.docker_login(&front.host(), "reader", "hunter2");
    scene.run("init STORE").success().stderr_has("`tofumirror publish` will not work on this machine yet");
    assert!(setting(&scene, "to").unwrap() == "mirror" && setting(&scene, "modules_to").is_some());
}

#[test]
fn it_replaces_no_file_and_makes_no_project_inside_or_around_another() {
    let scene = Scene::with(&[]);
    scene.sandbox.write("infra/tofumirror.hcl", "latest = 2");
    scene.sandbox.require("infra/app", &[("acme/widget", "1.0.0")]);
    let runs = ["infra", "infra/app", "."].map(|folder| scene.run_in(folder, "init ./mirror").exits(2));
    assert_messages!(runs.to_vec(), @"
    $ tofumirror init ./mirror
    error: `tofumirror.hcl` already has the settings of a project here
      hint: to change the mirror, edit `to` in that file

    $ tofumirror init ./mirror
    error: `../tofumirror.hcl` already has the settings of a project here
      hint: to change the mirror, edit `to` in that file

    $ tofumirror init ./mirror
    error: `infra/tofumirror.hcl` already has the settings of a project here
      hint: to change the mirror, edit `to` in that file
    ");
    assert_eq!(scene.sandbox.sh("find . -name tofumirror.hcl -exec cat {} +").stdout, "latest = 2");
}

#[test]
fn a_folder_is_a_store_too_and_unreadable_roots_are_left_to_the_user() {
    let scene = Scene::widgets(&["1.0.0"]);
    scene.sandbox.write("draft/main.tf", "{");
    for store in ["a.tar", "https://mirror.example.com/", "harbor/mirrors"] {
        scene.run(&format!("init {store}")).exits(2);
    }
    scene.run("init mirror --for terraform").success().stderr_has("`draft` cannot be read");
    let text = scene.sandbox.read("tofumirror.hcl");
    assert!(text.contains("to = \"./mirror\"") && text.contains("\nfor = \"terraform\""), "{text}");
    scene.run("publish").exits(1);
    scene.sandbox.write("tofumirror.hcl", text.replace("# exclude", "exclude"));
    assert_eq!(scene.run("publish --json").success().column("address"), ["registry.terraform.io/acme/widget"]);
}
