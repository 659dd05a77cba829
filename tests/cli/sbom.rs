//! `sbom`, with programs that real Go compilers built, and syft as the second opinion.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use serde_json::Value;
use testkit::{Habits, Module, Release, tool};

use crate::fronted::fronted;
use crate::messages::assert_messages;
use crate::modules::{call, requires};
use crate::scene::Scene;

const GO_MOD: &str = "module example.test/terraform-provider-widget\ngo 1.16\n\
    require (\n example.test/Plain v2.0.0+incompatible\n example.test/old v1.0.0\n example.test/local v0.1.0\n)\n\
    replace example.test/old => example.test/fork v1.0.1\nreplace example.test/local => ../local\n";
const VENDORED: &str = "# example.test/Plain v2.0.0+incompatible\n## explicit\nexample.test/Plain\n\
    # example.test/local v0.1.0 => ../local\n## explicit\nexample.test/local\n\
    # example.test/old v1.0.0 => example.test/fork v1.0.1\n## explicit\nexample.test/old\n\
    # example.test/old => example.test/fork v1.0.1\n# example.test/local => ../local\n";
const MAIN: &str = "package main\nimport (\n _ \"example.test/Plain\"\n _ \"example.test/local\"\n _ \"example.test/old\"\n)\n\
    func main() {}\n";

/// Builds a program with a plain, a replaced and a local dependency, all vendored.
fn build(scene: &Scene, go: &str, platform: &str, flags: &str) -> PathBuf {
    for (path, text) in [("go.mod", GO_MOD), ("vendor/modules.txt", VENDORED), ("main.go", MAIN)] {
        scene.sandbox.write(&format!("~/source/{path}"), text);
    }
    for name in ["Plain", "old", "local"] {
        scene.sandbox.write(&format!("~/source/vendor/example.test/{name}/a.go"), "package a\n");
    }
    let ((os, arch), output) = (platform.split_once('_').unwrap(), scene.sandbox.path(&format!("~/{go}-{platform}")));
    // Compiling the runtime takes seconds for each platform, so the compiler's cache is kept between runs.
    let cache = Path::new(env!("CARGO_TARGET_TMPDIR")).join("go-cache");
    let variables =
        format!("CGO_ENABLED=0 GOPROXY=off GOTOOLCHAIN=local GOOS={os} GOARCH={arch} GOCACHE='{}'", cache.display());
    let command = format!("'{}' build -mod=vendor {flags} -o '{}'", tool(go).display(), output.display());
    scene.sandbox.sh(&format!("cd ~/source; {variables} {command}")).success();
    output
}

fn packages<'a>(document: &'a Value, name: &'a str) -> impl Iterator<Item = &'a Value> {
    document["components"].as_array().unwrap().iter().filter(move |it| it["name"].as_str().unwrap().ends_with(name))
}

fn property<'a>(component: &'a Value, name: &str) -> Vec<&'a str> {
    let own =
        component["properties"].as_array().unwrap().iter().filter(|it| it["name"] == format!("tofumirror:{name}"));
    own.map(|it| it["value"].as_str().unwrap()).collect()
}

fn dependencies<'a>(document: &'a Value, component: &Value) -> Option<Vec<&'a str>> {
    let entry = document["dependencies"].as_array().unwrap().iter().find(|it| it["ref"] == component["bom-ref"])?;
    Some(entry["dependsOn"].as_array().unwrap().iter().map(|it| it.as_str().unwrap()).collect())
}

/// The package URLs of the Go modules that have a version.
fn syft(scene: &Scene, arguments: &str) -> BTreeSet<String> {
    let found = scene.sandbox.run("syft", &format!("{arguments} --quiet --output json")).success().json();
    let modules = found["artifacts"].as_array().unwrap().iter().filter(|it| it["type"] == "go-module");
    modules.map(|it| it["purl"].as_str().unwrap().to_lowercase()).filter(|purl| purl.contains('@')).collect()
}

