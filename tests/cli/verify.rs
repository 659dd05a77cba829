//! `verify`.

use base64::prelude::{BASE64_STANDARD, Engine};
use testkit::{Fault, Front, Key, Release};

use crate::messages::assert_messages;
use crate::scene::Scene;
use crate::widget::{FALSE_H1, REPOSITORY};

#[test]
fn an_intact_mirror_passes_offline_with_no_write_and_no_download() {
    let scene = Scene::mirrored_widgets(&["1.0.0", "1.1.0"]);
    scene.run("build").success();
    scene.origin.stop();
    let front = Front::start(&scene.registry);
    let report = scene.run(&format!("verify --from {} --json --layout unused", front.store("mirror"))).success();
    assert_eq!(
        (report.column("status"), report.column("signature")),
        (vec!["ok".into(); 2], vec!["embedded".into(); 2])
    );
    assert_eq!(front.traffic().count(|it| it.is_write() || (it.method == "GET" && it.path.contains("/blobs/"))), 0);
    let mut runs = Vec::new();
    for store in ["STORE", ".tofumirror"] {
        runs.push(scene.run(&format!("verify --deep --from {store} --layout unused")).success());
    }
    assert_messages!(runs, @"
    $ tofumirror verify --deep --from localhost:[PORT]/mirror --layout unused
    2 ok

    $ tofumirror verify --deep --from .tofumirror --layout unused
    2 ok
    ");
    assert!(!scene.sandbox.path("unused").exists());
}

#[test]
fn missing_content_is_found_and_the_suggested_command_restores_it() {
    let scene = Scene::mirrored_widgets(&["1.0.0", "1.1.0", "1.2.0", "1.3.0"]);
    scene.lose_widget_child("1.0.0");
    let assets = scene.origin.add(&Release::new("acme/widget", "1.1.0"));
    scene.registry.delete_blob(REPOSITORY, &assets.packages["linux_arm64"].digest());
    scene.registry.delete_manifest(REPOSITORY, &scene.registry.digest(REPOSITORY, "1.2.0").unwrap());
    let report = scene.run("verify --from STORE --json").exits(1);
    assert_messages!(report, @"
    error: registry.opentofu.org/acme/widget 1.0.0: `localhost:[PORT]/mirror/acme/widget:1.0.0` is missing its package for linux_amd64
    error: registry.opentofu.org/acme/widget 1.1.0: `localhost:[PORT]/mirror/acme/widget:1.1.0` is missing its package for linux_arm64
    error: registry.opentofu.org/acme/widget 1.2.0: `localhost:[PORT]/mirror/acme/widget` has no tag `1.2.0`
      hint: add it to the mirror with `tofumirror publish` or `tofumirror export`
      hint: run `tofumirror publish` again to restore it, or import the bundle that has it
    1 ok, 3 failed
    ");
    assert_eq!(report.column("status"), ["failed", "failed", "failed", "ok"]);
    assert!(report.column("error")[..3].iter().all(|error| error.contains("`tofumirror publish`")));
    scene.run("publish --to STORE").success();
    scene.run("verify --from STORE --deep").success();
    assert_messages!(scene.run("verify --from STORE --platform darwin_arm64").exits(1), @"
    error: registry.opentofu.org/acme/widget 1.0.0: `localhost:[PORT]/mirror/acme/widget:1.0.0` has no package for darwin_arm64
    error: registry.opentofu.org/acme/widget 1.1.0: `localhost:[PORT]/mirror/acme/widget:1.1.0` has no package for darwin_arm64
    error: registry.opentofu.org/acme/widget 1.2.0: `localhost:[PORT]/mirror/acme/widget:1.2.0` has no package for darwin_arm64
    error: registry.opentofu.org/acme/widget 1.3.0: `localhost:[PORT]/mirror/acme/widget:1.3.0` has no package for darwin_arm64
      hint: add it to the mirror with `tofumirror publish` or `tofumirror export`
    4 failed
    ");
}

#[test]
fn only_deep_finds_a_damaged_zip_or_an_incorrect_h1() {
    let scene = Scene::mirrored_widgets(&["1.0.0", "1.1.0"]);
    let assets = scene.origin.add(&Release::new("acme/widget", "1.0.0"));
    scene.registry.damage_blob(&assets.packages["linux_amd64"].digest());
    scene.forge_widget_h1("1.1.0");
    scene.run("verify --from STORE").success();
    let errors = scene.run("verify --from STORE --deep --json").exits(3).column("error");
    assert!(errors[0].contains("must be deleted") && errors[1].contains("`h1:`"), "{errors:?}");
}

#[test]
fn a_damaged_layout_is_found_and_build_repairs_it() {
    let scene = Scene::widgets(&["1.0.0"]);
    scene.run("build").success();
    let zip = &scene.origin.add(&Release::new("acme/widget", "1.0.0")).packages["linux_amd64"];
    let blob = format!(".tofumirror/blobs/sha256/{}", zip.sha256);
    scene.sandbox.remove(&blob);
    scene.sandbox.write(&blob, vec![0; usize::try_from(zip.size).unwrap()]);
    assert_messages!(scene.run("verify --from .tofumirror --deep").exits(3), @"
    error: registry.opentofu.org/acme/widget 1.0.0: `.tofumirror/blobs/sha256/[SHA256]` is damaged: expected sha256:[SHA256], found sha256:[SHA256]
      hint: `tofumirror build` repairs a layout, and a bundle must be copied again; in a registry, the blob must be deleted before `tofumirror publish` can restore it
    1 failed
    ");
    scene.run("build").success();
    scene.run("verify --from .tofumirror --deep").success();
}

#[test]
fn signatures_are_rechecked_against_the_list_and_the_pinned_keys() {
    let scene = Scene::mirrored_widgets(&["1.0.0"]);
    scene.origin.stop();
    assert_messages!(scene.run("verify --from STORE --require-signatures").exits(3), @"
    error: registry.opentofu.org/acme/widget 1.0.0: a signature is required, and a key that comes from the store itself does not identify the publisher
      hint: confirm the fingerprint [FINGERPRINT] with the publisher, then add it to `signing_keys`
    1 failed
    ");
    let pin = |key: &Key| scene.sandbox.write("tofumirror.hcl", format!("signing_keys = [\"{}\"]", key.fingerprint()));
    pin(&Key::plain());
    scene.run("verify --from STORE").exits(3).stderr_has(&Release::publisher().fingerprint());
    pin(Release::publisher());
    assert_eq!(scene.run("verify --from STORE --require-signatures --json").success().column("signature"), ["pinned"]);

    scene.edit_widget_index("1.0.0", |index| {
        let list = &mut index["annotations"]["dev.tofumirror.shasums"];
        let old = BASE64_STANDARD.decode(list.as_str().unwrap()).unwrap();
        *list = BASE64_STANDARD.encode([old, format!("{}  more.zip\n", "0".repeat(64)).into()].concat()).into();
    });
    assert_messages!(scene.run("verify --from STORE").exits(3), @"
    error: registry.opentofu.org/acme/widget 1.0.0: the checksum list does not match its signature by [FINGERPRINT]
      hint: remove this version from the store, then mirror it again from its origin
    1 failed
    ");
}

#[test]
fn upstream_reports_withdrawn_rekeyed_and_rebuilt_releases() {
    let scene = Scene::mirrored_widgets(&["1.0.0", "1.1.0", "1.2.0"]);
    scene.origin.withdraw("acme/widget", "1.0.0");
    scene.origin.add(&Release::new("acme/widget", "1.1.0").signer(&Key::plain()));
    scene.origin.traffic().reset();
    let warnings = scene.run("verify --from STORE --upstream --json").success().column("warnings");
    assert!(
        warnings[0].contains("withdrawn") && warnings[1].contains("signing key has changed") && warnings[2] == "[]",
        "{warnings:?}"
    );
    assert_eq!(scene.origin.traffic().count(testkit::Request::is_zip_download), 0);

    scene.origin.add(&Release::new("acme/widget", "1.2.0").entry("rebuilt", ""));
    let report = scene.run("verify --from STORE --upstream --json").exits(3);
    assert_messages!(report, @"
    warning: registry.opentofu.org/acme/widget 1.0.0: it is withdrawn, so the mirror's copy cannot be rebuilt: `registry.opentofu.org` has no version 1.0.0; the newest available is 1.2.0
    warning: registry.opentofu.org/acme/widget 1.1.0: the signing key has changed: the origin's signature is by [FINGERPRINT], and the mirror's by [FINGERPRINT]
    error: registry.opentofu.org/acme/widget 1.2.0: the package for linux_amd64 has changed at its origin since it was mirrored in `localhost:[PORT]/mirror/acme/widget:1.2.0` as sha256:[SHA256]
      hint: the mirror keeps what it has; ask the publisher whether the release was rebuilt, and why
    2 ok, 1 conflict
    ");
    assert_eq!(report.column("status"), ["ok", "ok", "conflict"]);
    scene.origin.stop();
    scene.run("verify --from STORE --upstream --retries 0").exits(1).lacks("withdrawn");
}

#[test]
fn a_mirror_made_with_oras_can_be_verified_against_the_origin() {
    let scene = Scene::widgets(&["1.0.0"]);
    scene.push_widget_with_oras("1.0.0", &scene.origin.add(&Release::new("acme/widget", "1.0.0")));
    assert_eq!(scene.run("verify --from STORE --deep --json").success().column("signature"), ["none"]);
    scene.run("verify --from STORE --require-signatures").exits(3);
    let vouched = scene.run("verify --from STORE --require-signatures --upstream --json").success();
    assert_eq!(vouched.column("signature"), ["origin"]);
}

#[test]
fn a_lock_in_the_set_is_compared_too() {
    let scene = Scene::mirrored_widgets(&["1.0.0"]);
    scene.lock_widget("app", "1.0.0", "1.0.0", &[FALSE_H1, &format!("zh:{}", "0".repeat(64))]);
    assert_messages!(scene.run("verify app --from STORE").exits(3), @"
    error: registry.opentofu.org/acme/widget 1.0.0: the packages do not match the hashes at app/.terraform.lock.hcl:1
      hint: the release was rebuilt or replaced after it was locked; find out which packages are genuine before you change the lock file
    1 conflict
    ");
}

#[test]
fn what_breaks_tofus_listing_of_tags_is_reported() {
    let scene = Scene::mirrored_widgets(&["1.0.0"]);
    scene.registry.put_manifest(REPOSITORY, Some("1.1"), &scene.registry.manifest(REPOSITORY, "1.0.0"));
    assert_messages!(scene.run("verify --from STORE").success(), @"
    warning: tofu reads `localhost:[PORT]/mirror/acme/widget:1.1` as version 1.1.0, and then fails to fetch it; remove that tag
    1 ok
    ");

    let front = Front::start(&scene.registry);
    front.traffic().inject(|_, _, path| path.contains("/tags/list").then_some(Fault::Refuse(403, "DENIED", "no")));
    assert_messages!(scene.run(&format!("verify --from {}", front.store("mirror"))).exits(1), @"
    error: registry.opentofu.org/acme/widget: the registry refused to list the tags of `localhost:[PORT]/mirror/acme/widget`: 403 Forbidden: DENIED: no
      hint: no credential was found for `localhost:[PORT]`; run `docker login localhost:[PORT]`, or set `TOFUMIRROR_USERNAME` and `TOFUMIRROR_PASSWORD` (`TOFUMIRROR_FROM_…` for the source, when both are registries)
    1 failed
    ");
}
