//! `export` and `import`.

use std::collections::BTreeSet;
use std::fs;

use serde_json::Value;
use testkit::{Fault, Front, Key, Release, Request, file_sha256};

use crate::messages::assert_messages;
use crate::scene::Scene;

const WIDGET: (&str, &str) = ("acme/widget", "1.0.0");
const GADGET: (&str, &str) = ("acme/gadget", "1.0.0");

/// The digests of the zips that a bundle contains.
fn zips_in(scene: &Scene, bundle: &str) -> BTreeSet<String> {
    let mut archive = tar::Archive::new(fs::File::open(scene.sandbox.path(bundle)).unwrap());
    let files = archive.entries().unwrap().map(|entry| {
        let mut bytes = Vec::new();
        std::io::copy(&mut entry.unwrap(), &mut bytes).unwrap();
        bytes
    });
    files.filter(|bytes| bytes.starts_with(b"PK")).map(|zip| testkit::digest(&zip)).collect()
}

/// The digests of the zips that a report gives for one type of provider.
fn zips_of(report: &Value, name: &str) -> BTreeSet<String> {
    let items = report["items"].as_array().unwrap().iter();
    let packages = items
        .filter(|item| item["address"].as_str().unwrap().ends_with(name))
        .flat_map(|item| item["packages"].as_array().unwrap());
    packages.map(|package| package["digest"].as_str().unwrap().to_owned()).collect()
}

#[test]
fn export_and_import_keep_the_digests_and_tofu_installs() {
    let scene = Scene::with(&[WIDGET, GADGET, ("acme/vault", "1.0.0+ent.1")]);
    let exported = scene.run("export --json --output b.tar").success();
    scene.origin.stop();
    scene.sandbox.forget_downloads();

    let imported = scene.run("import b.tar --json --to STORE").success();
    assert_eq!(imported.column("status"), ["added"; 3]);
    assert_eq!(imported.column("signature"), ["embedded"; 3]);
    for field in ["address", "version", "digest", "packages"] {
        assert_eq!(imported.column(field), exported.column(field));
    }
    assert_eq!(scene.registry.tags("mirror/acme/vault"), ["1.0.0_ent.1"]);
    assert!(!scene.sandbox.path("~/.cache/tofumirror").exists(), "an import unpacks nothing");
    scene.registry.repositories().iter().for_each(|repository| scene.registry.assert_whole(repository));
    scene.sandbox.use_mirror(&scene.store());
    scene.sandbox.tofu("init").success().stdout_has("acme/vault v1.0.0+ent.1");
}

#[test]
fn importing_twice_writes_nothing_and_deletes_nothing() {
    let scene = Scene::with(&[("acme/widget", "0.9.0")]);
    scene.run("publish --to STORE").success();
    scene.origin.add(&Release::new("acme/widget", "1.0.0"));
    scene.sandbox.require(".", &[WIDGET]);
    scene.run("export --output b.tar").success();
    scene.run("import b.tar --to STORE").success();

    let front = Front::start(&scene.registry);
    let again = scene.run(&format!("import b.tar --json --to {}", front.store("mirror"))).success();
    assert_eq!(again.column("status"), ["unchanged"]);
    assert_eq!(front.traffic().count(Request::is_write), 0);
    assert_eq!(scene.registry.tags("mirror/acme/widget"), ["0.9.0", "1.0.0"]);
}

#[test]
fn a_bundle_depends_only_on_its_set() {
    let scene = Scene::with(&[WIDGET, GADGET]);
    scene.run("publish --to STORE").success();
    scene.run("build").success();
    scene.sandbox.require(".", &[WIDGET]);
    let report = scene.run("export --json --output a.tar").success().json();
    assert_eq!(zips_in(&scene, "a.tar"), zips_of(&report, "widget"));

    let expected = file_sha256(scene.sandbox.path("a.tar"));
    assert_eq!(report["output"]["sha256"], expected);
    let elsewhere =
        "umask 077; TZ=Asia/Tokyo tofumirror export --layout fresh --platform linux_arm64,linux_amd64 -o b.tar";
    scene.sandbox.sh(elsewhere).success().stdout_has(&format!("{expected} b.tar"));
    for source in [". --from STORE", ". --from .tofumirror", "--from a.tar"] {
        scene.run(&format!("export {source} --output c.tar")).success().stdout_has(&expected);
    }
}

