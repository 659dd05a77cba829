//! Publishing to a destination that is not empty: content is added, and never replaced or removed.

use serde_json::{Value, json};
use testkit::{Assets, Fault, Habits, Registry, Release, Request};

use crate::fronted::{WIDGET, both_sizes, fronted};
use crate::messages::assert_messages;
use crate::scene::Scene;

const ONE: &[(&str, &str)] = &[("acme/widget", "1.0.0")];

fn child(scene: &Scene, repository: &str, position: usize) -> String {
    scene.registry.manifest(repository, "1.0.0")["manifests"][position]["digest"].as_str().unwrap().to_owned()
}

/// What tofu's guide makes with oras: the right types and a timestamp, but no checksums or signature.
fn mirror_by_hand(registry: &Registry, assets: &Assets) {
    let (target, package) = ("application/vnd.opentofu.provider-target", &assets.packages["linux_amd64"]);
    let zip = registry.put_blob(WIDGET, &std::fs::read(&package.path).unwrap());
    let config = registry.put_blob(WIDGET, b"{}");
    let manifest = json!({
        "schemaVersion": 2,
        "mediaType": "application/vnd.oci.image.manifest.v1+json",
        "artifactType": target,
        "config": { "mediaType": "application/vnd.oci.empty.v1+json", "digest": config, "size": 2 },
        "layers": [{ "mediaType": "archive/zip", "digest": zip, "size": package.size }],
        "annotations": { "org.opencontainers.image.created": "2025-01-01T00:00:00Z" },
    });
    let mut entry = registry.put_manifest(WIDGET, None, &manifest);
    (entry["artifactType"], entry["platform"]) = (target.into(), json!({ "os": "linux", "architecture": "amd64" }));
    registry.put_manifest(WIDGET, Some("1.0.0"), &index("application/vnd.opentofu.provider", &[entry]));
}

fn index(artifact_type: &str, entries: &[Value]) -> Value {
    let media_type = "application/vnd.oci.image.index.v1+json";
    json!({ "schemaVersion": 2, "mediaType": media_type, "artifactType": artifact_type, "manifests": entries })
}

#[test]
fn a_rerun_on_an_empty_runner_moves_nothing_and_asks_no_origin() {
    let (scene, front) = both_sizes(Habits::default());
    let first = scene.run("publish --to STORE --json").success();
    scene.sandbox.forget_downloads();
    front.traffic().reset();
    scene.origin.traffic().reset();

    let second = scene.run("publish --to STORE --json").success();
    assert_eq!(second.column("status"), ["unchanged"; 2]);
    assert_eq!(second.column("digest"), first.column("digest"));
    assert_eq!(front.traffic().count(Request::is_write), 0);
    assert_eq!(scene.origin.traffic().requests().len(), 0);
    assert!(!scene.sandbox.path("~/.cache/tofumirror").exists());
}

#[test]
fn a_range_adds_only_the_new_release_and_keeps_the_old() {
    let scene = Scene::with(ONE);
    scene.sandbox.require(".", &[("acme/widget", "~> 1.0")]);
    scene.run("publish --to STORE").success();
    scene.sandbox.forget_downloads();
    scene.origin.add(&Release::new("acme/widget", "1.1.0"));
    scene.origin.traffic().reset();
    for status in ["added", "unchanged"] {
        assert_eq!(scene.run("publish --to STORE --json").success().column("status"), [status]);
    }
    assert_eq!(scene.origin.traffic().count(Request::is_zip_download), 2);
    assert_eq!(scene.registry.tags(WIDGET), ["1.0.0", "1.1.0"]);
}

