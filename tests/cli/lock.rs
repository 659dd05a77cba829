//! `lock` writes what tofu and Terraform would, using only the mirror.

use std::os::unix::fs::PermissionsExt;

use testkit::{Front, Release};

use crate::messages::assert_messages;
use crate::scene::Scene;
use crate::widget::{LOCK, entry};

const LINUX: &str = "-platform=linux_amd64 -platform=linux_arm64";

/// Publishes `app`, and compares our lock with the one that the program takes from the origin.
#[track_caller]
fn assert_locks_like(program: &str, scene: &Scene) {
    scene.sandbox.run(program, "-chdir=app get").success();
    scene.sandbox.run(program, &format!("-chdir=app providers lock {LINUX}")).success();
    let theirs = scene.sandbox.read(LOCK);
    scene.sandbox.remove(LOCK);
    scene.run(&format!("publish app --for {program} --to STORE --layout elsewhere")).success();
    scene.origin.stop();
    scene.run(&format!("lock app --for {program} --from STORE")).success();
    assert_eq!(scene.sandbox.read(LOCK), theirs);
}

/// Several constraints from several places, none at all, directory entries, a prerelease and another host.
fn varied_root() -> Scene {
    let scene = Scene::with(&[]);
    for release in [
        Release::new("acme/widget", "1.0.0"),
        Release::new("acme/widget", "1.4.0"),
        Release::new("acme/widget", "1.9.0"),
        Release::new("acme/folders", "2.0.0").entry("docs/", "").entry("docs/index.md", "text").entry("empty/", ""),
        Release::new("acme-labs/early", "0.1.0-rc.1"),
        Release::new("hashicorp/implied", "3.0.0"),
        Release::new("team/private", "1.0.0"),
    ] {
        scene.origin.add(&release);
    }
    let needs = [
        ("Acme/Widget", "~> 1, >= 0.5, != 0.7"),
        ("acme/folders", ""),
        ("acme-labs/early", "= 0.1.0-rc.1"),
        ("origin.example.com/team/private", "~> 1.0.0"),
    ];
    scene.sandbox.require("app", &needs);
    scene.sandbox.write("app/main.tf", "module \"child\" { source = \"./child\" }\nresource \"implied_x\" \"y\" {}\n");
    scene.sandbox.require("app/child", &[("acme/widget", ">= 0.5.0, <= 1.4, < 1.5, > 1, >= 1, ~> 1.4")]);
    scene
}

#[test]
fn the_lock_file_is_identical_to_the_one_tofu_writes() {
    assert_locks_like("tofu", &varied_root());
}

#[test]
fn the_lock_file_is_identical_to_the_one_terraform_writes() {
    assert_locks_like("terraform", &varied_root());
}

#[test]
fn the_lock_file_of_an_unsigned_release_is_identical_to_the_one_tofu_writes() {
    let scene = Scene::with(&[]);
    scene.origin.add(&Release::new("acme/widget", "1.0.0").offer(&[]));
    scene.sandbox.require("app", &[("acme/widget", "1.0.0")]);
    assert_locks_like("tofu", &scene);
}

#[test]
fn init_changes_nothing_with_or_without_a_plugin_cache() {
    let scene = Scene::with(&[]);
    scene.origin.add(&Release::new("acme/widget", "1.0.0").entry("docs/", ""));
    scene.sandbox.require("app", &[("acme/widget", "~> 1.0")]);
    scene.run("publish app --to STORE").success();
    scene.origin.stop();
    scene.run("lock app --from STORE").success().stdout_has("added registry.opentofu.org/acme/widget 1.0.0");
    let lock = scene.sandbox.read(LOCK);
    assert_eq!(scene.sandbox.path(LOCK).metadata().unwrap().permissions().mode() & 0o700, 0o600);

    scene.sandbox.use_mirror(&scene.store());
    scene.sandbox.write("cache/.keep", "");
    let cache = scene.sandbox.path("cache");
    for (flags, cache) in [("", "".as_ref()), ("-lockfile=readonly", &*cache), ("-lockfile=readonly", &*cache)] {
        let init = scene.sandbox.command("tofu").args(&format!("-chdir=app init {flags}"));
        init.env("TF_PLUGIN_CACHE_DIR", cache).run().success().lacks("Warning");
        assert_eq!(scene.sandbox.read(LOCK), lock);
        scene.sandbox.remove("app/.terraform");
    }
}

