//! `tofumirror.lock` binds every command and route: what was reviewed is what is installed.

use testkit::{Key, Module, Release};

use crate::messages::assert_messages;
use crate::modules::{call, requires};
use crate::scene::Scene;
use crate::serve::Served;
use crate::terragrunt::source;

pub(crate) const DNS: &str = "git::https://git.example.com/acme/dns.git";

pub(crate) fn marked(address: &str, version: &str, mark: &str) -> Module {
    Module::new(address, version).file("main.tf", &format!("# {mark}\n"))
}

impl Scene {
    /// Makes the working folder a project, and publishes and locks it.
    #[track_caller]
    pub(crate) fn lock_project(&self, settings: &str) {
        self.project(settings);
        self.run("publish").success();
        self.run("lock").success();
    }

    /// Publishes the same root modules into the same mirror, as a project without a lock file would.
    #[track_caller]
    pub(crate) fn publish_unlocked(&self) {
        self.sandbox.sh("rm -rf ~/other; cp -r . ~/other; cd ~/other; rm tofumirror.lock").success();
        self.sandbox.sh("cd ~/other; XDG_CACHE_HOME=$(mktemp -d ~/cache-XXXXXX) tofumirror publish").success();
    }

    /// The `main.tf` of the module that `init` installs under `key`.
    #[track_caller]
    pub(crate) fn installs(&self, root: &str, key: &str, flags: &str) -> String {
        self.run(&format!("exec -- tofu -chdir={root} init {flags}")).success();
        self.sandbox.read(&format!("{root}/.terraform/modules/{key}/main.tf")).trim().to_owned()
    }

    /// As a retention rule does.
    fn expire(&self, repository: &str) {
        for tag in self.registry.tags(repository) {
            self.registry.delete_manifest(repository, &self.registry.digest(repository, &tag).unwrap());
        }
        self.sandbox.forget_downloads();
    }

    /// Each command that would take `name` from the origin, and then each that finds it in the mirror, has a conflict.
    #[track_caller]
    fn assert_refused_everywhere(&self, repository: &str, name: &str) {
        let before = self.sandbox.read("tofumirror.lock");
        let refuses = |command: &str| {
            let run = self.run(command).exits(3).stderr_has("it differs from `tofumirror.lock`");
            assert!(run.stderr.contains(name), "{run}");
        };
        for command in ["publish", "publish", "build", "export --output ours.tar", "lock --upstream", "upgrade"] {
            refuses(command);
        }
        assert_eq!(self.registry.tags(repository).len(), 0);
        self.publish_unlocked();
        self.run_in("~/other", "export . --from STORE --output theirs.tar").success();
        refuses(&format!("import {} --to ./inside", self.sandbox.path("~/other/theirs.tar").display()));
        for command in ["publish", "check", "lock", "lock --check", "lock --upgrade", "verify", "sbom"] {
            refuses(command);
        }
        refuses("publish . --from STORE --to STORE-production");
        refuses("exec -- tofu -chdir=app init");
        assert_eq!(self.sandbox.read("tofumirror.lock"), before);
    }
}

