//! `deny`, from the origin to the consumer, and `prune --denied`.

use testkit::{Module, Release, Request};

use crate::git_host::GIT_REPOSITORY;
use crate::modules::{call, requires};
use crate::scene::Scene;
use crate::serve::{Served, WIDGET};
use crate::widget::REPOSITORY;

const BAN: &str = "provider \"acme/widget\" {\n  deny = [\"2.0.0\"]\n}\n";

/// The mirror and `b.tar` have 1.0.0 and the denied 2.0.0, which `app` locks.
fn banned() -> Scene {
    let scene = Scene::mirrored_widgets(&["1.0.0", "2.0.0"]);
    scene.run("export --output b.tar").success();
    scene.sandbox.remove("versions.tf");
    scene.sandbox.require("app", &[("acme/widget", ">= 1.0")]);
    scene.run("lock app --from STORE").success();
    scene.sandbox.write("tofumirror.hcl", BAN);
    scene
}

#[test]
fn a_range_skips_a_denied_version_and_a_lock_gets_a_replacement() {
    let scene = Scene::widgets(&["1.0.0", "1.1.0", "2.0.0"]);
    scene.sandbox.require(".", &[("acme/widget", ">= 1.0")]);
    scene.sandbox.write("tofumirror.hcl", format!("latest = 2\n{BAN}provider \"acme/unused\" {{ deny = [\"*\"] }}\n"));
    let run = scene.run("publish --to STORE --json").success().lacks("no effect");
    assert_eq!(run.column("version"), ["1.0.0", "1.1.0"]);
    run.stderr_has("1.1.0: other versions were skipped as denied by `deny = [\"2.0.0\"]` at tofumirror.hcl:3: 2.0.0");

    scene.lock_widget(".", ">= 1.1", "2.0.0", &[]);
    scene.origin.add(&Release::new("acme/widget", "2.0.1"));
    let run = scene.run("publish --to STORE --json").exits(1);
    assert_eq!(run.column("status"), ["unchanged", "refused", "added"]);
    assert_eq!(scene.origin.traffic().count(|request| request.path.contains("2.0.0")), 0);
    scene.run("lock . --from STORE").exits(1).stdout_has("refused registry.opentofu.org/acme/widget 2.0.0");
    scene.run("lock . --from STORE --upgrade").success().stdout_has("2.0.1");
}

#[test]
fn check_and_exec_name_the_root_and_the_rule() {
    let scene = banned();
    let said = "app: registry.opentofu.org/acme/widget 2.0.0: it is denied by `deny = [\"2.0.0\"]` at";
    for command in ["check . --from STORE", "check . --set .", "exec --from STORE -- tofu -chdir=app init"] {
        scene.run(command).exits(1).stderr_has(said).stderr_has("lock --upgrade").lacks("add to the set");
    }
    scene.sandbox.remove("app/.terraform.lock.hcl");
    scene.run("check . --from STORE").success().stdout_has("1.0.0").stderr_has("prune --denied");
    scene.exec("tofu -chdir=app init").success().stdout_has("Installed acme/widget v1.0.0");
}

#[test]
fn serve_has_no_route_to_a_denied_version() {
    let scene = banned();
    scene.registry.put_manifest(REPOSITORY, Some("latest"), &scene.registry.manifest(REPOSITORY, "2.0.0"));
    for store in ["STORE", "b.tar"] {
        let served = Served::start(&scene, store);
        let [mirror, registry] =
            ["providers", "registry"].map(|top| format!("/{top}/registry.opentofu.org/acme/widget"));
        for list in [format!("{WIDGET}/tags/list"), format!("{mirror}/index.json"), format!("{registry}/versions")] {
            let body = String::from_utf8(served.get(&list).body).unwrap();
            assert!(body.contains("1.0.0") && !body.contains("2.0.0"), "{body}");
        }
        for (version, status) in [("1.0.0", 200), ("2.0.0", 404)] {
            let entry = scene.registry.manifest(REPOSITORY, version)["manifests"][0].take();
            let zip = &entry["annotations"]["dev.tofumirror.zh"].as_str().unwrap()[3..];
            for path in [
                format!("{WIDGET}/manifests/{version}"),
                format!("{WIDGET}/manifests/{}", scene.registry.digest(REPOSITORY, version).unwrap()),
                format!("{WIDGET}/manifests/{}", entry["digest"].as_str().unwrap()),
                format!("{WIDGET}/blobs/sha256:{zip}"),
                format!("{mirror}/{version}.json"),
                format!("{mirror}/{zip}.zip"),
                format!("{registry}/{version}/download/linux/amd64"),
                format!("{registry}/1.0.0/download/linux/{zip}.zip"),
            ] {
                assert_eq!(served.get(&path).status, status, "{path}");
            }
        }
        assert_eq!(served.get(&format!("{WIDGET}/manifests/latest")).status, 404);
    }
}