#[test]
fn the_platforms_do_not_depend_on_the_host() {
    let scene = Scene::with(&[]);
    scene.origin.add(&Release::new("acme/widget", "1.0.0").platforms(&[
        "darwin_arm64",
        "linux_amd64",
        "windows_amd64",
    ]));
    scene.sandbox.require("app", &[("acme/widget", "1.0.0")]);
    scene.sandbox.tofu("-chdir=app providers lock -platform=darwin_arm64 -platform=windows_amd64").success();
    let theirs = scene.sandbox.read(LOCK);
    scene.sandbox.remove(LOCK);
    scene.run("publish app --to STORE --platform all").success();
    scene.run("lock app --from STORE --platform darwin_arm64,windows_amd64").success();
    assert_eq!(scene.sandbox.read(LOCK), theirs);

    // As if made on a Mac: the missing platform is added, and nothing is lost.
    assert_eq!(scene.run("lock app --from STORE --json").success().column("status"), ["updated"]);
    assert_eq!(scene.sandbox.read(LOCK).matches("h1:").count(), 3);
    scene.sandbox.use_mirror(&scene.store());
    scene.sandbox.tofu("-chdir=app init -lockfile=readonly").success();
}

#[test]
fn a_mirror_made_with_oras_gives_the_hashes_of_its_own_zips() {
    let scene = Scene::with(&[]);
    let assets = scene.origin.add(&Release::new("acme/widget", "1.0.0").entry("docs/", ""));
    scene.push_widget_with_oras("1.0.0", &assets);
    scene.sandbox.require("app", &[("acme/widget", "1.0.0")]);
    scene.sandbox.tofu(&format!("-chdir=app providers lock {LINUX}")).success();
    let theirs = scene.sandbox.read(LOCK);
    assert_eq!(scene.run("lock app --from STORE --json").success().column("status"), ["unchanged"]);

    scene.sandbox.remove(LOCK);
    assert_messages!(scene.run("lock app --from STORE --trust-mirror").exits(1), @"
    error: app: registry.opentofu.org/acme/widget 1.0.0: `localhost:[PORT]/mirror/acme/widget:1.0.0` does not record `h1:` hashes, as is usual for a mirror made with oras
      hint: leave out `--trust-mirror`
    1 failed
    ");
    assert_messages!(scene.run("lock app --from STORE").success(), @"
    warning: app: registry.opentofu.org/acme/widget 1.0.0: this copy of the release is unsigned: the mirror that it was read from has no checksum list or signature for it
    1 added
    ");
    let is_mirrored = |line: &&str| {
        !line.contains("zh:")
            || ["linux_amd64", "linux_arm64"].iter().any(|it| line.contains(&assets.packages[*it].sha256))
    };
    assert_eq!(scene.sandbox.read(LOCK), theirs.split_inclusive('\n').filter(is_mirrored).collect::<String>());
}

#[test]
fn every_kind_of_store_gives_the_same_lock() {
    let scene = Scene::mirrored_widgets(&["1.0.0"]);
    scene.sandbox.require("app", &[("acme/widget", "1.0.0")]);
    scene.run("export app --output set.tar --layout .tofumirror").success();
    scene.run("export app --output ./files --format filesystem-mirror").success();
    let lock_from = |store: &str| {
        scene.run(&format!("lock app --from {store} --layout cache")).success();
        let lock = scene.sandbox.read(LOCK);
        scene.sandbox.remove(LOCK);
        scene.sandbox.remove("cache");
        lock
    };
    let lock = lock_from("STORE");
    assert_eq!([lock_from("set.tar"), lock_from(".tofumirror")], [lock.as_str(); 2]);
    // A filesystem mirror has no checksum list, and so only its own zips' hashes.
    let fewer = lock_from("./files");
    assert!(fewer.matches("h1:").count() == 2 && fewer.lines().all(|line| lock.contains(line)), "{fewer}");
}

#[test]
fn a_locked_version_stays_until_an_upgrade() {
    let scene = Scene::mirrored_widgets(&["1.0.0", "1.1.0", "2.0.0"]);
    scene.origin.add(&Release::new("acme/widget", "1.2.0"));
    scene.lock_widget("app", "~> 1.0", "1.0.0", &[]);
    assert_eq!(scene.run("lock app --from STORE --json").success().column("version"), ["1.0.0"]);
    assert_eq!(scene.run("lock app --from STORE --json --upgrade").success().column("version"), ["1.1.0"]);

    let before = scene.sandbox.read(LOCK);
    scene.sandbox.require("app", &[("acme/widget", "~> 2.0")]);
    assert_messages!(scene.run("lock app --from STORE").exits(1), @"
    error: app: registry.opentofu.org/acme/widget: it is locked at 1.1.0, which does not match `~> 2.0` (app/versions.tf:3)
      hint: run `tofumirror lock --upgrade` on this root module, or to move only this provider, `tofumirror upgrade registry.opentofu.org/acme/widget`
    1 failed
    ");
    assert_eq!(scene.sandbox.read(LOCK), before);
    scene.run("lock app --from STORE --upgrade").success();
    let ours = scene.sandbox.read(LOCK);
    scene.sandbox.remove(LOCK);
    scene.sandbox.tofu(&format!("-chdir=app providers lock {LINUX}")).success();
    assert_eq!(ours, scene.sandbox.read(LOCK));
}

#[test]
fn a_check_or_a_dry_run_writes_nothing() {
    let scene = Scene::mirrored_widgets(&["1.0.0", "1.1.0"]);
    scene.sandbox.require("app", &[("acme/widget", "1.0.0")]);
    assert_eq!(scene.run("lock app --from STORE --check --json").exits(1).column("status"), ["outdated"]);
    assert_messages!(scene.run("lock app --from STORE --dry-run").success(), @"
    plan: app: write `app/.terraform.lock.hcl`
    1 added (dry run: nothing was changed)
    ");
    let lock = scene.sandbox.command("tofumirror").args("lock app --from").arg(scene.store());
    lock.env("TOFUMIRROR_DRY_RUN", "1").run().success();
    assert!(!scene.sandbox.path(LOCK).exists());

    scene.run("lock app --from STORE").success();
    let before = scene.sandbox.read(LOCK);
    scene.run("lock app --from STORE --check").success();
    scene.sandbox.require("app", &[("acme/widget", "~> 1.0")]);
    assert_messages!(scene.run("lock app --from STORE --check --upgrade").exits(1), @"
    error: app: registry.opentofu.org/acme/widget 1.1.0: the lock file is out of date
      hint: run `tofumirror lock` without `--check`
    1 outdated
    ");
    assert_eq!(scene.sandbox.read(LOCK), before);
}

#[test]
fn a_migration_keeps_every_version_and_no_hash() {
    let scene = Scene::with(&[]);
    for source in ["acme/widget", "hashicorp/gadget"] {
        scene.origin.add(&Release::new(&format!("registry.terraform.io/{source}"), "1.0.0"));
        scene.origin.add(&Release::new(source, "1.0.0"));
        scene.origin.add(&Release::new(source, "1.1.0"));
    }
    scene.sandbox.require("app", &[("acme/widget", "~> 1.0"), ("hashicorp/gadget", "~> 1.0")]);
    scene.sandbox.run("terraform", &format!("-chdir=app providers lock {LINUX}")).success();
    let terraforms = scene.sandbox.read(LOCK);
    assert_eq!(scene.run("publish app --to STORE --json").success().column("version"), ["1.0.0"; 4]);

    assert_messages!(scene.run("check app --for tofu --from STORE").success(), @"
    warning: app: registry.opentofu.org/acme/widget 1.0.0: the lock file was written by terraform, and tofu would not keep all its versions; if you still use Terraform, leave out `--for` and the `for` setting, so that the lock file decides; to switch, run `tofumirror lock --migrate` on this root module, which keeps the versions and replaces the hashes
    checked 1 root module: 2 ok
    ");
    assert_messages!(scene.run("lock app --for tofu --from STORE").exits(1), @"
    error: app: registry.opentofu.org/acme/widget: the lock file was written by terraform
      hint: if you still use Terraform, leave out `--for` and the `for` setting, so that the lock file decides; to switch, run `tofumirror lock --migrate` on this root module, which keeps the versions and replaces the hashes
    2 failed
    ");
    assert_eq!(scene.sandbox.read(LOCK), terraforms);
    assert_eq!(scene.run("lock app --from STORE --migrate --json").success().column("version"), ["1.0.0"; 2]);
    let ours = scene.sandbox.read(LOCK);
    let mut old_hashes = terraforms.lines().filter(|line| line.contains("h1:"));
    assert!(terraforms.contains("h1:"), "{terraforms}");
    assert!(!ours.contains("terraform.io") && old_hashes.all(|line| !ours.contains(line)), "{ours}");

    assert_messages!(scene.run("lock app --from STORE --migrate").success(), @"2 unchanged");
    assert_eq!(scene.sandbox.read(&format!("{LOCK}.terraform")), terraforms);
    scene.sandbox.use_mirror(&scene.store());
    scene.sandbox.tofu("-chdir=app init").success().stdout_has("acme/widget v1.0.0");
    assert_eq!(scene.sandbox.read(LOCK), ours);
}

#[test]
fn a_folder_with_only_a_terraform_lock_is_mirrored_for_tofu_and_migrated() {
    let scene = Scene::widgets(&["1.0.0", "1.1.0"]);
    scene.sandbox.write("app/terragrunt.hcl", "");
    scene.sandbox.write(LOCK, entry("registry.terraform.io/acme/widget", "1.0.0", &[]));
    let alone = scene.run(&format!("build {LOCK} --dry-run --json")).success();
    assert_eq!(alone.column("address"), ["registry.terraform.io/acme/widget"]);
    scene.run("publish app --to STORE").success();
    let report = scene.run("lock app --from STORE --migrate").success();
    report.stdout_has("updated registry.opentofu.org/acme/widget 1.0.0").lacks("terraform.io");
    assert!(scene.sandbox.path(&format!("{LOCK}.terraform")).exists());
}

#[test]
fn an_entry_is_dropped_only_when_every_module_was_read() {
    let scene = Scene::with(&[("acme/widget", "1.0.0"), ("acme/gadget", "1.0.0")]);
    scene.run("publish --to STORE").success();
    scene.sandbox.require("app", &[("acme/widget", "1.0.0")]);
    scene.sandbox.write(LOCK, entry("registry.opentofu.org/acme/gadget", "1.0.0", &[]));
    scene.sandbox.write("app/main.tf", "module \"far\" { source = \"git::https://origin.example.com/far.git\" }\n");
    let kept = scene.run("lock app --modules=false --from STORE --json").success();
    assert_messages!(kept, @"
    warning: `app` keeps its lock entries, but may be missing providers and constraints, because git::origin.example.com/far HEAD was not read; publish it to the mirror, without `modules = false`
    1 added, 1 updated
    ");
    assert_eq!(kept.column("status"), ["updated", "added"]);

    scene.sandbox.remove("app/main.tf");
    assert_eq!(scene.run("lock app --from STORE --json").success().column("status"), ["removed", "unchanged"]);
    assert!(!scene.sandbox.read(LOCK).contains("gadget"));
}

#[test]
fn a_root_that_fails_keeps_its_file_and_stops_no_other() {
    let scene = Scene::mirrored_widgets(&["1.0.0"]);
    scene.sandbox.require("app", &[("acme/widget", "1.0.0"), ("acme/gadget", "2.0.0")]);
    scene.sandbox.require("other", &[("acme/widget", "1.0.0")]);
    assert_messages!(scene.run("lock app other --from STORE").exits(1), @r#"
    error: app: registry.opentofu.org/acme/gadget: no version matches `2.0.0` (app/versions.tf:7); no versions are available
    error: app: registry.opentofu.org/acme/widget 1.0.0: the lock file was not updated, because another of its providers failed
      hint: run `tofumirror publish` on this root module; if the mirror is published from a separate set, add to that: gadget-v2-0-0 = { source = "registry.opentofu.org/acme/gadget", version = "2.0.0" }
    1 added, 1 outdated, 1 failed
    "#);
    assert!(!scene.sandbox.path(LOCK).exists() && scene.sandbox.path("other/.terraform.lock.hcl").exists());
}

#[test]
fn a_file_argument_from_a_commit_hook_selects_its_root_module() {
    let scene = Scene::mirrored_widgets(&["1.0.0"]);
    scene.sandbox.require("app", &[("acme/widget", "1.0.0")]);
    scene.sandbox.write("app/main.tf", "");
    scene.sandbox.write("app/example/main.tf", "module \"app\" { source = \"../\" }\n");
    assert_eq!(scene.run("lock app/main.tf app/versions.tf --from STORE --json").success().column("root"), ["app"]);
}

#[test]
fn three_hundred_root_modules_need_no_more_requests_than_one() {
    let names: Vec<_> = (0..10).map(|number| format!("acme/tool{number}")).collect();
    let scene = Scene::with(&names.iter().map(|name| (name.as_str(), "1.0.0")).collect::<Vec<_>>());
    scene.run("publish --to STORE --layout elsewhere").success();
    for root in 0..300 {
        let range = format!(">= 0.{root}");
        let needs: Vec<_> = names.iter().map(|name| (name.as_str(), range.as_str())).collect();
        scene.sandbox.require(&format!("roots/{root}"), &needs);
    }
    let front = Front::start(&scene.registry);
    let cost = |arguments: &str| {
        front.traffic().reset();
        scene.run(&format!("{arguments} --from {}", front.store("mirror"))).success();
        let downloads = front.traffic().count(|request| request.method == "GET" && request.path.contains("/blobs/"));
        (front.traffic().requests().len(), downloads)
    };
    let (one, all) = (cost("lock roots/0 --layout one"), cost("lock roots --layout all"));
    assert!(all.0 <= one.0 && all.1 == 20, "one root: {one:?}; all: {all:?}");
    assert_eq!(scene.sandbox.read("roots/299/.terraform.lock.hcl").matches("h1:").count(), 20);
    assert_eq!(cost("lock roots --check --layout all").1, 0);
    assert_eq!(cost("lock roots --check --trust-mirror --layout new").1, 0);
    assert!(cost("check roots").0 <= cost("check roots/0").0);
}
