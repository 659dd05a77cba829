//! `exec`: git modules, and the user's own git configuration.

use testkit::Front;

use crate::git_clones::NET;
use crate::messages::assert_messages;
use crate::scene::Scene;
use crate::serve::Served;
use crate::terragrunt::source;

fn installed(scene: &Scene, folder: &str, file: &str) -> String {
    scene.sandbox.sh(&format!("cat {folder}/.terraform/modules/m*/{file}")).success().stdout.replace('\n', " ")
}

#[test]
fn every_spelling_installs_although_the_user_has_rules_for_those_hosts() {
    let scene = Scene::with_git_hosts(&[]);
    let commits =
        ["1", "2", "3"].map(|it| scene.commit("net", &format!("v{it}"), &[("vpc/main.tf", &format!("#{it}\n"))]));
    scene.in_repository("net", "git branch release/1 v1");
    let sources = [
        "github.com/acme/net?ref=v1".to_owned(),
        format!("git@github.com:acme/net.git?ref={}", commits[1]),
        format!("git::https://git.example.com/acme/net.git?ref={:.7}", commits[1]),
        "git::ssh://git@git.example.com/acme/net.git?ref=v2&depth=1".to_owned(),
        "git::https://git.example.com/acme/net.git?ref=release/1&depth=1".to_owned(),
        "git::https://git.example.com/acme/net.git?ref=origin/release/1".to_owned(),
        "github.com/acme/net?depth=1".to_owned(),
        "github.com/acme/net//vpc".to_owned(),
    ];
    scene.calls("app", &sources.each_ref().map(String::as_str));
    scene.run("publish app --modules=all --to STORE").success();
    scene.origin.stop();
    for program in ["tofu", "terraform"] {
        assert_eq!(scene.exec(&format!("{program} -chdir=app init")).success().stderr, "");
        assert_eq!(installed(&scene, "app", "vpc/main.tf"), "#1 #2 #2 #2 #1 #1 #3 #3 ");
        let checked = scene.sandbox.sh("cd app/.terraform/modules/m1; git fsck --strict; git rev-parse HEAD").success();
        assert_eq!(checked.stdout.trim(), commits[1]);
        scene.sandbox.remove("app/.terraform");
    }
    assert_eq!(scene.sandbox.proxy().refused(), [""; 0]);
}

#[test]
fn submodules_sha256_repositories_and_many_refs_install() {
    let scene = Scene::with_git_hosts(&[]);
    scene.commit("part", "", &[("main.tf", "#part\n")]);
    let add = "git submodule add -q git@github.com:acme/part.git scp; git submodule add -q https://github.com/acme/part.git web";
    scene.in_repository("whole", &format!("{add}\ngit config -f .gitmodules submodule.web.url ../part.git"));
    scene.commit("whole", "v1", &[("main.tf", "#whole\n")]);
    scene.in_repository("new", "rm -rf .git; git init -q -b main --object-format=sha256");
    scene.commit("new", "v1", &[("main.tf", &format!("#new\n#{}\n", "long ".repeat(50_000)))]);
    // git compresses a request with this many commits.
    scene.in_repository(
        "many",
        "touch main.tf; git add -A; for n in $(seq 30); do git commit -q --allow-empty -m $n; git tag v$n; done",
    );
    let many: Vec<_> = (1..=30).map(|number| format!("github.com/acme/many?ref=v{number}")).collect();
    scene.calls("set", &many.iter().map(String::as_str).collect::<Vec<_>>());
    scene.calls(
        "app",
        &[
            "github.com/acme/whole?ref=v1",
            "github.com/acme/whole?ref=v1&depth=1",
            "github.com/acme/new?ref=v1",
            &many[6],
        ],
    );
    scene.run("export app set --modules=all --output b.tar").success();
    scene.origin.stop();

    scene.run("exec --from b.tar -- tofu -chdir=app init").success();
    assert_eq!(installed(&scene, "app", "*/main.tf"), "#part ".repeat(4));
    assert_eq!(scene.sandbox.read("app/.terraform/modules/m2/main.tf").len(), 250_007);
}

