//! `release provider` and `release module`.

use testkit::{Key, Release};

use crate::messages::assert_messages;
use crate::module_packages::entries;
use crate::modules::call;
use crate::scene::Scene;

const RELEASE: &str = "release provider acme/widget dist --json --to STORE";
const STEM: &str = "dist/terraform-provider-widget_1.0.0";

fn widget() -> Release {
    Release::new("acme/widget", "1.0.0")
}

fn fill_dist(scene: &Scene, release: &Release) {
    scene.sandbox.sh("rm -rf dist").success();
    release.write(scene.sandbox.path("dist"));
    scene.sandbox.write("dist/artifacts.json", "[]");
    scene.sandbox.write("dist/widget_linux_amd64_v1/terraform-provider-widget_v1.0.0", "");
}

#[test]
fn tofu_installs_a_teams_own_provider() {
    let scene = Scene::with(&[]);
    fill_dist(&scene, &widget().platforms(&["darwin_arm64", "linux_amd64", "linux_arm64", "windows_amd64"]).unsigned());
    scene.run(&format!("{RELEASE} --dry-run")).success();
    assert!(scene.registry.repositories().is_empty());
    for status in ["added", "unchanged"] {
        let run = scene.run(RELEASE).success();
        assert_eq!([run.column("status"), run.column("signature")], [[status], ["none"]]);
    }
    assert_eq!(scene.registry.platforms("mirror/acme/widget", "1.0.0").len(), 4);
    assert!(!scene.sandbox.path("~/.cache/tofumirror").exists());
    scene.sandbox.require(".", &[("acme/widget", "1.0.0")]);
    scene.sandbox.use_mirror(&scene.store());
    scene.sandbox.tofu("init").success();
    assert!(scene.origin.traffic().requests().is_empty());
}

