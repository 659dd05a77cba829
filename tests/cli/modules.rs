//! `--modules`: which modules are selected, how they are copied, and how they are installed.

use testkit::{Archive, Front, Module, Release, Request};

use crate::messages::assert_messages;
use crate::scene::Scene;
use crate::serve::Served;

const NET: &str = "mirror/modules/acme/net/aws";

/// A `module` block. An empty constraint is left out.
pub(crate) fn call(name: &str, source: &str, constraint: &str) -> String {
    let version = if constraint.is_empty() { String::new() } else { format!("  version = \"{constraint}\"\n") };
    format!("module \"{name}\" {{\n  source = \"{source}\"\n{version}}}\n")
}

pub(crate) fn requires(source: &str, constraint: &str) -> String {
    format!(
        "terraform {{\n  required_providers {{\n    it = {{ source = \"{source}\", version = \"{constraint}\" }}\n  }}\n}}\n"
    )
}

fn net(version: &str, value: &str) -> Module {
    Module::new("acme/net/aws", version).file("main.tf", &format!("output \"value\" {{ value = \"{value}\" }}\n"))
}

/// The origin has these modules, and the root calls `acme/net/aws`.
fn calling(constraint: &str, modules: &[Module]) -> Scene {
    let scene = Scene::with(&[]);
    for module in modules {
        scene.origin.add_module(module);
    }
    scene.sandbox.write("main.tf", call("net", "acme/net/aws", constraint));
    scene
}

/// `address version` of each item, without the host.
pub(crate) fn selected(run: &testkit::Output) -> Vec<String> {
    let pairs = run.column("address").into_iter().zip(run.column("version"));
    let mut names: Vec<_> =
        pairs.map(|(address, version)| format!("{} {version}", address.split_once('/').unwrap().1)).collect();
    names.sort();
    names
}

/// The root calls `top`, which calls a folder of `mid`, which calls `leaf`, whose registry names a folder of its archive.
fn chain() -> Scene {
    let scene = Scene::with(&[]);
    let relay = |name: &str| format!("output \"value\" {{ value = module.{name}.value }}\n");
    let top = Module::new("Acme/top/aws", "v1.2.0")
        .file("main.tf", &(call("inner", "./inner", "") + &relay("inner")))
        .file("inner/main.tf", &(call("mid", "acme/mid/aws//parts/a", "~> 2.0") + &relay("mid")))
        .file("examples/main.tf", &call("unused", "acme/absent/aws", ""));
    let mid = Module::new("acme/mid/aws", "2.1.0")
        .file("main.tf", &requires("acme/unused", "1.0.0"))
        .file("parts/a/main.tf", &(call("leaf", "acme/leaf/aws//deep", "3.0.0") + &relay("leaf")));
    let leaf = Module::new("acme/leaf/aws", "3.0.0")
        .file("src/deep/main.tf", "output \"value\" { value = file(\"${path.module}/../../data.txt\") }\n")
        .file("data.txt", "from the leaf");
    for module in [top, mid.by_tag().in_header(), leaf.archive(Archive::TarGz).subdirectory("src")] {
        scene.origin.add_module(&module);
    }
    scene.sandbox.write("main.tf", call("top", "Acme/top/aws", ">= 1.0") + &relay("top"));
    scene
}

#[test]
fn nested_modules_are_exported_and_install_with_their_sources_unchanged() {
    let scene = chain();
    let exported = scene.run("export --modules --for both --json --output b.tar").success();
    assert_eq!(exported.column("kind"), ["module"; 6]);
    scene.origin.stop();
    let registry = "STORE/${hostname}/${namespace}/${type}";
    assert_eq!(
        scene.run(&format!("import b.tar --json --to {registry}")).success().column("digest"),
        exported.column("digest")
    );

    for store in ["b.tar", registry] {
        let served = Served::start(&scene, store);
        for program in ["tofu", "terraform"] {
            let config = format!("config . --modules --for {program} --from https://{}/providers/", served.host);
            scene.sandbox.configure(&scene.run(&config).success().stdout);
            scene.sandbox.run(program, "init").success();
            scene.sandbox.run(program, "plan").success().stdout_has("from the leaf");
            scene.sandbox.remove(".terraform");
        }
    }
}

