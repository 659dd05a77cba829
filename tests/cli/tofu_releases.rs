//! tofu itself as a kind of artifact, and `install tofu`.

use std::fs;
use std::path::Path;

use testkit::{Key, Release, write_tofu_releases};

use crate::messages::assert_messages;
use crate::scene::Scene;

const REPOSITORY: &str = "mirror/tofumirror/tofu";

impl Scene {
    /// The origin has these releases, whose program prints its version. The settings select `versions`, a list in HCL.
    pub(crate) fn add_tofu(&self, settings: &str, releases: &[&str], versions: &str) {
        self.add_tofu_with(None, settings, releases, versions);
    }

    /// The same, with a `real` program if one is given.
    pub(crate) fn add_tofu_with(&self, real: Option<&Path>, settings: &str, releases: &[&str], versions: &str) {
        let key = Release::publisher();
        write_tofu_releases(&self.origin.files().join("tofu"), key, releases, real);
        let (url, pinned) = (self.origin.url("/files/tofu"), key.fingerprint());
        let block =
            format!("tofu {{\n  versions = {versions}\n  url = \"{url}\"\n  signing_keys = [\"{pinned}\"]\n}}\n");
        self.sandbox.write(settings, block);
    }
}

fn releases(versions: &str) -> Scene {
    let scene = Scene::with(&[]);
    scene.add_tofu("tofumirror.hcl", &["1.10.9", "1.11.4", "1.11.5", "1.12.0-rc1"], versions);
    scene
}

