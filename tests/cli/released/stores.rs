//! The stored layout and bundles can still be read, verified, imported and promoted, with the same digests.

use std::collections::BTreeMap;
use std::fs;

use serde_json::Value;
use testkit::{Output, Replay, file_sha256};

use super::{FIRST, SECOND};

const BASE_TAGS: [&str; 2] = ["acme/widget:1.0.0", "modules/acme/network/aws:2.0.0"];
const ALL_TAGS: [&str; 3] = ["acme/widget:1.0.0", "acme/widget:1.1.0_ent.1", "modules/acme/network/aws:2.0.0"];

/// The digest of each of these tags in the stored layout's index.
fn released_digests(tags: &[&str]) -> BTreeMap<String, String> {
    let index: Value = serde_json::from_slice(&fs::read(FIRST.path("written/layout/index.json")).unwrap()).unwrap();
    let digest = |tag: &str| {
        let name = format!("registry.opentofu.org/{tag}");
        let mut entries = index["manifests"].as_array().unwrap().iter();
        let entry = entries.find(|entry| entry["annotations"]["org.opencontainers.image.ref.name"] == name).unwrap();
        entry["digest"].as_str().unwrap().to_owned()
    };
    tags.iter().map(|tag| ((*tag).to_owned(), digest(tag))).collect()
}

#[track_caller]
fn assert_reports(output: Output, tags: &[&str]) {
    let output = output.success();
    let reported = output.column("reference").into_iter().zip(output.column("digest"));
    let reported = reported.map(|(reference, digest)| (reference.replace("registry.opentofu.org/", ""), digest));
    assert_eq!(reported.collect::<BTreeMap<_, _>>(), released_digests(tags), "{output}");
}

#[track_caller]
fn assert_registry_has(replay: &Replay, prefix: &str, tags: &[&str]) {
    for (reference, digest) in released_digests(tags) {
        let (repository, tag) = reference.split_once(':').unwrap();
        let repository = format!("{prefix}/{repository}");
        assert_eq!(replay.registry.digest(&repository, tag), Some(digest), "{repository}:{tag}");
        replay.registry.assert_whole(&repository);
    }
}

#[test]
fn each_store_is_listed_verified_and_published_with_the_same_digests() {
    let replay = FIRST.offline();
    let run = |arguments: String| replay.sandbox.tofumirror(&arguments);
    for (name, store, tags) in [
        ("layout", "./written/layout", &ALL_TAGS[..]),
        ("bundle", "written/base.tar", &BASE_TAGS),
        ("parts", "written/split.tar.001", &ALL_TAGS),
    ] {
        assert_reports(run(format!("list --json --from {store}")), tags);
        let verified = run(format!("verify --json --deep --from {store}"));
        assert!(verified.column("signature").contains(&"embedded".to_owned()), "{verified}");
        assert_reports(verified, tags);
        run(format!("publish --from {store} --to registry.example.com/{name} --layout cache-{name}")).success();
        assert_registry_has(&replay, name, tags);
    }
}

#[test]
fn the_layout_still_serves_as_the_cache() {
    let replay = FIRST.offline();
    replay
        .sandbox
        .tofumirror("publish first second --modules --layout written/layout --to registry.example.com/mirror")
        .success();
    assert_registry_has(&replay, "mirror", &ALL_TAGS);
}

#[test]
fn split_parts_are_imported_with_the_released_checksum() {
    let replay = FIRST.offline();
    let results = FIRST.json_lines("results.jsonl");
    let mut outputs = results.iter().map(|result| &result["json"]["output"]);
    let sha256 =
        outputs.find(|output| output["files"][0] == "written/split.tar.001").unwrap()["sha256"].as_str().unwrap();
    let import = format!("import written/split.tar.001 --sha256 {sha256} --to registry.example.com/mirror");
    replay.sandbox.tofumirror(&import).success();
    assert_registry_has(&replay, "mirror", &ALL_TAGS);
}

