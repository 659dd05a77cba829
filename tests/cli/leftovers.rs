//! Signals, temporary files, and the messages for a full disk.

use testkit::{Fault, Front, Habits};

use crate::fronted::both_sizes;
use crate::scene::Scene;

impl Scene {
    pub(crate) fn temporary_files(&self) -> String {
        self.sandbox.sh("ls -A \"$TMPDIR\"").success().stdout
    }
}

#[test]
fn the_next_run_removes_the_temporary_files_of_a_killed_one_but_not_of_a_running_one() {
    let scene = Scene::mirrored_widgets(&["1.0.0"]);
    let front = Front::start(&scene.registry);
    let folders = || scene.temporary_files().lines().count();
    for command in ["verify --deep", "lock . --dry-run"] {
        front.traffic().inject(|_, method, path| (method == "GET" && path.contains("/blobs/")).then_some(Fault::Stall));
        let stuck = scene
            .sandbox
            .command("tofumirror")
            .args(command)
            .args("--layout empty --from")
            .arg(front.store("mirror"))
            .spawn();
        front.traffic().wait_for(|request| request.method == "GET" && request.path.contains("/blobs/"));
        scene.run("list --from STORE").success();
        assert_eq!(folders(), 1);
        stuck.kill();
        assert_eq!(folders(), 1);
        scene.run("list --from STORE").success();
        assert_eq!(folders(), 0);
    }
}

#[test]
fn exec_leaves_no_temporary_cache_however_its_command_ends() {
    let scene = Scene::mirrored_widgets(&["1.0.0"]);
    // Without a home folder, the cache is temporary.
    for (ending, code) in [("exit 0", Some(0)), ("exit 1", Some(1)), ("kill -INT $$", None)] {
        let exec = scene.sandbox.command("tofumirror").args(&scene.with_store("exec --from STORE -- sh -c"));
        let run = exec.arg(format!("tofu init || exit 9; {ending}")).without_env("HOME").run();
        assert_eq!((run.code, &*scene.temporary_files()), (code, ""), "after `{ending}`: {run}");
        scene.sandbox.remove(".terraform");
    }
}

#[test]
fn a_finished_run_leaves_no_folder_of_its_own_in_a_layout() {
    let scene = Scene::widgets(&["1.0.0", "1.1.0", "1.2.0"]);
    scene.run("publish --to ./store").success();
    scene.run("build").success();
    let left = scene.sandbox.sh("find store/ingest .tofumirror/ingest ~/.cache/tofumirror/ingest -mindepth 1");
    assert_eq!(left.success().stdout, "");
}

#[test]
fn lock_removes_what_a_killed_lock_left_beside_the_file() {
    let scene = Scene::mirrored_widgets(&["1.0.0"]);
    // strace kills it as it is about to rename the new file into place.
    let kill = "-f -o /dev/null -e inject=fsync:signal=KILL tofumirror lock . --trust-mirror --from";
    assert_ne!(scene.sandbox.run("strace", &format!("{kill} {}", scene.store())).code, Some(0));
    let files = || scene.sandbox.sh("LC_ALL=C ls -A").stdout;
    assert!(files().contains("temporary") && !files().contains(".terraform.lock.hcl"));
    scene.run("lock . --from STORE").success();
    assert_eq!(files(), ".terraform.lock.hcl\nversions.tf\n");
}

#[test]
fn init_removes_what_a_killed_one_left_in_the_root_module_even_if_it_has_nothing_to_link() {
    let scene = Scene::mirrored_widgets(&["1.0.0"]);
    scene.exec("tofu init").success();
    scene.sandbox.write(".terraform/.tofumirror-temporary-killed/.alive", "\n");
    scene.exec("tofu init").success();
    assert_eq!(scene.sandbox.sh("ls -A .terraform").stdout, "providers\n");
}

#[test]
fn export_removes_what_a_killed_one_left_beside_a_filesystem_mirror_that_now_exists() {
    let scene = Scene::widgets(&["1.0.0"]);
    scene.sandbox.sh("mkdir -p out/tree out/.tree.partial/work; touch out/.tree.partial/lock").success();
    scene.run("export --format filesystem-mirror -o out/tree").success();
    assert_eq!(scene.sandbox.sh("ls -A out").stdout, "tree\n");
}

#[test]
fn a_signal_ends_a_run_that_is_blocked_on_the_disk() {
    let scene = Scene::with(&[]);
    scene.sandbox.sh("mkfifo slow.tf").success();
    let build = scene.sandbox.command("tofumirror").args("build slow.tf").spawn();
    // This returns once the other end is open, and from then on its reads block.
    let _writer = std::fs::OpenOptions::new().write(true).open(scene.sandbox.path("slow.tf")).unwrap();
    build.interrupt().exits(130).stderr_has("interrupted");
}

#[test]
fn a_full_temporary_folder_is_not_blamed_on_the_layout() {
    let (scene, _front) = both_sizes(Habits::default());
    scene.run("publish --to STORE").success();
    // A limit on the size of a file fails a write in the same place, and needs no privileges.
    let verify = format!("trap '' XFSZ; ulimit -f 500; exec tofumirror verify --deep --from {}", scene.store());
    scene.sandbox.sh(&verify).exits(1).stderr_has("set `TMPDIR`").lacks("--layout");
}
