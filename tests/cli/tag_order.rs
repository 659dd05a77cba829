//! A module gets its tag only after what it needs, so that no range or branch moves to a version that cannot be installed.

use testkit::{Module, Release};

use crate::messages::assert_messages;
use crate::modules::{call, requires};
use crate::scene::Scene;

fn statuses(scene: &Scene, line: &str) -> Vec<String> {
    let run = scene.run(&format!("{line} --json"));
    let names = run.column("address").into_iter().zip(run.column("status"));
    let mut statuses: Vec<_> =
        names.map(|(address, status)| format!("{} {status}", address.split('/').nth(2).unwrap())).collect();
    statuses.sort();
    statuses
}

/// `app` calls any version of `top`, and `other` is not involved. The mirror has the first version of each.
fn mirrored() -> Scene {
    let scene = Scene::with_git_hosts(&[("acme/widget", "1.0.0")]);
    for name in ["top", "other"] {
        scene.origin.add_module(
            &Module::new(&format!("acme/{name}/aws"), "1.0.0").file("main.tf", &requires("acme/widget", "1.0.0")),
        );
    }
    scene.sandbox.write("app/main.tf", call("top", "acme/top/aws", "") + &call("other", "acme/other/aws", ""));
    scene.run("publish app --modules --to STORE").success();
    scene.origin.add_module(&Module::new("acme/other/aws", "1.1.0").file("main.tf", ""));
    scene.origin.add_module(&Module::new("acme/top/aws", "1.1.0").file("main.tf", &call("mid", "acme/mid/aws", "")));
    scene.origin.add_module(&Module::new("acme/mid/aws", "1.0.0").file("main.tf", &requires("acme/gadget", "1.0.0")));
    scene
}

