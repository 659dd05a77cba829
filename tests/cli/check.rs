//! `check`, against a set and against a mirror.

use testkit::Release;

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
    let lines = reports.map(|report| {
        assert_eq!(report.column("root"), ["roots/c", "roots/a", "roots/b"]);
        assert_eq!(report.column("status"), ["missing", "ok", "missing"]);
        let errors = report.stderr_has("roots/b: registry.opentofu.org/acme/widget 1.1.0").column("error");
        errors.iter().filter_map(|error| Some(error.split_once("add to the set: ")?.1)).collect::<Vec<_>>().join("\n")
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
    for (dropped, left) in [("zh:", "only `h1:`"), ("h1:", "only `zh:`")] {
        scene
            .sandbox
            .write(LOCK, whole.split_inclusive('\n').filter(|line| !line.contains(dropped)).collect::<String>());
        for way in BOTH_WAYS {
            scene.run(&format!("check app {way}")).exits(1).stderr_has(left).stderr_has("tofumirror lock");
        }
        assert_ne!(
            scene.sandbox.command("sh").arg("-ec").arg("cd app; tofu init -lockfile=readonly; tofu plan").run().code,
            Some(0)
        );
    }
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
    for way in BOTH_WAYS {
        let check = scene.run(&format!("check app {way} --platform darwin_arm64"));
        check.exits(1).stderr_has("darwin_arm64").stderr_has("`platforms`");
    }
    let assets = scene.origin.add(&Release::new("acme/widget", "1.0.0"));
    scene.lock_widget("app", "1.0.0", "1.0.0", &[FALSE_H1, &zh(&assets, "linux_amd64")]);
    scene.run("check app --from STORE").exits(1).stderr_has("no `zh:` hash for linux_arm64");
    scene.run("check app --from STORE --platform linux_amd64").exits(1).stderr_has("no `h1:` hash for linux_amd64");
    scene.run("lock app --from STORE").success();
    scene.run("check app --from STORE --platform linux_amd64,linux_arm64").success().lacks("warning");
    scene.lose_widget_child("1.0.0");
    scene.run("check app --from STORE").exits(1).stderr_has("missing its package for linux_amd64");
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
    scene.run("check empty --set .").exits(2).stderr_has("no root module");
    scene.run("check absent --set .").exits(2).stderr_has("absent");
    scene.run("check . --set empty").exits(2).stderr_has("selects nothing");
    scene.run("check . --set . --from STORE").exits(2).stderr_has("either");
    scene.run("check .").exits(2).stderr_has("--from");
}
