//! An estate with every kind of artifact, as `tests/released/3` stored it, still opens whole.

use std::collections::BTreeSet;
use std::fs;
use std::io::Read;

use serde_json::Value;
use testkit::{Output, Replay, file_sha256};

use super::THIRD;

const SETTINGS: &str = "--settings settings/tofumirror.hcl";

/// The digest of each tag in a stored layout or bundle, read without the product.
fn stored_digests(store: &str) -> BTreeSet<String> {
    let mut index = Vec::new();
    if THIRD.path(store).is_dir() {
        index = fs::read(THIRD.path(store).join("index.json")).unwrap();
    } else {
        let parts = (1..).map_while(|number| fs::read(THIRD.path(&format!("{store}.{number:03}"))).ok());
        let bytes = fs::read(THIRD.path(store)).unwrap_or_else(|_| parts.flatten().collect());
        let mut archive = tar::Archive::new(&bytes[..]);
        let mut entries = archive.entries().unwrap().map(Result::unwrap);
        entries.find(|entry| entry.path().unwrap().ends_with("index.json")).unwrap().read_to_end(&mut index).unwrap();
    }
    let index: Value = serde_json::from_slice(&index).unwrap();
    index["manifests"].as_array().unwrap().iter().map(|entry| entry["digest"].as_str().unwrap().to_owned()).collect()
}

fn reported_digests(run: &Output) -> BTreeSet<String> {
    run.column("digest").into_iter().collect()
}

/// The registry has everything under the name and the digest that the released binary reported for `command`.
#[track_caller]
fn assert_published_as(replay: &Replay, command: &str) {
    let results = THIRD.json_lines("results.jsonl");
    let result = results.iter().find(|result| result["command"].as_str().unwrap().contains(command)).unwrap();
    for item in result["json"]["items"].as_array().unwrap() {
        let reference = item["reference"].as_str().unwrap().strip_prefix("registry.example.com/").unwrap();
        let (repository, tag) = reference.split_once(':').unwrap();
        assert_eq!(replay.registry.digest(repository, tag).as_deref(), item["digest"].as_str(), "{reference}");
        replay.registry.assert_whole(repository);
    }
}

#[test]
fn every_tag_of_each_store_is_listed_and_verified() {
    let replay = THIRD.offline();
    for (store, suffix) in [("layout", ""), ("base.tar", ""), ("split.tar", ".001"), ("all.tar", "")] {
        let stored = stored_digests(&format!("written/{store}"));
        for command in ["list --all", "verify --deep"] {
            let run =
                replay.sandbox.tofumirror(&format!("{command} --json {SETTINGS} --from ./written/{store}{suffix}"));
            assert_eq!(reported_digests(&run.success()), stored, "{command} on {store}");
        }
    }
}

/// Installs the estate with its stored lock file, and gives the text of the module that follows a branch.
#[track_caller]
fn install(replay: &Replay, store: &str) -> String {
    let sandbox = &replay.sandbox;
    sandbox.write("estate/app/.terraform.lock.hcl", sandbox.read("written/estate.lock.hcl"));
    let init = sandbox
        .tofumirror(&format!("exec {SETTINGS} --from {store} -- tofu -chdir=estate/app init -lockfile=readonly"));
    init.success().stdout_has("previously-installed acme/widget v1.0.0");
    let module = |path| sandbox.read(&format!("estate/app/.terraform/modules/{path}/main.tf"));
    assert_eq!(module("registry/vpc"), sandbox.read("module/vpc/main.tf"));
    assert_eq!([module("tagged"), module("default_branch_with_submodule/net")], [output("first"), output("first")]);

    sandbox
        .tofumirror(&format!("install tofu {SETTINGS} --platform linux_amd64 --from {store} --output bin"))
        .success();
    assert_eq!(sandbox.sh("bin/tofu").success().stdout, "1.11.5 linux_amd64\n");
    module("branch")
}

fn output(value: &str) -> String {
    format!("output \"name\" {{ value = \"{value}\" }}\n")
}

#[test]
fn the_estate_is_installed_from_the_layout_and_the_bundle() {
    assert_eq!(install(&THIRD.offline(), "written/all.tar"), output("first"));
    assert_eq!(install(&THIRD.offline(), "./written/layout"), output("second"));
}

#[test]
fn the_bundle_and_its_delta_are_imported_under_the_released_names_and_installed() {
    let replay = THIRD.offline();
    for bundle in ["all", "delta"] {
        let import = format!("written/{bundle}.tar {SETTINGS} --to registry.example.com/inside");
        replay.sandbox.tofumirror(&format!("import {import}")).success();
        assert_published_as(&replay, &import);
    }
    assert_eq!(install(&replay, "registry.example.com/inside"), output("second"));
}

#[test]
fn the_listing_is_as_good_a_base_for_a_delta_as_its_bundle() {
    let replay = THIRD.offline();
    let export = |name: &str, since: &str| {
        replay
            .sandbox
            .tofumirror(&format!("export {SETTINGS} --from ./written/layout --output {name} {since}"))
            .success();
        file_sha256(replay.sandbox.path(name))
    };
    let by_bundle = export("by-bundle.tar", "--since written/all.tar");
    assert_eq!(export("by-list.tar", "--since written/list.json"), by_bundle);
    assert_ne!(export("full.tar", ""), by_bundle);
}

#[test]
fn the_filesystem_mirror_has_the_packages_of_the_lock_file() {
    let replay = THIRD.offline();
    replay.sandbox.write("app/.terraform.lock.hcl", replay.sandbox.read("written/lock.hcl"));
    let check = replay.sandbox.tofumirror("check app --json --from ./written/tree").success();
    assert_eq!(check.column("version"), ["1.1.0+ent.1"]);
}

#[test]
fn the_settings_still_choose_the_same_versions_and_stores() {
    let (replay, arguments) = (THIRD.start(), format!("first app {SETTINGS}"));
    replay.sandbox.tofumirror(&format!("publish {arguments}")).success();
    assert_published_as(&replay, &arguments);
}
