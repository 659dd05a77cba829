//! `tofumirror.hcl`, the variables and flags that win over it, and how a store is written.

use testkit::{Key, Output, Release};

use crate::scene::Scene;
use crate::widget::REPOSITORY;

fn run_with(scene: &Scene, variables: &[(&str, &str)], arguments: &str) -> Output {
    let command = scene.sandbox.command("tofumirror").args(&arguments.replace("STORE", &scene.store()));
    let set = |command: testkit::Command, (name, value): &(&str, &str)| {
        command.env(&format!("TOFUMIRROR_{name}"), value.replace("STORE", &scene.store()))
    };
    variables.iter().fold(command, set).run()
}

#[test]
fn the_settings_beside_a_set_give_destination_platforms_and_keys() {
    let scene = Scene::with(&[("acme/gadget", "1.0.0"), ("acme/widget", "1.0.0")]);
    let settings = format!(
        r#"to           = "{}/${{namespace}}/${{type}}"
           platforms    = ["darwin_arm64", "linux_amd64"]
           signing_keys = ["{}"]
           provider "acme/widget" {{ platforms = ["linux_arm64"] }}
           provider "acme/misspelt" {{}}"#,
        scene.store(),
        Release::publisher().fingerprint()
    );
    scene.sandbox.write("set/tofumirror.hcl", settings);
    scene.sandbox.write("set/versions.tf", scene.sandbox.read("versions.tf"));
    for set in ["set", "set/versions.tf"] {
        let report = scene.run(&format!("publish {set} --json")).success().stderr_has("set/tofumirror.hcl:5");
        assert_eq!(report.column("platforms"), [r#"["darwin_arm64","linux_amd64"]"#, r#"["linux_arm64"]"#]);
    }
    assert_eq!(scene.run("verify set --json").success().column("signature"), ["pinned"; 2]);
}

#[test]
fn flags_win_over_variables_and_variables_over_the_file() {
    let scene = Scene::widgets(&["1.0.0"]);
    scene.sandbox.write("tofumirror.hcl", format!("to = \"{}/file\"\nplatforms = [\"linux_amd64\"]", scene.store()));
    let variables = [("TO", "STORE/variable"), ("PLATFORM", "darwin_amd64,linux_arm64")];
    run_with(&scene, &[("TO", ""), ("PLATFORM", ""), ("DRY_RUN", "")], "publish").success();
    run_with(&scene, &variables, "publish").success();
    run_with(&scene, &variables, "publish --to STORE/flag --platform darwin_arm64").success();
    let platforms = |prefix| scene.registry.platforms(&format!("mirror/{prefix}/acme/widget"), "1.0.0").join(",");
    assert_eq!(
        ["file", "variable", "flag"].map(platforms),
        ["linux_amd64", "darwin_amd64,linux_arm64", "darwin_arm64"]
    );

    // The commands that read look where `publish` wrote.
    run_with(&scene, &[("TO", "")], "list").success().stdout_has("/file/");
    run_with(&scene, &variables, "list").success().stdout_has("/variable/");
    run_with(&scene, &[("TO", "STORE/variable"), ("FROM", "STORE/flag")], "list").success().stdout_has("/flag/");
}

#[test]
fn a_boolean_setting_in_the_file_can_be_turned_off_and_on_again() {
    let scene = Scene::widgets(&["1.0.0"]);
    scene.origin.add(&Release::new("acme/widget", "1.0.0").offer(&[]));
    scene.sandbox.write("tofumirror.hcl", "require_signatures = true");
    for (variable, flag, code) in
        [("", "", 3), ("false", "", 0), ("0", "--require-signatures", 3), ("1", "--require-signatures=false", 0)]
    {
        run_with(&scene, &[("REQUIRE_SIGNATURES", variable)], &format!("build --dry-run {flag}")).exits(code);
    }
}

#[test]
fn a_mistake_is_shown_with_its_file_line_and_text() {
    let scene = Scene::widgets(&["1.0.0"]);
    for (line, cause) in [
        ("platform = [\"linux_amd64\"]", "unknown key `platform`"),
        ("provider \"acme/widget\" { to = \"a\" }", "unknown key `to`"),
        ("platforms = [\"linux/amd64\"]", "linux_amd64"),
        ("latest = 0", "at least 1"),
        ("signing_keys = [\"34365D9472D7468F\"]", "full fingerprint"),
        ("to = \"localhost:1/${name}\"", "unknown variable"),
    ] {
        scene.sandbox.write("tofumirror.hcl", format!("# ours\n{line}\n"));
        scene.run("build").exits(2).stderr_has("tofumirror.hcl:2: ").stderr_has(cause).stderr_has(line);
    }
    scene.run("build --settings absent.hcl").exits(2).stderr_has("absent.hcl");
}

#[test]
fn two_settings_files_are_an_error_until_one_is_chosen() {
    let scene = Scene::widgets(&["1.0.0"]);
    for folder in ["a", "b"] {
        scene.sandbox.require(folder, &[("acme/widget", "1.0.0")]);
        scene
            .sandbox
            .write(&format!("{folder}/tofumirror.hcl"), format!("signing_keys = [\"{}\"]", Key::plain().fingerprint()));
    }
    scene.run("build a b").exits(2).stderr_has("a/tofumirror.hcl").stderr_has("b/tofumirror.hcl");
    scene.run("build --dry-run").success().stderr_has("`a/tofumirror.hcl` is ignored");
    scene.run("check . --set a").success();
    scene.sandbox.write("tofumirror.hcl", "");
    scene.run("build").exits(2).stderr_has("--settings");
    scene.run("build --settings tofumirror.hcl").success().lacks("warning");
}

#[test]
fn pinned_keys_apply_however_an_editor_saved_the_file() {
    let scene = Scene::widgets(&["1.0.0"]);
    let settings = format!("# Ours\nsigning_keys = [\"{}\"]\n", Key::plain().fingerprint());
    for saved in [format!("\u{feff}{settings}"), settings.replace('\n', "\r\n"), settings.replace('\n', "\r")] {
        scene.sandbox.write("tofumirror.hcl", saved);
        scene.run("build --dry-run").exits(3).stderr_has("`signing_keys` allows only");
    }
}

#[test]
fn a_path_in_the_settings_is_relative_to_the_settings_file() {
    let scene = Scene::widgets(&["1.0.0"]);
    scene.sandbox.write("conf/settings.hcl", "to = \"./store\"");
    scene.run("publish --settings conf/settings.hcl").success();
    assert!(scene.sandbox.path("conf/store/index.json").exists());
}

#[test]
fn every_spelling_of_a_store_leads_to_the_same_place() {
    let scene = Scene::mirrored_widgets(&["1.0.0"]);
    for store in ["oci://STORE", "STORE/", "STORE/${namespace}/${type}", "oci://STORE/{namespace}/{type}"] {
        assert_eq!(scene.run(&format!("publish --to {store} --json")).success().column("status"), ["unchanged"]);
    }
    assert_eq!(scene.registry.repositories(), [REPOSITORY]);
    for path in ["plain", "plain-too/below", "./with.dot", &scene.sandbox.path("absolute").display().to_string()] {
        scene.run(&format!("publish --to {path}")).success();
        assert!(scene.sandbox.path(path).join("oci-layout").exists());
    }
}

#[test]
fn a_misspelt_store_is_refused_with_the_right_spelling() {
    let scene = Scene::widgets(&["1.0.0"]);
    for (store, advice) in [
        ("\"STORE/${namespace-}/${type-}\"", "single quotes"),
        ("\"STORE/${namespace-}-${type-}\"", "single quotes"),
        ("https://STORE", "leave out `https://`"),
        ("http://STORE", "--plain-http"),
        ("STORE:latest", "cannot have a tag"),
        ("STORE/Upper", "`upper`"),
        ("'mirror/${type}'", "must start with `host`"),
        ("set.tar", "export --output"),
        ("user:hunter2@STORE", "TOFUMIRROR_PASSWORD"),
    ] {
        let publish = format!("tofumirror publish --to {}", store.replace("STORE", &scene.store()));
        assert!(!scene.sandbox.sh(&publish).exits(2).stderr_has(advice).stderr.contains("hunter2"));
    }
    scene.run("publish").exits(2).stderr_has("`--to STORE`");
    assert!(scene.registry.repositories().is_empty());
}
