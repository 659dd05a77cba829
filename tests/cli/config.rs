//! `config` prints what real tofu and real Terraform accept.

use crate::messages::assert_messages;
use crate::scene::Scene;

/// Installs the current folder's providers with our configuration, and without any request to the origin.
#[track_caller]
fn assert_installs(scene: &Scene, program: &str, store: &str) {
    scene.origin.traffic().reset();
    let config = scene.run(&format!("config versions.tf --for {program} --from {store}")).success();
    scene.sandbox.configure(&config.stdout);
    scene.sandbox.run(program, "init").success().lacks("Error").lacks("problems with the CLI configuration");
    assert!(scene.origin.traffic().requests().is_empty());
    scene.sandbox.remove(".terraform");
    scene.sandbox.remove(".terraform.lock.hcl");
}

#[test]
fn tofu_installs_through_every_shape_of_template() {
    let scene = Scene::with(&[
        ("acme/widget", "1.0.0"),
        ("acme/gadget", "1.0.0"),
        ("other/tool", "1.0.0"),
        ("origin.example.com/team/private", "1.0.0"),
    ]);
    for path in [
        "a",
        "b/${hostname}/${namespace}/${type}",
        "c/{namespace}-{type}",
        "d/${type}",
        "e/${hostname}/${type}",
        "${type}/${namespace}/f",
    ] {
        let store = scene.registry.store(path);
        scene.run(&format!("publish versions.tf --to {store}")).success();
        assert_installs(&scene, "tofu", &store);
    }
    scene.sandbox.require(".", &[("acme/widget", "1.0.0"), ("other/tool", "1.0.0")]);
    scene.run("publish versions.tf --to STORE/${namespace}").success();
    assert_installs(&scene, "tofu", "STORE/${namespace}");
}

#[test]
fn both_programs_install_from_a_filesystem_or_a_network_mirror() {
    let scene = Scene::with(&[("acme/widget", "1.0.0"), ("origin.example.com/team/private", "1.0.0")]);
    scene
        .run("export versions.tf --for both --format filesystem-mirror --output ./files --layout .tofumirror")
        .success();
    let certificates = scene.sandbox.certificates();
    let serve = scene.sandbox.command("tofumirror").args("serve .tofumirror --listen 127.0.0.1:0 --tls-cert");
    let mut server = serve.arg(&certificates.certificate).arg("--tls-key").arg(&certificates.key).spawn();
    let url = format!("{}/providers", server.wait_for("serving at ").trim());
    for program in ["tofu", "terraform"] {
        assert_installs(&scene, program, "./files");
        assert_installs(&scene, program, &url);
    }
}

#[test]
fn the_configuration_never_falls_back_to_the_origin() {
    let scene = Scene::widgets(&["1.0.0"]);
    scene.sandbox.configure(&scene.run("config --from STORE").success().stdout);
    scene.sandbox.tofu("init").exits(1).stderr_has("acme/widget");
    assert!(scene.origin.traffic().requests().is_empty());
}

#[test]
fn without_a_set_it_uses_the_public_registry_and_the_store_in_the_settings() {
    let scene = Scene::with(&[]);
    scene.sandbox.write("tofumirror.hcl", "to = \"localhost:1/mirrors\"\nprovider \"acme/widget\" { latest = 2 }\n");
    let config = scene.run("config").success().lacks("warning");
    insta::assert_snapshot!(config.stdout, @r#"
    provider_installation {
      oci_mirror {
        repository_template = "localhost:1/mirrors/${namespace}/${type}"
        include             = ["registry.opentofu.org/*/*"]
      }
    }

    # Unless the registry allows anonymous pulls, or `docker login` has stored a login:
    # oci_credentials "localhost:1" {
    #   username = "USERNAME"
    #   password = "TOKEN"
    # }
    "#);
    assert_eq!(scene.run("config --json").success().json()["config"], config.stdout);
}

#[test]
fn a_store_that_the_program_cannot_read_is_rejected_with_an_alternative() {
    let scene = Scene::with(&[("acme/widget", "1.0.0"), ("other/widget", "1.0.0")]);
    scene.run("build").success();
    let mut runs = Vec::new();
    for arguments in [
        "--for terraform --from STORE",
        "--from .tofumirror",
        "--from set.tar",
        "--from STORE/${type}",
        ". --from STORE/${type}",
    ] {
        runs.push(scene.run(&format!("config {arguments}")).exits(2));
    }
    assert!(runs.iter().all(|run| run.stdout.is_empty()), "{runs:#?}");
    assert_messages!(runs, @"
    $ tofumirror config --for terraform --from localhost:[PORT]/mirror
    error: Terraform cannot install from an OCI registry
      hint: run Terraform through `tofumirror exec`, or run `tofumirror serve` in front of the registry and pass `--from https://HOST/providers/`

    $ tofumirror config --from .tofumirror
    error: tofu cannot install directly from the layout or bundle `.tofumirror`
      hint: use `tofumirror exec`, or run `tofumirror serve` on the store and pass `--from https://HOST/providers/`

    $ tofumirror config --from set.tar
    error: tofu cannot install directly from the layout or bundle `set.tar`
      hint: use `tofumirror exec`, or run `tofumirror serve` on the store and pass `--from https://HOST/providers/`

    $ tofumirror config --from localhost:[PORT]/mirror/${type}
    error: this repository template applies only to particular providers
      hint: pass the set as an argument, so that the configuration can list its providers

    $ tofumirror config . --from localhost:[PORT]/mirror/${type}
    error: `registry.opentofu.org/acme/widget` and `registry.opentofu.org/other/widget` would be stored in the same repository, `localhost:[PORT]/mirror/widget`
      hint: use a template that gives each its own repository, such as `'HOST/PREFIX/${namespace}/${type}'`
    ");
}
