//! tofumirror where tofu runs: in the example CI jobs, under pre-commit, before the linters, and in the smoke test.

use std::fs;

use testkit::{Module, Output, Release, tool};

use crate::guides::{blocks, project, propose, rolled_out};
use crate::modules::{call, requires};
use crate::scene::Scene;

/// The shell scripts of example jobs, which are their literal blocks.
fn scripts(examples: &[&str]) -> [String; 4] {
    let read = |example: &&str| fs::read_to_string(project().join("docs/examples").join(example)).unwrap();
    let script = |rest: &str| {
        let indent = &rest[..rest.len() - rest.trim_start().len()];
        rest.lines().map_while(|line| line.strip_prefix(indent)).collect::<Vec<_>>().join("\n")
    };
    let text: String = examples.iter().map(read).collect();
    text.split(" |\n").skip(1).map(script).collect::<Vec<_>>().try_into().expect("the examples have these scripts")
}

const GITHUB: [&str; 3] = ["github-mirror.yml", "github-check.yml", "github-upgrade.yml"];
const GITLAB: [&str; 1] = ["gitlab-ci.yml"];

/// Runs a script with the variables of both services.
#[track_caller]
fn job(scene: &Scene, script: &str) -> Output {
    let variables =
        "export GITHUB_STEP_SUMMARY=~/summary.md GITHUB_PATH=~/path ROOT_MODULES='stacks/app stacks/network'
        export CI_PROJECT_URL=~/project GITLAB_USER_NAME=Schedule GITLAB_USER_EMAIL=schedule@example.com";
    scene.sandbox.sh(&format!("{variables}\n{script}"))
}

#[test]
fn the_example_jobs_mirror_the_root_modules_and_a_pull_request() {
    // GitHub reads the file between two steps.
    for (files, next_step) in [(&GITHUB[..], "PATH=$(tail -n 1 ~/path):$PATH"), (&GITLAB, "")] {
        let ([publish, check, init, _], (scene, _)) = (&scripts(files), &rolled_out());
        let settings = scene.sandbox.read("tofumirror.hcl");
        scene.sandbox.write("tofumirror.hcl", settings.replace(&scene.store(), &format!("{}-ci", scene.store())));
        job(scene, check).exits(1);
        job(scene, publish).success();
        job(scene, &format!("{}{publish}", propose(scene))).success();
        assert_eq!(scene.registry.tags("mirror-ci/acme/widget"), ["1.0.0", "1.1.0"]);
        assert_eq!(scene.registry.tags("mirror-ci/modules/acme/net/aws"), ["1.0.0", "1.1.0"]);
        assert!(scene.registry.repositories().iter().all(|name| !name.contains("-other")), "the push was redirected");

        scene.origin.stop();
        job(scene, &format!("{check}\n{next_step}\n{init}")).success().stdout_has("previously-installed acme/widget");
    }
}

#[test]
fn the_scheduled_jobs_propose_an_upgrade_only_if_there_is_one() {
    let (scene, _) = &rolled_out();
    let start = "git init -q -b main; git add -A; git commit -qm Estate
        git init -q --bare ~/project.git; git -C ~/project.git config receive.advertisePushOptions true";
    scene.sandbox.sh(start).success();
    let ([.., github], [.., gitlab]) = (scripts(&GITHUB), scripts(&GITLAB));
    job(scene, &github).success();
    assert!(scene.sandbox.read("upgrade.md").contains("1.1.0"));

    job(scene, &format!("git reset -q --hard\n{gitlab}")).success();
    let changed = scene.sandbox.sh("git -C ~/project.git show --name-only --format= tofumirror/upgrade").success();
    assert_eq!(changed.stdout, "stacks/network/.terraform.lock.hcl\n");
    job(scene, &gitlab).success().lacks("project.git");
    assert_eq!(scene.registry.tags("mirror/acme/widget"), ["1.0.0"]);
}

