//! A second real registry, and what the token services of hosted registries do.

use testkit::{Account, Front, Gitea, Habits, Module, Request, Scheme};

use crate::fronted::{WIDGET, fronted, many, pinned};
use crate::modules::call;
use crate::scene::Scene;
use crate::serve::Served;

const TWO: &[(&str, &str)] = &[("acme/widget", "1.0.0"), ("acme/widget", "2.0.0")];

fn guarded(habits: Habits) -> (Scene, Front) {
    let (scene, front) = fronted(TWO, habits);
    front.require_login(Scheme::Token, [Account::new("ci", "hunter2")]);
    scene.sandbox.docker_login(&front.host(), "ci", "hunter2");
    scene.sandbox.require("new", &[TWO[1]]);
    (scene, front)
}

fn asks_to_push(request: &Request) -> bool {
    request.path == "/token" && request.query.contains("push")
}

#[test]
fn gitea_holds_a_mirror_from_doctor_to_prune() {
    let sources = many(6);
    let (mut scene, gitea) = (Scene::with(&[&pinned(&sources), TWO].concat()), Gitea::start());
    scene.use_store(gitea.store());
    scene.sandbox.docker_login(&gitea.host(), Gitea::USERNAME, "wrong");
    scene.run("doctor --to STORE").exits(1).stdout_has("rejected the login").lacks("logged in").lacks("deep");
    scene.sandbox.docker_login(&gitea.host(), Gitea::USERNAME, Gitea::PASSWORD);
    scene.run("doctor --to STORE").success().stdout_has("tofu reads the same login").lacks("warning");
    scene.run("publish --to STORE --platform linux_amd64 --dry-run").success().stderr_has("8 added");
    scene.run("publish --to STORE --platform linux_amd64").success().stderr_has("8 added");
    scene.run("publish --to STORE").success().stderr_has("8 updated");

    scene.origin.add_module(&Module::new("acme/net/aws", "1.0.0").file("main.tf", ""));
    scene.sandbox.require("app", &[TWO[1]]);
    scene.sandbox.write("app/main.tf", call("net", "acme/net/aws", "1.0.0"));
    let source = scene.run("publish app --modules --to STORE --json").success().column("source").remove(0);
    scene.sandbox.write("app/main.tf", call("net", &source, ""));
    scene.origin.stop();

    scene.run("publish versions.tf --to STORE --layout empty").success().stderr_has("8 unchanged");
    scene.run("doctor app --modules --to STORE").success().stdout_has("makes for 2.0.0").stdout_has("makes for 1.0.0");
    scene.run("verify versions.tf --from STORE --deep").success();
    scene.run("list --all --from STORE").success().stderr_has("9 present");
    scene.run("prune app --modules --from STORE --keep 0 --yes").success().stderr_has("1 deleted").lacks("warning");
    assert_eq!(scene.sandbox.run("crane", &format!("ls {}/acme/widget", scene.store())).success().stdout, "2.0.0\n");
    scene.run("lock app --from STORE").success();
    scene.sandbox.use_mirror(&scene.store());
    scene.sandbox.tofu("-chdir=app init -lockfile=readonly").success();
}

#[test]
fn the_scope_that_a_challenge_names_is_asked_for() {
    let (scene, _front) = guarded(Habits { metadata_scope: true, ..Habits::default() });
    scene.run("publish --to STORE").success();
    assert_eq!(scene.run("list . --from STORE --json").success().column("version"), ["1.0.0", "2.0.0"]);
    scene.run("doctor --to STORE").success().stdout_has("(2 tags)");
    scene.run("prune new --from STORE --keep 0 --yes").success().stderr_has("1 deleted");
}

#[test]
fn prune_works_without_a_delete_scope_and_where_tags_must_go_first() {
    let habits: [fn(&mut Habits); 2] = [|it| it.no_delete_scope = true, |it| it.untag_before_delete = true];
    for habit in habits {
        let (scene, front) = guarded(Habits::default());
        front.change(habit);
        scene.run("publish --to STORE").success();
        let child = scene.registry.manifest(WIDGET, "1.0.0")["manifests"][0]["digest"].take();
        scene.run("prune new --from STORE --keep 0 --yes").success().stderr_has("1 deleted").lacks("warning");
        assert!(front.traffic().count(|request| request.status == Some(400)) > 0);
        assert_eq!(scene.registry.tags(WIDGET), ["2.0.0"]);
        assert_eq!(scene.registry.digest(WIDGET, child.as_str().unwrap()), None);
    }
}

