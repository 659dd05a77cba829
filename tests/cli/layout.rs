//! How the local layout handles damaged files, a full disk, signals and other processes.

use std::fs;

use testkit::{Background, Fault, Habits, Output, Request};

use crate::fronted::{WIDGET, assert_both_published, both_sizes, large};
use crate::messages::assert_messages;
use crate::scene::Scene;

fn files(scene: &Scene, folder: &str) -> Vec<std::path::PathBuf> {
    fs::read_dir(scene.sandbox.path(folder)).unwrap().map(|entry| entry.unwrap().path()).collect()
}

/// A publish whose large download never ends.
fn stuck_publish(scene: &Scene) -> Background {
    let is_stuck = |path: &str| path.starts_with("/storage/") && path.contains("large_1.0.0_linux_arm64");
    scene.origin.traffic().inject(move |_, _, path| is_stuck(path).then_some(Fault::Stall));
    let mut publish = scene.sandbox.command("tofumirror").args("publish --timeout 600 --to").arg(scene.store()).spawn();
    publish.wait_for("downloading acme/large 1.0.0 linux_arm64");
    publish
}

#[test]
fn damage_to_any_file_is_repaired_and_only_a_damaged_zip_is_fetched_again() {
    let scene = Scene::with(&[("acme/widget", "1.0.0")]);
    let built = scene.run("build --json --layout .tofumirror").success();
    let zips = built.column("packages").concat();
    let mut victims = files(&scene, ".tofumirror/blobs/sha256");
    victims.extend(["index.json", "oci-layout"].map(|name| scene.sandbox.path(&format!(".tofumirror/{name}"))));
    for (number, victim) in victims.iter().enumerate() {
        let is_zip = zips.contains(victim.file_name().unwrap().to_str().unwrap());
        let intact = fs::read(victim).unwrap();
        for command in ["build".to_owned(), format!("publish --to STORE/{number}")] {
            fs::write(victim, &intact[..intact.len() / 2]).unwrap();
            scene.origin.traffic().reset();
            assert_eq!(
                scene.run(&format!("{command} --json --layout .tofumirror")).success().column("digest"),
                built.column("digest")
            );
            assert_eq!(scene.origin.traffic().count(Request::is_zip_download), usize::from(is_zip), "{victim:?}");
            assert_eq!(fs::read(victim).unwrap(), intact, "{victim:?} after {command}");
        }
        scene.registry.assert_whole(&format!("mirror/{number}/acme/widget"));
    }
}

#[test]
fn a_damaged_cached_hash_is_not_published() {
    let scene = Scene::with(&[("acme/widget", "1.0.0")]);
    let built = scene.run("build --json").success();
    for note in files(&scene, "~/.cache/tofumirror/notes") {
        fs::write(&note, fs::read_to_string(&note).unwrap().replace("h1:", "h1:A")).unwrap();
    }
    scene.sandbox.remove("~/.cache/tofumirror/origins");
    assert_eq!(scene.run("publish --to STORE --json").success().column("digest"), built.column("digest"));
}

#[test]
fn a_folder_with_other_files_is_not_used_as_a_layout() {
    let scene = Scene::with(&[("acme/widget", "1.0.0")]);
    scene.sandbox.write("site/index.json", "mine");
    assert_messages!(scene.run("build --layout site").exits(2), @"error: `site`: the folder is not empty and is not an OCI layout");
    assert_eq!(files(&scene, "site").len(), 1);
}

#[test]
fn a_full_disk_fails_what_does_not_fit_and_leaves_no_temporary_files() {
    let (scene, _front) = both_sizes(Habits::default());
    // A limit on the size of a file fails a write in the same place, and needs no privileges.
    let output = scene
        .sandbox
        .sh(&format!("trap '' XFSZ; ulimit -f 500; exec tofumirror publish --json --to {}", scene.store()));
    assert_eq!(
        output.exits(1).stderr_has(".cache/tofumirror").stderr_has("the disk is full").column("status"),
        ["failed", "added"]
    );
    assert!(files(&scene, "~/.cache/tofumirror/ingest").is_empty());
    scene.run("publish --to STORE").success();
    assert_both_published(&scene, "mirror");
}

