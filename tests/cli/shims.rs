//! `shim install`: plain commands use the project's mirror, and are otherwise left alone.

use testkit::{Output, tool};

use crate::messages::assert_messages;
use crate::scene::Scene;
use crate::terragrunt::source;

const SHIMS: &str = "~/.local/share/tofumirror/shims";

/// A project in `project`, whose root module `app` needs the widget, and shims.
fn shimmed() -> Scene {
    let scene = Scene::widgets(&["1.0.0"]);
    scene.project("for = \"both\"");
    scene.sandbox.sh("mkdir -p project/app; mv tofumirror.hcl project; cp versions.tf project/app").success();
    scene.run("publish project").success();
    scene.run("shim install").success();
    scene.origin.traffic().reset();
    scene
}

#[track_caller]
fn with_shims(scene: &Scene, script: &str) -> Output {
    scene.sandbox.sh(&format!("PATH={SHIMS}:$PATH\n{script}"))
}

#[test]
fn in_a_project_each_program_installs_from_the_mirror_and_elsewhere_from_the_origin() {
    let scene = shimmed();
    scene.sandbox.write("project/unit/terragrunt.hcl", source("../app"));
    let script = "cd project/unit; terragrunt init; cd ../app; tofu init; rm -r .terraform*; cd ../..
        terraform -chdir=project/app init; tofumirror exec project -- terraform -chdir=project/app providers lock";
    with_shims(&scene, script).success();
    assert!(scene.is_linked("project/unit") && scene.is_linked("project/app"));
    assert_eq!(scene.origin.traffic().requests().len(), 0);
    with_shims(&scene, "tofu init").success().stdout_has("Installed acme/widget v1.0.0 (signed");
    assert_ne!(scene.origin.traffic().requests().len(), 0);
}

#[test]
fn a_command_that_installs_nothing_becomes_the_program_with_nothing_of_the_mirror() {
    let scene = shimmed();
    for name in ["tofu", "terragrunt"] {
        scene.sandbox.install_script(name, "echo \"$$ ${TOFUMIRROR_EXEC:-alone} $*\"; cat; exit 7");
    }
    scene.sandbox.write("project/tofumirror.hcl", "not even valid");
    for command in
        ["tofu plan", "tofu", "tofu init -help", "tofu providers schema", "terragrunt --version", "terragrunt hcl fmt"]
    {
        let run = with_shims(&scene, &format!("cd project; echo input >in; echo $$; exec {command} <in")).exits(7);
        let (process, arguments) = (run.stdout.lines().next().unwrap(), command.split_once(' ').unwrap_or_default().1);
        assert_eq!(run.stdout, format!("{process}\n{process} alone {arguments}\ninput\n"));
    }
    with_shims(&scene, "cd project; tofu init").exits(2).stderr_has("tofumirror.hcl");
}

#[test]
fn an_init_gets_each_signal_once_and_keeps_its_exit_status_at_any_depth() {
    let scene = shimmed();
    let counter = "trap 'n=$((n + 1))' INT TERM; sleep 0.2; echo \"ready $PPID\"; until [ \"$n\" ]; do sleep 0.05; done
        for _ in $(seq 15); do sleep 0.05; done; echo \"received $n\"; exit 9";
    scene.sandbox.install_script("tofu", counter);
    scene.sandbox.install_script("job", "exec tofu init");
    for command in ["tofu init", "tofumirror exec job"] {
        for to_group in [true, false] {
            let line = format!("PATH={SHIMS}:$PATH; cd project/app; exec {command}");
            let mut run = scene.sandbox.command("sh").arg("-c").arg(line).spawn();
            run.wait_for("ready");
            let ended = if to_group {
                run.interrupt()
            } else {
                scene.sandbox.sh(&format!("kill -TERM {}", run.id())).success();
                run.wait()
            };
            ended.exits(9).stdout_has("received 1");
            assert!(!scene.sandbox.path("project/app/.terraform.lock.hcl").exists());
        }
    }
}

#[test]
fn other_wrappers_run_once_however_they_find_the_program() {
    let scene = shimmed();
    let others = "PATH=$(echo \"$PATH\" | tr : '\\n' | grep -vx \"${0%/*}\" | paste -sd:)";
    for (wrapper, runs) in [
        (format!("exec {} \"$@\"", tool("tofu").display()), true),
        (format!("{others}; tofu \"$@\""), true),
        ("tofu \"$@\"".to_owned(), true),
        ("exec tofumirror exec -- tofu \"$@\"".to_owned(), true),
        ("exec tofu \"$@\" -no-color".to_owned(), true),
        ("exec tofu x$1".to_owned(), false),
    ] {
        scene.sandbox.install_script("tofu", &format!("echo wrapped\n{wrapper}"));
        for command in ["tofu version", "tofu init", "tofumirror exec tofu init"] {
            let run = with_shims(&scene, &format!("cd project/app; rm -rf .terraform*; {command}"));
            if runs {
                assert_eq!(run.success().stdout.matches("wrapped").count(), 1, "{wrapper}");
                assert_eq!(scene.is_linked("project/app"), command != "tofu version", "{wrapper}");
            } else {
                run.exits(126).stderr_has("a wrapper on `PATH` may be calling itself");
            }
        }
    }
}

