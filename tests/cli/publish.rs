//! The main job: from `versions.tf` to a mirror that tofu installs from.

use serde_json::json;
use testkit::{Fault, Habits, Origin, Release, Request, tool};

use crate::fronted::{WIDGET, both_sizes, fronted, large, many, pinned};
use crate::scene::Scene;

#[test]
fn tofu_runs_a_real_provider_using_only_the_mirror() {
    let scene = Scene::with(&[]);
    let arch = if cfg!(target_arch = "aarch64") { "arm64" } else { "amd64" };
    let platform = format!("{}_{arch}", if cfg!(target_os = "macos") { "darwin" } else { "linux" });
    let release = Release::new("hashicorp/random", "3.7.2").platforms(&[&platform]);
    scene.origin.add(&release.binary(tool("terraform-provider-random")));
    scene.sandbox.require(".", &[("hashicorp/random", "~> 3.7")]);
    scene.sandbox.write("main.tf", "resource \"random_pet\" \"name\" {}\n");

    scene.run(&format!("publish --to STORE --platform {platform}")).success().stderr_has("uploading hashicorp/random");
    scene.origin.stop();
    scene.sandbox.use_mirror(&scene.store());
    scene.sandbox.tofu("init").success();
    scene.sandbox.tofu("apply -auto-approve").success().stdout_has("1 added");
}

#[test]
fn the_artifact_has_the_media_types_that_tofu_requires_and_the_original_zip() {
    let scene = Scene::with(&[("acme/widget", "1.0.0+ent.1")]);
    let assets = scene.origin.add(&Release::new("acme/widget", "1.0.0+ent.1"));
    scene.run("publish --to STORE").success();

    assert_eq!(scene.registry.tags(WIDGET), ["1.0.0_ent.1"]);
    assert_eq!(scene.registry.platforms(WIDGET, "1.0.0_ent.1"), ["linux_amd64", "linux_arm64"]);
    let index = scene.registry.manifest(WIDGET, "1.0.0_ent.1");
    assert_eq!(index["artifactType"], "application/vnd.opentofu.provider");
    let entry = &index["manifests"][0];
    let child = scene.registry.manifest(WIDGET, entry["digest"].as_str().unwrap());
    assert_eq!([&entry["artifactType"], &child["artifactType"]], ["application/vnd.opentofu.provider-target"; 2]);
    assert_eq!(child["layers"][0]["mediaType"], "archive/zip");
    assert_eq!(child["layers"][0]["digest"], assets.packages["linux_amd64"].digest());
    scene.registry.assert_whole(WIDGET);
}

#[test]
fn digests_depend_only_on_the_release() {
    let scene = Scene::with(&[("acme/widget", "1.0.0")]);
    let digests = [
        "publish --to STORE --platform linux_amd64,linux_arm64 --layout one",
        "publish --to STORE/elsewhere --platform linux_arm64 --platform linux_amd64 --layout two",
        "build --layout three",
    ]
    .map(|command| scene.run(&format!("{command} --json")).success().column("digest").remove(0));
    assert_eq!(digests.map(Some), [(); 3].map(|()| scene.registry.digest(WIDGET, "1.0.0")));
}

#[test]
fn the_tag_is_the_last_write() {
    let (scene, front) = both_sizes(Habits::default());
    scene.run("publish --to STORE").success();
    for repository in ["/v2/mirror/acme/large/", "/v2/mirror/acme/widget/"] {
        let mut requests = front.traffic().requests();
        requests.retain(|request| request.is_write() && request.path.starts_with(repository));
        assert_eq!(requests.last().unwrap().path, format!("{repository}manifests/1.0.0"));
    }
}

#[test]
fn a_zip_uploads_while_it_still_downloads() {
    let (scene, front) = both_sizes(Habits::default());
    let zip = scene.origin.add(&large("acme/large")).packages["linux_amd64"].sha256.clone();
    scene.origin.traffic().inject(|_, _, path| {
        path.contains("large_1.0.0_linux").then_some(Fault::Stall).filter(|_| path.starts_with("/storage/"))
    });
    let _publish = scene.sandbox.command("tofumirror").args("publish --timeout 600 --to").arg(scene.store()).spawn();
    scene.origin.traffic().wait_for(|request| request.is_zip_download() && request.path.contains("large"));
    scene.origin.traffic().assert_fault_fired();
    assert_eq!(front.traffic().wait_for(|request| request.query.ends_with(&zip)).status, None);
}

