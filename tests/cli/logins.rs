//! Which credential a registry gets, and where it is found.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};
use testkit::{Account, Command, Fault, Front, Habits, Scheme};

use crate::fronted::{assert_both_published, both_sizes, fronted, many, pinned};
use crate::messages::assert_messages;
use crate::scene::Scene;

const DOCKER: &str = "~/.docker/config.json";
const ANSWER: &str = r#"echo '{"Username": "ci", "Secret": "hunter2"}'"#;

fn guarded(scheme: Scheme) -> (Scene, Front) {
    let (scene, front) = fronted(&[("acme/widget", "1.0.0")], Habits::default());
    front.require_login(scheme, [Account::new("ci", "hunter2")]);
    (scene, front)
}

fn publish(scene: &Scene) -> Command {
    scene.sandbox.command("tofumirror").args("publish --verbose --to").arg(scene.store())
}

fn auth(password: &str) -> Value {
    json!({ "auth": BASE64_STANDARD.encode(format!("ci:{password}")) })
}

#[test]
fn every_kind_of_challenge_is_answered_and_no_secret_is_shown() {
    for scheme in [Scheme::Basic, Scheme::BasicInCapitals, Scheme::Token] {
        let (scene, front) = both_sizes(Habits::default());
        front.require_login(scheme, [Account::new("ci", "hunter2")]);
        scene.sandbox.docker_login(&front.host(), "ci", "hunter2");
        publish(&scene).run().success().lacks("hunter2").lacks("opaque-").lacks("_state=");
        assert_both_published(&scene, "mirror");
        assert_eq!(front.traffic().count(|request| request.is_write() && request.status == Some(401)), 0);
    }
}

#[test]
fn docker_and_podman_credentials_are_found_in_every_format() {
    let (scene, front) = guarded(Scheme::Token);
    let (host, url) = (front.host(), format!("https://{}/v1/", front.host()));
    for (file, variable, key, entry) in [
        (DOCKER, None, &host, json!({ "username": "ci", "password": "hunter2" })),
        (DOCKER, None, &host, json!({ "auth": "Y2k6aHVu\ndGVyMg==" })),
        (DOCKER, None, &url, auth("hunter2")),
        ("~/.config/containers/auth.json", None, &host, auth("hunter2")),
        ("~/config/containers/auth.json", Some(("XDG_CONFIG_HOME", "~/config")), &host, auth("hunter2")),
        ("~/run/containers/auth.json", Some(("XDG_RUNTIME_DIR", "~/run")), &host, auth("hunter2")),
        ("~/ci/config.json", Some(("DOCKER_CONFIG", "~/ci")), &host, auth("hunter2")),
        ("~/auth.json", Some(("REGISTRY_AUTH_FILE", "~/auth.json")), &host, auth("hunter2")),
    ] {
        scene.sandbox.write(file, json!({ "auths": { key: entry } }).to_string());
        let with_variable = |command: Command, (name, path)| command.env(name, scene.sandbox.path(path));
        variable.into_iter().fold(publish(&scene), with_variable).run().success();
        scene.sandbox.remove(file);
    }
    publish(&scene).run().exits(1).stderr_has(&format!("no credential was found for `{host}`"));
}

