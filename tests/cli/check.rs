//! `check`, against a set and against a mirror.

use testkit::Release;

use crate::messages::assert_messages;
use crate::scene::Scene;
use crate::widget::{FALSE_H1, LOCK, zh};

const BOTH_WAYS: [&str; 2] = ["--set versions.tf", "--from STORE"];

#[test]
fn a_missing_version_is_reported_with_its_root_module_and_a_line_that_fixes_the_set() {
    let scene = Scene::mirrored_widgets(&["1.0.0"]);
    scene.origin.add(&Release::new("acme/widget", "1.1.0"));
    scene.origin.add(&Release::new("acme/widget", "2.0.0"));
    scene.lock_widget("roots/a", "~> 1.0", "1.0.0", &[]);
    scene.lock_widget("roots/b", "~> 1.0", "1.1.0", &[]);
    scene.sandbox.require("roots/c", &[("acme/widget", "~> 2.0")]);
    scene.origin.traffic().reset();
    let reports = BOTH_WAYS.map(|way| scene.run(&format!("check roots {way} --json")).exits(1));
    assert!(scene.origin.traffic().requests().is_empty());
    assert_messages!(reports.to_vec(), @r#"
    $ tofumirror check roots --set versions.tf --json
    error: roots/b: registry.opentofu.org/acme/widget 1.1.0: the set does not include this version
    error: roots/c: registry.opentofu.org/acme/widget: the set has no version that matches the constraints (roots/c/versions.tf:3)
      hint: run `tofumirror publish` on this root module; if the mirror is published from a separate set, add to that: widget-v1-1-0 = { source = "registry.opentofu.org/acme/widget", version = "1.1.0" }
      hint: run `tofumirror publish` on this root module; if the mirror is published from a separate set, add to that: widget-v2-0 = { source = "registry.opentofu.org/acme/widget", version = "~> 2.0" }
    checked 3 root modules: 1 ok, 2 missing

    $ tofumirror check roots --from localhost:[PORT]/mirror --json
    error: roots/b: registry.opentofu.org/acme/widget 1.1.0: the mirror does not have this version; it has only 1.0.0
    error: roots/c: registry.opentofu.org/acme/widget: no version matches `~> 2.0` (roots/c/versions.tf:3); the newest available is 1.0.0
      hint: run `tofumirror publish` on this root module; if the mirror is published from a separate set, add to that: widget-v1-1-0 = { source = "registry.opentofu.org/acme/widget", version = "1.1.0" }
      hint: run `tofumirror publish` on this root module; if the mirror is published from a separate set, add to that: widget-v2-0 = { source = "registry.opentofu.org/acme/widget", version = "~> 2.0" }
    checked 3 root modules: 1 ok, 2 missing
    "#);
    let lines = reports.map(|report| {
        assert_eq!(report.column("root"), ["roots/c", "roots/a", "roots/b"]);
        assert_eq!(report.column("status"), ["missing", "ok", "missing"]);
        let errors = report.column("error");
        errors.iter().filter_map(|error| Some(error.split_once("add to that: ")?.1)).collect::<Vec<_>>().join("\n")
    });
    assert_eq!(lines[0], lines[1]);

    let set = scene.sandbox.read("versions.tf");
    scene
        .sandbox
        .write("versions.tf", set.replace("required_providers {", &format!("required_providers {{\n{}", lines[0])));
    scene.run("publish versions.tf --to STORE").success();
    for way in BOTH_WAYS {
        scene.run(&format!("check roots {way}")).success();
    }
}

#[test]
fn offline_a_range_is_unknown_unless_the_constraints_decide_it() {
    let scene = Scene::with(&[]);
    for (set, settings, constraint, locked, status) in [
        ("~> 1.0", "", "~> 1.0", Some("1.1.0"), "unknown"),
        ("~> 1.0", "latest = \"all\"", "~> 1.0", Some("1.1.0"), "ok"),
        ("~> 1.0", "", ">= 1.0", Some("2.0.0"), "missing"),
        ("~> 1.0", "", "~> 1.0", None, "ok"),
        ("~> 1.0", "", "", None, "ok"),
        ("~> 1.0", "", ">= 1.5", None, "unknown"),
        ("1.2.0", "", "~> 1.0", None, "ok"),
        ("1.0.0", "", "~> 2.0", Some("1.0.0"), "failed"),
    ] {
        scene.sandbox.require("set", &[("acme/widget", set)]);
        scene.sandbox.write("set/tofumirror.hcl", settings);
        scene.lock_widget("app", constraint, locked.unwrap_or_default(), &[]);
        if locked.is_none() {
            scene.sandbox.remove(LOCK);
        }
        let report = scene.run("check app --set set --json").exits(i32::from(status != "ok"));
        assert_eq!(report.column("status"), [status], "{set} for {constraint} at {locked:?}");
    }
}

#[test]
fn a_lock_with_only_one_hash_scheme_is_reported_when_tofu_would_fail() {
    let scene = Scene::mirrored_widgets(&["1.0.0"]);
    scene.sandbox.require("app", &[("acme/widget", "1.0.0")]);
    scene.run("lock app --from STORE").success();
    let whole = scene.sandbox.read(LOCK);
    scene.sandbox.use_mirror(&scene.store());
    let mut runs = Vec::new();
    for dropped in ["zh:", "h1:"] {
        scene
            .sandbox
            .write(LOCK, whole.split_inclusive('\n').filter(|line| !line.contains(dropped)).collect::<String>());
        for way in BOTH_WAYS {
            runs.push(scene.run(&format!("check app {way}")).exits(1));
        }
        assert_ne!(
            scene.sandbox.command("sh").arg("-ec").arg("cd app; tofu init -lockfile=readonly; tofu plan").run().code,
            Some(0)
        );
    }
    assert_messages!(runs, @"
    $ tofumirror check app --set versions.tf
    error: app: registry.opentofu.org/acme/widget 1.0.0: app/.terraform.lock.hcl:4 has only `h1:` hashes, but tofu checks a package from an OCI mirror against `zh:` hashes
      hint: run `tofumirror lock` on this root module
    checked 1 root module: 1 missing

    $ tofumirror check app --from localhost:[PORT]/mirror
    error: app: registry.opentofu.org/acme/widget 1.0.0: app/.terraform.lock.hcl:4 has only `h1:` hashes, but tofu checks a package from an OCI mirror against `zh:` hashes
      hint: run `tofumirror lock` on this root module
    checked 1 root module: 1 missing

    $ tofumirror check app --set versions.tf
    error: app: registry.opentofu.org/acme/widget 1.0.0: app/.terraform.lock.hcl:4 has only `zh:` hashes, but an unpacked package is checked against `h1:` hashes
      hint: run `tofumirror lock` on this root module
    checked 1 root module: 1 missing

    $ tofumirror check app --from localhost:[PORT]/mirror
    error: app: registry.opentofu.org/acme/widget 1.0.0: app/.terraform.lock.hcl:4 has only `zh:` hashes, but an unpacked package is checked against `h1:` hashes
      hint: run `tofumirror lock` on this root module
    checked 1 root module: 1 missing
    ");
}

#[test]
fn terraform_needs_only_h1_hashes() {
    let scene = Scene::with(&[]);
    scene.origin.add(&Release::new("acme/widget", "1.0.0"));
    scene.sandbox.require("app", &[("acme/widget", "1.0.0")]);
    scene.run("export app --for terraform --format filesystem-mirror --output ./files").success();
    let lock = "-chdir=app providers lock -fs-mirror=../files -platform=linux_amd64 -platform=linux_arm64";
    scene.sandbox.run("terraform", lock).success();
    assert!(!scene.sandbox.read(LOCK).contains("zh:"));
    for way in ["--from ./files", "--set app/versions.tf"] {
        scene.run(&format!("check app --for terraform {way}")).success();
    }
}

#[test]
fn a_missing_platform_or_hash_is_named() {
    let scene = Scene::mirrored_widgets(&["1.0.0"]);
    scene.sandbox.require("app", &[("acme/widget", "1.0.0")]);
    let mut runs = Vec::new();
    for way in BOTH_WAYS {
        let check = scene.run(&format!("check app {way} --platform darwin_arm64"));
        runs.push(check.exits(1));
    }
    assert_messages!(runs, @"
    $ tofumirror check app --set versions.tf --platform darwin_arm64
    error: app: registry.opentofu.org/acme/widget 1.0.0: the set does not include darwin_arm64
      hint: add the platform to `platforms` in the set's `tofumirror.hcl`
    checked 1 root module: 1 missing

    $ tofumirror check app --from localhost:[PORT]/mirror --platform darwin_arm64
    error: app: registry.opentofu.org/acme/widget 1.0.0: `localhost:[PORT]/mirror/acme/widget:1.0.0` has no package for darwin_arm64
      hint: add that platform to `platforms` in `tofumirror.hcl`, and run `tofumirror publish`
    checked 1 root module: 1 missing
    ");
    let assets = scene.origin.add(&Release::new("acme/widget", "1.0.0"));
    scene.lock_widget("app", "1.0.0", "1.0.0", &[FALSE_H1, &zh(&assets, "linux_amd64")]);
    assert_messages!(scene.run("check app --from STORE").exits(1), @"
    error: app: registry.opentofu.org/acme/widget 1.0.0: app/.terraform.lock.hcl:1 has no `zh:` hash for linux_arm64
      hint: run `tofumirror lock` on this root module
    checked 1 root module: 1 missing
    ");
    assert_messages!(scene.run("check app --from STORE --platform linux_amd64").exits(1), @"
    error: app: registry.opentofu.org/acme/widget 1.0.0: app/.terraform.lock.hcl:1 has no `h1:` hash for linux_amd64
      hint: run `tofumirror lock` on this root module
    checked 1 root module: 1 missing
    ");
    scene.sandbox.remove("app/.terraform.lock.hcl");
    scene.run("lock app --from STORE").success();
    scene.run("check app --from STORE --platform linux_amd64,linux_arm64").success().lacks("warning");
    scene.lose_widget_child("1.0.0");
    assert_messages!(scene.run("check app --from STORE").exits(1), @"
    error: app: registry.opentofu.org/acme/widget 1.0.0: `localhost:[PORT]/mirror/acme/widget:1.0.0` is missing its package for linux_amd64
      hint: run `tofumirror publish` again to restore it, or import the bundle that has it
    checked 1 root module: 1 missing
    ");
}

#[test]
fn a_lock_of_another_build_is_a_conflict() {
    let scene = Scene::mirrored_widgets(&["1.0.0"]);
    scene.sandbox.require("set", &[("acme/widget", "1.0.0")]);
    scene.run("lock set --from STORE").success();
    scene.origin.add(&Release::new("acme/widget", "1.0.0").entry("rebuilt", ""));
    scene.sandbox.require("app", &[("acme/widget", "1.0.0")]);
    scene.sandbox.tofu("-chdir=app providers lock").success();
    for way in ["--set set", "--from STORE"] {
        assert_eq!(scene.run(&format!("check app {way} --json")).exits(3).column("status"), ["conflict"]);
    }
}

#[test]
fn both_programs_are_checked_and_a_shared_address_is_reported_once() {
    let scene = Scene::with(&[("acme/widget", "1.0.0"), ("origin.example.com/acme/gadget", "1.0.0")]);
    assert_eq!(
        scene.run("check . --set . --for both --json").success().column("address"),
        ["origin.example.com/acme/gadget", "registry.opentofu.org/acme/widget", "registry.terraform.io/acme/widget"]
    );
}

#[test]
fn a_check_that_finds_nothing_to_check_fails() {
    let scene = Scene::widgets(&["1.0.0"]);
    scene.sandbox.write("empty/README.md", "");
    assert_messages!(scene.run("check empty --set .").exits(2), @"
    error: no root module in these paths requires a provider
      hint: pass a folder with `.tf` files or a lock file
    ");
    assert_messages!(scene.run("check absent --set .").exits(2), @"error: failed to open file `absent`: No such file or directory (os error 2)");
    assert_messages!(scene.run("check . --set empty").exits(2), @"
    error: the set selects nothing, because it requires no provider
      hint: pass a file or folder with a `required_providers` block, or a lock file
    ");
    assert_messages!(scene.run("check . --set . --from STORE").exits(2), @"error: pass either `--set` or `--from`, not both");
    assert_messages!(scene.run("check .").exits(2), @"
    error: no store was given
      hint: run `tofumirror init STORE` at the top of your repository, or pass `--from STORE`
    ");
}
