//! `list`, `check` and `lock --trust-mirror` read only a network mirror's JSON, if that is enough.

use std::fs;

use serde_json::{Value, json};
use testkit::Release;

use crate::messages::assert_messages;
use crate::scene::Scene;
use crate::serve::Served;

const LOCK: &str = ".terraform.lock.hcl";
const LIST: &str = "registry.opentofu.org/acme/widget/1.0.0.json";

/// A static mirror whose JSON has only `h1:` hashes, as tofu writes it, and the URL of that mirror.
fn static_mirror() -> (Scene, String) {
    let scene = Scene::with(&[("acme/widget", "1.0.0")]);
    scene.run(&format!("export --format filesystem-mirror --output {}", scene.origin.files().display())).success();
    scene.origin.traffic().reset();
    let url = scene.origin.url("/files/");
    (scene, url)
}

fn version_list(scene: &Scene) -> Value {
    serde_json::from_slice(&fs::read(scene.origin.files().join(LIST)).unwrap()).unwrap()
}

fn downloads(scene: &Scene) -> usize {
    scene.origin.traffic().count(|request| request.path.rsplit('.').next() == Some("zip"))
}

#[test]
fn what_only_the_zip_could_tell_is_null() {
    let (scene, url) = static_mirror();
    let list = scene.run(&format!("list --json --from {url}")).success().json();
    let package = |platform| json!({ "platform": platform, "digest": null, "size": null });
    assert_eq!(list["items"][0]["packages"], json!([package("linux_amd64"), package("linux_arm64")]));
    assert_eq!((&list["items"][0]["status"], &list["items"][0]["digest"]), (&json!("present"), &Value::Null));
    assert_eq!(downloads(&scene), 0);

    scene.run(&format!("verify --from {url}")).success();
    assert_eq!(downloads(&scene), 2);
}

#[test]
fn a_trusted_mirror_gives_a_lock_file_that_tofu_and_check_accept() {
    let (scene, url) = static_mirror();
    scene.run(&format!("lock . --trust-mirror --from {url} --layout empty")).success();
    assert_eq!(scene.run(&format!("check . --json --from {url}")).success().column("status"), ["ok"]);
    assert_eq!(downloads(&scene), 0);
    assert_eq!(scene.sandbox.read(LOCK).matches("\"h1:").count(), 2);

    scene.sandbox.configure(&scene.run(&format!("config --from {url}")).success().stdout);
    scene.sandbox.tofu("init -lockfile=readonly").success();
}

#[test]
fn check_does_not_pass_the_lock_file_of_another_build() {
    let (scene, url) = static_mirror();
    scene.origin.add(&Release::new("acme/widget", "1.0.0").entry("rebuilt", ""));
    scene.sandbox.tofu("providers lock -platform=linux_amd64").success();
    assert_eq!(scene.run(&format!("check . --json --from {url}")).exits(1).column("status"), ["missing"]);

    let before = scene.sandbox.read(LOCK);
    scene.run(&format!("lock . --trust-mirror --from {url} --layout empty")).exits(3);
    assert_eq!(scene.sandbox.read(LOCK), before);
}

#[test]
fn zips_are_downloaded_only_when_the_json_cannot_confirm_the_lock_file() {
    let (scene, url) = static_mirror();
    scene.sandbox.tofu("providers lock -platform=linux_amd64").success();
    scene.sandbox.sh(&format!("sed -i /h1:/d {LOCK}")).success();
    scene.origin.traffic().reset();
    let lock = scene.run(&format!("lock . --json --trust-mirror --from {url} --layout empty")).success();
    assert_eq!((lock.column("status"), downloads(&scene)), (vec!["updated".to_owned()], 2));
}

