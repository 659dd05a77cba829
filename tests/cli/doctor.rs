//! `doctor`.

use serde_json::json;
use testkit::{Account, Fault, Front, Habits, Registry, RegistryOptions, Scheme};

use crate::fronted::{WIDGET, fronted};
use crate::messages::{assert_messages, filtered};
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
    insta::assert_snapshot!(filtered(&output.stdout), @"
    ok  registry.opentofu.org/acme/gadget  localhost:[PORT]/mirror/acme/gadget
      connected, with a trusted certificate
      logged in with the entry `localhost:[PORT]` of `[TEMP]/home/.docker/config.json`
      push is allowed
      pull is allowed (0 tags)
      tofu reads the same login
    ok  registry.opentofu.org/acme/widget  localhost:[PORT]/mirror/acme/widget
      connected, with a trusted certificate
      logged in with the entry `localhost:[PORT]` of `[TEMP]/home/.docker/config.json`
      push is allowed
      pull is allowed (0 tags)
      tofu reads the same login
    ");
    assert!(scene.registry.tags(WIDGET).is_empty());
    assert_eq!(scene.origin.traffic().requests().len(), 0);
}

#[test]
fn push_and_pull_are_tried_on_each_repository() {
    let account = Account::new("ci", "hunter2");
    let (scene, front) = guarded([account.clone().under(WIDGET), account.read_only()]);
    assert_eq!(scene.run("doctor --to STORE --json").exits(1).column("status"), ["failed", "ok"]);
    let run = scene.run("doctor --to STORE").exits(1).lacks("deep");
    insta::assert_snapshot!(filtered(&run.stdout), @"
    failed  registry.opentofu.org/acme/gadget  localhost:[PORT]/mirror/acme/gadget
      connected, with a trusted certificate
      logged in with the entry `localhost:[PORT]` of `[TEMP]/home/.docker/config.json`
      push fails
      pull is allowed (0 tags)
      tofu reads the same login
    ok      registry.opentofu.org/acme/widget  localhost:[PORT]/mirror/acme/widget
      connected, with a trusted certificate
      logged in with the entry `localhost:[PORT]` of `[TEMP]/home/.docker/config.json`
      push is allowed
      pull is allowed (0 tags)
      tofu reads the same login
    ");
    assert_messages!(run, @"
    error: registry.opentofu.org/acme/gadget: the registry denied the push to `localhost:[PORT]/mirror/acme/gadget`: 401 Unauthorized: UNAUTHORIZED: authentication required
      hint: the credential from the entry `localhost:[PORT]` of `[TEMP]/home/.docker/config.json` does not have this permission
    shims: not in effect, so plain `tofu init` does not use the mirror; run `tofumirror shim install`
    1 ok, 1 failed
    ");
    front.require_login(Scheme::Token, []);
    let run = scene
        .run("doctor --to STORE")
        .exits(1)
        .stdout_has("rejected the login from the entry")
        .stdout_has("push fails pull fails")
        .lacks("logged in")
        .lacks("deep");
    assert_messages!(run, @"
    error: registry.opentofu.org/acme/gadget: the registry rejected the login for `localhost:[PORT]/mirror/acme/gadget`: 401 Unauthorized
    error: registry.opentofu.org/acme/widget: the registry rejected the login for `localhost:[PORT]/mirror/acme/widget`: 401 Unauthorized
      hint: the registry rejects the credential from the entry `localhost:[PORT]` of `[TEMP]/home/.docker/config.json`; check that it is correct and has not expired
    shims: not in effect, so plain `tofu init` does not use the mirror; run `tofumirror shim install`
    2 failed
    ");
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
    scene.sandbox.use_mirror(&scene.store());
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
    let doctor = scene.sandbox.command("tofumirror").args("doctor --to").arg(scene.store());
    let output = doctor.env("TOFUMIRROR_USERNAME", "job").env("TOFUMIRROR_PASSWORD", "hunter3").run().success();
    assert_messages!(output.stdout_has("logged in with `TOFUMIRROR_USERNAME`"), @"
    warning: registry.opentofu.org/acme/gadget: tofu would log in with the entry `localhost:[PORT]` of `[TEMP]/home/.docker/config.json` instead, and fail: the registry rejected the login for `localhost:[PORT]/mirror/acme/gadget`: 401 Unauthorized; an `oci_credentials` block for this path would take precedence
    warning: registry.opentofu.org/acme/widget: tofu would log in with the entry `localhost:[PORT]` of `[TEMP]/home/.docker/config.json` instead, and fail: the registry rejected the login for `localhost:[PORT]/mirror/acme/widget`: 401 Unauthorized; an `oci_credentials` block for this path would take precedence
    shims: not in effect, so plain `tofu init` does not use the mirror; run `tofumirror shim install`
    2 ok
    ");
}

#[test]
fn the_cause_of_a_failure_is_named() {
    let (scene, front) = fronted(SET, Habits { repositories: Some(Vec::new()), ..Habits::default() });
    assert_messages!(scene.run("doctor --to STORE").exits(1), @"
    error: registry.opentofu.org/acme/gadget: the registry denied the push to `localhost:[PORT]/mirror/acme/gadget`: 404 Not Found: NAME_UNKNOWN: the repository `mirror/acme/gadget` does not exist
    error: registry.opentofu.org/acme/widget: the registry denied the push to `localhost:[PORT]/mirror/acme/widget`: 404 Not Found: NAME_UNKNOWN: the repository `mirror/acme/widget` does not exist
      hint: this registry does not create repositories on a push, so create them first
    shims: not in effect, so plain `tofu init` does not use the mirror; run `tofumirror shim install`
    create these repositories, then run again:
      localhost:[PORT]/mirror/acme/gadget
      localhost:[PORT]/mirror/acme/widget
    2 failed
    ");
    assert_messages!(scene.run("doctor --to ./folder").exits(2), @"
    error: `doctor` examines a registry, and `./folder` is not one
    shims: not in effect, so plain `tofu init` does not use the mirror; run `tofumirror shim install`
    ");
    assert_messages!(scene.run(&format!("doctor --to {}/mirror", scene.origin.host())).exits(1), @"
    error: registry.opentofu.org/acme/gadget: https://localhost:[PORT]/v2/: not an OCI registry: the server answered 404 Not Found
    error: registry.opentofu.org/acme/widget: https://localhost:[PORT]/v2/: not an OCI registry: the server answered 404 Not Found
    shims: not in effect, so plain `tofu init` does not use the mirror; run `tofumirror shim install`
    2 failed
    ");
    let doctor = scene.sandbox.command("tofumirror").args("doctor --to").arg(scene.store());
    assert_messages!(doctor.without_env("SSL_CERT_FILE").without_env("SSL_CERT_DIR").run().exits(1), @"
    error: registry.opentofu.org/acme/gadget: https://localhost:[PORT]/v2/: the server's certificate is not trusted: UnknownIssuer
    error: registry.opentofu.org/acme/widget: https://localhost:[PORT]/v2/: the server's certificate is not trusted: UnknownIssuer
      hint: for a private CA, pass its certificate with `--ca-file`, or set `SSL_CERT_FILE`
    shims: not in effect, so plain `tofu init` does not use the mirror; run `tofumirror shim install`
    2 failed
    ");
    front.stop();
    assert_messages!(scene.run("doctor --to STORE --retries 0").exits(1), @"
    error: registry.opentofu.org/acme/gadget: https://localhost:[PORT]/v2/: cannot connect: Connection refused (os error 111)
    error: registry.opentofu.org/acme/widget: https://localhost:[PORT]/v2/: cannot connect: Connection refused (os error 111)
      hint: check the host and port, and `HTTPS_PROXY` and `NO_PROXY` if there is a proxy
    shims: not in effect, so plain `tofu init` does not use the mirror; run `tofumirror shim install`
    2 failed
    ");

    let plain = Registry::with(RegistryOptions { plain_http: true, ..RegistryOptions::default() });
    assert_messages!(scene.run(&format!("doctor --plain-http --to {}", plain.store("mirror"))).success(), @"
    warning: registry.opentofu.org/acme/gadget: tofu supports only HTTPS, so it needs another address for this registry
    warning: registry.opentofu.org/acme/widget: tofu supports only HTTPS, so it needs another address for this registry
    shims: not in effect, so plain `tofu init` does not use the mirror; run `tofumirror shim install`
    2 ok
    ");
}

#[test]
fn it_makes_the_requests_that_tofu_makes_in_the_same_order() {
    let (scene, front) = guarded([Account::new("ci", "hunter2")]);
    scene.sandbox.require(".", &SET[1..]);
    scene.run("publish --to STORE --platform all").success();
    scene.sandbox.use_mirror(&scene.store());
    let answered = |run: &dyn Fn()| {
        front.traffic().reset();
        run();
        let requests =
            front.traffic().requests().into_iter().filter(|it| it.status == Some(200) && it.path != "/token");
        requests.map(|request| format!("{} {}", request.method, request.path)).collect::<Vec<_>>()
    };
    let tofu = answered(&|| drop(scene.sandbox.tofu("init").success()));
    let doctor = answered(&|| drop(scene.run("doctor --to STORE").success().stdout_has("makes for 1.0.0 succeed")));
    assert!(tofu.len() == 6 && doctor.len() > 6, "{tofu:#?} {doctor:#?}");
    assert_eq!(doctor[doctor.len() - 6..][..4], tofu[..4]);
    // The last two are for a platform, which need not be this machine's.
    let without_digests = |lines: &[String]| lines.iter().map(|it| it[..it.len() - 64].to_owned()).collect::<Vec<_>>();
    assert_eq!(without_digests(&doctor[doctor.len() - 2..]), without_digests(&tofu[4..]));
}

#[test]
fn a_public_repository_that_tofu_cannot_pull_from_is_a_warning() {
    let (scene, front) = guarded([Account::new("ci", "hunter2"), Account::anonymous().read_only()]);
    front.change(|habits| habits.ping_needs_login = true);
    scene.run("publish --to STORE --platform all").success();
    scene.sandbox.use_mirror(&scene.store());
    scene.sandbox.remove("~/.docker");
    let doctor = scene.sandbox.command("tofumirror").args("doctor --to").arg(scene.store());
    let output = doctor.env("TOFUMIRROR_USERNAME", "ci").env("TOFUMIRROR_PASSWORD", "hunter2").run().success();
    assert_messages!(output.lacks("can pull without a login"), @r#"
    warning: registry.opentofu.org/acme/gadget: the repository is public, but tofu up to 1.12 cannot pull from it without a login, because it first asks for `/v2/`, which the registry denies; add an `oci_credentials "localhost:[PORT]"` block to its CLI configuration, or run `docker login`
    warning: registry.opentofu.org/acme/widget: the repository is public, but tofu up to 1.12 cannot pull from it without a login, because it first asks for `/v2/`, which the registry denies; add an `oci_credentials "localhost:[PORT]"` block to its CLI configuration, or run `docker login`
    shims: not in effect, so plain `tofu init` does not use the mirror; run `tofumirror shim install`
    2 ok
    "#);
    scene.sandbox.tofu("init").exits(1);
    scene.sandbox.docker_login(&front.host(), "ci", "hunter2");
    scene.run("doctor --to STORE").success().lacks("warning");
    scene.sandbox.tofu("init").success();
}

#[test]
fn what_only_tofus_requests_run_into_is_a_failure() {
    let (scene, front) = guarded([Account::new("ci", "hunter2")]);
    scene.run("publish --to STORE").success();
    let mut runs = Vec::new();
    for (method, fragment, fault) in
        [("HEAD", "/manifests/", Fault::Body(Vec::new())), ("GET", "/blobs/", Fault::Status(403))]
    {
        front.traffic().inject(move |_, it, path| (it == method && path.contains(fragment)).then(|| fault.clone()));
        runs.push(scene.run("doctor --to STORE").exits(1).stdout_has("pull is allowed").lacks("deep"));
    }
    assert_messages!(runs, @"
    $ tofumirror doctor --to localhost:[PORT]/mirror
    error: registry.opentofu.org/acme/gadget: `localhost:[PORT]/mirror/acme/gadget:1.0.0`: the response to HEAD must have `Docker-Content-Digest`, `Content-Type` and `Content-Length`; check whether a proxy removes one of them
    error: registry.opentofu.org/acme/widget: `localhost:[PORT]/mirror/acme/widget:1.0.0`: the response to HEAD must have `Docker-Content-Digest`, `Content-Type` and `Content-Length`; check whether a proxy removes one of them
    shims: not in effect, so plain `tofu init` does not use the mirror; run `tofumirror shim install`
    2 failed

    $ tofumirror doctor --to localhost:[PORT]/mirror
    error: registry.opentofu.org/acme/gadget: the registry denied the download of a blob from `localhost:[PORT]/mirror/acme/gadget`: 403 Forbidden
    error: registry.opentofu.org/acme/widget: the registry denied the download of a blob from `localhost:[PORT]/mirror/acme/widget`: 403 Forbidden
      hint: the credential from the entry `localhost:[PORT]` of `[TEMP]/home/.docker/config.json` may not have this permission, or a quota or rule of the registry applies
    shims: not in effect, so plain `tofu init` does not use the mirror; run `tofumirror shim install`
    2 failed
    ");
    front.traffic().reset();
    scene.lose_widget_child("1.0.0");
    assert_eq!(scene.run("doctor --to STORE --json").exits(1).column("status"), ["ok", "failed"]);
}
