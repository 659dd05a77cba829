//! Git modules in bundles, between stores, and in `list`, `check`, `verify` and `prune`.

use testkit::Gitea;

use crate::git_host::{GIT_REPOSITORY, commits};
use crate::messages::assert_messages;
use crate::modules::{call, requires};
use crate::scene::Scene;

const V1: &str = "github.com/acme/net?ref=v1";
const V2: &str = "github.com/acme/net?ref=v2";

/// `acme/net` has the tags `v1` and `v2`, which need the widget, and `app` calls `v1`. Also returns their commits.
fn two_tags() -> (Scene, [String; 2]) {
    let scene = Scene::with_git_hosts(&[("acme/widget", "1.0.0")]);
    let ids = ["v1", "v2"].map(|tag| {
        scene.commit("net", tag, &[("main.tf", &requires("acme/widget", "1.0.0")), ("data", &tag.repeat(100_000))])
    });
    scene.calls("app", &[V1]);
    (scene, ids)
}

fn bundle_format(scene: &Scene, bundle: &str) -> serde_json::Value {
    let mut index = scene.sandbox.sh(&format!("tar -xOf {bundle} index.json")).success().json();
    index["annotations"]["dev.tofumirror.bundle.format"].take()
}

#[test]
fn they_cross_an_air_gap_in_full_and_as_a_delta_and_are_promoted() {
    let (scene, ids) = two_tags();
    scene.run("export app --modules=all --output week1.tar").success();
    scene.calls("app", &[V1, V2, "github.com/acme/net"]);
    let exported = scene.run("export app --modules=all --json --since week1.tar --output week2.tar").success();
    let size = |name| scene.sandbox.path(name).metadata().unwrap().len();
    assert!(size("week2.tar") < 300_000, "it has one commit's 200,000 bytes");
    scene.origin.stop();

    scene.run("import week2.tar --to ./too-early").exits(1);
    scene.run("import week1.tar --to STORE").success();
    assert_eq!(scene.run("import week2.tar --json --to STORE").success().column("digest"), exported.column("digest"));
    let promoted = scene.run("publish app --modules=all --json --from STORE --to STORE-live --layout empty").success();
    assert_eq!(promoted.column("digest"), exported.column("digest"));
    let [v1, v2] = &ids;
    let expected = [format!("HEAD@{} {v2}", &v2[..12]), format!("v1 {v1}"), format!("v2 {v2}")];
    assert_eq!(commits(&scene.run("verify app --modules=all --deep --json --from STORE-live").success()), expected);
    assert_eq!(commits(&scene.run("list --json --from week1.tar").success()), expected[1..2]);
    scene.run("check app --modules=all --from STORE-live").success();

    scene.sandbox.write("have.json", scene.run("list app --modules=all --json --from STORE").success().stdout);
    scene.run("export app --modules=all --from STORE --since have.json --output nothing.tar").success();
    assert!(size("nothing.tar") < 100_000);
}

#[test]
fn only_a_bundle_with_a_git_module_has_format_2() {
    let (scene, _) = two_tags();
    scene.sandbox.require("plain", &[("acme/widget", "1.0.0")]);
    scene.run("export app --modules=all --output git.tar").success();
    scene.run("export plain --modules=all --output all.tar").success();
    scene.run("export plain --output plain.tar --layout other").success();
    assert_eq!([bundle_format(&scene, "git.tar"), bundle_format(&scene, "all.tar")], ["2", "1"]);
    scene.sandbox.sh("cmp all.tar plain.tar").success();
}

