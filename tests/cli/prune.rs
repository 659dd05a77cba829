//! `prune`: the only command that deletes.

use testkit::{Fault, Front, Habits, Registry, RegistryOptions, Release};

use crate::messages::assert_messages;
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
    let shown = scene.run("prune set --from STORE --json").success();
    assert_messages!(shown, @"3 unselected; to delete the unselected versions, pass `--keep N --yes`");
    assert_eq!(shown.column("version"), ["1.2.0", "1.10.0", "2.0.0"]);
    assert_messages!(scene.run("prune set --from STORE --yes").exits(2), @"
    error: the following required arguments were not provided:
      <--keep <N>|--denied>

    Usage: tofumirror prune --from <STORE> --yes <--keep <N>|--denied> <SET>...

    For more information, try '--help'.
    ");
    scene.run("prune --from STORE --keep 0 --yes").exits(2);
    scene.run("prune set --from STORE --keep 0").success();
    scene.run("prune set --from STORE --keep 0 --yes --dry-run").success();
    let prune = scene.sandbox.command("tofumirror").args("prune set --keep 0 --yes --from").arg(scene.store());
    assert_messages!(prune.env("TOFUMIRROR_DRY_RUN", "true").run().success(), @"
    plan: registry.opentofu.org/acme/widget 1.10.0: delete the tag `1.10.0`; delete the untagged manifest [HEX]; delete the untagged manifest [HEX]
    plan: registry.opentofu.org/acme/widget 1.2.0: delete the tag `1.2.0`; delete the untagged manifest [HEX]; delete the untagged manifest [HEX]
    plan: registry.opentofu.org/acme/widget 2.0.0: delete the tag `2.0.0`; delete the untagged manifest [HEX]; delete the untagged manifest [HEX]
    3 unselected (dry run: nothing was changed)
    ");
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
    let mut runs = Vec::new();
    for (sets, code) in [
        ("set broken", 1),
        ("set misspelt", 2),
        ("set empty", 2),
        ("set unpublished", 1),
        ("set unmatched", 1),
        ("set --for terraform", 1),
    ] {
        runs.push(scene.run(&format!("prune {sets} --from STORE --keep 0 --yes")).exits(code));
    }
    assert_messages!(runs, @r#"
    $ tofumirror prune set broken --from localhost:[PORT]/mirror --keep 0 --yes
    warning: nothing was deleted, because of the errors above
    error: broken/main.tf:1: a block or bracket opened here is not closed; add the closing one
      |     terraform {
    to skip the folders that cannot be read, put this in a `tofumirror.hcl` in the set's folder:
      exclude = ["/*.tf"]
    1 failed

    $ tofumirror prune set misspelt --from localhost:[PORT]/mirror --keep 0 --yes
    error: failed to open file `misspelt`: No such file or directory (os error 2)

    $ tofumirror prune set empty --from localhost:[PORT]/mirror --keep 0 --yes
    error: `empty` contains no configuration or lock file
      hint: check out its files, or leave it out of the command

    $ tofumirror prune set unpublished --from localhost:[PORT]/mirror --keep 0 --yes
    warning: nothing was deleted, because of the errors above
    error: registry.opentofu.org/acme/gadget 1.0.0: the set selects this version, but `localhost:[PORT]/mirror/acme/gadget` does not have it
      hint: run `tofumirror publish` before you prune
    1 failed

    $ tofumirror prune set unmatched --from localhost:[PORT]/mirror --keep 0 --yes
    warning: nothing was deleted, because of the errors above
    error: registry.opentofu.org/acme/widget: no version matches `~> 3.0` (unmatched/versions.tf:3); the newest available is 2.0.0
    1 failed

    $ tofumirror prune set --for terraform --from localhost:[PORT]/mirror --keep 0 --yes
    warning: nothing was deleted, because of the errors above
    error: registry.terraform.io/acme/widget 1.0.0: the set selects this version, but `localhost:[PORT]/mirror/acme/widget_terraform` does not have it
      hint: run `tofumirror publish` before you prune
    1 failed
    "#);
    let front = Front::start(&scene.registry);
    front.traffic().inject(|_, _, path| path.ends_with("/2.0.0").then_some(Fault::Status(500)));
    let prune = format!("prune set --from {} --keep 0 --yes --retries 0", front.store("mirror"));
    assert_messages!(scene.run(&prune).exits(1), @"
    warning: nothing was deleted, because of the errors above
    error: registry.opentofu.org/acme/widget: https://localhost:[PORT]/v2/mirror/acme/widget/manifests/2.0.0: the server answered 500 Internal Server Error
      hint: the server reported an error; try again later, or raise `--retries`
    1 failed
    ");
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
    assert_messages!(scene.run("prune set --from STORE --keep 0 --yes").success(), @"
    warning: registry.opentofu.org/acme/widget 1.2.0: it is kept, because another tag uses its digest
    deleting from `localhost:[PORT]/mirror`
    1 kept, 2 deleted
    ");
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
    assert_messages!(prune.exits(1), @"
    error: registry.opentofu.org/acme/widget 1.10.0: the registry refused to delete from `localhost:[PORT]/mirror/acme/widget`: 405 Method Not Allowed: UNSUPPORTED: The operation is unsupported.
    error: registry.opentofu.org/acme/widget 1.2.0: the registry refused to delete from `localhost:[PORT]/mirror/acme/widget`: 405 Method Not Allowed: UNSUPPORTED: The operation is unsupported.
    error: registry.opentofu.org/acme/widget 2.0.0: the registry refused to delete from `localhost:[PORT]/mirror/acme/widget`: 405 Method Not Allowed: UNSUPPORTED: The operation is unsupported.
      hint: this registry does not allow deleting through its API; enable deletion (`storage.delete.enabled` in distribution), or delete these tags with its own tools
    deleting from `localhost:[PORT]/mirror`
    3 failed
    ");
    scene.run("export --output set.tar").success();
    assert_messages!(scene.run("prune set --from set.tar --keep 0 --yes").exits(2), @"
    error: only a registry or a layout can be pruned
      hint: export a new bundle, or export a filesystem mirror to a new folder
    ");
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
    let report = scene.run("prune . --from .tofumirror --keep 0 --yes --json").success();
    assert_messages!(report, @"
    warning: no blobs were freed: `.tofumirror` is missing sha256:[SHA256]; repair the layout with `tofumirror build`, then prune again
    deleting from `.tofumirror`
    1 deleted
    ");
    assert_eq!(report.column("status"), ["deleted"]);
}

#[test]
fn nothing_is_deleted_while_an_unread_module_may_choose_the_version() {
    let scene = Scene::mirrored_widgets(&["1.0.0", "2.0.0"]);
    scene.sandbox.require("app", &[("acme/widget", ">= 1.0")]);
    scene.sandbox.write("app/main.tf", "module \"old\" {\n  source = \"git::https://git.test/old\"\n}\n");
    assert_messages!(scene.run("prune app --modules=false --from STORE --keep 0 --yes").exits(2), @"
    warning: 1 module call was skipped (app/main.tf:1), so those modules and the providers that only they require are left out; to include them, remove `modules = false` or `--modules=false`
    error: `app` has no lock file, and the module `old` at app/main.tf:1 was not read, so any provider version may be in use
      hint: add the lock file that `tofu init` writes for it
    ");
    assert_eq!(scene.registry.tags(REPOSITORY), ["1.0.0", "2.0.0"]);
    scene.lock_widget("app", ">= 1.0", "1.0.0", &[]);
    scene.run("prune app --modules=false --from STORE --keep 0 --yes").success();
    assert_eq!(scene.registry.tags(REPOSITORY), ["1.0.0"]);
}
