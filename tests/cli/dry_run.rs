//! `--dry-run` changes nothing, and ends as the real run does.

use serde_json::Value;
use testkit::{Front, Module, Output, Release, Request};

use crate::messages::assert_messages;
use crate::modules::call;
use crate::scene::Scene;

/// The path and checksum of every file in the working folder, and every folder.
fn files(scene: &Scene) -> String {
    scene.sandbox.sh("{ find . -type d; find . -type f -exec cksum {} +; } | sort").success().stdout
}

/// Whether `real` has every value that `predicted` has.
fn fulfils(real: &Value, predicted: &Value) -> bool {
    match (real, predicted) {
        (_, Value::Null) => true,
        (Value::Object(real), Value::Object(predicted)) => predicted.iter().all(|(key, it)| fulfils(&real[key], it)),
        (Value::Array(real), Value::Array(predicted)) => {
            real.len() == predicted.len() && real.iter().zip(predicted).all(|(real, it)| fulfils(real, it))
        }
        _ => real == predicted,
    }
}

/// Runs the command without and then with effect, and returns the dry run.
#[track_caller]
fn agrees(scene: &Scene, command: &str, statuses: &[&str]) -> Output {
    let before = (files(scene), scene.registry.repositories());
    let dry = scene.run(&format!("{command} --json --retries 0 --dry-run"));
    assert_eq!((files(scene), scene.registry.repositories()), before, "{dry}");
    let real = scene.run(&format!("{command} --json --retries 0"));
    assert_eq!(real.column("status"), statuses, "{real}");
    assert!(dry.code == real.code && fulfils(&real.json()["items"], &dry.json()["items"]), "{dry}\n{real}");
    assert!(!real.stderr.contains("plan:"), "{real}");
    dry
}

fn with_module() -> Scene {
    let scene = Scene::with(&[("acme/widget", "1.0.0")]);
    scene.origin.add_module(&Module::new("acme/net/aws", "1.0.0").file("main.tf", ""));
    scene.sandbox.write("main.tf", call("net", "acme/net/aws", "1.0.0"));
    scene
}