#[test]
fn a_name_with_a_version_gets_a_shim_and_the_program_may_come_later() {
    let scene = shimmed();
    scene.run("shim install --name tofu1.12.6").success();
    assert_messages!(with_shims(&scene, "tofu1.12.6 version").exits(127), @"error: cannot run `tofu1.12.6`: it is not installed in any folder on `PATH`");
    scene.sandbox.install_script("tofu1.12.6", &format!("exec {} \"$@\"", tool("tofu").display()));
    with_shims(&scene, "cd project/app; tofu1.12.6 init; rm -r .terraform*; terraform1.15 init").success();
    assert_eq!(scene.origin.traffic().requests().len(), 0);
    scene.run("shim install --name ../tofu").exits(2);

    // Terragrunt must not take the shim for tofu.
    scene.sandbox.write("project/unit/terragrunt.hcl", source("../app"));
    let tools = tool("tofu").with_file_name("");
    let script = format!(
        "mkdir only; ln -s {0}/terraform {0}/terragrunt only; rm -r project/app/.terraform*
        PATH={SHIMS}:$PWD/only:/usr/bin:/bin; cd project/unit; terragrunt init; cat .terraform.lock.hcl",
        tools.display()
    );
    scene.sandbox.sh(&script).success().stdout_has("registry.terraform.io/acme/widget");
}

#[test]
fn installing_replaces_no_program_doctor_says_what_is_in_effect_and_uninstalling_removes_only_shims() {
    let scene = Scene::mirrored_widgets(&["1.0.0"]);
    let doctor = |path: &str| {
        let run = scene.sandbox.sh(&format!("PATH={path}; tofumirror doctor --to {}", scene.store())).success();
        run.stderr.lines().find(|line| line.starts_with("shims: ")).unwrap().to_owned()
    };
    assert!(doctor("$PATH").ends_with("run `tofumirror shim install`"));
    let printed = scene.sandbox.sh("tofumirror shim install \"it's here\"").success().stdout;
    let export = printed.lines().find(|line| line.contains("export PATH=")).unwrap();
    scene.sandbox.sh(&format!("{export}; test \"$(command -v tofu)\" = \"$PWD/it's here/tofu\"")).success();
    assert!(doctor("\"$PWD/it's here:$PATH\"").starts_with("shims: in effect"));
    assert!(doctor("\"$PATH:$PWD/it's here\"").contains("/tofu` is found first, so put "));

    scene.sandbox.write("bin/terraform", "the real one");
    assert_messages!(scene.run("shim install bin").exits(2), @"
    error: `[TEMP]/work/bin/terraform` is not a shim, so it is not replaced
      hint: name a folder for the shims alone, as in `tofumirror shim install /opt/shims`
    ");
    scene.sandbox.sh("test ! -e bin/tofu; mv bin/terraform own; ln -s /gone/tofumirror bin/tofu").success();
    assert!(scene.run("shim install bin --json").success().json()["output"]["files"].as_array().unwrap().len() >= 3);
    scene.sandbox.sh("mv own bin/terraform; own=$(command -v tofumirror); PATH=$PWD/bin $own shim uninstall").success();
    assert_eq!(scene.sandbox.sh("ls bin").stdout, "terraform\n");
}

#[test]
fn a_wrapper_or_a_link_that_changes_what_init_does_is_not_overruled() {
    let scene = shimmed();
    let tofu = tool("tofu").display().to_string();
    scene.sandbox.install_script("tofu", &format!("TF_CLI_ARGS_init=-lockfile=readonly exec {tofu} \"$@\""));
    with_shims(&scene, "cd project/app; tofu init").exits(1).stderr_has("read-only");
    assert!(!scene.sandbox.path("project/app/.terraform.lock.hcl").exists());

    scene.sandbox.sh(&format!("mkdir link; ln -s {tofu} link/terraform")).success();
    scene.sandbox.install_script("terraform", &format!("exec {tofu} \"$@\""));
    for folder in ["link", "absent"] {
        let script = format!(
            "PATH={SHIMS}:$PWD/{folder}:$PATH; cd project/app; rm -rf .terraform*; terraform init; cat .terraform.lock.hcl"
        );
        scene
            .sandbox
            .sh(&script)
            .success()
            .lacks("registry.terraform.io")
            .stdout_has("registry.opentofu.org/acme/widget");
    }
}

#[test]
fn a_folder_is_not_taken_for_a_command_of_terragrunts() {
    let scene = shimmed();
    scene.sandbox.write("project/dag/terragrunt.hcl", source("../app"));
    with_shims(&scene, "cd project; terragrunt --working-dir dag init").success();
    assert_eq!(scene.origin.traffic().requests().len(), 0);
}

#[test]
fn a_script_cannot_take_an_init_past_the_policy_of_its_project() {
    let scene = shimmed();
    scene
        .sandbox
        .sh("echo 'provider \"acme/widget\" { deny = [\"1.0.0\"] }' >>project/tofumirror.hcl; mkdir elsewhere")
        .success();
    let script = scene.with_store("cd elsewhere; tofumirror exec --from STORE -- sh -c 'cd ../project/app; tofu init'");
    assert_messages!(scene.sandbox.sh(&script).exits(126), @"error: cannot run `tofu`: `[TEMP]/work/project/tofumirror.hcl` has a policy for the root modules below it, which this run would ignore");
    assert!(!scene.sandbox.path("project/app/.terraform").exists());
}
