//! Results as people read them: on a terminal, in a summary, and where a status alone would mislead.

use testkit::{Fault, Module, Release};

use crate::fronted::{LARGE, many, pinned};
use crate::messages::assert_messages;
use crate::modules::call;
use crate::scene::Scene;
use crate::widget::zh;

/// Five versions are in the store, one is new, and the last cannot be found.
fn with_changes() -> Scene {
    let sources = many(5);
    let scene = Scene::with(&pinned(&sources));
    scene.run("publish --to STORE").success();
    scene.origin.add(&Release::new("acme/q-new", "1.0.0"));
    scene.sandbox.require(".", &[pinned(&sources), vec![("acme/q-new", "1.0.0"), ("acme/r-absent", "1.0.0")]].concat());
    scene
}

fn on_terminal(scene: &Scene, arguments: &str, code: i32) -> Vec<String> {
    let line = format!("{} 2>messages", arguments.replace("STORE", &scene.store()));
    scene.sandbox.tofumirror_on_terminal(&line).exits(code).stderr.lines().map(str::to_owned).collect()
}

#[test]
fn a_terminal_gets_problems_then_changes_then_a_count() {
    let scene = with_changes();
    let expected = [
        "failed  acme/r-absent 1.0.0",
        "added   acme/q-new 1.0.0     linux_amd64,linux_arm64",
        "5 unchanged (`--verbose` lists them)",
    ];
    assert_eq!(on_terminal(&scene, "publish --to STORE", 1), expected);
    let piped = scene.run("publish --to STORE").exits(1).stdout;
    assert_eq!(piped.lines().filter(|line| line.starts_with("unchanged") && line.contains("@sha256:")).count(), 6);
    assert_eq!(on_terminal(&scene, "publish --to STORE --verbose", 1), piped.lines().collect::<Vec<_>>());
    assert_eq!(on_terminal(&scene, "list --all --from STORE", 0).len(), 6);
}

#[test]
fn a_run_without_changes_is_one_line_on_a_terminal() {
    let scene = Scene::with(&pinned(&many(3)));
    scene.run("publish --to STORE").success();
    assert_eq!(on_terminal(&scene, "publish --to STORE", 0), ["3 unchanged (`--verbose` lists them)"]);
    assert!(scene.sandbox.read("messages").ends_with("\n3 unchanged\n"));
    let screen = scene.sandbox.tofumirror_on_terminal(&format!("publish --to {}", scene.store())).success().stderr;
    assert_eq!(screen.matches("3 unchanged").count(), 1, "{screen}");
}

#[test]
fn platforms_that_do_not_fit_are_counted() {
    let scene = Scene::with(&[("acme/a-provider-with-a-name-that-is-much-longer-than-most", "1.0.0")]);
    let expected = "added  acme/a-provider-with-a-name-that-is-much-longer-than-most 1.0.0  4 platforms";
    assert_eq!(on_terminal(&scene, "publish --platform all --to STORE", 0), [expected]);
}

#[test]
fn a_summary_has_problems_first_and_folds_what_is_unchanged() {
    let scene = with_changes();
    scene.run("publish --to STORE --summary summary.md").exits(1);
    let summary = scene.sandbox.read("summary.md");
    let (shown, folded) = summary.split_once("<details><summary>5 unchanged</summary>\n\n|").unwrap();
    let statuses = |text: &str| {
        let rows = text.lines().filter(|line| line.contains("acme/"));
        rows.map(|row| row.split('|').nth(1).unwrap().trim().to_owned()).collect::<Vec<_>>()
    };
    assert_eq!(statuses(shown), ["failed", "added"]);
    assert_eq!(statuses(folded), ["unchanged"; 5]);
}

#[test]
fn many_transfers_get_few_bars() {
    let sources = many(3);
    let scene = Scene::with(&pinned(&sources));
    for source in &sources {
        scene.origin.add(&Release::new(source, "1.0.0").padding(LARGE));
    }
    // Every download stalls once, so all twelve are under way when the first warning redraws the bars.
    let mut seen = std::collections::HashSet::new();
    scene.origin.traffic().inject(move |_, _, path| {
        (path.starts_with("/storage/")
            && path.contains("_1.0.0_")
            && !path.contains("SUMS")
            && seen.insert(path.to_owned()))
        .then_some(Fault::Stall)
    });
    let drawn = scene.sandbox.tofumirror_on_terminal("build --platform all --timeout 2").success();
    let drawn = drawn.stderr_has("4 of 12 transfers are shown").stderr;
    let frames = drawn.split(" done, ").map(|frame| frame.matches("downloading ").count());
    assert_eq!(frames.max(), Some(4));
}

