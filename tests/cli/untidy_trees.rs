//! Trees with folders that cannot be read, `exclude`, `direct`, and messages that share a cause.

use crate::messages::assert_messages;
use crate::modules::{call, selected};
use crate::scene::Scene;
use crate::widget::{REPOSITORY, entry};

/// `tree/app` needs the widget. `tree/draft` and `tree/app/modules/old [1]` cannot be read.
fn untidy() -> Scene {
    let scene = Scene::with_git_hosts(&[("acme/widget", "1.0.0"), ("acme/widget", "2.0.0")]);
    scene.sandbox.require("tree/app", &[("acme/widget", "1.0.0")]);
    scene.calls("tree/app/modules/old [1]", &["../gone"]);
    scene.sandbox.write("tree/draft/main.tf", "terraform {");
    scene
}

/// The setting that a run suggests.
fn exclude_line(run: &testkit::Output) -> &str {
    let start = run.stderr.find("exclude = [").unwrap_or_else(|| panic!("no `exclude` line\n{run}"));
    &run.stderr[start..=start + run.stderr[start..].lines().next().unwrap().rfind(']').unwrap()]
}

#[test]
fn an_unreadable_root_fails_only_itself_and_the_suggested_line_skips_it() {
    let scene = untidy();
    let run = scene.run("publish tree --json --to STORE").exits(1);
    assert_eq!(run.column("kind"), ["provider", "root", "root"]);
    assert_eq!(run.column("status"), ["added", "failed", "failed"]);
    assert_messages!(run, @r#"
    error: tree/app/modules/old [1]/main.tf:1: the module `m0` has the source `../gone`, but there is no such folder
    error: tree/draft/main.tf:1: a block or bracket opened here is not closed; add the closing one
      |     terraform {
      hint: correct the source, or skip the root module with `exclude` in the settings file
    publishing to `localhost:[PORT]/mirror`
    to skip the folders that cannot be read, put this in a `tofumirror.hcl` in the set's folder:
      exclude = ["/app/modules/old\\ \\[1\\]", "/draft"]
    1 added, 2 failed
    "#);
    let mut runs = Vec::new();
    for command in ["check tree --set tree", "check tree", "list tree", "verify tree", "config tree", "lock tree"] {
        let store = if command.contains("--set") { "" } else { "--from STORE" };
        runs.push(scene.run(&format!("{command} {store}")).exits(1).stdout_has(if command.starts_with("config") {
            "oci_mirror"
        } else {
            "acme/widget"
        }));
    }
    assert_messages!(runs, @r#"
    $ tofumirror check tree --set tree
    error: tree/app/modules/old [1]/main.tf:1: the module `m0` has the source `../gone`, but there is no such folder
    error: tree/draft/main.tf:1: a block or bracket opened here is not closed; add the closing one
      |     terraform {
      hint: correct the source, or skip the root module with `exclude` in the settings file
    to skip the folders that cannot be read, put this in a `tofumirror.hcl` in the set's folder:
      exclude = ["/app/modules/old\\ \\[1\\]", "/draft"]
    checked 3 root modules: 1 ok, 2 failed

    $ tofumirror check tree --from localhost:[PORT]/mirror
    error: tree/app/modules/old [1]/main.tf:1: the module `m0` has the source `../gone`, but there is no such folder
    error: tree/draft/main.tf:1: a block or bracket opened here is not closed; add the closing one
      |     terraform {
      hint: correct the source, or skip the root module with `exclude` in the settings file
    to skip the folders that cannot be read, put this in a `tofumirror.hcl` in the set's folder:
      exclude = ["/app/modules/old\\ \\[1\\]", "/draft"]
    checked 3 root modules: 1 ok, 2 failed

    $ tofumirror list tree --from localhost:[PORT]/mirror
    error: tree/app/modules/old [1]/main.tf:1: the module `m0` has the source `../gone`, but there is no such folder
    error: tree/draft/main.tf:1: a block or bracket opened here is not closed; add the closing one
      |     terraform {
      hint: correct the source, or skip the root module with `exclude` in the settings file
    to skip the folders that cannot be read, put this in a `tofumirror.hcl` in the set's folder:
      exclude = ["/app/modules/old\\ \\[1\\]", "/draft"]
    1 present, 2 failed; [SIZE] in total

    $ tofumirror verify tree --from localhost:[PORT]/mirror
    error: tree/app/modules/old [1]/main.tf:1: the module `m0` has the source `../gone`, but there is no such folder
    error: tree/draft/main.tf:1: a block or bracket opened here is not closed; add the closing one
      |     terraform {
      hint: correct the source, or skip the root module with `exclude` in the settings file
    to skip the folders that cannot be read, put this in a `tofumirror.hcl` in the set's folder:
      exclude = ["/app/modules/old\\ \\[1\\]", "/draft"]
    1 ok, 2 failed

    $ tofumirror config tree --from localhost:[PORT]/mirror
    error: tree/app/modules/old [1]/main.tf:1: the module `m0` has the source `../gone`, but there is no such folder
    error: tree/draft/main.tf:1: a block or bracket opened here is not closed; add the closing one
      |     terraform {
      hint: correct the source, or skip the root module with `exclude` in the settings file
    to skip the folders that cannot be read, put this in a `tofumirror.hcl` in the set's folder:
      exclude = ["/app/modules/old\\ \\[1\\]", "/draft"]

    $ tofumirror lock tree --from localhost:[PORT]/mirror
    error: tree/app/modules/old [1]/main.tf:1: the module `m0` has the source `../gone`, but there is no such folder
    error: tree/draft/main.tf:1: a block or bracket opened here is not closed; add the closing one
      |     terraform {
      hint: correct the source, or skip the root module with `exclude` in the settings file
    to skip the folders that cannot be read, put this in a `tofumirror.hcl` in the set's folder:
      exclude = ["/app/modules/old\\ \\[1\\]", "/draft"]
    1 added, 2 failed
    "#);
    scene.sandbox.write("tree/tofumirror.hcl", exclude_line(&run));
    assert_eq!(
        selected(&scene.run("publish tree --json --to STORE").success().lacks("warning:")),
        ["acme/widget 1.0.0"]
    );
}

#[test]
fn the_suggested_line_keeps_the_roots_below_an_unreadable_one() {
    let scene = untidy();
    scene.sandbox.require("tree/draft/live", &[("acme/widget", "2.0.0")]);
    scene.sandbox.write("tree/main.tf", "module {");
    scene.sandbox.write("tree/tofumirror.hcl", exclude_line(&scene.run("build tree").exits(1)));
    assert_eq!(selected(&scene.run("build tree --json").success()), ["acme/widget 1.0.0", "acme/widget 2.0.0"]);
}

#[test]
fn export_and_prune_do_nothing_while_a_root_is_unreadable() {
    let scene = untidy();
    scene.sandbox.require("both", &[("acme/widget", "1.0.0"), ("acme/widget", "2.0.0")]);
    scene.run("publish both --to STORE").success();
    scene.run("export tree --output b.tar").exits(1);
    assert_messages!(scene.run("prune tree --from STORE --keep 0 --yes").exits(1), @r#"
    warning: nothing was deleted, because of the errors above
    error: tree/app/modules/old [1]/main.tf:1: the module `m0` has the source `../gone`, but there is no such folder
    error: tree/draft/main.tf:1: a block or bracket opened here is not closed; add the closing one
      |     terraform {
      hint: correct the source, or skip the root module with `exclude` in the settings file
    to skip the folders that cannot be read, put this in a `tofumirror.hcl` in the set's folder:
      exclude = ["/app/modules/old\\ \\[1\\]", "/draft"]
    2 failed
    "#);
    assert!(!scene.sandbox.path("b.tar").exists());
    assert_eq!(scene.registry.tags(REPOSITORY), ["1.0.0", "2.0.0"]);
}

#[test]
fn with_no_readable_root_the_input_is_unusable_and_each_is_still_reported() {
    let scene = untidy();
    let run = scene.run("publish tree --exclude /app/*.tf --to STORE").exits(2);
    assert_messages!(run, @r#"
    error: none of the 2 root modules can be read
    error: tree/app/modules/old [1]/main.tf:1: the module `m0` has the source `../gone`, but there is no such folder
    error: tree/draft/main.tf:1: a block or bracket opened here is not closed; add the closing one
      |     terraform {
      hint: correct the source, or skip the root module with `exclude` in the settings file
    to skip the folders that cannot be read, put this in a `tofumirror.hcl` in the set's folder:
      exclude = ["/app/modules/old\\ \\[1\\]", "/draft"]
    "#);
}

#[test]
fn exclude_has_the_meaning_of_gitignore() {
    let scene = Scene::with_git_hosts(&[]);
    let folders = ["a", "a/old", "b/old", "b/old/deep", "b/c/keep", "old", "x-1", "x-2"];
    for folder in folders {
        scene.sandbox.require(&format!("tree/{folder}"), &[("acme/widget", "1.0.0")]);
    }
    scene.sandbox.sh("git init -q tree").success();
    for patterns in [&["old"][..], &["/old", "b/*"], &["**/old/", "!/a/old"], &["x-[1]", "b/**/keep"], &["x-?", "!x-2"]]
    {
        scene.sandbox.write("tree/.gitignore", patterns.join("\n"));
        scene.sandbox.write("tree/tofumirror.hcl", format!("exclude = {patterns:?}"));
        let by_git = scene.sandbox.sh("git -C tree ls-files --others --exclude-standard '*.tf'").success().stdout;
        let mut expected: Vec<_> =
            by_git.lines().map(|file| format!("tree/{}", file.replace("/versions.tf", ""))).collect();
        let mut roots = scene.run("check tree --set tree --json").success().column("root");
        expected.sort();
        roots.sort();
        assert_eq!(roots, expected, "{patterns:?}");
    }
    let roots =
        scene.run("check tree --set tree --json --exclude a --exclude b --exclude old").success().column("root");
    assert_eq!(roots, ["tree/x-2"]);
    assert_messages!(scene.run("check tree --set tree --exclude {a").exits(2), @"
    error: a pattern to exclude: error parsing glob '{a': unclosed alternate group; missing '}' (maybe escape '{' with '[{]'?)
      hint: correct the value of `--exclude`
    ");
}

#[test]
fn an_excluded_folder_is_still_read_when_a_root_calls_it() {
    let scene = untidy();
    scene.sandbox.require("tree/common", &[("acme/widget", "2.0.0")]);
    scene.calls("tree/other", &["../common"]);
    let run = scene.run("build tree --json --exclude common --exclude draft --exclude app").success();
    assert_eq!(selected(&run), ["acme/widget 2.0.0"]);
}

#[test]
fn a_tests_folder_with_a_helper_module_is_no_root() {
    let scene = Scene::with_git_hosts(&[("acme/widget", "1.0.0"), ("acme/gadget", "1.0.0")]);
    scene.sandbox.require("app", &[("acme/widget", "1.0.0")]);
    scene.sandbox.require("app/tests", &[("acme/gadget", "1.0.0")]);
    scene.sandbox.write("app/tests/a.tftest.hcl", "run \"a\" {\n  module {\n    source = \"./tests\"\n  }\n}\n");
    scene.run("publish app --to STORE").success();
    scene.run("lock app --from STORE").success();
    assert_eq!(scene.sandbox.sh("find app -name '*.lock.hcl'").stdout, "app/.terraform.lock.hcl\n");
    scene.sandbox.use_mirror(&scene.store());
    scene.sandbox.tofu("-chdir=app init -lockfile=readonly").success().stdout_has("Installed acme/gadget");
}

#[test]
fn what_is_direct_is_not_mirrored_or_missed_and_tofu_gets_it_from_its_origin() {
    let scene = Scene::with_git_hosts(&[("acme/widget", "1.0.0"), ("corp/gadget", "1.0.0")]);
    scene.commit("net", "v1", &[("main.tf", "")]);
    scene.sandbox.require("app", &[("acme/widget", "1.0.0"), ("corp/gadget", "1.0.0")]);
    scene.calls("app", &["git@github.com:acme/net.git?ref=v1"]);
    scene.sandbox.write("app/tofumirror.hcl", r#"direct = ["GitHub.com/acme", "registry.opentofu.org/corp"]"#);

    let run = scene.run("publish app --modules=all --json --to STORE").success();
    assert_eq!(selected(&run), ["acme/widget 1.0.0"]);
    assert_eq!(scene.origin.traffic().count(|it| it.path.contains("corp") || it.path.starts_with("/git/")), 0);
    scene.sandbox.configure(&scene.run("config app --from STORE").success().stdout);
    scene.origin.traffic().reset();
    scene.sandbox.tofu("-chdir=app init").success().stdout_has("Installed corp/gadget");
    assert_eq!(scene.origin.traffic().count(|request| request.path.contains("widget")), 0);

    scene.run("lock app --modules=all --from STORE").success();
    assert!(scene.sandbox.read("app/.terraform.lock.hcl").contains("corp/gadget"));
    assert_messages!(scene.run("check app --modules=all --from STORE").success(), @"
    warning: `app` is checked only as far as its lock file goes, because the module `m0` at app/main.tf:1 was not read; it is `direct`, so let `init` lock its providers
    checked 1 root module: 1 ok
    ");
    scene.sandbox.write("app/tofumirror.hcl", r#"direct = ["github.com/acm", "registry.opentofu.org/cor"]"#);
    let check = scene.run("check app --modules=all --json --from STORE").exits(1);
    assert_eq!(check.column("status").iter().filter(|status| *status == "missing").count(), 2);
}

#[test]
fn for_is_a_setting_that_the_flag_overrides() {
    let scene = Scene::with(&[("acme/widget", "1.0.0")]);
    scene.sandbox.write("tofumirror.hcl", "for = \"terraform\"\n");
    assert_eq!(scene.run("build --json").success().column("address"), ["registry.terraform.io/acme/widget"]);
    assert_eq!(scene.run("build --json --for tofu").success().column("address"), ["registry.opentofu.org/acme/widget"]);
}

#[test]
fn one_cause_in_many_roots_is_said_once_with_a_count_and_a_remedy() {
    let scene = Scene::with_git_hosts(&[]);
    for number in 10..30 {
        scene.sandbox.require(&format!("tree/locked{number}"), &[("acme/widget", "1.0.0")]);
        let lock = entry("registry.terraform.io/acme/widget", "1.0.0", &[]);
        scene.sandbox.write(&format!("tree/locked{number}/.terraform.lock.hcl"), lock);
        scene.sandbox.write(&format!("tree/calling{number}/main.tf"), call("net", "acme/net/aws", ""));
    }
    let run = scene.run("check tree --for tofu --set tree").success();
    for remedy in ["lock --migrate", "only `check --from`"] {
        assert_eq!(run.stderr.matches(remedy).count(), 1, "{run}");
    }
    assert!(run.stderr.lines().count() < 10, "{run}");
    assert_messages!(run, @"
    warning: `tree/calling10` has no lock file and may need more providers, because the module `net` at tree/calling10/main.tf:1 was not read; only `check --from` reads modules
      also in 19 more places, such as: tree/calling11, tree/calling12, tree/calling13, tree/calling14, tree/calling15 (`--verbose` shows each)
    warning: tree/locked10: registry.opentofu.org/acme/widget 1.0.0: the lock file was written by terraform, and tofu would not keep all its versions; if you still use Terraform, leave out `--for` and the `for` setting, so that the lock file decides; to switch, run `tofumirror lock --migrate` on this root module, which keeps the versions and replaces the hashes
      also in 19 more places, such as: tree/locked11, tree/locked12, tree/locked13, tree/locked14, tree/locked15 (`--verbose` shows each)
    checked 40 root modules: 40 ok
    ");
    let verbose = scene.run("check tree --for tofu --set tree --verbose").success();
    assert_eq!(verbose.stderr.matches("only `check --from`").count(), 20);
    let warnings = scene.run("check tree --for tofu --set tree --json").success().column("warnings");
    assert_eq!(warnings.iter().filter(|list| list.contains("lock --migrate")).count(), 20);
}
