//! Each root module has its own program, and one prefix holds the copies for both.

use testkit::{Front, Key, Module, Release, Request};

use crate::messages::assert_messages;
use crate::modules::{call, requires};
use crate::scene::Scene;
use crate::widget::{REPOSITORY, entry};

const TERRAFORMS: &str = "mirror/acme/widget_terraform";

/// The registries have different builds of the widget. `new` is for tofu, and `old` has Terraform's lock file.
fn mixed() -> Scene {
    let scene = Scene::with_git_hosts(&[("acme/widget", "1.0.0")]);
    scene.origin.add(&Release::new("registry.terraform.io/acme/widget", "1.0.0").entry("HASHICORP", ""));
    let module = Module::new("acme/net/aws", "1.0.0").file("main.tf", &requires("acme/widget", "~> 1.0"));
    scene.origin.add_module(&module.in_header());
    for root in ["new", "old"] {
        scene.sandbox.write(&format!("{root}/main.tf"), call("net", "acme/net/aws", "1.0.0"));
    }
    scene.sandbox.run("terraform", "-chdir=old init").success();
    scene.sandbox.remove("old/.terraform");
    scene.project("");
    scene
}

fn release_on_both(scene: &Scene, version: &str) {
    for source in ["acme/widget", "registry.terraform.io/acme/widget"] {
        scene.origin.add(&Release::new(source, version));
    }
}

#[test]
fn the_program_is_the_one_that_the_surest_sign_names() {
    let scene = Scene::widgets(&["1.0.0"]);
    scene.run("publish --for both --to ./store").success();
    let (terraforms, tofus) = ["registry.terraform.io", "registry.opentofu.org"]
        .map(|host| entry(&format!("{host}/acme/widget"), "1.0.0", &[]))
        .into();
    let by_tofu = format!("# This file is maintained automatically by \"tofu init\".\n{terraforms}");
    let (lock, pin, unit) = ("app/.terraform.lock.hcl", ("app/.terraform-version", "1.5.7"), "app/terragrunt.hcl");
    let cases: &[(&[(&str, &str)], bool)] = &[
        (&[], false),
        (&[(lock, &terraforms)], true),
        (&[(lock, &by_tofu)], false),
        (&[(lock, &tofus), pin], false),
        (&[(lock, &terraforms), (".opentofu-version", "1.11.5")], true),
        (&[pin], true),
        (&[pin, ("app/.opentofu-version", "1.11.5")], false),
        (&[pin, ("app/extra.tofu", "")], true),
        (&[(".terraform-version", "1.5.7")], true),
        (&[(".terraform-version", "1.5.7"), ("app/extra.tofu", "")], false),
        (&[(".terraform-version", "1.5.7"), ("app/.opentofu-version", "1.11.5")], false),
        (&[(".tfswitchrc", "1.5.7")], true),
        (&[(".tool-versions", "\u{feff}terraform 1.5.7\r\nnodejs 20\r\n")], true),
        (&[(".tool-versions", "# terraform 1.5.7\nterraform-docs 0.19.0")], false),
        (&[(".tool-versions", "terraform 1.5.7\nopentofu 1.11.5")], false),
        (&[("mise.toml", "[tools]\n\"aqua:hashicorp/terraform\" = \"1.5\"")], true),
        (&[("mise.toml", "[tasks]\nterraform = \"true\"")], false),
        (&[("../.terraform-version", "1.5.7")], false),
        (&[(unit, "terraform_binary = \"/opt/bin/terraform1.5\"")], true),
        (&[(unit, "include {\n path = \"../root.hcl\"\n}"), ("root.hcl", "terraform_binary = \"terraform\"")], true),
        (&[(unit, "terraform_binary = \"tofu\""), pin], false),
    ];
    for (number, (files, is_terraform)) in cases.iter().enumerate() {
        let top = format!("case{number}/checkout");
        scene.sandbox.require(&format!("{top}/app"), &[("acme/widget", "1.0.0")]);
        for (path, text) in files.iter().chain(&[(".git/HEAD", "")]) {
            scene.sandbox.write(&format!("{top}/{path}"), text);
        }
        let found =
            scene.run_in(&format!("{top}/app"), "check --from ../../../store --json").success().column("address");
        let host = if *is_terraform { "registry.terraform.io" } else { "registry.opentofu.org" };
        assert_eq!(found, [format!("{host}/acme/widget")], "{files:?}");
    }
}

