//! Stalled and broken connections, hosts that are down, and replies that are over a limit.

use serde_json::json;
use testkit::{Fault, Habits, Release, Request};

use crate::fronted::{LARGE, WIDGET, fronted, large, many, pinned};
use crate::messages::assert_messages;
use crate::scene::Scene;

const ONE: &[(&str, &str)] = &[("acme/widget", "1.0.0")];

fn is_zip(path: &str) -> bool {
    path.starts_with("/storage/") && path.ends_with("64.zip")
}

#[test]
fn an_interrupted_or_stalled_download_resumes_where_it_stopped() {
    for (fault, flags, ignores_ranges) in
        [(Fault::Cut, "", false), (Fault::Stall, "--timeout 2", false), (Fault::Cut, "", true)]
    {
        let scene = Scene::with(ONE);
        scene.origin.add(&large("acme/widget"));
        if ignores_ranges {
            scene.origin.ignore_ranges();
        }
        let mut fault = Some(fault);
        scene.origin.traffic().inject(move |_, _, path| fault.take_if(|_| is_zip(path)));
        scene.run(&format!("publish --to STORE --platform linux_amd64 {flags}")).success().stderr_has("trying again");
        let last = scene.origin.traffic().requests().into_iter().rfind(Request::is_zip_download).unwrap();
        let offset: u64 = last.range.unwrap().trim_start_matches("bytes=").trim_end_matches('-').parse().unwrap();
        assert!((1..LARGE).contains(&offset));
        scene.registry.assert_whole(WIDGET);
    }
}

#[test]
fn a_download_that_keeps_failing_gives_up_and_gets_no_tag() {
    let scene = Scene::with(ONE);
    for (fault, message) in
        [(Fault::Status(503), "503 Service Unavailable (2 attempts)"), (Fault::Cut, "the connection broke")]
    {
        scene.origin.traffic().inject(move |_, _, path| is_zip(path).then(|| fault.clone()));
        scene.run("publish --to STORE --platform linux_amd64 --retries 1").exits(1).stderr_has(message);
        assert_eq!(scene.origin.traffic().count(Request::is_zip_download), 2);
    }
    assert!(scene.registry.tags(WIDGET).is_empty());
}