#[test]
fn a_withdrawn_release_stays_and_can_be_exported() {
    let scene = Scene::with(ONE);
    scene.run("publish --to STORE --platform all").success();
    scene.sandbox.forget_downloads();
    scene.origin.withdraw("acme/widget", "1.0.0");
    scene.run("publish --to STORE").success().stdout_has("unchanged");
    assert_messages!(scene.run("publish --to STORE --platform all").success().stdout_has("unchanged"), @"
    warning: registry.opentofu.org/acme/widget 1.0.0: could not ask the origin registry for the missing platforms: `registry.opentofu.org` has no version 1.0.0
    publishing to `localhost:[PORT]/mirror`
    1 unchanged
    ");
    scene.run("export --from STORE --output kept.tar").success().stdout_has("acme/widget 1.0.0");
}

#[test]
fn a_platform_that_is_built_later_is_added_beside_the_untouched_others() {
    let scene = Scene::with(ONE);
    scene.origin.add(&Release::new("acme/widget", "1.0.0").platforms(&["linux_amd64"]));
    assert_messages!(scene.run("publish --to STORE").success(), @"
    warning: registry.opentofu.org/acme/widget 1.0.0: there is no package for linux_arm64, only for linux_amd64
    publishing to `localhost:[PORT]/mirror`
    1 added
    ");
    let before = child(&scene, WIDGET, 0);
    scene.sandbox.forget_downloads();
    scene.origin.add(&Release::new("acme/widget", "1.0.0"));
    scene.origin.traffic().reset();

    scene.run("publish --to STORE").success().stdout_has("updated").lacks("warning");
    assert_eq!(scene.origin.traffic().count(Request::is_zip_download), 1);
    assert_eq!(child(&scene, WIDGET, 0), before);
    scene.run("publish --to STORE --platform linux_arm64").success().stdout_has("unchanged");
    assert_eq!(scene.registry.platforms(WIDGET, "1.0.0"), ["linux_amd64", "linux_arm64"]);
    let fresh = scene.run("build --json --layout fresh").success().column("digest").pop();
    assert_eq!(scene.registry.digest(WIDGET, "1.0.0"), fresh);
}

#[test]
fn a_platform_that_was_never_built_needs_no_origin_but_one_that_was_does() {
    let scene = Scene::with(ONE);
    scene.run("publish --to STORE").success();
    scene.origin.stop();
    let with = |platform| scene.run(&format!("publish --to STORE --retries 0 --platform linux_amd64,{platform}"));
    assert_messages!(with("plan9_amd64").success(), @"
    warning: registry.opentofu.org/acme/widget 1.0.0: could not ask the origin registry for the missing platforms: https://localhost:[PORT]/registry.opentofu.org/providers/acme/widget/versions: cannot connect: Connection refused (os error 111)
    warning: registry.opentofu.org/acme/widget 1.0.0: there is no package for plan9_amd64, only for linux_amd64, linux_arm64
    publishing to `localhost:[PORT]/mirror`
    1 unchanged
    ");
    assert_messages!(with("darwin_arm64").exits(1), @"
    error: registry.opentofu.org/acme/widget 1.0.0: https://localhost:[PORT]/registry.opentofu.org/providers/acme/widget/versions: cannot connect: Connection refused (os error 111)
      hint: check the host and port, and `HTTPS_PROXY` and `NO_PROXY` if there is a proxy
    publishing to `localhost:[PORT]/mirror`
    1 failed
    ");
}

#[test]
fn a_rebuilt_release_is_a_conflict_and_the_tag_stays() {
    let (scene, front) = fronted(ONE, Habits::default());
    scene.run("publish --to STORE --platform linux_amd64").success();
    scene.origin.add(&Release::new("acme/widget", "1.0.0").entry("rebuilt", "yes"));
    front.traffic().reset();
    let mut runs = Vec::new();
    for flags in ["--dry-run", ""] {
        let output = scene.run(&format!("publish --to STORE --json {flags}")).exits(3);
        runs.push(output.clone());
        assert_eq!(output.column("status"), ["conflict"]);
    }
    assert_messages!(runs, @"
    $ tofumirror publish --to localhost:[PORT]/mirror --json --dry-run
    error: registry.opentofu.org/acme/widget 1.0.0: `localhost:[PORT]/mirror/acme/widget:1.0.0` already has a package for linux_amd64 (sha256:[SHA256]) that differs from the source's, and a published version never changes
      hint: the tag was left as it is; ask the publisher whether the release was rebuilt, or, if the content is your own, release a new version
    1 conflict (dry run: nothing was changed)

    $ tofumirror publish --to localhost:[PORT]/mirror --json
    error: registry.opentofu.org/acme/widget 1.0.0: `localhost:[PORT]/mirror/acme/widget:1.0.0` already has a package for linux_amd64 (sha256:[SHA256]) that differs from the source's, and a published version never changes
      hint: the tag was left as it is; ask the publisher whether the release was rebuilt, or, if the content is your own, release a new version
    publishing to `localhost:[PORT]/mirror`
    1 conflict
    ");
    assert_eq!(front.traffic().count(Request::is_write), 0);
}

#[test]
fn a_stale_layout_is_ignored_when_the_origin_matches_the_destination() {
    let scene = Scene::with(ONE);
    scene.run("build").success();
    scene.origin.add(&Release::new("acme/widget", "1.0.0").entry("rebuilt", "yes"));
    scene.run("publish --to STORE --platform linux_amd64 --layout elsewhere").success();
    scene.run("publish --to STORE").success().stdout_has("updated");
    scene.run("verify --from STORE --upstream").success();
}

#[test]
fn a_mirror_made_by_hand_is_adopted_as_it_is() {
    let (scene, front) = fronted(ONE, Habits::default());
    mirror_by_hand(&scene.registry, &scene.origin.add(&Release::new("acme/widget", "1.0.0")));
    let before = child(&scene, WIDGET, 0);
    for (flags, signature) in [("", "none"), ("--require-signatures", "origin")] {
        let output = scene.run(&format!("publish --to STORE --json --platform linux_amd64 {flags}")).success();
        assert_eq!([output.column("status"), output.column("signature")], [["unchanged"], [signature]]);
    }
    assert_eq!(front.traffic().count(Request::is_write), 0);

    scene.run("publish --to STORE").success().stdout_has("updated");
    assert_eq!(child(&scene, WIDGET, 0), before);
    scene.run("verify --from STORE --deep").success();
}

#[test]
fn a_mirror_made_by_hand_from_different_zips_is_not_extended() {
    let scene = Scene::with(ONE);
    let other = Release::new("acme/widget", "1.0.0").entry("patched", "yes").write(scene.sandbox.path(".patched"));
    mirror_by_hand(&scene.registry, &other);
    scene.run("publish --to STORE").exits(3).stdout_has("conflict");
    assert_eq!(scene.registry.platforms(WIDGET, "1.0.0"), ["linux_amd64"]);
}

#[test]
fn a_tag_that_points_to_another_kind_of_artifact_is_not_overwritten() {
    let scene = Scene::with(ONE);
    let other = scene.registry.put_manifest(WIDGET, Some("1.0.0"), &index("application/vnd.example.other", &[]));
    assert_messages!(scene.run("publish --to STORE").exits(3), @"
    error: registry.opentofu.org/acme/widget 1.0.0: tofu cannot install from `localhost:[PORT]/mirror/acme/widget:1.0.0`, because it is not an index of type `application/vnd.opentofu.provider`
      hint: remove that tag, then publish again
    publishing to `localhost:[PORT]/mirror`
    1 conflict
    ");
    assert_eq!(scene.registry.digest(WIDGET, "1.0.0").as_deref(), other["digest"].as_str());
}

#[test]
fn missing_platform_manifests_are_restored_even_under_an_immutable_tag() {
    let (scene, _front) = both_sizes(Habits { immutable_tags: Some(400), ..Habits::default() });
    let first = scene.run("publish --to STORE --json").success();
    scene.sandbox.forget_downloads();
    scene.registry.delete_manifest(WIDGET, &child(&scene, WIDGET, 1));
    let zip = first.json()["items"][0]["packages"][1]["digest"].take();
    scene.registry.delete_blob("mirror/acme/large", zip.as_str().unwrap());
    assert_eq!(
        scene.run("verify --from STORE --json").exits(1).column("error").iter().filter(|it| *it != "null").count(),
        2
    );
    scene.origin.traffic().reset();

    // The missing manifest is restored although this run does not ask for that platform.
    let second = scene.run("publish --to STORE --json --platform linux_amd64").success();
    assert_eq!(second.column("status"), ["updated"; 2]);
    assert_eq!(second.column("digest"), first.column("digest"));
    assert_eq!(scene.origin.traffic().count(Request::is_zip_download), 2);
    scene.registry.assert_whole(WIDGET);
    scene.registry.assert_whole("mirror/acme/large");
}

#[test]
fn a_missing_platform_manifest_is_not_replaced_by_a_rebuilt_one() {
    let scene = Scene::with(ONE);
    scene.run("publish --to STORE --platform linux_amd64").success();
    let before = scene.registry.digest(WIDGET, "1.0.0");
    scene.sandbox.forget_downloads();
    scene.registry.delete_manifest(WIDGET, &child(&scene, WIDGET, 0));
    scene.origin.add(&Release::new("acme/widget", "1.0.0").entry("rebuilt", "yes"));
    scene.run("publish --to STORE --platform linux_amd64").exits(3).stdout_has("conflict");
    assert_eq!(scene.registry.digest(WIDGET, "1.0.0"), before);
}

#[test]
fn blobs_that_the_destination_has_are_not_uploaded() {
    let (scene, front) = both_sizes(Habits::default());
    front
        .traffic()
        .inject(|_, method, path| (method == "PUT" && path.ends_with("/1.0.0")).then_some(Fault::Status(500)));
    scene.run("publish --to STORE --retries 0").exits(1);
    front.traffic().reset();
    assert_messages!(scene.run("publish --to STORE --layout empty").success(), @"
    publishing to `localhost:[PORT]/mirror`
    2 added
    ");
    assert_eq!(front.traffic().count(|request| request.path.contains("/uploads/")), 0);
}

#[test]
fn platforms_from_a_concurrent_writer_are_merged() {
    // The other writer has already finished. The proxy hides its tag for some requests, as if it were still running.
    for (hidden_requests, status) in [(1, "updated"), (3, "added")] {
        let (scene, front) = fronted(ONE, Habits::default());
        scene.run("publish --to STORE --platform darwin_arm64 --layout theirs").success();
        let mut left = 0..hidden_requests;
        front.traffic().inject(move |_, method, path| {
            let hidden = path.ends_with("/manifests/1.0.0") && left.next().is_some();
            let unlisted = path.ends_with("/tags/list");
            (hidden || unlisted).then(|| Fault::Status(if method == "PUT" { 201 } else { 404 }))
        });
        scene.run("publish --to STORE").success().stdout_has(status);
        front.traffic().assert_fault_fired();
        assert_eq!(scene.registry.platforms(WIDGET, "1.0.0"), ["darwin_arm64", "linux_amd64", "linux_arm64"]);
        scene.registry.assert_whole(WIDGET);
    }
}

#[test]
fn a_different_build_from_a_concurrent_writer_is_not_overwritten() {
    let (scene, front) = fronted(ONE, Habits::default());
    scene.run("publish --to STORE --layout theirs").success();
    let theirs = scene.registry.digest(WIDGET, "1.0.0");
    scene.origin.add(&Release::new("acme/widget", "1.0.0").entry("rebuilt", "yes"));
    front.traffic().inject_once("GET", "/manifests/1.0.0", Fault::Status(404));
    scene.run("publish --to STORE").exits(3).stdout_has("conflict");
    front.traffic().assert_fault_fired();
    assert_eq!(scene.registry.digest(WIDGET, "1.0.0"), theirs);
}

#[test]
fn two_origins_never_share_a_repository() {
    let scene = Scene::with(&[("acme/widget", "1.0.0"), ("acme/widget", "2.0.0")]);
    scene.sandbox.require("tofu", &[("acme/widget", "1.0.0")]);
    scene.sandbox.require("same", &[("registry.terraform.io/acme/widget", "1.0.0")]);
    scene.sandbox.require("newer", &[("registry.terraform.io/acme/widget", "2.0.0")]);
    assert_messages!(scene.run("publish tofu newer --to STORE").exits(2), @"
    error: `registry.opentofu.org/acme/widget` and `registry.terraform.io/acme/widget` would be stored in the same repository, `localhost:[PORT]/mirror/acme/widget`
      hint: put `${hostname}` in the template, as in `'HOST/PREFIX/${hostname}/${namespace}/${type}'`
    ");
    assert!(scene.registry.repositories().is_empty());

    scene.run("publish tofu --to STORE").success();
    let mut runs = Vec::new();
    for set in ["same", "newer"] {
        runs.push(scene.run(&format!("publish {set} --to STORE")).exits(3));
    }
    assert_messages!(runs, @"
    $ tofumirror publish same --to localhost:[PORT]/mirror
    error: registry.terraform.io/acme/widget 1.0.0: `localhost:[PORT]/mirror/acme/widget:1.0.0` contains `registry.opentofu.org/acme/widget`, and two addresses never share a repository
      hint: a repository holds the copies from one origin registry; publish to a new prefix, with `${hostname}` in its template if a private registry has a provider of the same name
    publishing to `localhost:[PORT]/mirror`
    1 conflict

    $ tofumirror publish newer --to localhost:[PORT]/mirror
    error: registry.terraform.io/acme/widget 2.0.0: `localhost:[PORT]/mirror/acme/widget:1.0.0` contains `registry.opentofu.org/acme/widget`, and two addresses never share a repository
      hint: a repository holds the copies from one origin registry; publish to a new prefix, with `${hostname}` in its template if a private registry has a provider of the same name
    publishing to `localhost:[PORT]/mirror`
    1 conflict
    ");
    assert_eq!(scene.registry.tags(WIDGET), ["1.0.0"]);
    scene.run("publish tofu newer --to STORE/${hostname}/${namespace}/${type}").success();
}