#[test]
fn a_ref_that_is_not_mirrored_fails_and_is_named() {
    let scene = Scene::with_git_hosts(&[]);
    for tag in ["v1", "v2"] {
        scene.commit("net", tag, &[("main.tf", "")]);
    }
    scene.commit("other", "v1", &[("main.tf", "")]);
    scene.calls("set", &["github.com/acme/net?ref=v1"]);
    scene.run("publish set --modules=all --to STORE").success();
    scene.origin.traffic().reset();

    let mut runs = Vec::new();
    for (folder, source) in [
        ("tag", "github.com/acme/net?ref=v2"),
        ("branch", "github.com/acme/net?ref=main"),
        ("default", "github.com/acme/net"),
        ("repository", "git::https://git.example.com/acme/other.git?ref=v1"),
    ] {
        scene.calls(folder, &[source]);
        runs.push(scene.exec(&format!("tofu -chdir={folder} init")).exits(1));
    }
    assert_messages!(runs, @"
    $ tofumirror exec --from localhost:[PORT]/mirror -- tofu -chdir=tag init
    error: tag: git::github.com/acme/net v2: `localhost:[PORT]/mirror/tofumirror/git` does not have this git module with this `ref`
      hint: run `tofumirror publish` on this root module; if consumers reach the repository themselves, add it to `direct` in the settings file

    $ tofumirror exec --from localhost:[PORT]/mirror -- tofu -chdir=branch init
    error: branch: git::github.com/acme/net main: `localhost:[PORT]/mirror/tofumirror/git` does not have this git module with this `ref`
      hint: run `tofumirror publish` on this root module; if consumers reach the repository themselves, add it to `direct` in the settings file

    $ tofumirror exec --from localhost:[PORT]/mirror -- tofu -chdir=default init
    error: default: git::github.com/acme/net HEAD: `localhost:[PORT]/mirror/tofumirror/git` does not have this git module with this `ref`
      hint: run `tofumirror publish` on this root module; if consumers reach the repository themselves, add it to `direct` in the settings file

    $ tofumirror exec --from localhost:[PORT]/mirror -- tofu -chdir=repository init
    error: repository: git::git.example.com/acme/other v1: `localhost:[PORT]/mirror/tofumirror/git` does not have this git module with this `ref`
      hint: run `tofumirror publish` on this root module; if consumers reach the repository themselves, add it to `direct` in the settings file
    ");
    assert_messages!(scene.run("exec absent --from STORE -- tofu -chdir=tag init").exits(1), @"warning: git::github.com/acme/net: the command may need a version that the mirror does not have; it has only v1");
    assert_eq!(scene.origin.traffic().requests().len(), 0);
}

#[test]
fn terragrunt_follows_a_change_of_ref_in_its_existing_cache() {
    let scene = Scene::with_git_hosts(&[]);
    for tag in ["v1", "v2"] {
        scene.commit("net", tag, &[("main.tf", &format!("#{tag}\n"))]);
    }
    scene.calls("set", &["github.com/acme/net?ref=v1", "github.com/acme/net?ref=v2"]);
    scene.run("publish set --modules=all --to STORE").success();
    scene.origin.stop();
    for tag in ["v1", "v2"] {
        scene.sandbox.write("unit/terragrunt.hcl", source(&format!("github.com/acme/net?ref={tag}")));
        scene.exec("terragrunt --working-dir unit --non-interactive init").success();
        assert_eq!(scene.sandbox.sh("cat unit/.terragrunt-cache/*/*/main.tf").stdout, format!("#{tag}\n"));
    }
}

#[test]
fn direct_repositories_and_pushes_follow_the_users_own_rules() {
    let scene = Scene::with_git_hosts(&[]);
    scene.sandbox.write("tofumirror.hcl", "direct = [\"git.example.com\", \"github.com/Acme/net\"]\n");
    let script = r#"
        for url in https://git.example.com/a/b git@git.example.com:a/b https://github.com/acme/net git@github.com:Acme/net.git \
            https://github.com/acme/network https://git.example.com.test/a ssh://git@github.com/acme/other https://own.test/a; do
          "$(git --exec-path)/git" ls-remote --get-url "$url"
        done
        git init -q work; git -C work remote add origin https://github.com/acme/other; "$(git --exec-path)/git" -C work remote get-url --push origin
        git config from.variable"#;
    let exec =
        scene.sandbox.command("tofumirror").args(&format!("exec --from {} -- sh -euc", scene.store())).arg(script);
    let exec =
        exec.env("GIT_CONFIG_COUNT", "1").env("GIT_CONFIG_KEY_0", "from.variable").env("GIT_CONFIG_VALUE_0", "kept");
    let printed = exec.run().success().stdout.replace(&scene.origin.url("/git/"), "ORIGIN ");
    let shown = |line: &str| line.split_once("/git/").map_or(line.to_owned(), |(_, rest)| format!("MIRROR {rest}"));
    let expected = [
        "ORIGIN a/b",
        "ORIGIN a/b",
        "ORIGIN acme/net",
        "ORIGIN Acme/net.git",
        "MIRROR github.com/acme/network",
        "MIRROR git.example.com.test/a",
        "MIRROR git@github.com/acme/other",
        "MIRROR own.test/a",
        "ORIGIN acme/other",
        "kept",
    ];
    assert_eq!(printed.lines().map(shown).collect::<Vec<_>>(), expected);
}

#[test]
fn the_users_own_clone_keeps_its_origin_even_if_that_is_mirrored() {
    let scene = Scene::with_git_hosts(&[]);
    scene.commit("mono", "", &[("main.tf", "")]);
    scene.sandbox.sh("git clone -q https://github.com/acme/mono.git 'my clone'").success();
    scene.commit("mono", "", &[]);
    scene.calls("set", &["github.com/acme/mono?ref=main"]);
    scene.run("publish set --modules=all --to STORE").success();
    let newest = scene.commit("mono", "", &[]);

    let script =
        "git -C 'my clone' -c a.b=fetch fetch -q; cd my*; git pull -q; git rev-parse HEAD --is-shallow-repository
        git remote get-url origin; git ls-remote --get-url";
    let exec = scene.sandbox.command("tofumirror").args(&format!("exec --from {} -- sh -euc", scene.store()));
    let url = scene.origin.url("/git/acme/mono.git");
    assert_eq!(exec.arg(script).run().success().stdout, format!("{newest}\nfalse\n{url}\n{url}\n"));
}

#[test]
fn a_ban_on_plain_http_does_not_stop_git_and_a_damaged_commit_is_named() {
    let scene = Scene::with_git_hosts(&[]);
    scene.commit("net", "v1", &[("main.tf", "")]);
    scene.calls(".", &["github.com/acme/net?ref=v1"]);
    let published = scene.run("publish --modules=all --to STORE --json").success().json();
    scene.sandbox.sh("git config --global protocol.http.allow never").success();
    scene.exec("tofu init").success();
    let init = |layout| {
        scene.sandbox.remove(".terraform");
        let exec = scene.sandbox.command("tofumirror").env("GIT_ALLOW_PROTOCOL", "https:ssh");
        exec.args(&format!("exec --layout {layout} --from {} -- tofu init", scene.store())).run()
    };
    init("first").success();
    scene.registry.damage_blob(published["items"][0]["packages"][0]["digest"].as_str().unwrap());
    init("second").exits(1).stderr_has("error: git::github.com/acme/net v1: ").stderr_has("is damaged");
}

#[test]
fn submodules_in_scp_form_come_from_the_mirror_for_any_user_and_in_spite_of_any_rule() {
    let scene = Scene::with_git_hosts(&[]);
    let hosts = "insteadOf = deploy@git.example.com:\ninsteadOf = ssh://deploy@git.example.com/\n\
                 insteadOf = org-1@github.com:\ninsteadOf = ssh://org-1@github.com/\n";
    let rules = scene.sandbox.read("~/.gitconfig") + hosts;
    scene.sandbox.write("~/.gitconfig", &rules);
    scene.commit("leaf", "", &[("main.tf", "#leaf\n")]);
    scene.in_repository("part", "git submodule add -q org-1@github.com:acme/leaf.git leaf");
    scene.commit("part", "", &[]);
    scene.in_repository("whole", "git submodule add -q deploy@git.example.com:acme/part.git part");
    scene.commit("whole", "v1", &[("main.tf", "")]);
    scene.calls("app", &["git::ssh://git@github.com/acme/whole.git?ref=v1"]);
    scene.run("export app --modules=all --output b.tar").success();
    scene.origin.traffic().reset();

    let deploy_key =
        |(name, url)| format!("[url \"{}\"]\ninsteadOf = {url}\n", scene.origin.url(&format!("/git/acme/{name}.git")));
    let keys = [("whole", "ssh://git@github.com/acme/whole.git"), ("leaf", "org-1@github.com:acme/leaf.git")];
    let keys = keys.map(deploy_key).concat();
    scene.sandbox.write("keys", &keys);
    scene.sandbox.install_script("late", "cat keys >~/.gitconfig; tofu -chdir=app init");
    let init = "tofu -chdir=app init";
    for (own, command) in [("", init), (&rules, init), (&keys, init), ("", "late")] {
        scene.sandbox.write("~/.gitconfig", own);
        scene.run(&format!("exec --from b.tar -- {command}")).success();
        assert_eq!(installed(&scene, "app", "part/leaf/main.tf"), "#leaf ");
        scene.sandbox.remove("app/.terraform");
    }
    assert_eq!(scene.origin.traffic().requests().len(), 0);
}

#[test]
fn the_systems_configuration_still_applies_unless_it_was_turned_off() {
    let scene = Scene::with(&[]);
    let system = "[a]\nb = kept\n[url \"ssh://key/a/b\"]\ninsteadOf = git@github.com:a/b\n";
    let file = scene.sandbox.write("system \"config", system);
    let script = r#"git config a.b || echo none; "$(git --exec-path)/git" ls-remote --get-url git@github.com:a/b"#;
    for (is_off, expected) in [("0", "kept\n"), ("1", "none\n")] {
        let exec =
            scene.sandbox.command("tofumirror").env("GIT_CONFIG_NOSYSTEM", is_off).env("GIT_CONFIG_SYSTEM", &file);
        let printed = exec.args("exec --from localhost:1/mirror -- sh -euc").arg(script).run().success().stdout;
        assert!(printed.starts_with(&format!("{expected}http://127.0.0.1:")), "{printed}");
    }
}

#[test]
fn a_large_commit_is_streamed_intact_is_kept_for_an_outage_and_is_named_if_damaged() {
    let mut scene = Scene::with_git_hosts(&[]);
    let front = Front::start(&scene.registry);
    scene.use_store(front.store("mirror"));
    let sums = scene.in_repository("net", "head -c 9M /dev/urandom >noise; seq 100000 >text; touch empty; sha256sum *");
    scene.commit("net", "v1", &[("main.tf", "#net\n")]);
    scene.calls("app", &[&format!("{NET}?ref=v1")]);
    let zip = scene.run("publish app --to STORE --json").success().json()["items"][0]["packages"][0]["digest"].clone();
    scene.run("publish app --to ./layout").success();
    scene.sandbox.forget_downloads();
    scene.origin.stop();
    let assert_intact = || {
        let check = "(cd app/.terraform/modules/m0; git fsck --strict --no-dangling; test -f .git/objects/pack/*.pack; sha256sum empty noise text); rm -r app/.terraform";
        assert_eq!(scene.sandbox.sh(check).success().stdout.trim(), sums);
    };
    for store in ["STORE", "./layout"] {
        scene.through_server(&Served::start(&scene, store), "tofu -chdir=app init").success();
        assert_intact();
        scene.run(&format!("exec --from {store} tofu -chdir=app init")).success();
        assert_intact();
    }
    front.stop();
    assert_eq!(scene.exec("tofu -chdir=app init").success().stderr, "");
    assert_intact();

    let file = format!("layout/blobs/{}", zip.as_str().unwrap().replace(':', "/"));
    scene.sandbox.sh(&format!("printf XXXX | dd of={file} bs=1 seek=5000000 conv=notrunc")).success();
    let damaged = scene.run("exec --from ./layout tofu -chdir=app init").exits(1);
    damaged.stderr_has("error: git::git.example.com/acme/net v1: ").stderr_has("is damaged");
}
