//! What a machine that has used a mirror can install without it, and what it must still ask.

use testkit::{Fault, Front, Module, Release, Scheme};

use crate::messages::assert_messages;
use crate::modules::{call, requires};
use crate::scene::Scene;
use crate::terragrunt::source;

/// `app` has been initialised through the front. It calls a registry module with `constraint`, and a git tag.
fn warm(constraint: &str, program: &str) -> (Scene, Front) {
    let mut scene = Scene::with_git_hosts(&[("acme/widget", "1.0.0")]);
    let front = Front::start(&scene.registry);
    scene.use_store(front.store("mirror"));
    add_net(&scene, "1.0.0");
    scene.commit("disk", "v1", &[("main.tf", "#disk\n")]);
    scene.sandbox.write(
        "app/main.tf",
        call("net", "acme/net/aws", constraint) + &call("disk", "github.com/acme/disk?ref=v1", ""),
    );
    scene.run(&format!("publish app --for {program} --to STORE")).success();
    scene.sandbox.forget_downloads();
    scene.exec(&format!("{program} -chdir=app init")).success();
    scene.sandbox.remove("app/.terraform");
    front.traffic().reset();
    (scene, front)
}

fn add_net(scene: &Scene, version: &str) {
    scene
        .origin
        .add_module(&Module::new("acme/net/aws", version).file("main.tf", &requires("acme/widget", ">= 1.0.0")));
}

#[test]
fn a_locked_root_with_exact_modules_makes_no_request() {
    for program in ["tofu", "terraform"] {
        let (scene, front) = warm("1.0.0", program);
        scene.sandbox.install_script("job", &format!("rm -r app/.terraform; {program} -chdir=app init"));
        for command in [&format!("{program} -chdir=app init"), "job"] {
            assert_eq!(scene.exec(command).success().stderr, "");
            assert!(scene.is_linked("app"));
        }
        scene.sandbox.remove("app/.terraform");
        scene
            .run_unlinked(&format!("exec --from STORE {program} -chdir=app init"))
            .success()
            .stdout_has("Installed acme/widget");
        assert_eq!(front.traffic().requests().len(), 0);
    }
}

#[test]
fn nor_does_a_unit_with_an_exact_source() {
    let (scene, front) = warm("1.0.0", "tofu");
    scene.sandbox.write("live/a/terragrunt.hcl", source("tfr:///acme/net/aws?version=1.0.0"));
    scene.sandbox.write("live/b/terragrunt.hcl", source("git::https://github.com/acme/disk?ref=v1"));
    for _ in 0..2 {
        front.traffic().reset();
        scene.exec("terragrunt run --all --non-interactive --working-dir live init").success();
        scene.sandbox.sh("rm -r live/*/.terragrunt-cache").success();
    }
    assert_eq!(front.traffic().requests().len(), 0);
}

#[test]
fn a_range_works_through_an_outage_with_a_warning_but_not_through_a_denial() {
    let (scene, front) = warm("~> 1.0", "tofu");
    let init = || {
        scene.sandbox.sh("rm -rf app/.terraform*").success();
        scene.run("exec --from STORE tofu -chdir=app init")
    };
    front.traffic().inject(|_, _, _| Some(Fault::Status(503)));
    let run = init().success().stderr_has("cannot be reached, so its earlier answers are used");
    assert_eq!((run.stderr.lines().count(), scene.is_linked("app")), (1, true));
    front.traffic().reset();
    front.require_login(Scheme::Token, []);
    init().exits(1).lacks("earlier answers");
    front.stop();
    init().success();
}

#[test]
fn what_is_published_later_is_seen_at_once_wherever_it_could_be_chosen() {
    let (scene, _front) = warm("1.0.0", "tofu");
    add_net(&scene, "1.1.0");
    scene.origin.add(&Release::new("acme/widget", "1.1.0"));
    scene.sandbox.write("pinned/main.tf", call("net", "acme/net/aws", "1.1.0"));
    scene.run("publish pinned --to STORE").success();
    scene
        .exec("tofu -chdir=pinned init")
        .success()
        .stdout_has("net/aws 1.1.0")
        .stdout_has("installed acme/widget v1.1.0");

    scene.calls("branch", &["github.com/acme/disk"]);
    scene.sandbox.write("ranged/main.tf", call("net", "acme/net/aws", "~> 1.0"));
    for version in ["1.2.0", "1.3.0"] {
        add_net(&scene, version);
        scene.commit("disk", "", &[("main.tf", &format!("#{version}\n"))]);
        scene.run("publish branch ranged --to STORE").success();
        scene.exec("tofu -chdir=ranged init").success().stdout_has(&format!("net/aws {version}"));
        scene.exec("tofu -chdir=branch init").success();
        scene.sandbox.sh(&format!("grep {version} branch/.terraform/modules/m0/main.tf; rm -r */.terraform")).success();
    }
}

#[test]
fn the_policy_still_binds_and_another_mirror_gets_nothing_of_this_one() {
    let (scene, front) = warm("1.0.0", "tofu");
    scene.sandbox.write("app/main.tf", requires("acme/widget", ">= 1.0.0"));
    scene.run("exec --from STORE-other -- tofu -chdir=app init").exits(1);
    scene.sandbox.write("tofumirror.hcl", "provider \"acme/widget\" {\n  deny = [\"1.0.0\"]\n}\n");
    let denied = scene.exec("tofu -chdir=app init").exits(1);
    front.stop();
    scene.sandbox.write("tofumirror.hcl", format!("signing_keys = [\"{}\"]\n", testkit::Key::plain().fingerprint()));
    scene.run("exec --from STORE tofu -chdir=app init").exits(1).stderr_has("`signing_keys` allows only");
    assert_messages!(denied, @r#"
    error: registry.opentofu.org/acme/widget: it is denied by `deny = ["1.0.0"]` at tofumirror.hcl:2
      hint: if a root module uses it, run `tofumirror upgrade registry.opentofu.org/acme/widget` and then `tofumirror publish`, after changing any constraint or `ref` that pins it; behind an air gap, add `--from` with the mirror once that has another version
    "#);
}