#[test]
fn the_modules_are_found_for_each_system_and_in_both_forms() {
    let scene = Scene::with(&[]);
    let mut builds = Vec::new();
    for (go, platform, flags) in [
        ("go", "linux_amd64", "-buildmode=pie"),
        ("go", "darwin_arm64", "-ldflags='-s -w'"),
        ("go", "windows_amd64", "-ldflags='-s -w'"),
        ("go1.17", "linux_386", ""),
        ("go1.17", "darwin_amd64", ""),
        ("go1.17", "windows_386", "-ldflags='-s -w'"),
    ] {
        let (version, program) = (format!("1.{}.0", builds.len()), build(&scene, go, platform, flags));
        scene.origin.add(&Release::new("acme/widget", &version).platforms(&[platform]).binary(&program));
        let stated = scene.sandbox.run(go, "env GOVERSION").success().stdout;
        builds.push((version, stated.trim().trim_start_matches("go").to_owned()));
    }
    scene.sandbox.require(".", &[("acme/widget", "")]);
    scene.sandbox.write("tofumirror.hcl", "latest = \"all\"\nplatforms = [\"all\"]\n");
    scene.run("publish --to STORE").success();
    let document = scene.run("sbom --from STORE").success().lacks("warning").json();
    assert_eq!(packages(&document, "/acme/widget").count(), builds.len());
    for (package, (version, go)) in packages(&document, "/acme/widget").zip(builds) {
        let own = format!("example.test/terraform-provider-widget@v{version}");
        let expected = [
            "example.test/Plain@v2.0.0%2Bincompatible",
            "example.test/fork@v1.0.1",
            "example.test/local",
            &own,
            &format!("stdlib@{go}"),
        ];
        assert_eq!(
            dependencies(&document, package).unwrap(),
            expected.map(|it| format!("pkg:golang/{it}")),
            "{package}"
        );
    }
}

#[test]
fn syft_reads_the_document_and_finds_the_same_modules_in_a_real_program() {
    let (scene, front) = fronted(&[], Habits::default());
    scene.origin.add(&Release::new("acme/widget", "1.0.0").platforms(&["linux_amd64"]).binary(tool("oras")));
    scene.sandbox.require("a", &[("acme/widget", "1.0.0")]);
    scene.sandbox.require("b", &[("acme/widget", "~> 1.0")]);
    scene.run("publish --to STORE --platform linux_amd64").success();
    scene.origin.stop();
    front.traffic().reset();
    let run = scene.run("sbom --from STORE --layout empty").success();
    assert_eq!(front.traffic().count(|request| request.method == "GET" && request.path.contains("/blobs/")), 1);
    assert_eq!(property(packages(&run.json(), "/acme/widget").next().unwrap(), "root"), ["a", "b"]);
    assert_eq!(scene.run("sbom --from STORE").success().stdout, run.stdout);

    scene.sandbox.write("sbom.json", &run.stdout);
    let mut expected = syft(&scene, &format!("scan --from file {}", tool("oras").canonicalize().unwrap().display()));
    let mut found = syft(&scene, "convert sbom.json");
    // syft guesses the version of the main module.
    for modules in [&mut expected, &mut found] {
        modules.retain(|purl| !purl.starts_with("pkg:golang/oras.land/oras@"));
    }
    assert!(expected.len() > 10 && expected.iter().any(|purl| purl.starts_with("pkg:golang/stdlib@")), "{expected:?}");
    assert_eq!(found, expected);
}