#[test]
fn only_a_run_that_writes_asks_for_a_token_that_would_create_the_repository() {
    let (scene, front) = guarded(Habits { deny_absent: true, ..Habits::default() });
    scene.sandbox.require("typo", &[("acme/wigdet", "1.0.0")]);
    scene.run("publish typo --to STORE").exits(1).stderr_has("has no such provider");
    scene.run("publish new --to STORE --dry-run").success().stderr_has("does not exist yet").stderr_has("1 added");
    scene.run("check new --from STORE").exits(1).stderr_has("or the repository does not exist yet");
    assert_eq!(front.traffic().count(asks_to_push), 0);

    scene.run("publish new --to STORE").success().lacks("warning");
    front.traffic().reset();
    scene.run("publish new --to STORE").success().stdout_has("unchanged");
    assert_eq!(front.traffic().count(asks_to_push), 0);
    scene.run("doctor typo --to STORE").success().stdout_has("push is allowed pull is allowed (0 tags)");
}

#[test]
fn a_repository_that_is_denied_because_it_is_absent_is_served_and_listed_as_absent() {
    let (scene, front) = guarded(Habits { deny_absent: true, ..Habits::default() });
    scene.run("publish new --to STORE").success();
    scene.sandbox.require("later", &[("acme/gadget", "1.0.0")]);
    let listed = scene.run("list new later --from STORE --json").success().stderr_has("acme/gadget");
    assert_eq!(listed.column("version"), ["2.0.0"]);
    scene.run("list later --from STORE").exits(1).stderr_has("does not exist yet");
    let served = Served::start(&scene, "STORE");
    let status = |name| served.get(&format!("/v2/registry.opentofu.org/acme/{name}/tags/list")).status;
    assert_eq!(["widget", "gadget"].map(status), [200, 404]);
    front.require_login(Scheme::Token, [Account::new("ci", "hunter2").under("other")]);
    assert_eq!(status("widget"), 502, "a permission that is taken away is not an absence");
}

#[test]
fn a_module_path_that_is_too_deep_suggests_a_flag_that_works() {
    let (scene, _front) = guarded(Habits { max_depth: Some(3), ..Habits::default() });
    scene.origin.add_module(&Module::new("acme/net/aws", "1.0.0").file("main.tf", ""));
    scene.sandbox.write("new/main.tf", call("net", "acme/net/aws", "1.0.0"));
    let flat = format!("{}/module-${{namespace}}-${{name}}-${{system}}", scene.store());
    for command in ["publish", "doctor"] {
        scene
            .run(&format!("{command} new --modules --to STORE"))
            .exits(1)
            .stderr_has(&format!("--modules-to '{flat}'"));
        scene.run(&format!("{command} new --modules --to STORE --modules-to {flat}")).success();
    }
}

#[test]
fn tofu_is_pointed_at_the_name_of_docker_hub_that_it_sends_a_login_to() {
    let (scene, front) = guarded(Habits { max_depth: Some(2), ..Habits::default() });
    scene.sandbox.proxy().route("registry-1.docker.io", front.address());
    scene.sandbox.docker_login("docker.io", "ci", "hunter2");
    let flat = "docker.io/org/${namespace}-${type}";
    scene.run("publish new --to docker.io/org/deep").exits(1).stderr_has("only two path segments").stderr_has(flat);
    scene.run(&format!("publish new --to {flat}")).success();

    scene.sandbox.use_mirror(flat);
    scene.sandbox.tofu("-chdir=new init").exits(1);
    scene.sandbox.configure(&scene.run(&format!("config new --from {flat}")).success().stdout);
    scene.run(&format!("doctor new --to {flat}")).success().stderr_has("oci_credentials \"registry-1.docker.io\"");
    scene.sandbox.tofu("-chdir=new init").exits(1);
    scene.sandbox.docker_login("registry-1.docker.io", "ci", "hunter2");
    scene.run(&format!("doctor new --to {flat}")).success().lacks("warning");
    scene.sandbox.tofu("-chdir=new init").success();
}
