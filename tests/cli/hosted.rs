//! A second real registry, and what the token services of hosted registries do.

use testkit::{Account, Front, Gitea, Habits, Module, Request, Scheme};

use crate::fronted::{WIDGET, fronted, many, pinned};
use crate::messages::assert_messages;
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
    assert_messages!(scene.run("publish --to STORE --platform linux_amd64 --dry-run").success(), @"
    plan: registry.opentofu.org/acme/p0 1.0.0: fetch and verify the package for linux_amd64; copy the package for linux_amd64; create the tag
    plan: registry.opentofu.org/acme/p1 1.0.0: fetch and verify the package for linux_amd64; copy the package for linux_amd64; create the tag
    plan: registry.opentofu.org/acme/p2 1.0.0: fetch and verify the package for linux_amd64; copy the package for linux_amd64; create the tag
    plan: registry.opentofu.org/acme/p3 1.0.0: fetch and verify the package for linux_amd64; copy the package for linux_amd64; create the tag
    plan: registry.opentofu.org/acme/p4 1.0.0: fetch and verify the package for linux_amd64; copy the package for linux_amd64; create the tag
    plan: registry.opentofu.org/acme/p5 1.0.0: fetch and verify the package for linux_amd64; copy the package for linux_amd64; create the tag
    plan: registry.opentofu.org/acme/widget 1.0.0: fetch and verify the package for linux_amd64; copy the package for linux_amd64; create the tag
    plan: registry.opentofu.org/acme/widget 2.0.0: fetch and verify the package for linux_amd64; copy the package for linux_amd64; create the tag
    8 added (dry run: nothing was changed)
    ");
    assert_messages!(scene.run("publish --to STORE --platform linux_amd64").success(), @"
    publishing to `localhost:[PORT]/infra`
    8 added
    ");
    assert_messages!(scene.run("publish --to STORE").success(), @"
    publishing to `localhost:[PORT]/infra`
    8 updated
    ");

    scene.origin.add_module(&Module::new("acme/net/aws", "1.0.0").file("main.tf", ""));
    scene.sandbox.require("app", &[TWO[1]]);
    scene.sandbox.write("app/main.tf", call("net", "acme/net/aws", "1.0.0"));
    let source = scene.run("publish app --modules --to STORE --json").success().column("source").remove(0);
    scene.sandbox.write("app/main.tf", call("net", &source, ""));
    scene.origin.stop();

    assert_messages!(scene.run("publish versions.tf --to STORE --layout empty").success(), @"
    publishing to `localhost:[PORT]/infra`
    8 unchanged
    ");
    scene.run("doctor app --modules --to STORE").success().stdout_has("makes for 2.0.0").stdout_has("makes for 1.0.0");
    scene.run("verify versions.tf --from STORE --deep").success();
    assert_messages!(scene.run("list --all --from STORE").success(), @"9 present; [SIZE] in total");
    assert_messages!(scene.run("prune app --modules --from STORE --keep 0 --yes").success().lacks("warning"), @"
    deleting from `localhost:[PORT]/infra`
    1 deleted
    ");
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
    assert_messages!(scene.run("prune new --from STORE --keep 0 --yes").success(), @"
    deleting from `localhost:[PORT]/mirror`
    1 deleted
    ");
}

#[test]
fn prune_works_without_a_delete_scope_and_where_tags_must_go_first() {
    let habits: [fn(&mut Habits); 2] = [|it| it.no_delete_scope = true, |it| it.untag_before_delete = true];
    let mut runs = Vec::new();
    for habit in habits {
        let (scene, front) = guarded(Habits::default());
        front.change(habit);
        scene.run("publish --to STORE").success();
        let child = scene.registry.manifest(WIDGET, "1.0.0")["manifests"][0]["digest"].take();
        runs.push(scene.run("prune new --from STORE --keep 0 --yes").success().lacks("warning"));
        assert!(front.traffic().count(|request| request.status == Some(400)) > 0);
        assert_eq!(scene.registry.tags(WIDGET), ["2.0.0"]);
        assert_eq!(scene.registry.digest(WIDGET, child.as_str().unwrap()), None);
    }
    assert_messages!(runs, @"
    $ tofumirror prune new --from localhost:[PORT]/mirror --keep 0 --yes
    deleting from `localhost:[PORT]/mirror`
    1 deleted

    $ tofumirror prune new --from localhost:[PORT]/mirror --keep 0 --yes
    deleting from `localhost:[PORT]/mirror`
    1 deleted
    ");
}

#[test]
fn only_a_run_that_writes_asks_for_a_token_that_would_create_the_repository() {
    let (scene, front) = guarded(Habits { deny_absent: true, ..Habits::default() });
    scene.sandbox.require("typo", &[("acme/wigdet", "1.0.0")]);
    assert_messages!(scene.run("publish typo --to STORE").exits(1), @"
    error: registry.opentofu.org/acme/wigdet 1.0.0: `registry.opentofu.org` has no such provider
      hint: check the `source` argument
    publishing to `localhost:[PORT]/mirror`
    1 failed
    ");
    assert_messages!(scene.run("publish new --to STORE --dry-run").success(), @"
    plan: registry.opentofu.org/acme/widget 2.0.0: fetch and verify the packages for linux_amd64, linux_arm64; copy the packages for linux_amd64, linux_arm64; create the tag
    warning: the registry denied read access to `localhost:[PORT]/mirror/acme/widget`; the plan assumes that the repository does not exist yet, which `tofumirror doctor` can confirm
    1 added (dry run: nothing was changed)
    ");
    assert_messages!(scene.run("check new --from STORE").exits(1), @"
    error: new: registry.opentofu.org/acme/widget 2.0.0: the registry denied read access to `localhost:[PORT]/mirror/acme/widget`: 401 Unauthorized: UNAUTHORIZED: authentication required
      hint: the credential from the entry `localhost:[PORT]` of `[TEMP]/home/.docker/config.json` is wrong or has no permission for this path, or the repository does not exist yet, which Quay and Docker Hub report in this way, or the path is too deep: GitLab allows two segments below the project; try a flatter template, such as `'localhost:[PORT]/mirror/${namespace}-${type}'`
    checked 1 root module: 1 failed
    ");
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
    let listed = scene.run("list new later --from STORE --json").success();
    assert_messages!(listed, @"
    warning: the registry refused to list the tags of `localhost:[PORT]/mirror/acme/gadget`: 401 Unauthorized: UNAUTHORIZED: authentication required; it is taken to be a repository that does not exist yet
    1 present; [SIZE] in total
    ");
    assert_eq!(listed.column("version"), ["2.0.0"]);
    assert_messages!(scene.run("list later --from STORE").exits(1), @"
    error: registry.opentofu.org/acme/gadget: the registry refused to list the tags of `localhost:[PORT]/mirror/acme/gadget`: 401 Unauthorized: UNAUTHORIZED: authentication required
      hint: the credential from the entry `localhost:[PORT]` of `[TEMP]/home/.docker/config.json` is wrong or has no permission for this path, or the repository does not exist yet, which Quay and Docker Hub report in this way, or the path is too deep: GitLab allows two segments below the project; try a flatter template, such as `'localhost:[PORT]/mirror/${namespace}-${type}'`
    1 failed
    ");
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
    let mut runs = Vec::new();
    for command in ["publish", "doctor"] {
        runs.push(
            scene
                .run(&format!("{command} new --modules --to STORE"))
                .exits(1)
                .stderr_has(&format!("--modules-to '{flat}'")),
        );
        scene.run(&format!("{command} new --modules --to STORE --modules-to {flat}")).success();
    }
    assert_messages!(runs, @"
    $ tofumirror publish new --modules --to localhost:[PORT]/mirror
    error: registry.opentofu.org/acme/net/aws 1.0.0: the registry denied read access to `localhost:[PORT]/mirror/modules/acme/net/aws`: 401 Unauthorized
      hint: the credential from the entry `localhost:[PORT]` of `[TEMP]/home/.docker/config.json` is wrong or has no permission for this path, or the repository does not exist yet, which Quay and Docker Hub report in this way, or the path is too deep: GitLab allows two segments below the project; try a flatter template, such as `--modules-to 'localhost:[PORT]/mirror/module-${namespace}-${name}-${system}'`
    publishing to `localhost:[PORT]/mirror`
    1 added, 1 failed

    $ tofumirror doctor new --modules --to localhost:[PORT]/mirror
    error: registry.opentofu.org/acme/net/aws: the registry denied the push to `localhost:[PORT]/mirror/modules/acme/net/aws`: 401 Unauthorized: UNAUTHORIZED: authentication required
      hint: the credential from the entry `localhost:[PORT]` of `[TEMP]/home/.docker/config.json` is wrong or has no permission for this path, or the path is too deep: GitLab allows two segments below the project; try a flatter template, such as `--modules-to 'localhost:[PORT]/mirror/module-${namespace}-${name}-${system}'`
    shims: not in effect, so plain `tofu init` does not use the mirror; run `tofumirror shim install`
    1 ok, 1 failed
    ");
}

#[test]
fn tofu_is_pointed_at_the_name_of_docker_hub_that_it_sends_a_login_to() {
    let (scene, front) = guarded(Habits { max_depth: Some(2), ..Habits::default() });
    scene.sandbox.proxy().route("registry-1.docker.io", front.address());
    scene.sandbox.docker_login("docker.io", "ci", "hunter2");
    let flat = "docker.io/org/${namespace}-${type}";
    assert_messages!(scene.run("publish new --to docker.io/org/deep").exits(1).stderr_has(flat), @"
    error: registry.opentofu.org/acme/widget 2.0.0: the registry denied read access to `docker.io/org/deep/acme/widget`: 401 Unauthorized
      hint: Docker Hub allows only two path segments; try a flatter template, such as `'docker.io/org/${namespace}-${type}'`
    publishing to `docker.io/org/deep`
    1 failed
    ");
    scene.run(&format!("publish new --to {flat}")).success();

    scene.sandbox.use_mirror(flat);
    scene.sandbox.tofu("-chdir=new init").exits(1);
    scene.sandbox.configure(&scene.run(&format!("config new --from {flat}")).success().stdout);
    assert_messages!(scene.run(&format!("doctor new --to {flat}")).success(), @r#"
    warning: registry.opentofu.org/acme/widget: tofu would not read the login from the entry `docker.io` of `[TEMP]/home/.docker/config.json`; add an `oci_credentials "registry-1.docker.io"` block to its CLI configuration
    shims: not in effect, so plain `tofu init` does not use the mirror; run `tofumirror shim install`
    1 ok
    "#);
    scene.sandbox.tofu("-chdir=new init").exits(1);
    scene.sandbox.docker_login("registry-1.docker.io", "ci", "hunter2");
    scene.run(&format!("doctor new --to {flat}")).success().lacks("warning");
    scene.sandbox.tofu("-chdir=new init").success();
}