#[test]
fn a_delta_reports_what_its_import_changes() {
    let scene = Scene::with(&[("acme/old", "1.0.0"), ("acme/wider", "1.0.0")]);
    scene.run("export --platform linux_amd64 --output 1.tar").success();
    scene.run("import 1.tar --to STORE").success();
    scene.origin.add(&Release::new("acme/new", "1.0.0"));
    scene.sandbox.require(".", &[("acme/new", "1.0.0"), ("acme/old", "1.0.0"), ("acme/wider", "1.0.0")]);
    let settings =
        "platforms = [\"linux_amd64\"]\nprovider \"acme/wider\" { platforms = [\"linux_amd64\", \"linux_arm64\"] }\n";
    scene.sandbox.write("tofumirror.hcl", settings);

    let (delta, expected) = ("export --since 1.tar --output 2.tar", ["added", "unchanged", "updated"]);
    let plan = scene.run(&format!("{delta} --dry-run")).success();
    assert_messages!(plan, @"
    plan: 2.tar: write the bundle
    plan: registry.opentofu.org/acme/new 1.0.0: fetch and verify the package for linux_amd64; copy the package for linux_amd64; create the tag
    plan: registry.opentofu.org/acme/wider 1.0.0: fetch and verify the packages for linux_amd64, linux_arm64; copy the packages for linux_amd64, linux_arm64; create the tag
    1 added, 1 updated, 1 unchanged (dry run: nothing was changed)
    ");
    for run in [plan.lacks("plan: registry.opentofu.org/acme/old"), scene.run(delta).success()] {
        let rows = run.stderr_has("1 added, 1 updated, 1 unchanged").stdout;
        assert_eq!(rows.lines().take(3).filter_map(|row| row.split(' ').next()).collect::<Vec<_>>(), expected);
    }
    let report = scene.run(&format!("{delta} --json")).success();
    assert_eq!(report.lacks("on_import").column("status"), expected);
    assert_eq!(scene.run("import 2.tar --to STORE --json").success().column("status"), expected);
}

#[test]
fn missing_names_only_the_platforms_that_lack_something() {
    let scene = Scene::with(&[("acme/widget", "1.0.0")]);
    let assets = scene.origin.add(&Release::new("acme/widget", "1.0.0"));
    scene.run("publish --platform linux_amd64,linux_arm64 --to STORE").success();
    scene.sandbox.require("app", &[("acme/widget", "1.0.0")]);
    let absent = "check app --platform linux_amd64,darwin_arm64 --from STORE";
    assert_eq!(on_terminal(&scene, absent, 1), ["missing  acme/widget 1.0.0  darwin_arm64  app"]);

    scene.run("lock app --from STORE").success();
    let lock = scene.sandbox.read("app/.terraform.lock.hcl");
    let h1 = scene.run("list --json --from STORE").success().json()["items"][0]["h1"]["linux_arm64"].take();
    let without_h1: Vec<_> = lock.lines().filter(|line| !line.contains(h1.as_str().unwrap())).collect();
    assert!(lock.contains(&zh(&assets, "linux_arm64")));
    scene.sandbox.write("app/.terraform.lock.hcl", without_h1.join("\n"));
    let check = "check app --platform linux_amd64,linux_arm64 --from STORE";
    assert_eq!(on_terminal(&scene, check, 1), ["missing  acme/widget 1.0.0  lock file hash for linux_arm64  app"]);
    scene.run(check).exits(1).stdout_has("1.0.0  linux_arm64  app");
}

#[test]
fn the_lock_command_in_a_hint_repairs_the_lock_file_of_either_program() {
    for (program, setting) in [("terraform", "tofu"), ("terraform", "both"), ("tofu", "both"), ("tofu", "terraform")] {
        let scene = Scene::widgets(&["1.0.0", "2.0.0"]);
        scene.sandbox.write("tofumirror.hcl", format!("for = \"{setting}\"\nto = \"./store\"\n"));
        scene.run("publish --for both").success();
        let check = format!("check . --for {program} --platform linux_amd64,linux_arm64");
        let follow_hint = || {
            let advice = scene.run(&check).exits(1).stderr;
            let command = advice.split_once("hint: run `tofumirror ").unwrap().1.split('`').next().unwrap();
            scene.run(&format!("{command} .")).success();
            scene.run(&check).success();
        };
        scene.sandbox.require(".", &[("acme/widget", "1.0.0")]);
        scene.sandbox.run(program, "providers lock -platform=linux_amd64").success();
        follow_hint();
        scene.sandbox.require(".", &[("acme/widget", "2.0.0")]);
        follow_hint();
    }
}

#[test]
fn an_oci_source_is_shown_only_if_it_is_enough_to_install_the_module() {
    let scene = Scene::with(&[]);
    let leaf = Module::new("acme/leaf/aws", "1.0.0").file("main.tf", "");
    scene.origin.add_module(&leaf.file("examples/main.tf", &call("other", "acme/other/aws", "")));
    let top = Module::new("acme/top/aws", "1.0.0").file("main.tf", &call("inner", "./inner", ""));
    scene.origin.add_module(&top.file("inner/main.tf", &call("leaf", "acme/leaf/aws", "1.0.0")));
    scene.sandbox.write("main.tf", call("top", "acme/top/aws", "1.0.0"));
    scene.run("export --modules --output b.tar").success();

    for command in [
        "publish --modules --to STORE",
        "publish --modules --to STORE",
        "import b.tar --to STORE-far",
        "list --from STORE",
    ] {
        let run = scene.run(&format!("{command} --summary summary.md")).success();
        run.stdout_has("/acme/leaf/aws?tag=1.0.0").lacks("/acme/top/aws?tag").stdout_has("install it with `exec`");
    }
    assert!(!scene.sandbox.read("summary.md").contains("/acme/top/aws?tag"));
    scene.sandbox.write("own/main.tf", call("leaf", "git::https://git.example.com/leaf.git", ""));
    scene.run("release module acme/own/aws 1.0.0 own --to STORE").success().lacks("oci://");
}
