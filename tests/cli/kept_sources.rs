//! Terragrunt's existing copy of a unit follows `tofumirror.lock`.

use testkit::{Release, tool};

use crate::messages::assert_messages;
use crate::modules::{call, requires};
use crate::reviewed::{DNS, marked};
use crate::scene::Scene;
use crate::terragrunt::source;

const TERRAGRUNT: &str = "exec -- terragrunt --non-interactive --working-dir unit run";

fn output(name: &str) -> String {
    format!("output \"{name}\" {{\n  value = 1\n}}\n")
}

/// The source of `unit` is a branch.
fn on_branch(setting: &str) -> Scene {
    let scene = Scene::with_git_hosts(&[]);
    let files = [("main.tf", &*output("old")), ("removed.tf", &output("removed")), ("example.tfstate", "")];
    scene.commit("dns", "", &files);
    scene.sandbox.write("unit/terragrunt.hcl", source(&format!("{DNS}?ref=main")) + setting);
    scene.lock_project("");
    scene
}

fn upgrade_branch(scene: &Scene) {
    scene.in_repository("dns", "git rm -q removed.tf");
    scene.commit("dns", "", &[("main.tf", &output("new"))]);
    scene.run("upgrade").success();
}

#[test]
fn a_branch_that_is_upgraded_is_downloaded_again_in_any_download_folder() {
    for (setting, flags) in [
        ("", ""),
        ("download_dir = \"${get_terragrunt_dir()}/../.copies\"\n", ""),
        ("", "--download-dir .copies"),
        ("", "--experiment cas"),
    ] {
        let scene = on_branch(setting);
        let plan = || scene.run(&format!("{TERRAGRUNT} plan {flags}"));
        plan().success().stdout_has("+ removed").stderr_has("Downloading");
        plan().success().lacks("Downloading");

        upgrade_branch(&scene);
        plan().exits(1);
        scene.run("publish").success();
        plan().success().stdout_has("+ new").lacks("+ old").lacks("+ removed");
        plan().success().lacks("Downloading");
    }
}

#[test]
fn a_copy_of_a_branch_from_before_the_lock_file_is_replaced() {
    let scene = on_branch("");
    scene.sandbox.remove("tofumirror.lock");
    scene.run(&format!("{TERRAGRUNT} plan")).success().stdout_has("+ old");
    upgrade_branch(&scene);
    scene.run("publish").success();
    scene.run(&format!("{TERRAGRUNT} plan")).success().stdout_has("+ new").lacks("+ removed");
}

