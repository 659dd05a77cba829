//! A filesystem mirror with unpacked providers, as a source.

use testkit::{Release, tool};

use crate::messages::assert_messages;
use crate::scene::Scene;
use crate::widget::{FALSE_H1, entry};

const FOLDER: &str = "plugins/registry.opentofu.org/acme/widget";
const LOCK: &str = ".terraform.lock.hcl";

/// The widget for two platforms: one with a linked file, and one whose folder is a link.
fn unpacked() -> Scene {
    let scene = Scene::with(&[]);
    let script = format!(
        "mkdir -p {FOLDER}/1.0.0/linux_amd64/docs/empty build/arm; top=$PWD
         echo amd > build/widget; echo arm > build/arm/terraform-provider-widget
         cd {FOLDER}/1.0.0; touch linux_amd64.lock; ln -s $top/build/arm linux_arm64; cd linux_amd64
         ln -s $top/build/widget terraform-provider-widget_v1.0.0; echo text > docs/é.md; touch .hidden docs.txt"
    );
    scene.sandbox.sh(&script).success();
    scene.sandbox.require(".", &[("acme/widget", "1.0.0")]);
    scene
}

fn h1_hashes(scene: &Scene) -> Vec<String> {
    scene.sandbox.read(LOCK).split('"').filter(|text| text.starts_with("h1:")).map(String::from).collect()
}

#[test]
fn tofu_runs_an_unpacked_provider_from_the_registry() {
    let scene = Scene::with(&[]);
    let arch = if cfg!(target_arch = "aarch64") { "arm64" } else { "amd64" };
    let binary = format!("plugins/registry.opentofu.org/acme/random/1.0.0/linux_{arch}/terraform-provider-random");
    // Written without the executable bit, as on Windows.
    scene.sandbox.write(&binary, std::fs::read(tool("terraform-provider-random")).unwrap());
    scene.sandbox.require(".", &[("acme/random", "1.0.0")]);
    scene.run("publish --from ./plugins --to STORE").success();
    scene.sandbox.use_mirror(&scene.store());
    scene.sandbox.tofu("init").success();
    scene.sandbox.tofu("providers schema -json").success().stdout_has("random_pet");
}

#[test]
fn the_zip_is_reproducible_and_has_tofus_hash_of_the_folder() {
    let scene = unpacked();
    let publish = "publish --from ./plugins --json --to STORE";
    let planned = scene.run(&format!("{publish} --dry-run")).success();
    assert!(scene.registry.repositories().is_empty() && !scene.sandbox.path("~/.cache/tofumirror").exists());
    let published = scene.run(publish).success().lacks("skipped");
    assert_eq!(published.column("packages"), planned.column("packages"));
    assert_eq!(published.column("packages"), scene.run("list --json --from ./plugins").success().column("packages"));
    assert_eq!(published.column("digest"), ["sha256:374d15ad1fa3d34ea5aa67f785cb69b5b2693f20cab0b84ef2e489eb4ae9dbbd"]);

    scene.sandbox.sh("chmod 700 build/widget; touch -t 200001010000 build/widget; rm -r ~/.cache").success();
    assert_eq!(scene.run(publish).success().column("status"), ["unchanged"]);

    scene.sandbox.tofu("providers lock -fs-mirror=plugins -platform=linux_amd64 -platform=linux_arm64").success();
    let by_tofu = h1_hashes(&scene);
    assert_eq!(by_tofu.len(), 2);
    scene.run("check . --from ./plugins").success();
    scene.run("lock . --from STORE").success();
    assert_eq!(h1_hashes(&scene), by_tofu);
    scene.sandbox.use_mirror(&scene.store());
    scene.sandbox.tofu("init -lockfile=readonly").success();

    scene.sandbox.write("build/widget", "rebuilt");
    assert_eq!(scene.run(publish).exits(3).column("status"), ["conflict"]);
}

