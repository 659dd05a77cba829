//! The main job: from `versions.tf` to a mirror that tofu installs from.

use serde_json::json;
use testkit::{Fault, Habits, Origin, Release, Request, tool};

use crate::fronted::{WIDGET, both_sizes, fronted, large, many, pinned};
use crate::messages::{assert_messages, filtered};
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

    let output = scene.run("publish versions.tf --to STORE --dry-run --json").success();
    assert_messages!(output, @"
    plan: registry.opentofu.org/acme/gadget 1.0.0: fetch and verify the packages for linux_amd64, linux_arm64; copy the packages for linux_amd64, linux_arm64; create the tag
    plan: registry.opentofu.org/acme/widget 1.0.0: fetch and verify the package for linux_arm64; copy the package for linux_arm64; update the tag
    1 added, 1 updated (dry run: nothing was changed)
    ");
    assert_eq!(output.column("status"), ["added", "updated"]);
    assert_eq!(output.column("platforms"), [r#"["linux_amd64","linux_arm64"]"#; 2]);
    assert_eq!(front.traffic().count(Request::is_write), 0);
    assert_eq!(scene.origin.traffic().count(Request::is_zip_download), 0);
    assert!(!scene.sandbox.path("~/.cache/tofumirror").exists());
}

#[test]
fn the_report_keeps_its_shape() {
    let scene = Scene::with(&[("acme/gadget", "2.0.0"), ("acme/widget", "1.0.0")]);
    scene.origin.add(&Release::new("acme/gadget", "2.0.0").platforms(&["linux_amd64"]));
    scene.sandbox.require(".", &[("acme/gadget", "2.0.0"), ("acme/widget", "1.0.0"), ("acme/widget", "9.0.0")]);
    let plain = scene.run("publish --to STORE --jobs 1").exits(1);
    let json = scene.run("publish --to STORE --jobs 1 --json --quiet").exits(1);

    insta::with_settings!({ omit_expression => true }, {
        insta::assert_snapshot!("plain", filtered(&plain.to_string()));
        insta::assert_snapshot!("json", filtered(&json.to_string()));
    });
}

#[test]
fn one_failure_does_not_stop_the_rest() {
    let scene = Scene::with(&[("acme/a", "1.0.0"), ("acme/b", "1.0.0"), ("acme/c", "1.0.0")]);
    let assets = scene.origin.add(&Release::new("acme/b", "1.0.0"));
    std::fs::remove_file(&assets.packages["linux_arm64"].path).unwrap();

    let output = scene.run("publish --to STORE --json --jobs 1").exits(1);
    assert_messages!(output, @"
    error: registry.opentofu.org/acme/b 1.0.0: https://127.0.0.1:[PORT]/storage/3/terraform-provider-b_1.0.0_linux_arm64.zip: the server answered 404 Not Found
      hint: the source lists a file that does not exist; ask the publisher to fix the release, or leave out that platform or version
    publishing to `localhost:[PORT]/mirror`
    2 added, 1 failed
    ");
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
    let mut runs = Vec::new();
    for (arguments, code) in [
        ("unknown --to STORE", 1),
        ("forged", 2),
        ("nowhere --to STORE", 2),
        ("forged --to STORE --platform linux", 2),
        ("forged --to STORE --shard 3/2", 2),
        ("forged --to STORE//", 2),
        ("forged --to STORE --ca-file forged/versions.tf", 2),
        ("forged unknown --to STORE", 3),
    ] {
        runs.push(scene.run(&format!("publish {arguments}")).exits(code));
    }
    assert_messages!(runs, @"
    $ tofumirror publish unknown --to localhost:[PORT]/mirror
    error: registry.opentofu.org/acme/unknown 1.0.0: `registry.opentofu.org` has no such provider
      hint: check the `source` argument
    publishing to `localhost:[PORT]/mirror`
    1 failed

    $ tofumirror publish forged
    error: no store was given
      hint: run `tofumirror init STORE` at the top of your repository, or pass `--to STORE`

    $ tofumirror publish nowhere --to localhost:[PORT]/mirror
    error: failed to open file `nowhere`: No such file or directory (os error 2)

    $ tofumirror publish forged --to localhost:[PORT]/mirror --platform linux
    error: `--platform`: invalid platform `linux`: write `os_arch`, such as `linux_amd64`

    $ tofumirror publish forged --to localhost:[PORT]/mirror --shard 3/2
    error: invalid value '3/2' for '--shard <I/N>': expected I/N with I from 1 to N, as in `2/4`

    For more information, try '--help'.

    $ tofumirror publish forged --to localhost:[PORT]/mirror//
    error: `--to`: invalid registry `localhost:[PORT]/mirror//`: it has an empty segment; the shell may have expanded `${…}` to nothing, so put the template in single quotes, or write variables without the `$`, as in `{type}`

    $ tofumirror publish forged --to localhost:[PORT]/mirror --ca-file forged/versions.tf
    error: cannot use `forged/versions.tf` as a CA file: it does not contain a PEM certificate

    $ tofumirror publish forged unknown --to localhost:[PORT]/mirror
    error: registry.opentofu.org/acme/forged 1.0.0: `terraform-provider-forged_1.0.0_linux_amd64.zip` has the checksum sha256:[SHA256] at its source, but the checksum list has sha256:[SHA256]
    error: registry.opentofu.org/acme/unknown 1.0.0: `registry.opentofu.org` has no such provider
      hint: check the `source` argument
      hint: the zip and the checksum list are from different builds; the publisher must generate and sign the list again
    publishing to `localhost:[PORT]/mirror`
    2 failed
    ");
    assert!(scene.registry.repositories().is_empty());
}

#[test]
fn a_platform_that_was_never_built_warns_unless_it_is_required_or_the_only_one() {
    let scene = Scene::with(&[("acme/widget", "1.0.0")]);
    scene.origin.add(&Release::new("acme/widget", "1.0.0").platforms(&["darwin_amd64", "linux_amd64"]));
    let mut runs = Vec::new();
    for flags in ["--require-platforms", "--platform linux_arm64"] {
        let output = scene.run(&format!("publish --to STORE {flags}")).exits(1);
        runs.push(output);
    }
    assert_messages!(runs, @"
    $ tofumirror publish --to localhost:[PORT]/mirror --require-platforms
    error: registry.opentofu.org/acme/widget 1.0.0: there is no package for linux_arm64, only for darwin_amd64, linux_amd64
      hint: set `platforms` for this provider in `tofumirror.hcl`
    publishing to `localhost:[PORT]/mirror`
    1 failed

    $ tofumirror publish --to localhost:[PORT]/mirror --platform linux_arm64
    error: registry.opentofu.org/acme/widget 1.0.0: there is no package for linux_arm64, only for darwin_amd64, linux_amd64
      hint: set `platforms` for this provider in `tofumirror.hcl`
    publishing to `localhost:[PORT]/mirror`
    1 failed
    ");
    assert!(scene.registry.tags(WIDGET).is_empty());
    let mut runs = Vec::new();
    for status in ["added", "unchanged"] {
        runs.push(scene.run("publish --to STORE").success().stdout_has(status));
    }
    assert_messages!(runs, @"
    $ tofumirror publish --to localhost:[PORT]/mirror
    warning: registry.opentofu.org/acme/widget 1.0.0: there is no package for linux_arm64, only for darwin_amd64, linux_amd64
    publishing to `localhost:[PORT]/mirror`
    1 added

    $ tofumirror publish --to localhost:[PORT]/mirror
    warning: registry.opentofu.org/acme/widget 1.0.0: there is no package for linux_arm64, only for darwin_amd64, linux_amd64
    publishing to `localhost:[PORT]/mirror`
    1 unchanged
    ");
    scene.sandbox.write("tofumirror.hcl", "provider \"acme/widget\" {\n  platforms = [\"linux_amd64\"]\n}\n");
    scene.run("publish --to STORE --require-platforms").success().lacks("warning");
}

#[test]
fn the_origins_warnings_are_passed_on() {
    let scene = Scene::with(&[("acme/widget", "1.0.0")]);
    scene.origin.warn("acme/widget", "archived\u{1b}[2J");
    scene.origin.add(&Release::new("acme/widget", "1.0.0").claim("protocols", json!(["4.0"])));
    let output = scene.run("publish --to STORE").success().lacks("\u{1b}");
    assert_messages!(output, @"
    warning: registry.opentofu.org/acme/widget 1.0.0: the registry says: archived�[2J
    warning: registry.opentofu.org/acme/widget 1.0.0: tofu cannot run it, because it supports only plugin protocol 4.0
    publishing to `localhost:[PORT]/mirror`
    1 added
    ");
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
    assert_messages!(scene.run("build --platform linux_amd64").success(), @"
    writing to `.tofumirror`
    20 added
    ");
    assert_eq!(scene.origin.traffic().count(|request| request.path.contains(".well-known")), 3);
}

#[test]
fn a_private_origins_token_is_sent_for_its_files_and_to_no_other_host() {
    let scene = Scene::with(&[("origin.example.com/acme/widget", "1.0.0")]);
    scene.origin.require_api_token("hunter2");
    scene.origin.require_asset_token("hunter2");
    assert_messages!(scene.run("build").exits(1), @r#"
    error: origin.example.com/acme/widget 1.0.0: `origin.example.com` requires a token (401 Unauthorized)
      hint: set `TF_TOKEN_origin_example_com` or a `credentials "origin.example.com"` block in the CLI configuration
    writing to `.tofumirror`
    1 failed
    "#);

    let build =
        |token| scene.sandbox.command("tofumirror").args("build -v").env("TF_TOKEN_origin_example_com", token).run();
    assert_messages!(build("hunter1").exits(1).lacks("hunter1"), @r#"
    error: origin.example.com/acme/widget 1.0.0: `origin.example.com` rejected the token (401 Unauthorized)
      hint: check `TF_TOKEN_origin_example_com` or a `credentials "origin.example.com"` block in the CLI configuration
    writing to `.tofumirror`
    1 failed
    "#);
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
