//! The guides' own commands, and the sets that ship with the project.

use std::fs;
use std::net::TcpListener;
use std::path::{Path, PathBuf};

use testkit::{Module, Release};

use crate::key_kinds::gpg;
use crate::minimum_age::add_old;
use crate::modules::{call, requires};
use crate::scene::Scene;
use crate::serve_login::{TOKEN, stocked};
use crate::terragrunt::source;

const PLATFORMS: [&str; 4] = ["linux_amd64", "linux_arm64", "darwin_arm64", "windows_amd64"];

fn project() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../..")
}

/// The code blocks of a page that are in `language`.
fn blocks(page: &str, language: &str) -> Vec<String> {
    let text = fs::read_to_string(project().join(page)).unwrap();
    text.split("```").filter_map(|block| block.strip_prefix(&format!("{language}\n"))).map(str::to_owned).collect()
}

#[test]
fn the_air_gap_guide_leads_to_tofu_init() {
    let scene = Scene::with(&[]);
    let sandbox = &scene.sandbox;
    for version in ["1.0.0", "1.1.0"] {
        scene.origin.add(&Release::new("acme/widget", version));
    }
    sandbox.require("set", &[("acme/widget", "1.0.0")]);
    sandbox.require("app", &[("acme/widget", "~> 1.0")]);
    scene.add_tofu("set/tofumirror.hcl", &["1.11.5"], r#"["1.11.5"]"#);
    // The stand-in for tofu has a key of its own.
    let run = |block: &str| {
        sandbox
            .sh(&format!("MIRROR={}; export TOFUMIRROR_SETTINGS=set/tofumirror.hcl\n{block}", scene.store()))
            .success()
    };
    let [export, import, signed, delta, by_list, split, from_bundle, install, tree, promote] =
        &blocks("docs/air-gap.md", "sh")[..]
    else {
        panic!("the guide has other blocks than this test knows");
    };

    let printed = run(export).stdout;
    let sha256 = printed.lines().last().unwrap().split(' ').next().unwrap();
    scene.origin.traffic().reset();
    run(&format!("SHA256={sha256}\n{import}")).stdout_has("previously-installed acme/widget v1.0.0");
    assert_eq!(scene.origin.traffic().requests().len(), 0);

    let key = "g --quick-gen-key mirror@example.com ed25519 sign never; export TOFUMIRROR_SETTINGS=set/tofumirror.hcl";
    gpg(&scene, "keys", &format!("{key}\n{signed}"));

    sandbox.require("set", &[("acme/widget", "1.0.0"), ("acme/widget", "1.1.0")]);
    sandbox.remove("app/.terraform");
    run(from_bundle).stdout_has("previously-installed acme/widget v1.0.0");
    run(delta);
    scene.exec("tofu -chdir=app init -upgrade").success().stdout_has("previously-installed acme/widget v1.1.0");

    scene.origin.stop();
    for block in [by_list, split, install, tree, promote] {
        run(block);
    }
    assert_eq!(scene.registry.tags("mirror-production/acme/widget"), ["1.0.0", "1.1.0"]);
    assert!(sandbox.path("tree/registry.opentofu.org/acme/widget/index.json").is_file());
    assert_eq!(sandbox.sh("bin/tofu").stdout, "1.11.5 linux_amd64\n");
}

/// The mirror and the one behind the gap have 1.0.0 and 2.0.0, and `stacks` locks 2.0.0. Also returns the guide's commands.
fn secured() -> (Scene, [String; 8]) {
    let scene = Scene::with(&[]);
    for version in ["1.0.0", "2.0.0"] {
        add_old(&scene, Release::new("acme/widget", version));
    }
    scene.sandbox.require("mirror", &[("acme/widget", "1.0.0")]);
    scene.sandbox.require("stacks/app", &[("acme/widget", ">= 1.0")]);
    scene.project(&blocks("docs/security.md", "hcl")[0]);
    for command in ["publish", "export --output old.tar", "import old.tar --to STORE-inside", "lock stacks"] {
        scene.run(command).success();
    }
    let with_stores = |block| format!("MIRROR={0} INSIDE={0}-inside\n{block}", scene.store());
    let commands: Vec<_> = blocks("docs/security.md", "sh").into_iter().map(with_stores).collect();
    (scene, commands.try_into().expect("the guide has the blocks that these tests know"))
}

#[test]
fn the_security_guide_bans_a_version_on_both_sides_of_the_gap() {
    let (scene, [prune, replace, carry, .., audit, scan]) = secured();
    let settings = blocks("docs/security.md", "hcl");
    scene.project(&[&*settings[0], &settings[2]].concat());
    scene.sandbox.sh(&prune).success().stdout_has("used by: stacks/app");
    for block in [replace, carry, audit] {
        scene.sandbox.sh(&block).success();
    }
    scene.sandbox.sh(&scan).success();
    assert!(scene.sandbox.read("mirror.cdx.json").contains("stacks/app"));
    for prefix in ["mirror", "mirror-inside"] {
        assert_eq!(scene.registry.tags(&format!("{prefix}/acme/widget")), ["1.0.0"]);
    }
    scene.run("exec --from STORE-inside -- tofu -chdir=stacks/app init -lockfile=readonly").success();
    scene.sandbox.write("documented.hcl", &blocks("docs/policy.md", "hcl")[0]);
    scene.run("import old.tar --to STORE-inside --settings documented.hcl").exits(1).stdout_has("refused");
}

#[test]
fn the_security_guide_replaces_a_rebuilt_release_and_each_step_is_needed() {
    let (scene, [_, _, _, delete, publish, carry, ..]) = secured();
    add_old(&scene, Release::new("acme/widget", "2.0.0").entry("REBUILT", ""));
    scene.run("verify stacks --from STORE --upstream").exits(3);
    scene.sandbox.write("rebuilt.hcl", &blocks("docs/security.md", "hcl")[2]);
    scene.sandbox.sh(&delete).success();
    scene.sandbox.sh(&publish).exits(3);
    scene.sandbox.remove("stacks/app/.terraform.lock.hcl");
    scene.sandbox.sh(&publish).success();
    scene.run("import rebuilt.tar --to STORE-inside").exits(3);
    scene.sandbox.sh(&carry).success();
    let init = scene.run("exec --from STORE-inside -- tofu -chdir=stacks/app init -lockfile=readonly");
    init.success().stdout_has("previously-installed acme/widget v2.0.0");
    scene.run("verify stacks --from STORE-inside --upstream").success();
}

#[test]
fn the_server_guide_leads_to_tofu_init() {
    let scene = stocked();
    let (sandbox, certificates) = (&scene.sandbox, scene.sandbox.certificates());
    fs::copy(&certificates.certificate, sandbox.path("server.pem")).unwrap();
    fs::copy(&certificates.key, sandbox.path("server.key")).unwrap();
    sandbox.sh("mv tokens tokens.txt; mv app stacks").success();
    let listen = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
    let [serve, configure] = &blocks("docs/serve.md", "sh")[..] else { panic!("the guide has other blocks") };

    let mut server =
        sandbox.command("sh").arg("-euc").arg(format!("MIRROR=b.tar LISTEN={listen}\nexec {serve}")).spawn();
    server.wait_for("serving at");
    sandbox.sh(&format!("LISTEN={listen}\n{configure}")).success();
    let tokens = [&listen.to_string(), "registry.opentofu.org"]
        .map(|host| format!("credentials \"{host}\" {{ token = \"{TOKEN}\" }}\n"));
    sandbox.configure(&(sandbox.read("~/.tofurc") + &tokens.concat()));
    sandbox.write("~/.netrc", format!("machine 127.0.0.1 login any password {TOKEN}\n"));
    sandbox.tofu("-chdir=stacks init").success().stdout_has("Installed acme/widget v1.0.0");
    server.terminate().success();
}

#[test]
fn the_readme_and_the_short_guides_lead_to_tofu_init() {
    let scene = Scene::with(&[]);
    scene.origin.add(&Release::new("acme/widget", "1.0.0").platforms(&PLATFORMS));
    for folder in ["mirror", "stacks/network"] {
        scene.sandbox.require(folder, &[("acme/widget", "1.0.0")]);
    }
    let ours = |block: &String| block.replace("registry.example.com/mirrors", &scene.store());
    let [_, start, install, ..] = &blocks("README.md", "sh")[..] else { panic!("the README has other blocks") };
    scene.sandbox.sh(&ours(start)).success();
    scene.sandbox.sh(install).success().stdout_has("previously-installed acme/widget v1.0.0");
    let guides = ["docs/lock-files.md", "docs/terragrunt.md", "docs/exec.md"].map(|page| blocks(page, "sh")).concat();
    scene.sandbox.write("live/app/terragrunt.hcl", source("../../mirror"));
    assert_eq!(guides.len(), 5);
    for block in &guides {
        scene.sandbox.sh(&ours(block)).success();
    }
    scene.sandbox.use_mirror(&scene.store());
    scene.sandbox.remove("stacks/network/.terraform");
    scene.sandbox.tofu("-chdir=stacks/network init -lockfile=readonly").success();
}

/// The shell scripts of an example CI job, which are its literal blocks.
fn scripts(example: &str) -> Vec<String> {
    let text = fs::read_to_string(project().join("docs/examples").join(example)).unwrap();
    let script = |rest: &str| {
        let indent = &rest[..rest.len() - rest.trim_start().len()];
        rest.lines().map_while(|line| line.strip_prefix(indent)).collect::<Vec<_>>().join("\n")
    };
    text.split(" |\n").skip(1).map(script).collect()
}

/// An estate after the rollout guide's first four steps. Only a lock file selects `acme/widget` 1.0.0, and only modules
/// require `acme/gadget`. Also returns the guide's remaining commands.
fn rolled_out() -> (Scene, [String; 3]) {
    let scene = Scene::with_git_hosts(&[]);
    let sandbox = &scene.sandbox;
    let release = |source, version| scene.origin.add(&Release::new(source, version).platforms(&PLATFORMS));
    release("acme/widget", "1.0.0");
    release("acme/gadget", "1.0.0");
    sandbox.require("stacks/network", &[("acme/widget", "~> 1.0")]);
    sandbox.sh("tofu -chdir=stacks/network init; rm -r stacks/network/.terraform").success();
    for version in ["1.1.0", "2.0.0", "2.1.0", "2.2.0", "2.3.0", "2.4.0"] {
        release("acme/widget", version);
    }
    let gadget = requires("acme/gadget", "1.0.0");
    scene.commit("dns", "v1", &[("main.tf", &gadget)]);
    scene.origin.add_module(&Module::new("acme/net/aws", "1.0.0").file("main.tf", &gadget));
    sandbox.write("stacks/app/main.tf", call("net", "acme/net/aws", "~> 1.0") + &call("dns", &dns("v1"), ""));
    sandbox.write("stacks/unit/terragrunt.hcl", source(&dns("v1")));
    let [init, publish, lock, check, exec, config, prune] =
        blocks("docs/scheduled-mirror.md", "sh").try_into().expect("the guide has the blocks that these tests know");
    sandbox.sh(&init.replace("registry.example.com/mirrors", &scene.store())).success();
    scene.sandbox.sh(&publish).success();
    scene.sandbox.sh(&check).exits(1).stderr_has("darwin_arm64");
    scene.sandbox.sh(&lock).success();
    scene.sandbox.sh(&check).success().lacks("warning");
    (scene, [exec, config, prune])
}

fn dns(tag: &str) -> String {
    format!("git::https://github.com/acme/dns.git?ref={tag}")
}

#[test]
fn after_the_rollout_guide_every_root_initialises_without_the_origin() {
    let (scene, [exec, config, prune]) = rolled_out();
    scene.origin.stop();
    scene.sandbox.sh("rm -r ~/.gitconfig ~/.cache/tofumirror").success();
    scene.sandbox.sh(&prune).success();
    scene.sandbox.sh(&exec).success().stdout_has("previously-installed acme/widget v1.0.0");
    scene.sandbox.sh("tofumirror exec -- tofu -chdir=stacks/app init -lockfile=readonly").success();
    scene.sandbox.sh("cd stacks/unit; tofumirror exec -- terragrunt --non-interactive init").success();
    for (root, provider) in [("network", "widget"), ("app", "gadget"), ("unit", "gadget")] {
        assert_eq!(scene.registry.platforms(&format!("mirror/acme/{provider}"), "1.0.0").len(), PLATFORMS.len());
        let lock = scene.sandbox.read(&format!("stacks/{root}/.terraform.lock.hcl"));
        assert_eq!(lock.matches("h1:").count(), PLATFORMS.len(), "{root}");
    }

    scene.sandbox.configure(&scene.sandbox.sh(&config).success().stdout);
    scene.sandbox.remove("stacks/network/.terraform");
    scene.sandbox.tofu("-chdir=stacks/network init -lockfile=readonly").success();
    assert_eq!(scene.sandbox.proxy().refused(), [""; 0]);
}

/// Commits the estate, and pushes the branch `bot/bump`, which upgrades a provider and two modules as the guide says, and tries
/// to redirect the push. Leaves `main` checked out, and returns the assignment of the branch's commit to `COMMIT`.
fn propose(scene: &Scene) -> String {
    let (sandbox, guide) = (&scene.sandbox, blocks("docs/upgrades.md", "sh"));
    sandbox.sh("git init -q -b main; git add -A; git commit -q -m Estate; git checkout -q -b bot/bump").success();
    scene.commit("dns", "v2", &[]);
    scene.origin.add_module(&Module::new("acme/net/aws", "1.1.0").file("main.tf", ""));
    sandbox.sh(&guide[0]).success().stdout_has("stacks/network/versions.tf:3");
    sandbox.sh(&guide[1]).success().stdout_has("1.0.0 -> 1.1.0");
    sandbox.sh("tofumirror upgrade acme/net/aws").success().stdout_has("1.0.0 -> 1.1.0");
    sandbox.write("stacks/unit/terragrunt.hcl", source(&dns("v2")));
    sandbox.sh(&guide[2]).success();
    let settings = sandbox.read("tofumirror.hcl");
    sandbox.write("tofumirror.hcl", settings.replace(&scene.store(), &format!("{}-other", scene.store())));
    let push = "git commit -q -am Upgrade; git init -q --bare ~/remote; git remote add origin ~/remote
        git push -q --all origin; git rev-parse HEAD; git checkout -q main";
    format!("COMMIT={}", sandbox.sh(push).success().stdout)
}

#[test]
fn the_upgrade_guide_mirrors_a_pull_request_and_prune_keeps_it() {
    let (scene, _) = rolled_out();
    let [_, _, _, publish, check, prune] = &blocks("docs/upgrades.md", "sh")[..] else {
        panic!("the guide has other blocks than this test knows");
    };
    let commit = propose(&scene);
    let on_branch =
        |block: &str| scene.sandbox.sh(&format!("git checkout -q bot/bump -- stacks tofumirror.lock\n{block}"));
    on_branch(check).exits(1).stdout_has("missing");
    scene.sandbox.sh("git reset -q --hard").success();
    scene.sandbox.sh(&format!("{commit}{publish}")).success();

    // With five newer versions, `--keep` does not protect the branch's.
    scene.sandbox.require(".newer", &[("acme/widget", "~> 2.0")]);
    scene.sandbox.write(".newer/tofumirror.hcl", "latest = 5\n");
    scene.run("publish .newer --to STORE").success();
    scene.sandbox.sh("tofumirror prune --keep 5").success().stdout_has("unselected");
    scene.sandbox.sh(prune).success().lacks("deleted");

    scene.origin.stop();
    on_branch(check).success();
    scene.exec("tofu -chdir=stacks/network init -lockfile=readonly").success().stdout_has("acme/widget v1.1.0");
}

#[test]
fn the_example_jobs_mirror_the_root_modules_and_a_pull_request() {
    for files in [&["github-mirror.yml", "github-check.yml"][..], &["gitlab-ci.yml"]] {
        let [publish, check] = &files.iter().flat_map(|file| scripts(file)).collect::<Vec<_>>()[..] else {
            panic!("{files:?} have other scripts than this test knows");
        };
        let (scene, _) = rolled_out();
        let settings = scene.sandbox.read("tofumirror.hcl");
        scene.sandbox.write("tofumirror.hcl", settings.replace(&scene.store(), &format!("{}-ci", scene.store())));
        let job = |script: &str| scene.sandbox.sh(&format!("GITHUB_STEP_SUMMARY=$HOME/summary.md\n{script}"));
        job(check).exits(1);
        job(publish).success();
        job(check).success();
        job(&format!("{}{publish}", propose(&scene))).success();
        assert_eq!(scene.registry.tags("mirror-ci/acme/widget"), ["1.0.0", "1.1.0"]);
        assert_eq!(scene.registry.tags("mirror-ci/modules/acme/net/aws"), ["1.0.0", "1.1.0"]);
        assert!(scene.registry.repositories().iter().all(|name| !name.contains("-other")), "the push was redirected");
    }
}

#[test]
fn every_shipped_set_and_the_documented_settings_are_read_without_a_warning() {
    let scene = Scene::with(&[]);
    scene.sandbox.require("documented", &[("hashicorp/aws", "6.52.0")]);
    scene.sandbox.write("documented/tofumirror.hcl", blocks("docs/sets.md", "hcl").last().unwrap());
    let shipped = fs::read_dir(project().join("mirror-sets")).unwrap().map(|entry| entry.unwrap().path());
    for set in shipped.chain([scene.sandbox.path("documented")]) {
        let command = scene.sandbox.command("tofumirror").args("config --from mirror.test/all").arg(&set);
        command.run().success().stdout_has("registry.opentofu.org/*/*").lacks("warning");
    }
}

#[test]
fn every_link_in_the_docs_has_a_target() {
    let docs = fs::read_dir(project().join("docs")).unwrap().map(|entry| entry.unwrap().path());
    let pages =
        docs.filter(|page| page.is_file()).chain(["README.md", "CONTRIBUTING.md"].map(|page| project().join(page)));
    for page in pages {
        let text = fs::read_to_string(&page).unwrap();
        let links = text.split("](").skip(1).filter_map(|rest| rest.split(')').next());
        for link in links.filter(|link| !link.starts_with("https://")) {
            let (file, anchor) = link.split_once('#').unwrap_or((link, ""));
            let target = if file.is_empty() { page.clone() } else { page.with_file_name(file) };
            assert!(target.exists(), "{}: {link}", page.display());
            let is_anchor = |line: &str| {
                line.trim_start_matches(['#', ' '])
                    .to_lowercase()
                    .replace(' ', "-")
                    .replace([':', '`', '/', '\'', '.'], "")
                    == anchor
            };
            let headings =
                || fs::read_to_string(&target).unwrap().lines().filter(|line| line.starts_with('#')).any(is_anchor);
            assert!(anchor.is_empty() || headings(), "{}: {link}", page.display());
        }
    }
}