#[test]
fn the_other_commands_read_it_too() {
    let scene = unpacked();
    scene.run("lock . --from ./plugins").success();
    scene.sandbox.tofu("init -lockfile=readonly -plugin-dir=plugins").success();
    scene.run("verify --deep --from ./plugins").success();
    scene.run("export --from ./plugins --output bundle.tar").success();
    scene.run("import bundle.tar --to STORE").success();
    scene.run("export --from ./plugins --format filesystem-mirror --output packed").success();
    for store in ["./plugins", "./packed", "STORE"] {
        scene.run(&format!("check . --from {store}")).success();
    }
    assert_eq!(scene.run("publish --from ./packed --json --to STORE").success().column("status"), ["unchanged"]);

    // The `zh:` hashes are no help to tofu here.
    scene.sandbox.write(LOCK, scene.sandbox.read(LOCK).replace(&h1_hashes(&scene)[0], FALSE_H1));
    assert_messages!(scene.run("check . --from ./plugins").exits(1), @"
    error: registry.opentofu.org/acme/widget 1.0.0: .terraform.lock.hcl:4 has no `h1:` hash for linux_amd64
      hint: run `tofumirror lock` on this root module
    checked 1 root module: 1 missing
    ");
}

#[test]
fn without_a_checksum_list_verify_accepts_a_lock_entry_for_another_platform() {
    let scene = unpacked();
    scene.run("publish --from ./plugins --to STORE").success();
    scene.sandbox.write(LOCK, entry("registry.opentofu.org/acme/widget", "1.0.0", &[FALSE_H1]));
    assert_eq!(scene.run("verify . --json --from STORE").success().column("status"), ["ok"]);
}

#[test]
fn a_tree_may_mix_zips_and_folders_and_a_zip_replaces_only_a_folder_with_the_same_files() {
    let scene = unpacked();
    let assets = Release::new("acme/widget", "1.0.0").write(scene.sandbox.path("dist"));
    scene.sandbox.sh(&format!("cp dist/*.zip {FOLDER}; mkdir -p {FOLDER}/v2.0.0/linux_amd64")).success();
    let zip = std::fs::File::open(&assets.packages["darwin_amd64"].path).unwrap();
    zip::ZipArchive::new(zip).unwrap().extract(scene.sandbox.path(&format!("{FOLDER}/1.0.0/darwin_amd64"))).unwrap();
    let run = scene.run("publish --from ./plugins --json --to STORE").success();
    assert_messages!(run, @"
    warning: `./plugins/registry.opentofu.org/acme/widget/v2.0.0` is skipped, because its name is not a valid version, such as `1.2.0`
    warning: registry.opentofu.org/acme/widget 1.0.0: `./plugins/registry.opentofu.org/acme/widget/terraform-provider-widget_1.0.0_linux_amd64.zip` is skipped, because tofu installs the folder `./plugins/registry.opentofu.org/acme/widget/1.0.0/linux_amd64`, which has other files
    warning: registry.opentofu.org/acme/widget 1.0.0: `./plugins/registry.opentofu.org/acme/widget/terraform-provider-widget_1.0.0_linux_arm64.zip` is skipped, because tofu installs the folder `./plugins/registry.opentofu.org/acme/widget/1.0.0/linux_arm64`, which has other files
    warning: registry.opentofu.org/acme/widget 1.0.0: this copy of the release is unsigned: the mirror that it was read from has no checksum list or signature for it
    publishing to `localhost:[PORT]/mirror`
    1 added
    ");
    let is_used = |platform: &str| run.column("packages")[0].contains(&assets.packages[platform].sha256);
    assert_eq!(["darwin_amd64", "darwin_arm64", "linux_amd64", "linux_arm64"].map(is_used), [true, true, false, false]);

    scene.sandbox.require("app", &[("acme/widget", "1.0.0")]);
    scene.run("lock app --from ./plugins").success();
    scene.sandbox.tofu("-chdir=app init -lockfile=readonly -plugin-dir ../plugins").success();
}

#[test]
fn a_folder_that_is_published_in_its_original_zip_is_unchanged() {
    let scene = Scene::mirrored_widgets(&["1.0.0"]);
    scene.sandbox.tofu("init").success();
    let run = scene.run("publish --from ./.terraform/providers --json --to STORE").success();
    assert_eq!(run.column("status"), ["unchanged"]);
}

#[test]
fn a_folder_that_tofu_cannot_use_fails_alone() {
    let scene = unpacked();
    let script = format!(
        "cd {FOLDER}; for version in 2 3 4; do mkdir -p $version.0.0/linux_amd64; done
         touch 2.0.0/linux_amd64/widget 3.0.0/linux_amd64/terraform-provider-widget
         ln -s .. 3.0.0/linux_amd64/up; ln -s gone 4.0.0/linux_amd64/terraform-provider-widget"
    );
    scene.sandbox.sh(&script).success();
    let run = scene.run("publish --from ./plugins --json --to STORE").exits(1);
    assert_eq!(run.column("status"), ["added", "failed", "failed", "failed"]);
    assert_messages!(run, @r#"
    warning: registry.opentofu.org/acme/widget 1.0.0: this copy of the release is unsigned: the mirror that it was read from has no checksum list or signature for it
    error: registry.opentofu.org/acme/widget 2.0.0: `./plugins/registry.opentofu.org/acme/widget/2.0.0/linux_amd64` is not a usable provider: it has no file named `terraform-provider-widget` or `terraform-provider-widget_…`, which tofu would run
    error: registry.opentofu.org/acme/widget 3.0.0: `./plugins/registry.opentofu.org/acme/widget/3.0.0/linux_amd64` is not a usable provider: tofu cannot hash "up", which does not lead to a file
    error: registry.opentofu.org/acme/widget 4.0.0: `./plugins/registry.opentofu.org/acme/widget/4.0.0/linux_amd64` is not a usable provider: failed to query resolved metadata `./plugins/registry.opentofu.org/acme/widget/4.0.0/linux_amd64/terraform-provider-widget`: No such file or directory (os error 2)
    publishing to `localhost:[PORT]/mirror`
    1 added, 3 failed
    "#);
    assert_messages!(scene.run("publish --from ./build --to STORE").exits(2), @"error: `./build` is neither an OCI layout nor a filesystem mirror (`HOST/NAMESPACE/TYPE/*.zip` or `HOST/NAMESPACE/TYPE/VERSION/OS_ARCH/`)");
}