#[test]
fn a_program_without_build_information_is_marked_and_every_kind_is_listed() {
    let scene = Scene::with_git_hosts(&[]);
    let assets = scene.origin.add(&Release::new("acme/widget", "1.0.0"));
    scene.origin.add_module(&Module::new("acme/net/aws", "1.0.0").file("main.tf", &requires("acme/widget", "1.0.0")));
    let commit = scene.commit("net", "v1", &[("main.tf", &call("net", "acme/net/aws", "1.0.0"))]);
    scene.calls("app", &["github.com/acme/net?ref=v1"]);
    scene.add_tofu("tofumirror.hcl", &["1.11.5"], r#"["1.11.5"]"#);
    let published = scene.run("publish --modules=all --to STORE --json").success().json();
    let run = scene.run("sbom --modules=all --from STORE").success();
    let document =
        run.stderr_has("not examined for linux_amd64, linux_arm64: no Go build information was found").json();

    let widget = packages(&document, "/acme/widget").next().unwrap();
    assert_eq!(widget["hashes"][0]["content"], assets.packages["linux_amd64"].sha256);
    assert_eq!(property(widget, "h1"), [published["items"][2]["h1"]["linux_amd64"].as_str().unwrap()]);
    assert_eq!(property(widget, "signer"), [Release::publisher().fingerprint()]);
    assert_eq!((property(widget, "examined"), dependencies(&document, widget)), (vec!["false"], None));
    let unknown = &document["compositions"][0];
    assert!(unknown["aggregate"] == "unknown" && unknown["dependencies"].as_array().unwrap().len() == 4, "{unknown}");
    assert_eq!(property(packages(&document, "github.com/acme/net").next().unwrap(), "commit"), [commit]);
    for name in ["/acme/widget", "/acme/net/aws", "github.com/acme/net"] {
        assert_eq!(property(packages(&document, name).next().unwrap(), "root"), ["app"]);
    }
    let unread = scene.run("sbom --modules=false --from STORE").success().json();
    assert!(property(&unread["metadata"], "omitted")[0].contains("`app`"), "{unread}");
    let everything = scene.run("sbom --all --from STORE").success().json();
    assert_eq!(everything["dependencies"], document["dependencies"]);
}

#[test]
fn the_program_of_tofu_and_of_a_filesystem_mirror_is_examined() {
    let scene = Scene::with(&[]);
    let program = build(&scene, "go", "linux_amd64", "-buildmode=pie");
    scene.add_tofu_with(Some(&program), "tofumirror.hcl", &["1.11.5"], r#"["1.11.5"]"#);
    scene.run("build").success();
    let folder = "files/registry.opentofu.org/acme/widget/1.0.0/linux_amd64";
    scene.sandbox.write(&format!("{folder}/terraform-provider-widget_v1.0.0"), std::fs::read(program).unwrap());
    for store in [".tofumirror", "./files"] {
        scene
            .run(&format!("sbom --from {store}"))
            .success()
            .stdout_has("example.test/fork@v1.0.1")
            .lacks("not examined");
    }
}

#[test]
fn only_the_program_that_tofu_runs_counts_and_only_with_its_modules() {
    let scene = Scene::widgets(&["1.0.0", "2.0.0"]);
    let release = |version| Release::new("acme/widget", version).platforms(&["linux_amd64"]);
    let program = build(&scene, "go", "linux_amd64", "-buildmode=pie");
    scene.origin.add(&release("1.0.0").binary(program).entry("././terraform-provider-widget_v0", "#!/bin/sh\n"));
    scene.sandbox.write("~/plain/main.go", "package main\nfunc main() {}\n");
    let without_modules = format!("cd ~/plain; GO111MODULE=off CGO_ENABLED=0 '{}' build", tool("go1.17").display());
    scene.sandbox.sh(&without_modules).success();
    scene.origin.add(&release("2.0.0").binary(scene.sandbox.path("~/plain/plain")));
    scene.run("build --platform linux_amd64").success();
    let run = scene.run("sbom --from .tofumirror").success().stdout_has("stdlib@1.17").lacks("example.test");
    assert_messages!(run, @"
    warning: registry.opentofu.org/acme/widget 1.0.0: not examined for linux_amd64: no Go build information was found in the program, so a scan cannot find anything in it
    warning: registry.opentofu.org/acme/widget 2.0.0: not examined for linux_amd64: the program has no readable list of Go modules, so a scan cannot find anything in it
    2 present
    ");
}

#[test]
fn what_is_missing_damaged_or_denied_fails_the_run_and_is_named_in_the_document() {
    let scene = Scene::mirrored_widgets(&["1.0.0", "2.0.0"]);
    scene.sandbox.require("app", &[("acme/absent", "1.0.0")]);
    scene.sandbox.write("tofumirror.hcl", "provider \"acme/widget\" { deny = [\"2.0.0\"] }\n");
    let document = scene.run("sbom --from STORE").exits(1).json();
    assert_eq!(document["compositions"][0]["aggregate"], "incomplete");
    assert!(matches!(property(&document["metadata"], "omitted")[..], [only] if only.contains("acme/absent 1.0.0")));
    let widgets: Vec<_> = packages(&document, "/acme/widget").collect();
    assert!(property(widgets[0], "error").is_empty() && property(widgets[2], "error")[0].contains("denied"));

    scene.sandbox.require("range", &[("acme/widget", ">= 1.0")]);
    let by_range = scene.run("sbom range --settings tofumirror.hcl --from STORE").exits(1).json();
    assert_eq!(property(packages(&by_range, "/acme/widget").nth(2).unwrap(), "root"), ["range"]);
    let unconfirmed = scene.run("sbom versions.tf --require-signatures --from STORE").exits(3).json();
    assert_eq!(packages(&unconfirmed, "/acme/widget").count(), 4);

    scene.registry.damage_blob(&format!("sha256:{}", widgets[0]["hashes"][0]["content"].as_str().unwrap()));
    let document = scene.run("sbom --from STORE").exits(3).json();
    assert_eq!(
        property(packages(&document, "/acme/widget").next().unwrap(), "not-examined"),
        ["the package could not be read"]
    );
}
