//! `check`, `exec` and every route of `serve` agree on whether a version can be installed, and on why not.

use testkit::{Assets, Habits, Key, Release};

use crate::fronted::fronted;
use crate::messages::assert_messages;
use crate::modules::{call, requires};
use crate::scene::Scene;
use crate::serve::{Served, WIDGET};

const PLATFORM: &str = "linux_amd64";

/// Version 1.0.0 is signed by the usual publisher, 1.1.0 by another key, and 1.2.0 by none.
fn mirrored() -> (Scene, [(&'static str, Assets); 3]) {
    let scene = Scene::with(&[]);
    let release = |version| Release::new("acme/widget", version).platforms(&[PLATFORM, "linux_arm64"]);
    let releases = [
        ("1.0.0", release("1.0.0")),
        ("1.1.0", release("1.1.0").signer(&Key::plain())),
        ("1.2.0", release("1.2.0").offer(&[])),
    ];
    let versions = releases.map(|(version, release)| {
        scene.sandbox.require(version, &[("acme/widget", version)]);
        (version, scene.origin.add(&release))
    });
    scene.run("publish --to STORE").success();
    scene.origin.stop();
    (scene, versions)
}

/// The paths that give a client some part of a version. The first ones name it only by a digest.
fn paths(scene: &Scene, version: &str, assets: &Assets) -> Vec<String> {
    let (zip, index) = (assets.packages[PLATFORM].digest(), scene.registry.manifest("mirror/acme/widget", version));
    let hex = zip.trim_start_matches("sha256:");
    let download = format!("/registry/registry.opentofu.org/acme/widget/{version}/download/linux");
    vec![
        format!("{WIDGET}/blobs/{zip}"),
        format!("/providers/registry.opentofu.org/acme/widget/{hex}.zip"),
        format!("{download}/{hex}.zip"),
        format!("{WIDGET}/manifests/{}", index["manifests"][0]["digest"].as_str().unwrap()),
        format!("{WIDGET}/manifests/{}", scene.registry.digest("mirror/acme/widget", version).unwrap()),
        format!("{WIDGET}/manifests/{version}"),
        format!("/providers/registry.opentofu.org/acme/widget/{version}.json"),
        format!("{download}/amd64"),
        format!("{download}/SHA256SUMS"),
    ]
}

#[test]
fn each_rule_of_the_settings_has_the_same_effect_everywhere() {
    let (scene, versions) = mirrored();
    let block = |body: &str| format!("provider \"acme/widget\" {{\n{body}\n}}\n");
    let pinned = format!("signing_keys = [\"{}\"]", Release::publisher().fingerprint());
    for (settings, expected) in [
        (String::new(), [true, true, true]),
        (block(&pinned), [true, false, false]),
        (block(&format!("{pinned}\nrequire_signatures = true\ndeny = [\"1.1.0\"]")), [true, false, false]),
        (block("require_signatures = true"), [false, false, false]),
        (block("deny = [\"1.0.0\"]"), [false, true, true]),
        ("allow = [\"acme/other\"]\n".to_owned(), [false, false, false]),
    ] {
        scene.sandbox.write("rules.hcl", &settings);
        let served = Served::start(&scene, "STORE --settings rules.hcl");
        for ((version, assets), is_installable) in versions.iter().zip(expected) {
            let checked = scene.run(&format!("check {version} --json --settings rules.hcl --from STORE"));
            assert_eq!(checked.code == Some(0), is_installable, "{settings}{checked}");
            for path in paths(&scene, version, assets) {
                assert_eq!(served.get(&path).status == 200, is_installable, "{settings}{path}");
            }

            let ran = scene.run(&format!("exec --settings rules.hcl --from STORE -- tofu -chdir={version} init"));
            assert_eq!(ran.code == Some(0), is_installable, "{settings}{ran}");
            if let Some(error) = checked.json()["items"][0]["error"].as_str() {
                ran.stderr_has(error.split("; ").next().unwrap());
            }
            scene.sandbox.sh(&format!("rm -rf {version}/.terraform*")).success();
        }
    }
}

#[test]
fn a_download_by_digest_does_not_make_the_server_read_every_version() {
    let (scene, front) = fronted(&[], Habits::default());
    let add = |minor| scene.origin.add(&Release::new("acme/widget", &format!("1.{minor}.0")).platforms(&[PLATFORM]));
    let newest = (0..20).map(add).collect::<Vec<_>>().remove(19);
    scene.sandbox.require("set", &[("acme/widget", ">= 1.0.0")]);

    let key = Release::publisher().fingerprint();
    scene.sandbox.write(
        "rules.hcl",
        format!("provider \"acme/widget\" {{\n  latest = \"all\"\n  signing_keys = [\"{key}\"]\n}}\n"),
    );
    scene.run("publish set --settings rules.hcl --to STORE").success();
    let (served, before) = (Served::start(&scene, "STORE --settings rules.hcl"), front.traffic().requests().len());

    assert_eq!(served.get(&format!("{WIDGET}/blobs/sha256:{}", "0".repeat(64))).status, 404);
    assert_eq!(served.get(&format!("{WIDGET}/blobs/{}", newest.packages[PLATFORM].digest())).status, 200);
    let requests = &front.traffic().requests()[before..];
    let has_read = |tag: &str| requests.iter().any(|request| request.path.ends_with(&format!("/manifests/{tag}")));
    assert!(has_read("1.19.0") && !has_read("1.0.0"));
}

#[test]
fn a_lost_package_counts_only_for_its_own_platform() {
    let (scene, [(version, assets), ..]) = mirrored();
    scene.registry.delete_blob("mirror/acme/widget", &assets.packages["linux_arm64"].digest());
    let served = Served::start(&scene, "STORE");
    for (arch, exit_code, status) in [("amd64", 0, 200), ("arm64", 1, 404)] {
        scene.run(&format!("check {version} --platform linux_{arch} --from STORE")).exits(exit_code);
        let path = format!("/registry/registry.opentofu.org/acme/widget/{version}/download/linux/{arch}");
        assert_eq!(served.get(&path).status, status);
    }
}

#[test]
fn what_is_missing_is_named_with_the_calls_that_lead_to_it() {
    let scene = Scene::mirrored_widgets(&["1.0.0"]);
    scene.sandbox.write("app/main.tf", "module \"network\" {\n  source = \"./network\"\n}\n");
    scene.sandbox.write("app/network/main.tf", call("inner", "acme/net/aws", "1.0.0"));
    scene.sandbox.write("net/main.tf", requires("acme/widget", "2.0.0"));
    scene.run("release module acme/net/aws 1.0.0 net --to STORE").success();

    let checked = scene.run("check app --modules --json --from STORE").exits(1);
    let calls = serde_json::json!([[
        { "call": "module `network`", "place": "app/main.tf:1" },
        { "call": "module `inner`", "place": "app/network/main.tf:1" },
    ]]);
    let items = &checked.json()["items"];
    assert_eq!([&items[0]["calls"], &items[1]["calls"]], [&calls, &calls]);
    assert_messages!(vec![checked, scene.exec("tofu -chdir=app init").exits(1)], @r#"
    $ tofumirror check app --modules --json --from localhost:[PORT]/mirror
    error: app: registry.opentofu.org/acme/widget 2.0.0: the mirror does not have this version; it has only 1.0.0
      needed through: module `network` (app/main.tf:1) > module `inner` (app/network/main.tf:1)
      hint: run `tofumirror publish` on this root module; if the mirror is published from a separate set, add to that: widget-v2-0-0 = { source = "registry.opentofu.org/acme/widget", version = "2.0.0" }
    checked 1 root module: 1 ok, 1 missing

    $ tofumirror exec --from localhost:[PORT]/mirror -- tofu -chdir=app init
    error: app: registry.opentofu.org/acme/widget 2.0.0: the mirror does not have this version; it has only 1.0.0
      needed through: module `network` (app/main.tf:1) > module `inner` (app/network/main.tf:1)
      hint: run `tofumirror publish` on this root module; if the mirror is published from a separate set, add to that: widget-v2-0-0 = { source = "registry.opentofu.org/acme/widget", version = "2.0.0" }
    "#);
}

#[test]
fn a_branch_that_has_become_a_tag_gives_the_commit_that_check_names() {
    let scene = Scene::with_git_hosts(&[]);
    scene.commit("net", "v0", &[("main.tf", "# branch\n")]);
    scene.in_repository("net", "git branch stable");
    scene.calls(".", &["git::https://git.example.com/acme/net.git?ref=stable&depth=1"]);
    scene.run("publish --modules=all --to STORE").success();
    scene.in_repository("net", "git branch -D stable");
    let tagged = scene.commit("net", "stable", &[("main.tf", "# tag\n")]);
    scene.run("publish --modules=all --to STORE").success();
    scene.origin.stop();

    assert_eq!(scene.run("check . --modules=all --json --from STORE").success().column("version"), ["stable"]);
    scene.exec("tofu init").success();
    let installed = scene.sandbox.sh("git -C .terraform/modules/m0 rev-parse HEAD").success().stdout;
    assert_eq!(installed.trim(), tagged);
}
