//! `prune`: the only command that deletes.

use testkit::{Fault, Front, Habits, Registry, RegistryOptions, Release};

use crate::scene::Scene;
use crate::widget::REPOSITORY;

const VERSIONS: [&str; 4] = ["1.0.0", "1.10.0", "1.2.0", "2.0.0"];

/// The mirror has several versions, and `set` selects the oldest.
fn with_extra_versions() -> Scene {
    let scene = Scene::mirrored_widgets(&VERSIONS);
    scene.sandbox.require("set", &[("acme/widget", "1.0.0")]);
    scene
}

#[test]
fn nothing_is_deleted_without_both_keep_and_yes_or_in_a_dry_run() {
    let scene = with_extra_versions();
    scene.run("publish set --to STORE").success();
    let shown = scene.run("prune set --from STORE --json").success().stderr_has("--keep N --yes");
    assert_eq!(shown.column("version"), ["1.2.0", "1.10.0", "2.0.0"]);
    scene.run("prune set --from STORE --yes").exits(2).stderr_has("--keep");
    scene.run("prune --from STORE --keep 0 --yes").exits(2);
    scene.run("prune set --from STORE --keep 0").success();
    scene.run("prune set --from STORE --keep 0 --yes --dry-run").success();
    let prune = scene.sandbox.command("tofumirror").args("prune set --keep 0 --yes --from").arg(scene.store());
    prune.env("TOFUMIRROR_DRY_RUN", "true").run().success().stderr_has("dry run");
    assert_eq!(scene.registry.tags(REPOSITORY), VERSIONS);
}

#[test]
fn locked_matching_and_newest_versions_are_kept_without_asking_the_origin() {
    let scene = Scene::mirrored_widgets(&["1.0.0", "1.1.0", "1.2.0", "1.10.0", "2.0.0"]);
    scene.origin.add(&Release::new("acme/widget", "1.11.0"));
    scene.origin.traffic().reset();
    scene.sandbox.require("set", &[("acme/widget", "~> 1.0")]);
    scene.lock_widget("app", "~> 1.0", "1.0.0", &[]);
    let child = scene.registry.manifest(REPOSITORY, "1.1.0")["manifests"][0]["digest"].take();
    let front = Front::with(&scene.registry, Habits { tags_per_page: Some(2), ..Habits::default() });
    let prune = format!("prune set app --from {} --keep 1 --yes --json", front.store("mirror"));
    assert_eq!(scene.run(&prune).success().column("status"), ["deleted", "deleted", "kept"]);
    assert_eq!(scene.registry.tags(REPOSITORY), ["1.0.0", "1.10.0", "2.0.0"]);
    assert_eq!(scene.registry.digest(REPOSITORY, child.as_str().unwrap()), None);
    assert!(scene.origin.traffic().requests().is_empty());
    scene.registry.assert_whole(REPOSITORY);
    assert_eq!(scene.run(&prune).success().column("status"), ["kept"]);
}

#[test]
fn any_error_stops_it_before_the_first_deletion() {
    let scene = with_extra_versions();
    scene.sandbox.write("broken/main.tf", "terraform {");
    scene.sandbox.write("empty/README.md", "");
    scene.sandbox.require("unpublished", &[("acme/gadget", "1.0.0")]);
    scene.sandbox.require("unmatched", &[("acme/widget", "~> 3.0")]);
    for (sets, code, cause) in [
        ("set broken", 1, "broken/main.tf:1"),
        ("set misspelt", 2, "misspelt"),
        ("set empty", 2, "`empty`"),
        ("set unpublished", 1, "publish` before you prune"),
        ("set unmatched", 1, "~> 3.0"),
        ("set --for terraform", 3, "registry.opentofu.org/acme/widget"),
    ] {
        scene.run(&format!("prune {sets} --from STORE --keep 0 --yes")).exits(code).stderr_has(cause);
    }
    let front = Front::start(&scene.registry);
    front.traffic().inject(|_, _, path| path.ends_with("/2.0.0").then_some(Fault::Status(500)));
    let prune = format!("prune set --from {} --keep 0 --yes --retries 0", front.store("mirror"));
    scene.run(&prune).exits(1).stderr_has("nothing was deleted");
    assert_eq!(scene.registry.tags(REPOSITORY), VERSIONS);
}

