//! `upgrade` and `lock --upstream`: locking from the origins, with no right to push.

use testkit::{Habits, Key, Module, Release, Request};

use crate::fronted::fronted;
use crate::messages::{assert_messages, filtered};
use crate::minimum_age::{OLD_KEY, add_old};
use crate::modules::call;
use crate::project_lock::{blocks, ladder};
use crate::reviewed::{DNS, marked};
use crate::scene::Scene;
use crate::terragrunt::locked;

#[test]
fn one_provider_moves_and_only_that_is_downloaded() {
    let (scene, front) = fronted(&[("acme/widget", "1.0.0"), ("acme/gadget", "1.0.0")], Habits::default());
    scene.sandbox.remove("versions.tf");
    for root in ["stacks/a", "stacks/b", "other"] {
        scene.sandbox.require(root, &[("acme/widget", "~> 1.0"), ("acme/gadget", "~> 1.0")]);
    }
    scene.lock_project("");
    for (source, version) in [("acme/widget", "1.1.0"), ("acme/widget", "2.0.0"), ("acme/gadget", "1.1.0")] {
        scene.origin.add(&Release::new(source, version));
    }
    scene.run_in("stacks", "upgrade widget --dry-run").success().stdout_has("1.0.0 -> 1.1.0");
    assert_eq!(locked(&scene, "stacks/a"), ["acme/gadget 1.0.0", "acme/widget 1.0.0"]);
    scene.sandbox.forget_downloads();
    front.traffic().reset();
    scene.origin.traffic().reset();
    let run = scene.run_in("stacks", "upgrade acme/widget --summary ../upgrade.md").success();
    insta::assert_snapshot!(filtered(&(run.stdout + &scene.sandbox.read("upgrade.md"))), @r"
    updated  registry.opentofu.org/acme/widget 1.0.0 -> 1.1.0  linux_amd64,linux_arm64
      used by: a, b

    ### tofumirror: 1 updated

    | Status | Address | Version | Platforms | Signature | Where | Notes |
    |---|---|---|---|---|---|---|
    | updated | registry.opentofu.org/acme/widget | 1.0.0 -\> 1.1.0 | linux_amd64, linux_arm64 | origin |  | used by: a, b |
    ");
    assert_eq!(front.traffic().requests().len(), 0);
    let is_other_zip = |it: &Request| it.is_zip_download() && !it.path.contains("widget_1.1.0");
    assert_eq!(scene.origin.traffic().count(is_other_zip), 0);
    assert_eq!(locked(&scene, "stacks/b"), ["acme/gadget 1.0.0", "acme/widget 1.1.0"]);
    assert_eq!(locked(&scene, "other"), ["acme/gadget 1.0.0", "acme/widget 1.0.0"]);

    scene.run("check").exits(1);
    scene.origin.traffic().reset();
    scene.run("publish").success().lacks("warning");
    assert_eq!(scene.origin.traffic().count(Request::is_zip_download), 0);
    scene.run("lock --check").success();
    scene.run("exec -- tofu -chdir=stacks/a init -lockfile=readonly").success();

    let item = &scene.run("upgrade acme/widget --from STORE --json").success().json()["items"][1];
    assert_eq!([&item["previous"], &item["version"], &item["used_by"][0]], ["1.0.0", "1.1.0", "other"]);
    assert_messages!([scene.run("upgrade acme/widgt").exits(2), scene.run("lock --upstream --from STORE").exits(2)], @"
    $ tofumirror upgrade acme/widgt
    error: no root module in the current folder needs `acme/widgt`
      hint: did you mean `registry.opentofu.org/acme/widget`?

    $ tofumirror lock --upstream --from localhost:[PORT]/mirror
    error: pass either `--upstream` or `--from`, not both
    ");
}

#[test]
fn a_module_takes_along_the_providers_that_it_has_outgrown_or_stays_for_all() {
    let scene = ladder();
    scene.sandbox.write("a/main.tf", call("net", "acme/net/aws", "< 1.1"));
    scene.sandbox.write("b/main.tf", call("net", "acme/net/aws", "< 1.1"));
    scene.lock_project("");
    let before = blocks(&scene);
    for root in ["a", "b"] {
        scene.sandbox.write(&format!("{root}/main.tf"), call("net", "acme/net/aws", "~> 1.0"));
    }
    scene.sandbox.require("b", &[("acme/widget", "< 1.2")]);
    assert_messages!(scene.run("upgrade acme/net/aws").exits(1), @"
    error: b: registry.opentofu.org/acme/widget: no version matches `1.2.0, < 1.2.0` (b/versions.tf:3); the newest available is 1.2.0
    error: registry.opentofu.org/acme/net/aws 1.2.0: the lock file was not updated, because `b` fails with the new version of a module
      also in: a
    2 outdated, 1 failed
    ");
    assert_eq!((blocks(&scene), locked(&scene, "a")), (before, vec!["acme/widget 1.0.0".to_owned()]));
    scene.sandbox.remove("b/versions.tf");
    scene.run("upgrade acme/net/aws").success().stdout_has("acme/widget 1.0.0 -> 1.2.0");
    assert_eq!(blocks(&scene), ["provider acme/widget", "module acme/net/aws 1.2.0"]);
}

#[test]
fn a_module_that_is_upgraded_in_one_root_takes_along_the_lock_files_of_the_others() {
    let scene = ladder();
    scene.origin.add(&Release::new("acme/gadget", "1.0.0"));
    let write = |range| {
        for root in ["a", "b"] {
            scene.sandbox.write(&format!("{root}/main.tf"), call("net", "acme/net/aws", range));
            scene.sandbox.require(root, &[("acme/gadget", "~> 1.0")]);
        }
    };
    write("< 1.1");
    scene.lock_project("");
    write("~> 1.0");
    scene.origin.add(&Release::new("acme/gadget", "1.1.0"));
    scene.run_in("a", "upgrade").success().lacks("warning");
    assert_eq!(locked(&scene, "a"), ["acme/gadget 1.1.0", "acme/widget 1.2.0"]);
    assert_eq!(locked(&scene, "b"), ["acme/gadget 1.0.0", "acme/widget 1.2.0"]);
    for command in ["publish", "lock --check", "exec -- tofu -chdir=b init -lockfile=readonly"] {
        scene.run(command).success();
    }
}

#[test]
fn a_name_with_a_ref_moves_only_that_branch_and_a_rewritten_one_is_named() {
    let scene = Scene::with_git_hosts(&[]);
    scene.commit("dns", "", &[("main.tf", "")]);
    scene.in_repository("dns", "git branch next");
    scene.calls(".", &[&format!("{DNS}?ref=main"), &format!("{DNS}?ref=next")]);
    scene.project("");
    scene.run("lock --upstream").success();
    let prune = "git reflog expire --expire=now --all; git gc -q --prune=now";
    scene.in_repository("dns", &format!("git commit -q --amend -m Rewritten; git branch -f next; {prune}"));
    scene.sandbox.forget_downloads();
    assert_messages!(scene.run("publish").exits(1), @"
    error: git::git.example.com/acme/dns main: the repository no longer has the commit that `tofumirror.lock` has for this branch, [COMMIT]
    error: git::git.example.com/acme/dns next: the repository no longer has the commit that `tofumirror.lock` has for this branch, [COMMIT]
      hint: if the branch was force-pushed, run `tofumirror upgrade git.example.com/acme/dns`
    publishing to `localhost:[PORT]/mirror`, with the settings in `tofumirror.hcl`
    2 failed
    ");
    scene.run(&format!("upgrade {DNS}?ref=next")).exits(1).stderr_has("no longer has the commit");
    scene.run(&format!("upgrade {DNS}")).success();
    scene.run("publish").success();
}

#[test]
fn a_new_key_has_to_be_accepted_for_its_provider() {
    let scene = Scene::with(&[("acme/widget", "1.0.0"), ("acme/gadget", "1.0.0")]);
    scene.sandbox.require(".", &[("acme/widget", ">= 1.0"), ("acme/gadget", ">= 1.0")]);
    scene.lock_project("require_signatures = false");
    let key = Key::plain();
    for source in ["acme/widget", "acme/gadget"] {
        scene.origin.add(&Release::new(source, "2.0.0").signer(&key));
    }
    assert_messages!(scene.run("upgrade acme/widget").exits(3), @"
    error: registry.opentofu.org/acme/widget 2.0.0: it differs from `tofumirror.lock`: it is signed by [FINGERPRINT], but is locked to [FINGERPRINT]
      hint: if the publisher confirms the new key, run `tofumirror upgrade registry.opentofu.org/acme/widget --accept-key [FINGERPRINT]`
    1 conflict
    ");
    scene.run(&format!("upgrade acme/widget --accept-key {}", Key::plain().fingerprint())).exits(3);
    scene.run(&format!("lock --accept-key {}", key.fingerprint())).exits(2).stderr_has("no provider that is needed");
    let accept = format!("upgrade acme/widget --accept-key {}", key.fingerprint().to_lowercase());
    scene.run(&accept).success().stdout_has(&format!("signing key {}", key.fingerprint()));
    scene.run("publish --require-signatures").success().lacks("warning");
    scene.run("upgrade acme/gadget").exits(3);
    assert_eq!(locked(&scene, "."), ["acme/gadget 1.0.0", "acme/widget 2.0.0"]);
}

#[test]
fn the_policy_and_the_waiting_period_apply_and_nothing_goes_back() {
    let scene = Scene::with_git_hosts(&[]);
    add_old(&scene, Release::new("acme/widget", "1.0.0"));
    scene.in_repository("dns", "touch main.tf; git add .; GIT_COMMITTER_DATE=2021-01-01T00:00:00Z git commit -qm Old");
    scene.sandbox.require("app", &[("acme/widget", "~> 1.0")]);
    scene.calls("app", &[&format!("{DNS}?ref=main")]);
    scene.lock_project("minimum_age = \"7d\"\nprovider \"acme/widget\" {\n  deny = [\"1.2.0\"]\n}");
    let before = scene.sandbox.read("tofumirror.lock");
    for version in ["1.1.0", "1.2.0"] {
        add_old(&scene, Release::new("acme/widget", version));
    }
    scene.origin.add(&Release::new("acme/widget", "1.3.0").signer(&OLD_KEY));
    scene.commit("dns", "", &[]);
    scene.sandbox.forget_downloads();
    let outdated = scene.run("outdated --json").success();
    assert_eq!(outdated.column("status"), ["held", "upgradable"]);
    assert_eq!(outdated.column("allowed")[1], "1.1.0");
    assert_messages!(scene.run("upgrade").success(), @r#"
    warning: app: registry.opentofu.org/acme/widget 1.1.0: other versions were skipped as denied by `deny = ["1.2.0"]` at tofumirror.hcl:4: 1.2.0
    warning: app: registry.opentofu.org/acme/widget 1.1.0: other versions were skipped as too new for `minimum_age = "7d"` at tofumirror.hcl:2: 1.3.0 (admitted on [TIME])
    warning: git::git.example.com/acme/dns main@[HEX]: the branch's commit [HEX] was released on [TIME], so `minimum_age = "7d"` at tofumirror.hcl:2 admits it on [TIME]
    1 updated, 1 unchanged
    "#);
    assert_eq!(
        (locked(&scene, "app"), scene.sandbox.read("tofumirror.lock")),
        (vec!["acme/widget 1.1.0".to_owned()], before)
    );
    scene.sandbox.require("young", &[("acme/widget", "1.3.0")]);
    scene.run("lock young --upstream").exits(1).stdout_has("refused");

    // What was admitted under other settings stays, and so does what the origin has withdrawn.
    scene.sandbox.sh("cp tofumirror.hcl strict; sed -i /minimum_age/d tofumirror.hcl; tofumirror upgrade; tofumirror publish; mv strict tofumirror.hcl").success();
    scene.sandbox.forget_downloads();
    scene.run("upgrade").success().lacks("->");
    scene.origin.withdraw("acme/widget", "1.3.0");
    scene.sandbox.forget_downloads();
    scene.run("upgrade").success().lacks("->");
}

#[test]
fn a_teams_own_module_comes_from_the_mirror() {
    let scene = Scene::with(&[("acme/widget", "1.0.0")]);
    scene.sandbox.write(".own/main.tf", "");
    scene.project("");
    scene.run("release module acme/own/aws 1.0.0 .own").success();
    scene.sandbox.require(".", &[("acme/widget", "~> 1.0")]);
    scene.sandbox.write("main.tf", call("pin", "acme/own/aws", "1.0.0"));
    scene.lock_project("");
    scene.sandbox.write("main.tf", call("pin", "acme/own/aws", "1.0.0") + &call("range", "acme/own/aws", "~> 1.0"));
    scene.origin.add(&Release::new("acme/widget", "1.1.0"));
    scene.run("upgrade").success().stdout_has("acme/widget 1.0.0 -> 1.1.0");

    for version in ["1.1.0", "2.0.0"] {
        scene.run(&format!("release module acme/own/aws {version} .own")).success();
    }
    assert_eq!(scene.run("outdated --json").success().column("allowed"), ["1.0.0", "1.1.0"]);
    scene.run("upgrade acme/own/aws").success().stdout_has("acme/own/aws 1.0.0 -> 1.1.0");
    scene.sandbox.write("main.tf", call("pin", "acme/own/aws", "2.0.0"));
    scene.run("lock --upstream").success();
    assert_eq!(blocks(&scene), ["provider acme/widget", "module acme/own/aws 2.0.0"]);

    // The mirror does not stand in for an origin that has the module.
    scene.origin.add_module(&marked("acme/own/aws", "1.0.0", ""));
    scene.sandbox.write("main.tf", call("pin", "acme/own/aws", "1.1.0"));
    scene.run("lock --upstream").exits(1);
}

#[test]
fn a_denied_module_is_refused_until_it_is_upgraded_and_needs_a_project_for_that() {
    let scene = Scene::with(&[]);
    for version in ["1.0.0", "1.1.0"] {
        scene.origin.add_module(&marked("acme/net/aws", version, version));
    }
    scene.origin.add_module(&Module::new("acme/top/aws", "1.0.0").file("main.tf", &call("net", "acme/net/aws", "")));
    scene.sandbox.write("main.tf", call("top", "acme/top/aws", "1.0.0"));
    scene.run("upgrade acme/net/aws").exits(2).stderr_has("modules are locked only in a project");
    scene.lock_project("");
    scene.project("module \"acme/net/aws\" {\n  deny = [\"1.1.0\"]\n}");
    scene.run("publish").exits(1).stderr_has("tofumirror upgrade registry.opentofu.org/acme/net/aws");
    scene.run("upgrade acme/net/aws").success().stdout_has("1.1.0 -> 1.0.0");
    scene.run("publish").success();
    assert_eq!(scene.installs(".", "top.net", ""), "# 1.0.0");
}

#[test]
fn a_range_leaves_a_denied_module_only_by_an_upgrade() {
    let scene = Scene::with(&[]);
    for version in ["1.0.0", "1.1.0"] {
        scene.origin.add_module(&marked("acme/net/aws", version, version));
    }
    for (root, range) in [("a", "~> 1.0"), ("b", "~> 1.0"), ("pinned", "1.0.0")] {
        scene.sandbox.write(&format!("{root}/main.tf"), call("net", "acme/net/aws", range));
    }
    scene.lock_project("");
    scene.run("exec tofu -chdir=a init").success();
    scene.project("module \"acme/net/aws\" {\n  deny = [\"1.1.0\"]\n}");
    let locked = scene.sandbox.read("tofumirror.lock");
    scene.run("check").exits(1).stderr_has("2 refused");
    scene.run("lock").exits(1);
    assert_eq!(scene.sandbox.read("tofumirror.lock"), locked);
    scene.run("exec tofu -chdir=b init").exits(1).stderr_has("denied");
    scene.run("exec tofu -chdir=a plan").exits(1).stderr_has("acme/net/aws 1.1.0: it is denied");
    scene.run("prune --denied --yes").success().stdout_has("used by: a, b");
    let outdated = scene.run("outdated --json").success();
    assert_eq!(outdated.column("status"), ["held", "upgradable"]);
    assert_eq!(outdated.column("allowed"), ["1.0.0", "1.0.0"]);

    scene.sandbox.sh("cd a; tofumirror upgrade acme/net/aws").success().stdout_has("1.1.0 -> 1.0.0").stdout_has("../b");
    scene.run("lock --check").success();
    scene.run("exec tofu -chdir=a plan").exits(1).stderr_has("run `init` again");
    assert_eq!(scene.installs("a", "net", ""), "# 1.0.0");
}