#[test]
fn the_hooks_stop_a_commit_until_it_is_locked_and_mirrored() {
    let (scene, _) = &rolled_out();
    let (sandbox, [configuration]) = (&scene.sandbox, blocks("docs/lock-files.md", "yaml"));
    sandbox.write("~/hooks/.pre-commit-hooks.yaml", fs::read(project().join(".pre-commit-hooks.yaml")).unwrap());
    sandbox.sh("cd ~/hooks; git init -q; git add -A; git commit -qm Hooks; git tag v0.1.0").success();
    let hooks = sandbox.path("~/hooks").display().to_string();
    let configuration = configuration.replace("https://git.example.com/tofumirror", &hooks);
    sandbox.write(".pre-commit-config.yaml", format!("{}\n      - id: tofumirror-check\n", configuration.trim_end()));
    sandbox.sh(&format!("git init -q; '{}' install", tool("pre-commit").display())).success();
    let commit = || sandbox.sh("git add -A; cd stacks; git commit -qm Change");
    commit().success().stderr_has("Passed").lacks("Failed");

    // Only a new file is written, which pre-commit would not notice by itself.
    sandbox.require("stacks/new", &[("acme/widget", "2.0.0")]);
    commit().exits(1).stderr_has("hook id: tofumirror-lock");
    assert!(sandbox.read("stacks/new/.terraform.lock.hcl").contains("2.0.0"));
    commit().exits(1).stderr_has("hook id: tofumirror-check").lacks("hook id: tofumirror-lock");
    scene.run("publish").success();
    commit().success();

    sandbox.write("README.md", "");
    commit().success().lacks("Passed");
}

#[test]
fn tflint_and_checkov_read_the_installed_modules_offline() {
    let scene = Scene::with_git_hosts(&[]);
    let module = |name: &str| {
        format!("resource \"aws_instance\" \"{name}\" {{\n  provider = it\n}}\n{}", requires("acme/widget", "1.0.0"))
    };
    scene.origin.add(&Release::new("acme/widget", "1.0.0"));
    scene.origin.add_module(&Module::new("acme/net/aws", "1.0.0").file("main.tf", &module("from_registry")));
    scene.commit("dns", "v1.0.0", &[("main.tf", &module("from_git"))]);
    let calls =
        call("net", "acme/net/aws", "1.0.0") + &call("dns", "git::https://git.example.com/acme/dns.git?ref=v1.0.0", "");
    scene.sandbox.write("app/main.tf", calls + "terraform {\n  required_version = \">= 1.6\"\n}\n");
    scene.lock_project("");
    scene.origin.stop();

    let [_, recipe, _, _, _] = blocks("docs/clients.md", "sh");
    let run = |script: &str| scene.sandbox.sh(&format!("cd app\n{script}"));
    let without_init: Vec<_> = recipe.lines().filter(|line| !line.contains("tofu init")).collect();
    run(&without_init.join("\n")).exits(1).stderr_has("module is not found");
    // tflint passes, and checkov objects to the instance in each module.
    run(&recipe)
        .exits(1)
        .stdout_has("FAILED for resource: aws_instance.from_registry")
        .stdout_has("FAILED for resource: aws_instance.from_git");
    let of_root: Vec<_> = recipe.lines().filter(|line| !line.contains(".terraform/modules")).collect();
    run(&of_root.join("\n")).exits(1).stdout_has("FAILED for resource: net");
    assert_eq!(scene.sandbox.proxy().refused(), [""; 0]);
}

#[test]
fn the_smoke_test_passes_with_a_layout_and_with_a_registry() {
    let scene = Scene::with(&[]);
    let script = project().join("scripts/smoke");
    for flags in ["", "--to STORE"] {
        let command = scene.sandbox.command(script.to_str().unwrap()).args(&scene.with_store(flags));
        command.arg(env!("CARGO_BIN_EXE_tofumirror")).run().success().stdout_has("previously-installed acme/widget");
    }
}
