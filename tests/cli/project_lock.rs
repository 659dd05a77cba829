//! What `lock` writes to `tofumirror.lock`, and what it leaves there.

use testkit::{Key, Module, Release};

use crate::messages::{assert_messages, filtered};
use crate::modules::{call, requires};
use crate::reviewed::{DNS, marked};
use crate::scene::Scene;
use crate::terragrunt::locked;

/// The first line of each block, without the public registry's name.
pub(crate) fn blocks(scene: &Scene) -> Vec<String> {
    let text = scene.sandbox.read("tofumirror.lock").replace("registry.opentofu.org/", "").replace('"', "");
    text.lines().filter_map(|line| line.strip_suffix(" {")).map(str::to_owned).collect()
}

/// `acme/net/aws` 1.N.0 requires `acme/widget` 1.N.0, for N from 0 to 2.
pub(crate) fn ladder() -> Scene {
    let versions = ["1.0.0", "1.1.0", "1.2.0"];
    let scene = Scene::with_git_hosts(&versions.map(|version| ("acme/widget", version)));
    for version in versions {
        scene
            .origin
            .add_module(&Module::new("acme/net/aws", version).file("main.tf", &requires("acme/widget", version)));
    }
    scene
}

#[test]
fn the_first_run_locks_the_whole_project_from_any_folder_and_names_no_mirror() {
    let scene = ladder();
    scene.commit("dns", "v1", &[("main.tf", "")]);
    scene.sandbox.write("stacks/a/main.tf", call("net", "acme/net/aws", "~> 1.0"));
    scene.calls("stacks/b", &[&format!("{DNS}?ref=v1"), DNS]);
    scene.project("");
    scene.run("publish").success().lacks("warning");
    assert_messages!(scene.run("lock --check stacks/b").success(), @"
    warning: there is no `tofumirror.lock`, so modules and signing keys are not locked; run `tofumirror lock`, and review and commit that file
    nothing to report
    ");
    scene.run_in("stacks/b", "lock --dry-run").success().stderr_has("plan: ../../tofumirror.lock");
    assert!(!scene.sandbox.path("tofumirror.lock").exists());
    let report = scene.run_in("stacks/b", "lock --json").success().json();
    assert_eq!(
        (report["items"].as_array().unwrap().len(), &report["project_lock"]["file"]),
        (0, &"../../tofumirror.lock".into())
    );
    let text = scene.sandbox.read("tofumirror.lock");
    insta::assert_snapshot!(filtered(&text), @r#"
    # This file is maintained by "tofumirror lock" and "tofumirror upgrade". Review it, and commit it.
    format = 1

    provider "registry.opentofu.org/acme/widget" {
      signing_keys = [
        "[FINGERPRINT]",
      ]
    } # "registry.opentofu.org/acme/widget"

    module "registry.opentofu.org/acme/net/aws" "1.2.0" {
      hash = "h1:rosOovOG9/xeAAXxMVLouWheD7Ewo9kXDRr8Xzu8uZg="
    } # "registry.opentofu.org/acme/net/aws" "1.2.0"

    git "git.example.com/acme/dns" "HEAD" {
      commit = "[COMMIT]"
      branch = true
    } # "git.example.com/acme/dns" "HEAD"

    git "git.example.com/acme/dns" "v1" {
      commit = "[COMMIT]"
    } # "git.example.com/acme/dns" "v1"
    "#);
    assert_eq!(scene.sandbox.sh("find . -name .terraform.lock.hcl").stdout, "");

    scene.sandbox.remove("tofumirror.lock");
    scene.run("lock --upstream").success();
    assert_eq!(scene.sandbox.read("tofumirror.lock"), text);
    scene.run("lock --check").success().lacks("warning");
}

#[test]
fn a_version_that_one_root_pins_moves_the_ranges_that_allow_it() {
    let scene = ladder();
    scene.origin.add_module(&marked("acme/tag/aws", "1.0.0", "old"));
    scene.sandbox.write("range/main.tf", call("tag", "acme/tag/aws", "~> 1.0"));
    scene.lock_project("");
    scene
        .origin
        .add_module(&Module::new("acme/tag/aws", "1.1.0").file("main.tf", &call("net", "acme/net/aws", "1.0.0")));
    scene.sandbox.write("pin/main.tf", call("tag", "acme/tag/aws", "1.1.0"));
    scene.run("publish").success();
    let run = scene.run("lock pin").success().stdout_has("1.0.0 -> 1.1.0").stdout_has("used by: pin, range");
    run.lacks("warning");
    assert_eq!(blocks(&scene), ["provider acme/widget", "module acme/net/aws 1.0.0", "module acme/tag/aws 1.1.0"]);

    scene.sandbox.sh("rm -r pin tofumirror.lock; tofumirror lock; cp tofumirror.lock first").success();
    assert_eq!(locked(&scene, "range"), ["acme/widget 1.0.0"]);
}

#[test]
fn one_run_leaves_nothing_for_a_second() {
    let scene = ladder();
    scene.origin.add_module(&marked("acme/tag/aws", "1.0.0", "old"));
    scene.sandbox.write("range/main.tf", call("tag", "acme/tag/aws", "~> 1.0"));
    scene.sandbox.require("gone", &[("acme/widget", "1.0.0")]);
    scene.lock_project("");
    scene.origin.add(&Release::new("acme/gadget", "1.0.0"));
    scene.origin.add_module(&Module::new("acme/tag/aws", "1.1.0").file("main.tf", &requires("acme/gadget", "1.0.0")));
    scene.sandbox.write("pin/main.tf", call("tag", "acme/tag/aws", "1.1.0"));
    scene.sandbox.write("gone/versions.tf", "");
    scene.run("publish").success();
    scene.run("lock").success();
    assert_eq!(locked(&scene, "range"), ["acme/gadget 1.0.0"]);
    assert_eq!(blocks(&scene), ["provider acme/gadget", "module acme/tag/aws 1.1.0"]);
    scene.run("lock --check").success();
}

#[test]
fn a_block_goes_only_when_every_root_was_read_in_full() {
    let scene = ladder();
    for (root, version) in [("a", "1.0.0"), ("b", "1.1.0")] {
        scene.sandbox.write(&format!("{root}/main.tf"), call("net", "acme/net/aws", version));
    }
    scene.lock_project("direct = [\"git.example.com\"]");
    let all = blocks(&scene);
    scene.sandbox.remove("b");
    scene.sandbox.sh("cp tofumirror.hcl other.hcl").success();
    for command in ["lock a", "lock --exclude /x", "lock --var a=b", "lock --for tofu", "lock --settings other.hcl"] {
        scene.run(command).success().lacks("warning");
        assert_eq!(blocks(&scene), all, "{command}");
    }
    scene.sandbox.write("b/main.tf", "module {");
    scene.run("lock --remove-unused").exits(1);
    scene.sandbox.write(
        "b/main.tf",
        "variable \"v\" { default = \"1.0.0\" }\nmodule \"m\" {\n source = \"acme/net/aws\"\n version = var.v\n}\n",
    );
    scene.run("lock").success().stderr_has("keeps registry.opentofu.org/acme/net/aws 1.1.0");
    scene.calls("b", &[DNS]);
    scene.run("lock").success().stderr_has("to remove it, pass `--remove-unused`");
    assert_eq!(blocks(&scene), all);
    scene.run("lock --remove-unused").success().stdout_has("removed");
    assert_eq!(blocks(&scene), all[..2]);
}

#[test]
fn runs_in_several_folders_at_once_lose_no_block_and_their_branches_merge() {
    let scene = Scene::with_git_hosts(&[]);
    let add = |name: &str| {
        scene.origin.add_module(&marked(&format!("acme/{name}/aws"), "1.0.0", name));
        scene.sandbox.write(&format!("{name}/main.tf"), call("m", &format!("acme/{name}/aws"), "1.0.0"));
    };
    add("m");
    scene.lock_project("");
    scene.sandbox.sh("git init -q -b main; git add -A; git commit -qm First").success();
    ["a", "b", "c", "x", "y", "z"].into_iter().for_each(add);
    scene.run("publish").success();
    let branches =
        "for name in a z; do git checkout -qb $name main; tofumirror lock $name; git commit -qam $name; done";
    scene
        .sandbox
        .sh(&format!("{branches}; git merge -q a; for name in b c x y; do tofumirror lock $name & done; wait"))
        .success();
    assert_eq!(blocks(&scene).len(), 7);
    scene.run("lock --check").success();
}

#[test]
fn keeping_both_sides_of_a_merge_conflict_gives_a_valid_file() {
    let scene = Scene::with_git_hosts(&[("acme/a", "1.0.0"), ("acme/b", "1.0.0"), ("acme/c", "1.0.0")]);
    for name in ["a", "b", "c"] {
        scene.origin.add_module(&marked(&format!("acme/{name}/aws"), "1.0.0", "the same files"));
        scene.commit(name, "", &[("main.tf", "")]);
        let git = call("g", &format!("git::https://git.example.com/acme/{name}.git"), "");
        let calls = call("m", &format!("acme/{name}/aws"), "1.0.0") + &git;
        scene.sandbox.write(&format!("{name}/main.tf"), calls + &requires(&format!("acme/{name}"), "1.0.0"));
    }
    scene.project("");
    let script = "git init -q -b main; mv b c ~; tofumirror lock --upstream; git add -A; git commit -qm First
        for name in b c; do
          git checkout -qb $name main; mv ~/$name .; tofumirror lock --upstream; git add -A; git commit -qm $name
        done";
    scene.sandbox.sh(script).success();
    scene.sandbox.sh("git merge b").exits(1);
    scene.run("lock --upstream").exits(2).stderr_has("keep the blocks of both sides");
    scene.sandbox.sh("sed -i '/^[<=>]/d' tofumirror.lock").success();
    scene.run("lock --upstream --check").success();
    assert_eq!(blocks(&scene).len(), 9);
}

#[test]
fn a_root_in_a_hidden_or_excluded_folder_keeps_its_blocks() {
    let scene = ladder();
    scene.origin.add_module(&Module::new("acme/top/aws", "1.0.0").file("main.tf", &call("n", "acme/net/aws", "1.1.0")));
    scene.origin.add_module(&marked("acme/gone/aws", "1.0.0", ""));
    scene.sandbox.write("app/main.tf", call("gone", "acme/gone/aws", "1.0.0"));
    scene.sandbox.write(".hidden/a/main.tf", call("top", "acme/top/aws", "1.0.0"));
    scene.sandbox.write("examples/b/main.tf", call("net", "acme/net/aws", "1.0.0"));
    scene.project("exclude = [\"examples/**\"]");
    scene.run("lock . .hidden examples/b --upstream --exclude !main.tf").success();
    let all = blocks(&scene);
    assert_eq!(all.len(), 5);
    scene.run("lock --upstream --check").success().lacks("warning");

    // Neither another project nor a root module that was never locked keeps a block, or causes a request.
    scene.sandbox.sh("mkdir .branch; cp -r app tofumirror.* .branch/").success();
    scene.sandbox.write("examples/c/main.tf", call("gone", "acme/gone/aws", "1.0.0") + &call("x", "acme/x/aws", ""));
    scene.sandbox.write("app/main.tf", call("net", "acme/net/aws", "1.0.0"));
    scene.origin.traffic().reset();
    scene.run("lock --upstream").success().lacks("warning");
    assert_eq!(blocks(&scene), [&all[..1], &all[2..]].concat());
    assert_eq!(scene.origin.traffic().count(|it| it.path.contains("acme/x")), 0);
}

#[test]
fn a_run_in_one_root_removes_the_ref_that_it_replaces_and_names_what_it_could_not_lock() {
    let scene = ladder();
    for tag in ["v1", "v2"] {
        scene.commit("dns", tag, &[("main.tf", tag.replace('v', "#").as_str())]);
    }
    scene.calls("a", &[&format!("{DNS}?ref=v1")]);
    scene.sandbox.write("b/main.tf", call("net", "acme/net/aws", "1.0.0"));
    scene.project("");
    scene.run("publish a").success();
    assert_messages!(scene.run_in("a", "lock").success(), @"
    warning: `tofumirror.lock` may lack the modules of `../b`; run `tofumirror lock` at the top of the project
    1 added
    ");
    scene.run("lock --upstream").success();
    scene.calls("a", &[&format!("{DNS}?ref=v2")]);
    scene.run_in("a", "lock --upstream").success();
    scene.run("lock --upstream --check").success();

    scene.sandbox.remove("a");
    assert_messages!(scene.run("lock --upstream --check").exits(1), @"
    error: git::git.example.com/acme/dns v2: no root module needs it any more, but `tofumirror.lock` still has it
      hint: run `tofumirror lock` at the top of the project
    2 unchanged, 1 outdated
    ");
}

#[test]
fn both_programs_are_locked_and_a_migration_keeps_the_modules_version() {
    let scene = Scene::with(&[]);
    let add = |version| {
        for host in ["registry.opentofu.org", "registry.terraform.io"] {
            scene.origin.add_module(&marked(&format!("{host}/acme/net/aws"), version, version));
        }
    };
    add("1.0.0");
    scene.sandbox.write("app/main.tf", call("net", "acme/net/aws", "~> 1.0"));
    scene.sandbox.write("app/.terraform-version", "1.11.4");
    scene.sandbox.write("unit/terragrunt.hcl", crate::terragrunt::source("tfr:///acme/net/aws?version=1.0.0"));
    scene.sandbox.write("unit/.terraform-version", "1.11.4");
    scene.lock_project("");
    assert_eq!(blocks(&scene), ["module registry.terraform.io/acme/net/aws 1.0.0"]);
    scene.run("exec -- terragrunt --non-interactive --working-dir unit init").success();
    add("1.1.0");
    scene.publish_unlocked();
    scene.run("lock --migrate").success();
    let both = ["module acme/net/aws 1.0.0", "module registry.terraform.io/acme/net/aws 1.0.0"];
    scene.run("lock").success();
    assert_eq!(blocks(&scene), both);

    scene.sandbox.remove("tofumirror.lock");
    scene.lock_project("for = \"both\"");
    scene.run("check").success();
}

#[test]
fn a_provider_that_starts_to_sign_keeps_only_the_unsigned_versions_that_are_in_use() {
    let scene = Scene::with_git_hosts(&[]);
    for version in ["0.8.0", "0.9.0"] {
        scene.origin.add(&Release::new("acme/widget", version).offer(&[]));
    }
    scene.sandbox.require("old", &[("acme/widget", "0.9.0")]);
    scene.lock_project("");
    assert!(scene.sandbox.read("tofumirror.lock").contains("signing_keys = []"));
    scene.origin.add(&Release::new("acme/widget", "1.0.0"));
    scene.sandbox.require("new", &[("acme/widget", "1.0.0")]);
    scene.run("publish").success().stderr_has("is not locked");
    scene.run("lock new").success().stdout_has("0.9.0 is unsigned");
    scene.run("check").success();
    scene.sandbox.require("older", &[("acme/widget", "0.8.0")]);
    scene.run("publish").exits(3).stderr_has("this copy is unsigned, but is locked to the signing key");
}

#[test]
fn a_mirror_without_signatures_is_read_but_not_copied() {
    let scene = Scene::with(&[("acme/widget", "1.0.0")]);
    scene.lock_project("");
    scene.run("export --format filesystem-mirror --output .tree").success();
    for command in ["check", "lock --check"] {
        scene.run(&format!("{command} --from ./.tree")).success();
    }
    scene.run("publish . --from ./.tree --to ./.copy").exits(3);
}

#[test]
fn without_the_file_a_provider_neither_loses_its_signature_nor_changes_a_required_key() {
    let scene = Scene::with(&[("acme/widget", "1.0.0")]);
    scene.run("publish --to STORE").success();
    scene.origin.add(&Release::new("acme/widget", "2.0.0").offer(&[]));
    scene.sandbox.require(".", &[("acme/widget", "2.0.0")]);
    scene.run("export --output unsigned.tar").success();
    scene.run("import unsigned.tar --to STORE").exits(3);
    assert_messages!(scene.run("publish --to STORE --require-signatures=false").exits(3), @"
    warning: registry.opentofu.org/acme/widget 2.0.0: this copy of the release is unsigned: the registry has no signing key for it; to check it, put the publisher's armored key in `signing_keys`
    error: registry.opentofu.org/acme/widget 2.0.0: this copy is unsigned, but version 1.0.0 in the destination is signed by [FINGERPRINT]
      hint: copy it from a source that has the signature, or put the publisher's armored key in `signing_keys`; to accept it unsigned, set `require_signatures = false` in its `provider` block in the settings file
    publishing to `localhost:[PORT]/mirror`
    1 failed
    ");

    let key = Key::plain();
    scene.origin.add(&Release::new("acme/widget", "3.0.0").signer(&key));
    scene.sandbox.require(".", &[("acme/widget", "3.0.0")]);
    scene.run("publish --to STORE --require-signatures").exits(3);
    assert_messages!(scene.run("publish --to STORE --require-signatures").exits(3), @"
    error: registry.opentofu.org/acme/widget 3.0.0: it is signed by [FINGERPRINT], but version 1.0.0 in the destination is signed by [FINGERPRINT]
      hint: if the publisher confirms the new key, put both keys in `signing_keys`
    publishing to `localhost:[PORT]/mirror`
    1 failed
    ");
    assert_eq!(scene.registry.tags("mirror/acme/widget"), ["1.0.0"]);
    scene.project(&format!("signing_keys = [\"{}\"]", key.fingerprint()));
    scene.run("publish --require-signatures").success();
    scene.project("provider \"acme/widget\" {\n  require_signatures = false\n}");
    scene.run("import unsigned.tar").success();
}
