//! `doctor`.

use serde_json::json;
use testkit::{Account, Front, Habits, Registry, RegistryOptions, Scheme};

use crate::fronted::{WIDGET, fronted};
use crate::scene::Scene;

const SET: &[(&str, &str)] = &[("acme/gadget", "1.0.0"), ("acme/widget", "1.0.0")];

fn guarded(accounts: impl IntoIterator<Item = Account>) -> (Scene, Front) {
    let (scene, front) = fronted(SET, Habits::default());
    front.require_login(Scheme::Token, accounts);
    scene.sandbox.docker_login(&front.host(), "ci", "hunter2");
    (scene, front)
}

#[test]
fn a_healthy_registry_is_described_and_left_as_it_was() {
    let (scene, _front) = guarded([Account::new("ci", "hunter2")]);
    let output = scene.run("doctor --to STORE").success().lacks("warning").lacks("hunter2");
    let output = output.stdout_has("connected, with a trusted certificate logged in with the entry");
    output.stdout_has(".docker/config.json` push is allowed pull is allowed (0 tags) tofu reads the same login");
    assert!(scene.registry.tags(WIDGET).is_empty());
    assert_eq!(scene.origin.traffic().requests().len(), 0);
}

#[test]
fn push_and_pull_are_tried_on_each_repository() {
    let account = Account::new("ci", "hunter2");
    let (scene, front) = guarded([account.clone().under(WIDGET), account.read_only()]);
    assert_eq!(scene.run("doctor --to STORE --json").exits(1).column("status"), ["failed", "ok"]);
    scene.run("doctor --to STORE").exits(1).stdout_has("push fails pull is allowed");
    front.require_login(Scheme::Token, []);
    scene
        .run("doctor --to STORE")
        .exits(1)
        .stdout_has("push fails pull fails")
        .stderr_has("correct and has not expired");
}

#[test]
fn a_login_that_tofu_would_not_read_is_a_warning() {
    let (scene, front) = guarded([Account::new("ci", "hunter2")]);
    let tofu_reads_it = |expected: bool| {
        let output = scene.run("doctor --to STORE").success();
        assert_eq!(output.stderr.contains("tofu would not read the login"), !expected, "{output}");
        // Only a login that works gets tofu as far as an empty repository.
        front.traffic().reset();
        scene.sandbox.tofu("init").exits(1);
        assert_eq!(front.traffic().count(|it| it.path == "/token" && it.has_authorization) > 0, expected);
    };
    scene.sandbox.use_mirror(&scene.store);
    tofu_reads_it(true);
    scene.sandbox.write("~/.config/containers/auth.json", "not JSON");
    tofu_reads_it(false);
    scene.sandbox.remove("~/.config");
    let fields = json!({ "auths": { front.host(): { "username": "ci", "password": "hunter2" } } });
    scene.sandbox.write("~/.docker/config.json", fields.to_string());
    tofu_reads_it(false);

    front.require_login(Scheme::Token, [Account::new("ci", "hunter2"), Account::anonymous().read_only()]);
    scene.run("doctor --to STORE").success().stdout_has("tofu can pull without a login").lacks("warning");
}

#[test]
fn another_login_that_tofu_would_choose_is_a_warning() {
    let (scene, _front) = guarded([Account::new("job", "hunter3")]);
    let doctor = scene.sandbox.command("tofumirror").args("doctor --to").arg(&scene.store);
    let output = doctor.env("TOFUMIRROR_USERNAME", "job").env("TOFUMIRROR_PASSWORD", "hunter3").run().success();
    output.stdout_has("logged in with `TOFUMIRROR_USERNAME`").stderr_has("tofu would log in with the entry");
}

#[test]
fn the_cause_of_a_failure_is_named() {
    let (scene, front) = fronted(SET, Habits { repositories: Some(Vec::new()), ..Habits::default() });
    scene.run("doctor --to STORE").exits(1).stderr_has("create these repositories");
    scene.run("doctor --to ./folder").exits(2).stderr_has("examines a registry");
    scene.run(&format!("doctor --to {}/mirror", scene.origin.host())).exits(1).stderr_has("not an OCI registry");
    let doctor = scene.sandbox.command("tofumirror").args("doctor --to").arg(&scene.store);
    doctor.without_env("SSL_CERT_FILE").run().exits(1).stderr_has("certificate is not trusted");
    front.stop();
    scene.run("doctor --to STORE --retries 0").exits(1).stderr_has("cannot connect");

    let plain = Registry::with(RegistryOptions { plain_http: true, ..RegistryOptions::default() });
    scene
        .run(&format!("doctor --plain-http --to {}", plain.store("mirror")))
        .success()
        .stderr_has("tofu supports only HTTPS");
}
