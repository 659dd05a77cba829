//! `exec` and `serve`: what they fetch from a registry, how often, and what they do about damage.

use std::fs;

use sha2::{Digest, Sha256};
use testkit::{Account, Fault, Front, Gate, Habits, Release, Sandbox, Scheme};

use crate::fronted::fronted;
use crate::messages::assert_messages;
use crate::scene::Scene;
use crate::serve::Served;

const CACHE: &str = "~/.cache/tofumirror/blobs/sha256";

/// The store has a version 1.0.0 of each, which `versions.tf` pins. Returns the SHA-256 of their `linux_amd64` zips.
pub(crate) fn stocked<const N: usize>(sources: [&str; N]) -> (Scene, Front, [String; N]) {
    let (scene, front) = fronted(&sources.map(|source| (source, "1.0.0")), Habits::default());
    let add = |source| {
        scene.origin.add(&Release::new(source, "1.0.0").padding(100_000)).packages["linux_amd64"].sha256.clone()
    };
    let zips = sources.map(add);
    scene.run("publish --to STORE").success();
    scene.origin.stop();
    front.traffic().reset();
    (scene, front, zips)
}

pub(crate) fn downloads(front: &Front, zip: &str) -> usize {
    front.traffic().count(|it| it.method == "GET" && it.path.ends_with(zip) && it.status == Some(200))
}

#[test]
fn runs_that_share_a_layout_download_a_package_once_with_our_login_and_retries() {
    let (scene, front, [zip]) = stocked(["acme/widget"]);
    front.require_login(Scheme::Token, [Account::new("ci", "s3cret")]);
    scene.sandbox.docker_login(&front.host(), "ci", "s3cret");
    front.traffic().inject(|number, _, _| (number % 5 == 4).then_some(Fault::Status(503)));
    let start = |number| {
        scene.sandbox.require(&format!("root{number}"), &[("acme/widget", "1.0.0")]);
        scene
            .sandbox
            .command("tofumirror")
            .args(&format!("exec --from {} -- tofu -chdir=root{number} init", scene.store()))
            .spawn()
    };
    for run in (0..6).map(start).collect::<Vec<_>>() {
        assert_eq!(run.wait().success().stderr, "");
    }
    assert_eq!(downloads(&front, &zip), 1);
    assert_eq!(scene.sandbox.sh("stat -c %a ~/.cache/tofumirror").stdout, "700\n");
}

#[test]
fn a_suspended_run_does_not_hold_up_the_others() {
    let (scene, front, [zip]) = stocked(["acme/widget"]);
    let gate = Gate::default();
    front.traffic().inject_once("GET", &zip, Fault::Hold(gate.clone()));
    let waiting =
        scene.sandbox.command("tofumirror").args(&format!("exec . --from {} -- sleep 600", scene.store())).spawn();
    gate.wait_for_request();
    scene.sandbox.sh(&format!("kill -STOP {}", waiting.id())).success();
    scene.exec("tofu init").success();
}

#[test]
fn the_packages_of_the_set_are_fetched_while_the_command_waits_for_the_first() {
    let (scene, front, [first, second]) = stocked(["acme/a", "acme/b"]);
    scene.exec("tofu version").success();
    assert_eq!(front.traffic().requests().len(), 0);

    let gate = Gate::default();
    front.traffic().inject_once("GET", &first, Fault::Hold(gate.clone()));
    let run = scene.sandbox.command("tofumirror").args(&format!("exec --from {} -- tofu init", scene.store())).spawn();
    gate.wait_for_request();
    front.traffic().wait_for(|request| request.method == "GET" && request.path.ends_with(&second));
    gate.open();
    run.wait().success();
    assert_eq!([first, second].map(|zip| downloads(&front, &zip)), [1, 1]);
}

#[test]
fn a_set_that_is_named_is_fetched_before_the_command_asks() {
    let (scene, _front, [zip]) = stocked(["acme/widget"]);
    scene.sandbox.install_script("job", &format!("until test -f cache/blobs/sha256/{zip}; do sleep 0.05; done"));
    scene.run("exec . --layout cache --from STORE -- job").success();
}