#[test]
fn a_release_crosses_the_gap_and_is_checked_again_on_the_far_side() {
    let scene = releases(r#"["1.10.9", "~> 1.11.0", "1.12.0-rc1"]"#);
    let run = scene.run("export --platform all --output b.tar --json").success();
    assert_eq!(run.column("version"), ["1.10.9", "1.11.5", "1.12.0-rc1"]);
    assert_eq!(
        [run.column("kind"), run.column("address"), run.column("signature")],
        [["tofu"; 3], ["tofu"; 3], ["pinned"; 3]]
    );
    assert!(scene.sandbox.sh("tar -xOf b.tar index.json").stdout.contains("\"dev.tofumirror.bundle.format\":\"2\""));
    scene.origin.stop();
    scene.sandbox.sh("mv tofumirror.hcl keys.hcl").success();

    let project_key = "allows only E3E6E43D84CB852EADB0051D0C0AF313E5FD9F80";
    scene.run("import b.tar --to STORE").exits(3).stderr_has(project_key);
    scene.run("import b.tar --to STORE --settings keys.hcl").success();
    scene.registry.assert_whole(REPOSITORY);
    assert_messages!(scene.run("install tofu --from STORE --output bin").exits(3), @"
    error: tofu 1.11.5: it is signed by [FINGERPRINT], but `signing_keys` allows only [FINGERPRINT]
      hint: that is the OpenTofu project's key, which is the default; for a build of your own, pass `--settings` with a `tofu` block that has your key in `signing_keys`
    1 failed
    ");
    assert!(!scene.sandbox.path("bin").exists());

    let install = |arguments: &str| scene.run(&format!("install tofu {arguments} --output bin --settings keys.hcl"));
    for (arguments, version) in
        [("v1.12.0-rc1 --from STORE", "1.12.0-rc1"), ("~>1.10.0 --from b.tar", "1.10.9"), ("--from STORE", "1.11.5")]
    {
        let printed = install(arguments).success().stdout;
        scene
            .sandbox
            .command("sh")
            .arg("-c")
            .arg("sha256sum -c")
            .stdin(printed.lines().last().unwrap())
            .run()
            .success();
        assert_eq!(scene.sandbox.sh("bin/tofu; ls -A bin").stdout, format!("{version} linux_amd64\ntofu\n"));
    }
    install("--from STORE").success().stdout_has("unchanged");
    install("--platform windows_amd64 --from STORE").success().stdout_has("bin/tofu.exe");
    assert_messages!(install("--platform darwin_arm64 --from STORE").exits(1), @"
    error: tofu 1.11.5: `localhost:[PORT]/mirror/tofumirror/tofu:1.11.5` has no package for darwin_arm64
      hint: add that platform to `platforms` in `tofumirror.hcl`, and run `tofumirror publish`
    1 failed
    ");
    assert_messages!(install("1.9.0 --from STORE").exits(1), @"
    error: the mirror has no release of tofu that matches `1.9.0`; it has only 1.10.9, 1.11.5, 1.12.0-rc1
      hint: add the version to `versions` in the `tofu` block of `tofumirror.hcl`, and run `tofumirror publish`
    ");
}

#[test]
fn a_wrong_tarball_or_key_is_never_tagged_or_installed() {
    let scene = releases(r#"["1.11.4", "1.11.5"]"#);
    let files = scene.origin.files().join("tofu");
    fs::write(files.join("v1.11.4/tofu_1.11.4_linux_arm64.tar.gz"), "other").unwrap();
    let run = scene.run("publish --to STORE --json").exits(3);
    assert_eq!(scene.registry.tags(REPOSITORY), ["1.11.5"]);

    scene.run("install tofu --from STORE --output bin").success();
    scene.registry.damage_blob(run.json()["items"][1]["packages"][0]["digest"].as_str().unwrap());
    assert_messages!(scene.run("install tofu --from STORE --output bin").exits(3), @"
    error: tofu 1.11.5: a blob of `localhost:[PORT]/mirror/tofumirror/tofu` is damaged: expected sha256:[SHA256], found sha256:[SHA256]
      hint: the checksum does not match, so the data was not used; download or copy it again, and if the result is the same, ask whoever provides it
    1 failed
    ");
    assert_eq!(scene.sandbox.sh("bin/tofu").stdout, "1.11.5 linux_amd64\n");

    fs::write(files.join("opentofu.asc"), Key::plain().armor()).unwrap();
    assert_messages!(scene.run("publish --to STORE/other --layout empty").exits(3), @"
    error: tofu 1.11.4: the checksum list is signed by the key [FINGERPRINT], but the available keys are [FINGERPRINT]
    error: tofu 1.11.5: the checksum list is signed by the key [FINGERPRINT], but the available keys are [FINGERPRINT]
      hint: try again, and if the result is the same, ask the publisher to fix the release
    publishing to `localhost:[PORT]/mirror/other`, with the settings in `tofumirror.hcl`
    2 failed
    ");
    fs::remove_file(files.join("opentofu.asc")).unwrap();
    scene.run("publish --to STORE/other --layout empty").exits(3);
    assert_eq!(scene.registry.repositories(), [REPOSITORY]);
}

#[test]
fn releases_are_kept_up_like_providers() {
    let scene = releases(r#"["1.11.4"]"#);
    scene.origin.add(&Release::new("acme/widget", "1.0.0"));
    scene.sandbox.require(".", &[("acme/widget", "1.0.0")]);
    scene.run("doctor --to STORE").success().stdout_has("tofumirror/tofu");
    scene.run("publish --to STORE").success();
    scene.run("export --output first.tar").success();
    scene.origin.traffic().reset();
    assert_eq!(scene.run("publish --to STORE --layout empty --json").success().column("status"), ["unchanged"; 2]);
    assert_eq!(scene.origin.traffic().requests().len(), 0);

    scene.run("export --since first.tar --output delta.tar").success();
    assert_messages!(scene.run("install tofu --from delta.tar --output bin").exits(1), @"
    error: tofu 1.11.4: `registry.opentofu.org/tofumirror/tofu:1.11.4` is missing its package for linux_amd64
      hint: run `tofumirror publish` again to restore it, or import the bundle that has it
    1 failed
    ");
    scene.sandbox.sh("sed -i s/1.11.4/1.11.5/ tofumirror.hcl").success();
    scene.run("publish --to STORE").success();
    scene.run("verify --deep --upstream --from STORE").success().stdout_has("tofu 1.11.5").lacks("warning");
    scene.run("list --from STORE").success().stdout_has("tofu 1.11.4");
    scene.run("prune . --keep 0 --yes --from STORE").success();
    assert_eq!(scene.registry.tags(REPOSITORY), ["1.11.5"]);
    assert_messages!(scene.run("export --format filesystem-mirror --output tree").success(), @"
    warning: `tofu` is left out, because a filesystem mirror contains only providers
    1 added; wrote `tree`
    ");
}
