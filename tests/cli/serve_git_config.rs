//! `config --format git` redirects the set's repositories, at any depth, and nothing else.

use crate::messages::assert_messages;
use crate::modules::call;
use crate::scene::Scene;
use crate::serve::Served;
use crate::terragrunt::source;

const MIRROR: &str = "https://mirror.test/git/";

fn fetched(scene: &Scene, url: &str) -> String {
    scene.sandbox.sh(&format!("git ls-remote --get-url {url}")).success().stdout.trim().to_owned()
}

#[test]
fn modules_and_submodules_come_from_the_server_while_other_clones_pull_and_push() {
    let scene = Scene::with_git_hosts(&[]);
    let deploy = "insteadOf = deploy@git.example.com:\ninsteadOf = ssh://deploy@git.example.com/\n";
    let own_rules = scene.sandbox.read("~/.gitconfig") + deploy;
    scene.sandbox.write("~/.gitconfig", &own_rules);
    for name in ["part", "sibling", "deep", "network", "net.github.io"] {
        scene.commit(name, "v1", &[("main.tf", &format!("#{name}\n"))]);
    }
    scene.in_repository(
        "net",
        "git submodule add -q deploy@git.example.com:acme/part.git part
        git submodule add -q https://github.com/acme/sibling.git sibling
        git config -f .gitmodules submodule.sibling.url ../sibling.git",
    );
    scene.commit("net", "v1", &[("main.tf", &call("deep", "git@git.example.com:acme/deep.git?ref=v1", ""))]);
    scene.calls("app", &["github.com/acme/net?ref=v1", "git@github.com:acme/net.git?ref=v1"]);
    scene.run("export app --modules=all --output b.tar").success();
    let served = Served::start(&scene, "b.tar");
    let config = || scene.run(&format!("config app --format git --from https://{}/providers/", served.host)).success();
    let printed = config().lacks("warning").stdout;
    scene.sandbox.write("~/.gitconfig", own_rules.clone() + &printed);
    assert_eq!(config().stdout, printed);

    scene.origin.traffic().reset();
    scene.sandbox.tofu("-chdir=app get").success();
    let files = scene.sandbox.sh("cd app/.terraform/modules; cat m?/*/main.tf m0.deep/main.tf").success().stdout;
    assert_eq!(files, "#part\n#sibling\n#part\n#sibling\n#deep\n");
    assert_eq!(scene.origin.traffic().requests().len(), 0);

    for url in ["https://github.com/acme/network.git", "git@github.com:acme/net.github.io.git"] {
        scene.sandbox.sh(&format!("rm -rf own; git clone -q {url} own; git -C own pull -q")).success();
    }
    let pushed = scene.sandbox.sh("git -C app/.terraform/modules/m0 remote get-url --push origin").success().stdout;
    assert_eq!(pushed.trim(), scene.origin.url("/git/acme/net.git"));

    // With the manual's conditions, even a clone of a mirrored repository keeps its origin.
    let conditions =
        ["terraform", "terragrunt-cache"].map(|it| format!("[includeIf \"gitdir:.{it}/\"]\npath = mirror\n"));
    scene.sandbox.write("~/mirror", printed);
    scene.sandbox.write("~/.gitconfig", conditions.concat() + &own_rules);
    scene.sandbox.write("unit/terragrunt.hcl", source("github.com/acme/net?ref=v1"));
    scene.origin.traffic().reset();
    scene.sandbox.sh("rm -r app/.terraform; tofu -chdir=app get; terragrunt --working-dir unit init").success();
    assert_eq!(scene.origin.traffic().requests().len(), 0);
    scene.sandbox.sh("git clone -q -b main https://github.com/acme/net.git; git -C net pull -q").success();
}

#[test]
fn only_the_urls_of_the_set_are_rewritten_and_no_login_is_printed() {
    let scene = Scene::with(&[]);
    let sources = [
        "git::https://ci:s3cret@git.example.com/a/b.git",
        "git::ssh://git@own.example.com/a/b.git",
        "git::ssh://deploy@github.com:22/a/b",
        "git::ssh://git@github.com/a/key",
        "git::https://gitlab.com/a/b",
        "git::https://Upper.Example.com/a/b",
        "git::https://port.example.com:443/a/b",
        "github.com/a/mine-too",
        "github.com/a/mine",
    ];
    scene.calls("app", &sources);
    scene.sandbox.write("app/tofumirror.hcl", "direct = [\"own.example.com\", \"github.com/a/mine\"]\n");
    let own = "[url \"https://ci:s3cret@gitlab.com/\"]\ninsteadOf = https://gitlab.com/
        [url \"ssh://git@key/a/key\"]\ninsteadOf = ssh://git@github.com/a/key\n";
    scene.sandbox.write("~/.gitconfig", own);
    let printed = scene.run("config app --format git --from https://mirror.test/providers/").success().lacks("s3cret");
    scene.sandbox.write("~/.gitconfig", printed.stdout.clone() + own);
    assert_messages!(printed, @"
    warning: a source of `git::git.example.com/a/b` has a login in its URL, so git does not fetch it from the server; move that to a credential helper, or use `tofumirror exec`
    warning: the configuration may lack what only a remote module names, because `git::git.example.com/a/b` could not be read: https://mirror.test/v2/registry.opentofu.org/tofumirror/git/tags/list: cannot connect: tunnel error: unsuccessful (2 attempts); print it again when the mirror can be read, with a server's token in a `credentials` block
    warning: you have an `insteadOf` rule for all of the URL of `git::github.com/a/key`, so git fetches it from the server only if it reads these rules before that one
    warning: your `insteadOf` rule for `git::gitlab.com/a/b` has a login, which is not printed, so it will not apply to pushes there or to repositories whose names start the same; move the login to a credential helper
    ");
    for (url, repository) in [
        ("ssh://deploy@github.com:22/a/b", "github.com/a/b"),
        ("ssh://git@github.com/a/key", "github.com/a/key"),
        ("https://Upper.Example.com/a/b", "upper.example.com/a/b"),
        ("https://port.example.com:443/a/b", "port.example.com/a/b"),
        ("https://github.com/a/mine-too.git", "github.com/a/mine-too"),
    ] {
        assert_eq!(fetched(&scene, url), format!("{MIRROR}{repository}"));
    }
    for url in [
        "https://github.com/a/mine.git",
        "https://github.com/a/mine-too2",
        "https://github.com/a/mine-too.js",
        "https://github.com/a/mine-too.github.io",
        "https://github.com/a/other",
        "https://gitlab.com/a/b/c",
        "ssh://git@own.example.com/a/b.git",
    ] {
        assert_eq!(fetched(&scene, url), url);
    }
}