#[test]
fn an_outdated_copy_with_a_state_or_a_workspace_is_neither_used_nor_replaced() {
    for (command, file) in
        [("apply -auto-approve", "terraform.tfstate"), ("workspace new blue", ".terraform/environment")]
    {
        let scene = on_branch("");
        scene.run(&format!("{TERRAGRUNT} -- {command}")).success();
        upgrade_branch(&scene);
        scene.run("publish").success();
        let mut refused = scene.run(&format!("{TERRAGRUNT} plan")).exits(1).stderr_has(file);
        let copy =
            scene.sandbox.sh(&format!("cd unit/.terragrunt-cache; test -s */*/{file}; echo */*")).success().stdout;
        refused.stderr = refused.stderr.replace(copy.trim(), "COPY").replace(file, "FILE");
        insta::allow_duplicates! {
            assert_messages!(refused, @"
            error: Terragrunt's copy of a source is not what `tofumirror.lock` has, but cannot be replaced without losing `unit/.terragrunt-cache/COPY/FILE`
              hint: keep that state or workspace outside the copy, for example with a backend's `path` or `TF_WORKSPACE`, and then delete `unit/.terragrunt-cache/COPY`
            ");
        }
    }
}

#[test]
fn a_unit_is_initialised_again_when_a_module_that_it_calls_moves_or_is_not_locked() {
    let scene = Scene::with_git_hosts(&[]);
    // Terragrunt initialises a unit without providers every time.
    scene.origin.add(&Release::new("hashicorp/random", "3.9.0").binary(tool("terraform-provider-random")));
    scene.origin.add_module(&marked("acme/net/aws", "1.0.0", "old"));
    let main = call("net", "acme/net/aws", "~> 1.0") + &requires("hashicorp/random", ">= 1.0");
    scene.commit("dns", "v1", &[("zones/main.tf", &main)]);
    scene.sandbox.write("unit/remote/terragrunt.hcl", source(&format!("{DNS}//zones?ref=v1")));
    scene.sandbox.write("unit/local/terragrunt.hcl", "");
    scene.sandbox.write("unit/local/main.tf", main);
    scene.lock_project("");
    let installed = || {
        scene.run(&format!("{TERRAGRUNT} --all plan")).success();
        scene.sandbox.sh("find unit -path '*/.terraform/modules/net/main.tf' -exec cat {} +").stdout
    };
    assert_eq!(installed(), "# old\n# old\n");
    scene.run(&format!("{TERRAGRUNT} --all plan")).success().lacks("Initializing");

    scene.origin.add_module(&marked("acme/net/aws", "1.1.0", "new"));
    scene.run("upgrade").success();
    scene.run("publish").success();
    assert_eq!(installed(), "# new\n# new\n");
    scene.sandbox.write("tofumirror.lock", "format = 1\n");
    for unit in ["local", "remote"] {
        scene.run(&format!("exec -- terragrunt --working-dir unit/{unit} plan")).exits(1).stderr_has("not locked");
    }
}

#[test]
fn a_provider_that_is_upgraded_is_installed_and_not_locked_back() {
    let scene = Scene::with(&[]);
    let release = |version| {
        scene.origin.add(
            &Release::new("hashicorp/random", version)
                .binary(tool("terraform-provider-random"))
                .platforms(&["linux_amd64"]),
        )
    };
    release("3.9.0");
    for folder in ["unit/own", "module", "catalog/db"] {
        scene.sandbox.require(folder, &[("hashicorp/random", ">= 1.0")]);
    }
    scene.sandbox.write("unit/own/terragrunt.hcl", "");
    scene.sandbox.write("unit/local/terragrunt.hcl", source("../../module"));
    scene.sandbox.write("catalog/db/terragrunt.hcl", "");
    scene
        .sandbox
        .write("stack/terragrunt.stack.hcl", "unit \"db\" {\n  source = \"../catalog/db\"\n  path = \"db\"\n}\n");
    scene.lock_project("platforms = [\"linux_amd64\"]");
    let plan_stack = || scene.run("exec -- terragrunt --non-interactive --working-dir stack stack run plan").success();
    plan_stack();
    scene.run(&format!("{TERRAGRUNT} --all plan")).success();

    release("3.9.1");
    scene.run("upgrade").success();
    scene.run("publish").success();
    // As when a CI job restores the copies after its checkout.
    scene.sandbox.sh("touch unit/own/.terragrunt-cache/*/*/.terraform.lock.hcl").success();
    plan_stack();
    scene.run(&format!("{TERRAGRUNT} --all plan")).success();
    let installed = "for unit in unit/* stack/.terragrunt-stack/db; do
        ls -d $unit/.terragrunt-cache/*/*/.terraform/providers/*/*/*/3.9.1
    done";
    assert_eq!(scene.sandbox.sh(installed).success().stdout.lines().count(), 3);
    scene.run(&format!("{TERRAGRUNT} --all plan")).success().lacks("Initializing");
    scene.run(&format!("{TERRAGRUNT} --all init")).success().lacks("v3.9.0");
    assert!(
        ["own", "local"]
            .iter()
            .all(|it| scene.sandbox.read(&format!("unit/{it}/.terraform.lock.hcl")).contains("3.9.1"))
    );
}
