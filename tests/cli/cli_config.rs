//! tofu's CLI configuration and tokens are found where tofu finds them.

use testkit::Command;

use crate::messages::assert_messages;
use crate::scene::Scene;

const RIGHT: &str = "right-secret";
const WRONG: &str = "wrong-secret";

/// A provider on a private origin that requires a token.
fn private() -> Scene {
    let scene = Scene::with(&[("origin.example.com/acme/widget", "1.0.0")]);
    scene.origin.require_api_token(RIGHT);
    scene
}

fn credentials(file: &str, token: &str) -> String {
    if file.rsplit('.').next() == Some("json") {
        format!(r#"{{"credentials": {{"origin.example.com": {{"token": "{token}"}}}}}}"#)
    } else {
        format!("credentials \"origin.example.com\" {{ token = \"{token}\" }}\n")
    }
}

/// The origin must accept both tofu and tofumirror, or reject both.
#[track_caller]
fn assert_like_tofu(scene: &Scene, admitted: bool, prepare: impl Fn(Command) -> Command) {
    for (program, arguments) in [("tofu", "providers lock"), ("tofumirror", "build versions.tf --dry-run --verbose")] {
        let output = prepare(scene.sandbox.command(program).args(arguments)).run();
        output.exits(i32::from(!admitted)).lacks(RIGHT).lacks(WRONG);
    }
}

#[test]
fn the_files_are_found_and_ranked_as_in_tofu() {
    for (winner, loser) in [
        ("~/.tofurc", "~/.terraformrc"),
        ("~/.terraformrc", "~/xdg/opentofu/tofurc"),
        ("~/xdg/opentofu/tofurc", "~/.config/opentofu/tofurc"),
        ("~/.terraform.d/credentials.tfrc.json", "~/.tofurc"),
        ("~/.terraform.d/b.tfrc", "~/.terraform.d/a.tfrc"),
        ("~/.terraform.d/a.tfrc", "~/xdg/opentofu/credentials.tfrc.json"),
        ("~/xdg/opentofu/credentials.tfrc.json", "~/.terraformrc"),
    ] {
        let scene = private();
        // Whichever main file is read must map the public registries to loopback.
        let hosts = std::fs::read_to_string(scene.sandbox.cli_config()).unwrap();
        scene.sandbox.write("~/xdg/opentofu/tofurc", &hosts);
        for (file, token) in [(winner, RIGHT), (loser, WRONG)] {
            scene.sandbox.write(file, credentials(file, token) + if file.contains(".tfrc") { "" } else { &hosts });
        }
        assert_like_tofu(&scene, true, |command| {
            command.without_env("TF_CLI_CONFIG_FILE").env("XDG_CONFIG_HOME", scene.sandbox.path("~/xdg"))
        });
    }
}

#[test]
fn an_explicit_configuration_file_disables_the_others() {
    let scene = private();
    let stored = "~/.terraform.d/credentials.tfrc.json";
    scene.sandbox.write(stored, credentials(stored, RIGHT));
    assert_like_tofu(&scene, false, |command| command);
    assert_messages!(scene.run("build").exits(1), @r#"
    error: origin.example.com/acme/widget 1.0.0: `origin.example.com` requires a token (401 Unauthorized)
      hint: set `TF_TOKEN_origin_example_com` or a `credentials "origin.example.com"` block in the CLI configuration
    writing to `.tofumirror`
    1 failed
    "#);

    scene.sandbox.write(stored, credentials(stored, WRONG));
    scene.sandbox.configure(&credentials("", RIGHT));
    assert_like_tofu(&scene, true, |command| {
        command.without_env("TF_CLI_CONFIG_FILE").env("TERRAFORM_CONFIG", scene.sandbox.cli_config())
    });
}

#[test]
fn a_token_variable_wins_for_its_own_host_only() {
    let scene = private();
    scene.sandbox.configure(&credentials("", WRONG));
    for (name, admitted) in [("origin_example_com", true), ("ORIGIN_Example_COM", true), ("example_com", false)] {
        assert_like_tofu(&scene, admitted, |command| command.env(&format!("TF_TOKEN_{name}"), RIGHT));
    }
}

#[test]
fn the_older_syntax_of_the_file_is_read() {
    let scene = private();
    scene.sandbox.configure(&format!(
        r#"plugin_cache_dir = "${{TMPDIR}}", disable_checkpoint = true
           provider_installation {{
             dev_overrides {{ "acme/unrelated" = "/nowhere" }}
             direct {{}}
           }}
           credentials = {{ "origin.example.com" = {{ "token" = "{RIGHT}" }} }}"#
    ));
    assert_like_tofu(&scene, true, |command| command);
}

#[test]
fn a_broken_file_is_named_without_its_secrets_and_does_not_stop_local_commands() {
    let scene = Scene::widgets(&["1.0.0"]);
    scene.run("build").success();
    scene.sandbox.configure(&format!("\ncredentials \"origin.example.com\" {{ token = \"{RIGHT}\" ]"));
    assert_messages!(scene.run("build").exits(2).lacks(RIGHT), @"error: [TEMP]/tofurc:2: syntax error: expected `}`");
    scene.run("verify --from .tofumirror").success();
}
