//! cosign's signatures are copied with what they sign. The keys are local, and no transparency log is involved.

use serde_json::{Value, json};
use testkit::{Front, Habits, Output, Release};

use crate::messages::assert_messages;
use crate::scene::Scene;

/// A `.sig` tag as in cosign 2, and a referrer as in cosign 3.
const FORMS: [&str; 2] = ["--new-bundle-format=false", "--new-bundle-format=true"];

fn cosign(scene: &Scene, arguments: &str) -> Output {
    scene.sandbox.command("cosign").args(arguments).env("COSIGN_PASSWORD", "").run()
}

fn sign(scene: &Scene, key: &str, flags: &str, reference: &str) {
    if !scene.sandbox.path(&format!("{key}.key")).exists() {
        cosign(scene, &format!("generate-key-pair --output-key-prefix {key}")).success();
    }
    let offline = "--use-signing-config=false --tlog-upload=false";
    cosign(scene, &format!("sign --yes --key {key}.key {offline} {flags} {reference}")).success();
}

fn verify(scene: &Scene, key: &str, form: &str, reference: &str) -> Output {
    cosign(scene, &format!("verify --key {key}.pub --insecure-ignore-tlog {form} {reference}"))
}

fn published() -> (Scene, String) {
    let scene = Scene::with(&[("acme/widget", "1.0.0")]);
    let digest = scene.run("publish --json --platform linux_amd64 --to STORE").success().column("digest").remove(0);
    (scene, format!("acme/widget@{digest}"))
}

#[test]
fn signatures_are_exported_and_merged_with_those_at_the_destination() {
    for form in FORMS {
        let (scene, index) = published();
        let (outside, inside) = (format!("{}/{index}", scene.store()), format!("{}-inside/{index}", scene.store()));
        scene.run("publish --from STORE --to STORE-inside").success();
        sign(&scene, "inside", form, &inside);
        sign(&scene, "outside", &format!("{form} --recursive"), &outside);

        scene.run("export --from STORE --output b.tar").success();
        for status in ["updated", "unchanged"] {
            assert_eq!(scene.run("import b.tar --json --to STORE-inside").success().column("status"), [status]);
        }
        verify(&scene, "outside", form, &inside).success();
        verify(&scene, "inside", form, &inside).success();
        let child = &scene.registry.manifest("mirror/acme/widget", "1.0.0")["manifests"][0]["digest"];
        verify(&scene, "outside", form, &format!("{}-inside/acme/widget@{}", scene.store(), child.as_str().unwrap()))
            .success();
        scene.registry.assert_whole("mirror-inside/acme/widget");
    }
}

#[test]
fn a_delta_reports_a_new_signature_as_an_update() {
    let mut runs = Vec::new();
    for form in FORMS {
        let (scene, index) = published();
        let delta = |since: u32| {
            scene.run(&format!("export --from STORE --since {since}.tar --output {}.tar", since + 1)).success()
        };
        scene.run("export --from STORE --output 1.tar").success();
        sign(&scene, "team", form, &format!("{}/{index}", scene.store()));
        runs.push(delta(1));
        runs.push(delta(2));
    }
    assert_messages!(runs, @"
    $ tofumirror export --from localhost:[PORT]/mirror --since 1.tar --output 2.tar
    1 updated; wrote [SIZE] to `2.tar`

    $ tofumirror export --from localhost:[PORT]/mirror --since 2.tar --output 3.tar
    1 unchanged; wrote [SIZE] to `3.tar`

    $ tofumirror export --from localhost:[PORT]/mirror --since 1.tar --output 2.tar
    1 updated; wrote [SIZE] to `2.tar`

    $ tofumirror export --from localhost:[PORT]/mirror --since 2.tar --output 3.tar
    1 unchanged; wrote [SIZE] to `3.tar`
    ");
}

#[test]
fn signatures_move_between_registries_with_and_without_a_referrers_api() {
    let (scene, index) = published();
    sign(&scene, "team", FORMS[1], &format!("{}/{index}", scene.store()));
    let front = Front::with(&scene.registry, Habits { referrers: true, ..Habits::default() });
    let modern = front.store("modern");
    scene.run(&format!("publish --from STORE --to {modern}")).success();
    assert_eq!(scene.registry.tags("modern/acme/widget"), ["1.0.0"]);
    verify(&scene, "team", FORMS[1], &format!("{modern}/{index}")).success();
    scene.run(&format!("publish --from {modern} --to STORE-last")).success();
    verify(&scene, "team", FORMS[1], &format!("{}-last/{index}", scene.store())).success();
}

#[test]
fn a_new_platform_warns_that_the_index_needs_a_new_signature() {
    let (scene, index) = published();
    sign(&scene, "team", FORMS[0], &format!("{}/{index}", scene.store()));
    let widened = scene.run("publish --json --to STORE").success();
    let digest = widened.column("digest").remove(0);
    widened.stderr_has(&format!("sign {digest} again"));
}

#[test]
fn a_crafted_list_of_signatures_cannot_make_a_copy_run_forever() {
    let (scene, index) = published();
    let list = |entry: Value| json!({ "schemaVersion": 2, "mediaType": oci::INDEX, "manifests": vec![entry; 100] });
    let put = |tag, manifest| scene.registry.put_manifest("mirror/acme/widget", tag, &manifest);
    let leaf = put(None, json!({ "schemaVersion": 2, "mediaType": oci::INDEX, "manifests": [] }));
    let tag = index.split_once('@').unwrap().1.replace(':', "-");
    put(Some(&tag), list(put(None, list(put(None, list(leaf))))));
    assert_messages!(scene.run("export --from STORE --output b.tar").exits(1), @"
    error: nothing was written, because an export fails if any of its items fails
    error: registry.opentofu.org/acme/widget 1.0.0: `localhost:[PORT]/mirror/acme/widget`: an artifact is over the limit of 4 levels or 1000 manifests
    1 failed
    ");
}

#[test]
fn prune_deletes_the_signatures_of_a_pruned_version_and_keeps_the_others() {
    for form in FORMS {
        let (scene, old) = published();
        scene.origin.add(&Release::new("acme/widget", "2.0.0"));
        scene.sandbox.require(".", &[("acme/widget", "2.0.0")]);
        let new = scene.run("publish --json --platform linux_amd64 --to STORE").success().column("digest").remove(0);
        let new = format!("{}/acme/widget@{new}", scene.store());
        sign(&scene, "team", &format!("{form} --recursive"), &new);
        let mut surviving = scene.registry.tags("mirror/acme/widget");
        sign(&scene, "team", &format!("{form} --recursive"), &format!("{}/{old}", scene.store()));
        assert_eq!(scene.registry.tags("mirror/acme/widget").len(), surviving.len() + 2);

        scene.run("prune . --from STORE --keep 0 --yes").success();
        surviving.retain(|tag| tag != "1.0.0");
        assert_eq!(scene.registry.tags("mirror/acme/widget"), surviving);
        verify(&scene, "team", form, &new).success();
    }
}
