//! `list`.

use serde_json::json;
use testkit::{Fault, Habits, Module, Release};

use crate::fronted::{fronted, many, pinned};
use crate::messages::assert_messages;
use crate::modules::call;
use crate::scene::Scene;
use crate::widget::REPOSITORY;

#[test]
fn a_registry_shows_every_version_of_the_sets_providers_in_order() {
    let scene = Scene::with(&[("acme/widget", "1.10.0"), ("acme/widget", "1.2.0+ent"), ("acme/gadget", "1.0.0")]);
    scene.run("publish --to STORE").success();
    scene.push_widget_with_oras("1.9.0", &scene.origin.add(&Release::new("acme/widget", "1.9.0")));
    scene.registry.put_manifest(REPOSITORY, Some("latest"), &scene.registry.manifest(REPOSITORY, "1.10.0"));
    scene.origin.stop();
    scene.sandbox.require(".", &[("acme/widget", "1.10.0"), ("acme/absent", "")]);
    let list = scene.run("list --from STORE --json").success();
    assert_messages!(list, @"
    warning: `localhost:[PORT]/mirror/${namespace}/${type}` has no version of registry.opentofu.org/acme/absent
    3 present; [SIZE] in total
    ");
    assert_eq!(list.column("version"), ["1.2.0+ent", "1.9.0", "1.10.0"]);
    assert_eq!(list.column("signature"), ["embedded", "none", "embedded"]);
    let digest = scene.registry.digest(REPOSITORY, "1.10.0").unwrap();
    let row = format!("1.10.0 linux_amd64,linux_arm64 {}/acme/widget:1.10.0@{digest}", scene.store());
    scene.run("list --from STORE").success().stdout_has(&row);
}

#[test]
fn a_local_store_shows_everything_it_contains_unless_a_set_is_named() {
    let scene = Scene::with(&[("acme/gadget", "2.0.0"), ("acme/widget", "1.0.0")]);
    scene.run("export --output set.tar --layout .tofumirror").success();
    scene.run("export --output ./files --format filesystem-mirror").success();
    scene.sandbox.require(".", &[("acme/widget", "")]);
    for store in [".tofumirror", "set.tar", "./files"] {
        assert_eq!(scene.run(&format!("list --from {store} --json")).success().column("version"), ["2.0.0", "1.0.0"]);
        assert_eq!(scene.run(&format!("list . --from {store} --json")).success().column("version"), ["1.0.0"]);
    }
    assert_messages!(scene.run("list --from ./misspelt").exits(2), @"error: `./misspelt`: there is no such file or folder");
}

#[test]
fn a_missing_package_is_not_listed_as_present() {
    let scene = Scene::mirrored_widgets(&["1.0.0"]);
    scene.lose_widget_child("1.0.0");
    let list = scene.run("list --from STORE --json").success();
    assert_messages!(list, @"
    warning: registry.opentofu.org/acme/widget 1.0.0: `localhost:[PORT]/mirror/acme/widget:1.0.0` is missing its package for linux_amd64
    1 present; [SIZE] in total
    ");
    assert_eq!(list.column("platforms"), [r#"["linux_arm64"]"#]);
}

#[test]
fn all_shows_every_kind_below_the_prefix_and_nothing_else() {
    let scene = Scene::with_git_hosts(&[("acme/my-widget", "1.0.0")]);
    scene.origin.add_module(
        &Module::new("acme/net/aws", "1.0.0").file("main.tf", &call("a", "github.com/acme/net?ref=v1", "")),
    );
    scene.commit("net", "v1", &[("main.tf", "")]);
    scene.sandbox.require("set", &[("registry.terraform.io/acme/my-widget", "1.0.0")]);
    scene.sandbox.write("set/main.tf", call("net", "acme/net/aws", "1.0.0"));
    scene.add_tofu("set/tofumirror.hcl", &["1.11.5"], r#"["1.11.5"]"#);
    let expected = [
        "git::github.com/acme/net",
        "registry.opentofu.org/acme/net/aws",
        "registry.terraform.io/acme/my-widget",
        "tofu",
    ];
    for store in ["STORE", "STORE-flat/{namespace}-{type}", "STORE-deep/{hostname}/{namespace}/{type}", "./layout"] {
        scene.run(&format!("publish set --modules=all --to {store}")).success();
    }
    let config = json!({ "mediaType": "application/vnd.oci.image.config.v1+json", "size": 2, "digest": scene.registry.put_blob("mirror/team/image", b"{}") });
    let image = json!({ "schemaVersion": 2, "mediaType": "application/vnd.oci.image.manifest.v1+json", "config": config, "layers": [] });
    scene.registry.put_manifest("mirror/team/image", Some("1.0.0"), &image);
    for store in ["STORE", "STORE-flat/{namespace}-{type}", "STORE-deep/{hostname}/{namespace}/{type}", "./layout"] {
        assert_eq!(
            scene.run(&format!("list --all --from {store} --json")).success().lacks("warning:").column("address"),
            expected
        );
    }
    scene.push_widget_with_oras("1.9.0", &scene.origin.add(&Release::new("acme/widget", "1.9.0")));
    scene.run("list --all --from STORE").success().stdout_has("registry.opentofu.org/acme/widget 1.9.0");
    let copy = format!("copy {0}/acme/widget:1.9.0 {0}/acme/my-widget:2.0.0", scene.store());
    scene.sandbox.run("crane", &copy).success();
    scene
        .sandbox
        .run("crane", &format!("copy {0}/acme/my-widget:1.0.0 {0}/acme/widget:9.0.0", scene.store()))
        .success();
    let run =
        scene.run("list --all --from STORE").exits(3).stdout_has("conflict registry.opentofu.org/acme/widget 9.0.0");
    run.stdout_has("registry.terraform.io/acme/my-widget 2.0.0").stdout_has("acme/widget 1.9.0");
    assert_messages!(scene.run("list --all --from STORE-misspelt").success(), @"
    warning: the registry's catalog has no repository that matches `localhost:[PORT]/mirror-misspelt/${namespace}/${type}`; check the prefix, and that the login can see it
    nothing to report
    ");
}

#[test]
fn all_reads_every_page_of_the_catalog_and_explains_a_refusal() {
    // A page has 100 repositories.
    let sources = many(101);
    let (scene, front) = fronted(&pinned(&sources), Habits::default());
    scene.run("publish --to STORE --platform linux_amd64").success();
    assert_messages!(scene.run("list --all --from STORE").success(), @"101 present; [SIZE] in total");
    assert!(front.traffic().count(|request| request.path == "/v2/_catalog") > 1);
    let mut runs = Vec::new();
    for fault in [Fault::Refuse(403, "DENIED", "administrators only"), Fault::Status(404)] {
        front.traffic().inject_once("GET", "_catalog", fault);
        runs.push(scene.run("list --all --from STORE").exits(1));
    }
    assert_messages!(runs, @"
    $ tofumirror list --all --from localhost:[PORT]/mirror
    error: `localhost:[PORT]` does not list its repositories without a login: 403 Forbidden: DENIED: administrators only
      hint: many registries have no catalog (`/v2/_catalog`), or show it only to an administrator; use such a login, or leave out `--all` and pass a set that names the providers and modules

    $ tofumirror list --all --from localhost:[PORT]/mirror
    error: `localhost:[PORT]` does not list its repositories: 404 Not Found
      hint: many registries have no catalog (`/v2/_catalog`), or show it only to an administrator; use such a login, or leave out `--all` and pass a set that names the providers and modules
    ");
}