#[test]
fn a_mirror_without_hashes_has_to_be_downloaded() {
    let (scene, url) = static_mirror();
    scene.sandbox.tofu("providers lock -platform=linux_amd64").success();
    let list = scene.origin.files().join(LIST);
    scene.sandbox.sh(&format!("sed -i /h1:/d {}", list.display())).success();
    scene.origin.traffic().reset();
    scene.run(&format!("check . --from {url}")).success();
    assert_eq!(downloads(&scene), 2);
    assert_messages!(scene.run(&format!("lock . --trust-mirror --from {url} --layout empty")).success(), @"
    warning: registry.opentofu.org/acme/widget 1.0.0: the mirror does not list exactly one `h1:` hash for each package, so the packages are downloaded
    warning: registry.opentofu.org/acme/widget 1.0.0: this copy of the release is unsigned: the mirror that it was read from has no checksum list or signature for it
    1 updated
    ");
    assert_eq!(scene.sandbox.read(LOCK).matches("\"h1:").count(), 2);
}

#[test]
fn one_platforms_h1_is_enough_only_beside_the_publishers_checksum_list() {
    let (scene, url) = static_mirror();
    scene.sandbox.tofu("providers lock -platform=linux_amd64").success();
    scene.origin.traffic().reset();
    assert_messages!(scene.run(&format!("check . --from {url}")).success(), @"
    warning: registry.opentofu.org/acme/widget 1.0.0: .terraform.lock.hcl:4 has no `h1:` hash for linux_arm64; run `tofumirror lock` on this root module
    checked 1 root module: 1 ok
    ");
    assert_eq!(downloads(&scene), 0);
    assert_messages!(scene.run(&format!("check . --platform all --from {url}")).exits(1), @"
    error: registry.opentofu.org/acme/widget 1.0.0: .terraform.lock.hcl:4 has no `h1:` hash for linux_arm64
      hint: run `tofumirror lock` on this root module
    checked 1 root module: 1 missing
    ");

    scene.sandbox.remove(LOCK);
    scene.run(&format!("lock . --platform linux_amd64 --from {url}")).success();
    assert_messages!(scene.run(&format!("check . --from {url}")).exits(1), @"
    error: registry.opentofu.org/acme/widget 1.0.0: .terraform.lock.hcl:4 has no `zh:` hash for linux_arm64
      hint: run `tofumirror lock` on this root module
    checked 1 root module: 1 missing
    ");
}

#[test]
fn a_copied_h1_does_not_get_another_zip_into_the_lock_file() {
    let (scene, url) = static_mirror();
    scene.run(&format!("lock . --platform linux_amd64 --from {url}")).success();
    let (locked, before) =
        (version_list(&scene)["archives"]["linux_amd64"]["hashes"][0].clone(), scene.sandbox.read(LOCK));

    let other = scene.origin.add(&Release::new("acme/widget", "1.0.0").entry("rebuilt", ""));
    let other = &other.packages["linux_amd64"];
    fs::copy(&other.path, scene.origin.files().join("other.zip")).unwrap();
    let archive = json!({ "url": "/files/other.zip", "hashes": [locked, other.digest().replace("sha256:", "zh:")] });
    fs::write(scene.origin.files().join(LIST), json!({ "archives": { "linux_amd64": archive } }).to_string()).unwrap();
    scene.run(&format!("lock . --trust-mirror --from {url}")).exits(3);
    assert_eq!(scene.sandbox.read(LOCK), before);
}

#[test]
fn a_version_without_packages_fails_every_command() {
    let (scene, url) = static_mirror();
    fs::write(scene.origin.files().join(LIST), r#"{"archives":{}}"#).unwrap();
    let mut runs = Vec::new();
    for command in ["list", "check", "verify", "lock", "lock --trust-mirror"] {
        runs.push(scene.run(&format!("{command} . --from {url}")).exits(1));
    }
    assert_messages!(runs, @"
    $ tofumirror list . --from https://localhost:[PORT]/files/
    error: registry.opentofu.org/acme/widget 1.0.0: `registry.opentofu.org/acme/widget:1.0.0` has no packages
      hint: run `tofumirror publish` again to restore it, or import the bundle that has it
    1 failed

    $ tofumirror check . --from https://localhost:[PORT]/files/
    error: registry.opentofu.org/acme/widget 1.0.0: `registry.opentofu.org/acme/widget:1.0.0` has no packages
      hint: run `tofumirror publish` again to restore it, or import the bundle that has it
    checked 1 root module: 1 missing

    $ tofumirror verify . --from https://localhost:[PORT]/files/
    warning: registry.opentofu.org/acme/widget 1.0.0: this copy of the release is unsigned: the mirror that it was read from has no checksum list or signature for it
    error: registry.opentofu.org/acme/widget 1.0.0: `registry.opentofu.org/acme/widget:1.0.0` has no packages
      hint: run `tofumirror publish` again to restore it, or import the bundle that has it
    1 failed

    $ tofumirror lock . --from https://localhost:[PORT]/files/
    error: registry.opentofu.org/acme/widget 1.0.0: `registry.opentofu.org/acme/widget:1.0.0` has no packages
      hint: run `tofumirror publish` again to restore it, or import the bundle that has it
    1 failed

    $ tofumirror lock --trust-mirror . --from https://localhost:[PORT]/files/
    error: registry.opentofu.org/acme/widget 1.0.0: `registry.opentofu.org/acme/widget:1.0.0` has no packages
      hint: run `tofumirror publish` again to restore it, or import the bundle that has it
    1 failed
    ");
}

#[test]
fn a_listing_without_sizes_is_enough_for_a_delta() {
    let scene = Scene::with(&[("acme/widget", "1.0.0")]);
    scene.run("export --output a.tar").success();
    let served = Served::start(&scene, "a.tar");
    let list = scene.run(&format!("list --json --from https://{}/providers/", served.host)).success();
    scene.sandbox.write("inside.json", list.stdout);
    scene.run("export --since inside.json --output by-list.tar").success();
    scene.run("export --since a.tar --output by-bundle.tar").success();
    scene.sandbox.sh("cmp by-list.tar by-bundle.tar && ! cmp a.tar by-list.tar").success();
}

#[test]
fn serve_lists_enough_for_a_zip_with_folder_entries() {
    let scene = Scene::with(&[("acme/widget", "1.0.0")]);
    scene.origin.add(&Release::new("acme/widget", "1.0.0").entry("docs/", ""));
    scene.run("build").success();
    scene.run("lock . --from ./.tofumirror").success();
    let served = Served::start(&scene, ".tofumirror");
    let from = format!("--from https://{}/providers/ --platform linux_amd64 --verbose", served.host);
    scene.run(&format!("check . {from}")).success().stderr_has("1.0.0.json").lacks(".zip").lacks("warning");
    let before = scene.sandbox.read(LOCK);
    scene.run(&format!("lock . --trust-mirror {from}")).success();
    assert_eq!(scene.sandbox.read(LOCK), before);
}

#[test]
fn a_listed_name_that_is_not_a_valid_version_is_reported_as_skipped() {
    let scene = Scene::with(&[]);
    scene.origin.add(&testkit::Release::new("acme/widget", "v1.2.0"));
    scene.origin.reply("/old/registry.opentofu.org/acme/widget/index.json", 200, &[], r#"{"versions":{"v1.2.0":{}}}"#);
    let (from, skipped) = (format!("--from {}", scene.origin.url("/old/")), "\"v1.2.0\" is listed, but was skipped");
    let mut runs = Vec::new();
    for (constraint, from) in [("~> 1.2", ""), ("1.2.0", ""), ("~> 1.2", &from), ("1.2.0", &from)] {
        scene.sandbox.require(".", &[("acme/widget", constraint)]);
        let run = scene.run(&format!("publish --to STORE {from}")).exits(1).lacks("no versions are available");
        runs.push(run.stderr_has(skipped));
    }
    assert_messages!(runs, @r#"
    $ tofumirror publish --to localhost:[PORT]/mirror
    error: registry.opentofu.org/acme/widget: no version matches `~> 1.2` (versions.tf:3); "v1.2.0" is listed, but was skipped because it is not a valid version
      hint: tofu does not accept the leading letter either; the source must list the version as `1.2.0`
    publishing to `localhost:[PORT]/mirror`
    1 failed

    $ tofumirror publish --to localhost:[PORT]/mirror
    error: registry.opentofu.org/acme/widget 1.2.0: `registry.opentofu.org` has no version 1.2.0; "v1.2.0" is listed, but was skipped because it is not a valid version
      hint: tofu does not accept the leading letter either; the source must list the version as `1.2.0`
    publishing to `localhost:[PORT]/mirror`
    1 failed

    $ tofumirror publish --to localhost:[PORT]/mirror --from https://localhost:[PORT]/old/
    error: registry.opentofu.org/acme/widget: no version matches `~> 1.2` (versions.tf:3); "v1.2.0" is listed, but was skipped because it is not a valid version
      hint: tofu does not accept the leading letter either; the source must list the version as `1.2.0`
    publishing to `localhost:[PORT]/mirror`
    1 failed

    $ tofumirror publish --to localhost:[PORT]/mirror --from https://localhost:[PORT]/old/
    error: registry.opentofu.org/acme/widget 1.2.0: the network mirror does not have https://localhost:[PORT]/old/registry.opentofu.org/acme/widget/1.2.0.json; "v1.2.0" is listed, but was skipped because it is not a valid version
      hint: tofu does not accept the leading letter either; the source must list the version as `1.2.0`
    publishing to `localhost:[PORT]/mirror`
    1 failed
    "#);
    scene.run(&format!("list {from}")).success().stderr_has(skipped);

    scene.origin.add_module(&testkit::Module::new("acme/net/aws", "release-1").location("/absent.zip"));
    scene.sandbox.write("app/main.tf", crate::modules::call("net", "acme/net/aws", ">= 1.0"));
    let run = scene.run("build app --modules").exits(1).lacks("no versions are available");
    assert_messages!(run, @r#"
    warning: `registry.opentofu.org/acme/net/aws` lists "release-1", which is not a valid version
    error: registry.opentofu.org/acme/net/aws: no version matches `>= 1.0` (app/main.tf:1); "release-1" is listed, but was skipped because it is not a valid version
    writing to `.tofumirror`
    1 failed
    "#);
}
