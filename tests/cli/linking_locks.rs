//! A root module that gets links ends with the lock file and the outcome that it would have against the origin.

use std::fmt::Write;

use serde_json::json;
use testkit::{Module, Release};

use crate::modules::{call, requires};
use crate::scene::Scene;
use crate::widget::FALSE_H1;

const LOCK: &str = ".terraform.lock.hcl";

/// What is done to a root module that `init` has locked at 1.0.0, the arguments of the next one, and whether that links.
const CASES: [(&str, &str, bool); 24] = [
    ("", "", true),
    ("rm $LOCK", "", true),
    ("", "-upgrade", true),
    ("", "-upgrade=false", true),
    ("rm $LOCK", "-lockfile=readonly", false),
    ("sed -i /h1:/d $LOCK", "", true),
    ("sed -i /h1:/d $LOCK", "-lockfile=readonly", false),
    ("sed -i /zh:/d $LOCK", "", true),
    ("sed -i /zh:/d $LOCK", "-lockfile readonly", true),
    ("sed -i '/hashes/,/]/d' $LOCK", "", true),
    // The file of another platform, and those of other bytes.
    ("sed -i \"s|h1:[^\\\"]*|$FALSE_H1|\" $LOCK", "", true),
    ("sed -i \"/zh:/d; s|h1:[^\\\"]*|$FALSE_H1|\" $LOCK", "", false),
    ("sed -i '/h1:/d; s/zh:..../zh:0000/' $LOCK", "", false),
    ("sed -i 's/zh:..../zh:0000/' $LOCK", "", false),
    ("sed -i 's/\"h1:/\"h9:other\", &/; /zh:/d' $LOCK", "", false),
    ("sed -i 's/$/\\r/' $LOCK", "", true),
    ("sed -i 's/>= 1.0.0/>= 0.9.0/' main.tf", "", true),
    ("sed -i 's/>= 1.0.0/>= 1.1.0/' main.tf", "", false),
    ("sed -i 's/>= 1.0.0/>= 0.9.0/' main.tf; cp ../gadget.tf.txt gadget.tf", "", true),
    ("cp ../call.tf.txt call.tf", "-upgrade", true),
    ("echo 'provider \"example.com/acme/gone\" { version = \"1.0.0\" }' >>$LOCK", "", true),
    ("echo damaged >>$LOCK", "", false),
    ("sed -i /zh:/d $LOCK; mkdir -p .terraform/providers/$HOST/acme/widget/1.0.0/linux_amd64", "", true),
    // Only a state that cannot be read in advance needs the widget.
    ("rm main.tf; cp ../gadget.tf.txt gadget.tf; cp ../backend.tf.txt backend.tf", "", true),
];

fn compare(program: &str) {
    let scene = Scene::with(&[]);
    let sandbox = &scene.sandbox;
    scene.origin.add(&Release::new("acme/widget", "1.0.0"));
    sandbox.write("start/main.tf", requires("acme/widget", ">= 1.0.0"));
    sandbox.run(program, "-chdir=start init").success();
    sandbox.remove("start/.terraform");
    for (source, version) in [("acme/widget", "1.1.0"), ("acme/widget", "1.2.0"), ("hashicorp/gadget", "1.0.0")] {
        scene.origin.add(&Release::new(source, version).entry("docs/", "").entry("docs/index.md", "text"));
    }
    scene.origin.add_module(
        &Module::new("acme/net/aws", "1.0.0").file("main.tf", &requires("acme/widget", "~> 1.1.0")).in_header(),
    );
    sandbox.write("gadget.tf.txt", "resource \"gadget_thing\" \"it\" {}\n");
    sandbox.write("call.tf.txt", call("net", "acme/net/aws", "~> 1.0"));
    sandbox.require(
        "set",
        &[("acme/widget", "1.0.0"), ("acme/widget", "1.1.0"), ("acme/widget", "1.2.0"), ("hashicorp/gadget", "")],
    );
    sandbox.sh("mkdir set/calls; cp call.tf.txt set/calls/main.tf").success();
    scene.run("publish set --for both --to STORE").success();

    let host = if program == "tofu" { "registry.opentofu.org" } else { "registry.terraform.io" };
    let resource = json!({ "mode": "managed", "type": "widget_thing", "name": "it", "provider": format!("provider[\"{host}/acme/widget\"]"), "instances": [{ "schema_version": 0, "attributes": {} }] });
    let state =
        json!({ "version": 4, "terraform_version": "1.5.0", "serial": 1, "lineage": "a", "resources": [resource] });
    scene.origin.reply("/state", 200, &[], state.to_string());
    let backend =
        format!("terraform {{\n  backend \"http\" {{\n    address = \"{}\"\n  }}\n}}\n", scene.origin.url("/state"));
    sandbox.write("backend.tf.txt", backend);

    let mut differences = String::new();
    for (number, (edit, arguments, links)) in CASES.iter().enumerate() {
        let [origin, ours] = [("origin", String::new()), ("ours", format!("tofumirror exec --from {}", scene.store()))]
            .map(|(side, prefix)| {
                let start = format!(
                    "HOST={host} LOCK={LOCK} FALSE_H1={FALSE_H1}; cp -r start {side}{number}; cd {side}{number}\n{edit}"
                );
                let code = sandbox.sh(&format!("{start}\n{prefix} {program} init {arguments}")).code;
                (code, sandbox.sh(&format!("cat {side}{number}/{LOCK}")).stdout)
            });
        let is_linked = scene.is_linked(&format!("ours{number}"));
        if origin != ours || is_linked != *links {
            writeln!(differences, "{edit} | {arguments}\nlinked: {is_linked}\n{origin:?}\n{ours:?}\n").unwrap();
        }
    }
    assert!(differences.is_empty(), "{differences}");
}

