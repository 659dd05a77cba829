//! Which versions the SET arguments select.

use testkit::{Release, Request};

use crate::messages::assert_messages;
use crate::scene::Scene;
use crate::widget::{LOCK, entry};

const VERSIONS: [&str; 6] = ["1.0.0", "1.9.0", "1.10.0", "1.11.0", "2.0.0", "3.0.0-rc1"];

/// The origin has several versions, and there are no files yet.
fn many_versions() -> Scene {
    let scene = Scene::widgets(&VERSIONS);
    scene.sandbox.remove("versions.tf");
    scene
}

/// Each selected `type version`, with the host where that is not tofu's.
#[track_caller]
fn selected(scene: &Scene, arguments: &str) -> Vec<String> {
    let report = scene.run(&format!("build --dry-run --json {arguments}")).success();
    let items = report.column("address").into_iter().zip(report.column("version"));
    let short = |address: String| address.replace("registry.opentofu.org/", "").replace("acme/", "");
    items.map(|(address, version)| format!("{} {version}", short(address))).collect()
}

#[test]
fn a_constraint_selects_the_newest_match_and_each_entry_selects_a_version() {
    let scene = many_versions();
    for (constraints, expected) in [
        (&[""][..], &["widget 2.0.0"][..]),
        (&["~> 1.0"], &["widget 1.11.0"]),
        (&["3.0.0-rc1"], &["widget 3.0.0-rc1"]),
        (&["~> 1.0", "~> 2.0"], &["widget 1.11.0", "widget 2.0.0"]),
        (&["~> 1.0", "1.11.0"], &["widget 1.11.0"]),
    ] {
        scene.sandbox.require(".", &constraints.iter().map(|it| ("acme/widget", *it)).collect::<Vec<_>>());
        assert_eq!(selected(&scene, ""), expected);
    }
    scene.sandbox.require(".", &[("acme/widget", "~> 4.0"), ("acme/widget", "1.0.0")]);
    let report = scene.run("build --json").exits(1);
    assert_messages!(report, @"
    error: registry.opentofu.org/acme/widget: no version matches `~> 4.0` (versions.tf:3); the newest available is 3.0.0-rc1
    writing to `.tofumirror`
    1 added, 1 failed
    ");
    assert_eq!(report.column("status"), ["failed", "added"]);
}

#[test]
fn latest_takes_the_newest_releases_of_each_constraint() {
    let scene = many_versions();
    scene.sandbox.require(".", &[("acme/widget", "< 2.0")]);
    scene.sandbox.write("tofumirror.hcl", "latest = 2");
    assert_eq!(selected(&scene, ""), ["widget 1.10.0", "widget 1.11.0"]);
    scene.sandbox.require(".", &[("acme/widget", ">= 1.10")]);
    scene.sandbox.write("tofumirror.hcl", "latest = 1\nprovider \"acme/widget\" { latest = \"all\" }");
    assert_eq!(selected(&scene, ""), ["widget 1.10.0", "widget 1.11.0", "widget 2.0.0"]);
}

#[test]
fn a_tree_of_consumers_gives_its_locked_versions_and_each_zip_is_fetched_once() {
    let scene = many_versions();
    for (root, version) in [("a", "1.0.0"), ("team/deep/b", "1.0.0"), ("team/c", "1.9.0"), (".hidden", "1.10.0")] {
        scene.lock_widget(root, ">= 1.0", version, &[]);
    }
    scene.sandbox.write("a/.terraform/modules/x/main.tf", "not HCL {");
    std::os::unix::fs::symlink("..", scene.sandbox.path("team/circle")).unwrap();
    assert_eq!(scene.run("publish --to STORE --json").success().column("version"), ["1.0.0", "1.9.0"]);
    assert_eq!(scene.origin.traffic().count(Request::is_zip_download), 4);

    assert_eq!(selected(&scene, "a/versions.tf"), ["widget 2.0.0"]);
    assert_eq!(selected(&scene, "a/.terraform.lock.hcl .hidden"), ["widget 1.0.0", "widget 1.10.0"]);
    scene.sandbox.remove("a/versions.tf");
    assert_eq!(selected(&scene, "a"), ["widget 1.0.0"]);
}

#[test]
fn a_provider_that_is_missing_or_outdated_in_the_lock_file_is_resolved() {
    let scene = many_versions();
    scene.origin.add(&Release::new("acme/gadget", "5.0.0"));
    scene.lock_widget("app", "", "1.0.0", &[]);
    scene.sandbox.require("app", &[("acme/widget", "~> 2.0"), ("acme/gadget", "")]);
    assert_eq!(selected(&scene, "app"), ["gadget 5.0.0", "widget 1.0.0", "widget 2.0.0"]);
    assert_messages!(scene.run("build app --dry-run").success(), @"
    plan: registry.opentofu.org/acme/gadget 5.0.0: fetch and verify the packages for linux_amd64, linux_arm64; copy the packages for linux_amd64, linux_arm64; create the tag
    plan: registry.opentofu.org/acme/widget 1.0.0: fetch and verify the packages for linux_amd64, linux_arm64; copy the packages for linux_amd64, linux_arm64; create the tag
    plan: registry.opentofu.org/acme/widget 2.0.0: fetch and verify the packages for linux_amd64, linux_arm64; copy the packages for linux_amd64, linux_arm64; create the tag
    warning: app/versions.tf:3: `registry.opentofu.org/acme/widget` is locked at 1.0.0, which no longer matches the constraints, so both that version and a matching one are selected
    3 added (dry run: nothing was changed)
    ");
}

#[test]
fn a_local_module_narrows_its_callers_and_is_a_root_module_only_with_a_lock_file() {
    let scene = many_versions();
    scene.sandbox.require("modules/shared", &[("acme/widget", "!= 1.11.0")]);
    for (root, constraint) in [("one", "~> 1.0"), ("two", "< 1.10")] {
        scene.sandbox.require(root, &[("acme/widget", constraint)]);
        scene.sandbox.write(&format!("{root}/main.tf"), "module \"m\" { source = \"../modules/shared\" }");
    }
    assert_eq!(selected(&scene, ""), ["widget 1.9.0", "widget 1.10.0"]);
    assert_eq!(selected(&scene, "one"), ["widget 1.10.0"]);
    scene.lock_widget("modules/shared", "!= 1.11.0", "1.0.0", &[]);
    assert_eq!(selected(&scene, ""), ["widget 1.0.0", "widget 1.9.0", "widget 1.10.0"]);
}

#[test]
fn no_init_is_needed_and_skipped_input_is_reported() {
    let scene = Scene::widgets(&["1.0.0"]);
    let text = "terraform {\n  backend \"s3\" {}\n}\nmodule \"vpc\" { source = \"acme/vpc/aws\" }\n";
    scene.sandbox.write("main.tf", text);
    scene.sandbox.write("SHOUTED.TF", "");
    assert_messages!(scene.run("build --modules=false").success(), @"
    warning: 1 module call was skipped (main.tf:4), so those modules and the providers that only they require are left out; to include them, remove `modules = false` or `--modules=false`
    warning: `SHOUTED.TF` is not read, because tofu requires a lower-case file extension
    writing to `.tofumirror`
    1 added
    ");
}

#[test]
fn every_kind_of_file_selects_what_tofu_installs() {
    let names = ["implied", "json", "modern", "tested", "fixture", "replaced", "windows", "computed", "hidden"];
    let scene = Scene::with(&[]);
    for (name, version) in names.iter().flat_map(|name| [(name, "1.0.0"), (name, "2.0.0")]) {
        scene.origin.add(&Release::new(&format!("hashicorp/{name}"), version));
    }
    let requiring = |entry: &str| format!("terraform {{\n  required_providers {{\n    {entry}\n  }}\n}}\n");
    for (file, text) in [
        ("main.tf", "resource \"implied_x\" \"y\" {}\ndata \"terraform_remote_state\" \"z\" {}"),
        ("generated.tf.json", r#"{"provider": {"json": [{"version": "< 2"}]}}"#),
        ("twin.tf", "provider \"hidden\" {}"),
        ("twin.tofu", "provider \"modern\" {}"),
        ("versions.tf", &requiring("replaced = { source = \"acme/other\", version = \"2.0.0\" }")),
        ("a_override.tf", &requiring("replaced = { version = \"1.0.0\" }")),
        ("b_override.tf", &requiring("computed = { version = \"%{if 1 != 2}${3 - 2}%{endif}.${[5, 0][1]}\" }")),
        ("tests/a.tftest.hcl", "provider \"tested\" {}\nrun \"a\" {\n module { source = \"./tests/setup\" }\n}"),
        ("tests/setup/main.tf", "resource \"fixture_x\" \"y\" {}"),
    ] {
        scene.sandbox.write(file, text);
    }
    scene.sandbox.write("notepad.tf", b"\xef\xbb\xbfprovider \"windows\" {\r\n}\r\n");
    scene.sandbox.write("latin.tf", b"# caf\xe9\r\n");
    let ours = selected(&scene, "");
    scene.sandbox.tofu("init").success();
    assert_eq!((ours.len(), selected(&scene, ".terraform.lock.hcl")), (names.len() - 1, ours));
}

#[test]
fn spellings_of_one_address_are_one_provider() {
    let scene = Scene::with(&[("datadog/datadog", "1.0.0")]);
    scene.sandbox.require("other", &[("Registry.OpenTofu.org:443/DataDog/DataDog", "1.0.0")]);
    assert_eq!(scene.run("publish --to STORE --json").success().column("status"), ["added"]);
    assert_eq!(scene.registry.repositories(), ["mirror/datadog/datadog"]);
}

#[test]
fn the_for_flag_selects_the_registry_and_a_terraform_lock_carries_over() {
    let scene = many_versions();
    let (tofus, terraforms) = ("widget 1.9.0", "registry.terraform.io/widget 1.9.0");
    scene.sandbox.require("app", &[("acme/widget", "~> 1.0")]);
    scene.sandbox.write(LOCK, entry("registry.terraform.io/acme/widget", "1.9.0", &[]));
    assert_eq!(selected(&scene, "app"), [tofus, terraforms]);
    assert_eq!(selected(&scene, "app --for tofu"), [tofus]);
    assert_eq!(selected(&scene, "app --for terraform"), [terraforms]);
    assert_eq!(selected(&scene, "app --for both"), [tofus, terraforms]);
    scene.sandbox.require("app", &[("registry.terraform.io/acme/widget", "~> 1.0")]);
    assert_eq!(selected(&scene, "app"), [terraforms]);
}

#[test]
fn two_registries_never_share_a_repository() {
    let scene = Scene::widgets(&["1.0.0"]);
    scene.sandbox.require(".", &[("acme/widget", "1.0.0"), ("registry.terraform.io/acme/widget", "1.0.0")]);
    assert_messages!(scene.run("publish --to STORE").exits(2), @"
    error: `registry.opentofu.org/acme/widget` and `registry.terraform.io/acme/widget` would be stored in the same repository, `localhost:[PORT]/mirror/acme/widget`
      hint: put `${hostname}` in the template, as in `'HOST/PREFIX/${hostname}/${namespace}/${type}'`
    ");
    assert!(scene.registry.repositories().is_empty());
    scene.run("publish  --to STORE/${hostname}/${namespace}/${type}").success();
    assert_eq!(scene.registry.repositories().len(), 2);
}

#[test]
fn unusable_input_is_named_and_changes_nothing() {
    let scene = Scene::widgets(&["1.0.0"]);
    let utf16: Vec<u8> = "\u{feff}provider \"a\" {}".encode_utf16().flat_map(u16::to_le_bytes).collect();
    let nested = format!("locals {{ a = {}{} }}", "[".repeat(65), "]".repeat(65));
    let mut runs = Vec::new();
    for (file, content) in [
        ("a.tf", &b"\nprovider \"a\" { version = \"^1\" }"[..]),
        ("a.tf", b"module \"m\" { source = \"./gone\" }"),
        ("a.tf.json", b"{\n,}"),
        (".terraform.lock.hcl", b"<<<<<<< HEAD"),
        ("a.tf", &utf16),
        ("a.tf", nested.as_bytes()),
        ("a.tf", &vec![b' '; (16 << 20) + 1]),
    ] {
        scene.sandbox.write(&format!("bad/{file}"), content);
        runs.push(scene.run("publish bad --to STORE").exits(2));
        scene.sandbox.remove("bad");
    }
    assert_messages!(runs, @r#"
    $ tofumirror publish bad --to localhost:[PORT]/mirror
    error: bad/a.tf:2: invalid version constraint `^1`: write comma-separated terms such as `>= 1.2, < 2.0` or `~> 1.2`
      |     provider "a" { version = "^1" }

    $ tofumirror publish bad --to localhost:[PORT]/mirror
    error: bad/a.tf:1: the module `m` has the source `./gone`, but there is no such folder
      hint: correct the source, or skip the root module with `exclude` in the settings file

    $ tofumirror publish bad --to localhost:[PORT]/mirror
    error: bad/a.tf.json:2: invalid JSON: key must be a string at line 2 column 1
      |     ,}

    $ tofumirror publish bad --to localhost:[PORT]/mirror
    error: bad/.terraform.lock.hcl:1: syntax error: expected an argument or a block, in a UTF-8 file
      |     <<<<<<< HEAD

    $ tofumirror publish bad --to localhost:[PORT]/mirror
    error: bad/a.tf:1: the file is not valid UTF-8 (it may be UTF-16 or Latin-1); save it as UTF-8

    $ tofumirror publish bad --to localhost:[PORT]/mirror
    error: bad/a.tf:1: the nesting is over the limit of 64 levels; use fewer nested blocks or brackets
      |     locals { a = [[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]] }

    $ tofumirror publish bad --to localhost:[PORT]/mirror
    error: bad/a.tf:1: the file is over the limit of 16 MiB; split it
    "#);
    scene.sandbox.write("idle/main.tf", "locals {}");
    assert_messages!(scene.run("publish idle --to STORE").exits(2), @"
    error: the set selects nothing, because it requires no provider
      hint: pass a file or folder with a `required_providers` block, or a lock file
    ");
    assert_messages!(scene.run("publish . absent --to STORE").exits(2), @"error: failed to open file `absent`: No such file or directory (os error 2)");
    assert!(scene.origin.traffic().requests().is_empty() && scene.registry.repositories().is_empty());
}

#[test]
fn local_calls_may_be_32_deep() {
    let scene = Scene::widgets(&["1.0.0"]);
    scene.sandbox.require("m33", &[("acme/widget", "1.0.0")]);
    for depth in 0..33 {
        scene.sandbox.write(&format!("m{depth}/main.tf"), format!("module \"m\" {{ source = \"../m{}\" }}", depth + 1));
    }
    assert_eq!(selected(&scene, "m1"), ["widget 1.0.0"]);
    assert_messages!(scene.run("build m0").exits(2), @"error: m0/../m1/../m2/../m3/../m4/../m5/../m6/../m7/../m8/../m9/../m10/../m11/../m12/../m13/../m14/../m15/../m16/../m17/../m18/../m19/../m20/../m21/../m22/../m23/../m24/../m25/../m26/../m27/../m28/../m29/../m30/../m31/../m32/main.tf:1: module calls are nested over 32 deep");
}
