//! An `oci://` source that points into the mirror is a use of that module.

use testkit::{Module, Release};

use crate::messages::assert_messages;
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
        scene.run(&format!("publish set --modules --to STORE --layout .tofumirror --json {flags}")).success().json()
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
    assert_eq!(scene.registry.tags("mirror/acme-labs-big-net-aws_terraform"), ["1.0.0", "3.0.0"]);

    scene.sandbox.write("app/main.tf", call("net", &item["source"].as_str().unwrap().replace("1.0.0", "2.0.0"), ""));
    let report = scene.run(&format!("publish app --modules --to STORE --json {flags}")).success();
    assert_eq!(report.column("address"), ["registry.terraform.io/acme-labs/big-net/aws"]);
    assert_eq!(report.column("status"), ["added"]);
}

#[test]
fn every_command_follows_the_source_to_the_providers_that_the_module_needs() {
    let (scene, _) = published("acme/net/aws", "");
    let source = format!("oci://{}-new/modules/acme/net/aws//part?tag=1.0.0", scene.store());
    scene.sandbox.write("app/main.tf", call("net", &source, ""));
    scene.sandbox.write("tofumirror.hcl", format!("to = \"{}-new\"\nmodules = true\n", scene.store()));
    let run = |command: &str| scene.run(&format!("{command} --settings tofumirror.hcl"));
    assert_eq!(run("check app --json").exits(1).column("status"), ["missing"]);
    assert_eq!(run("check app --set set --json").exits(1).column("status"), ["missing"]);
    run("doctor app").success().stdout_has("acme/net/aws");
    assert_messages!(run("export set app --platform all --output b.tar").success().lacks("warning"), @"3 added; wrote [SIZE] to `b.tar`");
    assert_messages!(run("publish set app --platform all").success().lacks("warning"), @"
    publishing to `localhost:[PORT]/mirror-new`, with the settings in `tofumirror.hcl`
    3 added
    ");
    run("doctor app").success().stdout_has("makes for 1.0.0");
    scene.origin.stop();
    for command in
        ["publish app --layout empty", "lock app", "check app", "verify app", "list app", "check app --from b.tar"]
    {
        run(command).success().stdout_has("acme/widget 1.0.0").lacks("warning");
    }
    scene.sandbox.use_mirror(&format!("{}-new", scene.store()));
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
        scene.run("prune set app --from STORE --keep 0 --yes").exits(1).stderr_has("nothing was deleted");
    }
    assert_eq!(scene.registry.tags(NET), VERSIONS);
}

#[test]
fn a_public_module_is_never_taken_for_a_private_one_of_the_same_name() {
    let scene = Scene::with(&[("acme/widget", "1.0.0")]);
    scene.origin.add_module(&Module::new("acme/net/aws", "1.0.0").file("main.tf", "# Someone else's"));
    scene.sandbox.write("own/main.tf", "");
    let release = scene.run("release module tf.example.com/acme/net/aws 1.0.0 own --to STORE --json").success();
    scene.sandbox.write("main.tf", call("net", &release.column("source")[0], ""));
    scene.sandbox.write("tofumirror.hcl", format!("to = \"{}\"\nmodules = true\n", scene.store()));
    let mut runs = Vec::new();
    for command in ["build", "export --output b.tar", "publish --to STORE-other"] {
        runs.push(scene.run(command).exits(1).lacks("acme/net/aws 1.0.0"));
    }
    assert_messages!(runs, @"
    $ tofumirror build
    error: .: main.tf:1: the module `net` is not mirrored, because nothing shows which registry and version its `oci://` source stands for
      hint: call the module by its registry address somewhere in the set, or pass a mirror that has it as `--from`
    writing to `.tofumirror`, with the settings in `tofumirror.hcl`
    1 added, 1 failed

    $ tofumirror export --output b.tar
    error: .: main.tf:1: the module `net` is not mirrored, because nothing shows which registry and version its `oci://` source stands for
    error: nothing was written, because an export fails if any of its items fails
      hint: call the module by its registry address somewhere in the set, or pass a mirror that has it as `--from`
      hint: to export from the mirror instead of the origins, pass `--from 'localhost:[PORT]/mirror/${namespace}/${type}'`
    1 added, 1 failed

    $ tofumirror publish --to localhost:[PORT]/mirror-other
    error: .: main.tf:1: the module `net` is not mirrored, because nothing shows which registry and version its `oci://` source stands for
      hint: call the module by its registry address somewhere in the set, or pass a mirror that has it as `--from`
    publishing to `localhost:[PORT]/mirror-other`, with the settings in `tofumirror.hcl`
    1 added, 1 failed
    ");
    for command in ["publish", "export --from STORE --output b.tar", "check . --from b.tar"] {
        scene.run(command).success().stdout_has("tf.example.com/acme/net/aws 1.0.0").lacks("warning");
    }
    assert_eq!(scene.origin.traffic().count(|request| request.path.contains("/modules/")), 0);
}

#[test]
fn the_sets_own_call_tells_which_registry_a_source_stands_for() {
    let (scene, item) = published("registry.terraform.io/acme/net/aws", "");
    let source = item["source"].as_str().unwrap().replace("/mirror/", "/mirror-new/");
    scene.sandbox.write("app/main.tf", call("net", &source, ""));
    for command in ["doctor", "publish"] {
        scene.run(&format!("{command} set app --modules --to STORE-new")).success().lacks("opentofu.org");
    }
    assert_eq!(scene.registry.tags("mirror-new/modules/acme/net/aws_terraform"), ["1.0.0", "3.0.0"]);
}
