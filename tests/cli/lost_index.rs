//! A layout whose `index.json` is lost keeps its versions, and `prune` frees nothing that it cannot account for.

use std::fs;

use testkit::{Module, copy_folder, files_below};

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

            scene.run(&format!("import second.tar --to {store}")).success().stderr_has("3 tags were recovered");
            scene.run(&format!("prune second --from {store} --keep 0 --yes")).success().stderr_has("in 2 blobs");
            assert_eq!(listed(&scene, &store)[1..], before);
        }
    }
}

#[test]
fn a_pruned_version_does_not_come_back_even_if_its_blobs_are_still_there() {
    let scene = stocked();
    // The lock of a running writer, which keeps `prune` from freeing blobs.
    let writer = fs::File::open(scene.sandbox.write("store/ingest/other/alive", "")).unwrap();
    writer.lock().unwrap();
    scene.run("prune newest --from ./store --keep 0 --yes").success().stderr_has("no blobs were freed");
    drop(writer);
    let before = listed(&scene, "./store");
    scene.sandbox.remove("store/index.json");
    scene.run("prune newest --from ./store --keep 0 --yes").success().stderr_has("in 7 blobs");
    assert_eq!((listed(&scene, "./store"), before.len()), (before, 2));
}

#[test]
fn no_blob_is_freed_while_a_version_has_lost_its_tag() {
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
        let output =
            scene.run("prune second --from ./store --keep 0 --yes").success().stderr_has("no blobs were freed");
        output
            .stderr_has("acme/widget:2.0.0 in")
            .stderr_has("acme/net/aws:1.0.0_a in")
            .stderr_has("rename `index.json`");
        assert_eq!(blobs(), before);

        scene.sandbox.remove("store/index.json");
        scene.run("prune second --from ./store --keep 0 --yes").success().lacks("no blobs were freed");
        assert_eq!(listed(&scene, "./store").len(), 4);
    }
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
    scene.run("prune gadget --from ./store --keep 0 --yes").success().stderr_has("no blobs were freed");
    scene.sandbox.sh("rm store/tags.jsonl store/blobs/*/*; : > store/index.json").success();
    scene.run("list --from ./store").success().stderr_has("is empty, so 0 tags were recovered");
}

#[test]
fn a_version_whose_manifest_was_lost_with_the_index_keeps_its_zips() {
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
        scene.run("prune second --from ./store --keep 0 --yes").success().stderr_has("no blobs were freed");
        scene.run("publish newest --to ./store").success();
        scene.run("prune second --from ./store --keep 0 --yes").success().lacks("no blobs were freed");
        assert_eq!(listed(&scene, "./store").pop(), Some(newest));
    }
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
