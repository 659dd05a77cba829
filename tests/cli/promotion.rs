//! `--from` in place of the origin, and the filesystem mirror in both directions.

use testkit::{Front, Registry, Release, Request};

use crate::messages::assert_messages;
use crate::scene::Scene;

const MIRROR: &str = "providers mirror -platform=linux_amd64 -platform=linux_arm64";
const FOLDER: &str = "registry.opentofu.org/acme/widget";

#[test]
fn every_kind_of_source_gives_the_same_platform_manifests() {
    let scene = Scene::with(&[]);
    // Only a filesystem mirror's name for a zip follows from the address.
    let odd_name = "terraform-provider-widget_v1.0.0_linux_amd64.zip";
    scene.origin.add(&Release::new("acme/widget", "1.0.0").entry("docs/", "").file_name("linux_amd64", odd_name));
    scene.sandbox.require(".", &[("acme/widget", "~> 1.0")]);
    scene.run("publish --to STORE").success();
    scene.run("export --output b.tar --layout .tofumirror").success();
    scene.sandbox.tofu(&format!("{MIRROR} {}", scene.origin.files().display())).success();
    scene.origin.withdraw("acme/widget", "1.0.0");

    let expected = scene.registry.manifest("mirror/acme/widget", "1.0.0");
    let (folder, url) = (scene.origin.files().display().to_string(), scene.origin.url("/files"));
    let sources =
        [("STORE", "embedded"), (".tofumirror", "embedded"), ("b.tar", "embedded"), (&folder, "none"), (&url, "none")];
    for (number, (source, signature)) in sources.into_iter().enumerate() {
        let run =
            scene.run(&format!("publish . --json --from {source} --layout fresh{number} --to STORE{number}")).success();
        assert_eq!(run.column("address"), [FOLDER]);
        assert_eq!(run.column("signature"), [signature]);
        let repository = format!("mirror{number}/acme/widget");
        let index = scene.registry.manifest(&repository, "1.0.0");
        assert_eq!(index["manifests"], expected["manifests"], "{source}");
        assert_eq!(index == expected, signature == "embedded", "{source}");
        scene.registry.assert_whole(&repository);

        scene.run(&format!("build . --from {source} --layout built{number}")).success();
        scene.run(&format!("export . --from {source} --layout other{number} --output {number}.tar")).success();
        for store in [format!("./built{number}"), format!("{number}.tar")] {
            assert_eq!(
                scene.run(&format!("verify --deep --json --from {store}")).success().column("digest"),
                run.column("digest")
            );
        }
    }
}

#[test]
fn promotion_keeps_digests_takes_every_platform_and_copies_nothing_on_a_rerun() {
    let scene = Scene::with(&[("acme/widget", "1.0.0"), ("acme/gadget", "2.0.0")]);
    let staged = scene.run("publish --json --platform all --to STORE").success();
    scene.origin.stop();
    let production = Registry::start();
    let (from, to) = (Front::start(&scene.registry), Front::start(&production));
    let promote = format!("publish --json --layout unused --from {} --to {}", from.store("mirror"), to.store("live"));
    assert_eq!(scene.run(&promote).success().column("digest"), staged.column("digest"));
    production.assert_whole("live/acme/widget");
    assert_eq!(from.traffic().count(|request| request.is_write() || request.path.contains("_catalog")), 0);

    from.traffic().reset();
    to.traffic().reset();
    assert_eq!(scene.run(&promote).success().column("status"), ["unchanged"; 2]);
    assert_eq!(from.traffic().count(|request| request.method == "GET" && request.path.contains("/blobs/")), 0);
    assert_eq!(to.traffic().count(Request::is_write), 0);
}

