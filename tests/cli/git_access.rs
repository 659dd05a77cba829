//! How git is led to a repository: its login, the user's own rules, and the policy for its other URLs.

use testkit::Module;

use crate::scene::Scene;

/// A repository with a submodule, on an origin that demands this login. Returns the URL of `acme` without a scheme.
fn private_repositories(username: &str, password: &str) -> (Scene, String) {
    let scene = Scene::with_git_hosts(&[]);
    scene.commit("part", "", &[("main.tf", "")]);
    scene.in_repository("net", "git submodule add -q https://github.com/acme/part.git part");
    scene.in_repository("net", "git config -f .gitmodules submodule.part.url ../part.git");
    scene.commit("net", "v1", &[("main.tf", "")]);
    scene.origin.require_download_login(username, password);
    let place = format!("{}/git/acme", scene.origin.host());
    (scene, place)
}

#[test]
fn a_login_is_in_no_argument_of_any_program_and_in_no_file() {
    for (login, username, password) in [("robot:hunter2%40%27", "robot", "hunter2@'"), ("hunter2", "hunter2", "")] {
        let (scene, place) = private_repositories(username, password);
        let source = format!("git::https://{login}@{place}/net.git?ref=v1");
        scene.origin.add_module(&Module::new("acme/hosted/aws", "1.0.0").location(&source));
        scene.calls("app", &[&source, "acme/hosted/aws", "git::https://ruled.example/net.git?ref=v1"]);
        scene.sandbox.write("app/tofumirror.hcl", "minimum_age = \"0d\"");
        scene.sandbox.sh("git config --global credential.helper store").success();

        let traced = "-f -qq -s 4096 -e trace=execve -o trace tofumirror publish app --modules=all --to STORE";
        let strace = scene.sandbox.command("strace").env("GIT_CONFIG_COUNT", "1");
        let strace = strace.env("GIT_CONFIG_KEY_0", format!("url.https://{login}@{place}/.insteadOf"));
        strace
            .env("GIT_CONFIG_VALUE_0", "https://ruled.example/")
            .args(&scene.with_store(traced))
            .run()
            .success()
            .stderr_has("5 added");
        assert!(scene.sandbox.read("trace").contains("git-remote-https"));
        assert_eq!(scene.sandbox.sh("grep -rl hunter2 . ../tmp ../home").stdout, "./app/main.tf\n", "{login}");
    }
}

#[test]
fn a_name_without_a_password_still_selects_the_users_own_login() {
    let (scene, place) = private_repositories("robot", "hunter2");
    let host = scene.origin.host();
    scene.sandbox.write("~/.git-credentials", format!("https://other:wrong@{host}\nhttps://robot:hunter2@{host}\n"));
    scene.sandbox.sh("git config --global credential.helper store").success();
    scene.calls("app", &[&format!("git::https://robot@{place}/net.git?ref=v1")]);
    scene.run("publish app --modules=all --to STORE").success().stderr_has("2 added");
}

#[test]
fn a_submodule_in_scp_form_follows_the_users_rule_for_that_spelling() {
    let scene = Scene::with_git_hosts(&[]);
    scene.sandbox.install_script("ssh", "exit 1");
    scene
        .sandbox
        .sh(&format!("git config --global --add url.{}.insteadOf deploy@own.example:", scene.origin.url("/git/")))
        .success();
    scene.commit("inner", "", &[("main.tf", "#inner")]);
    scene.in_repository("part", "git submodule add -q deploy@own.example:acme/inner.git inner");
    scene.in_repository("part", "git config -f .gitmodules submodule.inner.url ../inner.git");
    scene.commit("part", "", &[]);
    scene.in_repository("net", "git submodule add -q deploy@own.example:acme/part.git part");
    scene.commit("net", "v1", &[("main.tf", "")]);
    let source = "git::https://github.com/acme/net.git?ref=v1";
    scene.origin.add_module(&Module::new("acme/hosted/aws", "1.0.0").location(source));
    scene.calls("app", &[source, "acme/hosted/aws"]);

    scene.sandbox.tofu("-chdir=app get").success();
    assert_eq!(scene.sandbox.read("app/.terraform/modules/m0/part/inner/main.tf"), "#inner");
    scene.run("publish app --modules=all --to STORE").success().stderr_has("4 added");
}

#[test]
fn a_ban_covers_the_repository_on_another_port_and_allow_does_not() {
    let scene = Scene::with_git_hosts(&[]);
    let rule = format!(
        "git config --global --add url.{}.insteadOf ssh://git@git.example.com:2222/",
        scene.origin.url("/git/")
    );
    scene.sandbox.sh(&rule).success();
    let commit = scene.commit("net", "v1", &[("main.tf", "")]);
    scene.calls("app", &["git::ssh://git@git.example.com:2222/acme/net.git?ref=v1"]);
    scene.run("publish app --modules=all --to STORE").success();
    let ban = format!("module \"git.example.com/acme/net\" {{\n  deny = [\"{commit}\"]\n}}\n");
    for settings in ["allow = [\"git.example.com/acme/*\"]", &ban] {
        scene.sandbox.write("tofumirror.hcl", settings);
        for command in ["publish app --to ./other", "check app --from STORE"] {
            let run = scene.run(&format!("{command} --modules=all --json --settings tofumirror.hcl")).exits(1);
            assert_eq!(run.column("status"), ["refused"], "{settings}");
        }
        scene.run("exec --from STORE --settings tofumirror.hcl -- tofu -chdir=app get").exits(1);
    }
    scene.run("prune --denied --from STORE --settings tofumirror.hcl --yes").success().stderr_has("1 deleted");
}