#[test]
fn a_base_and_its_delta_are_imported_promoted_and_installed() {
    let replay = FIRST.offline();
    let sandbox = &replay.sandbox;
    for (bundle, tags) in [("base", &BASE_TAGS[..]), ("delta", &ALL_TAGS)] {
        sandbox.tofumirror(&format!("import written/{bundle}.tar --to registry.example.com/staging")).success();
        assert_registry_has(&replay, "staging", tags);
    }
    let promote = "publish first second --modules --from registry.example.com/staging --to registry.example.com/live";
    sandbox.tofumirror(promote).success();
    assert_registry_has(&replay, "live", &ALL_TAGS);

    sandbox.write("app/.terraform.lock.hcl", sandbox.read("written/lock.hcl"));
    sandbox.use_mirror("registry.example.com/live");
    sandbox.tofu("-chdir=app init -lockfile=readonly").success().stdout_has("Installed acme/widget v1.1.0+ent.1");
}

#[test]
fn the_released_output_of_list_can_be_the_base_of_a_delta() {
    let replay = FIRST.offline();
    let results = FIRST.json_lines("results.jsonl");
    let mut listed = results.into_iter().find(|result| result["json"]["items"][0]["status"] == "present").unwrap();
    replay.sandbox.write("list.json", listed["json"].take().to_string());
    let export = "export app --from ./written/layout --output";
    replay.sandbox.tofumirror(&format!("{export} by-list.tar --since list.json")).success();
    replay.sandbox.tofumirror(&format!("{export} by-bundle.tar --since written/split.tar.001")).success();
    replay.sandbox.tofumirror(&format!("{export} full.tar")).success();
    let [by_list, by_bundle, full] =
        ["by-list.tar", "by-bundle.tar", "full.tar"].map(|name| file_sha256(replay.sandbox.path(name)));
    assert_eq!(by_list, by_bundle);
    assert_ne!(by_list, full);
}

#[test]
fn the_settings_still_choose_the_same_stores_platforms_and_keys() {
    let replay = FIRST.start();
    let run = replay.sandbox.tofumirror("publish --json first app --settings settings/tofumirror.hcl").success();
    let results = FIRST.json_lines("results.jsonl");
    let released = results.iter().find(|it| it["command"].as_str().unwrap().contains("--settings")).unwrap();
    let chosen = |report: &Value| -> Vec<_> {
        let items = report["items"].as_array().unwrap().iter();
        items.map(|item| ["reference", "digest", "signer"].map(|field| item[field].clone())).collect()
    };
    assert_eq!(chosen(&run.json()), chosen(&released["json"]));
}

#[test]
fn a_ban_in_the_settings_still_holds() {
    let verify = "verify --json --settings denied/tofumirror.hcl --from written/all.tar";
    let run = SECOND.offline().sandbox.tofumirror(verify);
    let mut items = run.column("address").into_iter().zip(run.column("status"));
    assert!(items.any(|(address, status)| address.ends_with("acme/widget") && status == "refused"), "{run}");
}

#[test]
fn git_modules_and_tofu_are_verified_and_installed_from_the_layout_and_the_bundle() {
    let results = SECOND.json_lines("results.jsonl");
    let exported = results.iter().find(|it| it["json"]["output"]["files"][0] == "written/all.tar").unwrap();
    let digests: Vec<_> =
        exported["json"]["items"].as_array().unwrap().iter().map(|item| item["digest"].as_str().unwrap()).collect();
    for store in ["./written/layout", "written/all.tar"] {
        let replay = SECOND.offline();
        let run = |arguments: &str| replay.sandbox.tofumirror(&arguments.replace("STORE", store)).success();
        assert_eq!(
            run("verify --json --deep --settings settings/tofumirror.hcl --from STORE").column("digest"),
            digests
        );
        run("exec --from STORE -- tofu -chdir=estate/app init");
        assert!(replay.sandbox.read("estate/app/.terraform/modules/branch/main.tf").contains("net"));
        run("install tofu --settings settings/tofumirror.hcl --platform linux_amd64 --from STORE --output bin");
        assert_eq!(replay.sandbox.sh("bin/tofu").success().stdout, "1.11.5 linux_amd64\n");
    }
}
