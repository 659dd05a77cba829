//! `minimum_age`, and the dates and URLs that a report has.

use std::fs::File;
use std::sync::LazyLock;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use testkit::{Archive, Assets, Fault, Key, Module, Release, Request};

use crate::git_host::commits;
use crate::messages::assert_messages;
use crate::modules::call;
use crate::scene::Scene;
use crate::widget::REPOSITORY;

const WEEK: &str = "minimum_age = \"7d\"\n";
const EXEMPT: &str = "minimum_age = \"7d\"\nprovider \"acme/widget\" {\n  minimum_age = \"0d\"\n}\n";
const OLD_COMMIT: &str = "GIT_COMMITTER_DATE=2021-01-01T00:00:00Z git commit -q --allow-empty -m Old";

pub(crate) static OLD_KEY: LazyLock<Key> = LazyLock::new(Key::backdated);

/// 2020-09-13T12:26:40Z.
fn long_ago() -> SystemTime {
    UNIX_EPOCH + Duration::from_secs(1_600_000_000)
}

/// Publishes a release that was signed and uploaded years ago.
pub(crate) fn add_old(scene: &Scene, release: Release) -> Assets {
    scene.origin.add(&release.signer(&OLD_KEY)).uploaded_at(long_ago())
}

fn add_widget(scene: &Scene, version: &str) -> Assets {
    add_old(scene, Release::new("acme/widget", version))
}

fn waiting(constraint: &str) -> Scene {
    let scene = Scene::with_git_hosts(&[]);
    scene.sandbox.require(".", &[("acme/widget", constraint)]);
    scene.sandbox.write("tofumirror.hcl", WEEK);
    scene
}