#[test]
fn a_damaged_copy_in_the_cache_is_replaced_and_one_in_the_store_is_explained() {
    let (scene, front, [zip]) = stocked(["acme/widget"]);
    scene.exec("tofu init").success();
    let cached = scene.sandbox.path(&format!("{CACHE}/{zip}"));
    let bytes = fs::read(&cached).unwrap();
    fs::write(&cached, vec![0; bytes.len()]).unwrap();
    scene.sandbox.sh("rm -r .terraform ~/.cache/tofumirror/unpacked").success();
    scene.exec("tofu init").success();
    assert_eq!((downloads(&front, &zip), fs::read(&cached).unwrap()), (2, bytes));

    scene.run("export --from STORE --output b.tar").success();
    scene.registry.damage_blob(&format!("sha256:{zip}"));
    let mut bundle = fs::read(scene.sandbox.path("b.tar")).unwrap();
    let start = bundle.windows(zip.len() + 1).position(|name| name == format!("/{zip}").as_bytes()).unwrap();
    bundle[start + 50_000] ^= 1;
    scene.sandbox.write("b.tar", bundle);
    scene.sandbox.forget_downloads();
    let mut runs = Vec::new();
    for store in ["STORE", "b.tar"] {
        scene.sandbox.remove(".terraform");
        scene.check_cannot_know("it downloads no provider, and only `verify --deep` finds a damaged one");
        let run = scene.run(&format!("exec --from {store} -- tofu init")).exits(1);
        runs.push(run.stderr_has(&format!("is damaged: expected sha256:{zip}")).lacks("Installed"));
        fs::create_dir_all(scene.sandbox.path(".terraform")).unwrap();
    }
    assert_messages!(runs, @"
    $ tofumirror exec --from localhost:[PORT]/mirror -- tofu init
    error: registry.opentofu.org/acme/widget: a blob of `localhost:[PORT]/mirror/acme/widget` is damaged: expected sha256:[SHA256], found sha256:[SHA256]
      hint: `tofumirror build` repairs a layout, and a bundle must be copied again; in a registry, the blob must be deleted before `tofumirror publish` can restore it

    $ tofumirror exec --from b.tar -- tofu init
    error: registry.opentofu.org/acme/widget: `b.tar` is damaged: expected sha256:[SHA256], found sha256:[SHA256]
      hint: `tofumirror build` repairs a layout, and a bundle must be copied again; in a registry, the blob must be deleted before `tofumirror publish` can restore it
    ");
    assert!(!cached.exists());
}

#[test]
fn a_layout_that_cannot_be_used_costs_only_a_warning() {
    let (scene, _front, _) = stocked(["acme/widget"]);
    assert_messages!(scene.run("exec --layout versions.tf/cache --from STORE -- tofu init").success(), @"warning: packages are not kept for later runs: failed to create directory `versions.tf/cache`: Not a directory (os error 20); set `XDG_CACHE_HOME`, or pass `--layout`, to use a folder that can be written to");
}

#[test]
fn trim_deletes_the_least_recently_used_and_nothing_that_has_a_tag() {
    let (scene, _front, zips) = stocked(["acme/a", "acme/b", "acme/c"]);
    let is_cached =
        || zips.each_ref().map(|zip| scene.sandbox.path(&format!("{}/unpacked/{zip}", Sandbox::CACHE)).exists());
    scene.sandbox.forget_downloads();
    assert_messages!(scene.run("trim --max-size 0").success(), @"
    trimming `[TEMP]/home/.cache/tofumirror`
    freed 0 B in 0 blobs
    ");
    for (number, name) in ["a", "b", "c", "a"].into_iter().enumerate() {
        scene.sandbox.require(&format!("root{number}"), &[(&format!("acme/{name}"), "1.0.0")]);
        scene.exec(&format!("tofu -chdir=root{number} init")).success();
    }
    let planned = scene.run("trim --max-size 330kB --dry-run --json").success().json();
    assert_eq!(is_cached(), [true; 3]);
    assert_eq!(scene.run("trim --max-size 330kB --json").success().json()["freed"], planned["freed"]);
    assert_eq!(is_cached(), [true, false, true]);

    scene
        .sandbox
        .sh(&format!("tofumirror build root2 --from {} --layout ~/.cache/tofumirror", scene.store()))
        .success();
    scene.run("trim --max-size 0").success();
    assert_eq!(is_cached(), [false; 3]);
    assert_eq!(zips.map(|zip| scene.sandbox.path(&format!("{CACHE}/{zip}")).exists()), [false, false, true]);
}

#[test]
fn the_clients_of_a_server_share_one_download_which_outlasts_a_restart_but_not_the_limit() {
    let (scene, front, [first, second]) = stocked(["acme/a", "acme/b"]);
    scene.sandbox.forget_downloads();
    let get = |served: &Served, name: &str, zip: &str| {
        let reply = served.get(&format!("/providers/registry.opentofu.org/acme/{name}/{zip}.zip"));
        assert_eq!(hex::encode(Sha256::digest(reply.body)), zip);
    };
    for _ in 0..2 {
        let served = Served::start(&scene, "STORE --cache-size 150kB");
        std::thread::scope(|scope| (0..8).for_each(|_| drop(scope.spawn(|| get(&served, "a", &first)))));
        get(&served, "a", &first);
        served.process.terminate().success();
    }
    assert_eq!(downloads(&front, &first), 1);

    let served = Served::start(&scene, "STORE --cache-size 150kB");
    get(&served, "b", &second);
    scene
        .sandbox
        .sh(&format!("while test -e {CACHE}/{first}; do sleep 0.05; done; test -e {CACHE}/{second}"))
        .success();
    // The registry still decides who may have it.
    front.require_login(Scheme::Token, []);
    assert_ne!(served.get(&format!("/providers/registry.opentofu.org/acme/b/{second}.zip")).status, 200);
}
