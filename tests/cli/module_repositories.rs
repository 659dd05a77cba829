//! How git is run for a module, and what is taken from a repository.

use crate::messages::assert_messages;
use crate::module_packages::{entries, module, prepare, publish};
use crate::modules::call;
use crate::scene::Scene;

fn in_repository(scene: &Scene, name: &str) -> testkit::Module {
    module(name).location(&format!("git::{}?ref=v1", scene.origin.url(&format!("/files/{name}/.git"))))
}

/// Puts a `git` on the path that runs `script` first. It can call the real one as `$git`.
fn wrap_git(scene: &Scene, script: &str) {
    let real = scene.sandbox.sh("PATH=${PATH#*:} command -v git").success().stdout;
    scene.sandbox.install_script("git", &format!("git={}\n{script}\nexec $git \"$@\"", real.trim()));
}

/// The module is on a git host that is reached with the user's own ssh command, which is `script`.
fn behind_ssh(script: &str) -> Scene {
    let scene = Scene::with(&[]);
    prepare(&scene, "start net; finish");
    let repository = scene.origin.files().join("net");
    scene
        .sandbox
        .install_script("own-ssh", &format!("serve() {{ exec git upload-pack {}; }}\n{script}", repository.display()));
    let settings = "git config --global core.sshCommand own-ssh; git config --global ssh.variant simple
                    git config --global url.ssh://git@localhost/.insteadOf ssh://git@git.example.com/";
    scene.sandbox.sh(settings).success();
    scene.origin.add_module(&module("net").location("git::ssh://git@git.example.com/net?ref=v1"));
    scene.sandbox.write("main.tf", call("it", "acme/net/aws", "1.0.0"));
    scene
}

/// Starts a child, as ssh does for a `ProxyCommand`, and records the IDs of git, itself and that child.
const START: &str = r#"sleep 600 & echo $PPID $$ $! > "$HOME/starting"; mv "$HOME/starting" "$HOME/started""#;

#[track_caller]
fn assert_ssh_ends(scene: &Scene) {
    let script = r#"for id in $(cat "$HOME/started"); do
          tries=0
          while grep -qs '^State:[^Z]*$' /proc/$id/status; do test $((tries += 1)) -lt 600; sleep 0.1; done
        done"#;
    assert_eq!(scene.sandbox.read("~/started").split_whitespace().count(), 3);
    scene.sandbox.sh(script).success();
}

