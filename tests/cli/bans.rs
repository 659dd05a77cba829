//! `deny`, from the origin to the consumer, and `prune --denied`.

use testkit::{Module, Release, Request};

use crate::git_host::GIT_REPOSITORY;
use crate::messages::assert_messages;
use crate::modules::{call, requires};
use crate::scene::Scene;
use crate::serve::{Served, WIDGET};
use crate::widget::REPOSITORY;

const BAN: &str = "provider \"acme/widget\" {\n  deny = [\"2.0.0\"]\n}\n";

/// The mirror and `b.tar` have 1.0.0 and the denied 2.0.0, which `app` locks.
fn banned() -> Scene {
    let scene = Scene::mirrored_widgets(&["1.0.0", "2.0.0"]);
    scene.run("export --output b.tar").success();
    scene.run("build").success();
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
    assert_messages!(run, @r#"
    warning: registry.opentofu.org/acme/widget 1.1.0: other versions were skipped as denied by `deny = ["2.0.0"]` at tofumirror.hcl:3: 2.0.0
    publishing to `localhost:[PORT]/mirror`, with the settings in `tofumirror.hcl`
    2 added
    "#);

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
    let mut runs = Vec::new();
    for command in ["check . --from STORE", "check . --set .", "exec --from STORE -- tofu -chdir=app init"] {
        runs.push(scene.run(command).exits(1).lacks("add to the set"));
    }
    assert_messages!(runs, @r#"
    $ tofumirror check . --from localhost:[PORT]/mirror
    error: app: registry.opentofu.org/acme/widget 2.0.0: it is denied by `deny = ["2.0.0"]` at tofumirror.hcl:2
      hint: if a root module uses it, run `tofumirror upgrade registry.opentofu.org/acme/widget` and then `tofumirror publish`, after changing any constraint or `ref` that pins it; behind an air gap, add `--from` with the mirror once that has another version
    checked 1 root module: 1 refused

    $ tofumirror check . --set .
    error: app: registry.opentofu.org/acme/widget 2.0.0: it is denied by `deny = ["2.0.0"]` at tofumirror.hcl:2
      hint: if a root module uses it, run `tofumirror upgrade registry.opentofu.org/acme/widget` and then `tofumirror publish`, after changing any constraint or `ref` that pins it; behind an air gap, add `--from` with the mirror once that has another version
    checked 1 root module: 1 refused

    $ tofumirror exec --from localhost:[PORT]/mirror -- tofu -chdir=app init
    error: app: registry.opentofu.org/acme/widget 2.0.0: it is denied by `deny = ["2.0.0"]` at tofumirror.hcl:2
      hint: if a root module uses it, run `tofumirror upgrade registry.opentofu.org/acme/widget` and then `tofumirror publish`, after changing any constraint or `ref` that pins it; behind an air gap, add `--from` with the mirror once that has another version
    "#);
    scene.sandbox.remove("app/.terraform.lock.hcl");
    assert_messages!(scene.run("check . --from STORE").success().stdout_has("1.0.0"), @r#"
    warning: app: registry.opentofu.org/acme/widget 1.0.0: other versions were skipped as denied by `deny = ["2.0.0"]` at tofumirror.hcl:2: 2.0.0; a client that reads the store itself is still offered that, until you run `tofumirror prune --denied`
    checked 1 root module: 1 ok
    "#);
    scene.exec("tofu -chdir=app init").success().stdout_has("previously-installed acme/widget v1.0.0");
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
    assert_messages!(scene.run("prune --denied --yes --from STORE --settings empty.hcl").exits(2), @r#"
    error: the settings have no `deny` list
      hint: to ban a version, add a block such as `provider "acme/widget" { deny = ["2.0.0"] }` to the project's `tofumirror.hcl`
    "#);
    assert_messages!(scene.run("prune . --denied --from STORE").success().stdout_has("denied registry"), @"1 denied; to delete the denied versions, pass `--yes`");
    assert_messages!(scene.run("prune . --denied --yes --dry-run --from STORE").success(), @"
    plan: registry.opentofu.org/acme/widget 2.0.0: delete the tag `2.0.0`; delete the untagged manifest [HEX]; delete the untagged manifest [HEX]
    1 denied (dry run: nothing was changed)
    ");
    scene.sandbox.write("broken/main.tf", "{");
    assert_messages!(scene.run("prune . --denied --yes --from STORE").exits(1), @r#"
    warning: nothing was deleted, because of the errors above
    error: broken/main.tf:1: syntax error: expected an argument or a block, in a UTF-8 file
      |     {
    to skip the folders that cannot be read, put this in `tofumirror.hcl`, or add to its `exclude`:
      exclude = ["/broken"]
    1 failed
    "#);
    assert_eq!(scene.registry.tags(REPOSITORY), ["1.0.0", "2.0.0"]);

    scene.sandbox.remove("broken");
    assert_messages!(scene.run("prune . --denied --yes --from STORE").success().stdout_has("used by: app"), @"
    deleting from `localhost:[PORT]/mirror`, with the settings in `tofumirror.hcl`
    1 deleted
    ");
    assert_messages!(scene.run("prune . --denied --yes --from STORE").success(), @"
    warning: registry.opentofu.org/acme/widget 2.0.0 is denied and not in the store, but is still used by: app
    deleting from `localhost:[PORT]/mirror`, with the settings in `tofumirror.hcl`
    nothing to report
    ");
    assert_messages!(scene.run("prune --denied --yes --from .tofumirror").success(), @"
    deleting from `.tofumirror`, with the settings in `tofumirror.hcl`
    1 deleted; freed [SIZE] in 5 blobs
    ");
    scene.sandbox.require("pinned", &[("acme/widget", "2.0.0")]);
    scene
        .run("lock . --upgrade --from STORE --dry-run")
        .exits(1)
        .stdout_has("refused")
        .lacks("run `tofumirror publish`");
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
    let run = scene.run("prune --denied --yes --from STORE --json").exits(1);
    assert_messages!(run, @"
    warning: registry.opentofu.org/acme/widget 2.0.0: it is kept, because another tag uses its digest
    warning: tofumirror.hcl:4: the store has no version of this block's address; if it should, check the label
    error: registry.opentofu.org/acme/widget 2.0.0: it is denied, but is still in the store
      hint: delete the other tag with the registry's own tools, or stop the job that publishes it, then prune again
    deleting from `localhost:[PORT]/mirror`, with the settings in `tofumirror.hcl`
    1 deleted, 1 failed
    ");
    assert_eq!(run.lacks("tofumirror.hcl:2: the store").column("status"), ["failed", "deleted"]);
}

#[test]
fn a_ban_for_one_registry_leaves_the_other_registrys_provider() {
    let scene = Scene::mirrored_widgets(&["2.0.0"]);
    scene.sandbox.write("tofumirror.hcl", BAN.replace("acme", "registry.terraform.io/acme"));
    assert_messages!(scene.run("prune --denied --yes --from STORE").success(), @"
    warning: tofumirror.hcl:2: the store has no version of this block's address; if it should, check the label
    deleting from `localhost:[PORT]/mirror`, with the settings in `tofumirror.hcl`
    nothing to report
    ");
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
    assert_messages!(scene.run("publish --modules --to STORE").exits(1).stdout_has("used by: oci, pinned"), @r#"
    warning: registry.opentofu.org/acme/net/aws 1.0.0: other versions were skipped as denied by `deny = ["1.1.0"]` at tofumirror.hcl:2: 1.1.0
    error: registry.opentofu.org/acme/net/aws 1.1.0: it is denied by `deny = ["1.1.0"]` at tofumirror.hcl:2
      hint: if a root module uses it, run `tofumirror upgrade registry.opentofu.org/acme/net/aws` and then `tofumirror publish`, after changing any constraint or `ref` that pins it; behind an air gap, add `--from` with the mirror once that has another version
    publishing to `localhost:[PORT]/mirror`, with the settings in `tofumirror.hcl`
    2 unchanged, 1 refused
    "#);
    assert_messages!(scene.run("check . --modules --from STORE").exits(1).lacks("publish a set"), @r#"
    warning: range: registry.opentofu.org/acme/net/aws 1.0.0: other versions were skipped as denied by `deny = ["1.1.0"]` at tofumirror.hcl:2: 1.1.0
    error: oci: registry.opentofu.org/acme/net/aws 1.1.0: it is denied by `deny = ["1.1.0"]` at tofumirror.hcl:2
      also in: pinned
      hint: if a root module uses it, run `tofumirror upgrade registry.opentofu.org/acme/net/aws` and then `tofumirror publish`, after changing any constraint or `ref` that pins it; behind an air gap, add `--from` with the mirror once that has another version
    checked 5 root modules: 5 ok, 2 refused
    "#);
    assert_messages!(scene.run("lock . --from STORE").exits(1), @r#"
    error: oci: registry.opentofu.org/acme/net/aws 1.1.0: it is denied by `deny = ["1.1.0"]` at tofumirror.hcl:2
      also in: pinned
      hint: if a root module uses it, run `tofumirror upgrade registry.opentofu.org/acme/net/aws` and then `tofumirror publish`, after changing any constraint or `ref` that pins it; behind an air gap, add `--from` with the mirror once that has another version
    5 added, 2 refused
    "#);
    assert_messages!(scene.run("check pinned --from STORE --settings tofumirror.hcl").exits(1), @r#"
    error: pinned: registry.opentofu.org/acme/net/aws 1.1.0: it is denied by `deny = ["1.1.0"]` at tofumirror.hcl:2
      hint: if a root module uses it, run `tofumirror upgrade registry.opentofu.org/acme/net/aws` and then `tofumirror publish`, after changing any constraint or `ref` that pins it; behind an air gap, add `--from` with the mirror once that has another version
    checked 1 root module: 1 refused
    "#);
    scene.exec("tofu -chdir=range init").success().stdout_has("acme/net/aws 1.0.0");
    assert_messages!(scene.exec("tofu -chdir=pinned init").exits(1), @r#"
    error: pinned: registry.opentofu.org/acme/net/aws 1.1.0: it is denied by `deny = ["1.1.0"]` at tofumirror.hcl:2
      hint: if a root module uses it, run `tofumirror upgrade registry.opentofu.org/acme/net/aws` and then `tofumirror publish`, after changing any constraint or `ref` that pins it; behind an air gap, add `--from` with the mirror once that has another version
    "#);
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

    assert_messages!(scene.run("publish --to STORE").exits(1).stdout_has("refused git::github.com/acme/net v2"), @r#"
    warning: git::github.com/acme/net main@[HEX]: other versions were skipped as denied by `deny = ["[COMMIT]"]` at tofumirror.hcl:3: main@[HEX]
    error: git::github.com/acme/net v2: it is denied by `deny = ["[COMMIT]"]` at tofumirror.hcl:3
      hint: if a root module uses it, run `tofumirror upgrade github.com/acme/net` and then `tofumirror publish`, after changing any constraint or `ref` that pins it; behind an air gap, add `--from` with the mirror once that has another version
    publishing to `localhost:[PORT]/mirror`, with the settings in `tofumirror.hcl`
    1 unchanged, 1 refused
    "#);
    let mut runs = Vec::new();
    for command in ["publish --to STORE-new --layout empty", "import b.tar --to STORE-new"] {
        runs.push(scene.run(command).exits(1));
    }
    assert_messages!(runs, @r#"
    $ tofumirror publish --to localhost:[PORT]/mirror-new --layout empty
    error: git::github.com/acme/net main: it is denied by `deny = ["[COMMIT]"]` at tofumirror.hcl:3
    error: git::github.com/acme/net v2: it is denied by `deny = ["[COMMIT]"]` at tofumirror.hcl:3
      hint: if a root module uses it, run `tofumirror upgrade github.com/acme/net` and then `tofumirror publish`, after changing any constraint or `ref` that pins it; behind an air gap, add `--from` with the mirror once that has another version
    publishing to `localhost:[PORT]/mirror-new`, with the settings in `tofumirror.hcl`
    2 refused

    $ tofumirror import b.tar --to localhost:[PORT]/mirror-new
    error: git::github.com/acme/net main@[HEX]: it is denied by `deny = ["[COMMIT]"]` at tofumirror.hcl:3
    error: git::github.com/acme/net v2: it is denied by `deny = ["[COMMIT]"]` at tofumirror.hcl:3
      hint: if a root module uses it, run `tofumirror upgrade github.com/acme/net` and then `tofumirror publish`, after changing any constraint or `ref` that pins it; behind an air gap, add `--from` with the mirror once that has another version
    publishing to `localhost:[PORT]/mirror-new`, with the settings in `tofumirror.hcl`
    2 refused
    "#);
    assert!(scene.registry.tags("mirror-new/tofumirror/git").is_empty());
    let served = Served::start(&scene, "STORE");
    let tags = String::from_utf8(served.get("/v2/registry.opentofu.org/tofumirror/git/tags/list").body).unwrap();
    assert_eq!(tags.matches("\"net-").count(), 1, "{tags}");

    scene.sandbox.remove("~/.gitconfig");
    assert_messages!(scene.exec("tofu -chdir=tag init").exits(1), @r#"
    error: tag: git::github.com/acme/net v2: it is denied by `deny = ["[COMMIT]"]` at tofumirror.hcl:3
      hint: if a root module uses it, run `tofumirror upgrade github.com/acme/net` and then `tofumirror publish`, after changing any constraint or `ref` that pins it; behind an air gap, add `--from` with the mirror once that has another version
    "#);
    scene.exec("tofu -chdir=branch init").success();
    assert_eq!(scene.sandbox.read("branch/.terraform/modules/m0/main.tf"), "# good");
    let run = scene
        .run("prune . --denied --yes --from STORE")
        .success()
        .stdout_has("used by: tag")
        .stdout_has("used by: branch")
        .lacks("warning");
    assert_messages!(run, @"
    deleting from `localhost:[PORT]/mirror`, with the settings in `tofumirror.hcl`
    2 deleted
    ");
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
    assert_messages!(scene.run("install tofu --from STORE --output bin").success().stdout_has("tofu 1.11.4"), @r#"
    warning: tofu 1.11.4: other versions were skipped as denied by `deny = ["1.11.5"]` at tofumirror.hcl:2: 1.11.5
    1 added; wrote 34 B to `bin/tofu`
    "#);
    scene.run("prune --denied --yes --from STORE").success().stdout_has("deleted tofu 1.11.5");
}

#[test]
fn a_denied_provider_that_is_installed_does_not_run() {
    let scene = Scene::with(&[]);
    let release = Release::new("hashicorp/random", "3.9.0").binary(testkit::tool("terraform-provider-random"));
    scene.origin.add(&release.platforms(&["linux_amd64"]));
    scene.sandbox.require("app", &[("hashicorp/random", ">= 1.0")]);
    scene.sandbox.write("unit/terragrunt.hcl", crate::terragrunt::source("../app"));
    scene.sandbox.write("app/terraform.tf", "terraform {\n  backend \"local\" {}\n}\n");
    scene.lock_project("platforms = [\"linux_amd64\"]");
    scene.run("shim install bin").success();
    let shimmed = |script: &str| scene.sandbox.sh(&format!("PATH=$PWD/bin:$PATH; {script}"));
    shimmed("cd app; tofu init; tofu plan -out saved; cd ../unit; terragrunt plan").success();

    let ban = "provider \"hashicorp/random\" {\n  deny = [\"3.9.0\"]\n}\n";
    scene.sandbox.write("ban.hcl", ban);
    scene.run("exec --from STORE --settings ban.hcl tofu -chdir=app plan").exits(1).stderr_has("ban.hcl:2");
    scene.project(ban);
    for script in ["cd app; tofu apply saved", "tofu -chdir=app destroy", "cd unit; terragrunt plan"] {
        shimmed(script).exits(1).stderr_has("hashicorp/random 3.9.0: it is denied");
    }
    shimmed("cd app; tofu output").success();
    scene.run("outdated").success().stdout_has("denied");
    scene.project("");
    shimmed("cd app; tofu plan").success();
}
