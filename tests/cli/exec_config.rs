//! `exec`: the user's own CLI configuration stays in force.

use serde_json::json;
use testkit::{Command, Origin};

use crate::scene::Scene;

/// Without `TF_CLI_CONFIG_FILE`, so that the files in the home folder are read. `exec` itself adds the `host` blocks.
fn exec_with_home(scene: &Scene, command: &str) -> Command {
    let exec = scene.sandbox.command("tofumirror").without_env("TF_CLI_CONFIG_FILE");
    exec.args(&format!("exec --from {} -- {command}", scene.store()))
}

#[test]
fn the_plugin_cache_and_local_providers_are_kept_and_other_mirrors_are_replaced() {
    let scene = Scene::with(&[("acme/widget", "1.0.0"), ("own/gadget", "1.0.0")]);
    scene.sandbox.require("mirrored", &[("acme/widget", "1.0.0")]);
    scene.sandbox.require("local", &[("own/gadget", "1.0.0")]);
    scene.run("publish mirrored --to STORE").success();
    scene
        .sandbox
        .sh("mkdir ~/plugins; tofumirror export local --format filesystem-mirror --output ~/.terraform.d/plugins")
        .success();
    scene.origin.stop();

    scene.sandbox.write("~/.tofurc", "\u{feff}{\"plugin_cache_dir\": \"$HOME/plugins\"}\r\n");
    scene.sandbox.write("~/.terraform.d/later.tfrc", "plugin_cache_dir = \"/absent\"\n");
    exec_with_home(&scene, "tofu init").run().success().stdout_has("Installed own/gadget");
    assert!(scene.sandbox.path("~/plugins/registry.opentofu.org/acme/widget").is_dir());

    scene.sandbox.sh("rm -r .terraform .terraform.lock.hcl; mv ~/.terraform.d/plugins tree").success();
    let methods = r#"provider_installation {
      oci_mirror { repository_template = "localhost:1/${hostname}/${namespace}/${type}" }
      filesystem_mirror { path = "tree", include = ["own/*"] }
      dev_overrides { "own/draft" = "tree" }
    }"#;
    scene.sandbox.configure(methods);
    scene.exec("tofu init").success().stdout_has("Installed own/gadget").stdout_has("own/draft in tree");
}

#[test]
fn a_provider_that_the_user_keeps_off_the_network_does_not_come_from_the_mirror() {
    let scene = Scene::mirrored_widgets(&["1.0.0", "1.5.0"]);
    scene.sandbox.require("old", &[("acme/widget", "1.0.0")]);
    scene.sandbox.require(".", &[("acme/widget", ">= 1.0")]);
    scene.sandbox.sh("tofumirror export old --format filesystem-mirror --output ~/.terraform.d/plugins").success();
    scene.exec("tofu init").success().stdout_has("Installed acme/widget v1.0.0");

    scene.sandbox.sh("rm -r .terraform .terraform.lock.hcl").success();
    let configure = |methods: &str| {
        scene
            .sandbox
            .configure(&format!("provider_installation {{\n{methods}\ndirect {{ exclude = [\"acme/*\"] }}\n}}"));
    };
    configure("");
    scene.check_cannot_know("the user's own configuration excludes the provider");
    scene.exec("tofu init").exits(1);
    configure("network_mirror { url = \"https://localhost:1/\", include = [\"registry.opentofu.org/acme/*\"] }");
    scene.exec("tofu init").success().stdout_has("previously-installed acme/widget v1.5.0");
}

#[test]
fn terraform_gets_its_own_file_and_not_that_of_tofu() {
    let scene = Scene::widgets(&["1.0.0"]);
    scene.run("publish --for terraform --to STORE").success();
    scene.sandbox.sh("mkdir ~/plugins").success();
    scene.sandbox.write("~/.tofurc", "plugin_cache_dir = \"/absent\"\n");
    scene.sandbox.write("~/.terraformrc", "plugin_cache_dir = \"$HOME/plugins\"\n");
    exec_with_home(&scene, "terraform init").run().success();
    assert!(scene.sandbox.path("~/plugins/registry.terraform.io/acme/widget").is_dir());
}

#[test]
fn a_private_registry_keeps_its_state_backend_and_its_token() {
    let (scene, host) =
        (Scene::with(&[(&format!("{}/acme/widget", Origin::PRIVATE_HOST)[..], "1.0.0")]), Origin::PRIVATE_HOST);
    scene.run("publish --to STORE").success();
    let backend = format!(
        "terraform {{\n  backend \"remote\" {{\n    hostname = \"{host}\"\n    organization = \"acme\"\n    workspaces {{ name = \"app\" }}\n  }}\n}}\n"
    );
    scene.sandbox.write("backend.tf", backend);
    scene.sandbox.write(
        "~/.terraform.d/credentials.tfrc.json",
        json!({ "credentials": { host: { "token": "t0ken" } } }).to_string(),
    );
    let services =
        json!({ "tfe.v2.1": "/api/v2/", "login.v1": { "client": "cli", "ports": [10000, 10010], "scopes": null } });
    scene.origin.reply(
        "/.well-known/terraform.json",
        200,
        &[("content-type", "application/json")],
        services.to_string(),
    );
    let reaches_backend = || {
        scene.origin.traffic().reset();
        scene.check_cannot_know("the origin is no real backend, so it is enough that tofu finds it");
        let run = exec_with_home(&scene, "tofu init").run().exits(1).lacks("t0ken").lacks("CLI configuration:");
        (scene.origin.traffic().count(|it| it.path.starts_with("/api/v2/") && it.has_authorization) > 0, run)
    };
    assert!(reaches_backend().0);

    scene.origin.reply("/.well-known/terraform.json", 500, &[], "");
    let (is_reached, run) = reaches_backend();
    assert!(!is_reached);
    run.stderr_has(&format!("could not use the other services of `{host}`"));

    scene
        .sandbox
        .write("~/.tofurc", format!("host \"{host}\" {{\n  services = {{ \"tfe.v2.1\" = \"/api/v2/\" }}\n}}\n"));
    assert!(reaches_backend().0);
    assert_eq!(scene.origin.traffic().count(|request| request.path.contains("well-known")), 0);
}