#[test]
fn a_given_key_must_have_signed_the_checksum_list() {
    let scene = Scene::with(&[]);
    let key = Key::plain();
    scene.sandbox.write("key.asc", key.armor());
    let signed = format!("{RELEASE} --signing-key key.asc");
    let mut runs = Vec::new();
    for release in [widget(), widget().unsigned()] {
        fill_dist(&scene, &release);
        runs.push(scene.run(&signed).exits(3));
    }
    assert_messages!(runs, @"
    $ tofumirror release provider acme/widget dist --json --to localhost:[PORT]/mirror --signing-key key.asc
    error: registry.opentofu.org/acme/widget 1.0.0: the checksum list is signed by the key [FINGERPRINT], but the available keys are [FINGERPRINT]
      hint: sign the checksum list again, or pass the key that signed it
    publishing to `localhost:[PORT]/mirror`
    1 failed

    $ tofumirror release provider acme/widget dist --json --to localhost:[PORT]/mirror --signing-key key.asc
    error: registry.opentofu.org/acme/widget 1.0.0: the checksum list has no signature (`.sig` file)
      hint: sign the checksum list again, or pass the key that signed it
    publishing to `localhost:[PORT]/mirror`
    1 failed
    ");
    scene.run(&format!("{RELEASE} --require-signatures")).exits(3);
    assert!(scene.registry.tags("mirror/acme/widget").is_empty());

    fill_dist(&scene, &widget().signer(&key));
    assert_eq!(scene.run(&format!("{signed} --require-signatures")).success().column("signature"), ["pinned"]);
    scene.sandbox.require(".", &[("acme/widget", "1.0.0")]);
    assert_eq!(scene.run("verify --json --from STORE").success().column("signer"), [key.fingerprint()]);
}

#[test]
fn a_folder_that_is_not_a_complete_release_is_refused() {
    let scene = Scene::with(&[]);
    let zip = format!("{STEM}_linux_amd64.zip");
    let mut runs = Vec::new();
    for (release, spoil, code) in [
        (widget().without_binary(), String::new(), 2),
        (widget().without_binary().entry("bin/terraform-provider-widget", ""), String::new(), 2),
        (Release::new("acme/gadget", "1.0.0"), String::new(), 2),
        (widget(), "rm dist/*.zip".into(), 2),
        (widget(), format!("rm {zip}"), 2),
        (widget(), format!("rm {STEM}_SHA256SUMS"), 2),
        (widget(), format!("echo text > {zip}"), 2),
        (widget(), format!("cp {zip} dist/terraform-provider-widget_2.0.0_linux_amd64.zip"), 2),
        (widget(), format!("cp {zip} {STEM}_linux_arm64.zip"), 3),
        (widget(), format!("cp {zip} {STEM}_linux_386.zip"), 3),
    ] {
        fill_dist(&scene, &release);
        scene.sandbox.sh(&spoil).success();
        runs.push(scene.run(RELEASE).exits(code));
    }
    assert_messages!(runs, @"
    $ tofumirror release provider acme/widget dist --json --to localhost:[PORT]/mirror
    error: `dist/terraform-provider-widget_1.0.0_darwin_amd64.zip` has no binary named `terraform-provider-widget` or `terraform-provider-widget_vVERSION` at its top level, where tofu looks for it

    $ tofumirror release provider acme/widget dist --json --to localhost:[PORT]/mirror
    error: `dist/terraform-provider-widget_1.0.0_darwin_amd64.zip` has no binary named `terraform-provider-widget` or `terraform-provider-widget_vVERSION` at its top level, where tofu looks for it

    $ tofumirror release provider acme/widget dist --json --to localhost:[PORT]/mirror
    error: `dist` contains `terraform-provider-gadget_1.0.0_darwin_amd64.zip`, which is not named `terraform-provider-widget_VERSION_OS_ARCH.zip`

    $ tofumirror release provider acme/widget dist --json --to localhost:[PORT]/mirror
    error: `dist` contains no `terraform-provider-widget_VERSION_OS_ARCH.zip`

    $ tofumirror release provider acme/widget dist --json --to localhost:[PORT]/mirror
    error: `dist` is missing `terraform-provider-widget_1.0.0_linux_amd64.zip`, which is in its checksum list

    $ tofumirror release provider acme/widget dist --json --to localhost:[PORT]/mirror
    error: `dist` must contain exactly one checksum list, `terraform-provider-widget_1.0.0_SHA256SUMS`
      hint: if there is none, create it in that folder with `sha256sum *.zip > terraform-provider-widget_1.0.0_SHA256SUMS`

    $ tofumirror release provider acme/widget dist --json --to localhost:[PORT]/mirror
    error: `dist/terraform-provider-widget_1.0.0_linux_amd64.zip` is not a zip: invalid Zip archive: Could not find EOCD

    $ tofumirror release provider acme/widget dist --json --to localhost:[PORT]/mirror
    error: `dist` contains both version 1.0.0 and version 2.0.0
      hint: release one version at a time

    $ tofumirror release provider acme/widget dist --json --to localhost:[PORT]/mirror
    error: registry.opentofu.org/acme/widget 1.0.0: `terraform-provider-widget_1.0.0_linux_arm64.zip` has the checksum sha256:[SHA256] at its source, but the checksum list has sha256:[SHA256]
      hint: the zip and the checksum list are from different builds; the publisher must generate and sign the list again
    publishing to `localhost:[PORT]/mirror`
    1 failed

    $ tofumirror release provider acme/widget dist --json --to localhost:[PORT]/mirror
    error: registry.opentofu.org/acme/widget 1.0.0: the checksum list has no line for `terraform-provider-widget_1.0.0_linux_386.zip`
      hint: ask the publisher to fix the release
    publishing to `localhost:[PORT]/mirror`
    1 failed
    ");
    assert!(scene.registry.repositories().is_empty());
}

#[test]
fn a_released_provider_may_gain_a_platform_but_never_other_bytes() {
    let scene = Scene::with(&[]);
    fill_dist(&scene, &widget().platforms(&["linux_amd64"]));
    scene.run(RELEASE).success();
    fill_dist(&scene, &widget());
    let digest = scene.run(RELEASE).success().stdout_has("updated").column("digest").pop();
    fill_dist(&scene, &widget().entry("rebuilt", "yes"));
    assert_eq!(scene.run(RELEASE).exits(3).column("status"), ["conflict"]);
    assert_eq!(scene.registry.digest("mirror/acme/widget", "1.0.0"), digest);
}

#[test]
fn a_module_is_released_without_state_or_ignored_files() {
    let scene = Scene::with(&[]);
    let left_out = [
        ".git/config",
        ".terraform/modules/modules.json",
        "examples/.terraform/terraform.tfstate",
        "terraform.tfstate",
        "terraform.tfstate.backup",
        "terraform.tfstate.d/prod/notes",
        "examples/prod.tfvars",
        "test/fixture.tf",
    ];
    for name in left_out.into_iter().chain(["main.tf", "keep.tfvars", "examples/test/main.tf"]) {
        scene.sandbox.write(&format!("net/{name}"), "");
    }
    scene.sandbox.write(
        "net/.terraformignore",
        "# local\r\n*.tfvars\r\n!keep.tfvars\r\n/test/\r\n!*.tfstate\r\n.terraformignore",
    );
    scene.sandbox.sh("ln -s terraform.tfstate net/state-by-another-name").success();
    let source = scene.run("release module acme/net/aws v1.0.0 net --json --to STORE").success().column("source");
    assert_eq!(entries(&scene, "net"), ["examples/test/main.tf 644", "keep.tfvars 644", "main.tf 644"]);
    scene.sandbox.write("main.tf", call("net", &source[0], ""));
    scene.sandbox.tofu("init").success();
}

#[test]
fn files_that_often_have_secrets_are_released_only_on_request() {
    let scene = Scene::with(&[]);
    for name in ["main.tf", ".env", "a.auto.TFVARS.json", "examples/prod.tfvars", "last.tfplan", "sizes.tfvars"] {
        scene.sandbox.write(&format!("net/{name}"), "");
    }
    scene.sandbox.write("net/.terraformignore", "!sizes.tfvars\n.terraformignore");
    assert_messages!(scene.run("release module acme/net/aws 1.0.0 net --to STORE").success(), @"
    warning: registry.opentofu.org/acme/net/aws 1.0.0: files that often contain secrets are left out: `.env`, `a.auto.TFVARS.json`, `examples/prod.tfvars`, `last.tfplan`; to publish one, add `!NAME` to `.terraformignore`
    publishing to `localhost:[PORT]/mirror`
    1 added
    ");
    assert_eq!(entries(&scene, "net"), ["main.tf 644", "sizes.tfvars 644"]);
}

#[test]
fn a_released_module_is_never_replaced() {
    let scene = Scene::with(&[]);
    let release = "release module acme/net/aws 1.0.0 net --json --to STORE";
    scene.sandbox.write("net/README.md", "");
    assert_messages!(scene.run(release).exits(2), @"error: `net` contains no `.tf` or `.tofu` file, so it is not a module");
    scene.sandbox.write("net/main.tf", "");
    scene.sandbox.sh("ln -s ../elsewhere net/link").success();
    assert_messages!(scene.run(release).exits(2), @r#"error: cannot package `net`: "link" in the module is a link that leaves the package"#);
    scene.sandbox.remove("net/link");
    scene.run(&format!("{release} --dry-run")).success();
    assert!(scene.registry.repositories().is_empty());

    let digest = scene.run(release).success().column("digest").pop();
    scene.sandbox.sh("touch -t 200001010000 net/*; chmod 600 net/*").success();
    assert_eq!(scene.run(release).success().column("status"), ["unchanged"]);
    scene.sandbox.write("net/main.tf", "# changed");
    assert_messages!(scene.run(release).exits(3), @"
    error: registry.opentofu.org/acme/net/aws 1.0.0: `localhost:[PORT]/mirror/modules/acme/net/aws:1.0.0` already has a package (sha256:[SHA256]) that differs from the source's, and a published version never changes
      hint: the tag was left as it is; ask the publisher whether the release was rebuilt, or, if the content is your own, release a new version
    publishing to `localhost:[PORT]/mirror`
    1 conflict
    ");
    assert_eq!(scene.registry.digest("mirror/modules/acme/net/aws", "1.0.0"), digest);
}

#[test]
fn the_same_files_from_a_system_without_executable_bits_are_no_conflict() {
    let scene = Scene::with(&[]);
    for name in ["main.tf", "a.sh", "b.sh"] {
        scene.sandbox.write(&format!("net/{name}"), "#1");
    }
    let release = |version: &str, change: &str| {
        scene.sandbox.sh(&format!("cd net; chmod 644 *; {change}")).success();
        scene.run(&format!("release module acme/net/aws {version} net --json --to STORE"))
    };
    let (linux, windows, mount) = ("chmod +x a.sh", ":", "chmod +x *");
    let mut runs = Vec::new();
    for (version, first, later) in [("1.0.0", linux, [windows, mount]), ("2.0.0", windows, [linux, mount])] {
        let digest = release(version, first).success().column("digest");
        for change in later {
            let again = release(version, change).success();
            runs.push(again.clone());
            assert_eq!(
                (again.column("status"), again.column("digest")),
                (vec!["unchanged".to_owned()], digest.clone())
            );
        }
    }
    assert_messages!(runs, @r#"
    $ tofumirror release module acme/net/aws 1.0.0 net --json --to localhost:[PORT]/mirror
    warning: registry.opentofu.org/acme/net/aws 1.0.0: the published version has the same files, and keeps its own executable bits, which differ for "a.sh"; to change them, release a new version
    publishing to `localhost:[PORT]/mirror`
    1 unchanged

    $ tofumirror release module acme/net/aws 1.0.0 net --json --to localhost:[PORT]/mirror
    warning: registry.opentofu.org/acme/net/aws 1.0.0: the published version has the same files, and keeps its own executable bits, which differ for "b.sh", "main.tf"; to change them, release a new version
    publishing to `localhost:[PORT]/mirror`
    1 unchanged

    $ tofumirror release module acme/net/aws 2.0.0 net --json --to localhost:[PORT]/mirror
    warning: registry.opentofu.org/acme/net/aws 2.0.0: the published version has the same files, and keeps its own executable bits, which differ for "a.sh"; to change them, release a new version
    publishing to `localhost:[PORT]/mirror`
    1 unchanged

    $ tofumirror release module acme/net/aws 2.0.0 net --json --to localhost:[PORT]/mirror
    warning: registry.opentofu.org/acme/net/aws 2.0.0: the published version has the same files, and keeps its own executable bits, which differ for "a.sh", "b.sh", "main.tf"; to change them, release a new version
    publishing to `localhost:[PORT]/mirror`
    1 unchanged
    "#);
    assert_eq!(entries(&scene, "net"), ["a.sh 755 #1", "b.sh 644 #1", "main.tf 644 #1"]);
    release("1.0.0", "chmod +x b.sh").exits(3);
    release("1.0.0", "printf '#2' > a.sh").exits(3);
}