#[test]
fn importing_an_older_commit_of_a_branch_warns_that_consumers_keep_the_later_one() {
    let scene = Scene::with_git_hosts(&[]);
    scene.calls("app", &["github.com/acme/net?ref=main"]);
    let [_, later] = ["old", "new"].map(|name| {
        let commit = scene.commit("net", "", &[("main.tf", &format!("# {name}"))]);
        scene.run(&format!("export app --modules=all --output {name}.tar")).success();
        commit
    });
    scene.run("import new.tar --to STORE").success().lacks("warning:");
    let run = scene.run("import old.tar --to STORE").success().stderr_has(&format!("the later main@{}", &later[..12]));
    assert_messages!(run, @"
    warning: git::github.com/acme/net main@[HEX]: the destination already has the later main@[HEX], which consumers of the branch still get; if the branch was rewound, export it from its git host again, with `--since` for this destination
    publishing to `localhost:[PORT]/mirror`
    1 added
    ");
}

#[test]
fn a_moved_tag_is_a_conflict_and_the_mirror_keeps_its_commit() {
    let (scene, [v1, v2]) = two_tags();
    scene.run("publish app --modules=all --to STORE").success();
    scene.run("verify app --modules=all --upstream --from STORE").success();
    scene.in_repository("net", "git tag -f v1 main");

    let run = scene.run("verify app --modules=all --upstream --from STORE").exits(3).stderr_has(&v1).stderr_has(&v2);
    assert_messages!(run, @"
    error: git::github.com/acme/net v1: the git tag has moved: it was mirrored at the commit [COMMIT], and now points to [COMMIT]
      hint: the mirror keeps what it has; find out why the tag was moved, and to use the new commit, put its ID or a new tag in `ref`
    1 ok, 1 conflict
    ");
    scene.run("export app --modules=all --output moved.tar --layout other").success();
    scene.run("import moved.tar --to STORE").exits(3);
    assert_eq!(commits(&scene.run("list app --modules=all --json --from STORE").success()), [format!("v1 {v1}")]);
}

#[test]
fn objects_that_are_not_those_of_the_commit_are_an_integrity_failure() {
    let (scene, _) = two_tags();
    scene.calls("app", &[V1, V2]);
    scene.run("publish app --modules=all --to STORE").success();
    let [first, second] = &scene.registry.tags(GIT_REPOSITORY)[..] else { panic!("there are two versions") };
    let mut forged = scene.registry.manifest(GIT_REPOSITORY, first);
    forged["layers"] = scene.registry.manifest(GIT_REPOSITORY, second)["layers"].take();
    scene.registry.put_manifest(GIT_REPOSITORY, Some(first), &forged);

    let mut runs = Vec::new();
    for command in ["verify app --deep", "publish app --to ./copy", "check app"] {
        let run = scene.run(&format!("{command} --modules=all --from STORE --layout empty"));
        runs.push(run.exits(3));
    }
    assert_messages!(runs, @"
    $ tofumirror verify app --deep --modules=all --from localhost:[PORT]/mirror --layout empty
    error: git::github.com/acme/net v1: the package of the commit [COMMIT] does not have the commit `[COMMIT]`, or has other content under that ID
      hint: remove that tag, then publish again
    2 ok, 1 failed

    $ tofumirror publish app --to ./copy --modules=all --from localhost:[PORT]/mirror --layout empty
    error: git::github.com/acme/net v1: the package of the commit [COMMIT] does not have the commit `[COMMIT]`, or has other content under that ID
      hint: remove that tag, then publish again
    publishing to `./copy`
    2 added, 1 failed

    $ tofumirror check app --modules=all --from localhost:[PORT]/mirror --layout empty
    error: app: git::github.com/acme/net v1: the package of the commit [COMMIT] does not have the commit `[COMMIT]`, or has other content under that ID
      hint: remove that tag, then publish again
    checked 1 root module: 2 ok, 1 failed
    ");
}

#[test]
fn check_names_the_missing_ref_against_a_store_and_against_a_set() {
    let (scene, _) = two_tags();
    scene.run("publish app --modules=all --to STORE").success();
    scene.calls("next", &[V2]);
    scene.origin.stop();
    let mut runs = Vec::new();
    for against in ["--from STORE", "--set app"] {
        scene.run(&format!("check app --modules=all {against}")).success();
        let run = scene.run(&format!("check next --modules=all --json {against}")).exits(1);
        assert_eq!(run.column("status"), ["missing"]);
        runs.push(run);
    }
    assert_messages!(runs, @"
    $ tofumirror check next --modules=all --json --from localhost:[PORT]/mirror
    error: next: git::github.com/acme/net v2: `localhost:[PORT]/mirror/tofumirror/git` does not have this git module with this `ref`
      hint: run `tofumirror publish` on this root module; if consumers reach the repository themselves, add it to `direct` in the settings file
    checked 1 root module: 1 missing

    $ tofumirror check next --modules=all --json --set app
    warning: `next` has no lock file and may need more providers, because the module `m0` at next/main.tf:1 was not read; only `check --from` reads modules
    error: next: git::github.com/acme/net v2: the set does not call this git module with this `ref`
      hint: run `tofumirror publish` on this root module; if consumers reach the repository themselves, add it to `direct` in the settings file
    checked 1 root module: 1 missing
    ");
    assert_messages!(scene.run("lock next --modules=all --from STORE").exits(1), @"
    error: next: git::github.com/acme/net v2: `localhost:[PORT]/mirror/tofumirror/git` does not have this git module with this `ref`
      hint: run `tofumirror publish` on this root module; if consumers reach the repository themselves, add it to `direct` in the settings file
    1 failed
    ");
    assert!(!scene.sandbox.path("next/.terraform.lock.hcl").exists());
}

#[test]
fn prune_deletes_unused_refs_of_the_sets_repositories_and_nothing_else() {
    let (scene, [v1, v2]) = two_tags();
    let other = scene.commit("other", "v1", &[("main.tf", "")]);
    scene.calls("everything", &[V1, V2, "github.com/acme/net?ref=main", "github.com/acme/other?ref=v1"]);
    scene.run("publish everything --modules=all --to STORE").success();
    let newest = scene.commit("net", "", &[("data", "")]);
    scene.run("publish everything --modules=all --to STORE").success();
    let tags = scene.registry.tags(GIT_REPOSITORY);
    scene.calls("app", &[V1, "github.com/acme/net?ref=main"]);
    scene.run("lock app --from STORE").success();

    for flags in ["--modules=false --keep 0 --yes", "--modules=all --keep 4 --yes", "--modules=all --keep 0"] {
        scene.run(&format!("prune app --from STORE {flags}")).success();
        assert_eq!(scene.registry.tags(GIT_REPOSITORY), tags, "{flags}");
    }
    let pruned = scene.run("prune app --modules=all --json --from STORE --keep 0 --yes").success();
    assert_eq!(pruned.column("version"), [format!("main@{}", &v2[..12]), "v2".to_owned()]);
    let mut kept = [format!("main@{} {newest}", &newest[..12]), format!("v1 {v1}"), format!("v1 {other}")];
    kept.sort();
    scene.calls("everything", &[V1, "github.com/acme/net?ref=main", "github.com/acme/other?ref=v1"]);
    assert_eq!(commits(&scene.run("verify everything --modules=all --deep --json --from STORE").success()), kept);
}

#[test]
fn gitea_holds_them_although_it_converts_tags_to_lower_case() {
    let ((mut scene, _), gitea) = (two_tags(), Gitea::start());
    scene.use_store(gitea.store());
    scene.sandbox.docker_login(&gitea.host(), Gitea::USERNAME, Gitea::PASSWORD);
    scene.commit("net", "V1", &[]);
    scene.calls("app", &[V1, "github.com/acme/net?ref=V1", "github.com/acme/net"]);
    scene.run("doctor app --modules=all --to STORE").success().stdout_has("tofumirror/git");
    let published = commits(&scene.run("publish app --modules=all --json --to STORE").success());
    let verified = scene.run("verify app --modules=all --deep --json --from STORE --layout empty").success();
    assert_eq!((published.len(), commits(&verified)), (3, published));
}

#[test]
fn a_layout_that_lost_its_index_gets_them_back() {
    let (scene, _) = two_tags();
    scene.calls("app", &[V1, "github.com/acme/net?ref=main"]);
    let built = commits(&scene.run("build app --modules=all --json").success());
    scene.sandbox.sh("rm .tofumirror/index.json .tofumirror/tags.jsonl").success();
    assert_eq!(commits(&scene.run("list --json --from .tofumirror").success()), built);
}

#[test]
fn a_dry_run_reports_what_the_real_run_does_and_writes_nothing() {
    let (scene, _) = two_tags();
    scene.calls("app", &[V1, "github.com/acme/net?ref=main"]);
    let planned = scene.run("publish app --modules=all --json --dry-run --to STORE").success();
    assert!(scene.registry.repositories().is_empty() && !scene.sandbox.path("~/.cache/tofumirror").exists());
    let real = scene.run("publish app --modules=all --json --to STORE").success();
    assert_eq!((commits(&planned), planned.column("status")), (commits(&real), real.column("status")));
}

#[test]
fn a_rewound_branch_crosses_the_air_gap_in_a_delta() {
    let scene = Scene::with_git_hosts(&[]);
    scene.calls("app", &["github.com/acme/net?ref=main"]);
    let [first, _] = ["old", "new"].map(|name| {
        let commit = scene.commit("net", "", &[("main.tf", &format!("# {name}"))]);
        scene.run(&format!("export app --modules=all --output {name}.tar")).success();
        scene.run(&format!("import {name}.tar --to STORE")).success();
        commit
    });
    scene.run("verify app --modules=all --upstream --from STORE").success().lacks("warning");
    let unmirrored = scene.commit("net", "", &[]);
    let run = scene.run("verify app --modules=all --upstream --from STORE").success().stderr_has(&unmirrored[..12]);
    assert_messages!(run, @"
    warning: git::github.com/acme/net main@[HEX]: the branch is now at [HEX]; publish again to mirror that commit
    1 ok
    ");
    scene.in_repository("net", &format!("git reset -q --hard {first}"));

    scene.sandbox.write("have.json", scene.run("list app --modules=all --json --from STORE").success().stdout);
    for since in ["have.json", "new.tar"] {
        scene.run(&format!("export app --modules=all --since {since} --output back.tar --layout fresh")).success();
        scene.run("import back.tar --to STORE").success().lacks("warning");
        scene.sandbox.remove("fresh");
    }
    assert_eq!(scene.run("verify app --modules=all --json --from STORE").success().column("commit"), [first]);
}

#[test]
fn lock_keeps_an_entry_that_a_branch_may_need_by_now() {
    let (scene, _) = two_tags();
    scene.calls("app", &["github.com/acme/net"]);
    scene.run("publish app --modules=all --to STORE").success();
    scene.origin.add(&testkit::Release::new("acme/gadget", "1.0.0"));
    scene.commit(
        "net",
        "",
        &[("more.tf", &call("more", "./more", "")), ("more/a.tf", &requires("acme/gadget", "1.0.0"))],
    );
    scene.sandbox.tofu("-chdir=app init").success();

    assert_messages!(scene.run("lock app --from STORE").success(), @"
    warning: app: registry.opentofu.org/acme/gadget 1.0.0: `localhost:[PORT]/mirror/acme/gadget` has no tag `1.0.0`
    warning: app: registry.opentofu.org/acme/gadget 1.0.0: the root module no longer requires it, but its entry is kept, because it calls a branch of git::github.com/acme/net, whose latest commit may not be in the mirror yet; to remove it, pass `--remove-unused`
    1 updated, 1 unchanged
    ");
    assert!(scene.sandbox.read("app/.terraform.lock.hcl").contains("acme/gadget"));
    scene.run("lock app --remove-unused --from STORE").success().stdout_has("removed");
}