#[test]
fn prune_deletes_only_what_is_denied_and_it_does_not_come_back() {
    let scene = banned();
    scene.run("prune --denied --yes --keep 1 --from STORE").exits(2);
    scene.sandbox.write("empty.hcl", "");
    scene.run("prune --denied --yes --from STORE --settings empty.hcl").exits(2).stderr_has("no `deny` list");
    scene.run("prune . --denied --from STORE").success().stdout_has("denied registry").stderr_has("pass `--yes`");
    scene.run("prune . --denied --yes --dry-run --from STORE").success().stderr_has("delete the tag `2.0.0`");
    scene.sandbox.write("broken/main.tf", "{");
    scene.run("prune . --denied --yes --from STORE").exits(1).stderr_has("nothing was deleted");
    assert_eq!(scene.registry.tags(REPOSITORY), ["1.0.0", "2.0.0"]);

    scene.sandbox.remove("broken");
    scene.run("prune . --denied --yes --from STORE").success().stdout_has("used by: app").stderr_has("1 deleted");
    scene.run("prune . --denied --yes --from STORE").success().stderr_has("still used by: app");
    scene.run("prune --denied --yes --from .tofumirror").success().stderr_has("1 deleted; freed");
    scene.sandbox.require("pinned", &[("acme/widget", "2.0.0")]);
    scene.run("lock . --upgrade --from STORE --dry-run").exits(1).stdout_has("refused").lacks("add to the set");
    scene.origin.traffic().reset();
    for command in
        ["import b.tar --to STORE", "publish --to STORE", "publish --from b.tar --to STORE", "export --output c.tar"]
    {
        scene.run(command).exits(1).stdout_has("refused registry.opentofu.org/acme/widget 2.0.0");
    }
    assert_eq!(scene.origin.traffic().count(Request::is_zip_download), 0);
    assert_eq!(scene.registry.tags(REPOSITORY), ["1.0.0"]);
    scene.registry.assert_whole(REPOSITORY);
}

#[test]
fn prune_fails_if_a_denied_version_remains_and_warns_of_a_label_that_matches_nothing() {
    let scene = banned();
    scene.push_widget_with_oras("2.0.0_oras", &scene.origin.add(&Release::new("acme/widget", "2.0.0+oras")));
    scene.registry.put_manifest(REPOSITORY, Some("latest"), &scene.registry.manifest(REPOSITORY, "2.0.0"));
    scene.sandbox.write("tofumirror.hcl", format!("{BAN}provider \"acme/wigdet\" {{ deny = [\"*\"] }}\n"));
    let run = scene
        .run("prune --denied --yes --from STORE --json")
        .exits(1)
        .stderr_has("tofumirror.hcl:4: the store has no version");
    assert_eq!(run.lacks("tofumirror.hcl:2: the store").column("status"), ["failed", "deleted"]);
}

#[test]
fn a_ban_for_one_registry_leaves_the_other_registrys_provider() {
    let scene = Scene::mirrored_widgets(&["2.0.0"]);
    scene.sandbox.write("tofumirror.hcl", BAN.replace("acme", "registry.terraform.io/acme"));
    scene.run("prune --denied --yes --from STORE").success().stderr_has("nothing to report");
    assert_eq!(scene.registry.tags(REPOSITORY), ["2.0.0"]);
}

