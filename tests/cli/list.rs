//! `list`.

use testkit::Release;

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
    let list =
        scene.run("list --from STORE --json").success().stderr_has("no version of registry.opentofu.org/acme/absent");
    assert_eq!(list.column("version"), ["1.2.0+ent", "1.9.0", "1.10.0"]);
    assert_eq!(list.column("signature"), ["embedded", "none", "embedded"]);
    let digest = scene.registry.digest(REPOSITORY, "1.10.0").unwrap();
    let row = format!("1.10.0 linux_amd64,linux_arm64 {}/acme/widget:1.10.0@{digest}", scene.store);
    scene.run("list --from STORE").success().stdout_has(&row);
}

#[test]
fn a_local_store_shows_everything_it_contains_unless_a_set_is_named() {
    let scene = Scene::with(&[("acme/gadget", "2.0.0"), ("acme/widget", "1.0.0")]);
    scene.run("export --output set.tar").success();
    scene.run("export --output ./files --format filesystem-mirror").success();
    scene.sandbox.require(".", &[("acme/widget", "")]);
    for store in [".tofumirror", "set.tar", "./files"] {
        assert_eq!(scene.run(&format!("list --from {store} --json")).success().column("version"), ["2.0.0", "1.0.0"]);
        assert_eq!(scene.run(&format!("list . --from {store} --json")).success().column("version"), ["1.0.0"]);
    }
    scene.run("list --from ./misspelt").exits(2).stderr_has("misspelt");
}

#[test]
fn a_missing_package_is_not_listed_as_present() {
    let scene = Scene::mirrored_widgets(&["1.0.0"]);
    scene.lose_widget_child("1.0.0");
    let list = scene.run("list --from STORE --json").success().stderr_has("linux_amd64");
    assert_eq!(list.column("platforms"), [r#"["linux_arm64"]"#]);
}
