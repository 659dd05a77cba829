//! A layout whose `index.json` is lost keeps its versions, and `prune` frees nothing that it cannot account for.

use std::fs;

use testkit::{Module, copy_folder, files_below};

use crate::messages::assert_messages;
use crate::modules::call;
use crate::scene::Scene;

/// The store has a module, and two versions of the widget that got their second platform later.
fn stocked() -> Scene {
    let scene = Scene::with(&[("acme/widget", "1.0.0"), ("acme/widget", "2.0.0"), ("acme/gadget", "1.0.0")]);
    scene.sandbox.require("first", &[("acme/widget", "1.0.0"), ("acme/widget", "2.0.0")]);
    scene.sandbox.require("second", &[("acme/gadget", "1.0.0")]);
    scene.sandbox.require("newest", &[("acme/widget", "2.0.0")]);
    scene.origin.add_module(&Module::new("acme/net/aws", "1.0.0+a").file("main.tf", ""));
    scene.sandbox.write("first/main.tf", call("net", "acme/net/aws", ""));
    for flags in ["--platform linux_amd64", ""] {
        scene.run(&format!("publish first --modules --to ./store {flags}")).success();
    }
    scene.run("export second --output second.tar").success();
    scene
}

fn listed(scene: &Scene, store: &str) -> Vec<String> {
    scene.run(&format!("verify --from {store} --deep --json")).success().column("digest")
}