#[test]
fn a_range_skips_a_release_if_any_of_its_dates_is_recent() {
    let scene = waiting("~> 1.0");
    let touch = |path| File::open(path).unwrap().set_modified(SystemTime::now()).unwrap();
    add_widget(&scene, "0.9.0");
    add_widget(&scene, "1.0.0");
    scene.origin.add(&Release::new("acme/widget", "1.1.0")).uploaded_at(long_ago());
    touch(add_widget(&scene, "1.2.0").sums);
    touch(add_widget(&scene, "1.3.0").packages["linux_arm64"].path.clone());
    let run = scene.run("publish --to STORE --json").success();
    assert_messages!(run, @r#"
    warning: registry.opentofu.org/acme/widget 1.0.0: other versions were skipped as too new for `minimum_age = "7d"` at tofumirror.hcl:1: 1.3.0 (admitted on [TIME]), 1.2.0 (admitted on [TIME]), 1.1.0 (admitted on [TIME])
    publishing to `localhost:[PORT]/mirror`, with the settings in `tofumirror.hcl`
    1 added
    "#);
    assert_eq!(
        (run.column("version"), run.column("released_at")),
        (vec!["1.0.0".into()], vec!["2020-09-13T12:26:40Z".into()])
    );
    assert!(
        ["1.1.0 (admitted on", "1.2.0 (", "1.3.0 ("].iter().all(|it| run.column("warnings")[0].contains(it)),
        "{run}"
    );
    let traffic = scene.origin.traffic();
    assert_eq!((traffic.count(Request::is_zip_download), traffic.count(|it| it.path.contains("0.9.0"))), (2, 0));
}

#[test]
fn a_young_pin_is_refused_with_its_day_and_what_is_published_stays() {
    let scene = waiting("1.0.0");
    // 2100-01-01T00:00:00Z.
    add_widget(&scene, "1.0.0").uploaded_at(UNIX_EPOCH + Duration::from_hours(1_139_568));
    for command in ["publish --to STORE", "publish --to STORE --dry-run", "build", "export --output b.tar"] {
        let run =
            scene.run(&format!("{command} --json")).exits(1).stderr_has("tofumirror.hcl:1 admits it on 2100-01-08");
        assert_eq!((run.column("status"), run.column("version")), (vec!["refused".into()], vec!["1.0.0".into()]));
    }
    assert_eq!(scene.origin.traffic().count(Request::is_zip_download), 0);

    scene.sandbox.write("tofumirror.hcl", EXEMPT);
    scene.run("publish --to STORE").success();
    scene.run("export --output b.tar").success();
    scene.sandbox.write("tofumirror.hcl", WEEK);
    scene.run("publish --to STORE-second").exits(1).stdout_has("refused");
    scene.run("publish --to STORE --platform darwin_arm64").exits(1).stdout_has("refused");
    scene.sandbox.require("range", &[("acme/widget", "~> 1.0")]);
    scene.run("publish range --settings tofumirror.hcl --to STORE").success().lacks("warning");
    scene.sandbox.remove("range");
    scene.lose_widget_child("1.0.0");
    scene.run("publish --to STORE --layout empty").success().stdout_has("updated");
    scene.run("export --output c.tar --since b.tar").success();
    scene.run("export --output d.tar --since b.tar --platform linux_amd64,darwin_arm64").exits(1).stdout_has("refused");

    scene.origin.stop();
    for command in [
        "publish --to STORE",
        "import b.tar --to STORE-third",
        "publish --from STORE --to ./copy",
        "lock . --from STORE",
    ] {
        scene.run(command).success();
    }
}

#[test]
fn a_range_with_nothing_old_enough_names_the_release_that_comes_first() {
    let scene = waiting("~> 1.0");
    add_widget(&scene, "1.0.0").uploaded_at(SystemTime::now() - Duration::from_hours(48));
    add_widget(&scene, "1.1.0").uploaded_at(SystemTime::now());
    let run = scene.run("publish --to STORE").exits(1).stdout_has("refused");
    assert_messages!(run, @r#"
    error: registry.opentofu.org/acme/widget: every version that matches `~> 1.0` (versions.tf:3) is refused: 1.0.0 was released on [TIME], so `minimum_age = "7d"` at tofumirror.hcl:1 admits it on [TIME]
      hint: wait until then, or to admit it now, set `minimum_age = "0d"` in its `provider`, `module` or `tofu` block in the settings file
    publishing to `localhost:[PORT]/mirror`, with the settings in `tofumirror.hcl`
    1 refused
    "#);
    assert!(scene.registry.tags(REPOSITORY).is_empty());
}

#[test]
fn a_report_tells_what_entered_from_where_even_by_way_of_the_cache() {
    let scene = waiting("1.0.0");
    let assets = add_widget(&scene, "1.0.0");
    let zip = std::fs::read(&assets.packages["linux_amd64"].path).unwrap();
    let release = Release::new("acme/widget", "1.0.0").signer(&Key::backdated());
    let (token, url) = ("s3cret".repeat(40), scene.origin.url("/files/…/widget.zip"));
    let path = format!("/files/{token}/widget.zip");
    scene
        .origin
        .add(&release.platforms(&["linux_amd64"]).claim("download_url", format!("{path}?token=s3cret")))
        .uploaded_at(long_ago());
    scene.origin.reply(&path, 200, &[("last-modified", "Fri, 01 Jan 2021 00:00:00 GMT")], zip);
    let built = scene.run("build --json").success().lacks("s3cret").json();
    scene.origin.stop();
    let published = scene.run("publish --to STORE --platform linux_amd64 --json").success().json();
    for item in [&built["items"][0], &published["items"][0]] {
        assert_eq!(
            (&item["downloads"][0]["url"], &item["released_at"]),
            (&url.as_str().into(), &"2021-01-01T00:00:00Z".into())
        );
    }
    scene.sandbox.use_mirror(&scene.store());
    scene.sandbox.tofu("init").success();
    let listed = scene.run("list --from STORE --json").success().json();
    let item = &listed["items"][0];
    assert!(item["downloads"][0].is_null() && item["released_at"].is_null() && item["h1"] == built["items"][0]["h1"]);
    assert!(scene.sandbox.read(".terraform.lock.hcl").contains(item["h1"]["linux_amd64"].as_str().unwrap()));
}

#[test]
fn a_module_is_dated_by_its_commit_or_by_its_archive() {
    let scene = Scene::with_git_hosts(&[]);
    let module = |version| Module::new("acme/net/aws", version).file("main.tf", "");
    scene.origin.add_module(&module("1.0.0"));
    scene.origin.add_module(&module("1.1.0").archive(Archive::Zip));
    scene.commit("net", "v1.2.0", &[("main.tf", "")]);
    scene.origin.add_module(&module("1.2.0").location("git::https://github.com/acme/net.git?ref=v1.2.0"));
    scene.sandbox.write("main.tf", call("net", "acme/net/aws", "~> 1.0"));
    scene.sandbox.write("tofumirror.hcl", WEEK);
    // As for a signed URL, which is valid only for GET.
    scene.origin.traffic().inject(|_, method, _| (method == "HEAD").then_some(Fault::Status(403)));
    let run = scene.run("publish --modules --to STORE --json").success();
    assert_messages!(run, @r#"
    warning: registry.opentofu.org/acme/net/aws 1.0.0: other versions were skipped as too new for `minimum_age = "7d"` at tofumirror.hcl:1: 1.2.0 (admitted on [TIME]), 1.1.0 (admitted on [TIME])
    publishing to `localhost:[PORT]/mirror`, with the settings in `tofumirror.hcl`
    1 added
    "#);
    assert_eq!(
        (run.column("version"), run.column("released_at")),
        (vec!["1.0.0".into()], vec!["2020-01-01T00:00:00Z".into()])
    );
    scene.origin.traffic().assert_fault_fired();
    assert_eq!(scene.origin.traffic().count(|it| it.is_zip_download() && it.range.as_deref() != Some("bytes=0-0")), 0);

    scene.origin.reply("/undated.zip", 200, &[], "");
    scene.origin.add_module(&module("2.0.0").location(&scene.origin.url("/undated.zip")));
    scene.sandbox.write("main.tf", call("net", "acme/net/aws", "2.0.0"));
    assert_messages!(scene.run("publish --modules --to STORE").exits(1).stdout_has("refused"), @r#"
    error: registry.opentofu.org/acme/net/aws 2.0.0: every version that matches `2.0.0` (main.tf:1) is refused: 2.0.0 has no release date, because its origin sends no `Last-Modified` header, so it cannot satisfy `minimum_age = "7d"` at tofumirror.hcl:1
      hint: to admit it without a date, set `minimum_age = "0d"` in its `provider`, `module` or `tofu` block in the settings file
    publishing to `localhost:[PORT]/mirror`, with the settings in `tofumirror.hcl`
    1 refused
    "#);
}

#[test]
fn a_git_tag_waits_and_a_branch_stays_where_it_was() {
    let scene = Scene::with_git_hosts(&[]);
    let old = scene.in_repository(
        "net",
        &format!("git config uploadpack.allowFilter true; touch main.tf; git add -A; {OLD_COMMIT}; git rev-parse HEAD"),
    );
    scene.sandbox.write("tofumirror.hcl", format!("{WEEK}modules = \"all\"\n"));
    scene.calls(".", &["github.com/acme/net?ref=main"]);
    scene.run("publish --to STORE").success();

    scene.commit("net", "v2", &[("main.tf", "# new")]);
    // Without its file, only a fetch of the commit alone can succeed.
    scene.in_repository("net", "id=$(git rev-parse HEAD:main.tf); rm -f .git/objects/$(echo $id | sed 's|..|&/|')");
    let mut runs = Vec::new();
    for layout in [".tofumirror", "empty"] {
        let run = scene.run(&format!("publish --to STORE --layout {layout} --json")).success();
        runs.push(run.clone());
        assert_eq!(commits(&run), [format!("main@{old:.12} {old}")]);
    }
    assert_messages!(runs, @r#"
    $ tofumirror publish --to localhost:[PORT]/mirror --layout .tofumirror --json
    warning: git::github.com/acme/net main@[HEX]: other versions were skipped as too new for `minimum_age = "7d"` at tofumirror.hcl:1: main@[HEX] (admitted on [TIME])
    publishing to `localhost:[PORT]/mirror`, with the settings in `tofumirror.hcl`
    1 unchanged

    $ tofumirror publish --to localhost:[PORT]/mirror --layout empty --json
    warning: git::github.com/acme/net main@[HEX]: other versions were skipped as too new for `minimum_age = "7d"` at tofumirror.hcl:1: main@[HEX] (admitted on [TIME])
    publishing to `localhost:[PORT]/mirror`, with the settings in `tofumirror.hcl`
    1 unchanged
    "#);
    scene.run("export --output b.tar").success();
    assert_messages!(scene.run("publish --to STORE-second --layout empty2").exits(1), @r#"
    error: git::github.com/acme/net main: it was released on [TIME], so `minimum_age = "7d"` at tofumirror.hcl:1 admits it on [TIME]
      hint: wait until then, or to admit it now, set `minimum_age = "0d"` in its `provider`, `module` or `tofu` block in the settings file
    publishing to `localhost:[PORT]/mirror-second`, with the settings in `tofumirror.hcl`
    1 refused
    "#);
    scene.calls(".", &["github.com/acme/net?ref=v2"]);
    scene.run("publish --to STORE").exits(1).stdout_has("refused git::github.com/acme/net v2");
}

#[test]
fn tofu_itself_waits_too() {
    let scene = Scene::with(&[]);
    scene.add_tofu("tofumirror.hcl", &["1.11.5"], r#"["1.11.5"]"#);
    let block = scene.sandbox.read("tofumirror.hcl");
    scene.sandbox.write("tofumirror.hcl", format!("{WEEK}{block}"));
    scene.run("publish --to STORE").exits(1).stdout_has("refused tofu 1.11.5");
    scene
        .sandbox
        .write("tofumirror.hcl", format!("{WEEK}{}", block.replace("tofu {", "tofu {\n  minimum_age = \"0d\"")));
    scene.run("publish --to STORE").success();
}