#[test]
fn variables_override_the_tofu_configuration_which_overrides_docker() {
    let (scene, front) = guarded(Scheme::Token);
    let block = |password| {
        format!("oci_credentials \"{}\" {{\n username = \"ci\"\n password = \"{password}\"\n}}", front.host())
    };
    scene.sandbox.docker_login(&scene.store(), "ci", "stale");
    assert_messages!(publish(&scene).run().exits(1).lacks("stale"), @"
    error: registry.opentofu.org/acme/widget 1.0.0: the registry rejected the login for `localhost:[PORT]/mirror/acme/widget`: 401 Unauthorized
      hint: the registry rejects the credential from the entry `localhost:[PORT]/mirror` of `[TEMP]/home/.docker/config.json`; check that it is correct and has not expired
    publishing to `localhost:[PORT]/mirror`
    1 failed
    ");
    scene.sandbox.configure(&block("hunter2"));
    publish(&scene).run().success();
    scene.sandbox.configure(&block("stale"));
    assert_messages!(publish(&scene).run().exits(1), @r#"
    error: registry.opentofu.org/acme/widget 1.0.0: the registry rejected the login for `localhost:[PORT]/mirror/acme/widget`: 401 Unauthorized
      hint: the registry rejects the credential from `oci_credentials "localhost:[PORT]"` in tofu's CLI configuration; check that it is correct and has not expired
    publishing to `localhost:[PORT]/mirror`
    1 failed
    "#);
    let with_name = || publish(&scene).env("TOFUMIRROR_USERNAME", "ci");
    with_name().env("TOFUMIRROR_PASSWORD", "hunter2").run().success();
    assert_messages!(with_name().run().exits(2), @"
    error: only one of `TOFUMIRROR_USERNAME` and `TOFUMIRROR_PASSWORD` is set
      hint: set both or neither
    ");
}

#[test]
fn the_most_specific_entry_wins_by_complete_path_segments_across_files() {
    let (scene, front) = fronted(&[("acme/a", "1.0.0"), ("acme-labs/b", "1.0.0")], Habits::default());
    let accounts =
        [Account::new("ci", "narrow").under("mirror/acme"), Account::new("ci", "wide").under("mirror/acme-labs")];
    front.require_login(Scheme::Token, accounts);
    scene
        .sandbox
        .write("~/.config/containers/auth.json", json!({ "auths": { front.host(): auth("wide") } }).to_string());
    scene.sandbox.docker_login(&front.store("mirror/acme"), "ci", "narrow");
    assert_messages!(publish(&scene).run().success(), @"
    publishing to `localhost:[PORT]/mirror`
    2 added
    ");
}

#[test]
fn each_repository_gets_tokens_of_its_own_and_a_helper_is_asked_once() {
    let sources = many(8);
    let (scene, front) = fronted(&pinned(&sources), Habits::default());
    front.require_login(Scheme::Token, [Account::new("ci", "hunter2")]);
    scene.sandbox.install_script("docker-credential-vault", &format!("cat >> asked\n{ANSWER}"));
    scene.sandbox.write(DOCKER, json!({ "credHelpers": { front.host(): "vault" } }).to_string());
    publish(&scene).args("--platform linux_amd64").run().success();
    assert_eq!(scene.sandbox.read("asked"), front.host());
    let mut asked = front.traffic().requests();
    asked.retain(|request| request.path == "/token");
    // One to pull, and one to push.
    assert_eq!(asked.iter().map(|request| request.query.matches("repository").count()).collect::<Vec<_>>(), [1; 16]);
}

#[test]
fn the_credential_store_is_used_for_an_empty_entry() {
    let (scene, front) = guarded(Scheme::Basic);
    scene.sandbox.install_script("docker-credential-vault", ANSWER);
    for entry in [json!({}), json!({ "auth": "" }), json!({ "username": "", "password": "" })] {
        scene.sandbox.write(DOCKER, json!({ "auths": { front.host(): entry }, "credsStore": "vault" }).to_string());
        publish(&scene).run().success().lacks("warning");
    }
}

#[test]
fn a_helper_that_fails_is_named_and_its_output_is_not_shown() {
    let (scene, _front) = guarded(Scheme::Token);
    scene.sandbox.write(DOCKER, r#"{ "credsStore": "vault" }"#);
    assert_messages!(publish(&scene).run().exits(1), @"
    error: registry.opentofu.org/acme/widget 1.0.0: cannot get a credential for `localhost:[PORT]`: `docker-credential-vault`, named by `[TEMP]/home/.docker/config.json`, cannot be started: No such file or directory (os error 2); install it, or remove that setting
    publishing to `localhost:[PORT]/mirror`
    1 failed
    ");
    let mut runs = Vec::new();
    for script in [
        "echo hunter2; echo hunter2 >&2; exit 1",
        "echo hunter2",
        "echo credentials not found in native keychain; exit 1",
    ] {
        scene.sandbox.install_script("docker-credential-vault", script);
        runs.push(publish(&scene).run().exits(1).lacks("hunter2"));
    }
    assert_messages!(runs, @"
    $ tofumirror publish --verbose --to localhost:[PORT]/mirror
    error: registry.opentofu.org/acme/widget 1.0.0: cannot get a credential for `localhost:[PORT]`: `docker-credential-vault`, named by `[TEMP]/home/.docker/config.json`, ended with exit status: 1; run `echo localhost:[PORT] | docker-credential-vault get` to see why
    publishing to `localhost:[PORT]/mirror`
    1 failed

    $ tofumirror publish --verbose --to localhost:[PORT]/mirror
    error: registry.opentofu.org/acme/widget 1.0.0: cannot get a credential for `localhost:[PORT]`: `docker-credential-vault`, named by `[TEMP]/home/.docker/config.json`, printed no credential
    publishing to `localhost:[PORT]/mirror`
    1 failed

    $ tofumirror publish --verbose --to localhost:[PORT]/mirror
    error: registry.opentofu.org/acme/widget 1.0.0: the registry denied read access to `localhost:[PORT]/mirror/acme/widget`: 401 Unauthorized: UNAUTHORIZED: authentication required
      hint: no credential was found for `localhost:[PORT]`; run `docker login localhost:[PORT]`, or set `TOFUMIRROR_USERNAME` and `TOFUMIRROR_PASSWORD` (`TOFUMIRROR_FROM_…` for the source, when both are registries)
    publishing to `localhost:[PORT]/mirror`
    1 failed
    ");
    scene.sandbox.install_script("docker-credential-vault", "exec tail -f /dev/null");
    assert_messages!(publish(&scene).args("--timeout 1").run().exits(1), @"
    error: registry.opentofu.org/acme/widget 1.0.0: cannot get a credential for `localhost:[PORT]`: `docker-credential-vault`, named by `[TEMP]/home/.docker/config.json`, gave no answer in 1 s
    publishing to `localhost:[PORT]/mirror`
    1 failed
    ");
}

#[test]
fn a_broken_file_or_entry_is_named_and_not_quoted() {
    let (scene, front) = guarded(Scheme::Basic);
    let mut runs = Vec::new();
    for text in [
        r#"{ "auths": "hunter2" }"#.to_owned(),
        json!({ "auths": { front.host(): { "auth": "ci:hunter2" } } }).to_string(),
    ] {
        scene.sandbox.write(DOCKER, text);
        runs.push(publish(&scene).run().exits(1).lacks("hunter2"));
    }
    assert_messages!(runs, @"
    $ tofumirror publish --verbose --to localhost:[PORT]/mirror
    warning: [TEMP]/home/.docker/config.json:1: not a valid Docker-style configuration; its logins are not used, and tofu ignores all such files until it is fixed
    error: registry.opentofu.org/acme/widget 1.0.0: the registry denied read access to `localhost:[PORT]/mirror/acme/widget`: 401 Unauthorized: UNAUTHORIZED: authentication required
      hint: no credential was found for `localhost:[PORT]`; run `docker login localhost:[PORT]`, or set `TOFUMIRROR_USERNAME` and `TOFUMIRROR_PASSWORD` (`TOFUMIRROR_FROM_…` for the source, when both are registries)
    publishing to `localhost:[PORT]/mirror`
    1 failed

    $ tofumirror publish --verbose --to localhost:[PORT]/mirror
    warning: the entry `localhost:[PORT]` of `[TEMP]/home/.docker/config.json` is not used: its `auth` must be `user:password` in base64
    error: registry.opentofu.org/acme/widget 1.0.0: the registry denied read access to `localhost:[PORT]/mirror/acme/widget`: 401 Unauthorized: UNAUTHORIZED: authentication required
      hint: no credential was found for `localhost:[PORT]`; run `docker login localhost:[PORT]`, or set `TOFUMIRROR_USERNAME` and `TOFUMIRROR_PASSWORD` (`TOFUMIRROR_FROM_…` for the source, when both are registries)
    publishing to `localhost:[PORT]/mirror`
    1 failed
    ");
}

#[test]
fn an_identity_token_is_exchanged_wherever_it_is_kept() {
    let (scene, front) = both_sizes(Habits::default());
    front.require_login(Scheme::Token, [Account::refresh_token("hunter2")]);
    scene.sandbox.install_script("docker-credential-acr", r#"echo '{"Username": "<token>", "Secret": "hunter2"}'"#);
    let entry = json!({ "auth": BASE64_STANDARD.encode("00000000:"), "identitytoken": "hunter2" });
    for file in [json!({ "auths": { front.host(): entry } }), json!({ "credsStore": "acr" })] {
        scene.sandbox.write(DOCKER, file.to_string());
        publish(&scene).run().success().lacks("hunter2");
    }
    scene.sandbox.remove(DOCKER);
    let tokens = "access_token = \"lapsed\"\n refresh_token = \"hunter2\"";
    scene.sandbox.configure(&format!("oci_credentials \"{}\" {{\n {tokens}\n}}", front.host()));
    publish(&scene).run().success();
    assert_both_published(&scene, "mirror");
}

#[test]
fn a_password_that_expires_in_mid_run_is_read_again() {
    for status in [401, 403] {
        let (scene, front) = guarded(Scheme::Basic);
        front.require_login(Scheme::Basic, [Account::new("ci", "old"), Account::new("ci", "new")]);
        scene.sandbox.docker_login(&front.host(), "ci", "old");
        let mut renewal = Some((scene.sandbox.path(DOCKER), json!({ "auths": { front.host(): auth("new") } })));
        front.traffic().inject(move |_, method, _| {
            let (file, content) = renewal.take_if(|_| method == "PUT")?;
            std::fs::write(file, content.to_string()).unwrap();
            Some(Fault::Status(status))
        });
        publish(&scene).run().success();
        assert_eq!(front.traffic().count(|request| request.is_write() && request.status == Some(status)), 1);
    }
}

#[test]
fn a_wrong_password_is_tried_once_for_a_repository() {
    let releases = ["1.0.0", "2.0.0", "3.0.0"].map(|version| ("acme/widget", version));
    let (scene, front) = fronted(&releases, Habits::default());
    front.require_login(Scheme::Token, [Account::new("ci", "hunter2")]);
    scene.sandbox.docker_login(&front.host(), "ci", "stale");
    assert_messages!(publish(&scene).run().exits(1), @"
    error: registry.opentofu.org/acme/widget 1.0.0: the registry rejected the login for `localhost:[PORT]/mirror/acme/widget`: 401 Unauthorized
    error: registry.opentofu.org/acme/widget 2.0.0: the registry rejected the login for `localhost:[PORT]/mirror/acme/widget`: 401 Unauthorized
    error: registry.opentofu.org/acme/widget 3.0.0: the registry rejected the login for `localhost:[PORT]/mirror/acme/widget`: 401 Unauthorized
      hint: the registry rejects the credential from the entry `localhost:[PORT]` of `[TEMP]/home/.docker/config.json`; check that it is correct and has not expired
    publishing to `localhost:[PORT]/mirror`
    3 failed
    ");
    assert_eq!(front.traffic().count(|request| request.has_authorization), 1);
}

#[test]
fn a_wrong_password_is_tried_three_times_for_a_registry() {
    for scheme in [Scheme::Basic, Scheme::Token] {
        let (scene, front) = fronted(&pinned(&many(20)), Habits::default());
        front.require_login(scheme, [Account::new("ci", "hunter2")]);
        scene.sandbox.docker_login(&front.host(), "ci", "stale");
        publish(&scene).run().exits(1).stderr_has("20 failed").stderr_has("correct and has not expired");
        assert_eq!(front.traffic().count(|request| request.has_authorization), 3);
    }
}

#[test]
fn a_wrong_password_for_some_paths_does_not_stop_the_others() {
    let sources = [many(6), vec!["other/widget".to_owned()]].concat();
    for scheme in [Scheme::Basic, Scheme::Token] {
        let (scene, front) = fronted(&pinned(&sources), Habits::default());
        front.require_login(scheme, [Account::new("ci", "hunter2")]);
        let auths = json!({ front.store("mirror/acme"): auth("stale"), front.host(): auth("hunter2") });
        scene.sandbox.write(DOCKER, json!({ "auths": auths }).to_string());
        publish(&scene).args("--jobs 1").run().exits(1).stderr_has("1 added, 6 failed");
    }
}

#[test]
fn no_credential_goes_to_a_token_service_without_tls() {
    let (scene, front) = guarded(Scheme::TokenOverPlainHttp);
    scene.sandbox.docker_login(&front.host(), "ci", "hunter2");
    assert_messages!(publish(&scene).run().exits(1), @"
    error: registry.opentofu.org/acme/widget 1.0.0: cannot get a credential for `localhost:[PORT]`: its token service `http://127.0.0.1:[PORT]/token` uses plain HTTP, so no credential was sent
    publishing to `localhost:[PORT]/mirror`
    1 failed
    ");
    assert_eq!(front.traffic().count(|request| request.path == "/token"), 0);
}