#[test]
fn a_git_command_that_fails_is_reported_and_nothing_is_tagged() {
    let scene = Scene::with(&[]);
    prepare(&scene, "start child; finish; start parent; link sub ../../child/.git child; finish");
    let commands =
        ["init", "fetch", "rev-parse", "ls-tree", "update-ref", "read-tree", "checkout-index", "cat-file", "config"];
    let mut runs = Vec::new();
    for command in commands {
        wrap_git(&scene, &format!(r#"case " $* " in *" {command} "*) echo 'fatal: no memory' >&2; exit 128; esac"#));
        let run = publish(&scene, "parent", &in_repository(&scene, "parent")).exits(1);
        runs.push(run);
    }
    assert_messages!(runs, @"
    $ tofumirror publish main.tf --modules --json --retries 0 --to localhost:[PORT]/mirror
    error: registry.opentofu.org/acme/parent/aws 1.0.0: `git init` failed for https://localhost:[PORT]/files/parent/.git: fatal: no memory
      hint: check that `git ls-remote` can read this repository here; if consumers reach it themselves, add it to `direct` in the settings file
    publishing to `localhost:[PORT]/mirror`
    1 failed

    $ tofumirror publish main.tf --modules --json --retries 0 --to localhost:[PORT]/mirror
    error: registry.opentofu.org/acme/parent/aws 1.0.0: `git fetch` failed for https://localhost:[PORT]/files/parent/.git: fatal: no memory
      hint: check that `git ls-remote` can read this repository here; if consumers reach it themselves, add it to `direct` in the settings file
    publishing to `localhost:[PORT]/mirror`
    1 failed

    $ tofumirror publish main.tf --modules --json --retries 0 --to localhost:[PORT]/mirror
    error: registry.opentofu.org/acme/parent/aws 1.0.0: `git rev-parse` failed for https://localhost:[PORT]/files/parent/.git: fatal: no memory
      hint: check that `git ls-remote` can read this repository here; if consumers reach it themselves, add it to `direct` in the settings file
    publishing to `localhost:[PORT]/mirror`
    1 failed

    $ tofumirror publish main.tf --modules --json --retries 0 --to localhost:[PORT]/mirror
    error: registry.opentofu.org/acme/parent/aws 1.0.0: `git ls-tree` failed for https://localhost:[PORT]/files/parent/.git: fatal: no memory
      hint: check that `git ls-remote` can read this repository here; if consumers reach it themselves, add it to `direct` in the settings file
    publishing to `localhost:[PORT]/mirror`
    1 failed

    $ tofumirror publish main.tf --modules --json --retries 0 --to localhost:[PORT]/mirror
    error: registry.opentofu.org/acme/parent/aws 1.0.0: `git update-ref` failed for https://localhost:[PORT]/files/parent/.git: fatal: no memory
      hint: check that `git ls-remote` can read this repository here; if consumers reach it themselves, add it to `direct` in the settings file
    publishing to `localhost:[PORT]/mirror`
    1 failed

    $ tofumirror publish main.tf --modules --json --retries 0 --to localhost:[PORT]/mirror
    error: registry.opentofu.org/acme/parent/aws 1.0.0: `git read-tree` failed for https://localhost:[PORT]/files/parent/.git: fatal: no memory
      hint: check that `git ls-remote` can read this repository here; if consumers reach it themselves, add it to `direct` in the settings file
    publishing to `localhost:[PORT]/mirror`
    1 failed

    $ tofumirror publish main.tf --modules --json --retries 0 --to localhost:[PORT]/mirror
    error: registry.opentofu.org/acme/parent/aws 1.0.0: `git checkout-index` failed for https://localhost:[PORT]/files/parent/.git: fatal: no memory
      hint: check that `git ls-remote` can read this repository here; if consumers reach it themselves, add it to `direct` in the settings file
    publishing to `localhost:[PORT]/mirror`
    1 failed

    $ tofumirror publish main.tf --modules --json --retries 0 --to localhost:[PORT]/mirror
    error: registry.opentofu.org/acme/parent/aws 1.0.0: `git cat-file` failed for https://localhost:[PORT]/files/parent/.git: fatal: no memory
      hint: check that `git ls-remote` can read this repository here; if consumers reach it themselves, add it to `direct` in the settings file
    publishing to `localhost:[PORT]/mirror`
    1 failed

    $ tofumirror publish main.tf --modules --json --retries 0 --to localhost:[PORT]/mirror
    error: registry.opentofu.org/acme/parent/aws 1.0.0: `git config` failed for https://localhost:[PORT]/files/parent/.git: fatal: no memory
      hint: check that `git ls-remote` can read this repository here; if consumers reach it themselves, add it to `direct` in the settings file
    publishing to `localhost:[PORT]/mirror`
    1 failed
    ");
    wrap_git(&scene, r#"case "$*" in *checkout-index*) exit 0; esac"#);
    assert_messages!(publish(&scene, "parent", &in_repository(&scene, "parent")).exits(1), @r#"
    error: registry.opentofu.org/acme/parent/aws 1.0.0: `git checkout-index` failed for https://localhost:[PORT]/files/parent/.git: it did not write ".gitmodules"
      hint: check that `git ls-remote` can read this repository here; if consumers reach it themselves, add it to `direct` in the settings file
    publishing to `localhost:[PORT]/mirror`
    1 failed
    "#);
    assert!(scene.registry.repositories().is_empty());
}

#[test]
fn no_submodule_is_left_out_in_silence() {
    let scene = Scene::with(&[]);
    let script = "start child; finish
        start parent; link sub ../../child/.git child; finish
        start bare; link sub ../../child/.git child; rm .gitmodules; finish
        start unwanted; link sub ../../child/.git child; git config -f .gitmodules submodule.child.update none; finish
        git config --global submodule.active other";
    prepare(&scene, script);
    let has_submodule = |name| entries(&scene, name).contains(&"sub/main.tf 644".to_owned());
    assert_messages!(publish(&scene, "bare", &in_repository(&scene, "bare")).success(), @r#"
    warning: registry.opentofu.org/acme/bare/aws 1.0.0: the submodule "sub" is left out, because there is no `.gitmodules` file
    publishing to `localhost:[PORT]/mirror`
    1 added
    "#);
    publish(&scene, "unwanted", &in_repository(&scene, "unwanted")).success();
    assert!(!has_submodule("unwanted"));
    scene
        .sandbox
        .sh(&format!("git config --global submodule.child.url {}", scene.origin.url("/files/child/.git")))
        .success();
    publish(&scene, "parent", &in_repository(&scene, "parent")).success();
    assert!(has_submodule("parent"));
    prepare(
        &scene,
        "start wanted; link sub ../../child/.git child; git config -f .gitmodules submodule.child.update none; finish",
    );
    scene.sandbox.sh("git config --global submodule.child.update checkout").success();
    publish(&scene, "wanted", &in_repository(&scene, "wanted")).success();
    assert!(has_submodule("wanted"));
}

#[test]
fn a_token_in_place_of_a_user_name_is_not_printed() {
    let scene = Scene::with(&[]);
    scene.origin.traffic().inject(|_, _, path| path.starts_with("/private").then_some(testkit::Fault::Status(401)));
    let location = format!("git::https://hunter2@{}/private.git?ref=v1", scene.origin.host());
    let module = testkit::Module::new("acme/private/aws", "1.0.0").location(&location);
    assert_messages!(publish(&scene, "private", &module).exits(1).lacks("hunter2"), @"
    error: registry.opentofu.org/acme/private/aws 1.0.0: `git ls-remote` failed for https://localhost:[PORT]/private.git: fatal: could not read Password for 'https://localhost:[PORT]': terminal prompts disabled
      hint: check that `git ls-remote` can read this repository here; if consumers reach it themselves, add it to `direct` in the settings file
    publishing to `localhost:[PORT]/mirror`
    1 failed
    ");
}

#[test]
fn modes_and_links_come_from_the_tree_and_contents_follow_its_attributes() {
    let scene = Scene::with(&[]);
    let script = r"start net; echo a > run; chmod +x run; echo b > RUN; ln -s run alias
        mkdir win; echo c > win/x.bat; echo '*.bat eol=crlf' > win/.gitattributes; finish
        git config --global core.symlinks false; git config --global core.fileMode false";
    prepare(&scene, script);
    // Whatever git writes looks as it would on a mount that makes every file executable.
    wrap_git(&scene, r#"$git "$@"; status=$?; find . -type f -exec chmod +x {} +; exit $status"#);
    publish(&scene, "net", &in_repository(&scene, "net")).success();
    let attributes = "win/.gitattributes 644 *.bat eol=crlf\n";
    assert_eq!(
        entries(&scene, "net"),
        ["RUN 644 b\n", "alias 755 a\n", "main.tf 644", "run 755 a\n", attributes, "win/x.bat 644 c\r\n"]
    );
}

#[test]
fn a_silent_ssh_server_times_out_and_is_tried_again() {
    let scene = behind_ssh(&format!("{START}; wait"));
    scene.run("build --modules --timeout 1 --retries 0").exits(1).stderr_has("no data was transferred for 1 s");
    assert_ssh_ends(&scene);

    let scene = behind_ssh(&format!(r#"if test -e "$HOME/started"; then serve; fi; {START}; wait"#));
    scene.run("build --modules --timeout 2").success().stderr_has("trying again");
    assert_ssh_ends(&scene);
}

#[test]
fn a_slow_ssh_server_that_shows_progress_does_not_time_out() {
    let scene = behind_ssh("for step in $(seq 20); do echo working >&2; sleep 0.2; done; serve");
    scene.run("build --modules --timeout 2 --retries 0").success();
}

#[test]
fn git_and_ssh_end_with_the_run_even_if_it_is_killed() {
    for signal in ["TERM", "KILL"] {
        let scene = behind_ssh(&format!("{START}; wait"));
        let run = scene.sandbox.command("tofumirror").args("build --modules --timeout 600").spawn();
        // Only tofumirror gets the signal, not its process group.
        let wait = r#"until test -e "$HOME/started"; do sleep 0.1; done"#;
        scene.sandbox.sh(&format!("{wait}; kill -s {signal} {}", run.id())).success();
        assert_ssh_ends(&scene);
    }
}

#[test]
fn a_git_download_is_stopped_at_the_size_limit() {
    // A sparse file stands in for the pack.
    let scene = behind_ssh(&format!("{START}; truncate -s 5G .git/objects/pack/tmp_pack; wait"));
    assert_messages!(scene.run("build --modules").exits(1), @"
    error: registry.opentofu.org/acme/net/aws 1.0.0: git's download from ssh://git.example.com/net is over the limit of 4 GiB
    writing to `.tofumirror`
    1 failed
    ");
    assert_ssh_ends(&scene);
    assert_eq!(scene.sandbox.sh("find .tofumirror -name tmp_pack").stdout, "");
}