#[test]
fn a_terminal_gets_bars_and_a_log_gets_lines() {
    let (scene, _front) = both_sizes(Habits::default());
    // The warning about the retry forces the bars to be drawn, however fast the download is.
    let mut cut = Some(Fault::Cut);
    scene
        .origin
        .traffic()
        .inject(move |_, _, path| cut.take_if(|_| path.starts_with("/storage/") && path.contains("large_1.0.0_linux")));
    let terminal = scene.sandbox.tofumirror_on_terminal(&format!("publish --to {}", scene.store())).success();
    terminal.stderr_has("1.14 MiB").stderr_has("B/s").stderr_has("2 added").lacks("[1/2]");
    scene.run("build --layout log").success().stderr_has("linux_amd64 (1.14 MiB)").stderr_has("[1/2]").lacks("\u{1b}");
    assert_eq!(scene.run("build --layout quiet --quiet").success().stderr, "");
}

#[test]
fn what_was_built_is_published_without_the_origin() {
    let (scene, front) = fronted(&[("acme/widget", "1.0.0")], Habits::default());
    scene.run("build").success();
    assert_eq!(front.traffic().requests().len(), 0);
    scene.origin.stop();
    for command in ["publish --dry-run", "publish"] {
        assert_eq!(
            scene.run(&format!("{command} --to STORE --json --retries 0")).success().column("status"),
            ["added"]
        );
    }
    scene.registry.assert_whole(WIDGET);
}

