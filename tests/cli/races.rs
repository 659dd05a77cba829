//! Two processes that change one registry at the same time. A gate fixes the order of their requests.

use testkit::{Background, Fault, Front, Gate};

use crate::messages::assert_messages;
use crate::scene::Scene;
use crate::widget::REPOSITORY;

const BOTH: [&str; 2] = ["linux_amd64", "linux_arm64"];

/// A running command that waits at one of its requests.
struct Paused {
    process: Background,
    gate: Gate,
    _front: Front,
}

impl Paused {
    /// Waits at the first request that `is_next` accepts.
    fn at(scene: &Scene, arguments: &str, mut is_next: impl FnMut(&str, &str) -> bool + Send + 'static) -> Self {
        let (front, gate) = (Front::start(&scene.registry), Gate::default());
        let mut fault = Some(Fault::Hold(gate.clone()));
        front.traffic().inject(move |_, method, path| fault.take_if(|_| is_next(method, path)));
        let arguments = arguments.replace("STORE", &front.store("mirror"));
        let process = scene.sandbox.command("tofumirror").args(&arguments).args("--json --timeout 600").spawn();
        gate.wait_for_request();
        Self { process, gate, _front: front }
    }

    fn before_tagging(scene: &Scene, arguments: &str) -> Self {
        Self::at(scene, arguments, is_tagging)
    }

    fn after_tagging(scene: &Scene, arguments: &str) -> Self {
        let mut has_tagged = false;
        Self::at(scene, arguments, move |method, path| {
            has_tagged |= is_tagging(method, path);
            has_tagged && method == "HEAD" && path.ends_with("/1.0.0")
        })
    }

    fn finish(self) -> testkit::Output {
        self.gate.open();
        self.process.wait()
    }
}

fn is_tagging(method: &str, path: &str) -> bool {
    method == "PUT" && path.ends_with("/manifests/1.0.0")
}

/// The mirror has 1.0.0 and 2.0.0, and `new` selects only the second. Also returns the children of the first.
fn prunable(flags: &str) -> (Scene, Vec<String>) {
    let scene = Scene::widgets(&["1.0.0", "2.0.0"]);
    scene.run(&format!("publish --to STORE {flags}")).success();
    scene.sandbox.require("old", &[("acme/widget", "1.0.0")]);
    scene.sandbox.require("new", &[("acme/widget", "2.0.0")]);
    let index = scene.registry.manifest(REPOSITORY, "1.0.0");
    let children = index["manifests"].as_array().unwrap().iter().map(|it| it["digest"].as_str().unwrap().to_owned());
    let children = children.collect();
    (scene, children)
}

fn prune_paused_at(scene: &Scene, digest: &str) -> Paused {
    let digest = digest.to_owned();
    Paused::at(scene, "prune new --from STORE --keep 0 --yes", move |method, path| {
        method == "DELETE" && path.ends_with(&digest)
    })
}

#[test]
fn a_platform_that_a_rival_overwrites_is_put_back() {
    let scene = Scene::widgets(&["1.0.0"]);
    let rival = Paused::before_tagging(&scene, "publish --to STORE --platform linux_arm64 --layout theirs");
    let ours = Paused::after_tagging(&scene, "publish --to STORE --platform linux_amd64");
    rival.finish().success();
    assert_eq!(scene.registry.platforms(REPOSITORY, "1.0.0"), ["linux_arm64"]);
    let report = ours.finish().success();
    assert_eq!(scene.registry.platforms(REPOSITORY, "1.0.0"), BOTH);
    assert_eq!(report.column("status"), ["added"]);
    assert_eq!(report.column("digest").pop(), scene.registry.digest(REPOSITORY, "1.0.0"));
    scene.registry.assert_whole(REPOSITORY);
}

#[test]
fn a_rival_that_overwrites_the_tag_with_another_build_is_a_conflict() {
    let scene = Scene::widgets(&["1.0.0"]);
    let rival = Paused::before_tagging(&scene, "publish --to STORE --layout theirs");
    scene.origin.add(&testkit::Release::new("acme/widget", "1.0.0").entry("rebuilt", "yes"));
    let ours = Paused::after_tagging(&scene, "publish --to STORE");
    rival.finish().success();
    assert_eq!(ours.finish().exits(3).stderr_has("never changes").column("status"), ["conflict"]);
}

#[test]
fn a_write_that_is_retried_reads_the_tag_again() {
    let scene = Scene::widgets(&["1.0.0"]);
    let (mut has_failed, front, gate) = (false, Front::start(&scene.registry), Gate::default());
    let mut hold = Some(Fault::Hold(gate.clone()));
    front.traffic().inject(move |_, method, path| match (has_failed, is_tagging(method, path)) {
        (false, true) => Some(Fault::Status(503)).inspect(|_| has_failed = true),
        _ => hold.take_if(|_| has_failed),
    });
    let ours = scene
        .sandbox
        .command("tofumirror")
        .args("publish --platform linux_amd64 --to")
        .arg(front.store("mirror"))
        .spawn();
    gate.wait_for_request();
    scene.run("publish --to STORE --platform linux_arm64 --layout theirs").success();
    gate.open();
    ours.wait().success();
    assert_eq!(scene.registry.platforms(REPOSITORY, "1.0.0"), BOTH);
}