#[test]
fn skopeo_reads_a_bundle() {
    let scene = Scene::with(&[WIDGET, GADGET]);
    let digests = scene.run("export --json --output b.tar").success().column("digest");
    let source = "oci-archive:b.tar:registry.opentofu.org/acme/widget:1.0.0";
    let copy = format!(
        "--insecure-policy --tmpdir . copy --all --preserve-digests {source} docker://{}/acme/widget:1.0.0",
        scene.store()
    );
    scene.sandbox.run("skopeo", &copy).success();
    assert_eq!(scene.registry.digest("mirror/acme/widget", "1.0.0").as_ref(), Some(&digests[1]));
    scene.registry.assert_whole("mirror/acme/widget");
}

#[test]
fn a_failed_export_leaves_the_earlier_file_and_no_other() {
    let scene = Scene::with(&[WIDGET]);
    let assets = scene.origin.add(&Release::new("acme/gadget", "1.0.0"));
    fs::remove_file(&assets.packages["linux_arm64"].path).unwrap();
    scene.sandbox.require(".", &[WIDGET, GADGET]);
    scene.sandbox.write("out/old.tar", "last week");
    let mut runs = Vec::new();
    for output in ["old.tar", "new.tar", "new.tar --split 2kB", "tree --format filesystem-mirror"] {
        runs.push(scene.run(&format!("export --retries 0 --output out/{output}")).exits(1));
    }
    assert_messages!(runs, @"
    $ tofumirror export --retries 0 --output out/old.tar
    error: nothing was written, because an export fails if any of its items fails
    error: registry.opentofu.org/acme/gadget 1.0.0: https://127.0.0.1:[PORT]/storage/1/terraform-provider-gadget_1.0.0_linux_arm64.zip: the server answered 404 Not Found
      hint: the source lists a file that does not exist; ask the publisher to fix the release, or leave out that platform or version
    1 added, 1 failed

    $ tofumirror export --retries 0 --output out/new.tar
    error: nothing was written, because an export fails if any of its items fails
    error: registry.opentofu.org/acme/gadget 1.0.0: https://127.0.0.1:[PORT]/storage/1/terraform-provider-gadget_1.0.0_linux_arm64.zip: the server answered 404 Not Found
      hint: the source lists a file that does not exist; ask the publisher to fix the release, or leave out that platform or version
    1 added, 1 failed

    $ tofumirror export --retries 0 --output out/new.tar --split 2kB
    error: nothing was written, because an export fails if any of its items fails
    error: registry.opentofu.org/acme/gadget 1.0.0: https://127.0.0.1:[PORT]/storage/1/terraform-provider-gadget_1.0.0_linux_arm64.zip: the server answered 404 Not Found
      hint: the source lists a file that does not exist; ask the publisher to fix the release, or leave out that platform or version
    1 added, 1 failed

    $ tofumirror export --retries 0 --output out/tree --format filesystem-mirror
    error: nothing was written, because an export fails if any of its items fails
    error: registry.opentofu.org/acme/gadget 1.0.0: https://127.0.0.1:[PORT]/storage/1/terraform-provider-gadget_1.0.0_linux_arm64.zip: the server answered 404 Not Found
      hint: the source lists a file that does not exist; ask the publisher to fix the release, or leave out that platform or version
    1 added, 1 failed
    ");
    assert_eq!(scene.sandbox.sh("ls -A out; cat out/old.tar").stdout, "old.tar\nlast week");
}

#[test]
fn a_killed_export_leaves_no_bundle_and_the_next_one_cleans_up() {
    let scene = Scene::with(&[WIDGET]);
    let zip = zips_of(&scene.run("publish --json --to STORE").success().json(), "widget").pop_last().unwrap();
    let front = Front::start(&scene.registry);
    front.traffic().inject_once("GET", &zip, Fault::Stall);
    let export = format!("export --from {} --output out/b.tar", front.store("mirror"));
    let stalled = scene.sandbox.command("tofumirror").args(&export).spawn();
    front.traffic().wait_for(|request| request.method == "GET" && request.path.ends_with(&zip));
    scene.run(&export).exits(1).stderr_has("another process is writing");
    stalled.kill();
    assert!(!scene.sandbox.path("out/b.tar").exists());

    front.traffic().inject_once("GET", &zip, Fault::Cut);
    scene.run(&export).success().stderr_has("[1/1]");
    front.traffic().assert_fault_fired();
    assert_eq!(scene.sandbox.sh("ls -A out").stdout, "b.tar\n");
    scene.run("verify --deep --from out/b.tar").success();
}

#[test]
fn an_export_never_includes_a_missing_or_damaged_zip() {
    let scene = Scene::with(&[WIDGET]);
    let report = scene.run("publish --json --to STORE").success().json();
    let zip = zips_of(&report, "widget").pop_first().unwrap();
    scene.sandbox.write("out/keep", "");

    scene.registry.damage_blob(&zip);
    scene.run("export --from STORE --retries 0 --output out/b.tar").exits(3).stderr_has(&zip);
    scene.registry.delete_blob("mirror/acme/widget", &zip);
    scene.run("export --from STORE --output out/b.tar").exits(1).stderr_has(&zip);
    assert_eq!(scene.sandbox.sh("ls -A out").stdout, "keep\n");

    // Anything that is missing from the cache is downloaded again.
    scene.sandbox.remove(&format!("~/.cache/tofumirror/blobs/{}", zip.replace(':', "/")));
    scene.run("export --output out/b.tar").success();
    assert_eq!(zips_in(&scene, "out/b.tar"), zips_of(&report, "widget"));
}

#[test]
fn a_withdrawn_release_can_still_be_exported() {
    let scene = Scene::with(&[WIDGET]);
    scene.run("publish --to STORE").success();
    scene.origin.withdraw("acme/widget", "1.0.0");
    for source in ["", "--from STORE"] {
        scene.run(&format!("export {source} --output b.tar")).success();
        assert_eq!(zips_in(&scene, "b.tar").len(), 2);
    }
}

#[test]
fn deltas_contain_only_new_zips_and_a_skipped_delta_can_be_replaced() {
    let all = [WIDGET, GADGET, ("acme/gizmo", "1.0.0")];
    let scene = Scene::with(&all);
    let week = |number: usize, since: &str| {
        scene.sandbox.require(".", &all[..number]);
        scene.run(&format!("export --json {since} --output {number}.tar")).success().json()
    };
    week(1, "");
    let second = week(2, "--since 1.tar");
    assert_eq!(zips_in(&scene, "2.tar"), zips_of(&second, "gadget"));
    let third = week(3, "--since 2.tar");
    assert_eq!(zips_in(&scene, "3.tar"), zips_of(&third, "gizmo"));

    scene.run("import 1.tar --to STORE").success();
    let skipped = scene.run("import 3.tar --json --to STORE").exits(1);
    assert_messages!(skipped, @"
    error: registry.opentofu.org/acme/gadget 1.0.0: the bundle is incremental (a delta) and omits what the destination does not have: the zip for linux_amd64 (sha256:[SHA256]), the zip for linux_arm64 (sha256:[SHA256])
      hint: import the earlier bundle first, or export again with `--since` and the destination's `list --json`
    publishing to `localhost:[PORT]/mirror`
    1 added, 1 unchanged, 1 failed
    ");
    assert_eq!(skipped.column("status"), ["failed", "added", "unchanged"]);
    assert!(zips_of(&third, "gadget").iter().all(|zip| skipped.stderr.contains(zip)), "{skipped}");
    assert!(scene.registry.tags("mirror/acme/gadget").is_empty());

    scene.sandbox.write("inside.json", format!("\u{feff}{}", scene.run("list --json --from STORE").success().stdout));
    week(3, "--since inside.json");
    assert_eq!(zips_in(&scene, "3.tar"), zips_of(&third, "gadget"));
    assert_eq!(
        scene.run("import 3.tar --json --to STORE").success().column("status"),
        ["added", "unchanged", "unchanged"]
    );
    scene.run("verify --deep --from STORE").success();
    week(3, "--since 1.tar --since inside.json --since 2.tar");
    assert!(zips_in(&scene, "3.tar").is_empty());
}

#[test]
fn a_delta_adds_a_platform() {
    let scene = Scene::with(&[WIDGET]);
    scene.run("export --platform linux_amd64 --output 1.tar").success();
    scene.run("export --since 1.tar --output 2.tar").success();
    assert_eq!(zips_in(&scene, "2.tar").len(), 1);
    for store in ["STORE", "./inside"] {
        scene.run(&format!("import 1.tar --to {store}")).success();
        assert_eq!(scene.run(&format!("import 2.tar --json --to {store}")).success().column("status"), ["updated"]);
        // Importing an older bundle removes nothing.
        let late = scene.run(&format!("import 1.tar --json --to {store}")).success();
        assert_eq!(late.column("platforms"), [r#"["linux_amd64","linux_arm64"]"#]);
    }
    assert_messages!(scene.run("export --from 2.tar --output whole.tar").exits(1), @"
    error: nothing was written, because an export fails if any of its items fails
    error: registry.opentofu.org/acme/widget 1.0.0: the bundle is incremental (a delta) and omits what the destination does not have: the zip for linux_amd64 (sha256:[SHA256])
      hint: import the earlier bundle first, or export again with `--since` and the destination's `list --json`
    1 failed
    ");
}

#[test]
fn import_checks_the_bundles_checksum_and_the_pinned_keys_first() {
    let scene = Scene::with(&[WIDGET]);
    scene.run("export --output b.tar").success();
    let sum = file_sha256(scene.sandbox.path("b.tar"));
    scene.run(&format!("import b.tar --sha256 {} --to STORE", "0".repeat(64))).exits(3).stderr_has(&sum);
    assert_messages!(scene.run("import b.tar --require-signatures --to STORE").exits(3), @"
    error: registry.opentofu.org/acme/widget 1.0.0: a signature is required, and a key that comes from the store itself does not identify the publisher
      hint: confirm the fingerprint [FINGERPRINT] with the publisher, then add it to `signing_keys`
    publishing to `localhost:[PORT]/mirror`
    1 failed
    ");
    let pin = |key: &Key| scene.sandbox.write("tofumirror.hcl", format!("signing_keys = [\"{}\"]", key.fingerprint()));
    pin(&Key::plain());
    scene.run("import b.tar --to STORE").exits(3);
    pin(Release::publisher());
    scene.run("import b.tar --dry-run --to STORE").success().stdout_has("added");
    assert!(scene.registry.repositories().is_empty());

    let imported = scene.run(&format!("import b.tar --sha256 {sum} --require-signatures --json --to STORE")).success();
    assert_eq!(imported.column("signature"), ["pinned"]);
}

#[test]
fn a_bundle_of_a_rebuilt_release_is_a_conflict() {
    let scene = Scene::with(&[WIDGET]);
    let published = scene.run("publish --json --to STORE").success().column("digest");
    scene.origin.add(&Release::new("acme/widget", "1.0.0").entry("rebuilt", "yes"));
    scene.run("export --layout fresh --output b.tar").success();
    assert_eq!(scene.run("import b.tar --json --to STORE").exits(3).column("status"), ["conflict"]);
    assert_eq!(scene.registry.digest("mirror/acme/widget", "1.0.0").as_ref(), published.first());
}

#[test]
fn invalid_arguments_are_rejected_before_any_download() {
    let scene = Scene::with(&[WIDGET]);
    scene.sandbox.write("other.json", r#"{"versions": []}"#);
    scene.sandbox.write("wide.json", b"\xff\xfe{\0");
    scene.sandbox.sh("mkfifo pipe; mkdir folder").success();
    let mut runs = Vec::new();
    for arguments in [
        "export -o folder",
        "export -o pipe",
        "export -o other.json --format filesystem-mirror",
        "export -o tree --format filesystem-mirror --split 1MB",
        "export -o b.tar --split 10",
        "export -o b.tar --since absent.tar",
        "export -o b.tar --since other.json",
        "export -o b.tar --since wide.json",
        "export -o b.tar --since versions.tf",
        "import absent.tar --to STORE",
        "import folder --to STORE",
        "publish --to b.tar",
    ] {
        runs.push(scene.run(arguments).exits(2));
    }
    assert_messages!(runs, @"
    $ tofumirror export -o folder
    error: `folder` exists and is not a regular file
      hint: pass another path to `--output`

    $ tofumirror export -o pipe
    error: `pipe` exists and is not a regular file
      hint: pass another path to `--output`

    $ tofumirror export -o other.json --format filesystem-mirror
    error: `other.json` exists and is not a folder
      hint: pass another path to `--output`

    $ tofumirror export -o tree --format filesystem-mirror --split 1MB
    error: `--since`, `--split` and `--sign` apply only to bundles, not to a filesystem mirror

    $ tofumirror export -o b.tar --split 10
    error: invalid value '10' for '--split <SIZE>': the minimum is 1kB; add a unit, as in `10MB`

    For more information, try '--help'.

    $ tofumirror export -o b.tar --since absent.tar
    error: `absent.tar`: there is no such file or folder

    $ tofumirror export -o b.tar --since other.json
    error: `other.json` is not the JSON output of `list`: missing field `items` at line 1 column 16
      hint: pass an earlier bundle, or the output of `list --json`

    $ tofumirror export -o b.tar --since wide.json
    error: `wide.json` is encoded as UTF-16, which is what PowerShell's `>` writes
      hint: save the file as UTF-8

    $ tofumirror export -o b.tar --since versions.tf
    error: `versions.tf`: not a bundle; expected an uncompressed tar written by `export`

    $ tofumirror import absent.tar --to localhost:[PORT]/mirror
    error: `absent.tar`: there is no such file or folder

    $ tofumirror import folder --to localhost:[PORT]/mirror
    error: `folder` is a folder, but a bundle is a file
      hint: to publish from a folder, use `tofumirror publish --from FOLDER`

    $ tofumirror publish --to b.tar
    error: `b.tar` is the path of a bundle, which cannot be a destination
      hint: write a bundle with `tofumirror export --output FILE`
    ");
    assert!(scene.origin.traffic().requests().is_empty());
}

/// Users store these bytes and compare these digests, so a change here is a change of format.
#[test]
fn the_stored_formats_do_not_change() {
    let scene = Scene::with(&[]);
    let zip = "504b0304140000000000000021008316dc8c0100000001000000190000007465727261666f726d2d70726f76696465722d666f6f5f763178\
               504b01021403140000000000000021008316dc8c0100000001000000190000000000000000000000800100000000\
               7465727261666f726d2d70726f76696465722d666f6f5f7631504b0506000000000100010047000000380000000000";
    let name = "old/registry.opentofu.org/acme/foo/terraform-provider-foo_1.0.0_linux_amd64.zip";
    scene.sandbox.write(name, hex::decode(zip).unwrap());
    scene.sandbox.write("module/main.tf", "output \"a\" { value = 1 }\n");
    scene.sandbox.write("module/bin/run", "#!/bin/sh\n");
    scene.sandbox.sh("chmod 700 module/bin/run").success();
    scene.run("publish --from ./old --to ./store").success();
    scene.run("release module acme/net/aws 1.0.0 module --to ./store").success();
    let report = scene.run("export --json --from ./store --output b.tar").success().json();
    scene.run("import b.tar --to STORE").success();

    let index = scene.registry.manifest("mirror/acme/foo", "1.0.0");
    let item = |kind: &str| report["items"].as_array().unwrap().iter().find(|item| item["kind"] == kind).unwrap();
    for (what, found, expected) in [
        (
            "h1",
            &index["manifests"][0]["annotations"]["dev.tofumirror.h1"],
            "h1:KP68N/qJnNMDjbyPZroiqfbfbi++ZO/5k+1mpRU18vY=",
        ),
        (
            "platform manifest",
            &index["manifests"][0]["digest"],
            "sha256:96d56a4535a34cb74b6a4768b6b240d8ab9253138ef92a70700385c4a04988ee",
        ),
        (
            "index",
            &item("provider")["digest"],
            "sha256:85cc30c73c96d603e986028f6e237c7b5d00e4729306c780778bc5baa26c5276",
        ),
        (
            "module zip",
            &item("module")["packages"][0]["digest"],
            "sha256:a239e72baaac7e65ba31167813bff280c6baa5047b2078ff8eec595600cc4fdf",
        ),
        (
            "module manifest",
            &item("module")["digest"],
            "sha256:a742c85bd6d8df9b5a4c8cc04486b63e5189535ce7c663d482a778599e2f6e24",
        ),
        ("bundle", &report["output"]["sha256"], "7174944253960fb5f24a0d8d5b67cce2c3a35029a0175053f4303d7a54cd9da2"),
    ] {
        assert_eq!(found, expected, "{what}");
    }
}

#[test]
fn export_names_every_item_whose_zip_is_damaged_and_writes_nothing() {
    let scene = Scene::with(&[("acme/a", "1.0.0"), ("acme/b", "1.0.0"), ("acme/c", "1.0.0")]);
    let report = scene.run("publish --to STORE --json").success().json();
    for item in [0, 2] {
        scene.registry.damage_blob(report["items"][item]["packages"][0]["digest"].as_str().unwrap());
    }
    let mut runs = Vec::new();
    for format in ["bundle", "filesystem-mirror"] {
        let export = format!("export --from STORE --format {format} --output out --json --summary {format}.md");
        let output = scene.run(&export).exits(3).lacks(": added");
        runs.push(output.clone());
        assert_eq!(output.column("status"), ["failed", "added", "failed"]);
        assert_eq!(scene.sandbox.read(&format!("{format}.md")).matches("is damaged").count(), 2);
        assert!(!scene.sandbox.path("out").exists());
    }
    assert_messages!(runs, @"
    $ tofumirror export --from localhost:[PORT]/mirror --format bundle --output out --json --summary bundle.md
    error: nothing was written, because an export fails if any of its items fails
    error: registry.opentofu.org/acme/a 1.0.0: a blob of `localhost:[PORT]/mirror/acme/a` is damaged: expected sha256:[SHA256], found sha256:[SHA256]
    error: registry.opentofu.org/acme/c 1.0.0: a blob of `localhost:[PORT]/mirror/acme/c` is damaged: expected sha256:[SHA256], found sha256:[SHA256]
      hint: `tofumirror build` repairs a layout, and a bundle must be copied again; in a registry, the blob must be deleted before `tofumirror publish` can restore it
    1 added, 2 failed

    $ tofumirror export --from localhost:[PORT]/mirror --format filesystem-mirror --output out --json --summary filesystem-mirror.md
    error: nothing was written, because an export fails if any of its items fails
    error: registry.opentofu.org/acme/a 1.0.0: a blob of `localhost:[PORT]/mirror/acme/a` is damaged: expected sha256:[SHA256], found sha256:[SHA256]
    error: registry.opentofu.org/acme/c 1.0.0: a blob of `localhost:[PORT]/mirror/acme/c` is damaged: expected sha256:[SHA256], found sha256:[SHA256]
      hint: `tofumirror build` repairs a layout, and a bundle must be copied again; in a registry, the blob must be deleted before `tofumirror publish` can restore it
    1 added, 2 failed
    ");
}

#[test]
fn export_still_prints_its_report_when_the_output_cannot_be_written() {
    let scene = Scene::with(&[("acme/widget", "1.0.0")]);
    assert_eq!(scene.run("export --output versions.tf/b.tar --json").exits(1).column("status"), ["failed"]);
}
