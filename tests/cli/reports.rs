//! What a run leaves for CI and for shells: `--json`, `--summary` and `completions`.

use serde_json::json;
use testkit::Release;

use crate::messages::assert_messages;
use crate::minimum_age::{OLD_KEY, add_old};
use crate::scene::Scene;
use crate::widget::REPOSITORY;

#[test]
fn the_json_document_keeps_its_field_names() {
    let scene = Scene::widgets(&["1.0.0"]);
    let zip = &add_old(&scene, Release::new("acme/widget", "1.0.0")).packages["linux_amd64"];
    let document = scene.run("publish --to STORE --platform linux_amd64 --json").success().json();
    let h1 = &scene.registry.manifest(REPOSITORY, "1.0.0")["manifests"][0]["annotations"]["dev.tofumirror.h1"];
    let url = scene.origin.url("/assets/1/terraform-provider-widget_1.0.0_linux_amd64.zip");
    let item = json!({
        "kind": "provider",
        "address": "registry.opentofu.org/acme/widget",
        "version": "1.0.0",
        "platforms": ["linux_amd64"],
        "packages": [{ "platform": "linux_amd64", "digest": zip.digest(), "size": zip.size }],
        "h1": { "linux_amd64": h1 },
        "downloads": [{ "platform": "linux_amd64", "url": url }],
        "status": "added",
        "reference": format!("{}/acme/widget:1.0.0", scene.store()),
        "digest": scene.registry.digest(REPOSITORY, "1.0.0"),
        "signature": "origin",
        "signer": OLD_KEY.fingerprint(),
        "released_at": "2020-09-13T12:26:40Z",
        "warnings": [],
        "error": null,
    });
    assert_eq!(document, json!({ "schema": 1, "items": [item] }));
}

#[test]
fn a_summary_is_appended_with_its_failures_and_with_markdown_escaped() {
    let scene = Scene::widgets(&["1.0.0"]);
    scene.origin.warn("acme/widget", "a | [link](x) <b>\nmore");
    scene.sandbox.require(".", &[("acme/widget", "~> 1.0"), ("acme/absent", "1.0.0")]);
    scene.sandbox.write("summary.md", "earlier step");
    scene.run("publish --to STORE --summary summary.md").exits(1);
    scene.run("list --from STORE --summary summary.md").success();
    let summary = scene.sandbox.read("summary.md");
    assert!(summary.starts_with("earlier step\n### tofumirror: 1 added, 1 failed\n"), "{summary}");
    assert!(summary.contains("| present | registry.opentofu.org/acme/widget | 1.0.0 |"), "{summary}");
    let rows: Vec<_> = summary.lines().filter(|line| line.starts_with('|')).collect();
    assert!(rows.len() == 7 && !summary.contains("<b>"), "{summary}");
    assert!(rows.iter().all(|row| row.replace("\\|", "").matches('|').count() == 8), "{summary}");
}

#[test]
fn a_summary_that_cannot_be_written_stops_the_run_before_it_starts() {
    let scene = Scene::widgets(&["1.0.0"]);
    assert_messages!(scene.run("publish --to STORE --summary absent/summary.md").exits(2), @"error: `--summary`: failed to open file `absent/summary.md`: No such file or directory (os error 2)");
    assert!(scene.registry.repositories().is_empty());
}

#[test]
fn completions_know_the_commands_and_flags() {
    let scene = Scene::with(&[]);
    for shell in ["bash", "zsh", "fish", "powershell", "elvish"] {
        scene.run(&format!("completions {shell}")).success().stdout_has("publish").stdout_has("trust-mirror");
    }
    let complete = "source <(tofumirror completions bash); COMP_WORDS=(tofumirror lock --mig); COMP_CWORD=2; \
                    _tofumirror tofumirror --mig lock; echo $COMPREPLY";
    scene.sandbox.sh(&format!("bash -c '{complete}'")).success().stdout_has("--migrate");
}

#[test]
fn text_from_a_server_or_a_file_name_cannot_act_on_a_terminal_or_a_ci_log() {
    let scene = Scene::with(&[("acme/widget", "1.0.0")]);
    let front = testkit::Front::start(&scene.registry);
    let refusal = testkit::Fault::Refuse(403, "DENIED", "no\n::error::a\r::error::b ##[error]c ##vso[task.d]\u{202e}");
    front.traffic().inject(move |_, method, _| (method == "POST").then(|| refusal.clone()));
    let publish = scene.run(&format!("publish --to {}", front.store("mirror"))).exits(1);
    assert_messages!(publish, @"
    error: registry.opentofu.org/acme/widget 1.0.0: the registry denied the push to `localhost:[PORT]/mirror/acme/widget`: 403 Forbidden: DENIED: no
      | ::error::a�::error::b # #[error]c # #vso[task.d]�
      hint: no credential was found for `localhost:[PORT]`; run `docker login localhost:[PORT]`, or set `TOFUMIRROR_USERNAME` and `TOFUMIRROR_PASSWORD` (`TOFUMIRROR_FROM_…` for the source, when both are registries)
    publishing to `localhost:[PORT]/mirror`
    1 failed
    ");
    let name = "a\u{1b}[2J\n::error::b.tar";
    let export = scene.sandbox.command("tofumirror").args("export --output").arg(name).run().success();
    assert_eq!(export.stdout.lines().count(), 2);
    for line in [publish.stdout, publish.stderr, export.stdout, export.stderr].concat().split('\n') {
        assert!(!line.trim_start().starts_with("::") && !line.contains("##"), "{line:?}");
        assert!(!line.contains(|c: char| c.is_control() || c == '\u{202e}'), "{line:?}");
    }
}