#[test]
fn for_tofu() {
    compare("tofu");
}

#[test]
fn for_terraform() {
    compare("terraform");
}

#[test]
fn for_a_newer_terraform() {
    compare("terraform1.15");
}

#[test]
fn a_failed_init_leaves_the_lock_file_as_it_was() {
    let scene = Scene::mirrored_widgets(&["1.0.0", "1.1.0"]);
    scene.sandbox.require("app", &[("acme/widget", ">= 1.0.0")]);
    scene.sandbox.write("app/backend.tf", "terraform {\n  backend \"http\" {}\n}\n");
    scene.sandbox.install_script("job", "tofu -chdir=app init -input=false -upgrade; echo \"status $?\"; ls -A app");
    scene.run("exec --from STORE tofu -chdir=app init -input=false").exits(1).stderr_has("address");
    assert!(!scene.sandbox.path(crate::widget::LOCK).exists());
    scene.exec("job").success().stdout_has("status 1").lacks(LOCK);

    let old = format!("# Ours.\r\n{}", crate::widget::entry("registry.opentofu.org/acme/widget", "1.0.0", &[]));
    scene.sandbox.write(crate::widget::LOCK, &old);
    scene.exec("job").success().stdout_has("status 1");
    assert_eq!(scene.sandbox.read(crate::widget::LOCK), old);
}

#[test]
fn a_module_that_init_keeps_decides_the_version_and_not_the_mirrors_newest() {
    let scene = Scene::mirrored_widgets(&["1.0.0", "2.0.0"]);
    scene.sandbox.write("app/main.tf", call("net", "acme/net/aws", ">= 1.0.0"));
    for version in ["1.0.0", "2.0.0"] {
        scene
            .origin
            .add_module(&Module::new("acme/net/aws", version).file("main.tf", &requires("acme/widget", version)));
        scene.sandbox.sh("rm -f app/.terraform.lock.hcl").success();
        scene.run("publish app --to STORE").success();
        scene.exec("tofu -chdir=app init").success();
        assert_eq!(crate::terragrunt::locked(&scene, "app"), ["acme/widget 1.0.0"]);
    }
    scene.exec("tofu -chdir=app init -upgrade").success().stdout_has("previously-installed acme/widget v2.0.0");
}

#[test]
fn a_hash_that_the_mirror_only_states_never_reaches_a_lock_file() {
    let scene = Scene::mirrored_widgets(&["1.0.0"]);
    scene.sandbox.sh("mkdir origin; cp versions.tf origin; tofu -chdir=origin init").success();
    scene.edit_widget_index("1.0.0", |index| {
        for entry in index["manifests"].as_array_mut().unwrap() {
            entry["annotations"]["dev.tofumirror.h1"] = FALSE_H1.into();
        }
    });
    scene.exec("tofu init").success();
    assert_eq!(scene.sandbox.read(LOCK), scene.sandbox.read(&format!("origin/{LOCK}")));
}

#[test]
fn a_failed_init_leaves_the_lock_file_that_another_in_its_folder_has_relied_on() {
    let scene = Scene::mirrored_widgets(&["1.0.0"]);
    let first = "if [ -z \"${TF_DATA_DIR:-}\" ]; then echo started; until [ -e go ]; do sleep 0.05; done; exit 1; fi";
    scene.sandbox.install_script("tofu", &format!("{first}\nexec {} \"$@\"", testkit::tool("tofu").display()));
    let init = || {
        scene.sandbox.command("sh").arg("-c").arg(scene.with_store("umask 077; tofumirror exec --from STORE tofu init"))
    };
    let mut failing = init().spawn();
    failing.wait_for("started");
    init().env("TF_DATA_DIR", "other").run().success();
    scene.sandbox.write("go", "");
    failing.wait().exits(1);
    assert_eq!(scene.sandbox.sh(&format!("stat -c %a {LOCK}; grep -c h1: {LOCK}")).stdout, "644\n1\n");
}

#[test]
fn a_person_is_told_of_a_lock_file_that_the_program_has_not_written() {
    let scene = Scene::mirrored_widgets(&["1.0.0"]);
    let init = || scene.sandbox.tofumirror_on_terminal(&scene.with_store("exec --from STORE tofu init")).success();
    init().stderr_has(".terraform.lock.hcl`; review it, and commit it");
    init().lacks("review it");
}
