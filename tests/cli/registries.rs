//! The quirks of hosted registries, and the ways of reaching one.

use std::sync::LazyLock;

use testkit::{Account, Fault, Front, Habits, Registry, RegistryOptions, Request, Scheme};

use crate::fronted::{WIDGET, assert_both_published, both_sizes, fronted, with_both_sizes};
use crate::messages::assert_messages;
use crate::scene::Scene;

const ONE: &[(&str, &str)] = &[("acme/widget", "1.0.0")];

fn log_in(scene: &Scene, front: &Front, scheme: Scheme) {
    front.require_login(scheme, [Account::new("ci", "hunter2")]);
    scene.sandbox.docker_login(&front.host(), "ci", "hunter2");
}

fn is_chunk(request: &Request) -> bool {
    request.method == "PATCH"
}

#[test]
fn every_quirk_allows_a_publish_and_a_rerun_without_writes() {
    let habits: [fn(&mut Habits); 8] = [
        |it| it.token_uses = Some(8),
        |it| it.throttle_every = Some(25),
        |it| it.no_location = true,
        |it| it.relative_locations = true,
        |it| it.forbid_absent = true,
        |it| it.max_body = Some(1 << 20),
        |it| (it.max_body, it.odd_chunk_replies, it.relative_locations) = (Some(300_000), true, true),
        |it| it.immutable_tags = Some(400),
    ];
    let (scene, _) = both_sizes(Habits::default());
    let mut runs = Vec::new();
    for (number, habit) in habits.into_iter().enumerate() {
        let front = Front::start(&scene.registry);
        front.change(habit);
        log_in(&scene, &front, Scheme::Token);
        let command = format!("publish --to {}", front.store(&format!("habit{number}")));
        scene.run(&format!("{command} --dry-run")).success().stderr_has("2 added (dry run").lacks("warning");
        runs.push(scene.run(&format!("{command} --layout layout{number}")).success());
        assert_both_published(&scene, &format!("habit{number}"));
        front.traffic().reset();
        scene.run(&command).success().stderr_has("2 unchanged").lacks("warning");
        assert_eq!(front.traffic().count(Request::is_write), 0);
    }
    assert_messages!(runs, @"
    $ tofumirror publish --to localhost:[PORT]/habit0 --layout layout0
    publishing to `localhost:[PORT]/habit0`
    2 added

    $ tofumirror publish --to localhost:[PORT]/habit1 --layout layout1
    publishing to `localhost:[PORT]/habit1`
    2 added

    $ tofumirror publish --to localhost:[PORT]/habit2 --layout layout2
    publishing to `localhost:[PORT]/habit2`
    2 added

    $ tofumirror publish --to localhost:[PORT]/habit3 --layout layout3
    publishing to `localhost:[PORT]/habit3`
    2 added

    $ tofumirror publish --to localhost:[PORT]/habit4 --layout layout4
    publishing to `localhost:[PORT]/habit4`
    2 added

    $ tofumirror publish --to localhost:[PORT]/habit5 --layout layout5
    warning: `localhost:[PORT]/habit5/acme/large` rejected a request of 1200414 bytes as too large; uploading in chunks of 1000000 bytes
    publishing to `localhost:[PORT]/habit5`
    2 added

    $ tofumirror publish --to localhost:[PORT]/habit6 --layout layout6
    warning: `localhost:[PORT]/habit6/acme/large` rejected a request of 1000000 bytes as too large; uploading in chunks of 250000 bytes
    warning: `localhost:[PORT]/habit6/acme/large` rejected a request of 1200414 bytes as too large; uploading in chunks of 1000000 bytes
    publishing to `localhost:[PORT]/habit6`
    2 added

    $ tofumirror publish --to localhost:[PORT]/habit7 --layout layout7
    publishing to `localhost:[PORT]/habit7`
    2 added
    ");
}

#[test]
fn no_credential_follows_an_upload_to_another_host() {
    for (method, scheme) in [("POST", Scheme::Token), ("PUT", Scheme::Basic)] {
        let (scene, front) = both_sizes(Habits { redirect_uploads: Some(method), ..Habits::default() });
        log_in(&scene, &front, scheme);
        scene.run("publish --to STORE").success();
        assert_both_published(&scene, "mirror");
        let elsewhere = |request: &Request| request.host != front.host();
        assert_eq!(front.traffic().count(|it| elsewhere(it) && it.method == "PUT" && it.status == Some(201)), 6);
        assert_eq!(front.traffic().count(|it| elsewhere(it) && it.has_authorization), 0);
    }
}

#[test]
fn no_credential_follows_a_download_over_two_hops() {
    let (scene, front) = both_sizes(Habits { redirect_blobs: true, ..Habits::default() });
    log_in(&scene, &front, Scheme::Token);
    scene.run("publish --to STORE").success();
    scene.run("build --from STORE --layout copy").success();
    assert_eq!(front.traffic().count(|request| request.path.starts_with("/object/")), 4);
    assert_eq!(front.traffic().count(|request| request.host != front.host() && request.has_authorization), 0);
}

#[test]
fn a_blob_that_the_login_may_not_read_is_reported_as_denied_by_the_registry() {
    let (scene, front) = fronted(ONE, Habits::default());
    log_in(&scene, &front, Scheme::Token);
    scene.run("publish --to STORE").success();
    front
        .traffic()
        .inject(|_, method, path| (method == "GET" && path.contains("/blobs/")).then_some(Fault::Status(403)));
    assert_messages!(scene.run("build --from STORE --layout copy").exits(1).lacks("TF_TOKEN"), @"
    error: registry.opentofu.org/acme/widget 1.0.0: the registry denied the download of a blob from `localhost:[PORT]/mirror/acme/widget`: 403 Forbidden
      hint: the credential from the entry `localhost:[PORT]` of `[TEMP]/home/.docker/config.json` may not have this permission, or a quota or rule of the registry applies
    writing to `copy`
    1 failed
    ");
}

#[test]
fn a_throttled_token_service_is_waited_for() {
    let (scene, front) = fronted(ONE, Habits::default());
    log_in(&scene, &front, Scheme::Token);
    front.traffic().inject_once("GET", "/token", Fault::Throttle(1));
    scene.run("publish --to STORE").success().stderr_has("trying again in 1.0 s");
}

#[test]
fn an_exhausted_quota_is_reported_instead_of_waited_for() {
    let (scene, front) = fronted(ONE, Habits::default());
    front.traffic().inject(|_, _, _| Some(Fault::Throttle(21_600)));
    assert_messages!(scene.run("publish --to STORE").exits(1), @"
    error: registry.opentofu.org/acme/widget 1.0.0: https://localhost:[PORT]/v2/mirror/acme/widget/manifests/1.0.0: the server answered 429 Too Many Requests
      hint: the server's rate limit was reached; wait, lower `--jobs`, or log in for a higher limit
    publishing to `localhost:[PORT]/mirror`
    1 failed
    ");
    assert_eq!(front.traffic().requests().len(), 1);
}

#[test]
fn blobs_go_in_one_request_unless_a_chunk_size_is_set() {
    let (scene, front) = both_sizes(Habits::default());
    scene.run("publish --to STORE").success();
    assert_eq!(front.traffic().count(is_chunk), 0);
    front.change(|habits| habits.max_body = Some(500_000));
    assert_messages!(scene.run("publish --to STORE/wide --chunk-size 1MB").exits(1), @"
    error: registry.opentofu.org/acme/large 1.0.0: the registry denied the push to `localhost:[PORT]/mirror/wide/acme/large`: 413 Payload Too Large
      hint: a proxy limits the size of a request (`client_max_body_size` in nginx); pass a smaller `--chunk-size`
    publishing to `localhost:[PORT]/mirror/wide`
    1 added, 1 failed
    ");
    front.traffic().reset();
    scene.run("publish --to STORE/narrow --chunk-size 500kB").success();
    assert_eq!(front.traffic().count(is_chunk), 2 * 3);
    assert_both_published(&scene, "mirror/narrow");
}

#[test]
fn uploads_that_keep_breaking_switch_to_chunks_if_the_registry_accepts_them() {
    for takes_chunks in [true, false] {
        let (scene, front) = fronted(ONE, Habits::default());
        let release = testkit::Release::new("acme/widget", "1.0.0").platforms(&["linux_amd64"]);
        scene.origin.add(&release.padding(5 << 20));
        // The first upload is the empty config's.
        let mut uploads = 0..;
        front.traffic().inject(move |_, method, path| match method {
            "PUT" if path.contains("/uploads/") => matches!(uploads.next(), Some(1 | 2)).then_some(Fault::Drop),
            "PATCH" if !takes_chunks => Some(Fault::Status(405)),
            _ => None,
        });
        scene.run("publish --to STORE --platform linux_amd64").success();
        assert_eq!(front.traffic().count(is_chunk), if takes_chunks { 2 } else { 1 });
        scene.registry.assert_whole(WIDGET);
    }
}

#[test]
fn tags_are_read_to_the_last_page() {
    let releases = ["1.0.0", "1.1.0", "1.2.0", "1.3.0", "1.4.0"].map(|version| ("acme/widget", version));
    let (scene, _front) = fronted(&releases, Habits { tags_per_page: Some(2), ..Habits::default() });
    scene.run("publish --to STORE --platform linux_amd64").success();
    assert_eq!(scene.run("list . --from STORE --json").success().column("version"), releases.map(|it| it.1));
}

#[test]
fn an_immutable_tag_is_left_alone_and_explained_when_it_would_have_to_move() {
    let (scene, front) = fronted(ONE, Habits::default());
    scene.run("publish --to STORE --platform linux_amd64").success();
    let before = scene.registry.digest(WIDGET, "1.0.0");
    let mut runs = Vec::new();
    for status in [400, 409, 412] {
        front.change(|habits| habits.immutable_tags = Some(status));
        scene.run("publish --to STORE --platform linux_amd64").success().stdout_has("unchanged");
        runs.push(scene.run("publish --to STORE").exits(1));

        // The write succeeds, its reply is lost, and the repeat is refused.
        front.traffic().inject_once("PUT", "/manifests/1.0.0", Fault::LostReply);
        scene.run(&format!("publish --to STORE/{status}")).success().stdout_has("added");
        front.traffic().assert_fault_fired();
    }
    assert_messages!(runs, @"
    $ tofumirror publish --to localhost:[PORT]/mirror
    error: registry.opentofu.org/acme/widget 1.0.0: the registry denied the push of a tag to `localhost:[PORT]/mirror/acme/widget`: 400 Bad Request: TAG_INVALID: the tag exists and cannot be overwritten because it is immutable
      hint: the tag is immutable, so it cannot be deleted and no platform can be added; make tags mutable for one run, or leave the version as it is
    publishing to `localhost:[PORT]/mirror`
    1 failed

    $ tofumirror publish --to localhost:[PORT]/mirror
    error: registry.opentofu.org/acme/widget 1.0.0: the registry denied the push of a tag to `localhost:[PORT]/mirror/acme/widget`: 409 Conflict: TAG_IMMUTABLE: the tag exists and cannot be overwritten because it is immutable
      hint: the tag is immutable, so it cannot be deleted and no platform can be added; make tags mutable for one run, or leave the version as it is
    publishing to `localhost:[PORT]/mirror`
    1 failed

    $ tofumirror publish --to localhost:[PORT]/mirror
    error: registry.opentofu.org/acme/widget 1.0.0: the registry denied the push of a tag to `localhost:[PORT]/mirror/acme/widget`: 412 Precondition Failed: PRECONDITION: the tag exists and cannot be overwritten because it is immutable
      hint: the tag is immutable, so it cannot be deleted and no platform can be added; make tags mutable for one run, or leave the version as it is
    publishing to `localhost:[PORT]/mirror`
    1 failed
    ");
    assert_eq!(scene.registry.digest(WIDGET, "1.0.0"), before);
}

#[test]
fn repositories_that_must_be_created_are_listed_before_any_download() {
    let releases = [("acme/a", "1.0.0"), ("acme/a", "2.0.0"), ("acme/b", "1.0.0"), ("acme/widget", "1.0.0")];
    let (scene, _front) = fronted(&releases, Habits { repositories: Some(vec![WIDGET.into()]), ..Habits::default() });
    let list = format!("create these repositories, then run again: {0}/acme/a {0}/acme/b 1 added", scene.store());
    scene.run("publish --to STORE").exits(1).stderr_has(&list).lacks("trying again");
    assert_eq!(scene.origin.traffic().count(Request::is_zip_download), 2);
}

#[test]
fn a_path_that_is_too_deep_suggests_a_template_that_works() {
    let (scene, front) = fronted(ONE, Habits { max_depth: Some(2), ..Habits::default() });
    log_in(&scene, &front, Scheme::Token);
    let flat = format!("{}/${{namespace}}-${{type}}", scene.store());
    scene.run("publish --to STORE").exits(1).stderr_has(WIDGET).stderr_has(&flat);
    front.traffic().inject_once("GET", "/token", Fault::Status(403));
    scene.run("publish --to STORE").exits(1).stderr_has(&flat);
    front.traffic().assert_fault_fired();
    scene.run(&format!("publish --to {flat}")).success();
    scene.sandbox.use_mirror(&flat);
    scene.sandbox.tofu("init").success();
}

#[test]
fn each_refusal_is_explained_and_not_retried() {
    let (scene, front) = fronted(ONE, Habits::default());
    log_in(&scene, &front, Scheme::Basic);
    let mut runs = Vec::new();
    for (fragment, fault) in [
        ("/uploads/", Fault::Refuse(400, "NAME_INVALID", "invalid name")),
        ("/uploads/", Fault::Status(404)),
        ("/uploads/", Fault::Refuse(403, "DENIED", "over quota")),
        ("/manifests/", Fault::Refuse(400, "MANIFEST_INVALID", "unknown type")),
    ] {
        front
            .traffic()
            .inject(move |_, method, path| (method == "PUT" && path.contains(fragment)).then(|| fault.clone()));
        runs.push(scene.run("publish --to STORE").exits(1).stderr_has(WIDGET).lacks("trying again").lacks("too deep"));
    }
    assert_messages!(runs, @"
    $ tofumirror publish --to localhost:[PORT]/mirror
    error: registry.opentofu.org/acme/widget 1.0.0: the registry denied the push to `localhost:[PORT]/mirror/acme/widget`: 400 Bad Request: NAME_INVALID: invalid name
      hint: if the registry limits how deep a path may be, try a flatter template, such as `'localhost:[PORT]/mirror/${namespace}-${type}'`
    publishing to `localhost:[PORT]/mirror`
    1 failed

    $ tofumirror publish --to localhost:[PORT]/mirror
    error: registry.opentofu.org/acme/widget 1.0.0: the registry denied the push to `localhost:[PORT]/mirror/acme/widget`: 404 Not Found
      hint: check that this host is an OCI registry, and that the project in the path exists
    publishing to `localhost:[PORT]/mirror`
    1 failed

    $ tofumirror publish --to localhost:[PORT]/mirror
    error: registry.opentofu.org/acme/widget 1.0.0: the registry denied the push to `localhost:[PORT]/mirror/acme/widget`: 403 Forbidden: DENIED: over quota
      hint: the credential from the entry `localhost:[PORT]` of `[TEMP]/home/.docker/config.json` may not have this permission, or a quota or rule of the registry applies
    publishing to `localhost:[PORT]/mirror`
    1 failed

    $ tofumirror publish --to localhost:[PORT]/mirror
    error: registry.opentofu.org/acme/widget 1.0.0: the registry denied the push of a manifest to `localhost:[PORT]/mirror/acme/widget`: 400 Bad Request: MANIFEST_INVALID: unknown type
      hint: the registry must accept OCI 1.1 artifacts of OpenTofu's types: Artifactory from 7.90.1, Quay from 3.12, a recent GitLab
    publishing to `localhost:[PORT]/mirror`
    1 failed
    ");
}

#[test]
fn a_login_that_cannot_read_overwrites_no_tag() {
    let (scene, front) = fronted(ONE, Habits::default());
    scene.run("publish --to STORE --platform darwin_arm64").success();
    front.traffic().inject(|_, method, _| matches!(method, "GET" | "HEAD").then_some(Fault::Status(403)));
    let mut runs = Vec::new();
    for flags in ["", "--dry-run"] {
        runs.push(scene.run(&format!("publish --to STORE {flags}")).exits(1));
    }
    assert_messages!(runs, @"
    $ tofumirror publish --to localhost:[PORT]/mirror
    error: registry.opentofu.org/acme/widget 1.0.0: the registry denied read access to `localhost:[PORT]/mirror/acme/widget`: 403 Forbidden
      hint: no credential was found for `localhost:[PORT]`; run `docker login localhost:[PORT]`, or set `TOFUMIRROR_USERNAME` and `TOFUMIRROR_PASSWORD` (`TOFUMIRROR_FROM_…` for the source, when both are registries)
    publishing to `localhost:[PORT]/mirror`
    1 failed

    $ tofumirror publish --to localhost:[PORT]/mirror --dry-run
    error: registry.opentofu.org/acme/widget 1.0.0: the registry denied read access to `localhost:[PORT]/mirror/acme/widget`: 403 Forbidden
      hint: no credential was found for `localhost:[PORT]`; run `docker login localhost:[PORT]`, or set `TOFUMIRROR_USERNAME` and `TOFUMIRROR_PASSWORD` (`TOFUMIRROR_FROM_…` for the source, when both are registries)
    1 failed (dry run: nothing was changed)
    ");
    assert_eq!(scene.registry.platforms(WIDGET, "1.0.0"), ["darwin_arm64"]);
}

#[test]
fn a_private_ca_is_trusted_only_once_it_is_named() {
    let (scene, _front) = both_sizes(Habits::default());
    let publish =
        || scene.sandbox.command("tofumirror").args("publish --to").arg(scene.store()).without_env("SSL_CERT_DIR");
    let untrusting = || publish().without_env("SSL_CERT_FILE");
    assert_messages!(untrusting().run().exits(1).lacks("trying again"), @"
    error: registry.opentofu.org/acme/large 1.0.0: https://localhost:[PORT]/v2/mirror/acme/large/manifests/1.0.0: the server's certificate is not trusted: UnknownIssuer
    error: registry.opentofu.org/acme/widget 1.0.0: https://localhost:[PORT]/v2/mirror/acme/widget/manifests/1.0.0: the server's certificate is not trusted: UnknownIssuer
      hint: for a private CA, pass its certificate with `--ca-file`, or set `SSL_CERT_FILE`
    publishing to `localhost:[PORT]/mirror`
    2 failed
    ");
    untrusting().arg("--ca-file").arg(&scene.sandbox.certificates().authority).run().success();
    assert_both_published(&scene, "mirror");
    // Without `SSL_CERT_DIR`, the file is trusted beside the machine's own authorities.
    publish().run().success();
}

#[test]
fn a_registry_behind_a_proxy_is_reached_through_it() {
    let (scene, front) = both_sizes(Habits::default());
    scene.sandbox.proxy().route("registry.example.com", front.address());
    scene.run("publish --to registry.example.com/mirror").success();
    assert_both_published(&scene, "mirror");
    assert_messages!(scene.run("publish --to other.example.com/mirror --retries 0").exits(1), @"
    error: registry.opentofu.org/acme/large 1.0.0: https://other.example.com/v2/mirror/acme/large/manifests/1.0.0: cannot connect: tunnel error: unsuccessful
    error: registry.opentofu.org/acme/widget 1.0.0: https://other.example.com/v2/mirror/acme/widget/manifests/1.0.0: cannot connect: tunnel error: unsuccessful
      hint: check the host and port, and `HTTPS_PROXY` and `NO_PROXY` if there is a proxy
    publishing to `other.example.com/mirror`
    2 failed
    ");
}

#[test]
fn a_registry_on_ipv6_only_is_reached() {
    let mut scene = with_both_sizes();
    scene.registry = LazyLock::new(|| Registry::with(RegistryOptions { ipv6: true, ..RegistryOptions::default() }));
    scene.run("publish --to STORE").success();
    assert_both_published(&scene, "mirror");
}

#[test]
fn plain_http_is_used_only_on_request() {
    let mut scene = with_both_sizes();
    scene.registry =
        LazyLock::new(|| Registry::with(RegistryOptions { plain_http: true, ..RegistryOptions::default() }));
    assert_messages!(scene.run("publish --to STORE").exits(1), @"
    error: registry.opentofu.org/acme/large 1.0.0: https://localhost:[PORT]/v2/mirror/acme/large/manifests/1.0.0: the server does not use TLS
    error: registry.opentofu.org/acme/widget 1.0.0: https://localhost:[PORT]/v2/mirror/acme/widget/manifests/1.0.0: the server does not use TLS
      hint: for an OCI registry without TLS, pass `--plain-http`; tofu itself will need HTTPS
    publishing to `localhost:[PORT]/mirror`
    2 failed
    ");
    scene.run("publish --to STORE --plain-http").success();
    assert_both_published(&scene, "mirror");
}
