//! The project's own test: with the internet cut, every root of an estate still initialises.

use testkit::{Module, Origin, Output, Release};

use crate::messages::assert_messages;
use crate::modules::{call, requires};
use crate::scene::Scene;
use crate::terragrunt::source;

const STORE: &str = "STORE/${hostname}/${namespace}/${type}";
const ROOTS: [(&str, &str); 6] = [
    ("tofu", "tofu"),
    ("terraform", "terraform"),
    ("private", "tofu"),
    ("unit-git", "terragrunt"),
    ("unit-registry", "terragrunt"),
    ("unit-terraform", "terragrunt"),
];

fn init(scene: &Scene, root: &str, program: &str) -> Output {
    let exec = scene
        .sandbox
        .command("tofumirror")
        .args(&format!("exec --from {} -- {program} init", STORE.replace("STORE", &scene.store())));
    let engine = if root.ends_with("terraform") { "terraform" } else { "tofu" };
    exec.env("TG_TF_PATH", engine).env("TG_NON_INTERACTIVE", "true").within(format!("estate/{root}")).run()
}

fn check(scene: &Scene, root: &str) -> Output {
    let program = if root.ends_with("terraform") { "terraform" } else { "tofu" };
    scene.run(&format!("check estate/{root} --for {program} --modules=all --from {STORE}"))
}

#[test]
fn every_root_initialises_on_the_far_side_and_check_agrees() {
    let scene = Scene::with_git_hosts(&[("acme/widget", "1.0.0"), ("acme/gadget", "1.0.0")]);
    let (sandbox, git) = (&scene.sandbox, "git::ssh://git@git.example.com/acme/net.git//vpc?ref=v1");
    scene.commit("net", "v1", &[("vpc/main.tf", &requires("acme/gadget", "1.0.0"))]);
    let service = requires("acme/widget", "~> 1.0") + &call("net", git, "");
    scene
        .origin
        .add_module(&Module::new("acme/service/aws", "1.0.0").subdirectory("app").file("app/main.tf", &service));
    let private = |name: &str| format!("{}/acme/{name}", Origin::PRIVATE_HOST);
    for (file, text) in [
        ("tofu/main.tofu", call("service", "acme/service/aws", "~> 1.0")),
        (
            "terraform/main.tf",
            call("service", "acme/service/aws", "1.0.0") + &call("net", "github.com/acme/net//vpc", ""),
        ),
        ("private/main.tf", call("service", &private("service/aws"), "1.0.0") + &requires(&private("widget"), "1.0.0")),
        ("unit-git/terragrunt.hcl", source(git)),
        ("unit-registry/terragrunt.hcl", source("tfr:///acme/service/aws?version=1.0.0")),
        ("unit-terraform/terragrunt.hcl", source("tfr:///acme/service/aws?version=1.0.0")),
    ] {
        sandbox.write(&format!("estate/{file}"), text);
    }
    scene.run("export estate --for both --modules=all --output estate.tar").success();
    // These exist at the origin, but came too late for the bundle.
    scene.origin.add(&Release::new("acme/widget", "1.1.0"));
    scene.commit("net", "v2", &[]);
    scene.origin.stop();
    sandbox.sh("rm -r ~/.gitconfig ~/.cache/tofumirror").success();
    scene.run(&format!("import estate.tar --to {STORE}")).success();

    for (root, program) in ROOTS {
        check(&scene, root).success().lacks("warning");
        init(&scene, root, program).success();
        assert!(sandbox.read(&format!("estate/{root}/.terraform.lock.hcl")).contains("/acme/gadget\""), "{root}");
        check(&scene, root).success();
    }
    sandbox.require("estate/late-provider", &[("acme/widget", "1.1.0")]);
    sandbox.write("estate/late-unit/terragrunt.hcl", source(&git.replace("v1", "v2")));
    let mut runs = Vec::new();
    for (root, program) in [("late-provider", "tofu"), ("late-unit", "terragrunt")] {
        check(&scene, root).exits(1).stdout_has("missing");
        runs.push(init(&scene, root, program).exits(1));
    }
    assert_messages!(runs, @r#"
    $ tofumirror exec --from localhost:[PORT]/mirror/${hostname}/${namespace}/${type} -- tofu init
    error: registry.opentofu.org/acme/widget 1.1.0: the mirror does not have this version; it has only 1.0.0
      hint: run `tofumirror publish` on this root module; if the mirror is published from a separate set, add to that: widget-v1-1-0 = { source = "registry.opentofu.org/acme/widget", version = "1.1.0" }

    $ tofumirror exec --from localhost:[PORT]/mirror/${hostname}/${namespace}/${type} -- terragrunt init
    error: git::git.example.com/acme/net v2: `localhost:[PORT]/mirror/registry.opentofu.org/tofumirror/git` does not have this git module with this `ref`
      hint: run `tofumirror publish` on this root module; if consumers reach the repository themselves, add it to `direct` in the settings file
    "#);
    assert_eq!(sandbox.proxy().refused(), [""; 0]);
}

#[test]
fn a_tfr_source_finds_its_module_in_whichever_registry_it_was_mirrored_from() {
    let scene = Scene::with(&[("acme/widget", "1.0.0")]);
    scene
        .origin
        .add_module(&Module::new("acme/service/aws", "1.0.0").file("main.tf", &requires("acme/widget", "1.0.0")));
    scene.sandbox.write("unit/terragrunt.hcl", source("tfr:///acme/service/aws?version=1.0.0"));
    let run = |variable: (&str, &str), arguments: &str| {
        let command = scene.sandbox.command("tofumirror").env("TG_NON_INTERACTIVE", "true").env(variable.0, variable.1);
        command.args(&arguments.replace("STORE", &scene.store())).within("unit").run().success();
    };
    let (terraform, host) = (("TG_TF_PATH", "terraform"), ("TG_TF_DEFAULT_REGISTRY_HOST", Origin::PRIVATE_HOST));
    run(terraform, "publish --for terraform --modules --to STORE/public");
    run(host, "publish --modules --to STORE/private");
    scene.origin.stop();
    run(terraform, "exec --from STORE/public -- terragrunt init");
    scene.sandbox.sh("rm -r unit/.terra*").success();
    run(host, "exec --from STORE/private -- terragrunt run --provider-cache init");
}