#[test]
fn prune_keeps_or_restores_the_children_of_a_version_that_is_published_meanwhile() {
    // Before the tag is deleted a platform is added, and after that the whole version is published again.
    for is_before in [true, false] {
        let (scene, children) = prunable("--platform linux_amd64");
        let index = scene.registry.digest(REPOSITORY, "1.0.0").unwrap();
        let prune = prune_paused_at(&scene, if is_before { &index } else { &children[0] });
        scene.run("publish old --to STORE").success();
        assert_eq!(prune.finish().success().stderr_has("has just published it").column("status"), ["kept"]);
        assert_eq!(scene.registry.tags(REPOSITORY), ["1.0.0", "2.0.0"]);
        assert_eq!(scene.registry.platforms(REPOSITORY, "1.0.0"), BOTH);
        scene.registry.assert_whole(REPOSITORY);
    }
}

#[test]
fn publish_pushes_again_what_prune_deletes_under_it() {
    let mut runs = Vec::new();
    for pause in [Paused::before_tagging, Paused::after_tagging] {
        let (scene, _) = prunable("--platform linux_amd64");
        let publish = pause(&scene, "publish old --to STORE");
        runs.push(scene.run("prune new --from STORE --keep 0 --yes").success());
        publish.finish().success();
        assert_eq!(scene.registry.platforms(REPOSITORY, "1.0.0"), BOTH);
        scene.registry.assert_whole(REPOSITORY);
    }
    assert_messages!(runs, @"
    $ tofumirror prune new --from localhost:[PORT]/mirror --keep 0 --yes
    deleting from `localhost:[PORT]/mirror`
    1 deleted

    $ tofumirror prune new --from localhost:[PORT]/mirror --keep 0 --yes
    deleting from `localhost:[PORT]/mirror`
    1 deleted
    ");
}

#[test]
fn the_next_prune_finishes_one_that_was_killed() {
    let (scene, children) = prunable("");
    assert_eq!(prune_paused_at(&scene, &children[1]).process.kill().code, None);
    assert!(scene.registry.digest(REPOSITORY, &children[1]).is_some());
    scene.registry.assert_whole(REPOSITORY);
    // The record of the deletion is a tag, which must not get in the way of anything.
    assert_eq!(scene.registry.tags(REPOSITORY).len(), 2);
    scene.run("verify new --from STORE").success().lacks("warning");
    scene.sandbox.use_mirror(&scene.store());
    scene.sandbox.tofu("-chdir=new init").success();

    assert_messages!(scene.run("prune new --from STORE --keep 0 --yes --dry-run").success(), @"
    plan: registry.opentofu.org/acme/widget 1.0.0: delete the untagged manifest [HEX]; delete the untagged manifest [HEX]; delete the untagged manifest [HEX]
    plan: registry.opentofu.org/acme/widget: delete the tag `tofumirror-prune-[HEX]`
    warning: registry.opentofu.org/acme/widget 1.0.0: an earlier `prune` deleted its tag, but did not finish
    1 unselected (dry run: nothing was changed)
    ");
    let report = scene.run("prune new --from STORE --keep 0 --yes --json").success();
    assert_messages!(report, @"
    warning: registry.opentofu.org/acme/widget 1.0.0: an earlier `prune` deleted its tag, but did not finish
    deleting from `localhost:[PORT]/mirror`
    1 deleted
    ");
    assert_eq!((report.column("version"), report.column("status")), (vec!["1.0.0".into()], vec!["deleted".into()]));
    assert_eq!(scene.registry.digest(REPOSITORY, &children[1]), None);
    assert_eq!(scene.registry.tags(REPOSITORY), ["2.0.0"]);
}

#[test]
fn what_a_killed_prune_listed_is_kept_if_it_has_been_published_again() {
    let (scene, children) = prunable("");
    prune_paused_at(&scene, &children[0]).process.kill();
    scene.run("publish old --to STORE").success();
    assert_messages!(scene.run("prune old new --from STORE --keep 0 --yes").success(), @"
    deleting from `localhost:[PORT]/mirror`
    nothing to report
    ");
    assert_eq!(scene.registry.tags(REPOSITORY), ["1.0.0", "2.0.0"]);
    scene.registry.assert_whole(REPOSITORY);
}

#[test]
fn a_manifest_that_is_refused_while_a_rival_stores_the_same_blob_is_pushed_again() {
    let scene = Scene::widgets(&["1.0.0"]);
    let front = Front::start(&scene.registry);
    front.traffic().inject_once("PUT", "/manifests/", Fault::Refuse(400, "DIGEST_INVALID", "digest did not match"));
    scene.run(&format!("publish --to {}", front.store("mirror"))).success();
    front.traffic().assert_fault_fired();
    assert_eq!(scene.registry.platforms(REPOSITORY, "1.0.0"), BOTH);
}