#[test]
fn publishing_prints_its_actions_and_downloads_no_provider() {
    let scene = Scene::with(&[("acme/widget", "1.0.0")]);
    let publish = "publish --to STORE --platform linux_amd64";
    assert_messages!(scene.run(&format!("{publish} --dry-run")).success(), @"
    plan: registry.opentofu.org/acme/widget 1.0.0: fetch and verify the package for linux_amd64; copy the package for linux_amd64; create the tag
    1 added (dry run: nothing was changed)
    ");
    scene.run(&format!("{publish} --dry-run --quiet")).success().lacks("plan:");
    assert_eq!(scene.origin.traffic().count(Request::is_zip_download), 0);

    agrees(&scene, publish, &["added"]);
    agrees(&scene, publish, &["unchanged"]).lacks("plan:");
    let wider = agrees(&scene, "publish --to STORE", &["updated"]);
    assert_messages!(wider, @"
    plan: registry.opentofu.org/acme/widget 1.0.0: fetch and verify the package for linux_arm64; copy the package for linux_arm64; update the tag
    1 updated (dry run: nothing was changed)
    ");
    let zip = wider.json()["items"][0]["packages"][0]["digest"].as_str().unwrap().to_owned();

    scene.registry.delete_blob("mirror/acme/widget", &zip);
    let front = Front::start(&scene.registry);
    scene.run(&format!("publish --to {} --dry-run", front.store("mirror"))).success();
    assert_eq!(front.traffic().count(Request::is_write), 0);
    assert_messages!(agrees(&scene, "publish --to STORE", &["updated"]).lacks("fetch"), @"
    plan: registry.opentofu.org/acme/widget 1.0.0: restore the package for linux_amd64; update the tag
    1 updated (dry run: nothing was changed)
    ");
}

#[test]
fn what_the_layout_has_needs_no_origin() {
    let scene = with_module();
    agrees(&scene, "build --modules", &["added", "added"]);
    scene.origin.stop();
    let dry = agrees(&scene, "publish --modules --to STORE", &["added", "added"]);
    assert!(dry.column("digest").iter().all(|digest| digest.starts_with("sha256:")), "{dry}");
}

#[test]
fn exports_imports_and_promotions_agree() {
    let scene = with_module();
    assert_messages!(agrees(&scene, "export --modules --output a.tar", &["added", "added"]), @"
    plan: a.tar: write the bundle
    plan: registry.opentofu.org/acme/net/aws 1.0.0: copy the package; create the tag
    plan: registry.opentofu.org/acme/widget 1.0.0: fetch and verify the packages for linux_amd64, linux_arm64; copy the packages for linux_amd64, linux_arm64; create the tag
    2 added (dry run: nothing was changed)
    ");
    agrees(&scene, "export --modules --since a.tar --output delta.tar", &["unchanged", "unchanged"]);
    agrees(&scene, "import delta.tar --to STORE", &["failed", "failed"]);
    agrees(&scene, "import a.tar --to STORE", &["added", "added"]);
    agrees(&scene, "import delta.tar --to STORE", &["unchanged", "unchanged"]);
    agrees(&scene, "publish --modules --from STORE --to ./copy", &["added", "added"]);

    scene.origin.add(&Release::new("acme/widget", "1.0.0").entry("rebuilt", ""));
    scene.run("build --modules=false --layout rebuilt").success();
    agrees(&scene, "publish --from ./rebuilt --to STORE", &["conflict"]);
}

#[test]
fn a_released_module_agrees() {
    let scene = Scene::with(&[]);
    let release = "release module acme/net/aws 1.0.0 net --to STORE";
    scene.sandbox.write("net/main.tf", "");
    agrees(&scene, release, &["added"]);
    agrees(&scene, release, &["unchanged"]);
    scene.sandbox.write("net/main.tf", "# changed\n");
    agrees(&scene, release, &["conflict"]);
}

#[test]
fn a_filesystem_mirror_agrees_as_an_output_and_as_a_source() {
    let scene = Scene::with(&[("acme/widget", "1.0.0")]);
    let export = "export versions.tf --format filesystem-mirror --output tree";
    agrees(&scene, export, &["added"]);
    assert_messages!(agrees(&scene, "lock . --from ./tree", &["added"]), @"
    plan: .: write `./.terraform.lock.hcl`
    warning: registry.opentofu.org/acme/widget 1.0.0: this copy of the release is unsigned: the mirror that it was read from has no checksum list or signature for it
    1 added (dry run: nothing was changed)
    ");
    agrees(&scene, "lock . --from ./tree", &["unchanged"]).lacks("plan:");
    agrees(&scene, "publish --from ./tree --to STORE", &["added"]);

    let zip = "tree/registry.opentofu.org/acme/widget/terraform-provider-widget_1.0.0_linux_amd64.zip";
    scene.sandbox.write(zip, "other bytes");
    scene.run(&format!("{export} --dry-run")).exits(3).stderr_has(zip);
}

#[test]
fn a_damaged_or_unusable_layout_agrees() {
    let scene = Scene::with(&[("acme/widget", "1.0.0")]);
    let built = scene.run("build --json").success().json();
    let zip = built["items"][0]["packages"][0]["digest"].as_str().unwrap().replace(':', "/");
    scene.sandbox.write(&format!(".tofumirror/blobs/{zip}"), "damaged");
    agrees(&scene, "build", &["updated"]);

    scene.sandbox.write("site/index.html", "");
    assert_messages!(scene.run("build --layout site --dry-run").exits(2), @"error: `site`: the folder is not empty and is not an OCI layout");
}

#[test]
fn pruning_prints_what_it_would_delete() {
    let scene = Scene::with(&[("acme/widget", "1.0.0"), ("acme/widget", "2.0.0")]);
    scene.run("publish --to STORE").success();
    scene.run("build").success();
    scene.sandbox.require(".", &[("acme/widget", "2.0.0")]);
    let mut runs = Vec::new();
    for store in ["STORE", "./.tofumirror"] {
        let (prune, before) = (format!("prune . --from {store} --keep 0 --yes --json"), files(&scene));
        let dry = scene.run(&format!("{prune} --dry-run")).success();
        runs.push(dry.clone());
        assert_eq!((dry.column("status"), files(&scene)), (vec!["unselected".to_owned()], before));
        assert_eq!(scene.run(&prune).success().column("status"), ["deleted"]);
    }
    assert_messages!(runs, @"
    $ tofumirror prune . --from localhost:[PORT]/mirror --keep 0 --yes --json --dry-run
    plan: registry.opentofu.org/acme/widget 1.0.0: delete the tag `1.0.0`; delete the untagged manifest [HEX]; delete the untagged manifest [HEX]
    1 unselected (dry run: nothing was changed)

    $ tofumirror prune . --from ./.tofumirror --keep 0 --yes --json --dry-run
    plan: ./.tofumirror: delete the blobs that no tag refers to
    plan: registry.opentofu.org/acme/widget 1.0.0: delete the tag `1.0.0`; delete the untagged manifest [HEX]; delete the untagged manifest [HEX]
    1 unselected (dry run: nothing was changed)
    ");
}