#[test]
fn a_range_stays_until_the_providers_of_the_new_version_are_mirrored() {
    let scene = mirrored();
    let failing = ["gadget failed", "mid failed", "other added", "top failed"];
    assert_eq!(statuses(&scene, "publish app --modules --to STORE --dry-run"), failing);
    assert_eq!(statuses(&scene, "publish app --modules --to STORE --jobs 1"), failing);
    assert_messages!(scene.run("publish app --modules --to STORE").exits(1), @"
    error: registry.opentofu.org/acme/gadget 1.0.0: `registry.opentofu.org` has no such provider
    error: registry.opentofu.org/acme/mid/aws 1.0.0: it is held back, because it needs registry.opentofu.org/acme/gadget, which failed
    error: registry.opentofu.org/acme/top/aws 1.1.0: it is held back, because it needs registry.opentofu.org/acme/mid/aws, which failed
      hint: a module that is held back is added by the first run in which what it needs succeeds
      hint: check the `source` argument
    publishing to `localhost:[PORT]/mirror`
    1 unchanged, 3 failed
    ");
    scene.run("exec app --from STORE -- tofu -chdir=app init").success().stdout_has("acme/top/aws 1.0.0");
    scene.sandbox.remove("app/.terraform.lock.hcl");

    scene.origin.add(&Release::new("acme/gadget", "1.0.0"));
    let added = ["gadget added", "mid added", "other unchanged", "top added"];
    assert_eq!(statuses(&scene, "publish app --modules --to STORE --jobs 1"), added);
}

#[test]
fn an_import_holds_back_a_module_whose_provider_it_refuses() {
    let scene = mirrored();
    scene.origin.add(&Release::new("acme/gadget", "1.0.0"));
    scene.run("export app --modules --output new.tar").success();
    scene.sandbox.write("tofumirror.hcl", "provider \"acme/gadget\" {\n  deny = [\"1.0.0\"]\n}\n");
    assert_eq!(
        statuses(&scene, "import new.tar --to STORE"),
        ["gadget refused", "mid failed", "other added", "top failed"]
    );
    scene.sandbox.remove("tofumirror.hcl");
    assert_eq!(
        statuses(&scene, "import new.tar --to STORE"),
        ["gadget added", "mid added", "other unchanged", "top added"]
    );
}

#[test]
fn a_branch_stays_until_the_submodule_of_its_new_commit_is_mirrored() {
    let scene = Scene::with_git_hosts(&[]);
    scene.commit("top", "", &[("main.tf", "# old\n")]);
    scene.calls("app", &["git::https://github.com/acme/top.git?ref=main"]);
    scene.run("publish app --modules=all --to STORE").success();
    let library = scene.commit("library", "", &[("main.tf", "")]);
    let gitmodules = "[submodule \"library\"]\npath = library\nurl = ../library.git\n";
    scene.commit("top", "", &[("main.tf", "# new\n"), (".gitmodules", gitmodules)]);
    scene.in_repository(
        "top",
        &format!("git update-index --add --cacheinfo 160000,{library},library; git commit -qm Add"),
    );
    scene.sandbox.write("only-top.hcl", "allow = [\"github.com/acme/top\"]\n");
    scene.run("publish app --modules=all --to STORE --settings only-top.hcl").exits(1).stderr_has("it is held back");
    scene.run("export app --modules=all --output new.tar").success();
    scene.run("import new.tar --to STORE --settings only-top.hcl").exits(1).stderr_has("it is held back");
    scene.run("exec app --from STORE -- tofu -chdir=app init").success();
    assert_eq!(scene.sandbox.read("app/.terraform/modules/m0/main.tf"), "# old\n");
}

#[test]
fn modules_that_call_each_other_are_all_tagged() {
    let scene = Scene::with(&[]);
    for (name, other) in [("a", "b"), ("b", "a")] {
        let module = Module::new(&format!("acme/{name}/aws"), "1.0.0").file("part/main.tf", "");
        scene.origin.add_module(&module.file("main.tf", &call("other", &format!("acme/{other}/aws//part"), "")));
    }
    scene.calls("app", &["acme/a/aws", "acme/b/aws"]);
    assert_eq!(statuses(&scene, "publish app --modules --to ./store --jobs 1"), ["a added", "b added"]);
}

#[test]
fn one_root_with_a_bad_lock_file_holds_back_no_module_that_others_can_install() {
    let scene = Scene::with(&[]);
    scene.origin.add(&Release::new("acme/widget", "1.1.0"));
    scene.origin.add_module(&Module::new("acme/top/aws", "1.0.0").file("main.tf", &requires("acme/widget", ">= 1.0")));
    scene.lock_widget("all/old", ">= 1.0", "1.0.0", &[]);
    for root in ["all/old", "all/new"] {
        scene.calls(root, &["acme/top/aws"]);
    }
    assert_eq!(statuses(&scene, "publish all --modules --to ./store"), ["top added", "widget added", "widget failed"]);
}

#[test]
fn a_module_is_not_held_back_if_an_older_version_of_what_failed_will_do() {
    let scene = mirrored();
    scene.origin.add(&Release::new("acme/widget", "1.1.0").edit_sums(|_| String::new()));
    scene.origin.add_module(&Module::new("acme/top/aws", "1.2.0").file("main.tf", &requires("acme/widget", "~> 1.0")));
    assert_eq!(statuses(&scene, "publish app --modules --to STORE"), ["other added", "top added", "widget failed"]);
}

#[test]
fn a_range_does_not_move_to_a_version_with_a_call_that_cannot_be_mirrored() {
    let scene = mirrored();
    let archive = call("archive", "https://files.example.com/net.zip", "");
    scene.origin.add_module(&Module::new("acme/top/aws", "1.2.0").file("main.tf", &archive));
    assert_messages!(scene.run("publish app --modules=all --to STORE").exits(1), @"
    error: app: registry.opentofu.org/acme/top/aws 1.2.0//main.tf:1: the module `archive` is not mirrored, because only registry and git sources can be mirrored, not HTTP, S3, GCS or Mercurial
    error: registry.opentofu.org/acme/top/aws 1.2.0: it is held back, because it needs the module at registry.opentofu.org/acme/top/aws 1.2.0//main.tf:1, which cannot be mirrored
      hint: a module that is held back is added by the first run in which what it needs succeeds
      hint: if consumers can reach its host, add that to `direct` in the settings file; otherwise publish a copy with `tofumirror release module`
    publishing to `localhost:[PORT]/mirror`
    1 added, 2 failed
    ");
    scene.run("list app --modules --from STORE").success().lacks("1.2.0");
    // There, no root has a version that works.
    scene.run("publish app --modules=all --to ./empty").exits(1).lacks("held back").stdout_has("1.2.0");
}

#[test]
fn one_root_with_a_bad_pin_holds_back_no_module_that_others_can_install() {
    let scene = Scene::with(&[]);
    scene.origin.add(&Release::new("acme/widget", "1.1.0"));
    scene.origin.add_module(&Module::new("acme/top/aws", "1.0.0").file("main.tf", &requires("acme/widget", ">= 1.0")));
    scene.sandbox.require("all/bad", &[("acme/widget", "9.9.9")]);
    for root in ["all/bad", "all/good"] {
        scene.calls(root, &["acme/top/aws"]);
    }
    assert_eq!(statuses(&scene, "publish all --modules --to ./store"), ["top added", "widget added", "widget failed"]);
}

#[test]
fn neither_an_outgrown_lock_entry_nor_another_platform_stands_in_for_what_failed() {
    let scene = mirrored();
    scene.run("lock app --from STORE").success();
    scene.origin.add_module(&Module::new("acme/top/aws", "1.2.0").file("main.tf", &requires("acme/widget", ">= 2.0")));
    assert!(statuses(&scene, "publish app --modules --to STORE").contains(&"top failed".to_owned()));

    scene.sandbox.remove("app/.terraform.lock.hcl");
    let assets = scene.origin.add(&Release::new("acme/widget", "2.0.0").platforms(&["darwin_arm64", "linux_amd64"]));
    scene.sandbox.require("mac", &[("acme/widget", "2.0.0")]);
    scene.run("publish mac --platform darwin_arm64 --to STORE").success();
    std::fs::write(&assets.packages["linux_amd64"].path, "damaged").unwrap();
    assert!(statuses(&scene, "publish app --modules --to STORE").contains(&"top failed".to_owned()));
}