#[test]
fn a_dry_run_shows_the_plan_and_moves_nothing() {
    let (scene, front) = fronted(&[("acme/gadget", "1.0.0"), ("acme/widget", "1.0.0")], Habits::default());
    scene.sandbox.require("first", &[("acme/widget", "1.0.0")]);
    scene.run("publish first --to STORE --platform linux_amd64 --layout elsewhere").success();
    front.traffic().reset();
    scene.origin.traffic().reset();

    let output = scene.run("publish versions.tf --to STORE --dry-run --json").success().stderr_has("dry run");
    assert_eq!(output.column("status"), ["added", "updated"]);
    assert_eq!(output.column("platforms"), [r#"["linux_amd64","linux_arm64"]"#; 2]);
    assert_eq!(front.traffic().count(Request::is_write), 0);
    assert_eq!(scene.origin.traffic().count(Request::is_zip_download), 0);
    assert!(!scene.sandbox.path(".tofumirror").exists());
}

#[test]
fn the_report_keeps_its_shape() {
    let scene = Scene::with(&[("acme/gadget", "2.0.0"), ("acme/widget", "1.0.0")]);
    scene.origin.add(&Release::new("acme/gadget", "2.0.0").platforms(&["linux_amd64"]));
    scene.sandbox.require(".", &[("acme/gadget", "2.0.0"), ("acme/widget", "1.0.0"), ("acme/widget", "9.0.0")]);
    let plain = scene.run("publish --to STORE --jobs 1").exits(1);
    let json = scene.run("publish --to STORE --jobs 1 --json --quiet").exits(1);

    let filters = vec![
        (r"localhost:\d+", "REGISTRY"),
        ("sha256:[0-9a-f]{64}", "DIGEST"),
        ("[0-9A-F]{40}", "FINGERPRINT"),
        (r#""size": \d+"#, r#""size": SIZE"#),
    ];
    insta::with_settings!({ filters => filters, omit_expression => true }, {
        insta::assert_snapshot!("plain", plain);
        insta::assert_snapshot!("json", json);
    });
}

#[test]
fn one_failure_does_not_stop_the_rest() {
    let scene = Scene::with(&[("acme/a", "1.0.0"), ("acme/b", "1.0.0"), ("acme/c", "1.0.0")]);
    let assets = scene.origin.add(&Release::new("acme/b", "1.0.0"));
    std::fs::remove_file(&assets.packages["linux_arm64"].path).unwrap();

    let output =
        scene.run("publish --to STORE --json --jobs 1").exits(1).stderr_has("linux_arm64.zip: the server answered 404");
    assert_eq!(output.column("status"), ["added", "failed", "added"]);
    assert!(scene.registry.tags("mirror/acme/b").is_empty());
    assert_eq!(scene.registry.tags("mirror/acme/c"), ["1.0.0"]);
}

#[test]
fn exit_codes_distinguish_failures_usage_errors_and_integrity_errors() {
    let scene = Scene::with(&[]);
    scene.origin.add(&Release::new("acme/forged", "1.0.0").claim("shasum", "0".repeat(64)));
    scene.sandbox.require("unknown", &[("acme/unknown", "1.0.0")]);
    scene.sandbox.require("forged", &[("acme/forged", "1.0.0")]);
    for (arguments, code, message) in [
        ("unknown --to STORE", 1, "has no such provider"),
        ("forged", 2, "no store was given"),
        ("nowhere --to STORE", 2, "nowhere"),
        ("forged --to STORE --platform linux", 2, "--platform"),
        ("forged --to STORE --shard 3/2", 2, "from 1 to N"),
        ("forged --to STORE//", 2, "empty"),
        ("forged --to STORE --ca-file forged/versions.tf", 2, "not contain a PEM certificate"),
        ("forged unknown --to STORE", 3, "2 failed"),
    ] {
        scene.run(&format!("publish {arguments}")).exits(code).stderr_has(message);
    }
    assert!(scene.registry.repositories().is_empty());
}

#[test]
fn a_platform_that_was_never_built_warns_unless_it_is_required_or_the_only_one() {
    let scene = Scene::with(&[("acme/widget", "1.0.0")]);
    scene.origin.add(&Release::new("acme/widget", "1.0.0").platforms(&["darwin_amd64", "linux_amd64"]));
    for flags in ["--require-platforms", "--platform linux_arm64"] {
        let output = scene.run(&format!("publish --to STORE {flags}")).exits(1);
        output.stderr_has("no package for linux_arm64, only for darwin_amd64, linux_amd64");
    }
    assert!(scene.registry.tags(WIDGET).is_empty());
    for status in ["added", "unchanged"] {
        scene.run("publish --to STORE").success().stdout_has(status).stderr_has("no package for linux_arm64");
    }
    scene.sandbox.write("tofumirror.hcl", "provider \"acme/widget\" {\n  platforms = [\"linux_amd64\"]\n}\n");
    scene.run("publish --to STORE --require-platforms").success().lacks("warning");
}

#[test]
fn the_origins_warnings_are_passed_on() {
    let scene = Scene::with(&[("acme/widget", "1.0.0")]);
    scene.origin.warn("acme/widget", "archived\u{1b}[2J");
    scene.origin.add(&Release::new("acme/widget", "1.0.0").claim("protocols", json!(["4.0"])));
    let output = scene.run("publish --to STORE").success().lacks("\u{1b}");
    output.stderr_has("the registry says: archived").stderr_has("plugin protocol 4.0");
}

#[test]
fn a_throttled_discovery_is_waited_for_and_shared() {
    let scene = Scene::with(&[]);
    let sources: Vec<_> = many(20).iter().map(|source| format!("{}/{source}", Origin::PRIVATE_HOST)).collect();
    for source in &sources {
        scene.origin.add(&Release::new(source, "1.0.0").platforms(&["linux_amd64"]));
    }
    scene.sandbox.require(".", &pinned(&sources));
    scene.origin.traffic().inject(|number, _, _| (number < 2).then_some(Fault::Throttle(1)));
    scene.run("build --platform linux_amd64").success().stderr_has("20 added");
    assert_eq!(scene.origin.traffic().count(|request| request.path.contains(".well-known")), 3);
}

#[test]
fn a_private_origins_token_is_sent_for_its_files_and_to_no_other_host() {
    let scene = Scene::with(&[("origin.example.com/acme/widget", "1.0.0")]);
    scene.origin.require_api_token("hunter2");
    scene.origin.require_asset_token("hunter2");
    scene.run("build").exits(1).stderr_has("set `TF_TOKEN_origin_example_com`");

    let build =
        |token| scene.sandbox.command("tofumirror").args("build -v").env("TF_TOKEN_origin_example_com", token).run();
    build("hunter1").exits(1).stderr_has("rejected the token").lacks("hunter1");
    build("hunter2").success().lacks("hunter2");
    let (own, others): (Vec<_>, Vec<_>) =
        scene.origin.traffic().requests().into_iter().partition(|request| request.host == Origin::PRIVATE_HOST);
    // Two zips, the checksum list and its signature.
    assert_eq!(own.iter().filter(|request| request.path.starts_with("/assets/")).count(), 4);
    assert_eq!(others.iter().map(|request| request.has_authorization).collect::<Vec<_>>(), [false; 4]);
}

#[test]
fn shards_split_a_set_by_provider_and_together_cover_it() {
    let sources = many(6);
    let releases: Vec<_> =
        sources.iter().flat_map(|source| ["1.0.0", "2.0.0"].map(|it| (source.as_str(), it))).collect();
    let scene = Scene::with(&releases);
    let mut seen = Vec::new();
    for shard in 1..=3 {
        let output =
            scene.run(&format!("publish --to STORE --json --platform linux_amd64 --shard {shard}/3")).success();
        let addresses = output.column("address");
        assert!(addresses.len() < releases.len() && addresses.iter().all(|address| !seen.contains(address)));
        seen.extend(addresses);
    }
    assert_eq!(seen.len(), releases.len());
    assert_eq!(scene.run("publish --to STORE --shard 1/1000").success().stdout, "");
}