#[test]
fn a_signal_leaves_no_tag_and_the_next_run_finishes() {
    let (scene, _front) = both_sizes(Habits::default());
    let mut runs = Vec::new();
    for (signal, code) in [(Background::interrupt as fn(_) -> Output, 130), (Background::terminate, 143)] {
        runs.push(signal(stuck_publish(&scene)).exits(code));
        assert!(scene.registry.tags("mirror/acme/large").is_empty());
        assert!(files(&scene, "~/.cache/tofumirror/ingest").len() <= 1);
    }
    assert_messages!(runs, @"
    $ tofumirror publish --timeout 600 --to localhost:[PORT]/mirror
    error: interrupted; no tag is broken, and running the command again continues the work
    publishing to `localhost:[PORT]/mirror`

    $ tofumirror publish --timeout 600 --to localhost:[PORT]/mirror
    error: interrupted; no tag is broken, and running the command again continues the work
    publishing to `localhost:[PORT]/mirror`
    ");
    scene.origin.traffic().reset();
    scene.run("publish --to STORE").success();
    assert_both_published(&scene, "mirror");
    assert!(files(&scene, "~/.cache/tofumirror/ingest").is_empty());
}

#[test]
fn temporary_files_of_killed_runs_do_not_accumulate() {
    let (scene, _front) = both_sizes(Habits::default());
    for _ in 0..3 {
        assert_eq!(stuck_publish(&scene).kill().code, None);
        assert_eq!(files(&scene, "~/.cache/tofumirror/ingest").len(), 1);
        assert!(scene.registry.tags("mirror/acme/large").is_empty());
        scene.registry.assert_whole(WIDGET);
    }
    scene.origin.traffic().reset();
    scene.run("publish --to STORE").success();
    assert_both_published(&scene, "mirror");
    assert!(files(&scene, "~/.cache/tofumirror/ingest").is_empty());
}

#[test]
fn a_run_keeps_the_unfinished_files_of_another_running_process() {
    let (scene, _front) = both_sizes(Habits::default());
    let stuck = stuck_publish(&scene);
    let theirs = files(&scene, "~/.cache/tofumirror/ingest");
    scene.origin.traffic().reset();
    scene.run("build").success();
    assert_eq!(files(&scene, "~/.cache/tofumirror/ingest"), theirs);
    stuck.interrupt().exits(130);
}

#[test]
fn processes_that_share_a_layout_lose_none_of_each_others_work() {
    let scene = Scene::with(&[("acme/widget", "1.0.0")]);
    let platforms = ["darwin_amd64", "darwin_arm64", "linux_amd64", "linux_arm64"];
    for platform in platforms {
        let own = format!("acme/{}", platform.replace('_', "-"));
        scene.origin.add(&large(&own).platforms(&[platform]));
        scene.sandbox.require(platform, &[("acme/widget", "1.0.0"), (&own, "1.0.0")]);
    }
    let builds =
        platforms.map(|it| scene.sandbox.command("tofumirror").args(&format!("build {it} --platform {it}")).spawn());
    for build in builds {
        build.wait().success();
    }
    let found = scene.run("verify --from .tofumirror --deep --json").success().column("platforms");
    assert_eq!(found.len(), 5);
    assert_eq!(found[4], serde_json::to_string(&platforms).unwrap());
}

#[test]
fn a_set_that_is_refused_leaves_no_layout() {
    let scene = Scene::with(&[]);
    scene.sandbox.write("broken/main.tf", "terraform {");
    scene.sandbox.write("empty/main.tf", "");
    for set in ["broken", "empty", "misspelt", "empty --modules"] {
        for (command, layout) in [("build", ".tofumirror"), ("publish --to ./mirror", "mirror")] {
            scene.run(&format!("{command} {set}")).exits(2);
            assert!(!scene.sandbox.path(layout).exists(), "{command} {set}");
        }
    }
}
