//! `tofumirror.hcl`, the variables and flags that win over it, and how a store is written.

use testkit::{Key, Output, Release};

use crate::messages::assert_messages;
use crate::scene::Scene;
use crate::widget::REPOSITORY;

fn run_with(scene: &Scene, variables: &[(&str, &str)], arguments: &str) -> Output {
    let command = scene.sandbox.command("tofumirror").args(&scene.with_store(arguments));
    let set = |command: testkit::Command, (name, value): &(&str, &str)| {
        command.env(&format!("TOFUMIRROR_{name}"), scene.with_store(value))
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
    let mut runs = Vec::new();
    for set in ["set", "set/versions.tf"] {
        let report = scene.run(&format!("publish {set} --json")).success();
        runs.push(report.clone());
        assert_eq!(report.column("platforms"), [r#"["darwin_arm64","linux_amd64"]"#, r#"["linux_arm64"]"#]);
    }
    assert_messages!(runs, @"
    $ tofumirror publish set --json
    warning: set/tofumirror.hcl:5: the set has no provider `acme/misspelt`, so this block has no effect
    publishing to `localhost:[PORT]/mirror`, with the settings in `set/tofumirror.hcl`
    2 added

    $ tofumirror publish set/versions.tf --json
    warning: set/tofumirror.hcl:5: the set has no provider `acme/misspelt`, so this block has no effect
    publishing to `localhost:[PORT]/mirror`, with the settings in `set/tofumirror.hcl`
    2 unchanged
    ");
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
    let mut runs = Vec::new();
    for line in [
        "platform = [\"linux_amd64\"]",
        "provider \"acme/widget\" { to = \"a\" }",
        "platforms = [\"linux/amd64\"]",
        "latest = 0",
        "signing_keys = [\"34365D9472D7468F\"]",
        "to = \"localhost:1/${name}\"",
    ] {
        scene.sandbox.write("tofumirror.hcl", format!("# ours\n{line}\n"));
        runs.push(scene.run("build").exits(2));
    }
    assert_messages!(runs, @r#"
    $ tofumirror build
    error: tofumirror.hcl:2: unknown key `platform`; did you mean `platforms`?
      |     platform = ["linux_amd64"]

    $ tofumirror build
    error: tofumirror.hcl:2: unknown key `to`; use one of `deny`, `minimum_age`, `latest`, `platforms`, `signing_keys`, `require_signatures`
      |     provider "acme/widget" { to = "a" }

    $ tofumirror build
    error: tofumirror.hcl:2: invalid platform `linux/amd64`: write `os_arch`, such as `linux_amd64`
      |     platforms = ["linux/amd64"]

    $ tofumirror build
    error: tofumirror.hcl:2: `latest` must be an integer of at least 1, or `"all"`
      |     latest = 0

    $ tofumirror build
    error: tofumirror.hcl:2: a key ID is too short to be secure; use the full fingerprint, which `gpg --show-keys` prints
      |     signing_keys = ["34365D9472D7468F"]

    $ tofumirror build
    error: tofumirror.hcl:2: invalid registry `localhost:1/${name}`: unknown variable `name`; use `${hostname}`, `${namespace}`, `${type}`
      |     to = "localhost:1/${name}"
    "#);
    assert_messages!(scene.run("build --settings absent.hcl").exits(2), @"error: failed to open file `absent.hcl`: No such file or directory (os error 2)");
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
    assert_messages!(scene.run("build a b").exits(2), @"
    error: both `a/tofumirror.hcl` and `b/tofumirror.hcl` contain settings
      hint: each is a project with a policy of its own, so run the command once for each; if one is inside the other, add it to that one's `exclude`
    ");
    assert_messages!(scene.run("build").exits(2), @"
    error: `a/tofumirror.hcl` has a policy for the root modules below it, which this run would ignore
      hint: run the command in that folder, or skip the folder with `--exclude`
    ");
    for folder in ["a", "b"] {
        scene.sandbox.write(&format!("{folder}/tofumirror.hcl"), "latest = 2");
    }
    assert_messages!(scene.run("build --dry-run").success(), @"
    plan: registry.opentofu.org/acme/widget 1.0.0: fetch and verify the packages for linux_amd64, linux_arm64; copy the packages for linux_amd64, linux_arm64; create the tag
    warning: `a/tofumirror.hcl` is ignored, because it is in a subfolder of the set; to use it, run the command in that folder
    warning: `b/tofumirror.hcl` is ignored, because it is in a subfolder of the set; to use it, run the command in that folder
    1 added (dry run: nothing was changed)
    ");
    scene.run("check . --set a").success();
    scene.sandbox.write("tofumirror.hcl", "");
    assert_messages!(scene.run("build").exits(2), @"
    error: both `tofumirror.hcl` and `a/tofumirror.hcl` contain settings
      hint: each is a project with a policy of its own, so run the command once for each; if one is inside the other, add it to that one's `exclude`
    ");
    scene.run("build --settings tofumirror.hcl").success().lacks("warning");
}

#[test]
fn pinned_keys_apply_however_an_editor_saved_the_file() {
    let scene = Scene::widgets(&["1.0.0"]);
    let settings = format!("# Ours\nsigning_keys = [\"{}\"]\n", Key::plain().fingerprint());
    let mut runs = Vec::new();
    for saved in [format!("\u{feff}{settings}"), settings.replace('\n', "\r\n"), settings.replace('\n', "\r")] {
        scene.sandbox.write("tofumirror.hcl", saved);
        runs.push(scene.run("build --dry-run").exits(3));
    }
    assert_messages!(runs, @"
    $ tofumirror build --dry-run
    error: registry.opentofu.org/acme/widget 1.0.0: it is signed by [FINGERPRINT], but `signing_keys` allows only [FINGERPRINT]
      hint: if the publisher confirms the new key, add it to `signing_keys`
    1 failed (dry run: nothing was changed)

    $ tofumirror build --dry-run
    error: registry.opentofu.org/acme/widget 1.0.0: it is signed by [FINGERPRINT], but `signing_keys` allows only [FINGERPRINT]
      hint: if the publisher confirms the new key, add it to `signing_keys`
    1 failed (dry run: nothing was changed)

    $ tofumirror build --dry-run
    error: registry.opentofu.org/acme/widget 1.0.0: it is signed by [FINGERPRINT], but `signing_keys` allows only [FINGERPRINT]
      hint: if the publisher confirms the new key, add it to `signing_keys`
    1 failed (dry run: nothing was changed)
    ");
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
    for path in [
        "plain",
        "./plain-too/below",
        "plain-too/beside",
        "./with.dot",
        &scene.sandbox.path("absolute").display().to_string(),
    ] {
        scene.run(&format!("publish --to {path}")).success();
        assert!(scene.sandbox.path(path).join("oci-layout").exists());
    }
}

#[test]
fn a_misspelt_store_is_refused_with_the_right_spelling() {
    let scene = Scene::widgets(&["1.0.0"]);
    let mut runs = Vec::new();
    for store in [
        "\"STORE/${namespace-}/${type-}\"",
        "\"STORE/${namespace-}-${type-}\"",
        "https://STORE",
        "http://STORE",
        "STORE:latest",
        "STORE/Upper",
        "'mirror/${type}'",
        "set.tar",
        "user:hunter2@STORE",
    ] {
        runs.push(
            scene.sandbox.sh(&scene.with_store(&format!("tofumirror publish --to {store}"))).exits(2).lacks("hunter2"),
        );
    }
    assert_messages!(runs, @r#"
    $ sh -euc tofumirror publish --to "localhost:[PORT]/mirror/${namespace-}/${type-}"
    error: `--to`: invalid registry `localhost:[PORT]/mirror//`: it has an empty segment; the shell may have expanded `${…}` to nothing, so put the template in single quotes, or write variables without the `$`, as in `{type}`

    $ sh -euc tofumirror publish --to "localhost:[PORT]/mirror/${namespace-}-${type-}"
    error: `--to`: invalid registry `localhost:[PORT]/mirror/-`: the segment `-` starts or ends with a separator; the shell may have expanded `${…}` to nothing, so put the template in single quotes, or write variables without the `$`, as in `{type}`

    $ sh -euc tofumirror publish --to https://localhost:[PORT]/mirror
    error: `https://localhost:[PORT]/mirror/` is the URL of a network mirror, which cannot be written to
      hint: for an OCI registry, leave out `https://`

    $ sh -euc tofumirror publish --to http://localhost:[PORT]/mirror
    error: `--to`: invalid registry `http://localhost:[PORT]/mirror`: leave out `http://`, and turn on plain HTTP instead
      hint: for an OCI registry without TLS, pass `--plain-http`

    $ sh -euc tofumirror publish --to localhost:[PORT]/mirror:latest
    error: `--to`: invalid registry `localhost:[PORT]/mirror:latest`: it cannot have a tag, because each version is its own tag; remove the `:` and what follows

    $ sh -euc tofumirror publish --to localhost:[PORT]/mirror/Upper
    error: `--to`: invalid registry `localhost:[PORT]/mirror/Upper`: a repository name must be lower case; write `upper`

    $ sh -euc tofumirror publish --to 'mirror/${type}'
    error: `--to`: invalid registry `mirror/${type}`: it must start with `host` or `host:port`, such as `registry.example.com`

    $ sh -euc tofumirror publish --to set.tar
    error: `set.tar` is the path of a bundle, which cannot be a destination
      hint: write a bundle with `tofumirror export --output FILE`

    $ sh -euc tofumirror publish --to user:hunter2@localhost:[PORT]/mirror
    error: `--to`: a registry location cannot contain credentials or a digest; remove the `@` part, and put credentials in `TOFUMIRROR_USERNAME` and `TOFUMIRROR_PASSWORD`
    "#);
    assert_messages!(scene.run("publish").exits(2), @"
    error: no store was given
      hint: run `tofumirror init STORE` at the top of your repository, or pass `--to STORE`
    ");
    assert!(scene.registry.repositories().is_empty());
}