#[test]
fn every_tag_comes_back_with_or_without_the_journal() {
    let scene = stocked();
    let before = listed(&scene, "./store");
    let mut runs = Vec::new();
    for (number, damage) in [None, Some(""), Some("{}"), Some("\0\0\0\0"), Some("{\"manifests\": [")].iter().enumerate()
    {
        for has_journal in [true, false] {
            let store = format!("./copy-{number}-{has_journal}");
            copy_folder(&scene.sandbox.path("store"), &scene.sandbox.path(&store));
            let index = scene.sandbox.path(&format!("{store}/index.json"));
            damage.map_or_else(|| fs::remove_file(&index), |text| fs::write(&index, text)).unwrap();
            if !has_journal {
                scene.sandbox.remove(&format!("{store}/tags.jsonl"));
            }
            assert_eq!(listed(&scene, &store), before);
            assert_eq!(fs::read_to_string(&index).ok().as_deref(), *damage, "reading changes nothing");

            runs.push(scene.run(&format!("import second.tar --to {store}")).success());
            runs.push(scene.run(&format!("prune second --from {store} --keep 0 --yes")).success());
            assert_eq!(listed(&scene, &store)[1..], before);
        }
    }
    assert_messages!(runs, @"
    $ tofumirror import second.tar --to ./copy-0-true
    warning: `./copy-0-true/index.json` is missing, so 3 tags were recovered from the layout's other files; the file was rebuilt
    publishing to `./copy-0-true`
    1 added

    $ tofumirror prune second --from ./copy-0-true --keep 0 --yes
    deleting from `./copy-0-true`
    freed [SIZE] in 2 blobs

    $ tofumirror import second.tar --to ./copy-0-false
    warning: `./copy-0-false/index.json` is missing, so 3 tags were recovered from the layout's other files; the file was rebuilt
    publishing to `./copy-0-false`
    1 added

    $ tofumirror prune second --from ./copy-0-false --keep 0 --yes
    deleting from `./copy-0-false`
    freed [SIZE] in 2 blobs

    $ tofumirror import second.tar --to ./copy-1-true
    warning: `./copy-1-true/index.json` is empty, so 3 tags were recovered from the layout's other files; the file was rebuilt, and the old one was renamed to `index.json.damaged`
    publishing to `./copy-1-true`
    1 added

    $ tofumirror prune second --from ./copy-1-true --keep 0 --yes
    deleting from `./copy-1-true`
    freed [SIZE] in 2 blobs

    $ tofumirror import second.tar --to ./copy-1-false
    warning: `./copy-1-false/index.json` is empty, so 3 tags were recovered from the layout's other files; the file was rebuilt, and the old one was renamed to `index.json.damaged`
    publishing to `./copy-1-false`
    1 added

    $ tofumirror prune second --from ./copy-1-false --keep 0 --yes
    deleting from `./copy-1-false`
    freed [SIZE] in 2 blobs

    $ tofumirror import second.tar --to ./copy-2-true
    warning: `./copy-2-true/index.json` has no list of manifests, so 3 tags were recovered from the layout's other files; the file was rebuilt, and the old one was renamed to `index.json.damaged`
    publishing to `./copy-2-true`
    1 added

    $ tofumirror prune second --from ./copy-2-true --keep 0 --yes
    deleting from `./copy-2-true`
    freed [SIZE] in 2 blobs

    $ tofumirror import second.tar --to ./copy-2-false
    warning: `./copy-2-false/index.json` has no list of manifests, so 3 tags were recovered from the layout's other files; the file was rebuilt, and the old one was renamed to `index.json.damaged`
    publishing to `./copy-2-false`
    1 added

    $ tofumirror prune second --from ./copy-2-false --keep 0 --yes
    deleting from `./copy-2-false`
    freed [SIZE] in 2 blobs

    $ tofumirror import second.tar --to ./copy-3-true
    warning: `./copy-3-true/index.json` is not a valid index (expected value at line 1 column 1), so 3 tags were recovered from the layout's other files; the file was rebuilt, and the old one was renamed to `index.json.damaged`
    publishing to `./copy-3-true`
    1 added

    $ tofumirror prune second --from ./copy-3-true --keep 0 --yes
    deleting from `./copy-3-true`
    freed [SIZE] in 2 blobs

    $ tofumirror import second.tar --to ./copy-3-false
    warning: `./copy-3-false/index.json` is not a valid index (expected value at line 1 column 1), so 3 tags were recovered from the layout's other files; the file was rebuilt, and the old one was renamed to `index.json.damaged`
    publishing to `./copy-3-false`
    1 added

    $ tofumirror prune second --from ./copy-3-false --keep 0 --yes
    deleting from `./copy-3-false`
    freed [SIZE] in 2 blobs

    $ tofumirror import second.tar --to ./copy-4-true
    warning: `./copy-4-true/index.json` is not a valid index (EOF while parsing a list at line 1 column 15), so 3 tags were recovered from the layout's other files; the file was rebuilt, and the old one was renamed to `index.json.damaged`
    publishing to `./copy-4-true`
    1 added

    $ tofumirror prune second --from ./copy-4-true --keep 0 --yes
    deleting from `./copy-4-true`
    freed [SIZE] in 2 blobs

    $ tofumirror import second.tar --to ./copy-4-false
    warning: `./copy-4-false/index.json` is not a valid index (EOF while parsing a list at line 1 column 15), so 3 tags were recovered from the layout's other files; the file was rebuilt, and the old one was renamed to `index.json.damaged`
    publishing to `./copy-4-false`
    1 added

    $ tofumirror prune second --from ./copy-4-false --keep 0 --yes
    deleting from `./copy-4-false`
    freed [SIZE] in 2 blobs
    ");
}

#[test]
fn a_pruned_version_does_not_come_back_even_if_its_blobs_are_still_there() {
    let scene = stocked();
    // The lock of a running writer, which keeps `prune` from freeing blobs.
    let writer = fs::File::open(scene.sandbox.write("store/ingest/other/alive", "")).unwrap();
    writer.lock().unwrap();
    assert_messages!(scene.run("prune newest --from ./store --keep 0 --yes").success(), @"
    warning: another process is writing to the layout, so no blobs were freed; prune again later
    deleting from `./store`
    1 deleted
    ");
    drop(writer);
    let before = listed(&scene, "./store");
    scene.sandbox.remove("store/index.json");
    assert_messages!(scene.run("prune newest --from ./store --keep 0 --yes").success(), @"
    warning: `./store/index.json` is missing, so 2 tags were recovered from the layout's other files; the file was rebuilt
    warning: `./store/index.json` is missing, so 2 tags were recovered from the layout's other files; the next run that writes to the layout will repair the file
    deleting from `./store`
    freed [SIZE] in 7 blobs
    ");
    assert_eq!((listed(&scene, "./store"), before.len()), (before, 2));
}

#[test]
fn no_blob_is_freed_while_a_version_has_lost_its_tag() {
    let mut runs = Vec::new();
    for has_journal in [true, false] {
        let scene = stocked();
        // An earlier release replaced a lost index with an empty one, and carried on.
        scene.sandbox.write("store/index.json", r#"{"schemaVersion": 2, "manifests": []}"#);
        if !has_journal {
            scene.sandbox.remove("store/tags.jsonl");
        }
        scene.run("import second.tar --to ./store").success();
        let blobs = || files_below(&scene.sandbox.path("store/blobs")).len();
        let before = blobs();
        let output = scene.run("prune second --from ./store --keep 0 --yes").success();
        runs.push(output.clone());
        runs.push(output);
        assert_eq!(blobs(), before);

        scene.sandbox.remove("store/index.json");
        scene.run("prune second --from ./store --keep 0 --yes").success().lacks("no blobs were freed");
        assert_eq!(listed(&scene, "./store").len(), 4);
    }
    assert_messages!(runs, @"
    $ tofumirror prune second --from ./store --keep 0 --yes
    warning: no blobs were freed, because these manifests have no tag in `index.json` although `prune` did not delete one: registry.opentofu.org/acme/widget:1.0.0 in `./store/blobs/sha256/[SHA256]`, registry.opentofu.org/acme/widget:2.0.0 in `./store/blobs/sha256/[SHA256]`, registry.opentofu.org/modules/acme/net/aws:1.0.0_a in `./store/blobs/sha256/[SHA256]`; to get the tags back, publish or import them again, or rename `index.json` so that it is rebuilt; if you no longer need them, delete those files
    deleting from `./store`
    nothing to report

    $ tofumirror prune second --from ./store --keep 0 --yes
    warning: no blobs were freed, because these manifests have no tag in `index.json` although `prune` did not delete one: registry.opentofu.org/acme/widget:1.0.0 in `./store/blobs/sha256/[SHA256]`, registry.opentofu.org/acme/widget:2.0.0 in `./store/blobs/sha256/[SHA256]`, registry.opentofu.org/modules/acme/net/aws:1.0.0_a in `./store/blobs/sha256/[SHA256]`; to get the tags back, publish or import them again, or rename `index.json` so that it is rebuilt; if you no longer need them, delete those files
    deleting from `./store`
    nothing to report

    $ tofumirror prune second --from ./store --keep 0 --yes
    warning: no blobs were freed, because these manifests have no tag in `index.json` although `prune` did not delete one: registry.opentofu.org/acme/widget:1.0.0 in `./store/blobs/sha256/[SHA256]`, registry.opentofu.org/acme/widget:1.0.0 in `./store/blobs/sha256/[SHA256]`, registry.opentofu.org/acme/widget:2.0.0 in `./store/blobs/sha256/[SHA256]`, registry.opentofu.org/acme/widget:2.0.0 in `./store/blobs/sha256/[SHA256]`, registry.opentofu.org/modules/acme/net/aws:1.0.0_a in `./store/blobs/sha256/[SHA256]`; to get the tags back, publish or import them again, or rename `index.json` so that it is rebuilt; if you no longer need them, delete those files
    deleting from `./store`
    nothing to report

    $ tofumirror prune second --from ./store --keep 0 --yes
    warning: no blobs were freed, because these manifests have no tag in `index.json` although `prune` did not delete one: registry.opentofu.org/acme/widget:1.0.0 in `./store/blobs/sha256/[SHA256]`, registry.opentofu.org/acme/widget:1.0.0 in `./store/blobs/sha256/[SHA256]`, registry.opentofu.org/acme/widget:2.0.0 in `./store/blobs/sha256/[SHA256]`, registry.opentofu.org/acme/widget:2.0.0 in `./store/blobs/sha256/[SHA256]`, registry.opentofu.org/modules/acme/net/aws:1.0.0_a in `./store/blobs/sha256/[SHA256]`; to get the tags back, publish or import them again, or rename `index.json` so that it is rebuilt; if you no longer need them, delete those files
    deleting from `./store`
    nothing to report
    ");
}

#[test]
fn a_tag_that_no_manifest_names_comes_back_from_the_journal_or_is_left_alone() {
    let scene = Scene::with(&[]);
    scene.push_widget_with_oras("1.0.0", &scene.origin.add(&testkit::Release::new("acme/widget", "1.0.0")));
    scene.origin.add(&testkit::Release::new("acme/gadget", "1.0.0"));
    scene.sandbox.require("widget", &[("acme/widget", "1.0.0")]);
    scene.sandbox.require("gadget", &[("acme/gadget", "1.0.0")]);
    scene.run("publish widget --from STORE --to ./store").success();
    scene.sandbox.remove("store/index.json");
    scene.run("publish gadget --to ./store").success();
    assert_eq!(listed(&scene, "./store").len(), 2);

    scene.sandbox.sh("rm store/index.json store/tags.jsonl").success();
    assert_messages!(scene.run("prune gadget --from ./store --keep 0 --yes").success(), @"
    warning: `./store/index.json` is missing, so 1 tag was recovered from the layout's other files; the file was rebuilt
    warning: `./store/index.json` is missing, so 1 tag was recovered from the layout's other files; the next run that writes to the layout will repair the file
    warning: no blobs were freed, because these manifests have no tag in `index.json` although `prune` did not delete one: `./store/blobs/sha256/[SHA256]`; to get the tags back, publish or import them again, or rename `index.json` so that it is rebuilt; if you no longer need them, delete those files
    deleting from `./store`
    nothing to report
    ");
    scene.sandbox.sh("rm store/tags.jsonl store/blobs/*/*; : > store/index.json").success();
    assert_messages!(scene.run("list --from ./store").success(), @"
    warning: `./store/index.json` is empty, so 0 tags were recovered from the layout's other files; the next run that writes to the layout will repair the file
    nothing to report
    ");
}

#[test]
fn a_version_whose_manifest_was_lost_with_the_index_keeps_its_zips() {
    let mut runs = Vec::new();
    for has_journal in [true, false] {
        let scene = stocked();
        let newest = listed(&scene, "./store").pop().unwrap();
        for file in ["index.json", &format!("blobs/{}", newest.replace(':', "/"))] {
            scene.sandbox.write(&format!("store/{file}"), "");
        }
        if !has_journal {
            scene.sandbox.remove("store/tags.jsonl");
        }
        scene.run("import second.tar --to ./store").success();
        runs.push(scene.run("prune second --from ./store --keep 0 --yes").success());
        scene.run("publish newest --to ./store").success();
        scene.run("prune second --from ./store --keep 0 --yes").success().lacks("no blobs were freed");
        assert_eq!(listed(&scene, "./store").pop(), Some(newest));
    }
    assert_messages!(runs, @"
    $ tofumirror prune second --from ./store --keep 0 --yes
    warning: no blobs were freed: `./store/blobs/sha256/[SHA256]` is damaged: expected sha256:[SHA256], found sha256:[SHA256]; repair the layout with `tofumirror build`, then prune again
    deleting from `./store`
    nothing to report

    $ tofumirror prune second --from ./store --keep 0 --yes
    warning: no blobs were freed, because these manifests have no tag in `index.json` although `prune` did not delete one: the damaged `./store/blobs/sha256/[SHA256]`; to get the tags back, publish or import them again, or rename `index.json` so that it is rebuilt; if you no longer need them, delete those files
    deleting from `./store`
    nothing to report
    ");
}

#[test]
fn platforms_that_were_added_without_the_journal_come_back() {
    let scene = stocked();
    let journal = scene.sandbox.read("store/tags.jsonl");
    scene.run("publish newest --to ./store --platform all").success();
    let before = listed(&scene, "./store");
    scene.sandbox.write("store/tags.jsonl", journal);
    scene.sandbox.remove("store/index.json");
    assert_eq!(listed(&scene, "./store"), before);
}