#[test]
fn a_units_program_is_the_one_that_terragrunt_runs() {
    for (variable, host) in [("", "registry.terraform.io"), ("tofu", "registry.opentofu.org")] {
        let scene = Scene::widgets(&["1.0.0"]);
        scene.sandbox.write("terragrunt.hcl", "terraform_binary = \"terraform\"");
        scene.project("");
        let assignment = if variable.is_empty() { String::new() } else { format!("export TG_TF_PATH={variable}") };
        let script =
            "tofumirror publish; tofumirror lock; mv .terraform.lock.hcl ours; tofumirror exec terragrunt init";
        scene.sandbox.sh(&format!("{assignment}\n{script}")).success();
        for file in ["ours", ".terraform.lock.hcl"] {
            assert!(scene.sandbox.read(file).contains(host), "{file} with `{variable}`");
        }
    }
}

#[test]
fn a_unit_from_a_remote_stack_has_its_own_program() {
    let scene = Scene::with_git_hosts(&[("acme/widget", "1.0.0")]);
    let files =
        [("terragrunt.hcl", "terraform_binary = \"terraform\""), ("main.tf", &requires("acme/widget", "1.0.0"))];
    scene.commit("unit", "v1", &files);
    let stack = "unit \"a\" {\n  source = \"github.com/acme/unit?ref=v1\"\n  path = \"a\"\n}\n";
    scene.sandbox.write("terragrunt.stack.hcl", stack);
    scene.project("");
    scene.run("publish").success();
    assert_eq!([scene.registry.tags(REPOSITORY), scene.registry.tags(TERRAFORMS)], [["1.0.0"]; 2]);
    scene
        .run("check")
        .success()
        .stdout_has("registry.terraform.io/acme/widget")
        .lacks("registry.opentofu.org/acme/widget");
}

#[test]
fn one_prefix_holds_both_copies_and_migrating_needs_no_second_publish() {
    let scene = mixed();
    scene.sandbox.remove("new");
    scene.run("publish").success().lacks("warning");
    let modules = "mirror/modules/acme/net/aws";
    assert_eq!(scene.registry.repositories(), [REPOSITORY, TERRAFORMS, modules, &format!("{modules}_terraform")]);
    scene.origin.stop();
    for command in ["verify", "list", "list --all"] {
        assert_eq!(scene.run(&format!("{command} --json")).success().lacks("warning:").column("version").len(), 4);
    }
    assert!(scene.run("prune --keep 0 --yes --json").success().column("status").is_empty());
    scene.run_in("old", "exec terraform init -lockfile=readonly").success();
    scene.sandbox.remove("old/.terraform");
    scene.run_in("old", "lock --migrate").success();
    scene.run("check").success().lacks("terraform.io");
    scene.run_in("old", "exec tofu init -lockfile=readonly").success();

    // Until the kept lock file is deleted, the way back stays open.
    assert_eq!(scene.run("verify --json").success().column("version").len(), 4);
    scene.sandbox.sh("cp old/.terraform.lock.hcl.terraform old/.terraform.lock.hcl").success();
    scene.run("lock").success();
    assert_eq!(scene.sandbox.read("old/.terraform.lock.hcl").matches("h1:").count(), 2);
}

#[test]
fn both_copies_cross_an_air_gap_in_one_bundle_or_two() {
    for exports in [&[""][..], &["old --for terraform", "new"]] {
        let scene = mixed();
        scene.origin.add(&Release::new("registry.terraform.io/acme/theirs", "1.0.0"));
        scene.sandbox.require("old/only", &[("acme/theirs", "1.0.0")]);
        scene.sandbox.write("old/.terraform-version", "");
        for (number, export) in exports.iter().enumerate() {
            scene.run(&format!("export {export} -o {number}.tar")).success();
            scene.run(&format!("import {number}.tar")).success();
        }
        assert_eq!(scene.registry.tags("mirror/acme/theirs_terraform"), ["1.0.0"]);
        scene.run("check").success();
        scene.run("publish --from STORE --to STORE-live").success();
        scene.run("check --from STORE-live").success();
    }
}

#[test]
fn a_provider_that_only_one_registry_has_fails_no_root_of_the_other_program() {
    let scene = mixed();
    scene.origin.add(&Release::new("registry.terraform.io/acme/theirs", "1.0.0"));
    scene.origin.add(&Release::new("registry.opentofu.org/acme/ours", "1.0.0"));
    scene.commit("disk", "v1", &[("main.tf", &requires("acme/theirs", "1.0.0"))]);
    scene.calls("only", &["github.com/acme/disk?ref=v1"]);
    scene.sandbox.write("only/.terraform-version", "");
    scene.sandbox.require("new", &[("acme/ours", "1.0.0")]);
    for command in ["publish", "export -o b.tar", "lock", "check", "verify", "list", "prune --keep 0 --yes"] {
        scene.run(command).success().lacks("warning: registry").lacks("error").lacks("failed");
    }
    assert!(
        scene.registry.tags("mirror/acme/theirs").is_empty()
            && scene.registry.tags("mirror/acme/ours_terraform").is_empty()
    );
    scene.run_in("only", "exec terraform init -lockfile=readonly").success();
}

