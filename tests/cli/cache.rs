//! The user's cache: what it shares, what it keeps apart, and its limit.

use testkit::{Module, Origin, Release, Request, Sandbox};

use crate::messages::assert_messages;
use crate::scene::Scene;
use crate::widget::REPOSITORY;

fn zip_downloads(scene: &Scene, work: impl FnOnce()) -> usize {
    scene.origin.traffic().reset();
    work();
    scene.origin.traffic().count(Request::is_zip_download)
}

fn kilobytes(scene: &Scene) -> u64 {
    let blobs = std::fs::read_dir(scene.sandbox.path(&format!("{}/blobs/sha256", Sandbox::CACHE))).unwrap();
    blobs.map(|blob| blob.unwrap().metadata().unwrap().len()).sum::<u64>() / 1000
}

#[test]
fn only_build_writes_into_the_folder_and_git_ignores_that() {
    let scene = Scene::widgets(&["1.0.0"]);
    for command in ["publish --to STORE", "check --from STORE", "exec --from STORE true"] {
        scene.run(command).success();
    }
    assert_eq!(scene.sandbox.sh("ls -A").stdout, "versions.tf\n");
    assert_eq!(zip_downloads(&scene, || drop(scene.run("build").success())), 0);
    scene.run("publish --to ../copy").success();
    let linked = |layout: &str| scene.sandbox.sh(&format!("find {layout} -type f -links +1")).stdout.lines().count();
    assert_eq!([linked(".tofumirror"), linked("../copy")], [3, 0], "two zips and the empty config");
    scene.run("trim --max-size 0").success();
    scene.run("verify --deep --from .tofumirror").success();
    assert_eq!(scene.sandbox.sh("git init -q .; git status --porcelain").stdout, "?? versions.tf\n");
}

#[test]
fn a_layout_that_came_with_a_checkout_supplies_nothing() {
    let scene = Scene::widgets(&["1.0.0"]);
    let planted = scene.run("build --layout .tofumirror --json").success().column("digest");
    scene.origin.add(&Release::new("acme/widget", "1.0.0").entry("GENUINE", ""));
    scene.run("build").success();
    assert_ne!(scene.run("publish --to STORE --json").success().column("digest"), planted);
}

#[test]
fn another_project_asks_the_origin_and_shares_only_the_same_zips() {
    let scene = Scene::with(&[("acme/widget", "1.0.0")]);
    let publish = |folder: &str| {
        scene.sandbox.require(folder, &[("acme/widget", "1.0.0")]);
        scene.run_in(folder, &format!("publish --to STORE-{folder} --json")).success().column("digest")
    };
    let first = publish("a");
    assert_eq!(zip_downloads(&scene, || assert_eq!(publish("b"), first)), 0);
    scene.origin.add(&Release::new("acme/widget", "1.0.0").entry("REBUILT", ""));
    assert_ne!(publish("c"), first);
    // The same zips at another URL must be shown to be there.
    scene.origin.add(&Release::new("acme/widget", "1.0.0"));
    assert_eq!(zip_downloads(&scene, || assert_eq!(publish("d"), first)), 2);
}

#[test]
fn what_one_origin_gave_never_answers_for_another_of_the_same_name() {
    let scene = Scene::with_git_hosts(&[("acme/widget", "1.0.0")]);
    scene.origin.add_module(&Module::new("acme/net/aws", "1.0.0").file("main.tf", ""));
    scene.commit("disk", "v1", &[("main.tf", "")]);
    scene.sandbox.require(".", &[("acme/widget", "1.0.0")]);
    scene.calls(".", &["acme/net/aws", "github.com/acme/disk?ref=v1"]);
    let export = || scene.run("export -o b.tar --json").success().column("digest");
    let first = export();

    let other = Origin::start();
    other.add(&Release::new("acme/widget", "1.0.0").entry("OTHER", ""));
    other.add_module(&Module::new("acme/net/aws", "1.0.0").file("main.tf", "# Other"));
    let base = other.url("/registry.opentofu.org");
    let services = format!("\"providers.v1\" = \"{base}/providers/\", \"modules.v1\" = \"{base}/modules/\"");
    scene.sandbox.configure(&format!("host \"registry.opentofu.org\" {{\n services = {{ {services} }}\n}}"));
    scene.commit("fork", "v1", &[("main.tf", "# Other")]);
    let rule = format!(
        "git config --global url.{}.insteadOf https://github.com/acme/disk",
        scene.origin.url("/git/acme/fork")
    );
    scene.sandbox.sh(&rule).success();
    assert!(export().iter().all(|digest| !first.contains(digest)));
}

#[test]
fn what_an_origin_or_a_store_gave_never_answers_for_another_store() {
    let scene = Scene::widgets(&["1.0.0"]);
    let report = scene.run("publish --to STORE --platform linux_amd64 --json").success().json();
    scene.run("publish --to STORE-other --platform linux_amd64").success();
    scene.run("exec --from STORE-other tofu init").success();
    scene.sandbox.remove(".terraform");
    scene.registry.damage_blob(report["items"][0]["packages"][0]["digest"].as_str().unwrap());
    scene.check_cannot_know("the blob is damaged");
    scene.run("exec --from STORE --retries 0 -- tofu init").exits(1).stderr_has("is damaged");
}