#[test]
fn a_stalled_upload_times_out() {
    let mut runs = Vec::new();
    for padding in [0, LARGE] {
        let (scene, front) = fronted(ONE, Habits::default());
        scene.origin.add(&large("acme/widget").padding(padding));
        // The first upload is the empty config's.
        let mut uploads = 0..;
        front
            .traffic()
            .inject(move |_, method, _| (method == "PUT" && uploads.next() == Some(1)).then_some(Fault::Stall));
        let publish = scene.run("publish --to STORE --platform linux_amd64 --timeout 1 --retries 0");
        runs.push(publish.exits(1));
        assert!(scene.registry.tags(WIDGET).is_empty());
    }
    assert_messages!(runs, @"
    $ tofumirror publish --to localhost:[PORT]/mirror --platform linux_amd64 --timeout 1 --retries 0
    error: registry.opentofu.org/acme/widget 1.0.0: https://localhost:[PORT]/v2/mirror/acme/widget/blobs/uploads/[UUID]: timed out: no data was transferred for 1 s
      hint: run the command again to continue; on a slow link, raise `--timeout` or lower `--jobs`
    publishing to `localhost:[PORT]/mirror`
    1 failed

    $ tofumirror publish --to localhost:[PORT]/mirror --platform linux_amd64 --timeout 1 --retries 0
    error: registry.opentofu.org/acme/widget 1.0.0: https://localhost:[PORT]/v2/mirror/acme/widget/blobs/uploads/[UUID]: timed out: no data was transferred for 1 s
      hint: run the command again to continue; on a slow link, raise `--timeout` or lower `--jobs`
    publishing to `localhost:[PORT]/mirror`
    1 failed
    ");
}

#[test]
fn a_dead_host_fails_a_large_set_without_a_request_for_each_item() {
    let sources = many(200);
    let (scene, front) = fronted(&[], Habits::default());
    scene.sandbox.require(".", &pinned(&sources));
    for fault in [Fault::Drop, Fault::Status(503)] {
        for (traffic, command) in [(scene.origin.traffic(), "build"), (front.traffic(), "publish --to STORE")] {
            let fault = fault.clone();
            traffic.inject(move |_, _, _| Some(fault.clone()));
            scene.run(&format!("{command} --retries 2 --jobs 4")).exits(1).stderr_has("200 failed");
            let count = traffic.requests().len();
            assert!(count < 150, "`{command}` sent {count} requests");
        }
    }
}

#[test]
fn a_registry_that_fails_every_write_fails_a_large_set_without_retries_for_each_item() {
    let sources = many(24);
    let (scene, front) = fronted(&pinned(&sources), Habits::default());
    for refused in ["POST", "PUT"] {
        front.traffic().inject(move |_, method, _| (method == refused).then_some(Fault::Status(500)));
        scene.run("publish --to STORE --platform linux_amd64 --retries 2 --jobs 2").exits(1).stderr_has("24 failed");
        assert!(front.traffic().count(|request| request.method == refused) < 2 * 24);
    }
    assert_eq!(scene.origin.traffic().count(Request::is_zip_download), 0);
}

#[test]
fn a_closed_port_is_a_failure_with_a_report() {
    let (scene, front) = fronted(ONE, Habits::default());
    front.stop();
    let output = scene.run("publish --to STORE --json --retries 1").exits(1).stderr_has("check the host and port");
    assert!(output.column("error")[0].contains(&front.host()));
}

#[test]
fn a_few_broken_providers_do_not_mark_their_host_as_down() {
    let sources = many(8);
    let scene = Scene::with(&pinned(&sources));
    for (layout, fault) in [("dropped", Fault::Drop), ("failed", Fault::Status(500))] {
        scene
            .origin
            .traffic()
            .inject(move |_, _, path| (is_zip(path) && !path.contains("-p7_")).then(|| fault.clone()));
        scene.run(&format!("build --layout {layout} --retries 0 --jobs 1")).exits(1).stderr_has("1 added, 7 failed");
    }
}

#[test]
fn replies_that_are_garbled_or_over_a_limit_are_refused_at_once() {
    let (scene, front) = fronted(ONE, Habits::default());
    let (origin, registry) = (scene.origin.traffic(), front.traffic());
    let mut runs = Vec::new();
    for (traffic, fragment, body) in [
        (origin, "/versions", vec![b' '; (32 << 20) + 1]),
        (origin, "/versions", b"<html>".to_vec()),
        (registry, "/manifests/1.0.0", vec![b' '; (4 << 20) + 1]),
        (registry, "/manifests/1.0.0", b"<html>".to_vec()),
    ] {
        traffic.inject_once("GET", fragment, Fault::Body(body));
        runs.push(scene.run("publish --to STORE").exits(1).lacks("trying again"));
    }
    assert_messages!(runs, @"
    $ tofumirror publish --to localhost:[PORT]/mirror
    error: registry.opentofu.org/acme/widget 1.0.0: https://localhost:[PORT]/registry.opentofu.org/providers/acme/widget/versions: the response is over the limit of 32 MiB
    publishing to `localhost:[PORT]/mirror`
    1 failed

    $ tofumirror publish --to localhost:[PORT]/mirror
    error: registry.opentofu.org/acme/widget 1.0.0: the reply from https://localhost:[PORT]/registry.opentofu.org/providers/acme/widget/versions is not the JSON that the protocol requires: expected value at line 1 column 1
    publishing to `localhost:[PORT]/mirror`
    1 failed

    $ tofumirror publish --to localhost:[PORT]/mirror
    error: registry.opentofu.org/acme/widget 1.0.0: https://localhost:[PORT]/v2/mirror/acme/widget/manifests/1.0.0: the response is over the limit of 4 MiB
    publishing to `localhost:[PORT]/mirror`
    1 failed

    $ tofumirror publish --to localhost:[PORT]/mirror
    error: registry.opentofu.org/acme/widget 1.0.0: `localhost:[PORT]/mirror/acme/widget:1.0.0`: not a valid OCI manifest: expected value at line 1 column 1
    publishing to `localhost:[PORT]/mirror`
    1 failed
    ");
    assert!(scene.registry.tags(WIDGET).is_empty());
}

#[test]
fn packages_that_are_over_a_limit_or_unusable_get_no_tag() {
    let scene = Scene::with(ONE);
    let widget = || Release::new("acme/widget", "1.0.0").platforms(&["linux_amd64"]);
    let refused = |message| scene.run("publish --to STORE --platform linux_amd64").exits(1).stderr_has(message);

    let zip = scene.origin.add(&widget()).packages["linux_amd64"].path.clone();
    std::fs::File::create(zip).unwrap().set_len((4 << 30) + 1).unwrap();
    refused("over the limit of 4 GiB");
    scene.origin.add(&(0..100_000).fold(widget(), |release, number| release.entry(&format!("{number}/"), "")));
    refused("100,000 entries");
    scene.origin.add(&widget().entry("../outside", ""));
    refused("tofu does not accept the path of its entry");
    scene.origin.add(&widget().claim("download_url", json!("file:///provider.zip")));
    refused("not an HTTP URL");
    assert!(scene.registry.tags(WIDGET).is_empty());
}

#[test]
fn a_configuration_file_that_is_over_a_limit_is_a_usage_error() {
    let scene = Scene::with(ONE);
    let nested = format!("locals {{\n  deep = {}{}\n}}\n", "[".repeat(100), "]".repeat(100));
    let mut runs = Vec::new();
    for text in [" ".repeat((16 << 20) + 1), nested] {
        scene.sandbox.write("main.tf", text);
        runs.push(scene.run("publish --to STORE").exits(2));
    }
    assert_messages!(runs, @"
    $ tofumirror publish --to localhost:[PORT]/mirror
    error: main.tf:1: the file is over the limit of 16 MiB; split it

    $ tofumirror publish --to localhost:[PORT]/mirror
    error: main.tf:2: the nesting is over the limit of 64 levels; use fewer nested blocks or brackets
      |     deep = [[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]…
    ");
    assert!(scene.registry.repositories().is_empty());
}