#[test]
fn a_digest_that_another_tag_uses_is_kept() {
    let scene = with_extra_versions();
    let mut index = scene.registry.manifest(REPOSITORY, "1.2.0");
    scene.registry.put_manifest(REPOSITORY, Some("stable"), &index);
    index = scene.registry.manifest(REPOSITORY, "2.0.0");
    index["annotations"]["copy"] = "shares only the children".into();
    scene.registry.put_manifest(REPOSITORY, Some("next"), &index);
    scene.run("prune set --from STORE --keep 0 --yes").success().stderr_has("another tag uses its digest");
    assert_eq!(scene.registry.tags(REPOSITORY), ["1.0.0", "1.2.0", "next", "stable"]);
    scene.registry.assert_whole(REPOSITORY);
}

#[test]
fn a_deletion_that_fails_halfway_breaks_no_tag() {
    let scene = with_extra_versions();
    let front = Front::start(&scene.registry);
    let mut deletions = 0;
    front.traffic().inject(move |_, method, _| {
        deletions += usize::from(method == "DELETE");
        (deletions > 1).then_some(Fault::Status(500))
    });
    scene.run(&format!("prune set --from {} --keep 0 --yes --retries 0", front.store("mirror"))).exits(1);
    scene.registry.assert_whole(REPOSITORY);
    scene.run("prune set --from STORE --keep 0 --yes").success();
    assert_eq!(scene.registry.tags(REPOSITORY), ["1.0.0"]);
}

#[test]
fn a_store_that_cannot_delete_says_so() {
    let scene = with_extra_versions();
    let store = Registry::with(RegistryOptions { refuse_delete: true, ..RegistryOptions::default() });
    scene.run(&format!("publish --to {}", store.store("mirror"))).success();
    let prune = scene.run(&format!("prune set --from {} --keep 0 --yes", store.store("mirror")));
    prune.exits(1).stderr_has("does not allow deleting");
    scene.run("export --output set.tar").success();
    scene.run("prune set --from set.tar --keep 0 --yes").exits(2).stderr_has("a registry or a layout");
}

#[test]
fn a_layout_frees_the_blobs_and_keeps_other_providers() {
    let scene = Scene::with(&[("acme/widget", "1.0.0"), ("acme/widget", "2.0.0"), ("acme/gadget", "3.0.0")]);
    scene.run("build").success();
    let blobs = || std::fs::read_dir(scene.sandbox.path(".tofumirror/blobs/sha256")).unwrap().count();
    let before = blobs();
    scene.sandbox.require(".", &[("acme/widget", "2.0.0")]);
    scene.run("prune . --from .tofumirror --keep 0").success();
    assert_eq!(blobs(), before);
    let report = scene.run("prune . --from .tofumirror --keep 0 --yes --json").success();
    // An index, and a manifest and a zip for each of two platforms.
    assert_eq!((report.json()["freed"]["blobs"].as_u64(), blobs()), (Some(5), before - 5));
    assert_eq!(scene.run("verify --from .tofumirror --deep --json").success().column("version"), ["3.0.0", "2.0.0"]);
}

#[test]
fn a_layout_whose_blobs_cannot_be_removed_still_reports_what_was_deleted() {
    let scene = Scene::with(&[("acme/widget", "1.0.0"), ("acme/widget", "2.0.0"), ("acme/gadget", "3.0.0")]);
    let gadget = scene.run("build --json").success().column("digest").remove(0);
    scene.sandbox.remove(&format!(".tofumirror/blobs/{}", gadget.replace(':', "/")));
    scene.sandbox.require(".", &[("acme/widget", "2.0.0")]);
    let report =
        scene.run("prune . --from .tofumirror --keep 0 --yes --json").success().stderr_has("no blobs were freed");
    assert_eq!(report.column("status"), ["deleted"]);
}

#[test]
fn nothing_is_deleted_while_an_unread_module_may_choose_the_version() {
    let scene = Scene::mirrored_widgets(&["1.0.0", "2.0.0"]);
    scene.sandbox.require("app", &[("acme/widget", ">= 1.0")]);
    scene.sandbox.write("app/main.tf", "module \"old\" {\n  source = \"git::https://git.test/old\"\n}\n");
    scene.run("prune app --from STORE --keep 0 --yes").exits(2).stderr_has("`app` has no lock file");
    assert_eq!(scene.registry.tags(REPOSITORY), ["1.0.0", "2.0.0"]);
    scene.lock_widget("app", ">= 1.0", "1.0.0", &[]);
    scene.run("prune app --from STORE --keep 0 --yes").success();
    assert_eq!(scene.registry.tags(REPOSITORY), ["1.0.0"]);
}