#[test]
fn a_nested_module_with_other_files_is_a_conflict_everywhere() {
    let scene = Scene::with_git_hosts(&[]);
    let inner = "mirror/modules/acme/inner/aws";
    scene.origin.add_module(&marked("acme/inner/aws", "1.0.0", "reviewed").archive(testkit::Archive::Zip));
    scene.origin.add_module(&Module::new("acme/net/aws", "1.0.0").file("main.tf", &call("in", "acme/inner/aws", "")));
    scene.sandbox.write("app/main.tf", call("net", "acme/net/aws", "~> 1.0"));
    scene.sandbox.write("unit/terragrunt.hcl", source("tfr:///acme/inner/aws?version=1.0.0"));
    scene.lock_project("");
    scene.origin.add_module(&marked("acme/inner/aws", "1.0.0", "changed").archive(testkit::Archive::Zip));
    scene.expire(inner);
    scene.assert_refused_everywhere(inner, "acme/inner/aws 1.0.0");
    assert_messages!(scene.run("check app").exits(3), @"
    error: app: registry.opentofu.org/acme/inner/aws 1.0.0: it differs from `tofumirror.lock`: its files have the hash h1:yfsCLoqiUEv+x/MGGccpKEH4gmEakX2Ub2LsYgZqIMs=, but are locked at h1:wSU90gGwiMuHRn401PmviZgDPrg7LhmS/g4LYHnKW8c=
      needed through: module `net` (app/main.tf:1) > module `in` (registry.opentofu.org/acme/net/aws 1.0.0//main.tf:1)
      hint: find out why the version has two contents; restore the locked copy or move to another version, or to accept the origin's, delete the version from the mirror and its block from that file, and run `tofumirror lock --upstream`
    checked 1 root module: 1 ok, 1 conflict
    ");
    scene.run("exec -- terragrunt --non-interactive --working-dir unit init").exits(3);
    scene.run("why acme/inner/aws").exits(3);

    let served = Served::start(&scene, "");
    let zip = scene.registry.manifest(inner, "1.0.0")["layers"][0]["digest"].as_str().unwrap().to_owned();
    for (path, status) in [
        ("/modules/registry.opentofu.org/acme/net/aws/1.0.0/package.zip".to_owned(), 200),
        ("/modules/registry.opentofu.org/acme/inner/aws/1.0.0/package.zip".to_owned(), 404),
        ("/v2/registry.opentofu.org/modules/acme/net/aws/manifests/1.0.0".to_owned(), 200),
        ("/v2/registry.opentofu.org/modules/acme/inner/aws/manifests/1.0.0".to_owned(), 404),
        (format!("/v2/registry.opentofu.org/modules/acme/inner/aws/blobs/{zip}"), 404),
    ] {
        assert_eq!(served.get(&path).status, status, "{path}");
    }

    // The cache has the changed copy, and must not keep the restored one out. Nor does the way of delivery matter.
    scene.registry.delete_manifest(inner, &scene.registry.digest(inner, "1.0.0").unwrap());
    scene.run("publish").exits(3);
    scene.origin.add_module(&marked("acme/inner/aws", "1.0.0", "reviewed"));
    scene.run("publish").success();
    assert_eq!(scene.installs("app", "net.in", ""), "# reviewed");
}

#[test]
fn a_moved_git_tag_is_a_conflict_everywhere() {
    let scene = Scene::with_git_hosts(&[]);
    scene.commit("dns", "v1", &[("main.tf", "# reviewed")]);
    scene.calls("app", &[&format!("{DNS}?ref=v1")]);
    scene.sandbox.write("unit/terragrunt.hcl", source(&format!("{DNS}?ref=v1")));
    scene.lock_project("");
    scene.in_repository("dns", "echo '# changed' >main.tf; git commit -qam Change; git tag -f v1");
    scene.expire("mirror/tofumirror/git");
    scene.assert_refused_everywhere("mirror/tofumirror/git", "acme/dns v1");
    scene.run("exec -- terragrunt --non-interactive --working-dir unit init").exits(3);
    let served = Served::start(&scene, "");
    scene.through_server(&served, "tofu -chdir=app get").exits(1).stderr_has("tofumirror.lock");
}

#[test]
fn another_signer_is_a_conflict_everywhere() {
    let scene = Scene::with_git_hosts(&[("acme/widget", "1.0.0")]);
    scene.sandbox.require("app", &[("acme/widget", "1.0.0")]);
    scene.lock_project("");
    scene.sandbox.remove("app/.terraform.lock.hcl");
    scene.origin.add(&Release::new("acme/widget", "1.0.0").signer(&Key::plain()));
    scene.expire("mirror/acme/widget");
    scene.assert_refused_everywhere("mirror/acme/widget", "acme/widget 1.0.0");
    assert_messages!(scene.run("check").exits(3), @"
    error: app: registry.opentofu.org/acme/widget 1.0.0: it differs from `tofumirror.lock`: it is signed by [FINGERPRINT], but is locked to [FINGERPRINT]
      hint: if the publisher confirms the new key, run `tofumirror upgrade registry.opentofu.org/acme/widget --accept-key [FINGERPRINT]`
    checked 1 root module: 1 conflict
    ");
    let served = Served::start(&scene, "");
    assert_eq!(served.get("/providers/registry.opentofu.org/acme/widget/1.0.0.json").status, 404);
}

#[test]
fn a_module_that_is_moved_to_another_folder_of_the_same_files_is_a_conflict() {
    let scene = Scene::with(&[]);
    let module = Module::new("acme/net/aws", "1.0.0").file("a/main.tf", "").file("b/main.tf", "");
    scene.origin.add_module(&module.clone().archive(testkit::Archive::Zip).subdirectory("a"));
    scene.sandbox.write("main.tf", call("net", "acme/net/aws", "1.0.0"));
    scene.lock_project("");
    scene.origin.add_module(&module.archive(testkit::Archive::Zip).subdirectory("b"));
    scene.expire("mirror/modules/acme/net/aws");
    scene.run("publish").exits(3).stderr_has(r#"the folder "b" of its package, but is locked to "a""#);
}

/// `app` calls a range, and a branch that has a submodule. The origin and the mirror have since moved on.
fn left_behind() -> Scene {
    let scene = Scene::with_git_hosts(&[]);
    let inner = scene.commit("inner", "", &[("main.tf", "# inner")]);
    scene.in_repository("dns", &format!("mkdir inner; git update-index --add --cacheinfo 160000,{inner},inner"));
    let declared = "[submodule \"a\"]\n\tpath = inner\n\turl = ../inner.git\n";
    scene.commit("dns", "", &[("main.tf", "# old"), (".gitmodules", declared)]);
    scene.origin.add_module(&marked("acme/net/aws", "1.0.0", "old"));
    let calls = call("net", "acme/net/aws", "~> 1.0") + &call("dns", &format!("{DNS}?ref=main"), "");
    scene.sandbox.write("app/main.tf", calls + &call("head", DNS, ""));
    scene.sandbox.write("unit/terragrunt.hcl", source(&format!("{DNS}?ref=main")));
    scene.lock_project("");
    assert!(scene.sandbox.read("tofumirror.lock").contains(&format!("git \"git.example.com/acme/inner\" \"{inner}\"")));
    scene.origin.add_module(&marked("acme/net/aws", "1.1.0", "new"));
    scene.in_repository(
        "dns",
        "echo '# new' >main.tf; GIT_COMMITTER_DATE=2037-01-01T00:00:00Z git commit -q main.tf -m New",
    );
    scene.publish_unlocked();
    scene
}

#[test]
fn a_range_and_a_branch_stay_until_they_are_upgraded_and_an_installed_copy_then_follows() {
    let scene = left_behind();
    let installed = |flags| ["net", "dns", "head"].map(|key| scene.installs("app", key, flags)).join(" ");
    assert_eq!(installed("-upgrade"), "# old # old # old");
    assert_eq!(scene.sandbox.read("app/.terraform/modules/dns/inner/main.tf"), "# inner");
    scene.run("exec -- terragrunt --non-interactive --working-dir unit init").success();
    scene.sandbox.sh("grep -rx --include main.tf '# old' unit/.terragrunt-cache").success();
    let served = Served::start(&scene, "");
    assert_eq!(served.get("/modules/registry.opentofu.org/acme/net/aws/versions").text().matches("1.").count(), 1);
    scene.calls("cloned", &[&format!("{DNS}?ref=main")]);
    scene.through_server(&served, "tofu -chdir=cloned get").success();
    assert_eq!(scene.sandbox.read("cloned/.terraform/modules/m0/main.tf"), "# old");

    scene.sandbox.write("app/.terraform/modules/dns/kept", "");
    scene.run("upgrade acme/net/aws").success().stdout_has("acme/net/aws 1.0.0 -> 1.1.0");
    assert_eq!(installed(""), "# new # old # old");
    assert!(scene.sandbox.path("app/.terraform/modules/dns/kept").exists());
    scene.run("lock --upgrade").success();
    assert_eq!(installed(""), "# new # new # new");
    scene.run("exec -- terragrunt --non-interactive --working-dir unit init").success();
    assert_eq!(scene.sandbox.sh("cd unit/.terragrunt-cache/*/*/; cat main.tf inner/main.tf").stdout, "# new\n# inner");

    // The server follows the file, but not while that is broken.
    let versions = || served.get("/modules/registry.opentofu.org/acme/net/aws/versions").text();
    assert!(versions().contains("1.1.0") && !versions().contains("1.0.0"));
    scene.sandbox.write("tofumirror.lock", "=======\n");
    assert!(versions().contains("1.1.0") && !versions().contains("1.0.0"));
}

#[test]
fn what_an_init_without_tofumirror_has_installed_is_replaced() {
    let scene = left_behind();
    let kept = "app/.terraform/modules/dns/kept";
    for command in ["init", "get"] {
        scene.run(&format!("exec -- tofu -chdir=app {command}")).success();
        scene.sandbox.write(kept, "");
        scene.run(&format!("exec -- tofu -chdir=app {command}")).success();
        assert!(scene.sandbox.path(kept).exists());

        scene.sandbox.sh("tofu -chdir=app init -upgrade").success();
        assert_eq!(scene.sandbox.read("app/.terraform/modules/dns/main.tf"), "# new\n");
        scene.run(&format!("exec -- tofu -chdir=app {command}")).success();
        assert_eq!(scene.sandbox.sh("cd app/.terraform/modules; cat dns/main.tf net/main.tf").stdout, "# old# old\n");
    }
}

#[test]
fn what_is_locked_needs_no_origin_is_never_pruned_and_is_restored_at_its_commit() {
    let scene = left_behind();
    scene.origin.traffic().reset();
    scene.sandbox.forget_downloads();
    assert!(scene.run("publish --json").success().column("status").iter().all(|it| it == "unchanged"));
    assert_eq!(scene.origin.traffic().requests().len(), 0);

    // Another branch of the project has upgraded, and no root module here calls the default branch any more.
    scene.sandbox.sh("mkdir .branches; cp -r app tofumirror.* .branches/").success();
    scene.run_in(".branches", "upgrade acme/net/aws").success();
    scene.sandbox.write("app/main.tf", call("net", "acme/net/aws", "~> 1.0"));
    scene.run("publish . .branches --settings tofumirror.hcl").exits(2).stderr_has("this run would ignore it");
    scene.run("prune . .branches --settings tofumirror.hcl --keep 0 --yes").success();
    assert_eq!(scene.registry.tags("mirror/modules/acme/net/aws"), ["1.0.0", "1.1.0"]);
    scene.run_in(".branches", "check").success();

    scene.expire("mirror/tofumirror/git");
    assert_messages!(scene.run("check unit").exits(1), @"
    error: unit: git::git.example.com/acme/dns main: `localhost:[PORT]/mirror/tofumirror/git` does not have the commit that this branch is locked at, [COMMIT]
      hint: run `tofumirror publish` on this root module; if consumers reach the repository themselves, add it to `direct` in the settings file
    checked 1 root module: 1 missing
    ");
    scene.run_in(".branches", "publish").success();
    assert_eq!(scene.installs(".branches/app", "dns", ""), "# old");
}

#[test]
fn a_range_does_not_fall_back_when_the_mirror_lacks_its_locked_version() {
    let scene = left_behind();
    scene.sandbox.write("pinned/main.tf", call("net", "acme/net/aws", "1.0.0"));
    scene.origin.add_module(&marked("acme/net/aws", "1.2.0", "newest"));
    scene.run("upgrade acme/net/aws").success();
    scene.run("exec -- tofu -chdir=app init").exits(1).stderr_has("acme/net/aws 1.2.0");
    assert_eq!(scene.installs("pinned", "net", ""), "# old");
}

#[test]
fn a_locked_root_asks_the_registry_nothing_on_a_warm_machine() {
    let (scene, front) = crate::fronted::fronted(&[], testkit::Habits::default());
    scene.origin.add_module(&marked("acme/net/aws", "1.0.0", "old"));
    scene.sandbox.write("app/main.tf", call("net", "acme/net/aws", "~> 1.0"));
    scene.lock_project("");
    scene.installs("app", "net", "");
    scene.sandbox.remove("app/.terraform");
    front.traffic().reset();
    assert_eq!(scene.installs("app", "net", "-upgrade"), "# old");
    assert_eq!(front.traffic().requests().len(), 0);
}

#[test]
fn what_is_not_locked_is_mirrored_with_a_warning_and_fails_the_gate() {
    let scene = Scene::with_git_hosts(&[("acme/widget", "1.0.0"), ("acme/gadget", "1.0.0")]);
    scene.origin.add_module(&marked("acme/net/aws", "1.0.0", "net"));
    scene.commit("dns", "v1", &[("main.tf", "# dns")]);
    scene.sandbox.require("old", &[("acme/widget", "1.0.0")]);
    scene.lock_project("");
    scene.sandbox.write("module/main.tf", call("net", "acme/net/aws", "1.0.0"));
    scene.calls("git", &[&format!("{DNS}?ref=v1")]);
    scene.sandbox.write("provider/main.tf", requires("acme/gadget", "1.0.0"));
    let runs = [scene.run("publish").success(), scene.run("check").exits(1), scene.run("lock --check").exits(1)];
    assert_messages!(runs, @"
    $ tofumirror publish
    warning: registry.opentofu.org/acme/gadget 1.0.0 is not locked in `tofumirror.lock` yet; run `tofumirror lock`, and review and commit that file
      also in: registry.opentofu.org/acme/net/aws 1.0.0, git::git.example.com/acme/dns v1
    publishing to `localhost:[PORT]/mirror`, with the settings in `tofumirror.hcl`
    3 added, 1 unchanged

    $ tofumirror check
    error: git: git::git.example.com/acme/dns v1: it is not locked in `tofumirror.lock` yet
    error: module: registry.opentofu.org/acme/net/aws 1.0.0: it is not locked in `tofumirror.lock` yet
    error: provider: registry.opentofu.org/acme/gadget 1.0.0: it is not locked in `tofumirror.lock` yet
      hint: run `tofumirror lock`, with `--upstream` if the mirror does not have it yet, and commit that file
    checked 4 root modules: 1 ok, 3 missing

    $ tofumirror lock --check
    error: git::git.example.com/acme/dns v1: the lock file is out of date
      also in: registry.opentofu.org/acme/gadget, provider, registry.opentofu.org/acme/net/aws 1.0.0
      hint: run `tofumirror lock` without `--check`
    1 unchanged, 4 outdated
    ");
    scene.run("export --output all.tar").success().stderr_has("is not locked");
    scene.run("import all.tar --to ./inside").success().lacks("warning");
    assert_eq!(scene.run("check --set . --json").exits(1).column("status"), ["missing", "missing", "missing", "ok"]);
    for root in ["module", "git"] {
        scene.run(&format!("exec -- tofu -chdir={root} init")).exits(1).stderr_has("not locked in `tofumirror.lock`");
    }
    scene.run("exec -- tofu -chdir=provider init").success();
    scene.run("lock").success();
    scene.run("check").success().lacks("warning");
    scene.run("check --set .").success();
    assert_eq!(scene.installs("git", "m0", ""), "# dns");
}

#[test]
fn an_oci_source_is_checked_before_init_reads_it() {
    let scene = Scene::with(&[]);
    scene.origin.add_module(&marked("acme/net/aws", "1.0.0", "reviewed"));
    scene.origin.add_module(&marked("acme/net/aws", "2.0.0", "other"));
    let oci = |tag: &str| call("net", &format!("oci://{}/modules/acme/net/aws?tag={tag}", scene.store()), "");
    scene.sandbox.write("set/main.tf", call("net", "acme/net/aws", "1.0.0"));
    scene.sandbox.write("app/main.tf", oci("1.0.0"));
    scene.lock_project("");
    assert_eq!(scene.installs("app", "net", ""), "# reviewed");
    scene.sandbox.write("app/main.tf", oci("2.0.0"));
    scene.run("publish").success();
    assert_messages!(scene.run("exec -- tofu -chdir=app init").exits(1), @"
    error: app/main.tf:1: registry.opentofu.org/acme/net/aws: it is not locked in `tofumirror.lock` yet
      hint: run `tofumirror lock`, with `--upstream` if the mirror does not have it yet, and commit that file
    ");

    scene.sandbox.write("app/main.tf", oci("1.0.0"));
    scene.origin.add_module(&marked("acme/net/aws", "1.0.0", "changed").archive(testkit::Archive::Zip));
    scene.expire("mirror/modules/acme/net/aws");
    scene.publish_unlocked();
    scene.run("exec -- tofu -chdir=app init").exits(3).stderr_has("it differs from");

    // This machine remembers the reviewed copy, but tofu would get the registry's.
    scene.expire("mirror/modules/acme/net/aws");
    scene.origin.add_module(&marked("acme/net/aws", "1.0.0", "reviewed").archive(testkit::Archive::Zip));
    scene.run("publish").success();
    scene.installs("app", "net", "");
    let repository = "mirror/modules/acme/net/aws";
    scene.registry.delete_manifest(repository, &scene.registry.digest(repository, "1.0.0").unwrap());
    scene.origin.add_module(&marked("acme/net/aws", "1.0.0", "changed").archive(testkit::Archive::Zip));
    scene.publish_unlocked();
    scene.sandbox.remove("app/.terraform");
    scene.run("exec -- tofu -chdir=app init").exits(3);
}

#[test]
fn a_shim_and_named_settings_obey_the_lock_file_and_a_broken_one_stops_them() {
    let scene = left_behind();
    scene.run("shim install bin").success();
    let init = || scene.sandbox.sh("PATH=$PWD/bin:$PATH; cd app; rm -rf .terraform; tofu init -upgrade");
    init().success().stdout_has("acme/net/aws 1.0.0");
    scene
        .sandbox
        .sh("cp tofumirror.hcl ~/policy.hcl; tofumirror check --settings ~/policy.hcl")
        .success()
        .stdout_has("1.0.0");
    let lock = scene.sandbox.read("tofumirror.lock");
    scene.sandbox.write("tofumirror.lock", format!("\u{feff}{}", lock.replace('\n', "\r\n")));
    scene.run("lock --check").success();
    scene.sandbox.write("tofumirror.lock", lock + "<<<<<<< HEAD\n");
    init().exits(2).stderr_has("merge conflict marker");
    scene.run("lock").exits(2);
}

#[test]
fn a_plan_with_a_module_that_has_been_upgraded_asks_for_init() {
    let scene = Scene::with_git_hosts(&[]);
    scene.origin.add_module(&marked("acme/net/aws", "1.0.0", "old"));
    scene.commit("dns", "", &[("main.tf", "# old")]);
    scene.sandbox.write("ranged/main.tf", call("net", "acme/net/aws", "~> 1.0"));
    scene.sandbox.write("pinned/main.tf", call("net", "acme/net/aws", "1.0.0"));
    scene.sandbox.write("branch/main.tf", call("dns", &format!("{DNS}?ref=main"), ""));
    scene.lock_project("");
    scene.run("shim install bin").success();
    let tofu = |root: &str, command: &str| scene.sandbox.sh(&format!("PATH=$PWD/bin:$PATH; cd {root}; tofu {command}"));
    for root in ["ranged", "pinned", "branch"] {
        tofu(root, "init; tofu plan -out saved").success();
    }

    scene.origin.add_module(&marked("acme/net/aws", "1.1.0", "new"));
    scene.commit("dns", "", &[("main.tf", "# new")]);
    scene.run("upgrade").success();
    scene.run("publish").success();
    tofu("pinned", "plan").success();
    let refused = vec![
        tofu("ranged", "plan -detailed-exitcode").exits(1),
        tofu(".", "-chdir=branch apply -auto-approve").exits(1),
        scene.run("exec tofu -chdir=branch destroy").exits(1),
    ];
    assert_messages!(refused, @"
    $ sh -euc PATH=$PWD/bin:$PATH; cd ranged; tofu plan -detailed-exitcode
    error: `../tofumirror.lock` has changed for registry.opentofu.org/acme/net/aws since the module `net` was installed
      hint: run `init` again, which installs what is locked now

    $ sh -euc PATH=$PWD/bin:$PATH; cd .; tofu -chdir=branch apply -auto-approve
    error: `tofumirror.lock` has changed for git::git.example.com/acme/dns since the module `dns` was installed
      hint: run `init` again, which installs what is locked now

    $ tofumirror exec tofu -chdir=branch destroy
    error: `tofumirror.lock` has changed for git::git.example.com/acme/dns since the module `dns` was installed
      hint: run `init` again, which installs what is locked now
    ");
    scene.sandbox.write("ranged/prod.tfvars", "");
    tofu("ranged", "apply -auto-approve -var-file prod.tfvars").exits(1).stderr_has("has changed for");
    tofu("ranged", "apply -auto-approve saved; tofu output; tofu init; tofu plan").success();

    // The record of a call that is gone must not ask for `init` for ever.
    scene.sandbox.write("branch/main.tf", "locals {}");
    scene.run("lock").success();
    tofu("branch", "init; tofu plan").success();
}

#[test]
fn doctor_passes_if_the_mirror_has_a_newer_module_than_is_locked() {
    left_behind().run("doctor").success();
}