#[test]
fn a_source_is_asked_only_for_what_it_has() {
    let scene = Scene::with(&[("acme/widget", "1.0.0")]);
    scene.run("publish --to STORE").success();
    let narrowed = scene.run("publish --json --platform linux_arm64 --from STORE --to ./narrow").success();
    assert_eq!(narrowed.column("platforms"), [r#"["linux_arm64"]"#]);
    assert_eq!(narrowed.column("signature"), ["embedded"]);
    assert_messages!(scene.run("publish --platform darwin_arm64 --from STORE --to ./wide").exits(1), @"
    error: registry.opentofu.org/acme/widget 1.0.0: the source store has packages only for linux_amd64, linux_arm64
      hint: publish darwin_arm64 to the source store first
    publishing to `./wide`
    1 failed
    ");
    scene.sandbox.require(".", &[("acme/widget", "2.0.0")]);
    assert_messages!(scene.run("publish --from STORE --to ./newer").exits(1), @"
    error: registry.opentofu.org/acme/widget 2.0.0: `localhost:[PORT]/mirror/acme/widget` has no tag `2.0.0`
    publishing to `./newer`
    1 failed
    ");
}

#[test]
fn a_filesystem_mirror_is_byte_for_byte_what_tofu_writes() {
    let scene = Scene::with(&[("acme/gadget", "1.0.0+ent.1")]);
    // The second round adds to both trees.
    for version in ["1.9.0", "1.10.0"] {
        scene.origin.add(&Release::new("acme/widget", version).entry("docs/", ""));
        scene.sandbox.require(".", &[("acme/widget", version), ("acme/gadget", "1.0.0+ent.1")]);
        scene.sandbox.tofu(&format!("{MIRROR} theirs")).success();
        scene.run("export versions.tf --format filesystem-mirror --output ours").success();
        scene.sandbox.sh("diff -r theirs ours").success();
    }
    scene.run("export --from ./theirs --layout fresh --format filesystem-mirror --output copy/").success();
    scene.sandbox.sh("diff -r theirs copy").success();
}

#[test]
fn a_static_web_server_serves_the_export_as_a_network_mirror() {
    let scene = Scene::with(&[("acme/widget", "1.0.0")]);
    let export = format!("export --for both --format filesystem-mirror --output {}", scene.origin.files().display());
    scene.run(&export).success();
    scene.origin.withdraw("acme/widget", "1.0.0");
    scene
        .sandbox
        .configure(&scene.run(&format!("config --for both --from {}", scene.origin.url("/files/"))).success().stdout);
    for program in ["tofu", "terraform"] {
        scene.sandbox.run(program, "init").success().stdout_has("acme/widget v1.0.0");
        scene.sandbox.remove(".terraform.lock.hcl");
    }
}

#[test]
fn an_export_into_a_tree_leaves_its_zips_alone() {
    let scene = Scene::with(&[("acme/widget", "1.0.0")]);
    let export = "export --format filesystem-mirror --output tree";
    let zip = format!("tree/{FOLDER}/terraform-provider-widget_1.0.0_linux_amd64.zip");
    scene.run(&format!("{export} --platform linux_amd64")).success();
    scene.sandbox.sh(&format!("ln {zip} first.zip")).success();
    scene.run(&format!("{export} --platform linux_arm64")).success();
    assert!(scene.sandbox.read(&format!("tree/{FOLDER}/1.0.0.json")).contains("linux_amd64"));
    scene.run(export).success();
    scene.sandbox.sh(&format!("test {zip} -ef first.zip")).success();

    scene.sandbox.write(&zip, "other bytes");
    scene.run(export).exits(3).stderr_has(&zip);
    assert_eq!(scene.sandbox.read(&zip), "other bytes");
    assert_eq!(scene.sandbox.sh("ls -A tree").stdout, "registry.opentofu.org\n");
}

#[test]
fn an_existing_mirror_is_checked_against_its_own_hashes() {
    let scene = Scene::with(&[("acme/widget", "1.0.0")]);
    let files = scene.origin.files();
    scene.sandbox.tofu(&format!("{MIRROR} {}", files.display())).success();
    let sources = [files.display().to_string(), scene.origin.url("/files/")];
    for source in &sources {
        scene.run(&format!("publish --require-signatures --from {source} --to STORE")).exits(3);
    }
    let zip = |platform: &str| files.join(format!("{FOLDER}/terraform-provider-widget_1.0.0_{platform}.zip"));
    std::fs::copy(zip("linux_arm64"), zip("linux_amd64")).unwrap();
    let mut runs = Vec::new();
    for source in &sources {
        runs.push(scene.run(&format!("publish --from {source} --to STORE")).exits(3));
    }
    assert_messages!(runs, @"
    $ tofumirror publish --from [TEMP]/files --to localhost:[PORT]/mirror
    warning: registry.opentofu.org/acme/widget 1.0.0: this copy of the release is unsigned: the mirror that it was read from has no checksum list or signature for it
    error: registry.opentofu.org/acme/widget 1.0.0: `[TEMP]/files/registry.opentofu.org/acme/widget/terraform-provider-widget_1.0.0_linux_amd64.zip` matches none of the hashes that the mirror's JSON lists for it
    publishing to `localhost:[PORT]/mirror`
    1 failed

    $ tofumirror publish --from https://localhost:[PORT]/files/ --to localhost:[PORT]/mirror
    warning: registry.opentofu.org/acme/widget 1.0.0: this copy of the release is unsigned: the mirror that it was read from has no checksum list or signature for it
    error: registry.opentofu.org/acme/widget 1.0.0: `terraform-provider-widget_1.0.0_linux_amd64.zip` matches none of the hashes that the mirror's JSON lists for it
    publishing to `localhost:[PORT]/mirror`
    1 failed
    ");
    assert!(scene.registry.tags("mirror/acme/widget").is_empty());
}