#[test]
fn a_modules_providers_join_the_set_as_tofu_would_select_them() {
    let scene = Scene::with(&[
        ("acme/widget", "1.0.0"),
        ("acme/widget", "1.5.0"),
        ("acme/widget", "2.0.0"),
        ("acme/gadget", "1.0.0"),
    ]);
    scene.origin.add(&Release::new("hashicorp/implied", "1.0.0"));
    let inner = requires("acme/gadget", "1.0.0") + "resource \"implied_thing\" \"a\" {}\n";
    scene.origin.add_module(&Module::new("acme/inner/aws", "1.0.0").file("main.tf", &inner));
    let outer = requires("acme/widget", "< 2.0") + &call("inner", "acme/inner/aws", "");
    scene.origin.add_module(&Module::new("acme/net/aws", "1.0.0").file("main.tf", &outer));
    scene.sandbox.require(".", &[("acme/widget", ">= 1.0")]);
    scene.sandbox.write("main.tf", call("net", "acme/net/aws", ""));

    let without = scene.run("publish --modules=false --dry-run --json --to STORE").success();
    assert_messages!(without, @"
    plan: registry.opentofu.org/acme/widget 2.0.0: fetch and verify the packages for linux_amd64, linux_arm64; copy the packages for linux_amd64, linux_arm64; create the tag
    warning: 1 module call was skipped (main.tf:1), so those modules and the providers that only they require are left out; to include them, remove `modules = false` or `--modules=false`
    1 added (dry run: nothing was changed)
    ");
    assert_eq!(selected(&without), ["acme/widget 2.0.0"]);
    let expected = [
        "acme/gadget 1.0.0",
        "acme/inner/aws 1.0.0",
        "acme/net/aws 1.0.0",
        "acme/widget 1.5.0",
        "hashicorp/implied 1.0.0",
    ];
    assert_eq!(selected(&scene.run("publish --modules --dry-run --json --to STORE").success()), expected);
    assert!(scene.registry.repositories().is_empty() && !scene.sandbox.path("~/.cache/tofumirror").exists());
    assert_eq!(selected(&scene.run("publish --modules --json --to STORE").success()), expected);
    scene.sandbox.use_mirror(&scene.store());
    scene.sandbox.tofu("init").success().stdout_has("acme/widget v1.5.0");
}

#[test]
fn versions_are_chosen_by_the_rules_for_modules() {
    let versions = ["v1.0.0", "1.9.0", "1.10.0", "2.0.0", "3.0.0-rc1", "4.0.0+b"];
    let scene = calling("", &versions.map(|version| net(version, version).archive(Archive::Zip)));
    for (constraint, expected) in [
        ("", "4.0.0+b"),
        ("~> 1.0", "1.10.0"),
        ("~> 1, < 4", "2.0.0"),
        ("v1.0", "1.0.0"),
        ("3.0.0-rc1", "3.0.0-rc1"),
        ("4.0.0", "4.0.0+b"),
    ] {
        scene.sandbox.write("main.tf", call("net", "acme/net/aws", constraint));
        assert_eq!(scene.run("publish --modules --json --to STORE").success().column("version"), [expected]);
    }
    scene.sandbox.write("main.tf", call("net", "acme/net/aws", "> 5"));
    assert_messages!(scene.run("publish --modules --to STORE").exits(1), @"
    error: registry.opentofu.org/acme/net/aws: no version matches `> 5` (main.tf:1); the newest available is 4.0.0+b
    publishing to `localhost:[PORT]/mirror`
    1 failed
    ");
}

#[test]
fn tofu_installs_by_the_oci_source_that_the_report_shows() {
    let nested = Module::new("acme/net/aws", "1.0.0+b").file("src/main.tf", "output \"value\" { value = \"nested\" }");
    for (module, expected, flags) in [
        (net("1.0.0", "plain"), "plain", ""),
        (nested.subdirectory("src"), "nested", "--modules-to STORE/flat-${namespace}-${name}-${system}"),
    ] {
        let scene = calling("", &[module]);
        let source =
            scene.run(&format!("publish --modules --json {flags} --to STORE")).success().column("source").remove(0);
        scene.run(&format!("list --modules {flags} --from STORE")).success().stdout_has(&source);
        assert_eq!(source.contains("/flat-acme-net-aws"), !flags.is_empty());
        scene.origin.stop();
        scene.sandbox.write("main.tf", call("net", &source, "") + "output \"value\" { value = module.net.value }");
        scene.sandbox.tofu("init").success();
        scene.sandbox.tofu("plan").success().stdout_has(expected);
    }
}

#[test]
fn a_rerun_fetches_and_writes_nothing_even_on_an_empty_runner() {
    let scene = chain();
    let front = Front::start(&scene.registry);
    let publish = format!("publish --modules --json --to {}", front.store("mirror"));
    let first = scene.run(&publish).success();
    assert_eq!(selected(&first), ["acme/leaf/aws 3.0.0", "acme/mid/aws 2.1.0", "acme/top/aws 1.2.0"]);
    // Three manifests, three zips and the config: the downloaded archive is not kept.
    assert_eq!(std::fs::read_dir(scene.sandbox.path("~/.cache/tofumirror/blobs/sha256")).unwrap().count(), 7);
    scene.origin.traffic().reset();
    scene.run("export --modules --output b.tar").success();
    scene.sandbox.forget_downloads();
    front.traffic().reset();

    let second = scene.run(&publish).success();
    assert_eq!(second.column("status"), ["unchanged"; 3]);
    assert_eq!(second.column("digest"), first.column("digest"));
    assert_eq!(scene.origin.traffic().count(|request| !request.path.contains("/modules/")), 0);
    assert_eq!(front.traffic().count(Request::is_write), 0);
}

#[test]
fn a_pinned_module_needs_no_origin_and_a_missing_zip_is_restored() {
    let scene = calling("1.0.0", &[net("1.0.0", "a")]);
    let report = scene.run("publish --modules --json --to STORE").success().json();
    let zip = report["items"][0]["packages"][0]["digest"].as_str().unwrap();
    scene.registry.delete_blob(NET, zip);
    scene.sandbox.forget_downloads();
    assert_messages!(scene.run("verify --modules --from STORE").exits(1), @"
    error: registry.opentofu.org/acme/net/aws 1.0.0: `localhost:[PORT]/mirror/modules/acme/net/aws:1.0.0` is missing its package
      hint: run `tofumirror publish` again to restore it, or import the bundle that has it
    1 failed
    ");
    assert_eq!(scene.run("publish --modules --json --to STORE").success().column("status"), ["updated"]);
    scene.registry.assert_whole(NET);

    scene.origin.stop();
    scene.sandbox.forget_downloads();
    assert_eq!(scene.run("publish --modules --json --to STORE").success().column("status"), ["unchanged"]);
}

#[test]
fn content_that_changed_upstream_is_a_conflict() {
    let deliveries: [fn(Module) -> Module; 3] = [|it| it, Module::by_tag, |it| it.archive(Archive::Zip)];
    let mut runs = Vec::new();
    for (number, deliver) in deliveries.into_iter().enumerate() {
        let scene = calling("~> 1.0", &[deliver(net("1.0.0", "old"))]);
        let before = scene.run("publish --modules --json --to STORE").success().column("digest");
        scene.run("verify --modules --upstream --from STORE").success();
        scene.origin.add_module(&deliver(net("1.0.0", "new")));
        runs.push(scene.run("verify --modules --upstream --from STORE").exits(3));
        if number == 0 {
            // Only a commit shows the change without a fetch.
            assert_eq!(scene.run("publish --modules --json --to STORE").exits(3).column("status"), ["conflict"]);
        }
        scene.run("export --modules --layout fresh --output b.tar").success();
        runs.push(scene.run("import b.tar --to STORE").exits(3));
        assert_eq!(scene.registry.digest(NET, "1.0.0").as_ref(), before.first());
    }
    assert_messages!(runs, @"
    $ tofumirror verify --modules --upstream --from localhost:[PORT]/mirror
    error: registry.opentofu.org/acme/net/aws 1.0.0: the package has changed at its origin since it was mirrored in `localhost:[PORT]/mirror/modules/acme/net/aws:1.0.0` as sha256:[SHA256]
      hint: the mirror keeps what it has; ask the publisher whether the release was rebuilt, and why
    1 conflict

    $ tofumirror import b.tar --to localhost:[PORT]/mirror
    error: registry.opentofu.org/acme/net/aws 1.0.0: `localhost:[PORT]/mirror/modules/acme/net/aws:1.0.0` already has a package (sha256:[SHA256]) that differs from the source's, and a published version never changes
      hint: the tag was left as it is; ask the publisher whether the release was rebuilt, or, if the content is your own, release a new version
    publishing to `localhost:[PORT]/mirror`
    1 conflict

    $ tofumirror verify --modules --upstream --from localhost:[PORT]/mirror
    error: registry.opentofu.org/acme/net/aws 1.0.0: the package has changed at its origin since it was mirrored in `localhost:[PORT]/mirror/modules/acme/net/aws:1.0.0` as sha256:[SHA256]
      hint: the mirror keeps what it has; ask the publisher whether the release was rebuilt, and why
    1 conflict

    $ tofumirror import b.tar --to localhost:[PORT]/mirror
    error: registry.opentofu.org/acme/net/aws 1.0.0: `localhost:[PORT]/mirror/modules/acme/net/aws:1.0.0` already has a package (sha256:[SHA256]) that differs from the source's, and a published version never changes
      hint: the tag was left as it is; ask the publisher whether the release was rebuilt, or, if the content is your own, release a new version
    publishing to `localhost:[PORT]/mirror`
    1 conflict

    $ tofumirror verify --modules --upstream --from localhost:[PORT]/mirror
    error: registry.opentofu.org/acme/net/aws 1.0.0: the package has changed at its origin since it was mirrored in `localhost:[PORT]/mirror/modules/acme/net/aws:1.0.0` as sha256:[SHA256]
      hint: the mirror keeps what it has; ask the publisher whether the release was rebuilt, and why
    1 conflict

    $ tofumirror import b.tar --to localhost:[PORT]/mirror
    error: registry.opentofu.org/acme/net/aws 1.0.0: `localhost:[PORT]/mirror/modules/acme/net/aws:1.0.0` already has a package (sha256:[SHA256]) that differs from the source's, and a published version never changes
      hint: the tag was left as it is; ask the publisher whether the release was rebuilt, or, if the content is your own, release a new version
    publishing to `localhost:[PORT]/mirror`
    1 conflict
    ");
}

#[test]
fn list_verify_check_and_prune_handle_modules() {
    let scene =
        calling("1.0.0", &["1.0.0", "1.1.0", "1.2.0"].map(|version| net(version, version).archive(Archive::Zip)));
    let mut runs = Vec::new();
    for version in ["1.0.0", "1.1.0", "1.2.0"] {
        scene.sandbox.write("main.tf", call("net", "acme/net/aws", version));
        runs.push(scene.run("check . --modules --from STORE").exits(1));
        scene.run("publish --modules --to STORE --layout .tofumirror").success();
        scene.run("check . --modules --from STORE").success();
    }
    assert_messages!(runs, @"
    $ tofumirror check . --modules --from localhost:[PORT]/mirror
    error: registry.opentofu.org/acme/net/aws: the mirror does not have it; it would be in `localhost:[PORT]/mirror/modules/acme/net/aws`, and main.tf:1 needs it
      hint: run `tofumirror publish` on this root module
    checked 1 root module: 1 missing

    $ tofumirror check . --modules --from localhost:[PORT]/mirror
    error: registry.opentofu.org/acme/net/aws: no version matches `1.1.0` (main.tf:1); the newest available is 1.0.0
      hint: run `tofumirror publish` on this root module
    checked 1 root module: 1 missing

    $ tofumirror check . --modules --from localhost:[PORT]/mirror
    error: registry.opentofu.org/acme/net/aws: no version matches `1.2.0` (main.tf:1); the newest available is 1.1.0
      hint: run `tofumirror publish` on this root module
    checked 1 root module: 1 missing
    ");
    for store in ["STORE", ".tofumirror"] {
        let listed = scene.run(&format!("list --modules --json --from {store}")).success();
        assert_eq!(listed.column("version"), ["1.0.0", "1.1.0", "1.2.0"]);
        scene.run(&format!("verify . --modules --deep --from {store}")).success();
        let pruned = scene.run(&format!("prune . --modules --keep 2 --yes --json --from {store}")).success();
        assert_eq!(pruned.column("status"), ["deleted", "kept"]);
    }
    assert_eq!(scene.registry.tags(NET), ["1.1.0", "1.2.0"]);
    let layer = &scene.registry.manifest(NET, "1.2.0")["layers"][0];
    scene.registry.damage_blob(layer["digest"].as_str().unwrap());
    scene.run("verify --modules --deep --retries 0 --from STORE").exits(3);
}

#[test]
fn a_delta_leaves_out_a_modules_zip() {
    let scene = calling("1.0.0", &[net("1.0.0", "a")]);
    scene.run("export --modules --output 1.tar").success();
    scene.run("export --modules --since 1.tar --output 2.tar").success();
    assert_messages!(scene.run("import 2.tar --to STORE").exits(1), @"
    error: registry.opentofu.org/acme/net/aws 1.0.0: the bundle is incremental (a delta) and omits what the destination does not have: the zip (sha256:[SHA256])
      hint: import the earlier bundle first, or export again with `--since` and the destination's `list --json`
    publishing to `localhost:[PORT]/mirror`
    1 failed
    ");
    assert!(scene.registry.tags(NET).is_empty());
    scene.run("import 1.tar --to STORE").success();
    scene.run("import 2.tar --to STORE").success().stdout_has("unchanged");
    scene.run("publish . --modules --from 2.tar --layout fresh --to STORE").success().stdout_has("unchanged");

    scene.sandbox.write("inside.json", scene.run("list --modules --json --from STORE").success().stdout);
    scene.run("export --modules --from STORE --since inside.json --output 3.tar").success();
    scene.sandbox.sh("cmp 2.tar 3.tar").success();
    assert_messages!(scene.run("export --modules --format filesystem-mirror --output tree").success(), @"
    warning: `registry.opentofu.org/acme/net/aws` is left out, because a filesystem mirror contains only providers
    nothing to report; wrote `tree`
    ");
}

#[test]
fn each_call_that_is_not_mirrored_is_reported_with_its_file_and_line() {
    let calls = call("archive", "https://example.com/r.zip", "")
        + "module \"computed\" {\n  source = var.source\n}\n"
        + &call("above", "../beside", "")
        + &call("itself", "acme/net/aws", "1.0.0");
    let scene = calling("1.0.0", &[Module::new("acme/net/aws", "1.0.0").file("main.tf", &calls)]);
    let run = scene.run("publish --modules --to STORE").exits(1);
    assert_messages!(run, @"
    error: .: registry.opentofu.org/acme/net/aws 1.0.0//main.tf:1: the module `archive` is not mirrored, because only registry and git sources can be mirrored, not HTTP, S3, GCS or Mercurial
    error: .: registry.opentofu.org/acme/net/aws 1.0.0//main.tf:4: the module `computed` is not mirrored, because its source or version cannot be computed: `var.source` is not declared
    error: .: registry.opentofu.org/acme/net/aws 1.0.0//main.tf:7: the module `above` is not mirrored, because its source is outside the package
      hint: if consumers can reach its host, add that to `direct` in the settings file; otherwise publish a copy with `tofumirror release module`
      hint: make it depend only on constants, locals, variables and files in the checkout
    publishing to `localhost:[PORT]/mirror`
    1 added, 3 failed
    ");
}

#[test]
fn one_bad_module_does_not_stop_the_rest() {
    let scene = calling("1.0.0", &[net("1.0.0", "a")]);
    scene.origin.add_module(&Module::new("acme/broken/aws", "1.0.0").file("main.tf", "module \"a\" {\n"));
    let others =
        call("a", "acme/absent/aws", "") + &call("b", "acme/broken/aws", "") + &call("c", "acme/net/aws//typo", "");
    scene.sandbox.write("others.tf", others);
    let run = scene.run("publish --modules --to STORE").exits(1);
    assert_messages!(run, @r#"
    error: registry.opentofu.org/acme/absent/aws: `registry.opentofu.org` has no such module
    error: registry.opentofu.org/acme/broken/aws 1.0.0: registry.opentofu.org/acme/broken/aws 1.0.0//main.tf:1: a block or bracket opened here is not closed; add the closing one
      |     module "a" {
    error: registry.opentofu.org/acme/net/aws 1.0.0: the package has no folder `typo`, which others.tf:7 calls
      hint: check the `source` argument
    publishing to `localhost:[PORT]/mirror`
    1 added, 3 failed
    "#);
    assert_messages!(run, @r#"
    error: registry.opentofu.org/acme/absent/aws: `registry.opentofu.org` has no such module
    error: registry.opentofu.org/acme/broken/aws 1.0.0: registry.opentofu.org/acme/broken/aws 1.0.0//main.tf:1: a block or bracket opened here is not closed; add the closing one
      |     module "a" {
    error: registry.opentofu.org/acme/net/aws 1.0.0: the package has no folder `typo`, which others.tf:7 calls
      hint: check the `source` argument
    publishing to `localhost:[PORT]/mirror`
    1 added, 3 failed
    "#);
    assert_eq!(scene.registry.repositories(), [NET]);
}

#[test]
fn calls_stop_at_32_deep() {
    let deep = (0..40).fold(net("1.0.0", "").file("next.tf", &call("next", "./0", "")), |module, level| {
        module.file(&format!("{level}/main.tf"), &call("next", &format!("../{}", level + 1), ""))
    });
    let run = calling("", &[deep]).run("publish --modules --to STORE");
    assert_messages!(run.exits(1), @"
    error: registry.opentofu.org/acme/net/aws 1.0.0: registry.opentofu.org/acme/net/aws 1.0.0//30/main.tf:1: module calls are nested over 32 deep
    publishing to `localhost:[PORT]/mirror`
    1 added, 1 failed
    ");
}