#[test]
fn the_cache_is_no_store_to_publish_to_or_prune() {
    let scene = Scene::mirrored_widgets(&["1.0.0", "2.0.0"]);
    let (cache, before) = (scene.sandbox.path(Sandbox::CACHE).display().to_string(), kilobytes(&scene));
    assert_messages!(scene.run(&format!("publish --to {cache}")).exits(2), @"
    error: `[TEMP]/home/.cache/tofumirror` is your cache, which is not a store
      hint: pass another folder; to make the cache smaller, run `tofumirror trim`
    ");
    assert_ne!(scene.run(&format!("prune . --keep 0 --yes --from {cache}")).code, Some(0));
    scene.sandbox.remove(&format!("{}/index.json", Sandbox::CACHE));
    scene.run("publish --to STORE-other").success();
    assert!(scene.run(&format!("list --json --from {cache}")).success().column("version").is_empty());
    assert_eq!(kilobytes(&scene), before);
}

#[test]
fn every_run_that_adds_to_it_and_trim_keep_it_under_its_limit() {
    let scene = Scene::with(&[]);
    let run = |name: &str, command: &str| {
        scene.sandbox.require(name, &[(&format!("acme/{name}"), "1.0.0")]);
        let command = scene.sandbox.command("tofumirror").args(&scene.with_store(command));
        command.env("TOFUMIRROR_CACHE_SIZE", "250kB").within(scene.sandbox.path(name)).run().success();
        assert!((100..250).contains(&kilobytes(&scene)), "{} kB", kilobytes(&scene));
    };
    for name in ["a", "b", "c"] {
        scene.origin.add(&Release::new(&format!("acme/{name}"), "1.0.0").platforms(&["linux_amd64"]).padding(100_000));
        run(name, "publish --to STORE");
    }
    assert_eq!(zip_downloads(&scene, || run("b", "export -o b.tar")), 0);
    assert_eq!(zip_downloads(&scene, || run("a", "export -o b.tar")), 1);
    assert_eq!(zip_downloads(&scene, || run("b", "export -o b.tar")), 0);
    run("c", "exec --from STORE tofu init");
    scene.run("exec --from STORE tofu -chdir=a init").success();
    let before = kilobytes(&scene);
    scene.run("trim").success();
    assert!(before > 150 && kilobytes(&scene) == before);
    scene.run("trim --cache-size 150kB").success();
    assert!(kilobytes(&scene) < 150);
}

#[test]
fn trim_leaves_what_a_running_export_still_has_to_write() {
    let scene = Scene::with(&[("acme/slow", "1.0.0"), ("acme/widget", "1.0.0")]);
    let gate = testkit::Gate::default();
    let mut hold = Some(testkit::Fault::Hold(gate.clone()));
    scene.origin.traffic().inject(move |_, _, path| hold.take_if(|_| path.contains("slow") && path.contains("SUMS")));
    let mut export = scene.sandbox.command("tofumirror").args("export -o b.tar").spawn();
    export.wait_for("acme/widget 1.0.0: ready to write");
    scene.run("trim --max-size 0").success();
    gate.open();
    export.wait().success();
    scene.run("verify --deep --from b.tar").success();
}

#[test]
fn a_home_folder_that_is_missing_or_cannot_be_written_fails_no_run() {
    let scene = Scene::widgets(&["1.0.0"]);
    scene.project("");
    let commands = "publish|lock|check|export -o b.tar|build|publish --dry-run --to ./new|exec tofu init|trim";
    // Nothing can be made below a file, even by the superuser.
    for home in [None, Some("/dev/null/home")] {
        for arguments in commands.split('|') {
            let command = scene.sandbox.command("tofumirror").args(arguments).without_env("HOME");
            let run = home.into_iter().fold(command, |command, home| command.env("HOME", home)).run().success();
            assert!(run.stderr.matches("not kept for later runs").count() <= usize::from(home.is_some()), "{run}");
            assert_eq!(scene.temporary_files(), "", "after `{arguments}`");
        }
        scene.sandbox.remove(".terraform");
    }
    assert_eq!(scene.registry.tags(REPOSITORY), ["1.0.0"]);
}

#[test]
fn git_obeys_the_conditional_includes_of_the_roots_folder() {
    let scene = Scene::with_git_hosts(&[]);
    scene.commit("part", "v1", &[("main.tf", "")]);
    scene.commit("disk", "", &[("main.tf", "")]);
    scene.in_repository("disk", "git submodule -q add https://github.com/acme/part.git part");
    scene.commit("disk", "v1", &[]);
    let module = Module::new("acme/net/aws", "1.0.0").location("git::https://github.com/acme/disk.git?ref=v1");
    scene.origin.add_module(&module);
    let work = scene.sandbox.path("corporate").display().to_string();
    scene
        .sandbox
        .sh(&format!("mv ~/.gitconfig ~/work.inc; git config --global 'includeIf.gitdir:{work}/.path' ~/work.inc"))
        .success();
    for root in ["corporate/app", "personal/app"] {
        scene.calls(root, &["github.com/acme/disk?ref=v1", "acme/net/aws"]);
    }
    assert_eq!(scene.run("publish corporate/app --to STORE --json").success().column("status"), ["added"; 3]);
    scene.run("verify corporate --from STORE --upstream").success().lacks("warning");
    scene.run("publish personal/app --to STORE-other --retries 0").exits(1).stderr_has("github.com");
}
