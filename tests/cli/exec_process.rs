//! `exec`: wrapping a command changes nothing else about it.

use testkit::{Background, fetch};

use crate::messages::assert_messages;
use crate::scene::Scene;

fn start(scene: &Scene, script: &str) -> Background {
    scene.sandbox.command("tofumirror").args(&format!("exec --from {} -- sh -c", scene.store())).arg(script).spawn()
}

#[test]
fn the_command_keeps_its_streams_arguments_limits_and_exit_status() {
    let scene = Scene::with(&[]);
    let script = format!(
        r#"ulimit -Sn 200; echo piped | tofumirror exec --from {} -- sh -c 'cat; ulimit -n; echo "$@" >&2; exit 7' - --json 'a  b'"#,
        scene.store()
    );
    let run = scene.sandbox.sh(&script).exits(7);
    assert_eq!((&*run.stdout, &*run.stderr), ("piped\n200\n", "--json a  b\n"));
    start(&scene, "kill -KILL $$").wait().exits(137);
    assert_messages!(scene.exec("absent").exits(127), @"error: cannot run `absent`: No such file or directory (os error 2)");
    scene.sandbox.write("plain", "");
    scene.exec("./plain").exits(126);
    assert_eq!(scene.temporary_files(), "");
}

#[test]
fn a_signal_reaches_the_command_once_and_exec_waits_for_it() {
    let scene = Scene::with(&[]);
    // The script gives `exec` time to finish starting, and after the first signal gives a second one time to arrive.
    let script = "trap 'n=$((n + 1))' INT TERM HUP; sleep 0.2; echo ready; until [ \"$n\" ]; do sleep 0.05; done
        for _ in $(seq 15); do sleep 0.05; done; echo \"received $n\"; exit 9";
    let ready = || {
        let mut run = start(&scene, script);
        run.wait_for("ready");
        run
    };
    ready().interrupt().exits(9).stdout_has("received 1");
    ready().terminate().exits(9).stdout_has("received 1");
    for signal in ["INT", "TERM", "HUP"] {
        let run = ready();
        scene.sandbox.sh(&format!("kill -{signal} {}", run.id())).success();
        run.wait().exits(9).stdout_has("received 1");
    }
    // The first command leaves our group. The second starts with SIGINT ignored, as after `&` in a script.
    for wrapper in [
        "exec tofumirror exec --from STORE -- setsid",
        "trap '' INT; exec tofumirror exec --from STORE -- env --default-signal",
    ] {
        scene.sandbox.install_script("count", script);
        let line = format!("{} count", wrapper.replace("STORE", &scene.store()));
        let mut run = scene.sandbox.command("sh").arg("-c").arg(line).spawn();
        run.wait_for("ready");
        run.interrupt().exits(9).stdout_has("received 1");
    }
    let mut ended = start(&scene, "echo ready; exec sleep 600");
    ended.wait_for("ready");
    assert_eq!(ended.interrupt().code, None);
    assert_eq!(scene.temporary_files(), "");
    let ignoring = format!("nohup tofumirror exec --from {} -- sh -c 'kill -HUP $$; echo alive'", scene.store());
    scene.sandbox.sh(&ignoring).success().stdout_has("alive");
}

#[test]
fn the_exit_code_2_of_a_plan_is_neither_explained_nor_imitated() {
    let scene = Scene::mirrored_widgets(&["1.0.0"]);
    scene.sandbox.require("other", &[("acme/widget", "2.0.0")]);
    scene.sandbox.install_script("plan", "tofu init; exit 2");
    assert_eq!(scene.exec("plan -detailed-exitcode").exits(2).stderr, "");
    scene.run("exec --from absent.tar -- plan").exits(2);
    assert_messages!(scene.run("exec --from absent.tar -- plan -detailed-exitcode").exits(1), @"error: `absent.tar`: there is no such file or folder");
}

#[test]
fn the_next_run_removes_what_a_killed_one_left() {
    let scene = Scene::with(&[]);
    let mut run = start(&scene, "echo ready; sleep 600");
    run.wait_for("ready");
    run.kill();
    assert_ne!(scene.temporary_files(), "");
    scene.exec("true").success();
    assert_eq!(scene.temporary_files(), "");
}

#[test]
fn the_port_gives_nothing_without_the_token_which_no_variable_has() {
    let scene = Scene::mirrored_widgets(&["1.0.0"]);
    let mut run = start(
        &scene,
        r#"env >variables; stat -c %a "${TF_CLI_CONFIG_FILE%/*}" >mode; grep -m1 providers.v1 "$TF_CLI_CONFIG_FILE"; sleep 600"#,
    );
    let url = run.wait_for("\"providers.v1\" = \"").trim_end_matches('"').to_owned() + "acme/widget/versions";
    let token = url.split('/').nth(3).unwrap();
    let status = |url: &str| fetch("GET", url, &[], &[]).unwrap().status;
    assert_eq!(status(&url), 200);
    for wrong in [url.replace(&format!("{token}/"), ""), url.replace(token, &token[1..]), url.replace(token, "")] {
        assert_eq!(status(&wrong), 401, "{wrong}");
    }
    assert!(!scene.sandbox.read("variables").contains(token));
    assert_eq!(scene.sandbox.read("mode"), "700\n");
    assert_eq!(run.terminate().exits(143).stderr, "");
}

#[test]
fn a_set_that_is_empty_absent_broken_or_hanging_does_not_stop_the_command() {
    let scene = Scene::mirrored_widgets(&["1.0.0"]);
    scene.sandbox.write("broken/main.tf", "terraform {");
    scene.sandbox.sh("mkdir empty hanging; mkfifo hanging/main.tf").success();
    for set in ["empty", "absent", "broken", "hanging", "broken/main.tf"] {
        let run = scene
            .run(&format!("exec {set} --from STORE -- tofu init"))
            .success()
            .stdout_has("previously-installed acme/widget");
        assert_eq!(run.stderr, "");
        scene.sandbox.remove(".terraform");
    }
}
