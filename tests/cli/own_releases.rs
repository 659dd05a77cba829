//! `release provider` and `release module`.

use testkit::{Key, Release};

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
    assert!(!scene.sandbox.path(".tofumirror").exists());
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
    for release in [widget(), widget().unsigned()] {
        fill_dist(&scene, &release);
        scene.run(&signed).exits(3).stderr_has("sign");
    }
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
    for (release, spoil, code, cause) in [
        (widget().without_binary(), String::new(), 2, "no binary named"),
        (widget().without_binary().entry("bin/terraform-provider-widget", ""), String::new(), 2, "at its top level"),
        (Release::new("acme/gadget", "1.0.0"), String::new(), 2, "is not named `terraform-provider-widget_"),
        (widget(), "rm dist/*.zip".into(), 2, "contains no"),
        (widget(), format!("rm {zip}"), 2, "which is in its checksum list"),
        (widget(), format!("rm {STEM}_SHA256SUMS"), 2, "exactly one checksum list"),
        (widget(), format!("echo text > {zip}"), 2, "is not a zip"),
        (
            widget(),
            format!("cp {zip} dist/terraform-provider-widget_2.0.0_linux_amd64.zip"),
            2,
            "one version at a time",
        ),
        (widget(), format!("cp {zip} {STEM}_linux_arm64.zip"), 3, "linux_arm64"),
        (widget(), format!("cp {zip} {STEM}_linux_386.zip"), 3, "linux_386"),
    ] {
        fill_dist(&scene, &release);
        scene.sandbox.sh(&spoil).success();
        scene.run(RELEASE).exits(code).stderr_has(cause);
    }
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
fn a_released_module_is_never_replaced() {
    let scene = Scene::with(&[]);
    let release = "release module acme/net/aws 1.0.0 net --json --to STORE";
    scene.sandbox.write("net/README.md", "");
    scene.run(release).exits(2).stderr_has("not a module");
    scene.sandbox.write("net/main.tf", "");
    scene.sandbox.sh("ln -s ../elsewhere net/link").success();
    scene.run(release).exits(2).stderr_has("leaves the package");
    scene.sandbox.remove("net/link");
    scene.run(&format!("{release} --dry-run")).success();
    assert!(scene.registry.repositories().is_empty());

    let digest = scene.run(release).success().column("digest").pop();
    scene.sandbox.sh("touch -t 200001010000 net/*; chmod 600 net/*").success();
    assert_eq!(scene.run(release).success().column("status"), ["unchanged"]);
    scene.sandbox.write("net/main.tf", "# changed");
    scene.run(release).exits(3).stderr_has("release a new version");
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
    for (version, first, later) in [("1.0.0", linux, [windows, mount]), ("2.0.0", windows, [linux, mount])] {
        let digest = release(version, first).success().column("digest");
        for change in later {
            let again = release(version, change).success().stderr_has("keeps its own executable bits");
            assert_eq!(
                (again.column("status"), again.column("digest")),
                (vec!["unchanged".to_owned()], digest.clone())
            );
        }
    }
    assert_eq!(entries(&scene, "net"), ["a.sh 755 #1", "b.sh 644 #1", "main.tf 644 #1"]);
    release("1.0.0", "chmod +x b.sh").exits(3);
    release("1.0.0", "printf '#2' > a.sh").exits(3);
}
