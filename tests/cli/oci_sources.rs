//! An `oci://` source that points into the mirror is a use of that module.

use testkit::{Module, Release};

use crate::modules::call;
use crate::scene::Scene;

const NET: &str = "mirror/modules/acme/net/aws";
const VERSIONS: [&str; 3] = ["1.0.0", "2.0.0", "3.0.0"];

/// Publishes three versions of a module, and `set` selects the newest. Returns the report for the oldest.
fn published(address: &str, flags: &str) -> (Scene, serde_json::Value) {
    let scene = Scene::with(&[]);
    scene.origin.add(&Release::new("acme/widget", "1.0.0"));
    let needs =
        "terraform {\n required_providers {\n widget = { source = \"acme/widget\", version = \"1.0.0\" }\n }\n}\n";
    let mut reports = VERSIONS.map(|version| {
        scene.origin.add_module(&Module::new(address, version).file("main.tf", "").file("part/main.tf", needs));
        scene.sandbox.write("set/main.tf", call("net", address, version));
        scene.run(&format!("publish set --modules --to STORE --json {flags}")).success().json()
    });
    (scene, reports[0]["items"][0].take())
}

#[test]
fn prune_keeps_the_version_that_a_source_names_by_tag_or_by_digest() {
    for by_digest in [false, true] {
        let (scene, item) = published("acme/net/aws", "");
        let by =
            if by_digest { format!("digest={}", item["digest"].as_str().unwrap()) } else { "tag=1.0.0".to_owned() };
        scene
            .sandbox
            .write("app/main.tf", call("net", &item["source"].as_str().unwrap().replace("tag=1.0.0", &by), ""));
        scene.origin.stop();
        scene.run("prune set app --modules --from STORE --keep 0 --yes").success().lacks("warning");
        assert_eq!(scene.registry.tags(NET), ["1.0.0", "3.0.0"]);
        scene.sandbox.tofu("-chdir=app init").success();
    }
}

#[test]
fn the_mirror_tells_the_address_where_the_repositorys_name_cannot() {
    let flags = "--modules-to STORE/${namespace}-${name}-${system}";
    let (scene, item) = published("registry.terraform.io/acme-labs/big-net/aws", flags);
    scene.sandbox.write("app/main.tf", call("net", item["source"].as_str().unwrap(), ""));
    scene.run(&format!("prune set app --modules --from STORE --keep 0 --yes {flags}")).success().lacks("warning");
    assert_eq!(scene.registry.tags("mirror/acme-labs-big-net-aws"), ["1.0.0", "3.0.0"]);

    scene.sandbox.write("app/main.tf", call("net", &item["source"].as_str().unwrap().replace("1.0.0", "2.0.0"), ""));
    let report = scene.run(&format!("publish app --modules --to STORE --json {flags}")).success();
    assert_eq!(report.column("address"), ["registry.terraform.io/acme-labs/big-net/aws"]);
    assert_eq!(report.column("status"), ["added"]);
}

#[test]
fn every_command_follows_the_source_to_the_providers_that_the_module_needs() {
    let (scene, _) = published("acme/net/aws", "");
    let source = format!("oci://{}-new/modules/acme/net/aws//part?tag=1.0.0", scene.store);
    scene.sandbox.write("app/main.tf", call("net", &source, ""));
    scene.sandbox.write("tofumirror.hcl", format!("to = \"{}-new\"\nmodules = true\n", scene.store));
    let run = |command: &str| scene.run(&format!("{command} --settings tofumirror.hcl"));
    assert_eq!(run("check app --json").exits(1).column("status"), ["missing"]);
    assert_eq!(run("check app --set set --json").exits(1).column("status"), ["missing"]);
    run("doctor app").success().stdout_has("acme/net/aws");
    run("export app --output b.tar").success().stderr_has("2 added").lacks("warning");
    run("publish app --platform all").success().stderr_has("2 added").lacks("warning");
    scene.origin.stop();
    for command in
        ["publish app --layout empty", "lock app", "check app", "verify app", "list app", "check app --from b.tar"]
    {
        run(command).success().stdout_has("acme/widget 1.0.0").lacks("warning");
    }
    scene.sandbox.use_mirror(&format!("{}-new", scene.store));
    scene.sandbox.tofu("-chdir=app init -lockfile=readonly").success();
}

#[test]
fn a_source_that_points_at_serve_is_a_use_of_the_layout_behind_it() {
    let (scene, _) = published("acme/net/aws", "");
    let source = "oci://mirror.example.com:8443/registry.opentofu.org/modules/acme/net/aws?tag=1.0.0";
    scene.sandbox.write("app/main.tf", call("net", source, ""));
    scene.run("prune set app --modules --from .tofumirror --keep 0 --yes").success().lacks("warning");
    assert_eq!(scene.run("list --from .tofumirror --json").success().column("version"), ["1.0.0", "3.0.0"]);
}

#[test]
fn no_module_is_deleted_while_a_call_could_not_be_followed() {
    let (scene, _) = published("acme/net/aws", "");
    scene.sandbox.write("app/.terraform.lock.hcl", "");
    for source in
        ["oci://alias.example.com/modules/acme/net/aws?tag=1.0.0", "git::https://git.example.com/a", "${var.a}"]
    {
        scene.sandbox.write("app/main.tf", call("net", source, ""));
        let report = scene.run("prune set app --modules --from STORE --keep 0 --yes --json").success();
        assert_eq!(report.stderr_has("called at app/main.tf:1 was not read").column("status"), ["kept", "kept"]);
    }
    assert_eq!(scene.registry.tags(NET), VERSIONS);
}
