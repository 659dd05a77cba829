//! `lock` never adds a hash that it has not verified, unless it is told to trust the mirror.

use testkit::{Key, Release};

use crate::messages::assert_messages;
use crate::scene::Scene;
use crate::widget::{FALSE_H1, LOCK, zh};

#[test]
fn an_entry_that_disagrees_with_the_release_gets_no_new_hashes() {
    let scene = Scene::widgets(&["1.0.0"]);
    let assets = scene.origin.add(&Release::new("acme/widget", "1.0.0"));
    scene.run("publish --to STORE --platform all").success();
    let list = std::fs::read_to_string(&assets.sums).unwrap();
    let manifest_line = format!("zh:{}", &list.lines().last().unwrap()[..64]);
    let (true_zh, false_zh) = (zh(&assets, "linux_amd64"), format!("zh:{}", "0".repeat(64)));
    let mut runs = Vec::new();
    for hashes in [&[FALSE_H1][..], &[&false_zh], &[&manifest_line], &[&true_zh, &false_zh]] {
        scene.lock_widget("app", "1.0.0", "1.0.0", hashes);
        let before = scene.sandbox.read(LOCK);
        for flags in ["", "--upgrade"] {
            runs.push(scene.run(&format!("lock app --from STORE {flags}")).exits(3));
            assert_eq!(scene.sandbox.read(LOCK), before);
        }
    }
    assert_messages!(runs, @"
    $ tofumirror lock app --from localhost:[PORT]/mirror
    error: app: registry.opentofu.org/acme/widget 1.0.0: the packages do not match the hashes at app/.terraform.lock.hcl:1
      hint: the release was rebuilt or replaced after it was locked; find out which packages are genuine before you change the lock file
    1 conflict

    $ tofumirror lock app --from localhost:[PORT]/mirror --upgrade
    error: app: registry.opentofu.org/acme/widget 1.0.0: the packages do not match the hashes at app/.terraform.lock.hcl:1
      hint: the release was rebuilt or replaced after it was locked; find out which packages are genuine before you change the lock file
    1 conflict

    $ tofumirror lock app --from localhost:[PORT]/mirror
    error: app: registry.opentofu.org/acme/widget 1.0.0: the packages do not match the hashes at app/.terraform.lock.hcl:1
      hint: the release was rebuilt or replaced after it was locked; find out which packages are genuine before you change the lock file
    1 conflict

    $ tofumirror lock app --from localhost:[PORT]/mirror --upgrade
    error: app: registry.opentofu.org/acme/widget 1.0.0: the packages do not match the hashes at app/.terraform.lock.hcl:1
      hint: the release was rebuilt or replaced after it was locked; find out which packages are genuine before you change the lock file
    1 conflict

    $ tofumirror lock app --from localhost:[PORT]/mirror
    error: app: registry.opentofu.org/acme/widget 1.0.0: the packages do not match the hashes at app/.terraform.lock.hcl:1
      hint: the release was rebuilt or replaced after it was locked; find out which packages are genuine before you change the lock file
    1 conflict

    $ tofumirror lock app --from localhost:[PORT]/mirror --upgrade
    error: app: registry.opentofu.org/acme/widget 1.0.0: the packages do not match the hashes at app/.terraform.lock.hcl:1
      hint: the release was rebuilt or replaced after it was locked; find out which packages are genuine before you change the lock file
    1 conflict

    $ tofumirror lock app --from localhost:[PORT]/mirror
    error: app: registry.opentofu.org/acme/widget 1.0.0: the packages do not match the hashes at app/.terraform.lock.hcl:1
      hint: the release was rebuilt or replaced after it was locked; find out which packages are genuine before you change the lock file
    1 conflict

    $ tofumirror lock app --from localhost:[PORT]/mirror --upgrade
    error: app: registry.opentofu.org/acme/widget 1.0.0: the packages do not match the hashes at app/.terraform.lock.hcl:1
      hint: the release was rebuilt or replaced after it was locked; find out which packages are genuine before you change the lock file
    1 conflict
    ");
}

#[test]
fn an_entry_with_one_matching_hash_of_either_scheme_is_completed() {
    let scene = Scene::mirrored_widgets(&["1.0.0"]);
    scene.sandbox.require("app", &[("acme/widget", "1.0.0")]);
    scene.run("lock app --from STORE").success();
    let whole = scene.sandbox.read(LOCK);
    for scheme in ["h1:", "zh:"] {
        scene
            .sandbox
            .write(LOCK, whole.split_inclusive('\n').filter(|line| !line.contains(scheme)).collect::<String>());
        scene.run("lock app --from STORE").success();
        assert_eq!(scene.sandbox.read(LOCK), whole);
    }
}

#[test]
fn an_h1_from_a_platform_that_is_not_mirrored_is_not_reported_as_a_rebuild() {
    let scene = Scene::mirrored_widgets(&["1.0.0"]);
    scene.sandbox.require("app", &[("acme/widget", "1.0.0")]);
    scene.sandbox.tofu("-chdir=app providers lock -platform=darwin_arm64").success();
    let lock = scene.sandbox.read(LOCK);
    scene.sandbox.write(LOCK, lock.split_inclusive('\n').filter(|line| !line.contains("zh:")).collect::<String>());
    assert_messages!(scene.run("lock app --from STORE").exits(3).lacks("rebuilt"), @"
    error: app: registry.opentofu.org/acme/widget 1.0.0: none of the packages that were compared has one of the hashes at app/.terraform.lock.hcl:4
      hint: if it was locked on another platform, mirror that platform and pass it with `--platform`; otherwise, find out why the release has changed
    1 conflict
    ");
    scene.run("publish app --to STORE --platform darwin_arm64").success();
    scene.run("lock app --from STORE").success();
}

#[test]
fn an_incorrect_annotation_is_a_conflict_unless_the_mirror_is_trusted() {
    let scene = Scene::mirrored_widgets(&["1.0.0"]);
    scene.forge_widget_h1("1.0.0");
    scene.sandbox.require("app", &[("acme/widget", "1.0.0")]);
    let mut runs = Vec::new();
    for layout in [".tofumirror", "empty"] {
        runs.push(scene.run(&format!("lock app --from STORE --layout {layout}")).exits(3));
    }
    assert_messages!(runs, @"
    $ tofumirror lock app --from localhost:[PORT]/mirror --layout .tofumirror
    error: app: registry.opentofu.org/acme/widget 1.0.0: `localhost:[PORT]/mirror/acme/widget:1.0.0` records an `h1:` hash for linux_amd64 that is not the hash of its zip, h1:T4K+TEZQPNtu/pB1eLJXdeoz7OKakc3a0NgzjW2MV0I=
      hint: the index was tampered with; remove that tag, then publish again
    1 conflict

    $ tofumirror lock app --from localhost:[PORT]/mirror --layout empty
    error: app: registry.opentofu.org/acme/widget 1.0.0: `localhost:[PORT]/mirror/acme/widget:1.0.0` records an `h1:` hash for linux_amd64 that is not the hash of its zip, h1:T4K+TEZQPNtu/pB1eLJXdeoz7OKakc3a0NgzjW2MV0I=
      hint: the index was tampered with; remove that tag, then publish again
    1 conflict
    ");
    assert!(!scene.sandbox.path(LOCK).exists());
    scene.run("lock app --from STORE --trust-mirror").success();
    assert!(scene.sandbox.read(LOCK).contains(FALSE_H1));
}

#[test]
fn a_damaged_zip_or_a_refused_signer_gives_no_lock() {
    let scene = Scene::mirrored_widgets(&["1.0.0"]);
    scene.sandbox.require("app", &[("acme/widget", "1.0.0")]);
    scene.sandbox.write("keys.hcl", format!("signing_keys = [\"{}\"]", Key::plain().fingerprint()));
    assert_messages!(scene.run("lock app --from STORE --settings keys.hcl").exits(3), @"
    error: app: registry.opentofu.org/acme/widget 1.0.0: it is signed by [FINGERPRINT], but `signing_keys` allows only [FINGERPRINT]
      hint: if the publisher confirms the new key, add it to `signing_keys`
    1 failed
    ");

    let assets = scene.origin.add(&Release::new("acme/widget", "1.0.0"));
    scene.registry.damage_blob(&assets.packages["linux_arm64"].digest());
    scene.run("lock app --from STORE --layout empty").exits(3);
    assert!(!scene.sandbox.path(LOCK).exists());
}