#[test]
fn a_copy_for_the_other_program_obeys_the_policy_and_fails_nothing() {
    let scene = mixed();
    scene.sandbox.remove("new");
    scene.origin.add(&Release::new("registry.opentofu.org/acme/widget", "1.0.0").signer(&Key::plain()));
    scene.project(&format!("signing_keys = [\"{}\"]", Release::publisher().fingerprint()));
    assert_messages!(scene.run("publish").success(), @"
    warning: registry.opentofu.org/acme/widget 1.0.0 is left out, which only matters for switching programs: it is signed by [FINGERPRINT], but `signing_keys` allows only [FINGERPRINT]; to stop mirroring such copies, set `for` in `tofumirror.hcl`
      also in: registry.opentofu.org/acme/net/aws 1.0.0
    publishing to `localhost:[PORT]/mirror`, with the settings in `tofumirror.hcl`
    2 added
    ");
    assert_eq!(scene.registry.repositories(), [TERRAFORMS, "mirror/modules/acme/net/aws_terraform"]);
    scene.run("export -o b.tar").success();
    assert_eq!(scene.run("verify --from b.tar --json").success().column("version").len(), 2);
}

#[test]
fn prune_keeps_each_programs_locked_version() {
    let scene = mixed();
    release_on_both(&scene, "1.1.0");
    release_on_both(&scene, "1.2.0");
    scene.sandbox.require("~/all", &[("acme/widget", "1.1.0"), ("acme/widget", "1.2.0")]);
    scene.run(&format!("publish {} --for both", scene.sandbox.path("~/all").display())).success();
    scene.run("publish").success();
    scene.run_in("new", "prune --keep 0 --yes").success();
    assert_eq!(scene.registry.tags(REPOSITORY), ["1.0.0", "1.2.0"]);
    scene.run("prune --keep 0 --yes").success();
    assert_eq!(scene.registry.tags(TERRAFORMS), ["1.0.0"]);
}

#[test]
fn prune_deletes_tofus_copy_of_a_version_only_with_terraforms() {
    let scene = mixed();
    scene.sandbox.remove("new");
    for (version, flag) in [("1.1.0", "both"), ("1.2.0", "tofu")] {
        release_on_both(&scene, version);
        scene.sandbox.require(".other", &[("acme/widget", version)]);
        scene.run(&format!("publish .other --for {flag}")).success();
    }
    for command in ["publish", "prune --keep 0 --yes"] {
        scene.run(command).success();
    }
    assert_eq!(scene.registry.tags(REPOSITORY), ["1.0.0", "1.2.0"]);
}

#[test]
fn a_root_whose_program_is_in_doubt_gets_the_copies_for_both() {
    let tofus = entry("registry.opentofu.org/acme/widget", "1.0.0", &[]);
    for files in [
        &[("terragrunt.hcl", "terraform_binary = run_cmd(\"--terragrunt-quiet\", \"echo\", \"terraform\")")][..],
        &[(".terraform-version", ""), (".terraform.lock.hcl", &tofus)],
    ] {
        let scene = Scene::widgets(&["1.0.0"]);
        scene.project("");
        for (path, text) in files {
            scene.sandbox.write(path, text);
        }
        scene.run("publish").success();
        assert_eq!([scene.registry.tags(REPOSITORY), scene.registry.tags(TERRAFORMS)], [["1.0.0"]; 2]);
    }
}

#[test]
fn a_unit_that_names_terraform_is_not_migrated_and_check_notices_tofus_lock_file() {
    let scene = Scene::widgets(&["1.0.0"]);
    scene.project("");
    scene.sandbox.write("terragrunt.hcl", "terraform_binary = \"terraform\"");
    for command in ["publish", "lock"] {
        scene.run(command).success();
    }
    let before = scene.sandbox.read(".terraform.lock.hcl");
    scene.run("lock --migrate").stderr_has("change `terraform_binary`");
    assert_eq!(scene.sandbox.read(".terraform.lock.hcl"), before);
    scene.sandbox.sh("TG_TF_PATH=tofu tofumirror lock --migrate").success();
    scene.run("check").success().stderr_has("the lock file was written by tofu");
}

#[test]
fn a_version_file_at_the_top_of_the_project_counts_from_inside_a_checkout_below_it() {
    let scene = Scene::with(&[("acme/widget", "1.0.0")]);
    scene.project("");
    scene.sandbox.require("checkout/app", &[("acme/widget", "1.0.0")]);
    scene.sandbox.sh("git init -q checkout; touch .terraform-version").success();
    scene.run("publish").success();
    assert_eq!(
        scene.run_in("checkout/app", "lock --json").success().column("address"),
        ["registry.terraform.io/acme/widget"]
    );
}

/// Terraform's copies are under the template's own names, as they used to be written.
fn older_mirror() -> (Scene, Front) {
    let mut scene = mixed();
    scene.run("publish old --for terraform --to STORE-first").success();
    for name in ["acme/widget", "modules/acme/net/aws"] {
        let copy = format!(
            "cp --from-plain-http=false --to-plain-http=false STORE-first/{name}_terraform:1.0.0 STORE/{name}:1.0.0"
        );
        scene.sandbox.run("oras", &scene.with_store(&copy)).success();
    }
    let front = Front::start(&scene.registry);
    scene.use_store(front.store("mirror"));
    scene.project("");
    (scene, front)
}

#[test]
fn an_older_mirror_for_terraform_is_read_as_it_is_and_grows_in_place() {
    let (scene, front) = older_mirror();
    for flag in ["", "--for terraform"] {
        assert_eq!(
            scene.run(&format!("publish old --json {flag}")).success().lacks("warning:").column("status"),
            ["unchanged"; 2]
        );
        for command in ["check", "verify", "list"] {
            assert_eq!(scene.run(&format!("{command} old --json {flag}")).success().column("version").len(), 2);
        }
    }
    assert_eq!(front.traffic().count(Request::is_write), 0);
    scene.run("doctor old").success();
    scene.run_in("old", "exec terraform init -lockfile=readonly").success();

    scene.sandbox.remove("new");
    release_on_both(&scene, "1.1.0");
    scene.sandbox.remove("old/.terraform.lock.hcl");
    scene.sandbox.write("old/.terraform-version", "");
    scene.run("publish").success();
    scene.run("prune --keep 0 --yes").success();
    assert!(scene.registry.tags(REPOSITORY) == ["1.1.0"] && scene.registry.tags(TERRAFORMS).is_empty());
    scene.run("verify").success().stdout_has("registry.terraform.io/acme/widget 1.1.0");
}

#[test]
fn tofus_copies_are_never_mixed_into_an_older_repository_of_terraforms() {
    let (scene, front) = older_mirror();
    release_on_both(&scene, "1.1.0");
    scene.sandbox.remove("new");
    scene.sandbox.require("new", &[("acme/widget", "1.1.0")]);
    assert_messages!(scene.run("publish").exits(3), @"
    error: registry.opentofu.org/acme/widget 1.1.0: `localhost:[PORT]/mirror/acme/widget` contains `registry.terraform.io/acme/widget`, and two addresses never share a repository
      hint: a repository holds the copies from one origin registry; publish to a new prefix, with `${hostname}` in its template if a private registry has a provider of the same name
    publishing to `localhost:[PORT]/mirror`, with the settings in `tofumirror.hcl`
    2 unchanged, 1 conflict
    ");
    scene.run_in("new", "publish").exits(3);
    assert_eq!(front.traffic().count(Request::is_write), 0);
    scene.run("publish old --from STORE --to STORE-both").success();
    scene.run("publish --to STORE-both").success();
    scene.run("check --from STORE-both").success();
}

#[test]
fn tofu_finds_a_provider_of_terraforms_registry_whichever_root_came_first() {
    for first in ["old", "explicit"] {
        let scene = mixed();
        scene.sandbox.remove("new");
        scene.sandbox.require("explicit", &[("registry.terraform.io/acme/widget", "1.0.0")]);
        scene.run(&format!("publish {first}")).success();
        for command in ["publish", "check"] {
            scene.run(command).success();
        }
        assert_eq!(scene.registry.tags(TERRAFORMS).is_empty(), first == "explicit");
        scene.sandbox.configure(&scene.run("config").success().stdout);
        scene.origin.stop();
        scene.sandbox.tofu("-chdir=explicit init").success();
        scene.run_in("old", "exec terraform init -lockfile=readonly").success();
    }
}

#[test]
fn the_hint_mirrors_a_root_that_nothing_marks_as_terraforms() {
    let scene = Scene::mirrored_widgets(&["1.0.0"]);
    scene.project("");
    let advice = scene.run("exec terraform init").exits(1).stderr;
    scene.run(advice.split_once("hint: run `tofumirror ").unwrap().1.split('`').next().unwrap()).success();
    scene.run("exec terraform init").success();
}