#[test]
fn a_module_is_banned_however_it_is_called() {
    let scene = Scene::with(&[("acme/widget", "1.0.0")]);
    for (version, folder) in [("1.0.0", "old"), ("1.1.0", "pinned")] {
        // Both have the same zip.
        scene
            .origin
            .add_module(&Module::new("acme/net/aws", version).file("main.tf", &requires("acme/widget", "1.0.0")));
        scene.sandbox.write(&format!("{folder}/main.tf"), call("net", "acme/net/aws", version));
    }
    scene.run("publish --modules --to STORE").success();
    scene.sandbox.write("range/main.tf", call("net", "acme/net/aws", "~> 1.0"));
    scene.calls("oci", &[&format!("oci://{}/modules/acme/net/aws?tag=1.1.0", scene.store())]);
    scene.sandbox.write("tofumirror.hcl", "module \"Acme/net/aws\" {\n  deny = [\"1.1.0\"]\n}\n");
    scene
        .run("publish --modules --to STORE")
        .exits(1)
        .stdout_has("used by: oci, pinned")
        .stderr_has("skipped as denied");
    scene.run("check . --modules --from STORE").exits(1).stderr_has("2 refused").lacks("publish a set");
    scene.run("lock . --from STORE").exits(1).stderr_has("2 refused");
    scene.run("check pinned --from STORE --settings tofumirror.hcl").exits(1).stderr_has("1 refused");
    scene.exec("tofu -chdir=range init").success().stdout_has("acme/net/aws 1.0.0");
    scene.exec("tofu -chdir=pinned init").exits(1).stderr_has("it is denied");
    scene.run("prune . --denied --yes --from STORE").success().stdout_has("used by: oci, pinned");
    scene.run("verify old --modules --deep --from STORE").success();
}

#[test]
fn a_denied_commit_is_refused_under_every_name_and_its_branch_goes_back() {
    let scene = Scene::with_git_hosts(&[]);
    scene.commit("net", "v1", &[("main.tf", "# good")]);
    scene.calls("branch", &["github.com/acme/net?ref=main"]);
    scene.run("publish --modules=all --to STORE").success();
    let bad = scene.commit("net", "v2", &[("main.tf", "# bad")]);
    scene.calls("tag", &["git::ssh://git@github.com/acme/net.git?ref=v2"]);
    scene.run("publish --modules=all --to STORE").success();
    scene.run("export --modules=all --output b.tar").success();
    scene.sandbox.write(
        "tofumirror.hcl",
        format!("modules = \"all\"\nmodule \"github.com/acme/net\" {{\n  deny = [\"{bad}\"]\n}}\n"),
    );

    scene
        .run("publish --to STORE")
        .exits(1)
        .stdout_has("refused git::github.com/acme/net v2")
        .stderr_has("1 unchanged");
    for command in ["publish --to STORE-new --layout empty", "import b.tar --to STORE-new"] {
        scene.run(command).exits(1).stderr_has("2 refused");
    }
    assert!(scene.registry.tags("mirror-new/tofumirror/git").is_empty());
    let served = Served::start(&scene, "STORE");
    let tags = String::from_utf8(served.get("/v2/registry.opentofu.org/tofumirror/git/tags/list").body).unwrap();
    assert_eq!(tags.matches("\"net-").count(), 1, "{tags}");

    scene.sandbox.remove("~/.gitconfig");
    scene.exec("tofu -chdir=tag init").exits(1).stderr_has("it is denied");
    scene.exec("tofu -chdir=branch init").success();
    assert_eq!(scene.sandbox.read("branch/.terraform/modules/m0/main.tf"), "# good");
    scene
        .run("prune . --denied --yes --from STORE")
        .success()
        .stdout_has("used by: tag")
        .stdout_has("used by: branch")
        .stderr_has("2 deleted")
        .lacks("warning");
    assert_eq!(scene.registry.tags(GIT_REPOSITORY).len(), 1);
}

#[test]
fn a_denied_release_of_tofu_is_not_installed() {
    let scene = Scene::with(&[]);
    scene.add_tofu("tofumirror.hcl", &["1.11.4", "1.11.5"], r#"["1.11.4", "~> 1.11.0"]"#);
    scene.run("publish --to STORE").success();
    let settings = scene.sandbox.read("tofumirror.hcl").replace("tofu {", "tofu {\n  deny = [\"1.11.5\"]");
    scene.sandbox.write("tofumirror.hcl", settings);
    scene.run("install tofu 1.11.5 --from STORE --output bin").exits(1).stdout_has("refused tofu 1.11.5");
    scene.run("install tofu --from STORE --output bin").success().stdout_has("tofu 1.11.4").stderr_has("skipped");
    scene.run("prune --denied --yes --from STORE").success().stdout_has("deleted tofu 1.11.5");
}
